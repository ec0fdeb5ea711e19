"""The site's local calendar, by bin number."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple, Self

import numpy as np

from zonecast.bins import Flags, Ints
from zonecast.timebase import BIN_S, BINS_PER_DAY, BINS_PER_HOUR, load_timezone, public_holidays

EPOCH = date(1970, 1, 1)
FULL_FORECAST_EVERY = 3 * BINS_PER_HOUR
_BIN = timedelta(seconds=BIN_S)
_PAGE = 32 * BINS_PER_DAY
_PAGES_KEPT = 16
_SPANS_KEPT = 8
"""A tick asks for the same few again and again."""


class Span(NamedTuple):
    """Local calendar facts for consecutive bins."""

    day: Ints
    """Local days since 1970-01-01."""
    slot: Ints
    """Quarter of an hour on the wall clock, 0 to 95. Daylight saving skips or repeats some."""
    weekday: Ints
    """Monday is 0."""
    holiday: Flags

    @property
    def local_bin(self) -> Ints:
        """Bins since 1970-01-01 00:00 on the wall clock."""
        return self.day * BINS_PER_DAY + self.slot

    @property
    def local_bins(self) -> tuple[int, int]:
        """A first and an end that take in all of them, also where an hour repeats."""
        first, last = (int(self.day[at]) * BINS_PER_DAY + int(self.slot[at]) for at in (0, -1))
        return first - BINS_PER_HOUR, last + 1 + BINS_PER_HOUR


class Calendar:
    """The site's time zone and holidays, looked up by bin number."""

    def __init__(self, timezone: str, country: str | None = None) -> None:
        self.timezone = load_timezone(timezone)
        self.country = country
        self._pages: dict[int, Ints] = {}
        self._spans: dict[tuple[int, int], Span] = {}

    def __reduce__(self) -> tuple[type[Self], tuple[str, str | None]]:
        return type(self), (self.timezone.key, self.country)  # a loaded time zone cannot be pickled

    def span(self, first_bin: int, count: int) -> Span:
        """Its arrays are shared, and must not be changed."""
        if (span := self._spans.get((first_bin, count))) is None:
            if len(self._spans) >= _SPANS_KEPT:
                self._spans = {}
            span = self._spans[first_bin, count] = self._span(first_bin, count)
        return span

    def _span(self, first_bin: int, count: int) -> Span:
        page, start = divmod(first_bin, _PAGE)
        facts = self._page(page)
        if start + count > _PAGE:
            last = (first_bin + count - 1) // _PAGE
            facts = np.concatenate([self._page(n) for n in range(page, last + 1)], axis=1)
        bins = slice(start, start + count)
        return Span(facts[0, bins], facts[1, bins], facts[2, bins], facts[3, bins].astype(np.bool_))

    def day_and_slot(self, bin_number: int) -> tuple[int, int]:
        page, at = divmod(bin_number, _PAGE)
        facts = self._page(page)
        return facts.item(0, at), facts.item(1, at)

    def local_bin(self, bin_number: int) -> int:
        """Bins since 1970-01-01 00:00 on the wall clock."""
        offset = datetime.fromtimestamp(bin_number * BIN_S, self.timezone).utcoffset()
        return bin_number + (offset // _BIN if offset else 0)

    def bin_at(self, local_bin: int) -> int:
        """The first bin in which the wall clock shows this."""
        return int(wall_clock(local_bin).replace(tzinfo=self.timezone).timestamp()) // BIN_S

    def is_full_tick(self, issued_bin: int) -> bool:
        """Whether a tick falls on local 00:00, 03:00 … 21:00."""
        return self.day_and_slot(issued_bin)[1] % FULL_FORECAST_EVERY == 0

    def dates(self, first_bin: int, end_bin: int) -> str:
        first, last = (date_of(self.day_and_slot(n)[0]) for n in (first_bin, end_bin - 1))
        return f"{first} to {last}"

    def is_holiday(self, day: int) -> bool:
        when = date_of(day)
        return self.country is not None and when in public_holidays(self.country, when.year)

    def _page(self, page: int) -> Ints:
        if page not in self._pages:
            if len(self._pages) >= _PAGES_KEPT:
                del self._pages[next(iter(self._pages))]
            local = [self.local_bin(n) for n in range(page * _PAGE, (page + 1) * _PAGE)]
            day, slot = np.divmod(np.array(local, np.int64), BINS_PER_DAY)
            holidays = [d for d in range(day.min(), day.max() + 1) if self.is_holiday(d)]
            self._pages[page] = np.stack([day, slot, (day + 3) % 7, np.isin(day, holidays)])
        return self._pages[page]


def date_of(day: int) -> date:
    return EPOCH + timedelta(days=day)


def wall_clock(local_bin: int) -> datetime:
    return datetime.combine(EPOCH, time()) + timedelta(seconds=local_bin * BIN_S)


def day_of(when: date) -> int:
    return (when - EPOCH).days


MONDAY, FRIDAY, SATURDAY, SUNDAY = 0, 4, 5, 6
YEAR_END = (
    {(12, 21): 0.2, (12, 22): 0.4, (12, 23): 0.7}
    | {(12, day): 1 for day in range(24, 32)}
    | {(1, 1): 1, (1, 2): 0.7, (1, 3): 0.5, (1, 4): 0.4, (1, 5): 0.3}
)


class DayFacts(NamedTuple):
    """What kind of day a local date is, as far as people's presence goes."""

    weekday: int
    holiday: bool = False
    bridge: bool = False
    """A working day between two days off."""
    year_end: float = 0
    """1 from 24 December to 1 January, when many places close, and less on the days around."""

    @property
    def day_off(self) -> bool:
        return self.holiday or self.weekday >= SATURDAY

    @property
    def acts_as(self) -> int:
        """The weekday whose routine applies: a public holiday counts as a Sunday."""
        return SUNDAY if self.holiday else self.weekday


def day_facts(calendar: Calendar, day: int) -> DayFacts:
    before, this, after = (
        date_of(near).weekday() >= SATURDAY or calendar.is_holiday(near)
        for near in (day - 1, day, day + 1)
    )
    when = date_of(day)
    year_end = YEAR_END.get((when.month, when.day), 0)
    bridge = before and after and not this
    return DayFacts(when.weekday(), calendar.is_holiday(day), bridge, year_end)
