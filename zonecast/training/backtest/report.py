"""The backtest's HTML report: what an operator needs to decide whether to install."""

from collections.abc import Sequence

import numpy as np

from zonecast.bins import ratio
from zonecast.html.charts import Axis, calendar_chart, dot_chart, line_chart
from zonecast.html.page import (
    Html,
    details,
    element,
    grid,
    heading,
    page,
    paragraph,
    table,
)
from zonecast.inference.calendar import FULL_FORECAST_EVERY
from zonecast.inference.forecast.comfort import OFF_C
from zonecast.inference.rules import ZoneRules
from zonecast.timebase import BINS_PER_HOUR, STEPS
from zonecast.training.backtest.listings import (
    Listing,
    controllers_listing,
    findings,
    listings,
    rivals_listing,
    zones_listing,
    zones_over_limits,
)
from zonecast.training.backtest.scores import BacktestScores, Sums
from zonecast.training.backtest.summary import (
    SETPOINT_BASELINES,
    TARGETS,
    BacktestSummary,
    Figures,
)
from zonecast.training.backtest.verdict import (
    ARRIVALS_OFF,
    CONTROLLERS,
    KELVIN_HOURS,
    SAVING,
    assumptions,
    verdict,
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
    "in a window, and empty": "var(--captured)",
    "in a window, but occupied": "var(--conflict)",
}
_TERMS = {
    "Always-on": "Holds the occupant's own setpoints, whoever is there.",
    "Plain timer": "Sets back outside its hours, and starts early enough to be ready for them.",
    "Timer with a sensor": "The same, but it restores the setpoints while someone is there and "
    "for half an hour after, and eases them by half a degree in an empty room in its hours.",
    "Energy saved": "Simulated heating and cooling, against always-on. It is an estimate.",
    "Degree-hours": "The depth of the setbacks times their length.",
    "Arrivals off": f"The share of arrivals that found the room over {OFF_C:g} °C outside the own "
    "setpoints.",
    "Kelvin-hours": "How far the room was outside the own setpoints, times how long, while "
    "someone was there.",
    "Empty window": "A time in which a zone is forecast to be empty. It is not time set back: "
    "recovery starts inside a window, and a shallow setback may stand outside one.",
    "Found occupied": "The share of the windows' time that turned out occupied, counted before "
    f"any withdrawal. zonecast aims for under {ZoneRules().conflict_limit:.0%} in each zone.",
    "Arrivals unforeseen": "The share of arrivals that came inside a window. "
    f"zonecast aims to keep it under {ZoneRules().arrival_limit:.0%}.",
    "A day ahead": "Only the windows that were announced at midnight, never revised.",
    "Nights and weekends": "Fixed windows, from 19:00 to 07:00 and all weekend.",
    "Overlapping kWh": "Metered energy while a zone was in a window and empty. It is not a saving: "
    "a setback removes only part of it.",
    "Brier score": "The mean squared error of the forecast chance of occupancy. The schedule is "
    "the zone's own mean for that weekday and time so far; skill is the share of its error that "
    "zonecast removes.",
    "Calibration error": "The mean gap between a forecast chance and how often it came true.",
}


def backtest_report(title: str, summary: BacktestSummary, scores: BacktestScores) -> Html:
    site, zones = summary.site, summary.zones
    anchors = {name: f"zone{n}" for n, name in enumerate(list(zones)[:MOST_ZONES_DRAWN])}
    sections = [
        details(name, element("div", *_zone(scores, n, zones[name]), id=anchor))
        for n, (name, anchor) in enumerate(anchors.items())
    ]
    if len(zones) > MOST_ZONES_DRAWN:
        sections.append(paragraph(f"Only the first {MOST_ZONES_DRAWN} zones have charts."))
    rivals = rivals_listing(zones)
    return page(
        title,
        _verdict(verdict(site, zones)),
        paragraph(summary.scope),
        *_estimate(site["simulation"]),
        *([heading(rivals.title, 3), _linked(rivals, anchors)] if rivals.rows[1:] else []),
        heading("The forecasts behind it" if site["simulation"] else "The forecasts"),
        *_forecasts(scores, slice(None), site),
        heading("Terms"),
        *(paragraph(element("b", f"{term}. "), meaning) for term, meaning in _TERMS.items()),
        heading("Zones"),
        *map(paragraph, zones_over_limits(zones)),
        _linked(zones_listing(zones), anchors),
        *sections,
    )


def _zone(scores: BacktestScores, number: int, figures: Figures) -> list[Html]:
    forecasts = _forecasts(scores, slice(number, number + 1), figures)
    return [
        _verdict(verdict(figures)),
        *_estimate(figures["simulation"]),
        heading("The forecasts", 3),
        *forecasts,
    ]


def _verdict(sentences: Sequence[str]) -> Html:
    first, *rest = sentences
    return element("div", paragraph(element("b", first)), *map(paragraph, rest), class_="verdict")


def _bullets(sentences: Sequence[str]) -> Html:
    return element("ul", *(element("li", sentence) for sentence in sentences))


def _linked(listing: Listing, anchors: dict[str, str]) -> Html:
    rows = (
        [element("a", name, href=f"#{anchors[name]}") if name in anchors else name, *cells]
        for name, *cells in listing.rows
    )
    return table(listing.header, rows)


def _estimate(simulation: Figures) -> list[Html]:
    if not simulation:
        return []
    listing = controllers_listing(simulation)
    return [
        heading(listing.title, 3),
        table(listing.header, listing.rows),
        grid(*_trade_offs(simulation)),
        heading("What the estimate rests on", 3),
        _bullets(assumptions(simulation)),
    ]


def _trade_offs(simulation: Figures) -> list[Html]:
    charts = []
    for measure, style in ((ARRIVALS_OFF, ".0%"), (KELVIN_HOURS, ",g")):
        dots = {
            name: (simulation[key][measure.key], simulation[key][SAVING.key])
            for key, name in CONTROLLERS.items()
        }
        if None not in dots["zonecast"]:
            across, up = np.array(list(dots.values())).T
            charts.append(
                dot_chart(
                    "Simulated energy saved against discomfort: top left is best",
                    Axis.around(across, style, measure.name),
                    Axis.around(up, ".0%"),
                    dots,
                )
            )
    return charts


def _forecasts(scores: BacktestScores, zones: slice, figures: Figures) -> list[Html]:
    parts = [_bullets(findings(figures))]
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
    in_window = scores.in_window[zones, : scores.bins] & known
    if len(occupied) == 1:
        outcome = np.where(known, (occupied > 0) + 2 * in_window, -1)[0]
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
            ("Share of zones in an empty window", in_window, "var(--series0)"),
        )
    ]
