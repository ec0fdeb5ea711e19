"""What a column's or key's name says of its signal, unit and zone."""

import re
from functools import lru_cache
from pathlib import Path

from zonecast.config.units import unit_named
from zonecast.history.read.cells import unit_of
from zonecast.signals import SIGNALS, Signal
from zonecast.tables import column_key

_ALIASES = {
    Signal.TEMPERATURE: "temp indoor_temperature room_temperature air_temperature",
    Signal.HUMIDITY: "rh relative_humidity indoor_humidity",
    Signal.CO2: "carbon_dioxide",
    Signal.OUTDOOR_TEMPERATURE: "outdoor_temp outside_temperature outside_temp",
    Signal.HEAT_SETPOINT: "heating_setpoint",
    Signal.COOL_SETPOINT: "cooling_setpoint",
    Signal.MODE: "hvac_mode thermostat_mode system_mode",
    Signal.OCCUPIED: "occupancy presence",
}
_BY_LETTERS = {
    name.replace("_", ""): signal
    for key, signal in SIGNALS.items()
    for name in [key, *_ALIASES.get(signal, "").split()]
}

_MOST_WORDS = 4
"""In the name of a signal."""
_MARKED_UNIT = re.compile(
    r"[(\[]\s*([^()\[\]]{1,20}?)\s*[)\]]"
    r"|([°º]\s?[CF]|deg\w*?[ _]?[CF]|celsius|fahrenheit|ppm|%)(?![a-z])"
    r"|[\s_](kwh?|wh|watts?)$",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def signal_named(name: str) -> tuple[Signal | None, str]:
    """Return the signal and unit in a name such as 'Heat setpoint (°F)' or 'power_w'."""
    words = column_key(name).split("_")
    if len(words) > 2 and unit_named(words[-1]) == unit_named(words[-2]) is not None:
        words.pop()  # as in 'Temperature_Celsius(°C)'
    for cut in range(min(len(words), _MOST_WORDS), 0, -1):
        if (signal := _BY_LETTERS.get("".join(words[:cut]))) is not None:
            percent = "%" if "%" in name else ""  # which `column_key` drops
            unit = unit_of(signal, "".join(words[cut:]) or percent)
            if unit is not None:
                return signal, unit
    return None, ""


def zone_and_signal(name: str) -> tuple[str, Signal, str] | None:
    """Part a name such as 'Office 1 temperature' or '101.occupied' into zone, signal and unit."""
    for gap in re.finditer(r"[\s._:/-]+", name):
        signal, unit = signal_named(name[gap.end() :])
        if signal is not None and gap.start():
            return name[: gap.start()], signal, unit
    return None


def file_name(path: Path) -> str:
    return path.name.removesuffix(".gz").rsplit(".", 1)[0]


def unit_marked_in(name: str) -> str:
    """Return a unit that any name sets apart, as in 'Lounge (°F)' or 'temp_in__degC'."""
    units = (unit_named("".join(groups)) for groups in _MARKED_UNIT.findall(name))
    return next(filter(None, units), "")
