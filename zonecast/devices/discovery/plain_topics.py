"""Topics in no known dialect whose names say what they carry, such as `rooms/101/presence`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import isnan, nan
from typing import Any, NamedTuple

from zonecast.config.points import Point
from zonecast.config.points.field_paths import steps_of
from zonecast.config.units import UNITS, unit_named
from zonecast.config.words import folded
from zonecast.devices.discovery.found import FoundDevice, guess_zone, is_outdoors
from zonecast.devices.discovery.unread import UnreadTopics
from zonecast.devices.fields import leaves
from zonecast.devices.payloads import (
    REFUSALS,
    SURELY_FAHRENHEIT_FROM,
    number,
    number_and_unit,
    parse,
    reason,
)
from zonecast.devices.router import Router
from zonecast.readings import Message, Reading
from zonecast.signals import POWERS, SIGNALS, TEMPERATURES, Signal

# Where a message has two names for one signal, the earlier is taken: an air conditioner's
# `temperature`, beside its `room_temperature`, is its dial.
_NAMES = {
    Signal.TEMPERATURE: "roomtemperature roomtemp currenttemperature localtemperature "
    "actualtemperature airtemperature temperature temp temperaturec tempc temperaturef tempf",
    Signal.OUTDOOR_TEMPERATURE: "outsidetemperature outdoortemp outsidetemp",
    Signal.HUMIDITY: "humidity relativehumidity rh hum",
    Signal.CO2: "carbondioxide",
    Signal.HEAT_SETPOINT: "heatingsetpoint thermostatheat",
    Signal.COOL_SETPOINT: "coolingsetpoint thermostatcool",
    Signal.MODE: "hvacmode thermostatmode thermostatoperation",
    Signal.WINDOW_OPEN: "window contact",
    Signal.DOOR_OPEN: "door",
    Signal.MOTION: "pir",
    Signal.OCCUPIED: "presence occupancy",
}
_SIGNALS = {word: signal for signal, words in _NAMES.items() for word in words.split()} | {
    folded(key): signal for key, signal in SIGNALS.items()
}
_RANKS = {word: rank for rank, word in enumerate(_SIGNALS)}
_WRAPPERS = ("value", "val", "v", "state")
_NOT_READINGS = {"config", "settings", "schedule", "calibration"}
_OF_A_CHIP = re.compile(r"esp32|cpu|chip|\bswitch\b|\bsys\b|\brelay\b", re.IGNORECASE)
_OF_A_LOAD = {"power", "apower", "energy", "current"}
_A_RELAYS_TOPIC = re.compile(r"/(relay|emeter|roller)/\d+(/|$)")
"""As Shelly writes it. The temperature beside it is the device's own, and its power is in W."""
_SIGNS_OF_A_GATEWAY = {"model", "uniqueid", "idx"}
_SENDER_KEYS = ("id", "idx", "channel")
_WATTS_FROM = 50
_MOST_VOLTS = 5
_HOTTEST_F = 140


class _Leaf(NamedTuple):
    """One value of a message, and the name that it goes by."""

    address: str
    parent: str
    """The path of the object that holds it."""
    name: str
    field: str
    raw: Any


def plain_devices(messages: Iterable[Message], unread: UnreadTopics) -> Iterator[FoundDevice]:
    """The messages come oldest first. What gives no row is noted in `unread`."""
    devices: dict[tuple[str, str], FoundDevice] = {}
    messages = list(messages)
    relays = {m.topic[: at.start()] for m in messages if (at := _A_RELAYS_TOPIC.search(m.topic))}
    for message in messages:
        if message.topic.endswith(("/set", "/get")) or not message.payload:
            continue
        try:
            payload = parse(message.payload)
        except REFUSALS as error:
            unread.add(message, reason(error))
            continue
        sender = _sender(payload, message.topic)
        all_leaves = [_named(message.topic, path, raw) for path, raw in leaves(payload)]
        chosen, taken = _chosen(all_leaves, relays), set()
        rooms = _rooms(chosen)
        for leaf in chosen:
            part = f"{sender} {leaf.parent if leaf.parent in rooms else ''}".strip()
            zone = _zone_in(_A_RELAYS_TOPIC.split(leaf.address)[0])
            point = _point(leaf, sender, message, all_leaves, is_outdoors(zone))
            if isinstance(value := _value(point, message), str):
                unread.add(message, f"{point.field}: {value}" if point.field else value)
            elif not is_outdoors(zone) or point.signal is Signal.OUTDOOR_TEMPERATURE:
                found = devices.setdefault((leaf.address, part), _device(message, leaf, zone, part))
                if point._replace(unit="") not in (p._replace(unit="") for p in found.points):
                    found.points.append(point)
                found.values[_signal_of(point)] = value
            else:
                continue
            taken.add(leaf.field)
        others = {_from(sender, leaf): leaf.raw for leaf in all_leaves if leaf.field not in taken}
        unread.add_fields(message, others, is_partly_read=bool(taken))
    return iter(devices.values())


def _signal_of(point: Point) -> Signal:
    assert point.signal is not None, "a plain row names its signal"
    return point.signal


