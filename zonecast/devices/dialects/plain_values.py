"""How the value of a one-value row is read, for each kind of signal."""

from collections.abc import Collection
from math import isnan, nan
from typing import Any

from zonecast.config.points import Point
from zonecast.config.points.field_paths import steps_of
from zonecast.config.units import ENERGY_UNITS, INVERTED, UNITS, unit_named
from zonecast.config.words import (
    MODE_WORDS,
    ON_WORDS,
    STATES,
    StatedValues,
    folded,
    is_true_for_no,
    stated_values,
    value_key,
)
from zonecast.devices.meter import EnergyMeter
from zonecast.devices.payloads import (
    likely_scale,
    number,
    shown,
    time_of,
)
from zonecast.devices.slots import (
    COOLING_STATES,
    HEATING_STATES,
    MODE_MEANINGS,
    OPERATING_STATES,
    SlotKind,
    mode_when_on,
)
from zonecast.devices.usable import usable
from zonecast.devices.words import SAY_WHAT_IT_MEANS, state
from zonecast.readings import (
    Channel,
    Message,
)
from zonecast.signals import PLAUSIBLE, POWERS, SETPOINTS, Mode, Signal

NO_FIELDS: dict[str, Any] = {}
_NO_VALUES: StatedValues = {}
_ZWAVE_UNITS: dict[SlotKind | None, str] = {SlotKind.POWER: "W", SlotKind.ENERGY: "kWh"}


class PlainValue:
    """Reads one row's value. Subclasses read what is more than a number in a unit."""

    __slots__ = (
        "channel",
        "dead_ends",
        "field",
        "last",
        "misses",
        "stated",
        "steps",
        "unit",
        "unmatched",
    )

    def __init__(self, channel: Channel, field: str, unit: str) -> None:
        self.channel = channel
        self.field = field
        self.steps = steps_of(field)
        self.unit = unit
        self.stated = _NO_VALUES
        self.last = nan
        """The last usable number."""
        self.misses: int | None = 0
        """Messages without its field, until one has had it."""
        self.unmatched = ""
        """What the last of them had instead."""
        self.dead_ends = 0
        """Messages in a row with a word or a number where its object should be."""

    def read(self, raw: object, document: dict[str, Any], message: Message) -> float | None:
        value = number(raw)
        if self.unit:
            value = UNITS[self.unit].convert(value)
        self.last = value = usable(value, self.channel.signal, self.last)
        return value

    def read_stated(self, raw: object, document: dict[str, Any], message: Message) -> float | None:
        """The same, for a row with `values`."""
        if (meant := self.stated.get(value_key(raw))) is None:
            return self.read(raw, document, message)
        if isnan(meant):
            raise ValueError(f"it sent {shown(raw)}")
        is_final = self.channel.signal in STATES or self.channel.signal is Signal.MODE
        return meant if is_final else self.read(meant, document, message)

    def read_with_unit(self, text: str, unit: str, message: Message) -> float | None:
        """The same, for a number that came with its unit, as in '21.5 °C'."""
        is_usual = not self.unit and unit in ("C", "%", "ppm", "kW")
        if unit != self.unit and not (is_usual and self.channel.signal not in STATES):
            raise ValueError(f"{text.strip()} {unit} is not in this row's unit; set that to {unit}")
        return self.read(text, NO_FIELDS, message)


class IndoorTemperature(PlainValue):
    """Refuses a report in the other scale, which could pass for a room at 50 °C or at -6 °C."""

    __slots__ = ("scale",)

    def __init__(self, channel: Channel, field: str, unit: str) -> None:
        super().__init__(channel, field, unit or "C")
        self.scale = self.unit
        """That of the last report, also if it was refused for that."""

    def read(self, raw: object, document: dict[str, Any], message: Message) -> float | None:
        degrees, scale = number(raw), self.unit
        if "unit" in document and (stated := unit_named(str(document["unit"]))) in ("C", "F"):
            scale = stated
        elif (likely := likely_scale(degrees, scale, self.last)) != scale:
            if UNITS[likely].convert(degrees) > PLAUSIBLE[self.channel.signal][1]:
                likely = "C"  # so that the refusal shows the number as it was sent
            usable(UNITS[likely].convert(degrees), self.channel.signal, self.last)
            self.scale = likely
            raise ValueError(f"{degrees:g} looks like °{likely}, but this point's unit is {scale}")
        self.scale = scale
        if scale == "F" and degrees:  # a failed sensor says 0 in either scale
            degrees = UNITS[scale].convert(degrees)
        self.last = usable(degrees, self.channel.signal, self.last)
        return degrees


