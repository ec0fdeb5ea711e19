"""Which setpoint a thermostat works to, when its mode does not say and one of them lies idle."""

import numpy as np

from zonecast.bins import ClosedBin, Flags, Floats
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.signals import SETPOINT_COLUMNS, Mode, Signal
from zonecast.timebase import BINS_PER_DAY

HELD_WITHIN_C = 0.5
"""A room this near a setpoint is probably being held there."""
PACE_IF_HELD, PACE_OTHERWISE = 0.06, 0.001
"""The share by which one bin's temperature moves a leaning. The first turns it in three hours."""
_FADE = 0.5 ** (1 / BINS_PER_DAY)
_MORE_THAN_ONCE = 1.5
_HEAT, _COOL, _AUTO = np.array([Mode.HEAT, Mode.COOL, Mode.AUTO], np.float32)


class WorkingMode(ZoneState):
    """No thermostat both heats to 24 °C and cools to 20 °C, so crossed setpoints show an idle one.

    A mode of "heat" or "cool" says which. Otherwise the plant's running does, or the room.
    """

    leaning: Floats = stored("leaning")
    """From 1, for heating, to -1, for cooling."""
    crossed_bins: Floats = stored("crossed_bins")
    """A fading count, since a programme may cross the idle setpoint for only part of the day."""

    def __init__(self, zone_count: int) -> None:
        self.leaning, self.crossed_bins = (np.zeros(zone_count, np.float32) for _ in range(2))

    @property
    def has_idle_setpoints(self) -> bool:
        """Whether crossed setpoints have lately shown one, in any zone."""
        return bool((self.crossed_bins > _MORE_THAN_ONCE).any())

    def observe(self, closed: ClosedBin, mode: Floats) -> None:
        """`mode` is the last that each zone reported."""
        values = closed.values.T
        heat, cool = values[Signal.HEAT_SETPOINT], values[Signal.COOL_SETPOINT]
        stated = _stated_side(mode)
        is_crossed = (heat > cool) & (stated == 0)
        self.crossed_bins = (self.crossed_bins * _FADE + is_crossed) * (stated == 0)
        if is_crossed.any():
            room, outdoors = values[Signal.TEMPERATURE], values[Signal.OUTDOOR_TEMPERATURE]
            side = np.sign(np.where(np.isnan(room), heat - outdoors, 2 * room - heat - cool))
            is_held = np.fmin(abs(room - heat), abs(room - cool)) <= HELD_WITHIN_C
            pace = np.where(is_held | np.isnan(room), PACE_IF_HELD, PACE_OTHERWISE)
            # A room that is set back may drift to anywhere.
            tells = is_crossed & ~np.isnan(side) & np.isnan(closed.applied).all(axis=1)
            self.leaning += np.where(tells, pace * (side - self.leaning), 0)
        running = (values[Signal.HEATING] > 0).astype(np.int8) - (values[Signal.COOLING] > 0)
        np.copyto(self.leaning, running, where=running != 0)
        np.copyto(self.leaning, stated, where=stated != 0)

    def of(self, mode: Floats, own: Floats) -> Floats:
        """[zone]: "heat" or "cool" wherever a setpoint is known to be idle, and otherwise `mode`.

        A thermostat that is off gets the side that it would work on.
        """
        has_idle: Flags = (own[:, 0] > own[:, 1]) | (self.crossed_bins > _MORE_THAN_ONCE)
        if not has_idle.any():
            return mode
        side = np.where(self.leaning < 0, _COOL, _HEAT)
        return np.where(has_idle & (_stated_side(mode) == 0), side, mode)

    def stated_in(self, closed: ClosedBin, mode: Floats) -> ClosedBin:
        """The bin with the mode that each thermostat works in, for whatever judges its room."""
        values = closed.values.copy()
        either_way = np.isnan(mode) | (mode == _AUTO)
        values[:, Signal.MODE] = np.where(
            either_way, self.of(mode, values[:, SETPOINT_COLUMNS]), mode
        )
        return ClosedBin(closed.number, values, closed.applied, closed.advised)


def _stated_side(mode: Floats) -> Floats:
    side: Floats = (mode == _HEAT).astype(np.float32) - (mode == _COOL)
    return side
