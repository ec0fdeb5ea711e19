"""A device that discovery has found."""

from dataclasses import dataclass, field

from zonecast.config.points import Point
from zonecast.readings import MAIN_LINK
from zonecast.signals import ANY_MOMENT, TEMPERATURES, Mode, Signal


@dataclass(slots=True)
class Found:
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

    def network(self) -> str:
        """Tells this device's network from the others of the site."""
        link = "" if self.link == MAIN_LINK else self.link
        return f"{link} {self.controller.replace('/', ' ').strip()}".strip()

    def own_zone(self) -> str:
        """The zone of a device that says nothing about where it is."""
        leaf = self.address.rpartition("/")[2]
        node = leaf.rpartition("_")[2]
        return f"{self.network()} {f'node {node}' if node.isdecimal() else leaf}".strip()

    def as_json(self) -> dict[str, object]:
        return {
            "device": self.address,
            "link": self.link,
            "dialect": self.dialect,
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
        }


def shown_value(signal: Signal, value: float) -> object:
    if signal is Signal.MODE:
        return Mode(int(value)).name.lower()
    if signal in ANY_MOMENT:
        return bool(value)
    return round(value, 2 if signal in TEMPERATURES else 6)
