import csv
from pathlib import Path

import pytest

from tests.support.histories import save
from zonecast.cli import main
from zonecast.config.points import load_points
from zonecast.history import read_history


@pytest.fixture
def points_of(tmp_path):
    """Load rows of a points list that only say where a history has each value."""
    header = "zone,signal,history_device,history_key,unit,former_zone,topic,dialect\n"
    return lambda *rows: load_points(save(tmp_path / "points.csv", header + "\n".join(rows)))


@pytest.fixture
def read(tmp_path):
    def read(text, timezone="UTC", points=None, **options):
        return read_history(save(tmp_path / "history.csv", text), timezone, points, **options)

    return read


@pytest.fixture
def zonecast(tmp_path, monkeypatch, capsys):
    """Run a command in a site with one zone, and return its exit code and both outputs."""
    monkeypatch.chdir(tmp_path)
    save(Path("site.toml"), '[site]\nname = "maple"\ntimezone = "America/Halifax"\n')
    save(Path("points.csv"), "zone,signal,topic\nlab,temperature,a\nlab,occupied,b\n")

    def run(*arguments):
        try:
            code = main(arguments)
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def stored(zonecast):
    """Import h.csv, and return each zone's stored values as `export` writes them."""

    def stored(*options):
        for extra in (["--dry-run"], []):
            code, _, error = zonecast("import", "h.csv", *options, *extra)
            assert code == 0, error
        assert zonecast("export", "out.csv")[0] == 0
        found = {}
        with Path("out.csv").open(encoding="utf-8-sig") as file:
            for row in csv.DictReader(file):
                zone = row.pop("zone")
                for key, cell in row.items():
                    value = cell if key in ("time", "mode") or not cell else round(float(cell), 2)
                    found.setdefault((zone, key), []).append(None if value == "" else value)
        return {key: values for key, values in found.items() if set(values) != {None}}

    return stored
