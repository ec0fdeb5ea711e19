import numpy as np
import pytest

from tests.support.forecasting import FIRST_BIN, UTC, at, base_bundle, office_hours, table_of
from zonecast.cli import main
from zonecast.history import write_history
from zonecast.models.bundle import load_bundle
from zonecast.signals import Signal
from zonecast.simulation.building import simulate_building


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(*arguments):
    return main(["train", "--timezone", "UTC", *arguments])


def test_only_the_seed_and_the_earlier_part_decide_the_model(tmp_path, capsys):
    table = simulate_building(1, UTC, FIRST_BIN, at(8), seed=8, kinds=["home"])
    table.values[..., Signal.OCCUPIED] = np.nan
    for name in ("first", "second"):
        write_history(table, tmp_path / "flat.csv")
        assert train("flat.csv", "--out", name) == 0
        table.values[at(7) :, :, Signal.HEAT_SETPOINT] -= 3
    first, second = load_bundle(tmp_path / "first"), load_bundle(tmp_path / "second")
    assert first.version == second.version != base_bundle().version
    assert first.setpoints.scores != second.setpoints.scores
    assert first.setpoints.training_data[-1] == "flat.csv, 2025-03-03 to 2025-03-09"
    assert first.occupancy == base_bundle().occupancy
    printed = capsys.readouterr()
    assert "flat.csv, untouched 2025-03-10 to 2025-03-10" in printed.out
    assert "nothing to learn occupancy from" in printed.out
    assert "Fitting setpoints: 100%" in printed.err


def test_a_model_that_is_no_better_is_called_so(tmp_path, capsys):
    table = simulate_building(3, UTC, FIRST_BIN, at(11), seed=9, kinds=["office"])
    table.values[..., [Signal.HEAT_SETPOINT, Signal.COOL_SETPOINT]] = np.nan
    write_history(table, tmp_path / "offices.csv")
    assert train("offices.csv", "--occupancy-model", "schedule", "--out", "new.zip") == 0
    assert "The new occupancy model is no better than the base model" in capsys.readouterr().out
    assert load_bundle(tmp_path / "new.zip").occupancy.method == "schedule"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "at least one HISTORY"),
        (["history.csv", "--simulated"], "takes no history"),
        (["history.csv", "--seed", "-1"], "--seed must be"),
        (["history.csv", "--occupancy-model", "lgbm"], "no occupancy model named 'lgbm'"),
        (["history.csv", "--setpoint-model", "mlp"], "needs a history with heat_setpoint"),
        (["history.csv", "--out", "history.csv"], "something other than a bundle"),
    ],
)
def test_a_wrong_request_is_refused_before_any_fitting(tmp_path, capsys, arguments, message):
    write_history(table_of({"occupied": office_hours(8)}), tmp_path / "history.csv")
    assert train("--out", "bundle", *arguments) == 2
    error = capsys.readouterr().err
    assert message in error
    assert "Fitting" not in error
    assert not (tmp_path / "bundle").exists()


@pytest.mark.accept
@pytest.mark.timeout(3600)
def test_one_command_rebuilds_the_base_bundle(tmp_path):
    assert main(["train", "--simulated", "--out", "base"]) == 0
    for task, rebuilt in load_bundle(tmp_path / "base").models.items():
        shipped = base_bundle().models[task]
        assert rebuilt.training_data == shipped.training_data
        # Another processor rounds differently, so the weights themselves may differ.
        assert rebuilt.scores == pytest.approx(shipped.scores, abs=0.03)
