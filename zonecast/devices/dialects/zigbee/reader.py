"""Reads one Zigbee device's state, by the fields that it is known to have so far."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from zonecast.devices.device import Device, final_readings
from zonecast.devices.dialects.zigbee.fields import (
    CAN_GET,
    CAN_SET,
    POWER_SWITCH,
    Definition,
    Expose,
    Field,
    Product,
    essentials,
    guessed,
    is_certain,
    wanted,
)
from zonecast.devices.dialects.zigbee.values import value_of
from zonecast.devices.payloads import time_of
from zonecast.devices.slots import ROOT, Direction, ReportTiming, SlotKind, ValueSlot
from zonecast.readings import Event

_MOST_KEYS = 2000
_MOST_GUESSES = 150
_DEGREES = (SlotKind.TEMPERATURE, SlotKind.OUTDOOR, SlotKind.SETPOINT)
_USUAL_KEYS = {
    ValueSlot(SlotKind.POWER): "power",
    ValueSlot(SlotKind.HUMIDITY): "humidity",
    ValueSlot(SlotKind.MOTION): "occupancy",
    ValueSlot(SlotKind.PRESENCE): "presence",
}


class DeviceReader:
    """Chooses its fields anew only when a key is new, or the bridge lists it otherwise."""

    __slots__ = ("_fields", "_keys", "_nulls", "_unlisted_state", "device", "malformed")

    def __init__(self, device: Device) -> None:
        self.device = device
        self.malformed = 0
        """How many of its last messages in a row could not be read."""
        # After a restart, the saved slots show what it is until it has spoken.
        self._keys = set() if device.declaration else _keys_of(device)
        self._nulls: set[str] = set()
        """Keys whose first value was null."""
        self._unlisted_state: dict[str, Any] = {}
        self._fields = wanted(self._product().fields(self._nulls), device.points)

    def knows(self, key: str) -> bool:
        declared = (expose.property for expose in _definition(self.device.declaration).exposes)
        return key in declared or bool(self._guesses([key]))

    def presence_keys(self) -> list[str]:
        """The fields that say if someone is there, and that can be asked for."""
        return [
            field.key
            for field in self._fields
            if field.slot in self.device.slots
            and field.slot.kind in (SlotKind.PRESENCE, SlotKind.MOTION)
            and field.expose.access & CAN_GET
        ]

    def read(self, state: dict[str, Any], timing: ReportTiming) -> list[Event]:
        device = self.device
        events: list[Event] = []
        if not self._keys.issuperset(state) and len(self._keys) < _MOST_KEYS:
            self._nulls.update(key for key in state.keys() - self._keys if state[key] is None)
            self._keys.update(state)
            events = self._choose_fields()
        if not device.declaration and len(self._keys) < _MOST_KEYS:
            self._unlisted_state.update(state)
        for field in self._fields:
            if field.key in state:
                events += _take(device, field, state[field.key], timing)
        return final_readings(events)

    def define(self, definition: bytes, now: float) -> list[Event]:
        """Go by the bridge's definition from now on, also for a state that came before it."""
        device, declaration = self.device, _declaration(definition)
        if declaration == device.declaration:
            return self._choose_fields()
        device.declaration, product = declaration, _definition(declaration)
        device.description = f"{product.model} {product.description}".strip()
        before = {(field.key, field.slot) for field in self._fields}
        events = self._choose_fields()
        state, self._unlisted_state = self._unlisted_state, {}
        timing = ReportTiming(now, time_of(state, now), restated=True)
        for field in self._fields:
            is_new = (field.key, field.slot) not in before
            if field.key in state and (is_new or field.slot.kind is SlotKind.DIRECTION):
                events += _take(device, field, state[field.key], timing)
        events += device.reconsider(SlotKind.DIRECTION)
        return final_readings(events) + device.drop_wrong_guesses()

    def _guesses(self, keys: Iterable[str]) -> list[Expose]:
        named = {point.field for point in self.device.points}
        endpoints = (named | {slot.endpoint for slot in self.device.slots}) - {"", ROOT}
        exposes = (guessed(key, endpoints) for key in sorted(keys, key=lambda k: (len(k), k)))
        return list(islice(filter(None, exposes), _MOST_GUESSES))

    def _product(self) -> Product:
        return Product(_definition(self.device.declaration), self._guesses(self._keys))

    def _choose_fields(self) -> list[Event]:
        """Declare the slots that it is sure to have, and withdraw those of a wrong guess."""
        device, product = self.device, self._product()
        fields = product.fields(self._nulls)
        before, self._fields = self._fields, wanted(fields, device.points)
        kept = {field.slot for field in self._fields}
        device.left_out = {field.key: field.doubt for field in fields if field.slot not in kept}
        device.left_out |= dict.fromkeys(product.not_understood(fields), "its meaning is not known")
        for field in filter(is_certain, self._fields):
            device.declare(field.slot)
            if field.slot.kind is SlotKind.SETPOINT:
                _take_limits(device, field)
        by_name = Product(Definition(), self._guesses({field.key for field in fields})).fields(())
        dropped = {field.slot for field in (*before, *fields, *by_name)} - kept
        withdrawn = (device.withdraw(slot) for slot in sorted(dropped & device.slots.keys()))
        return [event for events in withdrawn for event in events]


@lru_cache(maxsize=256)
def _declaration(definition: bytes) -> bytes:
    """A site has many devices of a few products."""
    return msgspec.msgpack.encode(essentials(msgspec.json.decode(definition, type=Definition)))


@lru_cache(maxsize=256)
def _definition(declaration: bytes) -> Definition:
    return msgspec.msgpack.decode(declaration, type=Definition) if declaration else Definition()


def _keys_of(device: Device) -> set[str]:
    keys = {last.name for last in device.slots.values() if last.name}
    for slot in device.slots:
        if name := _USUAL_KEYS.get(slot._replace(endpoint=ROOT)):
            keys.add(name if slot.endpoint == ROOT else f"{name}_{slot.endpoint}")
    return keys


def _take_limits(device: Device, field: Field) -> None:
    expose, step = field.expose, field.expose.value_step
    device.set_limits(
        field.slot,
        expose.value_min,
        expose.value_max,
        step=float(step) if isinstance(step, int | float) and step > 0 else None,
        can_write=bool(expose.access & CAN_SET),
        can_ask=bool(expose.access & CAN_GET),
    )


def _take(device: Device, field: Field, raw: Any, timing: ReportTiming) -> list[Event]:
    slot = field.slot
    if slot.variant == POWER_SWITCH:
        if raw == "OFF":
            return device.take(slot, 0, timing)
        return device.withdraw(slot) if slot in device.slots else []
    unit = field.expose.unit or ("C" if slot.kind in _DEGREES else "")
    if device.has_own_words:
        if (events := device.take_stated(slot, raw, timing, unit)) is not None:
            return events
        is_mode = slot.kind is SlotKind.DIRECTION and slot.variant == Direction.BY_MODE
        if is_mode and (mode := device.stated_mode(raw)) is not None:
            raw = mode.name
    try:
        value = value_of(field, raw)
    except (ValueError, OverflowError) as error:
        return device.refuse(slot, raw, error, timing)
    only_heats = slot.kind is SlotKind.DIRECTION and not value and slot not in device.slots
    if value is None or only_heats:
        return []
    if slot.kind is SlotKind.SETPOINT:
        device.declare(slot).name = field.key
    return device.take(slot, value, timing, unit)
