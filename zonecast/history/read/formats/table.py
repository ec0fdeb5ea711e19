"""Any table: wide, long, or with a column for each zone."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from zonecast.config.points import Point
from zonecast.config.units import unit_named
from zonecast.history.options import ReadOptions
from zonecast.history.read.catalogue import SITE, SeriesCatalogue, SeriesOrigin
from zonecast.history.read.columns import Batch, Column
from zonecast.history.read.formats import FileLayout, count_headings
from zonecast.history.read.header import is_time_name
from zonecast.history.read.names import signal_named, zone_and_signal
from zonecast.history.read.roles import VALUE_NAMES, ColumnRoles
from zonecast.signals import ANY_MOMENT, SETBACK_KEYS, Signal
from zonecast.tables import Sheet, clean_cell, column_key

_BOOKKEEPING = ({"Trend Flags", "Status"}, {"result", "table"})
"""What Niagara and InfluxDB add to every export, so that leaving it out is no news."""
_NOT_TRUSTED = re.compile(r"\{.*\b(fault|down|stale|disabled|null)\b.*\}")
"""A Niagara station goes on logging the last value of such a point."""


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
        headings = count_headings(sample, times)
        self._headings = [sample.row(at)[1] for at in range(headings)]
        roles = ColumnRoles(sheet, sample.take(slice(headings, None)), times, options, catalogue)
        self._roles = [role for role in roles.columns if role != "value"]
        super().__init__(sheet, times, [roles.columns[role] for role in self._roles])
        self._catalogue, self._value = catalogue, roles.columns.get("value")
        self._is_value_stated = options.value_column is not None
        self._status = sheet.columns.index("status") if "status" in sheet.columns else None
        self._bookkeeping = next(
            (flags for flags in _BOOKKEEPING if flags <= {*sheet.header}), set()
        )
        self._choose_value_columns(sample)

        keys = [self.header[at] for at in self.value_columns]
        keys += roles.names_in(roles.columns["key"]) if "key" in roles.columns else []
        catalogue.expect(keys)
        zones = catalogue.zones
        self._zone = options.zone or (min(zones) if len(zones) == 1 else self.file_name)
        self._is_zone_stated = bool(options.zone)
        self._device = self.file_name if catalogue.has_device(self.file_name) else self._zone
        self._places = roles.names_in(roles.columns["device"]) if roles.device_is_place else None
        owners = ({point.zone for point in catalogue.reading(key)} - {SITE} for key in keys)
        self._has_several_zones = len({min(some) for some in owners if len(some) == 1}) > 1
        indoor = {signal_named(name)[0] for name in self.header} - {Signal.OUTDOOR_TEMPERATURE}
        self._zones_in_header = not self._roles and indoor == {None}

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
        zone = named.get("zone", named.get("device", self._zone))
        origin = SeriesOrigin(
            named.get("device") or zone,
            key,
            zone,
            signal,
            unit,
            sole,
            optional,
            None,
            " ".join(headings),
        )
        if "zone" in named or ("device" in named and not self._is_only_a_place(named["device"])):
            return origin
        return self._placed(origin._replace(device=named.get("device", self._device)))

    def completed(self, batch: Batch) -> Batch:
        if self._status is None or self._value is None:
            return batch
        if not (untrusted := batch.columns[self._status].where(_NOT_TRUSTED.search)).any():
            return batch
        columns, values = list(batch.columns), batch.columns[self._value]
        codes = np.where(untrusted, len(values.cells), values.codes)
        columns[self._value] = Column(codes, lambda: [*values.cells, "unavailable"]).take(
            slice(None)
        )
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
                and len(sample.columns[at].cells) > 1 + bool(self._headings)
            ]

    def _is_only_a_place(self, name: str) -> bool:
        """Whether a name such as a `location` or a `sensor_id` leaves the zone open."""
        if self._places is None or self._catalogue.has_device(name):
            return False
        return self._is_zone_stated or (
            self._places == [name] and not self._catalogue.knows(name, name)
        )

    def _placed(self, origin: SeriesOrigin) -> SeriesOrigin:
        """Find the zone of values whose rows name none: by the points list, else by their name."""
        origin = origin._replace(zone=self._zone, claimants=self._claimants(origin.key))
        if origin.claimants or self._catalogue.has_device(origin.device):
            return origin
        if self._catalogue.has_device(origin.key):
            return origin._replace(device=origin.key, sole=True)
        if self._zones_in_header and origin.signal is Signal.OUTDOOR_TEMPERATURE:
            return origin._replace(device=SITE, zone=SITE)
        if self._zones_in_header and (found := zone_and_signal(origin.key)):
            zone, signal, unit = found
            unit = unit or (origin.unit if signal not in (*ANY_MOMENT, Signal.MODE) else "")
            return origin._replace(device=zone, zone=zone, signal=signal, unit=unit)
        return origin

    def _claimants(self, key: str) -> tuple[Point, ...]:
        """A key that several zones have is one zone's, unless the file is plainly of several."""
        rows, zone = self._catalogue.reading(key), self._catalogue.zone_named(self._zone)
        if zone or self._is_zone_stated:
            rows = [point for point in rows if point.zone == zone] or [
                point for point in rows if point.zone == SITE
            ]
        own = tuple(point for point in rows if not point.history_device)
        if not own:  # one device's export may not name the device
            return tuple(rows) if len({point.history_device for point in rows}) == 1 else ()
        return own if self._has_several_zones or len({point.zone for point in own}) == 1 else ()
