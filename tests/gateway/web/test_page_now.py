"""The page says what is so now, at a desk and on a phone. Its tests share one evening, in order."""

import json
import re
from contextlib import ExitStack
from datetime import timedelta

import pytest

from tests.support.broker import wait_for
from tests.support.browsing import SCREENS, check_view, opened
from tests.support.controlled_site import post
from tests.support.live_site import START, live_site
from zonecast.cli import main

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright").expect
expect.set_options(timeout=60_000)

POINTS = """\
zone,signal,topic,dialect,name,group,command_topic
office,occupied,office/occupied,,Desk radar,Ground floor,
office,temperature,office/temperature,,Wall thermometer,,
office,heat_setpoint,office/heat,,Radiator valve,,office/heat/set
store,temperature battery,zigbee2mqtt/0x00a1,zigbee2mqtt,Shelf <b>sensor</b>,Ground floor,
attic,occupied,attic/occupied,,,Upstairs,
attic,heat_setpoint,attic/heat,,,,attic/heat/set
flat,heat_setpoint,flat/heat,,,Upstairs,flat/heat/set
flat,door_open,flat/door,,,,
hall,heat_setpoint,hall/heat,,,Ground floor,hall/heat/set
hall,door_open,hall/door,,,,
lab,occupied,lab/occupied,,,,
lab,temperature,lab/temperature,,,,
lab,heat_setpoint,lab/heat,,,,
lab,cool_setpoint,lab/cool,,,,
lab,mode,lab/mode,,,,
studio,occupied,studio/occupied,,,,
porch,heat_setpoint,porch/heat,,,,
porch,temperature,porch/temperature,,,,
porch,window_open,porch/window,,,,
porch,humidity,porch/humidity,,,,
,outdoor_temperature,outdoors,,Roof probe,,
"""
SHELF = "zigbee2mqtt/0x00a1"
READINGS = {
    **{f"{zone}/occupied": "false" for zone in ("office", "attic", "lab", "studio")},
    **{f"{zone}/door": "false" for zone in ("flat", "hall")},
    **{f"{zone}/heat": "21" for zone in ("office", "attic", "flat", "hall", "lab", "porch")},
    "lab/temperature": "21.5",
    "lab/cool": "24",
    "lab/mode": "cool",
    SHELF: '{"temperature": 19, "battery": 80}',
    "office/temperature": "20.7",
    "porch/temperature": "21",
    "porch/window": "true",
    "porch/humidity": "92",
    "outdoors": "-12",
}
SETTINGS = """\
[control]
mode = "on"
writes_per_second = 100
[zones.flat]
vacant = "2026-02-01/2026-02-19"
[zones.hall]
open_hours = ["Mon-Fri 07:00-19:00"]
calendar = "hall.ics"
[zones.studio]
calendar = "studio.ics"
"""
CALENDAR = """\
BEGIN:VCALENDAR
VERSION:2.0
BEGIN:VEVENT
UID:1
DTSTART:{}
DTEND:{}
SUMMARY:Confidential hearing
END:VEVENT
END:VCALENDAR
"""


def prepare(daemon):
    """Nine days: the office cooled on the first three nights, and nobody went to the attic.

    For the last 22 hours the porch's window was open, and for the last day the porch was damp.
    """
    signals = "outdoor_temperature,occupied,temperature,heat_setpoint,window_open,humidity"
    rows, room = [f"time,zone,{signals}"], 21
    for quarter in range(9 * 96, 0, -1):
        time = START - timedelta(minutes=1 + 15 * quarter)
        dial = 21 if quarter < 6 * 96 or 6 <= time.hour < 22 else 12
        room = min(room + 0.5, 21) if dial > room else max(room - 0.005 * (room + 12), dial)
        is_there = time.weekday() < 5 and 9 <= time.hour < 17
        rows += [
            f"{time.isoformat()},office,-12,{is_there:d},{room:.2f},{dial},,",
            f"{time.isoformat()},lab,-12,{is_there:d},21.5,21,,",
            f"{time.isoformat()},attic,-12,0,,21,,",
            f"{time.isoformat()},porch,-12,,21,21,{quarter <= 88:d},{50 + 42 * (quarter <= 96)}",
        ]
    (daemon.folder / "history.csv").write_text("\n".join(rows))
    (daemon.folder / "hall.ics").write_text(CALENDAR.format("20260204T200000", "20260204T220000"))
    (daemon.folder / "studio.ics").write_text(CALENDAR.format("20260203T204500", "20260203T230000"))
    daemon.command("import", daemon.folder / "history.csv")


