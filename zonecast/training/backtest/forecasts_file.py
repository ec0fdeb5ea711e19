"""The forecasts file: the first step of every tick, and all steps of the full ticks."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.outlook import Outlook
from zonecast.inference.ticks import COOL, HEAT, HIGH, LOW, VALUE
from zonecast.tables import escape_cell
from zonecast.timebase import BIN_S, STEPS

HEADER = b"issued,zone,start,p_occupied,setback,from,to,from_low,from_high,to_low,to_high\n"
_TARGETS = (HEAT, COOL, HEAT, HEAT, COOL, COOL)
_ESTIMATES = (VALUE, VALUE, LOW, HIGH, LOW, HIGH)

Cells = NDArray[np.bytes_]


class _NumberFormatter:
    """Formats numbers by looking them up, which is far quicker for millions of rows."""

    def __init__(self, decimals: int, most: int) -> None:
        self._scale, self._last = 10**decimals, most * 10**decimals
        self._cells = _cells([*(f"{n / self._scale:g}" for n in range(self._last + 1)), ""])

    def __call__(self, values: Floats) -> Cells:
        index = np.rint(values * self._scale).clip(0, self._last)
        return self._cells[np.where(np.isnan(index), -1, index).astype(np.intp)]


class ForecastsWriter:
    """Writes each tick's forecasts to an open file, as CSV rows."""

    def __init__(self, file: io.BufferedIOBase, zones: Sequence[str], calendar: Calendar) -> None:
        self._file, self._calendar = file, calendar
        self._zones = np.array([_quoted(escape_cell(zone)).encode() for zone in zones])
        self._chances, self._degrees = _NumberFormatter(4, 1), _NumberFormatter(2, 99)
        self._flags = _cells("01")
        self._time = lru_cache(2 * STEPS)(self._local_time)
        file.write(HEADER)

    def write(self, outlook: Outlook) -> None:
        issued = outlook.issued_bin
        steps = STEPS if self._calendar.is_full_tick(issued) else 1
        setpoints = self._degrees(outlook.setpoints[:, _TARGETS, _ESTIMATES, :steps])
        columns: list[Any] = [
            np.array(f"{self._time(issued)},".encode()),
            self._zones[:, None],
            _cells(self._time(issued + step) for step in range(steps)),
            self._chances(outlook.p_occupied[:, :steps]),
            self._flags[outlook.empty[:, :steps].astype(np.intp)],
            *setpoints.swapaxes(0, 1),
            np.array(b"\n"),
        ]
        rows = np.empty((len(self._zones), steps), [("", column.dtype) for column in columns])
        for number, column in enumerate(columns):
            rows[f"f{number}"] = column
        # numpy pads each cell to its column's width with zero bytes.
        self._file.write(rows.tobytes().translate(None, b"\0"))

    def _local_time(self, bin_number: int) -> str:
        return datetime.fromtimestamp(bin_number * BIN_S, self._calendar.timezone).isoformat()


def _cells(texts: Iterable[str]) -> Cells:
    return np.array([f",{text}".encode() for text in texts])


def _quoted(text: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([text])
    return line.getvalue().removesuffix("\r\n")
