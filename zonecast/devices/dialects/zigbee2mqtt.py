"""Zigbee2MQTT: one JSON object per device, or one topic per field."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import msgspec

from zonecast.config.points import VALUE_PLACE
from zonecast.devices.device import Device, ReportTiming, final_readings
from zonecast.devices.dialects.base import Dialect, Handler, ancestors
from zonecast.devices.payloads import MAX_LIST_BYTES, number, parse, shown, time_of
from zonecast.devices.slots import MODE_CODES, ON, ROOT, Limits, SlotKind, ValueSlot
from zonecast.devices.words import MODE_WORDS, folded, state
from zonecast.devices.writing import Wiring, json_template
from zonecast.readings import Event, Message, Rejected
from zonecast.signals import PRESENCE, Signal

_FIELDS = {
    "local_temperature": ValueSlot(SlotKind.TEMPERATURE),
    "temperature": ValueSlot(SlotKind.TEMPERATURE, variant=1),
    "humidity": ValueSlot(SlotKind.HUMIDITY),
    "co2": ValueSlot(SlotKind.CO2),
    "occupied_heating_setpoint": ValueSlot(SlotKind.SETPOINT, variant=1),
    "current_heating_setpoint": ValueSlot(SlotKind.SETPOINT, variant=1),
    "occupied_cooling_setpoint": ValueSlot(SlotKind.SETPOINT, variant=2),
    "current_cooling_setpoint": ValueSlot(SlotKind.SETPOINT, variant=2),
    "system_mode": ValueSlot(SlotKind.MODE),
    "running_state": ValueSlot(SlotKind.OPERATING_STATE),
    "contact": ValueSlot(SlotKind.CONTACT),
    "window_open": ValueSlot(SlotKind.CONTACT, variant=1),
    "occupancy": ValueSlot(SlotKind.MOTION),
    "presence": ValueSlot(SlotKind.PRESENCE),
    "battery": ValueSlot(SlotKind.BATTERY),
    "power": ValueSlot(SlotKind.POWER),
    "energy": ValueSlot(SlotKind.ENERGY),
}
_BRIDGE_TOPICS = ("/bridge/state", "/bridge/devices")
_CAN_SET, _CAN_GET = 2, 4
_IN_EVERY_MESSAGE = ("linkquality", "last_seen", "elapsed")
_DEGREES = (SlotKind.TEMPERATURE, SlotKind.SETPOINT)
_WORDS = {
    SlotKind.MODE: {word: MODE_CODES[mode] for word, mode in MODE_WORDS.items()}
    | {"on": ON, "sleep": ON},
    SlotKind.OPERATING_STATE: {"idle": 0, "off": 0, "heat": 1, "cool": 2, "fanonly": 3},
}


class _Expose(msgspec.Struct):
    type: str = ""
    name: str | None = None
    endpoint: str | None = None
    access: int = _CAN_SET | _CAN_GET
    value_min: Any = None
    value_max: Any = None
    value_step: Any = None
    features: "list[_Expose]" = []


class _Definition(msgspec.Struct):
    model: str = ""
    description: str = ""
    exposes: list[_Expose] = []


class _Listed(msgspec.Struct):
    friendly_name: str
    definition: _Definition | None = None
    disabled: bool = False


class Zigbee2Mqtt(Dialect):
    """The devices of the Zigbee2MQTT bridges on one broker."""

    def __init__(self, link: str, discovering: bool = False) -> None:
        super().__init__(link, discovering)
        self._bridges = {"zigbee2mqtt"}
        """The base topics heard of. Discovery looks for devices only under these."""
        self._digests: dict[str, int] = {}

    def topics(self) -> Iterator[str]:
        for address in self.devices:
            yield from (address, f"{address}/+")
        yield from (f"{prefix}/bridge/state" for prefix in self.prefixes())
        written = (address for address, device in self.devices.items() if device.is_written)
        yield from {f"{prefix}/bridge/devices" for each in written for prefix in ancestors(each)}

    def route(self, topic: str) -> Handler | None:
        parent, _, leaf = topic.rpartition("/")
        if parent.endswith("/bridge"):
            prefix = parent.removesuffix("/bridge")
            if leaf == "devices" and self._discovering:
                return partial(self._device_list, prefix)
            if self.is_list(topic):
                return partial(self._limits, prefix)
            return partial(self._bridge, prefix) if leaf == "state" else None
        if device := self.devices.get(topic):
            return partial(self._state, device, "")
        if leaf == "availability":
            return partial(_availability, device) if (device := self.devices.get(parent)) else None
        if (device := self.devices.get(parent)) and leaf in _fields_of(device):
            return partial(self._state, device, leaf)
        if self._discovering and self._may_be_a_device(topic) and (device := self.device(topic)):
            return partial(self._state, device, "")
        return None

    def presence_query(self, device: Device) -> tuple[str, bytes] | None:
        """A device with a battery sleeps. The bridge only logs what another cannot be asked."""
        fields = {
            field: ""
            for field, slot in _fields_of(device).items()
            if slot in device.slots and slot.kind in (SlotKind.PRESENCE, SlotKind.MOTION)
        }
        if not fields or any(slot.kind is SlotKind.BATTERY for slot in device.slots):
            return None
        return f"{device.address}/get", msgspec.json.encode(fields)

    def wiring(self, device: Device, slot: ValueSlot) -> Wiring:
        last = device.slots[slot]
        query = f"{device.address}/get", json_template({last.name: ""})
        return Wiring(
            f"{device.address}/set",
            json_template({last.name: VALUE_PLACE}),
            query if (last.limits or Limits()).can_ask else None,
            network=device.address.partition("/")[0],
            echoes=True,
            checks_range=True,
        )

    def is_list(self, topic: str) -> bool:
        return topic.endswith("/bridge/devices") and any(
            device.is_written for device in self.devices.values()
        )

    def reading_order(self, topic: str) -> int:
        """A bridge says where its devices are, and only a known device has an availability."""
        if topic.endswith("/bridge/state"):
            return -2
        if topic.endswith("/bridge/devices"):
            return -1
        return 1 if topic.endswith("/availability") else 0

    def claimed_prefixes(self, topics: Iterable[str]) -> set[str]:
        bridges = {t.partition("/bridge/")[0] for t in topics if t.endswith(_BRIDGE_TOPICS)}
        return {*self.devices, *bridges}

    def _may_be_a_device(self, topic: str) -> bool:
        commands = {"set", "get", "bridge"} & set(topic.split("/"))
        return not commands and not self._bridges.isdisjoint(ancestors(topic))

    def _bridge(self, prefix: str, message: Message) -> list[Event]:
        online = _is_online(message)
        if self._discovering:
            self._bridges.add(prefix)
        return [] if online is None else self.controller_state(prefix, online, message)

    def _device_list(self, prefix: str, message: Message) -> list[Event]:
        for listed in _listed_in(message):
            product = listed.definition
            device = product and self.device(f"{prefix}/{listed.friendly_name}")
            if product and device:
                device.description = f"{product.model} {product.description}".strip()
                device.status = "removed" if listed.disabled else ""
                for expose in _flattened(product.exposes):
                    if (slot := _FIELDS.get(expose.name or "")) and not _is_away_flag(device, slot):
                        device.declare(slot._replace(endpoint=expose.endpoint or ROOT))
        # The list is complete, so any other name is a group, or has been given up.
        self._bridges.discard(prefix)
        return []

    def _limits(self, prefix: str, message: Message) -> list[Event]:
        for listed in _listed_in(message) if message.payload else ():
            device = self.devices.get(f"{prefix}/{listed.friendly_name}")
            if device and device.is_written and listed.definition:
                for expose in _flattened(listed.definition.exposes):
                    _take_limits(device, expose)
        return []

    def _has_other_news(self, device: Device, document: Mapping[str, Any]) -> bool:
        """Whether something but a setpoint has changed, which is then why the message was sent."""
        others = [
            (key, value)
            for key, value in document.items()
            if "_setpoint" not in key and key not in _IN_EVERY_MESSAGE
        ]
        if not others:
            return False
        digest = hash(repr(others))
        before, self._digests[device.address] = self._digests.get(device.address, digest), digest
        return digest != before

    def _state(self, device: Device, only_field: str, message: Message) -> list[Event]:
        if not message.payload:
            return []
        document = parse(message.payload)
        if only_field:
            document = {only_field: document}
        if not isinstance(document, dict):
            raise ValueError(f"{shown(document)} is not a JSON object")
        # Every message repeats the bridge's whole cache, so only what has changed is news.
        timing = ReportTiming(
            message.time,
            time_of(document, message.time),
            message.retain,
            cached=True,
            with_other_news=device.is_written and self._has_other_news(device, document),
        )
        events: list[Event] = []
        for field, slot in _fields_of(device).items():
            if (raw := document.get(field)) is not None and not _is_away_flag(device, slot):
                events += _take(device, field, slot, raw, timing)
        if not (message.retain or self.is_replaying(device, message.time)):
            events += device.liveness()
        return final_readings(events)


def _fields_of(device: Device) -> Mapping[str, ValueSlot]:
    """A field of an endpoint carries the endpoint's name: `temperature_l1`."""
    named = {point.field for point in device.points} | {slot.endpoint for slot in device.slots}
    return _FIELDS | {
        f"{field}_{endpoint}": slot._replace(endpoint=endpoint)
        for endpoint in sorted(named - {"", ROOT})
        for field, slot in _FIELDS.items()
    }


