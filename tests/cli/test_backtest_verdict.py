import re

import numpy as np
import pytest

from tests.support.forecasting import FIRST_BIN, UTC, at, office_hours, table_of
from zonecast.api import backtest
from zonecast.cli import main
from zonecast.history import write_history
from zonecast.html.charts import calendar_chart
from zonecast.training.backtest.listings import zones_over_limits
from zonecast.training.backtest.summary import BacktestSummary
from zonecast.training.backtest.text import as_text
from zonecast.training.backtest.verdict import verdict

DAYS = 12


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A punctual office, one that is also used one night, a home, and a zone with no sensor."""
    late = office_hours(DAYS)
    late[at(9, 1) : at(9, 3)] = 1
    table = table_of(
        {"occupied": office_hours(DAYS)},
        {"occupied": late, "heat_setpoint": 22},
        {"occupied": 1 - office_hours(DAYS)},
        {"heat_setpoint": 20},
    )
    path = tmp_path_factory.mktemp("verdict") / "history.csv"
    write_history(table, path)
    return path


@pytest.fixture(scope="module")
def result(history):
    return backtest(history, "UTC", report=history.with_name("report.html"))


@pytest.fixture(scope="module")
def printed(history, result):
    """The command's text for those figures, which spares a second run, and the report."""
    text = as_text(BacktestSummary(result["bundle"], "", result, result["zones"]))
    return text, history.with_name("report.html").read_text(encoding="utf-8")


def test_in_a_punctual_office_all_save_and_nobody_is_cold(result):
    office = result["zones"]["room1"]["simulation"]
    assert office["always_on"] == {
        "saving_share": 0,
        "setback_share": 0,
        "degree_hours": 0,
        "arrivals": 5,
        "arrivals_off": 0,
        "kelvin_hours": pytest.approx(0, abs=0.01),
    }
    for rival in ("timer", "sensor_timer", "zonecast"):
        assert 0.03 < office[rival]["saving_share"] < 0.3
        assert office[rival]["degree_hours"] > 0
        assert office[rival]["arrivals_off"] == 0
    assert office["timer"]["kelvin_hours"] == pytest.approx(0, abs=0.01), "it starts early"
    assert 0.3 < office["timer"]["setback_share"] < 0.5


def test_a_visit_at_night_finds_the_room_off_and_only_a_sensor_mends_it(result):
    late = result["zones"]["room2"]["simulation"]
    assert late["timer"]["arrivals_off"] == late["sensor_timer"]["arrivals_off"] == 1 / 6
    assert 0 < late["sensor_timer"]["kelvin_hours"] < late["timer"]["kelvin_hours"] / 1.5


def test_a_home_gets_a_homes_timer_and_a_zone_with_no_sensor_no_estimate(result):
    home = result["zones"]["room3"]["simulation"]
    assert home["timer_hours"] == {"always, except weekdays 09:00-17:00": 1}
    assert home["timer"]["arrivals_off"] == 0
    assert result["zones"]["room4"]["simulation"] == {}


def test_each_input_is_called_measured_or_assumed(result, printed):
    inputs = result["simulation"]["inputs"]
    assert inputs["setpoints"] == {"assumed": 2, "measured": 1}
    assert inputs["weather"] == inputs["rooms"] == inputs["heating"] == {"assumed": 3}
    for output in printed:
        assert "Weather: assumed, 5 ± 3 °C" in output
        assert "assumed, 21 and 25 °C (2 zones)" in output


def test_the_text_and_the_report_open_with_the_verdict(result, printed):
    text, report = printed
    saving = result["simulation"]["zonecast"]["saving_share"]
    opening = f"Verdict, a simulated estimate: zonecast would have used {saving:.1%} less"
    assert text.startswith(opening)
    assert re.sub("<[^>]+>", "", report.partition("</h1>")[2]).startswith(opening)
    assert text.splitlines()[1].startswith("Against a timer with a presence sensor")
    assert "Left out, with no scored occupancy: room4." in text
    assert "energy saved against discomfort" in report
    assert "arrivals met" not in (text + report).lower()


def test_the_unscored_week_is_no_abstention(result):
    assert result["abstained"]["little_history"] == 0
    assert result["abstained"]["no_presence_sensor"] == 0.25


@pytest.mark.accept
def test_the_dials_reach_the_advice_and_the_timers(history, result):
    usual = result["simulation"]
    shallow = backtest(history, "UTC", setback_c=1)["simulation"]
    careful = backtest(history, "UTC", discomfort_limit=0.005)["simulation"]
    assert shallow["timer"]["degree_hours"] < usual["timer"]["degree_hours"] / 3
    assert shallow["zonecast"]["arrivals_off"] == 0
    assert careful["zonecast"]["degree_hours"] < usual["zonecast"]["degree_hours"]
    assert careful["timer"] == usual["timer"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--discomfort-limit=5", "discomfort_limit: input should be less than or equal to 0.5"),
        ("--setback-c=0", "setback_c: input should be greater than 0"),
        ("--setback-c=nan", "setback_c: "),
    ],
)
def test_a_dial_out_of_bounds_is_refused(history, capsys, option, message):
    assert main(["backtest", str(history), "--timezone", "UTC", option]) == 2
    assert message in capsys.readouterr().err


def contest(ours, theirs):
    keys = ("saving_share", "arrivals_off", "kelvin_hours")
    us, them = (dict(zip(keys, each, strict=True), arrivals=50) for each in (ours, theirs))
    return {"simulation": {"zonecast": us, "sensor_timer": them, "timer": them, "always_on": us}}


def test_the_verdict_names_every_measure_and_zone_where_the_timer_wins():
    zones = {"a": contest((0.1, 0.4, 5), (0.2, 0.1, 5)), "b": contest((0.2, 0.2, 5), (0.1, 0, 9))}
    sentences = verdict(contest((0.15, 0.25, 5), (0.1501, 0.05, 7)), zones)
    assert sentences[1:4] == [
        "Against a timer with a presence sensor, zonecast wins on kelvin-hours of discomfort "
        "(5.0 against 7.0); the timer wins on arrivals that found the room off (5.0% against "
        "25.0%); they are level on energy saved (15.0%).",
        "That timer wins on energy saved in 1 of 2 zones: a.",
        "That timer wins on arrivals that found the room off in 2 of 2 zones: a, b.",
    ]


def test_the_count_over_a_limit_is_that_of_the_table():
    def zone(share, count):
        windows = {"conflict": 0, "setback_bins": 500, "arrivals_met": share, "arrivals": count}
        return {"occupancy": {"rolling": windows}}

    zones = {"a": zone(0.2, 90), "b": zone(0.5, 2), "c": zone(0.1503, 900), "d": zone(None, 0)}
    assert zones_over_limits(zones) == [
        "Over the 15% limit on arrivals unforeseen in 2 of 4 zones: b (50.0% of only 2), a (20.0%)."
    ]


def test_a_calendar_keeps_and_marks_missing_days():
    kinds = np.repeat([0, -1, 0], at(1))
    chart = calendar_chart("", UTC.span(FIRST_BIN, at(3)), kinds, {"empty": "grey"})
    assert 'd="M0 0V96M2 0V96" style="stroke:grey"' in chart
    assert 'd="M1 0V96" style="stroke:var(--missing)"' in chart
    assert "no data" in chart
