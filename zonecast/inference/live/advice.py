"""From a tick's result and its state at this moment to advice that can be acted on."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum
from math import ceil, isnan

import numpy as np

from zonecast.bins import Flags
from zonecast.config.model import AdviceSettings
from zonecast.inference.live.restraints import Extreme
from zonecast.inference.live.setback import Stage, setbacks
from zonecast.inference.presence.sensors import Disturbance
from zonecast.inference.publication import ABSTAIN_REASONS, Advice, EmptyWindow, Value, shown
from zonecast.inference.rules import Abstention
from zonecast.inference.ticks import VALUE, ZoneResult
from zonecast.signals import Mode, Signal
from zonecast.timebase import BIN_MS, BINS_PER_HOUR, STEPS, VALID_S

LONGEST_RECOVERY = 3 * BINS_PER_HOUR
SHORTEST_SETBACK = 2
"""Bins that must remain before recovery starts for a setback to be worth beginning."""


class Obstacle(Enum):
    """Why a zone that does not abstain gets no setback now. The values are published."""

    ARRIVAL = "someone is there"
    DIAL = "the dial was turned"
    CO2 = "CO2 suggests someone is there"
    NO_WINDOW = "no empty window now"
    THERMOSTAT_OFF = "thermostat is off"
    SEVERE_COLD = "severe cold outdoors"
    TOO_COLD = "room too cold"
    TOO_HOT = "room too hot"
    TOO_SHORT = "window too short to be worth it"
    RECOVERING = "recovering before the window ends"
    SETPOINT_UNKNOWN = "setpoint is not known"
    SETPOINT_IN_DOUBT = "setpoint may be an earlier setback"
    THERMOSTATS_DISAGREE = "thermostats disagree"
    HELD_OFF = "waiting after the last setback"


_DISTURBED = {
    Disturbance.ARRIVAL: Obstacle.ARRIVAL,
    Disturbance.DIAL: Obstacle.DIAL,
    Disturbance.CO2: Obstacle.CO2,
}
_IN_DUE_COURSE = (None, Obstacle.TOO_SHORT, Obstacle.RECOVERING, Obstacle.HELD_OFF)
_LASTING = (Abstention.NONE, Abstention.NO_PRESENCE_SENSOR, Abstention.LITTLE_HISTORY)


@dataclass(frozen=True, slots=True)
class Moment:
    """A zone as it is now. NaN is an unknown measurement."""

    now_ms: int
    abstention: Abstention
    vacant: Flags | None
    """Steps that are declared vacant."""
    comfortable: Flags | None
    """Steps that may have no window."""
    disturbance: Disturbance | None
    """Why the zone cannot be empty now."""
    has_just_arrived: bool
    """Someone has come since the forecast was made."""
    own_from: float
    own_to: float
    mode: float
    no_value: Obstacle | None
    """Why the thermostats cannot be given a setback."""
    extremes: Collection[Extreme]
    is_held_off: bool
    stage: Stage
    """Where the advice before this stood."""


@dataclass(frozen=True, slots=True)
class Decision:
    """Advice, with the states that its published words stand for."""

    advice: Advice
    stage: Stage
    abstention: Abstention
    disturbance: Disturbance | None
    obstacle: Obstacle | None
    """What rules out a setback in a window that is under way."""

    @property
    def is_due(self) -> bool:
        """Whether a setback stands, or would but for the hold-off."""
        return self.stage is Stage.SET_BACK or self.obstacle is Obstacle.HELD_OFF

    @property
    def has_fault(self) -> bool:
        """Whether a setback is ruled out by something other than people and their hours."""
        return self.abstention not in _LASTING or self.obstacle not in _IN_DUE_COURSE

    @property
    def targets(self) -> dict[Signal, Value]:
        """The setbacks that thermostats should show now."""
        if self.stage is not Stage.SET_BACK:
            return {}
        window = self.advice.empty_windows[0]
        return {Signal.HEAT_SETPOINT: window.setback_from, Signal.COOL_SETPOINT: window.setback_to}

    def acts_like(self, other: "Decision") -> bool:
        return (
            self.advice.setback_recommended == other.advice.setback_recommended
            and self.abstention is other.abstention
            and self.obstacle is other.obstacle
            and self.advice.empty_windows == other.advice.empty_windows
        )

    def withdraws(self, earlier: "Decision") -> bool:
        """Whether it takes back a setback or a window."""
        starts = {window.start for window in self.advice.empty_windows}
        lost_window = any(window.start not in starts for window in earlier.advice.empty_windows)
        return lost_window or (earlier.stage is Stage.SET_BACK and self.stage is not Stage.SET_BACK)


def advise(result: ZoneResult, moment: Moment, limits: AdviceSettings) -> Decision:
    windows = _windows(result, moment, limits)
    current = windows[0] if windows and windows[0].start <= moment.now_ms else None
    obstacle = _obstacle(current, moment) if current else None
    stage, reason = _verdict(current, obstacle, moment)
    abstention = Abstention.NONE if windows else moment.abstention
    predicted_from, predicted_to = result.setpoints[:, VALUE, 0].tolist()
    held = (shown(moment.own_from), shown(moment.own_to))
    if current and stage is Stage.SET_BACK:
        held = (current.setback_from, current.setback_to)
    advice = Advice(
        valid_until=moment.now_ms + VALID_S * 1000,
        setback_recommended=stage is Stage.SET_BACK,
        setback_reason=reason,
        abstain_reason=ABSTAIN_REASONS[abstention],
        empty_windows=windows,
        predicted_from=shown(predicted_from),
        predicted_to=shown(predicted_to),
        p_occupied=1.0 if moment.has_just_arrived else shown(float(result.p_occupied[0]), 3),
        recommended_from=held[0],
        recommended_to=held[1],
    )
    return Decision(advice, stage, abstention, moment.disturbance, obstacle)


def _windows(result: ZoneResult, moment: Moment, limits: AdviceSettings) -> list[EmptyWindow]:
    empty = None if moment.abstention else result.proposed
    if moment.vacant is not None:
        empty = moment.vacant if empty is None else empty | moment.vacant
    if empty is None:
        return []
    if moment.comfortable is not None:
        empty = empty & ~moment.comfortable
    edges = np.flatnonzero(np.diff(empty, prepend=False, append=False)).tolist()
    now_step = moment.now_ms // BIN_MS - result.issued_bin
    earliest = now_step + BINS_PER_HOUR if moment.disturbance else 0
    return [
        _window(result, moment, limits, slice(first, end))
        for first, end in zip(edges[::2], edges[1::2], strict=True)
        if end > now_step and first >= earliest
    ]


def _window(
    result: ZoneResult, moment: Moment, limits: AdviceSettings, steps: slice
) -> EmptyWindow:
    count = steps.stop - steps.start
    start = (result.issued_bin + steps.start) * BIN_MS
    setback_from, setback_to = setbacks(moment.own_from, moment.own_to, limits)
    depths = (moment.own_from - setback_from, setback_to - moment.own_to)
    set_back_for = max(
        count - _recovery_bins(depths, result.recovery_rates, moment.mode, limits), 0
    )
    under_way = start <= moment.now_ms and moment.stage is not Stage.IDLE
    if under_way and moment.stage is Stage.RECOVERING and set_back_for < SHORTEST_SETBACK:
        set_back_for = 0  # a window that ends a little later is no reason to stop recovering
    declared = moment.vacant is not None and moment.vacant[steps].any()
    return EmptyWindow(
        start=start,
        end=start + count * BIN_MS,
        source="declared" if declared else "forecast",
        resume_at=start + set_back_for * BIN_MS,
        # A window that runs to the end of the forecast may be of any length.
        worthwhile=under_way or set_back_for >= SHORTEST_SETBACK or steps.stop == STEPS,
        setback_from=shown(setback_from),
        setback_to=shown(setback_to),
        restore_from=shown(moment.own_from),
        restore_to=shown(moment.own_to),
        expected_conflict=shown(float(result.p_occupied[steps].sum()) / count, 4),
        overlap_kwh=shown(float(result.load_kw[steps].sum()) / BINS_PER_HOUR),
    )


def _recovery_bins(
    depths: tuple[float, float], rates: tuple[float, float], mode: float, limits: AdviceSettings
) -> int:
    """Bins of recovery: the longer of warming up and cooling down, where the mode allows both."""
    idle = (mode == Mode.COOL, mode == Mode.HEAT)
    hours = [
        depth / rate
        for depth, rate, is_idle in zip(depths, rates, idle, strict=True)
        if not (is_idle or isnan(depth))
    ]
    longest = max(hours, default=limits.setback_c / min(rates))
    return min(ceil(round(longest * BINS_PER_HOUR, 3)), LONGEST_RECOVERY)


def _verdict(
    current: EmptyWindow | None, obstacle: Obstacle | None, moment: Moment
) -> tuple[Stage, str]:
    """The stage that the zone should be in now, and the reason to publish."""
    if current is None:
        if moment.disturbance:
            return Stage.IDLE, _DISTURBED[moment.disturbance].value
        return Stage.IDLE, ABSTAIN_REASONS[moment.abstention] or Obstacle.NO_WINDOW.value
    if obstacle:
        return Stage.RECOVERING if obstacle is Obstacle.RECOVERING else Stage.IDLE, obstacle.value
    return Stage.SET_BACK, "declared vacant" if current.source == "declared" else "forecast empty"


def _obstacle(current: EmptyWindow, moment: Moment) -> Obstacle | None:
    can_cool = not isnan(moment.own_to) and moment.mode != Mode.HEAT
    obstacles = {
        Obstacle.THERMOSTAT_OFF: moment.mode == Mode.OFF,
        Obstacle.SEVERE_COLD: Extreme.SEVERE_COLD in moment.extremes,
        Obstacle.TOO_COLD: Extreme.TOO_COLD in moment.extremes,
        Obstacle.TOO_HOT: can_cool and Extreme.TOO_HOT in moment.extremes,
        Obstacle.TOO_SHORT: not current.worthwhile,
        Obstacle.RECOVERING: moment.now_ms >= current.resume_at,
    }
    found = next((obstacle for obstacle, holds in obstacles.items() if holds), moment.no_value)
    return found or (Obstacle.HELD_OFF if moment.is_held_off else None)
