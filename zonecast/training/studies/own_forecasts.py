"""What zonecast itself would have forecast at the moments that the studies score."""

import numpy as np

from zonecast.bins import Flags, Floats, Ints, Table, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.forecaster import Forecaster
from zonecast.inference.ticks import VALUE
from zonecast.models.bundle import Bundle
from zonecast.progress import Progress
from zonecast.signals import SETPOINTS
from zonecast.timebase import BINS_PER_DAY, STEPS
from zonecast.training.backtest.run import ticks

LEADS = {"15min": 1, "24h": STEPS}
"""Bins from the last one seen to the one that is forecast."""

_WARM_UP_ZONE_DAYS = 2_000
_WARM_UP_DAYS = (7, 56)
"""For so long before the first scored forecast the core runs as in the daemon, least and most.
The history before that is taken in as by `zonecast import`."""


class OwnForecasts:
    """zonecast's own forecasts at the moments that the studies ask for.

    They are looked up by (bin number, zone) places, and are NaN where there was none.
    """

    def __init__(self) -> None:
        self._midnights: set[int] = set()
        self._setpoint_bins: set[int] = set()
        self._chances: dict[int, Floats] = {}
        self._windows: dict[int, Flags] = {}
        self._setpoints: dict[int, dict[int, Floats]] = {lead: {} for lead in LEADS.values()}

    def ask_for_days(self, places: Ints) -> None:
        self._midnights.update(places[:, 0].tolist())

    def ask_for_setpoints(self, places: Ints) -> None:
        self._setpoint_bins.update(places[:, 0].tolist())

    def run(self, table: Table, calendar: Calendar, bundle: Bundle, progress: Progress) -> None:
        whole = self._midnights | {number - STEPS + 1 for number in self._setpoint_bins}
        days = int(np.clip(_WARM_UP_ZONE_DAYS // len(table.zones), *_WARM_UP_DAYS))
        start = max(min(whole) - days * BINS_PER_DAY, table.first_bin)
        forecaster = Forecaster(len(table.zones), calendar, bundle)
        for _, near in ticks(table, forecaster, calendar, start):
            issued = near.issued_bin
            too_short = issued in whole and near.p_occupied.shape[1] < STEPS
            outlook = forecaster.forecast(STEPS) if too_short else near
            if issued in self._midnights:
                self._chances[issued], self._windows[issued] = outlook.p_occupied, outlook.empty
            for lead, kept in self._setpoints.items():
                if (target := issued + lead - 1) in self._setpoint_bins:
                    kept[target] = outlook.setpoints[:, :, VALUE, lead - 1].copy()
            progress((issued - start) / (table.end_bin - start))

    def chances(self, places: Ints) -> Floats:
        """[place, step]"""
        return _look_up(self._chances, places, STEPS)

    def windows(self, places: Ints) -> Flags:
        """[place, step]: the empty windows advised under zonecast's own limits."""
        return _look_up(self._windows, places, STEPS) > 0

    def setpoints(self, places: Ints, lead: int) -> Floats:
        """[place, target]"""
        return _look_up(self._setpoints[lead], places, len(SETPOINTS))


def _look_up(by_bin: dict[int, Floats] | dict[int, Flags], places: Ints, width: int) -> Floats:
    found = unknown(len(places), width)
    for row in np.flatnonzero(np.isin(places[:, 0], list(by_bin))):
        bin_number, zone = places[row]
        found[row] = by_bin[bin_number][zone]
    return found
