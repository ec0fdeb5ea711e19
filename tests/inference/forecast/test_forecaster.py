from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.forecasting import (
    FIRST_BIN,
    MONDAY,
    UTC,
    at,
    base_bundle,
    feed,
    forecaster_for,
    office_hours,
    table_of,
)
from zonecast.bins import ClosedBin
from zonecast.inference.forecast.forecaster import Forecaster
from zonecast.inference.periods import Period, PeriodKind
from zonecast.inference.rules import Abstention, ZoneRules
from zonecast.inference.ticks import COOL, HEAT, HIGH, LOW, VALUE
from zonecast.inference.timetable import Timetable
from zonecast.second_core import on_second_core
from zonecast.signals import Mode
from zonecast.simulation.building import simulate_building


def assert_same(one, other):
    for field in one._fields:
        np.testing.assert_array_equal(getattr(one, field), getattr(other, field))


def test_zones_abstain_with_a_reason_and_still_get_setpoints():
    people = office_hours(10)
    position = np.arange(len(people))
    sensors = {
        Abstention.NONE: {"occupied": people},
        Abstention.NO_PRESENCE_SENSOR: {"door_open": people},
        Abstention.LITTLE_HISTORY: {"occupied": np.where(position < at(8), np.nan, people)},
        Abstention.SENSOR_SILENT: {"occupied": np.where(position < at(9, 23), people, np.nan)},
        Abstention.SENSOR_STUCK: {"motion": np.where(position < at(8), people, 1)},
        Abstention.PAUSED: {"occupied": people},
    }
    table = table_of(*({**zone, "heat_setpoint": 21} for zone in sensors.values()))
    forecaster = forecaster_for(table)
    forecaster.set_rules([ZoneRules(paused=why == Abstention.PAUSED) for why in sensors])
    outlook = feed(forecaster, table)
    assert outlook.abstention.tolist() == list(sensors)
    assert outlook.empty.any(axis=1).tolist() == [True] + [False] * 5
    assert np.isnan(outlook.p_occupied[:, 0]).tolist() == [False, True] + [False] * 4
    np.testing.assert_allclose(outlook.setpoints[:, HEAT, VALUE], 21, atol=0.3)
    assert np.isnan(outlook.setpoints[:, COOL]).all()


def test_no_window_where_someone_may_sleep_or_on_a_date_to_keep_comfortable():
    people = office_hours(13)
    table = table_of(*[{"motion": people}] * 2, *[{"occupied": people}] * 2)
    saturday = MONDAY + timedelta(days=12)
    forecaster = forecaster_for(table)
    comfortable = ZoneRules(
        timetable=Timetable([Period.of_dates(PeriodKind.COMFORTABLE, saturday, saturday)])
    )
    forecaster.set_rules([ZoneRules(), ZoneRules(nobody_sleeps=True), ZoneRules(), comfortable])
    at_night, at_noon = (feed(forecaster, table, at(12, hour)).empty for hour in (1, 12))
    assert at_night[:, : at(0, 6)].any(axis=1).tolist() == [False, True, True, False]
    assert at_noon[:, 0].tolist() == [True, True, True, False]


def test_turning_the_dial_keeps_the_next_bin_out_of_a_window():
    dial = np.full(at(10), 20.0)
    dial[-1] = 23
    table = table_of(*({"occupied": office_hours(10), "heat_setpoint": h} for h in (20, dial)))
    assert feed(forecaster_for(table), table).empty[:, 0].tolist() == [True, False]


def test_the_load_of_a_window_is_what_the_empty_zone_usually_draws():
    people = office_hours(3)
    table = table_of({"occupied": people, "power": 0.2 + people}, {"occupied": people})
    metered, unmetered = feed(forecaster_for(table), table).load_kw
    np.testing.assert_allclose(metered, 0.2, rtol=1e-4)
    assert np.isnan(unmetered).all()


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.floats(10, 30), st.floats(10, 30), st.sampled_from([Mode.HEAT, Mode.COOL, Mode.AUTO]))
def test_from_never_exceeds_to_and_the_setpoint_in_use_stays(heat, cool, mode):
    table = table_of({"heat_setpoint": [heat] * 8, "cool_setpoint": cool, "mode": mode})
    (setpoints,) = feed(forecaster_for(table), table).setpoints
    assert (setpoints[HEAT, VALUE] <= setpoints[COOL, VALUE]).all()
    assert (setpoints[:, LOW] <= setpoints[:, VALUE]).all()
    assert (setpoints[:, VALUE] <= setpoints[:, HIGH]).all()
    if mode != Mode.AUTO:
        target, chosen = (HEAT, heat) if mode == Mode.HEAT else (COOL, cool)
        assert setpoints[target, VALUE, 0] == pytest.approx(chosen, abs=0.3)


def test_a_restored_forecaster_goes_on_as_the_original_does():
    table = simulate_building(3, UTC, FIRST_BIN, at(10), seed=1)
    original, restored = forecaster_for(table), forecaster_for(table)
    feed(original, table, at(8, 13.25), UTC.is_full_tick)
    restored.load(original.export(), np.arange(3))
    assert_same(*(feed(each, table, when=UTC.is_full_tick) for each in (original, restored)))
    np.testing.assert_array_equal(original.scorecard.tally(7), restored.scorecard.tally(7))


def test_a_repeated_bin_changes_nothing():
    table = simulate_building(2, UTC, FIRST_BIN, at(2), seed=2)
    forecaster = forecaster_for(table)
    before = feed(forecaster, table)
    forecaster.observe(table.end_bin - 1, table.values[0])
    assert_same(before, forecaster.forecast(96))


def test_a_setback_in_force_changes_no_forecast():
    table = simulate_building(2, UTC, FIRST_BIN, at(2), seed=3)
    plain, set_back = forecaster_for(table), forecaster_for(table)
    for bin_number, values in enumerate(table.values, FIRST_BIN):
        applied = np.float32([[17, 28]] * 2)
        set_back.learn(ClosedBin(bin_number, values, applied, applied))
    assert_same(feed(plain, table), set_back.forecast(96))


def test_catching_up_with_less_work_and_on_two_cores_learns_the_same():
    table = simulate_building(3, UTC, FIRST_BIN, at(4), 0)
    bins = [ClosedBin.unadvised(*each) for each in enumerate(table.values, FIRST_BIN)]
    plain, quick = (Forecaster(3, UTC, base_bundle(), plans=True) for _ in range(2))
    plain.catch_up(bins, FIRST_BIN + at(2))
    quick.catch_up(bins, FIRST_BIN + at(2), bins[-1].number - at(1), on_second_core)
    np.testing.assert_equal(quick.export(), plain.export())
