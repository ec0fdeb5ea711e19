"""What the calendar says about one forecast's steps. It is the same for every zone."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.calendar import SATURDAY, Calendar, date_of
from zonecast.inference.forecast.rows import side_by_side
from zonecast.timebase import BINS_PER_DAY, STEPS

AGES = np.array([*range(1, 15), 21, 28])
"""The earlier days that vote, in days before now."""

_KNOTS = np.array([1, 2, 5, 12, 28, 56, STEPS])
_BY_LEAD = np.stack(
    [np.interp(np.arange(STEPS) + 1, _KNOTS, peak) for peak in np.eye(len(_KNOTS))], axis=1
)
CURVES = len(_KNOTS) + 2
_ANGLE = 2 * np.pi * np.arange(BINS_PER_DAY) / BINS_PER_DAY
_BY_SLOT = np.column_stack([np.sin(_ANGLE), np.cos(_ANGLE)])


@dataclass(frozen=True, slots=True)
class Horizon:
    """The calendar's facts about the 24 hours that one forecast covers."""

    slots: Ints
    """[step]: the place in the 24 hours that follow now on the wall clock."""
    curves: Floats
    """[step, curve]: shapes over lead and time of day, of which a vote's score is a sum."""
    other_kind: Flags
    """[step, 1 + age]: of the step and now, or the step and an earlier day, just one is off."""
    other_kind_now: Flags
    """[age]"""
    hour_angle: float
    weekday_angle: float
    off: Flags
    """Today and tomorrow: a weekend or a public holiday."""
    holiday: Flags
    """Today and tomorrow: a public holiday on a working day."""


def horizon_after(calendar: Calendar, last_bin: int) -> Horizon:
    span = calendar.span(last_bin, STEPS + 1)
    days = _days_from(calendar, int(span.day[0]))
    later, clock = span.day[1:] - span.day[0], span.local_bin
    return Horizon(
        slots=np.maximum(clock[1:] - clock[0] - 1, 0) % BINS_PER_DAY,
        curves=side_by_side((STEPS,), _BY_LEAD, _BY_SLOT.take(span.slot[1:], axis=0)),
        other_kind=days.other_kind.take(later, axis=0),
        other_kind_now=days.other_kind[0, 1:],
        hour_angle=_ANGLE[span.slot[0]],
        weekday_angle=2 * np.pi * span.weekday[0] / 7,
        off=days.off[:2],
        holiday=days.holiday[:2],
    )


class _Days(NamedTuple):
    """`Horizon`'s facts for today and the two days after it."""

    off: Flags
    holiday: Flags
    other_kind: Flags


@lru_cache(maxsize=1)
def _days_from(calendar: Calendar, today: int) -> _Days:
    days = range(today - AGES[-1], today + 3)
    weekend = np.array([date_of(day).weekday() >= SATURDAY for day in days])
    off = weekend | [calendar.is_holiday(day) for day in days]
    coming = np.arange(AGES[-1], len(days))
    compared = np.column_stack([np.full_like(coming, AGES[-1]), coming[:, None] - AGES])
    return _Days(off[coming], (off & ~weekend)[coming], off[coming, None] != off[compared])
