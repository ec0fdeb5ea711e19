"""What both studies' parts of the report share."""

import math
from collections.abc import Mapping
from typing import SupportsFloat

from zonecast.training import report
from zonecast.training.listings import Listing, show
from zonecast.training.studies.split import SplitBuilding


def cell(value: SupportsFloat, style: str) -> str:
    return show(None if math.isnan(value) else float(value), style)


def shown(listing: Listing) -> report.Html:
    title, table = report.heading(listing.title, 3), report.table(listing.header, listing.rows)
    return report.element("section", title, table)


def split_listing(buildings: Mapping[str, SplitBuilding]) -> Listing:
    rows = [
        [name, str(len(b.table.zones))]
        + [b.calendar.dates(part.start, part.stop) for part in (b.train, b.validation, b.test)]
        for name, b in buildings.items()
    ]
    header = ["history", "zones", "training", "validation", "test"]
    return Listing("The split: 70%, 15% and 15% of the time that holds data", header, rows)
