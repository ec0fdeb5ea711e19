"""Opens a SQLite file that must outlast power cuts, damage and upgrades."""

import fcntl
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from zonecast.errors import ZonecastError
from zonecast.files import opened_descriptor, replacing, sync

Migration = str | Callable[[sqlite3.Connection], None]
"""SQL, or a function that works within the transaction that it is given."""

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NO_ROOM_TO_SHARE = (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)


class DamagedFileError(sqlite3.DatabaseError):
    """A database's file is damaged, in a way that SQLite had not raised."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def open_database(
    path: Path, migrations: Sequence[Migration], *, must_share: bool = False
) -> sqlite3.Connection:
    """Open or create a private database, and bring it to the newest format.

    `migrations[n]` turns format n into n + 1; a new file has format 0. The
    connection may be used from any one thread at a time, and `with connection:` commits. On a full
    disk it `shuts_others_out`, unless it `must_share`.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        _create(path, migrations)
    if not path.stat().st_size:
        raise DamagedFileError(f"{path.name} is empty")
    try:
        return _open(path, migrations, locking="NORMAL")
    except sqlite3.OperationalError as error:
        if must_share or error.sqlite_errorcode not in _NO_ROOM_TO_SHARE:
            raise
        return _open(path, migrations, locking="EXCLUSIVE")


def shuts_others_out(database: sqlite3.Connection) -> bool:
    """On a full disk, SQLite cannot make the file through which processes share a database."""
    return bool(database.execute("PRAGMA locking_mode").fetchone()[0] == "exclusive")


def _open(path: Path, migrations: Sequence[Migration], locking: str) -> sqlite3.Connection:
    database = connect(path)
    try:
        database.executescript(
            f"PRAGMA locking_mode = {locking}; PRAGMA journal_mode = WAL;"
            "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8000000;"
            "PRAGMA cache_size = -256; PRAGMA secure_delete = FAST;"
        )
        _migrate(database, path, migrations)
    except UnicodeError:  # SQLite's complaint quotes the damaged text
        database.close()
        raise DamagedFileError(f"{path.name} has a damaged list of tables") from None
    except BaseException:
        database.close()
        raise
    return database


def open_checked(path: Path, migrations: Sequence[Migration]) -> sqlite3.Connection:
    """Open it, and read every page."""
    database = open_database(path, migrations)
    try:
        (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise DamagedFileError(f"{path.name} has damaged pages")
    except BaseException:
        database.close()
        raise
    return database


def open_read_only(path: Path, _: Sequence[Migration]) -> sqlite3.Connection:
    """For a reader beside the daemon, which has created and upgraded the file."""
    database = connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
    database.execute("PRAGMA cache_size = -256")  # it reads each page once
    return database


def connect(path: Path | str, *, uri: bool = False) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=10, check_same_thread=False, uri=uri)
    database.text_factory = lambda text: text.decode(errors="replace")  # a checksum finds that
    return database


def connect_to_read(path: Path) -> sqlite3.Connection:
    """Open it as it is, also on a full disk. Unlike a copy, this gives up on a lock."""
    try:
        return _first_read(path, locking="NORMAL")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode not in _NO_ROOM_TO_SHARE:
            raise
        return _first_read(path, locking="EXCLUSIVE")


def _first_read(path: Path, locking: str) -> sqlite3.Connection:
    database = connect(path)
    try:
        database.execute(f"PRAGMA locking_mode = {locking}")
        _format_of(database)
    except BaseException:
        database.close()
        raise
    return database


def wipe_deleted(database: sqlite3.Connection) -> None:
    """Deleted rows linger in the journal, in spare pages, and in gaps of the pages in use."""
    database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


def tables_of(database: sqlite3.Connection) -> dict[str, tuple[str, ...]]:
    """Each table's columns."""
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    query = "SELECT name FROM pragma_table_info(?)"
    return {
        table: tuple(name for (name,) in database.execute(query, (table,))) for (table,) in tables
    }


def is_damage(error: BaseException) -> bool:
    """Whether an error means a damaged file, as opposed to a full or busy disk."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in _DAMAGE or str(error) == "unsupported file format"


def copy_database(database: sqlite3.Connection, target: Path) -> None:
    """Write a consistent, private copy, also while another process writes."""
    target.touch(mode=0o600)
    with closing(sqlite3.connect(target)) as copy:
        database.backup(copy)


def stored_format(path: Path) -> int:
    """0 where there is no file, or a damaged one."""
    if not (path.exists() and path.stat().st_size):
        return 0
    try:
        with closing(connect_to_read(path)) as database:
            return _format_of(database)
    except sqlite3.Error as error:
        if is_damage(error):
            return 0
        raise


def copies_before_upgrades(path: Path) -> list[Path]:
    """With any draft of one that a kill has left behind."""
    return sorted(path.parent.glob(f"*{path.name}.format-*"))


def _format_of(database: sqlite3.Connection) -> int:
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    return found


def _create(path: Path, migrations: Sequence[Migration]) -> None:
    """The file appears whole, so that an empty one can only be damage."""
    (lock := path.with_name("create.lock")).touch(mode=0o600)
    with opened_descriptor(lock) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if not path.exists():
            with replacing(path) as draft, closing(connect(draft)) as database:
                database.execute("PRAGMA auto_vacuum = INCREMENTAL")
                _run(database, migrations)
                database.execute("PRAGMA journal_mode = WAL")
            sync(path.parent)


def _has_tables_of(database: sqlite3.Connection, migrations: Sequence[Migration]) -> bool:
    with closing(connect(":memory:")) as blank:
        _run(blank, migrations)
        return tables_of(blank).items() <= tables_of(database).items()


def _migrate(database: sqlite3.Connection, path: Path, migrations: Sequence[Migration]) -> None:
    found = _format_of(database)
    if found > len(migrations):
        raise ZonecastError(
            f"{path} was written by a newer zonecast (format {found}; this one reads "
            f"{len(migrations)}); upgrade, or restore a backup"
        )
    if found < 1 or not _has_tables_of(database, migrations[:found]):
        raise DamagedFileError(f"{path.name} lacks some of its tables")
    if found < len(migrations):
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
            f"that needs about {3 * path.stat().st_size / 1e6 + 1:.0f} MB of free space"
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
