"""Fit the setpoint study's models."""

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.neural_network import MLPRegressor

from zonecast.bins import Flags, Floats, Ints, Table
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.studies.setpoints import (
    FEATURES,
    MEASURED,
    MLP,
    SCALING,
    TREES,
    features,
)
from zonecast.signals import SETPOINTS
from zonecast.timebase import BINS_PER_DAY
from zonecast.training.fit.export import mlp_to_onnx
from zonecast.training.studies.fitted import (
    EarlyStopping,
    FittedGraph,
    FittedModel,
    fit_trees,
    scaling_graph,
)
from zonecast.training.studies.split import (
    MIN_FIT_DAYS,
    SplitBuilding,
    known_bins,
    require_days,
)

MAX_ROWS = 16_000
OUTLIER_DEVIATIONS = 3
MAX_EPOCHS = 50
_PATIENCE = 5


class SetpointRows(NamedTuple):
    """The setpoint study's inputs, with the setpoints to estimate from them."""

    inputs: Floats
    """[row, feature]"""
    targets: Floats
    """[row, target]"""

    def take(self, which: Ints | Flags) -> "SetpointRows":
        return SetpointRows(self.inputs[which], self.targets[which])

    @classmethod
    def join(cls, parts: Iterable["SetpointRows"]) -> "SetpointRows":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def split_by_bins(table: Table, calendar: Calendar, shares: Sequence[int]) -> SplitBuilding:
    bins = known_bins(table, SETPOINTS)
    require_days(len(bins) / BINS_PER_DAY, MIN_FIT_DAYS, SETPOINTS)
    return SplitBuilding.split(table, calendar, bins, shares)


def rows_at(building: SplitBuilding, places: Ints, lead: int = 0) -> SetpointRows:
    """The rows for (bin number, zone) places, with the readings of `lead` bins before."""
    table = building.table
    span = building.calendar.span(table.first_bin, len(table.values))
    at = places[:, 0] - table.first_bin
    inputs = features(building.values_at(places, lead), span.slot[at], span.weekday[at])
    return SetpointRows(inputs, building.values_at(places)[:, SETPOINTS])


def sampled_rows(parts: Sequence[tuple[SplitBuilding, range]], seed: int) -> SetpointRows:
    """At most `MAX_ROWS` rows, an equal share from each part."""
    limit = MAX_ROWS // len(parts)
    return SetpointRows.join(
        rows_at(b, b.sample(part, SETPOINTS, limit, seed)) for b, part in parts
    )


def training_rows(
    buildings: Sequence[SplitBuilding], seed: int
) -> tuple[SetpointRows, SetpointRows]:
    train = sampled_rows([(building, building.train) for building in buildings], seed)
    return train, sampled_rows([(building, building.validation) for building in buildings], seed)


def outliers(rows: SetpointRows) -> Flags:
    """Rows with a measurement or a setpoint far from its column's mean."""
    columns = np.hstack([rows.inputs[:, : len(MEASURED)], rows.targets])
    mean, deviation = _moments(columns)
    return np.asarray((np.abs(columns - mean) > OUTLIER_DEVIATIONS * deviation).any(axis=1))


def fit_mlp(train: SetpointRows, validation: SetpointRows, seed: int) -> FittedModel:
    scaling, train, validation = _prepare(train, validation)
    # Centred targets spare the first epochs the climb from 0 °C. The bias takes the centre back.
    centre, _ = _moments(train.targets)
    targets = train.targets - centre
    mlp = best = MLPRegressor(
        hidden_layer_sizes=(128, 64),
        activation="relu",
        solver="adam",
        learning_rate_init=0.001,
        alpha=0,
        batch_size=min(32, len(targets)),
        random_state=np.random.RandomState(seed),
    )
    stopping, estimates = EarlyStopping(_PATIENCE), np.zeros_like(targets)
    for _ in range(MAX_EPOCHS):
        # Many zones have only one setpoint. The network's own estimate teaches it nothing.
        mlp.partial_fit(train.inputs, np.where(np.isnan(targets), estimates, targets))
        estimates = mlp.predict(train.inputs)
        errors = estimates - targets, mlp.predict(validation.inputs) + centre - validation.targets
        if stopping.improved(*(_mean_square(error) for error in errors)):
            best = copy.deepcopy(mlp)
        if stopping.exhausted:
            break
    best.intercepts_[-1] += centre
    network = FittedGraph(best.predict, partial(mlp_to_onnx, best), stopping.curve)
    return FittedModel({SCALING: scaling, MLP: network})


def fit_gbt(train: SetpointRows, validation: SetpointRows, seed: int) -> FittedModel:
    scaling, train, validation = _prepare(train, validation)
    graphs = {SCALING: scaling}
    for target, graph in enumerate(TREES):
        fit, check = (_labelled(rows, target) for rows in (train, validation))
        if len(fit[1]):
            graphs[graph] = fit_trees("regression", fit, check if len(check[1]) else fit, seed)
    return FittedModel(graphs)


SETPOINT_FITS: dict[str, Callable[[SetpointRows, SetpointRows, int], FittedModel]] = {
    "mlp": fit_mlp,
    "gbt": fit_gbt,
}


def _prepare(
    train: SetpointRows, validation: SetpointRows
) -> tuple[FittedGraph, SetpointRows, SetpointRows]:
    """Drop the training outliers, then z-score on what is left. An unknown input is its mean."""
    train = train.take(~outliers(train))
    mean, deviation = _moments(train.inputs)
    measured = np.isin(FEATURES, MEASURED)
    # An input that never varied is switched off: the network's weights for it are still random.
    varies = deviation > 1e-6
    factor = np.divide(1, np.where(measured, deviation, 1), out=np.zeros_like(mean), where=varies)
    scaling = scaling_graph(np.where(measured, mean, 0), factor)
    train, validation = (SetpointRows(scaling.predict(x), y) for x, y in (train, validation))
    return scaling, train, validation


def _moments(columns: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, NaN for one with no known value."""
    known = np.ma.masked_invalid(columns.astype(np.float64))
    mean, deviation = known.mean(axis=0), known.std(axis=0)
    return mean.filled(np.nan).astype(np.float32), deviation.filled(np.nan).astype(np.float32)


def _labelled(rows: SetpointRows, target: int) -> tuple[Floats, Floats]:
    inputs, targets = rows.take(~np.isnan(rows.targets[:, target]))
    return inputs, np.ascontiguousarray(targets[:, target])


def _mean_square(errors: Floats) -> float:
    known = errors[~np.isnan(errors)]
    return float(np.square(known).sum() / max(len(known), 1))
