"""The building that a report is about: all that it needs beside the bins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Self

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats
from zonecast.config.model import Settings
from zonecast.config.points import Point, groups_of
from zonecast.config.report import ReportSettings
from zonecast.inference.calendar import Calendar
from zonecast.inference.declarations import rules_for
from zonecast.inference.rules import ZoneRules
from zonecast.signals import Signal


@dataclass(frozen=True)
class ReportSubject:
    """A building's name, zones and settings. It holds no secret."""

    name: str
    calendar: Calendar
    zones: Sequence[str]
    points: Sequence[Point] = ()
    prices: ReportSettings = field(default_factory=ReportSettings)
    temperature_unit: str = "C"
    rules: Mapping[str, ZoneRules] = field(default_factory=dict)
    heat_loss_w_per_k: Mapping[str, float] = field(default_factory=dict)
    """Of the zones that state their own."""

    @classmethod
    def of_site(cls, settings: Settings, points: Sequence[Point], zones: Sequence[str]) -> Self:
        return cls(
            settings.site.name,
            Calendar(settings.site.timezone),
            zones,
            points,
            settings.report,
            settings.site.temperature_unit,
            {zone: rules_for(settings, zone) for zone in zones},
            {
                z: own.heat_loss_w_per_k
                for z, own in settings.zones.items()
                if own.heat_loss_w_per_k
            },
        )

    def groups(self) -> list[str]:
        """Each zone's, or empty."""
        named = groups_of(self.points)
        return [named.get(zone, "") for zone in self.zones]

    def stated_kw_per_k(self) -> NDArray[np.float64]:
        usual = self.prices.heat_loss_w_per_k or nan
        return np.array([self.heat_loss_w_per_k.get(zone, usual) / 1000 for zone in self.zones])

    def room_limits(self) -> Floats:
        """[zone, whether it senses people who are still, target]: `lowest_c` and `highest_c`."""
        limits = []
        for zone in self.zones:
            rules = self.rules.get(zone, ZoneRules())
            unsensed = rules.caps if rules.nobody_sleeps else rules.sleeper_caps
            limits.append([unsensed[1:], rules.caps[1:]])
        return np.array(limits, np.float32)

    def devices(self) -> dict[tuple[str, Signal], list[str]]:
        """Those that give each zone's signals. A row for a whole device may give any."""
        names: dict[tuple[str, Signal], list[str]] = {}
        for point in self.points:
            if name := point.name or point.topic or point.history_device:
                for signal in Signal if point.signal is None else [point.signal]:
                    names.setdefault((point.zone, signal), []).append(name)
        return names
