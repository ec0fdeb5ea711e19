"""A table in batches of columns. Cells repeat, so each distinct one is held once."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Generic, TypeVar

import numpy as np
import pyarrow
from pyarrow import csv

from zonecast.bins import Flags, Ints
from zonecast.tables import Row, Sheet

_CHARACTERS_AT_ONCE = 2 << 20
_CELLS_AT_ONCE = 100_000
_FEWEST_ROWS_AT_ONCE = 200
_CHARACTERS_A_COLUMN = 4000  # or a very wide table's batches would have only a few rows
_MOST_CHARACTERS_AT_ONCE = 4 << 20

Cell = TypeVar("Cell", bound=Hashable)
Other = TypeVar("Other", bound=Hashable)


class Column(Generic[Cell]):
    """Row n holds `cells[codes[n]]`, and each of `cells` is in some row."""

    def __init__(self, codes: Ints, cells: Callable[[], Sequence[Cell]]) -> None:
        self.codes = codes
        self._list_cells = cells

    @staticmethod
    def of(cells: Iterable[Other]) -> "Column[Other]":
        numbers: dict[Other, int] = {}
        codes = [numbers.setdefault(cell, len(numbers)) for cell in cells]
        return Column(np.array(codes, np.int64), lambda: list(numbers))

    @cached_property
    def cells(self) -> Sequence[Cell]:
        return self._list_cells()

    def __getitem__(self, row: int) -> Cell:
        return self.cells[int(self.codes[row])]

    def map(self, change: Callable[[Cell], Other]) -> "Column[Other]":
        changed = Column.of(map(change, self.cells))
        return Column(changed.codes[self.codes], lambda: changed.cells)

    def where(self, test: Callable[[Cell], object]) -> Flags:
        """Flag the rows whose cell passes."""
        return np.fromiter(map(test, self.cells), np.bool_, len(self.cells))[self.codes]

    def replaced(self, rows: Flags, cell: Cell) -> "Column[Cell]":
        codes = np.where(rows, len(self.cells), self.codes)
        # `take` drops the cells that no row has now.
        return Column(codes, lambda: [*self.cells, cell]).take(slice(None))

    def take(self, rows: Flags | Ints | slice) -> "Column[Cell]":
        codes = self.codes[rows]
        used = np.bincount(codes) > 0
        kept = np.flatnonzero(used)
        return Column((used.cumsum() - 1)[codes], lambda: [self.cells[n] for n in kept.tolist()])


@dataclass(frozen=True, slots=True)
class Batch:
    """Some rows of a table."""

    numbers: Ints
    """Each row's, as an editor shows it."""
    columns: list[Column[str]]

    @classmethod
    def of(cls, rows: Sequence[Row], width: int) -> "Batch":
        columns = zip(*(cells for _, cells in rows), strict=True) if rows else [()] * width
        return cls(np.array([n for n, _ in rows], np.int64), list(map(Column.of, columns)))

    def __len__(self) -> int:
        return len(self.numbers)

    def row(self, at: int) -> Row:
        return int(self.numbers[at]), [column[at] for column in self.columns]

    def take(self, rows: Flags | slice) -> "Batch":
        return Batch(self.numbers[rows], [column.take(rows) for column in self.columns])

    def zipped(self, columns: Sequence[int]) -> Column[tuple[str, ...]]:
        """Return some columns as one."""
        chosen = [self.columns[at] for at in columns]
        if len(chosen) == 1:
            return Column(chosen[0].codes, lambda: list(zip(chosen[0].cells)))
        codes, firsts = np.zeros(len(self), np.int64), np.arange(min(len(self), 1))
        for column in chosen:
            pairs = codes * len(column.cells) + column.codes
            _, firsts, codes = np.unique(pairs, return_index=True, return_inverse=True)
        parts = [[column.cells[n] for n in column.codes[firsts].tolist()] for column in chosen]
        return Column(
            codes, lambda: list(zip(*parts, strict=True)) if parts else [()] * len(firsts)
        )


def read_batches(sheet: Sheet) -> Iterator[Batch]:
    """Yield all the rows below the header. Some may be empty."""
    width = len(sheet.header)
    if not sheet.separator:
        rows, size = sheet.rows(), max(_CELLS_AT_ONCE // width, _FEWEST_ROWS_AT_ONCE)
        while some := list(islice(rows, size)):
            yield Batch.of(some, width)
        return
    first_row = sheet.body_row
    size = min(max(_CHARACTERS_AT_ONCE, width * _CHARACTERS_A_COLUMN), _MOST_CHARACTERS_AT_ONCE)
    for block in sheet.blocks(size):
        if columns := _even_columns(block, sheet.separator, width):
            lines = len(columns[0].codes)
            yield Batch(np.arange(first_row, first_row + lines), columns)
        else:
            lines = _count_lines(block)
            yield Batch.of(list(sheet.rows_in(block, first_row)), width)
        first_row += lines


def _even_columns(block: str, separator: str, width: int) -> list[Column[str]] | None:
    """Arrow splits only a block whose every line is one whole row, and cannot skip a space."""
    has_quotes = '"' in block
    if has_quotes and (f'{separator} "' in block or block.count('"') % 2):
        return None
    data, names = block.encode(), list(map(str, range(width)))
    distinct = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
    with suppress(pyarrow.ArrowInvalid):
        table = csv.read_csv(
            pyarrow.py_buffer(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, distinct), check_utf8=False),
            pyarrow.system_memory_pool(),  # Arrow's own keeps tens of megabytes that it has freed
        )
        if not has_quotes or len(table) == _count_lines(block):
            return [_from_arrow(column) for column in table.columns]
    return None


def _from_arrow(column: pyarrow.ChunkedArray) -> Column[str]:
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    # `to_numpy` would load pandas, where that is installed.
    codes = np.frombuffer(array.indices.buffers()[1], np.int32, len(array))
    return Column(codes.astype(np.int64), array.dictionary.to_pylist)


def _count_lines(block: str) -> int:
    returns = block.count("\r") - block.count("\r\n") if "\r" in block else 0
    return block.count("\n") + returns + (block[-1] not in "\r\n")
