"""What a stepped site has measured since its start."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zonecast.bins import ClosedBin, Floats, unknown
from zonecast.signals import SETPOINTS, Signal

OFF_C = 1.0
"""A room further than this outside its occupant's setpoints is off."""

_NOT_ESTIMATED = dict.fromkeys(("saving_share", "saving_low", "saving_high", "saving_kwh"))
"""A saving cannot be told without a model of the room's heat."""


class PeriodFigures:
    """Counts each zone's time set back, and the arrivals that found its room off."""

    def __init__(self, zones: Sequence[str]) -> None:
        self._zones = zones
        self._bins, self._set_back, self._arrivals, self._found_off = np.zeros((4, len(zones)))
        self._last_bin = 0
        self._was_empty = np.zeros(len(zones), np.bool_)
        self._off_by_c = unknown(len(zones))

    def add(self, closed: ClosedBin, occupied: Floats) -> None:
        """Unknown time counts for nothing, and so does an arrival that follows it."""
        heat, cool = closed.values[:, SETPOINTS].T
        self._bins += ~np.isnan(np.fmax(heat, cool))
        self._set_back += ~np.isnan(closed.applied).all(axis=1)
        if closed.number == self._last_bin + 1:
            arrived = self._was_empty & (occupied > 0) & ~np.isnan(self._off_by_c)
            self._arrivals += arrived
            self._found_off += arrived & (self._off_by_c.round(1) > OFF_C)
        room = closed.values[:, Signal.TEMPERATURE]
        self._last_bin, self._was_empty = closed.number, occupied == 0
        self._off_by_c = np.fmax(heat - room, room - cool)

    def as_dict(self) -> dict[str, Any]:
        zones = {zone: self._of(slice(n, n + 1)) for n, zone in enumerate(self._zones)}
        return self._of(slice(None)) | {"zones": zones}

    def _of(self, zones: slice) -> dict[str, Any]:
        return _NOT_ESTIMATED | {
            "setback_share": _share(self._set_back[zones].sum(), self._bins[zones].sum()),
            "arrivals_off": _share(self._found_off[zones].sum(), self._arrivals[zones].sum()),
        }


def _share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None
