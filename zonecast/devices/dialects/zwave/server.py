"""The frames of a Z-Wave JS server's websocket."""

from collections.abc import Collection, Iterable
from typing import Any

import msgspec

from zonecast.config.points import VALUE_PLACE
from zonecast.devices.device import Device, final_readings
from zonecast.devices.dialects.base import DevicePlace, Dialect, Handler
from zonecast.devices.dialects.zwave import meanings as zwave
from zonecast.devices.payloads import MAX_LIST_BYTES, own_time, too_large
from zonecast.devices.slots import ReportTiming, SlotKind, ValueSlot
from zonecast.devices.writing import Wiring, json_template
from zonecast.readings import Event, Liveness, Message

_STATUSES = {0: "unknown", 1: "asleep", 2: "awake", 3: "dead", 4: "alive"}
_UNRESPONSIVE = 1
_SENSES_PEOPLE = (SlotKind.MOTION, SlotKind.UNCLEAR)
_REPORTS = ("value added", "value updated")
_SIGNS_OF_LIFE = ("alive", "wake up", "notification", "value notification", *_REPORTS)
_EVENTS = {
    *_SIGNS_OF_LIFE,
    *("dead", "ready", "interview started", "metadata updated", "value removed"),
    *("node added", "node removed", "status changed", "driver ready"),
}


class _Wire(msgspec.Struct, rename="camel", omit_defaults=True):
    """These structures name all that zonecast keeps of a frame."""


class _Metadata(_Wire):
    unit: str | None = None
    cc_specific: zwave.Specifics | None = None
    min: Any = None
    max: Any = None
    writeable: bool | None = None


class _Value(_Wire):
    command_class: int = 0
    endpoint: int | None = None
    property: str | int = ""
    property_key: str | int | None = None
    property_key_name: str | None = None
    metadata: _Metadata | None = None
    value: Any = None
    new_value: Any = None

    def meaning(self) -> zwave.ValueMeaning | None:
        key = self.property_key_name if self.property_key is None else self.property_key
        if self.metadata and (specifics := self.metadata.cc_specific):
            return specifics.meaning(self.command_class, self.property, key)
        return zwave.meaning_of(self.command_class, self.property, key)

    def unit(self) -> str:
        if (given := self.metadata) is None:
            return ""
        return given.unit or (
            given.cc_specific.unit(self.command_class) if given.cc_specific else ""
        )


class _Product(_Wire):
    description: str | None = None


class _Node(_Wire):
    node_id: int
    name: str | None = None
    location: str | None = None
    label: str | None = None
    device_config: _Product | None = None
    is_controller_node: bool = False
    ready: bool = True
    is_listening: bool | None = None
    is_frequent_listening: bool | str | None = None
    status: int = 0
    last_seen: str | None = None
    manufacturer_id: int | None = None
    product_type: int | None = None
    product_id: int | None = None
    values: list[_Value] = []


class _Event(_Wire):
    event: str
    source: str = ""
    node_id: int = 0
    args: _Value | None = None
    node_state: _Node | None = None
    node: _Node | None = None
    status: int | str | None = None


class _Network(_Wire):
    nodes: list[_Node] = []


class _Result(_Wire):
    state: _Network | None = None


class ZwaveFrame(_Wire):
    """One message of a Z-Wave JS server: an event, or the result of a command."""

    type: str = ""
    event: _Event | None = None
    result: _Result | None = None
    success: bool | None = None
    error_code: str | None = None
    max_schema_version: int | None = None

    def state(self) -> _Network | None:
        return self.result.state if self.result else None


read_frame = msgspec.json.Decoder(ZwaveFrame).decode


def frame_of_nodes(nodes: list[dict[str, Any]]) -> bytes:
    """Encode the frame in which a server would list these nodes."""
    network = _Network(msgspec.convert(nodes, list[_Node]))
    return msgspec.json.encode(ZwaveFrame(result=_Result(network)))


def scrubbed(frame: ZwaveFrame) -> bytes | None:
    """Encode what zonecast reads of a frame, if anything.

    Frames also hold security keys, door codes and logs, and none of that may reach a recording.
    """
    event, state = frame.event, frame.state()
    if state:
        nodes = state.nodes
    elif event and event.event in _EVENTS:
        nodes = [node for node in (event.node_state, event.node) if node]
        if event.args and not event.args.meaning():
            event.args = None
    else:
        return None
    for node in nodes:
        node.values = [value for value in node.values if value.meaning()]
    return msgspec.json.encode(frame)


