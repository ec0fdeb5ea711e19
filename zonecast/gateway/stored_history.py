"""The state store's bins, read as a history."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from zonecast.bins import Block
from zonecast.gateway.store import Store
from zonecast.signals import Signal


class StoredHistory:
    def __init__(self, store: Store, ids: Mapping[str, int], first_bin: int, end_bin: int) -> None:
        self._store = store
        self._ids = np.array(list(ids.values()), np.int64)
        self.zones = tuple(ids)
        self.first_bin = first_bin
        self.end_bin = end_bin

    @cached_property
    def signals(self) -> frozenset[Signal]:
        known = np.zeros(len(Signal), np.bool_)
        for block in self.blocks():
            known |= ~np.isnan(block.values).all(axis=(0, 1))
        return frozenset(signal for signal in Signal if known[signal])

    def blocks(self) -> Iterator[Block]:
        for closed in self._store.bins(self._ids, self.first_bin, self.end_bin):
            yield Block(closed.number, closed.values[None])
