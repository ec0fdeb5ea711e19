"""An arrival while the daemon cannot listen is received, or the zone abstains."""

import json
import signal

import pytest

from tests.support import office
from tests.support.broker import Listener, flood, wait_for

SILENT, THERE = "presence sensor silent", "someone is there"


def test_a_bridged_restart_withdraws_nothing_and_hears_of_an_arrival(site):
    site.start_at_rest().daemon.stop()
    site.restart()
    site.daemon.reload()
    site.daemon.stop()
    issued = site.listener.on("zonecast/test/office")
    assert {(each["setback_recommended"], each["abstain_reason"]) for each in issued} == {
        (True, "")
    }
    site.listener.publish("office/occupied", "true")
    assert site.restart()["setback_reason"] == THERE


@pytest.mark.parametrize(("retain", "is_set_back"), [(False, False), (True, True)])
def test_a_sensor_at_qos_0_is_believed_after_a_restart_only_if_it_retains(
    site, retain, is_set_back
):
    site.start_at_rest()
    received = site.daemon.metric("messages_received_total")
    flood(site.broker, [("office/occupied", b"false")], qos=0, retain=retain)
    wait_for(lambda: site.daemon.metric("messages_received_total") > received)
    site.daemon.stop()
    advice = site.restart()
    assert advice["setback_recommended"] == is_set_back
    assert (advice["abstain_reason"] == SILENT) != is_set_back


@pytest.mark.parametrize(
    ("topic", "key", "value"),
    [("office/temperature", "setback_reason", THERE), ("office/heat", "abstain_reason", SILENT)],
)
def test_an_arrival_behind_a_burst_that_overflows_the_queue(site, topic, key, value):
    process = site.start_at_rest().daemon.process
    process.send_signal(signal.SIGSTOP)
    flood(site.broker, [*[(topic, b"21")] * 3000, ("office/occupied", b"true")])
    process.send_signal(signal.SIGCONT)
    wait_for(lambda: site.advice()[key] == value, value)
    assert not site.tick()["setback_recommended"]


def test_a_huge_payload_is_counted_and_the_arrival_behind_it_is_heard(site):
    daemon = site.start_at_rest().daemon
    flood(site.broker, [("office/temperature", bytes(60 * 2**20))], retain=True)
    site.listener.publish("office/occupied", "true")
    wait_for(lambda: site.advice()["setback_reason"] == THERE, "the arrival")
    assert daemon.metric("messages_rejected_total") == 1
    assert (len(daemon.events("link_up")), daemon.events("link_down")) == (1, [])


def test_a_zigbee_sensor_that_is_awake_is_asked_after_a_gap(site):
    rows = "".join(
        f"{zone},occupied,zigbee2mqtt/{zone},zigbee2mqtt\n" for zone in ("office", "hall")
    )
    (site.daemon.folder / "points.csv").write_text(f"zone,signal,topic,dialect\n{rows}")
    daemon = site.daemon.start()
    wait_for(lambda: daemon.events("link_up"), "the link")
    radar, sleeper = {"presence": False}, {"presence": False, "battery": 90}
    reports = {"zigbee2mqtt/hall": sleeper, "zigbee2mqtt/office": radar}
    flood(site.broker, [(t, json.dumps(report).encode()) for t, report in reports.items()], qos=0)
    wait_for(lambda: site.advice()["empty_windows"], "a window")
    daemon.stop()
    with Listener(site.broker.port, "zigbee2mqtt/+/get") as bridge:
        assert site.restart(office.at(3).timestamp())["abstain_reason"] == SILENT
        wait_for(lambda: bridge.messages, "the question")
        bridge.publish("zigbee2mqtt/office", json.dumps(radar))
        wait_for(lambda: site.advice()["empty_windows"], "the window to return")
        assert bridge.messages == [("zigbee2mqtt/office/get", b'{"presence":""}')]


def test_a_huge_retained_payload_does_not_undo_its_sensors_later_reports(site):
    site.start_at_rest()
    flood(site.broker, [("office/occupied", bytes(2**20))], retain=True)
    wait_for(lambda: site.advice()["abstain_reason"] == SILENT, "the doubt")
    site.send("office/occupied", True)
    site.send("office/occupied", False)
    for _ in range(3):
        site.send("office/temperature", 21)
        advice = site.tick()
    assert advice["abstain_reason"] == ""
    assert site.daemon.metric("messages_rejected_total") == 1