@pytest.fixture(scope="module")
def early(browser, tmp_path_factory):
    """At 20:45, with the porch's alarms."""
    folder, unit = tmp_path_factory.mktemp("site"), 'temperature_unit = "F"'
    with live_site(folder, POINTS, READINGS, SETTINGS, unit, prepare, ticks=1) as site:
        yield site


@pytest.fixture(scope="module")
def site(early):
    """From 21:00 on, with nothing wrong."""
    heard = early.daemon.metric("messages_received_total")
    early.devices.publish("porch/window", "false", retain=True)
    early.devices.publish("porch/humidity", "50", retain=True)
    wait_for(lambda: early.daemon.metric("messages_received_total") >= heard + 2, "the porch")
    early.daemon.tick()
    return early


@pytest.fixture(scope="module")
def pages(browser, early):
    with ExitStack() as stack:
        yield [stack.enter_context(opened(browser, early.daemon.url, each)) for each in SCREENS]


@pytest.fixture
def showing(early, pages):
    """Each screen's page, turned to a zone or to the site."""

    def showing(zone=""):
        for page in pages:
            page.goto(f"{early.daemon.url}/#zone={zone}")
            page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        for page in pages:
            expect(page).to_have_title(f"{zone} · test · zonecast".removeprefix(" · "))
        return pages

    return showing


@pytest.fixture
def zonecast(early, capsys):
    def run(*arguments):
        assert main([*arguments, "-c", str(early.daemon.site_file)]) == 0
        return capsys.readouterr().out

    return run


def row(page, zone):
    return page.locator("#map a").filter(has=page.get_by_text(zone, exact=True))


def tile(page, label):
    return page.locator(".tile").filter(has=page.get_by_text(label, exact=True))


def test_an_open_window_and_damp_are_alarms_and_a_muted_one_stays_in_sight(
    early, showing, zonecast
):
    early.wait_for_thingsboard("porch", "alarm_damp", True)
    for page in showing():
        expect(row(page, "porch")).to_contain_text("A window is open while heating or cooling")
        expect(page.locator("#site-attention .attention")).to_contain_text("The room is dampporch")
        check_view(page, "site-alarms")
    early.devices.publish("porch/window", "false", retain=True)
    early.wait_for_thingsboard("porch", "alarm_window_open", False)

    assert post(early.daemon, "mute", '{"alarm": "damp", "zone": "porch"}')[0] == 200
    for page in showing():
        expect(page.locator("#site-attention .muted")).to_contain_text(
            "The room is dampporch · muted until Wed"
        )
        expect(page.locator(".calm")).to_have_text("Nothing needs attention but what is muted.")
        expect(row(page, "porch")).to_contain_text("Muted: The room is damp")
        check_view(page, "site-muted")
    assert "Muted: The room is damp: porch (until Wed 20:45)" in zonecast("status")


