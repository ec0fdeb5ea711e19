"""Builds a site's links from its settings, and runs or probes them."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any, NoReturn

from zonecast.config.model import BrokerSettings, Settings, WeatherSettings, ZwaveServerSettings
from zonecast.devices.router import Router
from zonecast.errors import ZonecastError
from zonecast.gateway.links.base import Link, LinkContext, Receipt
from zonecast.gateway.links.mqtt import MqttLink
from zonecast.gateway.links.weather import WeatherLink
from zonecast.gateway.links.zwave import ZwaveLink
from zonecast.gateway.supervision import BugLog
from zonecast.inference.checkpoint import SavedSession
from zonecast.readings import LINK_TOPIC, LinkNotice, Message, skipped_notice

LINK_KINDS: Mapping[type, Callable[[Any, LinkContext], Link]] = {
    BrokerSettings: MqttLink,
    ZwaveServerSettings: ZwaveLink,
    WeatherSettings: WeatherLink,
}
"""The class that serves each kind of section in `Settings.links`."""
ASK_AGAIN_AFTER_S = 60
CATCH_UP_WAIT_S = 5
FLUSH_WAIT_S = 2


class Links:
    """Owns a site's links, and delivers all that arrives on them as Messages."""

    def __init__(
        self,
        settings: Settings,
        router: Router,
        deliver: Callable[[Message], None],
        clock: Callable[[], float],
        sessions: Mapping[str, SavedSession] | None = None,
        only: Collection[str] | None = None,
    ) -> None:
        """Only the daemon gives `sessions`, as last saved, and only it has brokers keep any."""
        self._router = router
        self._router_changed = asyncio.Event()
        links = _build_links(settings, self._filters, deliver, clock, sessions, self._is_list)
        self._links = {name: link for name, link in links.items() if only is None or name in only}
        self._asked_at: dict[tuple[str, str], float] = {}
        self.names = tuple(self._links)

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            for name, link in self._links.items():
                tasks.create_task(link.run(), name=f"link.{name}")
            while True:
                await self._router_changed.wait()
                self._router_changed.clear()
                # A link that fails here reconnects by itself, and then restates all the same.
                restating = [link.restate() for link in self._links.values()]
                await asyncio.gather(*restating, return_exceptions=True)

    def set_router(self, router: Router) -> None:
        """Follow a new points list, and have every link restate what it holds."""
        self._router = router
        self._router_changed.set()

    def states(self) -> Mapping[str, bool]:
        return {name: link.is_up for name, link in self._links.items()}

    async def wait_until_up(self, deadline: float) -> None:
        """A moment's wait spares a restart from withdrawing every window and reissuing it."""
        loop, links = asyncio.get_running_loop(), self._links.values()
        while not all(link.is_up for link in links):
            extra_s = CATCH_UP_WAIT_S if any(link.is_catching_up for link in links) else 0
            if loop.time() >= deadline + extra_s:
                return
            await asyncio.sleep(0.02)

    def send(
        self, link: str, topic: str, payload: bytes, *, retain: bool = False
    ) -> Receipt | None:
        """Send on the named link, if it is up. Nothing is queued for later."""
        return self._links[link].send(topic, payload, retain=retain)

    async def flush(self) -> None:
        """Return when what was sent has left, or a moment has passed."""
        with suppress(TimeoutError):
            async with asyncio.timeout(FLUSH_WAIT_S):
                await asyncio.gather(*(link.flush() for link in self._links.values()))

    def check_retained(self, report: Message) -> None:
        self._links[report.link].check_retained(report.topic, report.payload)

    def ask_for_presence(self, link: str, devices: Iterable[str]) -> None:
        """Ask those that can answer, though never often: a flapping link must not flood a mesh."""
        now = time.monotonic()
        for device in devices:
            is_due = now - self._asked_at.get((link, device), -inf) >= ASK_AGAIN_AFTER_S
            if is_due and (query := self._router.presence_query(link, device)):
                self._asked_at[link, device] = now
                self.send(link, *query)

    def stop_listening(self) -> None:
        for link in self._links.values():
            link.stop_listening()

    def save(self) -> dict[str, SavedSession]:
        return {name: saved for name, link in self._links.items() if (saved := link.save())}

    def _filters(self, link: str) -> Mapping[str, int]:
        return self._router.filters_with_qos(link)

    def _is_list(self, link: str, topic: str) -> bool:
        return self._router.is_list(link, topic)


async def probe_links(
    settings: Settings,
    names: Sequence[str],
    filters: Callable[[str], Sequence[str]],
    deliver: Callable[[Message], None],
    seconds: float,
) -> dict[str, str]:
    """Try the named links once, all at the same time. Return, by link, why it failed, or ""."""
    links = _build_links(settings, lambda name: dict.fromkeys(filters(name), 1), deliver, time.time)

    async def failure(name: str) -> str:
        try:
            await links[name].probe(seconds)
        except ZonecastError as error:
            return str(error)
        return ""

    failures = await asyncio.gather(*map(failure, names))
    return dict(zip(names, failures, strict=True))


def _build_links(
    settings: Settings,
    filters: Callable[[str], Mapping[str, int]],
    deliver: Callable[[Message], None],
    clock: Callable[[], float],
    sessions: Mapping[str, SavedSession] | None = None,
    is_list: Callable[[str, str], bool] = lambda link, topic: False,
) -> dict[str, Link]:
    bugs, site = BugLog(), settings.site

    def context(name: str) -> LinkContext:
        def on_message(topic: str, payload: bytes, retain: bool, qos: int = 0) -> None:
            try:
                deliver(Message(clock(), topic, payload, retain, name, qos))
            except Exception as error:  # noqa: BLE001 (no fault of the link, which goes on)
                bugs.report("message_failed", error, link=name, topic=topic[:200])
                if topic != LINK_TOPIC:
                    on_message(LINK_TOPIC, skipped_notice(topic), False)

        def on_state(is_up: bool) -> None:
            on_message(LINK_TOPIC, (LinkNotice.UP if is_up else LinkNotice.DOWN).value, False)

        wanted = partial(filters, name)
        return LinkContext(
            site.name,
            name,
            wanted,
            on_message,
            on_state,
            clock,
            site.state_dir,
            sessions,
            partial(is_list, name),
        )

    return {
        name: LINK_KINDS[type(section)](section, context(name))
        for name, section in settings.links.items()
    }
