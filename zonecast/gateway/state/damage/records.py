"""Rows that carry a checksum, so that damage to one is noticed and costs only that one."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

import msgspec

from zonecast.gateway.state.codec import DamagedRecordError, checksum_of, pack, unpack
from zonecast.timebase import BIN_S

T = TypeVar("T")

CHECKED_TABLES = ("facts", "journal", "snapshots", "bins")
"""Their last column is a checksum of the others."""
COPIED_TABLES = ("zones", "bin_columns")
"""No bin can be read without these, so each of their rows has a checked copy among the facts."""
CHECKPOINT_HAS_GAP = "checkpoint has a gap"
DAMAGED_KEPT = 1000
_LAST_BIN = 2**27
"""A damaged number may lie beyond any calendar."""


class DamagedRecord(NamedTuple):
    """What was found damaged: a table and the key of its row, or "file" and a file's name."""

    kind: str
    key: str

    def __str__(self) -> str:
        if self.kind == "bins" and self.key.isdigit() and int(self.key) < _LAST_BIN:
            return f"the bin of {datetime.fromtimestamp(int(self.key) * BIN_S, UTC):%F %R} UTC"
        return f"parts of {self.key}" if self.kind == "file" else f"{self.kind} row {self.key}"


class Records:
    """Owns the checksums and copies of `state.db`'s rows, and the table `damaged`.

    A damaged row is moved there as soon as it is read, and is from then on simply absent.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self.found: set[DamagedRecord] = set()
        """By this connection, whether or not the disk let it keep them aside."""
        self._database = database
        self._last_agreed: int | None = None
        database.create_function("checksum_of", -1, checksum_of)
        database.create_function("packed", -1, lambda *values: pack(values))
        for table in COPIED_TABLES:
            self._copy_each_change(table)

    def put(self, table: str, *values: object) -> None:
        marks = ", ".join("?" * (len(values) + 1))
        row = (*values, checksum_of(table, *values))
        self._database.execute(f"REPLACE INTO {table} VALUES ({marks})", row)

    def read(
        self, table: str, clause: str, *arguments: object, decode: Callable[..., T]
    ) -> list[T]:
        """Each sound row that a clause selects, as `decode` makes it from the row's columns."""
        rows = self._database.execute(f"SELECT rowid, * FROM {table} {clause}", arguments)
        sound = []
        for rowid, *row in rows.fetchall():
            with suppress(DamagedRecordError):
                if is_sound(table, row):
                    sound.append(decode(*row[:-1]))
                    continue
            self._keep_aside(table, rowid, row)
        return sound

    def check_all(self) -> None:
        for table in CHECKED_TABLES:
            rows = self._database.execute(f"SELECT rowid, * FROM {table}")
            for rowid, row in [(rowid, row) for rowid, *row in rows if not is_sound(table, row)]:
                self._keep_aside(table, rowid, row)
        self.mend_from_copies()

    def mend_from_copies(self) -> None:
        """Put back each row that differs from its copy, and copy again where the copy is lost."""
        run, stored = self._database.execute, self._hash_of_rows_and_copies()
        if stored == self._last_agreed:  # which spares unpacking each copy at every tick
            return
        differing = [table for table in COPIED_TABLES if self._rows(table) != self._copies(table)]
        self._last_agreed = None if differing else stored
        for table in differing:
            with self._unless_refused(), self._changing():
                # Read again under the lock, since another process may have been writing.
                rows, copies = self._rows(table), self._copies(table)
                for rowid, copy in copies.items():
                    if rows.get(rowid) != copy:
                        self._note(DamagedRecord(table, str(rowid)), rows.get(rowid))
                        run(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(copy))})", copy)
                for rowid in rows.keys() - copies.keys():
                    run(f"UPDATE {table} SET rowid = rowid WHERE rowid = ?", (rowid,))

    def note_damaged_file(self, aside_name: str) -> None:
        with self._changing():
            self._note(DamagedRecord("file", aside_name), None)

    def damaged(self, *, only_uncounted: bool = False) -> set[DamagedRecord]:
        """What any process has found."""
        query = "SELECT kind, key FROM damaged WHERE NOT (is_counted AND ?)"
        rows = self._database.execute(query, (only_uncounted,))
        return self.found | {DamagedRecord(str(kind), str(key)) for kind, key in rows}

    def mark_counted(self, records: set[DamagedRecord]) -> None:
        with self._unless_refused(), self._database:
            query = "UPDATE damaged SET is_counted = 1 WHERE kind = ? AND key = ?"
            self._database.executemany(query, records)

    def erase_damaged(self) -> None:
        """Whose past a damaged record holds cannot be told, so an erasure takes them all."""
        with self._database:
            self._database.execute("UPDATE damaged SET content = NULL")

    def _keep_aside(self, table: str, rowid: int, row: Sequence[Any]) -> None:
        record = DamagedRecord(table, " ".join(str(v)[:60] for v in row[:-2]))
        self.found.add(record)
        with self._unless_refused(), self._changing():
            query = f"DELETE FROM {table} WHERE rowid = ? AND checksum IS ?"
            if self._database.execute(query, (rowid, row[-1])).rowcount:
                self._note(record, row)
                if table == "journal":
                    self.put("facts", CHECKPOINT_HAS_GAP, 1)

    def _note(self, record: DamagedRecord, row: Sequence[Any] | None) -> None:
        self.found.add(record)
        run, content = self._database.execute, row and msgspec.msgpack.encode(row)
        newest = run("INSERT INTO damaged VALUES (NULL, ?, ?, ?, 0)", (*record, content)).lastrowid
        run("DELETE FROM damaged WHERE id <= ? - ?", (newest, DAMAGED_KEPT))

    def _unless_refused(self) -> suppress:
        """A full disk must not stop a reading. Within a transaction, its owner has to know."""
        ignored = () if self._database.in_transaction else (sqlite3.OperationalError,)
        return suppress(*ignored)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Join the transaction under way, if there is one."""
        if self._database.in_transaction:
            yield
            return
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def _hash_of_rows_and_copies(self) -> int:
        sources = (*COPIED_TABLES, "facts WHERE key GLOB 'copy of *'")
        return hash(tuple(tuple(self._database.execute(f"SELECT * FROM {s}")) for s in sources))

    def _rows(self, table: str) -> dict[int, list[Any]]:
        return {row[0]: list(row) for row in self._database.execute(f"SELECT * FROM {table}")}

    def _copies(self, table: str) -> dict[int, list[Any]]:
        def decode(_: str, blob: bytes) -> list[Any]:
            return unpack(blob, list[Any])

        copies = self.read("facts", "WHERE key GLOB ?", f"copy of {table} *", decode=decode)
        return {copy[0]: copy for copy in copies}

    def _copy_each_change(self, table: str) -> None:
        """The triggers belong to this connection alone, so other programs can still write."""
        names = self._database.execute("SELECT name FROM pragma_table_info(?)", (table,))
        copy = f"packed({', '.join(f'new.{name}' for (name,) in names)})"
        key = f"'copy of {table} ' || new.rowid"
        for change in ("INSERT", "UPDATE"):
            self._database.execute(
                f"CREATE TEMP TRIGGER copy_{table}_{change} AFTER {change} ON {table} BEGIN "
                f"DELETE FROM facts WHERE key = {key}; "
                f"INSERT INTO facts VALUES ({key}, {copy}, checksum_of('facts', {key}, {copy})); "
                "END"
            )


def is_sound(table: str, row: Sequence[Any]) -> bool:
    return bool(row[-1] == checksum_of(table, *row[:-1]))