def test_zones_stand_in_their_groups_with_the_reason_in_each_row(site, showing, zonecast):
    for page in showing():
        expect(page.locator("#site-attention")).to_have_text("Nothing needs attention.")
        expect(page.locator("#map h3")).to_have_text(
            [
                "Ground floor 2 of 3 set back",
                "Upstairs 2 of 2 set back",
                "In no group 1 of 3 set back",
            ]
        )
        expect(row(page, "store").get_by_text("No presence sensor")).to_be_visible()
        expect(row(page, "office").get_by_text(re.compile("empty; restore at Wed"))).to_be_visible()
        expect(tile(page, "Set back now")).to_contain_text("of 8 zones, 1 advised but not applied")
        check_view(page, "site")
        page.get_by_label("Group", exact=True).select_option("Upstairs")
        expect(page.locator("#map .name")).to_have_text(["attic", "flat"])
        expect(page.locator("#control")).to_contain_text("Pause the group")
    assert re.search(r"^flat +Upstairs +set back .* declared vacant;", zonecast("status"), re.M)


def test_own_recommended_and_applied_setpoints_are_told_apart(site, showing, zonecast):
    wait_for(lambda: site.zone("flat")["current"]["applied"][0] == 16, "the thermostat's report")
    for page in showing("flat"):
        expect(tile(page, "Own setpoint")).to_contain_text("69.8 °F")
        expect(tile(page, "Recommended")).to_contain_text("60.8 °F")
        expect(tile(page, "On the thermostat")).to_contain_text("60.8 °Fset back")
        expect(page.locator("#devices")).to_contain_text("60.8 °F (set back from 69.8 °F)")
        page.locator("#setpoints input").press("ArrowLeft")
        expect(page.locator("#setpoints .legend")).to_contain_text("and as planned 60.8 °F")
    told = "Own setpoint 69.8 °F; recommended 60.8 °F; on the thermostat 60.8 °F"
    assert told in zonecast("explain", "flat")


