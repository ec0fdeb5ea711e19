"""Four weeks of every setpoint, by the wall clock, and earlier days lined up with the present.

A *series* is one setpoint of one zone, numbered `2 * zone + target`. Cooling setpoints are negated,
so that in every series lower means less energy and one model serves both.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, Ints, unknown
from zonecast.inference.calendar import SATURDAY, Calendar, date_of
from zonecast.inference.forecast.arrays import or_zero
from zonecast.inference.forecast.outcomes import skipped_positions
from zonecast.inference.forecast.setpoints.horizon import AGES
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.signals import PLAUSIBLE, SETPOINT_COLUMNS, SETPOINTS, SIGNAL_KEYS, Signal
from zonecast.timebase import BINS_PER_DAY

DAYS = 29
LENGTH = DAYS * BINS_PER_DAY
MAX_SILENCE = 3 * BINS_PER_DAY
"""Bins after which a setpoint that is no longer reported is no longer forecast."""
SAME_C = 0.15
"""°C within which two setpoints count as one."""
RECENT_DAYS = 15

SIGNS = np.array([1, -1], np.float32)
UNITS_PER_DEGREE = 100
_DEGREES_PER_UNIT = np.float32(1 / UNITS_PER_DEGREE)
_SAME_UNITS = round(SAME_C * UNITS_PER_DEGREE)
_PAST_ALL = np.int16(20_000)
"""Added to what is unknown, so that it sorts last."""
_DAYS_BEFORE, _DAYS_AFTER = DAYS - AGES - 1, DAYS - AGES
_BINS_AGO = np.arange(RECENT_DAYS * BINS_PER_DAY, dtype=np.int16)[::-1].copy()
_MEDIAN, _LEVELS = np.array([0.5]), np.array([0.02, 0.5, 0.98])
_PLAUSIBLE = np.array([PLAUSIBLE[signal] for signal in SETPOINTS], np.float32)

Units = NDArray[np.int16]
"""Hundredths of a degree."""


@dataclass(frozen=True, slots=True)
class SeriesSnapshot:
    """Some series as they stood at the end of one bin."""

    held: Floats
    """[series]: the last known setpoint, signed."""
    days: Units
    """[series, day, slot]: signed, from `held`, 0 where unknown. Oldest first; ends now."""
    known: Flags
    """[series, day, slot]"""
    profile: Units
    """[series, slot]: the median of the `days` that vote."""
    silence: Ints
    """[series]: bins since the last report."""
    keeps_holidays: Floats
    """[series]: from 1 where public holidays went like Sundays to −1 where like working days."""
    readings: Floats
    """[series, signal]: the zone's last bin."""
    target: Ints
    """[series]"""

    @property
    def sign(self) -> Floats:
        return SIGNS[self.target]

    def setpoints(self, changes: Floats) -> Floats:
        """Turn signed changes, [series, estimate, step], into °C."""
        least, most = _PLAUSIBLE[self.target].T[..., None, None]
        setpoints: Floats = self.sign[:, None, None] * (self.held[:, None, None] + changes)
        return setpoints.clip(least, most)


class SetpointHistory(ZoneState):
    """Each series' last four weeks, and its zone's last readings."""

    last_bin: int = stored("last_bin")
    ring: Units = stored("ring")
    """Signed setpoints in hundredths of a degree, placed by `_clock`; 0 where unknown."""
    held: Units = stored("held")
    reported_bin: Ints = stored("reported_bin")
    keeps_holidays: Floats = stored("keeps_holidays")
    readings: Floats = stored("readings", SIGNAL_KEYS)

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self.last_bin = 0
        self.ring = np.zeros((zone_count, 2, LENGTH), np.int16)
        self.held = np.zeros((zone_count, 2), np.int16)
        self.reported_bin = np.full((zone_count, 2), -LENGTH, np.int64)
        self.keeps_holidays = np.zeros((zone_count, 2), np.float32)
        self.readings = unknown(zone_count, len(Signal))
        self._medians = np.zeros((zone_count, 2, BINS_PER_DAY), np.int16)
        self._medians_clock = 0

    def observe(self, bin_number: int, values: Floats) -> None:
        last_clock, clock = self._clock(self.last_bin), self._clock(bin_number)
        if clock > last_clock + 1:
            self.ring[..., skipped_positions(last_clock, clock, LENGTH)] = 0
        elif clock <= last_clock:
            self.drop_caches()
        self.ring[..., clock % LENGTH] = units = to_units(values[:, SETPOINT_COLUMNS] * SIGNS)
        reported = units != 0
        np.copyto(self.held, units, where=reported)
        self.reported_bin[reported] = bin_number
        self.readings[:] = values
        self.last_bin = bin_number
        day, slot = divmod(clock, BINS_PER_DAY)
        if slot == BINS_PER_DAY - 1 and self._calendar.is_holiday(day):
            self._learn_from_holiday(day)

    def drop_caches(self) -> None:
        self._medians_clock = 0

    def live_series(self) -> Ints:
        return (self.reported_bin.ravel() >= self.last_bin - MAX_SILENCE).nonzero()[0]

    def snapshot(self, series: Ints) -> SeriesSnapshot:
        zone, target = np.divmod(series, 2)
        clock = self._clock(self.last_bin)
        self._update_medians(clock)
        ring = _ending_at(clock, self.ring[zone, target]).reshape(len(series), DAYS, BINS_PER_DAY)
        medians = _ending_at(clock, self._medians[zone, target])
        held, known = self.held[zone, target], ring != 0
        return SeriesSnapshot(
            held=to_degrees(held),
            days=(ring - held[:, None, None]) * known,
            known=known,
            profile=(medians - held[:, None]) * (medians != 0),
            silence=self.last_bin - self.reported_bin[zone, target],
            keeps_holidays=self.keeps_holidays[zone, target],
            readings=self.readings[zone],
            target=target,
        )

    def _update_medians(self, clock: int) -> None:
        """Each bin changes only the median of its own time of day."""
        for stale in range(max(self._medians_clock, clock - BINS_PER_DAY) + 1, clock + 1):
            voting = self.ring.take((stale - (AGES - 1) * BINS_PER_DAY) % LENGTH, axis=2)
            voting = voting.reshape(-1, len(AGES))
            medians = _quantiles(voting, voting != 0, _MEDIAN)
            self._medians[..., stale % BINS_PER_DAY] = medians.reshape(-1, 2)
        self._medians_clock = clock

    def _learn_from_holiday(self, day: int) -> None:
        """Kept apart from the ring, since holidays can lie months apart."""
        if (weekday := date_of(day).weekday()) >= SATURDAY:
            return
        by_day = self.ring.reshape(-1, 2, DAYS, BINS_PER_DAY)
        compared = by_day[:, :, np.array([day, day - weekday - 1, day - 7]) % DAYS]
        known = compared.all(axis=2, keepdims=True)
        gaps = to_degrees(np.abs(compared[:, :, 1:] - compared[:, :, :1]) * known).mean(axis=3)
        from_sunday, from_working_day = gaps[..., 0], gaps[..., 1]
        like_sunday = (from_working_day - from_sunday) / (from_working_day + from_sunday + 0.1)
        self.keeps_holidays += (
            0.7 * np.abs(like_sunday) * (np.sign(like_sunday) - self.keeps_holidays)
        )

    def _clock(self, bin_number: int) -> int:
        """A bin's number on the wall clock, which daylight saving makes skip or repeat."""
        day, slot = self._calendar.day_and_slot(bin_number)
        return day * BINS_PER_DAY + slot


