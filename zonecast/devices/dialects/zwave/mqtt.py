"""Z-Wave JS UI over MQTT: value-id and named topics, with any of its three payload types."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec

from zonecast.devices.device import Device
from zonecast.devices.dialects.base import (
    REPLAY_S,
    DevicePlace,
    Dialect,
    Handler,
    ValueSource,
    ancestors,
)
from zonecast.devices.dialects.zwave import meanings as zwave
from zonecast.devices.payloads import own_time, parse, shown, time_of
from zonecast.devices.slots import ReportTiming, SlotKind, ValueSlot
from zonecast.devices.writing import Wiring, json_template
from zonecast.readings import NEWS_S, Event, Message

_CLASSES = zwave.COMMAND_CLASSES | {str(code): code for code in zwave.COMMAND_CLASSES.values()}
_VALUE = re.compile(
    rf"(.+)/({'|'.join(_CLASSES)})/(?:endpoint_)?([0-9]{{1,3}})/([^/]+)(?:/([^/]+))?"
)
_KEYLESS = re.compile(
    r"(.+)/(67|thermostat_setpoint|50|meter)/(?:endpoint_)?([0-9]{1,3})/(setpoint|value)"
)
_GATEWAY = re.compile(r"(.+)/(driver|_CLIENTS/[^/]+)/status")
_VIRTUAL_NODE = re.compile(r".*/(Broadcast(_LR)?|255|4095)")


class _ValueTopic(NamedTuple):
    address: str
    meaning: zwave.ValueMeaning
    endpoint: int


def _value_topic(topic: str) -> _ValueTopic | None:
    """Parse from the right, since a name or a location may hold a slash."""
    if (found := _VALUE.fullmatch(topic)) is None:
        return None
    address, command_class, endpoint, name, key = found.groups()
    meaning = zwave.meaning_of(_CLASSES[command_class], name, key)
    if meaning is None or _VIRTUAL_NODE.fullmatch(address):
        return None
    return _ValueTopic(address, meaning, int(endpoint))


class ZwaveJsUi(Dialect):
    """The nodes of the Z-Wave JS UI gateways on one broker, and which gateways are up."""

    follows_sources = True

    def topics(self) -> Iterator[str]:
        for address, device in self.devices.items():
            yield from (f"{address}/status", f"{address}/lastActive")
            if device.points or device.is_written:
                yield from (f"{address}/+/+/+", f"{address}/+/+/+/+")
            if device.is_written:
                yield f"{address}/nodeinfo"
        for prefix in self.prefixes():
            yield from (f"{prefix}/driver/status", f"{prefix}/_CLIENTS/+/status")

    def route(self, topic: str) -> Handler | None:
        if value := _value_topic(topic):
            device = self._wanted(value.address)
            return partial(self._value, device, value) if device else None
        if (keyless := _KEYLESS.fullmatch(topic)) and (device := self._wanted(keyless[1])):
            return partial(self._keyless_value, device, keyless)
        if gateway := _GATEWAY.fullmatch(topic):
            return partial(self._gateway, gateway[1], gateway[2])
        address, _, leaf = topic.rpartition("/")
        if (device := self.devices.get(address)) and (read := _NODE_TOPICS.get(leaf)):
            return partial(read, device)
        return None

    @staticmethod
    def source_of(topic: str) -> ValueSource | None:
        if value := _value_topic(topic):
            return ValueSource(value.address, value.meaning.kind)
        return None

    def wiring(self, device: Device, slot: ValueSlot) -> Wiring:
        """With no query, the gateway still reads the value back 5 seconds after a write."""
        parts_up = self.controllers.parts_up
        prefix = next((each for each in ancestors(device.address) if each in parts_up), "")
        clients = [name for name, up in parts_up.get(prefix, {}).items() if up and name != "driver"]
        query = None
        # Of two gateways under one prefix, the other would ask a node of its own.
        if len(clients) == 1 and (node := _node_id(device)):
            value_id = {"nodeId": node, **zwave.setpoint_value_id(slot)}
            query = f"{prefix}/{clients[0]}/api/pollValue/set", json_template({"args": [value_id]})
        topic, wake_up_s = f"{device.slots[slot].name}/set", zwave.wake_up_s(device)
        return Wiring(topic, query=query, network=prefix, echoes=True, wake_up_s=wake_up_s)

    def reading_order(self, topic: str) -> int:
        """A node's status means something only once the node is known."""
        return 1 if topic.endswith(("/status", "/nodeinfo")) else 0

    def gateway_prefixes(self, topics: Iterable[str]) -> set[str]:
        return {found[1] for topic in topics if (found := _GATEWAY.fullmatch(topic))}

    def present_devices(self, gateways: Collection[str]) -> list[Device]:
        """A renamed node's old topics stay retained, with the same node id and older values."""
        by_node = defaultdict(list)
        for device in super().present_devices(gateways):
            if any(last.reports for last in device.slots.values()):
                controller = self.place(device, gateways).controller
                node = device.identity if controller in gateways else ""
                by_node[controller, node or device.address].append(device)
        return [device for same in by_node.values() for device in _newest(same)]

    def place(self, device: Device, gateways: Collection[str]) -> DevicePlace:
        place = super().place(device, gateways)
        is_unnamed = device.address.rpartition("/")[2].removeprefix("nodeID_").isdecimal()
        return place._replace(name="") if is_unnamed else place

    def _wanted(self, address: str) -> Device | None:
        device = None if _VIRTUAL_NODE.fullmatch(address) else self.device(address)
        return (
            device if device and (device.points or device.is_written or self._discovering) else None
        )

    def _keyless_value(self, device: Device, topic: re.Match[str], message: Message) -> list[Event]:
        """Only the whole value object says which setpoint or meter this is."""
        specifics = msgspec.convert(_document(message).get("ccSpecific") or {}, zwave.Specifics)
        if (meaning := specifics.meaning(_CLASSES[topic[2]], topic[4], None)) is None:
            return []
        return self._value(device, _ValueTopic(device.address, meaning, int(topic[3])), message)

    def _value(self, device: Device, topic: _ValueTopic, message: Message) -> list[Event]:
        document = _document(message)
        measured_at = time_of(document, message.time)
        is_replaying = self.is_replaying(device, message.time)
        is_old = measured_at is not None and message.time - measured_at > NEWS_S
        restated = message.retain or (is_replaying and is_old)
        cached = is_replaying and measured_at is None
        timing = ReportTiming(message.time, measured_at, restated, cached)
        stated = document.get("unit")
        unit = stated if isinstance(stated, str) else ""
        if topic.meaning.kind is SlotKind.SETPOINT:
            slot = zwave.slot_of(topic.meaning, topic.endpoint)
            device.declare(slot).name = message.topic
            if "min" in document:
                device.set_limits(slot, document["min"], document.get("max"))
        return zwave.take(
            device, topic.meaning, topic.endpoint, document.get("value"), timing, unit
        )

    def _gateway(self, prefix: str, part: str, message: Message) -> list[Event]:
        """A clean stop shows on the driver's topic alone, and a crash on the client's alone."""
        if not message.payload:  # cleared from the broker, so it must not stay in the saved state
            self.controllers.parts_up.get(prefix, {}).pop(part, None)
        if (online := _flag(_document(message))) is None:
            return []
        parts = self.controllers.parts_up.setdefault(prefix, {})
        parts[part] = online
        clients = [up for name, up in parts.items() if name != "driver"]
        alive = parts.get("driver", True) and (any(clients) or not clients)
        return self.controller_state(prefix, alive, message)


