"""What happened in each bin, and forecasts that are kept until their outcome is known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.calendar import FULL_FORECAST_EVERY, Calendar
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY, STEPS

Codes = NDArray[np.int8]

UNKNOWN, EMPTY, OCCUPIED = -1, 0, 1
FULL_TICKS_PER_DAY = BINS_PER_DAY // FULL_FORECAST_EVERY
_BINS_KEPT = 128  # a day of 25 hours, and the bin before it


def outcome_of(occupied: Floats) -> Codes:
    """`OCCUPIED`, `EMPTY` or `UNKNOWN`."""
    return (occupied > 0).view(np.int8) - np.isnan(occupied).view(np.int8)


def skipped_positions(last_bin: int, bin_number: int, length: int) -> Ints:
    """Where the bins between these two lie, in a ring of `length` that bin numbers index."""
    return np.arange(max(last_bin + 1, bin_number - length), bin_number) % length


def band_of_step(bands: Sequence[slice]) -> Ints:
    """[step]: the number of the band that holds it."""
    return np.repeat(np.arange(len(bands)), [band.stop - band.start for band in bands])


class Outcomes(NamedTuple):
    """What happened, [zone, step]."""

    known: Flags
    occupied: Flags
    arrival: Flags


class FinishedForecast(NamedTuple):
    """Yesterday's forecast from this hour, as it was recorded, and what came of it."""

    codes: Codes
    outcomes: Outcomes

    def of(self, index: slice | tuple[slice, slice]) -> "FinishedForecast":
        return FinishedForecast(
            self.codes[index], Outcomes(*(flags[index] for flags in self.outcomes))
        )


class PendingForecasts(ZoneState):
    """The last day's full forecasts, in bytes that the owner chooses, and that day's outcomes."""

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

    def observe(self, bin_number: int, occupied: Floats) -> FinishedForecast | None:
        """Take a closed bin, and return the forecast whose day it ends, if there is one."""
        if bin_number > self.last_bin + 1:
            self.outcomes[:, skipped_positions(self.last_bin, bin_number, _BINS_KEPT)] = UNKNOWN
        self.last_bin = bin_number
        self.latest[:] = outcome_of(occupied)
        return self._finish() if self.on_full_tick else None

    def record(self, codes: Codes, forecast: Flags) -> None:
        """Keep this full tick's codes, [zone, step, term], for the zones that have a forecast."""
        self.codes[:, self._row] = codes
        self.issued[:, self._row] = np.where(forecast, self.last_bin + 1, -1)

    @property
    def _row(self) -> int:
        return self._calendar.day_and_slot(self.last_bin + 1)[1] // FULL_FORECAST_EVERY

    def _finish(self) -> FinishedForecast | None:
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
        return FinishedForecast(self.codes[:, self._row], Outcomes(known, occupied, arrival))
