"""The Python API, through the calls that docs/python.md gives."""

import gc
import inspect
import io
import json
import re
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support import office
from tests.support.forecasting import base_bundle
from tests.support.thingsboard_rest import PASSWORD, USERNAME, ThingsBoardRest
from zonecast.api import backtest, read_history
from zonecast.cli import build_parser, main
from zonecast.errors import InputError
from zonecast.models.bundle import save_bundle

MANUAL = (Path(__file__).parent.parent / "docs" / "python.md").read_text(encoding="utf-8")
SHORT = "time,zone,temperature\n2026-01-19 08:00,lab,20\n2026-01-19 08:15,lab,21\n"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, name="short.csv", encoding="utf-8"):
    Path(name).write_text(text, encoding=encoding)
    return name


def files_here():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.filterwarnings("error")
def test_a_backtest_silently_gives_the_figures_and_files_of_the_command(tmp_path, capfd):
    path = office.write_history(tmp_path, signal="motion")
    save_bundle(base_bundle(), tmp_path / "bundle.zip")
    options = "--country AT --model bundle.zip --nobody-sleeps --forecasts a.csv.gz --report a.html"
    assert main(["backtest", str(path), "--timezone", "UTC", "--json", *options.split()]) == 0
    printed, before = capfd.readouterr().out, files_here()

    result = backtest(
        path,
        "UTC",
        country="AT",
        model="bundle.zip",
        nobody_sleeps=True,
        forecasts=Path("b.csv.gz"),
        report="b.html",
    )

    assert capfd.readouterr() == ("", "")
    assert repr(result) == repr(json.loads(printed)), "the same types and order too"
    for suffix in ("csv.gz", "html"):
        assert Path(f"b.{suffix}").read_bytes() == Path(f"a.{suffix}").read_bytes()
    assert files_here() == sorted([*before, "b.csv.gz", "b.html"])


def test_a_history_that_was_read_once_serves_several_backtests(tmp_path):
    path = office.write_history(tmp_path, signal="motion")
    history = read_history(path, "UTC")
    results = [backtest(history, "UTC", nobody_sleeps=flag) for flag in (True, False)]
    by_night_too, by_day = (result["occupancy"]["rolling"]["captured"] for result in results)
    assert by_night_too > by_day
    assert results[1] == backtest(str(path), "UTC")


def test_a_series_has_every_quarter_in_local_time_with_gaps_unknown(capfd):
    rows = [
        f"2026-03-29 {time},{zone},{degrees},{degrees + 20},-70"
        for time, lab in (("01:30", 20), ("01:45", 21), ("03:00", 22), ("03:30", 23))
        for zone, degrees in (("hall", 15), ("lab", lab))
    ]
    path = write("\n".join(["time,zone,temperature,humidity,rssi", *rows]))
    history = read_history(path, "Europe/Vienna", sampling="regular")
    assert (history.zones, history.signals) == (("hall", "lab"), ("temperature", "humidity"))
    assert history.start.isoformat() == "2026-03-29T01:30:00+01:00"
    assert history.end.isoformat() == "2026-03-29T03:45:00+02:00"
    times, values = history.series("lab", "temperature")
    assert [f"{time:%H:%M}" for time in times] == ["01:30", "01:45", "03:00", "03:15", "03:30"]
    np.testing.assert_array_equal(values, [20, 21, 22, np.nan, 23])
    assert history.series("hall", "humidity").values[0] == 35
    assert "'rssi'" in history.left_out[0]
    assert "Zones (2): 'hall', 'lab'" in history.describe()
    assert capfd.readouterr() == ("", "")


def test_the_reading_options_apply():
    rows = "time;temperature;note\n01/02/26 08:00;50,0;é\n02/02/26 08:00;68,0;é\n"
    path = write(rows + "02/02/26 08:15;69,8;é\n", encoding="cp1252")
    options = {"unit": "f", "date_order": "dmy", "decimal_mark": ",", "encoding": "cp1252"}
    for since in (date(2026, 2, 2), "2026-02-02"):
        history = read_history(path, "UTC", zone="lab", since=since, **options)
        assert history.start == datetime(2026, 2, 2, 8, tzinfo=UTC)
        assert history.series("lab", "temperature").values == pytest.approx([20, 21])


def test_every_option_of_the_command_is_a_documented_keyword():
    arguments = build_parser("backtest").parse_args(["backtest", "h.csv", "--timezone", "UTC"])
    keywords = {
        *inspect.signature(backtest).parameters,
        *inspect.signature(read_history).parameters,
    }
    assert vars(arguments).keys() - keywords == {"json", "run", "parser"}
    undocumented = {name for name in keywords if f"`{name}`" not in MANUAL}
    assert undocumented <= {"source", "history", "timezone"}


def test_a_points_list_maps_names_and_a_site_file_adds_its_limits(tmp_path):
    points = "zone,signal,topic,history_device,history_key\nlab,motion,lab/pir,Multi 2,pir\n"
    site = office.write_site(tmp_path, "[devices]\nsilent_after_hours = 1", points)
    path = write("time,Entity Name,pir\n2026-01-19 08:00,Multi 2,0\n2026-01-19 11:00,Multi 2,1\n")
    by_points = read_history(path, "UTC", points=write(points, "own.csv"), sampling="changes")
    by_site = read_history(path, "UTC", site=site, sampling="changes")
    assert by_points.series("lab", "motion").values[8] == 0
    assert by_site.series("lab", "motion").values[0] == 0
    assert np.isnan(by_site.series("lab", "motion").values[8])


