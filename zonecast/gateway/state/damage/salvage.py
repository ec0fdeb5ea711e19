"""Puts a new database, with every row that can still be read, in the place of a damaged one."""

import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import structlog

from zonecast.files import scratch_folder, sync
from zonecast.gateway.state.damage.records import is_sound
from zonecast.gateway.state.database import Migration, connect, open_database, tables_of

_PAGE_BYTES = 4096
_HEADER_BYTES = 100
_PAGE_COUNT = slice(28, 32)
_TABLE_LEAF = b"\x0d"
_MOST_ROWS_SKIPPED = 5000
_UNREADABLE = (sqlite3.DatabaseError, UnicodeError, MemoryError)

Row = tuple[Any, ...]

log = structlog.get_logger()


def salvage(
    path: Path,
    migrations: Sequence[Migration],
    finish: Callable[[Path, str], None] = lambda draft, aside_name: None,
) -> str:
    """Return the name under which the damaged file, which nobody may have open, is kept.

    `finish` may change the new file before it takes over. Until then a kill changes nothing.
    """
    aside = path.with_name(f"{path.name}.damaged-{time.time_ns()}")
    with scratch_folder(path.with_name(f".salvage-{path.name}")) as folder:
        worn, draft = folder / "worn", folder / path.name
        for suffix in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", f"{worn}{suffix}")
        its_format = _make_readable(worn, migrations)
        with closing(open_database(draft, migrations[:its_format])) as new, new:
            for table, columns in tables_of(new).items():
                _copy_table(worn, new, table, columns)
        finish(draft, aside.name)
        with suppress(PermissionError):  # a command run with sudo must not lock the daemon out
            shutil.chown(draft, path.stat().st_uid, path.stat().st_gid)
        try:
            aside.hardlink_to(path)  # so that there is no moment without a file
        except OSError:
            shutil.copyfile(path, aside)
        for suffix in ("-wal", "-shm"):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
        draft.replace(path)
    sync(path.parent)
    log.error("database_set_aside", path=str(aside))
    return aside.name


def _make_readable(worn: Path, migrations: Sequence[Migration]) -> int:
    """Give it a sound header or, if need be, a sound list of tables. Return its format."""
    formats = range(len(migrations), 0, -1)
    for length in (_HEADER_BYTES, _PAGE_BYTES):
        for number in formats:
            blank = worn.with_name(f"blank-{number}")
            with closing(open_database(blank, migrations[:number])) as database:
                expected = tables_of(database)
            start = bytearray(blank.read_bytes()[:length])
            start[_PAGE_COUNT] = bytes(4)  # SQLite then goes by the file's size
            with worn.open("r+b") as file:
                file.write(start)
            with suppress(*_UNREADABLE), closing(_opened(worn)) as database:
                if expected.items() <= tables_of(database).items():
                    return number
    return len(migrations)


def _opened(worn: Path) -> sqlite3.Connection:
    database = connect(worn)
    database.execute("PRAGMA writable_schema = ON")  # which also lets a short file be read
    return database


def _copy_table(worn: Path, new: sqlite3.Connection, table: str, columns: Sequence[str]) -> None:
    """An error in writing is raised: a full disk must not pass for rows that cannot be read."""
    is_checked = columns[-1] == "checksum"
    values = f"INTO {table} VALUES ({', '.join('?' * len(columns))})"
    new.execute(f"DELETE FROM {table}")
    for row in _readable_rows(worn, table):
        # A damaged key must not keep out the row that it really belongs to.
        wins = is_checked and is_sound(table, row)
        new.execute(f"INSERT OR {'REPLACE' if wins else 'IGNORE'} {values}", row)
    # A page that is out of use may hold an old version of a row. Only a bin never has one.
    if table == "bins" and is_checked:
        new.executemany(f"INSERT OR IGNORE {values}", _rows_of_any_page(worn, table))


def _readable_rows(worn: Path, table: str) -> Iterator[Row]:
    with suppress(*_UNREADABLE), closing(_opened(worn)) as old:
        try:
            yield from old.execute(f"SELECT * FROM {table}")
        except _UNREADABLE:
            yield from _rows_around_damage(old, table)


def _rows_around_damage(old: sqlite3.Connection, table: str) -> Iterator[Row]:
    """Go from row to row, from each end, and step over those that cannot be read."""
    for sign, order, step, rowid in ((">=", "ASC", 1, 0), ("<=", "DESC", -1, 2**62)):
        query = f"SELECT rowid, * FROM {table} WHERE rowid {sign} ? ORDER BY rowid {order} LIMIT 1"
        next_id, skipped = rowid, 0
        while skipped < _MOST_ROWS_SKIPPED:
            try:
                row = old.execute(query, (next_id,)).fetchone()
            except _UNREADABLE:
                next_id, skipped = next_id + step, skipped + 1
                continue
            if row is None or (row[0] - next_id) * step < 0:
                break
            yield row[1:]
            next_id, skipped = row[0] + step, 0


def _rows_of_any_page(worn: Path, table: str) -> Iterator[Row]:
    """Find rows, by their checksum, in pages to which a damaged page no longer leads."""
    with worn.open("rb") as file:
        pages = enumerate(iter(lambda: file.read(_PAGE_BYTES), b""), 1)
        leaves = [number for number, page in pages if page.startswith(_TABLE_LEAF)]
    for leaf in leaves:
        with suppress(*_UNREADABLE), closing(_opened(worn)) as old:
            old.execute("PRAGMA synchronous = OFF")
            old.execute("UPDATE sqlite_master SET rootpage = ? WHERE name = ?", (leaf, table))
            old.executescript("PRAGMA writable_schema = RESET; PRAGMA writable_schema = ON")
            yield from (
                row for row in old.execute(f"SELECT * FROM {table}") if is_sound(table, row)
            )
