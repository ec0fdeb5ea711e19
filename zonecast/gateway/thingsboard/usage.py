"""How much of a ThingsBoard plan a site uses. A data point is one key at one time."""

from collections.abc import Mapping, Set

from zonecast.inference.publication import SCORE_DAYS, SITE_ALARMS, ZONE_ALARMS
from zonecast.signals import PRESENCE, SETPOINTS, Signal
from zonecast.timebase import BINS_PER_DAY

DAYS_PER_MONTH = 31
_FULL_TICKS_PER_DAY = 8
_ARRIVALS_PER_DAY = 6
"""Each may cost a withdrawal. It is the one guess in the sum."""

_ADVICE_KEYS, _SOURCE_KEYS, _SITE_KEYS = 5, 2, 5
_OCCUPANCY_SCORES, _SETPOINT_SCORES = 5 * len(SCORE_DAYS), 8 * len(SCORE_DAYS)
"""The second has the figures on setbacks too."""


def points_per_month(signals_by_zone: Mapping[str, Set[Signal]]) -> int:
    """For a month of 31 days."""
    zones = sum(map(_zone_day, signals_by_zone.values()))
    site = len(SITE_ALARMS) + _SITE_KEYS + _OCCUPANCY_SCORES + _SETPOINT_SCORES
    return DAYS_PER_MONTH * (zones + site * BINS_PER_DAY)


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
