from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.forecasting import FIRST_BIN, UTC, at
from tests.support.presence import method_for, show, workdays
from zonecast.inference.forecast.policy.risk import RiskPolicy
from zonecast.simulation.people import simulate_presence

KINDS = ("office", "shared office", "meeting room", "lecture room", "home", "bedroom")
WARM_UP = at(7)


@cache
def site():
    """Six simulated weeks, [bin, zone], and the forecast after each bin, [bin, zone, step]."""
    presence = simulate_presence(2 * len(KINDS), UTC, FIRST_BIN, at(42), seed=11, kinds=KINDS)
    method, forecasts = method_for(presence), []
    for bin_number, occupied in enumerate(presence, FIRST_BIN):
        steps = 96 if UTC.is_full_tick(bin_number + 1) else 16
        forecasts.append(show(method, occupied[None], bin_number, steps)[0])
    return presence, forecasts


def advise(presence, forecasts, policy=None, allowed=None, first_bin=FIRST_BIN):
    policy, advice = policy or RiskPolicy(presence.shape[1], UTC), []
    for bin_number, (occupied, p) in enumerate(zip(presence, forecasts, strict=True), first_bin):
        policy.observe(bin_number, occupied)
        mask = allowed(UTC.span(bin_number + 1, p.shape[1]).slot) if allowed else True
        advice.append(policy.recommend(p, np.broadcast_to(mask, p.shape)))
    return advice


def figures(presence, advice):
    """Of the coming bin as issued and of each midnight's whole day, after the first week."""
    rolling = np.array([empty[:, 0] for empty in advice[WARM_UP - 1 : -1]])
    ahead = np.vstack([empty.T for empty in advice[WARM_UP - 1 : -1 : at(1)]])
    occupied = presence[WARM_UP:] == 1
    return {
        "conflict": occupied[rolling].mean(),
        "worst zone": ((occupied & rolling).sum(0) / np.maximum(rolling.sum(0), 100)).max(),
        "day ahead": occupied[ahead].mean(),
        "arrivals": rolling[occupied & (presence[WARM_UP - 1 : -1] == 0)].mean(),
        "captured": rolling[~occupied].mean(),
    }


def constant(chance, bins):
    return [np.full((1, 96), chance, np.float32)] * bins


@pytest.mark.parametrize(
    ("distort", "least_captured"),
    [
        pytest.param(lambda p: p, 0.6, id="calibrated"),
        pytest.param(lambda p: p / 10, 0.5, id="ten times too low"),
        pytest.param(lambda p: p**2 / (p**2 + (1 - p) ** 2), 0.5, id="too sure"),
        pytest.param(np.sqrt, 0.3, id="too timid"),
    ],
)
def test_both_limits_hold_however_the_chances_are_distorted(distort, least_captured):
    presence, forecasts = site()
    result = figures(presence, advise(presence, [distort(p) for p in forecasts]))
    assert result["conflict"] <= 0.02
    assert result["day ahead"] <= 0.02
    assert result["worst zone"] <= 0.03
    assert result["arrivals"] <= 0.15
    assert result["captured"] >= least_captured


def test_stricter_limits_are_held_too():
    presence, forecasts = site()
    policy, zones = RiskPolicy(presence.shape[1], UTC), np.ones(presence.shape[1], np.float32)
    policy.set_limits(0.005 * zones, 0.05 * zones)
    result = figures(presence, advise(presence, forecasts, policy))
    assert result["conflict"] <= 0.005
    assert result["arrivals"] <= 0.05
    assert result["captured"] > 0.3


def test_a_model_that_always_says_empty_loses_its_windows_although_nights_dilute_its_conflict():
    presence, policy = workdays(7), RiskPolicy(1, UTC)
    advice = advise(presence, constant(0, at(7)), policy)
    assert not np.any(advice[at(4) :])
    assert policy.threshold[0] == 0


