"""Time cells to Unix seconds."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import pairwise
from math import floor
from unicodedata import normalize

from zonecast.history.options import DateOrder

YEARS = range(1990, 2100)
EARLIEST = int(datetime(YEARS.start, 1, 1, tzinfo=UTC).timestamp())

# Stand-ins for cells that give no time. All are below EARLIEST.
NO_TIME = 0
SKIPPED_HOUR = 1
FAR_OFF = 2

_ORDER_NAMES = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_ROUNDING_S = 0.01  # a spreadsheet's 00:14:59.997 is 00:15
_STAMP = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?
    (?P<date>(?:\d{1,4}|[a-z]+)[-/.\s]+(?:\d{1,2}|[a-z]+)[-/.,\s]+\d{1,4})\.?
    (?:(?:[,\st]+|\sat\s)(?P<hour>[01]?\d|2[0-4])[:.](?P<minute>[0-5]\d)
       (?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?\s?(?:(?P<half>[ap])\.?m\.?)?
       \s?(?P<utc>z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?""",
    re.VERBOSE,
)


class TimeReader:
    """Reads one file's times. `date_order` is asked at the first date that needs it."""

    def __init__(self, timezone: tzinfo, date_order: Callable[[], DateOrder | None]) -> None:
        self._timezone = timezone
        self._date_order = date_order
        self._swappable = self._ordered = False

    def read(self, cell: str) -> int:
        """Return Unix seconds, or a stand-in.

        A time in the hour that autumn repeats comes back negated, as its first occurrence.
        """
        if moment := _from_iso(cell):
            self._swappable |= not moment.tzinfo and moment.month != moment.day <= 12
        elif re.search(r"\d", text := _tidy(cell)):
            moment = _from_number(text) or _from_iso(text.upper()) or self._from_words(text)
        else:
            return NO_TIME
        if self._swappable and self._ordered:
            # A spreadsheet set to the other order converts, wrongly, only the days up to the 12th.
            raise ValueError("is not written like earlier dates, so day and month may be swapped")
        if moment.year not in YEARS:
            return FAR_OFF
        if moment.tzinfo:
            return _seconds(moment)
        first, second = (_seconds(moment.replace(tzinfo=self._timezone, fold=n)) for n in (0, 1))
        if first == second:
            return first
        return -first if first < second else SKIPPED_HOUR

    def second_occurrence(self, first: int) -> int:
        return _seconds(datetime.fromtimestamp(first, self._timezone).replace(fold=1))

    def _from_words(self, text: str) -> datetime:
        stamp = _STAMP.fullmatch(text)
        if not stamp or not (days := _possible_dates(stamp["date"])):
            raise ValueError("is not a date and time; write it as 2026-01-31 08:15")
        if len(set(days.values())) > 1 or (len(days) == 1 and "ymd" not in days):
            order = self._date_order()
            if order is None:
                choices = " or ".join(f"{day:%d %B %Y}" for day in days.values())
                options = " or ".join(days)
                raise ValueError(
                    f"could be day-first or month-first ({choices}); pass --date-order {options}"
                )
            if order not in days:
                raise ValueError(f"is not {_ORDER_NAMES[order]}, as this file's dates are")
            days, self._ordered = {order: days[order]}, True
        hour = int(stamp["hour"] or 0)
        if stamp["half"]:
            hour = hour % 12 + 12 * (stamp["half"] == "p")
        seconds = float((stamp["second"] or "0").replace(",", "."))
        clock = timedelta(hours=hour, minutes=int(stamp["minute"] or 0), seconds=seconds)
        offset = stamp["offset"] or ("Z" if stamp["utc"] else "")
        day = min(*days.values(), date(YEARS.stop, 1, 1))
        return datetime.fromisoformat(f"{day}T00:00{offset}") + clock


def find_date_order(cells: Iterable[str]) -> DateOrder | None:
    """Return the only order that makes a date of every cell, reading no further than it takes."""
    orders: set[DateOrder] = {"dmy", "mdy", "ymd"}
    for cell in cells:
        stamp = _STAMP.fullmatch(_tidy(cell))
        days = _possible_dates(stamp["date"]) if stamp else {}
        if days.keys() - {"ymd"}:
            orders.intersection_update(days)
            if len(orders) == 1:
                return orders.pop()
    return None


def second_occurrences(clock: Sequence[int], streams: Sequence[Hashable]) -> list[bool]:
    """Tell which rows of a repeated hour, given oldest first, belong to its second run.

    The second run begins where the clock steps back: once in a file that is in order of time, or
    else once in each stream. Of two rows of a stream with the same time, it is the later.
    """
    rows = list(zip(streams, clock, strict=True))
    in_order = sum(b < a for a, b in pairwise(clock)) == 1
    counts, seen = Counter(rows), set()
    latest: dict[Hashable, int] = {}
    turned = set()
    seconds = []
    for stream, time in rows:
        run = None if in_order else stream
        if time < latest.get(run, time):
            turned.add(run)
        latest[run] = time
        seconds.append((stream, time) in seen if counts[stream, time] == 2 else run in turned)
        seen.add((stream, time))
    return seconds


def _tidy(cell: str) -> str:
    return " ".join(normalize("NFKC", cell).lower().split())


def _seconds(moment: datetime) -> int:
    return floor(moment.timestamp() + _ROUNDING_S)


def _from_number(text: str) -> datetime | None:
    if re.fullmatch(r"\d[.,]\d{1,8}e\+\d+", text):
        raise ValueError("has lost digits in a spreadsheet; use the file as it was downloaded")
    if not re.fullmatch(r"\d{1,19}([.,]\d+)?(e\+\d\d)?", text):
        return None
    if re.fullmatch(r"20\d{6}(\d{4}(\d\d)?)?", text):
        return _from_iso(f"{text[:4]}-{text[4:6]}-{text[6:8]}T{text[8:] or '00'}")
    number = float(text.replace(",", "."))
    if 30_000 < number < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    while number >= 1e11:  # milliseconds, or finer
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _from_iso(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if text[4:5] == "-" else None
    except ValueError:
        return None


def _possible_dates(text: str) -> dict[DateOrder, date]:
    """Return the date that each possible order makes of three parts."""
    parts = re.findall(r"\w+", text)
    orders: tuple[DateOrder, ...] = ("dmy", "mdy")
    named = [n for n, part in enumerate(parts) if part.isalpha()]
    if len(parts[0]) == 4 and parts[0].isdigit():
        orders = ("ymd",)
    elif named:
        orders = ("mdy",) if named == [0] else ("dmy",)
    elif "-" in text and len(parts[2]) == 2:
        orders = (*orders, "ymd")
    days: dict[DateOrder, date] = {}
    for order in orders:
        year, month, day = (parts[order.index(part)] for part in "ymd")
        with suppress(ValueError):
            days["ymd" if named else order] = date(
                int(year) + (2000 if len(year) == 2 else 0),
                int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1,
                int(day),
            )
    return days
