"""The setpoint study in words and tables."""

from collections.abc import Iterator, Sequence
from itertools import compress, product

import numpy as np

from zonecast.bins import Floats
from zonecast.inference.forecast.studies.setpoints import CLOCK, FEATURES, MEASURED
from zonecast.training.backtest.listings import LEAD_NAMES, Listing
from zonecast.training.backtest.summary import TARGETS
from zonecast.training.html import page as report
from zonecast.training.studies import setpoint_plots
from zonecast.training.studies.own_forecasts import LEADS
from zonecast.training.studies.report_parts import cell, shown, split_listing
from zonecast.training.studies.setpoint_models import (
    MAX_ROWS,
    OUTLIER_DEVIATIONS,
    SETPOINT_FITS,
    Rows,
    outliers,
)
from zonecast.training.studies.setpoint_study import Errors, SetpointStudy, Trial, name_at

UNEQUAL_INPUTS = (
    "zonecast and hold see past setpoints; mlp and gbt do not. As in the study, mlp and gbt see "
    "the readings of the very bin that they estimate. At 15 min and 24 h they see older readings, "
    "as they do in the daemon."
)
_METRICS = {"mae": "MAE", "rmse": "RMSE", "r2": "R²"}
_LABELS = {name: f"{name}, as in the study" for name in SETPOINT_FITS} | {
    name_at(name, lead): f"{name}, {LEAD_NAMES[lead]} ahead"
    for lead, name in product(LEADS, [*SETPOINT_FITS, "hold", "zonecast"])
}


def verdict(study: SetpointStudy) -> str:
    """A study's model is advised only if its MAE, as served, is lower at both leads."""
    errors, names = study.test.errors(), ["zonecast", *SETPOINT_FITS]
    maes = np.array(
        [[[errors[name_at(n, lead)][f"mae_{t}"] for n in names] for lead in LEADS] for t in TARGETS]
    )
    shared_targets = maes[~np.isnan(maes).any(axis=(1, 2))]
    if not len(shared_targets):
        return (
            "Setpoints: keep zonecast's model. The test part has no setpoint that the training "
            "part also has and that is known 24 h earlier, so the models cannot be compared."
        )
    own, *others = shared_targets.mean(axis=0).T
    best, other = min(zip(SETPOINT_FITS, others, strict=True), key=lambda pair: pair[1].sum())
    advice = "keep zonecast's model"
    if (other < own).all():
        advice = f"consider zonecast train --setpoint-model {best}"
    return (
        f"Setpoints: {advice}. MAE at 15 min and 24 h is {own[0]:.2f} and {own[1]:.2f} °C for "
        f"zonecast, and {other[0]:.2f} and {other[1]:.2f} °C for {best}, the study's best here."
    )


def headline(study: SetpointStudy) -> Listing:
    return _errors_listing("Setpoint errors on the test part (°C)", [study.test])


def section(study: SetpointStudy) -> Iterator[report.Html]:
    yield report.heading("The setpoint study")
    yield report.paragraph(UNEQUAL_INPUTS)
    yield shown(headline(study))
    counts = (~np.isnan(study.test.truth)).sum(axis=0)
    yield report.paragraph(
        f"Every line is scored on the same rows: {counts[0]:,} for from and {counts[1]:,} for to. "
        f"The models learn from {len(study.train.inputs):,} rows (a seeded sample, if there are "
        f"over {MAX_ROWS:,}), less {outliers(study.train).sum():,} outliers that lie over "
        f"{OUTLIER_DEVIATIONS} standard deviations from a mean. Test rows are all kept. "
        "In its own buildings the study's MLP had MAE 1.12 °C, RMSE 1.61 and R² 0.58, and its "
        "trees MAE 1.79 for from and 1.23 for to."
    )
    yield shown(split_listing(study.buildings))
    title = f"Time-series cross-validation: mean ± deviation of {len(study.folds)} growing folds"
    yield shown(_errors_listing(title, study.folds))
    if study.held_out:
        title = f"Held-out building: {[*study.buildings][-1]}, with models fitted on the others"
        yield shown(_errors_listing(title, [study.held_out]))
    yield shown(_correlations(study.train))
    yield report.heading("Plots", 3)
    yield from setpoint_plots.figures(study, _LABELS)


def _errors_listing(title: str, trials: Sequence[Trial]) -> Listing:
    errors = [trial.errors() for trial in trials]
    scored = ~np.isnan(np.concatenate([trial.truth for trial in trials])).all(axis=0)
    columns = list(product(compress(TARGETS, scored), _METRICS))
    rows = [
        [label, *(_spread(errors, name, f"{metric}_{target}") for target, metric in columns)]
        for name, label in _LABELS.items()
        if name in errors[0]
    ]
    return Listing(title, ["", *(f"{target} {_METRICS[key]}" for target, key in columns)], rows)


def _spread(errors: Sequence[Errors], name: str, key: str) -> str:
    known = [each[name][key] for each in errors if not np.isnan(each[name][key])]
    if len(known) > 1:
        return f"{np.mean(known):.2f} ± {np.std(known):.2f}"
    return cell(known[0] if known else np.nan, ".2f")


def _correlations(rows: Rows) -> Listing:
    """Each pair is taken over the rows where both are known."""
    inputs = (*MEASURED, "window_open", *CLOCK)
    columns = {name.replace("_", " "): rows.inputs[:, FEATURES.index(name)] for name in inputs}
    columns |= dict(zip(TARGETS, rows.targets.T, strict=True))
    columns = {name: c for name, c in columns.items() if len(np.unique(c[~np.isnan(c)])) > 1}
    lines = [
        [name, *(cell(_pearson(column, other), ".2f") for other in columns.values())]
        for name, column in columns.items()
    ]
    return Listing("Pearson correlations on the training rows", ["", *columns], lines)


def _pearson(first: Floats, second: Floats) -> float:
    both = ~np.isnan(first + second)
    if both.sum() < 2 or not (np.ptp(first[both]) and np.ptp(second[both])):
        return np.nan
    return float(np.corrcoef(first[both], second[both])[0, 1])
