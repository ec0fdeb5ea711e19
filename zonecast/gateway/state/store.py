"""The site's state on disk: zones, closed bins, what has been learned, and the open bin."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Block, ClosedBin, Floats, Ints, unknown
from zonecast.config.identity import Roster
from zonecast.gateway.state.codec import (
    as_damage,
    pack,
    pack_array,
    unpack,
    unpack_array,
)
from zonecast.gateway.state.damage.records import CHECKPOINT_HAS_GAP, Records
from zonecast.gateway.state.database import Migration, open_database
from zonecast.gateway.state.folder import STATE_FILE
from zonecast.gateway.state.journal import Journal
from zonecast.gateway.state.migrations import MIGRATIONS
from zonecast.gateway.state.timeline import Timeline, last_bin_before_leap
from zonecast.gateway.state.zone_register import ZoneRegister
from zonecast.inference.checkpoint import Checkpoint, SavedAdvisor
from zonecast.signals import BIN_COLUMNS, Signal

_ROWS_BY_ID = "rows_by_id"
_BINS_PER_STEP = 256
_BINS_PER_READ = 8
_END_OF_TIME = 2**62

Merge = Callable[[Floats, Floats], Floats]
"""Takes a bin's stored values and the given ones, and returns those to store."""


def stored_wins(stored: Floats, given: Floats) -> Floats:
    return np.where(np.isnan(stored), given, stored)


