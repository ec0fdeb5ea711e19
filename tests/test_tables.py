"""Tables as people, Windows and spreadsheets save them."""

import csv
import gzip
import io

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from zonecast.errors import InputError
from zonecast.tables import escape_cell, open_table

CLEAN = "zone,heat_setpoint\nBüro,21\n101,19.5\n"
RECORDS = [{"zone": "Büro", "heat_setpoint": "21"}, {"zone": "101", "heat_setpoint": "19.5"}]


def records(path, **options):
    with open_table(path, {"zone", "heat_setpoint"}.__contains__, **options) as sheet:
        return dict(sheet.records())


def saved(folder, data):
    path = folder / "table.csv"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def workbook(folder, **sheets):
    with xlsxwriter.Workbook(folder / "table.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return folder / "table.xlsx"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n") + ",,,\n  \n",
        CLEAN.replace("ü", "u\u0308"),
        CLEAN.replace("zone,heat_setpoint", '"ZONE","Heat Setpoint "'),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Rooms, floors, and wings\n\n" + CLEAN.replace(",", ";"),
        '"Maple House" rooms\n' + CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_each_way_of_saving_gives_the_same_records(tmp_path, data):
    assert list(records(saved(tmp_path, data)).values()) == RECORDS


def test_rows_are_numbered_as_an_editor_shows_them(tmp_path):
    path = saved(tmp_path, 'Title\n\nzone,note\na,"two\nlines"\n\nb\n')
    assert records(path) == {4: {"zone": "a", "note": "two\nlines"}, 7: {"zone": "b", "note": ""}}


def test_a_workbook_gives_what_its_cells_show_from_the_sheet_with_the_table(tmp_path):
    rows = [[], ["Zone", "heatSetpoint"], ["Büro", 21], [101, 19.5]]
    path = workbook(tmp_path, Notes=[["Read me"]], Empty=[], Rooms=rows)
    assert records(path) == dict(zip([3, 4], RECORDS, strict=True))


def test_of_two_sheets_with_a_table_neither_is_chosen_silently(tmp_path):
    path = workbook(tmp_path, May=[["zone"], ["a"]], June=[["zone"], ["b"]])
    with pytest.raises(InputError, match="'May' and 'June' both hold a table"):
        records(path)
    assert records(path, sheet="June") == {2: {"zone": "b"}}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "is empty"),
        (CLEAN.encode("cp1252"), "is not UTF-8 text; save it as 'CSV UTF-8'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "is cut short"),
        (b"PK\x03\x04 and no more", "cannot be read as a workbook"),
        (CLEAN + "hall,19,5\n", "row 4: it has more cells than the header's 2"),
        (CLEAN + '"hall,19\nlab,20\n', "row 4: a quote is misplaced or never closed"),
        ("zone,Zone\na,b\n", "row 1: two columns are named 'zone'"),
    ],
)
def test_a_damaged_table_says_where_and_why(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        records(saved(tmp_path, data))


def test_another_encoding_can_be_named(tmp_path):
    path = saved(tmp_path, CLEAN.encode("utf-16"))
    assert list(records(path, encoding="utf-16").values()) == RECORDS


@given(st.lists(st.text("'=+-@\",;\n aé", min_size=1).filter(lambda text: text == text.strip())))
def test_escaped_text_is_no_formula_and_comes_back_unchanged(tmp_path_factory, names):
    text = io.StringIO()
    csv.writer(text).writerows([["zone", "heat_setpoint"], *([escape_cell(n), 1] for n in names)])
    found = records(saved(tmp_path_factory.getbasetemp(), text.getvalue()))
    assert [record["zone"] for record in found.values()] == names
    assert not any(escape_cell(name)[0] in "=+-@" for name in names)


@given(st.binary(max_size=60), st.sampled_from([b"", b"zone\n", b"\x1f\x8b", b"PK\x03\x04"]))
def test_any_bytes_give_records_or_a_refusal_that_names_the_file(tmp_path_factory, data, start):
    path, refusal = saved(tmp_path_factory.getbasetemp(), start + data), None
    try:
        records(path)
    except InputError as error:
        refusal = str(error)
    assert refusal is None or refusal.startswith(str(path))
