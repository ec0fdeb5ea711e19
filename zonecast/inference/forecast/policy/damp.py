"""How far a setback may go before the room's air is damp."""

import numpy as np

from zonecast.bins import Floats
from zonecast.signals import Signal

DAMP = 70
"""Relative humidity in %. An outside wall is cooler, and nears the 80% at which mould grows."""
STEP_C = 0.5
# The Magnus formula for the pressure of saturated vapour over water.
_MAGNUS, _MAGNUS_C = 17.62, 243.12


def humidity_at(other_c: Floats, humidity: Floats, room_c: Floats) -> Floats:
    """The relative humidity of a room's air at another temperature."""
    moved: Floats = humidity * np.exp(_saturation(room_c) - _saturation(other_c))
    return moved.clip(max=100)


def _saturation(degrees: Floats) -> Floats:
    return np.asarray(_MAGNUS * degrees / (_MAGNUS_C + degrees))


def dry_range(values: Floats) -> Floats:
    """[zone, target]: the lowest and highest setbacks for a closed bin's air; NaN if unknown.

    Cooler air is nearer to saturation with the same water in it. Warmer air is not, but cooling
    is what dries a humid room, so one that is damp already gets no cooling setback.
    """
    humidity = values[:, Signal.HUMIDITY]
    room = values[:, Signal.TEMPERATURE]
    room = np.where(np.isnan(room), values[:, Signal.HEAT_SETPOINT], room)
    exponent = _saturation(room) + np.log(np.maximum(humidity, 1) / DAMP)
    lowest = np.ceil(_MAGNUS_C * exponent / (_MAGNUS - exponent) / STEP_C) * STEP_C
    highest = np.where(humidity > DAMP, -np.inf, np.nan)
    return np.array([lowest, highest], np.float32).T
