"""The outbox's file: what ThingsBoard has not yet acknowledged, oldest first."""

import sqlite3
import sys
import zlib
from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

import msgspec

from zonecast.errors import ZonecastError
from zonecast.gateway.state.database import open_database, wipe_deleted
from zonecast.gateway.state.folder import OUTBOX_FILE
from zonecast.gateway.state.migrations import OUTBOX_MIGRATIONS

SET_ASIDE_KEPT = 100

# Rows are mostly key names, so a preset dictionary spares the SD card three writes in four, and
# zlib's checksum shows damage that SQLite cannot see. Stored rows need these very bytes.
_DICTIONARY = (
    b'"temperature":,"humidity":,"co2":,"outdoor_temperature":,"heat_setpoint":,"cool_setpoint":,'
    b'"mode":,"heating":,"cooling":,"window_open":,"door_open":,"motion":,"occupied":,"power":,'
    b'"battery":,"valid_until":,"setback_recommended":false,"setback_reason":"","abstain_reason":'
    b'"","empty_windows":[{"start":00000,"end":00000,"source":"forecast","resume_at":00000,'
    b'"worthwhile":true,"setback_from":,"setback_to":null,"restore_from":,"restore_to":null,'
    b'"expected_conflict":0.0,"overlap_kwh":null}],"predicted_from":,"predicted_to":,"p_occupied":0.'
)
_SPARE_PAGES = 2000


@dataclass(slots=True, eq=False)
class OutboxRow:
    """One zone's values at one time, as they wait for ThingsBoard."""

    zone: str
    ts: int
    is_advice: bool
    points: int
    body: bytes
    """As `wire.members` gives it."""
    id: int | None = None
    """None until it is first written."""
    durable: bool = True
    """False for what lives in memory only: a forecast, or a copy."""
    failures: int = 0


@dataclass(frozen=True, slots=True)
class ZoneErasure:
    """A note of what `forget_zone` erased, left for the running daemon."""

    zone: str
    before_ms: int
    rows: int


