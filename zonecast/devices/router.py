"""Which topics to subscribe to, and what reads each: bytes in, events out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import msgspec

from zonecast.config.points import Point
from zonecast.devices.device import Device, DeviceSnapshot
from zonecast.devices.dialects import dialect_classes
from zonecast.devices.dialects.base import Controllers, Dialect, Handler, ancestors
from zonecast.devices.dialects.plain import PlainTopic
from zonecast.devices.dialects.plain_dial import DialPosition, PlainDial, dials_among
from zonecast.devices.dialects.plain_values import PlainEnergy, PlainValue, value_for
from zonecast.devices.meter import EnergyMeter
from zonecast.devices.payloads import REFUSALS, reason
from zonecast.devices.setpoints import Setpoints
from zonecast.devices.slots import SlotKind
from zonecast.readings import WEATHER_LINK, Channel, Event, Message, Rejected
from zonecast.signals import ANY_MOMENT, LAST_VALUE, SETPOINTS, Signal

WEATHER = Channel("", Signal.OUTDOOR_TEMPERATURE, "Open-Meteo", WEATHER_LINK)
WEATHER_TOPIC = "$zonecast/weather"

_MAX_ROUTES = 250_000
"""Remembered per link. Further topics are looked up each time."""
_FEW_TOPICS = 8
_MANY_ROOTS = 32

_Levels = tuple[str, ...]


class _Saved(msgspec.Struct, omit_defaults=True):
    """A released format. Each part's `name` is what is stored, and a new part needs a default."""

    devices: dict[tuple[str, str], DeviceSnapshot] = msgspec.field(name="devices")
    """By link and address."""
    meters: dict[tuple[str, str, str], EnergyMeter] = msgspec.field(name="meters")
    """By link, topic and field."""
    controllers: dict[tuple[str, str], Controllers] = msgspec.field(
        default_factory=dict, name="controllers"
    )
    """By link and dialect."""
    dials: dict[tuple[str, str, str], DialPosition] = msgspec.field(
        default_factory=dict, name="dials"
    )
    """By link, topic and field."""


