"""The backtest's HTML report: what an operator needs to decide whether to install."""

from collections.abc import Sequence

import numpy as np

from zonecast.bins import ratio
from zonecast.inference.calendar import FULL_FORECAST_EVERY
from zonecast.inference.rules import ZoneRules
from zonecast.timebase import BINS_PER_HOUR, STEPS
from zonecast.training.backtest.listings import findings, listings, zones_listing, zones_over_limits
from zonecast.training.backtest.scores import BacktestScores, Sums
from zonecast.training.backtest.summary import (
    SETPOINT_BASELINES,
    TARGETS,
    BacktestSummary,
    Figures,
)
from zonecast.training.html.charts import Axis, calendar_chart, line_chart
from zonecast.training.html.page import (
    Html,
    details,
    element,
    grid,
    heading,
    page,
    paragraph,
    table,
)

MOST_ZONES_DRAWN = 500

# A single lead meets only eight times of day, so later leads are pooled three hours at a time.
_LEAD_EDGES = np.array([0, 1, 4, *range(FULL_FORECAST_EVERY, STEPS + 1, FULL_FORECAST_EVERY)])
_LEAD_HOURS = (_LEAD_EDGES[:-1] + 1 + _LEAD_EDGES[1:]) / 2 / BINS_PER_HOUR
_LEAD_AXIS = Axis(range(0, 25, 4), title="hours ahead")
_SHARES = (0, 0.25, 0.5, 0.75, 1)
_TENTHS = np.linspace(0, 1, 11)
_OUTCOMES = {
    "empty": "var(--empty)",
    "occupied": "var(--occupied)",
    "set back and empty": "var(--captured)",
    "set back but occupied": "var(--conflict)",
}
_TERMS = {
    "Conflict": "The share of set-back time that turned out occupied, counted before any "
    f"withdrawal. zonecast aims to keep it under {ZoneRules().conflict_limit:.0%} in each zone.",
    "Arrivals met": "The share of arrivals that found the zone set back. "
    f"zonecast aims to keep it under {ZoneRules().arrival_limit:.0%}.",
    "Captured": "The share of empty time that was set back.",
    "A day ahead": "Only the windows that were announced at midnight, never revised.",
    "Fixed timer": "Sets back from 19:00 to 07:00, and all weekend.",
    "Overlapping kWh": "Metered energy while a zone was set back and empty. It is not a saving: "
    "a setback removes only part of it.",
    "Brier score": "The mean squared error of the forecast chance of occupancy. The schedule is "
    "the zone's own mean for that weekday and time so far; skill is the share of its error that "
    "zonecast removes.",
    "Calibration error": "The mean gap between a forecast chance and how often it came true.",
}


def backtest_report(title: str, summary: BacktestSummary, scores: BacktestScores) -> Html:
    site, zones = summary.site, summary.zones
    overview = zones_listing(zones)
    rows = [
        [element("a", name, href=f"#zone{number}") if number < MOST_ZONES_DRAWN else name, *cells]
        for number, (name, *cells) in enumerate(overview.rows)
    ]
    sections = [
        details(name, element("div", *_section(scores, slice(n, n + 1), figures), id=f"zone{n}"))
        for n, (name, figures) in enumerate(zones.items())
        if n < MOST_ZONES_DRAWN
    ]
    if len(zones) > MOST_ZONES_DRAWN:
        sections.append(paragraph(f"Only the first {MOST_ZONES_DRAWN} zones have charts."))
    return page(
        title,
        paragraph(summary.scope),
        heading("The whole site"),
        *_section(scores, slice(None), site),
        heading("Terms"),
        *(paragraph(element("b", f"{term}. "), meaning) for term, meaning in _TERMS.items()),
        heading("Zones"),
        *map(paragraph, zones_over_limits(zones)),
        table(overview.header, rows),
        *sections,
    )


def _section(scores: BacktestScores, zones: slice, figures: Figures) -> list[Html]:
    parts = [element("ul", *(element("li", sentence) for sentence in findings(figures)))]
    for listing in listings(figures):
        parts += [heading(listing.title, 3), table(listing.header, listing.rows)]
    charts, calendars = _setpoint_charts(scores, zones), []
    if figures["occupancy"]:
        charts = _occupancy_charts(scores, zones) + charts
        calendars = _calendars(scores, zones)
    return [*parts, grid(*charts), *calendars]


def _occupancy_charts(scores: BacktestScores, zones: slice) -> list[Html]:
    by_lead = _by_lead(
        "Occupancy error by lead (Brier score): the gap to a baseline is the skill",
        ("zonecast", "schedule", "no change"),
        scores.occupancy[zones].sum(axis=0),
    )
    count, forecast, came_true = scores.reliability[zones].sum(axis=0)
    diagonal = np.array([0.0, 1.0])
    reliability = line_chart(
        "Reliability: how often a forecast chance of occupancy came true",
        Axis(_SHARES, ".0%", "forecast chance"),
        Axis(_SHARES, ".0%"),
        {
            "zonecast": (ratio(forecast, count), ratio(came_true, count)),
            "perfect": (diagonal, diagonal),
        },
        dots=True,
    )
    return [by_lead, reliability]


def _setpoint_charts(scores: BacktestScores, zones: slice) -> list[Html]:
    names = ("zonecast", *SETPOINT_BASELINES.values())
    return [
        _by_lead(f"Error of the {name} by lead, °C", names, sums)
        for name, sums in zip(TARGETS.values(), scores.setpoints[zones].sum(axis=0), strict=True)
        if sums.any()
    ]


def _by_lead(caption: str, names: Sequence[str], sums: Sums) -> Html:
    rows, *totals = np.add.reduceat(sums, _LEAD_EDGES[:-1], axis=1)
    errors = {name: ratio(total, rows) for name, total in zip(names, totals, strict=False)}
    lines = {name: (_LEAD_HOURS, error) for name, error in errors.items()}
    return line_chart(caption, _LEAD_AXIS, Axis.up_to(errors.values()), lines)


def _calendars(scores: BacktestScores, zones: slice) -> list[Html]:
    occupied = scores.occupied[zones, : scores.bins]
    known = ~np.isnan(occupied)
    set_back = scores.set_back[zones, : scores.bins] & known
    if len(occupied) == 1:
        outcome = np.where(known, (occupied > 0) + 2 * set_back, -1)[0]
        return [calendar_chart("Windows against occupancy", scores.span, outcome, _OUTCOMES)]
    return [
        calendar_chart(
            caption,
            scores.span,
            np.nan_to_num(np.rint(ratio(flags.sum(axis=0), known.sum(axis=0)) * 10), nan=-1),
            {f"{n:.0%}": f"color-mix(in srgb, {colour} {n:.0%}, var(--empty))" for n in _TENTHS},
        )
        for caption, flags, colour in (
            ("Share of zones occupied", occupied > 0, "var(--occupied)"),
            ("Share of zones set back", set_back, "var(--series0)"),
        )
    ]
