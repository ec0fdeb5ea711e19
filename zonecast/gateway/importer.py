"""Loads a history into a site's state."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from zonecast.bins import History
from zonecast.gateway.learning import Memory, history_bins
from zonecast.gateway.store import stored_wins
from zonecast.inference.windows import ClosedBin
from zonecast.models.bundle import Bundle
from zonecast.timebase import BINS_PER_DAY

Progress = Callable[[str, Iterator[ClosedBin], int], Iterable[ClosedBin]]
"""Wraps a stage's bins, given its name and their number."""


@dataclass(frozen=True, slots=True)
class Imported:
    zones: int
    bins: int
    stored_bins: int
    is_repeat: bool


def import_history(
    memory: Memory, history: History, bundle: Bundle, now_bin: int, progress: Progress
) -> Imported:
    """Values that are already stored win, and a forgotten past stays forgotten."""
    store = memory.store
    chosen = np.isin(memory.zones, history.zones)
    zones, ids = memory.names(chosen), memory.ids[chosen]
    known_from = store.zones.forgotten_before(ids)
    kept_from = now_bin - memory.settings.site.retention_days * BINS_PER_DAY

    digest, numbers = hashlib.sha256(ids.tobytes()), []
    for closed in history_bins(history, zones, now_bin, known_from):
        digest.update(closed.number.to_bytes(8, signed=True) + closed.values.tobytes())
        numbers.append(closed.number)
    receipt = f"imported {digest.hexdigest()}"
    kept = sum(number >= kept_from for number in numbers)
    imported = Imported(len(zones), len(numbers), kept, bool(store.fact(receipt)))
    if imported.is_repeat or not numbers:
        return imported

    with store.database:
        store.zones.set_stale(ids, True)  # so that an interrupted import is learned at start-up
    recent = history_bins(history, zones, now_bin, np.maximum(known_from, kept_from))
    store.write_bins(ids, progress("Storing", recent, kept), stored_wins)
    older = history_bins(history, zones, kept_from, known_from)
    bins = chain(older, store.bins(ids, kept_from, now_bin))
    numbers = sorted({*numbers, *store.bin_numbers(now_bin)})
    learned = memory.learn(bundle, chosen, progress("Learning", bins, len(numbers)), numbers)
    memory.replace(memory.recall(bundle, now_bin, rebuilt=(chosen, learned)))
    with store.database:
        store.set_fact(receipt, 1)
    return imported
