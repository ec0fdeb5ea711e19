"""Freeze what a release stores: `python -m tests.released.freeze CHECKOUT`.

The checkout's own commands and daemon write a simulated site, and then open it again.
"""

import csv
import gzip
import json
import math
import random
import shutil
import subprocess
import tempfile
import zipfile
from argparse import ArgumentParser
from contextlib import contextmanager
from datetime import UTC, timedelta
from pathlib import Path

from tests.released import opening
from tests.released.opening import CALENDAR, LAST_TICK, THERMOSTAT, stamped
from tests.support import office
from tests.support.broker import wait_for

QUARTER = timedelta(minutes=15)
LIVE_TICKS = 8
FIRST_START = LAST_TICK - LIVE_TICKS * QUARTER
HISTORY_DAYS = (*range(-57, -36), *range(-12, 0))
"""The first three weeks are past retention, so only what was learned still knows of them."""

SITE = f"""\
[site]
name = "maple"
timezone = "{opening.TIMEZONE}"
country = "CA-NS"
points = "points.csv"
state_dir = "state"
model = "bundle"
temperature_unit = "F"
retention_days = 35

[mqtt]
url = "mqtt://127.0.0.1:1883"
client_id = "maple-gateway"
keepalive_s = 45

[brokers.annex]
url = "mqtt://127.0.0.1:1884"
version = "5"

[thingsboard]
url = "mqtt://127.0.0.1:1885"
token_file = "token"
allow_plaintext = false
outbox_max_mb = 64
model_updates = true

[advice]
conflict_limit = 0.03
arrival_limit = 0.2
setback_c = 2
lowest_c = 17
highest_c = 29
severe_cold_c = -20
vacant = ["2026-12-24/2027-01-02"]

[zones.studio]
nobody_sleeps = true
conflict_limit = 0.025

[zones.hall]
vacant = ["2026-11-10/2026-11-12"]
comfortable = ["2026-11-11"]

[zones."Gästezimmer"]
paused = false
vacant = ["2026-11-10/2026-11-15"]

[devices]
silent_after_hours = 12
motion_limit_hours = 4

[weather]
open_meteo = false

[http]
listen = "127.0.0.1:9464"

[home_assistant]
discovery = true
prefix = "ha"
"""
POINTS = f"""\
zone,signal,topic,field,unit,dialect,link,name
office,temperature,office/air,climate.temperature,C,,,Wall sensor
office,humidity,office/air,climate.humidity,%,,,Wall sensor
office,co2,office/air,co2,ppm,,,Wall sensor
office,battery,office/air,battery,,,,Wall sensor
office,heat_setpoint,office/heat,,,,,
office,cool_setpoint,office/cool,,,,,
office,mode,office/mode,,,,,
office,heating,office/heating,,%,,,
office,cooling,office/cooling,,%,,,
office,window_open,office/window/closed,,inverted,,,
office,door_open,office/door,,,,,
office,motion,office/motion,,,,,
office,occupied,office/occupied,,,,,
office,power,office/energy,value,kWh,,,Meter
studio,,{THERMOSTAT},,,zwave-js-ui,,Thermostat
studio,motion battery,zigbee2mqtt/studio/ceiling,,,zigbee2mqtt,annex,Ceiling sensor
hall,heat_setpoint,hall/heat,,,,,
hall,temperature,hall/temperature,,F,,,
Gästezimmer,heat_setpoint,guests/heat,,,,,
Gästezimmer,door_open,guests/door,,,,,
,outdoor_temperature,outdoors,,,,,
"""
# No two of the office's quantities are alike, so a column that is read as another shows.
AT_REST = {
    "office/air": {"climate": {"temperature": 20.5, "humidity": 43}, "co2": 615, "battery": 87},
    "office/heat": 21,
    "office/cool": 25,
    "office/mode": "auto",
    "office/heating": 35,
    "office/cooling": 5,
    "office/window/closed": True,
    "office/door": False,
    "office/motion": False,
    "office/occupied": False,
    "hall/heat": 20,
    "hall/temperature": 66.2,
    "guests/heat": 22.5,
    "guests/door": False,
    "outdoors": 3.5,
}
CEILING_SENSOR = {"zigbee2mqtt/studio/ceiling": {"occupancy": False, "battery": 64}}
METERED_KW = 0.44
ENERGY_SAVING_HEAT = 11


