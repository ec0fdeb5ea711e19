"""The download of Home Assistant's History panel: a row for each change of an entity."""

import re
from collections.abc import Iterator, Sequence

from zonecast.devices.words import UNKNOWN
from zonecast.history.catalogue import SITE, Origin, signal_named, zone_and_signal
from zonecast.history.formats.layout import Layout
from zonecast.signals import SIGNALS, Signal
from zonecast.tables import Row, Sheet, clean_cell

_THERMOSTAT = ("mode", "temperature", "heat_setpoint", "cool_setpoint", "heating", "cooling")
_ATTRIBUTES = ("current_temperature", "temperature", "target_temp_low", "target_temp_high")


class HomeAssistant(Layout):
    title = "Home Assistant history"
    sampling = "changes"

    def __init__(self, sheet: Sheet) -> None:
        self._keys = keys = sheet.columns
        times, names = [keys.index("last_changed")], [keys.index("entity_id")]
        super().__init__(sheet, times, names, added=_THERMOSTAT)

    def rows(self) -> Iterator[Row]:
        entity, blank = self.name_columns[0], [""] * len(_THERMOSTAT)
        for number, cells in self.sheet.rows():
            is_thermostat = cells[entity].lstrip().lower().startswith("climate.")
            yield number, cells + (self._thermostat(cells) if is_thermostat else blank)

    def origin(self, names: Sequence[str], column: int) -> Origin:
        entity, key = clean_cell(names[0]).lower(), self.header[column]
        domain, _, name = entity.partition(".")
        if column >= len(self._keys):
            # Home Assistant's own `temperature` is the target, so that key is not offered here.
            signal = SIGNALS[key] if domain == "climate" else None
            return Origin(entity, key.replace("temperature", ""), name, signal, optional=True)
        if domain == "climate" or self._keys[column] != "state":
            return Origin(entity, key, name, None, optional=True)
        name = re.sub(r"_(window|door)(_contact)?$", r"_\1_open", name)
        if signal_named(name)[0] is Signal.OUTDOOR_TEMPERATURE:
            return Origin(entity, key, SITE, Signal.OUTDOOR_TEMPERATURE, sole=True)
        found = zone_and_signal(name)
        if found is None or found[1] is Signal.POWER:  # the file does not say W or kW
            return Origin(entity, key, None, None, sole=True)
        return Origin(entity, key, *found, sole=True)

    def _thermostat(self, cells: list[str]) -> list[str]:
        row = {key: cell.strip().lower() for key, cell in zip(self._keys, cells, strict=True)}
        mode, action = row["state"], row.get("hvac_action", "")
        if mode in UNKNOWN:
            return [mode] * len(_THERMOSTAT)
        current, target, heat, cool = (row.get(key, "") for key in _ATTRIBUTES)
        if mode == "cool":
            cool = target or cool
        elif mode == "heat" or (mode == "auto" and not cool):  # a valve on its own schedule
            heat = target or heat
        if action == "defrosting":
            action = "idle"
        return [mode, current, heat or "unknown", cool or "unknown", action, action]
