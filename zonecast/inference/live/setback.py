"""The one owner of "this zone is set back": what was advised, and what each thermostat shows."""

from collections.abc import Mapping
from enum import Enum, auto
from math import isnan

import msgspec

from zonecast.inference.presence.evidence import SAME_SETPOINT_C, is_turn
from zonecast.signals import Signal
from zonecast.timebase import HOUR_S, VALID_S

ROUNDED_SETPOINT_C = 0.3
"""A thermostat rounds what it is sent to a whole °F or half a °C."""
WHOLE_DEGREE_C = 0.5
"""One that shows a whole °C may have rounded further."""

ECHO_S = VALID_S + 2 * HOUR_S
"""How long after its last issue a setback may still come back: a sleeping valve is slow."""


class Stage(Enum):
    """Where a zone's advice stands. The values are stored."""

    IDLE = "idle"
    SET_BACK = "set back"
    RECOVERING = "recovering"
    """Still in an empty window, but warming up or cooling down for its end."""


class Phase(Enum):
    """Where one thermostat's setpoint stands. The values are stored."""

    IDLE = "idle"
    REQUESTED = "requested"
    """A setback is advised, and the thermostat still shows the occupant's own value."""
    CONFIRMED = "confirmed"
    """A setback is advised, and the thermostat shows it."""
    RESTORING = "restoring"
    """None is advised any more, and the thermostat still shows it."""
    OVERRIDDEN = "overridden"
    """The dial was moved elsewhere during a setback, and none has been advised since."""


class Trigger(Enum):
    """What moves a thermostat's setpoint from one phase to the next."""

    ADVISED = auto()
    ENDED = auto()
    SETBACK_SHOWN = auto()
    OWN_SHOWN = auto()
    TURNED = auto()


# Only SETBACK_SHOWN leads into the phases in which a setback is applied, and only another report
# from the thermostat leads out of them: advice alone never changes what it is taken to show.
# A pair that is not listed leaves the phase as it is.
NEXT = {
    (Phase.IDLE, Trigger.ADVISED): Phase.REQUESTED,
    (Phase.IDLE, Trigger.SETBACK_SHOWN): Phase.RESTORING,
    (Phase.REQUESTED, Trigger.ENDED): Phase.IDLE,
    (Phase.REQUESTED, Trigger.SETBACK_SHOWN): Phase.CONFIRMED,
    (Phase.REQUESTED, Trigger.TURNED): Phase.OVERRIDDEN,
    (Phase.CONFIRMED, Trigger.ENDED): Phase.RESTORING,
    (Phase.CONFIRMED, Trigger.OWN_SHOWN): Phase.REQUESTED,
    (Phase.CONFIRMED, Trigger.TURNED): Phase.OVERRIDDEN,
    (Phase.RESTORING, Trigger.ADVISED): Phase.CONFIRMED,
    (Phase.RESTORING, Trigger.OWN_SHOWN): Phase.IDLE,
    (Phase.RESTORING, Trigger.TURNED): Phase.OVERRIDDEN,
    (Phase.OVERRIDDEN, Trigger.ADVISED): Phase.REQUESTED,
    (Phase.OVERRIDDEN, Trigger.SETBACK_SHOWN): Phase.RESTORING,
}
APPLIED_PHASES = (Phase.CONFIRMED, Phase.RESTORING)


class Dial(msgspec.Struct, eq=False):
    """One setpoint of one thermostat: its phase, and which of its reports are our own setback."""

    phase: Phase = Phase.IDLE
    requested: float | None = None
    """The setback that was last advised."""
    echo_until: float = 0.0
    applied: float | None = None
    """The setback as the thermostat shows it, in `APPLIED_PHASES`."""

    def follow(self, setback: float | None, issued_at: float) -> bool:
        """Take up new advice, and return whether there is anything new to save."""
        if setback is None:
            return self._step(Trigger.ENDED)
        self.requested, self.echo_until = setback, issued_at + ECHO_S
        self._step(Trigger.ADVISED)
        return True

    def take(self, own: float, shown: float, now: float) -> tuple[float, bool]:
        """Read a report. Return the occupant's own setpoint, and whether the dial was turned."""
        is_applied = self.phase in APPLIED_PHASES
        if isnan(shown):
            # The thermostat may come back set back, and then `own` is what to restore.
            return own if is_applied or now <= self.echo_until else shown, False
        if self._is_echo(own, shown, now):
            self._step(Trigger.SETBACK_SHOWN)
            self.applied = shown
            return own, False
        # An automation's restore may come back rounded, and must not move the occupant's value.
        if is_applied and abs(shown - own) <= ROUNDED_SETPOINT_C:
            shown = own
        turned = is_turn(own, shown)
        self._step(Trigger.TURNED if turned else Trigger.OWN_SHOWN)
        self.applied = None
        return shown, turned

    def return_after(self, unheard_s: float) -> None:
        """An echo could not be heard while the link was down."""
        self.echo_until += unheard_s

    def _is_echo(self, own: float, shown: float, now: float) -> bool:
        if self.applied is not None and abs(shown - self.applied) < SAME_SETPOINT_C:
            return True
        if self.requested is None or now > self.echo_until:
            return False
        off = abs(shown - self.requested)
        is_near = off <= (WHOLE_DEGREE_C if shown % 1 == 0 else ROUNDED_SETPOINT_C)
        return is_near and (isnan(own) or off < abs(shown - own))

    def _step(self, trigger: Trigger) -> bool:
        before, self.phase = self.phase, NEXT.get((self.phase, trigger), self.phase)
        return self.phase is not before


class Setback:
    """Owns one zone's setback: the stage of its advice, and a `Dial` for each of its setpoints."""

    def __init__(self) -> None:
        self.stage = Stage.IDLE
        self._dials: list[tuple[Signal, Dial]] = []

    def add_dial(self, setpoint: Signal) -> Dial:
        dial = Dial()
        self._dials.append((setpoint, dial))
        return dial

    def follow(
        self, stage: Stage, targets: Mapping[Signal, float | None], issued_at: float
    ) -> bool:
        """Take up advice that is being issued, and return whether a dial has changed."""
        self.stage = stage
        changes = [dial.follow(targets.get(setpoint), issued_at) for setpoint, dial in self._dials]
        return any(changes)
