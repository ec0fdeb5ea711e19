"""The kinds of history file, and what their columns mean."""

from zonecast.history.read.formats.ecobee import Ecobee
from zonecast.history.read.formats.home_assistant import HomeAssistant
from zonecast.history.read.formats.layout import Layout
from zonecast.history.read.formats.table import HistoryTable, is_history_column
from zonecast.tables import Sheet

__all__ = ["Layout", "is_history_column", "layout_of"]


def layout_of(sheet: Sheet, zone: str | None) -> Layout:
    """`zone` is for a file that has no zone column."""
    columns = set(sheet.columns)
    if {"entity_id", "state", "last_changed"} <= columns:
        return HomeAssistant(sheet)
    if {"date", "time", "system_setting"} <= columns:
        return Ecobee(sheet, zone)
    return HistoryTable(sheet, zone)
