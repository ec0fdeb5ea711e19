"""All of a zone's periods together, and what they make of each step of a forecast."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from zonecast.bins import Flags
from zonecast.inference.calendar import Calendar, Span
from zonecast.inference.periods import FOR_EVER, Bookings, Period, PeriodKind, covered
from zonecast.timebase import BINS_PER_DAY

T = TypeVar("T")

FURTHEST = 3 * 366 * BINS_PER_DAY
"""Bins ahead in which the end of an empty time is looked for."""
MOST_LINKS = 64
"""Of the vacancies and closed days in a row that make up one empty time."""
_A_WEEK = 7 * BINS_PER_DAY
_ANSWERS_KEPT = 16


class Timetable:
    """Zones with the same periods share one, so each answer is worked out once for them all.

    Both threads use it. Its periods never change, and nor may the arrays that it returns.
    """

    def __init__(self, periods: Iterable[Period] = (), bookings: Sequence[Bookings] = ()) -> None:
        self.periods, self.bookings = tuple(periods), tuple(bookings)
        self._by_kind = {k: tuple(p for p in self.periods if p.kind is k) for k in PeriodKind}
        self.has_vacancies = bool(self._by_kind[PeriodKind.VACANT])
        self.has_open_hours = bool(self._by_kind[PeriodKind.OPEN])
        self.has_comfort = bool(self._by_kind[PeriodKind.COMFORTABLE] or self.bookings)
        self._answers: dict[Hashable, Any] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Timetable) and (
            self is other or (self.periods, self.bookings) == (other.periods, other.bookings)
        )

    def __hash__(self) -> int:
        return len(self.periods)

    def periods_of(self, kind: PeriodKind) -> tuple[Period, ...]:
        """As they were declared, and without bookings."""
        return self._by_kind[kind]

    def between(self, kind: PeriodKind, first: int, end: int) -> list[Period]:
        """Each time that a period or a booking happens in these local bins, whole."""
        booked = self.bookings if kind is PeriodKind.COMFORTABLE else ()
        declared: tuple[Period | Bookings, ...] = (*self._by_kind[kind], *booked)
        return [period for each in declared for period in each.between(first, end)]

    def at(self, kind: PeriodKind, local_bin: int) -> Sequence[Period]:
        return self._once((kind, local_bin), lambda: self.between(kind, local_bin, local_bin + 1))

    def kept_comfortable(self, local_bin: int, empty_since: int) -> list[Period]:
        under_way = self.at(PeriodKind.COMFORTABLE, local_bin)
        return [period for period in under_way if not period.is_released(local_bin, empty_since)]

    def comfortable(self, span: Span, empty_since: int = FOR_EVER) -> Flags:
        """`empty_since` is the local bin from which sensors have been sure that nobody is there."""
        now, kind = int(span.local_bin[0]), PeriodKind.COMFORTABLE
        released = [p for p in self.at(kind, now) if p.is_released(now, empty_since)]
        return self._steps(kind, span, frozenset(period.id for period in released))

    def vacant(self, span: Span, ended: Collection[str]) -> Flags:
        return self._steps(PeriodKind.VACANT, span, frozenset(ended))

    def closed(self, span: Span) -> Flags:
        """A night's hours run on into a public holiday, but none begin on one."""

        def work_out() -> Flags:
            is_open = np.zeros_like(span.holiday)
            for hours in self.between(PeriodKind.OPEN, *span.local_bins):
                is_day_off = span.holiday & (span.day == hours.start // BINS_PER_DAY)
                is_open |= covered([hours], span) & ~is_day_off
            return ~is_open

        return self._once((span.local_bins, len(span.day)), work_out)

    def empty_until(
        self, local_bin: int, ended: Collection[str], follows_hours: bool, calendar: Calendar
    ) -> tuple[int, bool]:
        """When a zone that is vacant or closed is next needed, and whether that is the real end."""

        def work_out() -> tuple[int, bool]:
            end = local_bin
            for _ in range(MOST_LINKS):
                vacancies = self.between(PeriodKind.VACANT, end, end + 1)
                ends = [period.end for period in vacancies if period.id not in ended]
                if follows_hours:
                    ends.append(self._next_opening(end, calendar))
                before, end = end, min(max(ends, default=end), local_bin + FURTHEST)
                if end == before:
                    break
            needed = self._first_comfort(local_bin, end)
            return needed, needed < end or before == end < local_bin + FURTHEST

        return self._once((local_bin, frozenset(ended), follows_hours), work_out)

    def _steps(self, kind: PeriodKind, span: Span, left_out: frozenset[str]) -> Flags:
        def work_out() -> Flags:
            periods = self.between(kind, *span.local_bins)
            return covered((period for period in periods if period.id not in left_out), span)

        return self._once((kind, span.local_bins, len(span.day), left_out), work_out)

    def _next_opening(self, local_bin: int, calendar: Calendar) -> int:
        starts = [local_bin + _A_WEEK]
        for hours in self.between(PeriodKind.OPEN, local_bin, local_bin + _A_WEEK):
            day = hours.start // BINS_PER_DAY
            start = (day + 1) * BINS_PER_DAY if calendar.is_holiday(day) else hours.start
            if start < hours.end:
                starts.append(max(start, local_bin))
        return min(starts)

    def _first_comfort(self, first: int, end: int) -> int:
        comfortable = self._by_kind[PeriodKind.COMFORTABLE]
        declared: tuple[Period | Bookings, ...] = (*comfortable, *self.bookings)
        soonest = (next(each.between(first, end), None) for each in declared)
        return min((max(period.start, first) for period in soonest if period), default=end)

    def _once(self, question: Hashable, work_out: Callable[[], T]) -> T:
        answer: T | None = self._answers.get(question)
        if answer is None:
            if len(self._answers) >= _ANSWERS_KEPT:
                self._answers = {}
            answer = self._answers[question] = work_out()
        return answer


NOTHING_DECLARED = Timetable()
