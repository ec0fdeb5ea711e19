"""How deep a room may be now: energy saved against the discomfort that an arrival may meet.

Both are counted in degree-bins, the saving of one degree of setback for one bin. Each depth is
tried as the start of a recovery at full power. It is allowed if, however far ahead one looks,
that recovery gains at least as much as the one from any shallower depth.
"""

from typing import NamedTuple

import numpy as np

from zonecast.bins import Floats, Ints
from zonecast.inference.forecast.comfort import OFF_C

DEPTH_STEP_C = 0.5
FIRST_ARRIVAL_FADES = 0.45
"""Further ahead, more of the chance of occupancy is of people who came in an earlier step."""
ARRIVAL_PER_RISE = 0.8
SUREST = 0.95

PRICE_OF_OFF = 35
"""Of an arrival that finds the room off."""
OFF_BLUR_C = 0.12
"""The room's temperature is not foreseen more closely than this."""
PRICE_PER_DEGREE, PRICE_PER_DEGREE_SQUARED = 2.8, 2.7
"""Of each degree that an arrival finds missing, and of the wait until it is made up."""
USUAL_RATE = 1.5
"""°C an hour. In a room that recovers more slowly, that wait is longer."""
LIKELY, READY_C = 0.5, 0.5
"""Whatever it saves, the room is this near to comfort by the time that someone has likely come."""

_PRICED_PER_DEGREE = 10
_PRICED = np.arange(12 * _PRICED_PER_DEGREE + 1, dtype=np.float32) / _PRICED_PER_DEGREE
_IS_OFF = (_PRICED > 0) / (1 + np.exp((OFF_C + 0.05 - _PRICED) / OFF_BLUR_C))


class Allowance(NamedTuple):
    """What the hours ahead allow each zone, in °C."""

    now: Floats
    """The deepest that the room may be at the end of the coming bin."""
    by_step: Floats
    """[zone, step]: the depth that would suit each step, if the room could change at once."""
    recovery_bins: Ints
    """From `now` to the own setpoint."""


def arrival_chances(p_occupied: Floats) -> Floats:
    """[zone, step]: the chance that someone comes in a step, if nobody has come before it."""
    before = np.zeros_like(p_occupied)
    before[:, 1:] = p_occupied[:, :-1]
    fading = np.arange(1, p_occupied.shape[1] + 1, dtype=np.float32) ** -FIRST_ARRIVAL_FADES
    rise = (p_occupied - before) / np.maximum(1 - before, 1 - SUREST)
    chances: Floats = np.maximum(p_occupied * fading, ARRIVAL_PER_RISE * rise)
    return chances.clip(0, SUREST)


def prices(strictness: Floats, rate: Floats) -> Floats:
    """[zone, tenth of a degree]: the price of an arrival that finds the room so far short."""
    wait = PRICE_PER_DEGREE_SQUARED * np.sqrt(USUAL_RATE / rate)[:, None] * _PRICED**2
    price: Floats = PRICE_OF_OFF * _IS_OFF + PRICE_PER_DEGREE * _PRICED + wait
    return strictness[:, None] * price


def allowance(
    depths: Floats, ramps: Floats, arrivals: Floats, more_wanted: Floats, price: Floats
) -> Allowance:
    """`ramps`, [zone, depth, step], starts at `depths`. The next two are [zone, step].

    `arrivals` is the chance of one at each step's end, and `more_wanted` is how much more comfort
    than now the occupant's setpoint will ask for by then.
    """
    zones = np.arange(len(ramps))
    short = np.maximum(ramps, 0)
    found = np.minimum(short + more_wanted[:, None], _PRICED[-1])
    priced = (found * _PRICED_PER_DEGREE + 0.5).astype(np.int32)
    cost = price.take(priced + (zones * len(_PRICED))[:, None, None])
    still_empty = np.cumprod(1 - arrivals, axis=1)
    reached = (still_empty / (1 - arrivals))[:, None]
    gain = np.cumsum(reached * (short - arrivals[:, None] * cost), axis=2)
    is_best = (gain >= np.maximum.accumulate(gain, axis=1) - 1e-3).all(axis=2)

    is_late = short > np.maximum(short[:, :1], 0) + READY_C
    is_ready = ~(is_late & (still_empty < 1 - LIKELY)[:, None]).any(axis=2)
    deepest = ((is_best & is_ready) * np.arange(len(depths))).max(axis=1)

    at_depths = price[:, None, (depths * _PRICED_PER_DEGREE).astype(int)]
    suits = depths[(depths - arrivals[..., None] * at_depths).argmax(axis=2)]
    return Allowance(depths[deepest], suits, (short[zones, deepest] > 0).sum(axis=1))
