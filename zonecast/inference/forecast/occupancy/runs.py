"""Each zone's present state, and how long such states last."""

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats, Ints
from zonecast.inference.forecast.policy.ledger import EMPTY, OCCUPIED, UNKNOWN, Codes
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY

LENGTH_CLASSES = np.array([2, 3, 5, 9, 17, 33, 97], np.float32)
"""Where each class of a run's length begins, in bins."""
LONGEST = 30 * BINS_PER_DAY
"""Longer runs look alike to the network, which has seen few of them."""


class Runs(ZoneState):
    latest: NDArray[np.int8] = stored("latest")
    last_known: NDArray[np.int8] = stored("last_known")
    lengths: Floats = stored("lengths")
    """Known bins in the current run of one state, and in the two runs before it."""
    unusual: Floats = stored("unusual")
    """Bins of the current run in which the other state was expected."""
    ends: Floats = stored("ends")
    """Changes seen and expected, by length and state of the run."""

    def __init__(self, zone_count: int) -> None:
        self._zones = np.arange(zone_count)
        self.latest = np.full(zone_count, UNKNOWN, np.int8)
        self.last_known = self.latest.copy()
        self.lengths = np.zeros((zone_count, 3), np.float32)
        self.unusual = np.zeros(zone_count, np.float32)
        self.ends = np.zeros((zone_count, 2 * (len(LENGTH_CLASSES) + 1), 2), np.float32)

    def observe(self, outcome: Codes, surprise: Floats, chance_of_change: Floats) -> None:
        known = outcome != UNKNOWN
        changed = known & (outcome != self.last_known)
        unbroken = known & (self.latest != UNKNOWN)
        self.ends[self._zones, self._class()] += (
            np.array([changed, chance_of_change]) * unbroken
        ).T
        if changed.any():
            self.lengths[changed, 1:] = self.lengths[changed, :-1]
            self.lengths[changed, 0] = self.unusual[changed] = 0
            self.last_known[changed] = outcome[changed]
        self.lengths[:, 0] += known
        self.unusual += np.abs(surprise)
        self.latest[:] = outcome

    def features(self) -> dict[str, Floats]:
        length, before, before_that = np.log1p(np.minimum(self.lengths, LONGEST)).T
        seen, expected = (self.ends[self._zones, self._class()] + 2).T
        return {
            "occupied_now": (self.latest == OCCUPIED).astype(np.float32),
            "empty_now": (self.latest == EMPTY).astype(np.float32),
            "occupied_for": length * (self.last_known == OCCUPIED),
            "empty_for": length * (self.last_known == EMPTY),
            "run_before": before,
            "run_before_that": before_that,
            "unusual_run": np.log1p(np.minimum(self.unusual, LONGEST)),
            "such_runs_end": np.log(seen / expected),
        }

    def _class(self) -> Ints:
        by_length: Ints = LENGTH_CLASSES.searchsorted(self.lengths[:, 0], "right")
        return np.where(self.last_known == OCCUPIED, 2 * by_length + 1, 2 * by_length)
