"""Turns any method's chances of occupancy into empty windows that keep two risk limits."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.outcomes import (
    EMPTY,
    FULL_TICKS_PER_DAY,
    OCCUPIED,
    UNKNOWN,
    Codes,
    FinishedForecast,
    Outcomes,
    PendingForecasts,
    band_of_step,
)
from zonecast.inference.forecast.policy.thresholds import (
    BANDS,
    NEVER,
    NOW,
    THRESHOLDS,
    ThresholdCounts,
    level_of,
)
from zonecast.inference.presence.sleep import Sleep
from zonecast.inference.rules import ZoneRules
from zonecast.inference.zone_state import ZoneState, chunks, stored
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR, STEPS

HALF_LIFE_DAYS = 30
OVERNIGHT_WEIGHTS = np.array([1, 2, 2, 2], np.float32)
"""At night a zone that is slept in gets only the first hour, whose later chances count double."""

_BAND_OF_STEP = band_of_step(BANDS)
_BINS_AT_RISK = np.arange(1, BINS_PER_HOUR + 1, dtype=np.float32)


class _BinAdvice(ZoneState):
    """What the policy said of one bin when that bin began."""

    p: Floats = stored("p")
    """The chance of occupancy, where it is `issued`."""
    level: NDArray[np.int8] = stored("level")
    empty: Flags = stored("empty")

    def __init__(self, zone_count: int) -> None:
        self.p = np.full(zone_count, np.nan, np.float32)
        self.level = np.full(zone_count, NEVER, np.int8)
        self.empty = np.zeros(zone_count, np.bool_)

    @property
    def issued(self) -> Flags:
        """Where there was advice to learn from: the zone had a forecast and was not silent."""
        return ~np.isnan(self.p)

    def record(self, issued: Flags, p: Floats, level: Codes, empty: Flags) -> None:
        self.p[:] = np.where(issued, p, np.nan)
        self.level[:] = level
        self.empty[:] = empty & issued


class RiskPolicy(ZoneState):
    """Each zone's record of its empty windows, and the new windows that this record allows.

    Call `observe` for each closed bin, then `recommend` with the forecast issued at its end.
    """

    pending: PendingForecasts = stored("ledger")
    thresholds: ThresholdCounts = stored("thresholds")
    closed: _BinAdvice = stored("closed")
    coming: _BinAdvice = stored("coming")
    sleep: Sleep = stored("sleep")

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self.pending = PendingForecasts(zone_count, calendar, terms=2)
        self.thresholds = ThresholdCounts(zone_count)
        self.closed, self.coming = _BinAdvice(zone_count), _BinAdvice(zone_count)
        self.sleep = Sleep(zone_count, calendar)
        rules, zones = ZoneRules(), np.ones(zone_count, np.float32)
        self.set_limits(zones * rules.conflict_limit, zones * rules.arrival_limit)

    def set_limits(self, conflict: Floats, arrival: Floats) -> None:
        self._limits = conflict, arrival
        self._safe: Codes | None = None

    @property
    def threshold(self) -> Floats:
        """[zone]: the highest chance of occupancy at which the coming bin counts as empty."""
        level = self._safe_levels()[:, NOW]
        return np.where(level < 0, np.float32(0), THRESHOLDS[level])

    def observe(self, bin_number: int, occupied: Floats) -> None:
        self._safe = None
        unbroken = bin_number == self.pending.last_bin + 1
        self.closed = self.coming if unbroken else _BinAdvice(len(occupied))
        self.coming = _BinAdvice(len(occupied))
        self._count_closed_bin(occupied)
        if (finished := self.pending.observe(bin_number, occupied)) is not None:
            for zones in chunks(len(occupied)):
                _count_far_steps(finished.of(zones), self.thresholds.of_zones(zones))
        self.sleep.observe(bin_number, occupied)

    def recommend(self, p: Floats, allowed: Flags) -> Flags:
        """Flag the bins inside empty windows, [zone, step]. Repeating the call changes nothing.

        Bins that are not `allowed` count as advice withheld, so they cannot dilute conflict.
        """
        issued_bin, steps = self.pending.last_bin + 1, p.shape[1]
        safe, overnight = self._safe_levels(), self.sleep.overnight(issued_bin, steps)
        p_now = p[:, 0]
        # A zone that is silent abstains, so its advice is not issued and must not be learned from.
        issued = (self.pending.latest != UNKNOWN) & ~np.isnan(p_now)
        p = np.where(allowed, p, np.nan)

        level = level_of(p)
        level[overnight] = level[:, 0] = NEVER
        empty: Flags = level <= safe[:, _BAND_OF_STEP[:steps]]
        first_hour, level_now = self._current_window(p, overnight, safe[:, NOW, None])
        empty[:, :BINS_PER_HOUR] |= first_hour
        # A window that is under way may have less than an hour left. All others need one.
        under_way = np.logical_and.accumulate(empty, axis=1)
        empty &= under_way | (_for_an_hour((~empty).view(np.int8)) == 0)

        self.coming.record(issued, p_now, level_now, empty[:, 0])
        if steps == STEPS and self.pending.on_full_tick:
            self.pending.record(np.stack([_for_an_hour(level), empty], 2), issued)
        return empty

    def _count_closed_bin(self, occupied: Floats) -> None:
        advice = self.closed
        counted = ~np.isnan(occupied) & advice.issued
        if not counted.any():
            return
        present = counted & (occupied > 0)
        arrived = present & (self.pending.latest == EMPTY)
        outcomes = Outcomes(counted[:, None], present[:, None], arrived[:, None])
        p = np.fmax(advice.p, 0)[:, None]
        self.thresholds.count(NOW, advice.level[:, None], p, advice.empty[:, None], outcomes, 1)

    def _safe_levels(self) -> Codes:
        if self._safe is None:
            (conflict, arrival), slept_in = self._limits, self.sleep.slept_in
            self._safe = np.empty((len(slept_in), len(BANDS)), np.int8)
            for zones in chunks(len(slept_in)):
                self._safe[zones] = self.thresholds.of_zones(zones).highest_safe(
                    conflict[zones], arrival[zones], slept_in[zones]
                )
        return self._safe

    def _current_window(self, p: Floats, overnight: Flags, safe: Codes) -> tuple[Flags, Codes]:
        """The first hour of the window that is open now, and the level of its first bin.

        The threshold bounds the chance of an arrival per bin, which adds up over the hour. A new
        window needs the whole hour; one that is under way goes on while its next bin is safe.
        """
        weight = np.where(overnight[:, :BINS_PER_HOUR], OVERNIGHT_WEIGHTS, 1 / _BINS_AT_RISK)
        needed = np.maximum.accumulate(level_of(p[:, :BINS_PER_HOUR] * weight), axis=1)
        needed[self.pending.latest == OCCUPIED] = NEVER
        to_go_on, to_open = needed[:, 0], needed[:, -1]
        is_open = self.closed.empty[:, None] | (to_open[:, None] <= safe)
        level = np.maximum(to_go_on, np.minimum(self.closed.level, to_open))
        return is_open & (needed <= safe), level


def _count_far_steps(finished: FinishedForecast, thresholds: ThresholdCounts) -> None:
    # Only evidence displaces evidence: an outage forgets nothing.
    days = finished.outcomes.known.mean(axis=1, dtype=np.float32) / FULL_TICKS_PER_DAY
    thresholds.fade(0.5 ** (days / HALF_LIFE_DAYS))
    for band, steps in enumerate(BANDS[NOW + 1 :], NOW + 1):
        codes, outcomes = finished.of(np.s_[:, steps])
        level, advised = codes[..., 0], codes[..., 1] != 0
        times_forecast = (steps.stop - steps.start) * FULL_TICKS_PER_DAY / BINS_PER_DAY
        p = THRESHOLDS.take(level, mode="clip")
        thresholds.count(band, level, p, advised, outcomes, 1 / times_forecast)


def _for_an_hour(level: Codes) -> Codes:
    """Raise each level to the lowest at which a whole hour around its bin qualifies."""
    starts = level.shape[1] - BINS_PER_HOUR + 1
    shifts = [slice(shift, shift + starts) for shift in range(BINS_PER_HOUR)]
    by_start = reduce(np.maximum, [level[:, shift] for shift in shifts])
    raised = np.full_like(level, NEVER)
    for shift in shifts:
        np.minimum(raised[:, shift], by_start, out=raised[:, shift])
    return raised
