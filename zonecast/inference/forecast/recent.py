"""The last day's forecasts for the coming bin, beside what then happened."""

from math import isnan

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats
from zonecast.inference.forecast.contracts import Outlook
from zonecast.inference.publication import LastDay, Value
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import BIN_S, BINS_PER_DAY

HAPPENED = (Signal.OCCUPIED, Signal.TEMPERATURE, *SETPOINTS)
PREDICTED = ("p_occupied", "from", "from_low", "from_high", "to", "to_low", "to_high", "empty")
_RING = BINS_PER_DAY + 1


class Recent(ZoneState):
    last_bin: int = stored("last_bin")
    happened: NDArray[np.float16] = stored("happened", [signal.key for signal in HAPPENED])
    predicted: NDArray[np.float16] = stored("predicted", PREDICTED)

    def __init__(self, zone_count: int) -> None:
        self.last_bin = 0
        self.happened = np.full((zone_count, _RING, len(HAPPENED)), np.nan, np.float16)
        self.predicted = np.full((zone_count, _RING, len(PREDICTED)), np.nan, np.float16)

    def observe(self, bin_number: int, values: Floats, occupied: Floats) -> None:
        for passed in range(max(self.last_bin, bin_number - _RING) + 1, bin_number + 1):
            self.happened[:, passed % _RING] = self.predicted[:, (passed + 1) % _RING] = np.nan
        self.happened[:, bin_number % _RING] = values[:, HAPPENED]
        self.happened[:, bin_number % _RING, 0] = occupied
        self.last_bin = bin_number

    def note(self, outlook: Outlook) -> None:
        setpoints = outlook.setpoints[..., 0].reshape(len(self.predicted), -1)
        self.predicted[:, outlook.issued_bin % _RING] = np.column_stack(
            [outlook.p_occupied[:, 0], setpoints, outlook.empty[:, 0]]
        )

    def past(self, zone: int) -> LastDay:
        first = self.last_bin + 1 - BINS_PER_DAY
        at = np.arange(first, self.last_bin + 1) % _RING
        happened = zip(HAPPENED, self.happened[zone, at].T.tolist(), strict=True)
        predicted = zip(PREDICTED, self.predicted[zone, at].T.tolist(), strict=True)
        return LastDay(
            first * BIN_S * 1000,
            BIN_S,
            {signal.key: _shown(series) for signal, series in happened},
            {key: _shown(series) for key, series in predicted},
        )


def _shown(series: list[float]) -> list[Value]:
    return [None if isnan(value) else round(value, 2) for value in series]
