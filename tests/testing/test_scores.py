"""The scorecard says what was advised and applied, and an idle setpoint changes nothing."""

import csv
from datetime import datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tests.support import office
from tests.support.shared import data_set
from zonecast.bins import Table
from zonecast.history import read_history, write_history
from zonecast.signals import Signal
from zonecast.testing import SteppedSite
from zonecast.timebase import BIN_S, BINS_PER_DAY

TOPICS = ("occupied", "heat_setpoint", "cool_setpoint", "mode", "temperature")
LEADING = ("setback_share", "advised_share", "empty_advised_share", "degree_hours")

slow = partial(pytest.param, marks=pytest.mark.accept)


def site_with(folder, past, days=9):
    """A zone whose history is `past(time)`, a dict by signal."""
    points = "zone,signal,topic\n" + "".join(f"office,{name},{name}\n" for name in TOPICS)
    with (folder / "history.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, ["time", "zone", *TOPICS])
        table.writeheader()
        for time in (office.at(15 * quarter) for quarter in range(-days * 96, 0)):
            table.writerow({"time": time.isoformat(), "zone": "office", **past(time)})
    site_file = office.write_site(folder, points=points)
    return SteppedSite(site_file, office.EVENING, folder / "history.csv")


def run(site, present, hours, *, obeys=False):
    """Send `present(time)` in each bin. Return the advice that stood at each bin's end."""
    seen = []
    for quarter in range(4 * hours):
        time = office.at(15 * quarter)
        values, advice = present(time), site.advice("office")
        if obeys and quarter:
            values["heat_setpoint"] = advice["recommended_from"]
            values["cool_setpoint"] = advice["recommended_to"]
        for topic, value in values.items():
            site.send(time + timedelta(seconds=5), topic, str(value))
        seen.append(site.advice("office"))
        site.advance(office.at(15 * quarter + 15))
    return seen


def room(mode="heat", heat=21, cool=25, temperature=21):
    def values(time):
        return {
            "occupied": int(office.is_working_time(time)),
            "heat_setpoint": heat(time) if callable(heat) else heat,
            "cool_setpoint": cool,
            "temperature": temperature,
        } | ({"mode": mode} if mode else {})

    return values


@pytest.mark.parametrize(
    ("mode", "temperature", "side"),
    [("heat", 24, "from"), slow("cool", 21, "to"), slow("auto", 21, "from"), ("auto", 24.5, "to")],
)
def test_one_direction_counts_as_advised_and_as_applied(tmp_path, mode, temperature, side):
    values = room(mode, temperature=temperature)
    site = site_with(tmp_path, values)
    seen = run(site, values, 6, obeys=True)
    depths = [abs(advice[f"recommended_{side}"] - {"from": 21, "to": 25}[side]) for advice in seen]
    scores = site.advice("office")
    assert sum(depths) > 20
    assert scores["degree_hours_advised_7d"] == pytest.approx(sum(depths) / 4, rel=0.1)
    assert scores["degree_hours_7d"] == pytest.approx(sum(depths) / 4, rel=0.1)
    assert scores["setback_share_7d"] == pytest.approx(np.mean(np.array(depths) > 0), abs=0.05)
    assert scores["degree_hours_7d"] == site.report()["degree_hours"]


def test_advice_that_nothing_applies_is_no_setback_and_a_cold_arrival_counts(tmp_path):
    site = site_with(tmp_path, room())
    run(site, lambda time: room(temperature=19.5 if 8 <= time.hour < 17 else 21)(time), 13)
    scores = site.advice("office")
    assert (scores["setback_share_7d"], scores["degree_hours_7d"]) == (0, 0)
    assert scores["empty_advised_share_7d"] > scores["advised_share_7d"] > 0.3
    assert scores["arrivals_off_7d"] == 1


def test_a_new_zones_setbacks_are_scored_before_its_forecasts_are(tmp_path):
    site = site_with(tmp_path, room(), days=1)
    run(site, room(), 1)
    scores = site.advice("office")
    assert scores["setback_share_7d"] == 0
    assert "brier_7d" not in scores


def test_a_thermostat_that_is_off_is_never_set_back(tmp_path):
    site = site_with(tmp_path, room("off"))
    run(site, room("off", temperature=18), 13)
    scores = site.advice("office")
    assert scores["captured_7d"] > 0.5
    assert [scores[f"{figure}_7d"] for figure in (*LEADING, "degree_hours_advised")] == [0] * 5
    assert "arrivals_off_7d" not in scores


@pytest.mark.parametrize("mode", [slow("heat"), slow("auto"), None])
def test_an_idle_setpoint_dilutes_no_error(tmp_path, mode):
    values = room(mode, heat=lambda time: 20 + 2 * (time.hour // 12), cool=28)
    site = site_with(tmp_path, values, days=8)
    run(site, values, 0)
    # Held for a day, a setpoint that moves by 2 °C every 12 hours is wrong half of the time.
    assert site.advice("office")["setpoint_mae_hold_7d"] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("mode", "temperature", "in_use"), [("on", 24, 24), (None, 24, 24), ("on", 20, 20)]
)
def test_of_crossed_setpoints_the_idle_one_moves_nothing(tmp_path, mode, temperature, in_use):
    site = site_with(tmp_path, room(None, 24, 20, temperature), days=2)
    for advice in run(site, room(mode, 24, 20, temperature), 13):
        assert advice["predicted_from"] == advice["predicted_to"] == in_use
        assert not advice["alarm_setpoint_not_reached"]
    assert site.report()["arrivals_off"] == 0


def test_crossed_setpoints_hide_no_failure_of_the_one_in_use(tmp_path):
    site = site_with(tmp_path, room(None, 24, 20, 24), days=2)
    run(site, room("on", 24, 20, 17), 5)
    assert site.advice("office")["alarm_setpoint_not_reached"]


@pytest.mark.accept
def test_sixty_days_of_history_give_no_worse_windows_than_nine(tmp_path):
    source, timezone, country = data_set("vienna")
    year = Table.of(read_history(source, timezone))
    start = datetime(2013, 3, 4, tzinfo=ZoneInfo(timezone))
    first_bin = int(start.timestamp()) // BIN_S
    week = year.between(first_bin, first_bin + 7 * BINS_PER_DAY).values[..., Signal.OCCUPIED]
    points = "zone,signal,topic\n" + "".join(f"{zone},occupied,{zone}\n" for zone in year.zones)
    site_file = office.write_site(tmp_path, f'country = "{country}"', points, timezone)

    def empty_time_in_long_windows(days):
        past = tmp_path / "past.csv"
        write_history(year.between(first_bin - days * BINS_PER_DAY, first_bin), past)
        site, covered = SteppedSite(site_file, start, past), np.zeros(week.shape, np.bool_)
        for step, occupied in enumerate(week):
            time = start + timedelta(minutes=15 * step)
            site.advance(time)
            now_ms = time.timestamp() * 1000
            for number, zone in enumerate(year.zones):
                covered[step, number] = any(
                    window["start"] <= now_ms and window["end"] >= now_ms + 2 * 3_600_000
                    for window in site.advice(zone)["empty_windows"]
                )
                if not np.isnan(occupied[number]):
                    site.send(time, zone, str(int(occupied[number])))
        assert (covered & (week > 0)).sum() <= 0.02 * covered.sum()
        return (covered & (week == 0)).sum(axis=0) / (week == 0).sum(axis=0)

    nine, sixty = map(empty_time_in_long_windows, (9, 60))
    assert nine.min() > 0.4
    assert sixty.mean() >= nine.mean() - 0.02
    assert (sixty >= nine - 0.1).all()
