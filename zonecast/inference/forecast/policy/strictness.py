"""Holds each zone to its `discomfort_limit`, by what its arrivals really found."""

import numpy as np

from zonecast.bins import ClosedBin, Flags, Floats, Ints
from zonecast.inference.forecast.comfort import is_off
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

USUAL_LIMIT = 0.05
"""The limit that the prices in `depth.py` suit. A lower one starts stricter in proportion."""
AIM = 0.95
"""The share of the limit to steer for."""
STEP = 0.04
"""How far an arrival that finds the room off moves the logarithm of the strictness."""
FIRST_STEP, NEW_FOR_ARRIVALS = 0.1, 30
"""Added to that in a new zone, whose forecasts may be far too sure."""
LOOSEST, STRICTEST = -0.6, 4
"""Of that logarithm. A mild season must not earn so much boldness that the next starts cold."""
LONG_ABSENCE = 3 * BINS_PER_HOUR
USUAL_EXPOSED, USUAL_FOR_ARRIVALS, EXPOSED_OVER_ARRIVALS = 0.4, 4, 200
"""The share of arrivals that follow a long absence, in the offices that the prices suit.

Only those risk a deep setback, so where more are like that, each must be risked less.
"""
SETTLED_C = 0.5
FOLLOWED_FOR = 3 * BINS_PER_DAY


class Strictness(ZoneState):
    """How much more than usual each zone's discomfort weighs against its energy."""

    correction: Floats = stored("correction")
    arrivals: Floats = stored("arrivals")
    """Those that were learned from."""
    exposed: Floats = stored("exposed")
    exposed_among: Floats = stored("exposed_among")
    is_owed: Flags = stored("is_owed")
    """The room is set back, or has not recovered. If it is off otherwise, that is not our doing."""
    last_applied: Ints = stored("last_applied")

    def __init__(self, zone_count: int) -> None:
        self.correction, self.arrivals = np.zeros((2, zone_count), np.float32)
        self.exposed = np.full(zone_count, USUAL_EXPOSED, np.float32)
        self.exposed_among = np.full(zone_count, USUAL_FOR_ARRIVALS, np.float32)
        self.is_owed = np.zeros(zone_count, np.bool_)
        self.last_applied = np.zeros(zone_count, np.int64)

    def factor(self, limit: Floats) -> Floats:
        return np.exp(self.correction) * self._exposure() ** 3 * np.float32(USUAL_LIMIT) / limit

    def count_arrivals(self, arrived: Flags, bins_empty: Ints) -> None:
        """Call before `observe`, with how long each zone had been empty."""
        if arrived.any():
            self.exposed_among = np.minimum(self.exposed_among + arrived, EXPOSED_OVER_ARRIVALS)
            is_exposed = bins_empty >= LONG_ABSENCE
            self.exposed += arrived * (is_exposed - self.exposed) / self.exposed_among

    def observe(self, closed: ClosedBin, arrived: Flags, short_by: Floats, limit: Floats) -> None:
        """Advice that nobody applies leaves every room comfortable, which must teach nothing."""
        is_followed = closed.number - self.last_applied < FOLLOWED_FOR
        arrived = arrived & is_followed
        if arrived.any():
            excess = (self.is_owed & is_off(short_by)) - AIM * limit
            step = STEP + FIRST_STEP * np.exp(-self.arrivals / NEW_FOR_ARRIVALS)
            step *= self._exposure()
            moved = self.correction + arrived * step * excess * np.sqrt(USUAL_LIMIT / limit)
            self.arrivals += arrived
            self.correction = moved.clip(LOOSEST, STRICTEST)
        is_applied = ~np.isnan(closed.applied).all(axis=1)
        self.last_applied[is_applied] = closed.number
        self.is_owed = is_applied | (self.is_owed & (short_by > SETTLED_C))

    def _exposure(self) -> Floats:
        exposure: Floats = np.maximum(self.exposed / np.float32(USUAL_EXPOSED), 1)
        return exposure
