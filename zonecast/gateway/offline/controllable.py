"""What `zonecast check` says about control: which zones can have it, and why not the others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from zonecast.config.control import LONGEST_WAKE_UP_S, SLEEPS_TOO_LONG, ControlMode
from zonecast.config.model import Settings
from zonecast.config.points import Point, zones_of
from zonecast.devices.writing import NO_COMMAND_TOPIC
from zonecast.signals import PRESENCE

if TYPE_CHECKING:
    from zonecast.devices.setpoints import Setpoints

_HEADINGS = {
    ControlMode.OFF: 'Control is off. With mode = "on" under [control]:',
    ControlMode.DRY_RUN: 'Control is in a dry run. With mode = "on" under [control]:',
    ControlMode.ON: "Control is on:",
}


def describe_control(
    settings: Settings, points: Sequence[Point], heard: "Setpoints | None" = None
) -> list[str]:
    """Without what was `heard`, it goes by the points list alone."""
    rows = defaultdict(list)
    for point in points:
        if point.topic:
            rows[point.zone].append(point)
    alike = defaultdict(list)
    for zone in zones_of(points):
        alike[_verdict(settings, zone, rows[zone], heard)].append(zone)
    lines = (f"  {', '.join(zones)}: {verdict}" for verdict, zones in alike.items())
    return [_HEADINGS[settings.control.mode], *lines]


def _verdict(
    settings: Settings, zone: str, rows: Sequence[Point], heard: "Setpoints | None"
) -> str:
    if zone in settings.zones and not settings.zones[zone].control:
        return "not controlled: control = false"
    thermostats = list(_thermostats(zone, rows, heard))
    obstacles = [obstacle for obstacle, _ in thermostats if obstacle]
    if len(obstacles) == len(thermostats):
        none = "no thermostat heard yet" if any(r.signal is None for r in rows) else "no thermostat"
        return f"cannot be controlled: {'; '.join(dict.fromkeys(obstacles)) or none}"
    remarks = [f"not all of its thermostats ({obstacle})" for obstacle in obstacles]
    if any(wake_up_s > LONGEST_WAKE_UP_S for _, wake_up_s in thermostats):
        remarks.append(SLEEPS_TOO_LONG)
    if not any(row.signal in (None, *PRESENCE) for row in rows):
        has_hours = settings.advice_for(zone, "open_hours") is not None
        when = "outside its open_hours or " * has_hours
        remarks.append(f"only {when}in a declared vacancy, since it has no presence sensor")
    if settings.control.mode_of(zone) is not settings.control.mode:
        remarks.append("in a dry run, since control.only lacks it")
    is_unsure = heard is None and any(row.dialect for row in rows if row.may_be_setpoint)
    verdict = "can be controlled" + ", as far as the files tell" * is_unsure
    return "; ".join([verdict, *dict.fromkeys(remarks)])


def _thermostats(
    zone: str, rows: Sequence[Point], heard: "Setpoints | None"
) -> Iterator[tuple[str, float]]:
    """Each one's obstacle, if it has one, and its wake-up interval."""
    candidates = [row for row in rows if row.may_be_setpoint]
    if heard is None:
        for row in candidates:
            yield "" if row.dialect or row.command_topic else NO_COMMAND_TOPIC, row.wake_up_s or 0
        return
    for address in dict.fromkeys((row.link, row.topic) for row in candidates):
        for served in (each for each in heard.at(*address) if each.channel.zone == zone):
            obstacle = heard.obstacle(served)
            writable = (
                None if obstacle or not served.id else heard.writable(served.id, served.point)
            )
            yield obstacle, writable.wiring.wake_up_s if writable else 0