def _device(message: Message, leaf: _Leaf, zone: str, part: str) -> FoundDevice:
    found = FoundDevice(message.link, leaf.address, room=" ".join(re.findall(r"[\w-]+", part)))
    if not is_outdoors(zone):
        found.zone = f"{zone or found.own_zone() or message.topic} {found.room}".strip()
    return found


def _sender(payload: Any, topic: str) -> str:
    """The start of a path that picks one sensor, where a gateway has one topic for all."""
    if not isinstance(payload, dict) or not payload.keys() & _SIGNS_OF_A_GATEWAY:
        return ""
    if folded(str(payload.get("id", payload.get("idx", "")))) in map(folded, topic.split("/")):
        return ""
    named = ((key, str(payload[key])) for key in _SENDER_KEYS if key in payload)
    return "".join(f"[{key}={text}]" for key, text in named if re.fullmatch(r"[\w:-]+", text))


def _named(topic: str, path: str, raw: Any) -> _Leaf:
    """A bare value goes by its topic, and one called `value` by what holds it."""
    keys = []
    with suppress(ValueError):
        keys = [str(step) for step in steps_of(path)]
    if keys and keys[-1] in _WRAPPERS:
        keys.pop()
    if keys:
        return _Leaf(topic, ".".join(keys[:-1]), folded(keys[-1]), path, raw)
    parent, _, level = topic.rpartition("/")
    if level in _WRAPPERS and parent:
        parent, _, level = parent.rpartition("/")
    return _Leaf(parent, "", folded(level), path, raw)


def _chosen(all_leaves: list[_Leaf], relays: set[str]) -> list[_Leaf]:
    """Those with a signal's name: of each object, one for each signal."""
    loads = {leaf.parent for leaf in all_leaves if leaf.name in _OF_A_LOAD}
    loads -= {leaf.parent for leaf in all_leaves if _SIGNALS.get(leaf.name) is Signal.HUMIDITY}
    if "ENERGY" in loads:  # a Tasmota plug has its thermistor on the analog pin
        loads.add("ANALOG")
    best: dict[tuple[str, Signal], _Leaf] = {}
    for leaf in sorted((e for e in all_leaves if e.name in _SIGNALS), key=lambda e: _RANKS[e.name]):
        signal = _SIGNALS[leaf.name]
        is_own = leaf.name.startswith("temp") and (
            leaf.parent in loads or leaf.address in relays or _OF_A_CHIP.search(leaf.parent)
        )
        may_be_volts = signal is Signal.BATTERY and _number(leaf.raw) <= _MOST_VOLTS
        if not (is_own or may_be_volts or _NOT_READINGS & set(leaf.parent.lower().split("."))):
            best.setdefault((leaf.parent, signal), leaf)
    fields = {leaf.field for leaf in best.values()}
    return [leaf for leaf in all_leaves if leaf.field in fields]


def _rooms(chosen: list[_Leaf]) -> set[str]:
    """Objects of one message that hold the same names are as many rooms."""
    names: dict[str, set[str]] = defaultdict(set)
    for leaf in chosen:
        names[leaf.parent].add(leaf.name)
    alike = Counter(map(frozenset, names.values()))
    return {parent for parent, own in names.items() if alike[frozenset(own)] > 1}


def _zone_in(address: str) -> str:
    """The last level that names a place."""
    for level in reversed(address.split("/")):
        if zone := guess_zone("", level):
            return zone
    return ""


def _point(
    leaf: _Leaf, sender: str, message: Message, all_leaves: list[_Leaf], is_outside: bool
) -> Point:
    signal = _SIGNALS[leaf.name]
    if signal is Signal.TEMPERATURE and is_outside:
        signal = Signal.OUTDOOR_TEMPERATURE
    if signal is Signal.OCCUPIED and leaf.field == "occupancy":
        signal = Signal.MOTION
    stated = [str(other.raw) for other in all_leaves if other.name in ("unit", "tempunit")]
    if leaf.parent == "ENERGY" or _A_RELAYS_TOPIC.search(message.topic):
        stated.append("W")
    written = number_and_unit(leaf.raw) or ()
    unit = _unit(signal, leaf.raw, [*written[1:], leaf.name[-1:], *stated])
    return Point("", signal, message.topic, _from(sender, leaf), unit, link=message.link)


def _from(sender: str, leaf: _Leaf) -> str:
    return f"{sender}.{leaf.field}" if sender else leaf.field


def _unit(signal: Signal, raw: object, stated: list[str]) -> str:
    """The stated unit, or else the likelier, written out for the operator to check."""
    for unit in filter(None, map(unit_named, stated)):
        if signal in UNITS[unit].signals:
            return unit
    if signal in TEMPERATURES:
        return "F" if SURELY_FAHRENHEIT_FROM <= _number(raw) < _HOTTEST_F else "C"
    if signal in POWERS:
        return "W" if _number(raw) >= _WATTS_FROM else "kW"
    return ""


def _number(raw: object) -> float:
    try:
        return number(raw)
    except REFUSALS:
        return nan


def _value(point: Point, message: Message) -> float | str:
    """What the row would read from the message, or why it reads nothing."""
    readings = (e for e in Router([point]).decode(message) if isinstance(e, Reading))
    if (reading := next(readings, None)) is None:
        return "it gives no value yet"
    return reading.fault or "it is off" if isnan(reading.value) else reading.value
