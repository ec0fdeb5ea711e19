"""A copy of stored bins that another thread can read, in little memory."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from zonecast.bins import Block, History, each_bin
from zonecast.gateway.state.codec import pack_array, unpack_array
from zonecast.signals import Signal

_BINS_TOGETHER = 48


class PackedHistory:
    """A history's values, compressed along time, in which they change least."""

    def __init__(self, history: History) -> None:
        self.zones, self.first_bin, self.end_bin = history.zones, history.first_bin, history.end_bin
        self._packed, known = [], np.zeros(len(Signal), np.bool_)
        for _, run in groupby(enumerate(each_bin(history)), lambda at: at[0] // _BINS_TOGETHER):
            values = np.array([row for _, row in run])
            self._packed.append(pack_array(values.T))
            known |= ~np.isnan(values).all(axis=(0, 1))
        self.signals = frozenset(signal for signal in Signal if known[signal])

    def blocks(self) -> Iterator[Block]:
        for number, packed in enumerate(self._packed):
            yield Block(self.first_bin + number * _BINS_TOGETHER, unpack_array(packed).T)
