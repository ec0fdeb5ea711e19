"""Each kind of history file, and the points list that names its devices."""

import csv
import gzip
from datetime import datetime, timedelta

import numpy as np
import pytest
import xlsxwriter

from tests.support.histories import MONDAY, at, bins
from tests.support.shared import data_set, shared
from zonecast.bins import Table
from zonecast.errors import InputError
from zonecast.history import read_history
from zonecast.signals import Signal

A, B = at(0), at(15)
WIDE = f"time,zone,temperature,occupied\n{A},101,20,0\n{A},hall,18,1\n{B},101,21.5,1\n"


def assert_is_the_wide_table(history):
    assert history.zones == ("101", "hall")
    assert history.first_bin == MONDAY.timestamp() // 900
    assert bins(history, "temperature", "101") == [20, 21.5]
    assert bins(history, "occupied", "101") == [0, 1]
    assert bins(history, "occupied", "hall") == [1, None]
    assert not history.left_out


@pytest.mark.parametrize(
    "text",
    [
        WIDE,
        f"Export for Maple House\nDate,2026-01-20\n\n{WIDE}\nTotal,,59.5,2\n",
        WIDE.replace("\n", "\n,,°C,\n", 1),
        WIDE + WIDE,
        WIDE.replace(f"{B},101", f"{B}, 101 "),
        f"time,101 temperature,101.occupied,hall temperature,hall occupied\n"
        f"{A},20,0,18,1\n{B},21.5,1,,\n",
        f"time,zone,signal,value,unit\n{A},101,temperature,68,°F\n{B},101,Temperature,21.5,C\n"
        f"{A},101,occupied,no,\n{B},101,occupied,yes,\n{A},hall,occupied,yes,\n",
        f"date,time,room,sensor,value\nMon,{A},101,temperature,20\n,{B},101,temperature,21.5\n"
        f",{A},101,occupied,0\n,{B},101,occupied,1\n,{A},hall,occupied,1\n",
        "Timestamp;Entity Name;Temperature;Occupied\n2026-01-19 08:15:00;101;21,5;true\n"
        "2026-01-19 08:00:00;hall;18;true\n2026-01-19 08:00:00;101;20;false\n",
    ],
    ids=[
        "wide",
        "titled",
        "units",
        "appended",
        "spaces",
        "by zone",
        "long",
        "sensors",
        "ThingsBoard",
    ],
)
def test_each_layout_of_the_table_reads_alike(read, text):
    assert_is_the_wide_table(read(text))


