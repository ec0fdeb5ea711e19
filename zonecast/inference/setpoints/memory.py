"""Four weeks of every setpoint, by the wall clock.

A *series* is one setpoint of one zone, numbered `2 * zone + target`. Cooling setpoints are negated,
so that in every series lower means less energy and one model serves both.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, Ints, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.learner import Learner
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import BINS_PER_DAY

DAYS = 29
LENGTH = DAYS * BINS_PER_DAY
MAX_SILENCE = 3 * BINS_PER_DAY
"""Bins after which a setpoint that is no longer reported is no longer forecast."""

SIGNS = np.array([1, -1], np.float32)
UNITS_PER_DEGREE = 100


@dataclass(frozen=True, slots=True)
class Past:
    """Some series as they stood at the end of one bin."""

    held: Floats
    """[series]: the last known setpoint, signed."""
    days: Floats
    """[series, day, slot]: signed °C from `held`, carried over gaps. Oldest first; ends now."""
    known: Flags
    """[series, day, slot]"""
    silence: Ints
    """[series]: bins since the last report."""
    readings: Floats
    """[series, signal]: the zone's last bin."""
    sign: Floats
    """[series]"""

    def setpoints(self, changes: Floats) -> Floats:
        """Turn signed changes, [series, estimate, step], into °C."""
        return self.sign[:, None, None] * (self.held[:, None, None] + changes)


class Memory(Learner):
    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self.last_bin = 0
        self.ring = np.zeros((zone_count, 2, LENGTH), np.int16)
        """By `_clock`: twice the signed setpoint in hundredths, plus 1 where it was reported."""
        self.reported_bin = np.full((zone_count, 2), -LENGTH, np.int64)
        self.readings = unknown(zone_count, len(Signal))

    def observe(self, bin_number: int, values: Floats) -> None:
        last_clock, clock = self._clock(self.last_bin), self._clock(bin_number)
        carried = self.ring[..., last_clock % LENGTH] & ~1
        if clock > last_clock + 1:
            skipped = np.arange(max(last_clock + 1, clock - LENGTH), clock)
            self.ring[..., skipped % LENGTH] = carried[..., None]

        units = to_units(values[:, SETPOINTS] * SIGNS)
        reported = units != 0
        first = reported & (bin_number - self.reported_bin >= LENGTH)
        if first.any():
            self.ring[first] = 2 * units[first, None]
        self.ring[..., clock % LENGTH] = np.where(reported, 2 * units + 1, carried)
        self.reported_bin[reported] = bin_number
        self.readings[:] = values
        self.last_bin = bin_number

    def live_series(self) -> Ints:
        return np.flatnonzero(self.last_bin - self.reported_bin <= MAX_SILENCE)

    def recall(self, series: Ints) -> Past:
        zone, target = np.divmod(series, 2)
        ring = np.roll(self.ring[zone, target], -1 - self._clock(self.last_bin), axis=1)
        ring = ring.reshape(len(series), DAYS, BINS_PER_DAY)
        units = ring >> 1
        held = units[:, -1, -1]
        return Past(
            held=to_degrees(held),
            days=to_degrees(units - held[:, None, None]),
            known=(ring & 1).astype(np.bool_),
            silence=self.last_bin - self.reported_bin[zone, target],
            readings=self.readings[zone],
            sign=SIGNS[target],
        )

    def _clock(self, bin_number: int) -> int:
        """A bin's number on the wall clock, which daylight saving makes skip or repeat."""
        day, slot = self._calendar.day_and_slot(bin_number)
        return day * BINS_PER_DAY + slot


def to_units(degrees: Floats) -> NDArray[np.int16]:
    """Hundredths of a degree. Unknown becomes 0, which no plausible setpoint is."""
    return np.where(np.isnan(degrees), 0, np.rint(degrees * UNITS_PER_DEGREE)).astype(np.int16)


def to_degrees(units: NDArray[np.integer]) -> Floats:
    return np.multiply(units, 1 / UNITS_PER_DEGREE, dtype=np.float32)
