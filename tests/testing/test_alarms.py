import pytest

from tests.support.office import POINTS, at, link, resting


@pytest.mark.parametrize(
    ("alarm", "topic", "raising", "between", "clearing"),
    [
        ("alarm_too_cold", "office/temperature", 15, 16.5, 18),
        ("alarm_too_hot", "office/temperature", 31, 29.5, 27),
        ("alarm_setpoint_not_reached", "office/temperature", 19, 20, 20.8),
    ],
)
def test_an_alarm_holds_until_its_cause_is_clearly_gone(
    play, alarm, topic, raising, between, clearing
):
    steps = [(15, topic, raising), (300, topic, between), (330, topic, clearing)]
    result = play([*resting(), *steps], until=360, days=0)
    seen = [result.advice("office", at(minute))[alarm] for minute in (15, 300, 330, 360)]
    assert seen == [False, True, True, False]


def test_a_low_battery_is_an_alarm_at_once_and_until_it_is_replaced(play):
    charges = (1, 90), (2, 15), (3, 24), (20, 25), (21, 16)
    steps = [(minute, "office/battery", charge) for minute, charge in charges]
    result = play([*resting(), *steps], until=30, days=0)
    seen = [result.advice("office", at(m))["alarm_battery_low"] for m in (1, 2, 15, 20, 30)]
    assert seen == [False, True, True, False, False]


def test_an_open_window_is_an_alarm_only_while_heating(play):
    points = POINTS + "office,heating,office/heating,,\n"
    steps = [(0, "office/window", True), (0, "office/heating", 0), (60, "office/heating", 1)]
    steps.append((100, "office/window", False))
    result = play([*resting(), *steps], until=120, days=0, points=points)
    seen = [result.advice("office", at(m))["alarm_window_open"] for m in (60, 75, 90, 120)]
    assert seen == [False, False, True, False]


def test_motion_that_never_clears_is_flagged_and_the_zone_abstains(play):
    points = POINTS.replace("occupied,office/occupied", "motion,office/motion")
    motion = [(0, "office/motion", False), (1, "office/motion", True)]
    result = play([*resting(), *motion], until=420, points=points, days=0)
    assert result.advice("office", at(60))["motion"] == 1
    advice = result.advice("office")
    assert advice["alarm_sensor_stuck"]
    assert advice["abstain_reason"] == "presence sensor stuck or covered"
    assert "motion" not in advice


def test_a_lost_link_is_no_alarm_for_each_device(play):
    reports = [(minute, "office/occupied", False) for minute in (10, 20, 25)]
    result = play([*resting(), *reports, link(30, "down")], until=300, days=0)
    assert not result.advice("office")["alarm_device_silent"]


def test_a_listed_device_that_is_never_heard_is_silent_too(play):
    points = "zone,signal,topic\noffice,occupied,office/pir\nhall,heat_setpoint,hall/heat\n"
    result = play(resting(), until=25 * 60, points=points, days=0)
    assert not result.advice("office", at(23 * 60))["alarm_device_silent"]
    assert result.advice("office")["alarm_device_silent"]
    assert not result.advice("hall")["alarm_device_silent"]


@pytest.mark.parametrize(("outdoors", "raised"), [(-12, True), (19, False)])
def test_a_window_left_open_on_a_heater_that_keeps_up_is_an_alarm(play, outdoors, raised):
    steps = [(0, "outdoors", outdoors), (14, "office/window", True), (17, "office/window", False)]
    result = play([*resting(), *steps, (60, "office/window", True)], until=120, days=0)
    seen = [result.advice("office", at(m))["alarm_window_open"] for m in (30, 105, 120)]
    assert seen == [False, False, raised]


def test_hours_of_damp_are_an_alarm_and_a_shower_is_not(play):
    points = POINTS + "office,humidity,office/humidity,,\n"
    changes = (0, 95), (45, 50), (60, 92), (435, 75), (465, 60)
    steps = [(minute, "office/humidity", value) for minute, value in changes]
    result = play([*resting(), *steps], until=480, days=0, points=points)
    seen = [result.advice("office", at(m))["alarm_damp"] for m in (45, 405, 420, 465, 480)]
    assert seen == [False, False, True, True, False]
