"""Whether a setpoint was changed by a person, or by the thermostat's own programme."""

from enum import Enum, auto
from typing import Any

import numpy as np

from zonecast.bins import Floats
from zonecast.inference.calendar import Calendar
from zonecast.inference.presence.evidence import SAME_SETPOINT_C
from zonecast.inference.rules import KnownProgramme
from zonecast.timebase import BIN_S

PROGRAMME_MEMORY_DAYS = 8
"""Each step renews it, so a weekly programme is never forgotten."""
PUNCTUAL_S = 180
"""How far from its time a programme's step may be reported."""

_TOWARDS_COMFORT = np.array([1, -1], np.float32)


class Hand(Enum):
    """What changed a setpoint."""

    PERSON = auto()
    PROGRAMME = auto()
    UNSURE = auto()
    """A new step that is on a quarter-hour and asks for no more, as a programme's would."""
    LIKELY_PERSON = auto()
    """A new step with only one of those two marks."""


def comfort_asked(setpoints: Any) -> Any:
    """Heating and cooling setpoints, [..., target], on a scale where more is more comfort."""
    return setpoints * _TOWARDS_COMFORT


def asks_for_more(setpoints: Any, most_asked: Any) -> Any:
    return (comfort_asked(setpoints) > most_asked + SAME_SETPOINT_C).any(axis=-1)


def is_programme_step(programmed_until: Any, day: int, setpoints: Any, most_asked: Any) -> Any:
    """A programme changes the setpoints at a time when it did before, and asks for nothing new."""
    return (programmed_until >= day) & ~asks_for_more(setpoints, most_asked)


def most_asked_so_far(known: KnownProgramme, last_own: Floats) -> Any:
    return np.fmax(known.most_asked, comfort_asked(last_own))


def whose_hand(
    known: KnownProgramme, before: Floats, after: Floats, now: float, calendar: Calendar
) -> Hand:
    most_asked = most_asked_so_far(known, before)
    bins = {int((now + error_s) // BIN_S) for error_s in (-PUNCTUAL_S, PUNCTUAL_S)}
    for day, slot in map(calendar.day_and_slot, bins):
        if is_programme_step(known.programmed_until[slot], day, after, most_asked):
            return Hand.PROGRAMME
    is_on_quarter_hour = len(bins) > 1
    if asks_for_more(after, most_asked):
        return Hand.LIKELY_PERSON if is_on_quarter_hour else Hand.PERSON
    return Hand.UNSURE if is_on_quarter_hour else Hand.LIKELY_PERSON
