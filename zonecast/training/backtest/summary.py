"""A backtest's figures, as `--json` gives them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from zonecast.bins import ratio
from zonecast.inference.forecast.scorecard import ScoreSum, figures_of
from zonecast.inference.forecast.setback_scores import SetbackSum, setback_figures
from zonecast.inference.rules import Abstention
from zonecast.models.bundle import TASKS
from zonecast.simulation.timers import TIMETABLES
from zonecast.training.backtest.closed_loop import ClosedLoop, Controller
from zonecast.training.backtest.scores import (
    OCCUPANCY_SUMS,
    SETPOINT_SUMS,
    BacktestScores,
    SetbackSums,
    Sums,
)

Figures = dict[str, Any]

TARGETS = {"from": "heating setpoint", "to": "cooling setpoint"}
SETPOINT_BASELINES = {"hold": "hold it", "yesterday": "as yesterday", "last_week": "as last week"}
OCCUPANCY_LEADS = {"15min": slice(1), "first_hour": slice(4), "all": slice(None)}
SETPOINT_LEADS = {
    "15min": slice(1),
    "1h": slice(3, 4),
    "4h": slice(15, 16),
    "24h": slice(95, 96),
    "all": slice(None),
}
POLICIES = {
    "rolling": "zonecast",
    "day_ahead": "zonecast, a day ahead",
    "timer": "nights and weekends",
}


@dataclass(frozen=True, slots=True)
class BacktestSummary:
    """A backtest's figures for the whole site and for each zone."""

    bundle_version: str
    scope: str
    """What was tested, in two sentences."""
    site: Figures
    zones: dict[str, Figures]

    @classmethod
    def of(cls, version: str, scope: str, scores: BacktestScores, loop: ClosedLoop | None) -> Self:
        def figures(zones: slice) -> Figures:
            return {"simulation": _simulation(loop, zones), **summarise(scores, zones)}

        by_name = {name: figures(slice(n, n + 1)) for n, name in enumerate(scores.zones)}
        return cls(version, scope, figures(slice(None)), by_name)

    def as_dict(self) -> Figures:
        return {"bundle": self.bundle_version, **self.site, "zones": self.zones}


def summarise(scores: BacktestScores, zones: slice = slice(None)) -> Figures:
    """Figures for some zones together. Shares run from 0 to 1; None is "nothing to count"."""
    ticks = scores.abstentions[zones].sum(axis=0)
    setpoints = scores.setpoints[zones].sum(axis=0)
    on_baseline = scores.ticks_on_baseline[zones].sum(axis=0)
    return {
        "occupancy": _occupancy(scores, zones),
        "setpoints": {
            target: {name: _setpoints(sums[:, lead]) for name, lead in SETPOINT_LEADS.items()}
            for target, sums in zip(TARGETS, setpoints, strict=True)
            if sums.any()
        },
        "abstained": {
            why.name.lower(): _share(ticks[why], ticks.sum()) for why in Abstention if why
        },
        "on_baseline": {
            task: _share(count, ticks.sum()) for task, count in zip(TASKS, on_baseline, strict=True)
        },
    }


def _simulation(loop: ClosedLoop | None, zones: slice) -> Figures:
    """Only zones whose occupancy was scored count. Sums over time are for the mean zone."""
    if loop is None or not (counted := np.arange(len(loop.bins))[zones][loop.bins[zones] > 0]).size:
        return {}
    conditions, energy = loop.conditions, loop.energy[:, counted].sum(axis=1)
    always_on, controllers = energy[Controller.ALWAYS_ON], {}
    for each in Controller:
        tally = loop.tally[each, counted].sum(axis=0)
        figures = setback_figures(tally)
        controllers[each.name.lower()] = {
            "saving_share": _share(always_on - energy[each], always_on),
            "setback_share": _number(figures["setback_share"]),
            "degree_hours": _number(figures["degree_hours"] / len(counted)),
            "arrivals": int(tally[SetbackSum.ARRIVALS_JUDGED]),
            "arrivals_off": _number(figures["arrivals_off"]),
            "kelvin_hours": float(loop.kelvin_hours[each, counted].mean()),
        }
    time_constants = conditions.rooms.physics.time_constant_hours[counted]
    return {
        **controllers,
        "inputs": {
            thing: dict(Counter(sources[zone] for zone in counted).most_common())
            for thing, sources in conditions.sources.items()
        },
        "time_constant_hours": float(np.median(time_constants)),
        "timer_hours": dict(
            Counter(TIMETABLES[n] for n in conditions.timetable[counted]).most_common()
        ),
    }


def _occupancy(scores: BacktestScores, zones: slice) -> Figures:
    sums = scores.occupancy[zones].sum(axis=0)
    if not sums.any():
        return {}
    count, forecast, came_true = scores.reliability[zones].sum(axis=0)
    return {
        **{name: _chances(sums[:, lead]) for name, lead in OCCUPANCY_LEADS.items()},
        "calibration_error": _share(np.abs(forecast - came_true).sum(), count.sum()),
        **{name: _setbacks(scores.setbacks[name], zones) for name in POLICIES},
    }


def _chances(by_lead: Sums) -> Figures:
    sums = dict(zip(OCCUPANCY_SUMS, by_lead.sum(axis=1), strict=True))
    return {
        "rows": int(sums["rows"]),
        "brier": _share(sums["model"], sums["rows"]),
        "brier_schedule": _share(sums["schedule"], sums["rows"]),
        "brier_persistence": _share(sums["persistence"], sums["rows"]),
        "skill": _share(sums["schedule"] - sums["model"], sums["schedule"]),
    }


def _setbacks(sums: SetbackSums, zones: slice) -> Figures:
    tally, kwh = sums.tally[zones].sum(axis=0), sums.kwh[zones]
    figures = figures_of(tally)
    return {
        "setback_bins": int(tally[ScoreSum.IN_WINDOW]),
        "arrivals": int(tally[ScoreSum.ARRIVALS]),
        **{key: _number(figures[key]) for key in ("conflict", "arrivals_met", "captured")},
        "daytime_captured": _number(figures_of(sums.daytime_tally[zones].sum(0))["captured"]),
        "overlapping_kwh": None if np.isnan(kwh).all() else float(np.nansum(kwh)),
    }


def _setpoints(by_lead: Sums) -> Figures:
    sums = dict(zip(SETPOINT_SUMS, by_lead.sum(axis=1), strict=True))
    rows = sums["rows"]
    return {
        "rows": int(rows),
        "mae": _share(sums["model"], rows),
        "rmse": _number(np.sqrt(ratio(sums["squared"], rows))),
        **{f"mae_{name}": _share(sums[name], rows) for name in SETPOINT_BASELINES},
        "interval_coverage": _share(sums["inside"], rows),
        "interval_width": _share(sums["width"], rows),
    }


def _share(top: float, bottom: float) -> float | None:
    return _number(ratio(top, bottom))


def _number(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)


def look_up(figures: Any, path: Sequence[str]) -> float | None:
    """The figure under these nested keys, or None if there is none."""
    for key in path:
        figures = (figures or {}).get(key)
    return None if figures is None else float(figures)
