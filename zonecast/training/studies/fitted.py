"""Fitted models that run as they are, and that export to a bundle's ONNX graphs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import onnx.parser
from onnx import numpy_helper

from zonecast.bins import Floats
from zonecast.inference.forecast.studies import METHODS
from zonecast.models.bundle import Model, Task
from zonecast.training.fit.export import INPUT, lightgbm_to_onnx, network_to_onnx, repeatable

_MAX_TREES = 150
_TREE_PATIENCE = 15


@dataclass(frozen=True, slots=True)
class FittedGraph:
    """One fitted estimator, which becomes one graph."""

    predict: Callable[[Floats], Any]
    export: Callable[[], bytes]
    curve: Sequence[tuple[float, float]] = ()
    """Training and validation loss after each epoch or tree."""
    importances: Sequence[float] = ()
    """Each feature's share of the trees' gain."""


@dataclass(frozen=True, slots=True)
class FittedModel:
    """A study's fitted model: its graphs by file name, which run without being exported."""

    graphs: Mapping[str, FittedGraph]

    def run(self, graph: str, inputs: Floats) -> Floats:
        return np.asarray(self.graphs[graph].predict(inputs), np.float32).reshape(len(inputs), -1)

    def export(self, task: Task, method: str) -> Model:
        graphs = {name: graph.export() for name, graph in self.graphs.items()}
        return Model(method, METHODS[task][method].FEATURES, graphs)


def linear_graph(weights: Any, bias: Any) -> FittedGraph:
    return FittedGraph(
        lambda rows: rows @ weights + bias, partial(network_to_onnx, [(weights, bias)])
    )


def scaling_graph(mean: Any, factor: Any) -> FittedGraph:
    """Compute `(rows - mean) * factor`, with 0 where that is unknown."""
    given = {"mean": mean, "factor": factor, "zero": 0}
    constants = {name: np.asarray(value, np.float32) for name, value in given.items()}

    def predict(rows: Floats) -> Any:
        return np.nan_to_num((rows - constants["mean"]) * constants["factor"])

    def export() -> bytes:
        graph = onnx.parser.parse_graph(
            f"""scaling (float[row, {len(mean)}] {INPUT}) => (float[row, {len(mean)}] filled) {{
                centred = Sub({INPUT}, mean)
                scaled = Mul(centred, factor)
                unknown = IsNaN(scaled)
                filled = Where(unknown, zero, scaled)
            }}"""
        )
        graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
        return repeatable(onnx.helper.make_model(graph))

    return FittedGraph(predict, export)


def fit_trees(
    objective: str, train: tuple[Floats, Floats], validation: tuple[Floats, Floats], seed: int
) -> FittedGraph:
    """Boost on (rows, labels) until the validation loss stops falling."""
    settings = {"objective": objective, "num_leaves": 15, "seed": seed}
    settings |= {"num_threads": 1, "deterministic": True, "force_row_wise": True, "verbose": -1}
    sets = [lightgbm.Dataset(*train), lightgbm.Dataset(*validation)]
    losses: dict[str, dict[str, list[Any]]] = {}
    callbacks: list[Any] = [
        lightgbm.record_evaluation(losses),
        lightgbm.early_stopping(_TREE_PATIENCE, verbose=False),
    ]
    booster = lightgbm.train(settings, sets[0], _MAX_TREES, sets, callbacks=callbacks)
    training_losses, validation_losses = (
        loss for by_metric in losses.values() for loss in by_metric.values()
    )
    curve = list(zip(training_losses, validation_losses, strict=True))
    gain = booster.feature_importance("gain")
    return FittedGraph(
        partial(booster.predict, num_threads=1),
        partial(lightgbm_to_onnx, booster),
        curve,
        (gain / (gain.sum() or 1)).tolist(),
    )


class EarlyStopping:
    """Follows a training curve, and says when to keep the weights and when to give up."""

    def __init__(self, patience: int) -> None:
        self.curve: list[tuple[float, float]] = []
        self._patience = patience

    def improved(self, training_loss: float, validation_loss: float) -> bool:
        self.curve.append((training_loss, validation_loss))
        return self._epochs_since_best == 0

    @property
    def exhausted(self) -> bool:
        return self._epochs_since_best >= self._patience

    @property
    def _epochs_since_best(self) -> int:
        return len(self.curve) - 1 - int(np.argmin([loss for _, loss in self.curve]))
