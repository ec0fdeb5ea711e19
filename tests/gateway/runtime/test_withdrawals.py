"""A setback needs a value, ends at once, and returns slowly."""

import json

from tests.support.broker import wait_for

WAITING = "waiting after the last setback"


def reason_becomes(site, reason):
    wait_for(lambda: site.advice().get("setback_reason") == reason, reason)
    assert not site.advice()["setback_recommended"]
    assert site.advice().get("recommended_from") in (21, None)


def test_no_setback_without_a_value_and_none_in_a_cold_room(site):
    site.daemon.start()
    wait_for(lambda: site.daemon.events("link_up"), "the link")
    site.send("office/occupied", False)
    reason_becomes(site, "setpoint is not known")
    site.send("office/heat", 21)
    site.wait_for_setback()
    site.send("office/temperature", 8)
    reason_becomes(site, "room too cold")


def test_severe_cold_ends_a_setback_at_once_and_its_sensors_silence_is_an_alarm(site):
    daemon, alarm = site.start_at_rest().daemon, 'site_alarm{alarm="site_sensor_silent"}'
    site.send("outdoors", -30)
    reason_becomes(site, "severe cold outdoors")
    assert not daemon.metric(alarm)
    daemon.stop()
    site.restart(daemon.now() + 4 * 86_400)
    wait_for(lambda: daemon.metric(alarm), "the alarm")


def test_the_wait_after_a_withdrawal_outlasts_a_restart(site):
    site.start_at_rest()
    site.send("office/occupied", "unavailable")
    site.send("office/occupied", False)
    reason_becomes(site, WAITING)
    site.daemon.stop()
    site.restart()
    site.send("office/occupied", False)
    assert site.tick()["setback_reason"] == WAITING
    assert site.tick()["setback_recommended"]


def test_an_arrival_counts_when_its_sensors_clock_has_gone_back(site):
    def report(is_there, last_seen):
        site.send("office/radar", json.dumps({"presence": is_there, "last_seen": last_seen}))

    points = site.daemon.folder / "points.csv"
    points.write_text(points.read_text().replace("office/occupied,", "office/radar,presence"))
    site.daemon.start()
    wait_for(lambda: site.daemon.events("link_up"), "the link")
    site.send("office/heat", 21)
    report(False, site.daemon.now())
    site.wait_for_setback()
    report(True, 1_577_836_800)
    reason_becomes(site, "someone is there")
