"""The units that a points list or a device may name."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from zonecast.signals import ANY_MOMENT, POWERS, TEMPERATURES, Signal

INVERTED = "inverted"
"""The unit of a state whose true means closed, or nobody."""


class Unit(NamedTuple):
    """One unit: the signals that it fits, its spellings and its conversion."""

    signals: Collection[Signal]
    other_spellings: str = ""
    factor: float = 1.0
    zero: float = 0.0

    def convert(self, number: float) -> float:
        """Into zonecast's unit. Energy becomes kWh."""
        return (number - self.zero) * self.factor

    def convert_back(self, value: float) -> float:
        return value / self.factor + self.zero


_RUNNING = (Signal.HEATING, Signal.COOLING)
_OPENINGS = (Signal.WINDOW_OPEN, Signal.DOOR_OPEN)
UNITS = {
    "C": Unit(TEMPERATURES, "oc degc degreesc celsius degreescelsius centigrade"),
    "F": Unit(TEMPERATURES, "of degf degreesf fahrenheit degreesfahrenheit", 1 / 1.8, 32),
    "K": Unit(TEMPERATURES, "kelvin", zero=273.15),
    "%": Unit((Signal.HUMIDITY, Signal.BATTERY, *_RUNNING, *_OPENINGS), "percent pct rh %rh rh%"),
    "ppm": Unit((Signal.CO2,)),
    "W": Unit(POWERS, "watt watts", 0.001),
    "kW": Unit(POWERS, "kilowatt kilowatts"),
    "Btu/h": Unit(POWERS, "btuh btu/hr", 0.000_293_071),
    "Wh": Unit(POWERS, factor=0.001),
    "kWh": Unit(POWERS),
    "C/10": Unit(TEMPERATURES, factor=0.1),
    "C/100": Unit(TEMPERATURES, factor=0.01),
    "F/10": Unit(TEMPERATURES, factor=0.1 / 1.8, zero=320),
    "%/10": Unit((Signal.HUMIDITY,), factor=0.1),
    "%/100": Unit((Signal.HUMIDITY,), factor=0.01),
    "fraction": Unit((Signal.HUMIDITY,), factor=100),
    "bool": Unit((*ANY_MOMENT, *_RUNNING), "boolean"),
    INVERTED: Unit((*ANY_MOMENT, *_RUNNING), "invert"),
}
ENERGY_UNITS = ("Wh", "kWh")

_BY_SPELLING = {
    spelling: name
    for name, unit in UNITS.items()
    for spelling in (name.casefold(), *unit.other_spellings.split())
}


def parts_of(unit: str) -> int:
    """100 for a unit that counts hundredths, as `C/100` does, and 1 for a whole one."""
    parts = unit.rpartition("/")[2]
    return int(parts) if parts.isdecimal() else 1


@lru_cache(maxsize=64)
def unit_named(text: str) -> str | None:
    """Return the key in `UNITS` for a spelling such as '°F', 'deg F' or 'fahrenheit'."""
    return _BY_SPELLING.get(re.sub(r"[\s°._]", "", unicodedata.normalize("NFKC", text)).casefold())