def write_history(path, seed):
    """The simulated office, with people who keep its hours loosely, and its three neighbours."""
    rng, rows, room = random.Random(seed), [], 20.0
    for day in HISTORY_DAYS:
        late, studio_late = (rng.randint(-3, 3) * QUARTER for _ in range(2))
        chosen = rng.choice([21, 21, 21.5, 22])
        for quarter in range(96):
            moment = FIRST_START.astimezone(UTC) + timedelta(days=day) + quarter * QUARTER
            time = moment.astimezone(FIRST_START.tzinfo)
            there = office.is_working_time(time - late) and rng.random() > 0.05
            busy = office.is_working_time(time - studio_late - 8 * QUARTER)
            heat = chosen if there else 21
            studio_heat = 21 if busy else 18
            room = min(room + 0.3, studio_heat) if room <= studio_heat else room - 0.2
            outdoors = round(6 + day % 5 - 4 * math.cos((time.hour - 3) * math.pi / 12))
            zones = {
                "office": {
                    "temperature": heat - 0.5,
                    "humidity": 43 + 4 * there,
                    "co2": 615 + 300 * there,
                    "heat_setpoint": heat,
                    "cool_setpoint": 25,
                    "mode": "auto",
                    "heating": 0.35,
                    "cooling": 0.05,
                    "window_open": int(there and rng.random() < 0.05),
                    "door_open": int(there and rng.random() < 0.3),
                    "motion": int(there and rng.random() < 0.8),
                    "occupied": int(there),
                    "power": round(METERED_KW + 0.3 * there, 2),
                    "battery": 87,
                },
                "studio": {
                    "temperature": round(room, 1),
                    "heat_setpoint": studio_heat,
                    "mode": "heat",
                    "motion": int(busy and rng.random() < 0.7),
                },
                "hall": {"temperature": 19, "heat_setpoint": 20},
                "Gästezimmer": {"heat_setpoint": 22.5, "door_open": 0},
            }
            shared = {"time": time.isoformat(), "outdoor_temperature": outdoors}
            rows += (shared | {"zone": zone} | values for zone, values in zones.items())
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)


@contextmanager
def recording(site):
    path = site.folder / "recording.jsonl"
    with subprocess.Popen(site.argv("record", path), stderr=subprocess.DEVNULL) as recorder:

        def wait_for_links(count):
            wait_for(lambda: path.exists() and path.read_text().count('"up"') >= count, "links")

        try:
            yield wait_for_links
        finally:
            recorder.terminate()
    assert recorder.returncode == 0


def tick(site):
    """Go to the next tick, at which the meter counts."""
    due = site.tick()
    count = opening.LAST_COUNT_KWH - METERED_KW * (LAST_TICK.timestamp() - due) / 3600
    site.send({"office/energy": stamped(due, round(count, 3))})


def report_devices(site):
    now = site.now()
    thermostat = {
        "64/0/mode": stamped(now, ENERGY_SAVING_HEAT),
        "67/0/setpoint/1": stamped(now, 71.6, unit="°F"),
        f"67/0/setpoint/{ENERGY_SAVING_HEAT}": stamped(now, 64.4, unit="°F"),
        "49/0/Air_temperature": stamped(now, 65.3, unit="°F"),
    }
    site.send(AT_REST | {f"{THERMOSTAT}/{topic}": value for topic, value in thermostat.items()})
    site.send(CEILING_SENSOR, "annex")


def operate(site):
    """What an operator does in ThingsBoard."""
    tb = site.thingsboard
    wait_for(lambda: all(f"maple {zone}" in tb.devices for zone in opening.ZONES), "the devices")
    tb.do(tb.assign_software, (site.folder / "update.zip").read_bytes(), opening.UPDATE_VERSION)
    wait_for(lambda: tb.gateway.latest("sw_state") in ("UPDATED", "FAILED"), "the update", 120)
    assert tb.gateway.latest("sw_state") == "UPDATED", tb.gateway.latest("sw_error")
    tb.do(tb.set_shared, "maple studio", {"paused": True})
    tb.do(tb.set_shared, "maple office", {"arrival_limit": 0.1, "comfortable": "2026-11-20"})
    tb.do(tb.set_shared, "maple hall", {"conflict_limit": 7})
    wait_for(lambda: tb.devices["maple hall"].latest("settings_error"), "the objection")
    tb.do(tb.rename, "maple hall", "Entrance hall")
    attributes = site.state_dir / "thingsboard.json"
    wait_for(lambda: attributes.exists() and b"Entrance" in attributes.read_bytes(), "the name")


