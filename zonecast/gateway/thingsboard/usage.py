"""How much of a ThingsBoard plan a site uses.

A data point is one key at one time. Once stored, a text or JSON value counts as one for each
512 characters that it has begun.
"""

from collections.abc import Iterable, Mapping, Set
from math import ceil

from zonecast.config.control import ControlMode, ControlSettings
from zonecast.config.points import Point
from zonecast.inference.publication import HEADLINES, SCORE_DAYS, SITE_ALARMS, ZONE_ALARMS
from zonecast.signals import PRESENCE, SETPOINTS, Signal
from zonecast.timebase import BINS_PER_DAY

DAYS_PER_MONTH = 31
_FULL_TICKS_PER_DAY = 8
_ARRIVALS_PER_DAY = 6
"""Each may cost a withdrawal. It is a guess, as are the numbers of windows and findings."""

_REPORTS_PER_DAY = 4
_CHARACTERS_PER_POINT = 512
_SERIES_CHARACTERS = len("21.25,") * BINS_PER_DAY + len('"p_occupied":[],')
_STORED_WINDOWS, _STORED_FINDINGS = 2, 2
"""Points that hold three empty windows, and as many findings."""

_ADVICE_KEYS, _SOURCE_KEYS, _SITE_KEYS = 5, 2, 6
_OCCUPANCY_SCORES, _SETPOINT_SCORES = 5 * len(SCORE_DAYS), 8 * len(SCORE_DAYS)
"""The second has the figures on setbacks too."""
_ENTRIES_PER_WRITE = {ControlMode.OFF: 0, ControlMode.DRY_RUN: 1, ControlMode.ON: 2}
"""A real write is logged when it is sent, and again when it is confirmed."""


def describe_usage(
    signals_by_zone: Mapping[str, Set[Signal]], control: ControlSettings, points: Iterable[Point]
) -> str:
    audit = audit_points_per_month(control, points)
    stored = points_per_month(signals_by_zone) + audit
    sent = points_per_month(signals_by_zone, as_stored=False) + audit
    return (
        f"ThingsBoard will store at most about {stored:,} data points a month, "
        f"and count {sent:,} as sent."
    )


def points_per_month(signals_by_zone: Mapping[str, Set[Signal]], *, as_stored: bool = True) -> int:
    """For a month of 31 days."""
    zones = sum(_zone_day(signals, as_stored) for signals in signals_by_zone.values())
    site = len(SITE_ALARMS) + _SITE_KEYS + len(HEADLINES) + _OCCUPANCY_SCORES + _SETPOINT_SCORES
    reports = _REPORTS_PER_DAY * (len(HEADLINES) + 1)
    return DAYS_PER_MONTH * (zones + site * BINS_PER_DAY + reports)


def audit_points_per_month(control: ControlSettings, points: Iterable[Point]) -> int:
    """What the audit log adds, if each device that may be a thermostat spends its whole budget."""
    devices = {
        (point.zone, point.link, point.topic)
        for point in points
        if point.zone and point.may_be_setpoint
    }
    entries = sum(_ENTRIES_PER_WRITE[control.mode_of(zone)] for zone, _, _ in devices)
    return DAYS_PER_MONTH * control.writes_per_day * entries


def forecast_points(signals: Set[Signal]) -> int:
    """What one stored forecast counts as. A setpoint's series comes with its interval's ends."""
    series = any(s in signals for s in PRESENCE) + 3 * sum(s in signals for s in SETPOINTS)
    return max(ceil(series * _SERIES_CHARACTERS / _CHARACTERS_PER_POINT), 1)


def _zone_day(signals: Set[Signal], as_stored: bool) -> int:
    senses_people = any(signal in signals for signal in PRESENCE)
    setpoints = sum(signal in signals for signal in SETPOINTS)
    advice = _ADVICE_KEYS + senses_people + 2 * setpoints  # predicted and recommended
    forecast, report = 1, len(HEADLINES) + 2  # with the findings, and why there is no saving
    if as_stored:
        forecast = forecast_points(signals)
        advice += senses_people * (_STORED_WINDOWS - 1)
        report += _STORED_FINDINGS - 1
    applied = setpoints
    scores = senses_people * _OCCUPANCY_SCORES + bool(setpoints) * _SETPOINT_SCORES
    return (
        BINS_PER_DAY * (advice + forecast + len(signals) + applied)
        + _FULL_TICKS_PER_DAY * (len(ZONE_ALARMS) + _SOURCE_KEYS + scores)
        + _ARRIVALS_PER_DAY * senses_people * advice
        + _REPORTS_PER_DAY * report
    )
