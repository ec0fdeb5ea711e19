"""What counts as a person, and what counts as nobody. Unknown is never empty."""

from dataclasses import replace
from math import isnan, nan
from typing import Any

import numpy as np

from zonecast.bins import Flags, Floats, Table
from zonecast.signals import PRESENCE, Signal
from zonecast.timebase import BIN_S

MOTION_HOLD = 2
"""Bins after the one with motion that count as occupied: 30 minutes."""

UNSEEN_S = 60
"""How much of a bin may go unwatched before "nobody came" becomes "unknown"."""

LONGEST_BLIND_SPELL_S = BIN_S
"""A presence state outlasts a restart or a lost link no longer than this."""

SAME_SETPOINT_C = 0.2


def is_turn(before: Any, after: Any) -> Any:
    """Whether a dial has moved. It takes setpoints or arrays of them, and unknown is no move."""
    return abs(after - before) > SAME_SETPOINT_C


def was_watched(known_s: Any) -> Any:
    """Whether a sensor was heard for enough of a bin, or of each bin, to call it empty."""
    return known_s >= BIN_S - UNSEEN_S


def shows_someone(signal: Signal, value: float) -> bool:
    return value == 1 and signal in PRESENCE


def survives_gap(signal: Signal, value: float) -> bool:
    """Whether a value still holds once a device that could not be heard is back.

    A presence state may have changed unreported. Idle motion holds, since motion is reported anew.
    """
    return signal not in PRESENCE or (signal is Signal.MOTION and value == 0)


def of_all_sensors(values: list[float]) -> float:
    """A zone's presence. The sensor that is unknown may be the one that would have seen someone."""
    if 1 in values:
        return 1.0
    return nan if not values or isnan(sum(values)) else 0.0


def end_of_hold(motion_bin: Any) -> Any:
    """The first bin that motion in this one, or in each of these, no longer holds occupied."""
    return motion_bin + MOTION_HOLD + 1


def may_have_missed_motion(since_outage_s: float) -> bool:
    """Whether motion at the end of an outage would still hold a zone occupied."""
    return since_outage_s < MOTION_HOLD * BIN_S


def occupancy(values: Floats, is_held: Flags, has_state: Flags) -> Floats:
    """Occupancy in closed bins, [..., signal]. Stillness stands in for no silent presence state."""
    sensed = np.where(has_state, values[..., Signal.OCCUPIED], values[..., Signal.MOTION])
    return np.where(is_held, np.float32(1), sensed)


def with_presence(table: Table) -> Table:
    """Return the table with held motion counted in `OCCUPIED`, as forecasting methods get it."""
    motion = table.values[..., Signal.MOTION]
    if np.isnan(motion).all():
        return table
    rows = np.arange(len(motion), dtype=np.int32)[:, None]
    held_until = np.maximum.accumulate(np.where(motion > 0, end_of_hold(rows), 0))
    has_state = np.logical_or.accumulate(~np.isnan(table.values[..., Signal.OCCUPIED]))
    values = table.values.copy()
    values[..., Signal.OCCUPIED] = occupancy(table.values, rows < held_until, has_state)
    return replace(table, values=values)
