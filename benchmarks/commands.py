"""`python -m benchmarks.commands [ZONES…]`: times what users wait for, on simulated sites."""

import json
import os
import pty
import select
import shutil
import subprocess
import sys
import termios
import time
import urllib.request
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import building
from benchmarks.command_sites import SIZES, calendar_settings, copy_site
from benchmarks.load import Load, Thermostats
from benchmarks.rounds import LONG_QUEUE
from tests.support.broker import Mosquitto, wait_for
from tests.support.browsing import opened
from tests.support.daemon import Daemon
from zonecast.simulation.traffic import topic_of

MESSAGES, NODES = 500_000, 2080
LONGEST_SILENCE_S = 3
CONTROL_ON = '[control]\nmode = "on"\nwrites_per_second = 1000\n'
TODAY = datetime.fromtimestamp(building.START, UTC).date()


def run(*arguments):
    """Run a command on a terminal. Return its seconds, peak MiB and longest silence."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    command = [sys.executable, "-m", "zonecast", *map(str, arguments)]
    moments, peak_kib, shown = [time.perf_counter()], 0, b""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak_kib = int(status.split()[0]) if status else peak_kib
            if select.select([screen], [], [], 0.005)[0]:
                shown += os.read(screen, 2**16)
                moments.append(time.perf_counter())
    moments.append(time.perf_counter())
    os.close(screen)
    os.close(terminal)
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(command)}\n{shown.decode()}")
    silence_s = max(after - before for before, after in pairwise(moments))
    return moments[-1] - moments[0], peak_kib / 1024, silence_s


def command(*arguments, repeats=1):
    runs = (run(*arguments) for _ in range(repeats))
    seconds, mib, silence_s = map(median, zip(*runs, strict=True))
    remark = f", {silence_s:.0f} s with no progress shown" * (silence_s > LONGEST_SILENCE_S)
    return f"{seconds:.2g} s, {mib:.0f} MiB{remark}"


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return f"{time.perf_counter() - began:.2g} s"


def ask(daemon, path, fields=None):
    body = None if fields is None else json.dumps(fields).encode()
    request = urllib.request.Request(daemon.url + path, body, {"Content-Type": "application/json"})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()


def since(days):
    return TODAY - timedelta(days - 1)


def on_files(folder, site):
    """With no daemon running."""
    yield "`check --offline`, with calendars", command("check", "--offline", *site)
    yield (
        "`report`, all that is stored, as HTML",
        command("report", "--out", folder / "r.html", *site),
    )
    for suffix in ("csv", "json"):
        out = "--out", folder / f"r.{suffix}"
        yield (
            f"`report`, a week, as {suffix.upper()}",
            command("report", "--since", since(7), *out, *site),
        )
    history = folder / "history.csv", "--timezone", "UTC"
    yield "`report` on the file", command("report", *history, "--out", folder / "r.html")
    yield "`export`, two days", command("export", folder / "out.csv", "--since", since(2), *site)
    yield "`backup`", command("backup", folder / "backup", *site)
    yield "`restore`", command("restore", folder / "backup", "-c", folder / "new" / "site.toml")
    yield "`actions`, with no daemon", command("actions", *site)


def on_daemon(daemon, site, zone):
    yield "`/report`, 28 days, just after a start", timed(ask, daemon, "/report")
    yield "`/report.csv`, a week", timed(ask, daemon, f"/report.csv?since={since(7)}")
    daemon.tick()  # so that no cached answer is timed
    settle(daemon)
    yield "`/api/zones`", timed(ask, daemon, "/api/zones")
    yield "`/api/zones/ZONE`", timed(ask, daemon, f"/api/zones/{zone}")
    yield "`/metrics`", timed(ask, daemon, "/metrics")
    yield "`status`", command("status", *site)
    yield "`explain`", command("explain", zone, *site)
    yield from in_browser(daemon, zone)
    yield "`comfortable`, a zone", command("comfortable", zone, "--for", "2h", *site)
    for name, scope, fields in (
        ("comfortable", "a zone", {"zone": zone, "for": "3h"}),
        ("vacant", "a group", {"group": "g0", "for": "2d"}),
        ("vacant", "the site", {"site": True, "for": "3d"}),
    ):
        settle(daemon)
        yield f"`/api/actions/{name}`, {scope}", timed(ask, daemon, f"/api/actions/{name}", fields)
    settle(daemon)
    yield "`release`, through the daemon", command("release", *site)
    settle(daemon)
    yield "`resume`", command("resume", *site)
    settle(daemon)
    daemon.kill()
    yield "`release`, after a crash", command("release", *site)


def in_browser(daemon, zone):
    if not (program := shutil.which("chromium")):
        return
    from playwright.sync_api import sync_playwright

    def search():
        page.get_by_label("Find a zone").fill(zone)
        page.locator("#map a").first.filter(has_text=zone).wait_for()

    def open_zone():
        page.keyboard.press("Enter")
        page.locator("#zone svg").first.wait_for()

    def load():
        page.goto(daemon.url)
        page.locator("#map a").first.wait_for()

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=["--disable-gpu"])
        with opened(browser, f"{daemon.url}/healthz") as page:
            yield "the page, until its zones show", timed(load)
            yield "a search on it", timed(search)
            yield "opening a zone", timed(open_zone)


def settle(daemon):
    """Wait until it has finished what it was given."""
    clock, before = (~daemon.process.pid << 3) | 2, -1
    while (now := time.clock_gettime(clock)) - before > 0.03:
        before = now
        time.sleep(0.3)


@contextmanager
def with_devices(broker, daemon, devices):
    """Every device has reported, and the thermostats obey."""
    with (
        closing(Load(broker.port, devices, daemon.now)) as load,
        closing(Thermostats(broker.port, load)),
    ):
        load.flips = 0
        load.burst(len(devices))
        wait_for(lambda: daemon.metric("messages_received_total") >= len(devices), "the reports")
        yield


def time_site(size, folder):
    devices = copy_site(size, folder)
    zone = devices[-1][0]
    with Mosquitto(folder, LONG_QUEUE) as broker:
        settings = CONTROL_ON + calendar_settings(size)
        daemon = Daemon(folder, broker.url, settings, now=building.START, site='country = "CA"')
        site = ("-c", daemon.site_file)
        yield from on_files(folder, site)
        daemon.set_time(building.START)
        with daemon:
            yield "`run`, until its first advice", timed(daemon.start)
            with with_devices(broker, daemon, devices):
                yield from on_daemon(daemon, site, zone)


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


def time_traffic(folder):
    devices = building.last_values(building.simulated(bins=96))
    building.write_points(folder, devices)
    site = ("-c", Daemon(folder, "mqtt://127.0.0.1:1").site_file)

    def device_line(number):
        zone, signal, value = devices[number % len(devices)]
        return topic_of(zone, signal), value

    def node_line(number):
        return f"zwave/room_{number % 370}/nodeID_{number + 2}/49/0/Air_temperature", 21

    yield "`--help`", command("--help", repeats=5)
    yield "`check --offline`, 2,080 points", command("check", "--offline", *site, repeats=3)
    seconds = []
    for count in (len(devices), MESSAGES):
        recording = write_recording(folder / "traffic.jsonl", count, device_line)
        seconds.append(run("replay", recording, "--out", os.devnull, *site)[0])
    yield "`replay`, ticks aside", f"{MESSAGES / (seconds[1] - seconds[0]):,.0f} a second"
    recording = write_recording(folder / "nodes.jsonl", NODES, node_line)
    yield (
        "`discover`, 2,080 devices",
        command("discover", "--recording", recording, "--json", *site),
    )


def print_table(columns):
    """`columns` holds each heading's cells, by row."""
    print(f"| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(cells[row] for cells in columns.values())} |")
    print()


def gathered(cells):
    by_row = {}
    for row, cell in cells:
        print(f"{row}: {cell}", file=sys.stderr)
        by_row[row] = cell
    return by_row


def main(folder, zone_counts):
    sizes = [size for size in SIZES if str(size.zones) in zone_counts or not zone_counts]
    by_site = {f"{s.zones:,} zones": gathered(time_site(s, folder / str(s.zones))) for s in sizes}
    for size in sizes:
        by_site[f"{size.zones:,} zones"] = {
            "days stored; in the file": f"{size.stored_days}; {size.file_days}",
            "calendars × events": f"{size.groups} × {size.events:,}",
        } | by_site[f"{size.zones:,} zones"]
    if not zone_counts:
        print_table({"time and peak memory": gathered(time_traffic(folder))})
    print_table(by_site)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:])
