"""Checks a dashboard more strictly than an import does, and runs its scripts as widgets do."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

WIDGET_TYPES = {
    "system.cards.entities_table": "latest",
    "system.cards.value_card": "latest",
    "system.cards.markdown_card": "latest",
    "system.time_series_chart": "timeseries",
    "system.alarm_widgets.alarms_table": "alarm",
}


def check_dashboard(dashboard):
    assert dashboard["title"]
    parts = dashboard["configuration"]
    placed = [w for state in parts["states"].values() for w in state["layouts"]["main"]["widgets"]]
    assert sorted(placed) == sorted(parts["widgets"]), "a widget is dangling, or not placed"
    assert sum(state["root"] for state in parts["states"].values()) == 1
    for name in ("widgets", "entityAliases", "filters"):
        assert all(part["id"] == its_id for its_id, part in parts[name].items())
    for widget in parts["widgets"].values():
        assert WIDGET_TYPES.get(widget["typeFullFqn"]) == widget["type"], "an unknown widget"
        for source in widget["config"]["datasources"]:
            assert source["entityAliasId"] in parts["entityAliases"], "a dangling alias"
            assert source.get("filterId") in (None, *parts["filters"]), "a dangling filter"
            labels = [key["label"] for key in source["dataKeys"]]
            assert len(set(labels)) == len(labels)
            assert "." not in "".join(labels), "a table takes a dot in a label for a path"
        for action in widget["config"].get("actions", {}).get("rowClick", []):
            assert action["targetDashboardStateId"] in parts["states"], "a dangling state"


def render(widget, devices, now_ms):
    """A card's HTML, a table's rows of cells by title, or a chart's values by label."""
    if not shutil.which("node"):
        pytest.skip("needs node")
    entities = [{"name": device.name, "series": device.series} for device in devices]
    job = json.dumps({"widget": widget, "entities": entities, "now": now_ms})
    script = Path(__file__).with_name("render.js")
    done = subprocess.run(["node", script], input=job, capture_output=True, text=True, check=False)
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)
