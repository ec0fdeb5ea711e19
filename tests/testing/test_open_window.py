"""`open_window_setback`, in a flat with no presence sensor."""

import pytest

from tests.support.office import at

POINTS = """\
zone,signal,topic
flat,heat_setpoint,heat
flat,temperature,temperature
flat,window_open,window
"""
OPENED = [(0, "heat", 21), (0, "temperature", 21), (0, "window", False), (20, "window", True)]
ON = "[advice]\nopen_window_setback = true\n"


@pytest.fixture
def held(play):
    def held(steps, minutes, extra=ON):
        result = play([*OPENED, *steps], max(minutes), extra, POINTS, days=0)
        return [result.advice("flat", at(minute))["recommended_from"] for minute in minutes]

    return held


def test_it_follows_a_window_left_open_and_ends_as_that_shuts(held):
    steps = [(31, "heat", 18), (50, "window", False)]
    assert held(steps, [29, 30, 45, 50]) == [21, 18, 18, 21]


def test_an_airing_changes_nothing(held):
    assert held([(24, "window", False), (26, "window", True)], [30]) == [21]


@pytest.mark.parametrize(
    "extra",
    [
        "",
        ON + "paused = true",
        ON + 'comfortable = ["2026-11-10"]',
        ON + "[zones.flat]\nopen_window_setback = false",
    ],
)
def test_it_needs_to_be_asked_for_and_yields_to_what_is_declared(held, extra):
    assert held([], [45], extra) == [21]


@pytest.mark.parametrize("step", [("temperature", 17), ("window", "unavailable")])
def test_a_cold_room_or_a_lost_contact_ends_it_at_once(held, step):
    assert held([(35, *step)], [34, 35]) == [18, 21]


def test_whoever_turns_the_dial_wins_until_the_window_is_opened_again(held):
    steps = [(31, "heat", 18), (37, "heat", 22.5), (125, "window", False), (130, "window", True)]
    assert held(steps, [37, 120, 150]) == [22.5, 22.5, 19.5]


def test_a_contact_that_stays_open_keeps_nobody_set_back_for_over_half_a_day(held):
    assert held([], [12 * 60, 13 * 60]) == [18, 21]


def test_a_turn_of_the_dial_outlasts_a_dropout_of_the_contact(held):
    steps = [(35, "heat", 22.5), (40, "window", "unavailable"), (42, "window", True)]
    assert held(steps, [120]) == [22.5]
