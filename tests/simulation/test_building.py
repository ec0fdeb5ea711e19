import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.forecasting import FIRST_BIN, UTC, at
from zonecast.inference.calendar import Calendar
from zonecast.signals import PLAUSIBLE, Signal
from zonecast.simulation.building import simulate_building
from zonecast.simulation.thermostats import as_logged


def test_the_same_seed_gives_the_same_building_and_another_seed_another():
    first, again, other = (simulate_building(4, UTC, FIRST_BIN, at(3), seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.values, again.values)
    assert not np.array_equal(first.values, other.values, equal_nan=True)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 14), st.integers(0, at(365)), st.integers(1, at(6)), st.integers(0, 2**32))
def test_any_building_has_plausible_readings(zone_count, start, bins, seed):
    calendar = Calendar("America/Halifax", "CA")
    building = simulate_building(zone_count, calendar, FIRST_BIN + start, bins, seed)
    assert len(set(building.zones)) == zone_count
    lacking = {"door_open", "motion", "battery", "hvac_power", "site_hvac_power"}
    assert {signal.key for signal in set(Signal) - building.signals} == lacking
    for signal in building.signals:
        least, most = PLAUSIBLE[signal]
        values = building.values[..., signal]
        assert ((least <= values) & (values <= most)).all(), signal
    assert (
        building.values[..., Signal.HEAT_SETPOINT] < building.values[..., Signal.COOL_SETPOINT]
    ).all()


def test_rooms_follow_their_heating_setpoints_in_winter():
    values = simulate_building(12, UTC, FIRST_BIN - at(45), at(7), seed=1).values
    shortfall = values[..., Signal.HEAT_SETPOINT] - values[..., Signal.TEMPERATURE]
    assert np.median(shortfall) == pytest.approx(0, abs=0.1)
    assert shortfall.max() > 1, "a recovery takes time"


def test_logs_have_gaps_and_lack_sensors_but_keep_most_setpoints():
    logged = as_logged(simulate_building(24, UTC, FIRST_BIN, at(14), seed=1), seed=1).values
    assert 0 < np.isnan(logged[..., Signal.HEAT_SETPOINT]).mean() < 0.1
    assert np.isnan(logged[..., Signal.TEMPERATURE]).all(axis=0).any()
