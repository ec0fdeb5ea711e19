"""Other inputs of the kinds in `cases`, each imported as an operator would."""

from pathlib import Path

import pytest

from tests.support.histories import save

T, U, V = "2024-01-22 08:00", "2024-01-22 08:15", "2024-01-22 08:30"
HEADER = "zone,signal,topic,unit,history_device,history_key,values\n"


def given(text, *points):
    save(Path("h.csv"), text)
    save(Path("points.csv"), HEADER + "\n".join(points or ["lab,temperature,a"]))


def refusal(zonecast, *options):
    code, _, error = zonecast("import", "h.csv", "--dry-run", *options)
    assert code == 2
    return error


def test_freezing_point_outdoors_is_weather_however_sudden(stored):
    given(f"time,outdoor_temperature (F)\n{T},50\n{U},32\n{V},14")
    assert stored()["lab", "outdoor_temperature"] == [10, 0, -10]


@pytest.mark.parametrize(
    ("header", "in_halifax"),
    [
        ("Time (EST),temperature", "09:00"),
        ("Time (CET),temperature", "03:00"),
        ("Time (AST),temperature", "08:00"),
        ("Time (UTC - 05:30),temperature", "09:30"),
        ("Time (UTC\N{MINUS SIGN}05:00),temperature", "09:00"),
        ("TimestampUTC,temperature", "04:00"),
        ("time,temperature\nUTC,degC", "04:00"),
    ],
)
def test_the_header_may_say_what_clock_the_times_are_on(stored, header, in_halifax):
    given(f"{header}\n{T},21")
    assert stored()["lab", "time"] == [f"2024-01-22T{in_halifax}:00-04:00"]


@pytest.mark.parametrize("header", ["time", "Time (CET)"])
def test_the_loggers_clock_can_be_stated(zonecast, stored, header):
    given(f"{header},temperature\n{T},21")
    assert "Utopia" in refusal(zonecast, "--times-in", "Utopia")
    assert stored("--times-in", "UTC")["lab", "time"] == ["2024-01-22T04:00:00-04:00"]


def test_a_column_named_for_the_opposite_state_is_inverted(stored):
    given(f"time,Closed\n{T},1\n{U},0\n{V},0", "lab,door_open,a,,,Closed")
    assert stored()["lab", "door_open"] == [0, 1, 1]


@pytest.mark.parametrize(
    ("name", "options"), [("Time (YY/MM/DD hh:mm)", []), ("time", ["--date-order", "ymd"])]
)
def test_a_short_year_comes_first_where_that_is_stated(stored, name, options):
    given(f"{name},temperature\n24/02/03 08:00,21")
    assert stored(*options)["lab", "time"] == ["2024-02-03T08:00:00-04:00"]


def test_niagaras_status_counts_whatever_the_values_column_is_named(stored):
    rows = f"{T},{{ }},{{ok}},68\n{U},{{ }},{{fault}},50\n{V},{{ }},{{ok}},69.8"
    given(f"Timestamp,Trend Flags,Status,Value (°F)\n{rows}", "lab,temperature,a,,,Value (°F)")
    assert [v for v in stored()["lab", "temperature"] if v is not None] == [20, 21]


def test_niagaras_status_may_stand_in_the_values_cell(stored):
    given(f"time,temperature\n{T},68.0 °F {{ok}}\n{U},50 °F {{down}}\n{V},69.8 °F {{ok}} @ def")
    assert [v for v in stored()["lab", "temperature"] if v is not None] == [20, 21]


@pytest.mark.parametrize(("name", "unit"), [("w (%)", ""), ("w", "%")])
def test_a_window_is_open_at_any_percentage_above_zero(stored, name, unit):
    given(f"time,{name}\n{T},0\n{U},23\n{V},100", f"lab,window_open,a,{unit},,{name}")
    assert stored()["lab", "window_open"] == [0, 1, 1]


@pytest.mark.parametrize("name", ["uom", "Einheit", "_measurement"])
def test_a_long_tables_scale_is_found_by_what_its_column_holds(stored, name):
    text = f"time,property,value,{name}\n{T},oat,23,°F"
    given(text, "lab,temperature,a", ",outdoor_temperature,b,,,oat")
    assert stored()["lab", "outdoor_temperature"] == [-5]


def test_a_rows_values_apply_to_the_column_of_its_signal(stored):
    points = ("lab,mode,a,,,,Tag=heat Aus=off", "lab,occupied,b,,,,1=false 2=true")
    given(f"time,mode,occupied\n{T},Tag,1\n{U},Aus,0", *points)
    found = stored()
    assert (found["lab", "mode"], found["lab", "occupied"]) == (["heat", "off"], [1, 0])


