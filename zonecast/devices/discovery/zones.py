"""Guesses zones from what people have called their devices."""

import re
from collections import defaultdict

from zonecast.config.points import CONTROL_CHARACTERS, MAX_ZONE_CHARACTERS
from zonecast.devices.discovery.found import Found
from zonecast.signals import SETPOINTS

_DEVICE_WORDS = (
    "air|alarm|battery|climate|co2|contact|cool|detector|door|electric|energy|heat|heater|humidity"
    "|meter|motion|multi|multisensor|occupancy|operation|pir|plug|power|presence|radiator|sensors?"
    "|setpoint|state|status|switch|tele|temp|temperature|thermometer|thermostat|trv|valve|window"
)
# A number that follows a kind of device counts such devices, unless it is long enough for a room.
_NOT_A_PLACE = re.compile(
    rf"\b(?:{_DEVICE_WORDS})\b(?: [0-9]\b)?|\b0x[0-9a-f]{{8,}}\b", re.IGNORECASE
)
_ZWAY_DEFAULT_TITLE = re.compile(r"\(#?[0-9.]+\)$")
"""Such as 'Danfoss Thermostat Heat (5.0)', which names a maker and no place."""
_OUTDOORS = re.compile(r"outdoors?|outside|exterior|garden|weather( station)?", re.IGNORECASE)


def guess_zone(location: str, name: str) -> str:
    """'Office 101 radiator valve' is in 'Office 101'. Empty where neither tells."""
    name = "" if _ZWAY_DEFAULT_TITLE.search(name) else name
    place = location or _NOT_A_PLACE.sub("", name.replace("_", " "))
    return one_line(place.replace("/", " ")).strip(" -.,:#")


def one_line(text: str) -> str:
    return " ".join(CONTROL_CHARACTERS.sub(" ", text).split())[:MAX_ZONE_CHARACTERS].strip()


def is_outdoors(zone: str) -> bool:
    return bool(_OUTDOORS.fullmatch(zone))


def tell_apart(devices: list[Found]) -> list[Found]:
    """Two networks that each have a thermostat in 'Kitchen' have a kitchen each."""
    heated = defaultdict(set)
    for device in devices:
        if any(point.signal in SETPOINTS for point in device.points):
            heated[device.zone.casefold()].add(device.network())
    for device in devices:
        if device.zone and len(heated[device.zone.casefold()]) > 1:
            device.zone = f"{device.network()} {device.zone}"
        device.zone = one_line(device.zone)
    return sorted(devices, key=lambda d: [_natural(t) for t in (d.zone, d.link, d.address)])


def _natural(text: str) -> str:
    """Room 9 comes before room 10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(8), text.casefold())