def _listed_in(message: Message) -> list[_Listed]:
    if len(message.payload) > MAX_LIST_BYTES:
        raise ValueError(f"the payload is larger than {MAX_LIST_BYTES:,} bytes")
    return msgspec.json.decode(message.payload, type=list[_Listed])


def _take_limits(device: Device, expose: _Expose) -> None:
    slot = _FIELDS.get(expose.name or "")
    if slot and slot.kind is SlotKind.SETPOINT:
        step = expose.value_step
        device.set_limits(
            slot._replace(endpoint=expose.endpoint or ROOT),
            expose.value_min,
            expose.value_max,
            step=float(step) if isinstance(step, int | float) and step > 0 else None,
            can_write=bool(expose.access & _CAN_SET),
            can_ask=bool(expose.access & _CAN_GET),
        )


def _flattened(exposes: list[_Expose]) -> Iterator[_Expose]:
    """A thermostat's own fields come first, since they decide what the others mean."""
    for expose in exposes:
        if expose.type == "climate":
            yield from expose.features
    yield from exposes


def _is_away_flag(device: Device, slot: ValueSlot) -> bool:
    """A thermostat's `occupancy` is its home or away setting, unless the points list says not."""
    return (
        slot.kind is SlotKind.MOTION
        and any(other.kind is SlotKind.SETPOINT for other in device.slots)
        and not any(point.signal in PRESENCE for point in device.points)
    )