class Snapshot(Mapping[str, NDArray[Any]]):
    """What had been learned up to one bin, as arrays that are read one at a time.

    One that turns out to be damaged is absent.
    """

    def __init__(self, database: sqlite3.Connection, records: Records, bin_number: int) -> None:
        self.bin_number = bin_number
        self._records = records
        keys = database.execute("SELECT key FROM snapshots WHERE bin = ?", (bin_number,))
        self._keys = {key for (key,) in keys}

    @property
    def rows_by_id(self) -> Ints:
        """For each zone that the store then knew: its row, or -1 if it was not in use."""
        return self[_ROWS_BY_ID]

    def __getitem__(self, key: str) -> NDArray[Any]:
        clause = "WHERE bin = ? AND key = ?"
        for array in self._records.read("snapshots", clause, self.bin_number, key, decode=_array):
            return array
        raise KeyError(key)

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

    def __init__(
        self,
        state_dir: Path,
        opener: Callable[[Path, Sequence[Migration]], sqlite3.Connection] = open_database,
    ) -> None:
        self.path = state_dir / STATE_FILE
        self.database = opener(self.path, MIGRATIONS)
        self.records = Records(self.database)
        self.zones = ZoneRegister(self.database)
        self.timeline = Timeline(self.database)
        self._journal = Journal(self.database, self.records)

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

    def fact(self, key: str, decode: Callable[[Any], Any] = lambda value: value) -> Any:
        found = self.records.read("facts", "WHERE key = ?", key, decode=lambda _, v: decode(v))
        return found[0] if found else None

    def set_fact(self, key: str, value: int | bytes) -> None:
        if self.fact(key) != value:
            self.records.put("facts", key, value)

    def bin_numbers(self, end_bin: int = _END_OF_TIME) -> list[int]:
        query = "SELECT number FROM bins WHERE number < ? ORDER BY number"
        return [number for (number,) in self.database.execute(query, (end_bin,))]

    def bins(self, ids: Ints, first_bin: int, end_bin: int) -> Iterator[ClosedBin]:
        """Yield the bins in which any of the zones has a value."""
        numbers = [number for number in self.bin_numbers(end_bin) if number >= first_bin]
        positions = self._positions()
        cells = np.ix_(positions, ids)
        for start in range(0, len(numbers), _BINS_PER_READ):
            step = numbers[start : start + _BINS_PER_READ]
            for number, stored in self._stored_bins(step[0], step[-1]).items():
                columns = _widened(stored, positions, ids)[cells].T.copy()
                if not np.isnan(columns).all():
                    yield ClosedBin.of_columns(number, columns)

    def ids_in_use(self) -> int:
        """How many zones there have been, going by the bins as well as by the register."""
        bins = (self._stored_bins(number, number) for number in self.bin_numbers())
        widths = (stored.shape[1] for found in bins for stored in found.values())
        return max([0, *widths, *(zone_id + 1 for zone_id in self.zones.ids().values())])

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
        self.database.execute("PRAGMA secure_delete = ON")
        self.zones.forget_before(zone_id, before_bin)
        erased = self._blank(zone_id, 0, before_bin)
        self.timeline.erase_misdated(zone_id)
        self.records.erase_damaged()
        return erased

    def erase_ahead(self, zone_id: int, now_bin: int) -> int:
        """Erase a zone's misdated bins that no daemon has set aside yet, and count them."""
        return self._blank(zone_id, last_bin_before_leap(now_bin) + 1, _END_OF_TIME)

    def purge(self) -> None:
        """Drop what lingers, after it was deleted, in free pages and in SQLite's own journal."""
        self.database.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def snapshot_bin(self, end_bin: int) -> int | None:
        query = "SELECT max(bin) FROM snapshots WHERE bin < ?"
        found: int | None = self.database.execute(query, (end_bin,)).fetchone()[0]
        return found

    def snapshot(self, end_bin: int) -> Snapshot | None:
        found = self.snapshot_bin(end_bin)
        snapshot = None if found is None else Snapshot(self.database, self.records, found)
        return snapshot if snapshot and snapshot.get(_ROWS_BY_ID) is not None else None

    def replace_snapshots(self, ids: Ints, by_bin: Mapping[int, Mapping[str, bytes]]) -> None:
        with self.transaction():
            self.database.execute("DELETE FROM snapshots")
            for bin_number in sorted(by_bin):
                self.write_snapshot(bin_number, ids, by_bin[bin_number])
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
            self.records.put("snapshots", bin_number, key, blob)

    def checkpoint(
        self, check_router: Callable[[bytes], None] = lambda _: None
    ) -> Checkpoint | None:
        """What is left of it. Ask `checkpoint_has_gap` afterwards."""

        def router_in(blob: bytes) -> bytes:
            with as_damage():
                check_router(router := unpack(blob, bytes))
            return router

        if (latest := self._journal.read()) is None:
            return None
        return Checkpoint(latest, self.fact("router", router_in) or b"", self.checkpoint_roster())

    def checkpoint_roster(self) -> Roster:
        """Without it, zones are taken to have kept their names."""
        return self.fact("roster", lambda blob: unpack(blob, Roster)) or {}

    def checkpoint_has_gap(self) -> bool:
        """Whether a save is missing from it, and so perhaps an arrival."""
        is_found = any(record.kind == "journal" for record in self.records.found)
        return is_found or self._journal.has_gap or bool(self.fact(CHECKPOINT_HAS_GAP))

    def mark_checkpoint_gap(self) -> None:
        with self.transaction():
            self.set_fact(CHECKPOINT_HAS_GAP, 1)

    def write_checkpoint(self, checkpoint: Checkpoint, *, is_whole: bool) -> None:
        with self.transaction():
            if is_whole:
                self._journal.write_whole(checkpoint.advisor)
                self.set_fact("roster", pack(checkpoint.roster))
                self.database.execute("DELETE FROM facts WHERE key = ?", (CHECKPOINT_HAS_GAP,))
            else:
                self._journal.write_changes(checkpoint.advisor)
            self.set_fact("router", pack(checkpoint.router))

    def add_to_checkpoint(self, some_zones: SavedAdvisor) -> None:
        with self.transaction():
            self._journal.add(some_zones)

    def _blank(self, zone_id: int, first_bin: int, end_bin: int) -> int:
        ids = np.array([zone_id])
        blanks = [ClosedBin.blank(each.number, 1) for each in self.bins(ids, first_bin, end_bin)]
        self.write_bins(ids, blanks, lambda _, blank: blank)
        return len(blanks)

    def _stored_bins(self, first: int, last: int) -> dict[int, Floats]:
        def decode(number: int, blob: bytes) -> tuple[int, Floats]:
            return number, unpack_array(blob)

        clause = "WHERE number BETWEEN ? AND ? ORDER BY number"
        return dict(self.records.read("bins", clause, first, last, decode=decode))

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
        found = self._stored_bins(closed.number, closed.number)
        columns = _widened(found.get(closed.number, unknown(0, 0)), positions, ids)
        stored = columns[:, ids]
        given = unknown(*stored.shape)
        given[positions] = closed.columns().T
        columns[:, ids] = merge(stored, given)
        if np.isnan(columns).all():
            run("DELETE FROM bins WHERE number = ?", (closed.number,))
        elif not np.array_equal(columns[:, ids], stored, equal_nan=True):
            self.records.put("bins", closed.number, pack_array(columns))


def _array(_bin: int, _key: str, blob: bytes) -> NDArray[Any]:
    return unpack_array(blob)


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
            yield Block(closed.number, *np.split(closed.columns()[None], [len(Signal)], axis=2))
