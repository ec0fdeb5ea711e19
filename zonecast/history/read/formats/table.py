"""The history table, wide or long, which is also how a ThingsBoard widget exports."""

import re
from collections.abc import Sequence
from itertools import chain

from zonecast.history.read.catalogue import SITE, SeriesOrigin, signal_named, zone_and_signal
from zonecast.history.read.formats import FileLayout
from zonecast.signals import ANY_MOMENT, SETBACK_KEYS, Signal
from zonecast.tables import Sheet, clean_cell, column_key

_MOMENTS = ("timestamp", "time_stamp", "datetime", "date_time", "last_changed", "ts")
_ROLES = {
    "zone": ("zone", "zone_name", "zone_id", "room", "room_name"),
    "device": (
        "entity_name",
        "entity_id",
        "entity",
        "device",
        "device_name",
        "device_id",
        "sensor",
    ),
    "label": ("name", "entity_label", "label"),
    "key": ("signal", "key", "metric", "variable", "measurement", "parameter"),
    "value": ("value", "reading", "state"),
    "unit": ("unit", "units"),
}
_KNOWN = frozenset(chain(_MOMENTS, ["date", "time"], *_ROLES.values()))
_WITH_DATE = re.compile(r"\d[-/]\d+[-/]\d|\d{9}")
_CLOCK = re.compile(r"_(utc|local|ms|s)$")


def is_history_column(key: str) -> bool:
    return _CLOCK.sub("", key) in _KNOWN or signal_named(key)[0] is not None


class TableLayout(FileLayout):
    """The columns of a wide or long table, found by their names."""

    title = "history table"

    def __init__(self, sheet: Sheet, zone: str | None) -> None:
        roles = _find_roles(sheet)
        value = roles.pop("value", None)
        super().__init__(sheet, _find_time(sheet), list(roles.values()))
        if "key" in roles and value is not None:
            self.value_columns = [value]
        if self._first and _WITH_DATE.search(self._first[0][1][self.time_columns[-1]]):
            self.time_columns = self.time_columns[-1:]
        self.in_utc = any(sheet.columns[at].endswith("_utc") for at in self.time_columns)
        self._roles = list(roles)
        self._zone = zone or self.file_name
        indoor = {signal_named(name)[0] for name in self.header} - {Signal.OUTDOOR_TEMPERATURE}
        self._zones_in_header = not roles and indoor == {None}

    def origin(self, names: Sequence[str], column: int) -> SeriesOrigin:
        named = dict(zip(self._roles, map(clean_cell, names), strict=True))
        key = named.get("key", self.header[column])
        zone = named.get("zone", named.get("device", self._zone))
        signal, unit = signal_named(key)
        if sole := column_key(key) in _ROLES["value"]:
            signal, unit = signal_named(named.get("device", ""))
        elif self._zones_in_header:
            if signal is Signal.OUTDOOR_TEMPERATURE:
                zone = SITE
            elif found := zone_and_signal(key):
                zone, signal, unit = found
        if not unit and signal not in (*ANY_MOMENT, Signal.MODE):
            unit = named.get("unit") or (self.units[column] if self.units else "")
        is_ours = key in SETBACK_KEYS  # an export has them, and nothing is learned from them
        return SeriesOrigin(named.get("device") or zone, key, zone, signal, unit, sole, is_ours)


def _find_roles(sheet: Sheet) -> dict[str, int]:
    roles = {}
    for role, keys in _ROLES.items():
        for key in keys:
            if (at := sheet.index(key)) is not None:
                roles[role] = at
                break
    label = roles.pop("label", None)
    if label is not None and not roles.keys() & {"zone", "device"}:
        roles["device"] = label
    if "value" not in roles:  # a wide table
        roles.pop("key", None)
        roles.pop("unit", None)
    return roles


def _find_time(sheet: Sheet) -> list[int]:
    keys = [_CLOCK.sub("", key) for key in sheet.columns]
    found = [keys.index(key) for key in _MOMENTS if key in keys][:1]
    found = found or [keys.index(key) for key in ("date", "time") if key in keys]
    if not found:
        shown = ", ".join(repr(name[:30]) for name in sheet.header[:8])
        cause = f"a history needs a 'time' column, but the columns are {shown}"
        raise sheet.error(sheet.header_row, None, cause)
    return found
