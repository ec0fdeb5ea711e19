import lightgbm
import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor

from zonecast.models.bundle import Model
from zonecast.training.fit.export import lightgbm_to_onnx, mlp_to_onnx

ROWS = np.random.default_rng(0).normal(size=(400, 4)).astype(np.float32)
AMOUNTS = ROWS[:, 0] * ROWS[:, 1] + ROWS[:, 2]


def run(graph, rows):
    return Model("test", (), {"test.onnx": graph}).run("test.onnx", rows)


@pytest.mark.parametrize("objective", ["regression", "binary"])
def test_exported_trees_predict_the_same_with_unknown_inputs_and_repeat(objective):
    rows = np.where(ROWS > 1.2, np.nan, ROWS)
    labels = AMOUNTS > 0 if objective == "binary" else AMOUNTS
    settings = {"objective": objective, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, labels), 10)
    graph = lightgbm_to_onnx(booster)
    np.testing.assert_allclose(run(graph, rows), booster.predict(rows)[:, None], atol=1e-5)
    assert graph == lightgbm_to_onnx(booster)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_exported_networks_predict_the_same():
    regressor = MLPRegressor(hidden_layer_sizes=(8, 4), max_iter=5, random_state=0)
    expected = regressor.fit(ROWS, ROWS[:, :2]).predict(ROWS)
    np.testing.assert_allclose(run(mlp_to_onnx(regressor), ROWS), expected, atol=1e-5)
    classifier = MLPClassifier(hidden_layer_sizes=(8,), max_iter=5, random_state=0)
    expected = classifier.fit(ROWS, AMOUNTS > 0).predict_proba(ROWS)[:, 1:]
    np.testing.assert_allclose(run(mlp_to_onnx(classifier), ROWS), expected, atol=1e-5)


def test_exported_trees_tell_neighbouring_float32_values_apart():
    values = np.float32(20) + np.spacing(np.float32(20)) * np.arange(4, dtype=np.float32)
    rows, labels = values.repeat(30)[:, None], np.arange(4.0).repeat(30)
    settings = {"objective": "regression", "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, labels), 5)
    expected = booster.predict(rows)[:, None]
    assert len(np.unique(expected)) == len(values)
    np.testing.assert_allclose(run(lightgbm_to_onnx(booster), rows), expected, atol=1e-5)
