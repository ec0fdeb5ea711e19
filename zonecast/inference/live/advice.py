"""From a zone's report and its state at this moment to advice that can be acted on."""

from dataclasses import dataclass
from math import ceil, isnan

import numpy as np

from zonecast.bins import Flags
from zonecast.config.model import AdviceSettings
from zonecast.inference.publication import Advice, EmptyWindow, Value
from zonecast.inference.reports import VALUE, ZoneReport
from zonecast.inference.rules import Abstention
from zonecast.signals import Mode
from zonecast.timebase import BIN_MS, BINS_PER_HOUR, STEPS, VALID_S

LONGEST_LEAD = 3 * BINS_PER_HOUR
SHORTEST_SETBACK = 2
"""Bins that must remain before recovery starts for a setback to be worth beginning."""
PAST_LIMIT_C = 0.5
"""A room this far past the comfort limit is not being held by its setback."""

ABSTAIN_REASONS = {
    Abstention.NONE: "",
    Abstention.NO_PRESENCE_SENSOR: "no presence sensor",
    Abstention.LITTLE_HISTORY: "too little history",
    Abstention.SENSOR_SILENT: "presence sensor silent",
    Abstention.SENSOR_STUCK: "presence sensor stuck or covered",
    Abstention.PAUSED: "advice is paused",
}
RECOVERING = "recovering before the window ends"


@dataclass(frozen=True, slots=True)
class Moment:
    """A zone as it is now. NaN is unknown."""

    now_ms: int
    abstention: Abstention
    declared: Flags | None
    """Steps that are declared vacant."""
    comfortable: Flags | None
    """Steps that may have no window."""
    disturbance: str
    """Why the zone cannot be empty now, or ""."""
    own_from: float
    own_to: float
    mode: float
    room_c: float
    outdoor_c: float
    was_set_back: bool
    was_recovering: bool


def advise(report: ZoneReport, moment: Moment, limits: AdviceSettings) -> Advice:
    windows = _windows(report, moment, limits)
    current = windows[0] if windows and windows[0].start <= moment.now_ms else None
    obstacle = _obstacle(current, moment, limits)
    predicted_from, predicted_to = report.setpoints[:, VALUE, 0].tolist()
    return Advice(
        valid_until=moment.now_ms + VALID_S * 1000,
        setback_recommended=not obstacle,
        setback_reason=obstacle
        or ("declared vacant" if _is_declared(current) else "forecast empty"),
        abstain_reason="" if windows else ABSTAIN_REASONS[moment.abstention],
        empty_windows=windows,
        predicted_from=_shown(predicted_from),
        predicted_to=_shown(predicted_to),
        p_occupied=_shown(float(report.p_occupied[0]), 3),
    )


def setbacks(own_from: float, own_to: float, limits: AdviceSettings) -> tuple[float, float]:
    """A setback never asks for more heating or cooling than the occupant does."""
    return (
        min(own_from, max(own_from - limits.setback_c, limits.lowest_c)),
        max(own_to, min(own_to + limits.setback_c, limits.highest_c)),
    )


def _windows(report: ZoneReport, moment: Moment, limits: AdviceSettings) -> list[EmptyWindow]:
    empty = None if moment.abstention else report.proposed
    if moment.declared is not None:
        empty = moment.declared if empty is None else empty | moment.declared
    if empty is None:
        return []
    if moment.comfortable is not None:
        empty = empty & ~moment.comfortable
    edges = np.flatnonzero(np.diff(empty, prepend=False, append=False)).tolist()
    now_step = moment.now_ms // BIN_MS - report.issued_bin
    earliest = now_step + BINS_PER_HOUR if moment.disturbance else 0
    return [
        _window(report, moment, limits, slice(first, end))
        for first, end in zip(edges[::2], edges[1::2], strict=True)
        if end > now_step and first >= earliest
    ]


def _window(
    report: ZoneReport, moment: Moment, limits: AdviceSettings, steps: slice
) -> EmptyWindow:
    count = steps.stop - steps.start
    start = (report.issued_bin + steps.start) * BIN_MS
    setback_from, setback_to = setbacks(moment.own_from, moment.own_to, limits)
    depths = (moment.own_from - setback_from, setback_to - moment.own_to)
    set_back_for = max(count - _lead(depths, report.recovery_rates, moment.mode, limits), 0)
    under_way = start <= moment.now_ms and (moment.was_set_back or moment.was_recovering)
    if under_way and moment.was_recovering and set_back_for < SHORTEST_SETBACK:
        set_back_for = 0  # a window that ends a little later is no reason to stop recovering
    declared = moment.declared is not None and moment.declared[steps].any()
    return EmptyWindow(
        start=start,
        end=start + count * BIN_MS,
        source="declared" if declared else "forecast",
        resume_at=start + set_back_for * BIN_MS,
        # A window that runs to the end of the forecast may be of any length.
        worthwhile=under_way or set_back_for >= SHORTEST_SETBACK or steps.stop == STEPS,
        setback_from=_shown(setback_from),
        setback_to=_shown(setback_to),
        restore_from=_shown(moment.own_from),
        restore_to=_shown(moment.own_to),
        expected_conflict=_shown(float(report.p_occupied[steps].sum()) / count, 4),
        overlap_kwh=_shown(float(report.load_kw[steps].sum()) / BINS_PER_HOUR),
    )


def _lead(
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
    return min(ceil(round(longest * BINS_PER_HOUR, 3)), LONGEST_LEAD)


def _obstacle(current: EmptyWindow | None, moment: Moment, limits: AdviceSettings) -> str:
    """Why there should be no setback now, or ""."""
    if current is None:
        return moment.disturbance or ABSTAIN_REASONS[moment.abstention] or "no empty window now"
    can_cool = not isnan(moment.own_to) and moment.mode != Mode.HEAT
    obstacles = {
        "thermostat is off": moment.mode == Mode.OFF,
        "severe cold outdoors": moment.outdoor_c < limits.severe_cold_c,
        "room too cold": moment.room_c < limits.lowest_c - PAST_LIMIT_C,
        "room too hot": can_cool and moment.room_c > limits.highest_c + PAST_LIMIT_C,
        "window too short to be worth it": not current.worthwhile,
        RECOVERING: moment.now_ms >= current.resume_at,
    }
    return next((reason for reason, holds in obstacles.items() if holds), "")


def _is_declared(window: EmptyWindow | None) -> bool:
    return window is not None and window.source == "declared"


def _shown(value: float, decimals: int = 2) -> Value:
    return None if isnan(value) else round(value, decimals)
