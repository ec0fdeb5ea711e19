"""The kinds of history file, one to a module, and what each tells the reader of its columns."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from zonecast.history.options import Sampling
from zonecast.history.read.catalogue import SeriesOrigin
from zonecast.tables import Row, Sheet


class FileLayout(ABC):
    """An open history file's rows, and which columns hold times, names and values."""

    title: str
    sampling: Sampling | None = None
    in_utc = False
    """Its times with no offset are UTC."""

    def __init__(
        self, sheet: Sheet, times: Sequence[int], names: Sequence[int], added: Sequence[str] = ()
    ) -> None:
        self.sheet = sheet
        self.header = [*sheet.header, *added]
        """With the columns that `rows` works out from the others."""
        self.time_columns = times
        self.name_columns = names
        """The columns that say whose values a row holds."""
        taken = {*times, *names}
        self.value_columns = [at for at, name in enumerate(self.header) if name and at not in taken]
        self._rows = sheet.rows()
        self._first = list(islice(self._rows, 1))
        self.units: list[str] = []
        """The row below the header, if it has no time in it."""
        if self._first and not re.search(r"\d\d", "".join(self._first[0][1])):
            self.units = self._first.pop()[1]

    def rows(self) -> Iterator[Row]:
        return chain(self._first, self._rows)

    @abstractmethod
    def origin(self, names: Sequence[str], column: int) -> SeriesOrigin:
        """Say what a column holds, in the rows that have these cells in `name_columns`."""

    @property
    def file_name(self) -> str:
        return self.sheet.path.name.removesuffix(".gz").rsplit(".", 1)[0]

    def time_cells(self, columns: Sequence[Sequence[str]]) -> Sequence[str]:
        if len(self.time_columns) == 1:
            return columns[self.time_columns[0]]
        return list(map(" ".join, zip(*(columns[at] for at in self.time_columns), strict=True)))
