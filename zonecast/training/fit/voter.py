"""The two networks as one model, and the loss that they are trained on."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from zonecast.bins import Floats
from zonecast.inference.forecast.setpoints import vote
from zonecast.models.bundle import Model
from zonecast.training.fit.export import network_from_onnx, network_to_onnx
from zonecast.training.fit.network import Network
from zonecast.training.fit.setpoint_examples import Examples

DAY_HIDDEN = (64, 48)
SERIES_HIDDEN = (96, 64)


@dataclass(frozen=True, slots=True)
class Voter:
    day: Network
    series: Network

    @classmethod
    def untrained(cls, sample: Examples, rng: Generator) -> "Voter":
        day_outputs = len(vote.WAYS) * vote.TERMS
        series_outputs = (len(vote.CANDIDATES) - vote.DAY_CANDIDATES) * vote.TERMS
        series, days = _inputs(sample)
        return cls(
            Network.untrained(days, (*DAY_HIDDEN, day_outputs), rng),
            Network.untrained(series, (*SERIES_HIDDEN, series_outputs), rng),
        )

    @classmethod
    def of(cls, model: Model) -> "Voter":
        names = (vote.DAY_GRAPH, vote.SERIES_GRAPH)
        return cls(*(Network(network_from_onnx(model.graphs[name])) for name in names))

    def graphs(self) -> dict[str, bytes]:
        return {
            vote.DAY_GRAPH: network_to_onnx(self.day.layers),
            vote.SERIES_GRAPH: network_to_onnx(self.series.layers),
        }

    def loss(self, batch: Examples) -> float:
        return self._score(batch)[0]

    def learn(self, batch: Examples, rate: float) -> None:
        slopes = self._score(batch)[1]
        by_curve = slopes.transpose(0, 2, 1) @ batch.curves.astype(np.float32)
        by_kind = (slopes * batch.other_kind).sum(axis=1)
        terms = np.dstack([by_curve, by_kind])
        from_days, from_series = np.split(terms, [vote.DAY_CANDIDATES], axis=1)
        self.day.descend(from_days.reshape(-1, len(vote.WAYS) * vote.TERMS), rate)
        self.series.descend(from_series.reshape(len(terms), -1), rate)

    def _score(self, batch: Examples) -> tuple[float, Floats]:
        series, days = _inputs(batch)
        terms = vote.join_terms(self.day.forward(days), self.series.forward(series))
        values, curves = batch.values.astype(np.float32), batch.curves.astype(np.float32)
        weights = vote.weigh(vote.Ballot(values, batch.known, curves, batch.other_kind), terms)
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


def _inputs(batch: Examples) -> tuple[Floats, Floats]:
    series = batch.series.astype(np.float32)
    return series, vote.day_inputs(series, batch.days.astype(np.float32))
