"""Rows of a CSV file or a workbook, as people, Windows and spreadsheets save them."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from zonecast.errors import InputError, suggestion

Row = tuple[int, list[str]]
"""A row's number, as an editor or a spreadsheet shows it, and its cells."""

HEADER_WITHIN_ROWS = 50
_HEAD_ROWS = 2 * HEADER_WITHIN_ROWS
_LONGEST_HEADER = 1 << 20
_CELLS_JUDGED = 300
_MOST_LINES_IN_A_CELL = 1000
_SEPARATORS = ",;\t|"
_GZIP_MAGIC = b"\x1f\x8b"
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FORMULA = re.compile(r"'*[=+\-@]")
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


class _HeaderRule(NamedTuple):
    """How the caller's kind of table shows its header. See `open_table`."""

    is_column: Callable[[str], int]
    is_record: Callable[[list[str]], bool]

    def fit(self, cells: list[str]) -> tuple[int, int]:
        names = [cell for cell in cells if cell.strip()]
        return sum(map(self.is_column, set(map(column_key, names[:_CELLS_JUDGED])))), len(names)

    def find(self, head: list[Row]) -> tuple[tuple[int, ...], int | None]:
        """Return how well these rows pass for a table, and which is its header, if any is."""
        records = [self.is_record(cells) for _, cells in head]
        fits = [
            (0, 0) if is_record else self.fit(cells)
            for (_, cells), is_record in zip(head[:HEADER_WITHIN_ROWS], records, strict=False)
        ]
        known, filled = best = max(fits, default=(0, 0))
        at = fits.index(best) if fits else 0
        if any(records) and not known and (filled < 2 or sum(records[:at]) > sum(records[at:])):
            return (0, True, len(head[records.index(True)][1])), None
        return (known, any(records), filled), at


@dataclass(frozen=True)
class Sheet:
    """An open table. `rows`, `records` and `blocks` share one pass over it."""

    path: Path
    separator: str
    """Empty for a workbook."""
    preamble: list[list[str]]
    """The rows above the header."""
    header_row: int
    header: list[str]
    """The columns' numbers, from 1, where the table has no header."""
    first_rows: list[list[str]]
    """Some dozens of rows from below the header, as written."""
    body_row: int
    """The number of the first row below the header."""
    _body: Iterator[Row]
    _texts: Sequence[io.TextIOBase] = ()
    position: Callable[[], int] = int
    """How many bytes of a CSV file have been read."""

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
        return self._squared(self._body)

    def blocks(self, characters: int) -> Iterator[str]:
        """Yield a CSV file's text from `body_row` on, in blocks of whole rows."""
        *heads, text = self._texts
        start = "".join(head.read() for head in heads)
        while block := start + text.read(characters) + text.readline():
            start, lines, quotes = "", [block], '"' in block and block.count('"')
            while quotes % 2 and len(lines) < _MOST_LINES_IN_A_CELL:
                lines.append(text.readline())
                quotes += lines[-1].count('"')
            yield "".join(lines)

    def rows_in(self, block: str, first_row: int) -> Iterator[Row]:
        """As `rows`, for one of `blocks`."""
        lines = io.StringIO(block, newline="")
        return self._squared(_csv_rows(self.path, lines, self.separator, first_row))

    def _squared(self, rows: Iterator[Row]) -> Iterator[Row]:
        width = len(self.header)
        for row in rows:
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


class SheetsError(InputError):
    """Several sheets of a workbook could be the table."""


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
    is_column: Callable[[str], int],
    *,
    is_record: Callable[[list[str]], bool] = lambda _: False,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
) -> Iterator[Sheet]:
    """Open a table. Its header is the row whose column keys weigh most by `is_column`.

    Where no row has any, it is the widest row, so that the caller can say what is missing.
    A row that `is_record` accepts is never the header, and a table of such rows needs none.
    """
    rule = _HeaderRule(is_column, is_record)
    with path.open("rb") as file:
        magic = file.peek(4)
        if magic.startswith(_WORKBOOK_MAGIC):
            yield _open_workbook(path, file, rule, sheet)
            return
        binary = gzip.GzipFile(fileobj=file) if magic.startswith(_GZIP_MAGIC) else file
        try:
            with io.TextIOWrapper(binary, encoding, newline="") as text:
                found = _open_text(path, text, rule)
                yield replace(found, position=file.tell) if file.seekable() else found
        except UnicodeError:
            name = encoding.removesuffix("-sig").upper()
            raise EncodingError(
                f"{path} is not {name} text; save it as 'CSV UTF-8' or as .xlsx"
            ) from None
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(f"{path} is cut short or damaged; copy it again") from None


