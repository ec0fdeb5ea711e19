"""The forms in which a report is given, by their file suffix."""

from collections.abc import Mapping

import msgspec

from zonecast.report.layout.page import report_page
from zonecast.report.layout.sheet import report_sheet
from zonecast.report.summary import PeriodReport


def render(report: PeriodReport, suffix: str, links: Mapping[str, str] | None = None) -> bytes:
    """`suffix` is html, csv or json. `links` are for the page."""
    if suffix == "json":
        return msgspec.json.format(msgspec.json.encode(report.figures)) + b"\n"
    return (report_sheet(report) if suffix == "csv" else report_page(report, links)).encode()
