"""Invented files in the shapes of real exports that were once misread, through the commands."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.histories import save

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def case(zonecast):
    """Put a case in the working folder, ten years back so that no clock finds it in the future."""

    def case(name):
        shutil.copytree(CASES / name, ".", dirs_exist_ok=True)
        text = Path("h.csv").read_text("utf-8")
        Path("h.csv").write_text(text.replace("2026", "2016").replace("-26 ", "-16 "), "utf-8")

    return case


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "history-only-zone-crash",
            {("hall", "temperature"): [20, 20.5], ("bedroom", "temperature"): [18, 18.5]},
        ),
        (
            "ecobee-room-sensor-takes-parent",
            {
                ("Upstairs", "temperature"): [20],
                ("Upstairs", "motion"): [1],
                ("Bedroom", "temperature"): [15],
                ("Bedroom", "motion"): [0],
            },
        ),
        (
            "column-per-room",
            {("Lounge", "co2"): [450, 600, 700], ("Study", "co2"): [500, 520, 540]},
        ),
        (
            "history-key-ignored",
            {
                ("lab", "temperature"): [21.55],
                ("lab", "heat_setpoint"): [20.56],
                ("lab", "co2"): [455],
                ("lab", "motion"): [1],
            },
        ),
        (
            "r-row-names",
            {
                ("room", "temperature"): [21.55],
                ("room", "humidity"): [30.15],
                ("room", "co2"): [705],
                ("room", "occupied"): [1],
            },
        ),
        ("long-table-other-key-name", {("room", "co2"): [650], ("room", "temperature"): [21.5]}),
        ("influx-annotated", {("A1", "temperature"): [21.55], ("A2", "temperature"): [18.55]}),
        (
            "niagara-trend",
            {
                ("room", "temperature"): [21.11, 21.39],
                ("room", "time"): ["2016-01-19T08:00:00-05:00", "2016-01-19T08:15:00-05:00"],
            },
        ),
        (
            "aranet-header",
            {("room", "co2"): [610], ("room", "time"): ["2016-02-03T08:00:00+00:00"]},
        ),
        (
            "window-share",
            {
                ("room", "window_open"): [0] * 4 + [1] * 8 + [0] * 4,
                ("room", "occupied"): [0] * 4 + [1] * 8 + [0] * 4,
            },
        ),
    ],
)
def test_each_case_is_stored_with_its_right_values(case, stored, name, expected):
    case(name)
    found = stored()
    assert {key: found.get(key) for key in expected} == expected


def test_a_level_is_not_taken_for_motion(case, zonecast):
    case("nest-pir-level")
    code, _, error = zonecast("import", "h.csv", "--dry-run")
    assert code == 2
    assert re.search(r"column 'max\(pir\)'.* is a level, not a state", error)


def test_a_zone_that_only_the_history_has_does_not_stop_a_replay(case, zonecast):
    case("history-only-zone-crash")
    save(Path("rec.jsonl"), '{"time": "2016-12-19T08:31:00Z", "topic": "t", "payload": "20"}\n')
    arguments = ["--history", "h.csv", "--out", "o.jsonl", "--until", "2016-12-19T09:01"]
    assert zonecast("replay", "rec.jsonl", *arguments)[0] == 0
    assert "bedroom" in Path("o.jsonl").read_text()