def test_a_thermostat_that_is_mapped_to_one_zone_is_not_anothers_by_its_id(stored):
    header = "entity_id,state,last_changed,current_temperature,temperature"
    points = ("lab,temperature,a", "den,heat_setpoint,b,,climate.lab,temperature")
    given(f"{header}\nclimate.lab,heat,{T},19,21", *points)
    found = {key: values for key, values in stored().items() if key[1] != "time"}
    assert found == {("den", "heat_setpoint"): [21]}


def test_rows_of_numbered_sensors_are_not_merged(zonecast, stored):
    rows = (f"2024-01-22 08:{n:02},{1 + n % 2},{12 + 8 * (n % 2)}" for n in range(6))
    given("\n".join(["time,moteid,temperature", *rows]))
    assert "--zone-column 'moteid'" in refusal(zonecast)
    save(Path("points.csv"), f"{HEADER}lab,temperature,a,,2")
    assert stored("--zone-column", "moteid")["lab", "temperature"] == [20]


def test_r_separates_by_spaces_unless_told_otherwise(stored):
    given(f'"date" "Temperature" "CO2"\n"1" "{T}" 21.5 600\n"2" "{U}" 22 610')
    assert stored()["lab", "temperature"] == [21.5, 22]


def test_a_unit_may_be_named_twice(stored):
    given(f"Timestamp,Temperature_Fahrenheit(°F),DPT_Fahrenheit(°F)\n{T},68,50")
    assert stored()["lab", "temperature"] == [20]


def test_pasted_rows_cost_no_column_that_was_read(zonecast, stored):
    given(f"time,co2,Probe A temp,Probe B temp\n{T},600,20,30")
    rows = zonecast("import", "h.csv", "--dry-run")[1].partition(HEADER)[2]
    assert "Probe A temp" in rows
    save(Path("points.csv"), f"{HEADER}lab,temperature,a\n{rows}")
    assert stored()["lab", "co2"] == [600]


def test_a_short_table_of_unknown_keys_names_the_options_that_read_it(zonecast):
    given(f"ts,point,val\n{T},ZN-T,21\n{T},Room CO2,600")
    assert "--key-column and --value-column" in refusal(zonecast)
    stated = ("--key-column", "point", "--value-column", "val")
    assert "lab,temperature,,,,ZN-T" in zonecast("import", "h.csv", "--dry-run", *stated)[1]


def test_a_mistyped_zone_is_named(zonecast):
    given(f"time,temperature\n{T},21")
    assert "--zone 'labb' is no zone of the points list; did you mean 'lab'?" in refusal(
        zonecast, "--zone", "labb"
    )


def test_what_no_option_reads_is_said_to_be_so(zonecast):
    given("Date/Time,temperature\n 01/22  08:05:00,21")
    assert "has no year" in refusal(zonecast)
    hours = ",".join(f"temp_in_{hour:02}" for hour in range(24))
    given(f"date,{hours}\n2024-01-22{',21' * 24}")
    _, rows, error = zonecast("import", "h.csv", "--dry-run")
    assert "a row for each time" in error
    assert not rows


def test_an_ecobee_room_sensor_is_mapped_by_its_keys_alone(stored):
    header = "Date,Time,System Setting,Current Temp (F),Thermostat Motion,Bedroom (F),Bedroom2"
    text = f"#,Thermostat,name,Upstairs\n\n{header}\n2024-01-22,08:00:00,heat,68,0,59,1,"
    given(text, "Upstairs,co2,a", "Bed,temperature,b,,,Bedroom (F)", "Bed,motion,c,,,Bedroom2")
    found = stored()
    assert (found["Upstairs", "temperature"], found["Bed", "temperature"]) == ([20], [15])
    assert found["Bed", "motion"] == [1]
    assert found.get(("Upstairs", "motion")) != [1]


def test_a_long_table_of_numbered_homes_is_not_merged(zonecast):
    rows = (f"{7 + n % 2},2024-01-22 08:{n:02},t_in,{12 + 8 * (n % 2)}" for n in range(6))
    given("\n".join(["id,timestamp,property,value", *rows]), "lab,temperature,a,,,t_in")
    assert "--zone-column 'id'" in refusal(zonecast)


def test_humidity_as_a_fraction_is_read_with_the_unit_that_its_refusal_names(zonecast, stored):
    text = f"time,humidity\n{T},0.4\n{U},0.45"
    given(text)
    assert "the unit `fraction`" in refusal(zonecast)
    given(text, "lab,humidity,a,fraction,,humidity")
    assert stored()["lab", "humidity"] == [40, 45]


def test_a_no_break_space_makes_no_second_zone(read):
    text = f"time,zone,temperature\n{T},Room\N{NO-BREAK SPACE}1,20\n{U},Room 1,21"
    assert read(text).zones == ("Room 1",)
