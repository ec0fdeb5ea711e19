"""What operators have set in ThingsBoard: zones' shared attributes, and devices' new names."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import structlog

from zonecast.config.advice import WHOLE_SITE, GroupSettings, RemoteSiteSettings, ZoneSettings
from zonecast.config.identity import Roster, ZoneListing, former_names
from zonecast.config.settings import parse
from zonecast.config.values import SettingError
from zonecast.errors import suggestion
from zonecast.files import ReservedFile
from zonecast.gateway.state.folder import ATTRIBUTES_FILE
from zonecast.gateway.supervision import supervised
from zonecast.gateway.thingsboard import wire

KEYS = tuple(key for key in ZoneSettings.model_fields if key != "calendar")
"""Only the site file may make the gateway read a file or call an address."""
GATEWAY, GATEWAY_KEYS = WHOLE_SITE, (*(key for key in KEYS if key != "control"), "groups")
"""The gateway's own device goes by no zone's name, and its attributes hold for the whole site."""
GATHER_S = 0.2
"""A connection brings every zone's attributes at once, and they are applied together."""

_RETRY_S = 60
_HOLD_VACANCIES = ("vacant", "groups")
_GROUPS_FORM = 'write it as JSON, such as {"Floor 2": {"vacant": "2027-12-24"}}'
_SITE_FILE_ONLY = "can be set in the site file only"
_Section = TypeVar("_Section", bound=ZoneSettings)

log = structlog.get_logger()


class _ZoneRecord(msgspec.Struct, omit_defaults=True):
    name: str | None = None
    """The device's name, if it was renamed."""
    attributes: dict[str, Any] = {}
    """The last valid value of each."""
    errors: dict[str, str] = {}
    carried: dict[str, Any] = {}
    """What the zone had on its former device. Each holds until it is set on this one."""
    unheard: bool = False
    """A change may have been lost, and the device has not been read since."""
    listing: ZoneListing | None = None
    site: str | None = None
    saved_at: dict[str, int] = {}
    """By group and time: when each vacancy was last declared, which names it."""

    def in_force(self) -> dict[str, Any]:
        values = self.attributes | self.carried
        return {key: value for key, value in values.items() if value is not None}

    def remarks(self) -> str:
        carried = [
            f"{key}: {'none' if value is None else msgspec.json.encode(value).decode()} is kept "
            "from this zone's former device; set it on this device to replace that"
            for key, value in self.carried.items()
        ]
        return ". ".join([*self.errors.values(), *carried])


