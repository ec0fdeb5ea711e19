"""Opens a frozen site as its user would, with any version of zonecast.

`freeze.py` keeps what the release gives here, and the tests compare the present source with it.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import quote
from zoneinfo import ZoneInfo

import pytest

from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.daemon import Daemon
from tests.support.thingsboard import running_thingsboard

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "f83ea42"
TIMEZONE = "America/Halifax"
CALENDAR = ("--timezone", TIMEZONE, "--country", "CA-NS")
ZONES = ("office", "studio", "hall", "Gästezimmer")
THERMOSTAT = "zwave/Studio/Thermostat"
UPDATE_VERSION = "2.1"

LAST_TICK = datetime(2026, 11, 10, 22, 0, tzinfo=ZoneInfo(TIMEZONE))
RESTART = LAST_TICK + timedelta(minutes=5)
"""Long enough that the open bin has a gap in any run, and too short to forget who is there."""
LAST_COUNT_KWH = 5000
LATER_TICKS = 3


def checkout_of_release(folder):
    """Release 0.1.0's source, from the repository's history."""
    command = ["git", "-C", ROOT, "archive", RELEASE, "zonecast"]
    archive = shutil.which("git") and subprocess.run(command, capture_output=True, check=False)
    if not archive or archive.returncode:
        pytest.skip(f"needs git, and a history that has commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def python(checkout, folder, *arguments):
    """Run Python in a folder with a checkout's zonecast, and return what it prints."""
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def zonecast(checkout, folder, *arguments):
    return python(checkout, folder, "-m", "zonecast", *arguments)


def version_of(checkout, folder):
    """It fails if an installed zonecast would run in the checkout's place."""
    question = "import zonecast; print(zonecast.__version__, zonecast.__file__)"
    version, file = python(checkout, folder, "-c", question).strip().split(" ", 1)
    assert Path(file) == checkout / "zonecast" / "__init__.py"
    return version


class Site(Daemon):
    """The daemon of a checkout on a site file as it is. The environment gives the addresses."""

    def __init__(self, folder, checkout, brokers, thingsboard, now):
        text = (folder / "site.toml").read_bytes()
        super().__init__(folder, "", now=now.timestamp())
        self.site_file.write_bytes(text)
        (folder / "token").write_text(thingsboard.token)
        self.brokers, self.thingsboard = brokers, thingsboard
        thingsboard.clock = self.now
        self._environment = {
            "PYTHONPATH": checkout,
            "ZONECAST_MQTT__URL": brokers["mqtt"].url,
            "ZONECAST_BROKERS__ANNEX__URL": brokers["annex"].url,
            "ZONECAST_THINGSBOARD__URL": thingsboard.url,
            "ZONECAST_HTTP__LISTEN": f"127.0.0.1:{self.port}",
        }

    def argv(self, *arguments):
        variables = (f"{name}={value}" for name, value in self._environment.items())
        return ["env", *variables, *super().argv(*arguments)]

    def api(self, path):
        status, body = self.get(f"/api/{quote(path)}")
        assert status == 200, body
        return json.loads(body)

    def start_listening(self):
        self.start()
        for link in self.brokers:
            self.wait_for_link(link)

    def wait_for_link(self, link, up=True):
        wait_for(lambda: self.api("site")["links"][link] is up, f"the link {link}")

    def send(self, payloads, link="mqtt"):
        """Publish by topic, and wait until the daemon has it all."""
        wanted = self.metric("messages_received_total") + len(payloads)
        with Listener(self.brokers[link].port, "nothing") as devices:
            for topic, payload in payloads.items():
                devices.publish(topic, payload if isinstance(payload, str) else json.dumps(payload))
        wait_for(lambda: self.metric("messages_received_total") >= wanted, "the readings")

    def shown(self):
        """The site's values and each zone's, without those that follow the real clock."""
        zones = {zone: self.api(f"zones/{zone}") for zone in ZONES}
        for zone in zones.values():
            zone["devices"] = {each["device"]: each["values"] for each in zone["devices"]}
            # The explanation is prose, which any version may word anew.
            del zone["ts"], zone["valid_until"], zone["explanation"]
        return {"site": self.api("site")["values"], "zones": zones}


@contextmanager
def serving(folder, checkout, now):
    """A site with its two brokers and a ThingsBoard. Its daemon is not started yet."""
    with ExitStack() as stack:
        brokers = {link: stack.enter_context(Mosquitto(folder)) for link in ("mqtt", "annex")}
        thingsboard = stack.enter_context(running_thingsboard())
        yield stack.enter_context(Site(folder, checkout, brokers, thingsboard, now))


def opened(release, folder, checkout=ROOT):
    """Always a copy: opening a state migrates it."""
    shutil.copytree(release / "site", folder, dirs_exist_ok=True)
    return serving(folder, checkout, RESTART)


def stamped(time, value, **more):
    return {"time": round(time * 1000), "value": value, **more}


def exported(site):
    site.command("export", site.folder / "export.csv")
    return (site.folder / "export.csv").read_bytes()


def resumed(site):
    """What the daemon shows with ThingsBoard away: at its start, after ticks, and after news."""
    site.thingsboard.do(site.thingsboard.stop)
    # An upgrade is a gap in listening, after which "empty" must be confirmed.
    with Listener(site.brokers["mqtt"].port, "nothing") as sensor:
        sensor.publish("office/occupied", "false", retain=True)
    site.start_listening()
    seen = {"start": site.shown()}
    site.send({"office/heat": 19})
    seen["ticks"] = []
    for _ in range(LATER_TICKS):
        due = site.tick()
        seen["ticks"].append(site.shown())
    # Each of these means something else to a daemon that has forgotten the device's past.
    hours = (due - LAST_TICK.timestamp()) / 3600
    site.send(
        {
            "office/energy": stamped(due, LAST_COUNT_KWH + 1.6 * hours),
            f"{THERMOSTAT}/49/0/Air_temperature": stamped(due, 41),
            f"{THERMOSTAT}/67/0/setpoint/1": stamped(due, 77),
        }
    )
    seen["news"] = site.shown()
    return seen


def delivered(site):
    """What a ThingsBoard that returns gets from before the restart, by device, time and key."""
    site.start_listening()
    wait_for(lambda: site.metric("outbox_delivered_total"), "a delivery")
    wait_for(lambda: site.api("site")["outbox_pending"] == 0, "the backlog")
    return site.thingsboard.do(_stored_before, site.thingsboard, RESTART.timestamp() * 1000)


def _stored_before(thingsboard, end_ms):
    stored = {}
    for name, device in thingsboard.devices.items():
        for key, points in device.series.items():
            for ts in (ts for ts in points if ts < end_ms):
                stored.setdefault(name, {}).setdefault(str(ts), {})[key] = points[ts]
    return stored


def messages_of(lines):
    """A replay's output, with its payloads parsed."""
    messages = map(json.loads, lines)
    return [each | {"payload": json.loads(each["payload"] or "null")} for each in messages]


def replayed(site, history):
    out = site.folder / "replayed.jsonl"
    site.command("replay", site.folder / "recording.jsonl", "--history", history, "--out", out)
    return out.read_bytes()


def backtested(folder, history, checkout=ROOT):
    arguments = ("backtest", history, *CALENDAR, "--model", "bundle", "--json")
    return json.loads(zonecast(checkout, folder, *arguments))
