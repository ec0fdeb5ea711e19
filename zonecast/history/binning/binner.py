"""Turns samples into closed bins."""

from collections.abc import Sequence

import numpy as np

from zonecast.bins import Flags, Floats, Ints, unknown
from zonecast.devices.slots import mode_when_on
from zonecast.history.binning.pattern import JITTER, ON_CHANGE, ReportingPattern, last_of_each
from zonecast.history.binning.samples import TIME_MASK, Samples
from zonecast.history.read.catalogue import SITE, HistorySeries
from zonecast.history.read.cells import MODE_ON
from zonecast.inference.presence.evidence import was_watched
from zonecast.signals import (
    ANY_MOMENT,
    BIN_COLUMNS,
    FROM_THE_SITE,
    LAST_VALUE,
    POWERS,
    PRESENCE,
    SETPOINTS,
    Signal,
)
from zonecast.timebase import BIN_S, DAY_S

_SAMPLES_PER_FILL = 1 << 15


class Binner:
    """Knows how long each series' values hold, and which zones they feed."""

    def __init__(
        self, series: Sequence[HistorySeries], zones: Sequence[str], pattern: ReportingPattern
    ) -> None:
        signals = [one.signal for one in series]
        self._zone_count = len(zones)
        self._holds = np.where(pattern.steps == ON_CHANGE, TIME_MASK, pattern.steps)
        self._events = pattern.events
        self._installed = (pattern.first[:, None] - DAY_S) // BIN_S
        self._removed = (pattern.last[:, None] + DAY_S) // BIN_S
        self._any_moment = np.isin(signals, ANY_MOMENT)
        self._last_value = np.isin(signals, LAST_VALUE)
        self._presence = np.isin(signals, PRESENCE)
        numbers = {zone: number for number, zone in enumerate([*zones, SITE])}
        pairs: dict[tuple[Signal, int], list[tuple[int, int]]] = {}
        for number, one in enumerate(series):
            for zone in one.zones:
                pairs.setdefault((one.signal, one.column), []).append((numbers[zone], number))
        self._pairs = {key: np.array(sorted(some)).T for key, some in pairs.items()}
        heats, cools = (
            {zone for one in series if one.column == signal for zone in one.zones}
            for signal in SETPOINTS
        )
        self._modes_when_on = np.array(
            [mode_when_on(z in heats, z in cools) for z in numbers], np.float32
        )
        has_setbacks = any(signal != column for signal, column in pairs)
        self._width = len(BIN_COLUMNS if has_setbacks else Signal)

    def close(self, samples: Samples, bins: range) -> Floats:
        """Return [bin, zone, column], from the bins' samples and each series' last before them."""
        by_series = unknown(len(self._holds), len(bins))
        for piece in samples.pieces(_SAMPLES_PER_FILL):
            self._fill(by_series, piece, bins)
        values = unknown(len(bins), self._zone_count + 1, self._width)
        numbers = np.array(bins)
        for (signal, column), (zones, series) in self._pairs.items():
            present, starts = np.unique(zones, return_index=True)
            installed = (self._installed[series] <= numbers) & (numbers <= self._removed[series])
            own = by_series[series]
            if signal is Signal.MODE:
                own = np.where(own == MODE_ON, self._modes_when_on[zones, None], own)
            values[:, present, column] = _combine(signal, own, installed, starts).T
        for measured, held in FROM_THE_SITE.items():
            of_zones = values[:, :-1, held]
            np.copyto(of_zones, values[:, -1:, measured].copy(), where=np.isnan(of_zones))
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
        unwatched = self._presence[series] & ~was_watched(known_s)
        by_series.ravel()[cells[last]] = np.select(
            [self._last_value[series], ~self._any_moment[series], mean > 0, unwatched],
            [values[last], mean, 1, np.nan],
        )


def _combine(signal: Signal, values: Floats, installed: Flags, starts: Ints) -> Floats:
    """Merge each zone's sensors, which are consecutive rows, as is done for live values."""
    if len(starts) == len(values):
        return values
    combined: Floats
    if signal in PRESENCE:
        combined = np.fmax.reduceat(values, starts)
        # The sensor that is unknown may be the one that would have seen someone.
        any_unknown = np.logical_or.reduceat(np.isnan(values) & installed, starts)
        combined[any_unknown & (combined == 0)] = np.nan
    elif signal in ANY_MOMENT or signal is Signal.MODE:
        combined = np.fmax.reduceat(values, starts)
    elif signal is Signal.BATTERY:
        combined = np.fmin.reduceat(values, starts)
    else:
        known = np.add.reduceat(~np.isnan(values), starts, dtype=np.float32)
        combined = np.add.reduceat(np.nan_to_num(values), starts)
        combined[known == 0] = np.nan
        if signal not in POWERS:
            combined /= known
    return combined
