"""Times, however they are written."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.histories import bins
from zonecast.errors import InputError
from zonecast.timebase import load_timezone

HALIFAX = "America/Halifax"
START = datetime(2026, 1, 19, 17, 15, tzinfo=UTC).timestamp() // 900


def table(*times, header="time"):
    rows = (f"{time};lab;{500 + n}" for n, time in enumerate(times))
    return "\n".join([f"{header};zone;co2", *rows])


@pytest.mark.parametrize(
    "written",
    [
        "2026-01-19T13:15:00-04:00",
        "2026-01-19T17:15:00.123Z",
        "2026-01-19 22:45:00 +0530",
        "2026-01-19 17:15:00 UTC",
        "2026-01-19 13:15",
        "2026-01-19 13:14:59.997",
        "2026/1/19 13:15",
        "19.01.2026 13:15:00",
        "19/01/26, 13:15",
        "1/19/2026 1:15:00 PM",
        "19-Jan-26 13:15",
        "Monday, January 19, 2026 at 1:15\u202fp.m.",
        "202601191315",
        "1768842900",
        "1768842900000",
        "46041.5520833333",
    ],
)
def test_each_spelling_of_a_time_is_the_same_bin(read, written):
    assert read(table(written), HALIFAX).first_bin == START


def test_date_and_time_may_have_a_column_each(read):
    assert read(table("19/01/2026;13:15", header="Date;Time"), HALIFAX).first_bin == START


def test_a_column_that_says_utc_is_not_local(read):
    assert read(table("2026-01-19 17:15", header="Time (UTC)"), HALIFAX).first_bin == START


def test_dates_that_fit_both_orders_are_not_guessed(read):
    text = table("01/02/2026 08:00", "01/02/2026 08:15")
    with pytest.raises(InputError, match=r"row 2, column 'time'.*01 February.*--date-order"):
        read(text)
    assert "From 2026-02-01" in read(text, date_order="dmy").describe()
    assert "From 2026-01-02" in read(text, date_order="mdy").describe()


def test_one_later_date_settles_the_order(read):
    early = [f"01/02/2026 {hour}:00" for hour in range(24)]
    assert "From 2026-01-02" in read(table(*early, "01/13/2026 08:00")).describe()


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("01/14/2026 08:00", "is not day-first"),
        ("2026-12-01 08:00", "day and month may be swapped"),
        ("31/02/2026 08:00", "is not a date and time"),
        ("yesterday", "is not a date and time"),
        ("1.76884E+12", "has lost digits"),
        ("", "it is empty"),
    ],
)
def test_a_wrong_time_names_its_row(read, second, cause):
    with pytest.raises(InputError, match=f"row 3, column 'time': .*{cause}"):
        read(table("13/01/2026 08:00", second))


@pytest.mark.parametrize(
    "order",
    [
        lambda row: (row["n"], row["zone"]),
        lambda row: (-row["n"], row["zone"]),
        lambda row: (row["zone"], row["n"]),
        lambda row: (row["zone"], -row["n"]),
        lambda row: (row["clock"], row["n"]),
    ],
    ids=["by time", "newest first", "by zone", "by zone, newest first", "by wall clock"],
)
def test_the_repeated_autumn_hour_is_read_twice(read, order):
    start, zone = datetime(2025, 11, 2, 3, tzinfo=UTC), load_timezone(HALIFAX)
    clocks = [(start + timedelta(minutes=15 * n)).astimezone(zone) for n in range(16)]
    rows = [
        {"n": n, "zone": name, "clock": f"{clock:%Y-%m-%d %H:%M}"}
        for n, clock in enumerate(clocks)
        for name in ("hall", "lab")
    ]
    lines = [f"{row['clock']},{row['zone']},{500 + row['n']}" for row in sorted(rows, key=order)]
    history = read("\n".join(["time,zone,co2", *lines]), HALIFAX)
    assert bins(history, "co2", "hall") == bins(history, "co2", "lab") == list(range(500, 516))


def test_changes_in_the_repeated_hour_follow_the_step_back_of_the_clock(read):
    clocks = ["00:45", "01:45", "01:15", "02:00"]
    history = read(table(*(f"2025-11-02 {clock}" for clock in clocks)), HALIFAX)
    assert bins(history, "co2") == [500] * 4 + [501] * 2 + [502] * 3 + [503]


def test_a_time_that_spring_skips_is_reported(read):
    history = read(table(*(f"2026-03-08 {c}" for c in ["01:45", "02:00", "03:00"])), HALIFAX)
    assert bins(history, "co2") == [500, 502]
    assert "America/Halifax skips: 1 (the first: row 3" in history.describe()
