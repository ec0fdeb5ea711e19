"""The site's state on disk: zones, closed bins, what has been learned, and the open bin."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats, Ints, unknown
from zonecast.gateway.codec import pack, pack_array, unpack, unpack_array
from zonecast.gateway.database import open_database
from zonecast.gateway.engine import Checkpoint
from zonecast.gateway.zone_register import ZoneRegister
from zonecast.inference.core import SavedCore
from zonecast.inference.learner import Arrays
from zonecast.inference.windows import ClosedBin
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import BINS_PER_DAY

STATE_FILE = "state.db"
MIGRATIONS = (
    """
    CREATE TABLE zones (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        sources TEXT NOT NULL,
        forgotten_before INTEGER NOT NULL DEFAULT 0,
        stale INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE bins (number INTEGER PRIMARY KEY, columns BLOB NOT NULL);
    CREATE TABLE snapshots (bin INTEGER, key TEXT, array BLOB NOT NULL, PRIMARY KEY (bin, key));
    CREATE TABLE journal (id INTEGER PRIMARY KEY, core BLOB NOT NULL);
    CREATE TABLE facts (key TEXT PRIMARY KEY, value NOT NULL)
    """,
)

EXPIRED_PER_TICK = 8
"""Old bins go slowly, so that a clock that leaps ahead cannot wipe the history."""
SNAPSHOTS_KEPT = 2
_ROWS_BY_ID = "rows_by_id"
_COLUMNS = len(Signal) + len(SETPOINTS)
_BINS_PER_STEP = 256
_END_OF_TIME = 2**62

Merge = Callable[[Floats, Floats], Floats]
"""Takes a bin's stored values and the given ones, and returns those to store."""


def stored_wins(stored: Floats, given: Floats) -> Floats:
    return np.where(np.isnan(stored), given, stored)


def given_wins(stored: Floats, given: Floats) -> Floats:
    return stored_wins(given, stored)


class Snapshot(Mapping[str, NDArray[Any]]):
    """Learned arrays, read one at a time."""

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
    """A bin is one compressed row with a column for every zone id, so a tick is one small write."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / STATE_FILE
        self.database = open_database(self.path, MIGRATIONS)
        self.zones = ZoneRegister(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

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
        while rows := self.database.execute(query, (first_bin, end_bin)).fetchall():
            for number, blob in rows:
                columns = _widened(unpack_array(blob), ids)[:, ids].T.copy()
                if not np.isnan(columns).all():
                    yield ClosedBin(number, columns[:, : len(Signal)], columns[:, len(Signal) :])
            first_bin = rows[-1][0] + 1

    def write_bins(self, ids: Ints, bins: Iterable[ClosedBin], merge: Merge) -> None:
        waiting = iter(bins)
        # In steps, so that a daemon on the same state never waits long.
        while step := list(islice(waiting, _BINS_PER_STEP)):
            with self.database:
                self.database.execute("BEGIN IMMEDIATE")
                for closed in step:
                    self._write_bin(ids, closed, merge)

    def expire(self, before_bin: int) -> None:
        with self.database:
            self.database.execute(
                "DELETE FROM bins WHERE number IN "
                "(SELECT number FROM bins WHERE number < ? ORDER BY number LIMIT ?)",
                (before_bin, EXPIRED_PER_TICK),
            )

    def snapshot(self, end_bin: int) -> Snapshot | None:
        query = "SELECT max(bin) FROM snapshots WHERE bin < ?"
        (found,) = self.database.execute(query, (end_bin,)).fetchone()
        return None if found is None else Snapshot(self.database, found)

    def write_snapshot(self, bin_number: int, ids: Ints, arrays: Arrays) -> None:
        """Call inside a transaction. One from before a gap stays, in case the clock was wrong."""
        rows_by_id = np.full(self.zones.count(), -1)
        rows_by_id[ids] = np.arange(len(ids))
        run = self.database.execute
        run("DELETE FROM snapshots WHERE bin > ?", (bin_number - BINS_PER_DAY,))
        older = "SELECT DISTINCT bin FROM snapshots ORDER BY bin DESC LIMIT ?"
        run(f"DELETE FROM snapshots WHERE bin NOT IN ({older})", (SNAPSHOTS_KEPT - 1,))
        for key, array in {**arrays, _ROWS_BY_ID: rows_by_id}.items():
            run("INSERT INTO snapshots VALUES (?, ?, ?)", (bin_number, key, pack_array(array)))

    def checkpoint(self) -> Checkpoint | None:
        rows = self.database.execute("SELECT core FROM journal ORDER BY id")
        if not (saves := [unpack(blob, SavedCore) for (blob,) in rows]):
            return None
        latest = saves[-1]
        latest.devices = [device for save in saves for device in save.devices]
        return Checkpoint(latest, unpack(self.fact("router"), bytes))

    def write_checkpoint(self, checkpoint: Checkpoint, *, is_whole: bool) -> None:
        with self.database:
            if is_whole:
                self.database.execute("DELETE FROM journal")
            self.database.execute("INSERT INTO journal (core) VALUES (?)", (pack(checkpoint.core),))
            self.set_fact("router", pack(checkpoint.router))

    def _write_bin(self, ids: Ints, closed: ClosedBin, merge: Merge) -> None:
        run = self.database.execute
        row = run("SELECT columns FROM bins WHERE number = ?", (closed.number,)).fetchone()
        columns = _widened(unpack_array(row[0]) if row else unknown(_COLUMNS, 0), ids)
        stored, given = columns[:, ids], np.hstack([closed.values, closed.applied]).T
        columns[:, ids] = merge(stored, given)
        if np.isnan(columns).all():
            run("DELETE FROM bins WHERE number = ?", (closed.number,))
        elif not np.array_equal(columns[:, ids], stored, equal_nan=True):
            run("REPLACE INTO bins VALUES (?, ?)", (closed.number, pack_array(columns)))


def _widened(columns: Floats, ids: Ints) -> Floats:
    """Add unknown columns for zones that came after the bin was stored."""
    missing = int(np.max(ids)) + 1 - columns.shape[1]
    return np.hstack([columns, unknown(_COLUMNS, missing)]) if missing > 0 else columns