class Router:
    """Owns the readers of a points list's topics and devices, and all that they remember."""

    def __init__(self, points: Iterable[Point], written: Iterable[Point] = ()) -> None:
        """The `written` rows' setpoints give a `SetpointReport`, also if `points` lacks them."""
        self._topics: dict[str, dict[str, PlainTopic]] = defaultdict(dict)
        self._dialects: dict[str, dict[str, Dialect]] = defaultdict(dict)
        self._names: dict[tuple[str, str], str] = {}
        self.setpoints = Setpoints(self._dialects)
        live = [point for point in points if point.topic]
        self._add_devices(point for point in live if point.dialect)
        self._add_values(live)
        self._meters = {at: v for at, v in self._values() if isinstance(v, PlainEnergy)}
        self._dials: dict[tuple[str, str], list[PlainDial]] = defaultdict(list)
        """By the link and topic of each, and by those of its mode."""
        self._add_dials()
        self._add_written(written)
        weather = PlainTopic()
        weather.values = (PlainValue(WEATHER, "value", ""),)
        self._routes: dict[str, dict[str, Handler]] = defaultdict(dict)
        self._routes[WEATHER_LINK][WEATHER_TOPIC] = weather.read
        self._other_topics: dict[str, list[str]] = defaultdict(list)

    def add_readers(self, link: str, readers: Mapping[str, Handler]) -> None:
        """For topics that are no device's, and that no row names."""
        self._routes[link].update(readers)
        self._other_topics[link] += readers

    @property
    def channels(self) -> Sequence[Channel]:
        """All that the points list is known to give. A row with no signal adds to it in time."""
        from_devices = (channel for device in self.devices() for channel in device.channels)
        return [*(value.channel for _, value in self._values()), *from_devices]

    def devices(self) -> Iterator[Device]:
        for _, dialect in self._each_dialect():
            yield from dialect.devices.values()

    def name_of(self, link: str, device: str) -> str:
        """Its name in the points list, or else its own, or else its address."""
        known = (dialect.devices.get(device) for dialect in self._dialects[link].values())
        return self._names.get((link, device)) or next(
            (d.name for d in known if d and d.name), device
        )

    def subscriptions(self, link: str) -> list[str]:
        """Filters that deliver each wanted message once."""
        return list(self.filters_with_qos(link))

    def filters_with_qos(self, link: str) -> dict[str, int]:
        """QoS 1 wherever a person's act may be reported, and 0 for mere measurements.

        Those then neither fill the broker's queue nor come out of it looking fresh.
        """
        events = {t for dialect in self._dialects[link].values() for t in dialect.topics()}
        events.update(
            name
            for name, topic in self._topics[link].items()
            if any(value.channel.signal in (*ANY_MOMENT, *LAST_VALUE) for value in topic.values)
        )
        events.update(self.setpoints.topics(link))
        return covering_filters([*self._topics[link], *self._other_topics[link], *events], events)

    def devices_on(self, link: str, topic: str) -> set[str]:
        """The devices that a message on this topic may have spoken of."""
        plain = self._topics[link].get(topic)
        names = {value.channel.device for value in plain.values} if plain else set()
        for dialect in self._dialects[link].values():
            if dialect.route(topic) and not dialect.is_list(topic):
                own = dialect.devices.keys() & {topic, *ancestors(topic)}
                names.update(own or dialect.devices)
        return names

    def unmatched_fields(self) -> list[str]:
        """The rows whose topic has been heard, but never with their field."""
        return [
            f"{topic}: {value.unmatched}"
            for (_, topic, _), value in self._values()
            if value.misses and value.unmatched
        ]

    def is_list(self, link: str, topic: str) -> bool:
        """Whether a message is needed however large it is."""
        return any(dialect.is_list(topic) for dialect in self._dialects[link].values())

    def presence_query(self, link: str, address: str) -> tuple[str, bytes] | None:
        """What to send to have a device say if someone is there, where its dialect can ask."""
        for dialect in self._dialects[link].values():
            if device := dialect.devices.get(address):
                return dialect.presence_query(device)
        return None

    def decode(self, message: Message) -> Sequence[Event]:
        """Never raises: what cannot be read is `Rejected`, and changes nothing."""
        try:
            handler = self._routes[message.link].get(message.topic) or self._route(message)
            return handler(message) if handler else ()
        except REFUSALS as error:
            return [Rejected(message.topic or message.link, reason(error))]

    def reads(self, message: Message) -> bool:
        """Whether the points list wants a message. A wildcard may bring others too."""
        return bool(self._routes[message.link].get(message.topic) or self._route(message))

    def export(self) -> bytes:
        """Units, modes, setpoints, meter baselines, and what devices and controllers are.

        Other values are left out. They would change the bytes with every message, and after a
        restart could make a new arrival look like a repeat of old motion.
        """
        devices = {(d.link, d.address): d.snapshot() for d in self.devices() if d.is_known}
        controllers = {
            key: dialect.controllers
            for key, dialect in self._each_dialect()
            if dialect.controllers != Controllers()
        }
        meters = {key: value.meter for key, value in self._meters.items()}
        dials = {dial.place: dial.position for own in self._dials.values() for dial in own}
        return msgspec.msgpack.encode(_Saved(devices, meters, controllers, dials))

    def load(self, exported: bytes) -> None:
        """Take over what concerns this points list."""
        saved = msgspec.msgpack.decode(exported, type=_Saved)
        for device in self.devices():
            if snapshot := saved.devices.get((device.link, device.address)):
                device.restore(snapshot)
        for link_and_name, dialect in self._each_dialect():
            dialect.controllers = saved.controllers.get(link_and_name, dialect.controllers)
        for key, value in self._values():
            if isinstance(value, PlainEnergy) and key in saved.meters:
                value.meter = msgspec.structs.replace(saved.meters[key])
        for dial in (dial for own in self._dials.values() for dial in own):
            dial.position = msgspec.structs.replace(saved.dials.get(dial.place, dial.position))

    def _each_dialect(self) -> Iterator[tuple[tuple[str, str], Dialect]]:
        for link, dialects in self._dialects.items():
            yield from (((link, name), dialect) for name, dialect in dialects.items())

    def _values(self) -> Iterator[tuple[tuple[str, str, str], PlainValue]]:
        for link, topics in self._topics.items():
            for name, topic in topics.items():
                yield from (((link, name, value.field), value) for value in topic.values)

    def _dialect(self, link: str, name: str) -> Dialect:
        if name not in self._dialects[link]:
            self._dialects[link][name] = dialect_classes()[name](link)
        return self._dialects[link][name]

    def _add_devices(self, points: Iterable[Point]) -> None:
        by_device = defaultdict(list)
        for point in points:
            by_device[point.link, point.dialect, point.topic].append(point)
            if point.name:
                self._names.setdefault((point.link, point.topic), point.name)
        for (link, dialect, address), own in by_device.items():
            self._dialect(link, dialect).devices[address] = Device(link, address, tuple(own))

    def _add_values(self, points: Sequence[Point]) -> None:
        by_zone = defaultdict(set)
        for point in points:
            by_zone[point.zone].add(point.signal)
        taken = set(self.channels)
        for point in points:
            if point.dialect or point.signal is None:
                continue
            device, kind = self._origin(point)
            latches = point.signal is Signal.MOTION and (
                kind is not None or point.field == "occupancy"
            )
            channel = Channel(point.zone, point.signal, device, point.link, latches)
            if channel in taken:
                channel = channel._replace(device=f"{point.topic} {point.field}".strip())
            taken.add(channel)
            if point.name:
                self._names.setdefault((point.link, channel.device), point.name)
            topic = self._topics[point.link].setdefault(point.topic, PlainTopic())
            reader = value_for(point, channel, kind, by_zone[point.zone])
            topic.values += (reader,)
            if point.signal in SETPOINTS:
                self.setpoints.add_row(point, reader, topic)

    def _add_dials(self) -> None:
        for dial, mode_at in dials_among((at, value.channel) for at, value in self._values()):
            self.setpoints.add_dial(dial)
            for link_and_topic in {dial.place[:2], mode_at[:2]}:
                self._dials[link_and_topic].append(dial)

    def _add_written(self, points: Iterable[Point]) -> None:
        for point in points:
            if point.command_topic:
                self.setpoints.add_command(point)
            elif point.dialect and point.may_be_setpoint:
                devices = self._dialect(point.link, point.dialect).devices
                devices.setdefault(point.topic, Device(point.link, point.topic)).is_written = True

    def _origin(self, point: Point) -> tuple[str, SlotKind | None]:
        """A dialect's topic shows which device it is from, and what kind of value it carries."""
        for name, dialect_class in dialect_classes().items():
            if (source := dialect_class.source_of(point.topic)) is None:
                continue
            if not dialect_class.follows_sources:
                return source
            devices = self._dialect(point.link, name).devices
            if source.address not in devices:  # to hear when it is dead
                devices[source.address] = Device(point.link, source.address)
            return devices[source.address].address, source.kind
        return point.topic, None

    def _route(self, message: Message) -> Handler | None:
        routes = [dialect.route(message.topic) for dialect in self._dialects[message.link].values()]
        routes += self.setpoints.readers(message.link, message.topic)
        if topic := self._topics[message.link].get(message.topic):
            routes.append(topic.read)
        if not (handlers := [handler for handler in routes if handler]):
            return None
        handler = handlers[0] if len(handlers) == 1 else partial(_by_each, handlers)
        for dial in self._dials.get((message.link, message.topic), ()):
            handler = partial(dial.read, handler)
        if len(known := self._routes[message.link]) < _MAX_ROUTES:
            known[message.topic] = handler
        return handler