def test_the_restore_time_and_the_expected_temperature_are_on_the_first_screen(site, showing):
    office = site.zone("office")
    expected, window = office["expected_temperature"], office["empty_windows"][0]
    lowest_at = office["forecast"]["t0"] + (expected.index(min(expected)) + 1) * 900_000
    assert window["setback_from"] <= min(expected) < 19
    assert abs(lowest_at - window["resume_at"]) <= 1_800_000
    assert expected[(window["end"] - window["start"]) // 900_000] > 20
    for page in showing("office"):
        expect(tile(page, "Restore at")).to_contain_text(re.compile(r"Wed \d\d:\d\d"))
        expect(tile(page, "Restore at")).to_be_in_viewport(ratio=1)
        expect(tile(page, "Room now")).to_contain_text(re.compile(r"about 6\d\.\d\s°F expected"))
        expect(page.locator("#setpoints path.expected")).to_have_count(1)
        check_view(page, "office")


def test_no_end_is_invented_for_a_window_that_outlasts_the_forecast(site, showing, zonecast):
    for page in showing("attic"):
        expect(tile(page, "Restore at")).to_contain_text("Not yet known")
        expect(page.locator("#windows")).to_contain_text("21:00 until a time not yet known")
        expect(page.locator("main")).not_to_contain_text(re.compile(r"Wed (1[5-9]|2\d):\d\d"))
        expect(page.locator("#explanation")).not_to_contain_text("is 0.0%")
        check_view(page, "attic")
    for page in showing("flat"):
        expect(tile(page, "Restore at")).to_contain_text("Thu Feb 19")
        expect(page.locator("#windows")).to_contain_text("Fri Feb 20, 00:00")
        expect(page.locator("#timetable")).to_contain_text("Sun Feb 1 – Thu Feb 19")
        check_view(page, "flat")
    assert re.search(r"^attic .* expected to stay empty$", zonecast("status"), re.M)
    told = zonecast("explain", "flat")
    assert "from now until Fri 20 Feb 00:00" in told
    assert "Vacant Sun 1 Feb 00:00 to Fri 20 Feb 00:00" in told


def test_hours_and_bookings_are_shown_without_their_titles(site, showing, zonecast):
    for page in showing("hall"):
        expect(page.locator("#zone-reason")).to_contain_text("Outside opening hours")
        expect(page.locator("#timetable tbody tr")).to_have_text(
            ["Mon-Fri 07:00-19:00OpenThe site file", "Wed Feb 4, 20:00 – 22:00BookedThe calendar"]
        )
        check_view(page, "hall")
    told = zonecast("explain", "hall")
    assert "Booked Wed 4 Feb 20:00 to Wed 4 Feb 22:00" in told
    assert "Confidential" not in told + json.dumps(site.zone("hall"))


def test_explanations_are_plain_in_the_sites_unit_and_for_several_zones(site, showing, zonecast):
    for page in showing("office"):
        expect(page.locator("#explanation li").first).to_have_text(
            "A setback to 60.8 °F for heating is recommended now: expected to stay empty."
        )
        expect(page.locator("#explanation")).not_to_contain_text(re.compile("°C|points|limit|{"))
    told = zonecast("explain", "office", "store")
    assert re.findall(r"^(\w+): \w", told, re.M) == ["office", "store"]


@pytest.mark.parametrize(
    ("topic", "bad", "good", "alarm", "symptom", "state"),
    [
        (f"{SHELF}/availability", "offline", "online", "device_silent", "is offline", "Offline"),
        (SHELF, '{"battery": 5}', '{"battery": 99}', "battery_low", "is at 5%", "Battery low"),
        (
            SHELF,
            '{"temperature": 3276.7}',
            '{"temperature": 19}',
            "device_silent",
            "gives no temperature reading",
            "No usable reading",
        ),
    ],
    ids=["offline", "battery", "nonsense"],
)
def test_device_trouble_is_named_and_shows_and_clears_with_no_tick(
    site, showing, zonecast, topic, bad, good, alarm, symptom, state
):
    ticks, named = site.daemon.metric("ticks_total"), f"Shelf <b>sensor</b> {symptom}"
    site.devices.publish(topic, bad)
    site.wait_for_thingsboard("store", f"alarm_{alarm}", True)
    assert f"store ({named}" in zonecast("status")
    for page in showing("store"):
        expect(page.locator("#zone-attention")).to_contain_text(named)
        expect(page.locator("#devices .pill")).to_have_text([state])
        check_view(page, f"store-{state.replace(' ', '-').lower()}")
    pages = showing()
    for page in pages:
        expect(page.locator("#site-attention")).to_contain_text(f"store · {named}")
    site.devices.publish(topic, good)
    site.wait_for_thingsboard("store", f"alarm_{alarm}", False)
    for page in pages:
        expect(page.locator("#site-attention")).to_have_text("Nothing needs attention.")
    assert site.daemon.metric("ticks_total") == ticks


def test_a_site_wide_sensor_is_named_too(site, showing):
    site.devices.publish("outdoors", "null")
    site.wait_for_thingsboard("", "alarm_site_sensor_silent", True)
    for page in showing():
        expect(page.locator("#site-attention")).to_contain_text("Roof probe gives no")
    site.devices.publish("outdoors", "-12")
    site.wait_for_thingsboard("", "alarm_site_sensor_silent", False)


def test_only_the_setback_that_the_mode_uses_is_planned(site, showing, zonecast):
    for page in showing("lab"):
        expect(page.locator("#windows td").first).to_have_text("84.2 °F")
        expect(page.locator("#setpoints .legend")).to_contain_text("Cooling setback")
        expect(page.locator("#setpoints .legend")).not_to_contain_text("Heating setback")
        check_view(page, "lab")
    assert "from now until a time not yet known" in zonecast("explain", "lab")  # it is used daily
    site.devices.publish("lab/mode", "off")
    wait_for(lambda: site.zone("lab")["state"] == "normal", "the withdrawal")
    for page in showing("lab"):
        expect(page.locator("#windows td").first).to_have_text(
            "nothing while the thermostat is off"
        )
        expect(tile(page, "Expected empty")).to_contain_text("Nowuntil")
    assert re.search(r"^lab .* thermostat is off$", zonecast("status"), re.M)


def test_the_room_is_what_its_sensor_says_now(site, showing):
    site.devices.publish("office/temperature", "7.2")
    wait_for(lambda: site.zone("office")["state"] == "normal", "the withdrawal")
    for page in showing():
        expect(row(page, "office")).to_contain_text("Room too cold45.0 °F")
    for page in showing("office"):
        expect(tile(page, "Room now")).to_contain_text("45.0 °F")
        expect(page.locator("#explanation")).not_to_contain_text("can go from")
        expect(page.locator("#windows td").first).to_have_text("not now: room too cold")
    site.devices.publish("office/temperature", "20.7")


def test_an_explanation_gives_no_odds_on_someone_who_is_there(site, showing):
    site.devices.publish("office/occupied", "true")
    wait_for(lambda: site.zone("office")["p_occupied"] == 1, "the arrival")
    for page in showing("office"):
        expect(page.locator("#explanation li").first).to_contain_text("someone is there")
        expect(page.locator("#explanation")).not_to_contain_text(re.compile("chance|been empty"))


def test_a_vacancy_that_a_door_ended_leaves_a_trace_and_is_declared_again(site, showing, zonecast):
    site.devices.publish("flat/door", "true")
    site.devices.publish("flat/door", "false")
    site.devices.wait_for("flat/heat", 21)
    assert "flat: Its declared vacancy ended early Tue 21:0" in zonecast("status")
    for page in showing("flat"):
        expect(page.locator("#zone-attention")).to_contain_text(
            "ended early A door was opened, 21:0"
        )
        expect(page.locator("#timetable")).to_contain_text("Ended early")
        expect(page.locator("#explanation li").first).to_contain_text("vacancy ended early")
        check_view(page, "flat-ended")
    for page in showing():
        expect(page.locator("#site-attention .looks")).to_contain_text(
            "flat · a door was opened, 21:0"
        )
    page.locator("#site-attention .looks").get_by_role("button").click()
    site.devices.wait_for("flat/heat", 16)


def test_a_door_after_hours_says_when_the_setback_returns(site, showing, zonecast):
    site.devices.publish("hall/door", "true")
    site.devices.wait_for("hall/heat", 21)
    for page in showing("hall"):
        expect(page.locator("#explanation")).to_contain_text("about two hours after the last door")
        expect(tile(page, "Next empty")).to_contain_text("not known")
    assert re.search(r"^hall .* a door was opened$", zonecast("status"), re.M)


def test_a_booking_is_released_and_a_vacancy_suspended_by_who_comes(site, showing, zonecast):
    def check_state(zone, text):
        for page in showing(zone):
            expect(page.locator("#timetable .pill")).to_have_text(text)

    assert post(site.daemon, "vacant", '{"zone": "attic", "for": "3d"}')[0] == 200
    check_state("attic", "Now")
    check_state("studio", "Now")
    assert "chance" not in zonecast("explain", "studio")
    site.daemon.tick()
    check_state("studio", "Released: nobody came")  # though it is too new to be set back
    assert "Its booking is released" in zonecast("explain", "studio")
    site.devices.publish("studio/occupied", "true")
    site.devices.publish("attic/occupied", "true")
    wait_for(lambda: site.zone("attic")["reason"] == "someone is there", "the arrivals")
    check_state("studio", "Now")
    check_state("attic", "Suspended")


def test_a_stopped_broker_is_one_line_on_the_site_and_shows_on_each_zone(site, showing):
    site.broker.stop()
    site.wait_for_thingsboard("", "alarm_controller_down", True)
    for page in showing():
        expect(
            page.locator("#site-attention .attention").get_by_text(re.compile("broker|link"))
        ).to_have_count(1)
        expect(row(page, "store")).to_contain_text("the link to mqtt is down")
    for page in showing("store"):
        expect(page.locator("#zone-attention")).to_contain_text("the link to mqtt is down")
        expect(tile(page, "Room now")).to_contain_text("no reading")
        check_view(page, "store-cut-off")
    site.broker.start()
    site.wait_for_thingsboard("", "alarm_controller_down", False)
    assert site.zone("store")["attention"] == []
