"""The timers that zonecast has to beat: a plain one, and one with a presence sensor."""

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.calendar import SATURDAY, Span
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT
from zonecast.timebase import BINS_PER_HOUR, STEPS

TIMETABLES = (
    "weekdays 07:00-19:00",
    "every day 07:00-23:00",
    "always, except weekdays 09:00-17:00",
)
"""When a timer keeps the room comfortable: an office's hours, a living room's and a home's."""
ENOUGH_COVERED = (2 / 3, 0.9, np.inf)
"""By timetable. The second's long hours would cover two thirds even of a home's use."""
STANDBY_C = 0.5
"""The setback of a timer whose sensor finds the room empty in its hours."""
SENSOR_DELAY = BINS_PER_HOUR // 2


def timetables(span: Span) -> Flags:
    """[bin, timetable]: comfortable."""
    hour, weekday = span.slot // BINS_PER_HOUR, span.weekday < SATURDAY
    office, day, work = ((hour >= on) & (hour < off) for on, off in ((7, 19), (7, 23), (9, 17)))
    return np.stack([weekday & office, day, ~(weekday & work)], axis=1)


def fairest_timetables(covered: Floats) -> Ints:
    """For each zone, the shortest timetable that covers enough of its use, or else the most.

    `covered` is [zone, timetable], as shares of the occupied time.
    """
    chosen: Ints = np.where(covered >= np.array(ENOUGH_COVERED), 1, covered).argmax(axis=1)
    return chosen


class Timers:
    """Both timers of every zone. Arrays are [timer, zone, target], the plain timer first.

    Each starts as late as it can and still have the room ready at its hour. It knows the room
    exactly, which no real one does.
    """

    def __init__(self, span: Span, chosen: Ints) -> None:
        on, now = timetables(span), np.arange(len(span.slot))[:, None]
        next_on = np.minimum.accumulate(np.where(on, now, len(now) + STEPS)[::-1])[::-1]
        self._bins_until_on, self._chosen = next_on - now, chosen
        self._started = np.zeros((2, len(chosen), 2), np.bool_)
        self._empty_for = np.zeros(len(chosen), np.int64)
        self._in_hours = np.array([0, STANDBY_C], np.float32)[:, None, None] * TOWARDS_COMFORT

    def bins_until_on(self, position: int) -> Ints:
        """[zone], from a bin of the span."""
        bins: Ints = self._bins_until_on[position, self._chosen]
        return bins

    def observe(self, occupied: Floats) -> None:
        self._empty_for = np.where(occupied == 0, self._empty_for + 1, 0)

    def setpoints(self, position: int, own: Floats, deepest: Floats, if_later: Floats) -> Floats:
        """What to hold in a bin of the span, unless someone comes.

        `if_later` is where the air would be at the timer's hour, were it to start a bin later.
        """
        left = self.bins_until_on(position)[:, None]
        ready = np.maximum((own - self._in_hours) * TOWARDS_COMFORT, deepest * TOWARDS_COMFORT)
        self._started |= (left < STEPS) & (if_later * TOWARDS_COMFORT < ready)
        held = np.where(self._started | (left == 0), ready * TOWARDS_COMFORT, deepest)
        self._started &= left > 0
        np.copyto(held[1], own, where=self._empty_for[:, None] < SENSOR_DELAY)
        return held
