"""The devices that some traffic shows, with what each gives and where it probably is."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from math import isnan

from zonecast.config.points import ZIGBEE2MQTT, ZWAVE_JS, ZWAVE_JS_UI, ZWAY, Point
from zonecast.devices.choice import choose, offered, sources
from zonecast.devices.device import Device
from zonecast.devices.dialects.base import Dialect, ancestors
from zonecast.devices.dialects.zwave.mqtt import GATEWAY
from zonecast.devices.discovery.found import FoundDevice, guess_zone, is_outdoors, tell_apart
from zonecast.devices.discovery.plain_topics import plain_devices
from zonecast.devices.payloads import REFUSALS
from zonecast.devices.router import DIALECT_CLASSES
from zonecast.devices.slots import ROOT, SlotKind
from zonecast.errors import InputError
from zonecast.readings import Message
from zonecast.signals import SETPOINTS, Signal

MAX_TOPICS = 500_000
_NOT_DEVICES = ("$", "zonecast/", "homeassistant/", "v1/")
_BRIDGE_TOPICS = ("/bridge/state", "/bridge/devices")
_SETPOINT_NAMES = {
    11: "eco_heat_setpoint",
    12: "eco_cool_setpoint",
    13: "away_heat_setpoint",
    14: "away_cool_setpoint",
}


class DeviceInventory:
    """The latest message of each topic on each link, and the devices that they show."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def hear(self, message: Message) -> None:
        if not message.topic.startswith(_NOT_DEVICES):
            if message.link not in self._links:
                self._links[message.link] = _Link(message.link)
            self._links[message.link].hear(message)

    def devices(self) -> list[FoundDevice]:
        return tell_apart([found for link in self._links.values() for found in link.devices()])


class _Link:
    def __init__(self, name: str) -> None:
        self._name = name
        self._dialects = {d: cls(name, discovering=True) for d, cls in DIALECT_CLASSES.items()}
        self._latest: dict[str, Message] = {}
        self._prefixes: set[str] = set()

    def hear(self, message: Message) -> None:
        if not message.topic:
            self._read(message)
            return
        self._latest.pop(message.topic, None)
        self._latest[message.topic] = message
        if len(self._latest) > MAX_TOPICS:
            raise InputError(f"{self._name} has more than {MAX_TOPICS:,} topics; give --topic")

    def devices(self) -> Iterator[FoundDevice]:
        self._prefixes = {found[1] for topic in self._latest if (found := GATEWAY.fullmatch(topic))}
        messages = sorted(self._latest.values(), key=_reading_order)
        unread = [message for message in messages if not self._read(message)]
        addresses = {address for dialect in self._dialects.values() for address in dialect.devices}
        for name, dialect in self._dialects.items():
            for device in self._present(name, dialect):
                yield self._describe(name, device)
        bridges = {t.partition("/bridge/")[0] for t in self._latest if t.endswith(_BRIDGE_TOPICS)}
        known = addresses | bridges | self._prefixes
        yield from plain_devices(m for m in unread if known.isdisjoint(ancestors(m.topic)))

    def _read(self, message: Message) -> bool:
        for dialect in self._dialects.values():
            if handler := dialect.route(message.topic):
                with suppress(*REFUSALS):
                    handler(message)
                return True
        return False

    def _present(self, name: str, dialect: Dialect) -> list[Device]:
        devices = [d for d in dialect.devices.values() if d.status != "removed"]
        if name != ZWAVE_JS_UI:
            return [device for device in devices if device.slots or name == ZWAVE_JS]
        # A renamed node's old topics stay retained, with the same node id and older values.
        by_node = defaultdict(list)
        for device in devices:
            if any(last.reports for last in device.slots.values()):
                controller, _, _ = self._place(name, device)
                node = device.identity if controller in self._prefixes else ""
                by_node[controller, node or device.address].append(device)
        return [device for same in by_node.values() for device in _newest(same)]

    def _describe(self, dialect: str, device: Device) -> FoundDevice:
        controller, location, name = self._place(dialect, device)
        zone = guess_zone(location, name)
        signals = offered(device.slots, name, device.description)
        outdoors = is_outdoors(zone) and not any(signal in signals for signal in SETPOINTS)
        if outdoors:
            signals = [Signal.OUTDOOR_TEMPERATURE] if Signal.TEMPERATURE in signals else []
        found = FoundDevice(self._name, device.address, dialect, controller, name, location)
        found.description, found.status = device.description, device.status
        found.zone = "" if outdoors else zone or found.own_zone()
        for signal in signals:
            kinds = sources(signal, signals)
            endpoint = _endpoint(device, kinds[0]) if dialect == ZIGBEE2MQTT else ""
            point = Point("", signal, device.address, endpoint, "", dialect, self._name, name)
            found.points.append(point)
            if not isnan(value := choose(signal, kinds, device.slots, endpoint)[1]):
                found.values[signal] = value
        for slot, last in device.slots.items():
            if last.meter:
                found.other.setdefault("energy_kwh", last.meter.last_kwh)
            elif (
                slot.kind is SlotKind.SETPOINT and last.reports and slot.variant in _SETPOINT_NAMES
            ):
                found.other.setdefault(_SETPOINT_NAMES[slot.variant], last.value)
        return found

    def _place(self, dialect: str, device: Device) -> tuple[str, str, str]:
        """Return the device's controller, location and name."""
        if dialect == ZWAVE_JS:
            return "", device.location, device.name
        parent, _, name = device.address.rpartition("/")
        if dialect == ZWAY:
            return (
                parent.removesuffix("/status").removesuffix("/controls"),
                device.location,
                device.name,
            )
        prefixes = (prefix for prefix in ancestors(device.address) if prefix in self._prefixes)
        controller = next(prefixes, parent.partition("/")[0])
        location = parent.removeprefix(controller).strip("/")
        if dialect == ZWAVE_JS_UI:
            name = "" if name.removeprefix("nodeID_").isdecimal() else name
        return controller, location.replace("_", " "), name.replace("_", " ")


def _reading_order(message: Message) -> int:
    """A bridge says where its devices are, and a node's status means something once it is known."""
    for rank, ending in enumerate(_BRIDGE_TOPICS):
        if message.topic.endswith(ending):
            return rank
    return 3 if message.topic.endswith(("/status", "/nodeinfo", "/availability")) else 2


def _newest(devices: list[Device]) -> list[Device]:
    times = [max(last.measured_at or 0 for last in d.slots.values()) for d in devices]
    return [device for device, time in zip(devices, times, strict=True) if time == max(times)]


def _endpoint(device: Device, kind: SlotKind) -> str:
    endpoints = [slot.endpoint for slot in device.slots if slot.kind is kind]
    return "" if ROOT in endpoints else min(endpoints, default="")
