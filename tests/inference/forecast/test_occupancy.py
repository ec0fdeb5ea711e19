from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.forecasting import FIRST_BIN, UTC, at
from tests.support.presence import method_for, show, taught, workdays
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.occupancy import OccupancyMethod
from zonecast.models.bundle import Model
from zonecast.simulation.people import as_sensed, simulate_presence
from zonecast.timebase import BIN_S
from zonecast.training.fit.export import network_to_onnx

VIENNA = Calendar("Europe/Vienna", "AT")
WORKING_HOURS, NIGHT = slice(at(0, 10), at(0, 16)), slice(0, at(0, 6))


def local_midnight(year, month, day):
    return int(datetime(year, month, day, tzinfo=VIENNA.timezone).timestamp()) // BIN_S


def simulated(days, zones=4):
    return as_sensed(simulate_presence(zones, UTC, FIRST_BIN, at(days), seed=5), seed=5)


def test_two_weeks_teach_a_working_day_and_a_weekend():
    monday = taught(workdays(14)).forecast(96)[0]
    saturday = taught(workdays(19)).forecast(96)[0]
    assert monday[WORKING_HOURS].min() > 0.75
    assert monday[NIGHT].max() < 0.02
    assert saturday.max() < 0.15


def test_a_zone_has_a_forecast_from_its_first_known_bin_and_none_before():
    presence = np.array([[np.nan, np.nan], [1, np.nan]], np.float32)
    method = method_for(presence)
    assert np.isnan(method.forecast(96)).all()
    before, after = show(method, presence, steps=96)
    assert np.isnan(before).all()
    assert after[0, 0] > 0.5
    assert np.isfinite(after[0]).all()
    assert np.isnan(after[1]).all()


def test_a_public_holiday_is_expected_to_be_empty_the_first_time():
    first_bin, labour_day = local_midnight(2025, 4, 22), local_midnight(2025, 5, 1)
    presence = workdays(9, calendar=VIENNA, first_bin=first_bin)
    assert first_bin + len(presence) == labour_day
    holiday = taught(presence, VIENNA, first_bin)
    no_country = taught(presence, Calendar("Europe/Vienna"), first_bin)
    assert holiday.forecast(96)[0, WORKING_HOURS].mean() < 0.3
    assert no_country.forecast(96)[0, WORKING_HOURS].mean() > 0.7
    reason = holiday.explain(0, range(at(0, 10), at(0, 16)))[0]
    assert reason.inputs == "Thursday is a public holiday"
    assert reason.effect < -0.4


def test_an_absence_of_weeks_and_the_return_are_followed_within_days():
    presence = workdays(52)
    presence[at(28) : at(49)] = 0
    method, seen, by_day = method_for(presence), 0, {}
    for day in (28, 31, 44, 51):
        show(method, presence[seen : at(day)], FIRST_BIN + seen)
        seen, by_day[day] = at(day), method.forecast(96)[0, WORKING_HOURS].mean()
    assert by_day[28] > 0.8
    assert by_day[31] < 0.3
    assert by_day[44] < 0.3
    assert by_day[51] > 0.7


def test_after_four_days_a_changed_schedule_is_more_likely_than_the_old_one():
    presence = np.vstack([workdays(35), workdays(4, start=13, end=21)])
    friday = taught(presence).forecast(96)[0]
    assert friday[at(0, 9.5) : at(0, 12)].mean() < 0.5
    assert friday[at(0, 18) : at(0, 20)].mean() > 0.5


@pytest.mark.parametrize("monday", [(2025, 3, 31), (2025, 10, 27)], ids=["spring", "autumn"])
def test_the_working_day_keeps_to_the_wall_clock_when_the_clocks_change(monday):
    end_bin = local_midnight(*monday)
    first_bin = end_bin - at(21)
    presence = workdays(21, calendar=VIENNA, first_bin=first_bin)
    method = taught(presence[: at(19)], VIENNA, first_bin)
    weekend = show(method, presence[at(19) :], first_bin + at(19), steps=96)
    assert np.isfinite(weekend).all()
    likely = np.flatnonzero(weekend[-1, 0] > 0.5)
    assert likely[0] == pytest.approx(at(0, 9), abs=1)
    assert likely[-1] + 1 == pytest.approx(at(0, 17), abs=1)


