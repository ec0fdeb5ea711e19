"""The empty-window study in words and tables."""

from collections.abc import Iterator

import numpy as np

from zonecast.html.page import (
    Html,
    heading,
    paragraph,
)
from zonecast.training.backtest.listings import Listing
from zonecast.training.studies.occupancy_models import MAX_FORECASTS, hybrid_members
from zonecast.training.studies.occupancy_study import (
    CONFLICT_LIMIT,
    MIN_RESAMPLED_DAYS,
    OWN_ADVICE,
    RESAMPLES,
    BootstrapInterval,
    DayScores,
    Doubles,
    OccupancyStudy,
)
from zonecast.training.studies.report_parts import (
    cell,
    embedded_plot,
    listing_section,
    new_figure,
    split_listing,
)

RULE = (
    "Each zone's day is forecast once, at midnight. The study's rule recommends windows of an hour "
    "or more under the threshold that covered the most load on the validation days with at most "
    f"{CONFLICT_LIMIT:.0%} conflict. The daemon never uses that rule: its own limits, on the last "
    "line, are stricter. kWh is metered load in recommended bins that were empty, not a saving."
)
_LABELS = {OWN_ADVICE: "zonecast, own limits"}
_COMPARED = ("auprc", "conflict", "captured")
_COLUMNS = {
    "auprc": ("AUPRC", ".3f"),
    "bins": ("bins", ",.0f"),
    "windows": ("windows", ",.0f"),
    "conflicts": ("conflicts", ",.0f"),
    "conflict": ("conflict", ".1%"),
    "captured": ("captured", ".1%"),
    "kwh": ("overlapping kWh", ",.1f"),
}


def verdict(study: OccupancyStudy) -> str:
    """A study's model is advised only if its AUPRC is higher over the whole bootstrap interval."""
    gaps = {b: gap for (a, b), gap in study.differences("auprc").items() if a == "zonecast"}
    best = min(gaps, key=lambda name: gaps[name].value)
    keep = "Empty windows: keep zonecast's model."
    if np.isnan(gaps[best].value):
        return f"{keep} No test bin was empty, so nothing could be ranked."
    own, other = (study.figures[name]["auprc"][0] for name in ("zonecast", best))
    facts = f"AUPRC is {own:.3f} for zonecast and {other:.3f} for {best}, the study's best here"
    if not study.test.resampled:
        return f"{keep} {facts}; there are too few test days to tell them apart."
    if gaps[best].crosses_zero:
        return f"{keep} {facts}; the interval of the difference crosses zero."
    if gaps[best].value > 0:
        return f"{keep} {facts}."
    return f"Empty windows: consider zonecast train --occupancy-model {best}. {facts}."


def headline(study: OccupancyStudy) -> Listing:
    rows = [
        [
            _LABELS.get(name, name),
            *(cell(figures[key], style) for key, (_, style) in _COLUMNS.items()),
            cell(figures["threshold"], ".2f"),
        ]
        for name, figures in study.results().items()
    ]
    days = study.test.day_count
    title = (
        f"Empty windows on {days} test day{'s' * (days > 1)}, {study.test.share_empty:.0%} empty"
    )
    return Listing(title, ["", *(label for label, _ in _COLUMNS.values()), "threshold"], rows)


def section(study: OccupancyStudy) -> Iterator[Html]:
    yield heading("The empty-window study")
    yield paragraph(RULE)
    yield listing_section(headline(study))
    yield _plot(study)
    weights = zip(hybrid_members(), study.weights[0], strict=True)
    yield paragraph(
        f"The hybrid is {' + '.join(f'{weight:.1f} × {name}' for name, weight in weights)}. "
        f"The models learn from a seeded sample of at most {MAX_FORECASTS:,} forecasts. "
        f"The search counted {'load' if study.validation.metered else 'time, with no meter'}. "
        "AUPRC is for “empty”; a forecast with no skill scores the share of empty bins. In its own "
        "building the study found schedule 0.850, LightGBM 0.838, Transformer 0.762, linear 0.593 "
        "and hybrid 0.851, and in 43 days the hybrid recommended 259 bins in 14 windows with no "
        "conflict."
    )
    yield listing_section(split_listing(study.buildings))
    yield heading("How sure these figures are")
    yield paragraph(_resampling(study.test, "test"))
    if study.test.resampled:
        yield from (listing_section(_differences(study, measure)) for measure in _COMPARED)
    yield paragraph(_resampling(study.validation, "validation"))
    if study.validation.resampled:
        yield listing_section(_stability(study))


def _plot(study: OccupancyStudy) -> Html:
    figure, (panels,) = new_figure(1, len(_COMPARED), 2.8, sharey=True)
    lines = np.arange(len(study.figures))
    for panel, measure in zip(panels, _COMPARED, strict=True):
        value, low, high = np.transpose(
            [BootstrapInterval.of(f[measure]) for f in study.figures.values()]
        )
        panel.hlines(lines, low, high)
        panel.plot(value, lines, "o")
        panel.set(title=_COLUMNS[measure][0], xlim=(max(panel.get_xlim()[0], -0.005), None))
        panel.locator_params(axis="x", nbins=5)
    panels[0].set_yticks(lines, [_LABELS.get(name, name) for name in study.figures])
    panels[0].set_ylim(len(lines) - 0.5, -0.5)
    caption = "The test days' figures, from 0 to 1, with 95% intervals if there are enough days."
    return embedded_plot(figure, caption)


def _resampling(scores: DayScores, part: str) -> str:
    if not scores.resampled:
        return f"A bootstrap needs {MIN_RESAMPLED_DAYS} {part} days, and has {scores.day_count}."
    return (
        f"The intervals below hold 95% of {RESAMPLES} resamples of the {scores.day_count} {part} "
        f"days, drawn in blocks of {scores.block_days} and the same for every model."
    )


def _differences(study: OccupancyStudy, measure: str) -> Listing:
    label, style = _COLUMNS[measure]
    rows = [
        [
            f"{first} − {second}",
            *(cell(figure, f"+{style}") for figure in gap),
            "crosses zero" if gap.crosses_zero else "",
        ]
        for (first, second), gap in study.differences(measure).items()
    ]
    header = ["", "difference", "low", "high", ""]
    return Listing(f"Differences in {label}, by paired block bootstrap", header, rows)


def _stability(study: OccupancyStudy) -> Listing:
    weights = zip(hybrid_members(), study.weights.T, strict=True)
    choices = {f"weight of {name} in the hybrid": resampled for name, resampled in weights}
    choices |= {f"threshold of {name}": resampled for name, resampled in study.thresholds.items()}
    rows = [[label, *_choice(resampled)] for label, resampled in choices.items()]
    header = ["", "chosen", "interval", "resamples that choose the same"]
    return Listing("How stable the choices are", header, rows)


def _choice(resampled: Doubles) -> list[str]:
    value, low, high = BootstrapInterval.of(resampled)
    return [f"{value:.2f}", f"{low:.2f} to {high:.2f}", f"{np.mean(resampled[1:] == value):.0%}"]
