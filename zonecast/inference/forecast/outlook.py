"""A tick's forecast, and the last day's forecasts beside what then happened."""

from math import isnan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import ClosedBin, Flags, Floats, Ints
from zonecast.inference.publication import LastDay, Value
from zonecast.inference.ticks import COOL, HEAT, HIGH, LOW, VALUE
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.signals import APPLIED_KEYS, SETPOINTS, Signal
from zonecast.timebase import BIN_MS, BIN_S, BINS_PER_DAY

HAPPENED = (Signal.OCCUPIED, Signal.TEMPERATURE, *SETPOINTS)
_HAPPENED_COLUMNS = np.array(HAPPENED)
_HAPPENED_KEYS = (*(signal.key for signal in HAPPENED), *APPLIED_KEYS)
PREDICTED = ("p_occupied", "from", "from_low", "from_high", "to", "to_low", "to_high", "empty")
_BINS_KEPT = BINS_PER_DAY + 1


class Outlook(NamedTuple):
    """A tick's forecast for the whole site. Step 0 is the bin that starts at the issue."""

    issued_bin: int
    p_occupied: Floats
    """[zone, step]"""
    setpoints: Floats
    """[zone, target, estimate, step], with from ≤ to."""
    empty: Flags
    """[zone, step]: inside a forecast empty window, as issued."""
    proposed: Flags
    """[zone, step]: what `empty` would be if no zone abstained."""
    abstention: Ints
    """[zone]: an `Abstention`. `empty` is all false where it is not `NONE`."""
    threshold: Floats
    """[zone]: the chance of occupancy under which the coming hour counts as empty."""
    load_kw: Floats
    """[zone, step]: the metered load that is usual at that time when the zone is empty."""
    on_baseline: Flags
    """[zone, task]: occupancy, then setpoints, come from the baseline since it scored better."""
    may_set_back: Flags
    """[zone, step]: no rule wants the room comfortable then, whatever the chance of occupancy."""
    has_sleeper: Flags
    """[zone]: someone sleeps there, or may."""


class RecentForecasts(ZoneState):
    """A day of each tick's forecast for the coming bin, and of what happened in that bin."""

    last_bin: int = stored("last_bin")
    happened: NDArray[np.float16] = stored("happened", _HAPPENED_KEYS)
    predicted: NDArray[np.float16] = stored("predicted", PREDICTED)

    def __init__(self, zone_count: int) -> None:
        self.last_bin = 0
        self.happened = np.full((zone_count, _BINS_KEPT, len(_HAPPENED_KEYS)), np.nan, np.float16)
        self.predicted = np.full((zone_count, _BINS_KEPT, len(PREDICTED)), np.nan, np.float16)

    def observe(self, closed: ClosedBin, occupied: Floats) -> None:
        bin_number, values = closed.number, closed.values
        for passed in range(max(self.last_bin, bin_number - _BINS_KEPT) + 1, bin_number + 1):
            self.happened[:, passed % _BINS_KEPT] = np.nan
            self.predicted[:, (passed + 1) % _BINS_KEPT] = np.nan
        happened = self.happened[:, bin_number % _BINS_KEPT]
        happened[:] = np.concatenate([values.take(_HAPPENED_COLUMNS, 1), closed.applied], axis=1)
        happened[:, HAPPENED.index(Signal.OCCUPIED)] = occupied
        self.last_bin = bin_number

    def record(self, outlook: Outlook) -> None:
        setpoints = outlook.setpoints[..., 0]
        columns = {
            "p_occupied": outlook.p_occupied[:, 0],
            "from": setpoints[:, HEAT, VALUE],
            "from_low": setpoints[:, HEAT, LOW],
            "from_high": setpoints[:, HEAT, HIGH],
            "to": setpoints[:, COOL, VALUE],
            "to_low": setpoints[:, COOL, LOW],
            "to_high": setpoints[:, COOL, HIGH],
            "empty": outlook.empty[:, 0],
        }
        at = outlook.issued_bin % _BINS_KEPT
        self.predicted[:, at] = np.array([columns[key] for key in PREDICTED]).T

    def last_day(self, zone: int) -> LastDay:
        first = self.last_bin + 1 - BINS_PER_DAY
        at = np.arange(first, self.last_bin + 1) % _BINS_KEPT
        happened = zip(_HAPPENED_KEYS, self.happened[zone, at].T.tolist(), strict=True)
        predicted = zip(PREDICTED, self.predicted[zone, at].T.tolist(), strict=True)
        return LastDay(
            first * BIN_MS,
            BIN_S,
            {key: _shown(series) for key, series in happened},
            {key: _shown(series) for key, series in predicted},
        )


def _shown(series: list[float]) -> list[Value]:
    return [None if isnan(value) else round(value, 2) for value in series]
