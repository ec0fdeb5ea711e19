"""What the columns of each kind of history file mean."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from zonecast.history.catalogue import Origin, signal_named
from zonecast.history.cells import ValueReader
from zonecast.history.memo import Memo
from zonecast.signals import Signal
from zonecast.tables import Row, Sheet, clean_cell, column_key

_TIMES = ("timestamp", "time_stamp", "datetime", "date_time", "last_changed", "ts", "time", "date")
_ZONES = ("zone", "zone_name", "zone_id", "room", "room_name")
_DEVICES = ("entity_id", "entity_name", "entity", "device", "device_name", "device_id", "sensor")
_LABELS = ("name", "entity_label", "label")
_KEYS = ("signal", "key", "metric", "variable", "measurement", "parameter", "point")
_VALUES = ("value", "reading", "state")
_UNITS = ("unit", "units")
_ROLES = frozenset((*_TIMES, *_ZONES, *_DEVICES, *_LABELS, *_KEYS, *_VALUES, *_UNITS))


def is_history_column(key: str) -> bool:
    return key.removesuffix("_utc") in _ROLES or signal_named(key)[0] is not None


def layout_of(sheet: Sheet, default_zone: str) -> "Layout":
    columns = set(sheet.columns)
    if {"entity_id", "state", "last_changed"} <= columns:
        return HomeAssistant(sheet, default_zone)
    if {"date", "time", "system_setting"} <= columns:
        return Ecobee(sheet, default_zone)
    return Layout(sheet, default_zone)


class Layout:
    """The history table, wide or long, which is also how a ThingsBoard widget exports."""

    title = "history table"
    changes_only = False

    def __init__(self, sheet: Sheet, default_zone: str) -> None:
        self.sheet = sheet
        self.header = list(sheet.header)
        """With the columns that `rows` adds."""
        self._default_zone = default_zone
        self.time_columns = self._find_time()
        self.in_utc = any(sheet.columns[at].endswith("_utc") for at in self.time_columns)
        key, value = self._find(_KEYS), self._find(_VALUES)
        zone, device = self._find(_ZONES), self._find(_DEVICES)
        if zone is None and device is None:
            device = self._find(_LABELS)
        roles = {"zone": zone, "device": device, "unit": self._find(_UNITS)}
        if key is not None and value is not None:
            roles["key"] = key
        self._roles = {role: at for role, at in roles.items() if at is not None}
        self.name_columns = list(self._roles.values())
        """The columns that say whose values a row holds."""
        taken = {*self.time_columns, *self.name_columns}
        others = [at for at, name in enumerate(sheet.header) if name and at not in taken]
        self.value_columns = [value] if key is not None and value is not None else others
        self._zone_in_header = (zone, device) == (None, None) and not any(
            signal_named(name)[0] not in (None, Signal.OUTDOOR_TEMPERATURE) for name in self.header
        )
        self._units_row: list[str] = []

    def rows(self) -> Iterator[Row]:
        rows = self.sheet.rows()
        first = list(islice(rows, 1))
        if first and not re.search(r"\d", "".join(first[0][1]).replace("2", "")):
            self._units_row = first.pop()[1]
        return chain(first, rows)

    def time_cells(self, columns: Sequence[Sequence[str]]) -> Sequence[str]:
        if len(self.time_columns) == 1:
            return columns[self.time_columns[0]]
        return list(map(" ".join, zip(*(columns[at] for at in self.time_columns), strict=True)))

    def origin(self, names: Sequence[str], column: int) -> Origin:
        """Say what a column holds, in rows that have these cells in `name_columns`."""
        named = dict(zip(self._roles, map(clean_cell, names), strict=True))
        key = named.get("key", self.header[column])
        zone = named.get("zone", named.get("device", self._default_zone))
        signal, unit = signal_named(key)
        if self._zone_in_header and "key" not in named:
            if signal is Signal.OUTDOOR_TEMPERATURE:
                zone = ""
            elif signal is None and (split := _split_zone(key)):
                zone, signal, unit = split
        if not unit and signal in _WITH_UNITS:
            unit = named.get("unit") or "".join(self._units_row[column : column + 1])
        sole = "key" not in named and column_key(key) in _VALUES
        return Origin(named.get("device") or zone, key, zone, signal, unit, sole)

    def _find(self, keys: Sequence[str]) -> int | None:
        return next((at for key in keys if (at := self.sheet.index(key)) is not None), None)

    def _find_time(self) -> list[int]:
        day, clock = self._find(["date", "date_utc"]), self._find(["time", "time_utc"])
        whole = self._find([f"{key}{suffix}" for key in _TIMES[:-2] for suffix in ("", "_utc")])
        found = [whole] if whole is not None else [at for at in (day, clock) if at is not None]
        if not found:
            shown = ", ".join(repr(name[:30]) for name in self.header[:8])
            cause = f"a history needs a 'time' column, but the columns are {shown}"
            raise self.sheet.error(self.sheet.header_row, None, cause)
        return found

    def _append_columns(self, *names: str) -> None:
        self.value_columns += range(len(self.header), len(self.header) + len(names))
        self.header += names


_WITH_UNITS = frozenset((*Signal, None)) - {
    Signal.MODE,
    Signal.MOTION,
    Signal.OCCUPIED,
    Signal.WINDOW_OPEN,
    Signal.DOOR_OPEN,
}


def _split_zone(name: str) -> tuple[str, Signal, str] | None:
    """Part a name such as 'Office 1 temperature' or '101.occupied'."""
    for gap in re.finditer(r"[\s._:/-]+", name):
        signal, unit = signal_named(name[gap.end() :])
        if signal is not None and gap.start():
            return name[: gap.start()], signal, unit
    return None


class HomeAssistant(Layout):
    """The History panel's download: a row for each change of an entity."""

    title = "Home Assistant history"
    changes_only = True
    _ADDED = ("mode", "heat_setpoint", "cool_setpoint", "heating", "cooling")
    _READ = ("entity_id", "state", "temperature", "target_temp_low", "target_temp_high")

    def __init__(self, sheet: Sheet, default_zone: str) -> None:
        super().__init__(sheet, default_zone)
        self.time_columns = [sheet.columns.index("last_changed")]
        self.name_columns = [sheet.columns.index("entity_id")]
        self._append_columns(*self._ADDED)

    def rows(self) -> Iterator[Row]:
        columns = self.sheet.columns
        wanted = (*self._READ, "hvac_action", "current_temperature")
        found = [columns.index(key) if key in columns else None for key in wanted]
        for number, cells in self.sheet.rows():
            entity, state, target, low, high, action, current = (
                "" if at is None else cells[at].strip().lower() for at in found
            )
            added = [""] * len(self._ADDED)
            if entity.startswith("climate."):
                added = self._thermostat(state, target, low, high, action)
                if found[-1] is not None and state == "unavailable" and not current:
                    cells[found[-1]] = state
            yield number, cells + added

    def origin(self, names: Sequence[str], column: int) -> Origin:
        entity, key = clean_cell(names[0]), self.header[column]
        domain, _, name = entity.partition(".")
        if domain == "climate":
            added = signal_named(key)[0] if column >= len(self.sheet.header) else None
            is_current = column_key(key) == "current_temperature"
            return Origin(entity, key, name, Signal.TEMPERATURE if is_current else added)
        if column_key(key) != "state":
            return Origin(entity, key, name, None)
        name = re.sub(r"_(window|door)(_contact)?$", r"_\1_open", name)
        if signal_named(name)[0] is Signal.OUTDOOR_TEMPERATURE:
            return Origin(entity, key, "", Signal.OUTDOOR_TEMPERATURE, sole=True)
        split = _split_zone(name)
        if split is None or split[1] is Signal.POWER:  # the file does not say W or kW
            return Origin(entity, key, None, None, sole=True)
        return Origin(entity, key, *split, sole=True)

    @staticmethod
    def _thermostat(mode: str, target: str, low: str, high: str, action: str) -> list[str]:
        """`temperature` is the one target of whichever side the mode makes active."""
        if mode in ("unavailable", "unknown"):
            return [mode] * 5
        heat = low or (target if mode in ("heat", "auto") else "")
        cool = high or (target if mode == "cool" else "")
        running = [str(int(action in side)) if action else "" for side in _RUNNING]
        return [mode, heat or "unknown", cool or "unknown", *running]


