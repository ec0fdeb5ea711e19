"""Finds a history's header and time columns, by what the user states and what the cells hold."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import permutations

from zonecast.errors import suggestion
from zonecast.history.options import DateOrder, ReadOptions
from zonecast.history.read.times import (
    TimeKind,
    fits_format,
    is_midnight,
    is_numbered_time,
    joined_time,
    time_kind,
)
from zonecast.tables import Sheet, column_key

_TIME_NAMES = (
    *("timestamp", "time_stamp", "datetime", "date_time", "last_changed", "ts"),
    *("date", "time"),
)
_CLOCK_SUFFIX = re.compile(r"_(utc|local|ms|s)$")
_DATED = (TimeKind.MOMENT, TimeKind.UNIX, TimeKind.DATE)
_ORDERS: dict[DateOrder, str] = {"dmy": r"dd?\W+mm?\W+yy", "mdy": r"mm?\W+dd?\W+yy"}
_ORDERS["ymd"] = r"yy\W+mm?\W+dd?"
_DIGIT = re.compile(r"\d")
_COLUMNS_SHOWN = 8


def is_time_name(key: str) -> bool:
    return _CLOCK_SUFFIX.sub("", key) in _TIME_NAMES


def holds_time(cells: Sequence[str], pattern: str | None) -> bool:
    """Whether a row is one of data. A header may name a column by a long serial number."""
    kinds = set()
    for cell in cells:
        kinds.add(kind := time_kind(cell))
        if kind in (TimeKind.MOMENT, TimeKind.DATE):
            return True
    if TimeKind.UNIX in kinds:
        return not any(is_time_name(column_key(cell)) for cell in cells)
    return bool(pattern) and any(len(c) > 7 and fits_format(c, pattern or "") for c in cells)


def with_row_names(sheet: Sheet) -> Sheet:
    """R writes a first column of row numbers, and no name above it."""
    rows, width = [cells for cells in sheet.first_rows if cells], len(sheet.header)
    numbers = {cells[0] for cells in rows if len(cells) == width + 1 and cells[0].isdigit()}
    if not any(cells[-1].strip() for cells in rows) or len(numbers) < len(rows):
        return sheet
    # A decimal comma also makes one cell too many, but leaves the time below its name.
    named = [at for at, key in enumerate(sheet.columns) if is_time_name(key)]
    if any(time_kind(rows[0][at]) and not time_kind(rows[0][at + 1]) for at in named):
        return sheet
    return sheet if time_kind(rows[0][0]) else replace(sheet, header=["", *sheet.header])


def stated_column(sheet: Sheet, name: str, option: str) -> int:
    """Find a column by its name, as written or folded, or else by its number."""
    for names, wanted in ((sheet.header, name.strip()), (sheet.columns, column_key(name))):
        found = [at for at, each in enumerate(names) if each == wanted != ""]
        if len(found) > 1:
            numbers = " or ".join(str(at + 1) for at in found)
            cause = f"several columns are named {name!r}; pass {option} {numbers}"
            raise sheet.error(sheet.header_row, None, cause)
        if found:
            return found[0]
    if name.isdecimal() and 0 < int(name) <= len(sheet.header):
        return int(name) - 1
    hint = suggestion(name, sheet.header) or f"; {shown_columns(sheet)}"
    raise sheet.error(sheet.header_row, None, f"{option} {name!r} names no column{hint}")


def shown_columns(sheet: Sheet) -> str:
    names = ", ".join(repr(name[:30]) for name in sheet.header[:_COLUMNS_SHOWN])
    return f"the columns are {names}{' and more' * (len(sheet.header) > _COLUMNS_SHOWN)}"


def stated_date_order(names: str) -> DateOrder | None:
    """Read a header such as 'Time(DD/MM/YYYY H:mm:ss)'."""
    return next((order for order, form in _ORDERS.items() if re.search(form, names.lower())), None)


class TimeColumnFinder:
    """Chooses the column, or the date and the time of day, that tell when each row was."""

    def __init__(
        self, sheet: Sheet, options: ReadOptions, is_mapped: Callable[[str], bool]
    ) -> None:
        self._sheet, self._options = sheet, options
        width = len(sheet.header)
        self._rows = [(cells + [""] * width)[:width] for cells in sheet.first_rows if any(cells)]
        self._free = [at for at, name in enumerate(sheet.header) if not is_mapped(name)]
        self._keys = [_CLOCK_SUFFIX.sub("", key) for key in sheet.columns]
        self._kinds = [_kind_of([cells[at] for cells in self._rows]) for at in range(width)]
        for at in self._named():
            is_whole = self._keys[at] != "date" or "time" not in self._keys
            if is_whole and any(is_numbered_time(cells[at]) for cells in self._rows):
                self._kinds[at] = self._kinds[at] or TimeKind.UNIX

    def find(self) -> list[int]:
        stated = self._stated()
        if len(stated) > 1:
            return stated
        pattern = self._options.time_format
        fitting = self._fitting(pattern, stated) if pattern else []
        if len(fitting) > 1:
            return fitting
        # A format of dates alone does not fit once the time of day is added, and says so.
        return self._completed(next(iter(fitting or stated), None))

    def _stated(self) -> list[int]:
        names = self._options.time_column
        if len(names) == 1 and names[0] not in self._sheet.header:
            names = names[0].split(",")
        return [stated_column(self._sheet, name, "--time-column") for name in names]

    def _fitting(self, pattern: str, stated: list[int]) -> list[int]:
        """The first column, or pair of columns, whose cells are written in this format."""
        named = self._named()
        singles = [[at] for at in stated or [*named, *self._free]]
        parts = {*stated, *named, *(at for at in self._free if self._kinds[at])}
        pairs = [list(pair) for pair in permutations(sorted(parts)[:8], 2) if {*stated} <= {*pair}]
        for columns in [*singles, *pairs]:
            cells = (joined_time([cells[at] for at in columns]) for cells in self._rows[:10])
            if any(fits_format(cell, pattern) for cell in cells):
                return columns
        return []

    def _named(self) -> list[int]:
        return [at for name in _TIME_NAMES for at in self._free if self._keys[at] == name]

    def _guess(self) -> int:
        named, dated = self._named(), [at for at in self._free if self._kinds[at] in _DATED]
        # Beside a column with a time's name, a long number that never changes is an identifier.
        dated = [
            at
            for at in dated
            if at in named or not named or self._kinds[at] is not TimeKind.UNIX or self._varies(at)
        ]
        ranks = {at: self._rank(at, named) for at in dated}
        best = [at for at in dated if ranks[at] == max(ranks.values())]
        if len(best) > 1:
            first, second = (self._sheet.header[at] or at + 1 for at in best[:2])
            cause = f"{first!r} and {second!r} both hold times; choose one with --time-column"
            raise self._sheet.error(self._sheet.header_row, None, cause)
        if best or named:
            return (best or named)[0]
        raise self._sheet.error(
            self._sheet.header_row,
            None,
            f"no column holds times that can be read ({shown_columns(self._sheet)}); name it with "
            "--time-column, and say how it is written with --time-format, as in '%d/%m/%Y %H:%M'",
        )

    def _rank(self, at: int, named: list[int]) -> tuple[int, ...]:
        """A whole time beats a date alone; then one with a time's name, or one that moves on."""
        columns, kind = self._completed(at), self._kinds[at]
        varies = any(map(self._varies, columns))
        is_whole = (kind is not TimeKind.DATE or len(columns) > 1) and (varies or at in named)
        place = len(named) - named.index(at) if at in named else 0
        is_alone = at in named and kind is not TimeKind.DATE
        return is_whole, is_alone, place, varies, kind is not TimeKind.UNIX, len(columns) == 1

    def _varies(self, at: int) -> bool:
        return len({cells[at] for cells in self._rows}) > 1

    def _completed(self, chosen: int | None) -> list[int]:
        """Give a date its time of day, or a time of day its date."""
        chosen = self._guess() if chosen is None else chosen
        kind, key = self._kinds[chosen], self._keys[chosen]
        if kind is TimeKind.CLOCK:
            return [*self._partner(chosen, TimeKind.DATE, "date"), chosen]
        if kind is TimeKind.DATE or (kind is None and key == "date"):
            return [chosen, *self._partner(chosen, TimeKind.CLOCK, "time")]
        if kind is TimeKind.MOMENT and all(is_midnight(cells[chosen]) for cells in self._rows[-9:]):
            clocks = [at for at in self._named() if self._kinds[at] is TimeKind.CLOCK]
            return [chosen, *clocks[:1]]
        return [chosen]

    def _partner(self, chosen: int, kind: TimeKind, name: str) -> list[int]:
        others = [at for at in self._free if at != chosen and self._kinds[at] in (kind, None)]
        named = [at for at in others if self._keys[at].partition("_")[0] == name]
        return [
            *(at for at in named if self._keys[at] == name or self._has_clock(at)),
            *(at for at in others if self._kinds[at]),
        ][:1]

    def _has_clock(self, at: int) -> bool:
        """Even one that cannot be read, so that it is refused and not dropped."""
        return any(re.search(r"\d[:.]\d\d[:.\s]|\d:\d\d", cells[at]) for cells in self._rows)


def _kind_of(cells: Sequence[str]) -> TimeKind | None:
    """What most of a column's cells with a digit are. A workbook gives a midnight as a date."""
    kinds = Counter(time_kind(cell) for cell in cells if _DIGIT.search(cell))
    if kinds[TimeKind.MOMENT]:
        kinds[TimeKind.MOMENT] += kinds.pop(TimeKind.DATE, 0)
    return max(kinds, key=lambda kind: (kinds[kind], kind is not None), default=None)
