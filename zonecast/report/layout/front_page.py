"""The report's first page, which has to do for someone who reads no other."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from zonecast.bins import ratio
from zonecast.html.page import Html, element, heading, paragraph
from zonecast.inference.calendar import date_of
from zonecast.inference.forecast.comfort import OFF_C
from zonecast.report.layout.charts import bars
from zonecast.report.summary import Figures, PeriodReport
from zonecast.report.totals import Total
from zonecast.report.wording import counted, date_range, duration, long_date, percent, roughly

FINDINGS_SHOWN, GAPS_NAMED, MOST_DAILY_BARS = 5, 3, 62
BASES = {
    "zone_meter": "the zones' meters",
    "site_meter": "the site's meter",
    "heat_loss": "a stated heat loss",
    "degree_hours": "the outdoor temperature, with no meter",
}


def front_page(report: PeriodReport) -> list[Html]:
    figures = report.figures
    return [
        element("p", _scope(figures), class_="faint"),
        heading("What setbacks saved"),
        *_saving(report),
        heading("Comfort"),
        _cards(_comfort(report)),
        heading("What needs attention"),
        *_attention(figures),
    ]


def report_text(report: PeriodReport) -> str:
    """The same in brief, for a terminal."""
    figures = report.figures
    saved = (f"  {value} {unit} ({note})" for value, unit, note in _saved(figures))
    saving = [_verdict(figures) or "Setbacks saved:", *saved, *_setbacks(figures)]
    comfort = (
        f"{value} {name}" + f" ({note})" * bool(note) for value, name, note in _comfort(report)
    )
    found = [f"{finding_name(each)} {each['evidence']}" for each in figures["findings"]]
    attention = [*found[:FINDINGS_SHOWN], _findings_in_all(figures)]
    parts = [f"{figures['site']}: {_scope(figures)}"], saving, comfort, attention
    return "\n\n".join("\n".join(filter(None, part)) for part in parts).replace("\N{NBSP}", " ")


def day_names(report: PeriodReport) -> list[str]:
    return [f"{date_of(day).day} {date_of(day):%b}" for day in report.totals.days]


def _scope(figures: Figures) -> str:
    zones = counted(figures["zone_count"], "zone")
    if not figures["coverage"]:
        return f"{zones}. There is no data in this period."
    period = f"{long_date(figures['since'])} to {long_date(figures['until'])}"
    covered = percent(np.floor(figures["coverage"] * 100) / 100 or figures["coverage"])
    scope = f"{period}, {zones}. There is data for {covered} of that time"
    gaps = [date_range(gap["since"], gap["until"]) for gap in figures["gaps"][:GAPS_NAMED]]
    if more := figures["gaps"][GAPS_NAMED:]:
        gaps.append(f"and {counted(len(more), 'more gap')}")
    return f"{scope}, and none for {', '.join(gaps)}." if gaps else f"{scope}."


def _cards(cards: Iterator[tuple[str, str, str]]) -> Html:
    parts = (
        element("div", element("b", value), element("span", name), element("small", note))
        for value, name, note in cards
    )
    return element("div", *parts, class_="cards")


def _amounts(figures: Figures, name: str) -> Iterator[tuple[str, str, str]]:
    """Each amount that is known, its unit, and its range."""
    for key, unit in (("kwh", "kWh"), ("money", figures["currency"]), ("co2_kg", "kg of CO₂")):
        amount, low, high = (figures[f"{name}_{key}{end}"] for end in ("", "_low", "_high"))
        if amount is not None:
            yield roughly(amount), unit or "at the tariff", f"{roughly(low)} to {roughly(high)}"


def _share_range(figures: Figures, name: str) -> str:
    return f"{percent(figures[f'{name}_low'])} to {percent(figures[f'{name}_high'])}"


def _verdict(figures: Figures) -> str:
    """Why there is no saving to show, or empty."""
    if reason := figures["no_saving_reason"]:
        return f"No saving can be told, since {reason}."
    return "" if figures["setback_hours"] else "Nothing was saved, since no setback was applied."


def _saved(figures: Figures) -> Iterator[tuple[str, str, str]]:
    if not _verdict(figures):
        share = percent(figures["saving_share"]), "of heating and cooling energy"
        amounts = (*share, _share_range(figures, "saving")), *_amounts(figures, "saving")
        yield from ((value, unit, f"estimate; likely {ends}") for value, unit, ends in amounts)


def _saving(report: PeriodReport) -> Iterator[Html]:
    figures = report.figures
    verdict = _verdict(figures)
    yield element("p", verdict, class_="verdict") if verdict else _cards(_saved(figures))
    yield paragraph(" ".join(_setbacks(figures)))
    if figures["saving_share"] or figures["could_have_saved_share"]:
        yield _saving_chart(report)


def _setbacks(figures: Figures) -> Iterator[str]:
    if figures["setback_share"] is None:
        return
    yield (
        f"Setbacks were advised for {percent(figures['advised_share'])} of the time, and really "
        f"applied for {percent(figures['setback_share'])}."
    )
    if (figures["could_have_saved_share"] or 0) >= 0.001:
        amounts = [f"{amount} {unit}" for amount, unit, _ in _amounts(figures, "could_have_saved")]
        about = f", or about {' and '.join(amounts[:2])}" if amounts else ""
        share = percent(figures["could_have_saved_share"]) + " more" * bool(figures["saving_share"])
        yield (
            f"Following all the advice could have saved {share} "
            f"({_share_range(figures, 'could_have_saved')}){about}."
        )
    if bases := figures["saving_basis"]:
        yield (
            "These are estimates, against holding the occupants' own setpoints, from room "
            f"temperatures and {' or '.join(BASES[basis] for basis in bases)}."
        )
        count, estimated, with_kwh = (
            figures[key] for key in ("zone_count", "zones_estimated", "zones_with_kwh")
        )
        if estimated < count:
            yield f"They cover {estimated:,} of the {count:,} zones."
        if 0 < with_kwh < estimated:
            yield f"The amounts cover only the {with_kwh:,} with a meter or a stated heat loss."


def _saving_chart(report: PeriodReport) -> Html:
    estimate, names = report.estimate, day_names(report)
    step, period = (1, "day") if len(names) <= MOST_DAILY_BARS else (7, "week")
    in_kwh = bool(estimate.has_kwh.any())
    zones = estimate.has_kwh if in_kwh else slice(None)
    saved, missed, used, hours = (
        np.add.reduceat(by_day[:, zones].sum(axis=1), np.arange(0, len(names), step)).clip(0)
        for by_day in (
            estimate.saved_by_day,
            estimate.missed_by_day,
            estimate.used_by_day,
            report.totals[Total.BALANCE_HOURS],
        )
    )
    scale = np.where(hours > 0, 1 if in_kwh else np.nan_to_num(ratio(100, used + saved)), np.nan)
    series = {"saved": saved * scale}
    if missed.any():
        series["could have saved"] = missed * scale
    return bars(
        f"Estimated for each {period}, in {'kWh' if in_kwh else '%'}", names[::step], series
    )


def _comfort(report: PeriodReport) -> Iterator[tuple[str, str, str]]:
    figures, scale = report.figures, report.scale
    if figures["arrivals"]:
        name = f"of arrivals found the room over {scale.degrees(OFF_C)} off"
        yield (
            percent(figures["arrivals_off"]),
            name,
            f"of {counted(figures['arrivals'], 'arrival')}",
        )
    if figures["kelvin_hours"] is not None:
        judged = np.count_nonzero(report.totals.by_zone(Total.JUDGED_HOURS))
        amount = scale.degree_hours(figures["kelvin_hours"] / judged)
        yield amount, "degree-hours of discomfort a zone", f"°{scale.unit} off, while occupied"
    else:
        yield (
            scale.temperature(figures["mean_temperature"]),
            "mean room temperature",
            "no arrivals can be judged",
        )
    if (turns := figures["dial_turns_after_setback"]) is not None:
        yield f"{turns:,.0f}", "dial turns after a setback", "towards more comfort"
    times, hours = (sum(alarm[key] for alarm in figures["alarms"]) for key in ("times", "hours"))
    yield (
        f"{times:,}",
        "alarm" if times == 1 else "alarms",
        f"{duration(hours)}, summed over zones" if times else "",
    )


def _attention(figures: Figures) -> Iterator[Html]:
    items = (
        element(
            "li",
            element("a", finding_name(each), href=f"#finding{n}"),
            " ",
            evidence_and_cost(each, figures["currency"]),
        )
        for n, each in enumerate(figures["findings"][:FINDINGS_SHOWN], 1)
    )
    yield element("ol", *items)
    yield paragraph(_findings_in_all(figures))


def _findings_in_all(figures: Figures) -> str:
    if not (findings := figures["findings"]):
        if not figures["enough_data"]:
            return "There is too little data to look for faults."
        return "No fault was found, as far as the building's sensors can show."
    kinds = Counter(each["title"].lower() for each in findings).most_common()
    zones = counted(len({each["zone"] for each in findings}), "zone")
    listed = "; ".join(f"{title}: {count:,}" for title, count in kinds)
    return f"In all, {len(findings):,} findings in {zones} ({listed})." * (
        len(findings) > FINDINGS_SHOWN
    )


def finding_name(finding: Figures) -> str:
    return f"{finding['zone']}: {finding['title'].lower()}."


def evidence_and_cost(finding: Figures, currency: str) -> str:
    kwh, money = finding["wasted_kwh"], finding["wasted_money"]
    price = f", or {roughly(money)} {currency}".rstrip() if money else ""
    cost = f" That took an estimated {roughly(kwh)} kWh{price}." if kwh else ""
    return f"{finding['evidence']}{cost}"
