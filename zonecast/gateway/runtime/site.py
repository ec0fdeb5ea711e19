"""The running site: the pipeline on the event loop, the workers in their threads, and outputs."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NoReturn

import structlog

from zonecast.bins import History
from zonecast.config.advice import ZoneSettings
from zonecast.config.calendar_address import CalendarAddress
from zonecast.config.model import Settings
from zonecast.config.points import Point
from zonecast.devices.router import Router
from zonecast.gateway.actions.live import SiteActions
from zonecast.gateway.calendars.follower import CalendarFollower
from zonecast.gateway.control.driver import ControlDriver
from zonecast.gateway.heap import give_back_memory
from zonecast.gateway.links.base import Receipt
from zonecast.gateway.links.links import Links
from zonecast.gateway.runtime.clock import Clock, ClockState, SiteClock
from zonecast.gateway.runtime.continuity import ZoneContinuity
from zonecast.gateway.runtime.forecast_worker import blank_day
from zonecast.gateway.runtime.health import SiteHealth
from zonecast.gateway.runtime.last_save import LastSave
from zonecast.gateway.runtime.outputs import SiteOutputs
from zonecast.gateway.runtime.pipeline import Pipeline
from zonecast.gateway.runtime.readout import SiteReadout
from zonecast.gateway.runtime.reports import SiteReports
from zonecast.gateway.runtime.workers import PendingLoad, Workers
from zonecast.gateway.state.model_store import ModelStore
from zonecast.gateway.view import ReportRequest
from zonecast.inference.checkpoint import SavedAdvisor
from zonecast.inference.live.declared import ENDED_BY
from zonecast.inference.periods import Booking
from zonecast.inference.publication import (
    LastDay,
    Publication,
    PublicationKind,
    Value,
    ZoneStatus,
)
from zonecast.inference.ticks import Values
from zonecast.models.bundle import Bundle
from zonecast.readings import LINK_TOPIC, MAIN_LINK, LinkNotice, Message

ZONES_PER_TURN = 4
"""Zones published between two looks at the links."""
LINK_WAIT_S = 1.0
UNSAVED_ADVICE_S = 60
"""How long after its last save a daemon that was killed may still have published."""
STOP_PATIENCE_S, LONGEST_STOP_S = 6, 60
"""A stop waits this long for the last restore to be confirmed, and this long in all."""
FRESH_BACKUP_S = 3600
"""One that is no older, as in a planned move to a new card, is like a restart."""
NO_FORECAST_YET = "The first forecast has not been made yet."

log = structlog.get_logger()


class RunningSite(SiteReadout):
    """Owns the pipeline, the workers, the links and the outputs. It is the `SiteView`.

    Messages go straight through. Whatever uses the forecaster takes its turn under one lock,
    which is never held while waiting for the disk.
    """

    def __init__(self, settings: Settings, points: Sequence[Point], clock: Clock) -> None:
        self._models = ModelStore(settings)
        self._set_bundle(*self._models.active())
        self._workers = Workers(settings, points)
        self._disk, self._forecasts = self._workers.disk, self._workers.forecast
        self._reports = SiteReports(lambda: (self.settings, self._pipeline.points))
        self._reports.has_readers = bool(settings.thingsboard)
        self._turn, self._saving = asyncio.Lock(), asyncio.Lock()
        self._woken = asyncio.Event()
        self._last_save: LastSave | None = None
        """None until this pipeline has had one."""
        self._must_plan = self._stopped = self._has_unsaved_tick = False

        saved = self._disk.read_checkpoint(Router(()).load)
        reached = self._disk.time_reached(saved)
        self._clock = SiteClock(clock, reached)
        self._has_a_time = asyncio.Event()
        """Until the clock or a checkpoint gives one, nothing is published or saved."""
        start = saved.advisor.saved_at if saved else max(self.now(), reached)
        self._outputs = SiteOutputs(settings, self._retain)
        self._control = ControlDriver(
            settings.site.state_dir,
            lambda command: self._links.send(*command),
            self._clock.now,
            clock.monotonic,
            clock.speed,
            self._outputs.report_write,
            is_behind=self._disk.checkpoint_has_gap,
        )
        controller = self._control.controller
        self._pipeline = Pipeline(
            settings, points, start, self._publish, self.wake, saved, controller
        )
        self.actions = SiteActions(
            self._pipeline, self._clock, self._show_actions, self._plan_again
        )
        self._calendars = CalendarFollower(settings, self.now, self._set_bookings, self._plan_again)
        if self._disk.checkpoint_has_gap:
            self._advisor.doubt_presence(start, max(clock.now(), start))
        self._advisor.lose_track(abs(clock.now() - start))
        sessions = saved.advisor.sessions if saved else {}
        self._links = Links(
            settings, self._pipeline.router, self._deliver, self._clock.now, sessions
        )
        for link in self._links.names:
            self._advisor.set_link(link, False, start)
        self._pipeline.follow_clock(self._clock.state, start)
        if saved:
            self._has_a_time.set()
        if self._clock.state is ClockState.BEHIND:
            self._advisor.issue_after(reached + UNSAVED_ADVICE_S)
        self._health = SiteHealth(
            self._clock, self._disk, self._links, self._outputs, self._control, self.actions
        )
        if settings.thingsboard:
            self._outputs.open_uplink(self, self._models, self._disk.withdrawn_at_ms())
        self._uplink = self._outputs.uplink
        self.actions.follow(self._pipeline)
        self._continuity = ZoneContinuity(
            self._pipeline, saved, self._retain, self._uplink, self.now()
        )
        if self._disk.checkpoint_has_gap and abs(clock.now() - start) > FRESH_BACKUP_S:
            self._continuity.doubt_vacancies()
        self.set_remote_pause(bool(self._uplink and self._uplink.has_paused_site))

    # What the daemon calls.

    async def run_links(self) -> NoReturn:
        await self._links.run()

    async def run_control(self) -> NoReturn:
        await self._control.run()

    async def run_calendars(self) -> NoReturn:
        await self._calendars.run()

    async def restore_thermostats(self) -> None:
        """Call it while the links still run."""
        await self._control.restore_all("zonecast is stopping", STOP_PATIENCE_S, LONGEST_STOP_S)
        await self._links.flush()

    async def run_uplink(self) -> None:
        if self._uplink:
            await self._has_a_time.wait()
            await self._uplink.run()

    async def start(self) -> None:
        """Load what has been learned, and issue the first advice."""
        await self._follow_clock()
        async with self._turn:
            self._pipeline.advance(self.now())
            deadline = asyncio.get_running_loop().time() + LINK_WAIT_S
            load = await self._begin_load()
        await self._links.wait_until_up(deadline)
        await self._calendars.wait_until_known()
        await self._end_load(load)

    def wake(self) -> None:
        self._woken.set()

    async def wait_for_work(self, longest_s: float) -> None:
        """Return when a tick is due, on `wake`, or after this many real seconds."""
        to_tick_s = (self._pipeline.bin_end - self.now()) / self._clock.speed
        timer = asyncio.get_running_loop().call_later(min(to_tick_s, longest_s), self.wake)
        await self._woken.wait()
        self._woken.clear()
        timer.cancel()

    async def keep_up(self) -> None:
        """Follow the clock, and run the ticks that are due."""
        if await self._follow_clock():
            await self._load_again()
        async with self._turn:
            self._pipeline.advance(self.now())
            await self._run_ticks()

    async def reconfigure(self, settings: Settings, points: Sequence[Point]) -> None:
        async with self._turn:
            await self._run_ticks()
            self._replace_pipeline(settings, points, self._pipeline.now)
            load = await self._begin_load()
        await self._end_load(load)

    async def follow_commands(self) -> None:
        """Take up what `rollback`, `import` or `forget` has done meanwhile."""
        on_disk = self._workers.on_disk
        if await on_disk(self._models.changed):
            await self._change_bundle(*await on_disk(self._models.active))
        elif await on_disk(self._disk.was_changed):
            log.info("learning_reloaded")
            await self._load_again()

    async def renew_headlines(self) -> None:
        if self._health.ticks and self._clock.state is ClockState.SOUND:
            by_device = await self._reports.renew_headlines(self.now())
            if self._uplink:
                for zone in ("", *self.zones):
                    if values := by_device.get(zone):
                        self._uplink.report(zone, values)

    def needs_saving(self) -> bool:
        has_changed = self._has_unsaved_tick or self.has_unsaved_setback()
        return has_changed or self._continuity.needs_saving()

    def has_unsaved_setback(self) -> bool:
        """Whether one has begun or ended: a restart must know its echo, or who ended it."""
        return not self._last_save or self._advisor.zones_set_back() != self._last_save.set_back

    async def save(self, *, is_last: bool = False) -> None:
        """Return when all so far is on disk, or was refused. Only the last save need be exact."""
        if not self._has_a_time.is_set():
            return
        async with self._saving:  # a save of changes builds on the one before it
            await self._continuity.save(is_last=is_last)
            async with self._turn:
                written = self._begin_save(is_last=is_last)
            await written

    async def save_setbacks_alone(self) -> bool:
        """Return whether they were all that `needs_saving`. If not, nothing was saved."""
        async with self._saving:
            async with self._turn:
                if (addition := self._setbacks_alone()) is None:
                    return False
                written = self._workers.on_disk(self._disk.add_to_save, addition)
            await written
        return True

    def stop_listening(self) -> None:
        """The links are about to close, which is no reason to withdraw advice."""
        if self._health.ticks:
            self._pipeline.advance(self.now())
        self._links.stop_listening()
        self._stopped = True

    async def close(self) -> None:
        self._reports.close()
        await self._control.close()
        await self.actions.store()
        await self.save(is_last=True)
        if self._uplink:
            await self._uplink.close()
        async with self._turn:
            await self._workers.close()

    # The rest of the `SiteView`: what waits for a worker, or changes the site.

    def site_values(self) -> Values:
        return self._advisor.site_values(self._gateway_values())

    async def last_day(self, zone: str) -> LastDay:
        if not self._health.ticks:
            return blank_day()
        async with self._turn:
            return await self._workers.compute(self._forecasts.last_day, self.zones.index(zone))

    async def expected_temperatures(self, zone: str) -> list[Value]:
        if self._health.ticks:
            async with self._turn:
                if advice := self._advisor.advice_in_force(zone):
                    room = self.zone_now(zone).temperature
                    return await self._workers.compute(self._forecasts.expected, advice, room)
        return []

    async def explain(self, zone: str) -> list[str]:
        if self._health.ticks:
            async with self._turn:
                if advice := self._advisor.advice_in_force(zone):
                    return await self._workers.compute(self._forecasts.explain, advice)
        return [NO_FORECAST_YET]

    def findings(self, zone: str) -> list[dict[str, Any]]:
        return self._reports.findings.get(zone, [])

    async def report(self, request: ReportRequest) -> bytes:
        return await self._reports.render(request)

    def want_headlines(self) -> None:
        self._reports.has_readers = True

    def set_remote_pause(self, is_paused: bool) -> None:
        self.actions.set_remote_pause(is_paused)

    async def forecast_now(self, zone: str) -> ZoneStatus:
        if self._health.ticks:
            async with self._turn:
                now = self._pipeline.advance(self.now())
                await self._run_ticks()
                self._advisor.issue_again(zone, now)
        return self.zone_status(zone)

    async def recent_history(self, days: int, max_zones: int) -> History:
        end_bin = self._advisor.open_bin
        return await self._workers.on_disk(self._disk.recent_history, days, max_zones, end_bin)

    async def use_bundle(self, bundle: Bundle) -> None:
        await self._change_bundle(bundle, "")

    def set_overrides(self, overrides: Mapping[str, ZoneSettings]) -> None:
        zones = self.zones if "" in overrides else overrides
        before = [self.zone_rules(zone).periods for zone in zones]
        self._advisor.set_remote(overrides, self._pipeline.now)
        if before != [self.zone_rules(zone).periods for zone in zones]:
            self._plan_again()

    def set_unheard(self, zones: Collection[str]) -> None:
        self._advisor.set_unheard(zones, self._pipeline.now)

    # The path of a message.

    def _deliver(self, message: Message) -> None:
        if self._stopped:
            return
        if self._pipeline.receive(message):
            self._links.check_retained(message)
        elif message.topic == LINK_TOPIC:
            link = message.link
            self._links.ask_for_presence(link, self._advisor.listening.unconfirmed(link))
            if link == MAIN_LINK and message.payload == LinkNotice.UP.value:
                self._outputs.must_restate = True
            self.wake()

    def _publish(self, publication: Publication) -> None:
        if publication.kind is PublicationKind.READINGS and self._clock.state is ClockState.BEHIND:
            return
        self._outputs.publish(publication, self._advisor)
        if publication.values.get(ENDED_BY):  # stored at once, or a power cut would revive it
            self.wake()

    def _show_actions(self) -> None:
        self._outputs.show_pause(bool(self.actions.paused_by), has_ticked=bool(self._health.ticks))

    def _set_bookings(self, address: CalendarAddress, events: Sequence[Booking]) -> None:
        self._advisor.set_bookings(address, events, self._pipeline.now)

    def _plan_again(self) -> None:
        """Declared times have changed. The first tick sees them anyway."""
        self._must_plan = bool(self._health.ticks)
        self.wake()

    def _retain(self, topic: str, payload: bytes) -> Receipt | None:
        return self._links.send(MAIN_LINK, topic, payload, retain=True)

    # Steps whose caller holds the lock.

    async def _run_ticks(self, *, forecast_again: bool = False) -> None:
        if not self._has_a_time.is_set():
            return
        self._continuity.keep_up()
        await self._outputs.restate_if_due(self)
        pipeline = self._pipeline
        if self._must_plan or forecast_again:
            self._must_plan = False
            pipeline.advance(self.now())
            pipeline.request_tick()
        while tick := pipeline.next_tick():
            result = await self._workers.run_tick(tick)
            for count, _ in enumerate(pipeline.publish_tick(result, self._gateway_values()), 1):
                if count % ZONES_PER_TURN == 0:
                    await asyncio.sleep(0)
            self._health.count_tick(tick.issued_at)
            self._has_unsaved_tick = True
            await self._workers.snapshot()
            await self._workers.compute(give_back_memory)

    def _begin_save(self, *, is_last: bool) -> asyncio.Future[None]:
        """Save the devices that changed, or all of them, as after a tick, which changes most."""
        is_whole = is_last or not self._can_save_changes()
        checkpoint = self._pipeline.checkpoint(changed_only=not is_whole, exact=is_last)
        checkpoint.advisor.sessions = self._links.save()
        self._last_save = LastSave(checkpoint, self._advisor.zones_set_back())
        self._has_unsaved_tick = False
        waiting = self._pipeline.waiting_bins()
        return self._workers.on_disk(self._disk.save, checkpoint, waiting, is_whole=is_whole)

    def _can_save_changes(self) -> bool:
        return bool(self._last_save) and self._disk.has_every_save and not self._has_unsaved_tick

    def _setbacks_alone(self) -> SavedAdvisor | None:
        if self._last_save and self._can_save_changes() and not self._continuity.needs_saving():
            return self._last_save.addition(self._pipeline)
        return None

    async def _begin_load(self) -> PendingLoad:
        """Ask for what has been learned, for the points list and bundle now in force."""
        points, tick = self._pipeline.points, self._advisor.tick(self._pipeline.now)
        return await self._workers.begin_load(self.settings, points, self.bundle, tick)

    # Steps that wait, and so take the lock only when they need it.

    async def _load_again(self) -> None:
        async with self._turn:
            load = await self._begin_load()
        await self._end_load(load)

    async def _end_load(self, load: PendingLoad) -> None:
        await load
        self._reports.forget_headlines()
        async with self._turn:
            await self._workers.end_load(load)
            await self._run_ticks(forecast_again=True)

    async def _change_bundle(self, bundle: Bundle, trouble: str) -> None:
        async with self._turn:
            await self._run_ticks()
            await self._workers.snapshot(always=True)
            self._set_bundle(bundle, trouble)
            load = await self._begin_load()
        await self._end_load(load)

    async def _follow_clock(self) -> bool:
        """Return whether the site's time has leapt, so that learning must be loaded again."""
        clock = self._clock
        async with self._turn:
            clock.look(self._pipeline.now)
            has_leapt = self._pipeline.follow_clock(clock.state, clock.now())
        if step := clock.step_to_weigh():
            has_leapt = await self._workers.on_disk(self._disk.bears_out, step)
            if has_leapt:
                await self._go_back()
        if clock.state is ClockState.SOUND:
            self._has_a_time.set()
        return has_leapt

    async def _go_back(self) -> None:
        """The later time was the wrong one. Nothing is saved before its withdrawals are queued."""
        async with self._saving:
            async with self._turn:
                self._clock.go_back()
                last_ms = self._advisor.issued_ms + 1
                self._replace_pipeline(self.settings, self._pipeline.points, self.now())
            if self._uplink:
                await self._uplink.withdraw_all(last_ms, self._advisor.own_setpoints())
            await self._workers.on_disk(self._disk.go_back, self._advisor.open_bin, last_ms)

    def _replace_pipeline(self, settings: Settings, points: Sequence[Point], now: float) -> None:
        earlier = self._pipeline.checkpoint()
        self._pipeline = self._pipeline.successor(settings, points, now)
        self._last_save = None
        self._links.set_router(self._pipeline.router)
        self._outputs.follow(settings)
        self._calendars.follow(settings)
        self.actions.follow(self._pipeline)
        self._continuity.follow(self._pipeline, earlier, now)
        if self._has_a_time.is_set():
            self._continuity.keep_up()
        if self._uplink:
            self._uplink.zones_changed()

    def _set_bundle(self, bundle: Bundle, trouble: str) -> None:
        self.bundle, self._is_on_fallback = bundle, bool(trouble)
        if trouble:
            log.error("base_model_in_use", cause=trouble)

    def _gateway_values(self) -> Values:
        return {
            **self._health.alarms(),
            "alarm_model_fallback": self._is_on_fallback,
            "site_paused": bool(self.actions.paused_by),
            "model_version": self.bundle.version,
            **self._calendars.values(),
            **self._reports.headlines,
        }
