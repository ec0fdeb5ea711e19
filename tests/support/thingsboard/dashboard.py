"""Checks a dashboard more strictly than an import does, and runs its scripts as widgets do.

The rules are what the widgets' components need, in ThingsBoard 3.9.1 and 4.3.1.3.
"""

import json
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import product
from pathlib import Path

import pytest

FORM = "system.input_widgets.update_multiple_attributes"
BROKEN = ("NaN", "undefined", "null", "Invalid", "Unreadable", "[object")
"""What a script shows when it has misread a value."""
OF_THE_SAVING = {
    *("saving_share_28d", "saving_low_28d", "saving_high_28d", "could_have_saved_share_28d"),
    *("saving_kwh_28d", "saving_money_28d", "saving_co2_kg_28d"),
}


class Page(HTMLParser):
    """What a reader gets of a widget's output."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(str(html))
        self.close()

    def handle_starttag(self, tag, _attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def check_dashboard(dashboard):
    assert dashboard["title"]
    parts = dashboard["configuration"]
    placed = [w for state in parts["states"].values() for w in state["layouts"]["main"]["widgets"]]
    assert sorted(placed) == sorted(parts["widgets"]), "a widget is dangling, or not placed"
    assert sum(state["root"] for state in parts["states"].values()) == 1
    for name in ("widgets", "entityAliases", "filters"):
        assert all(part["id"] == its_id for its_id, part in parts[name].items())
    assert all(len(its_id) == 36 for its_id in parts["entityAliases"]), "an alias would be replaced"
    for state in parts["states"].values():
        _check_state(state, parts)
    for widget in parts["widgets"].values():
        config = widget["config"]
        kind, check = _WIDGETS[widget["typeFullFqn"]]
        assert widget["type"] == kind
        (source,) = config["datasources"]
        assert source["entityAliasId"] in parts["entityAliases"], "a dangling alias"
        assert source.get("filterId") in (None, *parts["filters"]), "a dangling filter"
        labels = [key["label"] for key in source["dataKeys"]]
        assert len(set(labels)) == len(labels)
        check(config, config["settings"], source["dataKeys"])
        for action in config.get("actions", {}).get("rowClick", []):
            assert action["targetDashboardStateId"] in parts["states"], "a dangling state"
            assert action["setEntityId"], "the page would have no device"


def _check_state(state, parts):
    layout, cells = state["layouts"]["main"], []
    for its_id, place in layout["widgets"].items():
        assert place["col"] + place["sizeX"] <= layout["gridSettings"]["columns"]
        rows = range(place["row"], place["row"] + place["sizeY"])
        cells += product(rows, range(place["col"], place["col"] + place["sizeX"]))
        alias = parts["widgets"][its_id]["config"]["datasources"][0]["entityAliasId"]
        needs_a_click = parts["entityAliases"].get(alias, {}).get("filter", {}).get("type")
        assert not (state["root"] and needs_a_click == "stateEntity"), "no device is chosen yet"
    assert len(set(cells)) == len(cells), "widgets overlap"


def _check_table(config, settings, keys):
    assert settings.get("entitiesTitle") == config["title"], 'it would be titled "Entities"'
    assert not any("." in key["label"] for key in keys), "a dot in a label is taken for a path"
    (sorted_by,) = (key for key in keys if key["label"] == settings["defaultSortOrder"])
    assert not sorted_by.get("usePostProcessing"), "such a column cannot be sorted"


def _check_chart(config, settings, keys):
    assert settings.get("showLegend") is True, "the chart would throw for want of legend data"
    assert settings["legendConfig"]["position"] in ("top", "bottom", "left", "right")
    assert settings["yAxes"].keys() == {"default"}
    assert config["useDashboardTimewindow"], "it has no time window of its own"
    assert all(key["color"] for key in keys)


def _check_log(config, _settings, keys):
    assert config["useDashboardTimewindow"], "it has no time window of its own"
    assert all(key["label"] != key["name"] for key in keys), "the label is the column's heading"


def _check_card(_config, settings, _keys):
    assert settings["useMarkdownTextFunction"], "it would show its pattern instead"


def _check_form(_config, settings, keys):
    assert settings["showActionButtons"], "it would save half-typed text"
    assert not settings["updateAllValues"], "it would save fields that nobody touched"
    for key in keys:
        assert key["type"] == "attribute"
        assert key["settings"]["dataKeyType"] == "shared", "no other kind reaches the gateway"
        assert key["settings"]["dataKeyValueType"] in ("string", "booleanSwitch")


_WIDGETS = {
    "system.cards.entities_table": ("latest", _check_table),
    "system.cards.markdown_card": ("latest", _check_card),
    "system.cards.timeseries_table": ("timeseries", _check_log),
    "system.time_series_chart": ("timeseries", _check_chart),
    FORM: ("latest", _check_form),
}


def widgets_of(dashboard):
    """By their alias and title."""
    parts = dashboard["configuration"]
    aliases = {its_id: alias["alias"] for its_id, alias in parts["entityAliases"].items()}
    return {
        (aliases[w["config"]["datasources"][0]["entityAliasId"]], w["config"]["title"]): w
        for w in parts["widgets"].values()
    }


def render(dashboard, zones, gateways=(), now_s=0):
    """Each card's HTML, table's rows of cells by title, log's cells, and chart's values by label.

    They are by alias and title. The page of a zone or a site is that of the first.
    """
    zones, gateways = [*map(_as_sent, zones)], [*map(_as_sent, gateways)]
    devices = {"Zones": zones, "Zone": zones[:1], "Gateways": gateways, "Gateway": gateways[:1]}
    widgets = {name: w for name, w in widgets_of(dashboard).items() if w["typeFullFqn"] != FORM}
    jobs = [(widget, devices[alias]) for (alias, _), widget in widgets.items()]
    return dict(zip(widgets, _run("render.js", jobs=jobs, now=now_s * 1000), strict=True))


def press(widget, device, *, confirms=True):
    """The shared attributes that the button in the widget's header saves."""
    (button,) = widget["config"]["actions"]["headerButton"]
    return _run("press.js", body=button["customFunction"], shared=device.shared, confirms=confirms)


def _run(name, **job):
    if not shutil.which("node"):
        pytest.skip("needs node")
    command = ["node", Path(__file__).with_name(name)]
    done = subprocess.run(
        command, input=json.dumps(job), capture_output=True, text=True, check=False
    )
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


def _as_sent(device):
    series = {
        key: [(ts, v if isinstance(v, str) else json.dumps(v)) for ts, v in sorted(points.items())]
        for key, points in list(device.series.items())
    }
    return {"name": device.name, "series": series}
