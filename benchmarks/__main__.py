"""`make bench`: zonecast beside its first release, Node-RED and thingsboard-gateway."""

import argparse
import json
import os
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.goals import GATEWAY, GOALS, NODE_RED, OWN
from benchmarks.parts import LONG, QUICK, Parts
from benchmarks.programs import WORK
from benchmarks.sizes import FULL, SMALL

PARTS = (*QUICK, *LONG)


def measure(parts, chosen, round_count):
    """For each part, a list of rounds, each of which has figures by program and key."""
    samples = defaultdict(list)
    for number in range(1, round_count + 1):
        for part in (part for part in chosen if number == 1 or part in QUICK):
            print(f"Round {number} of {round_count}: {part}", flush=True)
            samples[part].append({})
            for name, figures in parts.run(part):
                shown = ", ".join(f"{key} {value:.3g}" for key, value in figures.items())
                print(f"  {name}: {shown}", flush=True)
                samples[part][-1][name] = figures
    return samples


def spread(values):
    return f"{median(values):.3g} ({min(values):.3g}–{max(values):.3g})"


def print_peers(rounds):
    names = (OWN, NODE_RED, GATEWAY)
    print(f"\n| median (range) | {' | '.join(names)} |\n|---|---|---|---|")
    for key in ("steady_us", "burst_us", "idle_percent", "peak_mib"):
        cells = (spread([each[name][key] for each in rounds]) for name in names)
        print(f"| {key} | {' | '.join(cells)} |")


def print_goals(samples):
    """Return whether every goal that was measured is met."""
    print("\n| measure | median (range) | goal | |\n|---|---|---|---|")
    verdicts = []
    for part, name, figure, limit in GOALS:
        if values := [figure(each) for each in samples.get(part, ())]:
            verdicts.append((median(values) if limit else max(values)) <= limit)
            verdict = "met" if verdicts[-1] else "MISSED"
            print(f"| {name} | {spread(values)} | {limit} | {verdict} |")
    return all(verdicts)


def draw(rounds, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.9), layout="constrained")
    titles = {
        "steady_us": "µs of CPU per message,\n1,000 a second",
        "burst_us": "µs of CPU per message,\nburst of 50,000",
        "peak_mib": "peak memory,\nMiB",
    }
    names = (GATEWAY, NODE_RED, OWN)
    for axes, (key, title) in zip(figure.subplots(1, 3, sharey=True), titles.items(), strict=True):
        values = [median(each[name][key] for each in rounds) for name in names]
        axes.bar_label(axes.barh(names, values, color=["#aaa", "#aaa", "#1f6fb2"]), fmt=" %.0f")
        axes.set(xticks=[], xlim=(0, max(values) * 1.2))
        axes.set_title(title, fontsize=10, loc="left")
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="run these parts")
    parser.add_argument("--small", action="store_true", help="only to see that the parts work")
    parser.add_argument("--reuse", action="store_true", help="keep the last run's imported sites")
    parser.add_argument("--chart", type=Path, default=WORK / "performance.png")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)  # each program must run its own code
    WORK.mkdir(parents=True, exist_ok=True)
    parts = Parts(SMALL if arguments.small else FULL, arguments.reuse)
    samples = measure(parts, arguments.only, arguments.rounds)
    (WORK / "samples.json").write_text(json.dumps(samples, indent=1))
    if "messages" in samples:
        draw(samples["messages"], arguments.chart)
        print_peers(samples["messages"])
    is_met = print_goals(samples)
    if arguments.small:
        print("\nThis was a small run. Its figures are not for the sizes that the goals name.")
    raise SystemExit(0 if is_met or arguments.small else 1)


main()
