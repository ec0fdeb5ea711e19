"""Connects once to each device link and listens for a while, for `discover` and `check`."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from zonecast.config.model import BrokerSettings, Settings
from zonecast.errors import ZonecastError
from zonecast.gateway.links.connection import Connection, LinkError, OnMessage
from zonecast.readings import Message

_QUIET_S = 0.5
_LONGEST_RESTATEMENT_S = 60


async def listen(
    settings: Settings,
    filters: Callable[[str], Sequence[str]],
    deliver: Callable[[Message], None],
    seconds: float,
) -> dict[str, str]:
    """Return, by link, why it failed, or ""."""

    def receiver(link: str) -> OnMessage:
        return lambda topic, data, retain: deliver(Message(time.time(), topic, data, retain, link))

    attempts: dict[str, Awaitable[None]] = {
        name: _listen_to_broker(broker, filters(name), receiver(name), seconds)
        for name, broker in settings.device_brokers.items()
    }
    for name, server in settings.zwave_js.items():
        attempts[name] = _read_network(name, server.url, receiver(name))
    failures = await asyncio.gather(*map(failure, attempts.values()))
    return dict(zip(attempts, failures, strict=True))


async def failure(attempt: Awaitable[object]) -> str:
    try:
        await attempt
    except ZonecastError as error:
        return str(error)
    return ""


async def _listen_to_broker(
    broker: BrokerSettings, filters: Sequence[str], on_message: OnMessage, seconds: float
) -> None:
    retained_at = 0.0

    def receive(topic: str, payload: bytes, retain: bool) -> None:
        nonlocal retained_at
        retained_at = time.monotonic() if retain else retained_at
        on_message(topic, payload, retain)

    async with Connection(broker, receive) as connection:
        if refused := await connection.subscribe(filters):
            raise LinkError(f"{broker.address} refused a subscription to {refused[0]!r}")
        await asyncio.sleep(max(seconds, _QUIET_S) if filters else 0)
        for _ in range(int(_LONGEST_RESTATEMENT_S / _QUIET_S)):
            if time.monotonic() - retained_at > _QUIET_S:
                break
            await asyncio.sleep(_QUIET_S)  # retained messages are still coming
        if not connection.is_open:
            raise LinkError(connection.end_cause)


async def _read_network(name: str, url: str, on_message: OnMessage) -> None:
    """A Z-Wave JS server's first frame holds all that it knows."""
    from zonecast.gateway.links.zwave import ZwaveLink

    await ZwaveLink(name, url, on_message, lambda _: None).session(once=True)