def live(site):
    """Two hours of an evening, which end in a power cut. Return how many messages are queued."""
    site.command("import", site.folder / "history.csv")
    site.start_listening()
    with recording(site) as wait_for_links:
        wait_for_links(2)
        report_devices(site)
        tick(site)
        operate(site)
        site.send({"guests/door": True})
        site.send({"guests/door": False})

        site.brokers["annex"].stop()
        site.wait_for_link("annex", up=False)
        site.brokers["annex"].start()
        site.wait_for_link("annex")
        wait_for_links(3)
        site.send(CEILING_SENSOR, "annex")

        tick(site)
        wait_for(lambda: site.api("site")["outbox_pending"] == 0, "delivery")
        site.thingsboard.do(site.thingsboard.stop)
        assert site.api("zones/office")["setback_recommended"]
        site.send({"office/heat": 19, "office/cool": 27})
        for _ in range(LIVE_TICKS - 2):
            tick(site)
        site.send({"office/window/closed": False})
        site.send({"office/window/closed": True})
    # The open bin is saved on the real clock. A clean stop would leave no bin after the snapshot.
    journal = site.state_dir / "state.db-wal"
    written = journal.stat().st_mtime_ns
    wait_for(lambda: journal.stat().st_mtime_ns > written, "the open bin's save", 120)
    summary = site.api("site")
    site.command("backup", site.folder / "backup")
    site.kill()
    return {"queued": summary["outbox_pending"], "update": summary["model"]}


def write_site(checkout, work, target):
    (work / "site.toml").write_text(SITE, encoding="utf-8")
    (work / "points.csv").write_text(POINTS, encoding="utf-8")
    # The update has seen the site's own history, so that it passes its trial.
    for history, seed, bundle in (("earlier.csv", 1, "bundle"), ("history.csv", 2, "update.zip")):
        write_history(work / history, seed)
        opening.zonecast(checkout, work, "train", history, *CALENDAR, "--out", bundle)
    with opening.serving(work, checkout, FIRST_START) as site:
        facts = live(site)
    shutil.copytree(work / "backup", target / "state")
    shutil.copytree(work / "bundle", target / "bundle")
    for name in ("site.toml", "points.csv", "recording.jsonl"):
        shutil.copy(work / name, target)
    return facts


def write_expected(checkout, work, release, facts):
    def keep(name, content):
        data = content if isinstance(content, bytes) else json.dumps(content, indent=1).encode()
        (release / "expected" / name).write_bytes(
            gzip.compress(data, mtime=0) if name.endswith(".gz") else data + b"\n"
        )

    (release / "expected").mkdir()
    history = release / "expected" / "export.csv.gz"
    keep("facts.json", facts)
    with opening.opened(release, work / "commands", checkout) as site:
        keep(history.name, opening.exported(site))
        keep("replay.jsonl.gz", opening.replayed(site, history))
        keep("backtest.json", opening.backtested(site.folder, history, checkout))
    with opening.opened(release, work / "resumed", checkout) as site:
        keep("resumed.json.gz", opening.resumed(site))
    with opening.opened(release, work / "delivered", checkout) as site:
        keep("delivered.json.gz", opening.delivered(site))


def contents(path):
    data = path.read_bytes()
    yield data
    if path.suffix == ".gz":
        yield gzip.decompress(data)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            yield from map(archive.read, archive.namelist())


def check_private(release, words):
    for path in filter(Path.is_file, release.rglob("*")):
        for data in contents(path):
            found = [word for word in words if str(word).encode() in data]
            assert not found, f"{path.name} holds {found}"


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of the released commit")
    checkout = parser.parse_args().checkout.resolve()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        target = Path(__file__).with_name(opening.version_of(checkout, work))
        if target.exists():
            parser.error(f"{target.name} is frozen already")
        release = work / "release"
        facts = write_site(checkout, work, release / "site")
        write_expected(checkout, work, release, facts)
        check_private(release, [work, checkout, opening.ROOT, (work / "token").read_text()])
        shutil.copytree(release, target)
    print(f"Wrote {target}.")


if __name__ == "__main__":
    main()
