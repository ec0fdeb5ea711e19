"""Finds the zeros in a history that would not be believed of a live sensor."""

import numpy as np

from zonecast.bins import Flags, Ints
from zonecast.devices.usable import false_zeros
from zonecast.history.binning.pattern import last_of_each
from zonecast.history.binning.samples import TIME_BITS, Samples
from zonecast.signals import Signal


class FalseZeros:
    """Goes through a history's samples in order of time."""

    def __init__(self, signals: Ints, is_suspect: Flags) -> None:
        """Both are by series."""
        self.keys = [np.empty(0, np.int64)]
        """Those of the samples found so far, by batch."""
        self._signals, self._is_suspect = signals, is_suspect
        self._believed = Samples.joined([])

    def removed_from(self, batch: Samples) -> Samples:
        """Return the next batch, with each false zero as "no longer known"."""
        if not self._is_suspect.any():
            return batch
        samples = Samples.joined([self._believed, batch.take(self._is_suspect[batch.series])])
        samples, found = samples.ordered(), [np.empty(0, np.int64)]
        for number in np.unique(samples.take(samples.values == 0).series).tolist():
            start, stop = samples.keys.searchsorted([number << TIME_BITS, number + 1 << TIME_BITS])
            keys, values = samples.take(slice(start, stop))
            found.append(keys[false_zeros(values, Signal(self._signals[number]))])
        # Each zero is judged by the last value before it that was not 0, however long ago.
        others = samples.take(abs(samples.values) > 0)
        self._believed = others.take(last_of_each(others.series))
        self.keys.append(np.concatenate(found))
        return batch.without_zeros(self.keys[-1])
