"""The setpoint study in words, tables and plots."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from zonecast.bins import Floats, Ints, ratio
from zonecast.html.page import (
    Html,
    heading,
    paragraph,
)
from zonecast.inference.forecast.studies.setpoints import CLOCK, FEATURES, MEASURED, MLP, TREES
from zonecast.signals import Signal
from zonecast.timebase import BINS_PER_HOUR
from zonecast.training.backtest.listings import LEAD_NAMES, Listing
from zonecast.training.backtest.summary import TARGETS
from zonecast.training.studies.fitted import FittedGraph
from zonecast.training.studies.own_forecasts import LEADS
from zonecast.training.studies.report_parts import (
    cell,
    embedded_plot,
    listing_section,
    new_figure,
    split_listing,
)
from zonecast.training.studies.setpoint_models import (
    MAX_ROWS,
    OUTLIER_DEVIATIONS,
    SETPOINT_FITS,
    SetpointRows,
    outliers,
)
from zonecast.training.studies.setpoint_study import (
    Errors,
    SetpointEstimates,
    SetpointStudy,
    name_at,
)
from zonecast.training.studies.split import SplitBuilding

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

_PLOTTED = ("mlp", "gbt", "zonecast", "zonecast_24h")


def verdict(study: SetpointStudy) -> str:
    """A study's model is advised only if its MAE, as served, is lower at both leads."""
    errors, names = study.test.errors(), ["zonecast", *SETPOINT_FITS]
    maes = np.empty((len(TARGETS), len(LEADS), len(names)))
    for (row, target), (column, lead) in product(enumerate(TARGETS), enumerate(LEADS)):
        maes[row, column] = [errors[name_at(name, lead)][f"mae_{target}"] for name in names]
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


def section(study: SetpointStudy) -> Iterator[Html]:
    yield heading("The setpoint study")
    yield paragraph(UNEQUAL_INPUTS)
    yield listing_section(headline(study))
    counts = (~np.isnan(study.test.truth)).sum(axis=0)
    yield paragraph(
        f"Every line is scored on the same rows: {counts[0]:,} for from and {counts[1]:,} for to. "
        f"The models learn from {len(study.train.inputs):,} rows (a seeded sample, if there are "
        f"over {MAX_ROWS:,}), less {outliers(study.train).sum():,} outliers that lie over "
        f"{OUTLIER_DEVIATIONS} standard deviations from a mean. Test rows are all kept. "
        "In its own buildings the study's MLP had MAE 1.12 °C, RMSE 1.61 and R² 0.58, and its "
        "trees MAE 1.79 for from and 1.23 for to."
    )
    yield listing_section(split_listing(study.buildings))
    title = f"Time-series cross-validation: mean ± deviation of {len(study.folds)} growing folds"
    yield listing_section(_errors_listing(title, study.folds))
    if study.held_out:
        title = f"Held-out building: {[*study.buildings][-1]}, with models fitted on the others"
        yield listing_section(_errors_listing(title, [study.held_out]))
    yield listing_section(_correlations(study.train))
    yield heading("Plots", 3)
    yield from _plots(study)


def _errors_listing(title: str, runs: Sequence[SetpointEstimates]) -> Listing:
    errors = [run.errors() for run in runs]
    scored = ~np.isnan(np.concatenate([run.truth for run in runs])).all(axis=0)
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


def _correlations(rows: SetpointRows) -> Listing:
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


def _plots(study: SetpointStudy) -> Iterator[Html]:
    for target, word in enumerate(TARGETS):
        if not np.isnan(study.test.truth[:, target]).all():
            caption = f"Predicted against actual “{word}”, and the residuals, on the test rows."
            yield embedded_plot(_fit_plot(study.test, target), caption)
    graphs = study.models["gbt"].graphs
    trees = {f"gbt, {w}": graphs[g] for w, g in zip(TARGETS, TREES, strict=True) if g in graphs}
    caption = "Training curves. The epoch or tree with the lowest validation loss is kept."
    yield embedded_plot(_curves({"mlp": study.models["mlp"].graphs[MLP], **trees}), caption)
    yield embedded_plot(_importances(trees), "Feature importances: shares of the trees' gain.")
    yield from (_energy(name, building) for name, building in study.buildings.items())


