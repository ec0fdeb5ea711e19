"""What a zone's advice is drawn from, and what is decided."""

from collections.abc import Collection
from enum import Enum
from math import isnan

import msgspec

from zonecast.inference.live.declared import DeclaredSteps
from zonecast.inference.live.restraints import Extreme
from zonecast.inference.live.setback import Stage
from zonecast.inference.presence.sensors import Disturbance
from zonecast.inference.publication import Advice, Value
from zonecast.inference.rules import Abstention, Caps
from zonecast.signals import Mode, Signal

LASTING = (Abstention.NONE, Abstention.NO_PRESENCE_SENSOR, Abstention.LITTLE_HISTORY)


class Obstacle(Enum):
    """Why a zone that does not abstain gets no setback now. The values are published."""

    COMFORTABLE = "kept comfortable"
    BOOKED = "booked"
    OPEN = "within opening hours"
    NO_WINDOW = "no empty window now"
    THERMOSTAT_OFF = "thermostat is off"
    SEVERE_COLD = "severe cold outdoors"
    TOO_COLD = "room too cold"
    TOO_HOT = "room too hot"
    DAMP = "room would be damp"
    TOO_SHORT = "window too short to be worth it"
    RECOVERING = "recovering before the window ends"
    SETPOINT_UNKNOWN = "setpoint is not known"
    SETPOINT_IN_DOUBT = "setpoint may be an earlier setback"
    THERMOSTATS_DISAGREE = "thermostats disagree"
    HELD_OFF = "waiting after the last setback"


class Moment(msgspec.Struct, frozen=True, gc=False):
    """A zone as it is now. NaN is an unknown measurement."""

    now_ms: int
    abstention: Abstention
    declared: DeclaredSteps
    disturbance: Disturbance | None
    """Why the zone cannot be empty now."""
    has_just_arrived: bool
    """Someone has come since the forecast was made."""
    own_from: float
    own_to: float
    mode: float
    ways: tuple[bool, bool]
    """The `ways_of` those three."""
    no_value: Obstacle | None
    """Why the thermostats cannot be given a setback."""
    extremes: Collection[Extreme]
    caps: Caps
    """Those in force now."""
    vacancy_caps: Caps
    is_held_off: bool
    is_window_held_off: bool
    stage: Stage
    """Where the advice before this stood."""
    has_open_window: bool = False
    """One has been left open, and the zone is to be set back for that."""


def ways_of(own_from: float, own_to: float, mode: float) -> tuple[bool, bool]:
    """Whether a zone can be heated, and cooled, to a setpoint that is known."""
    return not (isnan(own_from) or mode == Mode.COOL), not (isnan(own_to) or mode == Mode.HEAT)


class Decision(msgspec.Struct, frozen=True, gc=False):
    """Advice, with the states that its published words stand for."""

    advice: Advice
    stage: Stage
    abstention: Abstention
    disturbance: Disturbance | None
    obstacle: Obstacle | None
    """What rules out a setback in a window that is under way."""
    restraint: Obstacle | None
    """What rules out any setback, in a window or not."""
    recommended: dict[Signal, float]
    """Those of the recommended setpoints that are setbacks."""
    is_due: bool
    """Some setback stands, or would but for the hold-off."""
    has_open_window: bool = False
    declared_reason: str = ""
    """What has been declared of this moment."""

    @property
    def is_window_due(self) -> bool:
        return self.stage is Stage.SET_BACK or self.obstacle is Obstacle.HELD_OFF

    @property
    def has_fault(self) -> bool:
        """Whether a setback is ruled out by something other than people and their hours."""
        return self.abstention not in LASTING or self.restraint is not None

    @property
    def targets(self) -> dict[Signal, Value]:
        """The setbacks of the window that is under way, if they should be applied now."""
        if self.stage is not Stage.SET_BACK:
            return {}
        window = self.advice.empty_windows[0]
        return {Signal.HEAT_SETPOINT: window.setback_from, Signal.COOL_SETPOINT: window.setback_to}

    def acts_like(self, other: "Decision") -> bool:
        return (
            self.advice.setback_recommended == other.advice.setback_recommended
            and self.advice.recommended_from == other.advice.recommended_from
            and self.advice.recommended_to == other.advice.recommended_to
            and self.abstention is other.abstention
            and self.obstacle is other.obstacle
            and self.declared_reason == other.declared_reason
            and self.advice.empty_windows == other.advice.empty_windows
        )

    def withdraws(self, earlier: "Decision") -> bool:
        """Whether it takes back a setback or a window."""
        starts = {window.start for window in self.advice.empty_windows}
        lost_window = any(window.start not in starts for window in earlier.advice.empty_windows)
        has_ended = earlier.stage is Stage.SET_BACK and self.stage is not Stage.SET_BACK
        return lost_window or has_ended or not self.recommended.keys() >= earlier.recommended.keys()
