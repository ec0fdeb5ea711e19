"""The long commands. Each function makes its input once, and runs one program on it."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks import building
from benchmarks.programs import WORK
from tests.support.large_history import write_large_history
from zonecast.files import replacing
from zonecast.gateway.offline.recording import RecordingWriter
from zonecast.history import write_history
from zonecast.simulation.traffic import messages_of, topic_of
from zonecast.timebase import BINS_PER_DAY

INPUTS = WORK / "inputs"
SITE = '[site]\nname = "bench"\ntimezone = "UTC"\n[mqtt]\nurl = "mqtt://127.0.0.1:1"\n'
IMPORTED = ("occupied", "temperature", "humidity", "heat_setpoint", "mode", "power")
_LAST_BIN = building.START_BIN - 365 * BINS_PER_DAY
"""`import` goes by the real clock, and takes nothing from its future."""


def backtest(program, zones, days):
    path = _made(
        f"backtest-{zones}-{days}.csv", lambda path: write_history(_table(zones, days), path)
    )
    outputs = "--forecasts", "forecasts.csv.gz", "--report", "report.html"
    return _run(program, "backtest", path, "--timezone", "UTC", *outputs)


def replay(program, zones, days):
    table = _table(zones, days)

    def record(path):
        with RecordingWriter(path) as recording:
            for message in messages_of(table, table.first_bin, table.end_bin):
                recording.write(message)

    path = _made(f"replay-{zones}-{days}.jsonl", record)
    devices = building.last_values(table)
    points = [(zone, signal.key, topic_of(zone, signal)) for zone, signal, _ in devices]
    return _run(program, "replay", path, "--out", os.devnull, "-c", "site.toml", points=points)


def import_history(program, zones, days):
    names, bins = [f"room {number}" for number in range(zones)], days * BINS_PER_DAY
    path = _made(
        f"import-{zones}-{days}.csv.gz",
        lambda path: write_large_history(path, names, _LAST_BIN - bins, bins),
    )
    points = [(zone, signal, f"{zone}/{signal}") for zone in names for signal in IMPORTED]
    return _run(program, "import", path, "-c", "site.toml", points=points)


def _table(zones, days):
    return building.simulated(zones, building.START_BIN, days * BINS_PER_DAY)


def _made(name, write):
    if not (path := INPUTS / name).exists():
        INPUTS.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            write(draft)
    return path


def _run(program, *arguments, points=()):
    """Seconds on the clock and of CPU, and the most memory that all its processes held at once."""
    command = [shutil.which("zonecast", path=program.python.parent), *arguments]
    with TemporaryDirectory(dir=WORK) as folder, (log := Path(folder, "log")).open("w") as output:
        Path(folder, "site.toml").write_text(SITE)
        rows = [("zone", "signal", "topic"), *points]
        Path(folder, "points.csv").write_text("".join(",".join(row) + "\n" for row in rows))
        before, began, peak = os.times(), time.monotonic(), 0
        with psutil.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(each.memory_info().rss for each in family))
                time.sleep(0.1)
        seconds, after = time.monotonic() - began, os.times()
        if process.returncode:
            raise SystemExit(f"{program.name} {arguments[0]} failed: {log.read_text()[-2000:]}")
    cpu_s = after.children_user + after.children_system
    cpu_s -= before.children_user + before.children_system
    return {"seconds": seconds, "cpu_s": cpu_s, "peak_mb": peak / 1e6}
