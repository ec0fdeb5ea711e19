"""What both studies' parts of the report share."""

import base64
import io
import math
from collections.abc import Mapping
from typing import Any, SupportsFloat

from matplotlib.figure import Figure

from zonecast.html.page import (
    Html,
    element,
    heading,
    table,
)
from zonecast.training.backtest.listings import Listing, format_figure
from zonecast.training.studies.split import SplitBuilding


def cell(value: SupportsFloat, style: str) -> str:
    return format_figure(None if math.isnan(value) else float(value), style)


def listing_section(listing: Listing) -> Html:
    return element("section", heading(listing.title, 3), table(listing.header, listing.rows))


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


def embedded_plot(plot: Figure, caption: str) -> Html:
    """Embed a matplotlib figure."""
    image = io.BytesIO()
    plot.savefig(image, format="png", dpi=120, bbox_inches="tight", metadata={"Software": None})
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
    return element(
        "figure", element("img", src=source, alt=caption), element("figcaption", caption)
    )