def _open_text(path: Path, text: io.TextIOBase, rule: _HeaderRule) -> Sheet:
    lines = list(islice(iter(partial(text.readline, _LONGEST_HEADER), ""), _HEAD_ROWS))
    heads = {separator: list(_loose_rows(lines, separator)) for separator in _SEPARATORS}
    separator = max(heads, key=lambda separator: rule.find(heads[separator])[0])
    if (
        lines
        and lines[0].startswith('"')
        and len(heads[separator][0][1]) == 1
        and '" "' in lines[0]
    ):
        separator = " "  # R's write.table
        heads[separator] = list(_loose_rows(lines, separator))
    sheet = _split(path, separator, heads[separator], rule, len(lines) + 1)
    rest = io.StringIO("".join(lines[sheet.body_row - 1 :]), newline="")
    body = _csv_rows(path, chain(rest, text), separator, sheet.body_row)
    return replace(sheet, _body=body, _texts=(rest, text))


def _loose_rows(lines: list[str], separator: str) -> Iterator[Row]:
    """The rows among which the header is sought. A title need not be CSV."""
    at = 0
    while at < len(lines):
        reader = csv.reader(lines[at:], delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells, used = next(reader), reader.line_num
        except csv.Error:
            cells, used = lines[at].replace('"', "").split(separator), 1
        yield at + 1, cells
        at += used


def _csv_rows(path: Path, lines: Iterable[str], separator: str, first_row: int) -> Iterator[Row]:
    # Strict, or one stray quote would swallow the rest of the file as a cell.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = first_row
    try:
        for cells in reader:
            yield number, cells
            number = first_row + reader.line_num
    except csv.Error as error:
        cause = f"a quote is misplaced or never closed, or this is not CSV ({error})"
        raise InputError(f"{path}, row {number}: {cause}") from None


def _open_workbook(
    path: Path, file: io.BufferedReader, rule: _HeaderRule, wanted: str | None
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
        name: _grid_sheet(path, grid.iter_rows(preserve_errors=True), rule)
        for name, grid in grids.items()
        if grid.height
    }
    if not sheets:
        raise InputError(f"{path} is empty")
    fits = {name: rule.fit(sheet.header)[0] for name, sheet in sheets.items()}
    best, *rivals = (name for name, fit in fits.items() if fit == max(fits.values()))
    if rivals and fits[best]:
        raise SheetsError(
            f"{path}: sheets {best!r} and {rivals[0]!r} both hold a table; choose one"
        )
    return sheets[best]


def _grid_sheet(path: Path, grid: Iterable[Sequence[object]], rule: _HeaderRule) -> Sheet:
    rows = enumerate(([_cell_text(cell) for cell in cells] for cells in grid), start=1)
    head = list(islice(rows, _HEAD_ROWS))
    sheet = _split(path, "", head, rule, len(head) + 1)
    return replace(sheet, _body=chain(head[sheet.body_row - 1 :], rows))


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


def _split(path: Path, separator: str, head: list[Row], rule: _HeaderRule, end_row: int) -> Sheet:
    """Part a table's first rows, which stop before `end_row`, at its header."""
    (*_, filled), at = rule.find(head)
    if not filled:
        raise InputError(f"{path} is empty")
    rows, numbers = [cells for _, cells in head], [*(number for number, _ in head), end_row]
    if at is None:
        at = body = next(at for at, cells in enumerate(rows) if rule.is_record(cells))
        names = [str(number + 1) for number in range(max(map(len, rows[at:])))]
    else:
        body, names = at + 1, [clean_cell(name) for name in rows[at]]
    return Sheet(
        path, separator, rows[:at], numbers[at], names, rows[body:], numbers[body], iter(())
    )