def _fit_plot(test: SetpointEstimates, target: int) -> Figure:
    figure, (scatters, histograms) = new_figure(2, len(_PLOTTED), 5, sharex="row", sharey="row")
    pairs = [test.pairs(name, target) for name in _PLOTTED]
    reach = max(np.abs(estimates - truth).max(initial=0.5) for truth, estimates in pairs)
    for name, (truth, estimates), scatter, histogram in zip(
        _PLOTTED, pairs, scatters, histograms, strict=True
    ):
        scatter.plot(truth, estimates, ".", markersize=4, alpha=0.2)
        level = float(np.nanmean(test.truth[:, target]))
        scatter.axline((level, level), slope=1, color="black", linewidth=0.8)
        scatter.set(title=_LABELS[name], xlabel="actual (°C)")
        histogram.hist(estimates - truth, bins=41, range=(-reach, reach))
        histogram.set(xlabel="predicted − actual (°C)")
    scatters[0].set_ylabel("predicted (°C)")
    histograms[0].set_ylabel("rows")
    return figure


def _curves(graphs: Mapping[str, FittedGraph]) -> Figure:
    figure, (panels,) = new_figure(1, len(graphs), 2.8)
    for panel, (name, graph) in zip(panels, graphs.items(), strict=True):
        rounds = np.arange(len(graph.curve)) + 1
        panel.plot(rounds, graph.curve, label=["training", "validation"])
        panel.set(title=name, xlabel="epoch" if name == "mlp" else "trees", ylim=(0, None))
        panel.locator_params(axis="x", integer=True)
    panels[0].set_ylabel("mean squared error (°C²)")
    panels[0].legend()
    return figure


def _importances(trees: Mapping[str, FittedGraph]) -> Figure:
    figure, (panels,) = new_figure(1, len(trees), 3, sharex=True)
    for panel, (name, graph) in zip(panels, trees.items(), strict=True):
        used = [index for index in np.argsort(graph.importances) if graph.importances[index]]
        panel.barh(
            [FEATURES[index] for index in used], [graph.importances[index] for index in used]
        )
        panel.set(title=name, xlabel="share of gain")
    return figure


def _energy(name: str, building: SplitBuilding) -> Html:
    table = building.table
    gap = table.values[..., Signal.OUTDOOR_TEMPERATURE] - table.values[..., Signal.TEMPERATURE]
    if np.isnan(gap).all():
        return paragraph(f"The energy proxy needs temperature, in and outdoors, in {name}.")
    span = building.calendar.span(table.first_bin, len(gap))
    figure, ((by_hour, by_day),) = new_figure(1, 2, 2.8, width_ratios=(1, 2))
    by_hour.bar(np.arange(24), _mean_by(span.slot // BINS_PER_HOUR, gap))
    by_hour.set(title="by hour", xlabel="local hour", ylabel="E per zone (relative)")
    dates = np.arange(span.day[0], span.day[-1] + 1).astype("datetime64[D]")
    by_day.bar(dates, 24 * _mean_by(span.day - span.day[0], gap), width=0.9)
    by_day.set(title="by day")
    by_day.tick_params(axis="x", labelrotation=30)
    return embedded_plot(
        figure,
        f"The energy proxy E = K·(T_out − T_in)·Δt in {name}, with K = 1 and Δt in hours. It is "
        "relative and not metered. Below zero a zone loses heat; above zero it gains heat.",
    )


def _mean_by(groups: Ints, values: Floats) -> Any:
    """The mean of the known values, [bin, zone], in each group of bins."""
    sums, counts = np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1)
    return ratio(np.bincount(groups, sums), np.bincount(groups, counts))
