"""Any run of closed bins, gathered into local days and read as the running site reads them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import ClosedBin, Flags, Floats, Ints, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.alarms import SHORT_C
from zonecast.inference.forecast.comfort import mode_allows
from zonecast.inference.forecast.setback_scores import depth_c
from zonecast.inference.forecast.setpoints.working_mode import WorkingMode
from zonecast.inference.presence.evidence import end_of_hold, occupancy
from zonecast.inference.presence.programme import comfort_asked
from zonecast.signals import BIN_COLUMNS, FROM_THE_SITE, SETPOINTS, Signal
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

NEVER = np.int32(-(2**30))
_OF_A_ZONE = [signal for signal in Signal if signal not in FROM_THE_SITE.values()]


def last_true(flags: Flags, before: Any = NEVER) -> Ints:
    """[bin, zone]: the latest bin so far that is flagged, or else `before`, which is negative."""
    bins = np.arange(len(flags), dtype=np.int32)[:, None]
    return np.maximum.accumulate(np.where(flags, bins, before))


def runs(flags: Flags) -> Iterator[tuple[int, int]]:
    """The first position of each run of flags, and the one after its last."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def hours(flags: Flags) -> NDArray[np.float64]:
    """[zone]: the time that is flagged in [bin, zone]."""
    return np.asarray(np.count_nonzero(flags, axis=0) / BINS_PER_HOUR)


def value_hours(values: Floats, counted: Flags) -> Floats:
    """[zone]: the values times their hours, over the bins that count."""
    return np.asarray(np.where(counted, values, 0).sum(axis=0) / BINS_PER_HOUR)


@dataclass(frozen=True)
class DayBins:
    """Consecutive bins of one local day. Arrays are [bin, zone], or [bin, zone, direction]."""

    day: int
    rows: ClosedBin
    """All of them as one, with a row for each bin and zone. Its number is the first's."""
    has_data: Flags
    occupied: Floats
    senses_stillness: Flags
    """[zone]: it has an `occupied` sensor."""

    def shaped(self, by_row: NDArray[Any]) -> NDArray[Any]:
        return by_row.reshape(*self.has_data.shape, *by_row.shape[1:])

    def __getitem__(self, signal: Signal) -> Floats:
        return self.shaped(self.rows.values[:, signal])

    @cached_property
    def own(self) -> Floats:
        """The occupant's setpoints that are in use."""
        return self.in_use(self.rows.values[:, SETPOINTS])

    @cached_property
    def held(self) -> Floats:
        """Those that the thermostats worked to."""
        return self.in_use(self.rows.in_force())

    @cached_property
    def is_eased(self) -> Flags:
        """Where a programme or a setback asked for clearly less than the most of these bins."""
        asked = comfort_asked(self.held)
        is_less = asked < np.fmax.reduce(asked) - SHORT_C
        return np.asarray(is_less[..., 0] | is_less[..., 1])

    @cached_property
    def applied_depth(self) -> Floats:
        return self.shaped(depth_c(self.rows.values, self.rows.applied))

    def in_use(self, setpoints: Floats) -> Floats:
        """Take [row, direction], and leave out the setpoints that the mode does not use."""
        return self.shaped(np.where(self._allowed, setpoints, np.float32(np.nan)))

    @cached_property
    def _allowed(self) -> Flags:
        return mode_allows(self.rows.values[:, Signal.MODE])


class DayReader:
    """Takes bins in time order, and hands on each day's. One blank bin stands for a longer gap."""

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self._waiting = unknown(len(BIN_COLUMNS), BINS_PER_DAY, zone_count)
        self._first_bin = self._count = self._day = 0
        self._mode = unknown(zone_count)
        self._working_mode = WorkingMode(zone_count)
        self._moved_at = np.full(zone_count, NEVER, np.int64)
        self._has_state = np.zeros(zone_count, np.bool_)

    def add(self, number: int, columns: Floats) -> Iterator[DayBins]:
        """Yield the bins that this one completes. Their arrays hold only until the next step."""
        day, end_bin = self._calendar.day_and_slot(number)[0], self._first_bin + self._count
        if number < end_bin:
            return
        if day != self._day or number - self._first_bin >= BINS_PER_DAY:
            yield from self.flush()
            if end_bin and number > end_bin:
                self._count = 1
                yield from self.flush()
            self._first_bin, self._day = number, day
        self._count = number - self._first_bin + 1
        self._waiting[: columns.shape[1], self._count - 1] = columns.T

    def flush(self) -> Iterator[DayBins]:
        if not self._count:
            return
        columns = self._closed_up()
        has_data = ~np.isnan(reduce(np.fmax, (columns[signal] for signal in _OF_A_ZONE)))
        self._state_modes(columns)
        rows = ClosedBin.of_columns(self._first_bin, columns.reshape(len(columns), -1).T)
        occupied = self._occupancy(np.moveaxis(columns, 0, -1))
        yield DayBins(self._day, rows, has_data, occupied, self._has_state)
        self._waiting[:] = np.nan
        self._first_bin, self._count = self._first_bin + self._count, 0

    def _closed_up(self) -> Floats:
        """The waiting bins, moved together in place: rows of a part of a day would be a copy."""
        taken = self._waiting[:, : self._count]
        columns = self._waiting.ravel()[: taken.size].reshape(taken.shape)
        for target, column in zip(columns, taken, strict=True):
            target[:] = column
        return columns

    def _state_modes(self, columns: Floats) -> None:
        """Each thermostat's last mode holds, and says which setpoint is idle where one is."""
        mode = columns[Signal.MODE]
        reported = np.vstack([self._mode, mode])
        mode[:] = np.take_along_axis(reported, last_true(~np.isnan(mode), -1) + 1, 0)
        self._mode = mode[-1].copy()
        heat, cool = columns[list(SETPOINTS)]
        if (heat > cool).any() or self._working_mode.has_idle_setpoints:
            for at in range(len(mode)):
                closed = ClosedBin.of_columns(self._first_bin + at, columns[:, at].T)
                self._working_mode.observe(closed, mode[at])
                mode[at] = self._working_mode.stated_in(closed, mode[at]).values[:, Signal.MODE]

    def _occupancy(self, values: Floats) -> Floats:
        self._has_state = self._has_state | ~np.isnan(values[..., Signal.OCCUPIED]).all(axis=0)
        moved_at = last_true(values[..., Signal.MOTION] > 0, self._moved_at - self._first_bin)
        self._moved_at = moved_at[-1] + self._first_bin
        is_held = np.arange(len(values))[:, None] < end_of_hold(moved_at)
        return occupancy(values, is_held, self._has_state)
