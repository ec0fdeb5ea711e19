"""The points list beats every guess, and what it does not reach is said."""

import pytest

from tests.support.histories import at, bins, save
from zonecast.errors import InputError
from zonecast.history import read_history
from zonecast.history.read import columns

A, B = at(0), at(15)


@pytest.mark.parametrize(
    "name",
    [
        *("S1_Temp", "humidity", "hall temperature", "outdoor_temperature", "Room", "sensor"),
        *("name", "unit", "key", "state", "Value", "Ts", "location", "7", "#", "温度", "Raum (K1)"),
    ],
)
def test_a_named_column_is_read_whatever_its_header_looks_like(read, points_of, name):
    points = points_of(f"lab,temperature,,{name}", "hall,co2,,,,,a")
    history = read(f"time,{name},other\n{A},20,1\n{B},21,2", points=points)
    assert history.zones == ("lab",)
    assert bins(history, "temperature") == [20, 21]


def test_a_named_column_replaces_the_one_with_the_signals_name(read, points_of):
    points = points_of("lab,temperature,,probe")
    history = read(f"time,temperature,probe\n{A},45,20", points=points)
    assert bins(history, "temperature") == [20]
    assert "takes from another history_key: 'temperature'" in history.describe()
    assert bins(read(f"time,temperature\n{A},22", points=points), "temperature") == [22]


def test_keys_that_differ_only_in_a_sign_stay_apart(read, points_of):
    points = points_of("up,temperature,,T+1", "down,temperature,,T-1")
    history = read(f"time,T+1,T-1\n{A},22,15", points=points)
    assert [bins(history, "temperature", zone) for zone in ("up", "down")] == [[22], [15]]


def test_columns_of_one_name_or_none_are_mapped_by_number(read, points_of):
    points = points_of("lab,co2,,CO2 (column 3)", "lab,temperature,,column 4")
    history = read(f"time,CO2,CO2,\n{A},500,900,21", points=points)
    assert (bins(history, "co2"), bins(history, "temperature")) == ([900], [21])
    assert "'CO2 (column 2)'" in history.describe()


def test_a_table_with_no_header_is_mapped_by_number(read, points_of):
    text = "0;2026.01.19 08:00;4;9,875;-200\n1;2026.01.19 08:15;4;6,5;-200"
    assert bins(read(text, points=points_of("lab,temperature,,4")), "temperature") == [9.88, 6.5]


def test_a_key_that_several_zones_have_needs_the_files_zone(read, points_of):
    points = points_of("lab,temperature,,t1", "hall,temperature,,t1")
    with pytest.raises(InputError, match="pass --zone or --zone-column"):
        read(f"time,t1\n{A},20", points=points)
    assert read(f"time,t1\n{A},20", points=points, zone="hall").zones == ("hall",)


def test_in_a_file_of_several_zones_a_shared_column_feeds_each(read, points_of):
    rows = [f"{z},{s}" for z in "ab" for s in (f"temperature,,{z}1", "heat_setpoint,,dial")]
    history = read(f"time,a1,b1,dial\n{A},19,20,21", points=points_of(*rows))
    assert [bins(history, "heat_setpoint", zone) for zone in "ab"] == [[21], [21]]


def test_one_devices_export_need_not_name_the_device(read, points_of, tmp_path):
    points = points_of("lab,co2,Probe 1,c", "hall,co2,Probe 2,c", "hall,humidity,Probe 2,h")
    assert read(f"time,h\n{A},40", points=points).zones == ("hall",)
    path = save(tmp_path / "Probe 1.csv", f"time,c\n{A},500")
    assert read_history(path, "UTC", points).zones == ("lab",)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("t,pt,v\n{A},AI-1,20\n{A},AI-2,23", ["lab,temperature,,AI-1", "hall,temperature,,AI-2"]),
        ("t,tx,temp\n{A},X1,20\n{A},X2,23", ["lab,temperature,X1", "hall,temperature,X2"]),
        ("t,wo,temp\n{A},lab,20\n{A},Hall,23", ["lab,co2,,,,,a", "hall,co2,,,,,b"]),
        ("t,item,value\n{A},i1,20\n{A},i2,23", ["lab,temperature,i1", "hall,temperature,i2"]),
        ("t,name,value\n{A},i1,20\n{A},i2,23", ["lab,temperature,,i1", "hall,temperature,,i2"]),
        ("t,X1,X2\n{A},20,23", ["lab,temperature,X1", "hall,temperature,X2"]),
    ],
    ids=["keys", "devices", "zones", "items", "names", "devices as columns"],
)
def test_a_column_is_known_by_the_listed_names_that_it_holds(read, points_of, text, rows):
    history = read(text.format(A=A), points=points_of(*rows))
    assert [bins(history, "temperature", zone) for zone in ("lab", "hall")] == [[20], [23]]


