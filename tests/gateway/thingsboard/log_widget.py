"""Runs the script of the dashboard's time series table, which shows each value of its one key."""

from copy import deepcopy

from tests.support.thingsboard import dashboard

LOG_WIDGET = "system.cards.timeseries_table"


def render(widget, devices, now_ms):
    """As `dashboard.render`. The table's cells come like a chart's values: by label, with times."""
    if widget["typeFullFqn"] == LOG_WIDGET:
        widget = deepcopy(widget) | {"typeFullFqn": "system.time_series_chart"}
        (key,) = widget["config"]["datasources"][0]["dataKeys"]
        key |= {"usePostProcessing": True, "postFuncBody": key["settings"]["cellContentFunction"]}
    return dashboard.render(widget, devices, now_ms)
