"""The dashboard's file, and its saving, findings, setpoints and forms against a running site."""

import json
import math
import re
from datetime import UTC, datetime

import pytest

from tests.support import office
from tests.support.broker import wait_for
from tests.support.flats import FIRST_BIN, Flats, days, plant
from tests.support.live_site import live_site
from tests.support.thingsboard.dashboard import (
    BROKEN,
    FORM,
    OF_THE_SAVING,
    Page,
    check_dashboard,
    press,
    render,
    widgets_of,
)
from tests.support.thingsboard.tenant import Device
from zonecast.cli import main
from zonecast.gateway.thingsboard.dashboard import build_dashboard
from zonecast.inference.publication import SITE_ALARMS, ZONE_ALARMS

SAVED, FOUND = "Energy saved over 28 days, an estimate", "Findings of the last 28 days"
HOUR_MS = 3_600_000
ZONES = ("cold", "usual", "new")
POINTS = "zone,signal,topic,command_topic,group\n" + "".join(
    f"{zone},heat_setpoint,{zone}/heat,{zone}/heat/set,{zone} wing\n"
    f"{zone},cool_setpoint,{zone}/cool,{zone}/cool/set,{zone} wing\n"
    f"{zone},temperature,{zone}/temperature,,{zone} wing\n"
    f"{zone},door_open,{zone}/door,,{zone} wing\n"
    for zone in ZONES
)
READINGS = {"usual/heat": "21", "usual/cool": "25", "usual/temperature": "21", "cold/door": "0"}
SETTINGS = '[control]\nmode = "on"\n[report]\ntariff = 0.2\nco2_kg_per_kwh = 0.2\n'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two simulated flats with five days of setbacks, of which one was too cold, and a new one."""
    flats = Flats(3, 5, depth=3, zones=ZONES)
    plant(flats, "too_cold", 0, days(1, 4))
    start = datetime.fromtimestamp((FIRST_BIN + flats.days * 96) * 900 + 60, UTC)

    def prepare(daemon):
        for column in flats.run().columns.values():
            column[:, ZONES.index("new")] = math.nan
        flats.store(daemon.site_file)

    folder = tmp_path_factory.mktemp("site")
    with live_site(folder, POINTS, READINGS, SETTINGS, prepare=prepare, start=start) as site:
        wait_for(lambda: site.in_thingsboard("new", "no_saving_reason_28d"), "the report")
        site.daemon.tick()
        wait_for(lambda: site.in_thingsboard("", "saving_share_28d"), "the site's saving")
        wait_for(lambda: not site.daemon.metric("outbox_pending"), "delivery")
        yield site


def shown(site, zones=("usual", "cold", "new"), later_s=0):
    devices = [site.tb.devices[f"test {zone}"] for zone in zones]
    widgets = render(build_dashboard(), devices, [site.tb.gateway], site.daemon.now() + later_s)
    assert not [mark for mark in BROKEN if mark in str(widgets)]
    return widgets


def with_range(figures):
    shares = (figures[f"saving_{end}"] for end in ("share", "low", "high"))
    return "{} ({} to {})".format(*(f"{each:.{int(each < 0.1)}%}" for each in shares))


def test_it_shows_the_reports_saving_for_the_site_and_each_zone(site):
    report, widgets = site.api("/report.json"), shown(site)
    usual, _, new = (row["Share, and its range"] for row in widgets["Zones", SAVED])
    assert usual == with_range(report["zones"]["usual"])
    assert Page(new).text == f"Cannot be told: {report['zones']['new']['no_saving_reason']}"
    assert widgets["Gateways", "Sites"][0]["Saved in 28 days, an estimate"] == with_range(report)
    for alias, figures in [("Zone", report["zones"]["usual"]), ("Gateway", report)]:
        card = Page(widgets[alias, SAVED]).text
        assert card.startswith(with_range(figures))
        kwh = f"{figures['saving_kwh']:.2g}"
        assert f"about {float(kwh):g} kWh" in card
        assert "This is an estimate" in card
    for device in (site.tb.gateway, site.tb.devices["test usual"]):
        assert device.series.keys() >= OF_THE_SAVING


def test_it_shows_the_reports_findings(site):
    (finding,), widgets = site.api("/report.json")["findings"], shown(site)
    listed = Page(widgets["Zones", FOUND]).text
    assert listed.startswith("test coldToo cold")
    assert listed.endswith(f"{finding['evidence']} {finding['action']}")
    assert widgets["Gateways", "Sites"][0]["Findings"] == "1"
    assert Page(widgets["Zone", FOUND]).text == "No findings."


def test_an_old_report_is_not_shown_as_current(site):
    widgets = shown(site, later_s=14 * 3600)
    assert Page(widgets["Zone", SAVED]).text == "No current estimate"
    assert Page(widgets["Zones", FOUND]).text.startswith("No current report")


def form_of(alias):
    widgets = widgets_of(build_dashboard())
    (form,) = (w for name, w in widgets.items() if (name[0], w["typeFullFqn"]) == (alias, FORM))
    return form


def fields_of(alias):
    keys = form_of(alias)["config"]["datasources"][0]["dataKeys"]
    return {key["name"]: key["label"] for key in keys}


def save_form(site, alias, device, **typed):
    """As the form does it: an empty field deletes its attribute."""
    assert typed.keys() <= fields_of(alias).keys()
    if emptied := [key for key, value in typed.items() if value == ""]:
        site.tb.do(site.tb.delete_shared, device, emptied)
    if filled := {key: value for key, value in typed.items() if value != ""}:
        site.tb.do(site.tb.set_shared, device, filled)


def setpoints_after_a_tick(site, state):
    """Once the daemon has heard that both setpoints are in this state."""
    wait_for(lambda: [t["state"] for t in site.zone("usual")["thermostats"]] == [state] * 2, state)
    started_ms = (site.daemon.tick() - 900) * 1000
    series = site.tb.devices["test usual"].series
    wait_for(lambda: max(series["heat_setpoint"]) >= started_ms, "the readings")
    wait_for(lambda: not site.daemon.metric("outbox_pending"), "delivery")
    row = shown(site)["Zones", "Zones"][0]
    return [row[kind].partition("<br>")[0] for kind in ("Own", "Recommended", "Applied")]


def test_a_vacancy_from_the_form_is_recommended_and_applied_until_it_is_emptied(site):
    save_form(site, "Zone", "test usual", vacant="2026-01-01/2026-01-31")
    own, set_back = "heat 21.0 °C", "heat 16.0 °C"
    assert setpoints_after_a_tick(site, "set back") == [own, set_back, set_back]
    chart = shown(site)["Zone", "Setpoints and temperature"]
    assert chart["Heating, applied setback"][-1][1] == 16
    assert chart["Cooling, applied setback"][-1][1] > 25
    save_form(site, "Zone", "test usual", vacant="")
    assert setpoints_after_a_tick(site, "at its own setpoint") == [own] * 3


def has_window(site, zone):
    return bool(site.in_thingsboard(zone, "empty_windows"))


def test_an_ended_vacancy_is_shown_and_a_button_declares_it_again(site):
    cold = site.tb.devices["test cold"]
    assert press(form_of("Zone"), cold) == {}
    save_form(site, "Zone", "test cold", vacant="2026-01-01/2026-01-31")
    wait_for(lambda: has_window(site, "cold"), "the vacancy")
    site.devices.publish("cold/door", "1")
    cause = wait_for(lambda: site.in_thingsboard("cold", "vacancy_ended_by"), "its end")
    widgets = shown(site, ["cold"])
    for name in [("Zones", "Alarms"), ("Zone", "Now")]:
        told = f"The vacancy 2026-01-01/2026-01-31 ended on .*2026.*: {cause}"
        assert re.search(told, Page(widgets[name]).text)
    assert press(form_of("Zone"), cold, confirms=False) == {}
    site.tb.do(site.tb.set_shared, "test cold", press(form_of("Zone"), cold))
    site.wait_for_thingsboard("cold", "vacancy_ended_by", "")
    assert "ended" not in shown(site, ["cold"])["Zone", "Now"]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("vacant", "2026-01-01/2026-01-31"),
        ("open_hours", "Mon-Fri 07:00-19:00"),
        ("groups", '{"usual wing": {"vacant": "2026-01-01/2026-01-31"}}'),
    ],
)
def test_the_sites_form_reaches_a_zone(site, key, text):
    save_form(site, "Gateway", "gateway", **{key: text})
    wait_for(lambda: has_window(site, "usual"), "a window")
    save_form(site, "Gateway", "gateway", **{key: ""})
    wait_for(lambda: not has_window(site, "usual"), "its end")


def test_the_forms_examples_are_valid(site):
    examples = {key: label.partition("such as ")[2] for key, label in fields_of("Gateway").items()}
    examples["groups"] = examples["groups"].replace("Floor 2", "new wing")
    save_form(site, "Gateway", "gateway", **examples | {"paused": "maybe"})
    objection = wait_for(lambda: site.in_thingsboard("", "settings_error"), "the objection")
    assert [key for key in examples if key in objection] == ["paused"]
    assert objection in Page(shown(site)["Gateway", "Alarms"]).text


def test_a_wrong_period_from_the_form_is_explained_on_the_zones_page(site):
    save_form(site, "Zone", "test new", comfortable="soon")
    objection = wait_for(lambda: site.in_thingsboard("new", "settings_error"), "the objection")
    assert objection in Page(shown(site, ["new"])["Zone", "Now"]).text


def test_a_saving_that_can_no_longer_be_told_is_not_left_standing():
    series = {key: {0: 0.1, HOUR_MS: 0.2} for key in OF_THE_SAVING} | {"saving_kwh_28d": {0: 50}}
    (row,) = render(build_dashboard(), [Device("a", series=series)], now_s=3600)["Zones", SAVED]
    assert (row["Share, and its range"], row["Energy"]) == ("20% (20% to 20%)", "")
    series["no_saving_reason_28d"] = {2 * HOUR_MS: "too mild"}
    (row,) = render(build_dashboard(), [Device("a", series=series)], now_s=7200)["Zones", SAVED]
    assert "%" not in str(row)


@pytest.mark.parametrize(("forecast", "said"), [(21, "<b>Set back</b>"), (17, "No setback")])
def test_a_programmes_step_is_not_taken_for_a_graded_setback(forecast, said):
    values = {"heat_setpoint": 21, "recommended_from": 17, "predicted_from": forecast}
    values |= {"valid_until": HOUR_MS, "setback_reason": "no empty window now"}
    zone = Device("a", series={key: {1: value} for key, value in values.items()})
    assert render(build_dashboard(), [zone])["Zones", "Zones"][0]["Advice"].startswith(said)


def test_findings_are_worst_first_and_bounded():
    def zone(number):
        words = dict.fromkeys(("title", "evidence", "action", "until"), "x")
        series = {"findings_28d": {1: 1}, "finding_list_28d": {1: [words | {"weight": number}]}}
        return Device(f"zone {number} ", series=series)

    listed = Page(render(build_dashboard(), map(zone, range(103)))["Zones", FOUND])
    assert (listed.text[:9], listed.tags.count("tr")) == ("zone 102 ", 100)
    assert "And 3 more" in listed.text


def test_every_alarm_is_named_but_not_for_a_former_zone():
    raised = {key: {1: True} for key in ZONE_ALARMS | SITE_ALARMS}
    former = Device("former", series=raised | {"setback_reason": {1: "zone removed"}})
    devices = [Device("a", series=raised)]
    widgets = render(build_dashboard(), [*devices, former], devices)
    assert Page(widgets["Zones", "Alarms"]).text == "a" + "".join(ZONE_ALARMS.values())
    assert Page(widgets["Gateway", "Alarms"]).text == "".join(SITE_ALARMS.values())


def test_names_stay_text_and_no_data_breaks_nothing():
    name = "<img src=x> {{1+1}} ${entityName} @if (a) & 会议室\n\n# {i18n:a}"
    finding = dict.fromkeys(("title", "evidence", "action", "until"), name)
    texts = dict.fromkeys(("settings_error", "no_saving_reason_28d", "model_version"), name)
    values = texts | {"alarm_too_cold": True, "findings_28d": 1, "finding_list_28d": [finding]}
    odd = Device(name, series={key: {1: value} for key, value in values.items()})
    for devices in ([], [Device("new")], [odd]):
        widgets = render(build_dashboard(), devices, devices)
        marks = ("<img", "{{", "${", "{i18n", "@", "\\n", *BROKEN)
        assert not [mark for mark in marks if mark in str(widgets)]
    assert Page(widgets["Zones", "Zones"][0]["Zone"]).text == name
    assert Page(widgets["Zones", "Alarms"]).text == f"{name}The room is too cold{name}"


def test_a_value_that_a_script_cannot_read_is_not_passed_on_as_markup():
    odd = Device("a", series={"setpoint_write": {1: "<img src=x>"}})
    assert render(build_dashboard(), [odd])["Zone", "Audit log"] == ["Unreadable"]


def test_the_command_writes_a_dashboard_whose_widgets_have_all_that_they_need(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert main(["dashboard"]) == 0
    assert main(["dashboard", "-c", str(office.write_site(tmp_path)), "--out", "test.json"]) == 0
    for file, title in [("zonecast-dashboard.json", "zonecast"), ("test.json", "zonecast test")]:
        dashboard = json.loads((tmp_path / file).read_text())
        check_dashboard(dashboard)
        assert dashboard["title"] == title


@pytest.mark.parametrize(
    ("setting", "outcome"), [("showLegend", "would throw"), ("entitiesTitle", "Entities")]
)
def test_the_check_notices_a_missing_setting(setting, outcome):
    dashboard = build_dashboard()
    for widget in widgets_of(dashboard).values():
        widget["config"]["settings"].pop(setting, None)
    with pytest.raises(AssertionError, match=outcome):
        check_dashboard(dashboard)


def test_a_sites_name_is_not_taken_for_a_pattern():
    aliases = build_dashboard("<a\\b")["configuration"]["entityAliases"].values()
    (zones,) = (alias["filter"] for alias in aliases if alias["alias"] == "Zones")
    assert zones["deviceNameFilter"] == "_3Ca_b "
