"""Any table: wide, long, or with a column for each zone."""

from collections import Counter
from collections.abc import Sequence

from zonecast.config.units import unit_named
from zonecast.history.options import ReadOptions
from zonecast.history.read.catalogue import SeriesCatalogue, SeriesOrigin
from zonecast.history.read.cells import NOT_TRUSTED
from zonecast.history.read.columns import Batch
from zonecast.history.read.formats import FileLayout, heading_rows
from zonecast.history.read.header import is_time_name
from zonecast.history.read.names import signal_named
from zonecast.history.read.placing import ZonePlacer
from zonecast.history.read.roles import VALUE_NAMES, ColumnRoles
from zonecast.signals import ANY_MOMENT, SETBACK_KEYS, Signal
from zonecast.tables import Sheet, clean_cell, column_key

_BOOKKEEPING = ({"Trend Flags", "Status"}, {"result", "table"})
"""What Niagara and InfluxDB add to every export, so that leaving it out is no news."""


class TableLayout(FileLayout):
    """The columns of a wide or long table."""

    title = "history table"

    def __init__(
        self,
        sheet: Sheet,
        times: Sequence[int],
        sample: Batch,
        options: ReadOptions,
        catalogue: SeriesCatalogue,
    ) -> None:
        self._headings = [cells for _, cells in heading_rows(sample, times)]
        body = sample.take(slice(len(self._headings), None))
        roles = ColumnRoles(sheet, body, times, options, catalogue)
        self._roles = [role for role in roles.columns if role != "value"]
        super().__init__(sheet, times, [roles.columns[role] for role in self._roles])
        self._catalogue, self._value = catalogue, roles.columns.get("value")
        self._is_value_stated = options.value_column is not None
        self._status = sheet.columns.index("status") if "status" in sheet.columns else None
        self._bookkeeping = {n for names in _BOOKKEEPING if names <= {*sheet.header} for n in names}
        self._choose_value_columns(sample)

        columns = [self.header[at] for at in self.value_columns]
        keys = roles.names_in(roles.columns["key"]) if "key" in roles.columns else []
        catalogue.expect(columns, keys)
        self._placer = ZonePlacer(catalogue, options.zone, sheet.path, [*columns, *keys])
        indoor = {signal_named(name)[0] for name in self.header} - {Signal.OUTDOOR_TEMPERATURE}
        self._placer.zones_in_header = not self._roles and indoor == {None}
        if "device" in self._roles and "zone" not in self._roles:
            naming = [roles.columns[role] for role in ("device", "key") if role in self._roles]
            rows = body.zipped(naming).cells
            pairs = [(clean_cell(row[0]), clean_cell(row[-1]) if row[1:] else None) for row in rows]
            self._placer.meet_devices(pairs, roles.device_is_place)

    def origin(self, names: Sequence[str], column: int) -> SeriesOrigin:
        named = dict(zip(self._roles, map(clean_cell, names), strict=True))
        is_value = column == self._value
        key = named["key"] if is_value and "key" in named else self.header[column]
        signal, unit = signal_named(key)
        is_stated = is_value and self._is_value_stated and "key" not in named and signal is None
        if sole := is_stated or column_key(key) in VALUE_NAMES:
            signal, unit = signal_named(named.get("device", ""))
        headings = [cells[column] for cells in self._headings]
        if not unit and signal not in (*ANY_MOMENT, Signal.MODE):
            # A row below the header may hold anything, so there only a unit counts.
            written = (cell for cell in headings if unit_named(cell.strip("()[] ")))
            unit = (named.get("unit", "") if is_value else "") or next(written, "")
        # An export has the setbacks, and nothing is learned from them.
        optional = key in SETBACK_KEYS or is_time_name(column_key(key)) or key in self._bookkeeping
        zone = named.get("zone", named.get("device"))
        device, heading = named.get("device") or zone or "", " ".join(headings)
        origin = SeriesOrigin(device, key, zone, signal, unit, sole, optional, heading=heading)
        return origin if "zone" in named else self._placer.place(origin)

    def completed(self, batch: Batch) -> Batch:
        if self._status is None:
            return batch
        if not (untrusted := batch.columns[self._status].where(NOT_TRUSTED.search)).any():
            return batch
        columns = list(batch.columns)
        for at in self.value_columns:
            if self.header[at] not in self._bookkeeping:
                columns[at] = columns[at].replaced(untrusted, "unavailable")
        return Batch(batch.numbers, columns)

    def _choose_value_columns(self, sample: Batch) -> None:
        counts = Counter(self.header[at] for at in self.value_columns)
        for at in range(len(self.header)):
            # Only its number can tell such a column from the others.
            if counts[name := self.header[at]] > 1 or not name:
                self.header[at] = f"{name} (column {at + 1})" if name else f"column {at + 1}"
        taken = {*self.time_columns, *self.name_columns}
        # A first column with no name numbers the rows.
        shown = (
            at
            for at, name in enumerate(self.header)
            if at or self.sheet.header[0] or self._catalogue.has_key(name)
        )
        self.value_columns = [at for at in shown if at not in taken]
        if self._value is not None and ("key" in self._roles or self._is_value_stated):
            others = [at for at in self.value_columns if at != self._value]
            mapped = [at for at in others if self._catalogue.has_key(self.header[at])]
            self.value_columns = [self._value, *mapped]
            self.other_columns = [
                self.header[at]
                for at in others
                if at not in mapped
                and self.header[at] not in self._bookkeeping
                and (
                    len(sample.columns[at].cells) > 1 + bool(self._headings)
                    or signal_named(self.header[at])[0] is not None
                )
            ]
