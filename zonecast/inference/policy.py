"""Turns chances of occupancy into empty windows that keep each zone's two risk limits.

Every bin of a forecast gets a level: the lowest threshold that would put it in a window. Counting
outcomes by level tells what each threshold would have done, and the highest one that would have
kept both limits is used. Nothing here assumes that the chances are calibrated.
"""

import numpy as np

from zonecast.bins import Flags, Floats
from zonecast.inference.calendar import Calendar
from zonecast.inference.contracts import ZoneRules
from zonecast.inference.learner import Learner
from zonecast.inference.ledger import EMPTY, FULL_TICKS_PER_DAY, Codes, Ledger, Settled
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR, NEAR_STEPS, STEPS

THRESHOLDS = np.geomspace(0.001, 0.2, 39, dtype=np.float32)
NEVER = len(THRESHOLDS)
"""The level of a bin that no threshold puts in a window."""

BANDS = (slice(0, 1), slice(1, NEAR_STEPS), slice(NEAR_STEPS, STEPS))
"""Steps that share a threshold. The coming bin's is also that of the hour which opens a window."""
NOW = 0
BINS, CONFLICTS, ARRIVALS = range(3)

HALF_LIFE_DAYS = 30
CONFLICT_AIM = np.array([0.8, 0.7, 0.7], np.float32)[:, None]
"""Share of the limit to steer for, by band. Errors far ahead come in runs, and need more room."""
ARRIVAL_AIM = 0.93
TRUST = np.array([4, 20, 20], np.float32)[:, None]
"""Conflicts that must have been expected before a lower count is half believed."""
DOUBT = np.array([0, 2, 4], np.float32)[:, None]
"""Conflicts charged to every threshold, so that far windows have to be earned."""
PRIOR_ARRIVALS = 4
REPAYMENT = 2
"""How far an aim is lowered for each point by which the advice as issued overshot it."""

_DECAY = 0.5 ** (1 / (HALF_LIFE_DAYS * FULL_TICKS_PER_DAY))
_BAND_OF_STEP = np.repeat(np.arange(len(BANDS)), [band.stop - band.start for band in BANDS])
_HOUR = np.arange(1, BINS_PER_HOUR + 1, dtype=np.float32)
_PRIOR = np.float32(PRIOR_ARRIVALS) * (THRESHOLDS > 0.004) / np.float32((THRESHOLDS > 0.004).sum())


