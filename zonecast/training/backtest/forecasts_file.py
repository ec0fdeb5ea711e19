"""The forecasts file: the first step of every tick, and all steps of the full ticks."""

import csv
import io
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np

from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.outlook import Outlook
from zonecast.inference.ticks import COOL, HEAT, HIGH, LOW, VALUE
from zonecast.numerals import Numerals, cells, joined
from zonecast.tables import escape_cell
from zonecast.timebase import BIN_S, STEPS

HEADER = b"issued,zone,start,p_occupied,setback,from,to,from_low,from_high,to_low,to_high\n"
_TARGETS = (HEAT, COOL, HEAT, HEAT, COOL, COOL)
_ESTIMATES = (VALUE, VALUE, LOW, HIGH, LOW, HIGH)


class ForecastsWriter:
    """Writes each tick's forecasts to an open file, as CSV rows."""

    def __init__(self, file: io.BufferedIOBase, zones: Sequence[str], calendar: Calendar) -> None:
        self._file, self._calendar = file, calendar
        self._zones = np.array([_quoted(escape_cell(zone)).encode() for zone in zones])
        self._chances = Numerals(4, 1, "{:g}".format, nan="")
        self._degrees = Numerals(2, 99, "{:g}".format, nan="")
        self._flags = cells("01")
        self._time = lru_cache(2 * STEPS)(self._local_time)
        self._waiting: list[Outlook] = []
        file.write(HEADER)

    def write(self, outlook: Outlook) -> None:
        """Ticks between full ones wait to be spelled together, which is several times quicker."""
        if self._calendar.is_full_tick(outlook.issued_bin):
            self.flush()
            self._write_ticks([outlook], STEPS)
        else:
            self._waiting.append(outlook)

    def flush(self) -> None:
        """Call it after the last tick."""
        if self._waiting:
            self._write_ticks(self._waiting, 1)
            self._waiting = []

    def _write_ticks(self, outlooks: Sequence[Outlook], steps: int) -> None:
        issues = [each.issued_bin for each in outlooks]
        starts = cells(self._time(issued + step) for issued in issues for step in range(steps))
        chances = np.array([each.p_occupied[:, :steps] for each in outlooks])
        empty = np.array([each.empty[:, :steps] for each in outlooks])
        setpoints = np.array([each.setpoints[..., :steps] for each in outlooks])
        columns: list[Any] = [
            np.array([f"{self._time(issued)},".encode() for issued in issues])[:, None, None],
            self._zones[:, None],
            starts.reshape(-1, 1, steps),
            self._chances(chances),
            self._flags[empty.astype(np.intp)],
            *np.moveaxis(self._degrees(setpoints[:, :, _TARGETS, _ESTIMATES]), 2, 0),
            np.array(b"\n"),
        ]
        rows = np.empty(chances.shape, [("", column.dtype) for column in columns])
        for number, column in enumerate(columns):
            rows[f"f{number}"] = column
        self._file.write(joined(rows))

    def _local_time(self, bin_number: int) -> str:
        return datetime.fromtimestamp(bin_number * BIN_S, self._calendar.timezone).isoformat()


def _quoted(text: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([text])
    return line.getvalue().removesuffix("\r\n")
