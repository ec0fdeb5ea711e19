"""The setpoints to hold now, through one night of a site whose simulated offices are the cases."""

import json
from collections import Counter, defaultdict

import pytest

from tests.support import office
from tests.support.office import at, ms
from zonecast.readings import LINK_TOPIC
from zonecast.testing import SteppedSite

NIGHT, EVENT, MORNING = 3 * 60, 3 * 60 + 5, 11 * 60 + 45
AT_REST = {"occupied": "false", "heat_setpoint": 21, "cool_setpoint": 25, "temperature": 21}
READINGS = {
    "heating": {"mode": "heat"},
    "off": {"mode": "off"},
    "dry": {"humidity": 40},
    "humid": {"humidity": 60},
    "damp": {"humidity": 80},
    "hard-frost": {"outdoor_temperature": 0},
}
SETTINGS = {
    "old-depth": "setback_c = 2\nlowest_c = 18\nhighest_c = 28",
    "shallow": "setback_c = 4.5\nlowest_c = 17.5\nhighest_c = 27",
    "comfortable": "comfortable = 2026-11-10",
    "paused": "paused = true",
    "motion-awake": "nobody_sleeps = true",
    "motion-vacant": 'vacant = "2026-11-10/2026-11-20"',
}
EVENTS = {
    "arrival": ("occupied", "true"),
    "blind": ("occupied", "unavailable"),
    "dial": ("heat_setpoint", "23"),
    "cold": ("temperature", "15"),
    "hard-frost": ("outdoor_temperature", "-20"),
}
ALIKE = [f"alike-{number}" for number in range(12)]
ZONES = list(dict.fromkeys([*ALIKE, "follower", "motion", *READINGS, *SETTINGS, *EVENTS]))


def at_rest(zone):
    values = AT_REST | READINGS.get(zone, {})
    if zone.startswith("motion"):
        values["motion"] = values.pop("occupied")
    return values


