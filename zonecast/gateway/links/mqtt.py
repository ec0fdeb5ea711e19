"""A link to a device broker."""

import asyncio
import time
from typing import NoReturn

import structlog

from zonecast.config.model import BrokerSettings
from zonecast.gateway.links.base import (
    LONGEST_DEVICE_DELAY_S,
    Link,
    LinkContext,
    LinkError,
    Receipt,
    keep_connected,
)
from zonecast.gateway.links.connection import MqttConnection

_QUIET_S = 0.5
_LONGEST_RESTATEMENT_S = 60

log = structlog.get_logger()


class MqttLink(Link):
    """Owns the connection to one device broker: it reconnects, and renews its subscriptions."""

    def __init__(self, broker: BrokerSettings, context: LinkContext) -> None:
        self._broker = broker
        self._context = context
        self._filters = list(context.filters())
        self._connection: MqttConnection | None = None

    @property
    def is_up(self) -> bool:
        return self._connection is not None

    async def run(self) -> NoReturn:
        await keep_connected(self._context.name, self._session, LONGEST_DEVICE_DELAY_S)

    async def restate(self) -> None:
        """Subscribing again makes the broker restate its retained values."""
        before, self._filters = self._filters, list(self._context.filters())
        if connection := self._connection:
            await self._subscribe(connection)
            connection.unsubscribe(sorted(set(before) - set(self._filters)))

    async def probe(self, seconds: float) -> None:
        retained_at = 0.0

        def receive(topic: str, payload: bytes, retain: bool) -> None:
            nonlocal retained_at
            if retain:
                retained_at = time.monotonic()
            self._context.on_message(topic, payload, retain)

        async with MqttConnection(self._broker, receive) as connection:
            if refused := await connection.subscribe(self._filters):
                raise LinkError(f"{self._broker.address} refused a subscription to {refused[0]!r}")
            await asyncio.sleep(max(seconds, _QUIET_S) if self._filters else 0)
            for _ in range(int(_LONGEST_RESTATEMENT_S / _QUIET_S)):
                if time.monotonic() - retained_at > _QUIET_S:
                    break
                await asyncio.sleep(_QUIET_S)  # retained messages are still coming
            if not connection.is_open:
                raise LinkError(connection.end_cause)

    def send(self, topic: str, payload: bytes, *, retain: bool = False) -> Receipt | None:
        if self._connection is None:
            return None
        return self._connection.publish(topic, payload, retain=retain)

    async def _session(self) -> None:
        context = self._context
        async with MqttConnection(self._broker, context.on_message) as connection:
            self._connection = connection
            try:
                context.on_state(True)
                await self._subscribe(connection)
                log.info("link_up", link=context.name, address=self._broker.address)
                await connection.wait_until_lost()
            finally:
                self._connection = None
                context.on_state(False)

    async def _subscribe(self, connection: MqttConnection) -> None:
        if refused := await connection.subscribe(self._filters):
            name = self._context.name
            log.error("subscription_refused", link=name, first=refused[0], count=len(refused))
