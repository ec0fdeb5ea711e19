"""Erases a zone's past from the state store."""

import numpy as np

from zonecast.gateway.learning import Memory
from zonecast.inference.windows import ClosedBin
from zonecast.models.bundle import Bundle


def erase_before(
    memory: Memory, zone_id: int, before_bin: int, bundle: Bundle, now_bin: int
) -> int:
    """Erase the bins and learn the zone again from what is left. Return the number erased."""
    store, ids = memory.store, np.array([zone_id])
    store.database.execute("PRAGMA secure_delete = ON")
    store.zones.forget_before(zone_id, before_bin)
    blanks = [ClosedBin.blank(closed.number, 1) for closed in store.bins(ids, 0, before_bin)]
    store.write_bins(ids, blanks, lambda _, blank: blank)
    memory.replace(memory.recall(bundle, now_bin))
    # Earlier snapshots linger in free pages and in the journal.
    store.database.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")
    return len(blanks)
