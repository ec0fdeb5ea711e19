"""Opens a SQLite file that must outlast power cuts, damage and upgrades."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import structlog

from zonecast.errors import ZonecastError

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

log = structlog.get_logger()


def open_database(path: Path, migrations: Sequence[str]) -> sqlite3.Connection:
    """Open or create a private database, and bring it to the newest format.

    `migrations[n]` is the SQL that turns format n into n + 1; an empty file has format 0. The
    connection may be used from any one thread at a time, and `with connection:` commits.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    database = sqlite3.connect(path, timeout=10, check_same_thread=False)
    try:
        if not path.stat().st_size:
            database.execute("PRAGMA auto_vacuum = INCREMENTAL")
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "PRAGMA journal_size_limit = 8000000;"
            "PRAGMA cache_size = -256; PRAGMA secure_delete = FAST;"
        )
        _migrate(database, path, migrations)
    except BaseException:
        database.close()
        raise
    return database


def is_damage(error: BaseException) -> bool:
    """Whether an error means a damaged file, as opposed to a full or busy disk."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE


def set_aside(path: Path) -> Path:
    """Rename a closed, damaged database and its journal. They are never deleted."""
    aside = path.with_name(f"{path.name}.damaged-{time.time_ns()}")
    for suffix in ("-wal", "-shm", ""):
        if (file := Path(f"{path}{suffix}")).exists():
            file.rename(f"{aside}{suffix}")
    log.error("database_set_aside", path=str(aside))
    return aside


def copy_database(database: sqlite3.Connection, target: Path) -> None:
    """Write a consistent, private copy, also while another process writes."""
    target.touch(mode=0o600)
    with closing(sqlite3.connect(target)) as copy:
        database.backup(copy)


def _migrate(database: sqlite3.Connection, path: Path, migrations: Sequence[str]) -> None:
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if found > len(migrations):
        raise ZonecastError(
            f"{path} was written by a newer zonecast (format {found}; this one reads "
            f"{len(migrations)}); upgrade, or restore a backup"
        )
    if 0 < found < len(migrations):
        copy_database(database, path.with_name(f"{path.name}.format-{found}"))
    for number, script in enumerate(migrations[found:], found + 1):
        database.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
