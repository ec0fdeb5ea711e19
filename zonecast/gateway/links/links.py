"""Builds a site's links from its settings, and runs or probes them."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

from zonecast.config.model import BrokerSettings, Settings, WeatherSettings, ZwaveServerSettings
from zonecast.devices.router import Router
from zonecast.errors import ZonecastError
from zonecast.gateway.links.base import Link, LinkContext, Receipt
from zonecast.gateway.links.mqtt import MqttLink
from zonecast.gateway.links.weather import WeatherLink
from zonecast.gateway.links.zwave import ZwaveLink
from zonecast.readings import LINK_TOPIC, Message

LINK_KINDS: Mapping[type, Callable[[Any, LinkContext], Link]] = {
    BrokerSettings: MqttLink,
    ZwaveServerSettings: ZwaveLink,
    WeatherSettings: WeatherLink,
}
"""The class that serves each kind of section in `Settings.links`."""


class Links:
    """Owns a site's links, and delivers all that arrives on them as Messages."""

    def __init__(
        self,
        settings: Settings,
        router: Router,
        deliver: Callable[[Message], None],
        clock: Callable[[], float],
    ) -> None:
        self._router = router
        self._router_changed = asyncio.Event()
        self._links = _build_links(settings, self._filters, deliver, clock)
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

    def send(
        self, link: str, topic: str, payload: bytes, *, retain: bool = False
    ) -> Receipt | None:
        """Send on the named link, if it is up. Nothing is queued for later."""
        return self._links[link].send(topic, payload, retain=retain)

    def _filters(self, link: str) -> Sequence[str]:
        return self._router.subscriptions(link)


async def probe_links(
    settings: Settings,
    names: Sequence[str],
    filters: Callable[[str], Sequence[str]],
    deliver: Callable[[Message], None],
    seconds: float,
) -> dict[str, str]:
    """Try the named links once, all at the same time. Return, by link, why it failed, or ""."""
    links = _build_links(settings, filters, deliver, time.time)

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
    filters: Callable[[str], Sequence[str]],
    deliver: Callable[[Message], None],
    clock: Callable[[], float],
) -> dict[str, Link]:
    def context(name: str) -> LinkContext:
        def on_message(topic: str, payload: bytes, retain: bool) -> None:
            deliver(Message(clock(), topic, payload, retain, name))

        def on_state(is_up: bool) -> None:
            on_message(LINK_TOPIC, b"up" if is_up else b"down", False)

        state_dir = settings.site.state_dir
        return LinkContext(name, partial(filters, name), on_message, on_state, clock, state_dir)

    return {
        name: LINK_KINDS[type(section)](section, context(name))
        for name, section in settings.links.items()
    }
