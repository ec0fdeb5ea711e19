"""The rules of control, on the daemon's pipeline under a stepped clock."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import office
from tests.support.stepped_control import ON, VACANT, SteppedControl, row
from zonecast.config.points import Point
from zonecast.devices.writing import Wiring, Writable
from zonecast.gateway.control.audit import WriteEvent
from zonecast.gateway.control.hold import Hold
from zonecast.gateway.control.states import HoldState
from zonecast.readings import LINK_TOPIC, SetpointId, SetpointReport
from zonecast.signals import Signal

HOUR_S = 3600


def lost(_):
    return None


@pytest.fixture
def history(tmp_path, learn_each_history_once):
    return office.write_history(tmp_path)


def test_nothing_is_written_by_default(tmp_path):
    site = SteppedControl(tmp_path, settings=VACANT)
    assert site.advice()["recommended_from"] == 16
    assert (site.sent, site.log, site.disk) == ([], [], {})


def test_a_dry_run_logs_what_control_would_send_and_sends_nothing(tmp_path, history):
    sites = [
        SteppedControl(tmp_path, settings=f'[control]\nmode = "{mode}"', history=history)
        for mode in ("dry-run", "on")
    ]
    for site in sites:
        site.wait(HOUR_S)
        site.set_present(True)
    dry, real = sites
    assert real.numbers()[0] < real.numbers()[-1] == 21
    assert [(entry.event, entry.value) for entry in dry.log] == [
        ("would send", number) for number in real.numbers()
    ]
    assert (dry.sent, dry.disk) == ([], {})


def test_only_the_zones_named_are_written_and_one_can_be_left_out(tmp_path):
    rows = [row(zone, zone) for zone in "abc"]
    text = f'{ON}only = ["a", "c"]\n{VACANT}[zones.c]\ncontrol = false'
    site = SteppedControl(tmp_path, rows, text, a=21, b=21, c=21)
    assert site.dials == {"a": 16, "b": 21, "c": 21}
    assert {(e.zone, e.event) for e in site.log} == {
        ("a", "sent"),
        ("a", "confirmed"),
        ("b", "would send"),
    }


def test_no_setback_goes_out_before_the_own_setpoint_is_on_disk(tmp_path):
    site = SteppedControl(tmp_path, heat=16)
    site.can_save = False
    site.turn("heat", 21)
    site.wait(3 * HOUR_S)
    assert site.sent == []


def test_a_turn_goes_to_the_disk_at_once_since_a_crash_could_undo_it(tmp_path):
    site = SteppedControl(tmp_path)
    site.set_present(True)
    site.can_save = False
    site.turn("heat", 19)
    assert site.controller.unsaved()
    assert site.controller.ledger.has_urgent_changes()


def test_a_restore_does_not_wait_for_the_disk(tmp_path):
    site = SteppedControl(tmp_path)
    site.can_save = False
    site.set_present(True)
    assert site.numbers() == [16, 21]


@pytest.mark.parametrize(
    ("options", "own", "setback"),
    [
        ({"unit": "F"}, 71, 62),
        ({"unit": "F"}, 68, 61),  # 60.8 is the cap
        ({"step": 1}, 21.5, 17),
        ({"lowest": 18}, 21, 18),
        ({}, 21.3, 16.5),
        ({"unit": "F", "signal": "cool_setpoint"}, 78, 86),
    ],
)
def test_a_setback_fits_the_device_and_the_restore_is_its_exact_value(
    tmp_path, options, own, setback
):
    site = SteppedControl(tmp_path, [row("heat", **options)], heat=own)
    site.set_present(True)
    assert site.sent == [("heat/set", f"{setback:g}"), ("heat/set", f"{own:g}")]


def test_a_thermostat_below_the_cap_is_never_turned_up(tmp_path):
    assert SteppedControl(tmp_path, heat=12).sent == []


@pytest.mark.parametrize(("takes", "shown"), [(lambda n: max(n, 18), 18), (round, 18)])
def test_a_value_that_the_device_limits_or_rounds_is_not_the_occupants(tmp_path, takes, shown):
    site = SteppedControl(tmp_path, settings=f"{ON}{VACANT}setback_c = 3.5", takes=takes)
    site.wait(HOUR_S)
    assert (site.dials["heat"], site.advice()["own_from"]) == (shown, 21)
    site.set_present(True)
    assert site.dials["heat"] == 21


@pytest.mark.parametrize("is_first_retained", [False, True])
@pytest.mark.parametrize("wake_up_s", ["", 300])
def test_a_turn_that_passed_for_the_devices_limit_stands_once_the_setback_lands(
    tmp_path, wake_up_s, is_first_retained
):
    site = SteppedControl(tmp_path, [row("heat", wake_up_s=wake_up_s)], takes=lost)
    site.turn("heat", 19)
    site.wait(5)
    site.takes = float
    if is_first_retained:
        site.tell("heat", 16, retain=True)
    site.turn("heat", 16)
    site.wait(60)
    assert (site.dials["heat"], site.advice()["own_from"]) == (19, 19)
    assert [entry.value for entry in site.log if entry.event is WriteEvent.TURNED] == [19]


@pytest.mark.parametrize(("setback_c", "rounded"), [(5, 16.22), (5, 16.3), (3.5, 18), (3.5, 17)])
def test_a_setback_that_is_reported_rounded_and_then_exactly_is_no_turn(
    tmp_path, setback_c, rounded
):
    site = SteppedControl(tmp_path, settings=f"{ON}{VACANT}setback_c = {setback_c}", takes=lost)
    site.turn("heat", rounded)
    site.wait(5)
    site.takes = float
    site.turn("heat", site.numbers()[0])
    site.set_present(True)
    assert (site.dials["heat"], site.advice()["own_from"]) == (21, 21)


@pytest.mark.parametrize("is_retained", [True, False], ids=["retained", "after the restore"])
def test_a_limit_is_not_made_the_occupants_choice_by_a_weak_sign(tmp_path, is_retained):
    site = SteppedControl(tmp_path, takes=lambda number: max(number, 18))
    site.set_present(not is_retained)
    site.tell("heat", 16, retain=is_retained)
    site.set_present(True)
    assert (site.dials["heat"], site.advice()["own_from"]) == (21, 21)


def test_a_sleeping_valves_limit_is_not_the_occupants_choice(tmp_path):
    site = SteppedControl(tmp_path, [row("heat", wake_up_s=300)], takes=lost)
    site.wait(200)
    site.tell("heat", 21)  # on waking, before it takes the setback
    site.turn("heat", 18)
    site.takes = float
    site.set_present(True)
    assert (site.dials["heat"], site.advice()["own_from"]) == (21, 21)


def test_a_small_step_that_lands_after_the_last_was_restated_is_no_turn():
    point = Point("office", Signal.HEAT_SETPOINT, "heat")
    writable = Writable(SetpointId("mqtt", "heat", ""), Wiring("heat/set"))
    hold = Hold(point, writable, own=21, shown=21)
    for now, (sent, reports) in enumerate([(18, [18]), (17.5, [18, 17.5])]):
        hold.want(sent, now)
        hold.was_sent(sent, now)
        for value in reports:
            hold.hear(SetpointReport(writable.id, value), now)
    assert (hold.state, hold.own, hold.shown) == (HoldState.HELD, 21, 17.5)


def test_two_thermostats_each_go_from_and_return_to_their_own(tmp_path):
    site = SteppedControl(tmp_path, ["a", "b"], a=23, b=20)
    assert site.dials == {"a": 18, "b": 16}
    site.set_present(True)
    assert site.dials == {"a": 23, "b": 20}


def test_a_thermostat_that_serves_two_zones_waits_for_both(tmp_path):
    site = SteppedControl(tmp_path, [row("heat"), row("heat", "hall")])
    assert site.dials["heat"] == 16
    site.set_present(True, "hall")
    site.wait(HOUR_S)
    assert site.numbers() == [16, 21]


def test_one_dial_for_heating_and_cooling_is_set_back_only_in_a_mode_that_tells(tmp_path):
    rows = [row("dial"), row("dial", signal="cool_setpoint"), "office,mode,mode,,,,,,"]
    site = SteppedControl(tmp_path, rows, dial=22)
    assert site.sent == []
    site.tell("mode", "cool")
    assert site.dials["dial"] == 27


def test_a_turn_by_someone_unseen_holds_for_two_hours(tmp_path, history):
    site = SteppedControl(tmp_path, settings=ON, history=history)
    site.wait(HOUR_S)
    assert site.dials["heat"] < 21
    site.turn("heat", 22.5)
    site.wait(1.7 * HOUR_S)
    assert site.dials["heat"] == 22.5
    site.wait(HOUR_S)
    assert site.dials["heat"] < 22.5
    site.set_present(True)
    assert site.dials["heat"] == 22.5


def test_a_person_may_step_through_the_value_that_was_just_a_setback(tmp_path):
    site = SteppedControl(tmp_path, settings=f"{ON}{VACANT}setback_c = 1")
    site.set_present(True)
    for number in (20.5, 20, 19.5):
        site.turn("heat", number)
    site.wait(HOUR_S)
    assert site.numbers() == [20, 21]


def test_a_turn_to_half_a_degree_from_a_confirmed_setback_is_a_turn(tmp_path):
    site = SteppedControl(tmp_path, settings=f"{ON}{VACANT}setback_c = 4.5", heat=24)
    site.set_present(True)
    site.turn("heat", 20)
    assert site.numbers() == [19.5, 24]


def test_a_restart_does_not_lengthen_the_time_in_which_a_setback_may_be_repeated(tmp_path):
    site = SteppedControl(tmp_path)
    site.wait(1000)
    site.set_present(True)
    site.start()
    site.wait(300)
    site.turn("heat", 16)
    assert site.numbers() == [16, 21]


def test_a_lost_setback_does_not_keep_back_a_deeper_one(tmp_path):
    site = SteppedControl(tmp_path, settings=f"{ON}{VACANT}", takes=lost)
    hold = next(iter(site.controller.ledger)).hold
    hold.want(15, site.now)
    assert (hold.next_write(site.now + 5), hold.next_write(site.now + 10)) == (None, 15)


def test_it_backs_off_from_another_controller_and_says_so(tmp_path, history):
    site = SteppedControl(tmp_path, settings=ON, history=history)
    for _ in range(8 * 12):
        site.wait(300, 300)
        if site.dials["heat"] != 21:
            site.turn("heat", 21)
    assert len(site.sent) == 2
    assert site.log[-1].event == "backed off"
    assert site.advice()["alarm_control_conflict"]


def test_a_thermostat_that_takes_nothing_is_tried_within_bounds_and_raises_no_alarm(tmp_path):
    site = SteppedControl(tmp_path, takes=lost)
    site.wait(HOUR_S, 10)
    assert site.numbers() == [16] * 4 + [21] * 4
    assert not site.advice()["alarm_not_restored"]
    assert site.controller.status("office")[0].note == "it did not take the last setback"


def test_a_restore_that_is_not_taken_raises_the_alarm_until_it_is(tmp_path):
    site = SteppedControl(tmp_path)
    site.takes = lost
    site.set_present(True)
    site.wait(110, 10)
    assert not site.advice()["alarm_not_restored"]
    site.wait(10)
    assert site.advice()["alarm_not_restored"]
    site.wait(5 * HOUR_S)
    assert len(site.sent) <= 12
    site.takes = float
    site.wait(HOUR_S)
    assert (site.dials["heat"], site.advice()["alarm_not_restored"]) == (21, False)


def test_a_setback_that_someone_else_applied_and_left_raises_the_alarm(tmp_path):
    site = SteppedControl(tmp_path, settings=VACANT)
    site.turn("heat", 16)
    site.set_present(True)
    assert not site.advice()["alarm_not_restored"]
    site.wait(900)
    assert site.advice()["alarm_not_restored"]
    site.turn("heat", 21)
    assert not site.advice()["alarm_not_restored"]


def test_a_setback_ends_when_the_presence_sensor_cannot_be_believed(tmp_path):
    site = SteppedControl(tmp_path)
    site.tell("office/occupied", "unavailable")
    assert site.numbers() == [16, 21]


def test_a_setback_ends_when_no_tick_renews_the_advice(tmp_path):
    site = SteppedControl(tmp_path)
    site.now += 1201
    site.controller.step()
    assert (site.log[-1].value, site.log[-1].reason) == (21, "the advice has expired")


def test_a_restore_that_is_due_in_an_outage_goes_when_the_link_is_back(tmp_path):
    site = SteppedControl(tmp_path)
    site.tell(LINK_TOPIC, "down")
    site.wait(HOUR_S)
    assert site.advice()["alarm_not_restored"]
    site.tell(LINK_TOPIC, "up")
    assert site.numbers() == [16, 21]


def test_a_stale_retained_value_does_not_pass_for_a_restore(tmp_path):
    site = SteppedControl(tmp_path)
    site.dials["heat"] = 21  # what the broker has retained
    site.start()
    assert site.numbers() == [16, 21]


def test_a_thermostat_that_has_left_the_points_list_is_restored(tmp_path):
    site = SteppedControl(tmp_path, [row("heat"), row("other", "hall")], heat=21, other=22)
    points = tmp_path / "points.csv"
    points.write_text("\n".join(r for r in points.read_text().split("\n") if "hall" not in r))
    del site.people["hall"]
    site.start()
    assert site.dials["other"] == 22
    site.wait(HOUR_S)
    assert [key.address for key in site.disk] == ["heat"]


def test_the_daily_budget_always_leaves_room_for_the_restore(tmp_path, history):
    site = SteppedControl(tmp_path, settings=f"{ON}writes_per_day = 3", history=history)
    site.wait(HOUR_S)
    for _ in range(3):
        site.set_present(True)
        assert site.dials["heat"] == 21
        site.set_present(False)
        site.wait(2 * HOUR_S, 300)
    assert 2 <= len(site.sent) <= 3
    assert "spent" in site.controller.status("office")[0].note


def test_setbacks_are_paced_and_an_arrival_goes_before_them(tmp_path):
    zones = [f"z{number}" for number in range(30)]
    site = SteppedControl(tmp_path, [row(z, z) for z in zones], **dict.fromkeys(zones, 21))
    assert len(site.sent) == 10
    first = site.sent[0][0].removesuffix("/set")
    site.set_present(True, first)
    assert site.sent[10:] == [(f"{first}/set", "21")]
    site.wait(5, 0.1)
    assert 19 <= len(site.sent) <= 21


def test_a_sleeping_valve_starts_its_recovery_a_wake_up_early(tmp_path, history):
    rows = ["awake", row("asleep", wake_up_s=1800)]
    site = SteppedControl(tmp_path, rows, ON, history, awake=21, asleep=21)
    site.wait(12 * HOUR_S, 300)
    last = {entry.device: entry for entry in site.log if entry.event == "sent"}
    assert min(site.numbers("asleep")) < 20
    assert last["asleep"].value == 21
    assert last["asleep"].time <= min(last["awake"].time, office.ms(12 * 60)) - 1800_000


def test_a_valve_that_sleeps_for_hours_is_set_back_only_in_a_vacancy(tmp_path, history):
    rows = [row("heat", wake_up_s=14_400)]
    forecast = SteppedControl(tmp_path, rows, ON, history)
    forecast.wait(2 * HOUR_S, 300)
    assert forecast.advice()["recommended_from"] < 21
    assert forecast.sent == []
    vacant = SteppedControl(tmp_path, rows, f'{ON}[advice]\nvacant = ["2026-11-10/2026-11-11"]')
    resume_at = None
    while vacant.dials["heat"] == 16:
        vacant.wait(900, 900)
        resume_at = vacant.advice()["empty_windows"][0]["resume_at"]
    assert 0 <= resume_at / 1000 - 14_400 - vacant.now // 900 * 900 < 900


def test_a_sleeping_valve_that_restates_its_old_value_is_neither_turned_nor_sent_more(tmp_path):
    site = SteppedControl(tmp_path, [row("heat", wake_up_s=300)], takes=lost)
    site.wait(290, 10)
    site.tell("heat", 21)
    site.turn("heat", 16)
    site.wait(HOUR_S)
    assert site.numbers() == [16]
    assert site.advice()["own_from"] == 21


def zwave_ui(site, name, value):
    site.tell(f"zwave/valve/{name}", json.dumps({"time": site.now * 1000, "value": value}))
    site.wait(1)


def test_a_setpoint_that_a_mode_has_replaced_is_restored_and_the_new_one_is_its_own(tmp_path):
    site = SteppedControl(tmp_path, ["office,,zwave/valve,C,,,,,zwave-js-ui"], unused=0)
    for name, value in [("64/0/mode", 1), ("67/0/setpoint/11", 16), ("67/0/setpoint/1", 21)]:
        zwave_ui(site, name, value)
    zwave_ui(site, "67/0/setpoint/1", 16)
    zwave_ui(site, "64/0/mode", 11)
    zwave_ui(site, "67/0/setpoint/1", 21)
    site.set_present(True)
    assert site.sent == [("zwave/valve/67/0/setpoint/1/set", number) for number in ("16", "21")]
    assert site.advice()["own_from"] == 16


ZWAY = "zway/status/ZWayVDev_zway_5"


def test_no_write_through_zway_switches_a_thermostat_on(tmp_path):
    site = SteppedControl(tmp_path, [f"office,,{ZWAY},C,,,,,zway"], unused=0)
    for value, level in [("64", "on"), ("67-1", 21), ("67-1", 16), ("64", "off")]:
        site.tell(f"{ZWAY}-0-{value}", level)
    site.wait(600)
    assert [payload for _, payload in site.sent] == ["16"]
    site.set_present(True)
    site.tell(f"{ZWAY}-0-64", "on")
    assert site.sent[1:] == [("zway/set/ZWayVDev_zway_5-0-67-1", "21")]


def test_a_zway_thermostat_that_heats_and_cools_is_left_alone(tmp_path):
    dials = {f"{ZWAY}-0-67-1": 21, f"{ZWAY}-0-67-2": 25}
    site = SteppedControl(tmp_path, [f"office,,{ZWAY},C,,,,,zway"], **dials)
    assert site.advice()["recommended_from"] == 16
    assert site.sent == []
    assert "would set its mode" in site.controller.status("office")[0].note


def test_a_dial_that_changes_to_cooling_leaves_its_heating_setback_even_with_no_writes_left(
    tmp_path,
):
    rows = [row("dial"), row("dial", signal="cool_setpoint"), "office,mode,mode,,,,,,"]
    site = SteppedControl(tmp_path, rows, f"{ON}writes_per_day = 2\n{VACANT}", dial=21)
    site.tell("mode", "heat")
    site.tell("mode", "cool")
    assert site.numbers("dial") == [16, 21]


def test_nothing_is_written_in_another_scale_than_the_thermostat_reports(tmp_path):
    site = SteppedControl(tmp_path, [row("heat", unit="F")], heat=70)
    site.tell("heat", 16.5)
    site.set_present(True)
    site.wait(600)
    assert site.numbers() == [61]
    assert site.advice()["alarm_not_restored"]


def test_a_setback_that_is_reported_only_hours_later_is_still_restored(tmp_path):
    site = SteppedControl(tmp_path, takes=lost)
    site.set_present(True)
    site.wait(3 * HOUR_S, 100)
    site.takes = float
    site.turn("heat", 16)
    assert site.dials["heat"] == 21


def test_an_old_setback_that_a_broker_still_retains_is_not_the_occupants(tmp_path):
    site = SteppedControl(tmp_path)
    site.set_present(True)
    site.wait(HOUR_S)
    site.tell("heat", 16, retain=True)
    assert (site.advice()["own_from"], site.dials["heat"]) == (21, 21)


def test_a_thermostat_under_a_new_name_keeps_its_own_setpoint(tmp_path):
    site = SteppedControl(tmp_path, ["old", "other"], old=21, other=25)
    points = tmp_path / "points.csv"
    points.write_text(points.read_text().replace("old", "new"))
    site.dials["new"] = site.dials.pop("old")
    site.start()
    site.set_present(True)
    assert site.dials == {"new": 21, "other": 25}


def test_each_zone_of_a_shared_thermostat_gets_its_alarm(tmp_path):
    site = SteppedControl(tmp_path, [row("heat"), row("heat", "hall")])
    site.takes = lost
    site.set_present(True, "hall")
    site.wait(180)
    assert [site.advice(zone)["alarm_not_restored"] for zone in ("office", "hall")] == [True, True]


EVENTS = st.one_of(
    st.sampled_from(["come", "go", "crash", "lose", "delay", "repeat"]),
    st.sampled_from([20.2, 21.7, 23.2]),  # off the grid of setbacks, so that they can be told
    st.integers(1, 2000),
)


@settings(max_examples=25)
@given(st.lists(EVENTS, max_size=25))
def test_whatever_happens_the_thermostat_ends_at_the_last_choice(events):
    with tempfile.TemporaryDirectory() as folder:
        site = SteppedControl(Path(folder), settings=ON + VACANT)
        choice, faults, late = 21, [], []

        def takes(number):
            assert number <= choice
            fault = faults.pop() if faults else None
            if fault in ("delay", "repeat") and (fault == "delay" or number < choice):
                late.append(number)
            return None if fault in ("lose", "delay") else number

        site.takes = takes
        for event in [*events, "come", 60, 60, 2 * HOUR_S]:
            if event in ("come", "go"):
                site.set_present(event == "come")
            elif event == "crash":
                site.start()
            elif isinstance(event, str):
                faults[:] = [event]
            elif isinstance(event, float):
                choice = event
                site.turn("heat", choice)
            else:
                site.wait(min(event, 30), 10)
                while late:
                    site.turn("heat", late.pop())
                site.wait(event - min(event, 30), 120)
        assert site.dials["heat"] == choice
        assert not site.advice()["alarm_not_restored"]
