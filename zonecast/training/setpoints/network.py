"""A dense ReLU network with AdamW, since scikit-learn's takes no loss but its own."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from zonecast.bins import Floats
from zonecast.training.export import Layer

MEAN_DECAY, SQUARE_DECAY = 0.9, 0.99
WEIGHT_DECAY = 0.03


class Network:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = [(np.array(w, np.float32), np.array(b, np.float32)) for w, b in layers]
        self._moments = [np.zeros((2, *p.shape), np.float32) for pair in self.layers for p in pair]
        self._inputs: list[Floats] = []
        self._updates = 0

    @classmethod
    def untrained(cls, inputs: Floats, widths: Sequence[int], rng: Generator) -> "Network":
        """Columns of `inputs` that are always 0 get no weight, so that no effect is invented."""
        sizes = pairwise([inputs.shape[1], *widths])
        weights = [rng.normal(0, rows**-0.5, (rows, columns)) for rows, columns in sizes]
        weights[0] *= inputs.any(axis=0)[:, None]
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
            slopes = inputs.T @ gradient, gradient.sum(axis=0)
            if number:
                gradient = gradient @ weights.T
                gradient *= inputs > 0
            weights *= 1 - rate * WEIGHT_DECAY
            moments = self._moments[2 * number : 2 * number + 2]
            for values, slope, (mean, square) in zip((weights, bias), slopes, moments, strict=True):
                mean += (1 - MEAN_DECAY) * (slope - mean)
                square += (1 - SQUARE_DECAY) * (slope * slope - square)
                values -= rate * mean / (np.sqrt(square / (1 - SQUARE_DECAY**self._updates)) + 1e-7)
