"""A dense ReLU network with AdamW, since scikit-learn's takes no loss but its own."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from zonecast.bins import Floats
from zonecast.training.fit.export import Layer

MEAN_DECAY, SQUARE_DECAY = 0.9, 0.99
WEIGHT_DECAY = 0.03
NEW_INPUT_PACE = 30
"""Speeds up inputs that have no weights yet, which a short run would otherwise hardly learn."""


class Network:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = [(np.array(w, np.float32), np.array(b, np.float32)) for w, b in layers]
        self._moments = [
            [np.zeros((2, *p.shape), np.float32) for p in pair] for pair in self.layers
        ]
        used = self.layers[0][0].any(axis=1, keepdims=True)
        self._input_pace = np.where(used, 1, NEW_INPUT_PACE).astype(np.float32)
        self._inputs: list[Floats] = []
        self._updates = 0

    @classmethod
    def untrained(cls, inputs: Floats, widths: Sequence[int], rng: Generator) -> "Network":
        """Columns of `inputs` that are always 0 get no weight, so that no effect is invented."""
        sizes = pairwise([inputs.shape[1], *widths])
        weights = [rng.normal(0, rows**-0.5, (rows, columns)) for rows, columns in sizes]
        weights[0] *= inputs.T.any(axis=1, keepdims=True)
        weights[-1] *= 0.1
        return cls([(matrix, np.zeros(matrix.shape[1])) for matrix in weights])

    def forward(self, rows: Floats) -> Floats:
        self._inputs = []
        for number, (weights, bias) in enumerate(self.layers):
            if number:
                np.maximum(rows, 0, out=rows)
            self._inputs.append(rows)
            rows = rows @ weights
            rows += bias
        return rows

    def descend(self, gradient: Floats, rate: float) -> None:
        """Take one step, given the loss's gradient at the outputs of the last `forward`."""
        self._updates += 1
        for number in reversed(range(len(self.layers))):
            (weights, bias), inputs = self.layers[number], self._inputs[number]
            weight_moments, bias_moments = self._moments[number]
            weight_step = self._adam_step(inputs.T @ gradient, weight_moments)
            bias -= rate * self._adam_step(gradient.sum(axis=0), bias_moments)
            if number:
                gradient = gradient @ weights.T
                gradient *= inputs > 0
            else:
                weight_step *= self._input_pace
            weights -= rate * (weight_step + WEIGHT_DECAY * weights)

    def _adam_step(self, slope: Floats, moments: Floats) -> Floats:
        mean, square = moments
        mean += (1 - MEAN_DECAY) * (slope - mean)
        square += (1 - SQUARE_DECAY) * (slope * slope - square)
        step: Floats = mean / (np.sqrt(square / (1 - SQUARE_DECAY**self._updates)) + 1e-7)
        return step
