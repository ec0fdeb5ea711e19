"""How fast each zone warms up and cools down after a setback, from its own recoveries."""

import numpy as np

from zonecast.bins import Flags, Floats, Ints, unknown
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.signals import SETPOINTS, Mode, Signal
from zonecast.timebase import BINS_PER_HOUR

DEFAULT_RATE = 0.7
"""°C per hour. Slow, so that a zone with no record is restored early rather than late."""
SLOWEST_RATE = 0.1
KEPT = 10
ENOUGH = 3

# A recovery starts when a setpoint step leaves the room short, and ends when the room is near it.
MIN_STEP = 0.95
MIN_SHORTFALL = 0.8
NEAR = 0.3
MAX_BINS = 8 * BINS_PER_HOUR
MIN_UNFINISHED_BINS = BINS_PER_HOUR

_TOWARDS_COMFORT = np.array([1, -1], np.float32)
_OWN_MODE = np.array([Mode.HEAT, Mode.COOL], np.float32)


class Recovery(ZoneState):
    """Arrays are [zone, direction]. Cooling is negated, so that every recovery is a rise."""

    last_bin: int = stored("last_bin")
    setpoint: Floats = stored("setpoint")
    room: Floats = stored("room")
    start_room: Floats = stored("start_room")
    """NaN unless a recovery is under way."""
    start_bin: Ints = stored("start_bin")
    recent_rates: Floats = stored("recent_rates")
    count: Ints = stored("count")

    def __init__(self, zone_count: int) -> None:
        self.last_bin = -1
        self.setpoint = unknown(zone_count, 2)
        self.room = unknown(zone_count, 2)
        self.start_room = unknown(zone_count, 2)
        self.start_bin = np.zeros((zone_count, 2), np.int64)
        self.recent_rates = unknown(zone_count, 2, KEPT)
        self.count = np.zeros((zone_count, 2), np.int64)

    @property
    def learned(self) -> Flags:
        return self.count >= ENOUGH

    @property
    def rates(self) -> Floats:
        """°C per hour, warm-up and cool-down: the median of the last ten recoveries."""
        kept = np.minimum(self.count, KEPT)
        middle = np.stack([(kept - 1) // 2, kept // 2], axis=-1)
        median = np.take_along_axis(np.sort(self.recent_rates), middle, axis=-1).mean(axis=-1)
        return np.where(self.learned, median, np.float32(DEFAULT_RATE))

    def observe(self, bin_number: int, values: Floats) -> None:
        """Take a closed bin, [zone, signal], with the setpoints that were really in force."""
        setpoint = values[:, SETPOINTS] * _TOWARDS_COMFORT
        room = values[:, Signal.TEMPERATURE, None] * _TOWARDS_COMFORT
        shortfall = setpoint - room
        rise = setpoint - self.setpoint
        mode = values[:, Signal.MODE, None]
        working = (mode == _OWN_MODE) | (mode == Mode.AUTO) | np.isnan(mode)
        airing = values[:, Signal.WINDOW_OPEN, None] > 0
        clear = working & ~airing & ~np.isnan(shortfall) & (bin_number == self.last_bin + 1)

        under_way = ~np.isnan(self.start_room)
        if under_way.any():
            # An unfinished recovery counts up to its last clear bin: leaving it out would keep
            # only the quick ones.
            cut_short = ~clear | (rise < -NEAR) | (bin_number - self.start_bin > MAX_BINS)
            self._end(under_way & cut_short, self.last_bin, self.room, MIN_UNFINISHED_BINS)
            self._end(under_way & ~cut_short & (shortfall <= NEAR), bin_number, room, 1)

        starts = clear & (rise >= MIN_STEP) & (shortfall >= MIN_SHORTFALL)
        starts &= np.isnan(self.start_room)
        self.start_room[starts] = room[starts]
        self.start_bin[starts] = bin_number
        self.last_bin, self.setpoint, self.room = bin_number, setpoint, room

    def _end(self, ending: Flags, end_bin: int, room: Floats, min_bins: int) -> None:
        if not ending.any():
            return
        bins = end_bin - self.start_bin
        at = np.nonzero(ending & (bins >= min_bins))
        rate = (room[at] - self.start_room[at]) * BINS_PER_HOUR / bins[at]
        self.recent_rates[(*at, self.count[at] % KEPT)] = np.maximum(rate, SLOWEST_RATE)
        self.count[at] += 1
        self.start_room[ending] = np.nan
