"""Simulated sites for timing commands, with every signal, setbacks, groups and calendars."""

import csv
import random
import shutil
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks import building
from benchmarks.programs import WORK
from tests.support.calendars import calendar, event
from zonecast.bins import ClosedBin, Table
from zonecast.config.site import load_site
from zonecast.gateway.state.maintenance import maintaining
from zonecast.gateway.state.store import stored_wins
from zonecast.history import write_history
from zonecast.inference.calendar import Calendar
from zonecast.signals import SETPOINTS, Signal
from zonecast.simulation.building import simulate_building
from zonecast.timebase import BINS_PER_DAY

INPUTS = WORK / "inputs" / "command-sites"
UNLIKE_ZONES = 37
"""A larger site repeats these, which is quicker to make."""


class SiteSize(NamedTuple):
    zones: int
    stored_days: int
    file_days: int
    groups: int
    events: int
    """In each group's calendar."""


SIZES = (
    SiteSize(5, 35, 365, 1, 50),
    SiteSize(370, 91, 28, 4, 5000),
    SiteSize(3700, 28, 2, 148, 100),
)


def copy_site(size, folder):
    """Fill a folder with a site, which is made on first use. Return its devices."""
    if not (made := INPUTS / "-".join(map(str, size))).exists():
        shutil.rmtree(draft := INPUTS / "draft", ignore_errors=True)
        _make(size, draft)
        draft.rename(made)
    shutil.copytree(made, folder)
    return building.last_values(_repeated(_learned(), size.zones, 1))


def calendar_settings(size):
    return "".join(f'[groups.g{n}]\ncalendar = "g{n}.ics"\n' for n in range(size.groups))


def _make(size, folder):
    if not (original := INPUTS / "original").exists():
        building.prepare(original, _learned())
    building.prepare_copies(folder, original, _learned(), size.zones)
    _add_groups(folder / "points.csv", size.groups)
    for group in range(size.groups):
        (folder / f"g{group}.ics").write_text(_calendar(size.events, random.Random(group)))
    days, unlike = max(size.stored_days, size.file_days), min(size.zones, UNLIKE_ZONES)
    bins = days * BINS_PER_DAY
    past = simulate_building(unlike, Calendar("UTC"), building.START_BIN - bins, bins, seed=81)
    write_history(_repeated(past, size.zones, size.file_days), folder / "history.csv")
    with maintaining(*load_site(folder / "site.toml")) as (learning, _):
        stored = _with_setbacks(past, size.zones, size.stored_days)
        learning.store.write_bins(learning.ids, stored, stored_wins)


@cache
def _learned():
    return building.simulated(UNLIKE_ZONES)


def _repeated(table, count, days):
    """The table's last days, under the names that `prepare_copies` gives."""
    rows = np.arange(count) % len(table.zones)
    zones = tuple(f"{table.zones[row]}.{number}" for number, row in enumerate(rows))
    last = table.between(table.end_bin - days * BINS_PER_DAY, table.end_bin)
    return Table(zones, last.first_bin, last.values[:, rows])


def _with_setbacks(table, count, days):
    """Empty rooms are advised a setback, and two in three show it."""
    last = table.between(table.end_bin - days * BINS_PER_DAY, table.end_bin)
    rows, noise = np.arange(count) % len(table.zones), np.random.default_rng(0)
    for number, unlike in enumerate(last.values, last.first_bin):
        values = unlike[rows]
        # Exact repeats would compress as no real site does.
        values[:, Signal.TEMPERATURE] += noise.integers(-20, 20, count) / 100
        is_empty = values[:, [Signal.OCCUPIED]] == 0
        advised = values[:, SETPOINTS] + is_empty * np.float32([-3, 3])
        applied = np.where(is_empty & (rows[:, None] % 3 > 0), advised, np.float32(np.nan))
        yield ClosedBin(number, values, applied, advised)


def _add_groups(path, count):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    with path.open("w", newline="") as file:
        grouped = ([*row, f"g{int(row[0].rpartition('.')[2]) % count}"] for row in rows)
        csv.writer(file).writerows([[*header, "group"], *grouped])


def _calendar(count, chance):
    """Meetings in the working hours of four years, of which one in a hundred is weekly."""
    midnight = datetime.fromtimestamp(building.START, UTC).replace(hour=0, minute=0)
    events = []
    for number in range(count):
        start = midnight + timedelta(chance.randrange(-1100, 360), hours=chance.randrange(8, 17))
        lines = [f"DTSTART;TZID=Europe/London:{start:%Y%m%dT%H%M%S}", "DURATION:PT1H"]
        lines += ["RRULE:FREQ=WEEKLY"] * (number % 100 == 0)
        events.append(event(*lines, uid=str(number)))
    return calendar(*events)
