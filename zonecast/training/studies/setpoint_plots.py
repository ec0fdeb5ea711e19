"""The setpoint study's plots."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from zonecast.bins import Floats, Ints
from zonecast.inference.forecast.scorecard import ratio
from zonecast.inference.forecast.studies.setpoints import FEATURES, MLP, TREES
from zonecast.signals import Signal
from zonecast.timebase import BINS_PER_HOUR
from zonecast.training.backtest.summary import TARGETS
from zonecast.training.html import page as report
from zonecast.training.studies.fitted import Part
from zonecast.training.studies.report_parts import new_figure
from zonecast.training.studies.setpoint_study import SetpointStudy, Trial
from zonecast.training.studies.split import SplitBuilding

_PLOTTED = ("mlp", "gbt", "zonecast", "zonecast_24h")


def figures(study: SetpointStudy, labels: Mapping[str, str]) -> Iterator[report.Html]:
    for target, word in enumerate(TARGETS):
        if not np.isnan(study.test.truth[:, target]).all():
            caption = f"Predicted against actual “{word}”, and the residuals, on the test rows."
            yield report.figure(_fit_plot(study.test, target, labels), caption)
    graphs = study.models["gbt"].graphs
    trees = {f"gbt, {w}": graphs[g] for w, g in zip(TARGETS, TREES, strict=True) if g in graphs}
    caption = "Training curves. The epoch or tree with the lowest validation loss is kept."
    yield report.figure(_curves({"mlp": study.models["mlp"].graphs[MLP], **trees}), caption)
    yield report.figure(_importances(trees), "Feature importances: shares of the trees' gain.")
    yield from (_energy(name, building) for name, building in study.buildings.items())


def _fit_plot(trial: Trial, target: int, labels: Mapping[str, str]) -> Figure:
    figure, (scatters, histograms) = new_figure(2, len(_PLOTTED), 5, sharex="row", sharey="row")
    pairs = [trial.pairs(name, target) for name in _PLOTTED]
    reach = max(np.abs(estimates - truth).max(initial=0.5) for truth, estimates in pairs)
    for name, (truth, estimates), scatter, histogram in zip(
        _PLOTTED, pairs, scatters, histograms, strict=True
    ):
        scatter.plot(truth, estimates, ".", markersize=4, alpha=0.2)
        level = float(np.nanmean(trial.truth[:, target]))
        scatter.axline((level, level), slope=1, color="black", linewidth=0.8)
        scatter.set(title=labels[name], xlabel="actual (°C)")
        histogram.hist(estimates - truth, bins=41, range=(-reach, reach))
        histogram.set(xlabel="predicted − actual (°C)")
    scatters[0].set_ylabel("predicted (°C)")
    histograms[0].set_ylabel("rows")
    return figure


def _curves(parts: Mapping[str, Part]) -> Figure:
    figure, (panels,) = new_figure(1, len(parts), 2.8)
    for panel, (name, part) in zip(panels, parts.items(), strict=True):
        rounds = np.arange(len(part.curve)) + 1
        panel.plot(rounds, part.curve, label=["training", "validation"])
        panel.set(title=name, xlabel="epoch" if name == "mlp" else "trees", ylim=(0, None))
        panel.locator_params(axis="x", integer=True)
    panels[0].set_ylabel("mean squared error (°C²)")
    panels[0].legend()
    return figure


def _importances(trees: Mapping[str, Part]) -> Figure:
    figure, (panels,) = new_figure(1, len(trees), 3, sharex=True)
    for panel, (name, part) in zip(panels, trees.items(), strict=True):
        used = [index for index in np.argsort(part.importances) if part.importances[index]]
        panel.barh([FEATURES[index] for index in used], [part.importances[index] for index in used])
        panel.set(title=name, xlabel="share of gain")
    return figure


def _energy(name: str, building: SplitBuilding) -> report.Html:
    table = building.table
    gap = table.values[..., Signal.OUTDOOR_TEMPERATURE] - table.values[..., Signal.TEMPERATURE]
    if np.isnan(gap).all():
        return report.paragraph(f"The energy proxy needs temperature, in and outdoors, in {name}.")
    span = building.calendar.span(table.first_bin, len(gap))
    figure, ((by_hour, by_day),) = new_figure(1, 2, 2.8, width_ratios=(1, 2))
    by_hour.bar(np.arange(24), _mean_by(span.slot // BINS_PER_HOUR, gap))
    by_hour.set(title="by hour", xlabel="local hour", ylabel="E per zone (relative)")
    dates = np.arange(span.day[0], span.day[-1] + 1).astype("datetime64[D]")
    by_day.bar(dates, 24 * _mean_by(span.day - span.day[0], gap), width=0.9)
    by_day.set(title="by day")
    by_day.tick_params(axis="x", labelrotation=30)
    return report.figure(
        figure,
        f"The energy proxy E = K·(T_out − T_in)·Δt in {name}, with K = 1 and Δt in hours. It is "
        "relative and not metered. Below zero a zone loses heat; above zero it gains heat.",
    )


def _mean_by(groups: Ints, values: Floats) -> Any:
    """The mean of the known values, [bin, zone], in each group of bins."""
    sums, counts = np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1)
    return ratio(np.bincount(groups, sums), np.bincount(groups, counts))
