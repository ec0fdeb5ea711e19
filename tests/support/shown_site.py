"""A small running site with something of everything to show, for the page and its commands."""

import csv
import json
import shutil
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.daemon import Daemon

TIMEZONE = "America/Halifax"
START = datetime(2026, 2, 3, 20, 31, tzinfo=ZoneInfo(TIMEZONE))
"""A Tuesday evening. The site is handed over at the 21:00 tick."""

ODD_NAMES = [
    "<img src=x onerror=alert(1)>",
    "floor 2/a+b #1",
    'O\'Brien "lab" & 50%25?',
    "..",
    "{{ 7 * 7 }}",
    "Café 会議室 غرفة",
]
READINGS = {
    ("office", "occupied"): "false",
    ("office", "temperature"): "20",
    ("office", "heat_setpoint"): "21",
    ("office", "cool_setpoint"): "24",
    ("cellar", "temperature"): "10",
}
ZONES = ["office", "cellar", *ODD_NAMES]


def write_points(folder, zones=ODD_NAMES):
    with (folder / "points.csv").open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["zone", "signal", "topic"])
        rows.writerows([zone, signal, f"{zone}/{signal}"] for zone, signal in READINGS)
        rows.writerows([zone, "temperature", f"other/{n}"] for n, zone in enumerate(zones))


def write_office_hours(path):
    times = (START - timedelta(minutes=1 + 15 * n) for n in range(8 * 96, 0, -1))
    rows = (
        f"{t.isoformat()},office,{t.weekday() < 5 and 9 <= t.hour < 17:d},20,21,24" for t in times
    )
    header = "time,zone,occupied,temperature,heat_setpoint,cool_setpoint"
    path.write_text("\n".join([header, *rows]))


@cache
def imported_state():
    """A folder with the office's history imported, made once and removed at exit."""
    kept = TemporaryDirectory()
    folder = Path(kept.name)
    write_points(folder)
    write_office_hours(folder / "history.csv")
    daemon = Daemon(folder, "mqtt://127.0.0.1", now=START.timestamp(), timezone=TIMEZONE)
    daemon.command("import", folder / "history.csv")
    return kept


@contextmanager
def shown_site(folder, extra="", site=""):
    """Yields the daemon and a client of its broker. The office is set back; the cellar is cold."""
    write_points(folder)
    with (
        Mosquitto(folder) as broker,
        Listener(broker.port) as client,
        Daemon(folder, broker.url, extra, START.timestamp(), TIMEZONE, site) as daemon,
    ):
        shutil.copytree(Path(imported_state().name) / "state", daemon.state_dir)
        daemon.set_time(START.timestamp())
        daemon.start()
        wait_for(lambda: daemon.get("/healthz")[0] == 200, "the broker link")
        for (zone, signal), payload in READINGS.items():
            client.publish(f"{zone}/{signal}", payload)
        wait_for(lambda: daemon.metric("messages_received_total") >= len(READINGS), "the readings")
        daemon.tick()
        daemon.tick()  # a setback starts only after a whole bin is known to be empty
        office = api(daemon, "/api/zones/office")
        assert office["setback_recommended"], office["explanation"]
        yield daemon, client


def api(daemon, path):
    status, body = daemon.get(path)
    assert status == 200, body
    return json.loads(body)
