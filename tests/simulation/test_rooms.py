import numpy as np
import pytest

from tests.support.forecasting import FIRST_BIN, UTC, at
from zonecast.bins import Table, unknown
from zonecast.signals import SETPOINTS, Signal
from zonecast.simulation.room_fit import fit_rooms
from zonecast.simulation.rooms import (
    STANDING_GAIN_C,
    USUAL_LOSS,
    USUAL_SETPOINTS,
    RoomPhysics,
    Rooms,
    steady_weather,
)
from zonecast.simulation.timers import TIMETABLES, fairest_timetables

LIGHT_AND_HEAVY = RoomPhysics(
    np.float32([0.15, 0.03]), np.float32([0.3, 0.6]), np.float32([[5, 3], [1.5, 1.5]])
)
NOBODY = np.zeros(2, np.float32)


def rooms_at(degrees):
    return Rooms(LIGHT_AND_HEAVY, np.full(2, degrees, np.float32))


@pytest.mark.parametrize(("outdoor", "held"), [(1, 21), (33, 25)])
def test_a_held_room_takes_just_the_energy_that_it_loses(outdoor, held):
    result = rooms_at(held).step(USUAL_SETPOINTS, outdoor, NOBODY)
    assert result.temperature[0] == pytest.approx([held, held])
    across = abs(held - outdoor - STANDING_GAIN_C)
    assert result.energy[0] == pytest.approx([across / 4] * 2, rel=1e-3)


def test_plant_is_limited_and_its_reach_is_what_stepping_gives():
    rooms, outdoor = rooms_at(14), np.float32([0, 0])
    foreseen = rooms.reach([6, 6], outdoor)[0, :, 0]
    for _ in range(6):
        assert (rooms.step(np.float32([30, np.nan]), outdoor, NOBODY).running == [1, 0]).all()
    assert rooms.air[0] == pytest.approx(foreseen, abs=1e-3)
    assert (rooms.air > 14).all()


def test_a_setback_saves_only_the_heat_that_is_not_lost():
    rooms, setpoints = Rooms(LIGHT_AND_HEAVY, np.float32([21, 21]), 2), unknown(2, 2, 2)
    setpoints[0] = USUAL_SETPOINTS
    night = [rooms.step(setpoints, 1, NOBODY) for _ in range(at(0, 10))]
    always_on, left_off = sum(each.energy for each in night)
    degree_hours = sum(21 - each.temperature[1] for each in night) / 4
    assert always_on - left_off == pytest.approx(degree_hours, rel=0.05)


@pytest.fixture(scope="module")
def winter():
    """Three weeks under a night setback, through coarse thermometers."""
    rng, slots = np.random.default_rng(0), UTC.span(FIRST_BIN, at(21)).slot
    outdoor = steady_weather(slots, 2, 3) + np.float32(4 * np.sin(np.arange(len(slots)) / 150))
    values, rooms = unknown(len(slots), 2, len(Signal)), rooms_at(21)
    values[..., Signal.OUTDOOR_TEMPERATURE] = outdoor[:, None]
    values[..., Signal.HEAT_SETPOINT] = np.where((slots >= 24) & (slots < 72), 21, 12)[:, None]
    for now, outside in zip(values, outdoor, strict=True):
        result = rooms.step(now[:, SETPOINTS], outside, NOBODY)
        now[:, Signal.TEMPERATURE] = (result.temperature[0] + rng.normal(0, 0.03, 2)).round(1)
        now[:, Signal.HEATING] = result.running[0, :, 0]
    return values


def fitted(values, without=()):
    outdoor, values = values[:, 0, Signal.OUTDOOR_TEMPERATURE], values.copy()
    values[..., list(without)] = np.nan
    return fit_rooms(Table(("light", "heavy"), FIRST_BIN, values), UTC, outdoor)


@pytest.mark.parametrize("without", [[], [Signal.HEATING], [Signal.HEAT_SETPOINT]])
def test_the_fit_finds_the_rooms_from_run_time_or_from_setpoints(winter, without):
    rooms = fitted(winter, without)
    assert rooms.fabric_is_fitted.all()
    # The heavy room is seldom so cold that a setpoint alone shows its plant to be flat out.
    sized = [True, Signal.HEATING not in without]
    assert rooms.plant_is_fitted.T.tolist() == [sized, [False, False]]
    assert rooms.physics.time_constant_hours == pytest.approx(
        LIGHT_AND_HEAVY.time_constant_hours, rel=0.15
    )
    assert rooms.physics.plant[sized, 0] == pytest.approx(LIGHT_AND_HEAVY.plant[sized, 0], rel=0.15)


def test_temperatures_alone_tell_the_fabric_but_not_the_plant(winter):
    rooms = fitted(winter, [Signal.HEATING, Signal.HEAT_SETPOINT])
    assert rooms.fabric_is_fitted[0]
    assert not rooms.plant_is_fitted.any()
    assert rooms.physics.time_constant_hours[0] == pytest.approx(27, rel=0.3)


def test_wild_readings_hardly_move_the_fit(winter):
    values = winter.copy()
    values[np.random.default_rng(1).integers(len(values), size=8), :, Signal.TEMPERATURE] = 50
    rooms = fitted(values)
    assert rooms.fabric_is_fitted.all()
    assert rooms.physics.loss == pytest.approx(LIGHT_AND_HEAVY.loss, rel=0.25)


@pytest.mark.parametrize("fault", ["no weather", "stuck", "noise"])
def test_a_history_that_cannot_tell_gives_the_usual_room(winter, fault):
    values = winter.copy()
    if fault != "no weather":
        noise = np.random.default_rng(2).normal(0, fault == "noise", values.shape[:2])
        values[..., Signal.TEMPERATURE] = 21 + noise
    rooms = fitted(values, [Signal.OUTDOOR_TEMPERATURE] * (fault == "no weather"))
    assert not rooms.fabric_is_fitted.any()
    assert rooms.physics.loss == pytest.approx([USUAL_LOSS] * 2)


def test_a_timer_gets_the_shortest_hours_that_suit_the_zone():
    office, living_room, home, night_shift = fairest_timetables(
        np.float32([[0.9, 1, 0.3], [0.3, 0.92, 0.95], [0.2, 0.68, 0.8], [0.1, 0.3, 0.6]])
    )
    assert TIMETABLES[office] == "weekdays 07:00-19:00"
    assert TIMETABLES[living_room] == "every day 07:00-23:00"
    assert TIMETABLES[home] == TIMETABLES[night_shift] == "always, except weekdays 09:00-17:00"
