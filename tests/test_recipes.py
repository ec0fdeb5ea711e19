"""Each recipe of the manual, run as it is written against the real daemon."""

import re
import shlex
import shutil
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tests.released import opening
from tests.support.broker import free_port, wait_for
from tests.support.calendars import booking, calendar
from tests.support.controlled_site import post
from tests.support.daemon import Daemon
from tests.support.live_site import TIMEZONE, live_site

ROOT = Path(__file__).parent.parent
SECTIONS = re.split(r"^## (.*)", (ROOT / "docs" / "recipes.md").read_text(), flags=re.M)[1:]
RECIPES = {
    title: re.findall(r"^```\w+\n(.*?)^```", text, re.M | re.S)
    for title, text in zip(SECTIONS[::2], SECTIONS[1::2], strict=True)
}

EVENING = datetime(2027, 12, 28, 18, 31, tzinfo=ZoneInfo(TIMEZONE))
ZONES = ("101", "hall", "reception")
POINTS = "zone,signal,topic,command_topic\n101,occupied,101/presence,\nhall,door_open,hall/door,\n"
READINGS = {"101/presence": "off", "hall/door": "closed"}
for name in ZONES:
    POINTS += f"{name},heat_setpoint,{name}/heat,{name}/heat/set\n{name},temperature,{name}/air,\n"
    READINGS |= {f"{name}/heat": 21, f"{name}/air": 21}
OWN, FULL_DEPTH = 21, 16


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """A state folder with five days of 101."""
    folder = tmp_path_factory.mktemp("past")
    times = (EVENING.replace(minute=0) - n * timedelta(minutes=15) for n in range(1, 5 * 96))
    rows = (f"{time.isoformat()},101,{int(8 <= time.hour < 17)},21" for time in times)
    (folder / "past.csv").write_text("\n".join(["time,zone,occupied,heat_setpoint", *rows]))
    (folder / "points.csv").write_text(POINTS)
    daemon = Daemon(folder, f"mqtt://127.0.0.1:{free_port()}", "", EVENING.timestamp(), TIMEZONE)
    daemon.command("import", folder / "past.csv")
    return daemon.state_dir


@pytest.fixture
def site(tmp_path, past):
    shutil.copytree(past, (folder := tmp_path / "site") / "state")
    extra = '[control]\nmode = "on"\n[advice]\nnobody_sleeps = true\n'
    with live_site(folder, POINTS, READINGS, extra, start=EVENING) as running:
        yield running


def run(daemon, script):
    """Return what it printed. `/mnt/usb` is a folder beside the site's."""
    printed = ""
    for line in script.splitlines():
        program, *words = shlex.split(line.replace("/mnt/usb", str(daemon.folder.parent)))
        if words == ["run"]:
            daemon.start()
        elif program == "zonecast":
            printed += daemon.command(*words).stdout
        else:
            assert line == "pip install ~/zonecast"
    return printed


def wait_for_thermostat(site, zone, degrees):
    wait_for(lambda: float(site.devices.latest(f"{zone}/heat")) == degrees, f"{zone}: {degrees}")


def reason(site, zone):
    return site.in_thingsboard(zone, "setback_reason")


def tick(site, count):
    for _ in range(count):
        site.daemon.tick()


def test_every_recipe_has_a_test():
    tests = {f"test_{title.lower().replace(' ', '_').replace('-', '_')}" for title in RECIPES}
    assert len(tests) == 6
    assert tests <= set(globals())


def test_a_holiday(site):
    declare, declare_again = RECIPES["A holiday"]
    run(site.daemon, declare)
    for zone, degrees in {"101": FULL_DEPTH, "hall": FULL_DEPTH, "reception": OWN}.items():
        wait_for_thermostat(site, zone, degrees)

    for topic, payload in {"101/presence": "on", "hall/door": "open"}.items():
        site.devices.publish(topic, payload, retain=True)
        wait_for_thermostat(site, topic.split("/")[0], OWN)
        site.devices.publish(topic, READINGS[topic], retain=True)
    tick(site, 4)
    wait_for_thermostat(site, "101", FULL_DEPTH)
    assert site.in_thingsboard("hall", "vacancy_ended_by")
    wait_for_thermostat(site, "hall", OWN)

    run(site.daemon, declare_again)
    wait_for_thermostat(site, "hall", FULL_DEPTH)


