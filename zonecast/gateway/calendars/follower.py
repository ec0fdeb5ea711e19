"""Keeps the daemon's calendars up to date, and their last good copies on disk."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, NoReturn

import msgspec
import structlog

from zonecast.config.calendar_address import CalendarAddress
from zonecast.config.model import Settings
from zonecast.files import write_durably
from zonecast.gateway.calendars.copies import (
    GoodCopy,
    SiteCalendar,
    calendars_of,
    read_in_batches,
)
from zonecast.gateway.calendars.expanding import Expander
from zonecast.inference.periods import Booking
from zonecast.inference.ticks import Values
from zonecast.timebase import DAY_S, HOUR_S

LOOK_EVERY_S = 2
FETCH_EVERY_S, RETRY_EVERY_S = 300, 60
FIRST_READ_S = 5
"""The first advice waits this long for a calendar of which there is no copy."""
SOON_S = 4 * HOUR_S
"""A change to a later booking can wait for the next tick."""
_COPIES = "calendar-*.json"

log = structlog.get_logger()


class _Reading(NamedTuple):
    at: float
    version: tuple[int, ...]


class CalendarFollower:
    """Owns the calendars. `hand_in` takes one's bookings, and `plan_again` asks for a forecast."""

    def __init__(
        self,
        settings: Settings,
        now: Callable[[], float],
        hand_in: Callable[[CalendarAddress, Sequence[Booking]], None],
        plan_again: Callable[[], None],
    ) -> None:
        self._settings, self._now = settings, now
        self._hand_in, self._plan_again = hand_in, plan_again
        self._calendars: list[SiteCalendar] = []
        self._last_read: dict[SiteCalendar, _Reading] = {}
        self._handed: dict[SiteCalendar, tuple[GoodCopy | None, float]] = {}
        self._stored: dict[Path, GoodCopy] = {}
        self._must_plan = False
        self._expander = Expander()
        self._has_new_settings, self._are_known = asyncio.Event(), asyncio.Event()
        self._has_new_settings.set()

    def follow(self, settings: Settings) -> None:
        """Take up a site file that was read again, and read every calendar again."""
        self._settings = settings
        self._has_new_settings.set()

    async def wait_until_known(self) -> None:
        if self._settings.calendars:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._are_known.wait(), FIRST_READ_S)

    def values(self) -> Values:
        troubles = [calendar.trouble for calendar in self._calendars if calendar.cause]
        if not troubles:
            return {"alarm_calendar": False, "calendar_trouble": ""}
        more = f" (and {len(troubles) - 1:,} more)" if len(troubles) > 1 else ""
        return {"alarm_calendar": True, "calendar_trouble": troubles[0] + more}

    async def run(self) -> NoReturn:
        try:
            while True:
                with suppress(TimeoutError):
                    patience_s = LOOK_EVERY_S if self._calendars else None
                    await asyncio.wait_for(self._has_new_settings.wait(), patience_s)
                if self._has_new_settings.is_set():
                    self._has_new_settings.clear()
                    self._calendars = await asyncio.to_thread(self._with_copies, self._settings)
                    self._last_read, self._handed = {}, {}
                await self._keep_up()
        finally:
            self._expander.stop()

    async def _keep_up(self) -> None:
        await self._hand_in_changes(self._calendars)
        if all(calendar.copy for calendar in self._calendars):
            self._are_known.set()
        due = await asyncio.to_thread(self._due)
        causes = {calendar: calendar.cause for calendar in due}
        timezone = self._settings.site.timezone
        async for batch in read_in_batches(due, timezone, self._now, self._expander):
            await self._hand_in_changes(batch)
            await asyncio.to_thread(self._store, batch)
            for calendar in batch:
                if calendar.cause != causes[calendar]:
                    _log_change(calendar)
            if self._has_new_settings.is_set():
                break
        if self._must_plan and self._are_known.is_set():
            self._plan_again()
        self._must_plan = False
        self._are_known.set()

    async def _hand_in_changes(self, calendars: Sequence[SiteCalendar]) -> None:
        now = self._now()
        for calendar in calendars:
            before = self._handed.get(calendar)
            if before != (state := (calendar.copy, now // DAY_S)):
                self._handed[calendar] = state
                self._must_plan |= _soon(before[0] if before else None, now) != _soon(state[0], now)
                self._hand_in(calendar.address, calendar.near(now))
                await asyncio.sleep(0)

    # In a thread.

    def _due(self) -> list[SiteCalendar]:
        now, due = self._now(), []
        for calendar in self._calendars:
            version, last = _version_of(calendar.address.path), self._last_read.get(calendar)
            every_s = RETRY_EVERY_S if calendar.cause else FETCH_EVERY_S if not version else DAY_S
            if not (last and last.version == version and 0 <= now - last.at < every_s):
                self._last_read[calendar] = _Reading(now, version)
                due.append(calendar)
        return due

    def _with_copies(self, settings: Settings) -> list[SiteCalendar]:
        """A copy stays with its address if a zone is renamed, and with its setting if not."""
        earlier = {each.address: each for each in self._calendars}
        calendars = calendars_of(settings)
        for calendar in calendars:
            known = earlier.get(calendar.address, calendar)
            calendar.copy, calendar.cause = known.copy or self._stored_copy(calendar), known.cause
        self._store(calendars)
        for path in set(settings.site.state_dir.glob(_COPIES)) - set(map(self._file, calendars)):
            self._stored.pop(path, None)
            with suppress(OSError):
                path.unlink()
        return calendars

    def _file(self, calendar: SiteCalendar) -> Path:
        name = sha256(calendar.setting.encode()).hexdigest()[:16]
        return self._settings.site.state_dir / _COPIES.replace("*", name)

    def _stored_copy(self, calendar: SiteCalendar) -> GoodCopy | None:
        path = self._file(calendar)
        with suppress(OSError, ValueError):  # the next good reading replaces a damaged one
            self._stored[path] = msgspec.json.decode(path.read_bytes(), type=GoodCopy)
        return self._stored.get(path)

    def _store(self, calendars: Sequence[SiteCalendar]) -> None:
        for calendar in calendars:
            path = self._file(calendar)
            if calendar.copy and calendar.copy != self._stored.get(path):
                try:
                    write_durably(path, msgspec.json.encode(calendar.copy))
                except OSError as error:
                    log.error("calendar_not_stored", setting=calendar.setting, cause=error.strerror)
                else:
                    self._stored[path] = calendar.copy


def _version_of(path: Path | None) -> tuple[int, ...]:
    """Empty for a URL, or a file that is missing."""
    if path:
        with suppress(OSError):
            file = path.stat()
            return file.st_ino, file.st_ctime_ns, file.st_size
    return ()


def _soon(copy: GoodCopy | None, now: float) -> list[Booking]:
    return copy.between(now, now + SOON_S) if copy else []


def _log_change(calendar: SiteCalendar) -> None:
    if not calendar.cause:
        log.info("calendar_read", setting=calendar.setting)
        return
    effect = "its last good copy stays in force" if calendar.copy else "it gives no bookings"
    log.error("calendar_refused", cause=calendar.trouble, effect=effect)
