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

Progress = Callable[[float], None]
"""Takes the share of the work that is done."""


_MAX_TREES = 150
_TREE_PATIENCE = 15


@dataclass(frozen=True, slots=True)
class Part:
    """One fitted estimator, which becomes one graph."""

    predict: Callable[[Floats], Any]
    export: Callable[[], bytes]
    curve: Sequence[tuple[float, float]] = ()
    """Training and validation loss after each epoch or tree."""
    importances: Sequence[float] = ()
    """Each feature's share of the trees' gain."""


@dataclass(frozen=True, slots=True)
class Fitted:
    graphs: Mapping[str, Part]

    def run(self, graph: str, inputs: Floats) -> Floats:
        return np.asarray(self.graphs[graph].predict(inputs), np.float32).reshape(len(inputs), -1)

    def export(self, task: Task, method: str) -> Model:
        graphs = {name: part.export() for name, part in self.graphs.items()}
        return Model(method, METHODS[task][method].FEATURES, graphs)


def linear_part(weights: Any, bias: Any) -> Part:
    return Part(lambda rows: rows @ weights + bias, partial(network_to_onnx, [(weights, bias)]))


def scaling_part(mean: Any, factor: Any) -> Part:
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

    return Part(predict, export)


def fit_trees(
    objective: str, train: tuple[Floats, Floats], validation: tuple[Floats, Floats], seed: int
) -> Part:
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
    curve = list(
        zip(*(loss for of_set in losses.values() for loss in of_set.values()), strict=True)
    )
    gain = booster.feature_importance("gain")
    return Part(
        partial(booster.predict, num_threads=1),
        lambda: lightgbm_to_onnx(_with_float32_thresholds(booster)),
        curve,
        (gain / (gain.sum() or 1)).tolist(),
    )


def _with_float32_thresholds(booster: lightgbm.Booster) -> lightgbm.Booster:
    """ONNX would round each threshold to the nearest float32, which can be a value above it."""
    lines = booster.model_to_string().splitlines()
    for number, line in enumerate(lines):
        if line.startswith("threshold="):
            exact = np.array(line.removeprefix("threshold=").split(), np.float64)
            nearest = exact.astype(np.float32)
            below = np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest)
            lines[number] = "threshold=" + " ".join(map(repr, below.tolist()))
    # The sizes are optional, and no longer true.
    text = "\n".join(line for line in lines if not line.startswith("tree_sizes="))
    return lightgbm.Booster(model_str=text)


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
