"""A link to a device broker: it reconnects, and renews its subscriptions."""

from collections.abc import Callable, Iterable
from typing import NoReturn

import structlog

from zonecast.config.model import BrokerSettings
from zonecast.gateway.links.connection import Connection, OnMessage
from zonecast.gateway.links.reconnect import keep_connected

LONGEST_DELAY_S = 5.0
"""A device broker is near, and time away from it is time unknown."""

log = structlog.get_logger()


class MqttLink:
    def __init__(
        self,
        name: str,
        broker: BrokerSettings,
        filters: Iterable[str],
        on_message: OnMessage,
        on_state: Callable[[bool], None],
    ) -> None:
        """`on_state(True)` precedes a connection's first message, and `False` follows its last."""
        self.name = name
        self._broker = broker
        self._filters = list(filters)
        self._on_message = on_message
        self._on_state = on_state
        self._connection: Connection | None = None

    @property
    def is_up(self) -> bool:
        return self._connection is not None

    async def run(self) -> NoReturn:
        await keep_connected(self.name, self._session, LONGEST_DELAY_S)

    def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """Publish if the link is up. Nothing is queued for later."""
        if self._connection:
            self._connection.publish(topic, payload, retain=retain)

    async def set_filters(self, filters: Iterable[str]) -> None:
        """Subscribing again makes the broker restate its retained values."""
        before, self._filters = self._filters, list(filters)
        if connection := self._connection:
            await self._subscribe(connection)
            connection.unsubscribe(sorted(set(before) - set(self._filters)))

    async def _session(self) -> None:
        async with Connection(self._broker, self._on_message) as connection:
            self._connection = connection
            try:
                self._on_state(True)
                await self._subscribe(connection)
                log.info("link_up", link=self.name, address=self._broker.address)
                await connection.wait_until_lost()
            finally:
                self._connection = None
                self._on_state(False)

    async def _subscribe(self, connection: Connection) -> None:
        if refused := await connection.subscribe(self._filters):
            log.error("subscription_refused", link=self.name, first=refused[0], count=len(refused))
