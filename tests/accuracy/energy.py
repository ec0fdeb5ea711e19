"""Runs the advice in closed loop on the independent EnergyPlus bench. All of it is simulated.

`python -m tests.accuracy.energy` prints the tables of docs/saving.md and docs/report.md, and
draws the chart.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

import zonecast
from tests.accuracy.measure import print_table
from tests.support.shared import data_set, shared

ROOT = Path(__file__).resolve().parents[2]
BENCH_PYTHON = ROOT / "build/energyplus/bin/python"
RESULTS = ROOT / "build/energy"


class Scenario(NamedTuple):
    weather: str
    construction: str
    people: str = "vienna"
    oversize: float = 1.5
    start: str = ""
    days: int = 0

    def __str__(self):
        people = "" if self.people == "vienna" else f", {self.people}"
        plant = "" if self.oversize == 1.5 else f", plant × {self.oversize:g}"
        period = f", {self.days} days from {self.start}" if self.days else ""
        return f"{self.weather}, {self.construction}{people}{plant}{period}"


MAIN = (Scenario("Chicago", "light"), Scenario("Chicago", "heavy"), Scenario("Miami", "light"))
OTHERS = (
    Scenario("Phoenix", "heavy", start="2013-05-06", days=84),
    Scenario("Denver", "light", oversize=1, start="2013-01-07", days=84),
    Scenario("Miami", "light", "robod", start="2021-09-07", days=25),
    Scenario("Chicago", "heavy", "windesheim"),
    Scenario("Denver", "light", "hpdmobile", start="2019-11-20", days=36),
)
BASELINES = {
    "always-on": "always-on",
    "timer": "timer-optimum",
    "timer with a sensor": "timer-reactive",
    "sensor alone": "reactive",
    "oracle": "oracle",
}
CONTROLLERS = {
    "zonecast": [],
    "zonecast, limit 0.02": ["--advice", "discomfort_limit = 0.02"],
    "zonecast, on or off": [],
}
METERED = {"metered": ["--metered"], "metered, 1 °C": ["--metered", "--advice", "setback_c = 1"]}
"""zonecast with a meter in each room, which only its report reads."""


def is_shown(scenario, controller):
    """zonecast's variants take as long as it does, so the manual has them for one scenario."""
    return scenario == MAIN[0] or not controller.startswith("zonecast, ")


def people(name):
    if name == "windesheim":  # too short to score forecasts on, so not among the usual sets
        return shared("data/occupancy/windesheim.csv.gz"), "Europe/Amsterdam", "NL"
    return data_set(name)


def run(scenario, controller):
    """The bench's totals, with zonecast's `report`, kept until source or tools change."""
    if not (ROOT / "build/energyplus/.installed").exists():
        pytest.skip("needs EnergyPlus: run `make energyplus`, on x86-64")
    table, timezone, country = people(scenario.people)
    command = [BENCH_PYTHON, shared("tools/energyplus_bench.py"), "--json", "--table", table]
    command += ["--timezone", timezone, "--weather", scenario.weather]
    command += ["--construction", scenario.construction, "--oversize", str(scenario.oversize)]
    if scenario.days:
        command += ["--start", scenario.start, "--days", str(scenario.days)]
    inputs = [command[1], table]
    if controller in BASELINES:
        command += ["--baseline", BASELINES[controller], "--depth", "5"]
    else:
        tool = shared("tools/zonecast_controller.py")
        script = Path(__file__).with_name("on_or_off.py") if "on or off" in controller else tool
        options = [
            "--timezone",
            timezone,
            "--country",
            country,
            *(CONTROLLERS | METERED)[controller],
        ]
        package = Path(zonecast.__file__).parent
        inputs += [tool, script, *sorted([*package.rglob("*.py"), *package.rglob("*.onnx")])]
    digest = hashlib.sha256(repr((scenario, controller)).encode())
    for path in inputs:
        digest.update(path.read_bytes())
    kept = RESULTS / f"{digest.hexdigest()[:16]}.json"
    report = kept.with_suffix(".report")
    if controller not in BASELINES:
        words = [sys.executable, str(script), *options, "--report", str(report)]
        command += ["--controller", shlex.join(words)]
    if not kept.exists():
        RESULTS.mkdir(parents=True, exist_ok=True)
        paths = os.pathsep.join([str(ROOT), str(shared("tools"))])
        environment = os.environ | {"PYTHONPATH": paths, "PYTHONDONTWRITEBYTECODE": "1"}
        totals = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
        kept.write_bytes(totals)
    own_account = {"report": json.loads(report.read_bytes())} if report.exists() else {}
    return json.loads(kept.read_bytes()) | own_account


