"""The room's equation: a rate of warming that is a weighted sum of terms, and where it leads.

The room exchanges heat with outdoors and with its fabric, which is taken to be the room's own
temperature, smoothed. Rates are °C an hour.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

BIN_HOURS = 1 / BINS_PER_HOUR
FABRIC_FOLLOWS = BIN_HOURS / 6
"""The share of its gap to the room that the fabric closes in a bin."""
START_UP_FADES = 0.7
"""What is left, a bin later, of the difference that plant which has just started makes."""


class Term(IntEnum):
    """What moves a room's temperature. The members' names are stored, and their numbers are not."""

    OUTDOORS = 0
    FABRIC = 1
    STEADY_GAIN = 2
    DAYLIGHT = 3
    PEOPLE = 4
    HEATING = 5
    COOLING = 6
    HEATING_START = 7
    """Negative for a radiator that must first warm up, and positive for blown air."""
    COOLING_START = 8


POWER = slice(Term.HEATING, Term.COOLING + 1)
START_UP = slice(Term.HEATING_START, Term.COOLING_START + 1)

DAYLIGHT = np.sin((np.arange(BINS_PER_DAY) / BINS_PER_HOUR - 7) * np.pi / 12).clip(0, dtype="f")
"""[slot]: from 07:00 to 19:00, with its height at 13:00."""


def memory_of(weights: Floats, steps: int) -> Floats:
    """[zone, step]: what is left, so many bins later, of a degree added to the room's air."""
    to_fabric = weights[:, Term.FABRIC, None] * BIN_HOURS
    air_keeps = 1 - weights[:, Term.OUTDOORS, None] * BIN_HOURS - to_fabric
    fabric_keeps = 1 - FABRIC_FOLLOWS
    # Two temperatures decay at two rates, which are the eigenvalues of one bin's step.
    middle, half_gap = (air_keeps + fabric_keeps) / 2, (air_keeps - fabric_keeps) / 2
    spread = np.sqrt(half_gap**2 + to_fabric * FABRIC_FOLLOWS)
    slow_share = (1 + half_gap / spread) / 2
    later = np.arange(steps, dtype=np.float32)
    left = slow_share * (middle + spread) ** later + (1 - slow_share) * (middle - spread) ** later
    return np.asarray(left, np.float32)


def response(memory: Floats, rates: NDArray[np.floating]) -> Floats:
    """[zone, case, step]: the °C that rates, [zone, case, step], have added by each step's end."""
    steps = memory.shape[1]
    spectrum = np.fft.rfft(memory, 2 * steps)[:, None] * np.fft.rfft(rates, 2 * steps)
    return np.asarray(np.fft.irfft(spectrum)[..., :steps] * BIN_HOURS, np.float32)
