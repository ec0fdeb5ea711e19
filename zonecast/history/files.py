"""Reads a history file into the intake, a chunk of rows at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, tzinfo
from functools import cache
from itertools import compress, islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from zonecast.bins import Ints
from zonecast.errors import InputError
from zonecast.history.cells import ValueReader, find_decimal_mark
from zonecast.history.formats import Layout, is_history_column, layout_of
from zonecast.history.intake import MOST_SERIES, Intake
from zonecast.history.memo import Memo
from zonecast.history.options import DateOrder, ReadOptions
from zonecast.history.times import (
    EARLIEST,
    FAR_OFF,
    NO_TIME,
    SKIPPED_HOUR,
    YEARS,
    TimeReader,
    find_date_order,
    second_occurrences,
)
from zonecast.signals import Signal
from zonecast.tables import Row, column_key, open_table
from zonecast.timebase import DAY_S

_CELLS_AT_ONCE = 40_000
_FEWEST_ROWS_AT_ONCE = 200
_TIMES_KEPT = 250_000
_VALUES_KEPT = 30_000
_SUMMARY_WORDS = frozenset(("total", "totals", "sum", "average", "mean", "min", "max"))

Number = TypeVar("Number", int, float)
Reading = tuple[Signal, str]
"""A series' signal and unit, which decide how its cells are read."""