def test_a_zone_that_stays_vacant_keeps_its_windows_and_earns_whole_days():
    presence = np.vstack([workdays(4), np.zeros((at(60), 1), np.float32)])
    advice = advise(presence, constant(0.5, at(4)) + constant(0.001, at(60)))
    assert all(empty[0, 0] for empty in advice[at(4) :])
    assert advice[-1].all()


def test_far_windows_are_dropped_and_near_ones_kept_where_only_near_forecasts_are_right():
    presence = workdays(22)
    ahead = np.lib.stride_tricks.sliding_window_view(presence[1:, 0], 96)[: at(20)]
    forecasts = 0.001 + 0.9 * ahead[:, None] * (np.arange(96) < 16)
    at_midnight = advise(presence[: at(20)], forecasts.astype(np.float32))[at(16) - 1][0]
    assert at_midnight[:16].all()
    assert not at_midnight[16:].any()


def test_nights_in_a_home_get_only_the_coming_hour_even_on_a_long_trip():
    presence = np.vstack([1 - workdays(7), np.zeros((at(28), 1), np.float32)])
    at_midnight = advise(presence, constant(0.5, at(7)) + constant(0.001, at(28)))[-1][0]
    assert at_midnight[: at(0, 1)].all()
    assert not at_midnight[at(0, 1) : at(0, 6)].any()
    assert at_midnight[at(0, 6) : at(0, 23)].all()


def test_nothing_is_recommended_where_it_is_not_allowed():
    presence, forecasts = site()
    advice = advise(presence[: at(20)], forecasts[: at(20)], allowed=lambda slot: slot >= at(0, 8))
    at_midnight = advice[-1]
    assert at_midnight.any()
    assert not at_midnight[:, : at(0, 8)].any()


def test_a_restarted_policy_goes_on_identically_and_a_repeated_call_changes_nothing():
    (presence, forecasts), stop, end = site(), at(5, 3), at(8)
    original, restarted = (RiskPolicy(presence.shape[1], UTC) for _ in range(2))
    last = advise(presence[:stop], forecasts[:stop], original)[-1]
    restarted.load(original.export(), np.arange(presence.shape[1]))
    again = restarted.recommend(forecasts[stop - 1], np.ones(last.shape, bool))
    np.testing.assert_array_equal(again, last)
    for policy in (original, restarted):
        advise(presence[stop:end], forecasts[stop:end], policy, first_bin=FIRST_BIN + stop)
    np.testing.assert_equal(restarted.export(), original.export())


@settings(max_examples=15)
@given(seed=st.integers(0, 2**16), scale=st.sampled_from([0.003, 0.02, 0.1]))
def test_a_new_window_lasts_an_hour_and_none_begins_while_someone_is_there(seed, scale):
    rng = np.random.default_rng(seed)
    presence = rng.choice([0, 1, np.nan], (150, 3), p=[0.97, 0.02, 0.01]).astype(np.float32)
    forecasts = rng.exponential(scale, (150, 3, 96)).astype(np.float32)
    forecasts[rng.random(forecasts.shape) < 0.03] = np.nan
    advice, near = advise(presence, forecasts), RiskPolicy(3, UTC)
    was_open = np.zeros(3, bool)
    for number, (occupied, p, empty) in enumerate(zip(presence, forecasts, advice, strict=True)):
        assert not empty[occupied == 1, 0].any()
        assert not empty[np.isnan(p)].any()
        for flags, under_way in zip(empty, was_open, strict=True):
            starts, ends = np.flatnonzero(np.diff(flags, prepend=0, append=0)).reshape(-1, 2).T
            assert ((ends - starts >= 4) | (under_way & (starts == 0))).all()
        was_open = empty[:, 0]

        steps = 96 if UTC.is_full_tick(FIRST_BIN + number + 1) else 16
        [short] = advise(occupied[None], [p[:, :steps]], near, first_bin=FIRST_BIN + number)
        np.testing.assert_array_equal(short[:, :13], empty[:, :13])
