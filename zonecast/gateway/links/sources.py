"""Owns the links that devices speak on, and delivers all that arrives as Messages."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from typing import NoReturn, Protocol

import structlog

from zonecast.config.model import BrokerSettings, Settings
from zonecast.devices.router import Router
from zonecast.gateway.links.mqtt import MqttLink
from zonecast.readings import LINK_TOPIC, MAIN_LINK, WEATHER_LINK, Message

log = structlog.get_logger()


class _Link(Protocol):
    @property
    def is_up(self) -> bool: ...

    async def run(self) -> NoReturn: ...


class Sources:
    def __init__(
        self,
        settings: Settings,
        router: Router,
        deliver: Callable[[Message], None],
        clock: Callable[[], float],
    ) -> None:
        self._router = router
        self._deliver = deliver
        self._clock = clock
        self._reloaded = asyncio.Event()
        self._brokers = {
            name: self._broker_link(name, broker)
            for name, broker in settings.device_brokers.items()
        }
        self.main = self._brokers[MAIN_LINK]
        self._servers = {}
        # aiohttp is slow to import and large, and many sites need neither of these.
        for name, server in settings.zwave_js.items():
            from zonecast.gateway.links.zwave import ZwaveLink

            on_state = partial(self._server_changed, name)
            self._servers[name] = ZwaveLink(name, server.url, self._receiver(name), on_state)
        self.links: dict[str, _Link] = {**self._brokers, **self._servers}
        if settings.weather.open_meteo:
            from zonecast.gateway.links.weather import WeatherLink

            name = WEATHER_LINK
            on_state = partial(self._state_changed, name)
            self.links[name] = WeatherLink(settings, self._receiver(name), on_state, clock)

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            for name, link in self.links.items():
                tasks.create_task(link.run(), name=f"link.{name}")
            while True:
                await self._reloaded.wait()
                self._reloaded.clear()
                await self._renew()

    def set_router(self, router: Router) -> None:
        """Follow a new points list, and have every link restate what it holds."""
        self._router = router
        self._reloaded.set()

    def states(self) -> Mapping[str, bool]:
        return {name: link.is_up for name, link in self.links.items()}

    async def _renew(self) -> None:
        # A link that fails here reconnects by itself, and then restates all the same.
        await asyncio.gather(
            *(link.set_filters(self._router.subscriptions(n)) for n, link in self._brokers.items()),
            *(server.ask_for_state() for server in self._servers.values()),
            return_exceptions=True,
        )

    def _broker_link(self, name: str, broker: BrokerSettings) -> MqttLink:
        on_state = partial(self._state_changed, name)
        filters = self._router.subscriptions(name)
        return MqttLink(name, broker, filters, self._receiver(name), on_state)

    def _receiver(self, link: str) -> Callable[[str, bytes, bool], None]:
        deliver, clock = self._deliver, self._clock

        def receive(topic: str, payload: bytes, retain: bool) -> None:
            deliver(Message(clock(), topic, payload, retain, link))

        return receive

    def _server_changed(self, link: str, is_up: bool) -> None:
        if is_up:
            log.info("link_up", link=link)
        self._state_changed(link, is_up)

    def _state_changed(self, link: str, is_up: bool) -> None:
        self._deliver(Message(self._clock(), LINK_TOPIC, b"up" if is_up else b"down", link=link))
