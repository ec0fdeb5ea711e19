"""The report as one printable HTML page, which needs no script and no other file."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date

import numpy as np

from zonecast.html.page import Html, element, heading, page, paragraph, table
from zonecast.inference.publication import ZONE_ALARMS
from zonecast.report.findings import KINDS, Finding
from zonecast.report.layout.charts import bars, day_lines
from zonecast.report.layout.front_page import day_names, evidence_and_cost, finding_name, front_page
from zonecast.report.summary import Figures, PeriodReport
from zonecast.report.totals import known_median
from zonecast.report.wording import (
    UNKNOWN,
    counted,
    date_range,
    duration,
    long_date,
    percent,
    roughly,
    whole,
)

MOST_CHARTS, MOST_ALARMS = 30, 60
TILE_SPAN_C = 4
"""A zone this far from the building's median gets the strongest colour."""

_METHOD = {
    "Saving": "No building can be run both ways at once, so the saving is an estimate. It counts "
    "the degrees that each room really gave up during and after a setback that its thermostat "
    "showed, and takes off the cost of recovering. Heat loss turns those degree-hours into energy.",
    "Heat loss": "With a meter, it is fitted to weekly energy and temperatures. A site's meter is "
    "shared equally between its zones. With no meter, a stated figure gives the kWh, and the share "
    "assumes usual gains from sun and people, so that it errs low.",
    "Range": "It allows for the method and for what is not measured. It is a judgement that was "
    "checked on simulated buildings only, and not a confidence interval. One zone's figure is less "
    "sure than the site's, since neighbours share heat, and mild weeks are the least sure.",
    "Could have saved": "Advice that no thermostat showed is never counted as saved. What it might "
    "have saved comes from a model of a usual room, and so has a wider range.",
    "Gaps": "Time with no data counts for nothing, and no figure is scaled up to cover it.",
    "Alarms": "They are found again from the quarter-hours' readings, by today's rules. Stuck "
    "sensors, and alarms about the gateway or its links, are not among them.",
}


def report_page(report: PeriodReport, links: Mapping[str, str] | None = None) -> Html:
    """`links`, by their text, stand above it on a screen."""
    figures = report.figures
    nav = (element("a", text, href=target) for text, target in (links or {}).items())
    parts = [element("nav", *nav), element("section", *front_page(report), class_="front")]
    if figures["coverage"]:
        parts += [*_findings(report), *_by_group(report), *_by_month(report)]
        parts += [*_alarms(figures), heading("Zones"), _table(report, "Zone", figures["zones"])]
        parts.append(heading("How the figures are made"))
        parts += (paragraph(element("b", f"{term}. "), text) for term, text in _METHOD.items())
    title = f"{figures['site']}: energy and comfort"
    return page(title, element("main", *parts, class_="period"))


def _findings(report: PeriodReport) -> Iterator[Html]:
    listed = report.figures["findings"]
    if not listed:
        return
    yield heading("Findings, worst first")
    for number, (finding, facts) in enumerate(
        zip(report.findings[:MOST_CHARTS], listed, strict=False), 1
    ):
        text = element(
            "div",
            heading(f"{number}. {finding_name(facts)}", 3),
            element("p", date_range(facts["since"], facts["until"]), class_="faint"),
            paragraph(evidence_and_cost(facts, report.figures["currency"])),
            paragraph(element("b", "What to do. "), facts["action"]),
        )
        chart = _finding_chart(report, finding)
        yield element("article", text, chart, id=f"finding{number}", class_="finding")
    if rest := listed[MOST_CHARTS:]:
        yield heading(f"{counted(len(rest), 'more finding')}", 3)
        rows = ([each["zone"], each["title"], each["evidence"]] for each in rest)
        yield element("div", table(["Zone", "Finding", "Evidence"], rows), class_="words")


def _finding_chart(report: PeriodReport, finding: Finding) -> Html:
    series, caption = finding.series, KINDS[finding.kind].chart
    if not caption:
        caption = f"Daily means, in °{report.scale.unit}"
        series = {name: report.scale.of(values) for name, values in series.items()}
    if not any(np.isfinite(values).any() for values in series.values()):
        return paragraph("No day has enough data for a chart.")
    return day_lines(caption, day_names(report), series, finding.marked)


