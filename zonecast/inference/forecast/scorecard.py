"""What each zone's advice came to, how right its forecasts were, and who needs a baseline."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import ClosedBin, Flags, Floats, Ints, ratios, unknown
from zonecast.inference.calendar import FULL_FORECAST_EVERY, Calendar
from zonecast.inference.forecast.arrays import last_axis_first
from zonecast.inference.forecast.baselines import WeeklySchedule
from zonecast.inference.forecast.comfort import mode_allows
from zonecast.inference.forecast.setback_scores import (
    SetbackSum,
    setback_figures,
    tally_setbacks,
)
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.models.bundle import TASKS, Task
from zonecast.signals import SETPOINT_COLUMNS, Signal
from zonecast.timebase import BINS_PER_DAY, STEPS

WARM_UP = 7 * BINS_PER_DAY
"""A zone's forecasts are not scored in its first week: its schedule has nothing to go on yet."""

DAYS_KEPT = 28
_FORECASTS_PER_BIN = STEPS // FULL_FORECAST_EVERY + 1
"""Full forecasts that can cover one bin: one more than usual when the clocks go forward."""

FALLBACK_MARGIN = 1.1
FALLBACK_FLOOR = np.array([0.005, 0.02], np.float32)
"""The Brier score and the °C by which a model must also trail before it is set aside."""
FALLBACK_DAYS_LOST = 0.7
"""The share of the last two weeks' days on which it must have trailed."""
FALLBACK_EVIDENCE = 7 * BINS_PER_DAY * (_FORECASTS_PER_BIN - 1)
"""Scored forecasts: a week of them."""

# Forecasts wait for their outcome as single bytes: a chance, and two changes of setpoint in °C.
_RESOLUTION = np.array([0.008, 0.1, 0.1], np.float32)
_NO_FORECAST = -128
_TASK_OF_QUANTITY = np.array([0, 1, 1])
"""For each of those three, its position in `TASKS`."""


class ScoreSum(IntEnum):
    """What a tally of forecasts and windows adds up. It is stored by `_STORED_SUMS`.

    "Issued" is the model, or the baseline while the zone is on it. `IN_WINDOW` counts the bins
    that started inside an empty window, whether or not a setback was advised or applied.
    """

    OCCUPANCY_ROWS = 0
    SETPOINT_ROWS = 1
    OCCUPANCY_MODEL = 2
    SETPOINT_MODEL = 3
    OCCUPANCY_BASELINE = 4
    SETPOINT_BASELINE = 5
    OCCUPANCY_ISSUED = 6
    SETPOINT_ISSUED = 7
    EMPTY = 8
    IN_WINDOW = 9
    CONFLICTS = 10
    ARRIVALS = 11
    ARRIVALS_MET = 12


_STORED_SUMS = [
    *("set_back" if total is ScoreSum.IN_WINDOW else total.name.lower() for total in ScoreSum),
    *(total.name.lower() for total in SetbackSum),
]
_SETBACK_SUMS = slice(len(ScoreSum), None)


class TaskSums(NamedTuple):
    """One task's sums: the forecasts that were scored, and three totals of error."""

    rows: ScoreSum
    model: ScoreSum
    baseline: ScoreSum
    issued: ScoreSum


TASK_SUMS: dict[Task, TaskSums] = {
    "occupancy": TaskSums(
        ScoreSum.OCCUPANCY_ROWS,
        ScoreSum.OCCUPANCY_MODEL,
        ScoreSum.OCCUPANCY_BASELINE,
        ScoreSum.OCCUPANCY_ISSUED,
    ),
    "setpoints": TaskSums(
        ScoreSum.SETPOINT_ROWS,
        ScoreSum.SETPOINT_MODEL,
        ScoreSum.SETPOINT_BASELINE,
        ScoreSum.SETPOINT_ISSUED,
    ),
}
_SUMS_BY_TASK = np.array([TASK_SUMS[task] for task in TASKS])
"""[task, field of `TaskSums`]"""


def tally_advice(occupied: Floats, arrived: Flags, in_window: Flags) -> Floats:
    """Count what windows met, with `ScoreSum` as a new last axis. Unknown bins do not count."""
    tally = np.zeros((*occupied.shape, len(ScoreSum)), np.float32)
    tally[..., ScoreSum.EMPTY] = occupied == 0
    tally[..., ScoreSum.IN_WINDOW] = in_window & (occupied >= 0)
    tally[..., ScoreSum.CONFLICTS] = in_window & (occupied > 0)
    tally[..., ScoreSum.ARRIVALS] = arrived
    tally[..., ScoreSum.ARRIVALS_MET] = arrived & in_window
    return tally


