"""Full forecasts, kept for a day until they can be set beside what happened."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats
from zonecast.inference.calendar import FULL_FORECAST_EVERY, Calendar
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY, STEPS

Codes = NDArray[np.int8]

UNKNOWN, EMPTY, OCCUPIED = -1, 0, 1
FULL_TICKS_PER_DAY = BINS_PER_DAY // FULL_FORECAST_EVERY
_BINS_KEPT = 128  # a day of 25 hours, and the bin before it


def outcome_of(occupied: Floats) -> Codes:
    return (occupied > 0).view(np.int8) - np.isnan(occupied).view(np.int8)


class Outcomes(NamedTuple):
    """What happened, [zone, step]."""

    known: Flags
    occupied: Flags
    arrival: Flags


class Settled(NamedTuple):
    """Yesterday's forecast from this hour, as it was entered, and what came of it."""

    codes: Codes
    outcomes: Outcomes

    def of(self, index: slice | tuple[slice, slice]) -> "Settled":
        return Settled(self.codes[index], Outcomes(*(flags[index] for flags in self.outcomes)))


class Ledger(ZoneState):
    last_bin: int = stored("last_bin")
    outcomes: NDArray[np.int8] = stored("outcomes")
    issued: NDArray[np.int32] = stored("issued")
    codes: NDArray[np.int8] = stored("codes")

    def __init__(self, zone_count: int, calendar: Calendar, terms: int) -> None:
        self._calendar = calendar
        self.last_bin = -1
        self.outcomes = np.full((zone_count, _BINS_KEPT), UNKNOWN, np.int8)
        self.issued = np.full((zone_count, FULL_TICKS_PER_DAY), -1, np.int32)
        self.codes = np.zeros((zone_count, FULL_TICKS_PER_DAY, STEPS, terms), np.int8)

    @property
    def latest(self) -> Codes:
        """[zone]: the outcome of the last bin."""
        return self.outcomes[:, self.last_bin % _BINS_KEPT]

    @property
    def on_full_tick(self) -> bool:
        return self._calendar.is_full_tick(self.last_bin + 1)

    def observe(self, bin_number: int, occupied: Floats) -> Settled | None:
        """Take a closed bin, and give up the forecast whose day it ends, if there is one."""
        if (skipped := min(bin_number - self.last_bin - 1, _BINS_KEPT)) > 0:
            self.outcomes[:, np.arange(bin_number - skipped, bin_number) % _BINS_KEPT] = UNKNOWN
        self.last_bin = bin_number
        self.latest[:] = outcome_of(occupied)
        return self._settle() if self.on_full_tick else None

    def enter(self, codes: Codes, forecast: Flags) -> None:
        """Keep this full tick's codes, [zone, step, term], for the zones that have a forecast."""
        self.codes[:, self._row] = codes
        self.issued[:, self._row] = np.where(forecast, self.last_bin + 1, -1)

    @property
    def _row(self) -> int:
        return self._calendar.day_and_slot(self.last_bin + 1)[1] // FULL_FORECAST_EVERY

    def _settle(self) -> Settled | None:
        issued = self.issued[:, self._row]
        first = int(issued.max(initial=-1))
        if first < 0 or self.last_bin - first >= _BINS_KEPT - 1:
            return None
        bins = np.arange(first - 1, first + STEPS)
        outcomes = self.outcomes[:, bins % _BINS_KEPT]
        outcomes[:, bins > self.last_bin] = UNKNOWN
        outcomes[issued != first] = UNKNOWN
        issued[:] = -1
        occupied = outcomes[:, 1:] == OCCUPIED
        arrival = occupied & (outcomes[:, :-1] == EMPTY)
        known = outcomes[:, 1:] != UNKNOWN
        return Settled(self.codes[:, self._row], Outcomes(known, occupied, arrival))
