"""How far short of its setpoint a room reads while its thermostat is content.

A valve beside a radiator and a sensor on the far wall seldom agree. Without this, such a room would
pass for one whose plant runs flat out and is too small.
"""

import numpy as np

from zonecast.bins import Flags, Floats, Ints, unknown
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

STEP_C, PROGRESS_C = 0.4, 0.15
SETTLED_AFTER = 3 * BINS_PER_HOUR
"""Since the setpoint rose, and since the room last made progress towards it."""
HELD_BETWEEN_C = (-0.5, 2.5)
"""Outside this, a room is floating, or its plant really is not keeping up."""
KNOWN_AFTER, MEAN_OVER = BINS_PER_HOUR, BINS_PER_DAY


class Offset(ZoneState):
    """Each zone's mean shortfall while it is in use and settled, as [zone, direction]."""

    mean: Floats = stored("mean")
    bins_seen: Ints = stored("bins_seen")
    setpoints: Floats = stored("setpoints")
    nearest: Floats = stored("nearest")
    settles_in: Ints = stored("settles_in")

    def __init__(self, zone_count: int) -> None:
        self.mean = np.zeros((zone_count, 2), np.float32)
        self.bins_seen, self.settles_in = np.zeros((2, zone_count, 2), np.int64)
        self.setpoints, self.nearest = unknown(2, zone_count, 2)

    @property
    def degrees(self) -> Floats:
        """Never negative: a room that reads past its setpoint cannot be told from a mild day."""
        return np.maximum(self.mean, 0)

    @property
    def may_mislead(self) -> Flags:
        """Where a room that is short of its setpoint may be so only by an unknown offset."""
        is_settled: Flags = self.settles_in == 0
        return is_settled & (self.bins_seen < KNOWN_AFTER)

    def observe(self, room: Floats, setpoints: Floats, is_in_use: Flags) -> None:
        """Empty hours do not count, since the plant may be off then."""
        short_by = (setpoints - room[:, None]) * TOWARDS_COMFORT
        is_moving = (setpoints - self.setpoints) * TOWARDS_COMFORT > STEP_C
        is_moving |= (self.settles_in > 0) & (short_by < self.nearest - PROGRESS_C)
        np.copyto(self.nearest, short_by, where=is_moving)
        self.settles_in = np.where(is_moving, SETTLED_AFTER, np.maximum(self.settles_in - 1, 0))
        self.setpoints = setpoints
        tells = (short_by > HELD_BETWEEN_C[0]) & (short_by < HELD_BETWEEN_C[1])
        tells &= (self.settles_in == 0) & is_in_use[:, None]
        if tells.any():
            self.bins_seen = np.minimum(self.bins_seen + tells, MEAN_OVER)
            self.mean[tells] += (short_by - self.mean)[tells] / self.bins_seen[tells]
