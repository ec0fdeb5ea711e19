"""The empty-window study's evaluation, with zonecast on the same days, under a block bootstrap.

Everything is tallied by day first, so a resample is only a weighted sum of days. Each result has
the resample as its first axis, and resample 0 is the days as they were.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, ratio
from zonecast.errors import InputError
from zonecast.inference.forecast.studies.occupancy import HybridMethod
from zonecast.progress import Progress
from zonecast.timebase import BINS_PER_HOUR
from zonecast.training.studies.fitted import FittedModel
from zonecast.training.studies.occupancy_models import (
    OCCUPANCY_FITS,
    OccupancyExamples,
    available_models,
    fit_occupancy_graphs,
    midnights,
    training_examples,
    whole_days,
    with_hybrid,
)
from zonecast.training.studies.own_forecasts import OwnForecasts
from zonecast.training.studies.split import SplitBuilding

Doubles = NDArray[np.float64]

CONFLICT_LIMIT = 0.10
THRESHOLDS = np.arange(101) / 100
RESAMPLES = 500
_WEIGHT_STEPS = 10
_CHANCE_LEVELS = 1024
_LONGEST_BLOCK_DAYS = 7
_FEWEST_BLOCKS = 4

MIN_DAYS = 7
MIN_RESAMPLED_DAYS = 4
"""With fewer, a bootstrap's interval would be narrow only because there is so little to draw."""
OWN_ADVICE = "zonecast_own_limits"


class RecommendationTotals(NamedTuple):
    """What a set of recommended bins came to. Bins of unknown occupancy do not count."""

    bins: Doubles
    windows: Doubles
    conflicts: Doubles
    kwh: Doubles
    """Metered load in recommended bins that were empty."""
    load: Doubles
    """The same, with each unmetered bin counted as an average one: the search's objective."""
    conflict: Doubles
    captured: Doubles


