"""The planner's rules, on made-up forecasts."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zonecast.bins import ClosedBin, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.policy.planner import Planner
from zonecast.inference.forecast.policy.strictness import Strictness
from zonecast.inference.forecast.thermal.model import ThermalModel
from zonecast.inference.forecast.thermal.prospects import CAUTIOUS_RECOVERY
from zonecast.signals import SETPOINTS, Signal

FIRST = 1_990_000 // 96 * 96
CALENDAR = Calendar("UTC")


def closed_bin(number, room=np.nan, held=21.0, outdoors=5.0, window=0):
    closed = ClosedBin.blank(FIRST + number, 1)
    closed.values[0, SETPOINTS] = 21, np.nan
    closed.values[0, [Signal.TEMPERATURE, Signal.OUTDOOR_TEMPERATURE]] = room, outdoors
    closed.values[0, Signal.WINDOW_OPEN] = window
    closed.applied[0, 0], closed.advised[0, 0] = held if held < 21 else np.nan, held
    return closed


def nights(plant, window=0, days=4):
    """A room that is set back to 16 °C for 14 hours a day, and its plant's °C an hour."""
    model, room = ThermalModel(1, CALENDAR), 21.0
    for number in range(days * 96):
        held = 16 if number % 96 < 56 else 21
        model.observe(
            closed_bin(number, round(room, 1), held, window=window), np.ones(1) * (held == 21)
        )
        free = room - 0.03 * (room - 5) / 4
        room = max(free, min(free + plant / 4, held))
    return model.prospects(64)


@pytest.mark.parametrize("plant", [1, 2, 4])
def test_a_rooms_recovery_and_drift_are_learned(plant):
    room = nights(plant)
    assert room.recovery_rates()[0, 0] == pytest.approx(plant - 0.43, rel=0.25)
    assert room.drift()[0, 0] == pytest.approx(0.48, abs=0.15)


def test_nothing_is_learned_with_the_window_open():
    assert nights(4, window=1).recovery_rates()[0, 0] == pytest.approx(CAUTIOUS_RECOVERY, abs=0.05)


def strictness_after(arrivals, found_c, is_applied=True, limit=0.05):
    strictness, limit = Strictness(1), np.float32([limit])
    for number in range(2 * arrivals):
        is_there = number % 2
        closed = closed_bin(number, held=18 if is_applied and not is_there else 21)
        strictness.observe(closed, np.array([is_there], bool), np.float32([found_c]), limit)
    return strictness.factor(limit)[0]


def test_strictness_follows_what_arrivals_find():
    assert strictness_after(10, 1.5) > 2 * strictness_after(0, 0)
    assert strictness_after(50, 1.0) < strictness_after(0, 0) < strictness_after(0, 0, limit=0.02)


@pytest.mark.parametrize("found_c", [0, 3])
def test_advice_that_nobody_applies_teaches_nothing(found_c):
    assert strictness_after(50, found_c, is_applied=False) == strictness_after(0, 0)


@settings(max_examples=40)
@given(
    st.lists(st.floats(0, 1, width=32), min_size=8, max_size=8),
    st.lists(st.sampled_from([np.nan, -20, 8, 17, 21, 30, 55]), min_size=1, max_size=12),
    st.booleans(),
    st.integers(1, 95),
)
def test_any_room_and_forecast_get_a_depth_within_the_caps_and_none_before_a_sure_arrival(
    chances, temperatures, has_sleeper, needed_at
):
    planner = Planner(1, CALENDAR)
    for number, room in enumerate(temperatures):
        planner.observe(closed_bin(number, room, held=18), np.zeros(1, np.float32), unknown(1))
    outlook = SimpleNamespace(
        issued_bin=FIRST + len(temperatures),
        p_occupied=np.repeat(np.float32([chances]) ** 4, 12, axis=1),
        may_set_back=np.arange(96)[None] != needed_at,
        has_sleeper=np.array([has_sleeper]),
        setpoints=unknown(1, 2, 3, 96),
    )
    heating, cooling = planner.plan(outlook).depths[0]
    assert cooling == 0
    assert 0 <= heating <= (3 if has_sleeper else 5)
    if np.isnan(temperatures).all():
        assert heating <= 0.5 + CAUTIOUS_RECOVERY * needed_at / 4


def test_walls_are_not_remembered_as_warm_across_a_long_gap():
    model = ThermalModel(1, CALENDAR)
    for number, room in ((0, 27), (120 * 96, 17)):
        model.observe(closed_bin(number, room), unknown(1))
    assert model.fabric[0] == pytest.approx(17)
