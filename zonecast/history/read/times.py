"""Time cells to Unix seconds."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from enum import Enum, auto
from itertools import pairwise
from math import floor
from unicodedata import normalize

from zonecast.history.options import UNIX_TIME, DateOrder
from zonecast.history.read.timezones import ZONE_NAME, ZoneNameError, fixed_offset, in_named_zone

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
       \s?(?P<zone>z|utc|[a-z]{2,3}t)?(?P<offset>[+-]\d\d?(?::?\d\d)?)?)?""",
    re.VERBOSE,
)
_CLOCK = re.compile(
    r"([01]?\d|2[0-4]):[0-5]\d(:[0-5]\d([.,]\d+)?)?(\s?[ap]\.?m\.?)?(\s?[a-z]{3,4})?"
)
_NO_YEAR = re.compile(r"\d\d?[-/.]\d\d?\.? \d\d?:\d\d(:\d\d)?")
_UNIX = re.compile(r"[1-3]\d{9}(\d{3}){0,3}([.,]\d+)?")
_SHORT_NUMBER = re.compile(r"\s*-?\d{0,9}([.,]\d*)?")
_MIDNIGHT = re.compile(r"[ T]0?0:00(:00)?$")
HOW_TO_STATE = "pass --time-format, as in '%d/%m/%Y %H:%M', or --time-column"


class TimeKind(Enum):
    """What a cell says of a time."""

    MOMENT = auto()
    DATE = auto()
    CLOCK = auto()
    UNIX = auto()


def time_kind(cell: str) -> TimeKind | None:
    if not 4 <= len(cell) <= 80 or _SHORT_NUMBER.fullmatch(cell):
        return None
    text = _tidy(cell)
    if _CLOCK.fullmatch(text):
        return TimeKind.CLOCK
    if _UNIX.fullmatch(text):
        return TimeKind.UNIX
    stamp = _STAMP.fullmatch(text)
    if stamp and any(day.year >= 1970 for day in _possible_dates(stamp["date"]).values()):
        return TimeKind.MOMENT if stamp["hour"] else TimeKind.DATE
    return TimeKind.MOMENT if _from_iso(text.upper()) else None


def is_numbered_time(cell: str) -> bool:
    """Such as a spreadsheet's 46041.55 or 202601191315, which only a column's name gives away."""
    with suppress(ValueError):
        return (moment := _from_number(_tidy(cell))) is not None and moment.year in YEARS
    return False


def is_midnight(cell: str) -> bool:
    return bool(_MIDNIGHT.search(cell.strip()))


def joined_time(cells: Sequence[str]) -> str:
    """Several columns' cells as one time. A spreadsheet's date may bring a midnight of its own."""
    first, *others = (cell.strip() for cell in cells)
    return " ".join([_MIDNIGHT.sub("", first), *others]) if others else cells[0]


def fits_format(cell: str, pattern: str) -> bool:
    try:
        return TimeReader(UTC, lambda: None, pattern).read(cell) != NO_TIME
    except ValueError as error:
        return isinstance(error, ZoneNameError)


class TimeReader:
    """Reads one file's times. `date_order` is asked at the first date that needs it."""

    def __init__(
        self, local: tzinfo, date_order: Callable[[], DateOrder | None], pattern: str | None = None
    ) -> None:
        self._timezone = local
        self._pattern = pattern
        self._date_order = date_order
        self._swappable = self._ordered = False

    def read(self, cell: str) -> int:
        """Return Unix seconds, or a stand-in.

        A time in the hour that autumn repeats comes back negated, as its first occurrence.
        """
        if not self._pattern and (moment := _from_iso(cell)):
            self._swappable |= not moment.tzinfo and moment.month != moment.day <= 12
        elif not re.search(r"\d", text := _tidy(cell)):
            return NO_TIME
        elif self._pattern:
            moment = self._from_pattern(" ".join(normalize("NFKC", cell).split()), self._pattern)
        else:
            moment = _from_number(text) or _from_iso(text.upper()) or self._from_words(text)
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

    def _from_pattern(self, text: str, pattern: str) -> datetime:
        # strptime would drop the name of a zone, be it %Z or spelled out.
        name = "".join(ZONE_NAME.findall(text)[-1:]) if "%Z" in pattern else ""
        if re.search(r"(?<!%)(Z|UTC|GMT)$", pattern):
            name = "UTC"
        moment = None
        with suppress(ValueError, OverflowError):
            if pattern == UNIX_TIME:
                return _from_unix(float(text.replace(",", ".")))
            moment = datetime.strptime(text, pattern.replace("%Z", name))  # noqa: DTZ007
        if moment is None:
            raise ValueError(f"does not fit --time-format {pattern!r}")
        return in_named_zone(moment, name, self._timezone) if name and not moment.tzinfo else moment

    def _from_words(self, text: str) -> datetime:
        stamp = _STAMP.fullmatch(text)
        if _NO_YEAR.fullmatch(text):
            raise ValueError(
                "has no year; add it to the file, or name its column with --time-column"
            )
        if not stamp or not (days := _possible_dates(stamp["date"])):
            raise ValueError(f"is not a date and time; {HOW_TO_STATE}")
        if len(set(days.values())) > 1 or (len(days) == 1 and "ymd" not in days):
            order = self._date_order()
            if order is None:
                choices = " or ".join(f"{day:%d %B %Y}" for day in days.values())
                options = " or ".join(days)
                raise ValueError(
                    f"could be day-first or month-first ({choices}); pass --date-order {options}"
                )
            if order == "ymd":
                days |= _dates_in_orders(stamp["date"], [order])
            if order not in days:
                cause = f"is not {_ORDER_NAMES[order]}, as this file's dates are"
                raise ValueError(f"{cause}; correct it, or pass --date-order {next(iter(days))}")
            days, self._ordered = {order: days[order]}, True
        hour = int(stamp["hour"] or 0)
        if stamp["half"]:
            hour = hour % 12 + 12 * (stamp["half"] == "p")
        seconds = float((stamp["second"] or "0").replace(",", "."))
        clock = timedelta(hours=hour, minutes=int(stamp["minute"] or 0), seconds=seconds)
        day = min(*days.values(), date(YEARS.stop, 1, 1))
        moment = datetime.fromisoformat(f"{day}T00:00") + clock
        if stamp["offset"]:
            return moment.replace(tzinfo=fixed_offset(stamp["offset"]))
        return in_named_zone(moment, stamp["zone"], self._timezone) if stamp["zone"] else moment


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
    return _from_unix(min(number, 1e19))


def _from_unix(number: float) -> datetime:
    while 1e11 <= number < 1e20:  # milliseconds, or finer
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
    days = _dates_in_orders(text, orders)
    # A month's name leaves no doubt, as a year of four digits at the start does.
    return {"ymd": days[orders[0]]} if named and days else days


def _dates_in_orders(text: str, orders: Iterable[DateOrder]) -> dict[DateOrder, date]:
    parts = re.findall(r"\w+", text)
    days: dict[DateOrder, date] = {}
    for order in orders:
        year, month, day = (parts[order.index(part)] for part in "ymd")
        with suppress(ValueError):
            days[order] = date(
                int(year) + (2000 if len(year) == 2 else 0),
                int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1,
                int(day),
            )
    return days
