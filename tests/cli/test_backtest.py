import contextlib
import gzip
import io
import json
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from tests.support.forecasting import (
    FIRST_BIN,
    UTC,
    at,
    base_bundle,
    forecaster_for,
    office_hours,
    reference_scores,
    table_of,
)
from zonecast.cli import main
from zonecast.history import write_history
from zonecast.inference.calendar import Calendar, day_of
from zonecast.inference.forecast.scorecard import all_figures
from zonecast.signals import Signal
from zonecast.simulation.building import simulate_building
from zonecast.training.backtest.forecasts_file import ForecastsWriter
from zonecast.training.backtest.run import backtest, ticks

TIMEZONE = "Europe/Vienna"
ZONES = ("<script>alert(1)</script>", 'Küche, "links"', "007")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One backtest of a simulated building: 12 days with an outage and a change of the clocks."""
    folder = tmp_path_factory.mktemp("backtest")
    first_bin = day_of(date(2025, 3, 20)) * at(1) - at(0, 1)
    table = simulate_building(3, Calendar(TIMEZONE), first_bin, at(12), seed=5, kinds=["office"])
    table.values[at(8, 5) : at(8, 9), 0] = np.nan
    table.values[:, 2, Signal.COOL_SETPOINT] = np.nan
    table = replace(table, zones=ZONES)
    files = [folder / name for name in ("history.csv", "forecasts.csv.gz", "report.html")]
    rows = pd.DataFrame(table.values.reshape(-1, len(Signal)), columns=[s.key for s in Signal])
    seconds = np.arange(table.first_bin, table.end_bin).repeat(len(ZONES)) * 900
    rows = rows.drop(columns="mode").assign(
        time=pd.to_datetime(seconds, unit="s", utc=True).tz_convert(TIMEZONE),
        zone=ZONES * len(table.values),
    )
    rows.to_csv(files[0], index=False)
    options = ["--forecasts", str(files[1]), "--report", str(files[2]), "--json"]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["backtest", str(files[0]), "--timezone", TIMEZONE, *options]) == 0
    return table, *files, json.loads(output.getvalue())


@pytest.fixture(scope="module")
def occupancy_reference(run):
    return reference_scores("occupancy", run[1], run[2])


def test_the_file_has_one_step_of_each_tick_and_all_of_every_third_hour(run):
    rows = pd.read_csv(run[2], dtype={"zone": str})
    assert " ".join(rows) == (
        "issued zone start p_occupied setback from to from_low from_high to_low to_high"
    )
    assert set(rows["zone"]) == set(ZONES)
    steps = rows.groupby("issued").size() // len(ZONES)
    assert len(steps) == at(12)
    full = steps.index.str.contains("T(?:00|03|06|09|12|15|18|21):00")
    assert (steps == np.where(full, 96, 1)).all()
    assert rows.loc[rows["zone"] == "007", ["to", "to_low", "to_high"]].isna().all(axis=None)


def test_the_occupancy_summary_agrees_with_the_reference_scorer(run, occupancy_reference):
    ours, theirs = run[-1]["occupancy"], occupancy_reference
    assert theirs["coverage"]["step_1"] == theirs["coverage"]["full_horizon"] == 1
    for lead, section in (("all", "full_horizon"), ("first_hour", "first_hour")):
        assert ours[lead]["rows"] == theirs[section]["rows"]
        assert ours[lead]["brier"] == pytest.approx(theirs[section]["brier"], abs=1e-4)
        assert ours[lead]["skill"] == pytest.approx(theirs[section]["skill"], abs=1e-3)
    assert ours["calibration_error"] == pytest.approx(theirs["full_horizon"]["ece"], abs=1e-3)
    names = {"arrivals_in_setback": "arrivals_met", "kwh_in_empty_setback": "overlapping_kwh"}
    assert theirs["rolling"]["setback_bins"] > 0
    for policy in ("rolling", "timer", "day_ahead"):
        for key in theirs[policy].keys() - {"occupied_set_back", "worst_zone_conflict"}:
            assert ours[policy][names.get(key, key)] == pytest.approx(theirs[policy][key], rel=1e-4)


def test_the_setpoint_summary_agrees_with_the_reference_scorer(run):
    for target, leads in reference_scores("setpoints", run[1], run[2]).items():
        for lead, theirs in leads.items():
            expected = {
                "rows": theirs["n"],
                **{key: theirs["model"][key] for key in ("mae", "rmse")},
                **{f"mae_{key}": theirs[key]["mae"] for key in ("hold", "yesterday", "last_week")},
                **{key: theirs[key] for key in ("interval_coverage", "interval_width")},
            }
            assert run[-1]["setpoints"][target][lead] == pytest.approx(expected, abs=0.01)


def test_the_live_scorecard_agrees_with_the_reference_scorer(run, occupancy_reference):
    table, calendar = run[0], Calendar(TIMEZONE)
    forecaster = forecaster_for(table, calendar)
    for _ in ticks(table, forecaster, calendar):
        pass
    full, rolling = occupancy_reference["full_horizon"], occupancy_reference["rolling"]
    setpoints = [leads["all"] for leads in run[-1]["setpoints"].values()]
    weights = [each["rows"] for each in setpoints]
    live = {k: float(v) for k, v in all_figures(forecaster.scorecard.tally(28).sum(0)).items()}
    for key in ("mae", "mae_hold"):
        expected = np.average([each[key] for each in setpoints], weights=weights)
        assert live.pop(f"setpoint_{key}") == pytest.approx(expected, abs=0.01)
    # No advice was in force in this history, so there is no figure on setbacks.
    assert {key: value for key, value in live.items() if not np.isnan(value)} == pytest.approx(
        {
            "brier": full["brier"],
            "brier_schedule": full["baseline_brier"],
            "conflict": rolling["conflict"],
            "arrivals_met": rolling["arrivals_in_setback"],
            "captured": rolling["captured"],
        },
        abs=5e-4,
    )


def test_the_report_stands_alone_and_keeps_zone_names_as_text(run):
    report = run[3].read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in report
    for outside in ("<script", "<link", "src=", "http:", "https:", "nan"):
        assert outside not in report
    assert report.count(">Windows against occupancy<") == len(ZONES)
    assert report.count(">Reliability: ") == len(ZONES) + 1


def test_changing_the_data_after_a_moment_changes_no_forecast_issued_up_to_it():
    moment = at(3, 12)
    table, other = (simulate_building(2, UTC, FIRST_BIN, at(4), seed) for seed in (6, 7))
    other.values[:moment] = table.values[:moment]
    other.values[moment:, :, Signal.MOTION] = 1

    def issued(history):
        file, sizes = io.BytesIO(), []
        writer = ForecastsWriter(file, history.zones, UTC)

        def write(outlook):
            writer.write(outlook)
            writer.flush()
            sizes.append(file.tell())

        backtest(history, UTC, base_bundle(), on_outlook=write)
        return file.getvalue()[: sizes[moment - 1]], file.getvalue()

    (before, whole), (other_before, other_whole) = issued(table), issued(other)
    assert before == other_before
    assert whole != other_whole


def test_a_week_runs_with_no_extra_installed_and_says_that_nothing_was_scored(tmp_path):
    people = office_hours(7)
    people[at(1) : at(6)] = np.nan
    write_history(table_of({"occupied": people}), tmp_path / "week.csv")
    extras = ["lightgbm", "matplotlib", "onnx", "pandas", "sklearn", "torch"]
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({extras}));"
        "from zonecast.cli import main; sys.exit(main())"
    )
    options = ["--timezone", "UTC", "--report", "r.html", "--forecasts", "f.csv.gz"]
    command = [sys.executable, "-c", program, "backtest", "week.csv", *options]
    done = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert "Nothing could be scored" in done.stdout
    assert "Nothing could be scored" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert gzip.decompress((tmp_path / "f.csv.gz").read_bytes()).startswith(b"issued,")


@pytest.mark.parametrize("command", [["backtest"], ["train", "--out", "bundle"]])
@pytest.mark.parametrize(
    ("zone", "timezone", "message"),
    [
        ({"occupied": office_hours(6)}, "UTC", "covers 6 days, and at least a week"),
        ({"co2": [500] * at(8)}, "UTC", "it has co2, and needs occupied or motion"),
        ({"occupied": office_hours(8)}, "Europe/Viena", "did you mean 'Europe/Vienna'"),
    ],
)
def test_bad_input_says_what_is_needed(
    tmp_path, monkeypatch, capsys, command, zone, timezone, message
):
    monkeypatch.chdir(tmp_path)
    write_history(table_of(zone), tmp_path / "history.csv")
    assert main([*command, "history.csv", "--timezone", timezone]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["history.csv"]


@pytest.mark.parametrize(
    ("out", "message"),
    [("history.csv", "already uses"), ("none/f.csv", "no folder"), (".", "folder")],
)
def test_an_output_that_cannot_be_used_is_refused_first(tmp_path, capsys, out, message):
    history = tmp_path / "history.csv"
    history.write_text("kept")
    options = ["--timezone", "UTC", "--forecasts", str(tmp_path / out)]
    assert main(["backtest", str(history), *options]) == 2
    assert message in capsys.readouterr().err
    assert history.read_text() == "kept"
