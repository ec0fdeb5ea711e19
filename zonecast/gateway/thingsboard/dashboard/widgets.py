"""Five of ThingsBoard's stock widgets, and the data keys that they show."""

import json
import uuid
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any, Literal

from zonecast.gateway.control.wording import ENTRY_WORDS, SETPOINT_NAMES
from zonecast.inference.publication import SITE_ALARMS, ZONE_ALARMS

Json = dict[str, Any]


def id_of(name: str) -> str:
    """The same each time, so that the file is too."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"zonecast:{name}"))


def key(name: str, **more: Any) -> Json:
    """Scripts find a value under its key's label."""
    kind = "entityField" if name == "name" else "timeseries"
    return {"name": name, "type": kind, "label": name, "settings": {}, **more}


def keys(*names: str, are_dated: bool = False) -> list[Json]:
    return [dated(key(name)) if are_dated else key(name) for name in names]


def dated(plain: Json) -> Json:
    """Scripts get its time too: ThingsBoard keeps a key's latest value for ever."""
    return plain | {"usePostProcessing": True, "postFuncBody": "return { time, value };"}


def hidden(plain: Iterable[Json]) -> list[Json]:
    """Columns that only other columns' scripts read."""
    unseen = {"defaultColumnVisibility": "hidden", "columnSelectionToDisplay": "disabled"}
    return [each | {"settings": unseen} for each in plain]


def curve(
    name: str, title: str, colour: str, style: Literal["solid", "dashed", "points"] = "solid"
) -> Json:
    """Points suit a key that is sent only now and then: a line would bridge the gaps."""
    line: Json = {"step": True, "stepType": "end", "lineType": style}
    if style == "points":
        line = {"showLine": False, "showPoints": True, "pointShape": "circle", "pointSize": 6}
    return key(name, label=title, color=colour, settings={"lineSettings": line})


def field(name: str, title: str, kind: str = "string") -> Json:
    """A form's input for one shared attribute. Emptying it deletes the attribute."""
    settings = {"dataKeyType": "shared", "dataKeyValueType": kind, "isEditable": "editable"}
    return key(name, type="attribute", label=title, settings=settings | {"required": False})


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
        """`opens` is the dashboard state that a click on a row goes to, in a list of many."""
        settings = {
            "entitiesTitle": title,  # it replaces the widget's own
            "enableSearch": bool(opens),
            "displayPagination": bool(opens),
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
        headed = [column | {"label": column["settings"]["customTitle"]}]  # its heading, here
        settings = {"showTimestamp": True, "displayPagination": True, "defaultPageSize": 10}
        widget = _widget("cards.timeseries_table", "timeseries", title, alias, headed, settings)
        widget["config"]["useDashboardTimewindow"] = True
        return widget

    def card(self, title: str, alias: str, read: list[Json], shown: str, *scripts: str) -> Json:
        """`shown` is a JavaScript expression of `data`, and of `entity`, the first of those."""
        result = f"card(((entity) => {shown})(data[0] || {{}}))"
        settings = {
            "useMarkdownTextFunction": True,
            "markdownTextFunction": self._script(result, scripts),
            "applyDefaultMarkdownStyle": False,
            "markdownCss": "td, th { padding: 4px 16px 4px 0; text-align: left; "
            "vertical-align: top; }",
        }
        return _widget("cards.markdown_card", "latest", title, alias, read, settings)

    def chart(self, title: str, alias: str, curves: list[Json], *, is_temperature: bool) -> Json:
        if is_temperature:
            body, units, decimals = self._script("inUnit(value)", ()), f"°{self._unit}", 1
        else:
            body, units, decimals = "return value * 100;", "%", 0
        shown = {"units": units, "decimals": decimals}
        scaled = [
            each | shown | {"usePostProcessing": True, "postFuncBody": body} for each in curves
        ]
        settings = {
            # The chart assumes a legend, but gets the data for one only if this says so.
            "showLegend": True,
            "legendConfig": {"position": "bottom", "showAvg": False},
            "yAxes": {"default": shown if is_temperature else shown | {"min": 0, "max": 100}},
        }
        widget = _widget("time_series_chart", "timeseries", title, alias, scaled, settings)
        widget["config"] |= shown | {"useDashboardTimewindow": True}
        return widget

    def form(self, title: str, alias: str, fields: list[Json]) -> Json:
        """Its Save button writes the fields that were changed, and no others."""
        settings = {
            "showActionButtons": True,
            "updateAllValues": False,
            "showResultMessage": True,
            "fieldsAlignment": "column",
        }
        name = "input_widgets.update_multiple_attributes"
        return _widget(name, "latest", title, alias, fields, settings)

    def button(self, title: str, icon: str, does: str, *scripts: str) -> Json:
        """For a widget's header. `does` is an expression of `widgetContext` and `entityId`."""
        action = {"id": id_of(title), "name": title, "icon": icon, "type": "custom"}
        return action | {"customFunction": self._script(does, scripts)}

    def _script(self, result: str, scripts: Sequence[str]) -> str:
        constants = [f"const UNIT = {json.dumps(self._unit)};"]
        if "alarms" in scripts:
            constants.append(f"const ALARMS = {json.dumps(ZONE_ALARMS | SITE_ALARMS)};")
        if "writes" in scripts:
            constants.append(f"const ENTRY_WORDS = {json.dumps(ENTRY_WORDS)};")
            constants.append(f"const SETPOINT_NAMES = {json.dumps(SETPOINT_NAMES)};")
        folder = resources.files(__package__)
        sources = [(folder / f"{name}.js").read_text("utf-8") for name in ("helpers", *scripts)]
        # After an exception a table would show the raw value, and trust it as HTML.
        guarded = f"try {{ return {result}; }} catch (error) {{ return 'Unreadable'; }}"
        return "\n".join([*constants, *sources, guarded])


def _widget(name: str, kind: str, title: str, alias: str, read: list[Json], settings: Json) -> Json:
    """Of the keys with one label, the first counts."""
    by_label: dict[str, Json] = {}
    for each in read:
        by_label.setdefault(each["label"], each)
    source = {"type": "entity", "entityAliasId": id_of(alias), "dataKeys": [*by_label.values()]}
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
