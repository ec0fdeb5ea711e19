"""The setpoint study's evaluation, with zonecast and "hold" on the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from zonecast.bins import Floats, Ints
from zonecast.inference.forecast.studies.setpoints import GbtMethod, MlpMethod
from zonecast.progress import Progress
from zonecast.signals import SETPOINTS
from zonecast.training.backtest.summary import TARGETS
from zonecast.training.studies.fitted import FittedModel
from zonecast.training.studies.own_forecasts import LEADS, OwnForecasts
from zonecast.training.studies.setpoint_models import (
    MAX_ROWS,
    SETPOINT_FITS,
    SetpointRows,
    rows_at,
    training_rows,
)
from zonecast.training.studies.split import SplitBuilding, known_bins, sample

FOLDS = 3
_METHODS = {"mlp": MlpMethod, "gbt": GbtMethod}
_METRICS = {
    "mae": mean_absolute_error,
    "rmse": root_mean_squared_error,
    "r2": lambda truth, estimates: r2_score(truth, estimates) if np.ptp(truth) else np.nan,
}

Estimates = dict[str, Floats]
"""°C, [row, target], by name: a model as in the study, or a model, hold or zonecast at a lead."""
Errors = dict[str, dict[str, float]]
"""By name, then by such keys as `mae_from`. NaN for a target with nothing to score."""


@dataclass(frozen=True, slots=True)
class SetpointEstimates:
    """Every model's estimates of the same rows. The truth is unknown where one is missing."""

    truth: Floats
    estimates: Estimates

    @classmethod
    def of(cls, parts: Sequence[tuple[Floats, Estimates]]) -> "SetpointEstimates":
        truth = np.concatenate([truth for truth, _ in parts])
        estimates = {
            name: np.concatenate([part[name] for _, part in parts]) for name in parts[0][1]
        }
        for values in estimates.values():
            missing = np.isnan(values)
            # A model that never learned a target has no score for it, and spoils no other's.
            truth[missing & ~missing.all(axis=0)] = np.nan
        return cls(truth, estimates)

    def pairs(self, name: str, target: int) -> tuple[Floats, Floats]:
        truth, estimates = self.truth[:, target], self.estimates[name][:, target]
        scored = ~np.isnan(truth + estimates)
        return truth[scored], estimates[scored]

    def errors(self) -> Errors:
        errors: Errors = {name: {} for name in self.estimates}
        for name, figures in errors.items():
            for target, word in enumerate(TARGETS):
                pairs = self.pairs(name, target)
                for key, metric in _METRICS.items():
                    figures[f"{key}_{word}"] = float(metric(*pairs)) if len(pairs[0]) else np.nan
        return errors


@dataclass(frozen=True, slots=True)
class SetpointStudy:
    """The setpoint study's results: its data, its fitted models and their estimates."""

    buildings: Mapping[str, SplitBuilding]
    train: SetpointRows
    models: Mapping[str, FittedModel]
    test: SetpointEstimates
    folds: Sequence[SetpointEstimates]
    held_out: SetpointEstimates | None
    """The last building's test rows, estimated by models that saw only the others."""


def name_at(name: str, lead: str) -> str:
    """A study's model goes by its plain name as in the study, and the others at 15 minutes."""
    return name if lead == "15min" and name not in _METHODS else f"{name}_{lead}"


def scored_places(building: SplitBuilding, limit: int, seed: int) -> Ints:
    """The test rows: all zones at a sample of bins, since zonecast forecasts all at once."""
    places = building.known(building.test, SETPOINTS)
    bins = np.unique(places[:, 0])
    chosen = bins[sample(len(bins), max(limit * len(bins) // len(places), 1), seed)]
    return places[np.isin(places[:, 0], chosen)]


def run_setpoint_study(
    named: Mapping[str, SplitBuilding],
    tests: Sequence[tuple[Ints, OwnForecasts]],
    seed: int,
    progress: Progress,
) -> SetpointStudy:
    """`tests` holds each building's `scored_places` and zonecast's forecasts of them."""
    buildings = list(named.values())
    models = _fit(buildings, seed)
    scored = [(building, *test) for building, test in zip(buildings, tests, strict=True)]
    test = SetpointEstimates.of([_estimates(models, *part) for part in scored])
    folds = []
    for number in range(1, FOLDS + 1):
        progress(number / (FOLDS + 1))
        folds.append(_fold_estimates([_fold(building, number) for building in buildings], seed))
    held_out = None
    if len(buildings) > 1:
        held_out = SetpointEstimates.of([_estimates(_fit(buildings[:-1], seed), *scored[-1])])
    return SetpointStudy(named, training_rows(buildings, seed)[0], models, test, folds, held_out)


def _fit(buildings: Sequence[SplitBuilding], seed: int) -> dict[str, FittedModel]:
    rows = training_rows(buildings, seed)
    return {name: fit(*rows, seed) for name, fit in SETPOINT_FITS.items()}


def _fold(building: SplitBuilding, number: int) -> SplitBuilding:
    """Cut the time before the test part into equal stretches: learn on `number`, test the next."""
    table = building.table.between(building.train.start, building.test.start)
    bins = known_bins(table, SETPOINTS)
    bins = bins[: len(bins) * (number + 1) // (FOLDS + 1)]
    shares = (85 * number, 15 * number, 100)
    return SplitBuilding.split(table.between(0, int(bins[-1]) + 1), building.calendar, bins, shares)


def _fold_estimates(buildings: Sequence[SplitBuilding], seed: int) -> SetpointEstimates:
    models, limit = _fit(buildings, seed), MAX_ROWS // len(buildings)
    return SetpointEstimates.of(
        [_estimates(models, b, b.sample(b.test, SETPOINTS, limit, seed)) for b in buildings]
    )


def _estimates(
    models: Mapping[str, FittedModel],
    building: SplitBuilding,
    places: Ints,
    own: OwnForecasts | None = None,
) -> tuple[Floats, Estimates]:
    inputs, truth = rows_at(building, places)
    estimates = {name: _METHODS[name].estimate(model, inputs) for name, model in models.items()}
    for lead, bins in LEADS.items():
        inputs, _ = rows_at(building, places, bins)
        for name, model in models.items():
            estimates[name_at(name, lead)] = _METHODS[name].estimate(model, inputs)
        estimates[name_at("hold", lead)] = building.values_at(places, bins)[:, SETPOINTS]
        if own is not None:
            estimates[name_at("zonecast", lead)] = own.setpoints(places, bins)
    return truth, estimates
