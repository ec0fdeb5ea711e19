"""Replay, the backtest and the independent scorer tell one story about a real building."""

import csv
import gzip
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.shared import data_set, shared
from zonecast.cli import main
from zonecast.testing import replay

DAYS = 12


def tool(name, *arguments):
    command = [sys.executable, shared(f"tools/{name}.py"), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def unbroken_stretch(source, target):
    """Copy the first `DAYS` days in which every zone's occupancy is known throughout."""
    with gzip.open(source, "rt") as file:
        rows = [row for row in csv.DictReader(file) if row["occupied"]]
    zones, counts = {row["zone"] for row in rows}, {}
    for row in rows:
        time = datetime.fromisoformat(row["time"])
        counts[time] = counts.get(time, 0) + 1
    start = previous = None
    for time in sorted(time for time, count in counts.items() if count == len(zones)):
        start = start if previous == time - timedelta(minutes=15) else time
        if (previous := time) - start >= timedelta(days=DAYS):
            break
    with target.open("w", newline="") as file:
        table = csv.DictWriter(file, ["time", "zone", "occupied"], extrasaction="ignore")
        table.writeheader()
        table.writerows(r for r in rows if start <= datetime.fromisoformat(r["time"]) < previous)
    assert previous - start == timedelta(days=DAYS)
    return previous


@pytest.fixture(scope="module")
def vienna(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vienna")
    source, timezone, _ = data_set("vienna")
    end = unbroken_stretch(source, folder / "truth.csv")
    tool("table_to_traffic", folder / "truth.csv", folder, "--timezone", timezone)
    result = replay(folder / "recording.jsonl.gz", folder / "site.toml", until=end)
    ticks = {
        (zone, advice["ts"]): advice
        for zone in result.zones
        for advice in result.timeline(zone)
        if advice["ts"] % 900_000 == 0 and "p_occupied" in advice
    }
    return folder, timezone, ticks


def is_in_window(advice, start_ms):
    return any(window["start"] <= start_ms < window["end"] for window in advice["empty_windows"])


def test_backtest_and_replay_agree(vienna):
    folder, timezone, ticks = vienna
    forecasts = folder / "backtest.csv.gz"
    main(
        [
            "backtest",
            str(folder / "truth.csv"),
            "--timezone",
            timezone,
            "--forecasts",
            str(forecasts),
        ]
    )
    with gzip.open(forecasts, "rt") as file:
        rows = [row for row in csv.DictReader(file) if row["p_occupied"]]
    assert sum(row["setback"] == "1" for row in rows) > 1000
    for row in rows:
        issued, start = (
            datetime.fromisoformat(row[k]).timestamp() * 1000 for k in ("issued", "start")
        )
        advice = ticks[row["zone"], issued]
        chance = advice["forecast"]["p_occupied"][int(start - issued) // 900_000]
        assert chance == pytest.approx(float(row["p_occupied"]), abs=0.0011)
        assert is_in_window(advice, start) == (row["setback"] == "1")


def test_the_live_scorecard_agrees_with_the_independent_scorer(vienna):
    folder, timezone, ticks = vienna
    zone = min(zone for zone, _ in ticks)
    own = {issued: advice for (name, issued), advice in ticks.items() if name == zone}
    with (folder / "published.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["issued", "zone", "start", "p_occupied", "setback"])
        for issued, advice in own.items():
            local = datetime.fromtimestamp(issued / 1000, ZoneInfo(timezone))
            steps = 96 if local.hour % 3 == local.minute == 0 else 1
            for step, chance in enumerate(advice["forecast"]["p_occupied"][:steps]):
                start = issued + step * 900_000
                times = [
                    datetime.fromtimestamp(ms / 1000, UTC).isoformat() for ms in (issued, start)
                ]
                rows.writerow([times[0], zone, times[1], chance, int(is_in_window(advice, start))])
    header, *truth = (folder / "truth.csv").read_text().splitlines()
    (folder / "own.csv").write_text("\n".join([header, *(r for r in truth if f",{zone}," in r)]))
    scored = json.loads(
        tool("score_occupancy", folder / "own.csv", folder / "published.csv", "--json")
    )
    live = own[max(own)]
    assert live["captured_28d"] > 0
    assert [
        live[f"{key}_28d"] for key in ("brier", "brier_schedule", "conflict", "captured")
    ] == pytest.approx(
        [
            scored["full_horizon"]["brier"],
            scored["full_horizon"]["baseline_brier"],
            scored["rolling"]["conflict"],
            scored["rolling"]["captured"],
        ],
        abs=0.001,
    )
