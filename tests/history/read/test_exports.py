"""Invented files in the shapes of loggers' and databases' exports, read with no options."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.histories import MONDAY, at, bins
from zonecast.errors import InputError
from zonecast.history.read import columns
from zonecast.tables import open_table

T, U = "2026-01-19 09:00:00", "2026-01-19 09:15:00"
INFLUX = """\
#group,false,false,true,false,false,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string
#default,_result,,,,,,
,result,table,_start,_time,_value,_field,_measurement
,,0,2026-01-01T00:00:00Z,{},{},temperature,air

"""
EXPORTS = {
    "Govee": "Timestamp for sample frequency every 15 min min, Temperature_Celsius\n"
    f"{T},20\n{U},21",
    "Airthings": f"recorded;RADON Bq/m3;TEMP °C\n{T};;20.00\n{U};31;21.00",
    "ThingSpeak": f"created_at,entry_id,temp\n{T} CET,1,20\n{U} CET,2,21",
    "Netatmo": "Name;Long;Lat;ModuleName\nHome;2.3;48.8;Indoor\n"
    'Timestamp;"Timezone : Europe/Paris";Temperature\n'
    '1768809600;"2026/01/19 09:00:00";20\n1768810500;"2026/01/19 09:15:00";21',
    "HOBO": '"#","Date","Time, GMT+02:00","Temp (°C)"\n'
    "1,19.01.26,10:00:00,20\n2,19.01.26,10:15:00,21",
    "Rotronic": "[#I]Device,,\nTemperature = °C,,\n[#H],,\nDate,Time,Temperature\n,,\n[#D],,\n"
    "19/01/2026,09:00:00,20\n19/01/2026,09:15:00,21",
    "Tinytag": ",Time,1,2\nS/N,,000000,000000\nProperty,,Temperature,Humidity\n"
    f"1,{T},20,40\n2,{U},21,40",
    "German": "Export,2026-02-01\nDatum;Uhrzeit;Temp\n19.01.2026;09:00;20,0\n19.01.2026;09:15;21,0",
    "serial": "serial,at,temp\n2930012345,1768809600000,20\n2930012345,1768810500000,21",
    "midnights": "Date,Time,temp\n2026-01-19 00:00:00,09:00,20\n2026-01-19 00:00:00,09:15,21",
    "a day beside it": f"date,logged,temp\n2026-01-19,{T},20\n2026-01-19,{U},21",
    "a count beside it": "n,Tag,Zeit,temp\n1200000001,19.01.2026,09:00,20\n"
    "1200000002,19.01.2026,09:15,21",
    "a start beside it": f"from,at,temp\n{T},{T},20\n{T},{U},21",
    "elapsed": f"Time,Logged,temp\n0,{T},20\n900,{U},21",
    "a zone's name": "Time (America/New_York),temp\n2026-01-19 03:00,20\n2026-01-19 03:15,21",
    "InfluxDB": INFLUX.format(at(0), 20) + INFLUX.format(at(15), 21),
}


@pytest.mark.parametrize("text", EXPORTS.values(), ids=EXPORTS)
def test_the_time_is_found_by_what_it_holds(read, text):
    history = read(text, "Europe/Paris")
    assert history.first_bin == MONDAY.timestamp() // 900
    assert bins(history, "temperature") == [20, 21]


@pytest.mark.parametrize(
    ("written", "utc"),
    [("02-Nov-25 1:30:00 AM CDT", "06:30"), ("02-Nov-25 1:30:00 AM CST", "07:30")],
)
def test_the_name_of_a_time_zone_settles_the_repeated_hour(read, written, utc):
    history = read(f"time,co2\n{written},500", "America/Chicago")
    assert np.datetime64(history.first_bin * 900, "s") == np.datetime64(f"2025-11-02T{utc}")


def test_an_appended_table_with_other_columns_is_not_misread(read):
    with pytest.raises(InputError, match="row 3: a table with other columns begins here"):
        read(f"time,temp,humidity\n{T},20,40\ntime,humidity,temp\n{U},41,21")


def test_a_decimal_comma_is_not_taken_for_row_names(read):
    with pytest.raises(InputError, match="more cells than the header"):
        read(f"room,time,temp\n101,{T},20,5\n102,{T},21,5")


ROWS = st.lists(st.lists(st.text('a1 ",\n\r', max_size=3), max_size=3), max_size=12)


@given(ROWS, st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 40))
def test_batches_hold_the_rows_and_row_numbers_of_the_file(tmp_path_factory, rows, ending, size):
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "batches.csv"
    for row in [["x", "y", "z"], *[[1, 2, 3]] * 99, *rows]:
        csv.writer(line := io.StringIO()).writerow(row)
        text.write(line.getvalue().removesuffix("\r\n") + ending)
    path.write_text(text.getvalue(), newline="")

    def filled(rows):
        stripped = ((number, [cell.strip() for cell in cells]) for number, cells in rows)
        return [row for row in stripped if any(row[1])]

    with open_table(path, "x".__eq__) as sheet:
        expected = filled(sheet.rows())
    with open_table(path, "x".__eq__) as sheet, pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "_MOST_CHARACTERS_AT_ONCE", size)
        batches = list(columns.read_batches(sheet))
    assert filled(batch.row(at) for batch in batches for at in range(len(batch))) == expected


@pytest.mark.parametrize(
    "times", [["2026-01-19 00:00", "2026-01-19 00:15"], [46041, 46041.0104167]]
)
def test_a_date_beside_the_whole_time_is_not_taken_for_it(read, times):
    rows = [f"2026-01-19,{t},room {z},{20 + n}" for n, t in enumerate(times) for z in range(120)]
    assert bins(read("\n".join(["date,time,zone,temp", *rows])), "temperature") == [20, 21]
