"""Each zone's online blend and calibration: a small logistic model on top of the network."""

import numpy as np

from zonecast.bins import Flags, Floats
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.occupancy.odds import chance_of, pack, unpack
from zonecast.inference.forecast.outcomes import (
    FULL_TICKS_PER_DAY,
    FinishedForecast,
    PendingForecasts,
    band_of_step,
)
from zonecast.inference.zone_state import ZoneState, chunks, stored
from zonecast.timebase import STEPS

BANDS = (slice(0, 4), slice(4, 24), slice(24, STEPS))
HALF_LIFE_DAYS = 60
RIDGE = np.array([100, 500, 2000], np.float32)
"""Evidence that halves the pull back to the network, by band. Far steps repeat one another."""
TERMS = 3

_BAND_OF_STEP = band_of_step(BANDS)
_DECAY = 0.5 ** (1 / (HALF_LIFE_DAYS * FULL_TICKS_PER_DAY))


class OnlineCorrection(ZoneState):
    """Each zone's weights that shift and scale the network's log-odds and blend in a profile's."""

    pending: PendingForecasts = stored("ledger")
    weights: Floats = stored("weights")
    curvature: Floats = stored("curvature")

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self.pending = PendingForecasts(zone_count, calendar, terms=2)
        self.weights = np.zeros((zone_count, len(BANDS), TERMS), np.float32)
        self.curvature = np.zeros((zone_count, len(BANDS), TERMS, TERMS), np.float32)

    def observe(self, bin_number: int, occupied: Floats) -> None:
        if (finished := self.pending.observe(bin_number, occupied)) is not None:
            for zones in chunks(len(occupied)):
                self.of_zones(zones)._learn(finished.of(zones))

    def apply(self, log_odds: Floats) -> Floats:
        """Turn the network's and the profile's log-odds, [zone, step, 2], into chances."""
        shift, scale, blend = self.weights.transpose(2, 0, 1).take(
            _BAND_OF_STEP[: log_odds.shape[1]], 2
        )
        scaled, blended = _varying_terms(log_odds)
        return chance_of(log_odds[..., 0] + (shift + scale * scaled + blend * blended))

    def record_forecast(self, log_odds: Floats, forecast: Flags) -> None:
        self.pending.record(pack(log_odds), forecast)

    def _learn(self, finished: FinishedForecast) -> None:
        """One Newton step on the decayed log loss, with a ridge that does not decay."""
        log_odds, (known, occupied, _) = unpack(finished.codes), finished.outcomes
        chance, terms = self.apply(log_odds), _terms(log_odds)
        error = (occupied - chance) * known
        spread = chance * (1 - chance) * known
        forgotten = (1 - _DECAY) * known.mean(axis=1, dtype=np.float32)[:, None, None]
        for band, steps in enumerate(BANDS):
            across = terms[:, steps].transpose(0, 2, 1)
            curvature, weights = self.curvature[:, band], self.weights[:, band, :, None]
            curvature += (across * spread[:, None, steps]) @ terms[:, steps] - forgotten * curvature
            slope = across @ error[:, steps, None] - forgotten * RIDGE[band] * weights
            weights += np.linalg.solve(curvature + RIDGE[band] * np.eye(TERMS), slope)


def _terms(log_odds: Floats) -> Floats:
    scaled, blended = _varying_terms(log_odds)
    return np.stack([np.ones_like(scaled), scaled, blended], axis=2)


def _varying_terms(log_odds: Floats) -> tuple[Floats, Floats]:
    network, profile = log_odds[..., 0], log_odds[..., 1]
    return network / np.float32(2), (profile - network).clip(-2, 2)
