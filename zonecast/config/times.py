"""Reads the times that people declare: dates, local times, and weekly hours.

`str` of each gives a text that reads back as the same. A `ValueError` says the cause and the fix.
"""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

MAX_TIMES, MAX_LENGTH = 200, 200
"""In one setting, and the characters of each."""
DAY_MINUTES = 24 * 60

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_EVERY_DAY = tuple(range(7))
_SETS_OF_DAYS = {
    "daily": _EVERY_DAY,
    "weekdays": _EVERY_DAY[:5],
    "weekend": _EVERY_DAY[5:],
    "weekends": _EVERY_DAY[5:],
}
_FORMS = (
    'write dates as "2027-12-24" or "2027-12-24/2028-01-02", times as '
    '"2027-01-04T14:00/2027-01-04T16:00", and weekly hours as "Mon-Fri 07:00-19:00"'
)
_DASH = re.compile(r" ?[-\u2010-\u2015\u2212] ?| to ")
_DATED = re.compile(r"\d{4}-?[\dw]")
_LIKE_A_DATE = re.compile(r"[\d.-]+")
"""Such as "12-24" or "01.05-08.05", which would also read as hours."""
_CLOCK = r"(\d{1,2})(?:[:.h](\d\d))? ?(am|pm)?"
_HOURS = re.compile(f"{_CLOCK}-{_CLOCK}")
_DAYS_AND_HOURS = re.compile(r"([a-z][a-z. &-]*?)?[ :]*(\d.*)?")
_DATE_AND_CLOCK = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d{1,2}):(\d\d)")
_DATE_AND_HOURS = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d{1,2}:\d\d) ?[-/] ?(\d{1,2}:\d\d)")


class Dates(NamedTuple):
    """Whole local days."""

    first: date
    last: date

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}/{self.last}"


class Times(NamedTuple):
    """From one moment until another. Without an offset, they are on the site's wall clock."""

    start: datetime
    end: datetime

    def __str__(self) -> str:
        return "/".join(
            each.isoformat(timespec="auto" if each.second else "minutes") for each in self
        )


class WeeklyHours(NamedTuple):
    """The same hours on some days of every week."""

    days: tuple[int, ...]
    """Monday is 0."""
    start_minute: int
    end_minute: int
    """Counted from the same midnight, so it may lie in the next day."""

    def __str__(self) -> str:
        names = [_WEEKDAYS[day][:3].title() for day in self.days]
        is_run = len(names) > 2 and self.days[-1] - self.days[0] == len(names) - 1
        end = self.end_minute - DAY_MINUTES * (self.end_minute > DAY_MINUTES)
        hours = "-".join(f"{at // 60:02}:{at % 60:02}" for at in (self.start_minute, end))
        return f"{f'{names[0]}-{names[-1]}' if is_run else ','.join(names)} {hours}"


DeclaredTime = Dates | Times | WeeklyHours


def parse_times(given: Any) -> tuple[DeclaredTime, ...]:
    """Take a text, a date or a [first, last] pair, each alone or in a list.

    One text may hold several, between commas or semicolons.
    """
    is_list = isinstance(given, list | tuple) and not isinstance(given, DeclaredTime)
    entries = given if is_list else [given]
    times: list[DeclaredTime] = []
    for number, entry in enumerate(entries, 1):
        try:
            for each in _times_of(entry, times):
                times.append(each)
                if len(times) > MAX_TIMES:
                    break
        except ValueError as error:
            raise ValueError(f"entry {number}: " * (len(entries) > 1) + str(error)) from None
        if len(times) > MAX_TIMES:
            raise ValueError(f"may hold at most {MAX_TIMES} dates or ranges")
    return tuple(times)


def parse_weekly_hours(given: Any) -> tuple[DeclaredTime, ...]:
    times = parse_times(given)
    if not all(isinstance(each, WeeklyHours) for each in times):
        raise ValueError(
            'takes weekly hours such as "Mon-Fri 07:00-19:00"; dates go in comfortable or vacant'
        )
    return times


def _times_of(entry: Any, earlier: list[DeclaredTime]) -> Iterator[DeclaredTime]:
    """Hours alone are daily, unless they follow days or dates that they may be meant for."""
    if isinstance(entry, DeclaredTime):
        yield entry
    elif isinstance(entry, list | tuple):
        yield _dated(_plain("/".join(map(str, entry))))
    else:
        for line in re.split("[;\n]", str(entry)):
            if not (pieces := [_plain(piece) for piece in line.split(",") if piece.strip()]):
                continue
            is_daily = all(isinstance(e, WeeklyHours) and e.days == _EVERY_DAY for e in earlier)
            may_be_date = _LIKE_A_DATE.fullmatch(pieces[0])
            yield from _times_in(pieces, _EVERY_DAY if is_daily and not may_be_date else ())


def _plain(text: str) -> str:
    if len(text := " ".join(text.lower().split())) > MAX_LENGTH:
        raise ValueError(f"a time may be at most {MAX_LENGTH} characters long; {_FORMS}")
    return _DASH.sub("-", text)


