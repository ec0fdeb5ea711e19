"""Zigbee2MQTT: one JSON object per device, or one topic per field."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import msgspec

from zonecast.config.points import VALUE_PLACE
from zonecast.devices.device import Device, final_readings
from zonecast.devices.dialects.base import Dialect, Handler, ancestors
from zonecast.devices.dialects.zigbee.reader import DeviceReader
from zonecast.devices.payloads import (
    MAX_LIST_BYTES,
    REFUSALS,
    parse,
    reason,
    shown,
    time_of,
    too_large,
)
from zonecast.devices.slots import Limits, ReportTiming, SlotKind, ValueSlot
from zonecast.devices.usable import MALFORMED_BEFORE_UNKNOWN
from zonecast.devices.writing import Wiring, json_template
from zonecast.readings import Event, Message, Rejected

_BRIDGE_TOPICS = ("/bridge/state", "/bridge/devices")
_IN_EVERY_MESSAGE = ("linkquality", "last_seen", "elapsed")
_NO_DEFINITION = msgspec.Raw(b"null")


class _Listed(msgspec.Struct):
    friendly_name: str
    definition: msgspec.Raw = _NO_DEFINITION
    disabled: bool = False


class Zigbee2Mqtt(Dialect):
    """The devices of the Zigbee2MQTT bridges on one broker."""

    def __init__(self, link: str, discovering: bool = False) -> None:
        super().__init__(link, discovering)
        self._bridges = {"zigbee2mqtt"}
        """The base topics heard of. Discovery looks for devices only under these."""
        self._digests: dict[str, int] = {}
        self._readers: dict[str, DeviceReader] = {}

    def topics(self) -> Iterator[str]:
        for address in self.devices:
            yield from (address, f"{address}/+")
        yield from (prefix + topic for prefix in self.prefixes() for topic in _BRIDGE_TOPICS)

    def route(self, topic: str) -> Handler | None:
        parent, _, leaf = topic.rpartition("/")
        if parent.endswith("/bridge"):
            prefix = parent.removesuffix("/bridge")
            if leaf == "devices" and (self._discovering or self.is_list(topic)):
                return partial(self._device_list, prefix)
            return partial(self._bridge, prefix) if leaf == "state" else None
        if device := self.devices.get(topic):
            return partial(self._state, self._reader(device), "")
        if leaf == "availability":
            return partial(_availability, device) if (device := self.devices.get(parent)) else None
        if (device := self.devices.get(parent)) and self._reader(device).knows(leaf):
            return partial(self._state, self._reader(device), leaf)
        if self._discovering and self._may_be_a_device(topic) and (device := self.device(topic)):
            return partial(self._state, self._reader(device), "")
        return None

    def presence_query(self, device: Device) -> tuple[str, bytes] | None:
        """A device with a battery sleeps. The bridge only logs what another cannot be asked."""
        fields = dict.fromkeys(self._reader(device).presence_keys(), "")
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
        prefix = topic.removesuffix("bridge/devices")
        is_named = topic.endswith("/bridge/devices")
        return is_named and any(address.startswith(prefix) for address in self.devices)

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

    def _reader(self, device: Device) -> DeviceReader:
        if device.address not in self._readers:
            self._readers[device.address] = DeviceReader(device)
        return self._readers[device.address]

    def _device_list(self, prefix: str, message: Message) -> list[Event]:
        if len(message.payload) > MAX_LIST_BYTES:
            raise too_large(MAX_LIST_BYTES)
        if not message.payload:
            return []
        events: list[Event] = []
        for listed in msgspec.json.decode(message.payload, type=list[_Listed]):
            address = f"{prefix}/{listed.friendly_name}"
            if listed.definition != _NO_DEFINITION and (device := self.device(address)):
                if listed.disabled and self._discovering:
                    device.status = "removed"
                try:
                    events += self._reader(device).define(bytes(listed.definition), message.time)
                except msgspec.DecodeError as error:
                    events.append(Rejected(address, f"its definition cannot be read: {error}"))
        # The list is complete, so any other name is a group, or has been given up.
        self._bridges.discard(prefix)
        return events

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

    def _state(self, reader: DeviceReader, only_field: str, message: Message) -> list[Event]:
        if not (message.payload or only_field):  # a field by itself is empty when it is null
            return []
        try:
            device, document = reader.device, parse(message.payload)
        except REFUSALS as error:
            return _unreadable(reader, message, reason(error))
        if only_field:
            document = {only_field: document}
        if not isinstance(document, dict):
            return _unreadable(reader, message, f"{shown(document)} is not a JSON object")
        reader.malformed = 0
        # Every message repeats the bridge's whole cache, so only what has changed is news.
        timing = ReportTiming(
            message.time,
            time_of(document, message.time),
            message.retain,
            cached=True,
            with_other_news=device.is_written and self._has_other_news(device, document),
        )
        events = reader.read(document, timing)
        if not (message.retain or self.is_replaying(device, message.time)):
            events += device.liveness()
        return events


def _unreadable(reader: DeviceReader, message: Message, cause: str) -> list[Event]:
    reader.malformed += 1
    events: list[Event] = [Rejected(message.topic, cause)]
    if reader.malformed >= MALFORMED_BEFORE_UNKNOWN:
        timing = ReportTiming(message.time, restated=message.retain)
        events += reader.device.end_all(f"its messages cannot be read: {cause}", timing)
    return final_readings(events)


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
