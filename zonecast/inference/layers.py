"""How the settings of the site, a group and a zone add up, in the site file and in ThingsBoard."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import nan
from typing import Any, NamedTuple

from zonecast.config.advice import (
    WHOLE_SITE,
    AdviceSettings,
    GroupSettings,
    RemoteSiteSettings,
    ZoneSettings,
)
from zonecast.config.control import ControlMode
from zonecast.config.model import Settings
from zonecast.config.times import DeclaredTime
from zonecast.inference.periods import Period, PeriodKind, PeriodSource
from zonecast.inference.rules import DEFAULT_CAPS, DEFAULT_SLEEPER_CAPS, Caps, ZoneRules
from zonecast.timebase import load_timezone


class Layer(NamedTuple):
    """One section of settings that bears on a zone."""

    section: AdviceSettings | GroupSettings
    source: PeriodSource


class DeclaredList(NamedTuple):
    """One setting's times."""

    kind: PeriodKind
    source: PeriodSource
    times: tuple[DeclaredTime, ...]
    names: tuple[str, ...] = ()


def layers_of(settings: Settings, zone: str, remote: Mapping[str, ZoneSettings]) -> list[Layer]:
    """The nearest comes first, and at each level ThingsBoard before the file."""
    group, site = settings.group_of(zone) or "", remote.get(WHOLE_SITE)
    remote_groups = site.groups if isinstance(site, RemoteSiteSettings) else {}
    levels: list[tuple[AdviceSettings | GroupSettings | None, ...]] = [
        (remote.get(zone), settings.zones.get(zone)),
        (remote_groups.get(group), settings.groups.get(group)),
        (site, settings.advice),
    ]
    sources = (PeriodSource.THINGSBOARD, PeriodSource.SITE_FILE)
    return [
        Layer(each, source)
        for level in levels
        for each, source in zip(level, sources, strict=True)
        if each
    ]


def limits_of(settings: Settings, zone: str, layers: Sequence[Layer]) -> ZoneRules:
    """In the site file the nearest value holds. ThingsBoard can only make a zone more careful."""
    in_file = [layer.section for layer in layers if layer.source is PeriodSource.SITE_FILE]
    remote = [layer.section for layer in layers if layer.source is PeriodSource.THINGSBOARD]

    def values(key: str, default: float = nan) -> list[Any]:
        """The file's, and then ThingsBoard's."""
        own = next(
            (value for each in in_file if (value := getattr(each, key)) is not None), default
        )
        return [own, *(value for each in remote if (value := getattr(each, key)) is not None)]

    def caps(defaults: Caps) -> Caps:
        depths, lowest, highest = map(values, Caps._fields, defaults)
        return Caps(min(depths), max(lowest), min(highest))

    sections = (layer.section for layer in layers)
    has_control = all(each.control for each in sections if isinstance(each, ZoneSettings))
    return ZoneRules(
        discomfort_limit=min(values("discomfort_limit")),
        conflict_limit=min(values("conflict_limit")),
        arrival_limit=min(values("arrival_limit")),
        caps=caps(DEFAULT_CAPS),
        sleeper_caps=caps(DEFAULT_SLEEPER_CAPS),
        severe_cold_c=max(values("severe_cold_c")),
        nobody_sleeps=all(values("nobody_sleeps")),
        open_window_setback=all(values("open_window_setback")),
        paused=any(values("paused")),
        control=settings.control.mode_of(zone) if has_control else ControlMode.OFF,
    )


def times_of(layers: Sequence[Layer]) -> tuple[DeclaredList, ...]:
    """Comfortable and vacant times add up. Of opening hours, the nearest hold."""
    declared = [
        DeclaredList(PeriodKind.OPEN, source, section.open_hours)
        for section, source in layers
        if section.open_hours is not None
    ][:1]
    for section, source in layers:
        names = section.vacancy_names if isinstance(section, GroupSettings) else ()
        declared.append(DeclaredList(PeriodKind.COMFORTABLE, source, section.comfortable))
        declared.append(DeclaredList(PeriodKind.VACANT, source, section.vacant, names))
    return tuple(each for each in declared if each.times)


def periods_of(declared: Sequence[DeclaredList], timezone: str) -> Iterator[Period]:
    for each in declared:
        yield from _periods_of(each, timezone)


@lru_cache(maxsize=32)
def _periods_of(declared: DeclaredList, timezone: str) -> list[Period]:
    """Remembered, since every zone asks for the site's."""
    kind, source, times, names = declared
    zone, names = load_timezone(timezone), names or ("",) * len(times)
    return [
        Period.of(kind, time, source, zone, name) for time, name in zip(times, names, strict=True)
    ]