class RiskPolicy(Learner):
    """Call `observe` for each closed bin, then `recommend` with the forecast issued at its end."""

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self.ledger = Ledger(zone_count, calendar, terms=2)
        self.by_level = np.zeros((zone_count, len(BANDS), 3, NEVER + 1), np.float32)
        """Decayed counts of bins, conflicts and arrivals."""
        self.as_issued = np.zeros((zone_count, len(BANDS), 3), np.float32)
        """The same counts for the bins that were recommended."""
        self.advised_bin = -1
        self.coming = np.tile(np.array([NEVER, False], np.int8), (zone_count, 1))
        """Level of `advised_bin`, and whether it was recommended."""
        self.previous = self.coming.copy()
        """The same for the last closed bin."""
        self.forecast_given = np.zeros(zone_count, bool)
        defaults = ZoneRules()
        self.set_limits(
            np.full(zone_count, defaults.conflict_limit, np.float32),
            np.full(zone_count, defaults.arrival_limit, np.float32),
        )

    def set_limits(self, conflict: Floats, arrival: Floats) -> None:
        self._conflict_aim = conflict[:, None, None] * CONFLICT_AIM
        self._arrival_aim = arrival[:, None, None] * ARRIVAL_AIM

    @property
    def threshold(self) -> Floats:
        """[zone]: the highest chance of occupancy at which the coming bin counts as empty."""
        level = self._highest_safe_levels()[:, NOW]
        return np.where(level < 0, np.float32(0), THRESHOLDS[level])

    def observe(self, bin_number: int, occupied: Floats) -> None:
        was_empty = self.ledger.latest == EMPTY
        settled = self.ledger.observe(bin_number, occupied)
        if self.advised_bin == bin_number:
            self.previous[:] = self.coming
            known = (self.forecast_given & ~np.isnan(occupied))[:, None]
            there = known & (occupied > 0)[:, None]
            outcome = Settled(self.coming[:, None], known, there, there & was_empty[:, None])
            self._count(NOW, outcome, weight=1)
        else:
            self.previous[:] = NEVER, False
        if settled is not None:
            # Only evidence displaces evidence: an outage forgets nothing.
            decay = (_DECAY ** settled.known.mean(axis=1, dtype=np.float32))[:, None, None]
            self.by_level *= decay[..., None]
            self.as_issued *= decay
            for band, steps in enumerate(BANDS[1:], 1):
                times_forecast = (steps.stop - steps.start) * FULL_TICKS_PER_DAY / BINS_PER_DAY
                self._count(band, Settled(*(x[:, steps] for x in settled)), 1 / times_forecast)

    def recommend(self, p: Floats, allowed: Flags) -> Flags:
        """Flag the bins inside empty windows, [zone, step]. Repeating the call changes nothing."""
        steps = p.shape[1]
        p = np.where(allowed, p, np.inf)
        safe = self._highest_safe_levels()
        first_hour, level_now = self._current_window(p, safe[:, NOW])

        level = _level_of(p)
        level[:, 0] = NEVER
        empty = level <= safe[:, _BAND_OF_STEP[:steps]]
        empty[:, :BINS_PER_HOUR] |= first_hour
        under_way = np.logical_and.accumulate(empty, axis=1)
        empty = under_way | (_for_an_hour((~empty).view(np.int8)) == 0)

        self.advised_bin = self.ledger.last_bin + 1
        self.coming[:, 0], self.coming[:, 1] = level_now, empty[:, 0]
        self.forecast_given[:] = ~np.isnan(p[:, 0])
        if steps == STEPS and self.ledger.on_full_tick:
            self.ledger.enter(np.stack([_for_an_hour(level), empty], 2), self.forecast_given)
        return empty

    def _current_window(self, p: Floats, safe: Codes) -> tuple[Flags, Codes]:
        """The first hour of the window that is open now, and the level of its first bin.

        The threshold bounds the chance of an arrival per bin, which adds up over the hour. A new
        window needs the whole hour; one that is under way goes on while its next bin is safe.
        """
        needed = np.maximum.accumulate(_level_of(p[:, :BINS_PER_HOUR] / _HOUR), axis=1)
        needed[self.ledger.latest != EMPTY] = NEVER
        to_go_on, to_open = needed[:, 0], needed[:, -1]
        previous_level, was_open = self.previous.T
        is_open = (was_open != 0) | (to_open <= safe)
        level = np.maximum(to_go_on, np.minimum(previous_level, to_open))
        return is_open[:, None] & (needed <= safe[:, None]), level

    def _count(self, band: int, outcome: Settled, weight: float) -> None:
        level, recommended = outcome.codes[..., 0], outcome.codes[..., 1] != 0
        cell = level + np.arange(len(level))[:, None] * (NEVER + 1)
        for kind, happened in enumerate((outcome.known, outcome.occupied, outcome.arrival)):
            counts = self.by_level[:, band, kind]
            counts += weight * np.bincount(cell[happened], None, counts.size).reshape(counts.shape)
            self.as_issued[:, band, kind] += weight * (happened & recommended).sum(axis=1)

    def _highest_safe_levels(self) -> Codes:
        """[zone, band], and -1 where no threshold keeps the limits."""
        totals = self.by_level.cumsum(axis=3)
        bins, conflicts, arrivals = (totals[:, :, kind, :NEVER] for kind in range(3))
        all_arrivals = totals[:, :, ARRIVALS, NEVER:] + PRIOR_ARRIVALS
        # A short record may have been lucky, so it is raised towards what the chances implied.
        expected = (self.by_level[:, :, BINS, :NEVER] * THRESHOLDS).cumsum(axis=2)
        likely = conflicts + np.maximum(expected - conflicts, 0) * TRUST / (TRUST + expected)
        met = likely * (arrivals + 1) / (conflicts + 1) + _PRIOR.cumsum()

        issued = self.as_issued[..., None]
        conflict_aim = _repaying(
            self._conflict_aim, issued[:, :, CONFLICTS], issued[:, :, BINS] + 200
        )
        arrival_aim = _repaying(self._arrival_aim, issued[:, :, ARRIVALS], all_arrivals)
        safe = likely + DOUBT + _PRIOR.cumsum() <= conflict_aim * (
            bins + (_PRIOR / THRESHOLDS).cumsum()
        )
        safe &= met <= arrival_aim * all_arrivals
        highest: Codes = (safe * np.arange(1, NEVER + 1, dtype=np.int8)).max(axis=2) - 1
        return highest


def _repaying(aim: Floats, failures: Floats, trials: Floats) -> Floats:
    return aim - REPAYMENT * np.maximum(failures / trials - aim, 0)


def _level_of(p: Floats) -> Codes:
    return np.searchsorted(THRESHOLDS, p).astype(np.int8)


def _for_an_hour(level: Codes) -> Codes:
    """Raise each level to the lowest at which a whole hour around its bin qualifies."""
    starts = level.shape[1] - BINS_PER_HOUR + 1
    shifts = [slice(shift, shift + starts) for shift in range(BINS_PER_HOUR)]
    by_start = np.max([level[:, shift] for shift in shifts], axis=0)
    raised = np.full_like(level, NEVER)
    for shift in shifts:
        np.minimum(raised[:, shift], by_start, out=raised[:, shift])
    return raised
