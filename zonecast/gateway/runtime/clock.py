"""The daemon's clock, and whether to believe it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, auto

from zonecast.timebase import HOUR_S

EARLIEST = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
"""zonecast is no older than this, so an earlier time means a clock that has not been set."""
SLACK_S = 60
"""A clock that steps back by less than this is simply waited for."""
LONGEST_WAIT_S = 2 * HOUR_S


class ClockState(Enum):
    """How the clock stands against the time that the site has already reached."""

    SOUND = auto()
    UNSET = auto()
    BEHIND = auto()
    """It is waited for."""
    SET_BACK = auto()
    """It is so far behind that it was wrong before, and is believed now."""


def clock_state(now: float, reached: float) -> ClockState:
    if now < EARLIEST:
        return ClockState.UNSET
    if reached - now > LONGEST_WAIT_S:
        return ClockState.SET_BACK
    return ClockState.BEHIND if reached - now > SLACK_S else ClockState.SOUND


@dataclass(frozen=True, slots=True)
class Clock:
    """The wall clock that the daemon runs on."""

    now: Callable[[], float]
    speed: float = 1.0
    """Its seconds to one real second."""


def system_clock() -> Clock:
    return Clock(time.time)


def fast_clock(start: float, speed: float) -> Clock:
    began = time.monotonic()
    return Clock(lambda: start + (time.monotonic() - began) * speed, speed)
