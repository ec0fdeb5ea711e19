"""Where each room's temperature may go, in °C short of its occupant's setpoints."""

from dataclasses import dataclass

import numpy as np

from zonecast.bins import Floats, Ints
from zonecast.inference.forecast.thermal.physics import BIN_HOURS
from zonecast.timebase import BINS_PER_HOUR

CAUTIOUS_RECOVERY, CAUTIOUS_DRIFT = 0.7, 2.5
"""°C an hour, towards comfort and away from it, in a room that has not been measured."""
USUAL_DEPTH_C, RECOVERED_C = 3, 0.3
SLOWEST_RATE = 0.1


def hours_ahead(steps: int) -> Floats:
    return np.arange(1, steps + 1, dtype=np.float32) * BIN_HOURS


@dataclass(frozen=True, slots=True)
class Prospects:
    """Each room's shortfall at the end of each step ahead, as [zone, direction, step].

    None stops at a setpoint. Those of a recovery are unknown where the room is not measured.
    """

    now: Floats
    """[zone, direction]: in the last bin."""
    coasting: Floats
    """With the plant off."""
    recovering: Floats
    """With the plant flat out, from a room that is at the own setpoint."""
    memory: Floats
    """What each degree of shortfall at the start adds to that."""
    trust: Floats
    """[zone, direction]: from 0, where a recovery is no faster than the cautious rate, to 1."""

    def recoveries(self, depth: Floats | float) -> Floats:
        """From a depth, [zone, direction, 1]."""
        return _cautious(self.recovering + depth * self.memory, depth, self.trust[..., None])

    def ramps(self, ways: Ints, depths: Floats) -> Floats:
        """[zone, depth, step]: one step at each depth and then a recovery, in each zone's way."""
        at, depth = (np.arange(len(ways)), ways), depths[:, None]
        learned = self.recovering[at][:, None, :-1] + depth * self.memory[at][:, None, :-1]
        recovery = _cautious(learned, depth, self.trust[at][:, None, None])
        return np.concatenate([np.broadcast_to(depth, (*recovery.shape[:2], 1)), recovery], axis=2)

    def recovery_rates(self) -> Floats:
        """[zone, direction]: the mean °C an hour of a usual recovery, as far as it gets."""
        left = np.maximum(self.recoveries(USUAL_DEPTH_C), RECOVERED_C)
        hours = (left.argmin(axis=2) + 1) * np.float32(BIN_HOURS)
        rates: Floats = np.maximum((USUAL_DEPTH_C - left.min(axis=2)) / hours, SLOWEST_RATE)
        return rates

    def drift(self) -> Floats:
        """[zone, direction]: the most °C an hour that coasting loses, over an hour or more."""
        rates = (self.coasting - self.now[..., None]) / hours_ahead(self.coasting.shape[2])
        fastest: Floats = rates[..., BINS_PER_HOUR - 1 :].max(axis=2, initial=0)
        return fastest


def _cautious(learned: Floats, depth: Floats | float, trust: Floats) -> Floats:
    if (trust == 1).all():
        return learned
    guess = depth - CAUTIOUS_RECOVERY * hours_ahead(learned.shape[-1])
    blended = learned + (1 - trust) * np.maximum(guess - learned, 0)
    return np.where(np.isnan(learned), guess, blended)
