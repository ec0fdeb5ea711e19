"""Samples to closed bins."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from zonecast.bins import Flags, Floats, Ints, unknown
from zonecast.history.binning.rhythm import JITTER, ON_CHANGE, Rhythm, last_of_each
from zonecast.history.binning.spool import TIME_BITS, TIME_MASK, Samples
from zonecast.history.read.catalogue import SITE, Series
from zonecast.inference.live.tracks import UNSEEN_S
from zonecast.signals import ANY_MOMENT, LAST_VALUE, PRESENCE, Signal
from zonecast.timebase import BIN_S, DAY_S

_SAMPLES_AT_ONCE = 1 << 16


class Binner:
    def __init__(self, series: Sequence[Series], zones: Sequence[str], rhythm: Rhythm) -> None:
        signals = [one.signal for one in series]
        self._zone_count = len(zones)
        self._holds = np.where(rhythm.steps == ON_CHANGE, TIME_MASK, rhythm.steps)
        self._events = rhythm.events
        self._installed = (rhythm.first[:, None] - DAY_S) // BIN_S
        self._removed = (rhythm.last[:, None] + DAY_S) // BIN_S
        self._any_moment = np.isin(signals, ANY_MOMENT)
        self._last_value = np.isin(signals, LAST_VALUE)
        self._presence = np.isin(signals, PRESENCE)
        numbers = {zone: number for number, zone in enumerate([*zones, SITE])}
        pairs: dict[Signal, list[tuple[int, int]]] = {}
        for number, one in enumerate(series):
            for zone in one.zones:
                pairs.setdefault(one.signal, []).append((numbers[zone], number))
        self._pairs = {signal: np.array(sorted(some)).T for signal, some in pairs.items()}

    def close(self, samples: Samples, bins: range) -> Floats:
        """Return [bin, zone, signal], from the bins' samples and each series' last before them."""
        by_series = unknown(len(self._holds), len(bins))
        firsts = np.unique(samples.keys[::_SAMPLES_AT_ONCE] >> TIME_BITS)
        cuts = np.searchsorted(samples.keys, firsts << TIME_BITS).tolist()
        for start, stop in pairwise([*cuts, len(samples.keys)]):
            self._fill(by_series, samples.take(slice(start, stop)), bins)
        values = unknown(len(bins), self._zone_count + 1, len(Signal))
        numbers = np.array(bins)
        for signal, (zones, series) in self._pairs.items():
            present, starts = np.unique(zones, return_index=True)
            fitted = (self._installed[series] <= numbers) & (numbers <= self._removed[series])
            values[:, present, signal] = _combine(signal, by_series[series], fitted, starts).T
        outdoor = values[..., Signal.OUTDOOR_TEMPERATURE]
        np.copyto(outdoor, outdoor[:, -1:].copy(), where=np.isnan(outdoor))
        return values[:, :-1]

    def _fill(self, by_series: Floats, samples: Samples, bins: range) -> None:
        series, starts = samples.series, samples.times - bins.start * BIN_S
        holds = self._holds[series]
        gaps = np.diff(starts, append=0)
        gaps[last_of_each(series)] = 2 * TIME_MASK
        ends = starts + np.where(gaps <= holds * (1 + 2 * JITTER), gaps, holds)
        # A value that was replaced within its second still happened.
        ends = np.minimum(np.maximum(ends, starts + 1), len(bins) * BIN_S)
        first_bins = np.maximum(starts, 0) // BIN_S
        spans = np.maximum((ends - 1) // BIN_S + 1 - first_bins, 0) * ~np.isnan(samples.values)

        # Cut each sample's time in force into pieces, one for each bin that it touches.
        sample = np.repeat(np.arange(len(spans)), spans)
        if not len(sample):
            return
        bin_ = np.arange(len(sample)) - (np.cumsum(spans) - spans - first_bins)[sample]
        series, starts, values = series[sample], starts[sample], samples.values[sample]
        seconds = np.minimum(ends[sample], (bin_ + 1) * BIN_S) - np.maximum(starts, bin_ * BIN_S)
        values[self._events[series] & (starts < bin_ * BIN_S)] = 0

        cells = series * len(bins) + bin_
        last = last_of_each(cells)
        first = np.append(0, last[:-1] + 1)
        known_s = np.add.reduceat(seconds, first)
        mean = np.add.reduceat(seconds * values, first) / known_s
        series = series[last]
        unwatched = self._presence[series] & (known_s < BIN_S - UNSEEN_S)
        by_series.ravel()[cells[last]] = np.select(
            [self._last_value[series], ~self._any_moment[series], mean > 0, unwatched],
            [values[last], mean, 1, np.nan],
        )


def _combine(signal: Signal, values: Floats, fitted: Flags, starts: Ints) -> Floats:
    """Merge each zone's sensors, which are consecutive rows, as `tracks.combine` does live."""
    if len(starts) == len(values):
        return values
    combined: Floats
    if signal in PRESENCE:
        combined = np.fmax.reduceat(values, starts)
        # The sensor that is unknown may be the one that would have seen someone.
        blind = np.logical_or.reduceat(np.isnan(values) & fitted, starts)
        combined[blind & (combined == 0)] = np.nan
    elif signal in ANY_MOMENT or signal is Signal.MODE:
        combined = np.fmax.reduceat(values, starts)
    elif signal is Signal.BATTERY:
        combined = np.fmin.reduceat(values, starts)
    else:
        known = np.add.reduceat(~np.isnan(values), starts, dtype=np.float32)
        combined = np.add.reduceat(np.nan_to_num(values), starts)
        combined[known == 0] = np.nan
        if signal is not Signal.POWER:
            combined /= known
    return combined
