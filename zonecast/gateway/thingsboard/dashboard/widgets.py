"""Four of ThingsBoard's stock widgets, and the data keys that they show."""

import json
import uuid
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any

from zonecast.gateway.control.wording import ENTRY_WORDS, SETPOINT_NAMES
from zonecast.inference.publication import SITE_ALARMS, ZONE_ALARMS

Json = dict[str, Any]
STALE_AFTER_MS = 35 * 60 * 1000
"""A reading carries its bin's start, so a fresh one is up to 30 minutes old."""


def id_of(name: str) -> str:
    """The same each time, so that the file is too."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"zonecast:{name}"))


def key(name: str, **more: Any) -> Json:
    """Scripts find a value under its key's label."""
    kind = "entityField" if name == "name" else "timeseries"
    return {"name": name, "type": kind, "label": name, "settings": {}, **more}


def hidden(names: Iterable[str]) -> list[Json]:
    """Columns that only other columns' scripts read."""
    unseen = {"defaultColumnVisibility": "hidden", "columnSelectionToDisplay": "disabled"}
    return [key(name, settings=unseen) for name in names]


def only_fresh(column: Json) -> Json:
    """ThingsBoard keeps a key's latest value for ever, also when its sensor has long been dead."""
    body = f"return Date.now() - time < {STALE_AFTER_MS} ? value : '';"
    return column | {"usePostProcessing": True, "postFuncBody": body}


def curve(name: str, title: str, colour: str, *, forecast: bool = False) -> Json:
    line = {"step": True, "stepType": "end", "lineType": "dashed" if forecast else "solid"}
    return key(name, label=title, color=colour, settings={"lineSettings": line})


class WidgetBuilder:
    """Builds the dashboard's widgets, with their scripts in one temperature unit."""

    def __init__(self, temperature_unit: str) -> None:
        self._unit = temperature_unit

    def column(self, name: str, title: str, shown: str = "text(value)", *scripts: str) -> Json:
        """`shown` is a JavaScript expression of `value` and `entity`."""
        settings = {
            "customTitle": title,
            "useCellContentFunction": True,
            "cellContentFunction": self._script(shown, scripts),
        }
        return key(name, settings=settings)

    def table(self, title: str, alias: str, columns: list[Json], opens: str = "") -> Json:
        """`opens` is the dashboard state that a click on a row goes to."""
        settings = {
            "displayEntityName": False,
            "displayEntityType": False,
            "defaultSortOrder": "name",
            "defaultPageSize": 20,
        }
        widget = _widget("cards.entities_table", "latest", title, alias, columns, settings)
        if opens:
            action = {"id": id_of(f"open {title}"), "name": "Open", "icon": "more_horiz"}
            action |= {"type": "openDashboardState", "targetDashboardStateId": opens}
            widget["config"]["actions"] = {"rowClick": [action | {"setEntityId": True}]}
        return widget

    def log(self, title: str, alias: str, column: Json) -> Json:
        """Each value of one key in the dashboard's time window, newest first."""
        keys = [column | {"label": column["settings"]["customTitle"]}]  # its heading, here
        settings = {"showTimestamp": True, "displayPagination": True, "defaultPageSize": 10}
        widget = _widget("cards.timeseries_table", "timeseries", title, alias, keys, settings)
        widget["config"]["useDashboardTimewindow"] = True
        return widget

    def card(self, title: str, alias: str, names: Iterable[str], shown: str, *scripts: str) -> Json:
        """`shown` is a JavaScript expression of `data`, and of `zone`, its first entity."""
        settings = {
            "useMarkdownTextFunction": True,
            "markdownTextFunction": self._script(f"((zone) => {shown})(data[0] || {{}})", scripts),
            "applyDefaultMarkdownStyle": False,
            "markdownCss": "td { padding: 4px 16px 4px 0; vertical-align: top; }",
        }
        keys = [key(name) for name in names]
        return _widget("cards.markdown_card", "latest", title, alias, keys, settings)

    def chart(self, title: str, alias: str, curves: list[Json], *, is_temperature: bool) -> Json:
        if is_temperature:
            body, units, decimals = self._script("inUnit(value)", ()), f"°{self._unit}", 1
        else:
            body, units, decimals = "return value * 100;", "%", 0
        scaled = {"usePostProcessing": True, "postFuncBody": body}
        keys = [curve | scaled | {"units": units, "decimals": decimals} for curve in curves]
        settings = {"legendConfig": {"position": "bottom", "showAvg": False}}
        widget = _widget("time_series_chart", "timeseries", title, alias, keys, settings)
        widget["config"] |= {"useDashboardTimewindow": True, "units": units, "decimals": decimals}
        return widget

    def _script(self, result: str, scripts: Sequence[str]) -> str:
        constants = [f"const UNIT = {json.dumps(self._unit)};"]
        if "alarms" in scripts:
            constants.append(f"const ALARMS = {json.dumps(ZONE_ALARMS | SITE_ALARMS)};")
        if "writes" in scripts:
            constants.append(f"const ENTRY_WORDS = {json.dumps(ENTRY_WORDS)};")
            constants.append(f"const SETPOINT_NAMES = {json.dumps(SETPOINT_NAMES)};")
        folder = resources.files(__package__)
        sources = [(folder / f"{name}.js").read_text("utf-8") for name in ("helpers", *scripts)]
        return "\n".join([*constants, *sources, f"return {result};"])


def _widget(name: str, kind: str, title: str, alias: str, keys: list[Json], settings: Json) -> Json:
    source = {"type": "entity", "entityAliasId": id_of(alias), "dataKeys": keys}
    return {
        "id": id_of(f"{alias} {title}"),
        "typeFullFqn": f"system.{name}",
        "type": kind,
        "config": {
            "title": title,
            "showTitle": True,
            "backgroundColor": "#fff",
            "padding": "8px",
            "datasources": [source],
            "settings": settings,
        },
    }
