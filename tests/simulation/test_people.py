import numpy as np
import pytest

from tests.support.forecasting import FIRST_BIN, UTC, at
from zonecast.inference.calendar import Calendar
from zonecast.simulation.people import KINDS, as_sensed, simulate_presence

GERMANY = Calendar("Europe/Berlin", "DE")
YEAR = GERMANY.span(FIRST_BIN, at(364))
DAYTIME = (YEAR.slot >= at(0, 10)) & (YEAR.slot < at(0, 16))
NIGHT = (YEAR.slot >= at(0, 2)) & (YEAR.slot < at(0, 5))


def population(kind):
    sites = [simulate_presence(2, GERMANY, FIRST_BIN, at(364), seed, [kind]) for seed in range(10)]
    return np.hstack(sites)


@pytest.mark.parametrize("bins", [1, 95, at(3, 5)])
def test_a_seed_gives_the_same_presence_every_time(bins):
    first, again = (simulate_presence(len(KINDS), GERMANY, FIRST_BIN + 7, bins, 3) for _ in "12")
    assert first.shape == (bins, len(KINDS))
    assert np.isin(first, [0, 1]).all()
    np.testing.assert_array_equal(first, again)


def test_offices_fill_on_working_days_and_thin_out_at_night_at_weekends_and_on_holidays():
    offices = population("office")
    assert offices[DAYTIME & (YEAR.weekday < 5) & ~YEAR.holiday].mean() > 0.3
    assert offices[DAYTIME & (YEAR.weekday >= 5)].mean() < 0.15
    assert offices[DAYTIME & YEAR.holiday].mean() < 0.25
    assert offices[NIGHT].mean() < 0.01


def test_bedrooms_fill_at_night_except_during_trips():
    bedrooms = population("bedroom")
    assert 0.7 < bedrooms[NIGHT].mean() < 0.97
    assert bedrooms[DAYTIME].mean() < 0.15


@pytest.mark.parametrize("kind", ["office", "home"])
def test_some_people_are_away_for_weeks(kind):
    days_used = population(kind).reshape(364, at(1), -1).sum(axis=1) > 4
    fortnights = np.lib.stride_tricks.sliding_window_view(days_used, 14, axis=0)
    assert 0 < (~fortnights.any(axis=2)).mean() < 0.1


def test_sensors_leave_gaps_and_make_a_few_mistakes():
    presence = simulate_presence(20, UTC, FIRST_BIN, at(364), seed=1)
    sensed = as_sensed(presence, seed=1)
    known = ~np.isnan(sensed)
    assert 0.5 < known.mean() < 1
    assert 0 < (sensed != presence)[known].mean() < 0.15