def _ending_at(clock: int, rings: Units) -> Units:
    oldest = (clock + 1) % rings.shape[1]
    return np.concatenate([rings[:, oldest:], rings[:, :oldest]], axis=1)


def to_units(degrees: Floats) -> Units:
    """Unknown becomes 0, which no plausible setpoint is."""
    return or_zero(np.rint(degrees * UNITS_PER_DEGREE)).astype(np.int16)


def to_degrees(units: NDArray[np.integer]) -> Floats:
    return units.astype(np.float32) * _DEGREES_PER_UNIT


class AlignedDays(NamedTuple):
    """Some series' earlier days, lined up with the present time of day.

    Temperatures are signed °C from the held setpoint. Gaps are filled from `profile`.
    """

    latest: Floats
    """[series, 1, slot]: the last 24 hours."""
    before: Floats
    """[series, age, slot]: the 24 hours up to this time of day on each earlier day."""
    after: Floats
    """[series, age, slot]: the 24 hours that followed."""
    known_before: Flags
    known_after: Flags
    profile: Floats
    """[series, slot]: the median of `after`. Its last slot is the present time of day."""
    levels: Floats
    """[series, 3]: the low, usual and high setpoint of recent days."""
    previous: Floats
    """[series]: the setpoint before the last change."""
    last_change: Ints
    """[series]: bins since that setpoint was last seen."""
    held_for: NDArray[np.uint16]
    """[series]: how many of those bins are known."""

    def of(self, series: slice) -> "AlignedDays":
        return AlignedDays._make(field[series] for field in self)


def align_days(snapshot: SeriesSnapshot) -> AlignedDays:
    count = len(snapshot.held)
    days = snapshot.days + ~snapshot.known * snapshot.profile[:, None]
    recent = snapshot.days[:, -RECENT_DAYS:].reshape(count, -1)
    known = snapshot.known[:, -RECENT_DAYS:].reshape(count, -1)
    differs = np.abs(recent) > _SAME_UNITS
    differs[:, 0] = True
    last_change = differs[:, ::-1].argmax(axis=1)
    return AlignedDays(
        latest=to_degrees(days[:, -1:]),
        before=to_degrees(days.take(_DAYS_BEFORE, axis=1)),
        after=to_degrees(days.take(_DAYS_AFTER, axis=1)),
        known_before=snapshot.known.take(_DAYS_BEFORE, axis=1),
        known_after=snapshot.known.take(_DAYS_AFTER, axis=1),
        profile=to_degrees(snapshot.profile),
        levels=to_degrees(_quantiles(recent, known, _LEVELS)),
        previous=to_degrees(recent[np.arange(count), -1 - last_change]),
        last_change=last_change,
        held_for=count_of(known & (last_change.astype(np.int16)[:, None] > _BINS_AGO)),
    )


def count_of(flags: Flags) -> NDArray[np.uint16]:
    """Along the last axis. A plain sum would first widen every flag to eight bytes."""
    counts: NDArray[np.uint16] = flags.view(np.uint8).sum(axis=-1, dtype=np.uint16)
    return counts


def _quantiles(rows: Units, known: Flags, shares: NDArray[np.float64]) -> NDArray[np.int32]:
    """[row, share], and 0 where nothing is known. `np.nanquantile` is far slower."""
    ordered = (rows + ~known * _PAST_ALL).astype(np.int32)  # few processors sort 16 bits quickly
    ordered.sort()
    count = count_of(known)[:, None]
    picked = ordered[np.arange(len(rows))[:, None], (count * shares).astype(np.int64)]
    return np.asarray(picked * (count > 0))
