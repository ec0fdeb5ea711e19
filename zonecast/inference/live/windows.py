"""A zone's empty windows, forecast and declared, each with its setback and its time to resume."""

from math import inf

import numpy as np

from zonecast.bins import Flags
from zonecast.inference.live.moment import Moment
from zonecast.inference.live.resuming import (
    SHORTEST_SETBACK,
    bins_of_coasting,
    bins_set_back,
)
from zonecast.inference.live.setback import Stage
from zonecast.inference.publication import EmptyWindow, shown
from zonecast.inference.rules import Caps
from zonecast.inference.ticks import ZoneResult
from zonecast.timebase import BIN_MS, BINS_PER_HOUR, STEPS

SHORTEST_RETURN = BINS_PER_HOUR
"""Bins for which a window's setback must be able to return, for a recovery to stop."""


def declared_empty(result: ZoneResult, moment: Moment, now_step: int) -> Flags | None:
    """The steps that are vacant or closed, and those before closing in which the room can coast."""
    closed, empty = moment.declared.closed, moment.declared.empty
    if closed is None or empty is None or moment.disturbance:
        return empty
    closing = now_step + int(closed[now_step:].argmax()) if closed[now_step:].any() else 0
    is_coasting = moment.stage is Stage.SET_BACK
    if 0 < closing - now_step <= bins_of_coasting(result.plan, moment.ways, is_coasting):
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
    padded = np.concatenate([[False], empty, [False]])
    edges = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    now_step = step_now(result, moment)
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
    caps = moment.vacancy_caps if holds_at(moment.declared.vacant, steps.start) else moment.caps
    setback_from, setback_to = deepest_setbacks(result, moment, caps)
    depths = (moment.own_from - setback_from, setback_to - moment.own_to)
    whole = slice(steps.start, steps.stop + moment.declared.empty_after * is_last)
    set_back_for = bins_set_back(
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
        expected_conflict=shown(float(result.p_occupied[steps].sum()) / count, 4),
        overlap_kwh=shown(float(result.load_kw[steps].sum()) / BINS_PER_HOUR),
    )


def deepest_caps(result: ZoneResult, caps: Caps) -> Caps:
    return caps.within(inf, *result.plan.dry_range)


def deepest_setbacks(result: ZoneResult, moment: Moment, caps: Caps) -> tuple[float, float]:
    return deepest_caps(result, caps).setbacks(moment.own_from, moment.own_to)


def step_now(result: ZoneResult, moment: Moment) -> int:
    return max(moment.now_ms // BIN_MS - result.issued_bin, 0)


def holds_at(steps: Flags | None, step: int) -> bool:
    return steps is not None and step < len(steps) and bool(steps[step])
