import json
import re

import numpy as np
import pytest

from tests.support.forecasting import FIRST_BIN, UTC, at, office_hours, table_of
from tests.support.shared import DATA_SETS
from tests.training.studies import measure
from zonecast.bins import Table
from zonecast.cli import main
from zonecast.history import write_history
from zonecast.simulation.building import simulate_building
from zonecast.training.studies import comparison, occupancy_models


@pytest.fixture
def compare(tmp_path, capsys):
    """Run the command on tables, by file name. Gives the JSON, the page and standard error."""

    def run(tables, timezone="UTC", code=0):
        for name, table in tables.items():
            write_history(table, tmp_path / name)
        page, paths = tmp_path / "report.html", [str(tmp_path / name) for name in tables]
        options = ["--timezone", timezone, "--report", str(page), "--json"]
        assert main(["compare", *paths, *options]) == code
        out, errors = capsys.readouterr()
        return (None, None, errors) if code else (json.loads(out), page.read_text(), errors)

    return run


@pytest.fixture
def without_torch(monkeypatch):
    monkeypatch.setattr(occupancy_models, "find_spec", lambda name: None)


def test_both_studies_run_beside_zonecast_and_fill_one_page(compare):
    pytest.importorskip("torch", reason="the transformer needs PyTorch")
    building = simulate_building(1, UTC, FIRST_BIN, at(28), seed=4, kinds=["office"])
    figures, page, progress = compare({"<b>offices.csv": building})
    assert {"mlp", "gbt", "hold", "hold_24h", "zonecast", "zonecast_24h"} < set(
        figures["setpoints"]
    )
    assert all(0 <= model["mae_from"] < 5 for model in figures["setpoints"].values())
    names = ["schedule", "lightgbm", "transformer", "linear", "hybrid", "zonecast"]
    assert list(figures["occupancy"]) == [*names, "zonecast_own_limits"]
    assert all(0.7 < model["auprc"] <= 1 for model in figures["occupancy"].values())
    for words in (
        *("see past setpoints", "cross-validation", "Pearson", "relative and not metered"),
        *("crosses zero", "How stable", "&lt;b&gt;offices.csv"),
    ):
        assert words in page
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data"] * 6
    assert "The empty-window study: 100%" in progress


def test_hold_is_scored_at_both_leads_and_the_last_building_is_held_out(compare):
    ramp = 18 + np.arange(at(4)) / 96
    flats = {name: table_of({"heat_setpoint": ramp}) for name in ("first.csv", "second.csv")}
    figures, page, _ = compare(flats)
    assert figures["setpoints"]["hold"]["mae_from"] == pytest.approx(1 / 96, abs=0.002)
    assert figures["setpoints"]["hold_24h"]["mae_from"] == pytest.approx(1, abs=0.002)
    assert figures["setpoints"]["zonecast"]["mae_to"] is None
    assert figures["occupancy"] == {}
    assert "Held-out building: second.csv" in page
    assert "leaves out first.csv: the history has no occupied or motion" in page
    assert "The energy proxy needs temperature" in page


def test_a_history_too_short_for_one_study_runs_the_other(compare):
    days = office_hours(4)
    figures, _, _ = compare({"short.csv": table_of({"occupied": days, "cool_setpoint": 28 - days})})
    assert figures["setpoints"]["gbt"]["mae_to"] < 0.5
    assert "has 4 days of occupied or motion, and 7 are needed" in figures["notes"][-1]


@pytest.mark.usefixtures("without_torch")
def test_without_torch_the_report_says_what_was_left_out(compare):
    figures, page, _ = compare({"office.csv": table_of({"motion": office_hours(10)})})
    assert "transformer" not in figures["occupancy"]
    assert figures["occupancy"]["hybrid"]["captured"] > 0.9
    assert "The transformer was left out, also from the hybrid" in page
    assert "too few test days" in page


@pytest.mark.usefixtures("without_torch")
def test_the_test_days_choose_nothing(compare):
    occupied, thresholds = office_hours(12), []
    for last_days in (0, 1):
        occupied[at(10) :] = last_days
        models = compare({"office.csv": table_of({"occupied": occupied})})[0]["occupancy"]
        thresholds.append({name: model["threshold"] for name, model in models.items()})
    assert thresholds[0] == thresholds[1]
    assert (models["schedule"]["conflict"], models["schedule"]["auprc"]) == (1, None)


@pytest.mark.usefixtures("without_torch")
def test_no_bin_counts_twice_when_the_clocks_go_forward(compare):
    # The two test days are Sunday 9 March, of 23 hours, and the Monday after it.
    store = Table(
        ("store",), FIRST_BIN + at(-6, 5), table_of({"occupied": [0] * at(13, 23)}).values
    )
    figures, _, _ = compare({"store.csv": store}, "America/New_York")
    assert figures["occupancy"]["schedule"]["bins"] == 92 + 96


@pytest.mark.usefixtures("without_torch")
def test_a_large_site_is_sampled_so_that_both_studies_keep_zones(compare, monkeypatch):
    monkeypatch.setattr(comparison, "MAX_ZONE_DAYS", 16)
    site = table_of(*[{"heat_setpoint": 20}] * 9, {"occupied": office_hours(8)}, {"co2": 500})
    figures, _, _ = compare({"site.csv": site})
    assert figures["notes"][0].startswith("2 of the 11 zones of site.csv are used")
    assert "zonecast" in figures["setpoints"].keys() & figures["occupancy"].keys()


def test_a_history_for_neither_study_is_refused_with_what_both_need(compare):
    _, _, error = compare({"air.csv": table_of({"co2": np.full(at(8), 500)})}, code=2)
    assert "no heat_setpoint or cool_setpoint" in error
    assert "no occupied or motion" in error


@pytest.mark.accept
@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", DATA_SETS)
def test_every_real_set_is_compared(name, tmp_path):
    figures = measure.compare(name, tmp_path)
    assert "zonecast" in figures[DATA_SETS[name][0]]
    assert all("keep zonecast's model" in verdict for verdict in figures["verdicts"])
