"""The reader behind the commands, and the examples in its manual page."""

import os
import re
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from tests.support.histories import save
from tests.support.large_history import write_large_history
from zonecast import api, progress
from zonecast.bins import ClosedBin
from zonecast.config.site import load_site
from zonecast.gateway.state.maintenance import maintaining
from zonecast.gateway.state.store import stored_wins
from zonecast.signals import Signal
from zonecast.timebase import BIN_S

PAGE = Path(__file__).parents[2] / "docs" / "history.md"


def test_the_manuals_example_prints_what_the_manual_shows(zonecast):
    export, points = re.findall(r"```csv\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[:2]
    command, shown = re.findall(r"\$ zonecast (.*?)\n(.*?)```", PAGE.read_text("utf-8"), re.S)[0]
    save(Path("export.csv"), export)
    save(Path("points.csv"), points)
    assert zonecast(*command.split()) == (0, shown, "")


def test_options_settle_what_a_file_leaves_open(zonecast):
    Path("h.csv").write_bytes("Time;Temp °\n01/02/2026 08:00;68\n".encode("cp1252"))
    arguments = ["import", "h.csv", "--dry-run"]
    for cause, fix in [
        ("--encoding", ["--encoding", "cp1252"]),
        ("--date-order", ["--date-order", "dmy"]),
        ("--unit F", ["--unit", "f"]),
    ]:
        code, _, error = zonecast(*arguments)
        assert (code, cause in error) == (2, True)
        arguments += fix
    assert re.search("From 2026-02-01 08:00.*20 to 20 °C", zonecast(*arguments)[1], re.DOTALL)


def test_a_dry_run_prints_on_a_terminal_that_has_only_ascii(zonecast):
    save(Path("h.csv"), "time,temperature\n2026-01-19 08:00,21\n")
    command = [sys.executable, "-m", "zonecast", "import", "h.csv", "--dry-run"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"21 to 21" in output


def test_a_fault_in_the_last_row_leaves_stored_state_untouched(zonecast):
    now = int(time.time()) // 900
    write_large_history(Path("good.csv.gz"), ["lab", "shed"], now - 8, 4)
    code, _, error = zonecast("import", "good.csv.gz")
    assert (code, "left out names that match no zone or history_device: 'shed'" in error) == (
        0,
        True,
    )
    before = {path: path.read_bytes() for path in Path("state").iterdir()}

    rows = "".join(f"{(now - 5000 + n) * 900},lab,21\n" for n in range(4999))
    save(Path("bad.csv"), f"time,zone,temperature\n{rows}{now * 900},lab,warm\n")
    message = "zonecast: bad.csv, row 5001, column 'temperature': 'warm' is not a number; "
    code, out, error = zonecast("import", "bad.csv")
    assert (code, out, error[: len(message)]) == (2, "", message)
    assert {path: path.read_bytes() for path in Path("state").iterdir()} == before


def test_an_export_has_the_setbacks_and_is_read_again_without_a_word_on_them(zonecast):
    save(
        Path("h.csv"), "time,zone,temperature\n2026-01-05T08:00Z,lab,20\n2026-01-05T08:15Z,lab,20\n"
    )
    live = ClosedBin.blank(int(datetime(2026, 1, 5, 8, tzinfo=UTC).timestamp()) // BIN_S, 1)
    live.values[0, Signal.HEAT_SETPOINT], live.applied[0, 0], live.advised[0] = 21, 18, (17.5, 26)
    with maintaining(*load_site(Path("site.toml"), offline=True)) as (learning, _):
        learning.store.write_bins(learning.ids, [live], stored_wins)
    assert zonecast("import", "h.csv")[0] == zonecast("export", "out.csv")[0] == 0
    assert [line.split(",", 2)[2] for line in Path("out.csv").read_text().splitlines()] == [
        "temperature,heat_setpoint,applied_from,applied_to,recommended_from,recommended_to",
        "20,21,18,,17.5,26",
        "20,,,,,",
    ]
    status, out, err = zonecast("import", "out.csv", "--dry-run")
    assert (status, err) == (0, "")
    assert "heat_setpoint" in out
    assert "Left out" not in out


def test_a_long_read_shows_its_progress_but_not_from_python(zonecast, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_IN_A_LOG_S", 0)
    write_large_history(Path("h.csv.gz"), ["lab"], 1_900_000, 200)
    error = zonecast("report", "h.csv.gz", "--timezone", "UTC")[2]
    assert all(stage in error for stage in ("Reading", "Checking", "Reporting"))
    api.read_history("h.csv.gz", "UTC")
    assert capsys.readouterr() == ("", "")