def _node_id(device: Device) -> int | None:
    named = device.identity or device.address.rpartition("/")[2]
    found = re.fullmatch(r"(?:node |nodeID_)?([0-9]{1,4})", named)
    return int(found[1]) if found else None


def _newest(devices: list[Device]) -> list[Device]:
    times = [max(last.measured_at or 0 for last in d.slots.values()) for d in devices]
    return [device for device, time in zip(devices, times, strict=True) if time == max(times)]


def _document(message: Message) -> dict[str, Any]:
    """Give a bare value the shape of the other payload types. An empty payload has no value."""
    payload = parse(message.payload)
    return payload if isinstance(payload, dict) else {"value": None if payload == "" else payload}


def _flag(document: dict[str, Any]) -> bool | None:
    if (flag := document.get("value")) is None or isinstance(flag, bool):
        return flag
    raise ValueError(f"{shown(flag)} is not a status")


def _status(device: Device, message: Message) -> list[Event]:
    document = _document(message)
    if (alive := _flag(document)) is None or document.get("status") == "Unknown":
        return []
    device.status = str(document.get("status") or ("alive" if alive else "dead")).lower()
    if device.status in ("asleep", "awake"):
        device.sleeps = True
    events = device.identify(f"node {node}") if type(node := document.get("nodeId")) is int else []
    # The gateway repeats "Alive" and "Asleep" from its cache at every start.
    news = device.status in ("awake", "dead") and not message.retain
    return events + device.liveness(alive, restated=not news)


def _last_active(device: Device, message: Message) -> list[Event]:
    active_at = own_time(_document(message).get("value"), message.time) or 0
    return [] if message.retain or message.time - active_at > REPLAY_S else device.liveness()


def _node_info(device: Device, message: Message) -> list[Event]:
    document = _document(message)
    product = (document.get("productLabel"), document.get("productDescription"))
    device.description = " ".join(part for part in product if isinstance(part, str))
    if document.get("isListening") or document.get("isFrequentListening"):
        device.sleeps = False
    is_needed = device.is_written and type(node := document.get("id")) is int
    return device.identify(f"node {node}") if is_needed else []


_NODE_TOPICS = {"status": _status, "lastActive": _last_active, "nodeinfo": _node_info}
