"""Tells a regularly sampled series, whose missing row is a gap, from one that logs changes."""

from collections.abc import Iterable

import numpy as np

from zonecast.bins import Ints, unknown
from zonecast.history.binning.samples import TIME_MASK, Samples
from zonecast.history.options import Sampling
from zonecast.inference.expiry import SETTLED
from zonecast.signals import ANY_MOMENT, Signal
from zonecast.timebase import BIN_S

STEPS_S = np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 3600])
JITTER = 0.1
ON_CHANGE = 0
"""The step of a series that is not sampled."""

_COUNTED_AT_ONCE = 500_000  # one day of a large site has millions
_CONVINCING_GAPS = 8
_SLOWER_THAN_CLICKS_S = 300
_OFF_STEP = len(STEPS_S)
_NEAR = np.abs(np.arange(2 * STEPS_S[-1])[:, None] - STEPS_S) <= JITTER * STEPS_S
_STEP_OF_GAP = np.where(_NEAR.any(axis=1), _NEAR.argmax(axis=1), _OFF_STEP)


class ReportingPattern:
    """When and how each series is reported."""

    def __init__(
        self, signals: Ints, batches: Iterable[Samples], sampling: Sampling | None
    ) -> None:
        """`signals` is by series, as is every attribute."""
        series_count = len(signals)
        self.least, self.most = unknown(2, series_count)
        self.first = np.full(series_count, TIME_MASK)
        self.last = np.zeros(series_count, np.int64)
        self.conflicts = np.zeros(series_count, np.int64)
        """Samples that differ from another of the same series and second."""
        self._gaps = np.zeros((series_count, _OFF_STEP + 1), np.int64)
        self._idle_gaps = np.zeros_like(self._gaps)
        self._is_state = np.isin(signals, ANY_MOMENT)
        self._repeats = np.zeros(series_count, np.int64)
        newest = Samples.joined([])
        for batch in batches:
            pieces = Samples.joined([newest, batch]).ordered().pieces(_COUNTED_AT_ONCE)
            newest = Samples.joined(map(self._count, pieces))
        self.last[newest.series] = newest.times
        self.steps = self._find_steps(signals, sampling)
        """Seconds, or ON_CHANGE."""
        self.events = (signals == Signal.MOTION) & (self.least == 1) & (self.steps < BIN_S)
        """Motion that is only ever 1: moments rather than a state, even if in steady bursts."""
        self.steps[self.events] = ON_CHANGE

    def bins(self) -> range:
        # A sampled value is the start of its step, so an hourly table ends on the hour.
        whole_bins = self.steps * (self.steps % BIN_S == 0) * (self.last % BIN_S == 0)
        last = (self.last + np.maximum(whole_bins - 1, 0)).max()
        return range(self.first.min() // BIN_S, last // BIN_S + 1)

    def _find_steps(self, signals: Ints, sampling: Sampling | None) -> Ints:
        gaps, on_step = self._gaps.sum(axis=1), self._gaps[:, :_OFF_STEP]
        hits, steps = on_step.max(axis=1), STEPS_S[on_step.argmax(axis=1)]
        if sampling:
            return np.where(hits, steps, BIN_S) * (sampling == "regular")
        # A log of changes repeats no value, so one that often does is sampled, however patchily.
        steady = 3 * hits >= gaps * np.where(4 * self._repeats >= gaps, 1, 2)
        # The clicks of a dial are steady too, but fill next to none of the time.
        few = hits < _CONVINCING_GAPS
        sampled = steady & np.where(
            few,
            hits * steps > (self.last.max() - self.first.min()) / 10,
            (hits * steps > (self.last - self.first) / 100) | (steps >= _SLOWER_THAN_CLICKS_S),
        )
        # A sensor may repeat "motion" steadily, and yet say "idle" only once.
        idle = self._idle_gaps.sum(axis=1)
        idle_hits = self._idle_gaps[np.arange(len(idle)), on_step.argmax(axis=1)]
        sampled &= (idle < 2) | (4 * idle_hits >= idle)
        if 2 * gaps[sampled].sum() > gaps.sum():  # a few values in a sampled table follow it
            usual = np.bincount(steps[sampled], gaps[sampled]).argmax()
            lone = (gaps == 0) & ~np.isin(signals, list(SETTLED))
            steps[lone] = usual
            sampled |= few & (steps == usual) & (lone | (2 * hits > gaps))
        return np.where(sampled, steps, ON_CHANGE)

    def _count(self, samples: Samples) -> Samples:
        """Return each series' newest."""
        series, gaps = samples.series[1:], np.diff(samples.keys)
        starts = np.flatnonzero(np.diff(samples.series, prepend=-1))
        present = samples.take(starts).series
        self.first[present] = np.minimum(self.first[present], samples.take(starts).times)
        for extremes, pick in ((self.least, np.fmin), (self.most, np.fmax)):
            extremes[present] = pick(extremes[present], pick.reduceat(samples.values, starts))
        same = samples.values[1:] == samples.values[:-1]
        np.add.at(self.conflicts, series[(gaps == 0) & ~same & ~np.isnan(samples.values[1:])], 1)
        follows = gaps > 0
        follows[starts[1:] - 1] = False
        cells = series * (_OFF_STEP + 1) + _STEP_OF_GAP.take(gaps, mode="clip")
        idle = follows & (samples.values[:-1] == 0) & self._is_state[series]
        for counts, counted in ((self._gaps, follows), (self._idle_gaps, idle)):
            counts += np.bincount(cells[counted], minlength=counts.size).reshape(counts.shape)
        self._repeats += np.bincount(series[follows & same], minlength=len(self._repeats))
        return samples.take(last_of_each(samples.series))


def last_of_each(groups: Ints) -> Ints:
    """Find the last item of each run of equal numbers."""
    return np.flatnonzero(np.diff(groups, append=-1))
