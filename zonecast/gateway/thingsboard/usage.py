"""How much of a ThingsBoard plan a site uses. A data point is one key at one time."""

from collections.abc import Iterable, Mapping, Set

from zonecast.config.control import ControlMode, ControlSettings
from zonecast.config.points import Point
from zonecast.inference.publication import HEADLINES, SCORE_DAYS, SITE_ALARMS, ZONE_ALARMS
from zonecast.signals import PRESENCE, SETPOINTS, Signal
from zonecast.timebase import BINS_PER_DAY

DAYS_PER_MONTH = 31
_FULL_TICKS_PER_DAY = 8
_ARRIVALS_PER_DAY = 6
"""Each may cost a withdrawal. It is the one guess in the sum."""

_ADVICE_KEYS, _SOURCE_KEYS, _SITE_KEYS = 5, 2, 6
_OCCUPANCY_SCORES, _SETPOINT_SCORES = 5 * len(SCORE_DAYS), 8 * len(SCORE_DAYS)
"""The second has the figures on setbacks too."""
_ENTRIES_PER_WRITE = {ControlMode.OFF: 0, ControlMode.DRY_RUN: 1, ControlMode.ON: 2}
"""A real write is logged when it is sent, and again when it is confirmed."""


def points_per_month(signals_by_zone: Mapping[str, Set[Signal]]) -> int:
    """For a month of 31 days."""
    zones = sum(map(_zone_day, signals_by_zone.values()))
    site = len(SITE_ALARMS) + _SITE_KEYS + len(HEADLINES) + _OCCUPANCY_SCORES + _SETPOINT_SCORES
    return DAYS_PER_MONTH * (zones + site * BINS_PER_DAY)


def audit_points_per_month(control: ControlSettings, points: Iterable[Point]) -> int:
    """What the audit log adds, if each device that may be a thermostat spends its whole budget."""
    devices = {
        (point.zone, point.link, point.topic)
        for point in points
        if point.zone and point.may_be_setpoint
    }
    entries = sum(_ENTRIES_PER_WRITE[control.mode_of(zone)] for zone, _, _ in devices)
    return DAYS_PER_MONTH * control.writes_per_day * entries


def _zone_day(signals: Set[Signal]) -> int:
    senses_people = any(signal in signals for signal in PRESENCE)
    setpoints = sum(signal in signals for signal in SETPOINTS)
    advice = _ADVICE_KEYS + senses_people + 2 * setpoints  # predicted and recommended
    forecast = 1
    scores = senses_people * _OCCUPANCY_SCORES + bool(setpoints) * _SETPOINT_SCORES
    return (
        BINS_PER_DAY * (advice + forecast + len(signals))
        + _FULL_TICKS_PER_DAY * (len(ZONE_ALARMS) + _SOURCE_KEYS + scores)
        + _ARRIVALS_PER_DAY * senses_people * advice
    )
