"""Reads a history file into the collector, a batch of rows at a time."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, tzinfo
from functools import cache, partial
from pathlib import Path

import numpy as np

from zonecast.bins import Flags
from zonecast.errors import InputError
from zonecast.history.ahead import one_ahead
from zonecast.history.options import DateOrder, ReadOptions
from zonecast.history.read.cells import BoundedCache
from zonecast.history.read.collector import SampleCollector
from zonecast.history.read.columns import Batch, read_batches
from zonecast.history.read.feeds import ColumnFeeds
from zonecast.history.read.formats import FileLayout, heading_rows, time_cells
from zonecast.history.read.formats.ecobee import EcobeeLayout
from zonecast.history.read.formats.home_assistant import HomeAssistantLayout
from zonecast.history.read.formats.table import TableLayout
from zonecast.history.read.header import (
    TimeColumnFinder,
    holds_time,
    is_time_name,
    stated_date_order,
    with_row_names,
)
from zonecast.history.read.names import signal_named
from zonecast.history.read.roles import ROLE_NAMES
from zonecast.history.read.times import (
    EARLIEST,
    FAR_OFF,
    HOW_TO_STATE,
    NO_TIME,
    SKIPPED_HOUR,
    YEARS,
    TimeReader,
    find_date_order,
    second_occurrences,
    time_kind,
)
from zonecast.history.read.timezones import stated_timezone
from zonecast.progress import progress_bar
from zonecast.tables import Row, Sheet, column_key, open_table
from zonecast.timebase import load_timezone

_TIMES_KEPT = 250_000
_STATED_WEIGHT = 10
_SUMMARY_WORDS = frozenset(("total", "totals", "sum", "average", "mean", "min", "max"))
_COMMENT = re.compile(r"\s*#($|\s|group$|datatype$|default$)")


class HistoryFile:
    """One history file being read, which hands its values to a collector."""

    def __init__(
        self, path: Path, timezone: tzinfo, options: ReadOptions, collector: SampleCollector
    ) -> None:
        self._path = path
        self._timezone = timezone
        self._options = options
        self._collector = collector
        stated = (
            *options.time_column,
            options.zone_column,
            options.key_column,
            options.value_column,
        )
        self._stated = {column_key(name) for name in stated if name and not name.isdecimal()}
        self._repeated_hours: dict[date, list[tuple[int, Row]]] = defaultdict(list)
        self._direction = 0
        """Negative when the rows run from new to old."""

    def read(self) -> FileLayout:
        with self._open() as sheet, closing(one_ahead(read_batches(sheet))) as batches:
            size = self._path.stat().st_size
            with progress_bar("Reading", size, "B", self._options.show_progress) as bar:
                self._begin(sheet, next(batches, None) or Batch.of([], len(sheet.header)))
                for batch in batches:
                    self._read_batch(batch)
                    bar.update(sheet.position() - bar.n)
        self._collector.store.newest_first = self._direction < 0
        for timed_rows in self._repeated_hours.values():
            self._read_repeated_hour(timed_rows)
        self._collector.unread.add_columns(self._layout.other_columns)
        return self._layout

    def _begin(self, sheet: Sheet, sample: Batch) -> None:
        """Learn the layout from the first rows, and read them."""
        times = TimeColumnFinder(sheet, self._options, self._collector.catalogue.has_key).find()
        self._layout = self._layout_of(sheet, times, sample)
        headings = [cells for _, cells in heading_rows(sample, times)]
        self._time_names = " ".join(row[at] for row in (sheet.header, *headings) for at in times)
        if name := self._options.times_in:
            self._timezone = load_timezone(name)
        else:
            self._timezone = stated_timezone(self._time_names, self._timezone)
        date_order = cache(self._find_date_order)
        self._time_reader = TimeReader(self._timezone, date_order, self._options.time_format)
        self._times = BoundedCache(self._time_reader.read, _TIMES_KEPT)
        sample = self._without_headings(sample)
        self._feeds = ColumnFeeds(self._layout, sample, self._options, self._collector)
        self._read_batch(sample)

    @contextmanager
    def _open(self) -> Iterator[Sheet]:
        options = self._options
        with open_table(
            self._path,
            cache(self._weigh_name),
            is_record=partial(holds_time, pattern=options.time_format),
            encoding=options.encoding,
            sheet=options.sheet,
        ) as sheet:
            yield with_row_names(sheet)

    def _weigh_name(self, key: str) -> int:
        """How much a cell speaks for its row being the header."""
        if key in self._stated:
            return _STATED_WEIGHT
        is_mapped = not key.isdecimal() and self._collector.catalogue.has_key(key)
        return (
            is_mapped or is_time_name(key) or key in ROLE_NAMES or signal_named(key)[0] is not None
        )

    def _layout_of(self, sheet: Sheet, times: list[int], sample: Batch) -> FileLayout:
        options, catalogue, columns = self._options, self._collector.catalogue, set(sheet.columns)
        if not (options.zone_column or options.key_column or options.value_column):
            catalogue.expect(sheet.header)
            if {"entity_id", "state", "last_changed"} <= columns:
                return HomeAssistantLayout(sheet, times, catalogue)
            if {"date", "time", "system_setting"} <= columns:
                only = min(catalogue.zones) if len(catalogue.zones) == 1 else None
                return EcobeeLayout(sheet, times, options.zone or only, catalogue)
        return TableLayout(sheet, times, sample, options, catalogue)

    def _without_headings(self, sample: Batch) -> Batch:
        rows = heading_rows(sample, self._layout.time_columns)
        for number, cells in rows:
            has_number = any(re.match(r"\W*\d", cells[at]) for at in self._own_value_columns)
            if has_number or any(cells[at].strip() for at in self._layout.name_columns):
                place = f"row {number}"
                self._collector.leave_out("rows with no time, below the header", 1, place)
        return sample.take(slice(len(rows), None)) if rows else sample

    @property
    def _own_value_columns(self) -> list[int]:
        return [at for at in self._layout.value_columns if at < len(self._layout.sheet.header)]

    def _find_date_order(self) -> DateOrder | None:
        stated = self._options.date_order or stated_date_order(self._time_names)
        if stated or not self._path.is_file():  # a pipe can be read only once
            return stated
        with self._open() as sheet:
            columns = (time_cells(b, self._layout.time_columns) for b in read_batches(sheet))
            return find_date_order(cell for column in columns for cell in column.cells)

    def _read_batch(self, batch: Batch) -> None:
        layout = self._layout
        first, cells = layout.time_columns[0], time_cells(batch, layout.time_columns)
        try:
            times = layout.parsed(batch.numbers, first, cells, self._times.__getitem__, np.int64)
        except InputError:
            # A second header, a comment or a line of totals may have digits where the time is.
            batch = batch.take(self._rows_of_data(batch))
            cells = time_cells(batch, layout.time_columns)
            times = layout.parsed(batch.numbers, first, cells, self._times.__getitem__, np.int64)
        times = times[cells.codes]
        if (irregular := times < EARLIEST).any():
            for at in np.flatnonzero(irregular).tolist():
                self._set_aside(batch.row(at), int(times[at]), cells[at])
            batch, times = batch.take(~irregular), times[~irregular]
        self._direction += int(np.sign(np.diff(times)).sum())
        self._feeds.read(batch, times)

    def _rows_of_data(self, batch: Batch) -> Flags:
        cells = time_cells(batch, self._layout.time_columns)
        is_data = cells.where(time_kind)
        for at in np.flatnonzero(~is_data).tolist():
            is_data[at] = not self._holds_no_data(batch.row(at))
        return is_data

    def _set_aside(self, row: Row, time: int, cell: str) -> None:
        place = f"row {row[0]}: {cell!r}"
        if time == FAR_OFF:
            what = f"rows dated outside {YEARS[0]} to {YEARS[-1]}"
            self._collector.leave_out(what, 1, place)
        elif time == SKIPPED_HOUR:
            self._collector.leave_out(f"rows at a time that {self._timezone} skips", 1, place)
        elif time != NO_TIME:
            self._repeated_hours[datetime.fromtimestamp(-time, self._timezone).date()].append(
                (-time, row)
            )
        elif not self._holds_no_data(row):
            cause = f"{cell[:60]!r} is not a date and time" if cell.strip() else "it is empty"
            column = self._layout.header[self._layout.time_columns[0]]
            raise self._layout.sheet.error(
                row[0], column, f"{cause}; correct it, or {HOW_TO_STATE}"
            )

    def _holds_no_data(self, row: Row) -> bool:
        """A row with no values, a comment, totals, or the header of a file that was appended."""
        (number, cells), sheet = row, self._layout.sheet
        if not "".join(cells[at] for at in self._own_value_columns).strip():
            return True
        keys = [column_key(cell) for cell in cells]
        label = next(filter(None, keys), "").partition("_")[0]
        if keys == sheet.columns or _COMMENT.match(cells[0]) or label in _SUMMARY_WORDS:
            return True
        if all(sheet.columns[at] in keys and sheet.columns[at] for at in self._layout.time_columns):
            cause = "a table with other columns begins here; save it as a file of its own"
            raise sheet.error(number, None, cause)
        return False

    def _read_repeated_hour(self, timed_rows: list[tuple[int, Row]]) -> None:
        step = -1 if self._direction < 0 else 1
        clock = [time for time, _ in timed_rows[::step]]
        rows = [row for _, row in timed_rows[::step]]
        streams = [tuple(cells[at] for at in self._layout.name_columns) for _, cells in rows]
        times = [
            self._time_reader.second_occurrence(time) if second else time
            for time, second in zip(clock, second_occurrences(clock, streams), strict=True)
        ]
        batch = Batch.of(rows[::step], len(self._layout.sheet.header))
        self._feeds.read(batch, np.array(times[::step]))
