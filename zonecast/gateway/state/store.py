"""The site's state on disk: zones, closed bins, what has been learned, and the open bin."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Block, ClosedBin, Floats, Ints, unknown
from zonecast.config.identity import Roster
from zonecast.gateway.state.codec import (
    DamagedRecordError,
    pack,
    pack_array,
    pack_arrays,
    unpack,
    unpack_array,
)
from zonecast.gateway.state.database import open_database
from zonecast.gateway.state.migrations import MIGRATIONS
from zonecast.gateway.state.timeline import Timeline
from zonecast.gateway.state.zone_register import ZoneRegister
from zonecast.inference.checkpoint import Checkpoint, SavedAdvisor
from zonecast.inference.zone_state import Arrays
from zonecast.signals import BIN_COLUMNS, Signal

STATE_FILE = "state.db"

_ROWS_BY_ID = "rows_by_id"
_BINS_PER_STEP = 256
_END_OF_TIME = 2**62

Merge = Callable[[Floats, Floats], Floats]
"""Takes a bin's stored values and the given ones, and returns those to store."""


def stored_wins(stored: Floats, given: Floats) -> Floats:
    return np.where(np.isnan(stored), given, stored)


class Snapshot(Mapping[str, NDArray[Any]]):
    """What had been learned up to one bin, as arrays that are read one at a time."""

    def __init__(self, database: sqlite3.Connection, bin_number: int) -> None:
        self.bin_number = bin_number
        self._database = database
        keys = database.execute("SELECT key FROM snapshots WHERE bin = ?", (bin_number,))
        self._keys = {key for (key,) in keys}

    @property
    def rows_by_id(self) -> Ints:
        """For each zone that the store then knew: its row, or -1 if it was not in use."""
        return self[_ROWS_BY_ID]

    def __getitem__(self, key: str) -> NDArray[Any]:
        query = "SELECT array FROM snapshots WHERE bin = ? AND key = ?"
        if not (row := self._database.execute(query, (self.bin_number, key)).fetchone()):
            raise KeyError(key)
        return unpack_array(row[0])

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