class _State(PlainValue):
    __slots__ = ()

    def read(self, raw: object, document: dict[str, Any], message: Message) -> float | None:
        if self.unit == "%":
            return state(usable(number(raw) / 100, self.channel.signal), self.channel.signal)
        return state(raw, self.channel.signal, self.unit == INVERTED)


class _OperatingState(PlainValue):
    """Z-Wave's number for what a thermostat is doing, in which 1 is heating and 2 cooling."""

    __slots__ = ()

    def read(self, raw: object, document: dict[str, Any], message: Message) -> float | None:
        if type(raw) is not int:
            return state(raw, self.channel.signal)
        running = HEATING_STATES if self.channel.signal is Signal.HEATING else COOLING_STATES
        return float(raw in running) if raw in OPERATING_STATES else nan


class _Mode(PlainValue):
    __slots__ = ("_when_on",)

    def __init__(self, channel: Channel, field: str, when_on: Mode) -> None:
        super().__init__(channel, field, "")
        self._when_on = when_on

    def read(self, raw: object, document: dict[str, Any], message: Message) -> float | None:
        word = folded(raw) if isinstance(raw, str) else ""
        if word in MODE_WORDS:
            return float(MODE_WORDS[word])
        if word in ON_WORDS or isinstance(raw, bool):
            return float(self._when_on if raw else Mode.OFF)
        code = int(raw) if isinstance(raw, str) and raw.isdecimal() else raw
        if isinstance(code, int | float) and code in MODE_MEANINGS:
            mode = MODE_MEANINGS[int(code)].mode
            return float(self._when_on if mode is None else mode)
        raise ValueError(f"{shown(raw)} is not a mode; {SAY_WHAT_IT_MEANS}")


class PlainEnergy(PlainValue):
    """Reads a row's count of energy as power, and owns that row's meter."""

    __slots__ = ("meter",)

    def __init__(self, channel: Channel, field: str, unit: str) -> None:
        super().__init__(channel, field, unit)
        self.meter = EnergyMeter()

    def read(self, raw: object, document: dict[str, Any], message: Message) -> float | None:
        kwh = UNITS[self.unit].convert(number(raw))
        kw = self.meter.count(kwh, time_of(document, message.time) or message.time, message.retain)
        return kw and usable(kw, Signal.POWER)


def value_for(
    point: Point, channel: Channel, kind: SlotKind | None, zone_signals: Collection[Signal | None]
) -> PlainValue:
    """`kind` is what the topic shows the value to be, if it is a Z-Wave topic."""
    reader = _reader_for(point, channel, kind, zone_signals)
    if point.values:
        reader.stated = stated_values(point.values, channel.signal)
    return reader


def _reader_for(
    point: Point, channel: Channel, kind: SlotKind | None, zone_signals: Collection[Signal | None]
) -> PlainValue:
    signal, field, unit = channel.signal, point.field, point.unit
    if signal is Signal.MODE:
        return _Mode(channel, field, mode_when_on(*(s in zone_signals for s in SETPOINTS)))
    if signal in (Signal.TEMPERATURE, *SETPOINTS) and unit in ("", "C", "F"):
        return IndoorTemperature(channel, field, unit)
    if signal in (Signal.HEATING, Signal.COOLING) and kind is SlotKind.OPERATING_STATE:
        return _OperatingState(channel, field, unit)
    if signal in STATES:
        return _State(channel, field, unit or (INVERTED if is_true_for_no(field, signal) else ""))
    if signal in POWERS and not unit:
        unit = _ZWAVE_UNITS.get(kind, "")
    if unit in ENERGY_UNITS:
        return PlainEnergy(channel, field, unit)
    return PlainValue(channel, field, unit)
