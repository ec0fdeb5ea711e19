"""What keeps a setback from returning too soon: a hold-off, and temperatures past their limits."""

from collections.abc import Sequence
from enum import Enum
from math import isnan

from zonecast.config.model import AdviceSettings

HOLD_OFF_S = 20 * 60

PAST_LIMIT_C = 0.5
"""A room this far past the comfort limit is not being held by its setback."""
MILDER_C = 2
"""How far above `severe_cold_c` severe cold ends."""


class HoldOff:
    """Owns the wait between the end of a zone's setback and its next."""

    def __init__(self, until: int = 0, is_due: bool = False, is_interrupted: bool = False) -> None:
        self.until = until
        self.is_due = is_due
        """A setback stands, or would but for the wait."""
        self.is_interrupted = is_interrupted
        """A fault has ended the setback, so the wait starts when the fault ends."""

    def holds(self, now: float) -> bool:
        return self.is_interrupted or now < self.until

    def follow(self, now: float, *, is_due: bool, has_fault: bool) -> None:
        """Take in a decision. Whatever would have ended a setback starts the wait again."""
        has_ended = self.is_due and not is_due
        if has_ended or (self.is_interrupted and is_due):
            self.until = int(now) + HOLD_OFF_S
        self.is_interrupted = has_fault and (has_ended or self.is_interrupted)
        self.is_due = is_due

    def excuse_start(self) -> None:
        """Sensors that are yet to be heard after a start or a reload are not at fault."""
        self.is_due = False


class Extreme(Enum):
    """A temperature that rules out a setback. The values are stored."""

    SEVERE_COLD = "severe cold"
    TOO_COLD = "too cold"
    TOO_HOT = "too hot"


def room_range(limits: AdviceSettings) -> tuple[float, float]:
    return limits.lowest_c - PAST_LIMIT_C, limits.highest_c + PAST_LIMIT_C


class Extremes:
    """Owns which temperatures rule out a zone's setback. Silence ends none of them."""

    def __init__(self, limits: AdviceSettings) -> None:
        self._limits = limits
        self.standing: dict[Extreme, int] = {}
        """Each with the number of sensors that showed it, which must all be heard to end it."""

    def judge_room(self, degrees: float, sensors: Sequence[float]) -> None:
        limits, (low, high) = self._limits, room_range(self._limits)
        self._judge(Extreme.TOO_COLD, degrees < low, degrees >= limits.lowest_c, sensors)
        self._judge(Extreme.TOO_HOT, degrees > high, degrees <= limits.highest_c, sensors)

    def judge_outdoors(self, degrees: float, sensors: Sequence[float]) -> None:
        limit = self._limits.severe_cold_c
        self._judge(Extreme.SEVERE_COLD, degrees < limit, degrees >= limit + MILDER_C, sensors)

    def _judge(
        self, extreme: Extreme, is_past: bool, is_well_within: bool, sensors: Sequence[float]
    ) -> None:
        if not (is_past or extreme in self.standing):
            return
        heard = sum(not isnan(value) for value in sensors)
        # A sensor that has left the points list will not be heard again.
        needed = min(self.standing.get(extreme, 0), len(sensors))
        if is_past:
            self.standing[extreme] = max(heard, needed)
        elif not sensors or (is_well_within and heard >= needed):
            del self.standing[extreme]
