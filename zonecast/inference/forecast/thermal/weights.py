"""The weights of each room's equation, and the Kalman filter that learns them."""

from typing import NamedTuple

import numpy as np

from zonecast.bins import Flags, Floats
from zonecast.inference.forecast.thermal.physics import Term
from zonecast.inference.zone_state import ZoneState, stored


class _Belief(NamedTuple):
    guess: float
    spread: float
    least: float
    most: float
    drift_a_day: float


_POWER, _START_UP = _Belief(1.5, 1.5, 0.05, 20, 0.09), _Belief(0, 1, -20, 20, 0.03)
_BELIEFS = {
    Term.OUTDOORS: _Belief(0.03, 0.03, 0.002, 0.5, 0.002),
    Term.FABRIC: _Belief(0.25, 0.2, 0.01, 2, 0.02),
    Term.STEADY_GAIN: _Belief(0, 0.15, -3, 3, 0.05),
    Term.DAYLIGHT: _Belief(0.1, 0.3, -3, 5, 0.05),
    Term.PEOPLE: _Belief(0.1, 0.3, -1, 3, 0.02),
    Term.HEATING: _POWER,
    Term.COOLING: _POWER,
    Term.HEATING_START: _START_UP,
    Term.COOLING_START: _START_UP,
}
_GUESS, _SPREAD, _LEAST, _MOST, _DRIFT = np.array([_BELIEFS[term] for term in Term], np.float32).T

READING_ERROR_C = 0.15
RATE_ERROR = 0.2
"""°C an hour that no term accounts for, such as a cloud or a door."""
OUTLIER_SPREADS = 3
"""A larger surprise than this teaches less, the larger it is."""


class Weights(ZoneState):
    """Each zone's weights, [zone, term], and how unsure they are."""

    values: Floats = stored("values", [term.name.lower() for term in Term])
    covariance: Floats = stored("covariance")

    def __init__(self, zone_count: int) -> None:
        self.values = np.tile(_GUESS, (zone_count, 1))
        self.covariance = np.tile(np.diag(_SPREAD**2), (zone_count, 1, 1))

    def learn(self, zones: Flags, terms: Floats, surprise: Floats, hours: Floats) -> None:
        """Take the chosen zones' terms, summed over some hours, and what they left unexplained."""
        covariance = self.covariance[zones]
        # Plant that is idle all summer must not end up less known than it was at the start.
        may_grow = np.diagonal(covariance, axis1=1, axis2=2) < _SPREAD**2
        covariance += np.diag(_DRIFT**2) * (may_grow * hours[:, None] / 24)[:, None]
        along = (covariance @ terms[..., None])[..., 0]
        variance = (along * terms).sum(axis=1) + READING_ERROR_C**2 + (RATE_ERROR * hours) ** 2
        variance = np.maximum(variance, (surprise / OUTLIER_SPREADS) ** 2)
        moved = self.values[zones] + along * (surprise / variance)[:, None]
        self.values[zones] = moved.clip(_LEAST, _MOST)
        explained = along[:, :, None] * along[:, None] / variance[:, None, None]
        self.covariance[zones] = covariance - explained
