"""Alarms that closed bins raise. Each clears at a gentler level than the one that raises it."""

from operator import ge
from typing import NamedTuple

import numpy as np

from zonecast.bins import ClosedBin, Flags, Floats, Ints
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT, mode_allows
from zonecast.inference.forecast.policy.damp import DAMP
from zonecast.inference.publication import BATTERY_LOW, BATTERY_REPLACED
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.signals import SETPOINT_COLUMNS, Mode, Signal
from zonecast.timebase import BINS_PER_HOUR

PAST_LIMIT_C, BACK_NEAR_LIMIT_C = 2, 1
COLDEST_CHOICE_C, HOTTEST_CHOICE_C = 15, 31
SHORT_C, NEARLY_THERE_C = 1.5, 0.5

VERY_DAMP = 80
"""Relative humidity in %, at which mould grows on any surface."""
NEEDS_PLANT_C = np.array([8, 3], np.float32)
"""[direction]: with the outdoors this far beyond a setpoint, an open room needs its plant."""

BIN_ALARMS = (
    "alarm_battery_low",
    "alarm_too_cold",
    "alarm_too_hot",
    "alarm_window_open",
    "alarm_setpoint_not_reached",
    "alarm_damp",
)


class AlarmCause(NamedTuple):
    """Where an alarm's cause is present and where it is clearly gone, and how long it must last."""

    present: Flags
    gone: Flags
    bins_to_raise: int | Ints = 1


class Alarms(ZoneState):
    """Which alarms each zone has raised. An unknown value neither raises nor clears one."""

    raised: Flags = stored("raised", BIN_ALARMS)
    bins_present: Ints = stored("run", BIN_ALARMS)
    """For how many bins in a row each cause has been present."""

    def __init__(self, zone_count: int) -> None:
        self.raised = np.zeros((zone_count, len(BIN_ALARMS)), np.bool_)
        self.bins_present = np.zeros((zone_count, len(BIN_ALARMS)), np.int64)

    def observe(self, closed: ClosedBin, limits: Floats) -> None:
        """`limits` is [zone, target]: `lowest_c` and `highest_c`."""
        causes = alarm_causes(closed, limits)
        present, gone, needed = zip(*map(causes.__getitem__, BIN_ALARMS), strict=True)
        self.bins_present = (self.bins_present + 1) * np.array(present).T
        has_lasted = np.array(list(map(ge, self.bins_present.T, needed)))
        self.raised = (self.raised & ~np.array(gone).T) | has_lasted.T


def alarm_causes(closed: ClosedBin, limits: Floats) -> dict[str, AlarmCause]:
    """Rows are independent, so they may as well be those of many bins."""
    values = closed.values.T
    room, battery, mode = values[Signal.TEMPERATURE], values[Signal.BATTERY], values[Signal.MODE]
    own = closed.values[:, SETPOINT_COLUMNS]
    held, allowed = closed.in_force(), mode_allows(mode)
    short_by = (held - room[:, None]) * TOWARDS_COMFORT
    shortfall = np.fmax(*np.where(allowed, short_by, 0).T)
    effort = np.fmax(values[Signal.HEATING], values[Signal.COOLING])
    running = np.where(np.isnan(effort), shortfall > NEARLY_THERE_C, effort > 0)
    # Plant that keeps up shows in no temperature. An hour tells such waste from an airing.
    exposure = (held - values[Signal.OUTDOOR_TEMPERATURE, :, None]) * TOWARDS_COMFORT
    is_needed = np.where(np.isnan(exposure), short_by > -NEARLY_THERE_C, exposure > NEEDS_PLANT_C)
    may_run = np.isnan(effort) & np.logical_or(*(is_needed & allowed).T)
    window, humidity = values[Signal.WINDOW_OPEN], values[Signal.HUMIDITY]
    # A room that its occupant keeps cool or warm is no fault, within reason.
    lowest = np.fmin(limits[:, 0], closed.applied[:, 0])  # a vacancy's caps are wider
    highest = np.fmax(limits[:, 1], closed.applied[:, 1])
    too_cold = np.fmin(lowest, np.maximum(own[:, 0] + 1, COLDEST_CHOICE_C)) - room
    too_hot = room - np.fmax(highest, np.minimum(own[:, 1] - 1, HOTTEST_CHOICE_C))
    return {
        "alarm_battery_low": AlarmCause(battery <= BATTERY_LOW, battery >= BATTERY_REPLACED),
        "alarm_too_cold": AlarmCause(too_cold > PAST_LIMIT_C, too_cold <= BACK_NEAR_LIMIT_C),
        "alarm_too_hot": AlarmCause(too_hot > PAST_LIMIT_C, too_hot <= BACK_NEAR_LIMIT_C),
        "alarm_window_open": AlarmCause(
            (window > 0) & (running | may_run),
            (window == 0) | (mode == Mode.OFF.value),
            np.where(running, 2, BINS_PER_HOUR),
        ),
        "alarm_setpoint_not_reached": AlarmCause(
            shortfall > SHORT_C, shortfall <= NEARLY_THERE_C, 4 * BINS_PER_HOUR
        ),
        "alarm_damp": AlarmCause(humidity > VERY_DAMP, humidity <= DAMP, 6 * BINS_PER_HOUR),
    }
