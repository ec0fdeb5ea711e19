"""What the user states about a table's layout, in each command and call that reads one."""

import json
import re
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from tests.support.histories import save
from zonecast import api
from zonecast.errors import InputError

START = datetime.fromisoformat("2024-01-22 08:00")
DAYS = 7
ODD = "Angelegt;Wann;Wo;Was;Wieviel;Güte\n" + "".join(
    f"2024-01-0{1 + n % 9};{START + timedelta(minutes=15 * n):%Hh%M le %d.%m.%Y};"
    f"lab;{key};{value};7\n"
    for n in range(96 * DAYS)
    for key, value in (("temperature", 20 + n % 2), ("occupied", int(n % 96 < 30)))
)
STATED = {
    "time_column": "Wann",
    "time_format": "%Hh%M le %d.%m.%Y",
    "zone_column": "Wo",
    "key_column": "Was",
    "value_column": "Wieviel",
}
OPTIONS = [word for key, value in STATED.items() for word in (f"--{key.replace('_', '-')}", value)]


def test_import_reads_a_table_as_it_is_stated(stored):
    save(Path("h.csv"), ODD)
    found = stored(*OPTIONS)
    assert found["lab", "time"][0] == "2024-01-22T08:00:00-04:00"
    assert found["lab", "temperature"] == [20, 21] * 48 * DAYS
    assert found["lab", "occupied"] == ([1] * 30 + [0] * 66) * DAYS


@pytest.mark.parametrize("command", ["backtest", "report"])
def test_the_other_commands_give_what_they_do_for_the_plain_table(zonecast, stored, command):
    save(Path("h.csv"), ODD)
    stored(*OPTIONS)
    Path("plain").mkdir()
    Path("out.csv").rename("plain/h.csv")
    stated, plain = (
        zonecast(command, *file, "--timezone", "America/Halifax", "--json")
        for file in (["h.csv", *OPTIONS], ["plain/h.csv"])
    )
    assert stated[0] == 0, stated[2]
    assert json.loads(stated[1])["zones"] == json.loads(plain[1])["zones"] != {}


def test_python_takes_the_same_options(tmp_path):
    path = save(tmp_path / "h.csv", ODD)
    history = api.read_history(path, "UTC", **STATED)
    assert history.series("lab", "temperature").values.tolist() == [20, 21] * 48 * DAYS
    assert list(api.backtest(path, "UTC", **STATED)["zones"]) == ["lab"]
    with pytest.raises(InputError, match="give key_column to read_history"):
        api.backtest(history, "UTC", key_column="Was")
    with pytest.raises(InputError, match="time_column must be text"):
        api.read_history(path, "UTC", time_column=2)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b,temp\n2020-05-05,2024-01-22 08:00,21", ["--time-column", "2"]),
        ("time,b,temp\n2020-05-05 01:00,2024-01-22 08:00,21", ["--time-column", "B"]),
        ("a,b,temp\n22.1.2024,08:00,21", ["--time-column", "a"]),
        ("a,b,temp\n22.1.2024,08:00,21", ["--time-column", "b"]),
        ("a,b,temp\n22.1.2024,08:00,21", ["--time-column", "a,b"]),
        ("a,b,temp\n22.1.2024,08:00,21", ["--time-format", "%d.%m.%Y %H:%M"]),
        ("a,b,temp\n22.1.2024,8,21", ["--time-column", "a,b", "--time-format", "%d.%m.%Y %H"]),
        (
            "y,m,d,h,temp\n2024,1,22,8,21",
            [*(f"--time-column={c}" for c in "ymdh"), "--time-format=%Y %m %d %H"],
        ),
        ("a,temp\n20240122_1200Z,21", ["--time-format", "%Y%m%d_%H%MZ"]),
        ("a,temp\nMon Jan 22 07:00:00 EST 2024,21", ["--time-format", "%a %b %d %X %Z %Y"]),
        ("a,temp\n1705924800.5,21", ["--time-format", "%s"]),
        ("Time (MM/DD/YYYY),temp\n22/01/2024 08:00,21", ["--date-order", "dmy"]),
    ],
)
def test_a_time_is_read_as_stated(stored, text, options):
    save(Path("h.csv"), text)
    assert stored(*options)["lab", "time"] == ["2024-01-22T08:00:00-04:00"]


T, U = "2024-01-22 08:00", "2024-01-22 08:15"
TURNS = "".join(f"2024-01-22 08:{n:02},{'lab' if n % 2 else 'shed'},21\n" for n in range(12))
CLASHES = "".join(f"2024-01-22 08:{n:02},{r},2{r}\n" for n in range(12) for r in (1, 2))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("a,temp\n8h00,21", "--time-column.*--time-format"),
        ("time,temp\n08:00 22/Jan/2024,21", "row 2, column 'time'.*--time-format"),
        ("Date,Time (local),temp\n2024-01-22,8:00:00 dop.,21", "row 2.*--time-format"),
        (f"from,to,temp\n{T},{U},21", "'from' and 'to' both hold times.*--time-column"),
        (f"time,temp\n{T} IST,21", "is in IST.*--time-format"),
        ("time,temp\n15,21\n30,21", "dated outside.*--time-column and --time-format"),
        (f"time,where,temp\n{TURNS}".replace("lab", "den"), "--zone-column 'where'.*--zone NAME"),
        (f"time,n,temp\n{CLASHES}", "values differ.*--zone-column"),
        (f"time,mode\n{T},toasty", "toasty=heat in the `values`"),
        (f"time,temp\n{T},Bad Input", '"Bad Input"=unknown in the `values`'),
        ("time,temp\n2099-01-22 08:00,21", "all its times are in the future"),
    ],
)
def test_a_refusal_names_the_option_and_a_dry_run_gives_it_too(zonecast, text, named):
    save(Path("h.csv"), text)
    code, _, error = zonecast("import", "h.csv")
    assert code == 2
    assert re.search(named, error), error
    assert zonecast("import", "h.csv", "--dry-run") == (2, "", error)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--zone-column", "Who"], "--zone-column 'Who' names no column; did you mean 'Wo'?"),
        (["--time-column", "9"], "--time-column '9' names no column; the columns are 'Angelegt'"),
        (["--key-column", "Was"], "Pass --value-column"),
        (["--key-column", "Was", "--zone-column", "was"], "cannot be both"),
        (["--time-format", "%H:%M"], "is not a format with a year, month and day"),
        (["--time-format", "DD/MM/YYYY"], "write it like '%d/%m/%Y %H:%M:%S'"),
        (["--time-format", "%Y-%m-%d %I:%M"], "needs %p"),
        (["--time-column", "Wann", "--time-format", "%Y-%m-%d"], "does not fit --time-format"),
    ],
)
def test_an_option_that_does_not_fit_the_file_says_so(zonecast, options, cause):
    save(Path("h.csv"), ODD)
    code, _, error = zonecast("import", "h.csv", *options)
    assert code == 2
    assert cause in error
