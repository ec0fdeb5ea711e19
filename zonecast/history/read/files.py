"""Reads a history file into the collector, a chunk of rows at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, tzinfo
from functools import cache
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from zonecast.bins import Flags, Ints
from zonecast.errors import InputError
from zonecast.history.options import DateOrder, ReadOptions
from zonecast.history.read.catalogue import MOST_SERIES
from zonecast.history.read.cells import BoundedCache, ValueReader, find_decimal_mark
from zonecast.history.read.collector import SampleCollector
from zonecast.history.read.formats import FileLayout
from zonecast.history.read.formats.ecobee import EcobeeLayout
from zonecast.history.read.formats.home_assistant import HomeAssistantLayout
from zonecast.history.read.formats.table import TableLayout, is_history_column
from zonecast.history.read.times import (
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
from zonecast.tables import Row, Sheet, column_key, open_table

_CELLS_AT_ONCE = 12_000
_FEWEST_ROWS_AT_ONCE = 200
_ROWS_SEARCHED_FOR_DECIMALS = 50_000
_TIMES_KEPT = 250_000
_VALUES_KEPT = 30_000
_SUMMARY_WORDS = frozenset(("total", "totals", "sum", "average", "mean", "min", "max"))

Item = TypeVar("Item")
Number = TypeVar("Number", int, float)


class _Feed(NamedTuple):
    """A column, and one way in which it is read. In a long table there are several."""

    column: int
    signal: Signal
    unit: str


class HistoryFile:
    """One history file being read, which hands its values to a collector."""

    def __init__(
        self, path: Path, timezone: tzinfo, options: ReadOptions, collector: SampleCollector
    ) -> None:
        self._path = path
        self._timezone = timezone
        self._options = options
        self._collector = collector
        self._streams: BoundedCache[tuple[str, ...], int] = BoundedCache(
            self._open_stream, MOST_SERIES + 1
        )
        """Rows with the same names in them are one stream."""
        self._series: dict[_Feed, Ints] = {}
        """By stream; -1 where the stream has no such feed."""
        self._values: BoundedCache[tuple[Signal, str], BoundedCache[str, float]] = BoundedCache(
            self._value_cache, 100
        )
        self._decimal_mark = cache(self._find_decimal_mark)
        self._repeated_hours: dict[date, list[tuple[int, Row]]] = defaultdict(list)
        self._direction = 0
        """Negative when the rows run from new to old."""

    def read(self) -> FileLayout:
        with self._open() as self._layout:
            timezone = UTC if self._layout.in_utc else self._timezone
            self._time_reader = TimeReader(timezone, cache(self._find_date_order))
            self._times = BoundedCache(self._time_reader.read, _TIMES_KEPT)
            for rows in _chunks(self._layout):
                self._read_chunk(rows)
        self._collector.store.newest_first = self._direction < 0
        for timed_rows in self._repeated_hours.values():
            self._read_repeated_hour(timed_rows)
        return self._layout

    @contextmanager
    def _open(self) -> Iterator[FileLayout]:
        options, zones = self._options, self._collector.catalogue.zones
        with open_table(
            self._path, is_history_column, encoding=options.encoding, sheet=options.sheet
        ) as sheet:
            yield _layout_of(sheet, options.zone or (min(zones) if len(zones) == 1 else None))

    def _find_date_order(self) -> DateOrder | None:
        if self._options.date_order or not self._path.is_file():  # a pipe can be read only once
            return self._options.date_order
        with self._open() as layout:
            chunks = (dict.fromkeys(layout.time_cells(_columns(rows))) for rows in _chunks(layout))
            return find_date_order(cell for cells in chunks for cell in cells)

    def _find_decimal_mark(self) -> str | None:
        if self._options.decimal_mark or not self._path.is_file():
            return self._options.decimal_mark
        with self._open() as layout:
            rows = islice(layout.rows(), _ROWS_SEARCHED_FOR_DECIMALS)
            return find_decimal_mark(cells[at] for _, cells in rows for at in layout.value_columns)

    def _value_cache(self, reading: tuple[Signal, str]) -> BoundedCache[str, float]:
        return BoundedCache(ValueReader(*reading, self._decimal_mark).read, _VALUES_KEPT)

    def _read_chunk(self, rows: list[Row]) -> None:
        columns = _columns(rows)
        cells = self._layout.time_cells(columns)
        times = self._parse(self._times, cells, np.int64, rows, self._layout.time_columns[0])
        if (irregular := times < EARLIEST).any():
            for at in np.flatnonzero(irregular).tolist():
                self._set_aside(rows[at], int(times[at]), cells[at])
            rows, times = _where(rows, ~irregular), times[~irregular]
            columns = _columns(rows)
        self._direction += int(np.sign(np.diff(times)).sum())
        if rows:
            self._read_rows(rows, columns, times)

    def _read_rows(self, rows: list[Row], columns: list[tuple[str, ...]], times: Ints) -> None:
        names = [columns[at] for at in self._layout.name_columns]
        keys = zip(*names, strict=True) if names else [()] * len(rows)
        streams = np.fromiter(map(self._streams.__getitem__, keys), np.int64, len(rows))
        for feed, by_stream in self._series.items():
            series, cells = by_stream.take(streams, mode="clip"), columns[feed.column]
            if (fed := series >= 0).all():
                self._read_values(feed, rows, cells, series, times)
            elif fed.any():
                some_rows, some_cells = _where(rows, fed), _where(cells, fed)
                self._read_values(feed, some_rows, some_cells, series[fed], times[fed])

    def _read_values(
        self, feed: _Feed, rows: list[Row], cells: Sequence[str], series: Ints, times: Ints
    ) -> None:
        def place(at: int) -> str:
            return f"row {rows[at][0]}, column {self._layout.header[feed.column]!r}: {cells[at]!r}"

        parsed = self._values[feed.signal, feed.unit]
        values = self._parse(parsed, cells, np.float32, rows, feed.column)
        self._collector.add(series, times, values, feed.unit, place)

    def _parse(
        self,
        parsed: BoundedCache[str, Number],
        cells: Sequence[str],
        kind: type[np.generic],
        rows: list[Row],
        column: int,
    ) -> np.ndarray:
        unread = iter(cells)
        try:
            return np.fromiter(map(parsed.__getitem__, unread), kind, len(cells))
        except ValueError as error:
            at = len(cells) - len(list(unread)) - 1
            raise self._error(rows[at], column, f"{cells[at][:60]!r} {error}") from None

    def _open_stream(self, names: tuple[str, ...]) -> int:
        stream = len(self._streams)
        if stream >= MOST_SERIES:
            raise InputError(f"{self._path} names over {MOST_SERIES:,} zones, devices or keys")
        for column in self._layout.value_columns:
            for number, unit in self._collector.open(self._layout.origin(names, column)):
                feed = _Feed(column, self._collector.catalogue.series[number].signal, unit)
                by_stream = self._series.get(feed, np.empty(0, np.int64))
                if len(by_stream) < stream + 2:  # the last stays -1, for later streams to clip to
                    by_stream = self._series[feed] = np.append(by_stream, [-1] * (stream + 2))
                by_stream[stream] = number
        return stream

    def _set_aside(self, row: Row, time: int, cell: str) -> None:
        place = f"row {row[0]}: {cell!r}"
        if time == FAR_OFF:
            self._collector.leave_out(f"rows dated outside {YEARS[0]} to {YEARS[-1]}", 1, place)
        elif time == SKIPPED_HOUR:
            self._collector.leave_out(f"rows at a time that {self._timezone} skips", 1, place)
        elif time != NO_TIME:
            self._repeated_hours[datetime.fromtimestamp(-time, self._timezone).date()].append(
                (-time, row)
            )
        elif not self._holds_no_data(row[1]):
            cause = f"{cell[:60]!r} is not a date and time" if cell.strip() else "it is empty"
            raise self._error(row, self._layout.time_columns[0], cause)

    def _holds_no_data(self, cells: list[str]) -> bool:
        """A row with no values, a line of totals, or the header of a file that was appended."""
        keys = {column_key(cell) for cell in cells}
        return (
            not "".join(cells[at] for at in self._layout.value_columns).strip()
            or not keys.isdisjoint(_SUMMARY_WORDS)
            or keys.issuperset(self._layout.sheet.columns)
        )

    def _read_repeated_hour(self, timed_rows: list[tuple[int, Row]]) -> None:
        step = -1 if self._direction < 0 else 1
        clock = [time for time, _ in timed_rows[::step]]
        rows = [row for _, row in timed_rows[::step]]
        streams = [tuple(cells[at] for at in self._layout.name_columns) for _, cells in rows]
        times = [
            self._time_reader.second_occurrence(time) if second else time
            for time, second in zip(clock, second_occurrences(clock, streams), strict=True)
        ]
        self._read_rows(rows[::step], _columns(rows[::step]), np.array(times[::step]))

    def _error(self, row: Row, column: int, cause: str) -> InputError:
        return self._layout.sheet.error(row[0], self._layout.header[column], cause)


def _layout_of(sheet: Sheet, zone: str | None) -> FileLayout:
    """`zone` is for a file that has no zone column."""
    columns = set(sheet.columns)
    if {"entity_id", "state", "last_changed"} <= columns:
        return HomeAssistantLayout(sheet)
    if {"date", "time", "system_setting"} <= columns:
        return EcobeeLayout(sheet, zone)
    return TableLayout(sheet, zone)


def _chunks(layout: FileLayout) -> Iterator[list[Row]]:
    rows, size = layout.rows(), max(_CELLS_AT_ONCE // len(layout.header), _FEWEST_ROWS_AT_ONCE)
    while chunk := list(islice(rows, size)):
        yield chunk


def _columns(rows: list[Row]) -> list[tuple[str, ...]]:
    return list(zip(*[cells for _, cells in rows], strict=True))


def _where(items: Sequence[Item], flags: Flags) -> list[Item]:
    return list(compress(items, flags.tobytes()))
