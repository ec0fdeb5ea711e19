"""The base bundle on real buildings, none of which it was trained on."""

import numpy as np
import pytest

from tests.accuracy import recoveries
from tests.accuracy.measure import OCCUPANCY_SETS, mean_of_series, measure, setpoint_series

pytestmark = [pytest.mark.accept, pytest.mark.timeout(3600)]


def for_each_set(*bounds):
    return pytest.mark.parametrize(
        ("name", "bound"), list(zip(OCCUPANCY_SETS, bounds, strict=True))
    )


@for_each_set(0.23, 0.42, 0.42)
def test_occupancy_beats_the_weekday_and_slot_mean(name, bound):
    assert measure(name)["full_horizon"]["skill"] >= bound


@for_each_set(0.02, 0.06, 0.06)
def test_chances_are_calibrated(name, bound):
    assert measure(name)["full_horizon"]["ece"] <= bound


@pytest.mark.parametrize("name", OCCUPANCY_SETS)
def test_windows_keep_the_conflict_limit(name):
    rolling, day_ahead = measure(name)["rolling"], measure(name)["day_ahead"]
    assert rolling["conflict"] <= 0.02
    assert rolling["worst_zone_conflict"] <= 0.03
    assert day_ahead["setback_bins"] == 0 or day_ahead["conflict"] <= 0.02


@for_each_set(0.15, 0.20, 0.20)
def test_few_arrivals_meet_a_setback(name, bound):
    assert measure(name)["rolling"]["arrivals_in_setback"] <= bound


@for_each_set(0.79, 0.73, 0.35)
def test_empty_time_is_captured(name, bound):
    assert measure(name)["rolling"]["captured"] >= bound


@for_each_set(0.32, 0.37, 0.25)
def test_empty_time_is_captured_where_a_timer_gets_none(name, bound):
    assert measure(name)["rolling"]["daytime_captured"] >= bound


@pytest.mark.parametrize("name", OCCUPANCY_SETS)
def test_nearly_every_bin_gets_an_occupancy_forecast(name):
    coverage = measure(name)["coverage"]
    assert min(coverage["step_1"], coverage["full_horizon"], coverage["day_ahead"]) >= 0.95


def test_setpoints_beat_the_best_baselines():
    assert mean_of_series("mae") <= 0.66
    assert mean_of_series("mae") <= 0.88 * mean_of_series("best_baseline")


def test_no_series_is_much_worse_than_its_best_baseline():
    for name, series in setpoint_series().items():
        assert series["mae"] <= series["best_baseline"] + 0.03, name


def test_the_next_quarter_hour_is_no_worse_than_holding_the_setpoint():
    assert mean_of_series("mae_15min") <= mean_of_series("hold_15min")


def test_intervals_cover_about_four_fifths():
    for name, series in setpoint_series().items():
        assert 0.75 <= series["inside"] <= 0.92, name


def test_nearly_every_hour_gets_a_setpoint_forecast():
    for name, series in setpoint_series().items():
        assert series["coverage"] >= 0.95, name


def test_real_recoveries_are_foreseen_better_and_less_often_late_than_at_a_fixed_rate():
    found = np.concatenate([recoveries.errors(*series) for series in recoveries.SERIES])
    (model, fixed, unmoved), late = np.abs(found).mean(axis=0), found > recoveries.LATE_C
    assert model < min(0.6 * fixed, unmoved)
    assert late[:, 0].mean() < 0.2 < late[:, 1].mean()
