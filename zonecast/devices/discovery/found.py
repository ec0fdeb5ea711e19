"""A device that discovery has found, and the zone that its name suggests."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from zonecast.config.points import CONTROL_CHARACTERS, MAX_ZONE_CHARACTERS, Point
from zonecast.readings import MAIN_LINK
from zonecast.signals import ANY_MOMENT, SETPOINTS, TEMPERATURES, Mode, Signal

_DEVICE_WORDS = (
    "air|alarm|battery|climate|co2|contact|cool|detector|door|electric|energy|heat|heater|humidity"
    "|meter|motion|multi|multisensor|occupancy|operation|pir|plug|power|presence|radiator|sensors?"
    "|setpoint|state|status|switch|tele|temp|temperature|thermometer|thermostat|trv|valve|window"
    "|events?|up|binary"
)
# A number that follows a kind of device counts such devices, unless it is long enough for a room.
_NOT_A_PLACE = re.compile(
    rf"\b(?:{_DEVICE_WORDS})\b(?: [0-9]\b)?|\b0x[0-9a-f]{{8,}}\b", re.IGNORECASE
)
_ZWAY_DEFAULT_TITLE = re.compile(r"\(#?[0-9.]+\)$")
"""Such as 'Danfoss Thermostat Heat (5.0)', which names a maker and no place."""
_FLOOR_WORDS = r"(?:floor|level|storey)"
_FLOOR = re.compile(
    rf"\b(?:(?P<before>\d{{1,3}})(?:st|nd|rd|th) {_FLOOR_WORDS}"
    rf"|{_FLOOR_WORDS} ?(?P<after>\d{{1,3}})"
    r"|(?P<named>(?:ground|first|second|third|top) floor|basement|attic|upstairs|downstairs))\b",
    re.IGNORECASE,
)
_ROOM_NUMBER = re.compile(
    r"(?:room|office|flat|apartment|apt|unit|suite) ?(\d{1,2})\.?\d\d", re.IGNORECASE
)
_OUTDOORS = re.compile(r"outdoors?|outside|exterior|garden|weather( station)?", re.IGNORECASE)


@dataclass(slots=True)
class FoundDevice:
    """A device as discovery describes it: where it is, what it gives, and its rows."""

    link: str
    address: str
    dialect: str = ""
    controller: str = ""
    name: str = ""
    location: str = ""
    description: str = ""
    status: str = ""
    zone: str = ""
    """A guess. Empty for a sensor outdoors."""
    points: list[Point] = field(default_factory=list)
    """The rows that would read it, but for their zone."""
    values: dict[Signal, float] = field(default_factory=dict)
    other: dict[str, float] = field(default_factory=dict)
    """Values that are no signal themselves, such as a setpoint that is not in force."""
    room: str = ""
    """Its endpoint, where this is one room of a device that serves several."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Values that get no row, each with the reason."""

    def network(self) -> str:
        """Tells this device's network from the others of the site."""
        link = "" if self.link == MAIN_LINK else self.link
        return f"{link} {self.controller.replace('/', ' ').strip()}".strip()

    def own_zone(self) -> str:
        """The zone of a device that says nothing about where it is."""
        leaf = self.address.rpartition("/")[2]
        node = leaf.rpartition("_")[2]
        return f"{self.network()} {f'node {node}' if node.isdecimal() else leaf}".strip()

    def group(self) -> str:
        return guess_group(self.zone, self.location, self.name, self.address) if self.zone else ""

    def as_json(self) -> dict[str, object]:
        return {
            "device": self.address,
            "link": self.link,
            "dialect": self.dialect,
            "endpoint": self.room,
            "name": self.name,
            "location": self.location,
            "description": self.description,
            "status": self.status or "unknown",
            "zone": self.zone,
            "signals": {signal.key: shown_value(signal, v) for signal, v in self.values.items()},
            "not_yet_reported": [
                point.signal.key
                for point in self.points
                if point.signal is not None and point.signal not in self.values
            ],
            "other": {key: round(value, 2) for key, value in self.other.items()},
            "left_out": self.left_out,
        }


def shown_value(signal: Signal, value: float) -> object:
    if signal is Signal.MODE:
        return Mode(int(value)).name.lower()
    if signal in ANY_MOMENT:
        return bool(value)
    return round(value, 2 if signal in TEMPERATURES else 6)


def guess_zone(location: str, name: str) -> str:
    """'Office 101 radiator valve' is in 'Office 101'. Empty where neither tells."""
    name = "" if _ZWAY_DEFAULT_TITLE.search(name) else name
    place = location or _NOT_A_PLACE.sub("", name.replace("_", " "))
    return one_line(place.replace("/", " ")).strip(" -.,:#")


def guess_group(*names: str) -> str:
    """The floor that a name states, or else that of a number such as 'Flat 304'. Or empty."""
    texts = [re.sub(r"[\s_/-]+", " ", name) for name in names]
    if stated := next(filter(None, map(_FLOOR.search, texts)), None):
        number = stated["before"] or stated["after"]
        return f"Floor {int(number)}" if number else stated["named"].capitalize()
    numbered = next(filter(None, map(_ROOM_NUMBER.fullmatch, texts)), None)
    return f"Floor {int(numbered[1])}" if numbered else ""


def one_line(text: str, longest: int = MAX_ZONE_CHARACTERS) -> str:
    return " ".join(CONTROL_CHARACTERS.sub(" ", text).split())[:longest].strip()


def is_outdoors(zone: str) -> bool:
    return bool(_OUTDOORS.fullmatch(zone))


def tell_apart(devices: list[FoundDevice]) -> list[FoundDevice]:
    """Two networks that each have a thermostat in 'Kitchen' have a kitchen each."""
    heated = defaultdict(set)
    for device in devices:
        if any(point.signal in SETPOINTS for point in device.points):
            heated[device.zone.casefold()].add(device.network())
    for device in devices:
        if device.zone and len(heated[device.zone.casefold()]) > 1:
            device.zone = f"{device.network()} {device.zone}"
        device.zone = one_line(device.zone)
    return sorted(devices, key=lambda d: [_natural(t) for t in (d.zone, d.link, d.address, d.room)])


def _natural(text: str) -> str:
    """Room 9 comes before room 10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(8), text.casefold())
