"""Runs the controller on the event loop, with its clock, its links and its file."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path
from typing import NoReturn, TypeVar

import msgspec
import structlog

from zonecast.devices.writing import Command
from zonecast.errors import ZonecastError
from zonecast.gateway.control.audit import AuditEntry, WriteEvent
from zonecast.gateway.control.controller import GATHER_S, SiteController
from zonecast.gateway.control.record import SavedHold
from zonecast.gateway.state.control_store import ControlStore
from zonecast.gateway.supervision import supervised
from zonecast.timebase import DAY_S

T = TypeVar("T")

SAVE_AFTER_S = 1.0
"""For what no write waits on, and after a save that failed."""
MOST_UNSAVED_ENTRIES = 10_000
_STORAGE_ERRORS = (sqlite3.Error, OSError, ZonecastError)
_WRITES = (WriteEvent.SENT, WriteEvent.WOULD_SEND)
_GOOD_NEWS = (*_WRITES, WriteEvent.CONFIRMED, WriteEvent.TURNED)

log = structlog.get_logger()


class RisingClock:
    """Starts with the site's clock, and goes on with the faster one: the site's may stand still."""

    def __init__(self, site_clock: Callable[[], float], monotonic: Callable[[], float]) -> None:
        self._site_clock, self._monotonic = site_clock, monotonic
        self._last = site_clock(), monotonic()
        self._now = self._last[0]

    def now(self) -> float:
        before, self._last = self._last, (self._site_clock(), self._monotonic())
        self._now += max(0, self._last[0] - before[0], self._last[1] - before[1])
        return self._now


class ControlDriver:
    """Owns the controller and `control.db`. Each setback waits for the disk, and no restore."""

    def __init__(
        self,
        state_dir: Path,
        send: Callable[[Command], object],
        wall_clock: Callable[[], float],
        monotonic: Callable[[], float] = time.monotonic,
        speed: float = 1.0,
        on_entry: Callable[[AuditEntry], None] = lambda entry: None,
        is_behind: bool = False,
    ) -> None:
        """The state `is_behind` if it comes from a backup, or has lost something."""
        self._store, self._thread = ControlStore(state_dir), ThreadPoolExecutor(1, "control")
        self._on_entry = on_entry
        self._entries: list[AuditEntry] = []
        self._woken = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._step_at = -inf
        """The first step waits for nothing but `run`."""
        self._saving: asyncio.Task[None] | None = None
        self._unsaved_since = inf
        saved, recent = self._load(wall_clock())
        # Devices answer no sooner under a clock that runs fast.
        clock = RisingClock(lambda: wall_clock() / speed, lambda: monotonic() / speed).now
        self.controller = SiteController(saved, send, self._log, clock, wall_clock, self.wake)
        for thermostat in list(self.controller.ledger) if is_behind else ():
            if thermostat.is_free:  # it may have been set back since
                self.controller.ledger.drop(thermostat)
        # A thermostat of several zones has an entry in each.
        for entry in {
            (e.time, e.device, e.signal): e for e in recent if e.event in _WRITES
        }.values():
            device = entry.link, entry.device, entry.event is WriteEvent.WOULD_SEND
            self.controller.sender.budget.spend(
                device, clock() - max(wall_clock() - entry.time / 1000, 0)
            )

    @property
    def cannot_save(self) -> bool:
        return self.controller.sender.cannot_save

    def wake(self, within_s: float = GATHER_S) -> None:
        if (at := time.monotonic() + within_s) < self._step_at:
            if self._timer:
                self._timer.cancel()
            self._step_at = at
            self._timer = asyncio.get_running_loop().call_later(within_s, self._woken.set)

    async def run(self) -> NoReturn:
        while True:
            self._woken.clear()
            self._step_at = inf
            if self.controller.is_active or self._entries:
                self.wake(self.controller.step() + GATHER_S)
                self._save_if_due()
            await self._woken.wait()

    async def restore_all(self, reason: str, patience_s: float, longest_s: float) -> None:
        """Return when all is confirmed that can be, or nothing new has been sent for a while."""
        controller = self.controller
        controller.end_all(reason)
        deadline = time.monotonic() + longest_s
        progress_at, progress = time.monotonic(), None
        while time.monotonic() < min(deadline, progress_at + patience_s):
            controller.step()
            # While a line moves nothing is finished, and to go through all is dear on a large site.
            look_at = min(time.monotonic() + patience_s / 10, deadline)
            while controller.sender.has_line and time.monotonic() < look_at:
                await asyncio.sleep(GATHER_S)
                controller.step()
            reachable = [
                t for t in controller.unrestored() if t.id.link in controller.sender.links_up
            ]
            unsent = {t for t in reachable if t.is_restore_unsent and t.may_write}
            if not (unsent or any(t.may_write and not t.hold.sleeps for t in reachable)):
                return
            if unsent != progress:
                progress_at, progress = time.monotonic(), unsent
            await asyncio.sleep(GATHER_S)

    async def entries_of(self, zone: str, count: int) -> list[AuditEntry]:
        """The newest first. Those that are not on disk yet are among them."""
        unsaved = [entry for entry in reversed(self._entries) if entry.zone == zone]
        stored: list[AuditEntry] = []
        with suppress(*_STORAGE_ERRORS, TimeoutError):
            reading = self._on_disk(self._store.entries_of, zone, count)
            stored = list(decoded(await asyncio.wait_for(reading, 1), AuditEntry))
        return [*(entry for entry in unsaved if entry not in stored), *stored][:count]

    async def close(self) -> None:
        if self._saving:
            await asyncio.wait([self._saving])
        await self._save()
        await self._on_disk(self._store.close)
        self._thread.shutdown()

    def _load(self, now: float) -> tuple[list[SavedHold], list[AuditEntry]]:
        try:
            holds, entries = self._store.holds(), self._store.entries_since(int(now - DAY_S) * 1000)
        except (sqlite3.Error, OSError) as error:
            # Going on could put a setback on record as an own setpoint.
            raise ZonecastError(f"cannot read which thermostats are set back: {error}") from None
        return list(decoded(holds, SavedHold)), list(decoded(entries, AuditEntry))

    def _log(self, entry: AuditEntry) -> None:
        name = "setpoint_written" if entry.event is WriteEvent.SENT else "setpoint_event"
        facts = msgspec.to_builtins(entry)
        facts["outcome"] = facts.pop("event")
        del facts["time"]
        (log.info if entry.event in _GOOD_NEWS else log.warning)(name, **facts)
        if len(self._entries) < MOST_UNSAVED_ENTRIES:
            self._entries.append(entry)
        self._on_entry(entry)

    def _save_if_due(self) -> None:
        if self._saving and not self._saving.done():
            return
        changes, now = self.controller.unsaved(), time.monotonic()
        if not (changes or self._entries):
            return
        self._unsaved_since = min(self._unsaved_since, now)
        is_urgent = self.controller.ledger.has_urgent_changes() and not self.cannot_save
        if is_urgent or now - self._unsaved_since >= SAVE_AFTER_S:
            self._saving = supervised(self._save(), "control.save")

    async def _save(self) -> None:
        changes, entries = self.controller.unsaved(), list(self._entries)
        if not (changes or entries):
            return
        encode = msgspec.json.encode
        holds = {encode(key): record and encode(record) for key, record in changes.items()}
        rows = [(entry.time, entry.zone, encode(entry)) for entry in entries]
        try:
            await self._on_disk(self._store.save, holds, rows)
        except _STORAGE_ERRORS as error:
            if not self.cannot_save:
                log.error("control_not_saved", cause=str(error), effect="nothing is set back")
            self.controller.sender.cannot_save = True
        else:
            self.controller.sender.cannot_save = False
            del self._entries[: len(entries)]
            self.controller.ledger.were_saved(changes)
        self._unsaved_since = inf
        self.wake()

    def _on_disk(self, work: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, partial(work, *arguments))


def decoded(records: Iterable[bytes], kind: type[T]) -> Iterator[T]:
    for record in records:
        try:
            yield msgspec.json.decode(record, type=kind)
        except (ValueError, TypeError):
            log.error("control_record_damaged", kind=kind.__name__)
