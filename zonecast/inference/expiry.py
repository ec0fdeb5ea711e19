"""How long a value holds after its device was last heard.

Devices report on change, some every minute and some once a day, so the limit is learned from each
device's own gaps. Live readings and a history of changes both follow these rules.
"""

from dataclasses import dataclass
from math import inf

import msgspec

from zonecast.signals import PRESENCE, Signal
from zonecast.timebase import DAY_S, HOUR_S

UNWATCHED_LIMIT_S = 3 * DAY_S
SHORTEST_LIMIT_S = 2 * HOUR_S
LONGEST_LIMIT_S = 7 * DAY_S
_DUPLICATE_S = 60
REPEATS_IN_A_RHYTHM = 3
"""Fewer may be a gateway that has restarted and said everything again."""
_GAPS_ALLOWED = 5
_STRETCH = 1.5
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
    repeats_heard: int = 0

    @property
    def repeats(self) -> bool:
        """It sends values that have not changed, so its silence cannot mean "no change"."""
        return self.repeats_heard >= REPEATS_IN_A_RHYTHM

    def hear(self, time: float, is_repeat: bool = False) -> None:
        gap = time - self.last_heard
        if gap <= 0:
            return
        if gap > SHORTEST_LIMIT_S and self.repeats:
            # In a steady rhythm one long gap is an outage, so only many can stretch the limit.
            gap = min(gap, _STRETCH * self.limit() / _GAPS_ALLOWED)
        faded = self.longest_gap * 0.5 ** (gap / _HALF_LIFE_S)
        self.longest_gap = faded if faded > gap else gap
        self.last_heard = time
        if is_repeat and gap >= _DUPLICATE_S:
            self.repeats_heard += 1

    def limit(self, signal: Signal | None = None) -> float:
        """Seconds after `last_heard` for which the device's values, or one of them, still hold."""
        if not self.repeats:
            if signal in SETTLED:
                return SETTLED_LIMIT_S
            if self.last_heard - self.first_heard < DAY_S:
                return DAY_S if signal in PRESENCE else UNWATCHED_LIMIT_S
        return min(max(_GAPS_ALLOWED * self.longest_gap, SHORTEST_LIMIT_S), LONGEST_LIMIT_S)


@dataclass(frozen=True, slots=True)
class Expiry:
    """When values stop holding, given the operator's two limits."""

    silent_after_s: float | None
    """None lets each device's habit decide."""
    motion_limit_s: float

    @property
    def soonest_s(self) -> float:
        """No value lapses in a shorter silence."""
        return self.silent_after_s or SHORTEST_LIMIT_S

    def holds_for(self, silence: Silence, signal: Signal) -> float:
        """Seconds after the device was last heard."""
        return self.silent_after_s or silence.limit(signal)

    def end_of_motion(self, held: float, reported_at: float) -> float:
        """When motion that has not gone idle becomes unknown."""
        return reported_at + self.motion_limit_s if held == 1 else inf
