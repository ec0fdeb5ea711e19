"""Where each room's temperature may go, in °C short of its occupant's setpoints."""

from functools import cache
from typing import NamedTuple

import numpy as np

from zonecast.bins import Floats, Ints
from zonecast.inference.forecast.rows import side_by_side
from zonecast.inference.forecast.thermal.physics import BIN_HOURS
from zonecast.timebase import BINS_PER_HOUR

CAUTIOUS_RECOVERY, CAUTIOUS_DRIFT = 0.7, 2.5
"""°C an hour, towards comfort and away from it, in a room that has not been measured."""
USUAL_DEPTH_C, RECOVERED_C = 3, 0.3
SLOWEST_RATE = 0.1


@cache
def hours_ahead(steps: int) -> Floats:
    hours = np.arange(1, steps + 1, dtype=np.float32) * BIN_HOURS
    hours.flags.writeable = False
    return hours


class Prospects(NamedTuple):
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

    def of_ways(self, ways: Ints) -> "Prospects":
        """Those of one direction in each zone, without that axis."""
        at = np.arange(len(ways)), ways
        return Prospects(*(series[at] for series in self))

    def ramps(self, depths: Floats) -> Floats:
        """[zone, depth, step]: one step at each depth and then a recovery, after `of_ways`."""
        depth = depths[:, None]
        learned = self.recovering[:, None, :-1] + depth * self.memory[:, None, :-1]
        recovery = _cautious(learned, depth, self.trust[:, None, None])
        return side_by_side(recovery.shape[:2], depth, recovery)

    def recovery_rates(self) -> Floats:
        """The mean °C an hour of a usual recovery, as far as it gets."""
        learned = self.recovering + USUAL_DEPTH_C * self.memory
        left = np.maximum(_cautious(learned, USUAL_DEPTH_C, self.trust[..., None]), RECOVERED_C)
        hours = (left.argmin(axis=-1) + 1).astype(np.float32) * BIN_HOURS
        rates: Floats = np.maximum((USUAL_DEPTH_C - left.min(axis=-1)) / hours, SLOWEST_RATE)
        return rates

    def drift(self) -> Floats:
        """The most °C an hour that coasting loses, over an hour or more."""
        rates = (self.coasting - self.now[..., None]) / hours_ahead(self.coasting.shape[-1])
        fastest: Floats = rates[..., BINS_PER_HOUR - 1 :].max(axis=-1, initial=0)
        return fastest


def _cautious(learned: Floats, depth: Floats | float, trust: Floats) -> Floats:
    if (trust == 1).all():
        return learned
    guess = depth - CAUTIOUS_RECOVERY * hours_ahead(learned.shape[-1])
    blended = learned + (1 - trust) * np.maximum(guess - learned, 0)
    return np.where(np.isnan(learned), guess, blended)
