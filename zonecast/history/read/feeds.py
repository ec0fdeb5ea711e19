"""Hands each column of a file's rows to the series that it feeds."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from zonecast.bins import Ints
from zonecast.devices.usable import says_no_reading
from zonecast.errors import InputError
from zonecast.history.options import ReadOptions
from zonecast.history.read.catalogue import MOST_SERIES, SeriesOrigin
from zonecast.history.read.cells import (
    BLANK,
    UNAVAILABLE,
    BoundedCache,
    CellMeaning,
    ValueReader,
    find_decimal_mark,
)
from zonecast.history.read.collector import SampleCollector
from zonecast.history.read.columns import Batch, Column
from zonecast.history.read.formats import FileLayout

_VALUES_KEPT = 30_000
_MEANINGS_KEPT = 100


class _Feed(NamedTuple):
    """A column, and one way in which it is read. In a long table there are several."""

    column: int
    meaning: CellMeaning


class ColumnFeeds:
    """Rows with the same names in them are one stream, each of whose columns feeds some series."""

    def __init__(
        self, layout: FileLayout, sample: Batch, options: ReadOptions, collector: SampleCollector
    ) -> None:
        self._layout, self._collector = layout, collector
        self._streams: BoundedCache[tuple[str, ...], int] = BoundedCache(
            self._open_stream, MOST_SERIES + 1
        )
        self._series: dict[_Feed, Ints] = {}
        """By stream; -1 where the stream has no such feed."""
        self._unfed: dict[int, dict[int, SeriesOrigin]] = defaultdict(dict)
        """By column and stream: what feeds nothing, and has been empty so far."""
        columns = [sample.columns[at] for at in layout.value_columns if at < len(sample.columns)]
        cells = (cell for column in columns for cell in column.cells)
        self._decimal_mark = options.decimal_mark or find_decimal_mark(cells)
        self._null = BLANK if _is_padded_with_nulls(columns) else UNAVAILABLE
        self._values = BoundedCache(self._value_cache, _MEANINGS_KEPT)

    def read(self, batch: Batch, times: Ints) -> None:
        if not len(batch):
            return
        batch = self._layout.completed(batch)
        names = batch.zipped(self._layout.name_columns)
        streams = np.fromiter(map(self._streams.__getitem__, names.cells), np.int64)
        for feed, by_stream in self._series.items():
            series, column = by_stream.take(streams, mode="clip"), batch.columns[feed.column]
            if (series >= 0).all():
                self._read_values(feed, batch.numbers, column, series[names.codes], times)
            elif (series >= 0).any():
                fed = (series := series[names.codes]) >= 0
                self._read_values(
                    feed, batch.numbers[fed], column.take(fed), series[fed], times[fed]
                )
        for at, unfed in self._unfed.items():
            if not unfed.keys().isdisjoint(streams.tolist()):
                self._note_unread(batch.columns[at], streams[names.codes], unfed)

    def _read_values(
        self, feed: _Feed, rows: Ints, column: Column[str], series: Ints, times: Ints
    ) -> None:
        def place(at: int) -> str:
            return f"row {rows[at]}, column {self._layout.header[feed.column]!r}: {column[at]!r}"

        read = self._values[feed.meaning].__getitem__
        values = self._layout.parsed(rows, feed.column, column, read, np.float32)
        self._collector.add(series, times, values, column.codes, feed.meaning, place)

    def _note_unread(
        self, column: Column[str], streams: Ints, unfed: dict[int, SeriesOrigin]
    ) -> None:
        rows = np.flatnonzero(np.isin(streams, list(unfed)))
        rows = rows[~column.take(rows).where(says_no_reading)]
        for row in np.sort(rows[np.unique(streams[rows], return_index=True)[1]]).tolist():
            self._collector.unread.add(unfed.pop(int(streams[row])), column[row])

    def _value_cache(self, meaning: CellMeaning) -> BoundedCache[str, float]:
        return BoundedCache(ValueReader(meaning, self._decimal_mark, self._null).read, _VALUES_KEPT)

    def _open_stream(self, names: tuple[str, ...]) -> int:
        stream = len(self._streams)
        if stream >= MOST_SERIES:
            cause = f"names over {MOST_SERIES:,} zones, devices or keys"
            raise InputError(
                f"{self._layout.sheet.path} {cause}; see --zone-column and --key-column"
            )
        for column in self._layout.value_columns:
            origin = self._layout.origin(names, column)
            if not (fed := self._collector.open(origin)):
                self._unfed[column][stream] = origin
            for number, meaning in fed:
                feed = _Feed(column, meaning)
                by_stream = self._series.get(feed, np.empty(0, np.int64))
                if len(by_stream) < stream + 2:  # the last stays -1, for later streams to clip to
                    by_stream = self._series[feed] = np.append(by_stream, [-1] * (stream + 2))
                by_stream[stream] = number
        return stream


def _is_padded_with_nulls(columns: list[Column[str]]) -> bool:
    """Whether a wide table writes null, NaN or the like where another key had something to say.

    Most of its rows then have one. Elsewhere such a word is what the device said.
    """
    is_null = cache(lambda cell: bool(cell.strip()) and says_no_reading(cell))
    nulls = (column.where(is_null) for column in columns)
    mixed = [flags for flags in nulls if not flags.all()]
    return len(mixed) > 1 and np.any(mixed, axis=0).mean() > 0.5
