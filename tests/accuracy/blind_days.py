"""How many setbacks on people CO2 prevents while a presence sensor is blind, and at what cost.

Run it with `python -m tests.accuracy.blind_days`.
"""

import csv
import gzip
import json
import random
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.support.office import write_site
from tests.support.shared import shared
from zonecast.testing import SteppedSite

BLIND_SHARE = 0.3
SEEDS = range(10, 18)
"""Each gives one choice of blind days."""
SIGHTED_DAYS = 3
"""The first days, in which a zone gets no window anyway."""
THERMOSTAT = {"heat_setpoint": 21, "temperature": 21}
TIMEZONES = {"mons": "Europe/Brussels", "windesheim": "Europe/Amsterdam"}
SECOND_HALF = {"mons": "2015-02-12", "windesheim": "2022-10-22"}


def rows_of(name):
    with gzip.open(shared(f"data/occupancy/{name}.csv.gz"), "rt") as file:
        return list(csv.DictReader(file))


def blind_days(rows, seed):
    """A random share of the days on which someone came."""
    days = sorted({row["time"][:10] for row in rows})[SIGHTED_DAYS:]
    used = sorted({row["time"][:10] for row in rows if row["occupied"] == "1"}.intersection(days))
    return set(random.Random(seed).sample(used, round(BLIND_SHARE * len(used))))


def set_back(rows, timezone, copies):
    """[row, copy]: a setback is recommended as the row's bin begins, before its readings come.

    A copy of a room is a set of blind days, and whether it has the CO2 point.
    """
    rooms = sorted({row["zone"] for row in rows})
    points = ["zone,signal,topic,field,unit"]
    for room in rooms:
        for copy, (_, has_co2) in enumerate(copies):
            signals = ["occupied", *THERMOSTAT] + ["co2"] * has_co2
            points += [f"{room}-{copy},{signal},{room}-{copy}/{signal},," for signal in signals]
    with TemporaryDirectory() as folder:
        site_file = write_site(Path(folder), points="\n".join(points), timezone=timezone)
        site = SteppedSite(site_file, rows[0]["time"])
    advised = np.zeros((len(rows), len(copies)), bool)
    for number, row in enumerate(rows):
        start = datetime.fromisoformat(row["time"])
        site.advance(start)
        for copy, (blind, has_co2) in enumerate(copies):
            zone = f"{row['zone']}-{copy}"
            advised[number, copy] = site.advice(zone)["setback_recommended"]
            values = dict(THERMOSTAT)
            if row["occupied"]:
                values["occupied"] = row["occupied"] == "1" and row["time"][:10] not in blind
            if has_co2 and row["co2"]:
                values["co2"] = float(row["co2"])
            for signal, value in values.items():
                site.send(start, f"{zone}/{signal}", json.dumps(value))
    return advised


def measure(name, seeds):
    """Set-back bins by part of the data: [choice, on people or other, without or with CO2]."""
    rows = rows_of(name)
    choices = [blind_days(rows, seed) for seed in seeds]
    copies = [(blind, has_co2) for blind in choices for has_co2 in (False, True)]
    advised = set_back(rows, TIMEZONES[name], copies).reshape(len(rows), len(choices), 2)
    truth = np.array([row["occupied"] for row in rows])
    early = np.array([row["time"] < SECOND_HALF[name] for row in rows])
    parts = {"all": early | ~early, "first half": early, "second half": ~early}
    return {
        part: np.stack([advised[chosen & (truth == label)].sum(axis=0) for label in "10"], axis=1)
        for part, chosen in parts.items()
    }


def shares_gone(counts):
    """Of the setbacks on people, and of the others."""
    return 1 - counts[..., 1] / np.maximum(counts[..., 0], 1)


def show(name, parts):
    for part, counts in parts.items():
        total = counts.sum(axis=0)
        gone, cost = shares_gone(total)
        print(f"{name}, {part}: {gone:.1%} of {total[0, 0]} go, for {cost:.1%} of {total[1, 0]}")
    print("  by choice:", *(f"{gone:.0%}/{cost:.1%}" for gone, cost in shares_gone(parts["all"])))


if __name__ == "__main__":
    for name in TIMEZONES:
        show(name, measure(name, SEEDS))