_RUNNING = (("heating", "preheating"), ("cooling",))


class Ecobee(Layout):
    """A thermostat's runtime report, with a row for every five minutes."""

    title = "ecobee runtime report"
    _ROW_S = 300
    _SIGNALS = (
        ("system_setting", Signal.MODE),
        ("cool_set_temp", Signal.COOL_SETPOINT),
        ("heat_set_temp", Signal.HEAT_SETPOINT),
        ("current_temp", Signal.TEMPERATURE),
        ("current_humidity", Signal.HUMIDITY),
        ("outdoor_temp", Signal.OUTDOOR_TEMPERATURE),
        ("thermostat_motion", Signal.MOTION),
    )

    def __init__(self, sheet: Sheet, default_zone: str) -> None:
        super().__init__(sheet, default_zone)
        facts = {column_key(" ".join(cells[:3])): cells[3:4] for cells in sheet.preamble}
        self._name = clean_cell("".join(facts.get("thermostat_name", [])))
        self.name_columns = []
        self.value_columns = [at for at in range(len(self.header)) if at not in self.time_columns]
        self._stages = [
            [at for at, key in enumerate(sheet.columns) if re.fullmatch(stage, key)]
            for stage in (r"(heat_stage|aux_heat)_\d_sec", r"cool_stage_\d_sec")
        ]
        self._seconds = Memo(ValueReader(Signal.BATTERY, "", lambda: None).read, self._ROW_S)
        self._append_columns("heating", "cooling")

    def rows(self) -> Iterator[Row]:
        for number, cells in self.sheet.rows():
            yield number, cells + [self._share(number, cells, side) for side in self._stages]

    def origin(self, names: Sequence[str], column: int) -> Origin:
        name = self.header[column]
        key = column_key(name)
        signal = next((signal for start, signal in self._SIGNALS if key.startswith(start)), None)
        unit = key[-1] if key.endswith(("_f", "_c")) else ""
        if column >= len(self.sheet.header):
            signal, unit = signal_named(name)
        elif re.sub(r"_[fc]$", "2", self.sheet.columns[column - 1]) == key:
            signal = Signal.MOTION  # a room sensor's columns are 'Bedroom (F)' and 'Bedroom2'
        return Origin(self._name or self._default_zone, name, self._default_zone, signal, unit)

    def _share(self, row: int, cells: list[str], stages: list[int]) -> str:
        """Stages run together, so the longest is the time that any ran."""
        seconds = []
        for at in stages:
            try:
                seconds.append(self._seconds[cells[at]])
            except ValueError as error:
                raise self.sheet.error(row, self.header[at], f"{cells[at]!r} {error}") from None
        return str(max((s / self._ROW_S for s in seconds if s == s), default=""))
