"""The daemon's life: start-up, its schedule, signals and a clean stop."""

import asyncio
import gc
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import structlog

from zonecast import __version__
from zonecast.config.model import Settings
from zonecast.config.points import Point, groups_of
from zonecast.config.site import check_secrets
from zonecast.errors import InputError
from zonecast.gateway.runtime.clock import Clock
from zonecast.gateway.runtime.site import RunningSite
from zonecast.gateway.state.folder import as_daemon, finish_replacing
from zonecast.gateway.supervision import log_bugs_of

LOOK_EVERY_S = 1.0
POLL_EVERY_S = 5.0
SAVE_EVERY_S = 50.0
HUNG_AFTER_S = 1800
RELOADED_SECTIONS = ("advice", "control", "groups", "zones", "devices", "home_assistant", "report")

Load = Callable[[], tuple[Settings, tuple[Point, ...]]]

log = structlog.get_logger()


async def run_daemon(load: Load, clock: Clock, stop: asyncio.Event | None = None) -> None:
    """Run until SIGTERM, SIGINT or `stop`. SIGHUP calls `load` again."""
    settings, points = load()
    check_secrets(settings)
    # While a tick computes in its thread, a message must not wait Python's default 5 ms a turn.
    sys.setswitchinterval(0.0005)
    with as_daemon(settings.site.state_dir):
        finish_replacing(settings.site.state_dir)
        await Daemon(RunningSite(settings, points, clock), load, stop or asyncio.Event()).run()


class Daemon:
    """Owns the process's tasks and signals, and decides when the site does what."""

    def __init__(self, site: RunningSite, load: Load, stop: asyncio.Event) -> None:
        self._site = site
        self._load = load
        self._stop = stop
        self._reload_wanted, self._round_done = asyncio.Event(), asyncio.Event()
        self._last_round = self._last_poll = self._last_save = time.monotonic()

    async def run(self) -> None:
        site, loop = self._site, asyncio.get_running_loop()
        log_bugs_of(loop)
        loop.add_signal_handler(signal.SIGHUP, self._reload_wanted.set)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._stop.set)
        log.info("starting", version=__version__, zones=len(site.zones))
        try:
            async with asyncio.TaskGroup() as tasks:
                work = tasks.create_task(self._work(), name="work")
                others = [
                    tasks.create_task(site.run_uplink(), name="uplink"),
                    tasks.create_task(site.actions.run(), name="actions"),
                    tasks.create_task(self._serve(), name="http"),
                    tasks.create_task(self._feed_watchdog(), name="watchdog"),
                ]
                _notify_systemd("READY=1")
                await self._stop.wait()
                _notify_systemd("STOPPING=1")
                await site.restore_thermostats()
                site.stop_listening()
                work.cancel()
                await site.close()
                for task in others:
                    task.cancel()
        except ExceptionGroup as failures:
            raise _first(failures) from None
        log.info("stopped")

    async def _serve(self) -> None:
        if self._site.settings.http.listen:
            from zonecast.gateway.web.server import serve

            await serve(self._site)

    async def _work(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._site.run_links(), name="links")
            tasks.create_task(self._site.run_control(), name="control")
            tasks.create_task(self._site.run_calendars(), name="calendars")
            await self._site.start()
            gc.freeze()  # what start-up made stays, and need not be scanned at every collection
            # These two wait for the disk, which ticks must not.
            tasks.create_task(self._keep_stored(), name="disk")
            tasks.create_task(self._reload_when_wanted(), name="reload")
            tasks.create_task(self._keep_headlines(), name="headlines")
            while True:
                self._round_done.set()
                await self._site.wait_for_work(LOOK_EVERY_S)
                self._last_round = time.monotonic()
                await self._site.keep_up()

    async def _keep_stored(self) -> None:
        site = self._site
        while await self._round_done.wait():
            self._round_done.clear()
            now = time.monotonic()
            is_due = now - self._last_save >= SAVE_EVERY_S
            if is_due or (site.needs_saving() and not await site.save_setbacks_alone()):
                self._last_save = now
                await site.save()
            if now - self._last_poll >= POLL_EVERY_S:
                self._last_poll = now
                await site.follow_commands()

    async def _keep_headlines(self) -> None:
        while True:
            await self._site.renew_headlines()
            await asyncio.sleep(POLL_EVERY_S)

    async def _reload_when_wanted(self) -> None:
        while await self._reload_wanted.wait():
            self._reload_wanted.clear()
            await self._reload()
            self._round_done.set()

    async def _reload(self) -> None:
        try:
            read, points = await asyncio.to_thread(self._load)
        except (InputError, OSError) as error:
            log.error("reload_refused", cause=str(error), effect="the old files stay in force")
            return
        except Exception:  # whatever a file holds, it must not end a daemon that was running
            log.exception("reload_refused", effect="the old files stay in force")
            return
        sections = {key: getattr(read, key) for key in RELOADED_SECTIONS}
        settings = self._site.settings.model_copy(update=sections).with_groups(groups_of(points))
        if others := [key for key, section in read if section != getattr(settings, key)]:
            log.warning("restart_needed", sections=others)
        await self._site.reconfigure(settings, points)
        log.info("reloaded", zones=len(self._site.zones), points=len(points))

    async def _feed_watchdog(self) -> None:
        while period_s := _watchdog_period_s():
            if time.monotonic() - self._last_round < HUNG_AFTER_S:
                _notify_systemd("WATCHDOG=1")
            await asyncio.sleep(period_s)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _notify_systemd(state: str) -> None:
    """Outside systemd this does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.setblocking(False)
            channel.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)


def _watchdog_period_s() -> float | None:
    microseconds = os.environ.get("WATCHDOG_USEC")
    return int(microseconds) / 3e6 if microseconds else None
