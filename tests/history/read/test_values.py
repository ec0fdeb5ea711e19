"""Values and their units."""

import pytest

from tests.support.histories import at, bins
from zonecast.errors import InputError


def table(column, *cells):
    rows = (f"{at(15 * n)};lab;{cell}" for n, cell in enumerate(cells))
    return "\n".join([f"time;zone;{column}", *rows])


@pytest.mark.parametrize(
    ("column", "cell", "signal", "value"),
    [
        ("Temperature", "21,5", "temperature", 21.5),
        ("Temperature (°F)", "68", "temperature", 20),
        ("temperature_f", "68", "temperature", 20),
        ("temp", "68 °F", "temperature", 20),
        ("Outdoor Temperature [°C]", "−3.5", "outdoor_temperature", -3.5),
        ("heatingSetpoint", "2.1e1", "heat_setpoint", 21),
        ("Humidity %", "45 %", "humidity", 45),
        ("CO₂ (ppm)", "1,234", "co2", 1234),
        ("co2", "1.234,5", "co2", 1234.5),
        ("power", "1,25", "power", 1.25),
        ("power", "1,250", "power", 1.25),
        ("Power (W)", "1 250", "power", 1.25),
        ("heating (%)", "40", "heating", 0.4),
        ("Occupancy", "TRUE", "occupied", 1),
        ("occupied", "3", "occupied", 1),
        ("window open", "Closed", "window_open", 0),
        ("mode", "Heat_Cool", "mode", 3),
    ],
)
def test_a_value_is_read_as_it_was_meant(read, column, cell, signal, value):
    assert bins(read(table(column, cell)), signal) == [value]


@pytest.mark.parametrize("cell", ["", " ", "NaN", "n/a", "#N/A", "null", "-", "unavailable"])
def test_a_placeholder_is_not_a_value(read, cell):
    history = read(table("occupied", 0, 0, 0, cell, 0))
    assert bins(history, "occupied") == [0, 0, 0, None, 0]
    assert not history.left_out


@pytest.mark.parametrize(
    ("column", "good", "bad", "cause"),
    [
        ("temperature", 21, "about 21", "is not a number"),
        ("temperature", 21, "21 ppm", "is not a number"),
        ("occupied", 1, "maybe", "is not 1, 0, true or false"),
        ("mode", "heat", "toasty", "is not a mode"),
        ("power (W)", 20, "1,250", "could be in thousands or a decimal; pass --decimal-mark"),
    ],
)
def test_an_unreadable_cell_names_its_row_and_column(read, column, good, bad, cause):
    with pytest.raises(InputError) as refusal:
        read(table(column, good, good, bad, good))
    assert f"history.csv, row 4, column {column!r}: {bad!r} {cause}" in str(refusal.value)


def test_other_numbers_show_which_mark_is_the_decimal(read):
    assert bins(read(table("power (W)", "1.250", "900,5")), "power") == [1.25, 0.9]
    assert bins(read(table("power (W)", "1,250", "900.5")), "power") == [1.25, 0.9]
    assert bins(read(table("power (W)", "1,250"), decimal_mark="."), "power") == [1.25]


def test_a_few_absurd_values_are_counted_and_left_out(read):
    history = read(table("temperature", 21, 21, 21, -327.68, "inf", 21, 21, 21))
    assert bins(history, "temperature") == [21, 21, 21, None, None, 21, 21, 21]
    assert "implausible values: 2 (the first: row 5, column 'temperature'" in history.describe()


@pytest.mark.parametrize(
    ("column", "cells", "cause"),
    [
        ("temperature", [68, 70, 71], "looks like °F, but is read as °C; pass --unit F"),
        ("heat_setpoint", [20] * 9 + [68] * 3, "looks like °F"),
        ("outdoor_temperature", [30, 35, 41, 52], "looks like °F"),
        ("temperature (F)", [20, 21, 22], "looks like °C, but is read as °F"),
        ("humidity", [0.4, 0.45], "looks like a fraction"),
        ("power", [0, 800, 1200], "looks like W"),
        ("temperature", [2100, 2150, 21], "not a plausible temperature"),
    ],
)
def test_values_in_another_unit_are_never_guessed(read, column, cells, cause):
    with pytest.raises(InputError, match=rf"row \d+, column .*{cause}"):
        read(table(column, *cells))


def test_one_zone_in_fahrenheit_among_many_is_noticed(read):
    rows = [f"{at(15 * n)},{z},{21 if z else 70}" for n in range(4) for z in range(30)]
    with pytest.raises(InputError, match="row 2, column 'temperature': '70' looks like °F"):
        read("\n".join(["time,zone,temperature", *rows]))


def test_a_winter_outdoors_with_no_unit_is_not_taken_for_a_summer(read):
    text = table("temperature (F);outdoor_temperature", "68;32")
    with pytest.raises(InputError, match="'outdoor_temperature' names no unit"):
        read(text)
    assert bins(read(text, unit="F"), "outdoor_temperature") == [0]


def test_the_unit_option_yields_to_a_columns_own(read):
    history = read(table("temperature;heat_setpoint (C)", "68;21"), unit="F")
    assert (bins(history, "temperature"), bins(history, "heat_setpoint")) == ([20], [21])
