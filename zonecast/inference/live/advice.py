"""From a tick's result and its state at this moment to advice that can be acted on."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Enum
from math import inf, isnan

import numpy as np

from zonecast.bins import Flags
from zonecast.inference.live.declared import DeclaredSteps
from zonecast.inference.live.restraints import Extreme
from zonecast.inference.live.resuming import (
    COASTING_C,
    SHORTEST_SETBACK,
    bins_of_coasting,
    bins_set_back,
)
from zonecast.inference.live.setback import Stage
from zonecast.inference.presence.sensors import Disturbance
from zonecast.inference.publication import ABSTAIN_REASONS, Advice, EmptyWindow, Value, shown
from zonecast.inference.rules import Abstention, Caps
from zonecast.inference.ticks import VALUE, ZoneResult
from zonecast.signals import SETPOINTS, Mode, Signal
from zonecast.timebase import BIN_MS, BINS_PER_HOUR, STEPS, VALID_S

SMALLEST_SETBACK_C = 0.25
"""A thermostat would round a smaller one away."""
SHORTEST_RETURN = BINS_PER_HOUR
"""Bins for which a window's setback must be able to return, for a recovery to stop."""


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


VACANT, CLOSED = "declared vacant", "outside opening hours"
COASTING, FORECAST_EMPTY = "coasting until closing time", "forecast empty"
"""The published reasons for a window's setback."""

_LASTING = (Abstention.NONE, Abstention.NO_PRESENCE_SENSOR, Abstention.LITTLE_HISTORY)


@dataclass(frozen=True, slots=True)
class Moment:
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
    no_value: Obstacle | None
    """Why the thermostats cannot be given a setback."""
    extremes: Collection[Extreme]
    caps: Caps
    """Those in force now."""
    vacancy_caps: Caps
    is_held_off: bool
    is_window_held_off: bool
    """An empty window's setback has a wait of its own, since it also ends in due course."""
    stage: Stage
    """Where the advice before this stood."""
    has_open_window: bool = False
    """One has been left open, and the zone is to be set back for that."""

    @property
    def ways(self) -> tuple[bool, bool]:
        """Whether it can be heated, and cooled, to a setpoint that is known."""
        return (
            not (isnan(self.own_from) or self.mode == Mode.COOL),
            not (isnan(self.own_to) or self.mode == Mode.HEAT),
        )


@dataclass(frozen=True, slots=True)
class Decision:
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
        return self.abstention not in _LASTING or self.restraint is not None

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


def advise(result: ZoneResult, moment: Moment) -> Decision:
    now_step = _now_step(result, moment)
    empty = _declared_empty(result, moment, now_step)
    if _holds_at(empty, now_step) and not moment.disturbance:
        moment = replace(moment, disturbance=moment.declared.overridden_by)
    windows = _windows(result, moment, empty)
    current = windows[0] if windows and windows[0].start <= moment.now_ms else None
    restraint = _restraint(result, moment)
    obstacle = _obstacle(current, restraint, moment) if current else None
    abstention = Abstention.NONE if windows or moment.declared.follows_hours else moment.abstention
    declared_reason = _declared_reason(moment.declared, empty, now_step)
    stage, reason = _verdict(current, obstacle, moment, declared_reason)
    is_window_due = current is not None and obstacle in (None, Obstacle.HELD_OFF)
    due = (
        {}
        if restraint
        else _graded_setbacks(result, moment, declared_reason if is_window_due else "")
    )
    recommended = {} if moment.is_held_off else due
    predicted_from, predicted_to = result.setpoints[:, VALUE, 0].tolist()
    advice = Advice(
        valid_until=moment.now_ms + VALID_S * 1000,
        setback_recommended=stage is Stage.SET_BACK,
        setback_reason=reason,
        abstain_reason=ABSTAIN_REASONS[abstention],
        empty_windows=windows,
        predicted_from=shown(predicted_from),
        predicted_to=shown(predicted_to),
        p_occupied=1.0 if moment.has_just_arrived else shown(float(result.p_occupied[0]), 3),
        recommended_from=shown(recommended.get(Signal.HEAT_SETPOINT, moment.own_from)),
        recommended_to=shown(recommended.get(Signal.COOL_SETPOINT, moment.own_to)),
    )
    is_due = is_window_due or bool(due)
    return Decision(
        advice,
        stage,
        abstention,
        moment.disturbance,
        obstacle,
        restraint,
        recommended,
        is_due,
        moment.has_open_window,
        declared_reason,
    )


