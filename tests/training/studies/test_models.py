import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.support.forecasting import FIRST_BIN, UTC, at, base_bundle, office_hours, table_of
from zonecast.errors import InputError
from zonecast.inference.forecast.studies import METHODS
from zonecast.inference.ticks import COOL, HEAT, HIGH, LOW, VALUE
from zonecast.models.bundle import save_bundle
from zonecast.signals import SETPOINTS, Signal
from zonecast.simulation.building import simulate_building
from zonecast.testing import replay
from zonecast.training.studies import FITTERS, fit_occupancy_model, fit_setpoint_model

MODELS = [(task, name) for task, methods in METHODS.items() for name in methods]
BUILDING = simulate_building(1, UTC, FIRST_BIN, at(10), seed=1, kinds=["home"])
BUILDING.values[:, 0, Signal.OCCUPIED] = office_hours(10)
SITE = """
[site]
name = "maple"
timezone = "UTC"
points = "points.csv"
model = "bundle.zip"

[mqtt]
url = "mqtt://127.0.0.1:1883"
"""


def quiet(share):
    pass


@cache
def trained(task, name):
    """A model before and after its export."""
    if name == "transformer":
        pytest.importorskip("torch", reason="the transformer needs PyTorch")
    fit = fit_occupancy_model if task == "occupancy" else fit_setpoint_model
    fitted = fit(name, [(BUILDING, UTC)], 0, quiet)
    return fitted, fitted.export(task, name)


def serve(task, name, model, table):
    method = METHODS[task][name](len(table.zones), UTC, model)
    for bin_number, values in enumerate(table.values, table.first_bin):
        method.observe(bin_number, values)
    return method


@pytest.mark.parametrize(("task", "name"), MODELS)
def test_the_onnx_model_forecasts_what_the_trained_model_does(task, name):
    other = simulate_building(5, UTC, FIRST_BIN, at(3, 10), seed=2)
    other.values[-30:, 0, [Signal.OCCUPIED, Signal.TEMPERATURE]] = np.nan
    expected, exported = (serve(task, name, m, other).forecast(96) for m in trained(task, name))
    assert np.ptp(expected[..., :48]) > 0.1
    np.testing.assert_allclose(exported, expected, atol=1e-4)


@pytest.mark.parametrize(("task", "name"), MODELS)
def test_the_bundle_serves_a_replay(task, name, tmp_path):
    model = trained(task, name)[1]
    save_bundle(replace(base_bundle(), **{task: model}), tmp_path / "bundle.zip")
    readings = {"occupied": 1, "temperature": 19, "heat_setpoint": 21, "cool_setpoint": 30}
    points = ["zone,signal,topic", *(f"room1,{signal},room1/{signal}" for signal in readings)]
    lines = [
        json.dumps({"time": "2025-03-03T10:00:00Z", "topic": f"room1/{signal}", "payload": str(to)})
        for signal, to in readings.items()
    ]
    for file, text in {"site.toml": [SITE], "points.csv": points, "traffic.jsonl": lines}.items():
        (tmp_path / file).write_text("\n".join(text))
    replayed = replay(tmp_path / "traffic.jsonl", tmp_path / "site.toml", until="2025-03-03T10:30")
    same_bins = replace(table_of(readings | {"occupied": [1, 1]}), first_bin=FIRST_BIN + at(0, 10))
    expected = serve(task, name, model, same_bins).forecast(16).flat[0]
    key = "p_occupied" if task == "occupancy" else "predicted_from"
    assert replayed.advice("room1")[key] == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize(("task", "name"), MODELS)
def test_a_restart_and_a_shorter_forecast_change_nothing(task, name):
    model = trained(task, name)[1]
    original = serve(task, name, model, BUILDING.between(FIRST_BIN, FIRST_BIN + at(2, 10)))
    restarted = METHODS[task][name](1, UTC, model)
    restarted.load(original.export(), np.arange(1))
    np.testing.assert_allclose(restarted.forecast(16), original.forecast(96)[..., :16], atol=1e-5)


