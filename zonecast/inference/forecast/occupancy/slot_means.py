"""Decayed means for each quarter of an hour of the day."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY

ONE = np.float32(np.iinfo(np.uint16).max)
MOST_COUNTED = np.iinfo(np.uint8).max


class SlotMeans(ZoneState):
    """Plain means at first, which turn into decayed ones.

    Half-lives count known values, so that a gap forgets nothing. A group is a kind of day.
    """

    means: NDArray[np.uint16] = stored("means")
    counts: NDArray[np.uint8] = stored("counts")

    def __init__(
        self, zone_count: int, groups: int, half_lives: Sequence[float], slots: int = BINS_PER_DAY
    ) -> None:
        self._rates = 1 - 0.5 ** (1 / np.array(half_lives, np.float32))
        self.means = np.zeros((zone_count, groups, len(half_lives), slots), np.uint16)
        self.counts = np.zeros((zone_count, groups, slots), np.uint8)

    def add(self, group: int, happened: Flags, known: Flags) -> None:
        """Take a day's flags, [zone, slot], and which of them count."""
        counts = self.counts[:, group]
        counts += known & (counts < MOST_COUNTED)
        plain_rate = 1 / np.maximum(counts, 1, dtype=np.float32)
        for memory, rate in enumerate(self._rates):
            means = self.means[:, group, memory]
            means[:] = means + np.maximum(plain_rate, rate) * known * (happened * ONE - means) + 0.5

    def estimate(
        self, group: int, memory: int, width: float, prior: Floats | float, prior_days: float
    ) -> Floats:
        """[zone, slot]: one half-life's means, blurred over `width` slots and shrunk to a prior."""
        days = np.minimum(self.counts[:, group].astype(np.float32), 1 / self._rates[memory])
        total = days * self.means[:, group, memory] / ONE
        if width:
            total, days = total @ blur(width), days @ blur(width)
        estimate: Floats = (total + prior_days * prior) / (days + prior_days)
        return estimate


@cache
def blur(width: float) -> Floats:
    """A matrix that averages neighbouring slots, round the clock."""
    slots = np.arange(BINS_PER_DAY)
    apart = np.abs(slots - slots[:, None])
    apart = np.minimum(apart, BINS_PER_DAY - apart) / width
    weights = np.exp(-(apart**2) / 2) * (apart < 4)
    return np.asarray(weights / weights.sum(axis=0), np.float32)
