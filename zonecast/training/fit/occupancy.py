"""Fits the occupancy network: the base on simulated sites, and a site's own on top of the base."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from zonecast.bins import Floats, Table
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.occupancy.features import FEATURES
from zonecast.inference.forecast.occupancy.method import GRAPH
from zonecast.models.bundle import Model, load_bundle
from zonecast.signals import Signal
from zonecast.timebase import BINS_PER_DAY
from zonecast.training.fit.export import network_to_onnx
from zonecast.training.fit.occupancy_examples import (
    Cohort,
    Examples,
    examples_of,
    simulated_cohorts,
)

Progress = Callable[[float], None]
Layers = list[tuple[Floats, Floats]]

HIDDEN = (96, 48)
WEIGHT_DECAY = 0.02
MOST_REAL_ROWS = 400_000
REAL_ROWS_PER_ZONE_DAY = 30
SHARE_OF_TIME_FOR_ROWS = 0.7


@dataclass(frozen=True, slots=True)
class Recipe:
    simulated_sites: int
    cohort_days: tuple[int, ...]
    rows_per_zone_day: float
    learning_rates: tuple[float, ...]
    """One for each pass over the rows."""


BASE = Recipe(
    simulated_sites=5000,
    cohort_days=(21, 28, 35, 42, 56, 70, 100, 140, 200, 380) * 2,
    rows_per_zone_day=2.4,
    learning_rates=(2e-3, 2e-3, 1.5e-3, 1e-3, 6e-4, 3e-4, 1e-4, 3e-5),
)
SITE = Recipe(
    simulated_sites=300,
    cohort_days=(28, 70),
    rows_per_zone_day=2.4,
    learning_rates=(3e-4, 2e-4, 1e-4, 3e-5),
)
"""Its simulated rows keep the network from forgetting what the site's history does not show."""


def fit_occupancy(
    histories: Sequence[tuple[Table, Calendar]],
    seed: int,
    progress: Progress,
    recipe: Recipe | None = None,
) -> Model:
    """Fit the base model from nothing if there are no histories, and else adapt the shipped one."""
    recipe = recipe or (SITE if histories else BASE)
    rng = np.random.default_rng(seed)
    parts = []

    def add(cohort: Cohort, rows_per_zone_day: float) -> None:
        parts.append(examples_of(cohort, rows_per_zone_day, rng))
        progress(SHARE_OF_TIME_FOR_ROWS * len(parts) / (len(recipe.cohort_days) + len(histories)))

    for cohort in simulated_cohorts(recipe.simulated_sites, recipe.cohort_days, rng):
        add(cohort, recipe.rows_per_zone_day)
    real = [table.values[..., Signal.OCCUPIED] for table, _ in histories]
    zone_days = sum(np.isfinite(presence).sum() for presence in real) / BINS_PER_DAY
    for presence, (table, calendar) in zip(real, histories, strict=True):
        density = min(REAL_ROWS_PER_ZONE_DAY, MOST_REAL_ROWS / max(zone_days, 1))
        add(Cohort([presence], calendar, table.first_bin), density)

    start = _layers_of(load_bundle().occupancy) if histories else None
    layers = _fit(parts, start, recipe.learning_rates, seed, progress)
    data = f"{(BASE if histories else recipe).simulated_sites:,} simulated sites"
    return Model("zonecast", FEATURES, {GRAPH: network_to_onnx(layers)}, (data,))


def _fit(
    parts: Sequence[Examples],
    start: Layers | None,
    learning_rates: Sequence[float],
    seed: int,
    progress: Progress,
) -> Layers:
    """The layers take raw features: standardising them is folded into the first."""
    rows = np.concatenate([part.rows for part in parts], dtype=np.float32)
    occupied = np.concatenate([part.occupied for part in parts])
    sample = rows[::19]
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 0.05
    rows -= mean
    rows /= spread
    network = MLPClassifier(
        HIDDEN,
        alpha=WEIGHT_DECAY,
        batch_size=1024,
        max_iter=1,
        warm_start=True,
        random_state=np.random.RandomState(seed),
    )
    if start:
        # scikit-learn takes weights only once it has made its own.
        network.partial_fit(rows[:1024], occupied[:1024], classes=[False, True])
        weights, biases = zip(*_with_inputs_scaled(start, spread, mean), strict=True)
        network.coefs_, network.intercepts_ = list(weights), list(biases)
    for done, rate in enumerate(learning_rates, 1):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.set_params(learning_rate_init=rate).fit(rows, occupied)
        progress(1 - (1 - SHARE_OF_TIME_FOR_ROWS) * (1 - done / len(learning_rates)))
    layers = list(zip(network.coefs_, network.intercepts_, strict=True))
    return _with_inputs_scaled(layers, 1 / spread, -mean / spread)


def _with_inputs_scaled(layers: Layers, scale: Floats, shift: Floats) -> Layers:
    """The network that gives for `x` what this one gives for `x * scale + shift`."""
    (weights, bias), *others = layers
    return [(weights * scale[:, None], bias + shift @ weights), *others]


def _layers_of(model: Model) -> Layers:
    tensors = onnx.load_from_string(model.graphs[GRAPH]).graph.initializer
    arrays = [onnx.numpy_helper.to_array(tensor).copy() for tensor in tensors]
    return list(zip(arrays[::2], arrays[1::2], strict=True))
