"""Opens a SQLite file that must outlast power cuts, damage and upgrades."""

import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import structlog

from zonecast.errors import ZonecastError
from zonecast.files import replacing

Migration = str | Callable[[sqlite3.Connection], None]
"""SQL, or a function that works within the transaction that it is given."""

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

log = structlog.get_logger()


def open_database(path: Path, migrations: Sequence[Migration]) -> sqlite3.Connection:
    """Open or create a private database, and bring it to the newest format.

    `migrations[n]` turns format n into n + 1; an empty file has format 0. The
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


def stored_format(path: Path) -> int:
    if not path.exists():
        return 0
    with closing(sqlite3.connect(path, timeout=10)) as database:
        return _format_of(database)


def copies_before_upgrades(path: Path) -> list[Path]:
    """With any draft of one that a kill has left behind."""
    return sorted(path.parent.glob(f"*{path.name}.format-*"))


def _format_of(database: sqlite3.Connection) -> int:
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    return found


def _migrate(database: sqlite3.Connection, path: Path, migrations: Sequence[Migration]) -> None:
    found = _format_of(database)
    if found > len(migrations):
        raise ZonecastError(
            f"{path} was written by a newer zonecast (format {found}; this one reads "
            f"{len(migrations)}); upgrade, or restore a backup"
        )
    if found == 0:
        _run(database, migrations)
    elif found < len(migrations):
        _upgrade(database, path, found, migrations)


def _upgrade(
    database: sqlite3.Connection, path: Path, found: int, migrations: Sequence[Migration]
) -> None:
    """One that fails stops the program, which would otherwise go on as if it had no state."""
    try:
        for copy in copies_before_upgrades(path):
            if copy.name.startswith("."):
                copy.unlink()
        with replacing(path.with_name(f"{path.name}.format-{found}")) as draft:
            copy_database(database, draft)
        _run(database, migrations)
    except (sqlite3.Error, OSError) as error:
        if is_damage(error):
            raise
        raise ZonecastError(
            f"{path} could not be upgraded, and is unchanged ({error}); "
            f"that needs about {2 * path.stat().st_size / 1e6 + 1:.0f} MB of free space"
        ) from None


def _run(database: sqlite3.Connection, migrations: Sequence[Migration]) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        # Read again under the lock, since another process may have been doing the same.
        for migration in migrations[_format_of(database) :]:
            if callable(migration):
                migration(database)
            else:
                for statement in migration.split(";"):
                    database.execute(statement)
        database.execute(f"PRAGMA user_version = {len(migrations)}")
