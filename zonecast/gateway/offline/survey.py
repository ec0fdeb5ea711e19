"""What `zonecast check` says about devices: what was heard, and what each zone will get."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from math import isnan
from typing import NamedTuple

from zonecast.config.model import Settings
from zonecast.config.points import Point, zones_of
from zonecast.devices.discovery.found import shown_value
from zonecast.gateway.offline.controllable import describe_control
from zonecast.readings import Channel, Event, Liveness, Reading, Rejected, WrongPath
from zonecast.signals import FROM_THE_SITE, SETPOINTS, Signal


class DeviceSurvey(NamedTuple):
    """What `check` found out about the devices and their links."""

    lines: list[str]
    failure: str
    """What is wrong, if anything. A silent device is no failure: most report only on change."""


def describe_zones(
    settings: Settings, points: Sequence[Point], channels: Iterable[Channel] = ()
) -> list[str]:
    """Say what each zone will and will not get. `channels` adds what devices were heard to give."""
    signals: dict[str, set[Signal | None]] = {zone: set() for zone in ("", *zones_of(points))}
    for point in points:
        if point.topic:
            signals[point.zone].add(point.signal)
    for channel in channels:
        signals[channel.zone].add(channel.signal)
    alike = defaultdict(list)
    for zone in zones_of(points):
        has_hours = settings.advice_for(zone, "open_hours") is not None
        gets = _what_it_gets(signals[zone], settings.nobody_sleeps(zone), has_hours)
        alike[tuple(gets)].append(zone)
    lines = []
    for outcomes, zones in alike.items():
        lines.append(f"{_count(len(zones), 'zone')}: {', '.join(zones)}")
        lines += (f"  {outcome}" for outcome in outcomes)
    outdoors = any(Signal.OUTDOOR_TEMPERATURE in given for given in signals.values())
    if not (outdoors or settings.weather.open_meteo):
        lines.append("No outdoor temperature: forecasts go on without it.")
    if unused := sorted(s.key for s in signals[""] if s is not None and s not in FROM_THE_SITE):
        lines.append(f"Rows with no zone feed no zone's advice: {', '.join(unused)}.")
    return lines


def _what_it_gets(
    signals: Collection[Signal | None], nobody_sleeps: bool, has_hours: bool
) -> Iterator[str]:
    lacks = "no {} heard yet" if None in signals else "no {} point"
    targets = [word for word, s in zip(("from", "to"), SETPOINTS, strict=True) if s in signals]
    if targets:
        yield f"will get predicted setpoints ({' and '.join(targets)})"
    else:
        yield f"will not get predicted setpoints: {lacks.format('heat_setpoint or cool_setpoint')}"
    if Signal.OCCUPIED in signals or (Signal.MOTION in signals and nobody_sleeps):
        yield "will get empty windows"
    elif Signal.MOTION in signals:
        yield "will get empty windows by day only: motion misses sleepers (see nobody_sleeps)"
    elif has_hours:
        yield "will count as empty outside its open_hours"
    else:
        yield f"will not get empty windows: {lacks.format('motion or occupied')}, and no open_hours"
    if targets and Signal.TEMPERATURE not in signals:
        yield f"will not learn how fast it warms up: {lacks.format('temperature')}"


class _HeardSoFar:
    def __init__(self) -> None:
        self.values: dict[tuple[str, str], dict[Signal, float]] = defaultdict(dict)
        self.alive: dict[tuple[str, str], bool] = {}
        self.controllers: dict[str, bool] = {}
        self.refused: dict[str, str] = {}
        self.faults: dict[Channel, str] = {}
        self.wrong_paths: dict[str, None] = {}

    def take(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Reading):
                if not isnan(event.value):
                    channel = event.channel
                    self.values[channel.link, channel.device][channel.signal] = event.value
                    self.faults.pop(channel, None)
                elif event.fault:
                    self.faults[event.channel] = event.fault
            elif isinstance(event, WrongPath):
                self.wrong_paths[f"{event.topic}: {event.reason}"] = None
            elif isinstance(event, Rejected):
                self.refused[event.topic] = event.reason
            elif not isinstance(event, Liveness):
                continue
            elif event.controller:
                self.controllers[f"{event.controller} on {event.link}"] = event.alive
            else:
                self.alive |= {(event.link, name): event.alive for name in event.devices}


async def survey_devices(
    settings: Settings, points: Sequence[Point], seconds: float
) -> DeviceSurvey:
    """Try each device link, and listen. The lines include those of `describe_zones`."""
    # `check --offline` should not wait for these.
    from zonecast.devices.router import Router
    from zonecast.gateway.links.links import probe_links

    router = Router(points, written=points)
    so_far = _HeardSoFar()
    failures = await probe_links(
        settings,
        list(settings.links),
        router.subscriptions,
        lambda message: so_far.take(router.decode(message)),
        seconds,
    )
    zones = {(point.link, point.topic): point.zone for point in points if point.dialect}
    zones |= {(channel.link, channel.device): channel.zone for channel in router.channels}
    heard, dead, silent = [], [], []
    faults = [
        f"{c.zone or 'site'}: {c.signal.key} of {c.device}: {why}"
        for c, why in so_far.faults.items()
    ]
    talking = {(channel.link, channel.device) for channel in so_far.faults}
    for (link, device), zone in zones.items():
        name = f"{zone or 'site'}: {device} on {link}"
        if not so_far.alive.get((link, device), True):
            dead.append(name)
        elif values := so_far.values.get((link, device)):
            shown = (f"{s.key} {shown_value(s, value)}".lower() for s, value in values.items())
            heard.append(f"{name}: {', '.join(shown)}")
        elif not (failures[link] or (link, device) in talking):
            silent.append(name)
    lines = [
        *_listed("Heard", heard),
        *_listed(
            f"Silent for {seconds:g} s, as a device that reports on change may well be", silent
        ),
        *_listed("Reported dead, or not in the network", dead),
        *_listed(
            "Controllers that are down", [c for c, up in so_far.controllers.items() if not up]
        ),
        *_listed("Refused", [f"{topic}: {cause}" for topic, cause in so_far.refused.items()]),
        *_listed("No reading", faults),
        *_listed("Fields that no message has had yet", router.unmatched_fields()),
        *_listed("Wrong fields", list(so_far.wrong_paths)),
        *describe_zones(settings, points, router.channels),
        *describe_control(settings, points, router.setpoints),
        f"Heard {len(heard):,} of {_count(len(zones), 'device')}.",
        *(f"Link {link}: {cause or 'connected'}" for link, cause in failures.items()),
    ]
    failure = "a row's field leads to no value; see Wrong fields" if so_far.wrong_paths else ""
    if any(failures.values()):
        failure = "a link could not be connected; its line above says why"
    return DeviceSurvey(lines, failure)


def _listed(title: str, items: Sequence[str]) -> list[str]:
    return [f"{title}:", *(f"  {item}" for item in items)] if items else []


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
