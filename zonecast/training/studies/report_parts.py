"""What both studies' parts of the report share."""

import math
from collections.abc import Mapping
from typing import Any, SupportsFloat

from matplotlib.figure import Figure

from zonecast.training.backtest.listings import Listing, show
from zonecast.training.html import page as report
from zonecast.training.studies.split import SplitBuilding


def cell(value: SupportsFloat, style: str) -> str:
    return show(None if math.isnan(value) else float(value), style)


def shown(listing: Listing) -> report.Html:
    title, table = report.heading(listing.title, 3), report.table(listing.header, listing.rows)
    return report.element("section", title, table)


def new_figure(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, Any]:
    """A figure as wide as the page, and its panels, [row, column]."""
    figure = Figure(figsize=(10, height), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False, **options)
    for panel in panels.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def split_listing(buildings: Mapping[str, SplitBuilding]) -> Listing:
    rows = [
        [name, str(len(b.table.zones))]
        + [b.calendar.dates(part.start, part.stop) for part in (b.train, b.validation, b.test)]
        for name, b in buildings.items()
    ]
    header = ["history", "zones", "training", "validation", "test"]
    return Listing("The split: 70%, 15% and 15% of the time that holds data", header, rows)
