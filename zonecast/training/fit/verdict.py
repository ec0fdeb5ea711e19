"""A new bundle beside the base bundle and the baselines, and whether it is worth using."""

from collections.abc import Sequence
from dataclasses import dataclass

from zonecast.models.bundle import Task
from zonecast.training.backtest.listings import Listing, show
from zonecast.training.backtest.summary import SETPOINT_BASELINES, TARGETS, Figures

CLEAR_GAIN = 0.01
"""The share of the error that a new model must remove to count as better."""

_MEASURES = {"occupancy": "Brier score", "setpoints": "mean absolute error"}
_ADVICE = {"conflict": "conflict", "arrivals met": "arrivals_met", "captured": "captured"}


@dataclass(frozen=True, slots=True)
class Comparison:
    """Both bundles' figures on the untouched part of one history."""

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
            own, baselines = (
                "mae",
                {label: f"mae_{key}" for key, label in SETPOINT_BASELINES.items()},
            )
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
            advice = self.new[task]["rolling"], self.base[task]["rolling"]
            rows += [
                [label, *(show(each[key], ".1%") for each in advice), ""]
                for label, key in _ADVICE.items()
            ]
        return Listing(f"{self.title}: {_MEASURES[task]}, lower is better", header, rows)


def verdict(task: Task, comparisons: Sequence[Comparison]) -> str:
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
