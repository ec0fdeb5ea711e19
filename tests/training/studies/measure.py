"""Print the tables of docs/studies.md, by running `zonecast compare` on every real data set."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.shared import DATA_SETS, data_set

SETPOINT_COLUMNS = {
    "mlp": "mlp",
    "gbt": "gbt",
    "hold": "hold, 15 min",
    "zonecast": "zonecast, 15 min",
    "mlp_24h": "mlp, 24 h",
    "gbt_24h": "gbt, 24 h",
    "hold_24h": "hold, 24 h",
    "zonecast_24h": "zonecast, 24 h",
}
RANKED = ["schedule", "lightgbm", "transformer", "linear", "hybrid", "zonecast"]
ADVISING = {"hybrid": "hybrid", "zonecast": "zonecast", "zonecast_own_limits": "own limits"}


def compare(name, folder):
    """Return a set's figures, with the CPU seconds that they took."""
    path, timezone, country = data_set(name)
    options = ["--timezone", timezone, "--country", country, "--report", folder / f"{name}.html"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "zonecast", "compare", path, *options, "--json"]
    figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return figures | {"cpu_s": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before}


def print_table(header, rows):
    for cells in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(cells), "|")
    print()


def outcome(model):
    if not model["bins"]:
        return "no window"
    return f"{model['conflict']:.1%} / {model['captured']:.0%}"


def main(folder):
    results = {name: compare(name, folder) for name in DATA_SETS}
    print_table(
        ["set", "target", *SETPOINT_COLUMNS.values()],
        [
            [name, target, *(f"{models[key][f'mae_{target}']:.2f}" for key in SETPOINT_COLUMNS)]
            for name, figures in results.items()
            for target in ("from", "to")
            if (models := figures["setpoints"]) and models["hold"][f"mae_{target}"] is not None
        ],
    )
    occupancy = {name: each["occupancy"] for name, each in results.items() if each["occupancy"]}
    print_table(
        ["set", *RANKED],
        [[name, *(f"{of[key]['auprc']:.3f}" for key in RANKED)] for name, of in occupancy.items()],
    )
    print_table(
        ["set", *ADVISING.values()],
        [[name, *(outcome(of[key]) for key in ADVISING)] for name, of in occupancy.items()],
    )
    print_table(
        ["set", "CPU seconds"], [[name, f"{r['cpu_s']:.0f}"] for name, r in results.items()]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
