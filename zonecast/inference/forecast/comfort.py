"""How far a room is from what its occupant chose. Arrays end in [direction]: heating, cooling."""

import numpy as np

from zonecast.bins import Flags, Floats
from zonecast.signals import SETPOINT_COLUMNS, Mode, Signal

OFF_C = 1.0
"""An arrival that finds the room further than this outside the own setpoints finds it off."""

TOWARDS_COMFORT = np.array([1, -1], np.float32)
"""By direction: the sign of a change of temperature that heating or cooling brings."""
_OWN_MODE = np.array([[Mode.HEAT], [Mode.COOL]], np.float32)
_EITHER_WAY = Mode.AUTO.value  # numpy is slow to take in an enum


def mode_allows(mode: Floats) -> Flags:
    """[zone, direction]: whether a zone may heat, and may cool. An unknown mode allows both."""
    either_way = np.isnan(mode) | (mode == _EITHER_WAY)
    allowed: Flags = (either_way | (mode == _OWN_MODE)).T
    return allowed


def shortfall(values: Floats) -> Floats:
    """[zone]: the °C by which a closed bin's room missed the own setpoints that were in use.

    It is negative inside them, and unknown with no thermometer or no setpoint in use. What an
    arrival found is the shortfall of its own bin.
    """
    short_by = (values[:, SETPOINT_COLUMNS] - values[:, Signal.TEMPERATURE, None]) * TOWARDS_COMFORT
    worst: Floats = np.fmax(*np.where(mode_allows(values[:, Signal.MODE]), short_by, np.nan).T)
    return worst


def is_off(short_by: Floats) -> Flags:
    """Judged to a tenth of a degree, which is as much as thermometers tell."""
    return short_by.round(1) > OFF_C
