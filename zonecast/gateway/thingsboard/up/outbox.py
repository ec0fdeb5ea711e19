"""The outbox as the event loop uses it: changes gather in memory, and a thread writes them.

Sending never waits for the disk, so a slow or full one holds up no advice.
"""

import asyncio
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import structlog

from zonecast.gateway.state.damage.salvage import salvage
from zonecast.gateway.state.database import is_damage
from zonecast.gateway.state.migrations import OUTBOX_MIGRATIONS
from zonecast.gateway.supervision import supervised
from zonecast.gateway.thingsboard.up.outbox_file import OutboxFile, OutboxRow, ZoneErasure

MAX_UNSAVED_ROWS = 4000
"""What memory keeps while the disk takes nothing."""

_MAX_UNDELETED_ROWS = 20_000
_GATHERED_ROWS = 1000
_RETRY_S = 10.0
# A delivered row that outlives a crash is merely sent again, so a few can wait for more.
_DELETE_FEW_AFTER_S = 60.0
_DELETE_MANY_AFTER_S = 2.0
_MANY = 50
_STORAGE_ERRORS = (sqlite3.Error, OSError)

log = structlog.get_logger()
T = TypeVar("T")


class Outbox:
    """Owns the unacknowledged rows: those in the file, and the changes not yet written to it."""

    def __init__(
        self, path: Path, max_bytes: int, on_erasure: Callable[[ZoneErasure], None]
    ) -> None:
        self._path = path
        self._max_bytes = max_bytes
        self._on_erasure = on_erasure
        self._file: OutboxFile | None = None
        self._thread = ThreadPoolExecutor(1, "outbox")
        self._lock = asyncio.Lock()
        self._unsaved: dict[OutboxRow, None] = {}
        self._removed: set[int] = set()
        self._set_aside: list[tuple[OutboxRow, str]] = []
        self._last_id = self._added = 0
        self._next_save: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._failing = self._needs_salvage = self._must_delete = False
        self.files_damaged = 0
        self.pending = 0
        self.dropped: Counter[str] = Counter()
        try:
            self.pending = self._open().count
        except _STORAGE_ERRORS as error:
            self._failed(error)
            if self._needs_salvage:
                self._count_dropped("damaged", 1)  # at least: how many it held is not known

    @property
    def in_trouble(self) -> bool:
        """Nothing can be saved, or damage was found since the start."""
        return self._failing or self.files_damaged > 0 or "damaged" in self.dropped

    def add(self, rows: Iterable[OutboxRow]) -> None:
        for row in rows:
            if row.durable:
                self._unsaved[row] = None
                self._added += 1
                self.pending += 1
        self._save_soon()

    def remove(self, rows: Iterable[OutboxRow]) -> None:
        for row in rows:
            if row.durable:
                self._unsaved.pop(row, None)
                self.pending = max(self.pending - 1, 0)
            if row.id is not None:
                self._removed.add(row.id)
        many = len(self._removed) >= _MANY
        self._save_within(_DELETE_MANY_AFTER_S if many else _DELETE_FEW_AFTER_S)

    def set_aside(self, row: OutboxRow, reason: str) -> None:
        """Take out a row that can never be delivered. The newest of them stay for inspection."""
        self.dropped[reason] += 1
        if (count := self.dropped[reason]).bit_count() == 1:  # ever more rarely
            log.error("outbox_row_set_aside", zone=row.zone, ts=row.ts, reason=reason, total=count)
        self.remove([row])
        if row.durable and not self._failing:
            self._set_aside.append((row, reason))
            self._save_soon()

    async def flush(self) -> None:
        """Return when all changes so far are on disk, or have been refused by it."""
        await asyncio.shield(self._save_all_soon())

    async def read(
        self,
        limit: int,
        until_ms: int,
        skip_zones: Collection[str],
        skip: Collection[OutboxRow],
        also_ms: int,
    ) -> list[OutboxRow]:
        """The oldest rows, saved or not, apart from those to skip."""
        async with self._lock:
            unsaved = [
                row
                for row in self._unsaved
                if (row.ts <= until_ms or row.ts == also_ms)
                and row.zone not in skip_zones
                and row not in skip
            ]
            await self._save()
            saved: list[OutboxRow] = []
            if (file := self._file) and len(self._removed) < _MAX_UNDELETED_ROWS:
                ids = self._removed | {row.id for row in (*skip, *unsaved) if row.id is not None}
                try:
                    saved = await self._in_thread(
                        file.read, limit, until_ms, skip_zones, ids, also_ms
                    )
                except _STORAGE_ERRORS as error:
                    self._failed(error)
        return [*saved, *unsaved]

    async def close(self) -> None:
        await self.flush()
        async with self._lock:
            self._cancel_timer()
            if file := self._file:
                self._file = None
                await self._in_thread(file.close)

    def _save_within(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if self._timer and self._timer.when() <= loop.time() + seconds:
            return
        self._cancel_timer()
        self._timer = loop.call_later(seconds, self._save_all_soon)

    def _save_all_soon(self) -> "asyncio.Task[None]":
        """Otherwise delivered rows are deleted only along with new ones."""
        self._cancel_timer()
        self._must_delete = True
        return self._save_soon()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _save_soon(self) -> "asyncio.Task[None]":
        self._next_save = self._next_save or supervised(self._gather_and_save(), "outbox")
        return self._next_save

    async def _gather_and_save(self) -> None:
        # A tick's rows come over many turns of the loop, and are written together.
        first, seen = self._added, -1
        while seen < self._added < first + _GATHERED_ROWS:
            seen = self._added
            await asyncio.sleep(0)
        async with self._lock:
            self._next_save = None
            await self._save()

    async def _save(self) -> None:
        for _ in range(2):  # a damaged file is replaced at once
            try:
                await self._write_changes(self._file or await self._open_again())
            except _STORAGE_ERRORS as error:
                self._failed(error)
                if not is_damage(error):
                    break
            else:
                if self._failing:
                    log.info("outbox_saved_again")
                self._failing = False
                return
        oldest = list(islice(self._unsaved, max(len(self._unsaved) - MAX_UNSAVED_ROWS, 0)))
        self.remove(oldest)
        self._count_dropped("disk_full", len(oldest))
        self._save_within(_RETRY_S)

    async def _write_changes(self, file: OutboxFile) -> None:
        if self._failing and self._removed:
            await self._write(file, [])  # deleting alone may fit, and makes room
        is_due = self._must_delete or len(self._removed) >= _MAX_UNDELETED_ROWS
        self._must_delete = False
        if self._unsaved or self._set_aside or (self._removed and is_due):
            self._cancel_timer()
            await self._write(file, list(self._unsaved))
        for erasure in await self._in_thread(file.take_erasures):
            self._count_dropped("forgotten", erasure.rows)
            self._on_erasure(erasure)
        self.pending = max(file.count - len(self._removed), 0) + len(self._unsaved)

    async def _write(self, file: OutboxFile, added: list[OutboxRow]) -> None:
        for row in added:
            row.id = self._last_id = self._last_id + 1
        removed, aside = set(self._removed), list(self._set_aside)
        try:
            trimmed = await self._in_thread(file.write, added, removed, aside)
        except _STORAGE_ERRORS:
            for row in added:
                self._removed.discard(row.id or 0)
                row.id = None
            raise
        for row in added:
            self._unsaved.pop(row, None)
        self._removed -= removed
        del self._set_aside[: len(aside)]
        self._count_dropped("outbox_full", trimmed)

    async def _open_again(self) -> OutboxFile:
        if not self._needs_salvage:
            return await self._in_thread(self._open)
        held = self.pending - len(self._unsaved) + len(self._removed)
        await self._in_thread(salvage, self._path, OUTBOX_MIGRATIONS)
        self._needs_salvage = False
        file = await self._in_thread(self._open)
        self._count_dropped("damaged", min(held - file.count, self.pending - len(self._unsaved)))
        return file

    def _open(self) -> OutboxFile:
        self._file = OutboxFile(self._path, self._max_bytes)
        self._last_id = max(self._last_id, self._file.last_id)
        return self._file

    def _failed(self, error: Exception) -> None:
        if is_damage(error):
            self._give_up_file()
        elif not self._failing:
            self._failing = True
            log.error("outbox_not_saved", path=str(self._path), cause=str(error))

    def _give_up_file(self) -> None:
        if file := self._file:
            self._file = None
            file.close()
        self._needs_salvage = True
        self.files_damaged += 1

    def _count_dropped(self, reason: str, rows: int) -> None:
        if rows > 0:
            self.dropped[reason] += rows
            log.warning("outbox_rows_dropped", reason=reason, rows=rows)

    async def _in_thread(self, call: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, call, *arguments)