def _times_in(pieces: list[str], days: tuple[int, ...]) -> Iterator[DeclaredTime]:
    """Days wait for the next hours, as in "Mon,Wed 7-9". Further hours are for the same days."""
    waiting: set[int] = set()
    for piece in pieces:
        if _DATED.match(piece):
            if waiting:
                yield WeeklyHours(tuple(sorted(waiting)), 0, DAY_MINUTES)
            yield _dated(piece)
            waiting, days = set(), ()
            continue
        if not (parts := _DAYS_AND_HOURS.fullmatch(piece)):
            raise ValueError(_FORMS)
        waiting |= _days(parts[1] or "")
        if parts[2]:
            days, waiting = tuple(sorted(waiting)) or days, set()
            hours = _hours(parts[2])
            if not days:
                raise ValueError(f"hours need a date or days of their own; {_FORMS}")
            yield WeeklyHours(days, *hours)
    if waiting:
        yield WeeklyHours(tuple(sorted(waiting)), 0, DAY_MINUTES)


def _days(text: str) -> set[int]:
    days: set[int] = set()
    for word in re.sub(r"\.|&|\band\b", " ", text.replace(".-", "-")).split():
        if word in _SETS_OF_DAYS:
            days.update(_SETS_OF_DAYS[word])
        else:
            first, is_range, last = word.partition("-")
            start = _weekday(first)
            count = (_weekday(last) - start) % 7 + 1 if is_range else 1
            days.update((start + later) % 7 for later in range(count))
    return days


def _weekday(word: str) -> int:
    for number, name in enumerate(_WEEKDAYS):
        if len(word) > 1 and f"{name}s".startswith(word):
            return number
    raise ValueError(f"a day's name is not one of Mon, Tue, Wed, Thu, Fri, Sat and Sun; {_FORMS}")


def _hours(text: str) -> tuple[int, int]:
    if not (parts := _HOURS.fullmatch(text)):
        raise ValueError(_FORMS)
    start, end = _minute(*parts.groups()[:3]), _minute(*parts.groups()[3:])
    may_be_afternoon = end < start < 13 * 60 and len(parts[4]) == 1 and not parts[6]
    may_start_later = parts[6] == "pm" and not parts[3] and start + 12 * 60 < end
    if may_be_afternoon or may_start_later:
        raise ValueError('it is unclear which hours are after noon; write them as "09:00-17:00"')
    start %= DAY_MINUTES
    if start == end:
        raise ValueError('the hours start and end at the same time; a whole day is "00:00-24:00"')
    return start, end if end > start else end + DAY_MINUTES


def _minute(hour: str, minute: str | None, half: str | None = None) -> int:
    hours, minutes = int(hour), int(minute or 0)
    if minutes > 59 or hours * 60 + minutes > DAY_MINUTES or (half and not 1 <= hours <= 12):
        raise ValueError(f"{hour}:{minutes:02}{half or ''} is not a time of day")
    return (hours % 12 + 12 * (half == "pm") if half else hours) * 60 + minutes


def _dated(text: str) -> Dates | Times:
    if short := _DATE_AND_HOURS.fullmatch(text):
        text = f"{short[1]}t{short[2]}/{short[1]}t{short[3]}"
    written = re.split(r"/|-(?=\d{4}-)", text)
    if len(written) > 2:
        raise ValueError(_FORMS)
    first, last = _moment(written[0].strip()), _moment(written[-1].strip())
    if not (isinstance(first, datetime) or isinstance(last, datetime)):
        if first > last:
            raise ValueError(f"{first}/{last} ends before it starts")
        return Dates(first, last)
    if len(written) == 1:
        raise ValueError('a time needs its end, as in "2027-01-04T14:00/2027-01-04T16:00"')
    times = Times(
        first if isinstance(first, datetime) else _at(first, 0),
        last if isinstance(last, datetime) else _at(last, DAY_MINUTES),
    )
    if (times.start.tzinfo is None) != (times.end.tzinfo is None):
        raise ValueError(f"{times}: give both ends an offset from UTC, or neither")
    if times.start >= times.end:
        raise ValueError(f"{times} does not end after it starts")
    return times


def _moment(text: str) -> date:
    if parts := _DATE_AND_CLOCK.fullmatch(text):
        return _at(_moment(parts[1]), _minute(parts[2], parts[3]))
    kind = datetime if ":" in text else date
    try:
        return kind.fromisoformat(text.upper())
    except ValueError:
        is_shaped = re.fullmatch(r"\d{4}-\d\d-\d\d", text)
        raise ValueError(f"there is no such date as {text}" if is_shaped else _FORMS) from None


def _at(day: date, minute: int) -> datetime:
    """The last date of all has no midnight after it."""
    return datetime.combine(min(day, date.max - timedelta(1)), time()) + timedelta(minutes=minute)
