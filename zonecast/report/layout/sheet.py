"""The report as CSV: a row for the site, for each group and for each zone."""

import csv
import io

from zonecast.report.summary import PeriodReport
from zonecast.tables import escape_cell


def report_sheet(report: PeriodReport) -> str:
    """An unknown figure is an empty cell. The byte-order mark lets Excel read any name."""
    figures, keys = report.figures, list(report.site)
    kinds: dict[str, list[str]] = {}
    for finding in figures["findings"]:
        kinds.setdefault(finding["zone"], []).append(finding["kind"])
    text = io.StringIO()
    sheet = csv.writer(text, lineterminator="\n")
    sheet.writerow(["level", "name", "group", "since", "until", *keys, "currency", "findings"])
    levels = {
        "site": {figures["site"]: figures},
        "group": figures["groups"],
        "zone": figures["zones"],
    }
    for level, by_name in levels.items():
        for name, row in by_name.items():
            cells = [level, name, row.get("group"), figures["since"], figures["until"]]
            cells += [*(row[key] for key in keys), figures["currency"]]
            sheet.writerow(map(_cell, [*cells, kinds.get(name) if level == "zone" else None]))
    return f"\N{BOM}{text.getvalue()}"


def _cell(value: object) -> object:
    if isinstance(value, list):
        return " ".join(value)
    return escape_cell(value) if isinstance(value, str) else value