def test_one_rooms_file_may_name_its_sensor_or_location(read, points_of):
    points = points_of("lab,temperature,,,,,a")
    assert read(f"time,location,temp\n{A},Home,20", points=points).zones == ("lab",)
    text = f"time,sensor_id,temp\n{A},x,20\n{A},y,22"
    assert bins(read(text, points=points, zone="lab"), "temperature") == [21]


@pytest.mark.parametrize(
    ("header", "row", "value"),
    [
        ("Lounge (°F)", "lab,temperature,,Lounge (°F)", 20),
        ("in__degF", "lab,temperature,,in__degF", 20),
        ("Lounge (°F)", "lab,temperature,,Lounge (°F),C,,live/topic", 20),
        ("temp_c", "lab,temperature,,temp_c,F", 20),
    ],
)
def test_a_mapped_column_has_its_headers_unit_unless_a_row_for_it_alone_says_another(
    read, points_of, header, row, value
):
    assert bins(read(f"time,{header}\n{A},68", points=points_of(row)), "temperature") == [value]


def test_a_key_read_for_one_zone_is_still_reported_for_another(read, points_of):
    points = points_of("lab,temperature,,t1", "hall,co2,,,,,a")
    history = read(f"time,zone,t1\n{A},lab,20\n{A},hall,21", points=points)
    assert history.left_out == ["names that match no signal or history_key: 't1'"]
    assert [(row.zone, row.history_key) for row in history.unmapped] == [("hall", "t1")]


def test_an_empty_or_misspelt_mapped_column_is_reported(read, points_of):
    points = points_of("lab,temperature,,probe_a", "lab,humidity,,wet")
    notes = read(f"time,co2,probe_b,wet\n{A},500,20,", points=points).left_out
    assert notes == [
        "names that match no signal or history_key: 'probe_b'; did you mean 'probe_a'?",
        "history_keys with no usable value: 'wet'",
    ]


def test_a_device_that_the_list_does_not_know_hides_no_key_that_it_alone_has(read, points_of):
    points = points_of("lab,co2,,c", "hall,temperature,,t")
    rows = f"time,device,key,value\n{A},box 1,c,500\n{A},box 2,t,20\n"
    assert read(rows, points=points).zones == ("hall", "lab")
    assert read(f"{rows}{A},freezer,t,-18", points=points).zones == ("lab",)


def test_a_second_such_device_far_down_the_file_is_not_merged(read, points_of, monkeypatch):
    monkeypatch.setattr(columns, "_MOST_CHARACTERS_AT_ONCE", 100)
    rows = "".join(f"{at(n)},{'freezer' if n < 200 else 'lab'},5\n" for n in range(201))
    with pytest.raises(InputError, match=r"both 'freezer' and 'lab' have 't'.*history_device"):
        read(f"time,device,t\n{rows}", points=points_of("lab,temperature,,t"))


def test_rows_may_spell_a_device_or_key_in_several_ways(read, points_of):
    text = f"time,device,key,value\n{A},TRV\u00a07,PIR,1\n{B},trv 7,pir,1"
    assert bins(read(text, points=points_of("lab,motion,TRV 7,pir")), "motion") == [1, 1]


def test_a_long_tables_names_tell_a_zones_sensors_apart(read):
    rows = [(A, "door", "active"), (at(1), "desk", "inactive"), (at(20), "desk", "inactive")]
    text = "loc,name,epoch,attribute,value\n" + "".join(
        f"lab,{n},{t},motion,{v}\n" for t, n, v in rows
    )
    assert bins(read(text, zone_column="loc"), "motion") == [1, 1]


def test_a_wide_tables_states_are_not_taken_for_keys_or_zones(read, points_of):
    text = f"time,state,action,program,temp\n{A},on,heating,Home,20\n{B},on,idle,Away,21"
    history = read(text, points=points_of("home,heating,,heating"))
    assert bins(history, "temperature") == [20, 21]


def test_a_row_with_a_bad_time_is_never_dropped_without_a_word(read):
    assert "no time, below the header: 1" in read(f"time,motion\n,1\n{A},0").describe()
    with pytest.raises(InputError, match="row 3, column 'time'"):
        read(f"time,statistic,temp\n{A},mean,20\n31/02/2026,mean,21")
