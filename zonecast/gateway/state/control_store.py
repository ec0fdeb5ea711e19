"""`control.db`: what it takes to restore each thermostat, and the audit log. It blocks."""

import os
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from zonecast.gateway.state.damage.salvage import salvage
from zonecast.gateway.state.database import is_damage, open_checked, open_database, wipe_deleted
from zonecast.gateway.state.folder import CONTROL_FILE
from zonecast.gateway.state.migrations import CONTROL_MIGRATIONS

MOST_ENTRIES = 200_000
"""About a month of 370 zones."""
# In place, since a row that moved would take two more pages to the disk, one of them its index's.
_PUT_HOLD = (
    "INSERT INTO holds VALUES (?, ?) ON CONFLICT(key) DO UPDATE SET record = excluded.record"
)
# Records are mostly key names. Stored ones need these very bytes.
_DICTIONARY = (
    b'{"point":["","value","","","mqtt","","","","","/set","",null,null,null,null,"",""],'
    b'"writable":{"id":["mqtt","","value",0],"wiring":{"topic":"/set"}},"own":.0,"shown":.0,'
    b'"writes":[[.5,null,false]],"is_free":true,"was_moved":false,"is_overdue":false,'
    b'"is_queued":false}{"time":1,"zone":"","link":"mqtt","device":"","signal":"cool_setpoint",'
    b'"event":"sent","signal":"heat_setpoint","event":"confirmed","value":.0,"own":.0,'
    b'"on_device":" \xc2\xb0C","reason":"someone is there"}"reason":"forecast empty"}'
)

log = structlog.get_logger()


class ControlStore:
    """Owns the file, which appears with the first thing that is saved. Records are opaque."""

    def __init__(self, state_dir: Path) -> None:
        """Only whoever holds the daemon's lock may make one."""
        self._path = state_dir / CONTROL_FILE
        self._database: sqlite3.Connection | None = None

    def holds(self) -> list[bytes]:
        return list(_intact(self._read("SELECT record FROM holds")))

    def entries_since(self, time_ms: int) -> list[bytes]:
        rows = self._read("SELECT entry FROM audit WHERE time >= ? ORDER BY id", time_ms)
        return _entries(rows)

    def entries_of(self, zone: str, count: int) -> list[bytes]:
        """The newest first."""
        newest = "SELECT id FROM audit WHERE zone = ? ORDER BY id DESC LIMIT ?"  # from the index
        query = f"SELECT entry FROM audit WHERE id IN ({newest}) ORDER BY id DESC"
        return _entries(self._read(query, zone, count))

    def save(
        self, holds: Mapping[bytes, bytes | None], entries: Iterable[tuple[int, str, bytes]]
    ) -> None:
        """Make all changes or none. An entry comes with its time and its zone."""
        try:
            with self._opened() as database:
                for key, record in holds.items():
                    if record is None:
                        database.execute("DELETE FROM holds WHERE key = ?", [key])
                    else:
                        database.execute(_PUT_HOLD, [key, _packed(record)])
                rows = ((time_ms, zone, _packed(entry)) for time_ms, zone, entry in entries)
                database.executemany("INSERT INTO audit VALUES (NULL, ?, ?, ?)", rows)
                database.execute(
                    "DELETE FROM audit WHERE id <= (SELECT max(id) FROM audit) - ?", [MOST_ENTRIES]
                )
        except sqlite3.Error:
            self.close()  # the next try checks the file, and starts its journal over
            raise

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _read(self, query: str, *values: object) -> list[tuple[bytes]]:
        if not self._path.exists():
            return []
        if os.access(self._path.parent, os.W_OK):
            return self._opened().execute(query, values).fetchall()
        # A worn SD card turns read-only, and SQLite cannot read its journal in place then.
        with TemporaryDirectory() as folder:
            for path in self._path.parent.glob(f"{CONTROL_FILE}*"):
                shutil.copyfile(path, Path(folder, path.name))
            with closing(ControlStore(Path(folder))) as copy:
                return copy._read(query, *values)

    def _opened(self) -> sqlite3.Connection:
        if self._database is None:
            try:
                self._database = open_checked(self._path, CONTROL_MIGRATIONS)
            except sqlite3.Error as error:
                if not is_damage(error):
                    raise
                salvage(self._path, CONTROL_MIGRATIONS)
                self._database = open_database(self._path, CONTROL_MIGRATIONS)
        return self._database


def holds_beside_daemon(state_dir: Path) -> list[bytes]:
    if not (path := state_dir / CONTROL_FILE).exists():
        return []
    with closing(open_database(path, CONTROL_MIGRATIONS)) as database:
        return list(_intact(database.execute("SELECT record FROM holds")))


def forget_writes(state_dir: Path, zone: str, before_ms: int, from_ms: int) -> None:
    """The log shows when people came and went."""
    if (path := state_dir / CONTROL_FILE).exists():
        with closing(open_database(path, CONTROL_MIGRATIONS)) as database:
            with database:
                query = "DELETE FROM audit WHERE zone = ? AND time < ? AND time >= ?"
                database.execute(query, [zone, before_ms, from_ms])
            wipe_deleted(database)


def _intact(rows: Iterable[tuple[bytes]]) -> Iterator[bytes]:
    for (record,) in rows:
        if whole := _unpacked(record):
            yield whole
        else:
            log.error("hold_damaged", effect="a thermostat may be left set back")


def _entries(rows: Iterable[tuple[bytes]]) -> list[bytes]:
    """One that cannot be unpacked is left to its reader: earlier versions did not pack them."""
    return [_unpacked(entry) or entry for (entry,) in rows]


def _packed(record: bytes) -> bytes:
    """This also gives it a checksum, so that no damaged setpoint is written back."""
    packer = zlib.compressobj(wbits=11, memLevel=4, zdict=_DICTIONARY)
    return packer.compress(record) + packer.flush()


def _unpacked(stored: bytes) -> bytes | None:
    unpacker = zlib.decompressobj(zdict=_DICTIONARY)
    with suppress(zlib.error, TypeError):
        record = unpacker.decompress(stored)
        return record if unpacker.eof else None
    return None
