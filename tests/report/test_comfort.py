import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.flats import FIRST_BIN, Flats, days
from zonecast.bins import ClosedBin
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.alarms import BIN_ALARMS, Alarms
from zonecast.report.layout.formats import render
from zonecast.report.subject import ReportSubject
from zonecast.report.summary import PeriodReport
from zonecast.report.tally import PeriodTally
from zonecast.signals import BIN_COLUMNS, PLAUSIBLE, Signal


def test_a_cold_arrival_its_discomfort_and_the_turn_that_follows_are_counted():
    flats = Flats(1, 4, depth=3).run()
    flats["temperature"][:] = flats["heat_setpoint"]
    arrival = 2 * 96 + 70
    flats["temperature"][arrival : arrival + 4] -= 2
    flats["heat_setpoint"][arrival - 2 : arrival] += 1.5  # an hour after the setback
    flats["heat_setpoint"][3 * 96 + 80] += 1  # long after one
    flats["temperature"][3 * 96 + 80] += 1
    report = flats.report()
    assert (report["arrivals"], report["arrivals_off"], report["kelvin_hours"]) == (4, 0.25, 2)
    assert report["dial_turns_after_setback"] == 1


def test_a_sensor_that_falls_silent_is_an_alarm_and_an_outage_is_not():
    flats = Flats(2, 5).run()
    flats["humidity"][days(1, 2), 1] = np.nan
    flats.blank(days(3, 4))
    (alarm,) = flats.report()["alarms"]
    assert (alarm["zone"], alarm["signals"], alarm["hours"]) == ("Flat 102", ["humidity"], 23.25)
    assert (alarm["last_raised"], alarm["standing"]) == ("2026-01-06T01:00:00+00:00", False)


def random_bins(seed, count):
    """Any plausible values, which hold for a few hours and are often unknown."""
    random = np.random.default_rng(seed)
    bounds = [*map(PLAUSIBLE.get, Signal), *[(10, 30)] * 4]
    columns = np.empty((count, 3, len(BIN_COLUMNS)), np.float32)
    for column, (low, high) in enumerate(bounds):
        levels = random.uniform(low, high, (count, 3)).round()
        levels[random.random((count, 3)) < random.choice([0.1, 0.9])] = np.nan
        spell = np.cumsum(random.random((count, 3)) < 0.04, axis=0) % count
        columns[..., column] = np.take_along_axis(levels, spell, 0)
    return columns


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_past_alarms_last_as_long_as_a_running_site_would_have_raised_them(seed):
    columns = random_bins(seed, 300)
    columns[..., [Signal.MODE, Signal.COOL_SETPOINT, Signal.OCCUPIED]] = np.nan
    columns[..., Signal.POWER] = 1
    subject = ReportSubject("site", Calendar("Asia/Kathmandu"), "abc")
    tally, live, hours = PeriodTally(subject), Alarms(3), 0
    for number, values in enumerate(columns, FIRST_BIN):
        tally.add(number, values)
        live.observe(ClosedBin.of_columns(number, values), subject.room_limits()[:, 0])
        hours += live.raised / 4
    found = np.zeros_like(hours)
    for past in PeriodReport.of(tally).figures["alarms"]:
        if past["alarm"] in BIN_ALARMS:
            found["abc".index(past["zone"]), BIN_ALARMS.index(past["alarm"])] = past["hours"]
    assert hours.any()
    assert found.tolist() == hours.tolist()


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0, 1, 150, 900]))
def test_any_bins_give_every_form_with_ordered_ranges(seed, count):
    tally = PeriodTally(ReportSubject("site", Calendar("Europe/Berlin"), "abc"))
    clocks_go_back = FIRST_BIN + 290 * 96
    numbers = np.cumsum(
        np.random.default_rng(seed).choice([1, 2, 300], count, p=[0.9, 0.098, 0.002])
    )
    for number, values in zip(numbers.tolist(), random_bins(seed, max(count, 1)), strict=False):
        tally.add(clocks_go_back + number, values)
    report = PeriodReport.of(tally)
    figures = json.loads(json.dumps(report.figures, allow_nan=False))
    for each in (figures, *figures["zones"].values()):
        if each["saving_share"] is not None:
            assert 0 <= each["saving_low"] <= each["saving_share"] <= each["saving_high"] <= 1
    assert b"nan" not in render(report, "html") + render(report, "csv")
