"""What keeps a setback from returning too soon: a hold-off, and temperatures past their limits."""

from collections.abc import Mapping, Sequence
from enum import Enum
from math import isnan
from typing import Self

import msgspec

from zonecast.inference.checkpoint import SavedZone
from zonecast.inference.presence.evidence import UNSEEN_S
from zonecast.inference.rules import Caps
from zonecast.timebase import BIN_S

HOLD_OFF_S = 20 * 60

PAST_LIMIT_C = 0.5
"""A room this far past the comfort limit is not being held by its setback."""
MILDER_C = 1
"""Severe cold ends further than this above `severe_cold_c`."""


class HoldOff(msgspec.Struct, gc=False):
    """Owns the wait between the end of a zone's setback and its next. Stored by position."""

    until: int = 0
    is_due: bool = False
    """A setback stands, or would but for the wait."""
    is_interrupted: bool = False
    """A fault has ended the setback, so the wait starts when the fault ends."""
    cut_at: int = 0
    is_excused: bool = False
    """A link was cut at `cut_at`. One brief cut that hides nothing is no reason to wait."""

    def holds(self, now: float) -> bool:
        return not self._excuses(now) and (self.is_interrupted or now < self.until)

    def follow(self, now: float, *, is_due: bool, has_fault: bool, is_cut_off: bool) -> None:
        """Take in a decision. Whatever would have ended a setback starts the wait again."""
        has_ended = self.is_due and not is_due
        if has_ended and is_cut_off and now >= max(self.until, self.cut_at + HOLD_OFF_S):
            self.cut_at, self.is_excused = int(now), True
        if is_due and self._excuses(now):
            self.until = 0
        elif has_ended or (self.is_interrupted and is_due):
            self.until = int(now) + HOLD_OFF_S
        self.is_interrupted = has_fault and (has_ended or self.is_interrupted)
        self.is_excused &= is_cut_off and not is_due
        self.is_due = is_due

    def _excuses(self, now: float) -> bool:
        return self.is_excused and now - self.cut_at <= UNSEEN_S


class HoldOffs(msgspec.Struct, gc=False):
    """An empty window's setback has a wait of its own, since it also ends in due course."""

    graded: HoldOff = msgspec.field(default_factory=HoldOff)
    window: HoldOff = msgspec.field(default_factory=HoldOff)

    @classmethod
    def loaded(cls, saved: SavedZone, open_bin: int) -> Self:
        both = HoldOff(*saved.graded_hold_off), HoldOff(*saved.hold_off)
        for each in both:  # the clock may have gone back
            each.until = min(each.until, (open_bin + 1) * BIN_S + HOLD_OFF_S)
        return cls(*both)

    def follow(
        self, now: float, is_due: bool, is_window_due: bool, *, has_fault: bool, is_cut_off: bool
    ) -> None:
        self.graded.follow(now, is_due=is_due, has_fault=has_fault, is_cut_off=is_cut_off)
        self.window.follow(now, is_due=is_window_due, has_fault=has_fault, is_cut_off=is_cut_off)

    def excuse_start(self) -> None:
        """Sensors that are yet to be heard after a start or a reload are not at fault."""
        self.graded.is_due = self.window.is_due = False


class Extreme(Enum):
    """A temperature that rules out a setback. The values are stored."""

    SEVERE_COLD = "severe cold"
    TOO_COLD = "too cold"
    TOO_HOT = "too hot"


def room_range(caps: Caps) -> tuple[float, float]:
    return caps.lowest_c - PAST_LIMIT_C, caps.highest_c + PAST_LIMIT_C


class Extremes:
    """Owns which temperatures rule out a zone's setback. Silence ends none of them."""

    def __init__(self) -> None:
        self.standing: dict[Extreme, int] = {}
        """Each with the number of sensors that showed it, which must all be heard to end it."""

    def saved(self) -> dict[str, int]:
        return {extreme.value: count for extreme, count in self.standing.items()}

    def load(self, saved: Mapping[str, int]) -> None:
        self.standing = {Extreme(name): count for name, count in saved.items()}

    def judge_room(self, degrees: float, sensors: Sequence[float], caps: Caps) -> None:
        low, high = room_range(caps)
        self._judge(Extreme.TOO_COLD, degrees < low, degrees >= caps.lowest_c, sensors)
        self._judge(Extreme.TOO_HOT, degrees > high, degrees <= caps.highest_c, sensors)

    def judge_outdoors(self, degrees: float, sensors: Sequence[float], limit: float) -> None:
        self._judge(Extreme.SEVERE_COLD, degrees < limit, degrees > limit + MILDER_C, sensors)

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