class SharedAttributes:
    """Owns the zones' shared attributes and device names.

    They are kept on disk, so that they hold from the start, also while ThingsBoard is away.
    """

    def __init__(
        self,
        state_dir: Path,
        site_name: str,
        zones: Iterable[str],
        on_change: Callable[[dict[str, ZoneSettings]], None],
        on_error: Callable[[str, str], None],
        groups: Callable[[], Collection[str]] = tuple,
    ) -> None:
        """`on_error` takes a zone and what is wrong with its attributes, or "" once nothing is."""
        self._file = ReservedFile(state_dir / ATTRIBUTES_FILE)
        self._site_name, self._on_change, self._on_error = site_name, on_change, on_error
        self._groups = groups
        self._records = self._load(zones)
        self._names: dict[str, str] = {}
        self._zones: dict[str, str] = {}
        self._changed: set[str] = set()
        self._unsaved = self._has_unsaved_attributes = False
        self._applying: asyncio.Task[None] | None = None

    @property
    def overrides(self) -> dict[str, ZoneSettings]:
        return {zone: self._settings(zone) for zone, r in self._records.items() if r.in_force()}

    @property
    def unheard(self) -> set[str]:
        return {zone for zone, record in self._records.items() if record.unheard}

    def follow(self, roster: Roster, earlier: Roster, earlier_site: str) -> None:
        """Take up a points list. A zone that gets another device takes its attributes along.

        The earlier list and site name are for records that were stored without them.
        """
        records, stored = self._records, msgspec.json.encode(self._records)
        before = {zone: r.listing for zone, r in records.items() if r.listing} or earlier
        former, old_records = former_names(before, roster), deepcopy(records)
        vacated = {old for new, old in former.items() if new != old}
        for zone, listing in roster.items():
            record = records.setdefault(zone, _ZoneRecord())
            old = old_records.get(former[zone], _ZoneRecord()) if zone in former else _ZoneRecord()
            if (record.site or earlier_site) != self._site_name and not record.name:
                record.attributes, record.errors = {}, {}
                self._carry(record, old)
            elif former.get(zone, zone) != zone or zone in vacated:
                self._carry(record, old)
            record.listing, record.site = listing, self._site_name
        for zone in vacated - roster.keys():
            if zone in records:  # its device stays as it is, but is no longer that zone
                records[zone].listing, records[zone].carried = None, {}
        if msgspec.json.encode(records) != stored:
            self._apply_soon()

    def report_carried(self) -> None:
        for zone in self._names:
            if (record := self._records.get(zone)) and record.carried:
                self._on_error(zone, record.remarks())

    def set_zones(self, zones: Iterable[str]) -> None:
        self._names = {zone: self.name_of(zone) for zone in zones}
        self._zones = {name: zone for zone, name in self._names.items()}

    def name_of(self, zone: str) -> str:
        record = self._records.get(zone)
        renamed = record.name if record else None
        return renamed or self._names.get(zone) or wire.device_name(self._site_name, zone)

    def is_renamed(self, zone: str) -> bool:
        return zone in self._records and bool(self._records[zone].name)

    def zone_of(self, device: str) -> str | None:
        return self._zones.get(device)

    def rename(self, zone: str, name: str) -> None:
        self._records.setdefault(zone, _ZoneRecord()).name = name
        self.set_zones(list(self._names))
        self._apply_soon()

    def replace(self, zone: str, values: Mapping[str, Any]) -> None:
        """Take all of a zone's attributes. Those that are absent go back to the site file's."""
        if values or zone in self._records:
            self._take(
                zone, {key: values.get(key) for key in (*KEYS, *GATEWAY_KEYS)}, is_whole=True
            )

    def update(self, zone: str, values: Mapping[str, Any]) -> None:
        """None or "" removes an attribute. A wrong value is reported, and changes nothing."""
        self._take(zone, values, is_whole=False)

    async def flush(self) -> None:
        """Return when what has been heard is on disk, or has been refused by it."""
        if self._applying:
            await asyncio.wait([self._applying])

    def _take(self, zone: str, values: Mapping[str, Any], *, is_whole: bool) -> None:
        record = self._records.setdefault(zone, _ZoneRecord())
        before = deepcopy(record)
        for key in filter(values.__contains__, GATEWAY_KEYS if zone == GATEWAY else KEYS):
            record.errors.pop(key, None)
            value = None if values[key] == "" else values[key]
            is_new = value != record.attributes.get(key)
            if value is None:
                record.attributes.pop(key, None)
            elif is_new and (error := _error({key: value}, self._groups())):
                record.errors[key] = error
                continue
            else:
                record.attributes[key] = value
            if key in _HOLD_VACANCIES:
                _note_saved(record, before, key, is_whole=is_whole)
            # Reading what the device had before this zone came to it is nobody's decision.
            if not is_whole or (is_new and value is not None):
                record.carried.pop(key, None)
        if values.get("calendar"):
            record.errors["calendar"] = f"calendar {_SITE_FILE_ONLY}"
        elif is_whole or "calendar" in values:
            record.errors.pop("calendar", None)
        record.unheard &= not is_whole
        if record.remarks() != before.remarks():
            self._on_error(zone, record.remarks())
        has_changed = (record.in_force(), record.saved_at) != (before.in_force(), before.saved_at)
        self._has_unsaved_attributes |= has_changed
        if has_changed or record.unheard != before.unheard:
            self._changed.add(zone)
        if record != before:
            self._apply_soon()

    @staticmethod
    def _carry(record: _ZoneRecord, old: _ZoneRecord) -> None:
        """What the device already has stays, except a vacancy, which was declared for another."""
        wanted = {"vacant": None} | old.in_force()
        record.carried = {k: v for k, v in wanted.items() if v != record.attributes.get(k)}
        record.unheard |= old.unheard

    def _settings(self, zone: str) -> ZoneSettings:
        record = self._records[zone]
        settings = _parsed(
            record.in_force(), RemoteSiteSettings if zone == GATEWAY else ZoneSettings
        )
        for place, section in _sections(settings).items():
            times = (record.saved_at.get(f"{place} {each}", "") for each in section.vacant)
            section.name_vacancies(tuple(map(str, times)))
        return settings

    def _apply_soon(self) -> None:
        self._unsaved = True
        if self._applying is None or self._applying.done():
            self._applying = supervised(self._apply(), "thingsboard.attributes")

    async def _apply(self) -> None:
        while self._unsaved:
            await asyncio.sleep(GATHER_S)
            changed, self._changed, self._unsaved = self._changed, set(), False
            if changed:
                self._on_change({zone: self._settings(zone) for zone in sorted(changed)})
            is_vital, self._has_unsaved_attributes = self._has_unsaved_attributes, False
            content = msgspec.json.encode(self._records)
            if not await asyncio.to_thread(self._file.write, content, is_vital=is_vital):
                log.debug("attributes_not_saved")
                self._has_unsaved_attributes |= is_vital
                asyncio.get_running_loop().call_later(_RETRY_S, self._apply_soon)

    def _load(self, zones: Iterable[str]) -> dict[str, _ZoneRecord]:
        try:
            records = self._file.read(dict[str, _ZoneRecord]) or {}
            is_behind = self._file.is_behind()
        except (OSError, ValueError) as error:
            log.error("attributes_not_read", path=str(self._file.path), cause=str(error))
            records, is_behind = {}, True
        for record in records.values():
            record.attributes = {k: v for k, v in record.attributes.items() if not _error({k: v})}
            record.carried = {k: v for k, v in record.carried.items() if _may_carry(k, v)}
        if is_behind:
            log.warning("attributes_in_doubt", effect="zones abstain until ThingsBoard is heard")
            for zone in {*zones, *records} - {GATEWAY}:
                records.setdefault(zone, _ZoneRecord()).unheard = True
        return records


