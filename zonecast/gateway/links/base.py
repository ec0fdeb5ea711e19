"""What every kind of link has in common: its protocol, its error and its way of reconnecting."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Protocol

import structlog

from zonecast.errors import ZonecastError
from zonecast.inference.checkpoint import SavedSession

ANSWER_TIMEOUT_S = 15
FIRST_DELAY_S = 0.25
LONGEST_DELAY_S = 30.0
LONGEST_DEVICE_DELAY_S = 5.0
"""A device's broker or server is near, and time away from it is time unknown."""
STEADY_AFTER_S = 30.0

Receipt = Awaitable[int | None]
"""A broker's reason code for what was sent, or None if the link ended first."""

log = structlog.get_logger()


class _OnMessage(Protocol):
    def __call__(self, topic: str, payload: bytes, retain: bool, qos: int = 0, /) -> None: ...


class LinkError(ZonecastError):
    """A connection could not be made, or has ended. The message holds no secret."""


@dataclass(frozen=True, slots=True)
class LinkContext:
    """What the site gives a link, besides the link's own section of the settings."""

    site: str
    name: str
    filters: Callable[[], Mapping[str, int]]
    """The topics that are wanted now, each with its QoS."""
    on_message: _OnMessage
    on_state: Callable[[bool], None]
    """Whether the link is up. All else that it says of itself is a message on `LINK_TOPIC`."""
    clock: Callable[[], float]
    state_dir: Path
    sessions: Mapping[str, SavedSession] | None = None
    """As they were saved, by link. None for a command, which must leave the daemon's alone."""
    is_list: Callable[[str], bool] = lambda topic: False
    """Whether a topic's messages are needed however large they are."""


class Link(Protocol):
    """One connection that readings arrive on. Creating it opens nothing."""

    @property
    def is_up(self) -> bool: ...

    @property
    def is_catching_up(self) -> bool:
        """It is connected, and will be up once it has read what was kept for it."""
        return False

    async def run(self) -> NoReturn:
        """Stay connected, and pass on what arrives, until cancelled."""

    async def restate(self) -> None:
        """Follow the context's filters, and have the other end say again what it holds."""

    async def probe(self, seconds: float) -> None:
        """Instead of running: connect once and pass on what is heard, or raise `LinkError`.

        A link that has heard all there is need not wait for `seconds`. No state is reported.
        """

    def send(self, topic: str, payload: bytes, *, retain: bool = False) -> Receipt | None:
        """Send if the link is up, and queue nothing. One that never can raises `LinkError`."""

    async def flush(self) -> None:
        """Return when all that was sent has been handed to the other end."""

    def check_retained(self, topic: str, payload: bytes) -> None:
        """Pass this report on once more, as retained, if the other end has retained it."""

    def stop_listening(self) -> None:
        """Leave all further messages with the other end, if that can keep them."""

    def save(self) -> SavedSession | None:
        """What it takes to go on from the last message that was passed on."""
        return None


async def keep_connected(
    link: str, session: Callable[[], Awaitable[object]], longest_delay_s: float = LONGEST_DELAY_S
) -> NoReturn:
    """Run `session` again whenever it ends, after a growing, jittered delay.

    A connection that lasts only a moment does not reset the delay, and a cause that repeats is
    logged once, so an outage of days floods neither the server nor the log.
    """
    delay, last_cause = FIRST_DELAY_S, ""
    while True:
        started, cause, fault = time.monotonic(), "the connection ended", None
        try:
            await session()
        except (ZonecastError, OSError) as error:
            cause = str(error) or type(error).__name__
        except Exception as error:  # noqa: BLE001 (the link's one supervisor)
            cause, fault = repr(error), error
        if time.monotonic() - started > STEADY_AFTER_S:
            delay, last_cause = FIRST_DELAY_S, ""
        if cause != last_cause:
            log.warning("link_down", link=link, cause=cause, exc_info=fault)
        last_cause = cause
        await asyncio.sleep(delay * random.uniform(0.5, 1))
        delay = min(delay * 2, longest_delay_s)
