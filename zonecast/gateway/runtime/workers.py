"""The daemon's two threads as the event loop uses them. A tick never waits for the disk."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import ParamSpec, TypeVar

from zonecast.config.model import Settings
from zonecast.config.points import Point
from zonecast.gateway.runtime.disk_worker import DiskWorker
from zonecast.gateway.runtime.forecast_worker import ForecastWorker
from zonecast.gateway.state.learning import LoadedLearning
from zonecast.inference.ticks import Tick, TickResult
from zonecast.models.bundle import Bundle

P = ParamSpec("P")
T = TypeVar("T")

PendingLoad = asyncio.Future[LoadedLearning | None]


class Workers:
    """Owns the tick thread and the disk thread, each of which works in the order asked.

    The caller holds the site's turn for all but `on_disk`, whose result it awaits without.
    """

    def __init__(self, settings: Settings, points: Sequence[Point]) -> None:
        self.forecast = ForecastWorker(settings, points)
        self.disk = DiskWorker(settings, points)
        self._tick_thread = ThreadPoolExecutor(1, "tick")
        self._disk_thread = ThreadPoolExecutor(1, "disk")
        self._writes: deque[Future[None]] = deque()
        self._snapshot: Future[None] | None = None
        self._load: PendingLoad | None = None

    async def compute(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(self._tick_thread.submit(work, *args, **kwargs))

    def on_disk(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
        """The work takes its place in the queue now, however late its result is awaited."""
        while self._writes and self._writes[0].done():
            self._writes.popleft().result()  # a bug in a write that nobody awaited
        return asyncio.wrap_future(self._disk_thread.submit(work, *args, **kwargs))

    async def run_tick(self, tick: Tick) -> TickResult:
        if tick.closed:
            self._writes.append(self._disk_thread.submit(self.disk.store_bins, [tick.closed]))
        return await self.compute(self.forecast.run_tick, tick)

    async def snapshot(self, *, always: bool = False) -> None:
        """Hand the disk what has been learned, if that is due."""
        is_behind = self._snapshot is not None and not self._snapshot.done()
        last_bin = self.forecast.last_bin
        if self._load or (is_behind and not always):
            return
        if self.disk.wants_snapshot(last_bin, always=always):
            packed = await self.compute(self.forecast.packed)
            self._snapshot = self._disk_thread.submit(self.disk.snapshot, last_bin, packed)
            self._writes.append(self._snapshot)

    async def begin_load(
        self, settings: Settings, points: Sequence[Point], bundle: Bundle, now: Tick
    ) -> PendingLoad:
        """Forecast from memory for these points and this bundle, and ask the disk for more."""
        carried = self._tick_thread.submit(self.forecast.carry_over, settings, points, bundle)

        def load_in_its_place() -> LoadedLearning | None:
            wait([carried])  # or memory would hold two forecasters
            return self.disk.load(settings, points, bundle, now)

        load = self._load = self.on_disk(load_in_its_place)
        await asyncio.wrap_future(carried)
        return load

    async def end_load(self, load: PendingLoad) -> None:
        """Take up a load that is done, unless a later one has begun."""
        if load is self._load:
            await self.compute(self.forecast.adopt, load.result())
            self._load = None

    async def close(self) -> None:
        await self.snapshot(always=True)
        await self.on_disk(self.disk.finish)
        self._tick_thread.shutdown()
        self._disk_thread.shutdown()