class HistoryFile:
    def __init__(self, path: Path, timezone: tzinfo, options: ReadOptions, intake: Intake) -> None:
        self._path = path
        self._timezone = timezone
        self._options = options
        self._intake = intake
        self._streams: Memo[tuple[str, ...], int] = Memo(self._open_stream, MOST_SERIES + 1)
        """Rows with the same names in them are one stream."""
        self._feeds: dict[tuple[int, Reading], dict[int, int]] = defaultdict(dict)
        """By column and reading, the series that each stream feeds."""
        self._lookups: dict[tuple[int, Reading], Ints] = {}
        self._values: dict[Reading, Memo[str, float]] = {}
        self._repeated_hours: dict[int, list[tuple[int, int, Row]]] = defaultdict(list)
        self._direction = 0
        self._decimal_mark = cache(self._find_decimal_mark)

    def read(self) -> Layout:
        with self._open() as self._layout:
            timezone = UTC if self._layout.in_utc else self._timezone
            self._time_reader = TimeReader(timezone, cache(self._find_date_order))
            self._times = Memo(self._time_reader.read, _TIMES_KEPT)
            for chunk in _chunks(self._layout):
                self._read_chunk(chunk)
        self._intake.spool.newest_first = self._direction < 0
        for held in self._repeated_hours.values():
            self._read_repeated_hour(held)
        return self._layout

    @contextmanager
    def _open(self) -> Iterator[Layout]:
        options, zones = self._options, self._intake.catalogue.zones
        name = self._path.name.removesuffix(".gz").rsplit(".", 1)[0]
        zone = options.zone or (next(iter(zones)) if len(zones) == 1 else name)
        with open_table(
            self._path, is_history_column, encoding=options.encoding, sheet=options.sheet
        ) as sheet:
            yield layout_of(sheet, zone)

    def _find_date_order(self) -> DateOrder | None:
        if self._options.date_order or not self._path.is_file():
            return self._options.date_order
        with self._open() as layout:
            chunks = (set(layout.time_cells(_columns(chunk))) for chunk in _chunks(layout))
            return find_date_order(cell for cells in chunks for cell in sorted(cells))

    def _find_decimal_mark(self) -> str | None:
        if self._options.decimal_mark or not self._path.is_file():
            return self._options.decimal_mark
        if not self._layout.sheet.separator:
            return "."
        with self._open() as layout:
            rows = islice(layout.rows(), _CELLS_AT_ONCE)
            return find_decimal_mark(cells[at] for _, cells in rows for at in layout.value_columns)

    def _read_chunk(self, chunk: list[Row], times: Ints | None = None) -> None:
        layout, columns = self._layout, _columns(chunk)
        if times is None:
            cells = layout.time_cells(columns)
            times = self._parse(self._times, cells, np.int64, chunk, layout.time_columns[0])
            if (irregular := times < EARLIEST).any():
                for at in np.flatnonzero(irregular).tolist():
                    self._set_aside(chunk[at], int(times[at]), cells[at])
                chunk, times = list(compress(chunk, ~irregular)), times[~irregular]
                if not chunk:
                    return
                columns = _columns(chunk)
            self._direction += int(np.sign(np.diff(times)).sum())
        names = zip(*(columns[at] for at in layout.name_columns), strict=True)
        if not layout.name_columns:
            names = zip(*[[""] * len(chunk)], strict=True)
        streams = np.fromiter(map(self._streams.__getitem__, names), np.int64, len(chunk))
        for feed in self._feeds:
            series = self._lookup(feed)[streams]
            fed = series >= 0
            if fed.all():
                self._read_values(feed, chunk, columns[feed[0]], series, times)
            elif fed.any():
                flags = fed.tolist()
                rows, cells = (list(compress(s, flags)) for s in (chunk, columns[feed[0]]))
                self._read_values(feed, rows, cells, series[fed], times[fed])

    def _read_values(
        self,
        feed: tuple[int, Reading],
        rows: list[Row],
        cells: Sequence[str],
        series: Ints,
        times: Ints,
    ) -> None:
        column, reading = feed
        if reading not in self._values:
            reader = ValueReader(*reading, self._decimal_mark)
            self._values[reading] = Memo(reader.read, _VALUES_KEPT)
        values = self._parse(self._values[reading], cells, np.float32, rows, column)

        def place(at: int) -> str:
            return f"row {rows[at][0]}, column {self._layout.header[column]!r}: {cells[at]!r}"

        self._intake.add(series, times, values, place)

    def _parse(
        self,
        memo: Memo[str, Number],
        cells: Sequence[str],
        kind: type[np.generic],
        rows: list[Row],
        column: int,
    ) -> np.ndarray:
        unread = iter(cells)
        try:
            return np.fromiter(map(memo.__getitem__, unread), kind, len(cells))
        except ValueError as error:
            at = len(cells) - len(list(unread)) - 1
            cause = f"{cells[at][:60]!r} {error}"
            raise self._layout.sheet.error(
                rows[at][0], self._layout.header[column], cause
            ) from None

    def _open_stream(self, names: tuple[str, ...]) -> int:
        stream = len(self._streams)
        if stream >= MOST_SERIES:
            raise InputError(f"{self._path} names over {MOST_SERIES:,} zones, devices or keys")
        for column in self._layout.value_columns:
            origin = self._layout.origin(names[: len(self._layout.name_columns)], column)
            for number in self._intake.open(origin):
                one = self._intake.catalogue.series[number]
                self._feeds[column, (one.signal, one.unit)][stream] = number
        self._lookups.clear()
        return stream

    def _lookup(self, feed: tuple[int, Reading]) -> Ints:
        if feed not in self._lookups:
            self._lookups[feed] = np.full(len(self._streams), -1)
            self._lookups[feed][list(self._feeds[feed])] = list(self._feeds[feed].values())
        return self._lookups[feed]

    def _set_aside(self, row: Row, time: int, cell: str) -> None:
        number, cells = row
        layout, place = self._layout, f"row {number}: {cell!r}"
        if time == FAR_OFF:
            self._intake.leave_out(f"rows dated outside {YEARS[0]} to {YEARS[-1]}", 1, place)
        elif time == SKIPPED_HOUR:
            self._intake.leave_out(f"rows at a time that {self._timezone} skips", 1, place)
        elif time != NO_TIME:
            self._repeated_hours[(-time + DAY_S // 2) // (7 * DAY_S)].append((-time, 0, row))
        elif not self._is_decoration(cells):
            cause = f"{cell[:60]!r} is not a date and time" if cell.strip() else "it is empty"
            raise layout.sheet.error(number, layout.header[layout.time_columns[0]], cause)

    def _is_decoration(self, cells: list[str]) -> bool:
        """A line of totals, a note, a row with no values, or the header of a file appended."""
        keys = [column_key(cell) for cell in cells if cell.strip()]
        return (
            not "".join(cells[at] for at in self._layout.value_columns).strip()
            or keys[0] in _SUMMARY_WORDS
            or set(self._layout.sheet.columns) - {""} <= set(keys)
        )

    def _read_repeated_hour(self, held: list[tuple[int, int, Row]]) -> None:
        step = -1 if self._direction < 0 else 1
        streams: dict[tuple[str, ...], list[tuple[int, Row]]] = defaultdict(list)
        for time, _, row in held[::step]:
            streams[tuple(row[1][at] for at in self._layout.name_columns)].append((time, row))
        rows, times = [], []
        for entries in streams.values():
            later = second_occurrences([time for time, _ in entries])
            for (time, row), second in zip(entries, later, strict=True):
                rows.append(row)
                times.append(self._time_reader.second_occurrence(time) if second else time)
        self._read_chunk(rows[::step], np.array(times[::step]))


def _chunks(layout: Layout) -> Iterator[list[Row]]:
    rows, size = layout.rows(), max(_CELLS_AT_ONCE // len(layout.header), _FEWEST_ROWS_AT_ONCE)
    while chunk := list(islice(rows, size)):
        yield chunk


def _columns(chunk: list[Row]) -> list[tuple[str, ...]]:
    return list(zip(*(cells for _, cells in chunk), strict=True))
