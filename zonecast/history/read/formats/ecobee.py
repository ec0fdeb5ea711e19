"""An ecobee thermostat's runtime report: a row for every five minutes."""

import re
from collections.abc import Iterator, Sequence
from math import isnan

from zonecast.history.read.catalogue import SeriesOrigin
from zonecast.history.read.cells import BoundedCache, ValueReader
from zonecast.history.read.formats import FileLayout
from zonecast.signals import SIGNALS, Signal
from zonecast.tables import Row, Sheet, clean_cell, column_key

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

    def __init__(self, sheet: Sheet, zone: str | None) -> None:
        self._keys = keys = sheet.columns
        super().__init__(sheet, [keys.index("date"), keys.index("time")], [], added=list(_STAGES))
        facts = {column_key(" ".join(cells[:3])): "".join(cells[3:4]) for cells in sheet.preamble}
        self._name = clean_cell(facts.get("thermostat_name", "")) or self.file_name
        self._zone = zone or self._name
        # A room sensor's columns are 'Bedroom (F)' and 'Bedroom2'.
        self._motion_keys = {_SCALE.sub("2", key) for key in keys if _SCALE.search(key)}
        self._stages = [
            [at for at, key in enumerate(keys) if re.fullmatch(stage, key)]
            for stage in _STAGES.values()
        ]
        self._seconds = BoundedCache(ValueReader(None, "", lambda: None).read, _ROW_S)

    def rows(self) -> Iterator[Row]:
        for number, cells in super().rows():
            yield number, cells + [self._share(number, cells, side) for side in self._stages]

    def origin(self, names: Sequence[str], column: int) -> SeriesOrigin:
        name = self.header[column]
        key = column_key(name)
        signal = _SIGNALS.get(_SCALE.sub("", key))
        if column >= len(self._keys):
            signal = SIGNALS[key]
        elif key in self._motion_keys:
            signal = Signal.MOTION
        unit = "".join(_SCALE.findall(key))
        return SeriesOrigin(self._name, name, self._zone, signal, unit, optional=True)

    def _share(self, row: int, cells: list[str], stages: list[int]) -> str:
        """Stages run together, so the longest is the time that any ran."""
        seconds = []
        for at in stages:
            try:
                seconds.append(self._seconds[cells[at]])
            except ValueError as error:
                if cells[at] != self.header[at]:  # the header of a report appended
                    raise self.sheet.error(row, self.header[at], f"{cells[at]!r} {error}") from None
        return str(max((s / _ROW_S for s in seconds if not isnan(s)), default=""))
