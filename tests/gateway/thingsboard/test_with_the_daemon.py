"""The real process against the double: what operators do in ThingsBoard, and what they see."""

import json
import math
from types import SimpleNamespace

import pytest

from tests.support import office
from tests.support.broker import Listener, Mosquitto, wait_for
from tests.support.bundles import scaled, with_graphs
from tests.support.daemon import Daemon
from tests.support.thingsboard import running_thingsboard
from tests.support.thingsboard.dashboard import BROKEN, OF_THE_SAVING, Page, render, widgets_of
from zonecast.gateway.thingsboard.dashboard import build_dashboard
from zonecast.gateway.thingsboard.usage import forecast_points
from zonecast.models.bundle import save_bundle
from zonecast.signals import Signal

MORE_POINTS = "office,motion,office/motion,,\noffice,cool_setpoint,office/cool,,\n"
MORE_VALUES = {"office/motion": False, "office/cool": 25}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """An office in the evening, two ticks after its start, with a setback in force."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "points.csv").write_text(office.POINTS + MORE_POINTS)
    with Mosquitto(folder) as broker, Listener(broker.port) as devices, running_thingsboard() as tb:
        uplink = f'[thingsboard]\nurl = "{tb.url}"\ntoken = "{tb.token}"'
        with Daemon(folder, broker.url, uplink, office.EVENING.timestamp()) as daemon:
            tb.clock = daemon.now
            history = office.write_history(folder, 15)
            header, *rows = history.read_text().splitlines()
            rows = [f"{header},outdoor_temperature", *(f"{row},5" for row in rows)]
            history.write_text("\n".join(rows))  # a saving cannot be told without it
            daemon.command("import", history)
            daemon.start()
            for topic, value in (office.AT_REST | MORE_VALUES).items():
                devices.publish(topic, json.dumps(value))
            wait_for(lambda: daemon.metric("messages_received_total") >= 8, "the readings")
            wait_for(lambda: "site_findings{" in daemon.get("/metrics")[1], "the headlines")
            due = [daemon.tick() for _ in range(2)][-1] * 1000
            wait_for(lambda: max(tb.gateway.series.get("zones", [0])) >= due, "the tick")
            wait_for(lambda: not daemon.metric("outbox_pending"), "delivery")
            yield SimpleNamespace(
                daemon=daemon, tb=tb, devices=devices, office=tb.devices["test office"]
            )


def shown(site, unit="C", later_s=0):
    now_s = site.daemon.now() + later_s
    return render(build_dashboard("test", unit), [site.office], [site.tb.gateway], now_s)


def test_the_dashboard_shows_the_advice_that_the_daemon_has_published(site):
    widgets = shown(site)
    assert not [mark for mark in BROKEN if mark in str(widgets)]
    (row,) = widgets["Zones", "Zones"]
    assert (row["Advice"], row["Temperature"]) == ("<b>Set back</b>", "21.0 °C")
    assert row["Own"] == row["Applied"] == row["Own, forecast"] == "heat 21.0 °C<br>cool 25.0 °C"
    assert row["Recommended"].startswith(f"heat {site.office.latest('recommended_from'):.1f} °C")
    assert row["Recommended"] != row["Own"]
    assert widgets["Gateway", "Setbacks over 28 days"][0]["Time set back"] == "0.0%"  # not applied
    assert widgets["Gateways", "Sites"][0]["Set back"] == "1"
    assert "16.0 °C" in Page(widgets["Zones", "Coming empty windows"]).text
    assert Page(widgets["Zone", "The next 24 hours"]).tags.count("polyline") == 3
    assert widgets["Zone", "People: forecast and fact"]["Occupied"][-1][1] == 0
    in_fahrenheit = shown(site, unit="F")
    assert in_fahrenheit["Zones", "Zones"][0]["Temperature"] == "69.8 °F"
    chart = in_fahrenheit["Zone", "Setpoints and temperature"]
    assert chart["Heating, own"][-1][1] == pytest.approx(69.8)


def test_the_dashboard_does_not_show_old_advice_as_current(site):
    widgets = shown(site, later_s=3600)
    (row,) = widgets["Zones", "Zones"]
    assert row.pop("Advice").startswith("Expired")
    assert {title for title, cell in row.items() if cell} == {"Zone"}
    assert widgets["Zones", "Coming empty windows"][0]["Next 24 hours"] == ""
    assert "out of date" in widgets["Zone", "The next 24 hours"]
    assert "Not reporting" in widgets["Gateways", "Sites"][0]["Zones"]


def test_the_estimate_of_data_points_allows_for_a_whole_forecast(site):
    text = json.dumps(site.office.latest("forecast"), separators=(",", ":"))
    allowed = forecast_points({Signal.OCCUPIED, Signal.HEAT_SETPOINT, Signal.COOL_SETPOINT})
    assert allowed - 2 <= math.ceil(len(text) / 512) <= allowed


def test_a_pause_from_thingsboard_withdraws_the_setback_until_it_is_deleted(site):
    tb = site.tb
    tb.do(tb.set_shared, "test office", {"paused": True, "conflict_limit": 7})
    wait_for(lambda: site.office.latest("setback_recommended") is False, "the withdrawal")
    assert "paused" in site.office.latest("abstain_reason")
    tb.do(tb.delete_shared, "test office", ["paused", "conflict_limit"])
    wait_for(lambda: site.office.latest("abstain_reason") == "", "advice")


def test_a_vacancy_declared_in_thingsboard_gives_a_window_with_no_presence_sensor(site):
    tb, hall = site.tb, site.tb.devices["test hall"]
    tb.do(tb.set_shared, "test hall", {"vacant": "2026-11-10/2026-11-12"})
    assert wait_for(lambda: hall.latest("empty_windows"), "a window")[0]["source"] == "declared"


def test_calls_explain_and_forecast(site):
    calls = [site.tb.do(site.tb.call, "test office", m) for m in ("explain", "forecast_now")]
    explained, forecast = (wait_for(lambda call=call: call.reply, "a reply") for call in calls)
    assert explained["explanation"]
    wait_for(lambda: forecast["ts"] in site.office.series["forecast"], "the new forecast")


def test_an_update_is_swapped_in_and_rolled_back_with_no_restart(site, tmp_path):
    tb, newer = site.tb, with_graphs("occupancy", scaled(1))
    before = tb.gateway.latest("model_version")
    save_bundle(newer, tmp_path / "newer.zip")
    tb.do(tb.assign_software, (tmp_path / "newer.zip").read_bytes())
    wait_for(lambda: tb.gateway.latest("sw_state") in ("UPDATED", "FAILED"), "the update", 120)
    assert tb.gateway.latest("sw_error") == ""
    wait_for(lambda: tb.gateway.latest("model_version") == newer.version, "the new model")
    site.daemon.command("rollback")
    wait_for(lambda: tb.gateway.latest("model_version") == before, "the old model")


NEED_MORE = {"setpoint_write", "applied_from", "applied_to", *OF_THE_SAVING}
NEED_MORE |= {"vacancy_ended_at", "vacancy_ended_by", "vacancy_ended_range"}
"""These need control, three days of advice, or a vacancy. Other tests have them published."""


def test_every_key_on_the_dashboard_is_one_that_the_daemon_publishes(site):
    site.tb.do(site.tb.set_shared, "test office", {"paused": "maybe"})
    site.tb.do(site.tb.set_shared, "gateway", {"paused": "maybe"})
    for device in (site.office, site.tb.gateway):
        wait_for(lambda device=device: device.latest("settings_error"), "the objection")
    received = site.daemon.metric("messages_received_total")
    site.devices.publish("office/occupied", "true")
    wait_for(lambda: site.daemon.metric("messages_received_total") > received, "the arrival")
    for _ in range(2):  # to 21:00, when zones send their scorecards
        site.daemon.tick()
    for device in (site.office, site.tb.gateway):
        wait_for(lambda device=device: "arrivals_off_28d" in device.series, "its score")
    dashboard = build_dashboard()
    for (alias, _), widget in widgets_of(dashboard).items():
        keys = widget["config"]["datasources"][0]["dataKeys"]
        used = {key["name"] for key in keys if key["type"] == "timeseries"}
        device = site.tb.gateway if alias.startswith("Gateway") else site.office
        assert used - device.series.keys() <= NEED_MORE
    (only_gateways,) = dashboard["configuration"]["filters"].values()
    key = only_gateways["keyFilters"][0]["key"]["key"]
    assert [d for d in site.tb.devices.values() if key in d.series] == [site.tb.gateway]
