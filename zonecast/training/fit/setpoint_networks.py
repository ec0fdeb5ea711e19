"""The setpoint model's two networks, and the loss that they are trained on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.forecast.setpoints import vote
from zonecast.models.bundle import Model
from zonecast.training.fit.export import Layer, network_from_onnx, network_to_onnx

Halves = NDArray[np.float16]

MEAN_DECAY, SQUARE_DECAY = 0.9, 0.99
WEIGHT_DECAY = 0.03
NEW_INPUT_SPEED_UP = 30
"""Speeds up inputs that have no weights yet, which a short run would otherwise hardly learn."""

DAY_HIDDEN = (64, 48)
SERIES_HIDDEN = (96, 64)


class _DenseNetwork:
    """A ReLU network with AdamW, since scikit-learn's takes no loss but its own."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = [(np.array(w, np.float32), np.array(b, np.float32)) for w, b in layers]
        self._moments = [
            [np.zeros((2, *p.shape), np.float32) for p in pair] for pair in self.layers
        ]
        used = self.layers[0][0].any(axis=1, keepdims=True)
        self._input_speed_up = np.where(used, 1, NEW_INPUT_SPEED_UP).astype(np.float32)
        self._inputs: list[Floats] = []
        self._updates = 0

    @classmethod
    def untrained(cls, inputs: Floats, widths: Sequence[int], rng: Generator) -> "_DenseNetwork":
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
                weight_step *= self._input_speed_up
            weights -= rate * (weight_step + WEIGHT_DECAY * weights)

    def _adam_step(self, slope: Floats, moments: Floats) -> Floats:
        mean, square = moments
        mean += (1 - MEAN_DECAY) * (slope - mean)
        square += (1 - SQUARE_DECAY) * (slope * slope - square)
        step: Floats = mean / (np.sqrt(square / (1 - SQUARE_DECAY**self._updates)) + 1e-7)
        return step


class SetpointExamples(NamedTuple):
    """A batch of examples: each is one series at one tick, with `Candidates` at a few steps."""

    series: Halves
    days: Halves
    values: Halves
    known: Flags
    curves: Halves
    other_kind: Flags
    outcome: Halves
    """[example, step]: signed °C from the held setpoint, NaN where it was not reported."""

    @classmethod
    def join(cls, parts: Iterable["SetpointExamples"]) -> "SetpointExamples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Ints) -> "SetpointExamples":
        return SetpointExamples._make(field[rows] for field in self)


@dataclass(frozen=True, slots=True)
class SetpointNetworks:
    """The day network and the series network, trained together as one model."""

    day: _DenseNetwork
    series: _DenseNetwork

    @classmethod
    def untrained(cls, sample: SetpointExamples, rng: Generator) -> "SetpointNetworks":
        day_outputs = len(vote.WAYS) * vote.TERMS
        series_outputs = (len(vote.CANDIDATES) - vote.DAY_CANDIDATES) * vote.TERMS
        series, days = _inputs(sample)
        return cls(
            _DenseNetwork.untrained(days, (*DAY_HIDDEN, day_outputs), rng),
            _DenseNetwork.untrained(series, (*SERIES_HIDDEN, series_outputs), rng),
        )

    @classmethod
    def from_model(cls, model: Model) -> "SetpointNetworks":
        names = (vote.DAY_GRAPH, vote.SERIES_GRAPH)
        return cls(*(_DenseNetwork(network_from_onnx(model.graphs[name])) for name in names))

    def graphs(self) -> dict[str, bytes]:
        return {
            vote.DAY_GRAPH: network_to_onnx(self.day.layers),
            vote.SERIES_GRAPH: network_to_onnx(self.series.layers),
        }

    def loss(self, batch: SetpointExamples) -> float:
        return self._score(batch)[0]

    def learn(self, batch: SetpointExamples, rate: float) -> None:
        slopes = self._score(batch)[1]
        by_curve = slopes.transpose(0, 2, 1) @ batch.curves.astype(np.float32)
        by_kind = (slopes * batch.other_kind).sum(axis=1)
        terms = np.dstack([by_curve, by_kind])
        from_days, from_series = np.split(terms, [vote.DAY_CANDIDATES], axis=1)
        self.day.descend(from_days.reshape(-1, len(vote.WAYS) * vote.TERMS), rate)
        self.series.descend(from_series.reshape(len(terms), -1), rate)

    def _score(self, batch: SetpointExamples) -> tuple[float, Floats]:
        series, days = _inputs(batch)
        terms = vote.join_terms(self.day.forward(days), self.series.forward(series))
        values, curves = batch.values.astype(np.float32), batch.curves.astype(np.float32)
        weights = vote.weigh(vote.Candidates(values, batch.known, curves, batch.other_kind), terms)
        return ranked_probability_score(values, weights, batch.outcome.astype(np.float32))


def ranked_probability_score(
    values: Floats, weights: Floats, outcome: Floats
) -> tuple[float, Floats]:
    """The votes' mean CRPS in °C, and its gradient in each weight's logarithm.

    CRPS is E|X − outcome| − E|X − X'| / 2. It is least for the true distribution, so one loss
    trains the median and the interval.
    """
    reported = ~np.isnan(outcome[..., None])
    chances = weights / weights.sum(axis=2, keepdims=True)
    errors = np.abs(values - np.nan_to_num(outcome[..., None]))

    # Each candidate's mean distance to the others, from running sums in order of value.
    rows = np.arange(0, values.size, values.shape[2]).reshape(*outcome.shape, 1)
    order = values.argsort() + rows
    ordered, chance = values.take(order), chances.take(order)
    below, moment = chance.cumsum(axis=2), (chance * ordered).cumsum(axis=2)
    spreads = np.empty_like(values)
    spreads.put(order, ordered * (2 * below - 1) - 2 * moment + moment[..., -1:])

    share = chances * (reported / np.float32(max(reported.sum(), 1)))
    slopes = errors - spreads
    slopes -= (chances * slopes).sum(axis=2, keepdims=True)
    return float((share * (errors - spreads / 2)).sum()), share * slopes


def _inputs(batch: SetpointExamples) -> tuple[Floats, Floats]:
    series = batch.series.astype(np.float32)
    return series, vote.day_inputs(series, batch.days.astype(np.float32))