def test_a_long_outage_is_not_taken_for_an_absence():
    method = taught(workdays(21))
    show(method, np.zeros((1, 1), np.float32), FIRST_BIN + at(70) - 1)
    assert method.forecast(96)[0, WORKING_HOURS].mean() > 0.6


def test_skipped_bins_count_as_unknown_ones():
    presence = simulated(9)
    presence[at(3, 11) : at(6, 14)] = np.nan
    skipping = taught(presence[: at(3, 11)])
    show(skipping, presence[at(6, 14) :], FIRST_BIN + at(6, 14))
    np.testing.assert_allclose(skipping.forecast(96), taught(presence).forecast(96), atol=1e-4)


def test_a_restarted_method_goes_on_identically():
    presence, stop = simulated(6), at(3, 13.25)
    original, restarted = method_for(presence), method_for(presence)
    show(original, presence[:stop], steps=16)
    restarted.load(original.export(), np.arange(4))
    np.testing.assert_array_equal(restarted.forecast(96), original.forecast(96))
    np.testing.assert_array_equal(
        *(show(method, presence[stop:], FIRST_BIN + stop, 16) for method in (original, restarted))
    )


def test_neither_the_steps_asked_for_nor_explanations_change_a_later_forecast():
    presence = simulated(4)
    short, long = method_for(presence), method_for(presence)
    near = show(short, presence, steps=16)
    for number, occupied in enumerate(presence):
        far = show(long, occupied[None], FIRST_BIN + number, steps=96)
        np.testing.assert_allclose(far[0, :, :16], near[number], atol=1e-5)
        if number % 24 == 23:
            long.forecast(96)
            long.explain(0, range(96))
    np.testing.assert_array_equal(short.forecast(96), long.forecast(96))


def test_zones_without_a_presence_sensor_change_nothing_for_the_others():
    presence = simulated(3)
    crowd = np.full((len(presence), 140), np.nan, np.float32)
    crowd[:, [0, 11, 12, 139]] = presence
    alone, among = (taught(zones[: at(1, 20)]) for zones in (presence, crowd))
    expected = show(alone, presence[at(1, 20) :], FIRST_BIN + at(1, 20), steps=1)
    forecasts = show(among, crowd[at(1, 20) :], FIRST_BIN + at(1, 20), steps=1)
    np.testing.assert_allclose(forecasts[:, [0, 11, 12, 139]], expected, atol=2e-3)


def test_a_model_that_misjudges_a_zone_is_corrected_as_its_forecasts_come_true():
    graph = network_to_onnx([(np.zeros((len(OccupancyMethod.FEATURES), 1)), [-2])])
    always_12_percent = Model("zonecast", OccupancyMethod.FEATURES, {"occupancy.onnx": graph})
    presence = workdays(28)
    method = method_for(presence, model=always_12_percent)
    for start in range(0, len(presence), 12):
        show(method, presence[start : start + 12], FIRST_BIN + start)
        monday = method.forecast(96)[0]
    assert monday[WORKING_HOURS].min() > 0.4
    assert monday[NIGHT].max() < 0.06


def test_an_explanation_gives_the_real_numbers_and_the_largest_effect_first():
    presence = workdays(24)[: at(23, 12)]
    presence[at(23) :] = 0
    influences = taught(presence).explain(0, range(8))
    effects = {influence.inputs: influence.effect for influence in influences}
    assert effects["it has been empty for 19 hours"] < -0.05
    assert any(text.startswith("it has been used for 0 minutes today") for text in effects)
    sizes = [abs(influence.effect) for influence in influences]
    assert sizes == sorted(sizes, reverse=True)


def test_a_zone_takes_under_14_kib():
    state = method_for(np.empty((0, 10))).export()
    assert sum(array.nbytes for array in state.values()) < 10 * 14 * 1024


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, np.nan]), st.integers(1, 120), st.integers(0, 5000)),
        max_size=6,
    )
)
def test_any_runs_and_gaps_give_chances(runs):
    method, bin_number = taught(np.ones((1, 1), np.float32), VIENNA), FIRST_BIN + 1
    for value, length, gap in runs:
        show(method, np.full((length, 1), value, np.float32), bin_number + gap)
        bin_number += gap + length
        chances = method.forecast(96)
        assert ((chances > 0) & (chances < 1)).all()
    assert all(np.isfinite(influence.effect) for influence in method.explain(0, range(96)))
