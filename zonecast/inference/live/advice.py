"""From a tick's result and its state at this moment to advice that can be acted on."""

from math import inf

from msgspec.structs import replace

from zonecast.bins import Flags
from zonecast.inference.live.declared import DeclaredSteps
from zonecast.inference.live.moment import LASTING, Decision, Moment, Obstacle
from zonecast.inference.live.restraints import Extreme
from zonecast.inference.live.setback import Stage
from zonecast.inference.live.windows import (
    COASTING_C,
    declared_empty,
    deepest_setbacks,
    empty_windows,
    holds_at,
    step_now,
)
from zonecast.inference.publication import ABSTAIN_REASONS, Advice, EmptyWindow, shown
from zonecast.inference.rules import Abstention
from zonecast.inference.ticks import VALUE, ZoneResult
from zonecast.signals import SETPOINTS, Mode, Signal
from zonecast.timebase import VALID_S

SMALLEST_SETBACK_C = 0.25
"""A thermostat would round a smaller one away."""
VACANT, CLOSED = "declared vacant", "outside opening hours"
COASTING, FORECAST_EMPTY = "coasting until closing time", "forecast empty"
"""The published reasons for a window's setback."""


def advise(result: ZoneResult, moment: Moment) -> Decision:
    now_step = step_now(result, moment)
    empty = declared_empty(result, moment, now_step)
    if holds_at(empty, now_step) and not moment.disturbance:
        moment = replace(moment, disturbance=moment.declared.overridden_by)
    windows = empty_windows(result, moment, empty)
    current = windows[0] if windows and windows[0].start <= moment.now_ms else None
    restraint = _restraint(result, moment)
    obstacle = (restraint or _obstacle(current, moment)) if current else None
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
        p_occupied=1.0 if moment.has_just_arrived else shown(result.p_occupied.item(0), 3),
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


def is_declared_empty(decision: Decision) -> bool:
    """Whether it sets the zone back for a vacancy or closed hours."""
    return decision.stage is Stage.SET_BACK and decision.declared_reason in (VACANT, CLOSED)


def _declared_reason(declared: DeclaredSteps, empty: Flags | None, now_step: int) -> str:
    if declared.is_booked:
        return Obstacle.BOOKED.value
    if declared.is_comfortable:
        return Obstacle.COMFORTABLE.value
    if holds_at(empty, now_step):
        if holds_at(declared.vacant, now_step):
            return VACANT
        return CLOSED if holds_at(declared.closed, now_step) else COASTING
    return Obstacle.OPEN.value if declared.follows_hours else ""


def _graded_setbacks(result: ZoneResult, moment: Moment, due_for: str) -> dict[Signal, float]:
    """The tick's plan, or the full depth in a declared empty time or for an open window.

    `due_for` is the declared reason of a window's setback that is due now.
    """
    if moment.has_open_window or due_for in (VACANT, CLOSED):
        down = up = inf
    elif due_for == COASTING:  # the thermostat then catches a room that drifts faster than foreseen
        down = up = COASTING_C
    elif moment.abstention or moment.disturbance or moment.declared.is_comfortable:
        return {}
    else:
        down, up = result.plan.depths if step_now(result, moment) <= 1 else (0, 0)
    own = (moment.own_from, moment.own_to)
    lowest, highest = deepest_setbacks(result, moment, moment.caps)
    held = (max(own[0] - down, lowest), min(own[1] + up, highest))
    return {
        signal: round(setback, 2)
        for signal, setback, chosen, is_used in zip(SETPOINTS, held, own, moment.ways, strict=True)
        if is_used and abs(setback - chosen) >= SMALLEST_SETBACK_C
    }


def _verdict(
    current: EmptyWindow | None, obstacle: Obstacle | None, moment: Moment, declared_reason: str
) -> tuple[Stage, str]:
    """The stage that the zone should be in now, and the reason to publish."""
    if current is None:
        if moment.disturbance:
            return Stage.IDLE, moment.disturbance.reason
        if moment.abstention not in LASTING or (moment.abstention and not declared_reason):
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
    if moment.mode == Mode.OFF:
        return Obstacle.THERMOSTAT_OFF
    if extremes := moment.extremes:
        if Extreme.SEVERE_COLD in extremes:
            return Obstacle.SEVERE_COLD
        if Extreme.TOO_COLD in extremes:
            return Obstacle.TOO_COLD
        if can_cool and Extreme.TOO_HOT in extremes:
            return Obstacle.TOO_HOT
    return Obstacle.DAMP if (can_heat or can_cool) and not any(dry_ways) else moment.no_value


def _obstacle(current: EmptyWindow, moment: Moment) -> Obstacle | None:
    if not current.worthwhile:
        return Obstacle.TOO_SHORT
    if moment.now_ms >= current.resume_at:
        return Obstacle.RECOVERING
    return Obstacle.HELD_OFF if moment.is_held_off or moment.is_window_held_off else None
