"""Alarms that closed bins raise. Each clears at a gentler level than the one that raises it."""

import numpy as np

from zonecast.bins import ClosedBin, Flags, Floats, Ints
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT, mode_allows
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.signals import SETPOINTS, Mode, Signal
from zonecast.timebase import BINS_PER_HOUR

BATTERY_LOW, BATTERY_REPLACED = 15, 25
PAST_LIMIT_C, BACK_NEAR_LIMIT_C = 2, 1
COLDEST_CHOICE_C, HOTTEST_CHOICE_C = 15, 31
SHORT_C, NEARLY_THERE_C = 1.5, 0.5

BINS_TO_RAISE = {
    "alarm_battery_low": 1,
    "alarm_too_cold": 1,
    "alarm_too_hot": 1,
    "alarm_window_open": 2,
    "alarm_setpoint_not_reached": 4 * BINS_PER_HOUR,
}
_NEEDED = np.array(list(BINS_TO_RAISE.values()))


class Alarms(ZoneState):
    """Which alarms each zone has raised. An unknown value neither raises nor clears one."""

    raised: Flags = stored("raised", tuple(BINS_TO_RAISE))
    bins_present: Ints = stored("run", tuple(BINS_TO_RAISE))
    """For how many bins in a row each cause has been present."""

    def __init__(self, zone_count: int) -> None:
        self.raised = np.zeros((zone_count, len(BINS_TO_RAISE)), np.bool_)
        self.bins_present = np.zeros((zone_count, len(BINS_TO_RAISE)), np.int64)

    def observe(self, closed: ClosedBin, limits: Floats) -> None:
        """`limits` is [zone, target]: `lowest_c` and `highest_c`."""
        conditions = _conditions(closed, limits)
        present, gone = np.stack([conditions[alarm] for alarm in BINS_TO_RAISE], axis=-1)
        self.bins_present = (self.bins_present + 1) * present
        self.raised = (self.raised & ~gone) | (self.bins_present >= _NEEDED)


def _conditions(closed: ClosedBin, limits: Floats) -> dict[str, tuple[Flags, Flags]]:
    """Where each alarm's cause is present, and where it is clearly gone."""
    values = closed.values.T
    room, battery, mode = values[Signal.TEMPERATURE], values[Signal.BATTERY], values[Signal.MODE]
    own = closed.values[:, SETPOINTS]
    short_by = (closed.in_force() - room[:, None]) * TOWARDS_COMFORT
    shortfall = np.fmax(*np.where(mode_allows(mode), short_by, 0).T)
    effort = np.fmax(values[Signal.HEATING], values[Signal.COOLING])
    running = np.where(np.isnan(effort), shortfall > NEARLY_THERE_C, effort > 0)
    window = values[Signal.WINDOW_OPEN]
    # A room that its occupant keeps cool or warm is no fault, within reason.
    lowest = np.fmin(limits[:, 0], closed.applied[:, 0])  # a vacancy's caps are wider
    highest = np.fmax(limits[:, 1], closed.applied[:, 1])
    too_cold = np.fmin(lowest, np.maximum(own[:, 0] + 1, COLDEST_CHOICE_C)) - room
    too_hot = room - np.fmax(highest, np.minimum(own[:, 1] - 1, HOTTEST_CHOICE_C))
    return {
        "alarm_battery_low": (battery <= BATTERY_LOW, battery >= BATTERY_REPLACED),
        "alarm_too_cold": (too_cold > PAST_LIMIT_C, too_cold <= BACK_NEAR_LIMIT_C),
        "alarm_too_hot": (too_hot > PAST_LIMIT_C, too_hot <= BACK_NEAR_LIMIT_C),
        "alarm_window_open": ((window > 0) & running, (window == 0) | (mode == Mode.OFF)),
        "alarm_setpoint_not_reached": (shortfall > SHORT_C, shortfall <= NEARLY_THERE_C),
    }
