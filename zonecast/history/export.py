"""Writes a history as the table that `read_history` reads."""

import csv
import gzip
import io
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import partial
from math import isnan
from pathlib import Path

import numpy as np

from zonecast.bins import History
from zonecast.errors import InputError
from zonecast.files import replacing
from zonecast.history.read.cells import BoundedCache
from zonecast.signals import BIN_COLUMNS, Mode, Signal
from zonecast.tables import escape_cell
from zonecast.timebase import BIN_S, load_timezone

_CELLS_KEPT = 30_000


def write_history(history: History, path: Path, timezone: str | None = None) -> int:
    """Write CSV, gzipped if `path` ends in .gz, and return how many rows it has."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path}: a history is written as CSV; end the name in .csv or .csv.gz")
    columns: list[int] = sorted(history.signals)
    if (first := next(history.blocks(), None)) and first.setbacks is not None:
        columns += range(len(Signal), len(BIN_COLUMNS))
    # Without a byte-order mark, Excel misreads names that are not ASCII.
    encoding = "utf-8" if "".join(history.zones).isascii() else "utf-8-sig"
    count = 0
    with replacing(path) as draft:
        binary = gzip.GzipFile(draft, "wb", 3) if path.suffix.lower() == ".gz" else draft.open("wb")
        with io.TextIOWrapper(binary, encoding, newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["time", "zone", *(BIN_COLUMNS[column] for column in columns)])
            for rows in _rows(history, columns, load_timezone(timezone) if timezone else UTC):
                writer.writerows(rows)
                count += len(rows)
    return count


def _rows(
    history: History, columns: list[int], timezone: tzinfo
) -> Iterator[list[tuple[str, ...]]]:
    """Yield each bin's rows."""
    names = [escape_cell(zone) for zone in history.zones]
    texts = [BoundedCache(partial(_cell, column), _CELLS_KEPT) for column in columns]
    for block in history.blocks():
        for number, values in enumerate(block.columns(), block.first_bin):
            known = np.flatnonzero(~np.isnan(values).all(axis=1))
            time = datetime.fromtimestamp(number * BIN_S, timezone).isoformat()
            bits = values[known].T[columns].view(np.int32).tolist()  # NaN is no use as a key
            cells = (map(cache.__getitem__, row) for cache, row in zip(texts, bits, strict=True))
            yield list(zip([time] * len(known), (names[n] for n in known), *cells, strict=True))


def _cell(column: int, bits: int) -> str:
    value = np.int32(bits).view(np.float32)
    if isnan(value):
        return ""
    if column == Signal.MODE:
        return Mode(round(value)).name.lower()
    return np.format_float_positional(value, trim="-")
