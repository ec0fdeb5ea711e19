"""A booked room with opening hours and no presence sensor, in the real daemon."""

from datetime import timedelta

import pytest

from tests.support.broker import wait_for
from tests.support.calendars import SECRET, TITLE, booking, calendar, calendar_server
from tests.support.live_site import START, live_site

POINTS = """\
zone,signal,topic,command_topic
hall,heat_setpoint,hall/heat,hall/heat/set
hall,temperature,hall/temperature,
annex,heat_setpoint,annex/heat,annex/heat/set
annex,temperature,annex/temperature,
"""
READINGS = {"hall/heat": 21, "hall/temperature": 21, "annex/heat": 21, "annex/temperature": 21}
TONIGHT = calendar(booking(START - timedelta(hours=1), START + timedelta(hours=3)))


@pytest.fixture
def served():
    with calendar_server(TONIGHT) as server:
        yield server


@pytest.fixture
def site(tmp_path, served):
    (tmp_path / "annex.ics").write_text(calendar())
    extra = (
        '[advice]\nopen_hours = ["Mon-Fri 07:00-19:00"]\nnobody_sleeps = true\n'
        f'[zones.hall]\ncalendar = "{served.url}"\n[zones.annex]\ncalendar = "annex.ics"\n'
    )
    with live_site(tmp_path, POINTS, READINGS, extra, ticks=1) as running:
        yield running


def trouble(site):
    return site.api("/api/site")["values"]["calendar_trouble"]


def pass_minutes(site, minutes):
    site.daemon.set_time(site.daemon.now() + minutes * 60)


def test_bookings_are_followed_and_outlast_a_bad_calendar_and_a_restart(site, served, tmp_path):
    daemon = site.daemon
    site.wait_for_thingsboard("annex", "setback_recommended", True)
    assert site.in_thingsboard("hall", "setback_recommended") is False
    assert "zones.hall.calendar: " in daemon.command("check", "--seconds", "0.1").stdout

    (tmp_path / "annex.ics").write_text(TONIGHT)
    site.wait_for_thingsboard("annex", "setback_recommended", False)

    (tmp_path / "annex.ics").write_text(TONIGHT[:-30])
    wait_for(lambda: "line 3: this VEVENT has no END" in trouble(site), "the file's trouble")
    refusal = daemon.command("check", "--offline", check=False)
    assert refusal.returncode == 2
    assert f"zones.annex.calendar ({tmp_path / 'annex.ics'}): line 3" in refusal.stderr

    served.status = 500
    daemon.kill()
    daemon.start()
    wait_for(lambda: trouble(site).startswith("zones.hall.calendar: its server answered"), "both")
    daemon.tick()
    site.wait_for_thingsboard("", "alarm_calendar", True)
    assert [site.zone(name)["setback_reason"] for name in ("hall", "annex")] == ["booked"] * 2

    said = daemon.command("backup", tmp_path / "backup").stdout
    assert "zones.hall.calendar" in said
    assert "annex.ics" in said
    files = (path for folder in ("state", "backup") for path in (tmp_path / folder).rglob("*"))
    shown = [daemon.get(path)[1] for path in ("/api/site", "/api/zones?zone=hall", "/metrics")]
    everything = b"".join(path.read_bytes() for path in files if path.is_file())
    everything += "".join([daemon.log(), said, daemon.command("status").stdout, *shown]).encode()
    assert SECRET.encode() not in everything
    assert TITLE.encode() not in everything

    served.status, served.text = 200, calendar()
    (tmp_path / "annex.ics").write_text(TONIGHT)
    pass_minutes(site, 2)
    wait_for(lambda: not trouble(site), "the trouble's end")
    daemon.tick()
    daemon.tick()
    site.wait_for_thingsboard("hall", "setback_recommended", True)
    assert site.in_thingsboard("annex", "setback_recommended") is False
