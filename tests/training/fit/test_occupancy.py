import numpy as np
import pytest

from tests.support.forecasting import FIRST_BIN, UTC, at, base_bundle, table_of
from tests.support.presence import method_for, show
from zonecast.inference.forecast.occupancy import OccupancyMethod
from zonecast.simulation.people import simulate_presence
from zonecast.training.fit.occupancy import OccupancyRecipe, fit_occupancy

SMALL = OccupancyRecipe(
    60, group_days=(21,), rows_per_zone_day=10, learning_rates=(5e-3, 3e-3, 1e-3)
)


def fit(histories=(), seed=0, recipe=SMALL):
    shares = []
    model = fit_occupancy(histories, seed, shares.append, recipe)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    return model


def brier(model, presence):
    """Of whole days forecast at midnight, from the second week on."""
    method, errors = method_for(presence, model=model), []
    for day in range(1, len(presence) // at(1)):
        show(method, presence[at(day - 1) : at(day)], FIRST_BIN + at(day - 1))
        errors.append((method.forecast(96).T - presence[at(day) : at(day + 1)]) ** 2)
    return np.mean(errors[6:])


def test_a_model_fitted_on_simulated_sites_beats_last_week_on_others_and_repeats_exactly():
    model = fit()
    presence = simulate_presence(24, UTC, FIRST_BIN, at(21), seed=99)
    assert brier(model, presence) < 0.75 * np.mean((presence[at(7) :] - presence[: -at(7)]) ** 2)
    assert model.features == OccupancyMethod.FEATURES
    assert fit().graphs == model.graphs
    assert fit(seed=1).graphs != model.graphs


def test_a_site_model_learns_a_habit_that_the_base_model_does_not_know():
    span = UTC.span(FIRST_BIN, at(35))
    daytime = (span.slot >= at(0, 8)) & (span.slot < at(0, 18))
    every_other_day = np.array(
        [daytime & (span.day % 2 == zone % 2) for zone in range(12)], np.float32
    )
    table = table_of(*({"occupied": zone[: at(28)]} for zone in every_other_day))
    model = fit([(table, UTC)])
    presence = every_other_day.T
    assert brier(model, presence) < 0.5 * brier(base_bundle().occupancy, presence)


@pytest.mark.accept
@pytest.mark.timeout(1800)
def test_the_base_recipe_gives_a_model_as_good_as_the_shipped_one():
    presence = simulate_presence(130, UTC, FIRST_BIN, at(56), seed=99)
    rebuilt, shipped = fit(recipe=None), base_bundle().occupancy
    assert brier(rebuilt, presence) == pytest.approx(brier(shipped, presence), rel=0.02)