class ZwaveJs(Dialect):
    """The nodes of one Z-Wave JS server."""

    names_setpoints = False

    def topics(self) -> Iterable[str]:
        return ()

    def route(self, topic: str) -> Handler | None:
        return None if topic else self._frame

    def wiring(self, device: Device, slot: ValueSlot) -> Wiring:
        node = int(device.address.removeprefix("node "))
        command = {
            "nodeId": node,
            "valueId": zwave.setpoint_value_id(slot),
            "messageId": device.address,
        }
        write = {"command": "node.set_value", **command, "value": VALUE_PLACE}
        query = "", json_template({"command": "node.poll_value", **command})
        wake_up_s = zwave.wake_up_s(device)
        return Wiring("", json_template(write), query, echoes=True, wake_up_s=wake_up_s)

    def present_devices(self, gateways: Collection[str]) -> list[Device]:
        """The server lists its nodes, so one with no value is there too."""
        return [device for device in self.devices.values() if device.status != "removed"]

    def place(self, device: Device, gateways: Collection[str]) -> DevicePlace:
        return DevicePlace("", device.location, device.name)

    def _node(self, node_id: int) -> Device | None:
        return self.device(f"node {node_id}")

    def _frame(self, message: Message) -> list[Event]:
        if len(message.payload) > MAX_LIST_BYTES:
            raise too_large(MAX_LIST_BYTES)
        frame = read_frame(message.payload)
        if state := frame.state():
            return self._network(state, message.time)
        if (event := frame.event) is None:
            return []
        if event.source == "controller":
            return self._controller_event(event, message.time)
        if event.node_state:
            return self._restate(event.node_state, message.time)
        device = self._node(event.node_id) if event.source == "node" else None
        return _node_event(device, event, message.time) if device else []

    def _network(self, state: _Network, time: float) -> list[Event]:
        events = self._controller_state(alive=True)
        listed = {f"node {node.node_id}" for node in state.nodes}
        for address, device in self.devices.items():
            if address not in listed:
                events += _removed(device)
        for node in state.nodes:
            events += self._restate(node, time)
        return events

    def _controller_state(self, alive: bool) -> list[Event]:
        return [Liveness(self.link, tuple(self.devices), alive, self.link, restated=True)]

    def _controller_event(self, event: _Event, time: float) -> list[Event]:
        if event.event == "status changed":
            return self._controller_state(alive=event.status != _UNRESPONSIVE)
        if node := event.node:
            if event.event == "node added":
                return self._restate(node, time)
            if event.event == "node removed" and (device := self._node(node.node_id)):
                return _removed(device)
        return []

    def _restate(self, node: _Node, time: float) -> list[Event]:
        """Take the driver's cache of a node, which is no newer than the node's last message."""
        if node.is_controller_node or (device := self._node(node.node_id)) is None:
            return []
        product = (node.label, node.device_config.description if node.device_config else None)
        device.name, device.location = node.name or "", node.location or ""
        device.description = " ".join(filter(None, product))
        device.status = _STATUSES.get(node.status, "unknown")
        if node.is_listening is not None:
            device.sleeps = not (node.is_listening or node.is_frequent_listening)
        events: list[Event] = []
        if None not in (ids := (node.manufacturer_id, node.product_type, node.product_id)):
            events += device.identify("product {:04x}-{:04x}-{:04x}".format(*ids))
        values = [(value, meaning) for value in node.values if (meaning := value.meaning())]
        device.left_out = {
            f"setpoint {value.property_key_name or ''}".strip(): "its type is not known"
            for value in node.values
            if value.property == "setpoint" and value.property_key is None and not value.meaning()
        }
        listed = {zwave.slot_of(meaning, value.endpoint or 0) for value, meaning in values}
        # A node lists no values until it is ready, as after each start of the server.
        for slot in sorted(device.slots.keys() - listed):
            if node.ready or slot.kind in _SENSES_PEOPLE:
                events += device.withdraw(slot)
        timing = ReportTiming(time, own_time(node.last_seen, time), restated=True)
        for value, meaning in values:
            endpoint = value.endpoint or 0
            _declare(device, zwave.slot_of(meaning, endpoint), value)
            events += zwave.take(device, meaning, endpoint, value.value, timing)
        if device.status == "dead":
            return [*final_readings(events), *device.liveness(alive=False, restated=True)]
        return [*device.liveness(restated=True), *final_readings(events)]


def _declare(device: Device, slot: ValueSlot, value: _Value) -> None:
    device.declare(slot, value.unit())
    if slot.kind is SlotKind.SETPOINT and (given := value.metadata):
        device.set_limits(slot, given.min, given.max, can_write=given.writeable is not False)


def _removed(device: Device) -> list[Event]:
    device.status = "removed"
    return [*device.forget(), *device.liveness(alive=False)]


def _node_event(device: Device, event: _Event, time: float) -> list[Event]:
    if event.event == "dead":
        return device.liveness(alive=False)
    if event.event == "interview started":  # it reports nothing until it is ready again
        return device.forget(_SENSES_PEOPLE)
    events: list[Event] = []
    if (value := event.args) and (meaning := value.meaning()):
        endpoint = value.endpoint or 0
        if event.event in _REPORTS:
            events = zwave.take(device, meaning, endpoint, value.new_value, ReportTiming(time))
        elif event.event == "metadata updated":
            _declare(device, zwave.slot_of(meaning, endpoint), value)
        elif event.event == "value removed":
            events = device.withdraw(zwave.slot_of(meaning, endpoint))
    return events or (device.liveness() if event.event in _SIGNS_OF_LIFE else [])
