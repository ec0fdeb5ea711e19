"""A dashboard to import into ThingsBoard: the building, and a page for each site and zone."""

import re

from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.dashboard import pages
from zonecast.gateway.thingsboard.dashboard.pages import GATEWAY_FILTER, Rows
from zonecast.gateway.thingsboard.dashboard.widgets import Json, WidgetBuilder, id_of
from zonecast.timebase import DAY_S

COLUMNS = 24


def build_dashboard(site_name: str = "", temperature_unit: str = "C") -> Json:
    """With no site's name it shows every zone of the tenant."""
    widgets = WidgetBuilder(temperature_unit)
    prefix = wire.device_name(site_name, "") if site_name else ""
    # The server reads the prefix as an SQL pattern, in which only "_" can stand for these two.
    pattern = re.sub(r"[%\\]", "_", prefix)
    aliases: dict[str, Json] = {
        "Zones": {"type": "deviceType", "deviceTypes": [wire.PROFILE], "deviceNameFilter": pattern},
        "Gateways": {"type": "entityType", "entityType": "DEVICE"},
        "Gateway": {"type": "stateEntity", "resolveMultiple": False},
        "Zone": {"type": "stateEntity", "resolveMultiple": False},
    }
    states = {
        "default": pages.building(widgets),
        "site": pages.site(widgets),
        "zone": pages.zone(widgets),
    }
    return {
        "title": f"zonecast {prefix}".strip(),
        "configuration": {
            "widgets": {
                widget["id"]: widget | {"sizeX": COLUMNS // len(row), "sizeY": height}
                for rows in states.values()
                for height, row in rows
                for widget in row
            },
            "states": {
                state: {
                    "name": "Building" if state == "default" else "${entityName}",
                    "root": state == "default",
                    "layouts": _layouts(rows),
                }
                for state, rows in states.items()
            },
            "entityAliases": {
                id_of(name): {
                    "id": id_of(name),
                    "alias": name,
                    "filter": {"resolveMultiple": True} | by,
                }
                for name, by in aliases.items()
            },
            "filters": {GATEWAY_FILTER["id"]: GATEWAY_FILTER},
            "settings": {"stateControllerId": "entity", "showDashboardTimewindow": True},
            "timewindow": {
                "selectedTab": 0,
                "realtime": {"realtimeType": 0, "timewindowMs": 2 * DAY_S * 1000},
                "aggregation": {"type": "NONE", "limit": 5000},
            },
        },
    }


def _layouts(rows: Rows) -> Json:
    places, top = {}, 0
    for height, row in rows:
        width = COLUMNS // len(row)
        for number, widget in enumerate(row):
            places[widget["id"]] = {
                "row": top,
                "col": number * width,
                "sizeX": width,
                "sizeY": height,
            }
        top += height
    grid = {"columns": COLUMNS, "margin": 10, "backgroundColor": "#eeeeee"}
    return {"main": {"widgets": places, "gridSettings": grid}}
