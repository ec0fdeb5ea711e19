"""What a history's rows become as 15-minute bins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.histories import MONDAY, at, bins, log, save
from zonecast.bins import Table
from zonecast.errors import InputError
from zonecast.history import read_history
from zonecast.history.binning import binned, samples
from zonecast.inference.expiry import Expiry
from zonecast.inference.live.open_bin import OpenBin
from zonecast.inference.live.setback import Setback
from zonecast.readings import Channel, Reading
from zonecast.signals import Signal

LONG = "time,zone,signal,value\n"
DAY = 24 * 60


def test_a_missing_row_or_empty_cell_in_a_sampled_table_is_a_gap(read):
    cells = {0: "0,21", 15: "0,21", 30: ",21", 45: "0,21", 90: "1,22", 105: "1,22"}
    rows = "".join(f"{at(minutes)},lab,{text}\n" for minutes, text in cells.items())
    history = read(f"time,zone,occupied,heat_setpoint\n{rows}")
    assert bins(history, "occupied") == [0, 0, None, 0, None, None, 1, 1]
    assert bins(history, "heat_setpoint") == [21, 21, 21, 21, None, None, 22, 22]


def test_five_minute_rows_give_the_mean_the_last_setpoint_and_any_presence(read):
    cells = ["20,18,0", "21,19,1", "25,20,0", "20,20,0", "20,20,", "23,21,0", "20,21,0"]
    rows = "".join(f"{at(5 * n)},lab,{text}\n" for n, text in enumerate(cells))
    history = read(f"time,zone,temperature,heat_setpoint,occupied\n{rows}")
    assert bins(history, "temperature") == [22, 21, 20]
    assert bins(history, "heat_setpoint") == [20, 21, 21]
    assert bins(history, "occupied") == [1, None, None], "an unwatched moment is not empty"


def test_an_hourly_row_fills_its_hour(read):
    history = read(LONG + log("temperature", (0, 20), (60, 21), (120, 22), (240, 23)))
    assert bins(history, "temperature") == [20] * 4 + [21] * 4 + [22] * 4 + [None] * 4 + [23] * 4


def test_a_log_of_changes_is_carried_forward_and_weighted_by_duration(read):
    history = read(
        LONG
        + log("temperature", (0, 20), (12, 25), (55, 22))
        + log("occupied", (0, 0), (16, 1), (23, 0), (70, 1))
        + log("heat_setpoint", (0, 18), (44, 21))
    )
    assert bins(history, "temperature") == [21, 25, 25, 24, 22]
    assert bins(history, "occupied") == [0, 1, 0, 0, 1]
    assert bins(history, "heat_setpoint") == [18, 18, 21, 21, 21]
    assert "on change" in history.describe()


def test_the_steady_clicks_of_a_dial_are_not_a_sampled_table(read):
    clicks = [(300 * turn + click / 60, 16 + click) for turn in range(3) for click in range(6)]
    assert set(bins(read(LONG + log("heat_setpoint", *clicks)), "heat_setpoint")) == {21}


def test_a_sensor_that_repeats_only_its_motion_stays_idle_in_between(read):
    visits = [(240 * visit + 5 * n, int(n < 9)) for visit in range(4) for n in range(10)]
    assert bins(read(LONG + log("motion", *visits)), "motion")[:16] == [1] * 3 + [0] * 13


def test_a_history_can_be_cut_at_a_day(read):
    history = read(LONG + log("co2", (0, 500), (DAY, 600)), since=MONDAY.date().replace(day=20))
    assert bins(history, "co2") == [600]


def test_a_few_cells_in_a_long_sampled_table_are_not_carried(read):
    rows = [f"{at(15 * n)},lab,500,{'0' * (n < 2)},{'0' * (n < 1)}" for n in range(96)]
    history = read("\n".join(["time,zone,co2,occupied,motion", *rows]))
    assert (bins(history, "occupied").count(0), bins(history, "motion").count(0)) == (2, 1)


def test_the_operator_can_say_how_a_table_was_sampled(read):
    text = LONG + log("occupied", (0, 0), (15, 0), (30, 0), (75, 1))
    assert bins(read(text), "occupied") == [0, 0, 0, None, None, 1]
    assert bins(read(text, sampling="changes"), "occupied") == [0, 0, 0, 0, 0, 1]


def test_a_sensor_that_falls_silent_leaves_the_room_unknown_not_empty(read):
    history = read(
        LONG
        + log("occupied", (0, 1), (47, 0), (20 * DAY, 1))
        + log("heat_setpoint", (0, 21), zone="hall")
    )
    assert bins(history, "occupied", "lab")[4:96] == [0] * 92
    assert set(bins(history, "occupied", "lab")[4 * 96 : -1]) == {None}
    assert set(bins(history, "heat_setpoint", "hall")) == {21}


def test_the_site_file_can_fix_the_limit_of_silence(read):
    history = read(LONG + log("co2", (0, 500), (100, 600)), silent_after_s=1800)
    assert bins(history, "co2") == [500, 500, None, None, None, None, 600]


def test_motion_that_never_goes_idle_becomes_unknown(read):
    history = read(LONG + log("motion", (0, 0), (7, 1), (600, 0)))
    assert bins(history, "motion") == [1] * 25 + [None] * 15 + [0]


def test_motion_that_is_only_ever_reported_as_an_event_marks_its_own_bin(read):
    history = read(LONG + log("motion", (0, 1), (50, 1), (51, 1), (52, 1), (53, 1)))
    assert bins(history, "motion") == [1, 0, 0, 1]


@pytest.mark.parametrize("step", [1, -1])
def test_of_changes_within_one_minute_the_later_holds_in_either_row_order(read, step):
    rows = log("door_open", (0, 0), (17, 1), (17, 0), (50, 0), (97, 1)).splitlines(keepends=True)
    assert bins(read(LONG + "".join(rows[::step])), "door_open") == [0, 1, 0, 0, 0, 0, 1]


def test_several_sensors_in_a_zone_are_merged(read):
    cells = {"a": ["20,1,0,90", "20,1,0,90", "20,1,0,90"], "b": ["22,2,1,40", "22,2,0,40", ",,,"]}
    rows = [f"{at(15 * n)},lab,{d},{text}" for d in cells for n, text in enumerate(cells[d])]
    history = read("\n".join(["time,zone,device,temperature,power,occupied,battery", *rows]))
    assert bins(history, "temperature") == [21, 21, 20]
    assert bins(history, "power") == [3, 3, 1]
    assert bins(history, "battery") == [40, 40, 90]
    assert bins(history, "occupied") == [1, 0, None]


def test_a_replaced_presence_sensor_does_not_blind_the_zone(read):
    rows = [f"{at(15 * n)},lab,{'old' if n < 480 else 'new'},0" for n in range(960)]
    occupied = bins(read("\n".join(["time,zone,device,occupied", *rows])), "occupied")
    assert set(occupied[:380] + occupied[580:]) == {0}


def test_the_sites_outdoor_temperature_goes_to_each_zone_without_its_own(read):
    history = read(
        LONG
        + log("outdoor_temperature", (0, -3), zone="")
        + log("outdoor_temperature", (0, 2), zone="porch")
        + log("occupied", (0, 1))
    )
    assert history.zones == ("lab", "porch")
    assert [bins(history, "outdoor_temperature", zone) for zone in history.zones] == [[-3], [2]]


def test_a_stray_date_is_left_out_and_reported(read):
    rows = log("co2", *((15 * n, 500) for n in range(20)))
    strays = "1970-01-01 00:00,lab,co2,500\n2062-01-19 08:00,lab,co2,500\n9999-01-01,lab,co2,500\n"
    history = read(LONG + rows + strays)
    assert bins(history, "co2") == [500] * 20
    assert "rows dated outside 1990 to 2099: 2 (the first: row 22" in history.describe()
    assert "far from the rest: 1 (the first: 2062-01-19)" in history.describe()


def test_two_seasons_a_year_apart_are_both_kept(read):
    rows = log("co2", *((15 * n + 400 * DAY * year, 500) for year in (0, 1) for n in range(9)))
    assert bins(read(LONG + rows), "co2").count(500) == 18


def test_rooms_that_lost_their_zone_column_are_not_read_as_one(read):
    rows = [f"{at(15 * n)},{degrees}" for n in range(20) for degrees in (20, 23)]
    with pytest.raises(InputError, match="with a 'zone' or 'device' column"):
        read("\n".join(["time,temperature", *rows]))


_VALUES = {
    Signal.TEMPERATURE: st.sampled_from([19.0, 20.5, 24.0]),
    Signal.HEAT_SETPOINT: st.sampled_from([18.0, 21.0]),
    Signal.OCCUPIED: st.sampled_from([0.0, 1.0]),
    Signal.WINDOW_OPEN: st.sampled_from([0.0, 1.0]),
}
_REPORTS = st.lists(
    st.tuples(
        st.integers(0, 2 * DAY).map(lambda minutes: minutes + 0.5),
        st.one_of(st.tuples(st.just(signal), values) for signal, values in _VALUES.items()),
    ),
    min_size=1,
    max_size=30,
    unique_by=lambda report: report[0],
)


def _long_table(reports):
    return LONG + "".join(log(signal.key, (when, value)) for when, (signal, value) in reports)


@given(_REPORTS)
def test_a_log_of_changes_gives_the_bins_that_the_daemon_would(tmp_path_factory, reports):
    path = save(tmp_path_factory.getbasetemp() / "changes.csv", _long_table(reports))
    table = Table.of(read_history(path, "UTC", sampling="changes", silent_after_s=1e9))

    channels = {signal: Channel("lab", signal, "device") for signal in _VALUES}
    start, expiry = table.first_bin * 900, Expiry(1e9, 1e9)
    open_bin = OpenBin({"lab": Setback()}, channels.values(), start, lambda *_: None, expiry)
    live = []
    for minutes, (signal, value) in [*sorted(reports), (3 * DAY, (Signal.OCCUPIED, 0.0))]:
        now = MONDAY.timestamp() + 60 * minutes
        while open_bin.number < now // 900:
            live.append(open_bin.close().values)
        open_bin.add(Reading(channels[signal], value), now)
    np.testing.assert_allclose(table.values, live[: len(table.values)], atol=1e-4)


@given(_REPORTS)
def test_neither_row_order_nor_the_size_of_a_history_changes_its_bins(tmp_path_factory, reports):
    path = tmp_path_factory.getbasetemp() / "shuffled.csv"
    expected = Table.of(read_history(save(path, _long_table(sorted(reports))), "UTC"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samples, "_BUFFER_SAMPLES", 1)
        patch.setattr(binned, "_CELLS_AT_ONCE", 1)
        table = Table.of(read_history(save(path, _long_table(reports)), "UTC"))
    assert table.first_bin == expected.first_bin
    np.testing.assert_allclose(table.values, expected.values, atol=1e-4)
