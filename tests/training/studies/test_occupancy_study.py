import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from zonecast.training.studies.occupancy_models import OccupancyExamples
from zonecast.training.studies.occupancy_study import BootstrapInterval, DayScores, window_level

seeded = settings(derandomize=True, max_examples=20, deadline=None)


def scores_of(occupied, power_kw=np.nan, resamples=0):
    occupied = np.asarray(occupied, np.float32)
    power = np.broadcast_to(np.float32(power_kw), occupied.shape)
    return DayScores(
        OccupancyExamples(None, occupied, power, np.arange(len(occupied))), 0, resamples
    )


def noisy_days(seed, days):
    random = np.random.default_rng(seed)
    chance = np.repeat(random.random((days, 16), np.float32), 6, axis=1) ** 2
    return chance, random.random(chance.shape) < chance


@seeded
@given(seed=st.integers(0, 999), days=st.integers(1, 200), decimals=st.integers(0, 6))
def test_auprc_agrees_with_scikit_learn_with_ties_and_unknown_bins(seed, days, decimals):
    chance, occupied = noisy_days(seed, days)
    chance, known = chance.round(decimals), np.arange(96) % 7 > 0
    expected = average_precision_score(~occupied[:, known].ravel(), -chance[:, known].ravel())
    scores = scores_of(np.where(known, occupied, np.nan))
    assert scores.auprc(chance)[0] == pytest.approx(expected, abs=0.0005)


@seeded
@given(st.lists(st.booleans(), min_size=4, max_size=96))
def test_a_window_is_a_whole_run_of_an_hour_or_more_under_the_threshold(low):
    runs = "".join("x" if flag else " " for flag in low).split(" ")
    expected = " ".join(run if len(run) >= 4 else " " * len(run) for run in runs)
    recommended = window_level(np.where([low], 0.1, 0.9))[0] < 0.5
    assert "".join(np.where(recommended, "x", " ")) == expected


def test_advice_counts_known_bins_and_only_the_load_of_empty_ones():
    occupied, recommended = np.zeros((1, 96)), np.zeros((1, 96), bool)
    recommended[0, :8] = recommended[0, 20:24] = True
    occupied[0, 0], occupied[0, 1] = 1, np.nan
    advice = scores_of(occupied, power_kw=2).totals(recommended)
    assert (advice.bins, advice.windows, advice.conflicts, advice.kwh) == (11, 2, 1, 5)
    assert (advice.conflict, advice.captured) == (1 / 11, 10 / 94)
    assert np.isnan(scores_of(occupied).totals(recommended).kwh)


@pytest.mark.parametrize(("visits", "threshold"), [(4, 0.31), (5, 0.11)])
def test_the_search_takes_the_most_time_within_ten_percent_conflict(visits, threshold):
    chance = np.repeat([[0.105, 0.305, 0.905, 0.905]], 24, axis=1)
    occupied = np.arange(96)[None] >= 48 - visits
    assert scores_of(occupied).best_threshold(chance)[0] == threshold


def test_the_search_takes_no_risk_for_bins_that_have_no_load():
    chance = np.repeat([[0.105, 0.305]], 48, axis=1)
    scores = scores_of(np.zeros((1, 96)), power_kw=chance < 0.2)
    assert scores.best_threshold(chance)[0] == 0.11


def test_nothing_is_recommended_when_no_threshold_keeps_the_limit():
    assert scores_of(np.ones((2, 96))).best_threshold(np.zeros((2, 96)))[0] == 0


def test_the_hybrid_leans_on_the_member_that_knows():
    chance, occupied = noisy_days(1, 30)
    members = np.stack([1 - chance, noisy_days(2, 30)[0], chance], axis=-1)
    weights = scores_of(occupied, resamples=20).best_weights(members)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert (weights.argmax(axis=1) == 2).all()


def test_the_bootstrap_tells_a_real_difference_from_noise():
    chance, occupied = noisy_days(3, 40)
    scores = scores_of(occupied, resamples=200)
    first, second = (scores.auprc(noisy_days(seed, 40)[0]) for seed in (4, 5))
    assert BootstrapInterval.of(first - second).crosses_zero
    assert BootstrapInterval.of(scores.auprc(chance) - first).low > 0
    assert BootstrapInterval.of(first - scores.auprc(noisy_days(4, 40)[0])) == (0, 0, 0)
