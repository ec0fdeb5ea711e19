"""Small histories written as text, and their bins as lists."""

from datetime import UTC, datetime, timedelta
from math import isnan
from textwrap import dedent

from zonecast.bins import Table
from zonecast.signals import SIGNALS

MONDAY = datetime(2026, 1, 19, 8, tzinfo=UTC)


def at(minutes):
    return (MONDAY + timedelta(minutes=minutes)).isoformat()


def save(path, text):
    path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def log(signal, *changes, zone="lab"):
    """Return rows of a long table from (minutes, value) pairs."""
    return "".join(f"{at(minutes)},{zone},{signal},{value}\n" for minutes, value in changes)


def bins(history, signal, zone=None):
    """Return one signal of one zone, with None for unknown."""
    table = Table.of(history)
    values = table.values[:, table.zones.index(zone) if zone else 0, SIGNALS[signal]]
    return [None if isnan(value) else round(value, 2) for value in values.tolist()]
