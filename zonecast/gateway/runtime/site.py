"""The running site: the engine on the event loop, the keeper in its thread, and their outputs."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, ParamSpec, TypeVar

import structlog

from zonecast.config.model import Settings, ZoneSettings
from zonecast.config.points import Point
from zonecast.gateway.links.links import Links
from zonecast.gateway.outputs.home_assistant import announcements
from zonecast.gateway.outputs.local_broker import Retained, removals, zone_message
from zonecast.gateway.runtime.clock import EARLIEST, Clock
from zonecast.gateway.runtime.pipeline import Pipeline, Tick
from zonecast.gateway.runtime.tick_worker import TickWorker
from zonecast.gateway.state.model_store import ModelStore
from zonecast.inference.live.zone import ZoneAdvisor
from zonecast.inference.publication import Publication, PublicationKind
from zonecast.inference.reports import Values
from zonecast.models.bundle import Bundle
from zonecast.readings import LINK_TOPIC, MAIN_LINK, Message

if TYPE_CHECKING:
    from zonecast.gateway.thingsboard.uplink import Uplink

P = ParamSpec("P")
T = TypeVar("T")

ZONES_PER_TURN = 4
"""Zones published between two looks at the links."""

log = structlog.get_logger()


class RunningSite:
    """Ticks, and changes of settings or model, take turns under `busy`."""

    def __init__(self, settings: Settings, points: Sequence[Point], clock: Clock) -> None:
        self.clock = clock
        self.points = points
        self.models = ModelStore(settings)
        self.bundle, self.model_trouble = self.models.active()
        _log_fallback(self.model_trouble)
        self.keeper = TickWorker(settings, points)
        self.uplink: Uplink | None = None
        self.busy = asyncio.Lock()
        self.woken = asyncio.Event()
        self.ticks = self.revision = 0
        self.last_tick_at = 0.0
        self._thread = ThreadPoolExecutor(1, "keeper")
        self._due: deque[Tick] = deque()
        self._overrides: Mapping[str, ZoneSettings] = {}
        self._journalled_devices = 0
        self._saved_setbacks: list[bool] = []
        self._must_restate = self._stopped = False
        saved = self.keeper.read_checkpoint()
        start = saved.core.saved_at if saved else max(clock.now(), EARLIEST)
        self.engine = Pipeline(settings, points, start, self.publish, self._on_tick, saved)
        self.links = Links(settings, self.engine.router, self._deliver, clock.now)
        for link in self.links.names:
            self.engine.core.windows.set_link(link, False, start)

    def zone(self, name: str) -> ZoneAdvisor:
        return self.engine.core.zone(name)

    def set_overrides(self, overrides: Mapping[str, ZoneSettings]) -> None:
        self._overrides = {**self._overrides, **overrides}
        self.engine.set_overrides(self._overrides, overrides)

    def site_values(self) -> Values:
        self._note_facts()
        return self.engine.core.site_values()

    def publish(self, publication: Publication) -> None:
        if self.uplink:
            self.uplink.submit([publication])
        if publication.zone and publication.kind is not PublicationKind.READINGS:
            self._retain([self._message(self.zone(publication.zone), publication.forecast)])
        self.revision += 1

    async def in_thread(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, partial(work, *args, **kwargs))

    async def recall(self) -> None:
        """Load what has been learned, for the points list and bundle now in force."""
        engine = self.engine
        now_bin, sensed = engine.core.windows.open_bin, engine.core.sensed()
        await self.in_thread(
            self.keeper.recall, engine.settings, self.points, self.bundle, sensed, now_bin
        )

    async def work_off(self, *, reissue: bool = False) -> None:
        """Run the ticks that are due. With `reissue`, forecast again even if none is."""
        if self._must_restate:
            self._must_restate = False
            await self._restate()
        if reissue:
            now = self.engine.advance(self.clock.now())
            self._due = self._due or deque([Tick(now)])
        while self._due:
            await self._next_tick()

    def has_unsaved_setback(self) -> bool:
        """Whether one has begun or ended: a restart must know its echo, or who ended it."""
        return self._setbacks() != self._saved_setbacks

    async def save(self) -> None:
        """Save the open bin: the devices that changed, or all once the changes outweigh them."""
        outgrown = self._journalled_devices >= len(self.engine.core.windows.devices)
        is_whole = outgrown or self.keeper.needs_whole_checkpoint
        checkpoint = self.engine.checkpoint(changed_only=not is_whole)
        self._journalled_devices += len(checkpoint.core.devices) + len(checkpoint.core.zones)
        if is_whole:
            self._journalled_devices = 0
        self._saved_setbacks = self._setbacks()
        closed = [tick.closed for tick in self._due if tick.closed]
        await self.in_thread(self.keeper.save, checkpoint, closed, is_whole=is_whole)

    async def relearn(self) -> None:
        await self.recall()
        await self.work_off(reissue=True)

    async def change_bundle(self, bundle: Bundle, trouble: str) -> None:
        await self.work_off()
        await self.in_thread(self.keeper.snapshot, always=True)
        self.bundle, self.model_trouble = bundle, trouble
        _log_fallback(trouble)
        await self.relearn()

    def replace_engine(self, settings: Settings, points: Sequence[Point], now: float) -> None:
        """Go on with other settings or points, or from an earlier time. No tick may be due."""
        old = self.engine
        saved = old.checkpoint(changed_only=False)
        self.engine = Pipeline(settings, points, now, self.publish, self._on_tick, saved)
        self.engine.traffic, self.points = old.traffic, points
        self.engine.set_overrides(self._overrides, self.engine.zones)
        if now >= old.now:
            self.engine.core.inherit_advice(old.core)
        self.keeper.needs_whole_checkpoint = self._must_restate = True
        self.links.set_router(self.engine.router)
        self._retain(removals(old.settings, sorted(set(old.zones) - set(self.engine.zones))))
        if self.uplink:
            self.uplink.zones_changed()

    def stop_listening(self) -> None:
        """The links are about to close, which is no reason to withdraw advice."""
        if self.ticks:
            self.engine.advance(self.clock.now())
        self._stopped = True

    async def close(self) -> None:
        self.keeper.needs_whole_checkpoint = True  # the stop may have cut a save short
        await self.save()
        if self.uplink:
            await self.uplink.close()
        await self.in_thread(self.keeper.snapshot, always=True)
        await self.in_thread(self.keeper.close)
        self._thread.shutdown()

    def _deliver(self, message: Message) -> None:
        if self._stopped:
            return
        self.engine.receive(message)
        if message.topic == LINK_TOPIC and message.link == MAIN_LINK:
            self._must_restate = message.payload == b"up"
            self.woken.set()

    def _on_tick(self, tick: Tick) -> None:
        self._due.append(tick)
        self.woken.set()

    async def _next_tick(self) -> None:
        engine, keeper, tick = self.engine, self.keeper, self._due[0]
        report = await self.in_thread(keeper.report, tick, engine.rules, engine.core.sensed())
        self._due.popleft()  # only now, so that a stop meanwhile still saves its bin
        self._note_facts()
        for zone, _ in enumerate(engine.core.adopt(report, tick.issued_at), 1):
            if zone % ZONES_PER_TURN == 0:
                await asyncio.sleep(0)
        self.ticks += 1
        self.last_tick_at = tick.issued_at
        if not self._due:
            await self.save()
        await self.in_thread(keeper.snapshot)

    async def _restate(self) -> None:
        """A broker that has restarted may have lost its retained messages."""
        settings = self.engine.settings
        for zone in self.engine.core.zones:
            self._retain(announcements(settings, [zone.name]))
            if zone.advice:
                self._retain([self._message(zone)])
                await asyncio.sleep(0)

    def _setbacks(self) -> list[bool]:
        return [zone.memory.set_back for zone in self.engine.core.zones]

    def _message(self, zone: ZoneAdvisor, forecast: bytes | None = None) -> Retained:
        return zone_message(self.engine.settings.site.name, zone.status(forecast))

    def _retain(self, messages: Iterable[Retained]) -> None:
        for topic, payload in messages:
            self.links.send(MAIN_LINK, topic, payload, retain=True)

    def _note_facts(self) -> None:
        storage = (self.keeper.cannot_write, self.keeper.set_aside)
        self.engine.core.site_facts |= {
            "alarm_model_fallback": bool(self.model_trouble),
            "alarm_storage": any(storage) or bool(self.uplink and self.uplink.storage_trouble),
            "model_version": self.bundle.version,
        }


def _log_fallback(trouble: str) -> None:
    if trouble:
        log.error("base_model_in_use", cause=trouble)
