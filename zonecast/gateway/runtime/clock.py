"""The daemon's clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

EARLIEST = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
"""zonecast is no older than this, so an earlier time means a clock that has not been set."""
SLACK_S = 60
"""A clock that steps back by less than this is simply waited for."""


@dataclass(frozen=True, slots=True)
class Clock:
    now: Callable[[], float]
    speed: float = 1.0
    """Its seconds to one real second."""


def system_clock() -> Clock:
    return Clock(time.time)


def fast_clock(start: float, speed: float) -> Clock:
    began = time.monotonic()
    return Clock(lambda: start + (time.monotonic() - began) * speed, speed)
