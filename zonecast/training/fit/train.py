"""Fit a bundle, and test it beside the base bundle on time that it has not seen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from zonecast.bins import Table
from zonecast.errors import InputError, suggestion
from zonecast.inference.calendar import Calendar, day_of
from zonecast.inference.forecast.forecaster import TASK_SIGNALS
from zonecast.inference.forecast.methods import DEFAULT_METHOD
from zonecast.inference.forecast.scorecard import WARM_UP
from zonecast.inference.presence.evidence import with_presence
from zonecast.models.bundle import TASKS, Bundle, Model, Task
from zonecast.progress import Progress, showing_share
from zonecast.simulation.building import simulate_building
from zonecast.timebase import BINS_PER_DAY
from zonecast.training.backtest.listings import WINDOW_COLUMNS, Listing, format_figure
from zonecast.training.backtest.run import backtest, tasks_of
from zonecast.training.backtest.summary import (
    SETPOINT_BASELINES,
    TARGETS,
    Figures,
    look_up,
    summarise,
)
from zonecast.training.fit.occupancy import fit_occupancy
from zonecast.training.fit.setpoints import fit_setpoints

Fitter = Callable[[Sequence[tuple[Table, Calendar]], int, Progress], Model]

TEST_SHARE = 0.2

SIMULATED_ZONES, SIMULATED_DAYS, SIMULATED_START = 24, 42, date(2025, 2, 3)
_UNSEEN_SEED = 1_000_003

_MANIFEST_SCORES: dict[Task, dict[str, tuple[str, ...]]] = {
    "occupancy": {
        **{key: ("all", key) for key in ("brier", "brier_schedule", "skill")},
        **{key: ("rolling", key) for key in ("conflict", "arrivals_met", "captured")},
    },
    "setpoints": {
        f"{target}_{key}": (target, "all", key)
        for target in TARGETS
        for key in ("mae", "mae_hold", "mae_yesterday", "interval_coverage")
    },
}

CLEAR_GAIN = 0.01
"""The share of the error that a new model must remove to count as better."""

_MEASURES = {"occupancy": "Brier score", "setpoints": "mean absolute error"}


@dataclass(frozen=True, slots=True)
class TrainingHistory:
    """One building's history, split in time into a training part and a test part."""

    name: str
    table: Table
    calendar: Calendar
    test_from: int

    @classmethod
    def split(cls, name: str, table: Table, calendar: Calendar) -> "TrainingHistory":
        """Keep the last fifth of the readings for the test, but never any of the first week."""
        signals = [signal for signals in TASK_SIGNALS.values() for signal in signals]
        readings = (~np.isnan(table.values[..., signals])).sum(axis=(1, 2)).cumsum()
        learned = int(np.searchsorted(readings, (1 - TEST_SHARE) * readings[-1])) + 1
        return cls(name, table, calendar, table.first_bin + max(learned, WARM_UP))

    @property
    def training_part(self) -> Table:
        return self.table.between(self.table.first_bin, self.test_from)

    @property
    def source(self) -> str:
        return f"{self.name}, {self.calendar.dates(self.table.first_bin, self.test_from)}"

    def test(self, bundle: Bundle, label: str) -> Figures:
        """Backtest from a cold start, and score only the last part."""
        with showing_share(f"Testing {label} on {self.name}") as advance:
            scores = backtest(
                self.table, self.calendar, bundle, scored_from=self.test_from, progress=advance
            )
        return summarise(scores)


def fitter(task: Task, method: str) -> Fitter:
    if method == DEFAULT_METHOD:
        return fit_occupancy if task == "occupancy" else fit_setpoints
    from zonecast.training.studies import FITTERS  # slow to import

    if method not in FITTERS[task]:
        names = [DEFAULT_METHOD, *FITTERS[task]]
        hint = suggestion(method, names) or f"; choose from {', '.join(names)}"
        raise InputError(f"there is no {task} model named {method!r}{hint}")
    return FITTERS[task][method]


