"""The empty-window study's evaluation, with zonecast on the same days."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from zonecast.bins import Flags, Floats
from zonecast.errors import InputError
from zonecast.inference.forecast.studies.occupancy import Hybrid
from zonecast.training.studies.day_scores import RESAMPLES, Advice, DayScores, Doubles, window_level
from zonecast.training.studies.examples import Examples, midnights, whole_days
from zonecast.training.studies.fitted import Fitted, Progress
from zonecast.training.studies.occupancy_models import (
    OCCUPANCY_FITS,
    available_models,
    fit_models,
    training_examples,
    with_hybrid,
)
from zonecast.training.studies.own_forecasts import OwnForecasts
from zonecast.training.studies.split import SplitBuilding

MIN_DAYS = 7
MIN_RESAMPLED_DAYS = 4
"""With fewer, a bootstrap's interval would be narrow only because there is so little to draw."""
OWN_ADVICE = "zonecast_own_limits"


class Interval(NamedTuple):
    """A figure with the middle 95% of its resamples."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, resampled: Doubles) -> "Interval":
        drawn = resampled[1:][~np.isnan(resampled[1:])]
        low, high = np.percentile(drawn, [2.5, 97.5]) if len(drawn) else (np.nan, np.nan)
        return cls(float(resampled[0]), float(low), float(high))

    @property
    def crosses_zero(self) -> bool:
        return self.low <= 0 <= self.high


@dataclass(frozen=True, slots=True)
class OccupancyStudy:
    """Each array's first axis is the resample, and resample 0 is the result itself."""

    buildings: Mapping[str, SplitBuilding]
    validation: DayScores
    test: DayScores
    weights: Doubles
    thresholds: Mapping[str, Doubles]
    figures: Mapping[str, Mapping[str, Doubles]]
    """By model, then `auprc` and the fields of `Advice`."""

    def results(self) -> dict[str, dict[str, float]]:
        """Each model's figures on the test days as they were."""
        return {
            name: {key: float(resampled[0]) for key, resampled in figures.items() if key != "load"}
            | {"threshold": float(self.thresholds.get(name, [np.nan])[0])}
            for name, figures in self.figures.items()
        }

    def differences(self, measure: str) -> dict[tuple[str, str], Interval]:
        """The first model less the second, for every pair under the study's rule."""
        return {
            (a, b): Interval.of(self.figures[a][measure] - self.figures[b][measure])
            for a, b in combinations(reversed(list(self.thresholds)), 2)
        }


class _Days(NamedTuple):
    examples: Examples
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
    models = fit_models(available_models(), *examples, seed, lambda done: progress(0.8 * done))
    members = Hybrid.member_chances(models, validation.examples.issues)
    weights = validation.scores.best_weights(members)
    models = with_hybrid(models, weights[0])
    thresholds = {
        name: validation.scores.best_threshold(chance)
        for name, chance in _chances(models, validation).items()
    }
    figures = {}
    for name, chance in _chances(models, test).items():
        advice = test.scores.advice(window_level(chance) < thresholds[name][0])
        figures[name] = _figures(test.scores.auprc(chance), advice)
    figures[OWN_ADVICE] = _figures(
        figures["zonecast"]["auprc"], test.scores.advice(test.own_windows)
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
    days = Examples.join(examples)
    enough = len(np.unique(days.day)) >= MIN_RESAMPLED_DAYS
    scores = DayScores(days, seed, RESAMPLES if enough else 0)
    return _Days(days, np.concatenate(chances), np.concatenate(windows), scores)


def _chances(models: Fitted, days: _Days) -> dict[str, Floats]:
    issues = days.examples.issues
    chances = {name: OCCUPANCY_FITS[name][0].predict(models, issues) for name in available_models()}
    return chances | {"hybrid": Hybrid.predict(models, issues), "zonecast": days.own_chances}


def _figures(auprc: Doubles, advice: Advice) -> dict[str, Doubles]:
    return {"auprc": auprc, **advice._asdict()}
