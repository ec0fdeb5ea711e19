"""Fit the empty-window study's models."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec

import numpy as np
from sklearn.linear_model import Ridge

from zonecast.bins import Floats
from zonecast.inference.forecast.studies.occupancy import (
    Hybrid,
    Linear,
    Schedule,
    SingleGraph,
    Transformer,
    Trees,
)
from zonecast.training.studies.day_scores import Doubles
from zonecast.training.studies.examples import Examples, any_moments
from zonecast.training.studies.fitted import (
    Fitted,
    Part,
    Progress,
    fit_trees,
    linear_part,
)
from zonecast.training.studies.split import SplitBuilding, sample

MAX_FORECASTS = 6_000
MAX_TREE_ROWS = 120_000
_VALIDATION_SHARE = 4
_RIDGE = 100
_UNKNOWN_WEIGHT = 1e-6
"""Not 0, so that a step with no known outcome still gets an answer."""


def training_examples(buildings: Sequence[SplitBuilding], seed: int) -> tuple[Examples, Examples]:
    train = any_moments([(b, b.train) for b in buildings], MAX_FORECASTS, seed)
    limit = MAX_FORECASTS // _VALIDATION_SHARE
    return train, any_moments([(b, b.validation) for b in buildings], limit, seed)


def fit_schedule(train: Examples, validation: Examples, seed: int) -> Part:
    """Each zone counts its own schedule as time passes, so the graph only passes it on."""
    return linear_part(np.ones((1, 1)), [0])


def fit_lightgbm(train: Examples, validation: Examples, seed: int) -> Part:
    def labelled(examples: Examples, limit: int) -> tuple[Floats, Floats]:
        labels = examples.occupied.ravel()
        known = np.flatnonzero(~np.isnan(labels))
        chosen = known[sample(len(known), limit, seed)]
        return Trees.rows(examples.issues)[chosen], labels[chosen]

    held = labelled(validation, MAX_TREE_ROWS // _VALIDATION_SHARE)
    return fit_trees("binary", labelled(train, MAX_TREE_ROWS), held, seed)


def fit_transformer(train: Examples, validation: Examples, seed: int) -> Part:
    from zonecast.training.studies.transformer import fit_encoder

    fit, held = ((Transformer.rows(part.issues), part.occupied) for part in (train, validation))
    return fit_encoder(fit, held, seed)


def fit_linear(train: Examples, validation: Examples, seed: int) -> Part:
    """One ridge regression for each step, on the forecasts whose outcome at that step is known."""
    rows, ridges = Linear.rows(train.issues), []
    for truth in train.occupied.T:
        weight = np.where(np.isnan(truth), _UNKNOWN_WEIGHT, 1)
        ridges.append(Ridge(_RIDGE).fit(rows, np.nan_to_num(truth, nan=0.5), weight))
    return linear_part(np.array([r.coef_ for r in ridges]).T, [r.intercept_ for r in ridges])


OCCUPANCY_FITS: dict[str, tuple[type[SingleGraph], Callable[[Examples, Examples, int], Part]]] = {
    "schedule": (Schedule, fit_schedule),
    "lightgbm": (Trees, fit_lightgbm),
    "transformer": (Transformer, fit_transformer),
    "linear": (Linear, fit_linear),
}


def available_models() -> list[str]:
    return [name for name in OCCUPANCY_FITS if name != "transformer" or find_spec("torch")]


def hybrid_members() -> list[str]:
    return [name for name in available_models() if OCCUPANCY_FITS[name][0] in Hybrid.MEMBERS]


def fit_models(
    names: Sequence[str], train: Examples, validation: Examples, seed: int, progress: Progress
) -> Fitted:
    graphs = {}
    for name in names:
        method, fit = OCCUPANCY_FITS[name]
        graphs[method.GRAPH] = fit(train, validation, seed)
        progress(len(graphs) / len(names))
    return Fitted(graphs)


def with_hybrid(members: Fitted, weights: Doubles) -> Fitted:
    return Fitted({**members.graphs, Hybrid.GRAPH: linear_part(weights[:, None], [0])})
