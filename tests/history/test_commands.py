"""The reader behind the commands, and the examples in its manual page."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.histories import save
from tests.support.large_history import write_large_history
from zonecast.cli import main

PAGE = Path(__file__).parents[2] / "docs" / "history.md"


@pytest.fixture
def zonecast(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "site.toml", '[site]\nname = "maple"\ntimezone = "America/Halifax"\n')
    save(tmp_path / "points.csv", "zone,signal,topic\nlab,temperature,a\nlab,occupied,b\n")
    return lambda *arguments: (main(arguments), *capsys.readouterr())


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
    message = "zonecast: bad.csv, row 5001, column 'temperature': 'warm' is not a number\n"
    assert zonecast("import", "bad.csv") == (2, "", message)
    assert {path: path.read_bytes() for path in Path("state").iterdir()} == before
