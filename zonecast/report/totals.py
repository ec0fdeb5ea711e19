"""What a report keeps of the bins: a few sums for each day and zone."""

from collections.abc import Mapping
from enum import IntEnum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.inference.forecast.setback_scores import SetbackSum

Numbers = NDArray[np.float64]


class Total(IntEnum):
    """A sum over a day. `_HOURS` is a time, and the same name without it a value times that time.

    Where two are named for heating and cooling, cooling's is the next.
    """

    HOURS = len(SetbackSum)  # which come first
    ROOM_HOURS = auto()
    ROOM = auto()
    OUTDOORS_HOURS = auto()
    OUTDOORS = auto()
    HUMIDITY_HOURS = auto()
    HUMIDITY = auto()
    HEAT_SETPOINT_HOURS = auto()
    HEAT_SETPOINT = auto()
    COOL_SETPOINT_HOURS = auto()
    COOL_SETPOINT = auto()
    PROXY_HOURS = auto()
    PROXY = auto()

    # The heat balance. A gap is the room's temperature less the outdoors'.
    BALANCE_HOURS = auto()
    HEATING_GAP_HOURS = auto()
    COOLING_GAP_HOURS = auto()
    HEATING_GAP = auto()
    COOLING_GAP = auto()
    HEATING_SAVED = auto()
    COOLING_SAVED = auto()
    HEATING_MISSED = auto()
    COOLING_MISSED = auto()
    SAVED_UNMEASURED = auto()
    METER_HOURS = auto()
    METER_GAP = auto()
    METER_HEATING_KWH = auto()
    METER_COOLING_KWH = auto()
    SITE_METER_HOURS = auto()
    SITE_METER_GAP = auto()
    SITE_METER_HEATING_KWH = auto()
    SITE_METER_COOLING_KWH = auto()

    # People.
    JUDGED_HOURS = auto()
    KELVIN_HOURS = auto()
    TURNS = auto()
    TURNS_AFTER_SETBACK = auto()
    WATCHED_HOURS = auto()
    SIGNS_OF_LIFE = auto()

    # Faults, each with the degrees by which it was one.
    COLD_HOURS = auto()
    COLD = auto()
    WINDOW_HOURS = auto()
    WINDOW = auto()
    SHORT_HOURS = auto()
    SHORT = auto()
    REACHED_HOURS = auto()
    DAMP_HOURS = auto()
    VERY_DAMP_HOURS = auto()
    NOT_RESTORED_HOURS = auto()
    NOT_RESTORED = auto()

    @property
    def time(self) -> "Total":
        """The hours over which this one is summed."""
        return Total[f"{self.name}_HOURS"]


Sums = dict[int, NDArray[Any]]
"""By `Total` or `SetbackSum`: what some bins add to each zone's."""


def known_median(values: Numbers) -> float:
    """numpy's own would load its masked arrays, which the daemon would then hold for good."""
    known = np.sort(values[~np.isnan(values)])
    return (
        float(known[(len(known) - 1) // 2] + known[len(known) // 2]) / 2 if len(known) else np.nan
    )


class DailyTotals:
    """Every `Total` and `SetbackSum`, as [day, zone]. A day with no data has zeros."""

    def __init__(self, days: range, zone_count: int) -> None:
        self.days, self._zone_count = days, zone_count
        self._parts: list[tuple[slice, Mapping[int, Sums]]] = []

    def take(self, by_day: Mapping[int, Sums], zones: slice = slice(None)) -> None:
        """Each day's sums for these zones. One that is left out is zero."""
        self._parts.append((zones, by_day))

    def __getitem__(self, total: int) -> Numbers:
        values = np.zeros((len(self.days), self._zone_count))
        for zones, by_day in self._parts:
            for day, sums in by_day.items():
                values[day - self.days.start, zones] = sums.get(total, 0)
        return values

    def by_zone(self, total: int) -> Numbers:
        return np.asarray(self[total].sum(axis=0))

    def both_ways(self, heating: Total) -> Numbers:
        """[direction, day, zone]"""
        return np.stack([self[heating], self[heating + 1]])