def test_a_move_out(site):
    move_out, move_in = RECIPES["A move-out"]

    def first_day_known():
        site.daemon.command("export", path := site.daemon.folder / "export.csv")
        return next(row for row in path.read_text().splitlines() if ",101," in row)[:10]

    assert first_day_known() == "2027-12-23"
    run(site.daemon, move_out)
    wait_for_thermostat(site, "101", FULL_DEPTH)
    assert first_day_known() == "2027-12-28"

    assert re.search(r"In force:\n +1  .*101", run(site.daemon, move_in))
    wait_for(lambda: reason(site, "101") != "declared vacant", "the vacancy's end")
    assert "No action is in force" in site.daemon.command("actions").stdout


def test_a_booked_room(site):
    settings, single_event = RECIPES["A booked room"]
    daemon, feed = site.daemon, site.daemon.folder / "hall.ics"
    feed.write_text(calendar(booking(EVENING.replace(minute=0), EVENING.replace(hour=21))))
    daemon.site_file.write_text(daemon.site_file.read_text() + settings)
    daemon.reload()
    site.wait_for_thingsboard("hall", "setback_reason", "booked")
    wait_for_thermostat(site, "hall", OWN)

    feed.write_text(calendar())
    wait_for(lambda: reason(site, "hall") != "booked", "the cancellation")
    tick(site, 2)
    wait_for(lambda: float(site.devices.latest("hall/heat")) < OWN, "the evening's setback")

    run(daemon, single_event)
    wait_for_thermostat(site, "hall", OWN)


def test_a_dead_sensor(site):
    [look_and_mute] = RECIPES["A dead sensor"]
    daemon = site.daemon
    daemon.set_time(daemon.now() + 4 * 86_400)
    for topic, payload in READINGS.items():
        if topic != "101/presence":
            site.devices.publish(topic, payload)
    site.wait_for_thingsboard("101", "alarm_device_silent", True)
    assert site.in_thingsboard("101", "setback_recommended") is False

    assert "101/presence" in run(daemon, look_and_mute)
    assert "muted" in daemon.command("status").stdout.lower()

    (daemon.folder / "points.csv").write_text(POINTS.replace("101/presence", "101/radar"))
    site.devices.publish("101/radar", "off", retain=True)
    daemon.reload()
    tick(site, 1)
    site.wait_for_thingsboard("101", "alarm_device_silent", False)
    site.wait_for_thingsboard("101", "abstain_reason", "")


def test_a_new_sd_card(site):
    back_up, restore, look_through = RECIPES["A new SD card"]
    daemon = site.daemon
    tick(site, 2)
    post(daemon, "vacant", '{"zone": "hall", "for": "3d"}')
    assert "thingsboard.token" in run(daemon, back_up)
    wait_for_thermostat(site, "hall", FULL_DEPTH)
    site.devices.publish("hall/door", "open")  # which the backup does not know
    wait_for_thermostat(site, "hall", OWN)
    daemon.kill()
    daemon.set_time(daemon.now() + 2 * 3600)
    for name in ("site.toml", "points.csv"):
        (daemon.folder / name).unlink()
    shutil.rmtree(daemon.state_dir)

    first, rest = restore.split("\n", 1)
    assert "thingsboard.token" in run(daemon, first)
    text, token = daemon.site_file.read_text(), f'[thingsboard]\ntoken = "{site.tb.token}"'
    daemon.site_file.write_text(text.replace("[thingsboard]", token))
    run(daemon, rest.replace("check", "check --seconds 0.2"))

    tick(site, 2)
    hall = site.zone("hall")
    assert (hall["vacancy_ended_by"], hall["recommended_from"]) == ("someone may have come", OWN)
    assert "Declared hall vacant" in run(daemon, look_through)
    wait_for_thermostat(site, "hall", FULL_DEPTH)
    site.wait_for_thingsboard("101", "abstain_reason", "")


def test_an_upgrade(tmp_path):
    [steps] = RECIPES["An upgrade"]
    with_the_old, with_the_new = steps.split("\n", 1)
    released, old = ROOT / "tests" / "released" / "0.1.0", opening.checkout_of_release(tmp_path)
    with opening.opened(released, tmp_path / "site", old) as site:
        stored = opening.exported(site)
        run(site, with_the_old)
    with opening.serving(tmp_path / "site", ROOT, opening.RESTART) as site:
        run(site, with_the_new)
        assert site.api("zones/studio")["abstain_reason"] != "too little history"
        assert site.stop() == 0

    shutil.rmtree(site.state_dir)
    shutil.copytree(tmp_path / "before-upgrade", site.state_dir)
    with opening.serving(tmp_path / "site", old, opening.RESTART) as site:
        assert opening.exported(site) == stored