def _take(
    device: Device, field: str, slot: ValueSlot, raw: Any, timing: ReportTiming
) -> list[Event]:
    try:
        if slot.kind in _WORDS:
            value = float(_WORDS[slot.kind][folded(raw) if isinstance(raw, str) else ""])
        elif slot.kind is SlotKind.CONTACT:  # true means that there is contact: closed
            value = state(raw, Signal.WINDOW_OPEN, inverted=field.startswith("contact"))
        elif slot.kind in (SlotKind.MOTION, SlotKind.PRESENCE):
            value = state(raw, Signal.OCCUPIED)
        else:
            value = number(raw)
    except (ValueError, OverflowError, KeyError):
        return [Rejected(device.address, f"{field}: {shown(raw)} is no value")]
    if slot.kind is SlotKind.SETPOINT:
        device.declare(slot).name = field
    return device.take(slot, value, timing, "C" if slot.kind in _DEGREES else "")


def _is_online(message: Message) -> bool | None:
    payload = parse(message.payload)
    word = payload.get("state") if isinstance(payload, dict) else payload
    if word not in ("online", "offline", ""):
        raise ValueError(f"{shown(word)} is neither online nor offline")
    return word == "online" if word else None


def _availability(device: Device, message: Message) -> list[Event]:
    if (online := _is_online(message)) is None:
        return []
    device.status = "alive" if online else "dead"
    return device.liveness(online, restated=online or message.retain)
