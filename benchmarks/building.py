"""The benchmarks' simulated site: 370 zones, 2,080 devices and five weeks of history."""

import csv
import shutil
import sys
from datetime import UTC, datetime

import numpy as np

from tests.support.daemon import Daemon
from zonecast.bins import Table
from zonecast.config.points import zones_of
from zonecast.config.site import load_site
from zonecast.gateway.state.learning import new_forecaster
from zonecast.gateway.state.maintenance import maintaining
from zonecast.history import write_history
from zonecast.inference.calendar import Calendar
from zonecast.signals import Signal
from zonecast.simulation.building import simulate_building
from zonecast.simulation.people import WORK_KINDS
from zonecast.simulation.traffic import command_topic_of, topic_of
from zonecast.timebase import BIN_S, BINS_PER_DAY

ZONES, DEVICES = 370, 2080
HISTORY_BINS = 35 * BINS_PER_DAY
START = datetime(2026, 11, 17, 23, 30, tzinfo=UTC).timestamp()
"""A Tuesday night, when most zones have a window to withdraw. The second tick is a full one."""
START_BIN = int(START // BIN_S)
SIGNALS = (
    Signal.OCCUPIED,
    Signal.TEMPERATURE,
    Signal.HEAT_SETPOINT,
    Signal.COOL_SETPOINT,
    Signal.HUMIDITY,
    Signal.POWER,
)


def simulated(zones=ZONES, first_bin=START_BIN - HISTORY_BINS, bins=HISTORY_BINS):
    table = simulate_building(zones, Calendar("UTC"), first_bin, bins, 8, list(WORK_KINDS))
    for signal in set(Signal) - set(SIGNALS):
        table.values[..., signal] = np.nan
    table.values[:, DEVICES - 5 * ZONES :, Signal.POWER] = np.nan
    return table


def last_values(table):
    """Each device's zone, signal and last known value."""
    devices = []
    for column, zone in enumerate(table.zones):
        for signal in SIGNALS:
            series = table.values[:, column, signal]
            if len(known := series[~np.isnan(series)]):
                devices.append((zone, signal, round(float(known[-1]), 1)))
    return devices


def write_points(folder, devices, control=False):
    """With `control`, setpoints can be written to. Release 0.1.0 lacks that column."""
    header = ["zone", "signal", "topic", "field", "command_topic"][: 5 if control else 4]
    with (folder / "points.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(header)
        for zone, signal, _ in devices:
            topics = topic_of(zone, signal), "value", command_topic_of(zone, signal)
            rows.writerow([zone, signal.key, *topics][: len(header)])


def prepare(folder, table, python=sys.executable, control=False):
    """Make a site with the history imported, by the zonecast of that Python."""
    folder.mkdir(parents=True)
    write_points(folder, last_values(table), control)
    write_history(table, folder / "history.csv")
    daemon = Daemon(folder, "mqtt://127.0.0.1:1", now=START)
    daemon.python = python
    daemon.command("import", folder / "history.csv")


def prepare_copies(folder, original, table, count):
    """Make a site of `count` zones that repeat the original's, and what it has learned."""
    folder.mkdir(parents=True)
    rows = np.arange(count) % len(table.zones)
    zones = tuple(f"{table.zones[row]}.{number}" for number, row in enumerate(rows))
    last_day = table.between(table.end_bin - BINS_PER_DAY, table.end_bin)
    devices = last_values(Table(zones, last_day.first_bin, last_day.values[:, rows]))
    write_points(folder, devices, control=True)
    shutil.copy(original / "site.toml", folder)
    with maintaining(*load_site(original / "site.toml")) as (learning, bundle):
        learned = learning.load(bundle, START_BIN).export()
    settings, points = load_site(folder / "site.toml")
    with maintaining(settings, points) as (learning, bundle):
        forecaster = new_forecaster(settings, zones_of(points), bundle)
        forecaster.load(learned, rows)
        learning.replace(forecaster, bundle)
    return devices
