"""Rows of a CSV file or a workbook, as people, Windows and spreadsheets save them."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, time, timedelta
from functools import partial
from itertools import chain, islice
from pathlib import Path

from zonecast.errors import InputError, suggestion

Row = tuple[int, list[str]]
"""A row's number, as an editor or a spreadsheet shows it, and its cells."""

HEADER_WITHIN_ROWS = 50
_LONGEST_HEADER = 1 << 20
_SEPARATORS = ",;\t|"
_GZIP_MAGIC = b"\x1f\x8b"
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FORMULA = re.compile(r"'*[=+\-@]")
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


@dataclass(frozen=True)
class Sheet:
    """An open table. `rows` and `records` share one pass over it."""

    path: Path
    separator: str
    """Empty for a workbook."""
    preamble: list[list[str]]
    """The rows above the header."""
    header_row: int
    header: list[str]
    _body: Iterator[Row]

    @property
    def columns(self) -> list[str]:
        return [column_key(name) for name in self.header]

    def index(self, column: str) -> int | None:
        """Return where a column is, if it is there."""
        columns = self.columns
        if columns.count(column) > 1:
            raise self.error(self.header_row, None, f"two columns are named {column!r}")
        return columns.index(column) if column in columns else None

    def rows(self) -> Iterator[Row]:
        """Yield the rows that are not empty, as wide as the header, with their cells as written."""
        width = len(self.header)
        for row in self._body:
            number, cells = row
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    cause = f"it has more cells than the header's {width}"
                    fix = f"put quotes round a value that holds {self.separator!r}"
                    raise self.error(number, None, f"{cause}; {fix}")
                cells[:] = (cells + [""] * width)[:width]
            if cells[0].strip() or "".join(cells).strip():
                yield row

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield each row's number and its cleaned cells, by column key."""
        named = {key: at for key in self.columns if key and (at := self.index(key)) is not None}
        for number, cells in self.rows():
            yield number, {key: clean_cell(cells[at]) for key, at in named.items()}

    def error(self, row: int, column: str | None, cause: str) -> InputError:
        place = f"{self.path}, row {row}" + (f", column {column!r}" if column else "")
        return InputError(f"{place}: {cause}")


class EncodingError(InputError):
    """The file's bytes are not text in the encoding that it was opened with."""


def column_key(name: str) -> str:
    """Fold a header: 'Heat Setpoint ' and 'heatSetpoint' are both 'heat_setpoint'."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", words.casefold()))


def escape_cell(text: str) -> str:
    """Keep a spreadsheet from running text as a formula. `clean_cell` undoes it."""
    return f"'{text}" if _FORMULA.match(text) else text


def clean_cell(text: str) -> str:
    text = unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()
    return text.removeprefix("'") if _FORMULA.match(text) else text


@contextmanager
def open_table(
    path: Path,
    is_column: Callable[[str], bool],
    *,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
) -> Iterator[Sheet]:
    """Open a table. Its header is the row with the most column keys that `is_column` accepts.

    Where no row has any, it is the widest row, so that the caller can say what is missing.
    """
    with path.open("rb") as file:
        magic = file.peek(4)
        if magic.startswith(_WORKBOOK_MAGIC):
            yield _open_workbook(path, file, is_column, sheet)
            return
        binary = gzip.GzipFile(fileobj=file) if magic.startswith(_GZIP_MAGIC) else file
        try:
            with io.TextIOWrapper(binary, encoding, newline="") as text:
                yield _open_text(path, text, is_column)
        except UnicodeError:
            name = encoding.removesuffix("-sig").upper()
            raise EncodingError(
                f"{path} is not {name} text; save it as 'CSV UTF-8' or as .xlsx"
            ) from None
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(f"{path} is cut short or damaged; copy it again") from None


def _open_text(path: Path, text: io.TextIOBase, is_column: Callable[[str], bool]) -> Sheet:
    head = list(islice(iter(partial(text.readline, _LONGEST_HEADER), ""), HEADER_WITHIN_ROWS))

    def fits(separator: str) -> list[tuple[int, int]]:
        rows = (next(csv.reader([line[:4096]], delimiter=separator)) for line in head)
        return [(0, 0), *(_header_fit(cells, is_column) for cells in rows)]

    separator = max(_SEPARATORS, key=lambda separator: max(fits(separator)))
    by_line = fits(separator)
    rows = _csv_rows(path, chain(head, text), separator, by_line.index(max(by_line)))
    return _split(path, separator, rows, is_column)


def _csv_rows(path: Path, lines: Iterable[str], separator: str, header_line: int) -> Iterator[Row]:
    # Strict, or one stray quote would swallow the rest of the file as a cell.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    while True:
        try:
            for cells in reader:
                yield number, cells
                number = reader.line_num + 1
            return
        except csv.Error as error:
            if reader.line_num >= header_line:  # a title need not be CSV
                cause = f"a quote is misplaced or never closed, or this is not CSV ({error})"
                raise InputError(f"{path}, row {number}: {cause}") from None
            number = reader.line_num + 1


def _open_workbook(
    path: Path, file: io.BufferedReader, is_column: Callable[[str], bool], wanted: str | None
) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(file)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted and wanted not in names:
            raise InputError(f"{path} has no sheet {wanted!r}{suggestion(wanted, names)}")
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([wanted] if wanted else names)
        }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook ({error})") from None
    sheets = {
        name: _split(path, "", _text_rows(grid.iter_rows(preserve_errors=True)), is_column)
        for name, grid in grids.items()
        if grid.height
    }
    if not sheets:
        raise InputError(f"{path} is empty")
    fits = {name: _header_fit(sheet.header, is_column)[0] for name, sheet in sheets.items()}
    best, *rivals = (name for name, fit in fits.items() if fit == max(fits.values()))
    if rivals and fits[best]:
        raise InputError(f"{path}: sheets {best!r} and {rivals[0]!r} both hold a table; choose one")
    return sheets[best]


def _text_rows(rows: Iterable[Sequence[object]]) -> Iterator[Row]:
    return enumerate(([_cell_text(cell) for cell in cells] for cells in rows), start=1)


def _cell_text(cell: object) -> str:
    match cell:
        case str():
            return cell
        case float():
            return f"{cell:.15g}"  # what a spreadsheet shows: room 101, not 101.0
        case date() | time():
            return cell.isoformat()
        case int() | timedelta():
            return str(cell)
    return str(getattr(cell, "value", cell))  # an error, such as #N/A


def _split(
    path: Path, separator: str, rows: Iterator[Row], is_column: Callable[[str], bool]
) -> Sheet:
    head = list(islice(rows, HEADER_WITHIN_ROWS))
    fits = [_header_fit(cells, is_column) for _, cells in head]
    if not any(filled for _, filled in fits):
        raise InputError(f"{path} is empty")
    at = fits.index(max(fits))
    number, header = head[at]
    preamble = [cells for _, cells in head[:at]]
    names = [clean_cell(name) for name in header]
    return Sheet(path, separator, preamble, number, names, chain(head[at + 1 :], rows))


def _header_fit(cells: list[str], is_column: Callable[[str], bool]) -> tuple[int, int]:
    keys = [column_key(cell) for cell in cells if cell.strip()]
    return sum(map(is_column, set(keys))), len(keys)
