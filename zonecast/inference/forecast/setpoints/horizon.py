"""What the calendar says about one forecast's steps. It is the same for every zone."""

from dataclasses import dataclass

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.calendar import SATURDAY, Calendar
from zonecast.timebase import BINS_PER_DAY, STEPS

AGES = np.array([*range(1, 15), 21, 28])
"""The earlier days that vote, in days before now."""

_KNOTS = np.array([1, 2, 5, 12, 28, 56, STEPS])
_BY_LEAD = np.stack(
    [np.interp(np.arange(STEPS) + 1, _KNOTS, peak) for peak in np.eye(len(_KNOTS))], axis=1
)
CURVES = len(_KNOTS) + 2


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
    today = int(span.day[0])
    days = np.arange(today - AGES[-1], today + 3)
    holidays = [calendar.is_holiday(day) for day in days.tolist()]
    weekend = (days - today + span.weekday[0]) % 7 >= SATURDAY
    off = weekend | holidays
    day = span.day - days[0]
    other_kind = off[day, None] != off[day[:, None] - AGES]
    clock = span.day * BINS_PER_DAY + span.slot
    angle = 2 * np.pi * span.slot / BINS_PER_DAY
    return Horizon(
        slots=np.maximum(clock[1:] - clock[0] - 1, 0) % BINS_PER_DAY,
        curves=np.column_stack([_BY_LEAD, np.sin(angle[1:]), np.cos(angle[1:])]).astype(np.float32),
        other_kind=np.column_stack([off[day[1:]] != off[day[0]], other_kind[1:]]),
        other_kind_now=other_kind[0],
        hour_angle=angle[0],
        weekday_angle=2 * np.pi * span.weekday[0] / 7,
        off=off[day[0] : day[0] + 2],
        holiday=(off & ~weekend)[day[0] : day[0] + 2],
    )
