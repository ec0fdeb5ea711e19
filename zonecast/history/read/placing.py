"""Finds the zone of values in a table that has no column of zones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from zonecast.config.points import Point
from zonecast.errors import InputError
from zonecast.history.read.catalogue import SITE, SeriesCatalogue, SeriesOrigin
from zonecast.history.read.names import file_name, zone_and_signal
from zonecast.signals import ANY_MOMENT, Signal


class ZonePlacer:
    """The points list comes first, then `--zone`, the site's only zone, and any names."""

    def __init__(
        self, catalogue: SeriesCatalogue, stated: str | None, path: Path, keys: Sequence[str]
    ) -> None:
        self.zones_in_header = False
        """Columns are named like '101 temperature'."""
        self._catalogue, self._is_stated, self._path = catalogue, bool(stated), path
        zones, name = catalogue.zones, file_name(path)
        self._zone = stated or (min(zones) if len(zones) == 1 else name)
        self._device = name if catalogue.has_device(name) else self._zone
        owners = ({point.zone for point in catalogue.reading(key)} - {SITE} for key in keys)
        self._has_several_zones = len({min(some) for some in owners if len(some) == 1}) > 1
        self._are_places = False
        self._devices: set[str] = set()
        self._devices_of: dict[str, set[str]] = defaultdict(set)
        self._adopted: dict[str, str] = {}
        """By key, the unknown device that was taken to be in the zone."""

    def meet_devices(self, rows: Iterable[tuple[str, str | None]], are_places: bool) -> None:
        """Take the device, and a long table's key, of some first rows."""
        self._are_places = are_places
        for device, key in rows:
            self._devices.add(device)
            if key is not None:
                self._devices_of[key].add(device)

    def place(self, origin: SeriesOrigin) -> SeriesOrigin:
        """Its zone is its device's name so far, or None if the table names no devices."""
        catalogue = self._catalogue
        if origin.zone is None:
            origin = origin._replace(device=self._device)
        elif not self._leaves_zone_open(origin.device, origin.key):
            return origin
        origin = origin._replace(zone=self._zone, claimants=self._claimants(origin.key))
        if origin.claimants or catalogue.has_device(origin.device):
            return origin
        if catalogue.has_device(origin.key):
            return origin._replace(device=origin.key, sole=True)
        if self.zones_in_header and origin.signal is Signal.OUTDOOR_TEMPERATURE:
            return origin._replace(device=SITE, zone=SITE)
        if self.zones_in_header and (found := zone_and_signal(origin.key)):
            zone, signal, unit = found
            unit = unit or (origin.unit if signal not in (*ANY_MOMENT, Signal.MODE) else "")
            return origin._replace(device=zone, zone=zone, signal=signal, unit=unit)
        return origin

    def _leaves_zone_open(self, device: str, key: str) -> bool:
        """An unknown device says nothing of the zone, if it alone has a key that is wanted."""
        if self._are_places and self._is_stated:
            return not self._catalogue.has_device(device)
        if self._adopted.get(key, device).casefold() != device.casefold():
            raise InputError(
                f"{self._path}: both {self._adopted[key]!r} and {device!r} have {key!r}; say whose "
                "values each zone takes, with a history_device in the points list"
            )
        if self._catalogue.knows(device, device):
            return False
        is_wanted = any(not point.history_device for point in self._claimants(key))
        is_only_place = self._are_places and self._devices == {device}
        if is_only_place or (is_wanted and self._devices_of.get(key, self._devices) == {device}):
            self._adopted[key] = device
        return key in self._adopted

    def _claimants(self, key: str) -> tuple[Point, ...]:
        """A key that several zones have is one zone's, unless the file is plainly of several."""
        rows, zone = self._catalogue.reading(key), self._catalogue.zone_named(self._zone)
        if zone or self._is_stated:
            rows = [p for p in rows if p.zone == zone] or [p for p in rows if p.zone == SITE]
        own = tuple(point for point in rows if not point.history_device)
        if not own:  # one device's export may not name the device
            return tuple(rows) if len({point.history_device for point in rows}) == 1 else ()
        return own if self._has_several_zones or len({point.zone for point in own}) == 1 else ()
