"""An ecobee thermostat's runtime report: a row for every five minutes."""

import re
from collections.abc import Sequence

import numpy as np

from zonecast.history.read.catalogue import SeriesCatalogue, SeriesOrigin
from zonecast.history.read.cells import BLANK, CellMeaning, ValueReader
from zonecast.history.read.columns import Batch, Column
from zonecast.history.read.formats import FileLayout
from zonecast.history.read.names import file_name
from zonecast.signals import SIGNALS, Signal
from zonecast.tables import Sheet, clean_cell, column_key

_ROW_S = 300
_SIGNALS = {
    "system_setting": Signal.MODE,
    "cool_set_temp": Signal.COOL_SETPOINT,
    "heat_set_temp": Signal.HEAT_SETPOINT,
    "current_temp": Signal.TEMPERATURE,
    "current_humidity_rh": Signal.HUMIDITY,
    "outdoor_temp": Signal.OUTDOOR_TEMPERATURE,
    "thermostat_motion": Signal.MOTION,
}
_STAGES = {"heating": r"(heat_stage|aux_heat)_\d_sec", "cooling": r"cool_stage_\d_sec"}
_SCALE = re.compile(r"_([fc])$")


class EcobeeLayout(FileLayout):
    """The columns of an ecobee report, with heating and cooling worked out from its stages."""

    title = "ecobee runtime report"

    def __init__(
        self, sheet: Sheet, times: Sequence[int], zone: str | None, catalogue: SeriesCatalogue
    ) -> None:
        self._catalogue = catalogue
        self._keys = keys = sheet.columns
        super().__init__(sheet, times, [], added=list(_STAGES))
        facts = {column_key(" ".join(cells[:3])): "".join(cells[3:4]) for cells in sheet.preamble}
        self._name = clean_cell(facts.get("thermostat_name", "")) or file_name(sheet.path)
        self._zone = zone or self._name
        # A room sensor's columns are 'Bedroom (F)' and 'Bedroom2'.
        self._motion_keys = {_SCALE.sub("2", key) for key in keys if _SCALE.search(key)}
        self._stages = [
            [at for at, key in enumerate(keys) if re.fullmatch(stage, key)]
            for stage in _STAGES.values()
        ]

    def completed(self, batch: Batch) -> Batch:
        shares = [self._shares(batch, side) for side in self._stages]
        return Batch(batch.numbers, [*batch.columns, *shares])

    def origin(self, names: Sequence[str], column: int) -> SeriesOrigin:
        name = self.header[column]
        key = column_key(name)
        signal = _SIGNALS.get(_SCALE.sub("", key))
        if column >= len(self._keys):
            signal = SIGNALS[key]
        elif key in self._motion_keys:
            signal = Signal.MOTION
        unit = "".join(_SCALE.findall(key))
        is_room = signal is None and bool(unit) and key != f"thermostat_temperature_{unit}"
        origin = SeriesOrigin(self._name, name, self._zone, signal, unit, optional=not is_room)
        if is_room or key in self._motion_keys:
            # A room sensor's name is its own, so its rows need not name the thermostat.
            rows = tuple(p for p in self._catalogue.reading(name) if not p.history_device)
            if len({point.zone for point in rows}) == 1:
                return origin._replace(claimants=rows)
        return origin

    def _shares(self, batch: Batch, stages: list[int]) -> Column[str]:
        """Stages run together, so the longest is the time that any ran."""
        reader, longest = ValueReader(CellMeaning(None)), np.full(len(batch), BLANK)
        for at in stages:
            seconds = self.parsed(batch.numbers, at, batch.columns[at], reader.read, np.float64)
            longest = np.fmax(longest, seconds[batch.columns[at].codes])
        return Column.of(np.where(np.isnan(longest), "", (longest / _ROW_S).astype(str)).tolist())
