"""Sleepers, whom motion sensors miss, and who stay until morning once they have come home."""

from typing import Any

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.calendar import Calendar, Span
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

SMALL_HOURS = range(1 * BINS_PER_HOUR, 5 * BINS_PER_HOUR)
BEDTIME, DAWN = 23 * BINS_PER_HOUR, 6 * BINS_PER_HOUR
"""The night of a zone that is slept in."""
STILL_FROM, STILL_UNTIL = 22 * BINS_PER_HOUR, 8 * BINS_PER_HOUR
"""Local slots between which stillness may be sleep."""
EARLY_NIGHT = 2 * BINS_PER_HOUR
SLEPT_IN = 0.1
"""A zone that is occupied for more than this share of the small hours is slept in."""
HALF_LIFE_NIGHTS = 30

_DECAY = 0.5 ** (1 / (HALF_LIFE_NIGHTS * len(SMALL_HOURS)))


def is_time_to_sleep(slot: Any) -> Any:
    """Whether stillness may be sleep in a local slot, or in each of them."""
    return (slot >= STILL_FROM) | (slot < STILL_UNTIL)


def bins_of_possible_sleep(slot: int) -> int:
    """For how long someone who last moved in a local slot may be lying in bed."""
    may_turn_in = is_time_to_sleep(slot) or is_time_to_sleep(slot + EARLY_NIGHT)
    return (STILL_UNTIL - slot - 1) % BINS_PER_DAY if may_turn_in else 0


def may_hide_a_sleeper(may_sleep: Flags, has_state: Flags, span: Span) -> Flags:
    """[zone, step]: night in a zone whose only word on people is motion."""
    at_night: Flags = is_time_to_sleep(span.slot)
    return (may_sleep & ~has_state)[:, None] & at_night


class Sleep(ZoneState):
    """Learns which zones are slept in.

    Only nights after a day of use count, so that a home stays a home through a long trip.
    """

    last_used: Ints = stored("last_used")
    small_hours: Floats = stored("small_hours")
    """Decayed counts of bins, occupied and known. They start as one occupied hour."""

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self.last_used = np.zeros(zone_count, np.int64)
        self.small_hours = np.full((zone_count, 2), BINS_PER_HOUR, np.float32)

    @property
    def slept_in(self) -> Flags:
        return self.small_hours[:, 0] > SLEPT_IN * self.small_hours[:, 1]

    def observe(self, bin_number: int, occupied: Floats) -> None:
        self.last_used[occupied > 0] = bin_number
        if self._calendar.day_and_slot(bin_number)[1] in SMALL_HOURS:
            counts = ~np.isnan(occupied) & (bin_number - self.last_used < BINS_PER_DAY)
            self.small_hours[counts] *= _DECAY
            self.small_hours += np.array([occupied > 0, counts]).T

    def overnight(self, first_bin: int, steps: int) -> Flags:
        """[zone, step]: night in a zone that is slept in."""
        slot = self._calendar.span(first_bin, steps).slot
        return self.slept_in[:, None] & ((slot >= BEDTIME) | (slot < DAWN))
