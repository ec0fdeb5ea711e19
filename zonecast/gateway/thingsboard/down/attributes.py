"""What operators have set in ThingsBoard: zones' shared attributes, and devices' new names."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import structlog

from zonecast.config.model import ZoneSettings
from zonecast.config.settings import parse
from zonecast.config.values import SettingError
from zonecast.files import write_durably
from zonecast.gateway.thingsboard import wire

ATTRIBUTES_FILE = "thingsboard.json"
KEYS = tuple(ZoneSettings.model_fields)
GATHER_S = 0.2
"""A connection brings every zone's attributes at once, and they are applied together."""

_RETRY_S = 60

log = structlog.get_logger()


class _ZoneRecord(msgspec.Struct, omit_defaults=True):
    name: str | None = None
    """The device's name, if it was renamed."""
    attributes: dict[str, Any] = {}
    """The last valid value of each."""
    errors: dict[str, str] = {}


class SharedAttributes:
    """Owns the zones' shared attributes and device names.

    They are kept on disk, so that they hold from the start, also while ThingsBoard is away.
    """

    def __init__(
        self,
        state_dir: Path,
        site_name: str,
        on_change: Callable[[dict[str, ZoneSettings]], None],
        on_error: Callable[[str, str], None],
    ) -> None:
        """`on_error` takes a zone and what is wrong with its attributes, or "" once nothing is."""
        self._path = state_dir / ATTRIBUTES_FILE
        self._site_name, self._on_change, self._on_error = site_name, on_change, on_error
        self._records = self._load()
        self._names: dict[str, str] = {}
        self._zones: dict[str, str] = {}
        self._changed: set[str] = set()
        self._unsaved = False
        self._applying: asyncio.Task[None] | None = None

    @property
    def overrides(self) -> dict[str, ZoneSettings]:
        return {zone: self._settings(zone) for zone, r in self._records.items() if r.attributes}

    def set_zones(self, zones: Iterable[str]) -> None:
        self._names = {zone: self.name_of(zone) for zone in zones}
        self._zones = {name: zone for zone, name in self._names.items()}

    def name_of(self, zone: str) -> str:
        record = self._records.get(zone)
        renamed = record.name if record else None
        return renamed or self._names.get(zone) or wire.device_name(self._site_name, zone)

    def zone_of(self, device: str) -> str | None:
        return self._zones.get(device)

    def rename(self, zone: str, name: str) -> None:
        self._records.setdefault(zone, _ZoneRecord()).name = name
        self.set_zones(list(self._names))
        self._apply_soon()

    def replace(self, zone: str, values: Mapping[str, Any]) -> None:
        """Take all of a zone's attributes. Those that are absent go back to the site file's."""
        if values or zone in self._records:
            self.update(zone, {key: values.get(key) for key in KEYS})

    def update(self, zone: str, values: Mapping[str, Any]) -> None:
        """None or "" removes an attribute. A wrong value is reported, and changes nothing."""
        record = self._records.setdefault(zone, _ZoneRecord())
        attributes, errors = dict(record.attributes), dict(record.errors)
        for key in filter(values.__contains__, KEYS):
            errors.pop(key, None)
            if (value := values[key]) in (None, ""):
                attributes.pop(key, None)
            elif value != attributes.get(key) and (error := _error({key: value})):
                errors[key] = error
            else:
                attributes[key] = value
        if errors != record.errors:
            record.errors = errors
            self._on_error(zone, ". ".join(errors.values()))
            self._apply_soon()
        if attributes != record.attributes:
            record.attributes = attributes
            self._changed.add(zone)
            self._apply_soon()

    def _settings(self, zone: str) -> ZoneSettings:
        return parse(ZoneSettings, self._records[zone].attributes)

    def _apply_soon(self) -> None:
        self._unsaved = True
        if self._applying is None or self._applying.done():
            self._applying = asyncio.create_task(self._apply(), name="thingsboard.attributes")

    async def _apply(self) -> None:
        while self._unsaved:
            await asyncio.sleep(GATHER_S)
            changed, self._changed, self._unsaved = self._changed, set(), False
            if changed:
                self._on_change({zone: self._settings(zone) for zone in sorted(changed)})
            try:
                await asyncio.to_thread(
                    write_durably, self._path, msgspec.json.encode(self._records)
                )
            except OSError as error:
                log.debug("attributes_not_saved", cause=str(error))
                asyncio.get_running_loop().call_later(_RETRY_S, self._apply_soon)

    def _load(self) -> dict[str, _ZoneRecord]:
        try:
            records = msgspec.json.decode(self._path.read_bytes(), type=dict[str, _ZoneRecord])
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            log.error("attributes_not_read", path=str(self._path), cause=str(error))
            return {}
        for record in records.values():
            record.attributes = {k: v for k, v in record.attributes.items() if not _error({k: v})}
        return records


def _error(attributes: Mapping[str, Any]) -> str:
    try:
        parse(ZoneSettings, attributes)
    except SettingError as error:
        return str(error)
    return ""
