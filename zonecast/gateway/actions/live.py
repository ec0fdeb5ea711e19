"""Actions in the running daemon: each holds at once, and is then stored."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, Protocol

import msgspec
import structlog
from msgspec.structs import replace

from zonecast.config.identity import Roster
from zonecast.config.model import Settings
from zonecast.errors import InputError, ZonecastError
from zonecast.gateway.actions.answers import ActionAnswers
from zonecast.gateway.actions.effects import ActionEffects, periods_of
from zonecast.gateway.actions.file import ActionFile
from zonecast.gateway.actions.ledger import CAREFUL, VACANCIES, Action, ActionLedger, ActionSource
from zonecast.gateway.actions.requests import (
    ActionRequest,
    Occasion,
    ScopedRequest,
    VacantRequest,
)
from zonecast.gateway.runtime.clock import ClockState, SiteClock
from zonecast.inference.calendar import Calendar
from zonecast.inference.live.advisor import Advisor
from zonecast.timebase import BIN_S, STEPS, load_timezone

OPERATOR, THINGSBOARD = "an operator", "ThingsBoard"
LOOK_EVERY_S, RETRY_S = 0.8, 5.0
STORE_WAIT_S = 8
_NOT_STORED = (
    "It holds, but it is not stored yet, so a restart may lose it. Is the disk full? "
    "zonecast keeps trying."
)

log = structlog.get_logger()


class _Pipeline(Protocol):
    settings: Settings
    roster: Roster
    advisor: Advisor
    now: float


class SiteActions:
    """Owns the ledger in memory and who has paused the site, and tells the core of both."""

    def __init__(
        self,
        pipeline: _Pipeline,
        clock: SiteClock,
        on_change: Callable[[], None],
        plan_again: Callable[[], None],
    ) -> None:
        self.revision = 0
        self.effects = ActionEffects()
        self.in_force: list[Action] = []
        self.cannot_save = False
        self._clock, self._on_change, self._plan_again = clock, on_change, plan_again
        self._is_paused_from_afar = False
        self._file = ActionFile(pipeline.settings.site.state_dir)
        self._ledger = self._file.read(self._now_ms)
        if self._file.damage:
            log.error("actions_not_read", cause=self._file.damage, effect="the site is paused")
        self._stored = _versions(self._ledger)
        self._is_unsaved = True
        """At a start too, which reserves room for actions on a disk that fills up later."""
        self._retry_at = 0.0
        self._storing, self._woken = asyncio.Lock(), asyncio.Event()
        self._round_done = asyncio.Condition()
        self._pipeline = pipeline

    def follow(self, pipeline: _Pipeline) -> None:
        """Take up a points list. Call it before any advice under that list."""
        self._pipeline, self._is_unsaved = pipeline, True
        self._ledger.follow(pipeline.roster, pipeline.settings.zones_by_group())
        self._apply()

    @property
    def paused_by(self) -> list[str]:
        """Who has paused the whole site, beside the site file."""
        sources = {OPERATOR: self.effects.is_site_paused, THINGSBOARD: self._is_paused_from_afar}
        return [source for source, has_paused in sources.items() if has_paused]

    def set_remote_pause(self, is_paused: bool) -> None:
        if is_paused != self._is_paused_from_afar:
            self._is_paused_from_afar = is_paused
            log.info("site_paused" if is_paused else "site_resumed", by=THINGSBOARD)
            self._apply()

    def listing(self, about: ScopedRequest, last: int) -> dict[str, Any]:
        return self._answers().listing(about.scope(self._ledger), last)

    async def carry_out(self, request: ActionRequest, source: ActionSource) -> dict[str, Any]:
        """Answer once it is on disk, or else with a `warning`. Raises `InputError`."""
        if isinstance(request, VacantRequest) and request.again:
            request = self._with_ended_times(request)
        timezone = load_timezone(self._pipeline.settings.site.timezone)
        is_sound = self._clock.state is ClockState.SOUND
        occasion = Occasion(self._ledger, source, self._clock.now(), timezone, is_sound)
        done = request.carry_out(occasion)
        answer = self._answers().outcome(done)
        if done.has_changed:
            log.info("action", id=done.action.id, source=source.value, text=answer["text"])
            self._is_unsaved = True
            self._apply()
        is_stored = await self._wait_until_stored(done.action)
        return answer if is_stored else answer | {"warning": _NOT_STORED}

    async def run(self) -> NoReturn:
        """Store actions, take up those of commands, and let them expire."""
        while True:
            if self._ledger.in_force(self._now_ms) != self.in_force:
                self._apply()
            is_due = self._is_unsaved and time.monotonic() >= self._retry_at
            if is_due or self._file.has_changed():
                await self.store()
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_EVERY_S):
                    await self._woken.wait()
            self._woken.clear()

    async def store(self) -> None:
        async with self._storing:
            try:
                with await asyncio.to_thread(self._file.lock):
                    if self._file.has_changed():
                        await self._take_up_file()
                    if self._is_unsaved:
                        await self._write()
            except (ZonecastError, OSError) as error:
                self._retry_at = time.monotonic() + RETRY_S
                log.warning("actions_not_stored", cause=str(error))
        async with self._round_done:
            self._round_done.notify_all()

    @property
    def _now_ms(self) -> int:
        return round(self._clock.now() * 1000)

    def _apply(self) -> None:
        pipeline, before = self._pipeline, set(self.in_force)
        timezone = load_timezone(pipeline.settings.site.timezone)
        self.in_force = self._ledger.in_force(self._now_ms)
        self.effects = effects = ActionEffects.of(self.in_force, self._ledger, timezone)
        # Pauses first and resumes last, so that no setback shows in between.
        if self.paused_by:
            pipeline.advisor.set_paused(True, pipeline.now)
        pipeline.advisor.set_operator(effects.periods, effects.paused, pipeline.now)
        pipeline.advisor.set_paused(bool(self.paused_by), pipeline.now)
        if any(map(self._is_in_forecast, before.symmetric_difference(self.in_force))):
            self._plan_again()
        self.revision += 1
        self._on_change()

    def _is_in_forecast(self, action: Action) -> bool:
        """A later time can wait for the next tick, and an extra one publishes every zone."""
        calendar = Calendar(self._pipeline.settings.site.timezone, None)
        first = calendar.local_bin(int(self._clock.now() // BIN_S))
        periods = periods_of(action, calendar.timezone)
        return any(any(period.between(first, first + STEPS)) for period in periods)

    def _answers(self) -> ActionAnswers:
        declared = self._pipeline.advisor.declarations

        def is_paused_by_thingsboard(zone: str) -> bool:
            remote = declared.remote.get(zone)
            return self._is_paused_from_afar or bool(remote and remote.paused)

        return ActionAnswers(
            self._ledger,
            self._pipeline.settings,
            self._now_ms,
            is_paused_by_thingsboard,
            lambda zone, period: period.id in declared.ended(zone),
        )

    def _with_ended_times(self, request: VacantRequest) -> VacantRequest:
        zone = request.scope(self._ledger).zone
        if not zone or request.when:
            raise InputError("again: name one zone, and no times")
        if not (when := self._pipeline.advisor.status(zone).values.get("vacancy_ended_range")):
            raise InputError(f"again: no sign of life has ended a vacancy of {zone}")
        return replace(request, again=False, when=str(when))

    async def _wait_until_stored(self, action: Action) -> bool:
        """`run` does the writing, so that a client which hangs up cannot cut it short."""

        def is_stored() -> bool:
            has_ended = (action.key, True) in self._stored  # perhaps since, by another request
            return not action.id or has_ended or _version(action) in self._stored

        if not is_stored():
            self._retry_at = 0.0
            self._woken.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(STORE_WAIT_S), self._round_done:
                    await self._round_done.wait_for(lambda: is_stored() or self._retry_at)
        return is_stored()

    def _unsaved(self) -> list[Action]:
        return [action for action in self._ledger.actions if _version(action) not in self._stored]

    async def _take_up_file(self) -> None:
        """A command has written it. What is in memory and was never stored is added."""
        found = await asyncio.to_thread(self._file.read, self._now_ms, is_held_in_memory=True)
        if found.origin == self._ledger.origin:
            found.follow(self._ledger.roster, self._ledger.groups)
            unsaved, self._stored = self._unsaved(), _versions(found)
            found.take_over(unsaved)
            self._ledger = found
        else:  # it was lost or damaged, or had never been written
            self._ledger.take_over(found.actions)
        self._is_unsaved = True
        self._apply()

    async def _write(self) -> None:
        is_vital = any(
            action.kind in (VACANCIES if action.ending else CAREFUL) for action in self._unsaved()
        )
        content, versions = msgspec.json.encode(self._ledger), _versions(self._ledger)
        self._is_unsaved = False
        if await asyncio.to_thread(self._file.write, content, is_vital=is_vital):
            self._stored, self._retry_at, self.cannot_save = versions, 0.0, False
            return
        if not self.cannot_save and self._unsaved():
            self.cannot_save = True
            log.error("actions_not_stored", cause="the disk refuses them")
        self._is_unsaved, self._retry_at = True, time.monotonic() + RETRY_S


def _version(action: Action) -> tuple[str, bool]:
    """All that can change in it, but for a zone's name, which any start brings up to date."""
    return action.key, action.ending is not None


def _versions(ledger: ActionLedger) -> set[tuple[str, bool]]:
    return set(map(_version, ledger.actions))
