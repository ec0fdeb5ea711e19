"""`python -m benchmarks.commands`: times the short commands and the API, on simulated data."""

import json
import os
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import building
from benchmarks.programs import WORK
from tests.support.broker import Mosquitto
from tests.support.daemon import Daemon
from zonecast.simulation.traffic import topic_of

MESSAGES = 1_000_000
NODES = 2080


def timed(*arguments, repeats=1):
    """Return a command's median seconds, and its peak memory in MiB."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        command = [sys.executable, "-m", "zonecast", *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            peak_kib = 0
            while run.poll() is None:
                status = Path(f"/proc/{run.pid}/status").read_text().partition("VmHWM:")[2]
                peak_kib = int(status.split()[0]) if status else peak_kib
                time.sleep(0.01)
        if run.returncode:
            raise SystemExit(f"failed: {' '.join(command)}")
        seconds.append(time.perf_counter() - began)
    return median(seconds), peak_kib / 1024


def show(name, seconds, mib=None):
    print(f"| {name} | {seconds:.3g} s | {f'{mib:.0f} MiB' if mib else ''} |", flush=True)


def write_recording(path, count, line_of):
    with path.open("w") as file:
        for number in range(count):
            moment = building.START + number * 800 / MESSAGES
            topic, value = line_of(number)
            payload = json.dumps({"time": int(moment * 1000), "value": value})
            stamp = datetime.fromtimestamp(moment, UTC).isoformat()
            line = {"time": stamp, "topic": topic, "payload": payload, "retain": False}
            print(json.dumps(line), file=file)
    return path


def time_traffic(folder, site, devices):
    def device_line(number):
        zone, signal, value = devices[number % len(devices)]
        return topic_of(zone, signal), value

    seconds = []
    for count in (len(devices), MESSAGES):
        recording = write_recording(folder / "traffic.jsonl", count, device_line)
        seconds.append(timed("replay", recording, "--out", os.devnull, *site, repeats=3)[0])
    print(f"| `replay`, ticks aside | {MESSAGES / (seconds[1] - seconds[0]):,.0f} a second | |")

    def node_line(number):
        return f"zwave/room_{number % 370}/nodeID_{number + 2}/49/0/Air_temperature", 21

    recording = write_recording(folder / "nodes.jsonl", NODES, node_line)
    show("`discover`, 2,080 devices", *timed("discover", "--recording", recording, "--json", *site))


def time_http(daemon, zone):
    with daemon.start():
        for path in ("/api/zones", f"/api/zones/{zone}", "/metrics"):
            seconds = []
            for _ in range(3):
                daemon.tick()  # so that no cached answer is timed
                time.sleep(1)
                began = time.perf_counter()
                assert daemon.get(path)[0] == 200
                seconds.append(time.perf_counter() - began)
            show(f"`{path.replace(zone, 'ZONE')}`, 370 zones", median(seconds))


def main(folder):
    imported = WORK / "inputs" / "commands"
    if not imported.exists():
        building.prepare(imported, building.simulated())
    shutil.copytree(imported, folder, dirs_exist_ok=True)
    devices = building.last_values(building.simulated())
    with Mosquitto(folder) as broker:
        daemon = Daemon(folder, broker.url, now=building.START, site='country = "CA"')
        site = ("-c", daemon.site_file)
        print("| command | time | peak memory |\n|---|---|---|")
        show("`--help`", *timed("--help", repeats=5))
        show("`check --offline`, 2,080 points", *timed("check", "--offline", *site, repeats=5))
        time_traffic(folder, site, devices)
        show("`export`, five weeks of 370 zones", *timed("export", folder / "out.csv", *site))
        time_http(daemon, devices[0][0])


with TemporaryDirectory() as scratch:
    main(Path(scratch))
