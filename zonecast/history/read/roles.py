"""Finds the columns that say whose value a row holds, as stated or by what they hold."""

import re
from collections.abc import Callable, Collection
from itertools import chain
from typing import Literal

import numpy as np

from zonecast.config.units import unit_named
from zonecast.config.words import folded
from zonecast.devices.usable import says_no_reading
from zonecast.history.options import ReadOptions
from zonecast.history.read.catalogue import SeriesCatalogue
from zonecast.history.read.cells import STATE_WORDS
from zonecast.history.read.columns import Batch
from zonecast.history.read.header import shown_columns, stated_column
from zonecast.history.read.names import signal_named
from zonecast.history.read.times import time_kind
from zonecast.tables import Sheet, clean_cell

Role = Literal["zone", "device", "key", "value", "unit"]

VALUE_NAMES = ("value", "reading", "state")
_NAMES: dict[Role, tuple[str, ...]] = {
    "zone": ("zone", "zone_name", "zone_id", "room", "room_name"),
    "device": (
        *("entity_name", "entity_id", "entity"),
        *("device", "device_name", "device_id", "sensor"),
    ),
    "key": ("signal", "key", "metric", "variable", "field", "measurement", "parameter"),
    "value": VALUE_NAMES,
    "unit": ("unit", "units", "uom", "unit_of_measurement"),
}
_LABELS = ("name", "entity_label", "label")
"""These name the device where nothing else names it or the zone."""
_PLACES = ("room_id", "location", "sensor_id", "sensor_name")
"""Like `_LABELS`, but the table of one room often has such a column too."""
ROLE_NAMES = frozenset(chain(_LABELS, _PLACES, *_NAMES.values()))
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?(\s?(°[CF]?|%|ppm|k?W))?", re.IGNORECASE)
_NUMBERED = re.compile(r"(^|_)(id|node|(node|mote|sensor|device|room)_?(id|no|nr|number))$")
"""The name of a column whose numbers are names."""
_CELLS_JUDGED = 50_000


