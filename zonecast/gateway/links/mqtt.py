"""A link to a device broker."""

import asyncio
import hashlib
import os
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
from zonecast.gateway.links.session import KeptSession, SessionConnection
from zonecast.inference.checkpoint import SavedSession
from zonecast.readings import LINK_TOPIC, LinkNotice

_QUIET_S = 0.5
_LONGEST_RESTATEMENT_S = 60

log = structlog.get_logger()


class MqttLink(Link):
    """Owns the connection to one device broker: it reconnects, and renews its subscriptions."""

    def __init__(self, broker: BrokerSettings, context: LinkContext) -> None:
        self._context = context
        self._is_daemon = context.sessions is not None
        # A broker allows a client id only once, and gives that client the session's queue.
        client_id = (broker.client_id or _client_id(context)) if self._is_daemon else None
        self._broker = broker.model_copy(update={"client_id": client_id})
        self._session = KeptSession((context.sessions or {}).get(context.name))
        self._connection: SessionConnection | None = None
        self._reports_to_check: dict[str, bytes] = {}
        self._is_up = self._must_restate = self._has_stopped = False

    @property
    def is_up(self) -> bool:
        return self._is_up

    @property
    def is_catching_up(self) -> bool:
        return bool(self._connection and self._connection.has_begun and not self._is_up)

    async def run(self) -> NoReturn:
        await keep_connected(self._context.name, self._connect, LONGEST_DEVICE_DELAY_S)

    async def restate(self) -> None:
        """Subscribing again makes the broker restate its retained values."""
        self._must_restate = True
        self._wake()

    async def probe(self, seconds: float) -> None:
        filters, retained_at = list(self._context.filters()), 0.0

        def receive(topic: str, payload: bytes, retain: bool) -> None:
            nonlocal retained_at
            if retain:
                retained_at = time.monotonic()
            self._context.on_message(topic, payload, retain)

        async with MqttConnection(self._broker, receive) as connection:
            if refused := await connection.subscribe(filters):
                raise LinkError(f"{self._broker.address} refused a subscription to {refused[0]!r}")
            await asyncio.sleep(max(seconds, _QUIET_S) if filters else 0)
            for _ in range(int(_LONGEST_RESTATEMENT_S / _QUIET_S)):
                if time.monotonic() - retained_at > _QUIET_S:
                    break
                await asyncio.sleep(_QUIET_S)  # retained messages are still coming
            if not connection.is_open:
                raise LinkError(connection.end_cause)

    def send(self, topic: str, payload: bytes, *, retain: bool = False) -> Receipt | None:
        if not (self._connection and self._connection.has_begun):
            return None
        return self._connection.publish(topic, payload, retain=retain)

    async def flush(self) -> None:
        if self._connection:
            await self._connection.flush()

    def check_retained(self, topic: str, payload: bytes) -> None:
        self._reports_to_check[topic] = payload
        self._wake()

    def stop_listening(self) -> None:
        self._has_stopped = True
        if self._connection:
            self._connection.stop_listening()

    def save(self) -> SavedSession | None:
        return self._session.save()

    async def _connect(self) -> None:
        if self._has_stopped:
            return
        await self._listen()
        # The session has subscriptions that nobody remembers, and only a new one is rid of them.
        async with SessionConnection(self._broker, self._context, self._session, lasts=False):
            self._session.filters = set()
        await self._listen()

    async def _listen(self) -> None:
        """Return only if the session cannot be used, once its queue has been read."""
        context, session = self._context, self._session
        connection = SessionConnection(self._broker, context, session, lasts=self._is_daemon)
        self._connection = connection
        try:
            async with connection:
                self._tell(await connection.end_of_gap())
                if connection.has_session and session.filters is None:
                    return
                await self._follow_filters(connection)
                self._set_up(True)
                log.info("link_up", link=context.name, address=self._broker.address)
                while True:
                    await connection.wait_for_work()
                    await self._keep_up(connection)
        finally:
            self._connection = None
            if connection.has_begun:
                self._set_up(False)

    async def _keep_up(self, connection: SessionConnection) -> None:
        if loss := await connection.find_loss():
            log.warning("messages_may_be_lost", link=self._context.name, gap=loss.value.decode())
            self._tell(loss)
        reports, self._reports_to_check = self._reports_to_check, {}
        if loss or self._must_restate:
            await self._follow_filters(connection)
        else:
            await connection.fetch_copies(reports)

    async def _follow_filters(self, connection: SessionConnection) -> None:
        self._must_restate = False
        if refused := await connection.follow(self._context.filters()):
            name = self._context.name
            log.error("subscription_refused", link=name, first=refused[0], count=len(refused))

    def _set_up(self, is_up: bool) -> None:
        self._is_up = is_up
        self._context.on_state(is_up)

    def _tell(self, notice: LinkNotice) -> None:
        self._context.on_message(LINK_TOPIC, notice.value, False)

    def _wake(self) -> None:
        if self._connection:
            self._connection.wake()


def _client_id(context: LinkContext) -> str:
    """The same at each start, and within the 23 letters and digits that all brokers take."""
    owner = f"{context.site}\n{context.name}\n{context.state_dir.resolve()}"
    return f"zonecast{hashlib.sha256(os.fsencode(owner)).hexdigest()[:14]}"
