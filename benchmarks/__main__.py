"""`make bench`: zonecast beside Node-RED and thingsboard-gateway, on the same traffic."""

import argparse
import json
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks import building, rounds
from benchmarks.programs import WORK, NodeRed, ThingsBoardGateway, Zonecast

PARTS = ("peers", "throughput", "latency", "flood", "scale")
NODE_RED, GATEWAY, OWN = "node-red", "thingsboard-gateway", "zonecast"


def measure(parts, round_count, reuse):
    table, sites = building.simulated(), WORK / "sites"
    if not reuse:
        shutil.rmtree(sites, ignore_errors=True)
    if not (site := sites / "full").exists():
        print("Importing five weeks of 370 simulated zones.", flush=True)
        building.prepare(site, table)
    devices, own = building.last_values(table), Zonecast(site)
    peers = [NodeRed(), ThingsBoardGateway()] if "peers" in parts else []
    sizes = {}
    for count in (1, 370, 3700) if "scale" in parts else ():
        shutil.rmtree(folder := sites / str(count), ignore_errors=True)
        sizes[count] = folder, building.prepare_copies(folder, site, table, count)
    samples = defaultdict(list)

    def note(name, figures):
        print(f"  {name}:", ", ".join(f"{k} {v:.3g}" for k, v in figures.items()), flush=True)
        for key, value in figures.items():
            samples[f"{name} {key}"].append(value)

    for number in range(1, round_count + 1):
        print(f"Round {number} of {round_count}", flush=True)
        for peer in peers:
            note(peer.name, rounds.throughput(peer, devices))
        own.site = site
        for part in ("throughput", "latency", "flood"):
            if part in parts:
                note(OWN, getattr(rounds, part)(own, devices))
        for count, (own.site, copies) in sizes.items():
            note(count, rounds.scale(own, copies))
    return samples


def goals(samples):
    """Yield each goal's name, its figure in every round, and its limit."""

    def over(key, peer):
        pairs = zip(samples[f"{OWN} {key}"], samples[f"{peer} {key}"], strict=True)
        return [own / theirs for own, theirs in pairs]

    def growth(key, base):
        figures = zip(base, samples[f"370 {key}"], samples[f"3700 {key}"], strict=True)
        return [(large - least) / (usual - least) for least, usual, large in figures]

    yield "CPU per message at 1,000 a second, × Node-RED", over("steady_us", NODE_RED), 0.5
    yield "CPU per message in a burst, × Node-RED", over("burst_us", NODE_RED), 1
    yield "CPU when idle, × thingsboard-gateway", over("idle_percent", GATEWAY), 0.25
    yield "peak memory, MiB", samples[f"{OWN} peak_mib"], 125
    yield "peak memory, × Node-RED", over("peak_mib", NODE_RED), 1
    yield "arrival to withdrawal, 99th percentile, ms", samples[f"{OWN} withdrawal_ms"], 100
    yield "a whole tick, s of CPU", samples[f"{OWN} tick_s"], 0.5
    yield "start to first advice, s", samples[f"{OWN} start_s"], 3
    yield "lost at 5,000 a second", samples[f"{OWN} lost"], 0
    yield "3,700 zones: CPU, × 370", growth("cpu_s", [0] * len(samples["1 cpu_s"])), 11
    yield "3,700 zones: added memory, × 370", growth("peak_mib", samples["1 peak_mib"]), 11


def spread(values):
    return f"{median(values):.3g} ({min(values):.3g}–{max(values):.3g})"


def report(samples):
    """Print both tables, and return whether every goal is met."""
    names = (OWN, NODE_RED, GATEWAY)
    print(f"\n| median (range) | {' | '.join(names)} |\n|---|---|---|---|")
    for key in ("steady_us", "burst_us", "idle_percent", "peak_mib"):
        print(f"| {key} | {' | '.join(spread(samples[f'{name} {key}']) for name in names)} |")
    print("\n| measure | median (range) | goal | |\n|---|---|---|---|")
    verdicts = []
    for name, values, limit in goals(samples):
        verdicts.append((median(values) if limit else max(values)) <= limit)
        print(f"| {name} | {spread(values)} | {limit} | {'met' if verdicts[-1] else 'MISSED'} |")
    return all(verdicts)


def draw(samples, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.9), layout="constrained")
    titles = {
        "steady_us": "µs of CPU per message,\n1,000 a second",
        "burst_us": "µs of CPU per message,\nburst of 50,000",
        "peak_mib": "peak memory,\nMiB",
    }
    names = (GATEWAY, NODE_RED, OWN)
    for axes, (key, title) in zip(figure.subplots(1, 3, sharey=True), titles.items(), strict=True):
        values = [median(samples[f"{name} {key}"]) for name in names]
        axes.bar_label(axes.barh(names, values, color=["#aaa", "#aaa", "#1f6fb2"]), fmt=" %.0f")
        axes.set(xticks=[], xlim=(0, max(values) * 1.2))
        axes.set_title(title, fontsize=10, loc="left")
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="for tuning")
    parser.add_argument("--reuse", action="store_true", help="keep the last run's imported site")
    parser.add_argument("--chart", type=Path, default=WORK / "performance.png")
    arguments = parser.parse_args()
    samples = measure(arguments.only, arguments.rounds, arguments.reuse)
    if set(arguments.only) == set(PARTS):
        (WORK / "samples.json").write_text(json.dumps(samples, indent=1))
        draw(samples, arguments.chart)
        raise SystemExit(0 if report(samples) else 1)


main()
