"""What a turn of the dial overrules for a time: control, and an open window's setback."""

from dataclasses import dataclass

from zonecast.timebase import BINS_PER_HOUR, HOUR_S

UNSEEN_CHOICE_HOLDS = 2 * BINS_PER_HOUR
"""Bins for which zonecast leaves a dial alone that was turned by someone whom no sensor sees."""
AIRING_S = 10 * 60
"""A window that is open for longer has been left open."""
LONGEST_OPEN_S = 12 * HOUR_S
"""After this, the contact may as well have died or fallen off, with someone living there."""


@dataclass(slots=True)
class DialChoice:
    """Owns how long the last turn of a zone's dial holds."""

    holds_until: int = 0
    overrules_window: bool = False

    def take_turn(self, open_bin: int, *, is_seen: bool, is_window_open: bool) -> None:
        self.overrules_window |= is_window_open
        self.holds_until = 0 if is_seen else open_bin + UNSEEN_CHOICE_HOLDS

    def take_arrival(self) -> None:
        """Once a sensor has seen the person, it can also tell when they have left."""
        self.holds_until = 0

    def allows_window_setback(self, open_s: float) -> bool:
        """Whoever turns the dial wins until the window is shut."""
        return AIRING_S <= open_s < LONGEST_OPEN_S and not self.overrules_window