def write_history(folder):
    rows = ["time,zone,occupied,motion,heat_setpoint,cool_setpoint"]
    for time in (at(15 * quarter) for quarter in range(-8 * 96, 0)):
        there = f"{office.is_working_time(time):d}"
        for zone in ZONES:
            presence = f",{there}" if zone.startswith("motion") else f"{there},"
            rows.append(f"{time.isoformat()},{zone},{presence},21,25")
    (folder / "history.csv").write_text("\n".join(rows))
    return folder / "history.csv"


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Advice by zone and minute, and under "thingsboard" all that was sent there."""
    folder, seen = tmp_path_factory.mktemp("night"), defaultdict(dict)
    rows = [f"{zone},{signal},{zone}/{signal}" for zone in ZONES for signal in at_rest(zone)]
    settings = [f"[zones.{zone}]\n{lines}" for zone, lines in SETTINGS.items()]
    settings.append('[thingsboard]\nurl = "mqtt://127.0.0.1"')
    site_file = office.write_site(
        folder, "\n".join(settings), "\n".join(["zone,signal,topic", *rows])
    )

    def keep(message):
        if message.link == "thingsboard" and message.payload.startswith(b'{"test motion-vacant'):
            seen["thingsboard"] = json.loads(message.payload)["test motion-vacant"][0]["values"]

    site = SteppedSite(site_file, at(0), write_history(folder), on_publish=keep)
    for zone in ZONES:
        for signal, value in at_rest(zone).items():
            site.send(at(0), f"{zone}/{signal}", str(value))
    for minute in sorted([*range(15, MORNING + 1, 15), EVENT]):
        site.advance(at(minute))
        if minute == EVENT:
            for zone, (signal, payload) in EVENTS.items():
                site.send(at(minute), f"{zone}/{signal}", payload)
        if late := seen["follower"].get(minute - 45):
            site.send(at(minute), "follower/heat_setpoint", str(late["recommended_from"]))
        for zone in ZONES:
            seen[zone][minute] = site.advice(zone)
    site.send(at(MORNING + 1), LINK_TOPIC, "down")
    seen["cut off"] = site.advice("motion-vacant")
    return seen


def held(advice):
    return advice.get("recommended_from"), advice.get("recommended_to")


def test_a_night_is_deep_and_the_setpoint_comes_back_by_degrees_before_people_do(night):
    for zone in ALIKE:
        assert held(night[zone][NIGHT]) == (16, 30)
        assert len({advice["recommended_from"] for advice in night[zone].values()}) > 3
        assert night[zone][MORNING]["recommended_from"] >= 20.5


@pytest.mark.parametrize("zone", EVENTS)
def test_the_own_setpoints_return_at_once(night, zone):
    assert held(night[zone][NIGHT]) == (16, 30)
    own = (23 if zone == "dial" else 21, 25)
    assert (night[zone][EVENT]["ts"], held(night[zone][EVENT])) == (ms(EVENT), own)


@pytest.mark.parametrize(
    ("zone", "setpoints"),
    [
        ("old-depth", (19, 27)),
        ("shallow", (17.5, 27)),
        ("comfortable", (21, 25)),
        ("paused", (21, 25)),
        ("heating", (16, 25)),
        ("off", (21, 25)),
        ("dry", (16, 30)),
        ("humid", (19, 27)),  # air at 21 °C and 60% passes 70% at 18.5 °C
        ("damp", (21, 25)),
        ("motion", (21, 25)),
        ("motion-awake", (16, 30)),
        ("motion-vacant", (16, 30)),
    ],
)
def test_caps_modes_damp_and_sleepers_limit_it(night, zone, setpoints):
    assert held(night[zone][NIGHT]) == setpoints


def test_windows_mind_the_damp_too(night):
    assert night["humid"][NIGHT]["empty_windows"][0]["setback_from"] == 19
    assert night["damp"][NIGHT]["setback_reason"] == "room would be damp"


def test_a_zone_where_someone_may_sleep_has_the_shallow_caps(night):
    windows = [w for advice in night["motion"].values() for w in advice["empty_windows"]]
    assert {(window["setback_from"], window["setback_to"]) for window in windows} == {(18, 28)}


def test_a_setback_that_is_applied_late_is_never_the_occupants_choice(night):
    timeline = night["follower"].values()
    assert len({advice.get("applied_from") for advice in timeline} - {None}) > 1
    assert {advice["heat_setpoint"] for advice in timeline} == {21}


def test_thingsboard_is_not_left_with_a_setback_when_the_own_setpoints_become_unknown(night):
    assert held(night["motion-vacant"][MORNING]) == (16, 30)
    assert held(night["cut off"]) == (None, None)
    assert held(night["thingsboard"]) == (21, 25)


@pytest.mark.parametrize(
    "is_deep", [lambda a: a["recommended_from"] == 16, lambda a: a["setback_recommended"]]
)
def test_zones_that_are_alike_do_not_all_recover_at_once(night, is_deep):
    last = [max(m for m, advice in night[zone].items() if is_deep(advice)) for zone in ALIKE]
    assert max(Counter(last).values()) <= len(ALIKE) / 3


def test_a_setback_applied_while_the_link_was_down_is_never_the_occupants_choice(tmp_path):
    """Nothing has followed the advice for over a day, so an echo is hardly expected."""
    site = SteppedSite(office.write_site(tmp_path), at(0), office.write_history(tmp_path))
    for hour in range(30):
        site.send(at(60 * hour), "office/occupied", "false")
        site.send(at(60 * hour), "office/heat", "21")
    setback = site.advice("office")["recommended_from"]
    site.send(at(1799), LINK_TOPIC, "down")
    site.send(at(1815), LINK_TOPIC, "up")
    site.send(at(1835), "office/heat", str(setback))
    assert setback < 21
    assert site.advice("office").get("own_from") in (21, None)
