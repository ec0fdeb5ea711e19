"""The setpoints to hold now, as a program that follows them sees them."""

from collections import Counter

import pytest

from tests.support import office
from tests.support.office import POINTS, at, ms, resting
from zonecast.testing import SteppedSite

HOUR = 60
FULL_POINTS = POINTS + "office,cool_setpoint,office/cool,,\noffice,humidity,office/humidity,,\n"
MOTION_POINTS = POINTS.replace("occupied,office/occupied", "motion,office/motion")


def held(advice):
    return advice.get("recommended_from"), advice.get("recommended_to")


@pytest.fixture
def night(play):
    """The office's advice at 23:00, with heating and cooling."""

    def night(*readings, extra=""):
        lines = [*resting(), (0, "office/cool", 25), *((1, *reading) for reading in readings)]
        return play(lines, 3 * HOUR, extra, FULL_POINTS).advice("office")

    return night


def test_a_night_is_deep_and_the_setpoint_is_back_before_people_come(play):
    result = play(resting(), until=12 * HOUR)
    assert held(result.advice("office", at(3 * HOUR))) == (16, None)
    morning = [each["recommended_from"] for each in result.timeline("office")[-32:]]
    assert morning == sorted(morning)
    assert len(set(morning)) > 3, "it is graded"
    assert result.advice("office", at(11.75 * HOUR))["recommended_from"] >= 20.5


@pytest.mark.parametrize(
    ("topic", "value", "own"),
    [
        ("office/occupied", True, 21),
        ("office/occupied", "unavailable", 21),
        ("office/heat", 23, 23),
        ("office/temperature", 15, 21),
        ("outdoors", -20, 21),
        ("office/heat", "unavailable", None),
    ],
)
def test_the_own_setpoint_returns_at_once(play, topic, value, own):
    result = play([*resting(), (50, topic, value)])
    assert result.advice("office", at(49))["recommended_from"] == 16
    assert (result.advice("office")["ts"], held(result.advice("office"))[0]) == (ms(50), own)


def test_thingsboard_is_not_left_with_a_setback_when_the_thermostat_drops_out(play):
    extra = '[thingsboard]\nurl = "mqtt://127.0.0.1"'
    result = play([*resting(), (50, "office/heat", "unavailable")], extra=extra)
    sent = [m.payload for m in result.messages if m.link == "thingsboard" and b"office" in m.payload]
    assert b'"recommended_from":21' in sent[-1]


@pytest.mark.parametrize(
    ("extra", "setpoints"),
    [
        ("", (16, 30)),
        ("[advice]\nsetback_c = 2\nlowest_c = 18\nhighest_c = 28", (19, 27)),
        ("[advice]\nsetback_c = 1\n[zones.office]\nsetback_c = 4\nlowest_c = 17.5", (17.5, 29)),
        ("[advice]\ncomfortable = 2026-11-10", (21, 25)),
        ("[zones.office]\npaused = true", (21, 25)),
    ],
)
def test_settings_cap_it(night, extra, setpoints):
    assert held(night(extra=extra)) == setpoints


@pytest.mark.parametrize(("mode", "setpoints"), [("heat", (16, 25)), ("off", (21, 25))])
def test_an_idle_setpoint_is_left_alone(night, mode, setpoints):
    assert held(night(("office/mode", mode))) == setpoints


@pytest.mark.parametrize(("humidity", "lowest"), [(40, 16), (60, 19), (80, None)])
def test_no_setback_goes_into_damp(night, humidity, lowest):
    """Air at 21 °C and 60% is at 70% by 18.5 °C."""
    advice = night(("office/humidity", humidity))
    if lowest is None:
        assert (held(advice), advice["setback_reason"]) == ((21, 25), "room would be damp")
    else:
        assert advice["recommended_from"] == advice["empty_windows"][0]["setback_from"] == lowest


@pytest.mark.parametrize(
    ("extra", "evening", "midnight"),
    [("", 18, 21), ("nobody_sleeps = true", 16, 16), ("vacant = 2026-11-10/2026-11-20", 16, 16)],
)
def test_stillness_is_not_taken_for_absence_where_someone_may_sleep(play, extra, evening, midnight):
    lines = [*resting(-2 * HOUR), (-2 * HOUR, "office/motion", False)]
    extra = "[advice]\n" + extra.replace("2026-11-10/2026-11-20", '"2026-11-10/2026-11-20"')
    result = play(lines, 4 * HOUR, extra, MOTION_POINTS, signal="motion")
    advised = [each.get("recommended_from", 21) for each in result.timeline("office")]
    assert evening <= min(advised) < 21
    assert result.advice("office", at(2 * HOUR))["recommended_from"] == midnight
    assert advised[-1] == midnight


def test_a_graded_setback_that_is_applied_late_is_not_the_occupants_choice(play):
    timeline = play(resting(), until=12 * HOUR).timeline("office")
    late = [
        ((each["ts"] - ms(0)) / 60_000 + 40, "office/heat", each["recommended_from"])
        for each in timeline[-40:]
    ]
    followed = play([*resting(), *late], until=12 * HOUR).timeline("office")
    assert len({each.get("applied_from") for each in followed}) > 3
    assert {each["heat_setpoint"] for each in followed[-40:]} == {21}


def test_zones_that_are_alike_do_not_all_recover_at_once(tmp_path):
    zones = [f"room{number}" for number in range(30)]
    rows = [f"{z},{signal},{signal}" for z in zones for signal in ("occupied", "heat_setpoint")]
    history = tmp_path / "history.csv"
    times = [at(15 * quarter) for quarter in range(-9 * 96, 0)]
    past = [f"{t.isoformat()},{z},{office.is_working_time(t):d},21" for t in times for z in zones]
    history.write_text("\n".join(["time,zone,occupied,heat_setpoint", *past]))
    points = "\n".join(["zone,signal,topic", *rows])
    site = SteppedSite(office.write_site(tmp_path, points=points), at(0), history)
    site.send(at(0), "heat_setpoint", "21")
    site.send(at(0), "occupied", "false")
    last = {"graded": {}, "on or off": {}}
    for quarter in range(1, 40):
        site.advance(at(15 * quarter))
        for zone in zones:
            advice = site.advice(zone)
            if advice["recommended_from"] == 16:
                last["graded"][zone] = quarter
            if advice["setback_recommended"]:
                last["on or off"][zone] = quarter
    for quarters in last.values():
        assert len(quarters) == len(zones)
        assert max(Counter(quarters.values()).values()) <= len(zones) / 3
