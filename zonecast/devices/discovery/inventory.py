"""The devices that some traffic shows, with what each gives and where it probably is."""

from collections.abc import Iterator
from contextlib import suppress
from math import isnan

from zonecast.config.points import DIALECTS, Point
from zonecast.devices.choice import choose, offered, sources
from zonecast.devices.device import Device
from zonecast.devices.dialects import dialect_classes
from zonecast.devices.dialects.base import DevicePlace, ancestors
from zonecast.devices.discovery.found import FoundDevice, guess_zone, is_outdoors, tell_apart
from zonecast.devices.discovery.plain_topics import plain_devices
from zonecast.devices.payloads import REFUSALS
from zonecast.devices.slots import ROOT, SlotKind
from zonecast.errors import InputError
from zonecast.readings import Message
from zonecast.signals import SETPOINTS, Signal

MAX_TOPICS = 500_000
_NOT_DEVICES = ("$", "zonecast/", "homeassistant/", "v1/")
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
        self._dialects = {d: cls(name, discovering=True) for d, cls in dialect_classes().items()}
        self._latest: dict[str, Message] = {}

    def hear(self, message: Message) -> None:
        if not message.topic:
            self._read(message)
            return
        self._latest.pop(message.topic, None)
        self._latest[message.topic] = message
        if len(self._latest) > MAX_TOPICS:
            raise InputError(f"{self._name} has more than {MAX_TOPICS:,} topics; give --topic")

    def devices(self) -> Iterator[FoundDevice]:
        messages = sorted(self._latest.values(), key=self._reading_order)
        unread = [message for message in messages if not self._read(message)]
        gateways: set[str] = set()
        claimed: set[str] = set()
        for dialect in self._dialects.values():
            gateways |= dialect.gateway_prefixes(self._latest)
            claimed |= dialect.claimed_prefixes(self._latest)
        for name, dialect in self._dialects.items():
            for device in dialect.present_devices(gateways):
                yield self._describe(name, device, dialect.place(device, gateways))
        yield from plain_devices(m for m in unread if claimed.isdisjoint(ancestors(m.topic)))

    def _read(self, message: Message) -> bool:
        for dialect in self._dialects.values():
            if handler := dialect.route(message.topic):
                with suppress(*REFUSALS):
                    handler(message)
                return True
        return False

    def _reading_order(self, message: Message) -> int:
        return sum(dialect.reading_order(message.topic) for dialect in self._dialects.values())

    def _describe(self, dialect: str, device: Device, place: DevicePlace) -> FoundDevice:
        controller, location, name = place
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
            endpoint = _endpoint(device, kinds[0]) if DIALECTS[dialect].named_endpoints else ""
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


def _endpoint(device: Device, kind: SlotKind) -> str:
    endpoints = [slot.endpoint for slot in device.slots if slot.kind is kind]
    return "" if ROOT in endpoints else min(endpoints, default="")
