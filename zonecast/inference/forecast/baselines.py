"""Plain profiles of a zone's past, with no model in them."""

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

_MOST_WEEKS = 254
_LOAD_RATE = np.float32(0.1)


class WeeklySchedule(ZoneState):
    """The mean occupancy on the same weekday and slot; failing that, in the same slot."""

    known: NDArray[np.uint8] = stored("known")
    occupied: NDArray[np.uint8] = stored("occupied")

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self.known = np.zeros((zone_count, BINS_PER_DAY, 7), np.uint8)
        self.occupied = np.zeros_like(self.known)

    @property
    def ever_known(self) -> Flags:
        return np.asarray(self.known.any(axis=(1, 2)))

    def observe(self, bin_number: int, occupied: Floats) -> None:
        day, slot = self._calendar.day_and_slot(bin_number)
        known, present = self.known[:, slot, day % 7], self.occupied[:, slot, day % 7]
        known += occupied >= 0
        present += occupied > 0
        if known.max(initial=0) >= _MOST_WEEKS:
            full = known >= _MOST_WEEKS
            known[full] //= 2
            present[full] //= 2

    def forecast(self, first_bin: int, steps: int) -> Floats:
        """[zone, step]"""
        span = self._calendar.span(first_bin, steps)
        weekday = span.day % 7
        known, present = self.known[:, span.slot, weekday], self.occupied[:, span.slot, weekday]
        if known.all():
            return np.divide(present, known, dtype=np.float32)
        any_day = self.known[:, span.slot].sum(axis=2)
        mean = np.full(known.shape, 0.5, np.float32)
        np.divide(self.occupied[:, span.slot].sum(axis=2), any_day, out=mean, where=any_day > 0)
        np.divide(present, known, out=mean, where=known > 0)
        return mean


class EmptyLoad(ZoneState):
    """The metered load that is usual while a zone is empty, by hour of the day."""

    by_hour: Floats = stored("by_hour")

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self.by_hour = unknown(zone_count, 24)

    def observe(self, bin_number: int, occupied: Floats, power: Floats) -> None:
        metered = (occupied == 0) & (power >= 0)
        if metered.any():
            usual = self.by_hour[:, self._calendar.day_and_slot(bin_number)[1] // BINS_PER_HOUR]
            moved = np.where(np.isnan(usual), power, usual + _LOAD_RATE * (power - usual))
            np.copyto(usual, moved, where=metered)

    def forecast(self, first_bin: int, steps: int) -> Floats:
        """kW, [zone, step]. An hour at which the zone was never empty gets its lowest load."""
        usual = self.by_hour[:, self._calendar.span(first_bin, steps).slot // BINS_PER_HOUR]
        return np.where(np.isnan(usual), np.fmin.reduce(self.by_hour, axis=1, keepdims=True), usual)
