"""What is stored follows names, so that a later release can add to it."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import office
from tests.support.forecasting import base_bundle
from zonecast.bins import ClosedBin
from zonecast.cli import main
from zonecast.config.site import load_site
from zonecast.gateway.state import store as store_module
from zonecast.gateway.state.database import stored_format
from zonecast.gateway.state.folder import exclusively
from zonecast.gateway.state.learning import new_forecaster
from zonecast.gateway.state.maintenance import import_history, maintaining
from zonecast.gateway.state.store import Store, stored_wins
from zonecast.history import read_history
from zonecast.signals import BIN_COLUMNS, SIGNAL_KEYS, Mode
from zonecast.timebase import BIN_S

RELEASED = Path(__file__).parents[2] / "released" / "0.1.0" / "site"
NOW_BIN = int(office.EVENING.timestamp() // BIN_S)
FIRST_ZONE = np.array([0])


def write_named(store, number, columns):
    """Store a bin in which each column holds the length of its name."""
    row = np.array([[len(name) for name in columns]], np.float32)
    store.write_bins(FIRST_ZONE, [ClosedBin.of_columns(number, row)], stored_wins)


def read_named(store, number, columns):
    (closed,) = store.bins(FIRST_ZONE, number, number + 1)
    row = closed.columns()[0].tolist()
    return {name: value for name, value in zip(columns, row, strict=True) if not np.isnan(value)}


def test_a_new_signal_or_another_order_moves_no_stored_value(tmp_path, monkeypatch):
    later = ("lux", *reversed(SIGNAL_KEYS), *BIN_COLUMNS[-4:])
    with Store(tmp_path) as store:
        write_named(store, 1, BIN_COLUMNS)
    monkeypatch.setattr(store_module, "BIN_COLUMNS", later)
    with Store(tmp_path) as store:
        assert read_named(store, 1, later) == {name: len(name) for name in BIN_COLUMNS}
        write_named(store, 2, later)
        assert read_named(store, 2, later) == {name: len(name) for name in later}
    monkeypatch.undo()
    with Store(tmp_path) as store:
        assert read_named(store, 2, BIN_COLUMNS) == {name: len(name) for name in BIN_COLUMNS}


def test_the_numbers_that_bins_hold_for_modes_never_change():
    released = {"OFF": 0, "HEAT": 1, "COOL": 2, "AUTO": 3, "FAN": 4, "DRY": 5}
    assert {name: Mode[name] for name in released} == released


def test_new_learned_state_comes_from_the_bins_and_the_rest_is_kept(tmp_path):
    site = load_site(office.write_site(tmp_path))
    history = read_history(office.write_history(tmp_path, days=4), "UTC")
    with maintaining(*site) as (learning, bundle):
        import_history(learning, history, bundle, NOW_BIN, lambda _, bins, __: bins)
        forecaster = learning.load(bundle, NOW_BIN)
        forecaster.presence.longest_stay[:] = 777  # which the stored bins could not give
        learning.replace(forecaster, bundle)
        with learning.store.transaction():
            learning.store.database.execute("DELETE FROM snapshots WHERE key LIKE 'empty_load.%'")
        loaded = learning.load(bundle, NOW_BIN)
    assert np.nanmax(forecaster.empty_load.export()["by_hour"]) == pytest.approx(0.4)
    np.testing.assert_equal(loaded.export(), forecaster.export())


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "site") / "site.toml"


def test_every_array_that_the_release_learned_is_still_read(released):
    settings, points = load_site(released)
    with maintaining(settings, points) as (learning, _):
        stored = set(learning.store.snapshot(2**40)) - {"rows_by_id"}
    stored.remove("presence.signs.previous/co2")  # one reading, which the stored bins hold too
    assert len(stored) > 150
    unread = stored - new_forecaster(settings, ["any"], base_bundle()).export().keys()
    # The thermal model has taken the place of these, and is learned from the stored bins.
    assert unread == {name for name in stored if name.startswith("recovery.")}


def test_a_command_never_upgrades_the_state_under_a_running_daemon(released, capsys):
    state_dir = released.parent / "state"
    export = ["export", str(released.parent / "out.csv"), "-c", str(released)]
    with exclusively(state_dir, "daemon"):
        assert main(export) == 1
        assert "restart it first" in capsys.readouterr().err
        assert stored_format(state_dir / "state.db") == 1
    assert main(export) == 0
    assert stored_format(state_dir / "state.db.format-1") == 1
    with exclusively(state_dir, "daemon"):
        assert main(export) == 0


def test_an_upgrade_that_has_no_room_stops_the_daemon_and_changes_nothing(released):
    path = released.parent / "state" / "state.db"
    most = path.stat().st_size * 3 // 4
    ended = subprocess.run(
        [sys.executable, "-m", "zonecast", "run", "-c", released],
        env=os.environ | {"ZONECAST_THINGSBOARD__TOKEN": "any"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (ended.returncode, "could not be upgraded" in ended.stderr) == (1, True), ended.stderr
    assert stored_format(path) == 1


def test_forget_leaves_no_copy_from_before_an_upgrade(released):
    state_dir = released.parent / "state"
    shutil.copy(state_dir / "state.db", state_dir / ".killed-state.db.format-1")
    assert main(["forget", "office", "--before", "2026-11-09", "-c", str(released)]) == 0
    assert [path for path in state_dir.iterdir() if "format" in path.name] == []
