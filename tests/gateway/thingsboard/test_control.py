"""Control as ThingsBoard sees it, and how little of it ThingsBoard can change."""

import html
from types import SimpleNamespace

import msgspec
import pytest

from tests.support.broker import wait_for
from tests.support.controlled_site import ODD_DEVICE, controlled_site, post
from tests.support.shown_site import api
from tests.support.thingsboard import running_thingsboard
from tests.support.thingsboard.dashboard import render
from tests.support.thingsboard.tenant import Device
from zonecast.config.control import ControlSettings
from zonecast.config.points import Point
from zonecast.gateway.control.audit import AuditEntry, WriteEvent
from zonecast.gateway.control.wording import entry_text
from zonecast.gateway.thingsboard.dashboard import build_dashboard
from zonecast.gateway.thingsboard.usage import audit_points_per_month
from zonecast.signals import Signal


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with running_thingsboard() as tb:
        uplink = f'[thingsboard]\nurl = "{tb.url}"\ntoken = "{tb.token}"'

        def share_clock(daemon):
            tb.clock = daemon.now

        folder = tmp_path_factory.mktemp("site")
        with controlled_site(folder, uplink, on_made=share_clock) as (daemon, devices):
            site = SimpleNamespace(daemon=daemon, devices=devices, tb=tb)
            wait_for(lambda: len(writes(site, "office")) > 1 and writes(site, "hall"), "the writes")
            yield site


def writes(site, zone):
    device = site.tb.devices.get(f"test {zone}")
    return device.history("setpoint_write") if device else []


def paused_by(site):
    return api(site.daemon, "/api/site")["control"]["paused_by"]


def shown_pause(site):
    widgets = render(build_dashboard(), [], [site.tb.gateway], site.daemon.now())
    return widgets["Gateways", "Sites"][0]["Paused"]


def audit_log(alias, device, unit="C"):
    return render(build_dashboard("test", unit), [device])[alias, "Audit log"]


def test_the_writes_arrive_and_the_dashboard_and_explain_show_them(site):
    facts = [(each["event"], each["value"], each["own"]) for each in writes(site, "office")]
    assert facts == [("sent", 16, 21), ("confirmed", 16, 21)]
    (last,) = audit_log("Zones", site.tb.devices["test hall"])
    assert f"{ODD_DEVICE}, heating: Would send a setback" in html.unescape(last["Last entry"])
    assert not any(mark in last["Last entry"] for mark in ("<img", "{{"))
    call = site.tb.do(site.tb.call, "test office", "explain")
    reply = wait_for(lambda: call.reply, "the reply")
    assert [each["state"] for each in reply["thermostats"]] == ["set back", "not controlled"]
    assert [each["text"] for each in reply["writes"]] == [
        "Confirmed the setback to 16.0 °C",
        "Sent a setback to 16.0 °C, from its own 21.0 °C: declared vacant",
    ]


@pytest.mark.parametrize("unit", ["C", "F"])
def test_the_dashboard_words_every_entry_as_the_daemon_does(unit):
    entries = [
        AuditEntry(1, "hall", "mqtt", "valve", "cool_setpoint", event, value, 21.11, "70 °F", why)
        for event in WriteEvent
        for value, why in [(27.78, "forecast empty"), (21.11, "")]
    ]
    series = {"setpoint_write": dict(enumerate(msgspec.to_builtins(entries)))}
    cells = audit_log("Zone", Device("hall", series=series), unit)
    assert [html.unescape(cell) for cell in cells] == [
        f"valve, cooling: {entry_text(entry, unit)}" for entry in entries
    ]


def test_no_attribute_or_call_turns_control_on(site):
    tb, wishes = site.tb, {"control": True, "mode": "on", "control.mode": "on", "only": ["hall"]}
    for name in ("gateway", "test hall"):
        tb.do(tb.set_shared, name, wishes)
        for method in ("control", "resume", "setValue"):
            call = tb.do(tb.call, name, method, wishes)
            assert wait_for(lambda call=call: call.reply, "the reply")["ok"] is False
    tb.do(tb.set_shared, "test hall", {"lowest_c": 18})  # so that there is something to write
    wait_for(lambda: writes(site, "hall")[-1]["value"] == 18, "the shallower setback", 20)
    assert {each["event"] for each in writes(site, "hall")} == {"would send"}
    assert site.devices.on("hall/heat/set") == []


def test_a_zone_can_be_left_out_and_is_then_restored(site):
    site.tb.do(site.tb.set_shared, "test office", {"control": False})
    site.devices.wait_for_office(21)
    assert api(site.daemon, "/api/zones/office")["thermostats"] == []
    site.tb.do(site.tb.delete_shared, "test office", ["control"])
    site.devices.wait_for_office(16)


def test_the_gateways_pause_restores_outlasts_a_restart_and_lifts_only_itself(site):
    tb, daemon, devices = site.tb, site.daemon, site.devices
    assert shown_pause(site) == "No"
    tb.do(tb.set_shared, "gateway", {"paused": True})
    devices.wait_for_office(21)
    daemon.tick()
    wait_for(lambda: tb.gateway.latest("site_paused"), "the news of the pause")
    assert shown_pause(site) == "<b>Paused</b>"
    assert post(daemon, "resume")[1]["notes"][0].startswith("ThingsBoard still pauses")

    tb.do(tb.stop)
    reports = len(devices.on("office/heat"))
    daemon.kill()
    daemon.start()
    daemon.tick()
    assert paused_by(site) == ["ThingsBoard"]
    assert api(daemon, "/api/zones/office")["abstain_reason"] == "advice is paused"
    tb.do(tb.start)

    post(daemon, "pause")
    assert paused_by(site) == ["an operator", "ThingsBoard"]
    tb.do(tb.delete_shared, "gateway", ["paused"])
    wait_for(lambda: paused_by(site) == ["an operator"], "ThingsBoard's pause to be lifted")
    assert 16 not in devices.on("office/heat")[reports:]
    post(daemon, "resume")
    devices.wait_for_office(16)


@pytest.mark.parametrize(
    ("control", "entries"),
    [({}, 0), ({"mode": "dry-run"}, 3), ({"mode": "on"}, 6), ({"mode": "on", "only": "a"}, 5)],
)
def test_the_audit_logs_data_points_follow_each_zones_mode(control, entries):
    rows = [
        ("a", "thermostat", Signal.HEAT_SETPOINT),
        ("a", "thermostat", Signal.COOL_SETPOINT),
        ("a", "whole device", None),
        ("a", "sensor", Signal.MOTION),
        ("b", "valve", Signal.HEAT_SETPOINT),
        ("", "outdoors", None),
    ]
    points = [Point(zone, signal, topic) for zone, topic, signal in rows]
    settings = ControlSettings(writes_per_day=10, **control)
    assert audit_points_per_month(settings, points) == 31 * 10 * entries