def _by_group(report: PeriodReport) -> Iterator[Html]:
    figures, scale = report.figures, report.scale
    if figures["groups"]:
        yield heading("Groups")
        yield _table(report, "Group", figures["groups"])
    key, measure = ("mean_temperature", "room temperature")
    if figures[key] is None:
        key, measure = ("mean_heat_setpoint", "heating setpoint")
    known = [zone[key] for zone in figures["zones"].values() if zone[key] is not None]
    if len(known) < 2:
        return
    median, flagged = known_median(np.array(known)), {each["zone"] for each in figures["findings"]}
    tiles: dict[str, list[Html]] = {group: [] for group in figures["groups"]}
    for name, zone in figures["zones"].items():
        style = "background:var(--missing)" if zone[key] is None else _tint(zone[key] - median)
        value = element("b", scale.temperature(zone[key]))
        tile = element("span", name, value, style=style, class_="found" * (name in flagged))
        tiles.setdefault(zone["group"] or "No group" * bool(figures["groups"]), []).append(tile)
    yield heading("Zones by group" if figures["groups"] else "Zones side by side")
    yield paragraph(
        f"Each zone's mean {measure}: red above the median of {scale.temperature(median)}, and "
        "blue below. A zone with a frame has a finding."
    )
    for group, members in tiles.items():
        yield element("div", element("h3", group), element("div", *members), class_="tiles")


def _tint(above_c: float) -> str:
    colour = "var(--conflict)" if above_c > 0 else "var(--series0)"
    strength = 0.55 * min(abs(above_c) / TILE_SPAN_C, 1)
    return f"background:color-mix(in srgb, {colour} {strength:.0%}, var(--empty))"


def _by_month(report: PeriodReport) -> Iterator[Html]:
    months = report.figures["months"]
    proxy = np.array([month["energy_proxy"] for month in months], np.float64)
    if np.isnan(proxy).all():
        return
    names = [f"{date.fromisoformat(month['month'] + '-01'):%b %Y}" for month in months]
    partial = [
        f"{n} has {m['days']:.0f}" for n, m in zip(names, months, strict=True) if 0 < m["days"] < 27
    ]
    caption = f"For the mean zone, in °{report.scale.unit}·h"
    yield element(
        "section",
        heading("Energy proxy by month"),
        paragraph(
            "The setpoint study's E = K·(T_out − T_in)·Δt, with K = 1 and Δt in hours. It is "
            "relative, and not metered. Below zero a zone loses heat. Only days with data count",
            f": {', '.join(partial)}." if partial else ".",
        ),
        bars(caption, names, {"energy proxy": report.scale.difference(proxy)}),
    )


def _alarms(figures: Figures) -> Iterator[Html]:
    if not (alarms := figures["alarms"]):
        return
    yield heading("Past alarms, longest first")
    rows = (
        [
            each["zone"],
            ZONE_ALARMS[each["alarm"]],
            ", ".join(each["devices"] or each["signals"]),
            whole(each["times"]),
            duration(each["hours"]),
            duration(each["longest_hours"]),
            long_date(each["last_raised"]) + ", and not cleared" * each["standing"],
        ]
        for each in alarms[:MOST_ALARMS]
    )
    header = ["Zone", "Alarm", "Device", "Times", "In all", "Longest", "Last raised"]
    yield element("div", table(header, rows), class_="words")
    if rest := alarms[MOST_ALARMS:]:
        yield paragraph(f"The JSON also has the {len(rest):,} shorter ones.")


def _table(report: PeriodReport, kind: str, by_name: Mapping[str, Figures]) -> Html:
    """A column that is unknown in every row is left out."""
    scale, currency = report.scale, report.figures["currency"] or "money"
    columns: dict[str, tuple[str, Callable[[float], str]]] = {
        "coverage": ("Data", percent),
        "mean_temperature": ("Mean room", scale.temperature),
        "advised_share": ("Time advised", percent),
        "setback_share": ("Time applied", percent),
        "degree_hours": (f"Set back, °{scale.unit}·h", scale.degree_hours),
        "saving_share": ("Saved, estimate", percent),
        "saving_kwh": ("kWh", roughly),
        "saving_money": (currency, roughly),
        "saving_co2_kg": ("kg CO₂", roughly),
        "could_have_saved_share": ("Could have saved", percent),
        "arrivals_off": ("Arrivals off", percent),
        "kelvin_hours": (f"Discomfort, °{scale.unit}·h", scale.degree_hours),
        "dial_turns_after_setback": ("Dial turns", whole),
    }
    keys = [key for key in columns if any(row[key] is not None for row in by_name.values())]
    rows = (
        [name, *(_cell(row, key, columns[key][1]) for key in keys)] for name, row in by_name.items()
    )
    return table([kind, *(columns[key][0] for key in keys)], rows)


def _cell(figures: Figures, key: str, write: Callable[[float], str]) -> str:
    if (value := figures[key]) is None:
        return UNKNOWN
    stem = key.removesuffix("_share")
    if not (value and f"{stem}_low" in figures):
        return write(value)
    ends = f"{write(figures[f'{stem}_low']).rstrip('%')}–{write(figures[f'{stem}_high'])}"
    return element("span", write(value), element("small", ends))
