"""What setbacks came to: time set back, degree-hours, and arrivals that found the room off."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import ClosedBin, Flags, Floats, ratio
from zonecast.inference.forecast.arrays import last_axis_first
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT, is_off, mode_allows, shortfall
from zonecast.signals import LEAST_SETBACK_C, SETPOINT_COLUMNS, Signal
from zonecast.timebase import BINS_PER_HOUR


class SetbackSum(IntEnum):
    """What `tally_setbacks` adds up. The members' names are stored, and their numbers are not."""

    BINS = 0
    APPLIED_BINS = 1
    ADVISED_BINS = 2
    EMPTY_BINS = 3
    EMPTY_ADVISED_BINS = 4
    APPLIED_DEGREE_HOURS = 5
    ADVISED_DEGREE_HOURS = 6
    ARRIVALS_JUDGED = 7
    ARRIVALS_OFF = 8


def tally_setbacks(closed: ClosedBin, occupied: Floats, arrived: Flags) -> Floats:
    """[zone, `SetbackSum`] for one bin. Only zones with a known own setpoint count.

    Rows are independent, so they may as well be many bins of one zone.
    """
    tally = np.zeros((len(occupied), len(SetbackSum)), np.float32)
    applied, advised = depth_c(closed.values, np.array([closed.applied, closed.advised]))
    short_by = shortfall(closed.values)
    tally[:, SetbackSum.BINS] = 1
    tally[:, SetbackSum.APPLIED_BINS] = applied > 0
    tally[:, SetbackSum.ADVISED_BINS] = advised > 0
    tally[:, SetbackSum.EMPTY_BINS] = occupied == 0
    tally[:, SetbackSum.EMPTY_ADVISED_BINS] = (occupied == 0) & (advised > 0)
    tally[:, SetbackSum.APPLIED_DEGREE_HOURS] = applied / BINS_PER_HOUR
    tally[:, SetbackSum.ADVISED_DEGREE_HOURS] = advised / BINS_PER_HOUR
    tally[:, SetbackSum.ARRIVALS_JUDGED] = arrived & ~np.isnan(short_by)
    tally[:, SetbackSum.ARRIVALS_OFF] = arrived & is_off(short_by)
    tally[np.isnan(closed.values[:, SETPOINT_COLUMNS]).all(axis=1)] = 0
    return tally


def setback_figures(tally: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Turn sums, on the last axis, into the figures that users see. NaN is unknown."""
    sums = last_axis_first(tally)
    bins = sums[SetbackSum.BINS]
    return {
        "setback_share": ratio(sums[SetbackSum.APPLIED_BINS], bins),
        "advised_share": ratio(sums[SetbackSum.ADVISED_BINS], bins),
        "empty_advised_share": ratio(
            sums[SetbackSum.EMPTY_ADVISED_BINS], sums[SetbackSum.EMPTY_BINS]
        ),
        "degree_hours": np.where(bins > 0, sums[SetbackSum.APPLIED_DEGREE_HOURS], np.nan),
        "degree_hours_advised": np.where(bins > 0, sums[SetbackSum.ADVISED_DEGREE_HOURS], np.nan),
        "arrivals_off": ratio(sums[SetbackSum.ARRIVALS_OFF], sums[SetbackSum.ARRIVALS_JUDGED]),
    }


def depth_c(values: Floats, held: Floats) -> Floats:
    """[..., zone]: how far the setpoints `held` are set back, in the one direction that matters.

    Where both are in use, that is the side of their middle on which the room is, or else the
    outdoors. With neither temperature it is the lesser setback.
    """
    own = values[:, SETPOINT_COLUMNS]
    in_use = mode_allows(values[:, Signal.MODE]) & ~np.isnan(own)
    depths = (own - held) * TOWARDS_COMFORT
    counted: Floats = np.where(in_use & (depths >= LEAST_SETBACK_C), depths, np.nan)
    heating, cooling = counted[..., 0], counted[..., 1]
    room, outdoors = values[:, Signal.TEMPERATURE], values[:, Signal.OUTDOOR_TEMPERATURE]
    above_middle = np.where(np.isnan(room), outdoors, room) - (own[:, 0] + own[:, 1]) / 2
    above_middle[~in_use.all(axis=1)] = np.nan
    depth = np.where(above_middle > 0, cooling, heating)
    np.copyto(depth, np.fmin(heating, cooling), where=np.isnan(above_middle))
    set_back_by: Floats = np.fmax(depth, 0)
    return set_back_by
