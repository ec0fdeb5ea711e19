"""What a stepped site has measured since its start."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import ClosedBin, Floats
from zonecast.inference.forecast.setback_scores import SetbackSum, setback_figures, tally_setbacks
from zonecast.inference.publication import shown

_NOT_ESTIMATED = dict.fromkeys(("saving_share", "saving_low", "saving_high", "saving_kwh"))
"""A saving cannot be told without a model of the room's heat."""


class PeriodFigures:
    """Counts each zone's time set back, and the arrivals that found its room off."""

    def __init__(self, zones: Sequence[str]) -> None:
        self._zones = zones
        self._tally = np.zeros((len(zones), len(SetbackSum)))
        self._last_bin = 0
        self._was_empty = np.zeros(len(zones), np.bool_)

    def add(self, closed: ClosedBin, occupied: Floats) -> None:
        """Unknown time counts for nothing, and so does an arrival that follows it."""
        arrived = self._was_empty & (occupied > 0) & (closed.number == self._last_bin + 1)
        self._tally += tally_setbacks(closed, occupied, arrived)
        self._last_bin, self._was_empty = closed.number, occupied == 0

    def as_dict(self) -> dict[str, Any]:
        zones = dict(zip(self._zones, map(_figures, self._tally), strict=True))
        return _figures(self._tally.sum(axis=0)) | {"zones": zones}


def _figures(tally: NDArray[np.float64]) -> dict[str, Any]:
    figures = setback_figures(tally)
    return _NOT_ESTIMATED | {key: shown(float(value), 4) for key, value in figures.items()}
