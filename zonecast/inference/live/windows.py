"""A zone's empty windows, forecast and declared, each with its setback and its time to resume."""

import re
from collections.abc import Sequence
from itertools import compress
from math import ceil, floor, inf

import numpy as np

from zonecast.bins import Flags, Floats
from zonecast.inference.live.moment import Moment
from zonecast.inference.live.setback import Stage
from zonecast.inference.publication import EmptyWindow, shown
from zonecast.inference.rules import Caps
from zonecast.inference.ticks import COOL, HEAT, ZonePlan, ZoneResult
from zonecast.timebase import BIN_MS, BINS_PER_HOUR, STEPS

SHORTEST_RETURN = BINS_PER_HOUR
"""Bins for which a window's setback must be able to return, for a recovery to stop."""
SHORTEST_SETBACK = 2
"""Bins that must remain before recovery starts for a setback to be worth beginning."""
RECOVERY_WITH_NO_THERMOSTAT = 3 * BINS_PER_HOUR
LONGEST_COASTING = BINS_PER_HOUR
COASTING_C, COASTING_UNDER_WAY_C = 0.5, 0.75
"""How far a room may be expected to drift by closing time: to begin coasting, and to go on."""
SLOWEST_DRIFT = 0.1
USUAL_RECOVERY_HOURS, MOST_ADDED_HOURS = 4, 12
_RUN_OF_FLAGS = re.compile(b"\x01+")


def declared_empty(result: ZoneResult, moment: Moment, now_step: int) -> Flags | None:
    """The steps that are vacant or closed, and those before closing in which the room can coast."""
    closed, empty = moment.declared.closed, moment.declared.empty
    if closed is None or empty is None or moment.disturbance:
        return empty
    closing = now_step + int(closed[now_step:].argmax()) if closed[now_step:].any() else 0
    is_coasting = moment.stage is Stage.SET_BACK
    if 0 < closing - now_step <= _bins_of_coasting(result.plan, moment.ways, is_coasting):
        return empty | (np.arange(STEPS) < closing)
    return empty


def empty_windows(result: ZoneResult, moment: Moment, declared: Flags | None) -> list[EmptyWindow]:
    empty = None if moment.abstention else result.proposed
    if declared is not None:
        empty = declared if empty is None else empty | declared
    if empty is None:
        return []
    if moment.declared.comfortable is not None:
        empty = empty & ~moment.declared.comfortable
    now_step = step_now(result, moment)
    earliest = now_step + BINS_PER_HOUR if moment.disturbance else 0
    return [
        _window(result, moment, slice(*run.span()), declared)
        for run in _RUN_OF_FLAGS.finditer(empty.tobytes())
        if run.end() > now_step and run.start() >= earliest
    ]


def _window(
    result: ZoneResult, moment: Moment, steps: slice, declared: Flags | None
) -> EmptyWindow:
    count, is_last = steps.stop - steps.start, steps.stop == STEPS
    start = (result.issued_bin + steps.start) * BIN_MS
    caps = moment.vacancy_caps if holds_at(moment.declared.vacant, steps.start) else moment.caps
    setback_from, setback_to = deepest_setbacks(result, moment, caps)
    depths = (moment.own_from - setback_from, setback_to - moment.own_to)
    whole = slice(steps.start, steps.stop + moment.declared.empty_after * is_last)
    set_back_for = _bins_set_back(
        result.plan,
        whole,
        depths,
        moment.ways,
        is_declared=holds_at(declared, steps.start),
        ends_in_comfort=holds_at(moment.declared.comfortable, steps.stop),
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
        expected_conflict=shown(_total(result.p_occupied[steps]) / count, 4),
        overlap_kwh=shown(_total(result.load_kw[steps]) / BINS_PER_HOUR),
    )


def _total(series: Floats) -> float:
    return float(np.add.reduce(series))


def _bins_of_coasting(plan: ZonePlan, ways: Sequence[bool], has_begun: bool) -> int:
    """For how many bins before closing the plant may stop, with nobody the colder for it."""
    leeway_c = COASTING_UNDER_WAY_C if has_begun else COASTING_C
    hours = [
        (leeway_c - plan.shortfall[way]) / max(plan.drift[way], SLOWEST_DRIFT)
        for way, is_used in enumerate(ways)
        if is_used
    ]
    return min(floor(min(hours, default=0) * BINS_PER_HOUR), LONGEST_COASTING)


def _bins_set_back(
    plan: ZonePlan,
    steps: slice,
    depths: Sequence[float],
    ways: Sequence[bool],
    *,
    is_declared: bool,
    ends_in_comfort: bool,
) -> int:
    """For how many bins from a window's start its setback can stand.

    A forecast window that is under way may end only because the forecast is less sure further
    ahead, and then grows at each tick. The plan says when the room is really needed.
    """
    count, is_under_way = steps.stop - steps.start, steps.start == 0
    in_use = list(compress((HEAT, COOL), ways))
    if not in_use:
        return max(count - RECOVERY_WITH_NO_THERMOSTAT, 0)
    due = count - plan.lead
    if is_under_way and not is_declared:
        if not plan.may_coast and any(depths[way] for way in in_use):
            return 0
        due = due if ends_in_comfort else max(due, plan.due_step)
    hours = []
    for way in in_use:
        short, drift = plan.shortfall[way] if is_under_way else 0, plan.drift[way]
        rate = plan.recovery_rates[way]
        # The room drifts until it meets the setback, or until it must turn back if that is sooner.
        turning_back = (short + drift * due / BINS_PER_HOUR) / (drift + rate)
        needed = min(depths[way] / rate, turning_back)
        hours.append(needed + plan.trust[way] * _for_cold_walls(needed) if is_declared else needed)
    recovery = ceil(round(max(hours) * BINS_PER_HOUR, 3))
    return max(due - recovery, 0)


def _for_cold_walls(hours: float) -> float:
    """The model learns from short recoveries. A long one must warm the walls too, and is slower."""
    return min(max(hours - USUAL_RECOVERY_HOURS, 0), MOST_ADDED_HOURS)


def deepest_caps(result: ZoneResult, caps: Caps) -> Caps:
    return caps.within(inf, *result.plan.dry_range)


def deepest_setbacks(result: ZoneResult, moment: Moment, caps: Caps) -> tuple[float, float]:
    return deepest_caps(result, caps).setbacks(moment.own_from, moment.own_to)


def step_now(result: ZoneResult, moment: Moment) -> int:
    return max(moment.now_ms // BIN_MS - result.issued_bin, 0)


def holds_at(steps: Flags | None, step: int) -> bool:
    return steps is not None and step < len(steps) and bool(steps[step])
