"""The download of Home Assistant's History panel: a row for each change of an entity."""

import re
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from zonecast.config.words import STATES, UNKNOWN
from zonecast.history.read.catalogue import SITE, SeriesCatalogue, SeriesOrigin
from zonecast.history.read.columns import Batch, Column
from zonecast.history.read.formats import FileLayout
from zonecast.history.read.names import signal_named, zone_and_signal
from zonecast.signals import TEMPERATURES, Signal
from zonecast.tables import Sheet, clean_cell, column_key

# What is worked out for a thermostat, and the columns that it comes from.
_THERMOSTAT = {
    Signal.MODE: "state",
    Signal.TEMPERATURE: "current_temperature",
    Signal.HEAT_SETPOINT: "temperature or target_temp_low",
    Signal.COOL_SETPOINT: "temperature or target_temp_high",
    Signal.HEATING: "hvac_action",
    Signal.COOLING: "hvac_action",
}
# Not power, which may be W or kW, nor a mode or a battery, which may be a washer's or a phone's.
_TOLD_BY_NAME = {
    "sensor": (*TEMPERATURES, Signal.HUMIDITY, Signal.CO2),
    "binary_sensor": STATES,
}
_ATTRIBUTES = ("current_temperature", "temperature", "target_temp_low", "target_temp_high")


class HomeAssistantLayout(FileLayout):
    """The columns of Home Assistant's download, with a thermostat's signals worked out."""

    title = "Home Assistant history"
    sampling = "changes"

    def __init__(self, sheet: Sheet, times: Sequence[int], catalogue: SeriesCatalogue) -> None:
        self._catalogue = catalogue
        self._keys = keys = sheet.columns
        super().__init__(sheet, times, [keys.index("entity_id")], added=list(_THERMOSTAT.values()))
        used = ("state", "hvac_action", *_ATTRIBUTES)
        self._used = {key: keys.index(key) for key in used if key in keys}

    def completed(self, batch: Batch) -> Batch:
        entities = batch.columns[self.name_columns[0]]
        is_thermostat = entities.where(lambda cell: cell.lstrip().lower().startswith("climate."))
        rows = batch.take(is_thermostat).zipped(list(self._used.values())).map(self._thermostat)
        codes = np.zeros(len(batch), np.int64)
        codes[is_thermostat] = rows.codes + 1
        worked_out = Column(codes, lambda: [("",) * len(_THERMOSTAT), *rows.cells])
        added = [worked_out.map(itemgetter(at)) for at in range(len(_THERMOSTAT))]
        return Batch(batch.numbers, [*batch.columns, *added])

    def origin(self, names: Sequence[str], column: int) -> SeriesOrigin:
        entity, key = clean_cell(names[0]).lower(), self.header[column]
        domain, _, name = entity.partition(".")
        if column >= len(self._keys):
            signal = list(_THERMOSTAT)[column - len(self._keys)]
            # Its own key `temperature` is the target, which the column of that name gives.
            key = "" if signal is Signal.TEMPERATURE else signal.key
            origin = SeriesOrigin(
                entity, key, name, signal if domain == "climate" else None, optional=True
            )
            owners = {point.zone for point in self._catalogue.of_device(origin)}
            is_elsewhere = owners and self._catalogue.zone_named(name) not in owners
            return origin._replace(zone=None) if is_elsewhere else origin
        if domain == "climate" or self._keys[column] != "state":
            return SeriesOrigin(entity, key, name, None, optional=True)
        name = re.sub(r"_(window|door)(_contact)?$", r"_\1_open", name)
        if signal_named(name)[0] is Signal.OUTDOOR_TEMPERATURE:
            return SeriesOrigin(entity, key, SITE, Signal.OUTDOOR_TEMPERATURE, sole=True)
        found = zone_and_signal(name)
        if found is None or found[1] not in _TOLD_BY_NAME.get(domain, ()):
            return SeriesOrigin(entity, key, None, None, sole=True)
        return SeriesOrigin(entity, key, *found, sole=True)

    def _thermostat(self, cells: tuple[str, ...]) -> tuple[str, ...]:
        row = {key: cell.strip().lower() for key, cell in zip(self._used, cells, strict=True)}
        mode, action = column_key(row["state"]), row.get("hvac_action", "")
        if mode in UNKNOWN:
            return (mode,) * len(_THERMOSTAT)
        current, target, heat, cool = (row.get(key, "") for key in _ATTRIBUTES)
        if mode == "cool":
            cool = target or cool
        elif mode == "heat" or (mode == "auto" and not cool):  # a valve on its own schedule
            heat = target or heat
        if action == "defrosting":
            action = "idle"
        return (row["state"], current, heat or "unknown", cool or "unknown", action, action)
