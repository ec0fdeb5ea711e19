"""Which zone, signal and unit the operator's own device and key names stand for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zonecast.config.points import Point
from zonecast.config.units import ENERGY_UNITS, INVERTED
from zonecast.history.options import ReadOptions
from zonecast.history.read.cells import unit_of
from zonecast.signals import (
    BIN_COLUMNS,
    FROM_THE_SITE,
    SETBACK_KEYS,
    SETPOINTS,
    SIGNALS,
    TEMPERATURES,
    Signal,
)
from zonecast.tables import column_key

SITE = ""
MOST_SERIES = 100_000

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


def signal_named(name: str) -> tuple[Signal | None, str]:
    """Return the signal and unit in a name such as 'Heat setpoint (°F)' or 'power_w'."""
    words = column_key(name).split("_")
    for cut in range(len(words), 0, -1):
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


class SeriesOrigin(NamedTuple):
    """One key of one device, and what its names alone suggest."""

    device: str
    key: str
    zone: str | None
    signal: Signal | None
    unit: str = ""
    sole: bool = False
    """It is the device's one value, so the points list need not name the key."""
    optional: bool = False
    """The format always has it, so leaving it out is no news."""


@dataclass(slots=True)
class HistorySeries:
    """One signal of one device in a history, and the zones that it feeds."""

    device: str
    key: str
    signal: Signal
    unit: str
    """That of its first values; empty where nobody stated one."""
    zones: list[str]
    column: int
    """Its place in `BIN_COLUMNS`: its signal's, unless it is a setback."""


class SeriesCatalogue:
    """A history's numbered series, and the points list's names for them."""

    def __init__(self, points: Sequence[Point] | None, options: ReadOptions) -> None:
        self.series: list[HistorySeries] = []
        self.unreadable_units: dict[str, None] = {}
        self._numbers: dict[tuple[object, ...], int] = {}
        self._points = points
        self._unit = options.unit or ""
        self._setback_keys = SETBACK_KEYS if options.with_setbacks else ()
        self._by_device: dict[str, list[Point]] = defaultdict(list)
        self._by_key: dict[tuple[str, str], list[Point]] = defaultdict(list)
        for point in points or ():
            if not point.zone and point.signal not in FROM_THE_SITE:
                continue  # no zone's bins take it
            if point.history_device:
                self._by_device[point.history_device.casefold()].append(point)
            elif point.history_key:
                self._by_key[point.zone, column_key(point.history_key)].append(point)
        names = {p.former_zone: p.zone for p in points or () if p.former_zone}
        names |= {p.zone: p.zone for p in points or ()} | {SITE: SITE}
        self._zones = {_folded(name): zone for name, zone in names.items()} | names

    @property
    def zones(self) -> set[str]:
        """Those of the points list."""
        return set(self._zones.values()) - {SITE}

    def knows(self, device: str, zone: str | None) -> bool:
        return device.casefold() in self._by_device or self._zone(zone) is not None

    def add(self, origin: SeriesOrigin) -> list[tuple[int, str]]:
        """Return the number of each series that an origin feeds, and the unit to read it in."""
        found: dict[tuple[Signal, str], list[str]] = defaultdict(list)
        for zone, signal, listed in self._targets(origin):
            stated = origin.unit or listed or (self._unit if signal in TEMPERATURES else "")
            unit = unit_of(signal, stated)
            if unit is None or unit in ENERGY_UNITS:
                self.unreadable_units[f"{origin.key} in {stated}"] = None
                continue
            if not unit and origin.key == "contact":
                unit = INVERTED  # Zigbee2MQTT's `contact` is true while the window is closed
            found[signal, unit].append(zone)
        # However its rows spell its names, and whatever unit they give, a series is one.
        device = (origin.device == origin.zone and self._zone(origin.zone)) or origin.device
        fed = []
        for (signal, unit), zones in found.items():
            names = (device.casefold(), column_key(origin.key), signal, *sorted(set(zones)))
            if names not in self._numbers:
                self._numbers[names] = len(self.series)
                is_setback = origin.key in self._setback_keys
                column = BIN_COLUMNS.index(origin.key) if is_setback else signal
                self.series.append(
                    HistorySeries(device, origin.key, signal, unit, sorted(set(zones)), column)
                )
            fed.append((self._numbers[names], unit))
        return fed

    def _zone(self, name: str | None) -> str | None:
        if name is None or self._points is None:
            return name
        return self._zones.get(name, self._zones.get(_folded(name)))

    def _targets(self, origin: SeriesOrigin) -> list[tuple[str, Signal, str]]:
        """Return each zone and signal that an origin feeds, and the points list's unit for it."""
        zone, key = self._zone(origin.zone), column_key(origin.key)
        if zone and origin.key in self._setback_keys:
            return [(zone, SETPOINTS[SETBACK_KEYS.index(origin.key) % len(SETPOINTS)], "C")]
        of_device = self._by_device.get(origin.device.casefold(), [])
        by_key = [p for p in of_device if p.history_key and column_key(p.history_key) == key]
        if not by_key and zone is not None:
            by_key = self._by_key.get((zone, key)) or self._by_key.get((SITE, key), [])
        keyless = [point for point in of_device if not point.history_key]
        matched = by_key or [
            point
            for point in keyless
            if point.signal is not None and (origin.sole or point.signal is origin.signal)
        ]
        if targets := [(p.zone, p.signal, p.unit) for p in matched if p.signal is not None]:
            return targets
        if (signal := origin.signal) is None or any(p.signal is signal for p in of_device):
            return []
        if whole := [point for point in keyless if point.signal is None]:
            return [(p.zone, signal, unit_of(signal, p.unit) or "") for p in whole]
        return [] if zone is None else [(zone, signal, "")]


def _folded(zone: str) -> str:
    return zone.casefold().replace("_", " ")
