"""What is no reading ends the value before it, in a history as it does live."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.histories import at, bins, log, save
from zonecast.config.points import load_points
from zonecast.devices.usable import usable
from zonecast.errors import InputError
from zonecast.history import read_history
from zonecast.history.binning import binned
from zonecast.signals import Signal

LONG = "time,zone,signal,value\n"


def table(column, *cells):
    return "\n".join([f"time,{column}", *(f"{at(15 * n)},{c}" for n, c in enumerate(cells))])


@pytest.mark.parametrize("word", ["null", "NaN", "N/A", "unavailable", "No Data", "-999", "300"])
def test_a_room_is_not_left_empty_by_a_sensor_that_has_no_reading(read, word):
    history = read(LONG + log("occupied", (0, 1), (7, 0), (31, word), (70, 0), (91, 1)))
    assert bins(history, "occupied") == [1, 0, None, None, None, 0, 1]
    assert (
        "1 times no reading" in history.describe() or "implausible values: 1" in history.describe()
    )


def test_a_wide_table_that_is_padded_with_nan_keeps_its_values(read):
    rows = {0: "0,NaN", 7: "NaN,20", 31: "NaN,21", 50: "1,NaN"}
    text = "time,occupied,temperature\n" + "".join(f"{at(m)},{c}\n" for m, c in rows.items())
    assert bins(read(text), "occupied") == [0, 0, 0, 1]


def test_a_point_that_its_station_marks_as_down_has_no_reading(read, points_of):
    text = table("Trend Flags,Status,Value", "{ },{ok},20", "{ },{down},20", "{ },{ok},21")
    history = read(text, points=points_of("lab,temperature,,Value"))
    assert bins(history, "temperature") == [20, None, 21]
    assert not history.left_out


def test_noise_just_past_a_limit_is_the_limit(read):
    history = read(table("humidity,power", "101.2,-0.002", "99,0.5"))
    assert (bins(history, "humidity"), bins(history, "power")) == ([100, 99], [0, 0.5])
    assert not history.left_out


def test_a_leap_to_exactly_zero_is_unknown_and_reported(read):
    history = read(table("temperature,outdoor_temperature", "21,2", "0,0", "0,-1", "21,0"))
    assert bins(history, "temperature") == [21, None, None, 21]
    assert bins(history, "outdoor_temperature") == [2, 0, -1, 0]
    assert "2 values, 21 to 21 °C" in history.describe()
    assert "sudden zeros, which are a sensor's fault: 2" in history.describe()


@given(st.lists(st.sampled_from([0, 0, 3, 21, -327.68]), max_size=8))
def test_the_values_that_count_are_those_that_would_live(tmp_path_factory, values):
    values, expected, last = [*values, *[21] * 9], [], np.nan
    for value in values:
        try:
            expected.append(last := usable(value, Signal.TEMPERATURE, last))
        except ValueError:
            expected.append(None)
    rows = log("temperature", *((720 * n, value) for n, value in enumerate(values)))
    path = save(tmp_path_factory.getbasetemp() / "zeros.csv", LONG + rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(binned, "_CELLS_AT_ONCE", 1)
        assert bins(read_history(path, "UTC"), "temperature")[::48] == expected


def test_the_values_column_gives_a_devices_own_words(read, tmp_path):
    points = """
        zone,signal,topic,history_key,values
        lab,mode,,Betrieb,Tag=heat Aus=off 7=cool
        lab,occupied,,Raum,"belegt=true ""nicht belegt""=false Störung=unknown"
        lab,temperature,,T,85=unknown
        """
    text = table("Betrieb,Raum,T", "TAG,belegt,20", "Aus,nicht belegt,85.0", "7,Störung,21")
    history = read(text, points=load_points(save(tmp_path / "p.csv", points)))
    assert bins(history, "mode") == [1, 0, 2]
    assert bins(history, "occupied") == [1, 0, None]
    assert bins(history, "temperature") == [20, None, 21]


@pytest.mark.parametrize(("setpoints", "mode"), [("heat_setpoint", 1), ("cool_setpoint", 2)])
def test_a_mode_that_says_only_on_follows_the_zones_setpoint(read, setpoints, mode):
    assert bins(read(table(f"mode,{setpoints}", "manual,21", "off,21")), "mode") == [mode, 0]


@pytest.mark.parametrize(
    ("signal", "cells", "expected"),
    [
        ("occupied", [3, 12, 2.5], [1, 1, 1]),
        ("motion", [0, 14, 3, 0], [0, 1, 1, 0]),
        ("motion", [8, 255, 8, 0], [1, 1, 1, 0]),
    ],
)
def test_a_count_or_a_code_is_presence(read, signal, cells, expected):
    assert bins(read(table(signal, *cells)), signal) == expected


@pytest.mark.parametrize(("signal", "cells"), [("motion", [24, 22, 90]), ("occupied", [24, 600])])
def test_a_level_is_not(read, signal, cells):
    with pytest.raises(InputError, match="is a level, not a state"):
        read(table(signal, *cells))
