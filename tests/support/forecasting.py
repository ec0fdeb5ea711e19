"""Small made-up histories, and ways to run the forecaster and the reference scorers on them."""

import json
import subprocess
import sys
from datetime import date
from functools import cache

import numpy as np

from tests.support.shared import shared
from zonecast.bins import Table, unknown
from zonecast.inference.calendar import Calendar, day_of
from zonecast.inference.forecast.forecaster import Forecaster
from zonecast.models.bundle import load_bundle
from zonecast.signals import Signal
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

UTC = Calendar("UTC")
MONDAY = date(2025, 3, 3)
FIRST_BIN = day_of(MONDAY) * BINS_PER_DAY

base_bundle = cache(load_bundle)


def at(day, hour=0):
    """The position in a history of a time, counted from its first Monday."""
    return day * BINS_PER_DAY + round(hour * BINS_PER_HOUR)


def office_hours(days):
    """1 from 09:00 to 17:00 on weekdays, and otherwise 0."""
    span = UTC.span(FIRST_BIN, at(days))
    return ((span.weekday < 5) & (span.slot >= at(0, 9)) & (span.slot < at(0, 17))).astype(float)


def table_of(*zones):
    """Each zone is a dict from a signal's name to its values."""
    bins = max(np.size(series) for zone in zones for series in zone.values())
    values = unknown(bins, len(zones), len(Signal))
    for number, zone in enumerate(zones):
        for name, series in zone.items():
            values[:, number, Signal[name.upper()]] = series
    return Table(tuple(f"room{n + 1}" for n in range(len(zones))), FIRST_BIN, values)


def feed(forecaster, table, until=None, when=lambda issued_bin: False):
    """Observe the bins not yet seen, up to a position. Forecast `when` told to, and at the end."""
    end_bin = table.end_bin if until is None else table.first_bin + until
    for bin_number in range(max(forecaster.last_bin + 1, table.first_bin), end_bin):
        forecaster.observe(bin_number, table.values[bin_number - table.first_bin])
        if when(bin_number + 1):
            forecaster.forecast(16)
    return forecaster.forecast(96)


def forecaster_for(table, calendar=UTC):
    return Forecaster(len(table.zones), calendar, base_bundle())


def reference_scores(task, truth, forecasts):
    """Run the independent scorer for "occupancy" or "setpoints"."""
    command = [sys.executable, shared(f"tools/score_{task}.py"), truth, forecasts, "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
