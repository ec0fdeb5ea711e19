"""How fast each zone warms up and cools down after a setback, from its own recoveries."""

import numpy as np

from zonecast.bins import Flags, Floats, Ints, unknown
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT, mode_allows
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import BINS_PER_HOUR

DEFAULT_RATE = 0.7
"""°C per hour. Slow, so that a zone with no record is restored early rather than late."""
SLOWEST_RATE = 0.1
RATES_KEPT = 10
MIN_RECOVERIES = 3

# A recovery starts when a setpoint step leaves the room short, and ends when the room is near it.
MIN_STEP_C = 0.95
MIN_SHORTFALL_C = 0.8
NEAR_C = 0.3
MAX_BINS = 8 * BINS_PER_HOUR
MIN_UNFINISHED_BINS = BINS_PER_HOUR


class Recovery(ZoneState):
    """Each zone's last rates of recovery, and the recovery that is under way.

    Arrays are [zone, direction]. Cooling is negated, so that every recovery is a rise.
    """

    last_bin: int = stored("last_bin")
    setpoint: Floats = stored("setpoint")
    room: Floats = stored("room")
    start_room: Floats = stored("start_room")
    """The room's temperature when the recovery began, where one is `under_way`."""
    start_bin: Ints = stored("start_bin")
    recent_rates: Floats = stored("recent_rates")
    count: Ints = stored("count")

    def __init__(self, zone_count: int) -> None:
        self.last_bin = -1
        self.setpoint = unknown(zone_count, 2)
        self.room = unknown(zone_count, 2)
        self.start_room = unknown(zone_count, 2)
        self.start_bin = np.zeros((zone_count, 2), np.int64)
        self.recent_rates = unknown(zone_count, 2, RATES_KEPT)
        self.count = np.zeros((zone_count, 2), np.int64)

    @property
    def under_way(self) -> Flags:
        return ~np.isnan(self.start_room)

    @property
    def learned(self) -> Flags:
        return self.count >= MIN_RECOVERIES

    @property
    def rates(self) -> Floats:
        """°C per hour, warm-up and cool-down: the median of the last ten recoveries."""
        kept = np.minimum(self.count, RATES_KEPT)
        middle = np.stack([(kept - 1) // 2, kept // 2], axis=-1)
        median = np.take_along_axis(np.sort(self.recent_rates), middle, axis=-1).mean(axis=-1)
        return np.where(self.learned, median, np.float32(DEFAULT_RATE))

    def observe(self, bin_number: int, values: Floats) -> None:
        """Take a closed bin, [zone, signal], with the setpoints that were really in force."""
        setpoint = values[:, SETPOINTS] * TOWARDS_COMFORT
        room = values[:, Signal.TEMPERATURE, None] * TOWARDS_COMFORT
        shortfall = setpoint - room
        rise = setpoint - self.setpoint
        working = mode_allows(values[:, Signal.MODE])
        window_open = values[:, Signal.WINDOW_OPEN, None] > 0
        unbroken = bin_number == self.last_bin + 1
        measurable = working & ~window_open & ~np.isnan(shortfall) & unbroken

        under_way = self.under_way
        if under_way.any():
            # An unfinished recovery counts up to its last measurable bin: leaving it out would
            # keep only the quick ones.
            cut_short = ~measurable | (rise < -NEAR_C) | (bin_number - self.start_bin > MAX_BINS)
            self._end(under_way & cut_short, self.last_bin, self.room, MIN_UNFINISHED_BINS)
            self._end(under_way & ~cut_short & (shortfall <= NEAR_C), bin_number, room, 1)

        starts = measurable & (rise >= MIN_STEP_C) & (shortfall >= MIN_SHORTFALL_C)
        starts &= ~self.under_way
        self.start_room[starts] = room[starts]
        self.start_bin[starts] = bin_number
        self.last_bin, self.setpoint, self.room = bin_number, setpoint, room

    def _end(self, ending: Flags, end_bin: int, room: Floats, min_bins: int) -> None:
        if not ending.any():
            return
        bins = end_bin - self.start_bin
        at = np.nonzero(ending & (bins >= min_bins))
        rate = (room[at] - self.start_room[at]) * BINS_PER_HOUR / bins[at]
        self.recent_rates[(*at, self.count[at] % RATES_KEPT)] = np.maximum(rate, SLOWEST_RATE)
        self.count[at] += 1
        self.start_room[ending] = np.nan