def run_all(scenarios, controllers):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        pairs = [(scenario, each) for each in controllers for scenario in scenarios]
        pairs = [pair for pair in pairs if is_shown(*pair)]
        list(pool.map(lambda pair: run(*pair), pairs))


def saving(scenario, controller):
    return 1 - run(scenario, controller)["energy_kwh"] / run(scenario, "always-on")["energy_kwh"]


def share_of_oracle(scenario, controller):
    return saving(scenario, controller) / saving(scenario, "oracle")


def cell(scenario, controller):
    if not is_shown(scenario, controller):
        return ""
    totals = run(scenario, controller)
    hours, off = totals["kelvin_hours_per_zone"], totals["arrivals_off_share"]
    return f"{100 * saving(scenario, controller):.1f} / {hours:.0f} / {100 * off:.1f}"


def estimate(scenario, controller):
    report = run(scenario, controller)["report"]
    ends = (100 * report[key] for key in ("saving_share", "saving_low", "saving_high"))
    return "{:.1f} / {:.1f} ({:.1f}–{:.1f})".format(100 * saving(scenario, controller), *ends)


def draw(path, controllers):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.2), layout="constrained")
    figure.suptitle("Energy against discomfort, simulated on EnergyPlus with a year of real people")
    for axes, scenario in zip(figure.subplots(1, len(MAIN), sharey=True), MAIN, strict=True):
        for controller, marker in zip(controllers, "oDv^sP*", strict=True):
            if not is_shown(scenario, controller):
                continue
            hours = run(scenario, controller)["kelvin_hours_per_zone"]
            colour = "tab:blue" if controller in CONTROLLERS else "0.35"
            point = hours, 100 * saving(scenario, controller)
            axes.plot(*point, marker, color=colour, markersize=9, label=controller)
        axes.set(title=str(scenario), xscale="log", xlim=(10, 1500), ylim=(0, 25))
        axes.set_xlabel("kelvin-hours of discomfort a zone")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("energy saved against always-on, %")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7)
    figure.savefig(path, dpi=90)


def main():
    shown, rivals = [*CONTROLLERS, *list(BASELINES)[1:]], ["timer with a sensor", "oracle"]
    run_all(MAIN, [*CONTROLLERS, *BASELINES])
    rows = [[name, *(cell(scenario, name) for scenario in MAIN)] for name in shown]
    rows.append(["share", *(f"{share_of_oracle(each, 'zonecast'):.1%}" for each in MAIN)])
    changes = (run(scenario, "zonecast")["changes_per_zone_day"] for scenario in MAIN)
    rows.append(["changes", *(f"{count:.1f}" for count in changes)])
    print_table(["controller", *map(str, MAIN)], rows)
    draw(ROOT / "docs/saving.png", shown)
    run_all(OTHERS, ["zonecast", "always-on", *rivals])
    rows = [[str(each), *(cell(each, name) for name in ["zonecast", *rivals])] for each in OTHERS]
    print_table(["scenario", "zonecast", *rivals], rows)
    run_all(MAIN, METERED)
    rows = [[name, *(estimate(each, name) for each in MAIN)] for name in [*METERED, "zonecast"]]
    print_table(["true / estimated", *map(str, MAIN)], rows)


if __name__ == "__main__":
    main()
