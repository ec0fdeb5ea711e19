"""How long a value holds after its device was last heard.

Devices report on change, some every minute and some once a day, so the limit is learned from each
device's own gaps.
"""

import msgspec

from zonecast.signals import Signal
from zonecast.timebase import DAY_S, HOUR_S

UNWATCHED_LIMIT_S = 3 * DAY_S
SHORTEST_LIMIT_S = 2 * HOUR_S
LONGEST_LIMIT_S = 7 * DAY_S
_GAPS_ALLOWED = 5
_HALF_LIFE_S = 14 * DAY_S

SETTLED = frozenset(
    (
        Signal.HEAT_SETPOINT,
        Signal.COOL_SETPOINT,
        Signal.MODE,
        Signal.WINDOW_OPEN,
        Signal.DOOR_OPEN,
        Signal.BATTERY,
    )
)
"""Signals that may rightly stay unchanged for weeks."""
SETTLED_LIMIT_S = 60 * DAY_S


class Silence(msgspec.Struct, gc=False):
    """One device's habit of reporting."""

    first_heard: float
    last_heard: float
    longest_gap: float = 0.0
    repeats: bool = False
    """It sends values that have not changed, so its silence cannot mean "no change"."""
    overshot: bool = False
    """Its last gap was past the limit."""

    def hear(self, time: float) -> None:
        gap = time - self.last_heard
        if gap <= 0:
            return
        overshot = gap > SHORTEST_LIMIT_S and gap > self.limit()
        # One long gap of a device that keeps a rhythm was an outage; two are its new rhythm.
        if not (overshot and self.repeats and not self.overshot):
            self.longest_gap = max(gap, self.longest_gap * 0.5 ** (gap / _HALF_LIFE_S))
        self.overshot = overshot
        self.last_heard = time

    def limit(self, signal: Signal | None = None) -> float:
        """Seconds after `last_heard` for which the device's values, or one of them, still hold."""
        if self.last_heard - self.first_heard < DAY_S:
            learned = float(UNWATCHED_LIMIT_S)
        else:
            learned = min(max(_GAPS_ALLOWED * self.longest_gap, SHORTEST_LIMIT_S), LONGEST_LIMIT_S)
        return SETTLED_LIMIT_S if signal in SETTLED and not self.repeats else learned