class DayScores:
    """Scores of forecasts for one set of days. All share the resamples, so differences pair up."""

    def __init__(self, days: OccupancyExamples, seed: int, resamples: int) -> None:
        dates, self._date = np.unique(days.day, return_inverse=True)
        self.day_count, self.resampled = len(dates), resamples > 0
        self.block_days = int(np.clip(len(dates) // _FEWEST_BLOCKS, 1, _LONGEST_BLOCK_DAYS))
        self._repeats = _block_resamples(len(dates), self.block_days, resamples, seed)
        self._occupied, self._empty = days.occupied > 0, days.occupied == 0
        self._known = self._occupied | self._empty
        kwh = days.power_kw / BINS_PER_HOUR
        metered = self._known & ~np.isnan(kwh)
        self.metered = bool(metered.any())
        self._kwh = np.where(metered, kwh, 0)
        self._load = np.where(metered, kwh, kwh[metered].mean() if self._kwh.any() else 1)
        self._empty_bins = self._total(self._empty)
        self.share_empty = float(self._empty.sum() / self._known.sum())

    def auprc(self, chance: Floats) -> Doubles:
        """Average precision for "empty", with the chances ranked into `_CHANCE_LEVELS` levels."""
        known = chance[self._known]
        edges = np.unique(np.sort(known)[:: -(1 + len(known) // _CHANCE_LEVELS)])
        date = np.broadcast_to(self._date[:, None], chance.shape)[self._known]
        cell = date * len(edges) + np.searchsorted(edges, known)

        def by_level(weights: Flags | None) -> Doubles:
            tally = np.bincount(cell, weights, self.day_count * len(edges))
            return self._repeats @ tally.reshape(self.day_count, -1)

        empty, bins = by_level(self._empty[self._known]), by_level(None)
        precision = empty.cumsum(axis=1) / np.maximum(bins.cumsum(axis=1), 1)
        return ratio((precision * empty).sum(axis=1), self._empty_bins)

    def totals(self, recommended: Flags) -> RecommendationTotals:
        hits = recommended & self._empty
        starts = np.diff(recommended.astype(np.int8), axis=1, prepend=0) > 0
        bins, conflicts = (self._total(recommended & of) for of in (self._known, self._occupied))
        return RecommendationTotals(
            bins=bins,
            windows=self._total(starts),
            conflicts=conflicts,
            kwh=self._total(hits * self._kwh) if self.metered else np.full_like(bins, np.nan),
            load=self._total(hits * self._load),
            conflict=ratio(conflicts, bins),
            captured=ratio(bins - conflicts, self._empty_bins),
        )

    def best_weights(self, chances: Floats) -> Doubles:
        """The weights of [row, step, member] whose average has the best AUPRC."""
        shares = product(range(_WEIGHT_STEPS, -1, -1), repeat=chances.shape[-1])
        grid = np.array([s for s in shares if sum(s) == _WEIGHT_STEPS]) / _WEIGHT_STEPS
        scores = [self.auprc(chances @ weights.astype(np.float32)) for weights in grid]
        return np.asarray(grid[np.argmax(np.nan_to_num(scores), axis=0)])

    def best_threshold(self, chance: Floats) -> Doubles:
        """The lowest threshold with the most load within the conflict limit. 0 advises nothing."""
        level = window_level(chance)
        options = (self.totals(level < threshold) for threshold in THRESHOLDS)
        loads = [np.where(a.conflicts <= CONFLICT_LIMIT * a.bins, a.load, -1) for a in options]
        return np.asarray(THRESHOLDS[np.argmax(loads, axis=0)])

    def _total(self, values: NDArray[Any]) -> Doubles:
        return self._repeats @ np.bincount(self._date, values.sum(axis=1), self.day_count)


def window_level(chance: Floats) -> Floats:
    """For each bin, the chance that a threshold must exceed to put it in a window of an hour."""
    worst = sliding_window_view(chance, BINS_PER_HOUR, axis=1).max(axis=-1)
    margin = BINS_PER_HOUR - 1
    padded = np.pad(worst, ((0, 0), (margin, margin)), constant_values=np.inf)
    return np.asarray(sliding_window_view(padded, BINS_PER_HOUR, axis=1).min(axis=-1))


def _block_resamples(days: int, block_days: int, resamples: int, seed: int) -> Doubles:
    """How often each day is drawn, [resample, day], in blocks that wrap around the end."""
    starts = np.random.default_rng(seed).integers(days, size=(resamples, -(-days // block_days), 1))
    drawn = (starts + np.arange(block_days)) % days
    counts = [np.bincount(blocks.ravel()[:days], minlength=days) for blocks in drawn]
    return np.vstack([np.ones(days), *counts])


class BootstrapInterval(NamedTuple):
    """A figure with the middle 95% of its resamples."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, resampled: Doubles) -> "BootstrapInterval":
        drawn = resampled[1:][~np.isnan(resampled[1:])]
        low, high = np.percentile(drawn, [2.5, 97.5]) if len(drawn) else (np.nan, np.nan)
        return cls(float(resampled[0]), float(low), float(high))

    @property
    def crosses_zero(self) -> bool:
        return self.low <= 0 <= self.high


@dataclass(frozen=True, slots=True)
class OccupancyStudy:
    """The empty-window study's results: its choices, and each model's figures by resample."""

    buildings: Mapping[str, SplitBuilding]
    validation: DayScores
    test: DayScores
    weights: Doubles
    thresholds: Mapping[str, Doubles]
    figures: Mapping[str, Mapping[str, Doubles]]
    """By model, then `auprc` and the fields of `RecommendationTotals`."""

    def results(self) -> dict[str, dict[str, float]]:
        """Each model's figures on the test days as they were."""
        return {
            name: {key: float(resampled[0]) for key, resampled in figures.items() if key != "load"}
            | {"threshold": float(self.thresholds.get(name, [np.nan])[0])}
            for name, figures in self.figures.items()
        }

    def differences(self, measure: str) -> dict[tuple[str, str], BootstrapInterval]:
        """The first model less the second, for every pair under the study's rule."""
        return {
            (a, b): BootstrapInterval.of(self.figures[a][measure] - self.figures[b][measure])
            for a, b in combinations(reversed(list(self.thresholds)), 2)
        }


class _Days(NamedTuple):
    examples: OccupancyExamples
    own_chances: Floats
    own_windows: Flags
    scores: DayScores


def run_occupancy_study(
    buildings: Mapping[str, SplitBuilding],
    own: Mapping[str, OwnForecasts],
    seed: int,
    progress: Progress,
) -> OccupancyStudy:
    validation = _days([(b, b.validation, own[name]) for name, b in buildings.items()], seed)
    test = _days([(b, b.test, own[name]) for name, b in buildings.items()], seed)
    examples = training_examples(list(buildings.values()), seed)
    models = fit_occupancy_graphs(
        available_models(), *examples, seed, lambda done: progress(0.8 * done)
    )
    members = HybridMethod.member_chances(models, validation.examples.inputs)
    weights = validation.scores.best_weights(members)
    models = with_hybrid(models, weights[0])
    thresholds = {
        name: validation.scores.best_threshold(chance)
        for name, chance in _chances(models, validation).items()
    }
    figures = {}
    for name, chance in _chances(models, test).items():
        totals = test.scores.totals(window_level(chance) < thresholds[name][0])
        figures[name] = _figures(test.scores.auprc(chance), totals)
    figures[OWN_ADVICE] = _figures(
        figures["zonecast"]["auprc"], test.scores.totals(test.own_windows)
    )
    return OccupancyStudy(buildings, validation.scores, test.scores, weights, thresholds, figures)


def _days(parts: list[tuple[SplitBuilding, range, OwnForecasts]], seed: int) -> _Days:
    """The zones' days that zonecast forecasts, which are all but each zone's first."""
    examples, chances, windows = [], [], []
    for building, part, forecasts in parts:
        places = midnights(building, part)
        places = places[~np.isnan(forecasts.chances(places)).any(axis=1)]
        if len(places):
            examples.append(whole_days(building, part, places))
            chances.append(forecasts.chances(places))
            windows.append(forecasts.windows(places))
    if not examples:
        raise InputError("no zone has a validation or test day with occupancy known before it")
    days = OccupancyExamples.join(examples)
    enough = len(np.unique(days.day)) >= MIN_RESAMPLED_DAYS
    scores = DayScores(days, seed, RESAMPLES if enough else 0)
    return _Days(days, np.concatenate(chances), np.concatenate(windows), scores)


def _chances(models: FittedModel, days: _Days) -> dict[str, Floats]:
    inputs = days.examples.inputs
    chances = {name: OCCUPANCY_FITS[name][0].predict(models, inputs) for name in available_models()}
    return chances | {"hybrid": HybridMethod.predict(models, inputs), "zonecast": days.own_chances}


def _figures(auprc: Doubles, totals: RecommendationTotals) -> dict[str, Doubles]:
    return {"auprc": auprc, **totals._asdict()}
