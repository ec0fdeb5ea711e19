"""Topics in no known dialect whose names say what they carry, such as `rooms/101/presence`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import isnan

from zonecast.config.points import Point
from zonecast.config.units import UNITS, unit_named
from zonecast.devices.discovery.found import FoundDevice, guess_zone, is_outdoors
from zonecast.devices.payloads import REFUSALS, SURELY_FAHRENHEIT_FROM, number, parse
from zonecast.devices.router import Router
from zonecast.devices.words import folded
from zonecast.readings import Message, Reading
from zonecast.signals import POWERS, SIGNALS, TEMPERATURES, Signal

_SIGNALS = {folded(key): signal for key, signal in SIGNALS.items()} | {
    word: signal
    for signal, words in {
        Signal.TEMPERATURE: "temp airtemperature currenttemperature localtemperature",
        Signal.OUTDOOR_TEMPERATURE: "outsidetemperature outdoortemp",
        Signal.HUMIDITY: "rh relativehumidity",
        Signal.HEAT_SETPOINT: "heatingsetpoint thermostatheat",
        Signal.COOL_SETPOINT: "coolingsetpoint thermostatcool",
        Signal.MODE: "hvacmode thermostatmode thermostatoperation",
        Signal.WINDOW_OPEN: "window contact",
        Signal.DOOR_OPEN: "door",
        Signal.MOTION: "pir",
        Signal.OCCUPIED: "presence occupancy",
    }.items()
    for word in words.split()
}
_WATTS_FROM = 50


def plain_devices(messages: Iterable[Message]) -> Iterator[FoundDevice]:
    devices: dict[str, FoundDevice] = {}
    for message in messages:
        for address, signal, field, raw, stated in _candidates(message):
            zone = _zone_in(address)
            if signal is Signal.TEMPERATURE and is_outdoors(zone):
                signal = Signal.OUTDOOR_TEMPERATURE
            if signal is Signal.OCCUPIED and field == "occupancy":
                signal = Signal.MOTION
            point = Point("", signal, message.topic, field, _unit(signal, raw, stated))
            point = point._replace(link=message.link)
            if (value := _value(point, message)) is None:
                continue
            found = devices.setdefault(address, FoundDevice(message.link, address))
            found.zone = "" if is_outdoors(zone) else zone or found.own_zone() or message.topic
            if found.zone or signal is Signal.OUTDOOR_TEMPERATURE:
                found.points.append(point)
                found.values[signal] = value
    return (found for found in devices.values() if found.points)


def _zone_in(address: str) -> str:
    """The last level that names a place."""
    for level in reversed(address.split("/")):
        if zone := guess_zone("", level):
            return zone
    return ""


def _candidates(message: Message) -> Iterator[tuple[str, Signal, str, object, object]]:
    """Yield the device, signal, field, value and stated unit of all that has a signal's name."""
    parent, _, leaf = message.topic.rpartition("/")
    if leaf in ("set", "get"):
        return
    with suppress(*REFUSALS):
        payload, named = parse(message.payload), _SIGNALS.get(folded(leaf))
        if not isinstance(payload, dict):
            if named is not None:
                yield parent, named, "", payload, ""
        elif named is not None and ("value" in payload or "state" in payload):
            key = "value" if "value" in payload else "state"
            yield parent, named, key, payload[key], payload.get("unit")
        else:
            nested = {f"{key}.": inner for key, inner in payload.items() if isinstance(inner, dict)}
            for path, fields in {"": payload, **nested}.items():
                for key, raw in fields.items():
                    if (signal := _SIGNALS.get(folded(key))) is not None:
                        yield message.topic, signal, path + key, raw, ""


def _unit(signal: Signal, raw: object, stated: object) -> str:
    """The stated unit, or else the likelier, written out for the operator to check."""
    if isinstance(stated, str) and (unit := unit_named(stated)) and signal in UNITS[unit].signals:
        return unit
    with suppress(*REFUSALS):
        if signal in TEMPERATURES:
            return "F" if number(raw) >= SURELY_FAHRENHEIT_FROM else "C"
        if signal in POWERS:
            return "W" if number(raw) >= _WATTS_FROM else "kW"
    return ""


def _value(point: Point, message: Message) -> float | None:
    """What the row would read from the message."""
    events = Router([point]).decode(message)
    return next((e.value for e in events if isinstance(e, Reading) and not isnan(e.value)), None)
