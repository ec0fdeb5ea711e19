"""How deep a room may be now: energy saved against the discomfort that an arrival may meet.

Both are counted in degree-bins, the saving of one degree of setback for one bin. Each depth is
tried as the start of a recovery at full power. It is allowed if, however far ahead one looks,
that recovery gains at least as much as the one from any shallower depth.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from zonecast.bins import Floats, Ints
from zonecast.inference.forecast.comfort import is_off
from zonecast.timebase import BINS_PER_HOUR

DEPTH_STEP_C = 0.5

# What an arrival's discomfort costs, for heating and for cooling.
PRICE_OF_OFF = np.array([12, 30], np.float32)
PRICE_PER_DEGREE = np.array([4.1, 2.75], np.float32)
PRICE_PER_DEGREE_SQUARED = np.array([4.05, 1.25], np.float32)
"""A room that is further off is also off for longer."""

REACH_BINS = 3 * BINS_PER_HOUR
"""How far ahead the room's own drift bears on a decision."""
RECOVERY_COUNTED_ON = 0.85
"""The share of a foreseen recovery that is relied on."""
WORTH_OF_FREE_RECOVERY = 3
LIKELY, READY_C = 0.5, 0.5
"""Whatever it saves, the room is this near to comfort by the time that someone has likely come."""

_PRICED_PER_DEGREE = 10
_PRICED = np.linspace(0, 12, 12 * _PRICED_PER_DEGREE + 1, dtype=np.float32)
_IS_OFF = is_off(_PRICED).astype(np.float32)


class Needs(NamedTuple):
    """What people may ask of each room at the end of each step, as [zone, step]."""

    arrivals: Floats
    """The chance of one, if there has been none before."""
    more_wanted: Floats
    """How much more comfort than now the occupant's setpoint will ask for."""


class Allowance(NamedTuple):
    """What the hours ahead allow each zone, in °C."""

    now: Floats
    """The deepest that the room may be at the end of the coming bin."""
    by_step: Floats
    """[zone, step]: the depth that would suit each step, if the room could change at once."""
    recovery_bins: Ints
    """From `now` to the own setpoint."""


def prices(strictness: Floats, ways: Ints, coasting: Floats, needs: Needs) -> Floats:
    """[zone, tenth of a degree]: the price of an arrival that finds the room so far short."""
    per_degree = PRICE_PER_DEGREE[ways, None] + PRICE_PER_DEGREE_SQUARED[ways, None] * _PRICED
    price: Floats = (strictness * PRICE_OF_OFF[ways])[:, None] * _IS_OFF
    price += np.sqrt(strictness)[:, None] * per_degree * _PRICED
    return price / _worth_of_a_degree(coasting, needs.arrivals)[:, None]


def allowance(
    depths: Floats, ramps: Floats, coasting: Floats, needs: Needs, price: Floats
) -> Allowance:
    """`ramps`, [zone, depth, step], are the recoveries from `depths`."""
    zones, arrivals = np.arange(len(ramps)), needs.arrivals
    regained = np.maximum(depths[:, None] - ramps, 0)
    short = np.maximum(ramps + (1 - RECOVERY_COUNTED_ON) * regained, 0)
    found = np.minimum(short + needs.more_wanted[:, None], _PRICED[-1])
    cost = price.take(_position(found) + (zones * len(_PRICED))[:, None, None])
    stays_empty = 1 - arrivals
    still_empty = stays_empty.cumprod(axis=1)
    reached = (still_empty / stays_empty)[:, None]
    gain = (reached * (short - arrivals[:, None] * cost)).cumsum(axis=2)
    is_best = (_best_so_far(gain) - gain <= 1e-3).all(axis=2)

    # A depth that pays is no use if the room would get only as far as one that does not.
    reach = np.minimum(depths.searchsorted(coasting[:, :REACH_BINS].max(axis=1)), len(depths) - 1)
    is_best &= is_best[zones, reach, None] | (np.arange(len(depths)) < reach[:, None])

    is_late = short > short[:, :1] + READY_C
    is_ready = ~(is_late & (still_empty < 1 - LIKELY)[:, None]).any(axis=2)
    # Weak plant must not dig a hole over a weekend that it cannot climb out of by Monday.
    is_ready &= (short <= READY_C).any(axis=2)
    deepest = ((is_best & is_ready) * np.arange(len(depths))).max(axis=1)

    gain_by_step = depths - arrivals[..., None] * price[:, None, _position(depths)]
    by_step = depths[gain_by_step.argmax(axis=2)]
    return Allowance(depths[deepest], by_step, (short[zones, deepest] > 0).sum(axis=1))


def _best_so_far(gain: Floats) -> Floats:
    """`np.maximum.accumulate` over the depths, which it would walk one number at a time."""
    best = gain.copy()
    for shallower, deeper in pairwise(best.transpose(1, 0, 2)):
        np.maximum(shallower, deeper, out=deeper)
    return best


def _worth_of_a_degree(coasting: Floats, arrivals: Floats) -> Floats:
    """More than 1 where sun or evening will soon bring the room back, unless someone comes first.

    What the plant has been spared until then is never made up.
    """
    is_returning = coasting < np.maximum.accumulate(coasting, axis=1) - 0.05
    turns_at = is_returning.argmax(axis=1)
    still_empty = (1 - arrivals).cumprod(axis=1)[np.arange(len(arrivals)), turns_at]
    share = is_returning.mean(axis=1, dtype=np.float32) * (turns_at <= REACH_BINS)
    worth: Floats = 1 + WORTH_OF_FREE_RECOVERY * still_empty * share
    return worth


def _position(degrees: Floats) -> Ints:
    return (degrees * _PRICED_PER_DEGREE + 0.5).astype(np.int64)
