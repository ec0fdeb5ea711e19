"""What people have decided or programmed for a zone, and why it may get no advice."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats
from zonecast.config.control import ControlMode
from zonecast.inference.periods import Period, PeriodKind
from zonecast.inference.timetable import NOTHING_DECLARED, Timetable


class Caps(NamedTuple):
    """How far a setback may go."""

    setback_c: float
    lowest_c: float
    highest_c: float

    def setbacks(self, own_from: float, own_to: float) -> tuple[float, float]:
        """The deepest. A setback never asks for more heating or cooling than the occupant does."""
        return (
            min(own_from, max(own_from - self.setback_c, self.lowest_c)),
            max(own_to, min(own_to + self.setback_c, self.highest_c)),
        )

    def within(self, setback_c: float, lowest_c: float, highest_c: float) -> "Caps":
        """The stricter of each cap and another, which counts for nothing if it is unknown."""
        return Caps(
            min(self.setback_c, setback_c),
            max(self.lowest_c, lowest_c),
            min(self.highest_c, highest_c),
        )


DEFAULT_CAPS, DEFAULT_SLEEPER_CAPS = Caps(5, 16, 30), Caps(3, 18, 28)


@dataclass(frozen=True, slots=True)
class ZoneRules:
    """What is in force for one zone, from all who declare something."""

    conflict_limit: float = 0.02
    arrival_limit: float = 0.15
    nobody_sleeps: bool = False
    paused: bool = False
    timetable: Timetable = NOTHING_DECLARED
    discomfort_limit: float = 0.05
    caps: Caps = DEFAULT_CAPS
    sleeper_caps: Caps = DEFAULT_SLEEPER_CAPS
    """In place of `caps` where someone sleeps or may, unless the zone is declared vacant."""
    severe_cold_c: float = -15
    open_window_setback: bool = False
    control: ControlMode = ControlMode.OFF

    @property
    def periods(self) -> tuple[Period, ...]:
        return self.timetable.periods

    def between(self, kind: PeriodKind, first: int, end: int) -> list[Period]:
        """Each time that a period or a booking happens in these local bins, whole."""
        return self.timetable.between(kind, first, end)


class KnownProgramme(NamedTuple):
    """What closed bins have shown of one zone's setpoints, for judging a change between ticks."""

    programmed_until: NDArray[np.uint16]
    """[slot]"""
    most_asked: Floats
    """[target]"""


class Abstention(IntEnum):
    """Why a zone gets no forecast empty window."""

    NONE = 0
    NO_PRESENCE_SENSOR = 1
    LITTLE_HISTORY = 2
    SENSOR_SILENT = 3
    SENSOR_STUCK = 4
    PAUSED = 5
    CLOCK_IN_DOUBT = 6
    SETTINGS_UNHEARD = 7