class Store:
    """Owns `state.db`.

    A bin is one compressed row, [column, zone id], so a tick is one small write. The table
    `bin_columns` names the columns, and a new one is only ever added at the end.
    """

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / STATE_FILE
        self.database = open_database(self.path, MIGRATIONS)
        self.zones = ZoneRegister(self.database)
        self.timeline = Timeline(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.database:
            self.database.execute("BEGIN IMMEDIATE")
            yield

    def generation(self) -> int | None:
        """It rises when a command changes what was learned, so that a daemon reloads that."""
        found: int | None = self.fact("generation")
        return found

    def fact(self, key: str) -> Any:
        row = self.database.execute("SELECT value FROM facts WHERE key = ?", (key,)).fetchone()
        return row and row[0]

    def set_fact(self, key: str, value: int | bytes) -> None:
        if self.fact(key) != value:
            self.database.execute("REPLACE INTO facts VALUES (?, ?)", (key, value))

    def bin_numbers(self, end_bin: int = _END_OF_TIME) -> list[int]:
        query = "SELECT number FROM bins WHERE number < ? ORDER BY number"
        return [number for (number,) in self.database.execute(query, (end_bin,))]

    def bins(self, ids: Ints, first_bin: int, end_bin: int) -> Iterator[ClosedBin]:
        """Yield the bins in which any of the zones has a value."""
        query = "SELECT * FROM bins WHERE number >= ? AND number < ? ORDER BY number LIMIT 32"
        positions = self._positions()
        cells = np.ix_(positions, ids)
        while rows := self.database.execute(query, (first_bin, end_bin)).fetchall():
            for number, blob in rows:
                columns = _widened(unpack_array(blob), positions, ids)[cells].T.copy()
                if not np.isnan(columns).all():
                    yield ClosedBin(number, columns[:, : len(Signal)], columns[:, len(Signal) :])
            first_bin = rows[-1][0] + 1

    def write_bins(self, ids: Ints, bins: Iterable[ClosedBin], merge: Merge) -> None:
        waiting = iter(bins)
        # In steps, so that a daemon on the same state never waits long.
        while step := list(islice(waiting, _BINS_PER_STEP)):
            with self.transaction():
                positions = self._add_columns()
                for closed in step:
                    self._write_bin(ids, positions, closed, merge)

    def erase_bins(self, zone_id: int, before_bin: int) -> int:
        """Erase a zone's bins for good, and return their number."""
        ids = np.array([zone_id])
        self.database.execute("PRAGMA secure_delete = ON")
        self.zones.forget_before(zone_id, before_bin)
        blanks = [ClosedBin.blank(closed.number, 1) for closed in self.bins(ids, 0, before_bin)]
        self.write_bins(ids, blanks, lambda _, blank: blank)
        self.timeline.erase_misdated(zone_id)
        return len(blanks)

    def purge(self) -> None:
        """Drop what lingers, after it was deleted, in free pages and in SQLite's own journal."""
        self.database.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def snapshot_bin(self, end_bin: int) -> int | None:
        query = "SELECT max(bin) FROM snapshots WHERE bin < ?"
        found: int | None = self.database.execute(query, (end_bin,)).fetchone()[0]
        return found

    def snapshot(self, end_bin: int) -> Snapshot | None:
        found = self.snapshot_bin(end_bin)
        return None if found is None else Snapshot(self.database, found)

    def replace_snapshots(self, bin_number: int, ids: Ints, arrays: Arrays) -> None:
        with self.transaction():
            self.database.execute("DELETE FROM snapshots")
            self.write_snapshot(bin_number, ids, pack_arrays(arrays))
            self.zones.set_stale(ids, False)
            self.set_fact("generation", (self.generation() or 0) + 1)

    def write_snapshot(self, bin_number: int, ids: Ints, packed: Mapping[str, bytes]) -> None:
        """Call inside a transaction."""
        rows_by_id = np.full(self.zones.count(), -1)
        rows_by_id[ids] = np.arange(len(ids))
        run = self.database.execute
        for superseded in self.timeline.superseded_snapshots(bin_number):
            run("DELETE FROM snapshots WHERE bin = ?", (superseded,))
        for key, blob in {**packed, _ROWS_BY_ID: pack_array(rows_by_id)}.items():
            run("INSERT INTO snapshots VALUES (?, ?, ?)", (bin_number, key, blob))

    def checkpoint(self) -> Checkpoint | None:
        rows = self.database.execute("SELECT core FROM journal ORDER BY id")
        if not (saves := [unpack(blob, SavedAdvisor) for (blob,) in rows]):
            return None
        latest = saves[-1]
        latest.devices = [device for save in saves for device in save.devices]
        return Checkpoint(latest, unpack(self.fact("router"), bytes), self.checkpoint_roster())

    def checkpoint_roster(self) -> Roster:
        """Without it, zones are taken to have kept their names."""
        with suppress(DamagedRecordError):
            return unpack(self.fact("roster"), Roster)
        return {}

    def write_checkpoint(self, checkpoint: Checkpoint, *, is_whole: bool) -> None:
        with self.database:
            if is_whole:
                self.database.execute("DELETE FROM journal")
                self.set_fact("roster", pack(checkpoint.roster))
            self.database.execute(
                "INSERT INTO journal (core) VALUES (?)", (pack(checkpoint.advisor),)
            )
            self.set_fact("router", pack(checkpoint.router))

    def _positions(self) -> Ints:
        """Where each of `BIN_COLUMNS` is stored, or will be once a bin has been written with it."""
        stored = dict(self.database.execute("SELECT name, position FROM bin_columns"))
        return np.array([stored.setdefault(name, len(stored)) for name in BIN_COLUMNS])

    def _add_columns(self) -> Ints:
        positions = self._positions()
        rows = zip(positions.tolist(), BIN_COLUMNS, strict=True)
        self.database.executemany("INSERT OR IGNORE INTO bin_columns VALUES (?, ?)", rows)
        return positions

    def _write_bin(self, ids: Ints, positions: Ints, closed: ClosedBin, merge: Merge) -> None:
        run = self.database.execute
        row = run("SELECT columns FROM bins WHERE number = ?", (closed.number,)).fetchone()
        columns = _widened(unpack_array(row[0]) if row else unknown(0, 0), positions, ids)
        stored = columns[:, ids]
        given = unknown(*stored.shape)
        given[positions] = np.hstack([closed.values, closed.applied]).T
        columns[:, ids] = merge(stored, given)
        if np.isnan(columns).all():
            run("DELETE FROM bins WHERE number = ?", (closed.number,))
        elif not np.array_equal(columns[:, ids], stored, equal_nan=True):
            run("REPLACE INTO bins VALUES (?, ?)", (closed.number, pack_array(columns)))


def _widened(stored: Floats, positions: Ints, ids: Ints) -> Floats:
    """Add unknown values for the columns and zones that came after a bin was stored."""
    columns, zones = stored.shape
    shape = max(columns, int(positions.max()) + 1), max(zones, int(ids.max()) + 1)
    if shape == stored.shape:
        return stored
    wider = unknown(*shape)
    wider[:columns, :zones] = stored
    return wider


class StoredHistory:
    """The stored bins of some zones, read as a `History`."""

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
