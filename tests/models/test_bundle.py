import json
import shutil
import sys
import zipfile

import numpy as np
import onnx
import pytest

from tests.support.bundles import scaled, with_graphs, with_model
from tests.support.forecasting import FIRST_BIN, UTC, at, base_bundle
from zonecast.errors import InputError
from zonecast.gateway.state.packed_history import PackedHistory
from zonecast.inference.forecast.methods import check_bundle
from zonecast.inference.forecast.trial import compare_bundles
from zonecast.models.bundle import BASE_BUNDLE, MAX_BYTES, TASKS, load_bundle, save_bundle
from zonecast.simulation.building import simulate_building
from zonecast.training.fit.export import network_to_onnx


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BASE_BUNDLE, tmp_path / "bundle")


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_the_base_bundle_is_small_and_says_that_it_was_trained_on_simulated_data():
    assert sum(path.stat().st_size for path in BASE_BUNDLE.iterdir()) < 5_000_000
    for model in base_bundle().models.values():
        assert model.training_data
        assert all("simulated" in source for source in model.training_data)
        assert model.scores


@pytest.mark.parametrize("name", ["bundle", "bundle.zip"])
def test_a_saved_bundle_loads_unchanged(tmp_path, name):
    save_bundle(base_bundle(), tmp_path / name)
    assert load_bundle(tmp_path / name) == base_bundle()


def test_saving_over_a_bundle_removes_its_graphs_and_nothing_else(folder):
    (folder / "notes.txt").touch()
    bundle = with_model("occupancy", graphs={"other.onnx": b"graph"})
    save_bundle(bundle, folder)
    kept = {"notes.txt", "manifest.json", "other.onnx", *bundle.setpoints.graphs}
    assert {path.name for path in folder.iterdir()} == kept


def test_another_programs_manifest_is_not_overwritten(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "app"}')
    with pytest.raises(InputError, match="other than a bundle"):
        save_bundle(base_bundle(), tmp_path)


def test_a_changed_graph_is_refused(folder):
    graph = next(folder.glob("*.onnx"))
    graph.write_bytes(graph.read_bytes() + b"\0")
    with pytest.raises(InputError, match=f"{graph.name} does not match the checksum"):
        load_bundle(folder)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda manifest: manifest.update(format=2), "format 2"),
        (lambda manifest: manifest["models"].pop("setpoints"), "no setpoints model"),
        (lambda manifest: manifest["models"]["occupancy"].update(files={"../a.onnx": ""}), "files"),
        (lambda manifest: manifest["models"]["occupancy"].update(files={"/a.onnx": ""}), "files"),
    ],
)
def test_a_wrong_manifest_is_refused(folder, edit, cause):
    edit_manifest(folder, edit)
    with pytest.raises(InputError, match=cause):
        load_bundle(folder)


def test_a_link_out_of_the_folder_is_refused(folder, tmp_path):
    graph = next(folder.glob("*.onnx"))
    graph.symlink_to(graph.rename(tmp_path / "outside.onnx"))
    with pytest.raises(InputError, match="outside its folder"):
        load_bundle(folder)


def test_a_small_zip_that_unpacks_too_large_is_refused(tmp_path):
    save_bundle(with_model("occupancy", graphs={"a.onnx": bytes(MAX_BYTES)}), tmp_path / "big.zip")
    with pytest.raises(InputError, match="larger than 32 MiB"):
        load_bundle(tmp_path / "big.zip")


def test_a_zip_whose_unpacking_has_no_bound_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("manifest.json", "{}")
    with pytest.raises(InputError, match="deflate"):
        load_bundle(tmp_path / "a.zip")


@pytest.mark.parametrize(
    "damage", [lambda zip_: zip_[:-200], lambda zip_: zip_[:60] + zip_[:59:-1]]
)
def test_a_damaged_zip_is_refused(tmp_path, damage):
    path = tmp_path / "bundle.zip"
    save_bundle(base_bundle(), path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="not a usable model bundle"):
        load_bundle(path)


def test_a_graph_that_would_read_another_file_is_refused(tmp_path):
    model = onnx.load_from_string(network_to_onnx([(np.ones((2, 1)), [0])]))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights.bin")
    save_bundle(with_graphs("occupancy", lambda _: model.SerializeToString()), tmp_path)
    with pytest.raises(InputError, match="data in another file"):
        load_bundle(tmp_path)


@pytest.mark.parametrize("task", TASKS)
def test_a_model_that_does_not_fit_is_refused(task):
    features = base_bundle().models[task].features
    unfit = [
        (with_model(task, method="oracle"), "is unknown"),
        (with_model(task, features=features[::-1]), "other features"),
        (with_model(task, graphs={}), "does not run"),
        (with_graphs(task, lambda graph: graph[: len(graph) // 2]), "does not run"),
        (with_graphs(task, lambda _: network_to_onnx([(np.ones((2, 1)), [0])])), "does not run"),
        (with_graphs(task, scaled(np.nan)), "gives no numbers"),
    ]
    for bundle, cause in unfit:
        with pytest.raises(InputError, match=f"{task} .*{cause}"):
            check_bundle(bundle)


def test_an_update_is_accepted_only_if_the_sites_history_shows_it_no_worse():
    table = simulate_building(4, UTC, FIRST_BIN, at(9), seed=4)
    good, bad = base_bundle(), with_graphs("occupancy", scaled(-3))
    verdict = compare_bundles(table, UTC, bad, good)
    assert verdict.no_worse
    assert compare_bundles(PackedHistory(table), UTC, bad, good) == verdict
    refusal = compare_bundles(table, UTC, good, bad)
    assert not refusal.no_worse
    assert "Brier" in refusal.summary
    for days in (0, 2):
        untried = compare_bundles(table.between(FIRST_BIN, FIRST_BIN + at(days)), UTC, bad, good)
        assert not untried.no_worse
        assert "too little history" in untried.summary


def test_a_broken_onnxruntime_is_not_taken_for_a_bad_bundle(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError):
        check_bundle(load_bundle())
