"""Goes through a period's bins once, and keeps only sums for each day and zone."""

from datetime import date

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, History
from zonecast.errors import InputError
from zonecast.inference.calendar import date_of, day_of
from zonecast.inference.forecast.alarms import SHORT_C, VERY_DAMP
from zonecast.inference.forecast.comfort import OFF_C, TOWARDS_COMFORT
from zonecast.inference.forecast.policy.damp import DAMP
from zonecast.inference.forecast.setback_scores import SetbackSum
from zonecast.inference.publication import NOT_RESTORED
from zonecast.report.balance import USUAL_GAINS_C, HeatBalance
from zonecast.report.days import DayBins, DayReader, hours, value_hours
from zonecast.report.past_alarms import AlarmLog
from zonecast.report.people import PeopleTally
from zonecast.report.subject import ReportSubject
from zonecast.report.totals import DailyTotals, Sums, Total
from zonecast.signals import Signal

MOST_DAYS = 3700
COLD_C = 15
"""A room is too cold under this, which is below the deepest setback that zonecast gives unasked."""
_USUAL_GAP_C = 10
"""From a setpoint to the outdoors, for ranking open windows where that is not known."""
MOST_BLANK_ZONE_DAYS = 400_000
_OF_THE_SAVING = [SetbackSum.BINS, *range(Total.BALANCE_HOURS, Total.JUDGED_HOURS)]
_TOO_LONG = f"a report covers at most {MOST_DAYS:,} days; give a later since or an earlier until"


class PeriodTally:
    """Takes a site's bins in time order, and can be asked for their totals at any moment."""

    def __init__(
        self, subject: ReportSubject, since: date | None = None, until: date | None = None
    ):
        """Both dates are local, and part of the period. By default the data decides."""
        check_period(since, until)
        self.subject = subject
        self.alarms = AlarmLog(subject.room_limits())
        self.knows_setbacks = False
        """False for a history, imported or not, that does not say what zonecast did."""
        count = len(subject.zones)
        self._first_day, self._last_day = (day_of(d) if d else None for d in (since, until))
        self._reader = DayReader(count, subject.calendar)
        self._balance, self._people = HeatBalance(count), PeopleTally(count, subject.calendar)
        self._by_day: dict[int, Sums] = {}

    def add(self, number: int, columns: NDArray[np.float32]) -> None:
        """`columns` is [zone, `BIN_COLUMNS`], as far as it has them."""
        day = self.subject.calendar.day_and_slot(number)[0]
        if (self._first_day or day) <= day <= (self._last_day or day):
            for bins in self._reader.add(number, columns):
                self._take(bins)

    def add_history(self, history: History) -> None:
        for block in history.blocks():
            for number, columns in enumerate(block.columns(), block.first_bin):
                self.add(number, columns)

    def by_day(self) -> dict[int, Sums]:
        """For each day that has data. Most sums are zero in every zone, and are left out."""
        for bins in self._reader.flush():
            self._take(bins)
        return {day: sums for day, sums in self._by_day.items() if Total.HOURS in sums}

    def totals(self) -> DailyTotals:
        by_day = self.by_day()
        stated = [day for day in (self._first_day, self._last_day) if day is not None]
        known = [*by_day, *stated]
        days = range(min(known), max(known) + 1) if known else range(0)
        if len(days) > MOST_DAYS:
            raise InputError(_TOO_LONG)
        if (blank := len(days) - len(by_day)) * len(self.subject.zones) > MOST_BLANK_ZONE_DAYS:
            first = f", which begins on {date_of(min(by_day))}" if by_day else ""
            raise InputError(
                f"{blank:,} days of the period have no data{first}; give a shorter one"
            )
        totals = DailyTotals(days, len(self.subject.zones))
        totals.take(by_day)
        return totals

    def _take(self, bins: DayBins) -> None:
        if not (
            self.knows_setbacks or np.isnan(np.fmax(bins.rows.advised, bins.rows.applied)).all()
        ):
            self.knows_setbacks = True
            for earlier in (sums for day, sums in self._by_day.items() if day < bins.day):
                for total in _OF_THE_SAVING:  # imported days must not dilute it
                    earlier.pop(total, None)
        raised = self.alarms.follow(bins)
        sums = _climate(bins) | _faults(bins, raised)
        sums |= self._balance.sums(bins) | self._people.sums(bins)
        of_day = self._by_day.setdefault(bins.day, {})
        for total, by_zone in sums.items():
            if by_zone.any():
                of_day[total] = (of_day.get(total, 0) + by_zone).astype(np.float32)


def check_period(since: date | None, until: date | None) -> None:
    if since and until and until < since:
        raise InputError(f"the period would end on {until}, before it begins on {since}")
    if since and until and (until - since).days >= MOST_DAYS:
        raise InputError(_TOO_LONG)


def _with_hours(total: Total, values: NDArray[np.float32], counted: Flags) -> Sums:
    return {total.time: hours(counted), total: value_hours(values, counted)}


def _climate(bins: DayBins) -> Sums:
    room, outdoors = bins[Signal.TEMPERATURE], bins[Signal.OUTDOOR_TEMPERATURE]
    sums: Sums = {Total.HOURS: hours(bins.has_data)}
    for total, values in (
        (Total.ROOM, room),
        (Total.OUTDOORS, outdoors),
        (Total.HUMIDITY, bins[Signal.HUMIDITY]),
        (Total.HEAT_SETPOINT, bins.held[..., 0]),
        (Total.COOL_SETPOINT, bins.held[..., 1]),
        (Total.PROXY, outdoors - room),
    ):
        sums |= _with_hours(total, values, ~np.isnan(values))
    return sums


def _faults(bins: DayBins, raised: dict[str, Flags]) -> Sums:
    room, humidity, held = bins[Signal.TEMPERATURE], bins[Signal.HUMIDITY], bins.held
    outdoors, is_open = bins[Signal.OUTDOOR_TEMPERATURE], bins[Signal.WINDOW_OPEN] > 0
    # A setpoint is all there is to go by with no thermometer, and tells only in cold weather.
    warmth = np.where(np.isnan(room), np.maximum(bins.own[..., 0], outdoors + USUAL_GAINS_C), room)
    short_by = np.fmax(*np.moveaxis((held - room[..., None]) * TOWARDS_COMFORT, -1, 0))
    is_short = raised["alarm_setpoint_not_reached"] & (short_by > SHORT_C) & ~is_open
    has_reached = (short_by <= OFF_C) & ~bins.is_eased
    exposure = np.nan_to_num(abs(np.fmin(held[..., 0], held[..., 1]) - outdoors), nan=_USUAL_GAP_C)
    return (
        _with_hours(Total.COLD, warmth, warmth < COLD_C)
        | _with_hours(Total.WINDOW, exposure, raised["alarm_window_open"] & is_open)
        | _with_hours(Total.SHORT, short_by, is_short)
        | _with_hours(Total.NOT_RESTORED, bins.applied_depth, raised[NOT_RESTORED])
        | {Total.REACHED_HOURS: hours(has_reached)}
        | {Total.DAMP_HOURS: hours(humidity > DAMP)}
        | {Total.VERY_DAMP_HOURS: hours(humidity > VERY_DAMP)}
    )
