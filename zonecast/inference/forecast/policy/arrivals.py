"""From the chance that someone is there to the chance that someone comes to an empty room."""

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import STEPS

SUREST = 0.95
FIRST_ARRIVAL_FADES = 0.5
"""Further ahead, more of the chance of occupancy is of people who came in an earlier step."""
ARRIVAL_PER_RISE = 0.35
"""The share of a gentle rise in that chance that is added. Of a steep one, all is."""
RETURN_CHANCE, RETURN_BINS = 0.008, 5
"""Someone who has just left comes back more often than their usual hours suggest."""

BUSY_SHARE = 0.1
"""The site is busy while more than this share of a zone's neighbours is occupied."""
DROP_IN_CHANCE = 0.018
"""Added while it is busy."""
BUSY_LASTS_BINS = 10
UNLIKELY = 0.06
"""Chances under this decide deep setbacks, so each zone corrects them by its own record."""
PRIOR_ARRIVALS = 5
RECORD_FADES = 0.99
"""For each arrival that was expected."""

_STEPS = np.arange(STEPS, dtype=np.float32)
_FIRST_ARRIVALS = (_STEPS + 1) ** -FIRST_ARRIVAL_FADES
_STILL_BUSY = np.exp(-_STEPS / BUSY_LASTS_BINS)


class Arrivals(ZoneState):
    """Each zone's record of unlikely arrivals, while the site was quiet and while it was busy."""

    bins_empty: Ints = stored("bins_empty")
    was_empty: Flags = stored("was_empty")
    is_busy: Flags = stored("is_busy")
    came: Floats = stored("came")
    expected: Floats = stored("expected")
    """These two are [zone, quiet or busy]."""

    def __init__(self, zone_count: int) -> None:
        self.bins_empty = np.zeros(zone_count, np.int64)
        self.was_empty, self.is_busy = np.zeros((2, zone_count), np.bool_)
        self.came, self.expected = np.zeros((2, zone_count, 2), np.float32)

    def observe(self, occupied: Floats, p_occupied: Floats) -> None:
        """`p_occupied` is what was forecast for this bin at its start, or unknown."""
        is_there, is_known = occupied > 0, ~np.isnan(occupied)
        chance = self._uncorrected(p_occupied[:, None])[:, 0]
        counts = (self.was_empty & is_known & (chance < UNLIKELY)).nonzero()[0]
        at = counts, self.is_busy[counts].astype(np.intp)
        kept = RECORD_FADES ** chance[counts]
        self.came[at] = self.came[at] * kept + is_there[counts]
        self.expected[at] = self.expected[at] * kept + chance[counts]
        self.bins_empty = (self.bins_empty + 1) * ~is_there
        self.was_empty = occupied == 0
        there, known = np.count_nonzero(is_there), np.count_nonzero(is_known)
        self.is_busy = there - is_there > BUSY_SHARE * (known - is_known)

    def chances(self, p_occupied: Floats) -> Floats:
        """[zone, step]: the chance that someone comes in a step, if nobody has come before it."""
        chances = self._uncorrected(p_occupied)
        quiet, busy = ((self.came + PRIOR_ARRIVALS) / (self.expected + PRIOR_ARRIVALS)).T[..., None]
        correction = quiet + (busy - quiet) * self._still_busy(chances.shape[1])
        chances *= correction ** (1 / (1 + (chances / UNLIKELY / 2) ** 2))
        return chances.clip(0, SUREST)

    def _uncorrected(self, p_occupied: Floats) -> Floats:
        steps = _STEPS[: p_occupied.shape[1]]
        before = np.concatenate([p_occupied[:, :1], p_occupied[:, :-1]], axis=1)
        rise = np.maximum(p_occupied - before, 0)
        rise /= np.maximum(1 - p_occupied + rise, 1 - SUREST)
        chances: Floats = p_occupied * _FIRST_ARRIVALS[: len(steps)]
        chances += rise * (ARRIVAL_PER_RISE + (1 - ARRIVAL_PER_RISE) * rise)
        chances += RETURN_CHANCE * np.exp(-(self.bins_empty[:, None] + steps) / RETURN_BINS)
        chances += DROP_IN_CHANCE * self._still_busy(len(steps))
        return chances

    def _still_busy(self, steps: int) -> Floats:
        return _STILL_BUSY[:steps] * self.is_busy[:, None]
