"""Adds found devices to a points list, and leaves the operator's rows as they are."""

import codecs
import csv
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from zonecast.config.points import (
    ANY_SIGNAL,
    COLUMNS,
    CONTROL_CHARACTERS,
    DIALECTS,
    MAX_TOPIC_CHARACTERS,
    Point,
    groups_of,
    read_points,
)
from zonecast.devices.discovery.found import FoundDevice, one_line
from zonecast.devices.router import Router
from zonecast.errors import InputError
from zonecast.files import replacing
from zonecast.readings import MAIN_LINK
from zonecast.signals import Signal
from zonecast.tables import clean_cell, column_key, escape_cell, open_table

_HEADER = ("zone", "signal", "topic", "field", "unit", "dialect", "link", "name")
_COLUMNS = (*_HEADER, "group")
"""One that is not in the header is added when a row needs it."""


@dataclass
class PointAdditions:
    """The rows that discovery adds to a points list, and the devices that it leaves out."""

    points: list[Point] = field(default_factory=list)
    listed: int = 0
    """Devices that the list already has."""
    removed: int = 0
    """Devices that an earlier run added, and the operator took out."""
    unwritable: list[str] = field(default_factory=list)


def add_devices(path: Path, devices: Sequence[FoundDevice], restore: bool) -> PointAdditions:
    """`restore` also adds the devices that the operator has removed."""
    exists = path.exists() and path.stat().st_size > 0
    offered_file = path.with_name(f".{path.name}.discovered")
    offered = (
        set(offered_file.read_text("utf-8").split("\n"))
        if exists and offered_file.exists()
        else set()
    )
    places = _Places(devices)
    additions = _additions(devices, places, _points(path) if exists else (), offered, restore)
    if additions.points:
        _write(path, exists, list(_rows(additions.points)))
        offered |= {places.key(point) for point in additions.points}
        offered |= {places.signal_key(point) for point in additions.points}
        offered_file.write_text("\n".join(sorted(offered)), "utf-8")
    return additions


class _Places:
    """Tells which device a row is about or, where one serves several rooms, which of those."""

    def __init__(self, devices: Sequence[FoundDevice]) -> None:
        self._later_rooms: dict[tuple[str, str, str], str] = {}
        # The first room goes by the device's own key, which a row with no endpoint has.
        first: dict[tuple[str, str], str] = {}
        for device in (each for each in devices if each.room):
            if first.setdefault((device.link, device.address), device.room) != device.room:
                for point in device.points:
                    self._later_rooms[point.link, point.topic, point.field] = f" {device.room}"

    def key(self, point: Point) -> str:
        room = self._later_rooms.get((point.link, point.topic, point.field), "")
        return f"{point.link} {point.topic}{room}"

    def signal_key(self, point: Point) -> str:
        return f"{self.key(point)} {point.signal.key if point.signal is not None else ''}"


def _points(path: Path) -> tuple[Point, ...]:
    with open_table(path, COLUMNS.__contains__) as sheet:
        return read_points(sheet)


def _additions(
    devices: Sequence[FoundDevice],
    places: _Places,
    listed: Sequence[Point],
    offered: set[str],
    restore: bool,
) -> PointAdditions:
    zone_of = {
        f"{channel.link} {channel.device}": channel.zone
        for channel in Router(point for point in listed if not point.dialect).channels
    }
    zone_of |= {places.key(point): point.zone for point in listed}
    # A new device joins its neighbours, whatever the operator has renamed their zone to.
    zones = {point.zone.casefold(): point.zone for point in listed}
    for device in reversed(devices):
        for point in device.points:
            if device.zone and (zone := zone_of.get(places.key(point))):
                zones[device.zone.casefold()] = zone
    takes_all = {places.key(point) for point in listed if point.signal is None}
    groups = groups_of(listed)
    taken = offered | {places.signal_key(point) for point in listed}

    def is_new(point: Point) -> bool:
        """Rows that discovery wrote may gain a signal. Those of the operator's own never do."""
        device = places.key(point)
        if device not in zone_of:
            return restore or device not in offered
        return (
            device in offered and device not in takes_all and places.signal_key(point) not in taken
        )

    additions = PointAdditions()
    for device in devices:
        if all(point.signal is Signal.BATTERY for point in device.points):
            continue
        new = [point for point in device.points if is_new(point)]
        is_listed = any(places.key(point) in zone_of for point in device.points)
        additions.listed += is_listed
        additions.removed += not (is_listed or new)
        if not all(_survives_a_table(point.topic) and _is_one_cell(point.field) for point in new):
            additions.unwritable.append(device.address)
            continue
        guess = zones.setdefault(device.zone.casefold(), device.zone)
        for point in new:
            zone = zone_of.get(places.key(point), guess)
            additions.points.append(
                point._replace(zone=zone, group=groups.get(zone) or device.group())
            )
    return additions


def _survives_a_table(topic: str) -> bool:
    return "+" not in topic and "#" not in topic and _is_one_cell(topic)


def _is_one_cell(text: str) -> bool:
    is_plain = len(text) <= MAX_TOPIC_CHARACTERS and not CONTROL_CHARACTERS.search(text)
    return is_plain and clean_cell(escape_cell(text)) == text


def _rows(points: Sequence[Point]) -> Iterator[dict[str, str]]:
    """A device's signals share a row."""
    signals: dict[Point, list[str]] = {}
    for point in points:
        if point.signal is not None:
            signals.setdefault(point._replace(signal=None), []).append(point.signal.key)
    for point, keys in signals.items():
        if point.zone and point.dialect and DIALECTS[point.dialect].only_changes:
            keys.append(ANY_SIGNAL)
        cells = {column: getattr(point, column) for column in _COLUMNS}
        cells |= {
            "signal": " ".join(keys),
            "link": "" if point.link == MAIN_LINK else point.link,
            "name": one_line(point.name),
        }
        yield {column: escape_cell(text) for column, text in cells.items()}


def _write(path: Path, exists: bool, added: list[dict[str, str]]) -> None:
    preamble: list[list[str]] = []
    rows: list[list[str]] = []
    header, separator, encoding = list(_HEADER), ",", "utf-8"
    if exists:
        with open_table(path, COLUMNS.__contains__) as sheet:
            if not sheet.separator or path.suffix == ".gz":
                raise InputError(f"{path}: rows can be added only to plain CSV; save it as that")
            preamble, header, separator = sheet.preamble, list(sheet.header), sheet.separator
            rows = [cells for _, cells in sheet.rows()]
        if path.read_bytes().startswith(codecs.BOM_UTF8):
            encoding = "utf-8-sig"
        shutil.copy(path, path.with_name(f"{path.name}.bak"))
    columns = [column_key(name) for name in header]
    lacking = [c for c in _COLUMNS if c not in columns and any(row[c] for row in added)]
    header, columns = header + lacking, columns + lacking
    rows = [cells + [""] * (len(header) - len(cells)) for cells in rows]
    rows += ([cells.get(column, "") for column in columns] for cells in added)
    path.touch()  # so that a new list gets the usual permissions, and the daemon's user can read it
    with replacing(path) as draft, draft.open("w", encoding=encoding, newline="") as file:
        shutil.copymode(path, draft)
        table = csv.writer(file, delimiter=separator, lineterminator="\n")
        table.writerows([*preamble, header, *rows])