class ColumnRoles:
    """Which columns of a table hold its zone, device, key, value and unit, judged on a sample."""

    def __init__(
        self,
        sheet: Sheet,
        sample: Batch,
        times: Collection[int],
        options: ReadOptions,
        catalogue: SeriesCatalogue,
    ) -> None:
        self._sheet, self._sample, self._times = sheet, sample, list(times)
        self._catalogue, self._keys = catalogue, sheet.columns
        self._names: dict[int, list[str]] = {}
        stated: dict[Role, str | None] = {
            "zone": options.zone_column,
            "key": options.key_column,
            "value": options.value_column,
        }
        self.columns: dict[Role, int] = {}
        for role, name in stated.items():
            if name is not None:
                self._state(role, name)
        self.device_is_place = False
        """The device's column is one of `_PLACES`, and no more than its name speaks for it."""
        self._find_key_and_value()
        self._find_zone_and_device(bool(options.zone))
        if "value" in self.columns:
            self._take("unit", self._named(_NAMES["unit"]))
            self._take("unit", self._holding(_is_scale, self._free()))
        if not options.zone and not self.columns.keys() & {"zone", "device"}:
            self._refuse_mixed_rows()

    def names_in(self, at: int) -> list[str]:
        """A column's distinct cells, as far as they say anything."""
        if at not in self._names:
            most, heading = max(_CELLS_JUDGED // len(self._keys), 10), self._sheet.header[at]
            cells = map(clean_cell, self._sample.columns[at].cells[:most])
            self._names[at] = [c for c in cells if c != heading and not says_no_reading(c)]
        return self._names[at]

    def _state(self, role: Role, name: str) -> None:
        at = stated_column(self._sheet, name, f"--{role}-column")
        if at in (*self._times, *self.columns.values()):
            other = next((r for r, taken in self.columns.items() if taken == at), "time")
            cause = f"it cannot be both --{role}-column and --{other}-column"
            raise self._sheet.error(self._sheet.header_row, self._sheet.header[at], cause)
        self.columns[role] = at

    def _find_key_and_value(self) -> None:
        catalogue, is_stated = self._catalogue, "key" in self.columns
        if "value" not in self.columns:
            self._take("value", self._named(VALUE_NAMES, mapped_too=True))
        # In a wide table, a column of states may hold words such as 'heating' or 'motion'.
        value = self.columns.get("value")
        is_wide = any(self._is_signal(at) for at in range(len(self._keys)) if at != value)
        keyed = [at for at in self._free() if not (is_wide and self._holds_states(at))]
        self._take("key", self._holding(catalogue.has_key, keyed))
        if "value" not in self.columns and "key" in self.columns:
            self._take_the_numbers(is_stated)
        if "value" not in self.columns:
            return
        is_mapped = catalogue.has_key(self._sheet.header[self.columns["value"]])
        named = [at for name in _NAMES["key"] for at in self._named([name])]
        unnamed = [at for at in self._free() if self._keys[at] not in ROLE_NAMES and not is_wide]
        self._take("key", self._holding(_is_signal_name, named + unnamed))
        if not is_mapped:
            self._take("key", named or self._parting_rows(unnamed))

    def _take_the_numbers(self, is_stated: bool) -> None:
        """With a key's column and no name for the value's, that is the only one of numbers."""
        numeric = [at for at in self._free() if any(map(_NUMBER.fullmatch, self.names_in(at)))]
        numeric = [at for at in numeric if self._keys[at] not in ROLE_NAMES]
        if len(numeric) == 1:
            self._take("value", numeric)
        elif is_stated or not any(self._is_signal(at) for at in range(len(self._keys))):
            key = self._sheet.header[self.columns["key"]]
            cause = f"{key!r} holds keys, but where are their values? Pass --value-column"
            cause = f"{cause} ({shown_columns(self._sheet)})"
            raise self._sheet.error(self._sheet.header_row, None, cause)
        else:
            del self.columns["key"]

    def _find_zone_and_device(self, is_zone_stated: bool) -> None:
        catalogue = self._catalogue
        self._take("zone", self._named(_NAMES["zone"]))
        devices = self._named(_NAMES["device"])
        others = [at for at in self._free() if at not in devices and not self._is_signal(at)]
        if "zone" not in self.columns or not self._holding(
            catalogue.has_device, [self.columns["zone"]]
        ):
            self._take("device", self._holding(catalogue.has_device, devices + others))
        device = [self.columns["device"]] if "device" in self.columns else devices[:1]
        if not (is_zone_stated or self._holding(catalogue.has_zone, device)):
            # A thermostat's programme may be 'Home', as a zone may.
            others = [at for at in others if at in self._free() and not self._holds_states(at)]
            self._take("zone", self._holding(catalogue.has_zone, others))
        self._take("device", self._named(_NAMES["device"]))
        if "zone" not in self.columns:
            self._take("device", self._named(_LABELS))
            if "device" not in self.columns and (places := self._named(_PLACES)):
                self._take("device", places)
                self.device_is_place = True
        else:
            labels = _LABELS if "key" in self.columns else ()
            self._take("device", self._named(("sensor_id", "sensor_name", *labels)))

    def _refuse_mixed_rows(self) -> None:
        """Several rooms' rows would be taken for one room's, if their times happen to differ."""
        unit = [at for at in self._free() if "unit" in self._keys[at]]
        others = [at for at in self._free() if not self._is_signal(at) and at not in unit]
        for at in self._parting_rows(others)[:1]:
            name = self._sheet.header[at] or str(at + 1)
            names = " and ".join(map(repr, self.names_in(at)[:2]))
            cause = (
                f"its rows take turns between names such as {names}; pass --zone-column {name!r} "
                "if these are rooms or devices, --key-column if they say what was measured, "
                "or --zone NAME if all rows are one zone's"
            )
            raise self._sheet.error(self._sheet.header_row, name, cause)

    def _parting_rows(self, columns: list[int]) -> list[int]:
        """Those columns of names that change from row to row of one key, as no status does."""
        worded = [at for at in columns if self._holds_names(at)]
        if not worded:
            return []
        # Text sorts as time does within a day, which is enough to bring sensors' rows together.
        times = self._sample.zipped(self._times)
        ranks = np.argsort(sorted(range(len(times.cells)), key=times.cells.__getitem__))
        keys = self._sample.zipped([self.columns["key"]] if "key" in self.columns else [])
        order = np.lexsort((ranks[times.codes], keys.codes))
        return [
            at
            for at in worded
            if np.count_nonzero(np.diff(self._sample.columns[at].codes[order])) > len(order) / 3
        ]

    def _holds_names(self, at: int) -> bool:
        names = self.names_in(at)
        column = self._sample.columns[at]
        if len(names) < 2 or len(column.cells) > len(self._sample) / 3:
            return False
        seeks_key = "value" in self.columns and "key" not in self.columns
        if _NUMBERED.search(self._keys[at]) and not seeks_key:
            return len(names) ** 2 <= len(self._sample)  # unlike a record's number, they recur
        if any(_NUMBER.fullmatch(n) or folded(n) in STATE_WORDS or time_kind(n) for n in names):
            return False
        return bool(column.where(says_no_reading).mean() <= 0.1)

    def _holds_states(self, at: int) -> bool:
        names = self.names_in(at)
        return 2 * sum(folded(name) in STATE_WORDS for name in names) > len(names)

    def _holding(self, is_known: Callable[[str], bool], columns: list[int]) -> list[int]:
        """Those columns that hold known names, the one with most first.

        A number may be a name by chance, as room 21 is among temperatures.
        """
        counts = {}
        for at in columns:
            names = self.names_in(at)
            known = list(filter(is_known, names))
            if 2 * len(known) > len(names) or not all(map(_NUMBER.fullmatch, known)):
                counts[at] = len(known)
        return sorted(counts, key=lambda at: -counts[at])

    def _is_signal(self, at: int) -> bool:
        name = self._sheet.header[at]
        return self._catalogue.has_key(name) or _is_signal_name(name)

    def _free(self, mapped_too: bool = False) -> list[int]:
        """The columns with no role yet. One that the points list reads gets none."""
        taken, has_key = {*self._times, *self.columns.values()}, self._catalogue.has_key
        names = enumerate(self._sheet.header)
        return [at for at, name in names if at not in taken and (mapped_too or not has_key(name))]

    def _named(self, names: Collection[str], mapped_too: bool = False) -> list[int]:
        free = self._free(mapped_too)
        for name in names:
            found = [at for at in free if self._keys[at] == name]
            if len(found) > 1:
                fix = "name the ones to read by number, with --zone-column, --key-column and so on"
                cause = f"two columns are named {name!r}; rename one, or {fix}"
                raise self._sheet.error(self._sheet.header_row, None, cause)
            if found:
                return found
        return []

    def _take(self, role: Role, candidates: list[int]) -> None:
        if candidates:
            self.columns.setdefault(role, candidates[0])


def _is_scale(cell: str) -> bool:
    """Such as °F. A letter alone may be a wing or a grade."""
    return len(cell) > 1 and unit_named(cell) in ("C", "F")


def _is_signal_name(name: str) -> bool:
    return signal_named(name)[0] is not None
