"""When a setback ends, and when it may return."""

from itertools import pairwise

import pytest

from tests.support.office import POINTS, at, link, ms, resting

HOUR, DAY = 60, 1440
VACANT = '[advice]\nvacant = "2026-11-10/2026-11-30"'


@pytest.fixture
def vacant(play):
    """The office is declared vacant, so it needs no history."""

    def vacant(lines, until, extra="", points=POINTS):
        return play([*resting(), *lines], until, f"{VACANT}\n{extra}", points, days=0)

    return vacant


def toggles(result):
    pairs = pairwise(result.timeline("office"))
    key = "setback_recommended"
    return [later["ts"] for earlier, later in pairs if earlier[key] != later[key]][1:]


@pytest.mark.parametrize(
    ("topic", "bad", "good", "back"),
    [
        ("office/occupied", "unavailable", False, 240),
        ("office/mode", "off", "heat", 240),
        ("outdoors", -15.1, -10, 255),  # a mild temperature is only looked at in a tick
    ],
)
def test_two_hundred_flaps_are_one_withdrawal(vacant, topic, bad, good, back):
    flaps = [(20 + n / 2, topic, good if n % 2 else bad) for n in range(400)]
    assert toggles(vacant(flaps, until=5 * HOUR)) == [ms(20), ms(back)]


@pytest.mark.parametrize(
    ("topic", "past", "within", "well_within"),
    [("outdoors", -15.1, -14.9, -12), ("office/temperature", 15.4, 15.6, 16)],
)
def test_a_temperature_must_be_well_within_its_limit(vacant, topic, past, within, well_within):
    lines = [(20, topic, past), (21, topic, within), (2 * HOUR + 1, topic, well_within)]
    assert toggles(vacant(lines, until=3 * HOUR)) == [ms(20), ms(165)]


def test_only_the_first_brief_cut_of_a_link_causes_no_wait(vacant):
    cuts = [link(20 + n / 2, "up" if n % 2 else "down") for n in range(20)]
    pairs = pairwise(vacant(cuts, until=HOUR).timeline("hall"))
    returns = [b["ts"] for a, b in pairs if b["setback_recommended"] > a["setback_recommended"]]
    assert returns[1:] == [ms(20.5), ms(HOUR)]


def test_severe_cold_stands_while_its_sensor_is_silent(vacant):
    lines = [(20, "outdoors", -30), (2 * HOUR, "office/occupied", False)]
    result = vacant(lines, until=3 * HOUR, extra="[devices]\nsilent_after_hours = 2")
    assert "outdoor_temperature" not in result.advice("office")
    assert result.advice("office")["setback_reason"] == "severe cold outdoors"
    assert toggles(result) == [ms(20)]


def test_losing_the_colder_of_two_sensors_does_not_end_its_veto(vacant):
    points = POINTS + "office,temperature,office/floor,,\n"
    lines = [(20, "office/floor", 8), (25, "office/floor", "unavailable")]
    assert toggles(vacant(lines, until=2 * HOUR, points=points)) == [ms(20)]


def test_a_zone_with_no_thermostat_is_still_advised(vacant):
    points = POINTS.replace("hall,heat_setpoint,hall/heat,,\n", "")
    assert vacant([], until=15, points=points).advice("hall")["setback_recommended"]


def test_someone_who_is_there_as_a_vacancy_starts_puts_it_off(play):
    stay = [(230, "office/occupied", True), (250, "office/occupied", "unavailable")]
    lines = [*resting(), *stay, (300, "office/occupied", False)]
    result = play(lines, until=7 * HOUR, extra="[advice]\nvacant = 2026-11-11", days=0)
    *before, last = result.timeline("office")[: -2 * 4]
    assert not any(advice["setback_recommended"] for advice in before)
    assert (last["setback_reason"], last["ts"] // 1000) == ("declared vacant", ms(300) // 1000)
    assert result.advice("hall")["setback_recommended"]


def test_a_vacancy_waits_while_the_presence_sensor_is_in_doubt(vacant):
    lines = [(20, "office/occupied", "unavailable"), (HOUR, "office/occupied", False)]
    result = vacant(lines, until=2 * HOUR)
    assert result.advice("office", at(50))["setback_reason"] == "presence sensor silent"
    assert toggles(result) == [ms(20), ms(90)]


def test_a_programme_ends_no_vacancy_and_a_person_does(vacant):
    night, morning = 2 * HOUR + 0.5, 10 * HOUR + 0.5
    steps = [(night, 19.5), (morning, 20), (night + DAY, 19.5), (night + DAY + 1, 18)]
    turn = (morning + DAY, "hall/heat", 23)
    result = vacant([*((time, "hall/heat", to) for time, to in steps), turn], until=2 * DAY)
    assert not result.advice("hall", at(night))["setback_recommended"], "unsure the first time"
    for time, own in [(night + HOUR, 19.5), (morning + HOUR, 20), (night + DAY, 19.5)]:
        advice = result.advice("hall", at(time))
        assert advice["setback_recommended"]
        assert advice["empty_windows"][0]["restore_from"] == own
    assert result.advice("hall")["empty_windows"] == []


@pytest.mark.parametrize(("minute", "to"), [(2 * HOUR + 0.5, 23), (2 * HOUR + 10, 19.5)])
def test_an_unusual_step_suspends_a_vacancy_for_a_day_if_a_sensor_sees_nobody(vacant, minute, to):
    steps = [(minute, f"{zone}/heat", to) for zone in ("office", "hall")]
    result = vacant([*steps, (DAY, "office/occupied", False)], until=DAY + 3 * HOUR)
    assert toggles(result) == [ms(minute), ms(DAY + 2 * HOUR)]
    assert result.advice("office")["empty_windows"][0]["restore_from"] == to
    assert result.advice("hall")["empty_windows"] == []


@pytest.mark.parametrize(
    ("dates", "is_set_back"),
    [
        ('vacant = ["2026-11-13/2026-11-30", "2026-11-10/2026-11-12"]', True),
        ('vacant = "2026-11-10/2026-11-12"', False),
        ('vacant = "2026-11-10/2026-11-30"\ncomfortable = 2026-11-13', False),
    ],
    ids=["two in a row", "ending", "interrupted"],
)
def test_a_room_that_takes_days_to_recover_is_set_back_in_a_longer_vacancy(
    play, dates, is_set_back
):
    """It is too cool for a day with the plant flat out, while the vacancy is suspended."""
    lines = [*resting(), (120.5, "office/heat", 23), (DAY, "office/occupied", False)]
    advice = play(lines, DAY + 3 * HOUR, f"[advice]\n{dates}", days=0).advice("office")
    assert advice["empty_windows"][0]["end"] == ms((20 if is_set_back else 2) * DAY + 4 * HOUR)
    assert advice["setback_recommended"] == is_set_back
    assert advice["recommended_from"] == (18 if is_set_back else 23)


def test_a_turn_up_that_the_sensor_missed_suspends_a_vacancy_for_a_day(vacant):
    lines = [(127, "office/heat", 23), (DAY, "office/occupied", False)]
    assert toggles(vacant(lines, until=DAY + 3 * HOUR)) == [ms(127), ms(DAY + 2 * HOUR)]
