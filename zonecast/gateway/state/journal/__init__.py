"""The saves of the open bin, laid out so that each takes few pages to the disk."""

import sqlite3
from contextlib import suppress
from math import ceil
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Raw
from msgspec.msgpack import decode, encode
from msgspec.structs import replace

from zonecast.gateway.state.codec import DamagedRecordError, pack, pack_tightly, unpack
from zonecast.gateway.state.damage.records import Records
from zonecast.gateway.state.journal.differences import applied, differences
from zonecast.inference.checkpoint import SavedAdvisor, SavedDevice, SavedZone

T = TypeVar("T")

# A row's id says what it is, so these are part of the format.
_COPY, _WHOLE = range(1), range(1, 10**6)
_PARTS, _ADDITIONS = range(10**6, 2 * 10**6), range(2 * 10**6, 2**62)
_PART_BYTES = 4040
"""With its row it just fits a page. SQLite rewrites three more for a row that is longer."""
_FILLER = b"\0"
"""Nothing that `pack_tightly` makes ends in it."""


class _Encoded(msgspec.Struct):
    """A `SavedAdvisor`'s records as they are stored, whatever fields have been added since."""

    saved_at: float | None = None
    devices: list[Raw] = []
    zones: dict[str, Raw] = {}

    def listed_zones(self) -> list[Raw]:
        return [Raw(encode(name_and_zone)) for name_and_zone in self.zones.items()]


class _Named(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The start of a `SavedDevice`."""

    link: str
    name: str


class _Changes(NamedTuple):
    whole_saved_at: float | None
    rest: SavedAdvisor
    devices: bytes
    zones: bytes


class Journal:
    """Owns the table `journal`. Write to it inside a transaction.

    It holds a whole save, twice, since nothing after it can be read without it; then all changes
    since, in parts that each save overwrites; and then additions, which are saves of a few zones.
    Format 1 has only rows of the kind `_WHOLE`, and several of them.
    """

    def __init__(self, database: sqlite3.Connection, records: Records) -> None:
        self.has_gap = False
        """Changes were found that could not be used."""
        self._database = database
        self._records = records

    def read(self) -> SavedAdvisor | None:
        """What is left of it. A device's last record is the one that counts."""
        saves = self._whole_saves(SavedAdvisor)
        if changes := self._changes_to(whole := self._whole()):
            changed = applied(whole.devices, changes.devices)
            listed = applied(whole.listed_zones(), changes.zones)
            saves.append(changes.rest)
            changes.rest.devices = decode(encode(changed), type=list[SavedDevice])
            changes.rest.zones = dict(decode(encode(listed), type=list[tuple[str, SavedZone]]))
        saves += self._saves(_ADDITIONS, SavedAdvisor)
        if not saves:
            return None
        devices = [device for save in saves for device in save.devices]
        zones = {name: zone for save in saves for name, zone in save.zones.items()}
        return replace(saves[-1], devices=devices, zones=zones)

    def write_whole(self, saved: SavedAdvisor) -> None:
        self._delete(_WHOLE)
        packed = pack_tightly(saved)
        for ids in (_COPY, _WHOLE):
            self._records.put("journal", ids.start, packed)
        self._put_changes(b"")
        self.has_gap = False

    def write_changes(self, saved: SavedAdvisor) -> None:
        """`saved` has every zone, and the devices that changed since the last save like it."""
        whole, later = self._whole(), decode(encode(saved), type=_Encoded)
        last = self._changes_to(whole)
        before = applied(whole.devices, last.devices) if last else whole.devices
        changes = _Changes(
            whole.saved_at,
            replace(saved, devices=[], zones={}),
            differences(whole.devices, _newest([*before, *later.devices])),
            differences(whole.listed_zones(), later.listed_zones()),
        )
        self._put_changes(pack_tightly(changes))

    def add(self, saved: SavedAdvisor) -> None:
        """It stays until the next save of every zone."""
        (last,) = self._database.execute("SELECT max(id) FROM journal").fetchone()
        self._records.put("journal", max((last or 0) + 1, _ADDITIONS.start), pack(saved))

    def _whole(self) -> _Encoded:
        """The last is the only one, where there are changes."""
        return (self._whole_saves(_Encoded) or [_Encoded()])[-1]

    def _whole_saves(self, kind: type[T]) -> list[T]:
        return self._saves(_WHOLE, kind) or self._saves(_COPY, kind)

    def _changes_to(self, whole: _Encoded) -> _Changes | None:
        if not (blob := b"".join(self._parts().values()).rstrip(_FILLER)):
            return None
        with suppress(DamagedRecordError):
            changes = unpack(blob, _Changes)
            if changes.whole_saved_at == whole.saved_at:
                return changes
        self.has_gap = True
        return None

    def _put_changes(self, blob: bytes) -> None:
        """Each part fills its page, or SQLite would rewrite those around it. Spare ones stay."""
        self._delete(_ADDITIONS)
        stored = self._parts()
        for row_id in sorted({*stored, *_PARTS[: ceil(len(blob) / _PART_BYTES)]}):
            at = (row_id - _PARTS.start) * _PART_BYTES
            part = blob[at : at + _PART_BYTES].ljust(_PART_BYTES, _FILLER)
            if part != stored.get(row_id):
                self._records.put("journal", row_id, part)

    def _parts(self) -> dict[int, bytes]:
        return dict(self._records.read("journal", _among(_PARTS), decode=lambda *row: row))

    def _saves(self, ids: range, kind: type[T]) -> list[T]:
        clause = _among(ids)
        return self._records.read("journal", clause, decode=lambda _, blob: unpack(blob, kind))

    def _delete(self, ids: range) -> None:
        self._database.execute(
            "DELETE FROM journal WHERE id >= ? AND id < ?", (ids.start, ids.stop)
        )


def _among(ids: range) -> str:
    return f"WHERE id >= {ids.start} AND id < {ids.stop} ORDER BY id"


def _newest(devices: list[Raw]) -> list[Raw]:
    """Each device's last record, in the place of its first."""
    names = decode(encode(devices), type=list[_Named])
    return list(dict(zip(names, devices, strict=True)).values())
