"""Keeps a link up for as long as the daemon runs."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

import structlog

from zonecast.errors import ZonecastError

FIRST_DELAY_S = 0.25
LONGEST_DELAY_S = 30.0
STEADY_AFTER_S = 30.0

log = structlog.get_logger()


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