def _declared_empty(result: ZoneResult, moment: Moment, now_step: int) -> Flags | None:
    """The steps that are vacant or closed, and those before closing in which the room can coast."""
    closed, empty = moment.declared.closed, moment.declared.empty
    if closed is None or empty is None or moment.disturbance:
        return empty
    closing = now_step + int(closed[now_step:].argmax()) if closed[now_step:].any() else 0
    is_coasting = moment.stage is Stage.SET_BACK
    if 0 < closing - now_step <= bins_of_coasting(result.plan, moment.ways, is_coasting):
        return empty | (np.arange(STEPS) < closing)
    return empty


def _declared_reason(declared: DeclaredSteps, empty: Flags | None, now_step: int) -> str:
    reasons = {
        Obstacle.BOOKED.value: declared.is_booked,
        Obstacle.COMFORTABLE.value: declared.is_comfortable,
        VACANT: _holds_at(declared.vacant, now_step),
        CLOSED: _holds_at(declared.closed, now_step),
        COASTING: _holds_at(empty, now_step),
        Obstacle.OPEN.value: declared.follows_hours,
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def _graded_setbacks(result: ZoneResult, moment: Moment, due_for: str) -> dict[Signal, float]:
    """The tick's plan, or the full depth in a declared empty time or for an open window.

    `due_for` is the declared reason of a window's setback that is due now.
    """
    now_step = _now_step(result, moment)
    if moment.has_open_window or due_for in (VACANT, CLOSED):
        down = up = inf
    elif due_for == COASTING:  # the thermostat then catches a room that drifts faster than foreseen
        down = up = COASTING_C
    elif moment.abstention or moment.disturbance or moment.declared.is_comfortable:
        return {}
    else:
        down, up = result.plan.depths if now_step <= 1 else (0, 0)
    own = (moment.own_from, moment.own_to)
    lowest, highest = _deepest(result, moment, moment.caps)
    held = (max(own[0] - down, lowest), min(own[1] + up, highest))
    return {
        signal: round(setback, 2)
        for signal, setback, chosen, is_used in zip(SETPOINTS, held, own, moment.ways, strict=True)
        if is_used and abs(setback - chosen) >= SMALLEST_SETBACK_C
    }


def _windows(result: ZoneResult, moment: Moment, declared: Flags | None) -> list[EmptyWindow]:
    empty = None if moment.abstention else result.proposed
    if declared is not None:
        empty = declared if empty is None else empty | declared
    if empty is None:
        return []
    if moment.declared.comfortable is not None:
        empty = empty & ~moment.declared.comfortable
    padded = np.concatenate([[False], empty, [False]])
    edges = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    now_step = _now_step(result, moment)
    earliest = now_step + BINS_PER_HOUR if moment.disturbance else 0
    return [
        _window(result, moment, slice(first, end), declared)
        for first, end in zip(edges[::2], edges[1::2], strict=True)
        if end > now_step and first >= earliest
    ]


def _window(
    result: ZoneResult, moment: Moment, steps: slice, declared: Flags | None
) -> EmptyWindow:
    count, is_last = steps.stop - steps.start, steps.stop == STEPS
    start = (result.issued_bin + steps.start) * BIN_MS
    caps = moment.vacancy_caps if _holds_at(moment.declared.vacant, steps.start) else moment.caps
    setback_from, setback_to = _deepest(result, moment, caps)
    depths = (moment.own_from - setback_from, setback_to - moment.own_to)
    whole = slice(steps.start, steps.stop + moment.declared.empty_after * is_last)
    set_back_for = bins_set_back(
        result.plan,
        whole,
        depths,
        moment.ways,
        is_declared=_holds_at(declared, steps.start),
        ends_in_comfort=_holds_at(moment.declared.comfortable, steps.stop),
    )
    length = whole.stop - whole.start
    will_grow, set_back_for = set_back_for > length, min(set_back_for, length - 1)
    under_way = start <= moment.now_ms and moment.stage is not Stage.IDLE
    if under_way and moment.stage is Stage.RECOVERING and set_back_for < SHORTEST_RETURN:
        set_back_for = 0  # a window that ends a little later is no reason to stop recovering
    is_open_ended = is_last and not moment.declared.has_end
    may_be_long = is_open_ended and steps.start > 0
    return EmptyWindow(
        start=start,
        end=(result.issued_bin + whole.stop) * BIN_MS,
        source="declared" if declared is not None and declared[steps].any() else "forecast",
        resume_at=start + set_back_for * BIN_MS,
        worthwhile=under_way or set_back_for >= SHORTEST_SETBACK or may_be_long,
        open_ended=is_open_ended or will_grow,
        setback_from=shown(setback_from),
        setback_to=shown(setback_to),
        restore_from=shown(moment.own_from),
        restore_to=shown(moment.own_to),
        expected_conflict=shown(float(result.p_occupied[steps].sum()) / count, 4),
        overlap_kwh=shown(float(result.load_kw[steps].sum()) / BINS_PER_HOUR),
    )


def deepest_caps(result: ZoneResult, caps: Caps) -> Caps:
    return caps.within(inf, *result.plan.dry_range)


def _deepest(result: ZoneResult, moment: Moment, caps: Caps) -> tuple[float, float]:
    return deepest_caps(result, caps).setbacks(moment.own_from, moment.own_to)


def _now_step(result: ZoneResult, moment: Moment) -> int:
    return max(moment.now_ms // BIN_MS - result.issued_bin, 0)


def _holds_at(steps: Flags | None, step: int) -> bool:
    return steps is not None and step < len(steps) and bool(steps[step])


def _verdict(
    current: EmptyWindow | None, obstacle: Obstacle | None, moment: Moment, declared_reason: str
) -> tuple[Stage, str]:
    """The stage that the zone should be in now, and the reason to publish."""
    if current is None:
        if moment.disturbance:
            return Stage.IDLE, moment.disturbance.reason
        if moment.abstention not in _LASTING or (moment.abstention and not declared_reason):
            return Stage.IDLE, ABSTAIN_REASONS[moment.abstention]
        return Stage.IDLE, declared_reason or Obstacle.NO_WINDOW.value
    if obstacle:
        return Stage.RECOVERING if obstacle is Obstacle.RECOVERING else Stage.IDLE, obstacle.value
    return Stage.SET_BACK, declared_reason or FORECAST_EMPTY


def _restraint(result: ZoneResult, moment: Moment) -> Obstacle | None:
    can_heat, can_cool = moment.ways
    lowest_dry, highest_dry = result.plan.dry_range
    dry_ways = (
        can_heat and not lowest_dry > moment.own_from - SMALLEST_SETBACK_C,
        can_cool and not highest_dry < moment.own_to + SMALLEST_SETBACK_C,
    )
    restraints = {
        Obstacle.THERMOSTAT_OFF: moment.mode == Mode.OFF,
        Obstacle.SEVERE_COLD: Extreme.SEVERE_COLD in moment.extremes,
        Obstacle.TOO_COLD: Extreme.TOO_COLD in moment.extremes,
        Obstacle.TOO_HOT: can_cool and Extreme.TOO_HOT in moment.extremes,
        Obstacle.DAMP: (can_heat or can_cool) and not any(dry_ways),
    }
    return next((restraint for restraint, holds in restraints.items() if holds), moment.no_value)


def _obstacle(current: EmptyWindow, restraint: Obstacle | None, moment: Moment) -> Obstacle | None:
    obstacles = {
        Obstacle.TOO_SHORT: not current.worthwhile,
        Obstacle.RECOVERING: moment.now_ms >= current.resume_at,
        Obstacle.HELD_OFF: moment.is_held_off or moment.is_window_held_off,
    }
    return restraint or next((obstacle for obstacle, holds in obstacles.items() if holds), None)