def _by_each(handlers: Sequence[Handler], message: Message) -> list[Event]:
    return [event for handler in handlers for event in handler(message)]


def covering_filters(topics: Iterable[str], events: Iterable[str] = ()) -> dict[str, int]:
    """Cover thousands of topics with a few filters that never overlap.

    Each filter comes with its QoS, which is 1 if it covers any of `events`.
    `topics` may hold `+`, but not at the first level, and no `#`.
    Filters of different depth cannot overlap, nor can those that differ at one fixed level.
    """
    by_depth: dict[tuple[int, str], set[_Levels]] = defaultdict(set)
    for topic in topics:
        levels = tuple(topic.split("/"))
        # No wildcard matches a first level that starts with $.
        by_depth[len(levels), levels[0] if topic.startswith("$") else ""].add(levels)
    marked = {tuple(topic.split("/")) for topic in events}
    filters: dict[str, int] = {}
    for alike in by_depth.values():
        for group in _split(alike, _most_telling_level(alike)):
            for part in _set_apart(group, marked):
                filters |= _filters_for(part, marked)
    return dict(sorted(filters.items()))


def _split(topics: Iterable[_Levels], level: int) -> list[list[_Levels]]:
    groups = defaultdict(list)
    for levels in topics:
        groups[levels[level]].append(levels)
    return list(groups.values())


def _set_apart(group: list[_Levels], marked: set[_Levels]) -> list[list[_Levels]]:
    """Split a group at a level that tells its marked topics from the rest, if there is one."""
    for level, names in enumerate(zip(*group, strict=True)):
        if "+" not in names and len(set(names)) <= _MANY_ROOTS:
            parts = _split(group, level)
            if all(marked.isdisjoint(part) or marked.issuperset(part) for part in parts):
                return parts
    return [group]


def _filters_for(group: list[_Levels], marked: set[_Levels]) -> dict[str, int]:
    if len(group) <= _FEW_TOPICS and not any("+" in levels for levels in group):
        return {"/".join(levels): int(levels in marked) for levels in group}
    common = (names[0] if len(set(names)) == 1 else "+" for names in zip(*group, strict=True))
    return {"/".join(common): int(not marked.isdisjoint(group))}


def _most_telling_level(topics: set[_Levels]) -> int:
    """The first, unless each device has a first level of its own."""
    names = [set(level) for level in zip(*topics, strict=True)]
    if len(names[0]) <= _MANY_ROOTS:
        return 0
    return min((len(level), at) for at, level in enumerate(names) if "+" not in level)[1]