@pytest.mark.parametrize(("task", "name"), [("occupancy", "hybrid"), ("setpoints", "mlp")])
def test_the_same_seed_gives_the_same_bundle(task, name):
    assert FITTERS[task][name]([(BUILDING, UTC)], 0, quiet) == trained(task, name)[1]


@pytest.mark.parametrize("name", METHODS["occupancy"])
def test_an_office_is_forecast_to_fill_by_day_and_a_zone_with_no_sensor_is_not_forecast(name):
    model = trained("occupancy", name)[1]
    table = table_of({"occupied": office_hours(10)}, {"temperature": 20})
    office, unsensed = serve("occupancy", name, model, table).forecast(96)
    assert office[at(0, 10) : at(0, 16)].min() > 0.4 > office[: at(0, 8)].max()
    assert np.isnan(unsensed).all()


@pytest.mark.parametrize("name", METHODS["setpoints"])
def test_zones_with_one_setpoint_each_teach_both_and_get_only_their_own(name):
    outdoor = np.random.default_rng(0).uniform(0, 20, at(4))
    outdoor[-1] = 15
    table = table_of(
        {"outdoor_temperature": outdoor, "heat_setpoint": 22 - outdoor / 5},
        {"outdoor_temperature": outdoor, "cool_setpoint": 23 + outdoor / 5},
    )
    model = FITTERS["setpoints"][name]([(table, UTC)], 0, quiet)
    forecast = serve("setpoints", name, model, table).forecast(16)[:, :, VALUE, 0]
    np.testing.assert_allclose(forecast, [[19, np.nan], [np.nan, 26]], atol=0.4)


@pytest.mark.parametrize("name", METHODS["setpoints"])
def test_a_setpoint_that_training_never_saw_is_held(name):
    heated = table_of({"heat_setpoint": np.full(at(3), 20)})
    model = FITTERS["setpoints"][name]([(heated, UTC)], 0, quiet)
    both = table_of({"heat_setpoint": [17], "cool_setpoint": [27]})
    forecast = serve("setpoints", name, model, both).forecast(96)[0, :, VALUE]
    np.testing.assert_allclose(forecast[HEAT], 20, atol=0.2)
    assert (forecast[COOL] == 27).all()


def test_intervals_come_to_cover_80_percent_in_a_building_that_the_model_never_saw():
    table = simulate_building(6, UTC, FIRST_BIN, at(21), seed=3)
    method, covered = METHODS["setpoints"]["gbt"](6, UTC, trained("setpoints", "gbt")[1]), []
    for position, values in enumerate(table.values[:-96], 1):
        method.observe(FIRST_BIN + position - 1, values)
        if UTC.is_full_tick(FIRST_BIN + position):
            forecast = method.forecast(96)
            truth = table.values[position : position + 96][..., SETPOINTS].transpose(1, 2, 0)
            covered.append((forecast[:, :, LOW] <= truth) & (truth <= forecast[:, :, HIGH]))
    assert 0.75 < np.mean(covered[7 * 8 :]) < 0.85


def test_a_room_that_was_never_used_still_gives_a_model():
    table = table_of({"occupied": np.zeros(at(3))})
    model = FITTERS["occupancy"]["lightgbm"]([(table, UTC)], 0, quiet)
    assert serve("occupancy", "lightgbm", model, table).forecast(96).max() < 0.01


@pytest.mark.parametrize(("task", "name"), [("occupancy", "linear"), ("setpoints", "gbt")])
def test_a_short_history_is_refused_with_what_is_needed(task, name):
    short = replace(BUILDING, values=BUILDING.values[: at(2)])
    with pytest.raises(InputError, match=r"has 2 days of .*, and 3 are needed"):
        FITTERS[task][name]([(short, UTC)], 0, quiet)
