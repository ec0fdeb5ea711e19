"""The site's time: the wall clock, for as long as the monotonic clock and the stored data agree."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum
from math import inf, isinf

import structlog

from zonecast.gateway.state.timeline import StepBack

EARLIEST = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
"""zonecast is no older than this, so an earlier time means a clock that has not been set."""
SLACK_S = 60
"""A clock that steps back by less than this is simply waited for."""
SMALL_STEP_S = 20 * 60
"""A step forward of up to this is believed at once."""
HOLD_S = 10 * 60
"""How long any other step must hold."""

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Clock:
    """The two clocks that the daemon reads."""

    now: Callable[[], float]
    monotonic: Callable[[], float]
    speed: float = 1.0
    """Their seconds to one real second."""


def system_clock() -> Clock:
    return Clock(time.time, time.monotonic)


def fast_clock(start: float, speed: float) -> Clock:
    began = time.monotonic()

    def now() -> float:
        return start + (time.monotonic() - began) * speed

    return Clock(now, now, speed)


class ClockState(Enum):
    """What the site makes of the wall clock. The values say so to the operator."""

    SOUND = ""
    DOUBTED = "The clock has jumped. Nothing is set back until it has returned or held."
    """The site runs on by the monotonic clock."""
    BEHIND = "The clock is unset or behind the stored data. Nothing is set back until it is right."
    """The site's time stands still."""


class SiteClock:
    """Owns the site's time, and whether to believe the wall clock. Only `look` changes its mind."""

    def __init__(self, clock: Clock, reached: float) -> None:
        """`reached` is the latest time in the stored state."""
        self.speed = clock.speed
        self._wall, self._monotonic = clock.now, clock.monotonic
        self._reached = max(reached, EARLIEST)
        wall, monotonic = self._read()
        self._stepped_at, self._shown_offset = monotonic, wall - monotonic
        """The wall clock's last step, and how it has stood to the monotonic clock since."""
        self._offset = inf
        """How it stood when it was last believed. Until then, no step forward is too long."""
        self._weighed: StepBack | None = None
        self.state = ClockState.SOUND
        if wall < self._reached - SLACK_S:
            self._enter(ClockState.BEHIND, wall)
        else:
            self._offset = self._shown_offset

    def now(self) -> float:
        if self.state is ClockState.SOUND:
            wall = self._wall()
            offset = wall - self._monotonic()
            if -SLACK_S <= offset - self._offset <= SMALL_STEP_S:
                self._offset = offset
                return wall
        elif self.state is ClockState.BEHIND:
            return self._reached
        return self._monotonic() + self._offset

    def look(self, reached: float) -> None:
        """Judge the wall clock again. `reached` is the latest time that the site has used."""
        wall, monotonic = self._read()
        offset = wall - monotonic
        if abs(offset - self._shown_offset) > SLACK_S:
            self._stepped_at, self._shown_offset = monotonic, offset
        if self.state is not ClockState.BEHIND:
            self._reached = max(reached, monotonic + self._offset)
        is_behind = wall < self._reached - SLACK_S
        has_held = monotonic - self._stepped_at >= HOLD_S
        if not is_behind and (offset - self._offset <= SMALL_STEP_S or has_held):
            self._offset = offset
            self._enter(ClockState.SOUND, wall)
        elif self.state is ClockState.SOUND:
            self._stepped_at, self._shown_offset = monotonic, offset
            self._enter(ClockState.DOUBTED, wall)
        elif is_behind and has_held:
            self._enter(ClockState.BEHIND, wall)

    def step_to_weigh(self) -> StepBack | None:
        """A step back that the stored data may bear out, unless it was asked about already."""
        landed = self._stepped_at + self._shown_offset
        has_held = self._monotonic() - self._stepped_at >= HOLD_S
        at_start = isinf(self._offset)
        if self.state is not ClockState.BEHIND or not (has_held or at_start):
            return None
        step = StepBack(self._reached, landed, at_start, has_held)
        if step == self._weighed or not EARLIEST <= landed < self._reached:
            return None
        self._weighed = step
        return step

    def go_back(self) -> None:
        """Believe the step that was weighed: it was the time before it that was wrong."""
        self._offset, self.state = self._shown_offset, ClockState.SOUND
        log.warning("clock_set_back", by_s=round(self._reached - self.now()))

    def _enter(self, state: ClockState, wall: float) -> None:
        if state is not self.state:
            self.state = state
            report = log.info if state is ClockState.SOUND else log.warning
            report(f"clock_{state.name.lower()}", ahead_s=round(wall - self._reached))

    def _read(self) -> tuple[float, float]:
        """Both clocks at one moment, which a pause of the process must not come between."""
        while True:
            before, wall, after = self._monotonic(), self._wall(), self._monotonic()
            if after - before < self.speed:
                return wall, after