def figures_of(tally: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Turn sums, on the last axis, into the figures that users see."""
    sums = last_axis_first(tally)
    occupancy_rows, setpoint_rows = sums[ScoreSum.OCCUPANCY_ROWS], sums[ScoreSum.SETPOINT_ROWS]
    in_window, conflicts = sums[ScoreSum.IN_WINDOW], sums[ScoreSum.CONFLICTS]
    return ratios(
        brier=(sums[ScoreSum.OCCUPANCY_ISSUED], occupancy_rows),
        brier_schedule=(sums[ScoreSum.OCCUPANCY_BASELINE], occupancy_rows),
        conflict=(conflicts, in_window),
        arrivals_met=(sums[ScoreSum.ARRIVALS_MET], sums[ScoreSum.ARRIVALS]),
        captured=(in_window - conflicts, sums[ScoreSum.EMPTY]),
        setpoint_mae=(sums[ScoreSum.SETPOINT_ISSUED], setpoint_rows),
        setpoint_mae_hold=(sums[ScoreSum.SETPOINT_BASELINE], setpoint_rows),
    )


def all_figures(tally: Floats) -> dict[str, NDArray[Any]]:
    return setback_figures(tally[..., _SETBACK_SUMS]) | figures_of(tally)


class Scorecard(ZoneState):
    """Each zone's scores over four weeks, and whether it is on a baseline.

    It scores the setbacks of each bin that had advice, every step of the full forecasts, and the
    first step of each tick's empty windows. Bins that had none of these change no figure.
    """

    schedule: WeeklySchedule = stored("schedule")
    held: Floats = stored("held")
    """The last known setpoints: their baseline."""
    changed_bin: Ints = stored("changed_bin")
    """When each setpoint last moved."""
    on_baseline: Flags = stored("on_baseline")
    last_bin: int = stored("last_bin")
    day: int = stored("day")
    in_window_bin: int = stored("advised_bin")
    pending_end: int = stored("pending_end")
    scored_from: Ints = stored("scored_from")
    occupied: Floats = stored("occupied")
    in_window: Flags = stored("set_back")
    """Whether `in_window_bin` was inside an empty window at its start."""
    pending: NDArray[np.int8] = stored("pending")
    """[zone, bin modulo `STEPS`, quantity, forecast]"""
    held_at_issue: Floats = stored("held_at_issue")
    on_baseline_at_issue: Flags = stored("on_baseline_at_issue")
    today: Floats = stored("today", _STORED_SUMS)
    earlier_days: NDArray[np.float16] = stored("earlier_days", _STORED_SUMS)
    """Yesterday first."""

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self.schedule = WeeklySchedule(zone_count, calendar)
        self.held = unknown(zone_count, 2)
        self.changed_bin = np.zeros((zone_count, 2), np.int64)
        self.on_baseline = np.zeros((zone_count, 2), np.bool_)
        self.last_bin = self.day = self.in_window_bin = self.pending_end = 0
        self.scored_from = np.full((zone_count, 2), np.iinfo(np.int64).max)
        self.occupied = unknown(zone_count)
        self.in_window = np.zeros(zone_count, np.bool_)
        self.pending = np.full((zone_count, STEPS, 3, _FORECASTS_PER_BIN), _NO_FORECAST, np.int8)
        self.held_at_issue = unknown(zone_count, 2, _FORECASTS_PER_BIN)
        self.on_baseline_at_issue = np.zeros((zone_count, 2, _FORECASTS_PER_BIN), np.bool_)
        self.today = np.zeros((zone_count, len(_STORED_SUMS)), np.float32)
        self.earlier_days = np.zeros((zone_count, DAYS_KEPT - 1, len(_STORED_SUMS)), np.float16)
        self._earlier: dict[int, Floats] = {}
        """By the days of a tally, the sums of those before today."""

    def figures(self, days: int) -> dict[str, Floats]:
        """Each zone's figures over today and the days before it; NaN where unknown."""
        return all_figures(self.tally(days))

    def tally(self, days: int) -> Floats:
        """[zone, `ScoreSum` and then `SetbackSum`]"""
        if days not in self._earlier:
            self._earlier[days] = self.earlier_days[:, : days - 1].sum(axis=1, dtype=np.float32)
        return self.today + self._earlier[days]

    def drop_caches(self) -> None:
        self._earlier = {}

    def record_in_window(self, in_window: Flags) -> None:
        """Keep which zones start the coming bin inside an empty window."""
        self.in_window_bin, self.in_window = self.last_bin + 1, in_window.copy()

    def record_forecast(self, p_occupied: Floats, setpoints: Floats) -> None:
        """Keep the models' full forecast, [zone, step] and [zone, target, step]."""
        issued_bin = self.last_bin + 1
        day, slot = self._calendar.day_and_slot(issued_bin)
        position = (day * BINS_PER_DAY + slot) // FULL_FORECAST_EVERY % _FORECASTS_PER_BIN
        forecast = np.concatenate([p_occupied[:, None], setpoints - self.held[..., None]], axis=1)
        coded = np.rint(forecast / _RESOLUTION[:, None]).clip(-127, 127)
        coded[np.isnan(coded)] = _NO_FORECAST
        self.pending[..., position] = np.roll(coded, issued_bin, axis=2).transpose(0, 2, 1)
        self.held_at_issue[..., position] = self.held
        self.on_baseline_at_issue[..., position] = self.on_baseline
        self.pending_end = issued_bin + STEPS

    def observe(self, closed: ClosedBin, occupied: Floats) -> None:
        """Score a closed bin, with its occupancy as the sensors saw it."""
        bin_number, setpoints = closed.number, closed.values[:, SETPOINT_COLUMNS]
        self._start_day(self._calendar.day_and_slot(bin_number)[0])
        arrived = (occupied > self.occupied) & (bin_number == self.last_bin + 1)
        if (was_advised := ~np.isnan(closed.advised).all(axis=1, keepdims=True)).any():
            self.today[:, _SETBACK_SUMS] += tally_setbacks(closed, occupied, arrived) * was_advised
        self.changed_bin[abs(setpoints - self.held) > 0] = bin_number
        truth = np.concatenate([occupied[:, None], setpoints], axis=1)
        known = ~np.isnan(truth)
        known[:, 1] |= known[:, 2]
        np.minimum(self.scored_from, bin_number + WARM_UP, out=self.scored_from, where=known[:, :2])
        if bin_number < self.pending_end or bin_number == self.in_window_bin:
            truth[(bin_number < self.scored_from).take(_TASK_OF_QUANTITY, 1)] = np.nan
            truth[:, 1:][~self._in_use(closed)] = np.nan
            self._score(bin_number, truth, arrived)
        if self.last_bin + 1 < self.pending_end:
            passed = np.arange(self.last_bin + 1, min(bin_number + 1, self.pending_end))
            self.pending[:, passed % STEPS] = _NO_FORECAST
        self.schedule.observe(bin_number, occupied)
        np.copyto(self.held, setpoints, where=setpoints > 0)
        self.last_bin, self.occupied = bin_number, occupied.copy()

    def _in_use(self, closed: ClosedBin) -> Flags:
        """[zone, target]. Of two that the mode allows, one that alone lies still is idle."""
        allowed = mode_allows(closed.values[:, Signal.MODE])
        moves = allowed & (closed.number - self.changed_bin < DAYS_KEPT * BINS_PER_DAY)
        return np.where(moves.any(axis=1, keepdims=True), moves, allowed)

    def _score(self, bin_number: int, truth: Floats, arrived: Flags) -> None:
        occupied = truth[:, 0]
        if bin_number == self.in_window_bin:
            windows = tally_advice(occupied, arrived & ~np.isnan(occupied), self.in_window)
            self.today[:, : len(ScoreSum)] += windows
        if bin_number >= self.pending_end:
            return
        coded = self.pending[:, bin_number % STEPS]
        baseline = np.empty(coded.shape, np.float32)
        baseline[:, 0] = self.schedule.forecast(bin_number, 1)
        baseline[:, 1:] = self.held_at_issue
        model = coded * _RESOLUTION[:, None]
        model[:, 1:] += self.held_at_issue
        issued = np.where(self.on_baseline_at_issue.take(_TASK_OF_QUANTITY, 1), baseline, model)
        # One layer for each field of `TaskSums`. That of the rows is then set to count them.
        forecasts = np.concatenate([each[:, None] for each in (model, model, baseline, issued)], 1)
        errors = np.abs(forecasts - truth[:, None, :, None])
        errors[:, :, 0] **= 2
        errors[:, 0] = 1
        scored = (coded != _NO_FORECAST) & ~np.isnan(truth)[..., None]
        sums = np.where(scored[:, None], errors, 0) @ np.ones(_FORECASTS_PER_BIN, np.float32)
        sums[..., 1] += sums[..., 2]  # both setpoints are one task
        self.today[:, _SUMS_BY_TASK.T] += sums[..., :2]

    def _start_day(self, day: int) -> None:
        if day <= self.day:
            return
        days = np.concatenate([self.today[:, None], self.earlier_days], axis=1)
        self._choose_baselines(days)
        passed = min(day - self.day, DAYS_KEPT)
        self.earlier_days[:] = 0
        self.earlier_days[:, passed - 1 :] = days[:, : DAYS_KEPT - passed]
        self.today[:] = 0
        self.day = day
        self.drop_caches()

    def _choose_baselines(self, days: Floats) -> None:
        """Leave a model that trails clearly and day after day; return to it when it leads a week.

        Totals alone would follow chance: one trip can decide a month's.
        """
        rows, model, baseline, _ = np.moveaxis(days.take(_SUMS_BY_TASK.T, axis=2), 2, 0)
        excess = model - FALLBACK_MARGIN * baseline - FALLBACK_FLOOR * rows
        days_lost = (model > baseline)[:, :14].sum(axis=1)
        days_scored = (rows > 0)[:, :14].sum(axis=1)
        trails = (excess.sum(axis=1) > 0) & (days_lost >= FALLBACK_DAYS_LOST * days_scored)
        trails &= (rows.sum(axis=1) >= FALLBACK_EVIDENCE) & (days_scored > 0)
        leads = (model - baseline)[:, :7].sum(axis=1) < 0
        self.on_baseline = (self.on_baseline | trails) & ~leads