def fit_models(
    histories: Sequence[TrainingHistory], methods: Mapping[Task, str], seed: int
) -> dict[Task, Model]:
    """Fit a model for each task whose signals the training parts have."""
    plans = []
    for task, method in methods.items():
        fit = fitter(task, method)
        if usable := [each for each in histories if task in tasks_of(each.training_part)]:
            plans.append((task, fit, usable))
        elif method != DEFAULT_METHOD:
            needed = " or ".join(signal.key for signal in TASK_SIGNALS[task])
            raise InputError(f"the {method} model needs a history with {needed}")
    models = {}
    for task, fit, usable in plans:
        parts = [(with_presence(each.training_part), each.calendar) for each in usable]
        with showing_share(f"Fitting {task}") as advance:
            model = fit(parts, seed, advance)
        sources = (each.source for each in usable)
        models[task] = replace(model, training_data=(*model.training_data, *sources))
    return models


def fit_simulated(seed: int) -> tuple[Bundle, Figures]:
    """Fit the base bundle from the simulator alone, and test it on another simulated building."""
    models = {}
    for task in TASKS:
        with showing_share(f"Fitting {task}") as advance:
            models[task] = fitter(task, DEFAULT_METHOD)([], seed, advance)
    calendar, first_bin = Calendar("UTC"), day_of(SIMULATED_START) * BINS_PER_DAY
    bins = SIMULATED_DAYS * BINS_PER_DAY
    table = simulate_building(SIMULATED_ZONES, calendar, first_bin, bins, seed + _UNSEEN_SEED)
    history = TrainingHistory("a simulated building", table, calendar, first_bin)
    figures = history.test(Bundle(**models), "the bundle")
    return Bundle(**with_scores(models, [figures], "simulated_")), figures


def with_scores(
    models: Mapping[Task, Model], tests: Sequence[Figures], prefix: str = "test_"
) -> dict[Task, Model]:
    """Put each figure's mean over the tests into the models' manifest entries."""
    scored = {}
    for task, model in models.items():
        scores = dict(model.scores)
        for key, path in _MANIFEST_SCORES[task].items():
            found = [look_up(figures[task], path) for figures in tests]
            if known := [value for value in found if value is not None]:
                scores[prefix + key] = round(sum(known) / len(known), 4)
        scored[task] = replace(model, scores=scores)
    return scored


@dataclass(frozen=True, slots=True)
class BundleComparison:
    """The new and the base bundle's figures on the test part of one history."""

    title: str
    new: Figures
    base: Figures

    def errors(self, task: Task) -> dict[str, dict[str, float]]:
        """For each scored series: the new model's error, the base model's, and the baselines'."""
        new, base = self.new[task], self.base[task]
        if task == "occupancy":
            series = {"occupancy": (new, base)} if new and base else {}
            own, baselines = "brier", {"schedule": "brier_schedule"}
        else:
            series = {TARGETS[key]: (new[key], base[key]) for key in new if key in base}
            own = "mae"
            baselines = {label: f"mae_{key}" for key, label in SETPOINT_BASELINES.items()}
        return {
            name: {"new": ours["all"][own], "base": theirs["all"][own]}
            | {label: ours["all"][key] for label, key in baselines.items()}
            for name, (ours, theirs) in series.items()
        }

    def listing(self, task: Task) -> Listing | None:
        errors = self.errors(task)
        if not errors:
            return None
        header = ["", *next(iter(errors.values()))]
        rows = [[name, *(f"{error:.4f}" for error in row.values())] for name, row in errors.items()]
        if task == "occupancy":
            windows = self.new[task]["rolling"], self.base[task]["rolling"]
            rows += [
                [f"windows: {label}", *(format_figure(each[key], style) for each in windows), ""]
                for label, (key, style) in WINDOW_COLUMNS.items()
            ]
        return Listing(f"{self.title}: {_MEASURES[task]}, lower is better", header, rows)


def verdict(task: Task, comparisons: Sequence[BundleComparison]) -> str:
    series = [row for each in comparisons for row in each.errors(task).values()]
    if not series:
        return (
            f"The new {task} model is untested: no zone has readings in the last part that come "
            "over a week after its first. Keep the base model until a longer history says more."
        )
    means = {name: sum(row[name] for row in series) / len(series) for name in series[0]}
    new, base = means.pop("new"), means.pop("base")
    figures = f"{_MEASURES[task]} {new:.4f} against {base:.4f}"
    if new < (1 - CLEAR_GAIN) * base:
        said = f"The new {task} model is better than the base model ({figures})."
    else:
        said = f"The new {task} model is no better than the base model ({figures}): keep the base."
    best = min(means, key=means.__getitem__)
    return said if new < means[best] else f'{said} It does not beat the baseline "{best}".'
