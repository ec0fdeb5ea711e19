"""Backtests the real data sets and scores them with the independent scorers.

`python -m tests.accuracy.measure` prints the tables of docs/accuracy.md.
"""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from statistics import mean

from tests.support.forecasting import reference_scores
from tests.support.shared import DATA_SETS, data_set

OCCUPANCY_SETS = ("vienna", "robod", "hpdmobile")
SETPOINT_SETS = tuple(name for name, (task, *_) in DATA_SETS.items() if task == "setpoints")
BASELINES = ("hold", "yesterday", "last_week")


@cache
def measure(name):
    history, timezone, country = data_set(name)
    with tempfile.TemporaryDirectory() as folder:
        forecasts = Path(folder) / "forecasts.csv.gz"
        options = ["--timezone", timezone, "--country", country, "--forecasts", forecasts]
        command = [sys.executable, "-m", "zonecast", "backtest", history, *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return reference_scores(DATA_SETS[name][0], history, forecasts)


def setpoint_series():
    """Each series' figures, by its data set and target."""
    return {
        f"{name}, {target}": {
            "mae": leads["all"]["model"]["mae"],
            "best_baseline": min(leads["all"][baseline]["mae"] for baseline in BASELINES),
            "mae_15min": leads["15min"]["model"]["mae"],
            "hold_15min": leads["15min"]["hold"]["mae"],
            "inside": leads["all"]["interval_coverage"],
            "width": leads["all"]["interval_width"],
            "coverage": leads["all"]["coverage"],
        }
        for name in SETPOINT_SETS
        for target, leads in measure(name).items()
    }


def mean_of_series(key):
    return mean(series[key] for series in setpoint_series().values())


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print()


def print_occupancy():
    figures = {
        "Brier skill over 24 h": ("full_horizon", "skill"),
        "Brier skill in the first hour": ("first_hour", "skill"),
        "calibration error": ("full_horizon", "ece"),
        "conflict": ("rolling", "conflict"),
        "conflict in the worst zone": ("rolling", "worst_zone_conflict"),
        "arrivals in a window": ("rolling", "arrivals_in_setback"),
        "empty time in windows": ("rolling", "captured"),
        "the same on weekdays, 08:00–18:00": ("rolling", "daytime_captured"),
        "a day ahead: conflict": ("day_ahead", "conflict"),
        "a day ahead: empty time in windows": ("day_ahead", "captured"),
        "fixed timer: conflict": ("timer", "conflict"),
        "fixed timer: arrivals in its off hours": ("timer", "arrivals_in_setback"),
        "fixed timer: empty time in them": ("timer", "captured"),
        "bins with a forecast": ("coverage", "step_1"),
    }
    rows = []
    for label, (section, key) in figures.items():
        shares = [measure(name)[section][key] for name in OCCUPANCY_SETS]
        rows.append([label, *("no windows" if s is None else f"{s:.1%}" for s in shares)])
    print_table(["", *OCCUPANCY_SETS], rows)


def print_setpoints():
    columns = {
        "zonecast": ("mae", ".3f"),
        "best baseline": ("best_baseline", ".3f"),
        "zonecast at 15 min": ("mae_15min", ".3f"),
        "hold at 15 min": ("hold_15min", ".3f"),
        "inside the 80% interval": ("inside", ".1%"),
        "its width": ("width", ".2f"),
    }
    series = setpoint_series()
    series["**mean**"] = {key: mean_of_series(key) for key, _ in columns.values()}
    rows = [
        [name, *(format(figures[key], style) for key, style in columns.values())]
        for name, figures in series.items()
    ]
    print_table(["series", *columns], rows)


if __name__ == "__main__":
    print_occupancy()
    print_setpoints()