def test_a_download_prints_nothing_and_leaves_no_file(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("THINGSBOARD_USERNAME", USERNAME)
    monkeypatch.setenv("THINGSBOARD_PASSWORD", PASSWORD)
    monkeypatch.delenv("THINGSBOARD_API_KEY", raising=False)
    telemetry = {"lab": {"temperature": [(office.ms(0), 20), (office.ms(15), 21)]}}
    with ThingsBoardRest(telemetry) as server:
        history = read_history(server.url, "UTC")
    assert history.series("lab", "temperature").values.tolist() == [20, 21]
    assert history.end - history.start == timedelta(minutes=30)
    assert capfd.readouterr() == ("", "")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_the_temporary_file_goes_with_the_history():
    gc.collect()
    open_files = psutil.Process().num_fds
    before = open_files()
    history = read_history(write(SHORT), "UTC")
    assert open_files() == before + 1
    del history
    gc.collect()
    assert open_files() == before


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("missing.csv", {}),
        (".", {}),
        ("short.csv", {}),
        ("accents.csv", {}),
        ("history.csv", {"timezone": "Europe/Viena"}),
        ("history.csv", {"country": "Narnia", "forecasts": "f.csv"}),
        ("history.csv", {"model": "short.csv"}),
        ("history.csv", {"report": "history.csv"}),
        ("history.csv", {"forecasts": "none/f.csv"}),
    ],
)
def test_bad_input_raises_the_message_of_the_command(tmp_path, capsys, name, options):
    office.write_history(tmp_path)
    write(SHORT)
    write(SHORT.replace("lab", "Küche"), "accents.csv", "cp1252")
    before, options = files_here(), {"timezone": "UTC"} | options
    with pytest.raises(InputError) as raised:
        backtest(name, **options)
    assert files_here() == before
    assert main(["backtest", name, *(f"--{key}={value}" for key, value in options.items())]) == 2
    assert capsys.readouterr().err.endswith(f"zonecast: {raised.value}\n")


def test_a_report_never_replaces_the_file_that_a_history_was_read_from():
    history = read_history(write(SHORT), "UTC")
    with pytest.raises(InputError, match="already uses that file"):
        backtest(history, "UTC", report="short.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": io.StringIO(SHORT)}, "source must be a path, not StringIO"),
        ({"source": ""}, "source must be a path, and is empty"),
        ({"timezone": UTC}, "timezone must be a name such as 'America/Halifax', not timezone"),
        ({"unit": "kelvin"}, "unit must be one of 'C', 'F', not"),
        ({"date_order": "%d/%m/%Y"}, "date_order must be one of 'dmy', 'mdy', 'ymd'"),
        ({"decimal_mark": ";"}, "decimal_mark must be one of '.', ','"),
        ({"sampling": 900}, "sampling must be one of 'regular', 'changes', not 900"),
        ({"zone": 101}, "zone must be text, not int"),
        ({"sheet": 0}, "sheet must be text, not int"),
        ({"encoding": "excel"}, "'excel' is not an encoding"),
        ({"since": "last week"}, "'last week' is not a date"),
        ({"since": 2026}, "since must be a date, not int"),
        ({"since": office.EVENING}, "since must be a date with no time"),
        ({"allow_plaintext": "no"}, "allow_plaintext must be True or False, not str"),
        ({"points": [{"zone": "lab"}]}, "points must be a path, not list"),
        ({"points": "missing.csv"}, "there is no such points list"),
        ({"site": "missing.toml"}, "missing.toml"),
        ({"site": "site.toml", "points": "points.csv"}, "site or points, not both"),
    ],
)
def test_a_wrong_argument_to_read_history_is_named(arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_history(**{"source": write(SHORT), "timezone": "UTC"} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"history": ["a.csv", "b.csv"]}, "history must be a path, not list"),
        ({"timezone": None}, "timezone must be a name"),
        ({"country": ["AT"]}, "country must be a code such as 'CA'"),
        ({"nobody_sleeps": "false"}, "nobody_sleeps must be True or False, not str"),
        ({"report": True}, "report must be a path, not bool"),
    ],
)
def test_a_wrong_argument_to_backtest_is_named(arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        backtest(**{"history": write(SHORT), "timezone": "UTC"} | arguments)


@pytest.mark.parametrize(
    ("zone", "signal", "message"),
    [
        ("Lab", "temperature", "'Lab' is not a zone of this history; did you mean 'lab'?"),
        ("lab", "temperatur", "did you mean 'temperature'?"),
        ("lab", "co2", "'co2' is not a signal of this history"),
        (101, "temperature", "zone must be text, not int"),
    ],
)
def test_a_series_that_the_history_lacks_is_refused(zone, signal, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_history(write(SHORT), "UTC").series(zone, signal)


def test_the_examples_of_the_manual_run_with_no_extra_installed(tmp_path):
    office.write_history(tmp_path)
    extras = ["lightgbm", "matplotlib", "onnx", "pandas", "sklearn", "torch"]
    examples = re.findall(r"^```python\n(.*?)^```", MANUAL, re.M | re.S)
    program = "\n".join([f"import sys; sys.modules.update(dict.fromkeys({extras}))", *examples])
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stderr == ""
    assert re.match(r"office: a simulated \d+% saved, and \d+% by a timer", done.stdout)
    assert re.search(r"The office was in use \d+% of the time", done.stdout)
    assert f"# {done.stdout.splitlines()[-1]}" in MANUAL
    assert (tmp_path / "report.html").is_file()
