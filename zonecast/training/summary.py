"""A backtest's figures: as data for `--json`, and as the tables that people read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from zonecast.inference.contracts import Abstention
from zonecast.inference.scorecard import Sum, figures_of, ratio
from zonecast.models.bundle import TASKS
from zonecast.training.scores import OCCUPANCY_SUMS, SETPOINT_SUMS, Advice, Scores, Sums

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
LEAD_NAMES = {
    "15min": "15 min",
    "first_hour": "first hour",
    "1h": "1 h",
    "4h": "4 h",
    "24h": "24 h",
    "all": "all 24 h",
}
POLICIES = {"rolling": "zonecast", "day_ahead": "zonecast, a day ahead", "timer": "fixed timer"}
_WORTH_SAYING = 0.05


@dataclass(frozen=True, slots=True)
class Listing:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
        aligned = (
            "  ".join(["", name.ljust(first), *map(str.rjust, cells, others)])
            for name, *cells in lines
        )
        return "\n".join([self.title, *aligned])


def summarise(scores: Scores, zones: slice = slice(None)) -> Figures:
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


def summarise_zones(scores: Scores) -> dict[str, Figures]:
    return {name: summarise(scores, slice(n, n + 1)) for n, name in enumerate(scores.zones)}


def _occupancy(scores: Scores, zones: slice) -> Figures:
    sums = scores.occupancy[zones].sum(axis=0)
    if not sums.any():
        return {}
    count, forecast, came_true = scores.reliability[zones].sum(axis=0)
    return {
        **{name: _chances(sums[:, lead]) for name, lead in OCCUPANCY_LEADS.items()},
        "calibration_error": _share(np.abs(forecast - came_true).sum(), count.sum()),
        **{name: _advice(getattr(scores, name), zones) for name in POLICIES},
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


def _advice(advice: Advice, zones: slice) -> Figures:
    tally, kwh = advice.tally[zones].sum(axis=0), advice.kwh[zones]
    figures = figures_of(tally)
    return {
        "setback_bins": int(tally[Sum.SET_BACK]),
        "arrivals": int(tally[Sum.ARRIVALS]),
        **{key: _number(figures[key]) for key in ("conflict", "arrivals_met", "captured")},
        "daytime_captured": _number(figures_of(advice.daytime_tally[zones].sum(0))["captured"]),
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


def show(value: float | None, style: str) -> str:
    return "–" if value is None else format(value, style)


def findings(figures: Figures) -> list[str]:
    """What one summary comes to, in sentences."""
    found = []
    if occupancy := figures["occupancy"]:
        found += [
            _outcome("zonecast", occupancy["rolling"]),
            _outcome("A timer", occupancy["timer"]),
        ]
        found += [
            f"zonecast abstained for {share:.0%} of the time: {why.replace('_', ' ')}."
            for why, share in figures["abstained"].items()
            if share >= _WORTH_SAYING
        ]
    for target, leads in figures["setpoints"].items():
        best = min(SETPOINT_BASELINES, key=lambda name: leads["all"][f"mae_{name}"])
        found.append(
            f"The {TARGETS[target]} is off by {leads['all']['mae']:.2f} °C on average; the best "
            f'simple rule, "{SETPOINT_BASELINES[best]}", by {leads["all"][f"mae_{best}"]:.2f} °C.'
        )
    return found or ["Nothing could be scored: scores start a week after a zone's first reading."]


def _outcome(who: str, advice: Figures) -> str:
    if not advice["setback_bins"]:
        return f"{who} would have set nothing back."
    return (
        f"{who} would have set back {show(advice['captured'], '.0%')} of the empty time, with "
        f"someone there for {advice['conflict']:.1%} of the set-back time."
    )


def listings(figures: Figures) -> list[Listing]:
    """The tables for one summary."""
    found = []
    if occupancy := figures["occupancy"]:
        found += [_advice_listing(occupancy), _chances_listing(occupancy)]
    found += [_setpoints_listing(*entry) for entry in figures["setpoints"].items()]
    return found


def _listing(title: str, columns: dict[str, tuple[str, str]], rows: dict[str, Figures]) -> Listing:
    cells = [
        [name, *(show(row[key], style) for key, style in columns.values())]
        for name, row in rows.items()
    ]
    return Listing(title, ["", *columns], cells)


def _advice_listing(occupancy: Figures) -> Listing:
    columns = {
        "conflict": ("conflict", ".1%"),
        "arrivals met": ("arrivals_met", ".1%"),
        "captured": ("captured", ".1%"),
        "weekdays 8-18": ("daytime_captured", ".1%"),
        "overlapping kWh": ("overlapping_kwh", ",.0f"),
    }
    return _listing("Empty windows", columns, {POLICIES[key]: occupancy[key] for key in POLICIES})


def _chances_listing(occupancy: Figures) -> Listing:
    columns = {
        "zonecast": ("brier", ".4f"),
        "schedule": ("brier_schedule", ".4f"),
        "no change": ("brier_persistence", ".4f"),
        "skill over schedule": ("skill", ".1%"),
    }
    error = show(occupancy["calibration_error"], ".1%")
    title = f"Occupancy: Brier score by lead, lower is better (calibration error {error})"
    return _listing(title, columns, {LEAD_NAMES[key]: occupancy[key] for key in OCCUPANCY_LEADS})


def _setpoints_listing(target: str, leads: Figures) -> Listing:
    columns = {
        "zonecast": ("mae", ".2f"),
        **{label: (f"mae_{name}", ".2f") for name, label in SETPOINT_BASELINES.items()},
        "in 80% interval": ("interval_coverage", ".1%"),
        "its width": ("interval_width", ".2f"),
    }
    title = f"{TARGETS[target].capitalize()} ({target}): mean absolute error by lead, °C"
    return _listing(title, columns, {LEAD_NAMES[key]: lead for key, lead in leads.items()})


def zones_listing(zones: dict[str, Figures]) -> Listing:
    """One line for each zone, with the columns that any zone can fill."""
    columns = {
        "skill": (".1%", "occupancy", "all", "skill"),
        "conflict": (".1%", "occupancy", "rolling", "conflict"),
        "arrivals met": (".1%", "occupancy", "rolling", "arrivals_met"),
        "captured": (".1%", "occupancy", "rolling", "captured"),
        "by a timer": (".1%", "occupancy", "timer", "captured"),
        "kWh": (",.0f", "occupancy", "rolling", "overlapping_kwh"),
        "from error": (".2f", "setpoints", "from", "all", "mae"),
        "from held": (".2f", "setpoints", "from", "all", "mae_hold"),
        "to error": (".2f", "setpoints", "to", "all", "mae"),
        "to held": (".2f", "setpoints", "to", "all", "mae_hold"),
    }
    filled = {}
    for label, (style, *path) in columns.items():
        values = [look_up(figures, path) for figures in zones.values()]
        if any(value is not None for value in values):
            filled[label] = [show(value, style) for value in values]
    return Listing("Zones", ["", *filled], list(zip(zones, *filled.values(), strict=True)))


def look_up(figures: Any, path: Sequence[str]) -> float | None:
    for key in path:
        figures = (figures or {}).get(key)
    return None if figures is None else float(figures)
