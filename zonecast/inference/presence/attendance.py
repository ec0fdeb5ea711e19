"""Since when each zone is known to be empty, which releases a booking that nobody attends."""

import numpy as np

from zonecast.bins import Flags
from zonecast.inference.calendar import Calendar
from zonecast.inference.periods import FOR_EVER


class Attendance:
    """It is not stored: after a gap, nothing says that nobody came."""

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar, self._last_bin = calendar, 0
        self.empty_since = np.full(zone_count, FOR_EVER, np.int64)
        """A local bin."""

    def observe(self, bin_number: int, is_surely_empty: Flags) -> None:
        if bin_number != self._last_bin + 1:
            self.empty_since[:] = FOR_EVER
        self._last_bin = bin_number
        since = np.minimum(self.empty_since, self._calendar.local_bin(bin_number))
        self.empty_since = np.where(is_surely_empty, since, FOR_EVER)
