"""The daemon's life: start-up, its schedule, signals and a clean stop."""

import asyncio
import gc
import signal
import sys
import time
from collections.abc import Callable
from typing import NoReturn

import structlog

from zonecast import __version__
from zonecast.config.model import Settings
from zonecast.config.points import Point
from zonecast.config.site import check_secrets
from zonecast.errors import InputError
from zonecast.gateway.runtime import systemd
from zonecast.gateway.runtime.clock import EARLIEST, SLACK_S, Clock
from zonecast.gateway.runtime.live_view import LiveView
from zonecast.gateway.runtime.site import RunningSite
from zonecast.gateway.state.locks import exclusively
from zonecast.timebase import HOUR_S

LOOK_EVERY_S = 1.0
POLL_EVERY_S = 5.0
SAVE_EVERY_S = 50.0
LINK_WAIT_S = 1.0
LONGEST_WAIT_FOR_CLOCK_S = 2 * HOUR_S
"""A clock that is further behind was wrong before, and is believed now."""
HUNG_AFTER_S = 1800
RELOADED_SECTIONS = ("advice", "zones", "devices", "home_assistant")

Load = Callable[[], tuple[Settings, tuple[Point, ...]]]

log = structlog.get_logger()


async def run_daemon(load: Load, clock: Clock, stop: asyncio.Event | None = None) -> None:
    """Run until SIGTERM, SIGINT or `stop`. SIGHUP calls `load` again."""
    settings, points = load()
    check_secrets(settings)
    # While a tick computes in its thread, a message must not wait Python's default 5 ms a turn.
    sys.setswitchinterval(0.0005)
    with exclusively(settings.site.state_dir, "daemon"):
        await Daemon(RunningSite(settings, points, clock), load, stop or asyncio.Event()).run()


class Daemon:
    def __init__(self, site: RunningSite, load: Load, stop: asyncio.Event) -> None:
        self._site = site
        self._view = LiveView(site)
        self._load = load
        self._stop = stop
        self._clock_is_sound = asyncio.Event()
        self._reload_wanted = False
        self._last_round = self._last_poll = self._last_save = time.monotonic()
        if site.engine.settings.thingsboard:
            from zonecast.gateway.thingsboard.uplink import Uplink

            site.uplink = Uplink(site.engine.settings, self._view, site.models)
            site.set_overrides(site.uplink.overrides)

    async def run(self) -> None:
        site, loop = self._site, asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, self._want_reload)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._stop.set)
        log.info("starting", version=__version__, zones=len(site.engine.zones))
        try:
            async with asyncio.TaskGroup() as tasks:
                work = tasks.create_task(self._work(), name="work")
                others = [
                    tasks.create_task(self._deliver(), name="uplink"),
                    tasks.create_task(self._serve(), name="http"),
                    tasks.create_task(self._feed_watchdog(), name="watchdog"),
                ]
                systemd.notify("READY=1")
                await self._stop.wait()
                systemd.notify("STOPPING=1")
                site.stop_listening()
                work.cancel()
                await site.close()
                for task in others:
                    task.cancel()
        except ExceptionGroup as failures:
            raise _first(failures) from None
        log.info("stopped")

    async def _deliver(self) -> None:
        await self._clock_is_sound.wait()
        if self._site.uplink:
            await self._site.uplink.run()

    async def _serve(self) -> None:
        if self._view.settings.http.listen:
            from zonecast.gateway.web.server import serve

            await serve(self._view)

    async def _work(self) -> None:
        site = self._site
        async with asyncio.TaskGroup() as tasks:
            async with site.busy:
                await self._wait_for_clock()
                site.engine.advance(site.clock.now())
                tasks.create_task(site.links.run(), name="links")
                self._clock_is_sound.set()
                await site.recall()
                await self._wait_for_links()
                await site.work_off(reissue=True)
            gc.freeze()  # what start-up made stays, and need not be scanned at every collection
            await self._keep_schedule()

    async def _keep_schedule(self) -> NoReturn:
        site, loop = self._site, asyncio.get_running_loop()
        while True:
            to_tick = (site.engine.bin_end - site.clock.now()) / site.clock.speed
            timer = loop.call_later(min(to_tick, LOOK_EVERY_S), site.woken.set)
            await site.woken.wait()
            site.woken.clear()
            timer.cancel()
            async with site.busy:
                await self._round()

    async def _round(self) -> None:
        site = self._site
        self._last_round = real_now = time.monotonic()
        now = site.clock.now()
        if self._was_set_back(now):
            await site.work_off()
            site.replace_engine(site.engine.settings, site.points, now)
            await site.relearn()
        site.engine.advance(now)
        await site.work_off()
        if self._reload_wanted:
            await self._reload()
        if real_now - self._last_poll >= POLL_EVERY_S:
            self._last_poll = real_now
            await self._follow_commands()
        if real_now - self._last_save >= SAVE_EVERY_S or site.has_unsaved_setback():
            self._last_save = real_now
            await site.save()

    async def _wait_for_clock(self) -> None:
        site, logged = self._site, False
        while (now := site.clock.now()) < max(site.engine.now - SLACK_S, EARLIEST):
            if self._was_set_back(now):
                site.replace_engine(site.engine.settings, site.points, now)
                return
            if not logged:
                logged = True
                log.warning("waiting_for_clock", behind_s=round(site.engine.now - now))
            self._last_round = time.monotonic()
            await asyncio.sleep(LOOK_EVERY_S)

    def _was_set_back(self, now: float) -> bool:
        behind_s = self._site.engine.now - now
        if set_back := now >= EARLIEST and behind_s > LONGEST_WAIT_FOR_CLOCK_S:
            log.warning("clock_set_back", by_s=round(behind_s))
        return set_back

    async def _wait_for_links(self) -> None:
        """A moment's wait spares a restart from withdrawing every window and reissuing it."""
        deadline = self._last_round + LINK_WAIT_S
        while not all(self._site.links.states().values()) and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def _follow_commands(self) -> None:
        """Take up what `rollback`, `import` or `forget` has done meanwhile."""
        site = self._site
        if site.models.changed():
            await site.change_bundle(*await site.in_thread(site.models.active))
        elif await site.in_thread(site.keeper.was_changed):
            log.info("learning_reloaded")
            await site.relearn()

    def _want_reload(self) -> None:
        self._reload_wanted = True
        self._site.woken.set()

    async def _reload(self) -> None:
        self._reload_wanted = False
        site, current = self._site, self._site.engine.settings
        try:
            read, points = await site.in_thread(self._load)
        except (InputError, OSError) as error:
            log.error("reload_refused", cause=str(error), effect="the old files stay in force")
            return
        settings = current.model_copy(update={key: getattr(read, key) for key in RELOADED_SECTIONS})
        if others := [key for key, section in read if section != getattr(settings, key)]:
            log.warning("restart_needed", sections=others)
        await site.work_off()
        site.replace_engine(settings, points, site.engine.now)
        await site.relearn()
        log.info("reloaded", zones=len(site.engine.zones), points=len(points))

    async def _feed_watchdog(self) -> None:
        while period_s := systemd.watchdog_period_s():
            if time.monotonic() - self._last_round < HUNG_AFTER_S:
                systemd.notify("WATCHDOG=1")
            await asyncio.sleep(period_s)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
