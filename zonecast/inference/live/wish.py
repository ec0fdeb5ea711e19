"""What a zone asks of each of its thermostats, for a gateway that writes to them itself."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

import msgspec

from zonecast.config.control import LONGEST_WAKE_UP_S
from zonecast.inference.live.moment import Decision, Moment
from zonecast.inference.live.windows import deepest_caps
from zonecast.inference.presence.sensors import Disturbance
from zonecast.inference.rules import Caps
from zonecast.inference.ticks import ZoneResult
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import BIN_S, HOUR_S


class DialReading(NamedTuple):
    """One thermostat's setpoint, as far as its reports tell. NaN is unknown."""

    own: float
    shown: float
    is_witnessed: bool
    """It has reported since the start."""
    is_guess: bool
    """`own` is its zone's, and it has never shown that itself."""


class Wish(msgspec.Struct, frozen=True, gc=False):
    """The advice as depths, so that each thermostat can start from its own setpoint."""

    reason: str
    issued_bin: int
    depths: Mapping[Signal, float]
    """For each setpoint that is in use. It is 0 where no setback is advised."""
    caps: Caps
    is_occupied: bool
    is_vacant: bool
    spare_s: float
    """From the next tick until the room is needed, or in a vacancy until its recovery starts."""
    recovery_rates: Sequence[float]

    def setpoint(self, signal: Signal, own: float, wake_up_s: float = 0) -> float:
        """What a thermostat should be sent now, if it may take so long to get a command."""
        target, depth = SETPOINTS.index(signal), self.depths.get(signal, 0)
        if wake_up_s:
            depth = min(depth, self._undone_in_time(target, wake_up_s))
        return self.caps.within(depth, -inf, inf).setbacks(own, own)[target]

    def _undone_in_time(self, target: int, wake_up_s: float) -> float:
        hours = (self.spare_s - wake_up_s) / HOUR_S
        if self.is_vacant:
            return inf if hours >= 0 else 0
        return 0 if wake_up_s > LONGEST_WAKE_UP_S else max(hours, 0) * self.recovery_rates[target]


def wish_of(result: ZoneResult, moment: Moment, decision: Decision) -> Wish:
    advice, own = decision.advice, (moment.own_from, moment.own_to)
    depths = {
        signal: abs(decision.recommended.get(signal, chosen) - chosen)
        for signal, chosen, is_used in zip(SETPOINTS, own, moment.ways, strict=True)
        if is_used
    }
    is_vacant = advice.setback_recommended and bool(decision.declared_reason)
    due_s = (result.issued_bin + result.plan.due_step) * BIN_S
    until_s = advice.empty_windows[0].resume_at / 1000 if is_vacant else due_s
    is_graded = bool(decision.recommended) and not advice.setback_recommended
    graded_reason = "a window is open" if moment.has_open_window else "likely empty for a while"
    return Wish(
        graded_reason if is_graded else advice.setback_reason,
        result.issued_bin,
        depths,
        deepest_caps(result, moment.caps),
        decision.disturbance is Disturbance.ARRIVAL,
        is_vacant,
        until_s - (result.issued_bin + 1) * BIN_S,
        result.plan.recovery_rates,
    )
