"""Times in which a zone is declared comfortable, vacant or open, in bins of the wall clock."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from enum import Enum
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from zonecast.bins import Flags
from zonecast.config.times import Dates, DeclaredTime, Times, WeeklyHours
from zonecast.inference.calendar import EPOCH, Span, date_of, day_of, wall_clock
from zonecast.timebase import BIN_S, BINS_PER_DAY

FOR_EVER = (day_of(date.max) + 1) * BINS_PER_DAY
RELEASED_AFTER = timedelta(minutes=30)
"""A booking that nobody has attended by then."""
_BIN = timedelta(seconds=BIN_S)
_RELEASED_BINS = RELEASED_AFTER // _BIN
_MIDNIGHT = wall_clock(0)


class PeriodKind(Enum):
    """What a period declares."""

    COMFORTABLE = "comfortable"
    VACANT = "vacant"
    OPEN = "open"


class PeriodSource(Enum):
    """Where a period was declared."""

    SITE_FILE = "site file"
    THINGSBOARD = "ThingsBoard"
    OPERATOR = "operator"
    CALENDAR = "calendar"
    """Its periods are bookings."""


@dataclass(frozen=True, slots=True)
class Period:
    """A declared time, which happens once or every week."""

    kind: PeriodKind
    start: int
    end: int
    source: PeriodSource = PeriodSource.SITE_FILE
    name: str = ""
    """Its declarer's. An ended vacancy stands again when it is declared under a new name."""
    weekdays: tuple[int, ...] = ()
    """If it repeats. `start` and `end` then count from the midnight that begins each such day."""
    released_at: int = FOR_EVER
    """When a booking lapses, if nobody has come."""
    follows_another: bool = False
    """In its first bin, the people of the booking before it may still be leaving."""

    @classmethod
    def of_dates(
        cls,
        kind: PeriodKind,
        first: date,
        last: date,
        source: PeriodSource = PeriodSource.SITE_FILE,
    ) -> Self:
        return cls(kind, day_of(first) * BINS_PER_DAY, (day_of(last) + 1) * BINS_PER_DAY, source)

    @classmethod
    def of(
        cls,
        kind: PeriodKind,
        time: DeclaredTime,
        source: PeriodSource,
        zone: tzinfo,
        name: str = "",
    ) -> Self:
        """A time off the quarter-hour is rounded towards comfort."""
        if isinstance(time, Dates):
            return replace(cls.of_dates(kind, *time, source), name=name)
        if isinstance(time, Times):
            # In the hour that daylight saving repeats, a later moment may read earlier.
            start, end = sorted(_on_wall_clock(each, zone) for each in time)
            weekdays: tuple[int, ...] = ()
        else:
            start, end = timedelta(minutes=time.start_minute), timedelta(minutes=time.end_minute)
            weekdays = time.days
        if kind is PeriodKind.VACANT:
            return cls(kind, -(-start // _BIN), end // _BIN, source, name, weekdays)
        return cls(kind, start // _BIN, -(-end // _BIN), source, name, weekdays)

    @property
    def id(self) -> str:
        """It is stored. The same time, declared in two places with no name, is one period."""
        return f"{self.kind.value} {self.start} {self.end} {self.name}".rstrip()

    @property
    def unnamed_id(self) -> str:
        return replace(self, name="").id

    @property
    def time(self) -> DeclaredTime:
        """As it would be declared."""
        if self.weekdays:
            return WeeklyHours(self.weekdays, self.start * BIN_S // 60, self.end * BIN_S // 60)
        if self.start % BINS_PER_DAY == self.end % BINS_PER_DAY == 0:
            return Dates(*self.dates)
        return Times(wall_clock(self.start), wall_clock(min(self.end, FOR_EVER - 1)))

    def is_released(self, local_bin: int, empty_since: int) -> bool:
        is_unattended = empty_since <= self.start + self.follows_another
        return is_unattended and local_bin >= max(self.released_at, empty_since + _RELEASED_BINS)

    @property
    def dates(self) -> tuple[date, date]:
        return date_of(self.start // BINS_PER_DAY), date_of((self.end - 1) // BINS_PER_DAY)

    def between(self, first: int, end: int) -> Iterator["Period"]:
        """Each time that it happens in these local bins, whole."""
        if not self.weekdays:
            if max(self.start, first) < min(self.end, end):
                yield self
            return
        for day in range(first // BINS_PER_DAY - 1, end // BINS_PER_DAY + 1):
            start, stop = day * BINS_PER_DAY + self.start, day * BINS_PER_DAY + self.end
            if (day + EPOCH.weekday()) % 7 in self.weekdays and max(start, first) < min(stop, end):
                yield Period(self.kind, start, stop, self.source, self.name)


class Booking(NamedTuple):
    """One event of a calendar, in epoch seconds."""

    start: float
    end: float


class Bookings:
    """One calendar's events, in an order that finds a day's among thousands at once."""

    def __init__(self, bookings: Iterable[Booking], zone: tzinfo) -> None:
        periods = {_booked(booking, zone) for booking in bookings}
        ends = {period.end for period in periods}
        self.periods = [
            replace(period, follows_another=True) if period.start in ends else period
            for period in sorted(periods, key=lambda period: (period.start, period.end))
        ]
        self._starts = [period.start for period in self.periods]
        self._latest_ends = list(accumulate((period.end for period in self.periods), max))

    def between(self, first: int, end: int) -> Iterator[Period]:
        """In order of their starts."""
        near = range(bisect_right(self._latest_ends, first), bisect_left(self._starts, end))
        return (self.periods[at] for at in near if self.periods[at].end > first)


def _booked(booking: Booking, zone: tzinfo) -> Period:
    """An all-day event says nothing of when people come, so it is never released."""
    times = Times(*(datetime.fromtimestamp(at, UTC) for at in booking))
    period = Period.of(PeriodKind.COMFORTABLE, times, PeriodSource.CALENDAR, zone)
    if isinstance(period.time, Dates):
        return period
    due = _on_wall_clock(times.start + RELEASED_AFTER, zone)
    return replace(period, released_at=-(-due // _BIN))


def covered(periods: Iterable[Period], span: Span) -> Flags:
    """Flag the bins of a span that lie in any of the periods."""
    local_bin = span.local_bin
    flags = np.zeros(len(local_bin), np.bool_)
    for period in periods:
        for each in period.between(*span.local_bins):
            flags |= (local_bin >= each.start) & (local_bin < each.end)
    return flags


def _on_wall_clock(moment: datetime, zone: tzinfo) -> timedelta:
    offset = moment.utcoffset()
    since = moment.replace(tzinfo=None) - _MIDNIGHT
    if offset is None or not 1 < moment.year < date.max.year:
        return since
    return moment.astimezone(zone).replace(tzinfo=None) - _MIDNIGHT
