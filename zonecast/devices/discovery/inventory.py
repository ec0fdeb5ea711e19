"""The devices that some traffic shows, with what each gives and where it probably is."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from math import isnan

from zonecast.config.points import DIALECTS, Point
from zonecast.devices.choice import choose, offered, on_endpoint, rooms_of, sources
from zonecast.devices.device import Device
from zonecast.devices.dialects import dialect_classes
from zonecast.devices.dialects.base import DevicePlace, ancestors
from zonecast.devices.discovery.found import FoundDevice, guess_zone, is_outdoors, tell_apart
from zonecast.devices.discovery.plain_topics import plain_devices
from zonecast.devices.discovery.unread import UnreadTopics
from zonecast.devices.payloads import MAX_BYTES, REFUSALS, reason
from zonecast.devices.slots import ROOT, SlotKind, Slots
from zonecast.errors import InputError
from zonecast.readings import Message, Rejected
from zonecast.signals import ANY_MOMENT, SETPOINTS, Signal

MAX_TOPICS = 500_000
_NOT_DEVICES = ("$", "zonecast/", "v1/")
_HOME_ASSISTANT = "homeassistant/"
_HOUSEKEEPING = re.compile(r"/(bridge|driver|_CLIENTS|_EVENTS|Broadcast\w*)/|/(set|get)$")
_MOST_SHAPES = 32
_SHAPE = re.compile(rb'"(?:idx?|channel)"\s*:\s*[^,}]{1,40}|"[^"]{1,80}"(?=\s*:)')
"""What tells apart the messages of one topic: their keys, and who sent them."""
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
        self.unread = UnreadTopics()
        """What was not understood, once `devices` has been called."""

    def hear(self, message: Message) -> None:
        if not message.topic.startswith(_NOT_DEVICES):
            if message.link not in self._links:
                self._links[message.link] = _Link(message.link, self.unread)
            self._links[message.link].hear(message)

    def devices(self) -> list[FoundDevice]:
        return tell_apart([found for link in self._links.values() for found in link.devices()])


class _Link:
    def __init__(self, name: str, unread: UnreadTopics) -> None:
        self._name = name
        self._unread = unread
        self._shapes: dict[str, dict[int, Message]] = defaultdict(dict)
        """The latest of each kind of JSON message on a topic, since updates may be partial."""
        self._dialects = {d: cls(name, discovering=True) for d, cls in dialect_classes().items()}
        self._latest: dict[str, Message] = {}

    def hear(self, message: Message) -> None:
        if not message.topic:
            self._read(message)
            return
        self._latest.pop(message.topic, None)
        self._latest[message.topic] = message
        if message.payload.startswith(b"{"):
            shapes, shape = (
                self._shapes[message.topic],
                hash(tuple(_SHAPE.findall(message.payload[:MAX_BYTES]))),
            )
            if shapes.pop(shape, None) or len(shapes) < _MOST_SHAPES:
                shapes[shape] = message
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
        found = [
            room
            for name, dialect in self._dialects.items()
            for device in dialect.present_devices(gateways)
            for room in self._rooms(name, device, dialect.place(device, gateways))
        ]
        self._note_devices(found)
        self._note_bare_devices({device.address for device in found})
        plain = [m for m in unread if claimed.isdisjoint(ancestors(m.topic))]
        self._note_claimed({m.topic for m in unread} - {m.topic for m in plain}, claimed, found)
        yield from found
        yield from plain_devices(self._of_each_shape(plain), self._unread)

    def _of_each_shape(self, messages: Iterable[Message]) -> Iterator[Message]:
        for message in messages:
            if not message.topic.startswith(_HOME_ASSISTANT):
                yield from (
                    m for m in self._shapes.get(message.topic, {}).values() if m is not message
                )
                yield message
            elif not message.topic.endswith(("/config", "/status")):
                self._unread.add(message, "Home Assistant's copy of a value")

    def _note_devices(self, devices: Iterable[FoundDevice]) -> None:
        for device in devices:
            if device.left_out or all(point.signal is Signal.BATTERY for point in device.points):
                for note in _notes_on(device.left_out, device.description):
                    self._unread.add_at(self._name, device.address, note)

    def _note_bare_devices(self, offered_addresses: Collection[str]) -> None:
        for dialect in self._dialects.values():
            for address, device in dialect.devices.items():
                if not (device.slots or device.status == "removed" or address in offered_addresses):
                    for note in _notes_on(device.left_out, device.description):
                        self._unread.add_at(self._name, address, note)

    def _note_claimed(
        self, topics: set[str], claimed: Collection[str], devices: Iterable[FoundDevice]
    ) -> None:
        """A gateway's topics that are of no device that was found, by their next level."""
        addresses = {device.address for device in devices}
        for topic in sorted(topics):
            chain = [topic, *ancestors(topic)]
            if addresses.isdisjoint(chain) and not _HOUSEKEEPING.search(topic):
                place = next(each for each in chain if each.rpartition("/")[0] in claimed)
                self._unread.add_at(self._name, place, "no room's signal in its topics")

    def _read(self, message: Message) -> bool:
        for dialect in self._dialects.values():
            if handler := dialect.route(message.topic):
                try:
                    events = handler(message)
                except REFUSALS as error:
                    events = [Rejected(message.topic or "a frame", reason(error))]
                for refusal in (event for event in events if isinstance(event, Rejected)):
                    self._unread.add_at(self._name, refusal.topic, refusal.reason)
                return True
        return False

    def _reading_order(self, message: Message) -> int:
        return sum(dialect.reading_order(message.topic) for dialect in self._dialects.values())

    def _rooms(self, dialect: str, device: Device, place: DevicePlace) -> Iterator[FoundDevice]:
        """A device with several thermostats is as many zones. The first has what is no room's."""
        if not (rooms := rooms_of(device.slots)):
            yield self._describe(dialect, device, place, device.slots)
        for room in rooms:
            slots = on_endpoint(device.slots, room)
            if room == rooms[0]:
                kinds = {slot.kind for slot in slots}
                rest = {s: last for s, last in device.slots.items() if s.endpoint not in rooms}
                slots |= {slot: last for slot, last in rest.items() if slot.kind not in kinds}
            found = self._describe(dialect, device, place, slots, room)
            found.zone = f"{found.zone} {room}"
            found.left_out = {k: why for k, why in found.left_out.items() if k.endswith(f"_{room}")}
            yield found

    def _describe(
        self, dialect: str, device: Device, place: DevicePlace, slots: Slots, room: str = ""
    ) -> FoundDevice:
        controller, location, name = place
        zone = guess_zone(location, name)
        signals = offered(slots, name, device.description)
        outdoors = is_outdoors(zone) and not any(signal in signals for signal in SETPOINTS)
        if outdoors:
            signals = [Signal.OUTDOOR_TEMPERATURE] if Signal.TEMPERATURE in signals else []
        found = FoundDevice(self._name, device.address, dialect, controller, name, location)
        found.description, found.status = device.description, device.status
        found.room, found.left_out = room, device.left_out
        found.zone = "" if outdoors else zone or found.own_zone()
        for signal in signals:
            kinds = sources(signal, signals)
            is_named = room or DIALECTS[dialect].named_endpoints
            endpoint = _endpoint(slots, signal, kinds, room) if is_named else ""
            point = Point("", signal, device.address, endpoint, "", dialect, self._name, name)
            found.points.append(point)
            if not isnan(value := choose(signal, kinds, device.slots, endpoint)[1]):
                found.values[signal] = value
        for slot, last in slots.items():
            if last.meter:
                found.other.setdefault("energy_kwh", last.meter.last_kwh)
            elif (
                slot.kind is SlotKind.SETPOINT and last.reports and slot.variant in _SETPOINT_NAMES
            ):
                found.other.setdefault(_SETPOINT_NAMES[slot.variant], last.value)
        return found


def _notes_on(left_out: Mapping[str, str], description: str) -> list[str]:
    notes = [f"{key}, since {why}" for key, why in left_out.items()]
    return notes or [f"no room's signal ({description})" if description else "no room's signal"]


def _endpoint(slots: Slots, signal: Signal, kinds: Collection[SlotKind], room: str) -> str:
    """The room's or the thermostat's, or else the first. Any of several may show a person."""
    main = next(kind for kind in kinds if any(slot.kind is kind for slot in slots))
    endpoints = {slot.endpoint for slot in slots if slot.kind is main}
    dials = {room} if room else {s.endpoint for s in slots if s.kind is SlotKind.SETPOINT}
    if signal in ANY_MOMENT and len(endpoints) > 1:
        return ""
    first = min(endpoints & dials or endpoints, key=lambda name: (name != ROOT, len(name), name))
    return "" if first == ROOT else first