def test_a_workbook_with_date_cells_reads_alike(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "h.xlsx", {"default_date_format": "m/d/yy h:mm"}) as book:
        sheet, start = book.add_worksheet(), MONDAY.replace(tzinfo=None)
        sheet.write_row(1, 1, ["Time", "Zone", "Temperature", "Occupied"])
        sheet.write_row(2, 1, [start, 101, 20, False])
        sheet.write_row(3, 1, [start, "hall", 18, True])
        sheet.write_row(4, 1, [start + timedelta(minutes=15), 101, 21.5, True])
    assert_is_the_wide_table(read_history(tmp_path / "h.xlsx", "UTC"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("zone,temperature\nlab,21", "row 1: no column holds times.*--time-column"),
        ("time,zone,temperature", "no usable signal: it has no values"),
        (f"time,zone,temprature\n{A},lab,21", "'temprature'; did you mean 'temperature'"),
        (f"time,zone,co2\n{A},lab,500\n{B},,500", "row 3, column 'co2': '500' has no zone"),
        (f"time,zone,outdoor_temperature\n{A},,5", "outdoor temperatures, but no zone"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_the_points_list_maps_devices_and_keys_to_zone_signal_and_unit(read, points_of):
    points = points_of(
        "lab,heat_setpoint,TRV 7,target,F",
        "lab,window_open,TRV 7,shut,inverted",
        "hall,,Multi 2,,F,,zigbee2mqtt/multi2,zigbee2mqtt",
        ",outdoor_temperature,Roof,temperature,C",
    )
    history = read(
        f"""
        Timestamp;Entity Name;target;shut;temperature;rssi
        {A};TRV 7;68;true;;-70
        {A};Multi 2;;;66.2;
        {A};Roof;;;-4;
        {A};Freezer;;;-18;
        """,
        points=points,
    )
    assert history.zones == ("hall", "lab")
    assert [bins(history, s, "lab") for s in ("heat_setpoint", "window_open")] == [[20], [0]]
    assert [bins(history, s, "hall") for s in ("temperature", "outdoor_temperature")] == [
        [19],
        [-4],
    ]
    assert history.left_out == [
        "names that match no zone or history_device: 'Freezer'",
        "names that match no signal or history_key: 'rssi'",
    ]


def test_the_unit_of_a_live_topic_does_not_convert_a_plain_table(read, points_of):
    points = points_of("101,temperature,,,F,,rooms/101", "Hall,occupied,,,,,rooms/hall")
    history = read(WIDE, points=points)
    assert history.zones == ("101", "Hall")
    assert bins(history, "temperature", "101") == [20, 21.5]


def test_a_renamed_zone_keeps_the_rows_under_its_former_name(read, points_of):
    text = f"time,zone,occupied\n{A},101,0\n{B},lab,0"
    assert bins(read(text, points=points_of("lab,occupied,,,,101,a")), "occupied") == [0, 0]


def test_a_file_of_one_device_takes_its_zone_from_the_option_the_site_or_its_name(read, points_of):
    text = f"Timestamp;temperature\n{A};21"
    assert read(text, zone="lab").zones == ("lab",)
    assert read(text, points=points_of("flat,temperature,,,,,a")).zones == ("flat",)
    assert read(text).zones == ("history",)


def test_a_meters_count_is_not_taken_for_power(read, points_of):
    points = points_of("lab,power,lab,total,kWh")
    history = read(f"time,zone,total,co2\n{A},lab,12.5,500", points=points)
    assert history.signals == {Signal.CO2}
    assert "'total in kWh'" in history.describe()


HOME_ASSISTANT = """
entity_id,state,last_changed,current_temperature,hvac_action,target_temp_high,target_temp_low,temperature
sensor.living_room_humidity,40,2026-01-19T08:00:00.000Z
sensor.living_room_humidity,unavailable,2026-01-19T08:30:00.000Z
sensor.plug_7,1500,2026-01-19T08:00:00.000Z
climate.living_room,heat,2026-01-19T08:00:00.000Z,19,heating,,,21
climate.living_room,heat_cool,2026-01-19T08:20:00.412Z,22,idle,25,20,
climate.living_room,cool,2026-01-19T08:45:00.000Z,26,cooling,,,24
binary_sensor.living_room_occupancy,off,2026-01-19T08:00:00.000Z
binary_sensor.living_room_occupancy,on,2026-01-19T08:33:00.000Z
sensor.washer_mode,cotton,2026-01-19T08:50:00.000Z
"""


def test_home_assistants_entities_are_placed_by_their_names(read):
    history = read(HOME_ASSISTANT)
    assert history.zones == ("living_room",)
    assert bins(history, "temperature") == [19, 21, 22, 26]
    assert bins(history, "heat_setpoint") == [21, 20, 20, None]
    assert bins(history, "cool_setpoint") == [None, 25, 25, 24]
    assert bins(history, "mode") == [1, 3, 3, 2]
    assert bins(history, "heating") == [1, 0.33, 0, 0]
    assert bins(history, "humidity") == [40, 40, None, None]
    assert bins(history, "occupied") == [0, 0, 1, 1]
    assert history.left_out == [
        "names that match no zone or history_device: 'sensor.plug_7', 'sensor.washer_mode'"
    ]


def test_the_points_list_places_home_assistants_entities(read, points_of):
    points = points_of(
        "Living room,power,sensor.plug_7,,W",
        "den,temperature,climate.living_room",
        "den,heat_setpoint,climate.living_room,temperature",
    )
    history = read(HOME_ASSISTANT, points=points)
    assert bins(history, "power", "Living room") == [1.5] * 4
    assert bins(history, "occupied", "Living room") == [0, 0, 1, 1]
    assert bins(history, "temperature", "den") == [19, 21, 22, 26]
    assert bins(history, "heat_setpoint", "den") == [21, 21, 21, 24]


ECOBEE = """
#,Thermostat,identifier,123
#,Thermostat,name,Upstairs

Date,Time,System Setting,System Mode,Cool Set Temp (C),Heat Set Temp (C),Current Temp (C),\
Heat Stage 1 (sec),Aux Heat 1 (sec),Thermostat Motion,Room 1 (C),Room 12
2026-01-19,08:00:00,heat,heatStage1On,off,20,19,300,150,0,17,0,
2026-01-19,08:05:00,heat,heatStage1On,off,20,20,0,150,0,17,1,
2026-01-19,08:10:00,auxHeatOnly,heatOff,off,21,21,0,0,0,17,0,
2026-01-19,08:15:00,,,,,,,,,,,
"""


def test_an_ecobee_report_gives_run_time_as_a_share_and_its_sensors_motion(read):
    history = read(ECOBEE)
    assert history.zones == ("Upstairs",)
    expected = {"temperature": 20, "heat_setpoint": 21, "mode": 1, "heating": 0.5, "motion": 1}
    assert {s.key: bins(history, s.key)[0] for s in history.signals} == expected
    assert history.left_out == ["names that match no signal or history_key: 'Room 1 (C)'"]


def test_an_ecobee_room_sensor_can_be_a_zone(read, points_of):
    points = points_of("nursery,temperature,Upstairs,Room 1 (C)", "landing,mode,Upstairs")
    history = read(ECOBEE, points=points)
    assert bins(history, "temperature", "nursery") == [17]
    assert bins(history, "mode", "landing") == [1]


def test_a_real_ecobee_report_matches_the_table_made_from_it():
    path, timezone, _ = data_set("ecobee-summer")
    report = Table.of(read_history(shared("data/setpoints/ecobee-summer.export.csv"), timezone))
    table = Table.of(read_history(path, timezone)).between(report.first_bin, report.end_bin)
    assert len(report.values) == len(table.values) == 960
    for signal in table.signals:
        ours, theirs = report.values[..., signal], table.values[..., signal]
        if signal in (Signal.TEMPERATURE, Signal.HUMIDITY, Signal.OUTDOOR_TEMPERATURE):
            assert np.nanmean(abs(ours - theirs)) < 0.2, "the table has last values, not means"
        else:
            np.testing.assert_allclose(ours, theirs, atol=0.01, err_msg=signal.key)


def test_a_real_table_is_read_cell_for_cell():
    path, timezone, _ = data_set("robod")
    table = Table.of(read_history(path, timezone))
    expected = np.full_like(table.values, np.nan)
    with gzip.open(path, "rt") as file:
        for row in csv.DictReader(file):
            number = int(datetime.fromisoformat(row.pop("time")).timestamp()) // 900
            cells = expected[number - table.first_bin, table.zones.index(row.pop("zone"))]
            for key, cell in row.items():
                cells[Signal[key.upper()]] = float(cell or "nan")
    np.testing.assert_array_equal(table.values, expected)