class OutboxFile:
    """Owns the outbox's database. It blocks on the disk, so the daemon calls it from a thread."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._database = open_database(path, OUTBOX_MIGRATIONS, must_share=True)
        try:
            self.count = self._count()
            self.last_id = self._number("SELECT coalesce(max(id), 0) FROM queue")
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def write(
        self,
        added: Collection[OutboxRow],
        removed: Iterable[int],
        set_aside: Iterable[tuple[OutboxRow, str]],
    ) -> int:
        """Make all changes or none. Return how many old rows made way for the new ones."""
        try:
            with self._database as database:
                count = self.count + len(added) - self._delete(list(removed))
                database.executemany(
                    "INSERT INTO queue VALUES (?, ?, ?, ?, ?, ?)", map(_packed, added)
                )
                for row, cause in set_aside:
                    self._set_aside(row, cause)
                trimmed = self._trim(count)
        except sqlite3.OperationalError:
            # On a full disk, a journal that starts over has room again.
            with suppress(sqlite3.Error):
                self._database.execute("PRAGMA wal_checkpoint(RESTART)").fetchall()
            raise
        self.count = count - trimmed
        self._release_space()
        return trimmed

    def read(
        self,
        limit: int,
        until_ms: int,
        skip_zones: Collection[str],
        skip_ids: Collection[int],
        also_ms: int = 0,
    ) -> list[OutboxRow]:
        """The oldest rows up to a time, or of `also_ms`. One that is damaged has an empty body."""
        found = self._database.execute(
            "SELECT id, CAST(zone AS BLOB), ts, is_advice, points, CAST(body AS BLOB) FROM queue "
            "WHERE (ts <= ? OR ts = ?) AND zone NOT IN (SELECT value FROM json_each(?)) "
            "AND id NOT IN (SELECT value FROM json_each(?)) ORDER BY id LIMIT ?",
            [until_ms, also_ms, _json(list(skip_zones)), _json(list(skip_ids)), limit],
        )
        return list(starmap(_unpacked, found))

    def take_erasures(self) -> list[ZoneErasure]:
        """What other processes have erased since the last call."""
        found = self._database.execute("SELECT rowid, * FROM forgotten ORDER BY rowid").fetchall()
        if found:
            with self._database as database:
                database.execute("DELETE FROM forgotten WHERE rowid <= ?", found[-1][:1])
            self.count = self._count()
        return [ZoneErasure(*erasure) for _, *erasure in found]

    def _delete(self, ids: list[int]) -> int:
        run, listed = self._database.execute, "(SELECT value FROM json_each(?))"
        if not ids:
            return 0
        if run(f"SELECT 1 FROM queue WHERE id NOT IN {listed} LIMIT 1", [_json(ids)]).fetchall():
            return run(f"DELETE FROM queue WHERE id IN {listed}", [_json(ids)]).rowcount
        return run("DELETE FROM queue").rowcount  # which frees the pages without writing them

    def _set_aside(self, row: OutboxRow, cause: str) -> None:
        newest = self._database.execute(
            "INSERT INTO set_aside VALUES (NULL, ?, ?, ?, ?)",
            [row.zone, row.ts, cause, f"{{{row.body.decode()}}}"],
        ).lastrowid
        self._database.execute("DELETE FROM set_aside WHERE id <= ? - ?", [newest, SET_ASIDE_KEPT])

    def _trim(self, count: int) -> int:
        trimmed = 0
        while trimmed < count and self._used_bytes() > self._max_bytes:
            share = count // 100 + 1
            self._database.execute(
                "DELETE FROM queue WHERE id IN (SELECT id FROM queue ORDER BY id LIMIT ?)", [share]
            )
            trimmed = min(trimmed + share, count)
        return trimmed

    def _release_space(self) -> None:
        """Only once a backlog is gone: until then, shrinking the file would move its rows."""
        spare = self._number("PRAGMA freelist_count")
        if spare > _SPARE_PAGES and spare > 0.9 * self._number("PRAGMA page_count"):
            with suppress(sqlite3.OperationalError):
                self._database.executescript("PRAGMA incremental_vacuum")

    def _used_bytes(self) -> int:
        pages = self._number("PRAGMA page_count") - self._number("PRAGMA freelist_count")
        return pages * self._number("PRAGMA page_size")

    def _count(self) -> int:
        return self._number("SELECT count(*) FROM queue")

    def _number(self, query: str) -> int:
        return int(self._database.execute(query).fetchall()[0][0])


def forget_zone(state_dir: Path, zone: str, before_ms: int, from_ms: int = 0) -> int:
    """Erase a zone's queued rows from before a time and count them. The daemon may be running."""
    if not (path := state_dir / OUTBOX_FILE).exists():
        return 0
    try:
        with closing(open_database(path, OUTBOX_MIGRATIONS)) as database:
            database.execute("PRAGMA secure_delete = ON")
            with database:
                past, span = "zone = ? AND ts >= ? AND ts < ?", [zone, from_ms, before_ms]
                rows = database.execute(f"DELETE FROM queue WHERE {past}", span).rowcount
                database.execute(f"DELETE FROM set_aside WHERE {past}", span)
                database.execute("INSERT INTO forgotten VALUES (?, ?, ?)", [zone, before_ms, rows])
            # This needs no free space, and so is done even where `wipe_delivered` cannot be.
            database.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error as error:
        raise ZonecastError(f"{path}: cannot erase the queued advice: {error}") from None
    return rows


def wipe_delivered(state_dir: Path) -> None:
    """Pieces of delivered rows can outlast `forget_zone`, so the file is written anew."""
    if not (path := state_dir / OUTBOX_FILE).exists():
        return
    try:
        with closing(open_database(path, OUTBOX_MIGRATIONS)) as database:
            wipe_deleted(database)
    except sqlite3.Error as error:
        raise ZonecastError(
            f"{path} may still hold pieces of delivered messages ({error}); all else is erased. "
            f"Run the command again with {2 * path.stat().st_size / 1e6 + 1:.0f} MB of free space"
        ) from None


def _json(items: list[int] | list[str]) -> str:
    return msgspec.json.encode(items).decode()


def _packed(row: OutboxRow) -> tuple[object, ...]:
    packer = zlib.compressobj(wbits=11, memLevel=4, zdict=_dictionary(row))
    body = packer.compress(row.body) + packer.flush()
    return row.id, row.zone, row.ts, row.is_advice, row.points, body


def _unpacked(
    number: int, zone: bytes, ts: int, is_advice: int, points: int, body: bytes
) -> OutboxRow:
    name = sys.intern((zone or b"").decode(errors="replace"))
    row = OutboxRow(name, ts, bool(is_advice), points, b"", number)
    unpacker = zlib.decompressobj(wbits=11, zdict=_dictionary(row))
    with suppress(zlib.error, TypeError):
        whole = unpacker.decompress(body)
        row.body = whole if unpacker.eof else b""
    return row


def _dictionary(row: OutboxRow) -> bytes:
    """zlib verifies its dictionary too, so these columns come under the checksum."""
    return _DICTIONARY + f"{row.zone} {row.points} {row.ts}".encode()
