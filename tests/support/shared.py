"""Reference data and tools that lie beside the checkout."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"

DATA_SETS = {
    "vienna": ("occupancy", "Europe/Vienna", "AT"),
    "robod": ("occupancy", "Asia/Singapore", "SG"),
    "hpdmobile": ("occupancy", "America/Denver", "US"),
    "aalborg": ("occupancy", "Europe/Copenhagen", "DK"),
    "fraunhofer-flat": ("setpoints", "Europe/Berlin", "DE"),
    "nest-spring": ("setpoints", "America/New_York", "US"),
    "ecobee-summer": ("setpoints", "America/New_York", "US"),
    "vermont-homes": ("setpoints", "Etc/GMT+5", "US"),
    "texas-homes": ("setpoints", "Etc/GMT+6", "US"),
}
"""Folder, time zone and country of each real data set."""


def shared(relative):
    """Return a path under ../shared, or skip the test where it is absent."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}")
    return path


def data_set(name):
    """Return a real data set's path, time zone and country."""
    folder, timezone, country = DATA_SETS[name]
    return shared(f"data/{folder}/{name}.csv.gz"), timezone, country
