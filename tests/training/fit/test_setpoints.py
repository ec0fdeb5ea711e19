import numpy as np
import pytest

from tests.support.forecasting import UTC, at, base_bundle, table_of
from zonecast.errors import InputError
from zonecast.inference.forecast.setpoints import SetpointMethod
from zonecast.inference.ticks import HEAT, VALUE
from zonecast.signals import Signal
from zonecast.training.fit import setpoints as fit
from zonecast.training.fit.setpoint_networks import ranked_probability_score
from zonecast.training.fit.setpoints import draw_examples, fit_setpoints


def fitted(*tables, seed=0):
    return fit_setpoints([(table, UTC) for table in tables], seed, lambda share: None)


def airing_site(zone_count, days):
    """People open windows at any hour, and turn the heating down by 4 °C a quarter hour later."""
    rng, zones = np.random.default_rng(0), []
    for _ in range(zone_count):
        window = np.convolve(rng.random(at(days)) < 0.015, np.ones(8))[: at(days)] > 0
        zones.append({"window_open": window, "heat_setpoint": 21 - 4 * np.roll(window, 1)})
    return table_of(*zones)


def after_a_last_bin(model, table, window_open):
    method = SetpointMethod(len(table.zones), UTC, model)
    values = table.values.copy()
    values[-8:, 0, [Signal.HEAT_SETPOINT, Signal.WINDOW_OPEN]] = 21, 0
    values[-1, 0, Signal.WINDOW_OPEN] = window_open
    for position, readings in enumerate(values):
        method.observe(table.first_bin + position, readings)
    return method


def test_training_on_a_site_learns_what_an_open_window_does_there():
    site = airing_site(zone_count=6, days=21)
    model = fitted(site)
    base = after_a_last_bin(base_bundle().setpoints, site, window_open=1)
    shut, opened = (after_a_last_bin(model, site, state) for state in (0, 1))
    assert base.forecast(4)[0, HEAT, VALUE] == pytest.approx(21)
    assert shut.forecast(4)[0, HEAT, VALUE] == pytest.approx(21)
    assert opened.forecast(4)[0, HEAT, VALUE] == pytest.approx(17)
    effects = {each.inputs: each.effect for each in opened.explain(0, range(4))}
    assert effects["for heating, the window is open"] == pytest.approx(-4)


def test_a_site_fit_is_repeatable():
    site = airing_site(zone_count=1, days=3)
    assert fitted(site).graphs == fitted(site).graphs != base_bundle().setpoints.graphs


def test_the_base_recipe_is_repeatable_and_blind_to_windows(monkeypatch):
    small = {
        "BASE_ROUNDS": 2,
        "COUNTRIES": ("DE",),
        "ZONES": 8,
        "DAYS": 8,
        "EXAMPLES_PER_BUILDING": 600,
    }
    for name, value in small.items():
        monkeypatch.setattr(fit, name, value)
    model, site = fitted(), airing_site(zone_count=1, days=3)
    assert model.graphs == fitted().graphs != fitted(seed=1).graphs
    shut, opened = (after_a_last_bin(model, site, state).forecast(96) for state in (0, 1))
    np.testing.assert_array_equal(shut, opened)


def test_every_input_has_a_name_in_the_manifest():
    examples = next(draw_examples(airing_site(1, 1), UTC, 96, np.random.default_rng(0)))
    assert examples.series.shape[-1] + examples.days.shape[-1] == len(
        base_bundle().setpoints.features
    )


def test_a_history_without_setpoints_is_refused():
    with pytest.raises(InputError, match="heat_setpoint or cool_setpoint"):
        fitted(table_of({"temperature": np.full(at(8), 20)}))


def test_the_loss_and_its_gradient_agree_with_their_definitions():
    rng = np.random.default_rng(0)
    values, scores, nudge = rng.normal(size=(3, 1, 2, 7))
    outcome = np.array([[0.3, np.nan]])
    loss, gradient = ranked_probability_score(values, np.exp(scores), outcome)

    value, chance = values[0, 0], np.exp(scores[0, 0]) / np.exp(scores[0, 0]).sum()
    spread = chance @ np.abs(value[:, None] - value) @ chance
    assert loss == pytest.approx(chance @ np.abs(value - 0.3) - spread / 2)
    nudged = ranked_probability_score(values, np.exp(scores + 1e-6 * nudge), outcome)[0]
    assert (nudged - loss) / 1e-6 == pytest.approx((gradient * nudge).sum(), rel=1e-3)