def _may_carry(key: str, value: Any) -> bool:
    return value is None or not _error({key: value})


def _note_saved(record: _ZoneRecord, before: _ZoneRecord, key: str, *, is_whole: bool) -> None:
    """Saving an attribute declares the vacancies that it adds, or all if it changes nothing.

    Adding a holiday must not bring back a vacancy that someone has ended by moving in.
    """
    value, earlier = record.attributes.get(key), before.attributes.get(key)
    now, had = _vacancies(key, value), _vacancies(key, earlier)
    for gone in had - now:
        record.saved_at.pop(gone, None)
    if not is_whole:
        latest_ms = max(int(time.time() * 1000), max(before.saved_at.values(), default=0) + 1)
        record.saved_at |= dict.fromkeys(now if value == earlier else now - had, latest_ms)


def _vacancies(key: str, value: Any) -> set[str]:
    sections = {} if value is None else _sections(_parsed({key: value}, RemoteSiteSettings))
    return {f"{place} {each}" for place, section in sections.items() for each in section.vacant}


def _sections(settings: ZoneSettings) -> dict[str, GroupSettings]:
    """The device's own, under no name, and each group's."""
    return {"": settings, **(settings.groups if isinstance(settings, RemoteSiteSettings) else {})}


def _parsed(attributes: Mapping[str, Any], kind: type[_Section]) -> _Section:
    """A dashboard's form writes JSON as text."""
    if isinstance(groups := attributes.get("groups"), str):
        try:
            attributes = {**attributes, "groups": msgspec.json.decode(groups)}
        except (ValueError, RecursionError):
            raise SettingError(("groups",), f": {_GROUPS_FORM}") from None
    return parse(kind, attributes)


def _error(attributes: Mapping[str, Any], known_groups: Collection[str] | None = None) -> str:
    try:
        groups = _parsed(attributes, RemoteSiteSettings).groups
    except SettingError as error:
        is_misshapen = error.key[0] == "groups" and "should be a section" in error.cause
        return f"groups: {_GROUPS_FORM}" if is_misshapen else str(error)
    for name, group in groups.items():
        if known_groups is not None and name not in known_groups:
            hint = suggestion(name, known_groups)
            return f"groups.{name} is not in the group column of the points list{hint}"
        if group.calendar:
            return f"groups.{name}.calendar {_SITE_FILE_ONLY}"
    return ""
