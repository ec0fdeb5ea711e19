"""The sums from which a saving is estimated: degree-hours saved and needed, and metered energy."""

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT
from zonecast.report.days import DayBins, hours, value_hours
from zonecast.report.held_room import DriftingRoom, HeldRoom, is_cooling
from zonecast.report.totals import Sums, Total
from zonecast.signals import LEAST_SETBACK_C, SETPOINTS, Signal

USUAL_GAINS_C = 7.5
"""How far sun, people and appliances keep a room above the outdoors, where no meter tells."""

_METERS = {Signal.HVAC_POWER: Total.METER_HOURS, Signal.SITE_HVAC_POWER: Total.SITE_METER_HOURS}


class HeatBalance:
    """Adds up each zone's heat balance, over the bins with a setpoint and the outdoors known."""

    def __init__(self, zone_count: int) -> None:
        self._held_room = HeldRoom(zone_count)
        self._unmeasured, self._advised = DriftingRoom(zone_count), DriftingRoom(zone_count)

    def sums(self, bins: DayBins) -> Sums:
        room, outdoors = bins[Signal.TEMPERATURE], bins[Signal.OUTDOOR_TEMPERATURE]
        own, held = bins.own, bins.held
        runs = np.fmax(bins[Signal.HEATING], bins[Signal.COOLING]) > 0
        measured = self._held_room.saved(
            room, own, held, runs, bins.is_eased | (bins.occupied == 0)
        )
        unmeasured, missed = self._drifted(bins)
        counts = ~np.isnan(own + outdoors[..., None])

        # With no thermometer, a room is taken to be at the setpoint that the weather leans on.
        assumed = np.fmin(np.fmax(outdoors + USUAL_GAINS_C, held[..., 0]), held[..., 1])
        inside = np.where(np.isnan(room), assumed, room + self._held_room.reads_low_by)
        gap, is_known = inside - outdoors, counts[..., 0] | counts[..., 1]
        sums: Sums = {
            Total.BALANCE_HOURS: hours(is_known),
            Total.SAVED_UNMEASURED: (unmeasured * counts).sum(axis=0).sum(axis=-1),
        }
        for way in range(len(SETPOINTS)):
            counted = counts[..., way]
            sums |= {
                Total.HEATING_GAP_HOURS + way: hours(counted),
                Total.HEATING_GAP + way: value_hours(gap, counted),
                Total.HEATING_SAVED + way: ((measured + unmeasured)[..., way] * counted).sum(0),
                Total.HEATING_MISSED + way: (missed[..., way] * counted).sum(axis=0),
            }
        cools = is_cooling(inside, own)
        for signal, first in _METERS.items():
            kw = bins[signal]
            if (is_read := is_known & ~np.isnan(kw)).any():
                parts = (gap, is_read), (kw, is_read & ~cools), (kw, is_read & cools)
                found: list[NDArray[np.floating]] = [
                    hours(is_read),
                    *(value_hours(*part) for part in parts),
                ]
                sums |= dict(enumerate(found, first))
        return sums

    def _drifted(self, bins: DayBins) -> tuple[Floats, Floats]:
        """What setbacks saved with no thermometer, and what those only advised would have."""
        room, outdoors = bins[Signal.TEMPERATURE], bins[Signal.OUTDOOR_TEMPERATURE]
        loads = (bins.held - outdoors[..., None] - USUAL_GAINS_C) * TOWARDS_COMFORT
        depths = _depths(bins.own, bins.held)
        return (
            self._unmeasured.saved(depths * np.isnan(room)[..., None], loads + depths),
            self._advised.saved(_depths(bins.held, bins.in_use(bins.rows.advised)), loads),
        )


def _depths(higher: Floats, lower: Floats) -> Floats:
    """How far the second setpoints are set back from the first."""
    depths = (higher - lower) * TOWARDS_COMFORT
    return np.where(depths >= LEAST_SETBACK_C, depths, np.float32(0))
