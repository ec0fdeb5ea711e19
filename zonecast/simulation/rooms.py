"""A simple room: air and a slow mass that lose heat outdoors, under a thermostat.

Heat is counted in the degrees by which it would warm the air, so a room needs no size.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from zonecast.bins import Floats
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR, STEPS

USUAL_SETPOINTS = np.array([21, 25], np.float32)
USUAL_LOSS, USUAL_COUPLING = 0.08, 0.5
MASS_LAG_HOURS = 10
"""How long the walls and floor take to follow the air."""
STANDING_GAIN_C, PEOPLE_GAIN_C = 2, 6
"""How far above outdoors equipment would keep an unheated room, and what people would add."""
OVERSIZE = 1.5
"""Plant that is not measured has this many times the power that the worst weather needs."""
LEAST_USUAL_PLANT = 1
"""In a heavy room it has more, if that is needed to move the air by this much in an hour."""
_LEAST_DESIGN_C = np.array([25, 15], np.float32)
_WARMEST_SLOT = 15 * BINS_PER_HOUR


@dataclass(frozen=True, slots=True)
class RoomPhysics:
    """What each zone's room is made of. Arrays start with the zone, and rates are by the hour."""

    loss: Floats
    """The share of its lead over outdoors that the air loses."""
    coupling: Floats
    """The share of its lead over the mass that the air loses."""
    plant: Floats
    """[zone, direction]: the degrees that full power adds to the air, or takes from it."""

    @classmethod
    def with_usual_plant(cls, loss: Floats, coupling: Floats, outdoor: Floats) -> Self:
        """Size the plant for this weather."""
        plant = np.maximum(OVERSIZE * design_load(loss, outdoor), np.float32(LEAST_USUAL_PLANT))
        return cls(loss, coupling, plant)

    @property
    def time_constant_hours(self) -> Floats:
        """In which an unheated room, with its mass, loses about two thirds of its warmth."""
        return (1 + self.coupling * MASS_LAG_HOURS) / self.loss


def design_load(loss: Floats, outdoor: Floats) -> Floats:
    """[zone, direction]: the power that holds the usual setpoints in the worst of this weather."""
    worst = np.percentile(outdoor, [0.5, 99.5]) + np.array([0, STANDING_GAIN_C + PEOPLE_GAIN_C])
    across = np.maximum((USUAL_SETPOINTS - worst) * TOWARDS_COMFORT, _LEAST_DESIGN_C)
    return np.asarray(loss[:, None] * across, np.float32)


def unheated_level(outdoor: Floats | float, occupied: Floats | float) -> Floats:
    """Where a room would settle with its plant off."""
    return np.asarray(outdoor + STANDING_GAIN_C + PEOPLE_GAIN_C * occupied, np.float32)


def daily_swing(slots: np.typing.ArrayLike) -> np.typing.NDArray[np.float64]:
    """For local slots: from -1 at a day's coldest to 1 at its warmest."""
    return np.asarray(np.cos(2 * np.pi * (np.asarray(slots) - _WARMEST_SLOT) / BINS_PER_DAY))


def steady_weather(slots: np.typing.ArrayLike, mean_c: float, swing_c: float) -> Floats:
    """The outdoor temperature in these local slots of days that are all alike."""
    return np.asarray(mean_c + swing_c * daily_swing(slots), np.float32)


@dataclass(frozen=True, slots=True)
class RoomBin:
    """What rooms did in one bin."""

    temperature: Floats
    """The air's mean."""
    running: Floats
    """[..., direction]: the share of full power."""
    energy: Floats
    """Heating plus cooling. One unit holds a room a degree from outdoors for an hour.

    Heat that the air and the mass have given up counts as used until it is put back, or a period
    that ends with cold walls would seem to have saved it.
    """


class Rooms:
    """Simulated rooms. Arrays are [copy, zone], so that rival controllers share each step.

    The first copy is the one that the others are measured against.
    """

    def __init__(self, physics: RoomPhysics, start_c: Floats, copies: int = 1) -> None:
        self.air: Floats = np.tile(start_c.astype(np.float32), (copies, 1))
        self.mass = self.air.copy()
        self._physics, self._owed = physics, np.zeros_like(self.air)
        self._loss, self._coupling = physics.loss / BINS_PER_HOUR, physics.coupling / BINS_PER_HOUR
        self._plant = physics.plant / BINS_PER_HOUR
        self._responses = self._unit_responses()

    def step(self, setpoints: Floats, outdoor: Floats | float, occupied: Floats) -> RoomBin:
        """Hold `setpoints`, [copy, zone, target], for one bin. NaN leaves that plant off."""
        before = self.air
        free, self.mass = self._drift(before, self.mass, unheated_level(outdoor, occupied))
        wanted = (setpoints - free[..., None]) * TOWARDS_COMFORT
        given = np.minimum(np.fmax(wanted, 0), self._plant)
        heat, cool = given[..., 0], given[..., 1]
        self.air = free + heat - cool
        stored = self.air + self._physics.coupling * MASS_LAG_HOURS * self.mass
        owed_before, self._owed = self._owed, np.abs(stored - stored[0])
        energy = (heat + cool + self._owed - owed_before) / self._physics.loss
        return RoomBin((before + self.air) / 2, np.divide(given, self._plant), energy)

    def reach(self, bins: np.typing.ArrayLike, outdoor: Floats) -> Floats:
        """[copy, zone, direction]: empty rooms' air after each zone's `bins` at full power."""
        zones = np.arange(len(self._loss))
        from_air, from_mass, from_level = self._responses[np.minimum(bins, STEPS), :, zones].T
        lift = self._plant / self._loss[:, None] * TOWARDS_COMFORT
        level = unheated_level(outdoor, 0)[:, None] + lift
        coasting = from_air * self.air + from_mass * self.mass
        reached: Floats = coasting[..., None] + from_level[:, None] * level
        return reached

    def _drift(self, air: Floats, mass: Floats, level: Floats) -> tuple[Floats, Floats]:
        lead = air - mass
        return (
            air + self._loss * (level - air) - self._coupling * lead,
            mass + lead / (MASS_LAG_HOURS * BINS_PER_HOUR),
        )

    def _unit_responses(self) -> Floats:
        """[bins, cause, zone]: what a degree of air, mass or level leaves in the air."""
        air, mass, level = np.eye(3, dtype=np.float32)[..., None] * np.ones_like(self._loss)
        responses = []
        for _ in range(STEPS + 1):
            responses.append(air)
            air, mass = self._drift(air, mass, level)
        return np.stack(responses)
