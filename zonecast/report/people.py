"""The sums on people: what setbacks cost them, and the traces that they leave."""

import numpy as np

from zonecast.bins import Flags, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.comfort import shortfall
from zonecast.inference.forecast.setback_scores import tally_setbacks
from zonecast.inference.presence.closed_bins import OtherSigns
from zonecast.inference.presence.evidence import SAME_SETPOINT_C
from zonecast.inference.presence.programme import comfort_asked
from zonecast.report.days import NEVER, DayBins, hours, last_true, value_hours
from zonecast.report.totals import Sums, Total
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import BINS_PER_HOUR

AFTER_A_SETBACK = 2 * BINS_PER_HOUR
"""Bins in which a dial that is turned towards comfort is put down to the setback before."""
BREATHED_PPM = 800

_OPENINGS = (Signal.DOOR_OPEN, Signal.WINDOW_OPEN)


class PeopleTally:
    """Adds up time set back, arrivals, discomfort, turns of the dial and signs of life."""

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._dials = OtherSigns(zone_count, calendar)
        self._was_empty = np.zeros(zone_count, np.bool_)
        self._asked = unknown(1, zone_count, len(SETPOINTS))
        self._openings = {signal: unknown(zone_count) for signal in _OPENINGS}
        self._set_back_at = np.full(zone_count, NEVER, np.int64)

    def sums(self, bins: DayBins) -> Sums:
        occupied = bins.occupied
        arrived = (occupied > 0) & np.vstack([self._was_empty, occupied[:-1] == 0])
        self._was_empty = occupied[-1] == 0
        setbacks = bins.shaped(tally_setbacks(bins.rows, occupied.ravel(), arrived.ravel())).sum(0)
        short_by = bins.shaped(shortfall(bins.rows.values))
        is_judged = (occupied > 0) & ~np.isnan(short_by)
        turned = self._turns(bins)
        return dict(enumerate(setbacks.T)) | {
            Total.JUDGED_HOURS: hours(is_judged),
            Total.KELVIN_HOURS: value_hours(short_by, is_judged & (short_by > 0)),
            Total.TURNS: turned.sum(axis=0),
            Total.TURNS_AFTER_SETBACK: (turned & self._may_be_complaint(bins)).sum(axis=0),
            Total.WATCHED_HOURS: hours(~np.isnan(np.fmax(occupied, bins[Signal.DOOR_OPEN]))),
            Total.SIGNS_OF_LIFE: self._signs_of_life(bins).sum(axis=0),
        }

    def _turns(self, bins: DayBins) -> Flags:
        """Where a person, and not a programme, changed a setpoint."""
        dials = unknown(*bins.has_data.shape, Signal.DOOR_OPEN + 1)
        for signal in SETPOINTS:
            dials[..., signal] = bins[signal]
        return np.array([self._dials.observe(*each) for each in enumerate(dials, bins.rows.number)])

    def _may_be_complaint(self, bins: DayBins) -> Flags:
        """Where more comfort was asked for, during a setback or soon after one."""
        asked = np.vstack([self._asked, comfort_asked(bins.own)])
        self._asked = asked[-1:].copy()
        wants_more = np.diff(asked, axis=0) > SAME_SETPOINT_C
        set_back_at = last_true(bins.applied_depth > 0, self._set_back_at - bins.rows.number)
        self._set_back_at = set_back_at[-1] + bins.rows.number
        is_soon = np.arange(len(set_back_at))[:, None] - set_back_at <= AFTER_A_SETBACK
        return np.asarray((wants_more[..., 0] | wants_more[..., 1]) & is_soon)

    def _signs_of_life(self, bins: DayBins) -> Flags:
        """A door or window that stands open is none, but one that moves is."""
        signs = (bins.occupied > 0) | (bins[Signal.CO2] > BREATHED_PPM)
        for signal, before in self._openings.items():
            signs |= abs(np.diff(bins[signal], axis=0, prepend=before[None])) > 0
            before[:] = bins[signal][-1]
        return signs
