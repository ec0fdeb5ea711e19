"""A simulated block of flats with thermostats and contacts, whose heat balance is known exactly."""

import sys
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

import numpy as np

from zonecast.bins import Block, ClosedBin
from zonecast.config.site import load_site
from zonecast.gateway.state.store import Store, stored_wins
from zonecast.history import write_history
from zonecast.inference.calendar import Calendar
from zonecast.report.findings import KINDS
from zonecast.report.subject import ReportSubject
from zonecast.report.summary import PeriodReport
from zonecast.report.tally import PeriodTally
from zonecast.signals import BIN_COLUMNS, Signal

FIRST_BIN = int(datetime(2026, 1, 5, tzinfo=UTC).timestamp()) // 900
"""A Monday's midnight, in UTC."""
KW_PER_K, GAINS_C, HOURS = 0.08, 6, 25
SENSED = (
    *("temperature", "humidity", "heat_setpoint", "window_open", "door_open"),
    *("occupied", "hvac_power"),
)


@dataclass
class Flats:
    """It is a `History`. Arrays are [bin, zone]; change the causes, and then `run` it."""

    count: int
    days: int
    seed: int = 0
    depth: float = 0
    """Of the setback that is advised and applied from 09:00 to 16:00."""
    first_bin: int = FIRST_BIN
    zones: tuple = ()
    columns: dict = field(default_factory=dict)

    def __post_init__(self):
        random, shape = np.random.default_rng(self.seed), (self.days * 96, self.count)
        self.zones = self.zones or tuple(
            f"Flat {n // 37 + 1}{n % 37 + 1:02}" for n in range(self.count)
        )
        day, hour = np.arange(shape[0])[:, None] / 96, np.arange(shape[0])[:, None] % 96 / 4
        spells = np.interp(
            day, np.arange(0, self.days + 4, 4), random.normal(0, 3, (self.days + 7) // 4)
        )
        outdoors = 9 - 9 * np.cos(day / 58.1) - 3 * np.cos((hour - 3) / 3.82) + spells
        is_out = (hour >= 9) & (hour < 16)
        own = random.choice([19.5, 20, 21, 21.5, 22], self.count) - 2 * (hour < 6)
        causes = {
            "outdoor_temperature": outdoors,
            "heat_setpoint": own,
            "humidity": random.uniform(38, 55, self.count) + 30 * (hour == 7),
            "window_open": (hour == 7.5) | (hour == 7.75) | (hour == 19),
            "door_open": (hour == 8.5) | (hour == 17.5),
            "occupied": (hour < 8.75) | (hour >= 17.5),
            "recommended_from": own - self.depth * is_out,
            "applied_from": np.where(is_out & (self.depth > 0), own - self.depth, np.nan),
        }
        self.columns = {k: np.broadcast_to(v, shape).astype(np.float32) for k, v in causes.items()}
        self.most_kw = np.full(self.count, 60 * KW_PER_K)

    def __getitem__(self, name):
        return self.columns[name]

    def run(self, without=()):
        """Fill in the temperatures and the meters, and then drop some signals."""
        applied, outdoors = self["applied_from"], self["outdoor_temperature"]
        held = np.where(np.isnan(applied), self["heat_setpoint"], applied)
        rooms, kw = np.empty_like(held), np.empty_like(held)
        room, kwh_per_k = held[0], KW_PER_K * HOURS
        for at in range(len(held)):
            left_alone = room + (outdoors[at] + GAINS_C - room) / HOURS / 4
            kw[at] = ((held[at] - left_alone) * kwh_per_k * 4).clip(0, self.most_kw)
            rooms[at] = room = left_alone + kw[at] / kwh_per_k / 4
        self.kwh = float(kw.sum(dtype=np.float64)) / 4
        self.columns |= {"temperature": rooms.round(1), "hvac_power": kw.round(3)}
        for name in without:
            del self.columns[name]
        return self

    def blank(self, bins, zones=slice(None)):
        for values in self.columns.values():
            values[bins, zones] = np.nan

    @property
    def signals(self):
        return frozenset(signal for signal in Signal if signal.key in self.columns)

    def blocks(self):
        for first in range(0, self.days * 96, 96):
            columns = np.full((96, self.count, len(BIN_COLUMNS)), np.nan, np.float32)
            for name, values in self.columns.items():
                columns[..., BIN_COLUMNS.index(name)] = values[first : first + 96]
            yield Block(self.first_bin + first, *np.split(columns, [len(Signal)], axis=2))

    def report(self, **subject):
        tally = PeriodTally(ReportSubject("flats", Calendar("UTC"), self.zones, **subject))
        tally.add_history(self)
        return PeriodReport.of(tally).figures

    def write(self, path):
        write_history(self, path)
        return path

    def write_points(self, folder):
        rows = ["zone,signal,topic,name,group", ",outdoor_temperature,outdoors,,"]
        for n, zone in enumerate(self.zones):
            rows += (f"{zone},{key},{n}/{key},{key} {n},Floor {n // 37 + 1}" for key in SENSED)
        (folder / "points.csv").write_text("\n".join(rows), encoding="utf-8")

    def store(self, site_file):
        """As a daemon would have stored it."""
        settings, points = load_site(site_file)
        bins = (
            ClosedBin.of_columns(number, columns)
            for block in self.blocks()
            for number, columns in enumerate(block.columns(), block.first_bin)
        )
        with Store(settings.site.state_dir) as store:
            store.write_bins(store.zones.register(points), bins, stored_wins)


def days(first, end):
    return slice(first * 96, end * 96)


def plant(flats, kind, zone, bins):
    """Give a zone the cause of a finding, before `run`."""
    hour = np.arange(flats.days * 96)[bins] % 96 / 4
    if kind in ("overheated", "too_cold"):
        flats["heat_setpoint"][bins, zone] = 26 if kind == "overheated" else 12
        flats["recommended_from"][bins, zone] = flats["heat_setpoint"][bins, zone]
        flats["applied_from"][bins, zone] = np.nan
    elif kind == "window_open":
        flats["window_open"][bins, zone] = (hour >= 9) & (hour < 17)
    elif kind == "not_reaching_setpoint":
        flats["heat_setpoint"][:, zone] = flats["recommended_from"][:, zone] = 23
        flats["applied_from"][:, zone] = np.nan
        flats.most_kw[zone] = 12 * KW_PER_K
    elif kind == "damp":
        flats["humidity"][bins, zone] = 78
    elif kind == "probably_vacant":
        for name in ("door_open", "window_open", "occupied"):
            flats[name][bins, zone] = 0
    else:
        flats["recommended_from"][bins, zone] = flats["heat_setpoint"][bins, zone]
        flats["applied_from"][bins, zone] = 17


def found(report):
    return {(finding["zone"], finding["kind"]) for finding in report["findings"]}


if __name__ == "__main__":  # SITE.toml ZONES DAYS: store a building with some faults
    site, building = Path(sys.argv[1]), Flats(*map(int, sys.argv[2:]), depth=3)
    for flat, fault in zip(range(0, building.count, 9), cycle(KINDS)):
        plant(building, fault, flat, days(4, 18))
    building.run().write_points(site.parent)
    building.store(site)
