"""The kinds of history file, one to a module, and what each tells the reader of its columns."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from zonecast.bins import Ints
from zonecast.history.options import Sampling
from zonecast.history.read.catalogue import SeriesOrigin
from zonecast.history.read.columns import Batch, Column
from zonecast.history.read.times import joined_time
from zonecast.tables import Row, Sheet


class FileLayout(ABC):
    """Which of a history file's columns hold times, names and values."""

    title: str
    sampling: Sampling | None = None

    def __init__(
        self, sheet: Sheet, times: Sequence[int], names: Sequence[int], added: Sequence[str] = ()
    ) -> None:
        self.sheet = sheet
        self.header = [*sheet.header, *added]
        """With the columns that `completed` works out from the others."""
        self.time_columns = times
        self.name_columns = names
        """The columns that say whose values a row holds."""
        taken = {*times, *names}
        self.value_columns = [at for at, name in enumerate(self.header) if name and at not in taken]
        self.other_columns: list[str] = []
        """Those that a table with one column of values has besides, and that are not read."""

    @abstractmethod
    def origin(self, names: Sequence[str], column: int) -> SeriesOrigin:
        """Say what a column holds, in the rows that have these cells in `name_columns`."""

    def completed(self, batch: Batch) -> Batch:
        """Return rows that have a time, with all the columns of `header`."""
        return batch

    def parsed(
        self,
        rows: Ints,
        at: int,
        column: Column[str],
        read: Callable[[str], float],
        kind: type[np.generic],
    ) -> np.ndarray:
        """Read a column's distinct cells. One that cannot be read is refused by its row."""
        unread = iter(column.cells)
        try:
            return np.fromiter(map(read, unread), kind, len(column.cells))
        except ValueError as error:
            code = len(column.cells) - len(list(unread)) - 1
            row = int(rows[(column.codes == code).argmax()])
            cause = f"{column.cells[code][:60]!r} {error}"
            raise self.sheet.error(row, self.header[at], cause) from None


def time_cells(batch: Batch, columns: Sequence[int]) -> Column[str]:
    if len(columns) == 1:
        return batch.columns[columns[0]]
    return batch.zipped(columns).map(joined_time)


def heading_rows(batch: Batch, time_columns: Sequence[int]) -> list[Row]:
    """The rows, such as one of units, that come before the first that has a time."""
    timed = time_cells(batch, time_columns).where(re.compile(r"\d").search)
    return [batch.row(at) for at in range(timed.argmax())] if timed.any() else []
