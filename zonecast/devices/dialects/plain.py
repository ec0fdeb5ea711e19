"""Rows of the points list that name one value: a field of a JSON payload, or a bare value."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from math import isnan, nan
from typing import Any

from msgspec.structs import replace

from zonecast.config.points import VALUE_PLACE, Point
from zonecast.config.units import ENERGY_UNITS, INVERTED, UNITS, unit_named
from zonecast.devices.meter import EnergyMeter
from zonecast.devices.payloads import (
    REFUSALS,
    likely_scale,
    number,
    parse,
    plausible,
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
from zonecast.devices.words import MODE_WORDS, STATES, UNKNOWN, folded, state
from zonecast.devices.writing import Wiring, Writable
from zonecast.readings import Channel, Event, Message, Reading, Rejected, SetpointId, SetpointReport
from zonecast.signals import POWERS, SETPOINTS, Mode, Signal

_ABSENT = object()
_NO_FIELDS: dict[str, Any] = {}
_ZWAVE_UNITS: dict[SlotKind | None, str] = {SlotKind.POWER: "W", SlotKind.ENERGY: "kWh"}


class PlainValue:
    """Reads one row's value. Subclasses read what is more than a number in a unit."""

    __slots__ = ("channel", "field", "unit")

    def __init__(self, channel: Channel, field: str, unit: str) -> None:
        self.channel = channel
        self.field = field
        self.unit = unit

    def read(self, raw: object, document: dict[str, Any], message: Message) -> float | None:
        value = number(raw)
        if self.unit:
            value = UNITS[self.unit].convert(value)
        return plausible(value, self.channel.signal)


class _IndoorTemperature(PlainValue):
    """Refuses a report in the other scale, which could pass for a room at 50 °C or at -6 °C."""

    __slots__ = ("_last", "scale")

    def __init__(self, channel: Channel, field: str, unit: str) -> None:
        super().__init__(channel, field, unit or "C")
        self._last = nan
        self.scale = self.unit
        """That of the last report, also if it was refused for that."""

    def read(self, raw: object, document: dict[str, Any], message: Message) -> float | None:
        degrees, scale = number(raw), self.unit
        if "unit" in document and (stated := unit_named(str(document["unit"]))) in ("C", "F"):
            scale = stated
        elif (likely := likely_scale(degrees, scale, self._last)) != scale:
            plausible(UNITS[likely].convert(degrees), self.channel.signal)
            self.scale = likely
            raise ValueError(f"{degrees:g} looks like °{likely}, but this point's unit is {scale}")
        self.scale = scale
        if scale == "F":
            degrees = UNITS[scale].convert(degrees)
        self._last = plausible(degrees, self.channel.signal)
        return degrees


class _State(PlainValue):
    __slots__ = ()

    def read(self, raw: object, document: dict[str, Any], message: Message) -> float | None:
        if self.unit == "%":
            return plausible(number(raw) / 100, self.channel.signal)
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
        if word == "on" or isinstance(raw, bool):
            return float(self._when_on if raw else Mode.OFF)
        code = int(raw) if isinstance(raw, str) and raw.isdecimal() else raw
        if isinstance(code, int | float) and code in MODE_MEANINGS:
            mode = MODE_MEANINGS[int(code)].mode
            return float(self._when_on if mode is None else mode)
        raise ValueError(f"{shown(raw)} is not a mode")


class PlainEnergy(PlainValue):
    """Reads a row's count of energy as power, and owns that row's meter."""

    __slots__ = ("meter",)

    def __init__(self, channel: Channel, field: str, unit: str) -> None:
        super().__init__(channel, field, unit)
        self.meter = EnergyMeter()

    def read(self, raw: object, document: dict[str, Any], message: Message) -> float | None:
        kwh = UNITS[self.unit].convert(number(raw))
        kw = self.meter.count(kwh, time_of(document, message.time) or message.time, message.retain)
        return kw and plausible(kw, Signal.POWER)


def value_for(
    point: Point, channel: Channel, kind: SlotKind | None, zone_signals: Collection[Signal | None]
) -> PlainValue:
    """`kind` is what the topic shows the value to be, if it is a Z-Wave topic."""
    signal, field, unit = channel.signal, point.field, point.unit
    if signal is Signal.MODE:
        return _Mode(channel, field, mode_when_on(*(s in zone_signals for s in SETPOINTS)))
    if signal in (Signal.TEMPERATURE, *SETPOINTS) and unit != "K":
        return _IndoorTemperature(channel, field, unit)
    if signal in (Signal.HEATING, Signal.COOLING) and kind is SlotKind.OPERATING_STATE:
        return _OperatingState(channel, field, unit)
    if signal in STATES:
        # Zigbee2MQTT's `contact` is true while the window is closed.
        return _State(channel, field, unit or (INVERTED if field == "contact" else ""))
    if signal in POWERS and not unit:
        unit = _ZWAVE_UNITS.get(kind, "")
    if unit in ENERGY_UNITS:
        return PlainEnergy(channel, field, unit)
    return PlainValue(channel, field, unit)


class PlainTopic:
    """The values that one topic carries."""

    __slots__ = ("values",)

    def __init__(self) -> None:
        self.values: tuple[PlainValue, ...] = ()

    def read(self, message: Message) -> Sequence[Event]:
        payload = parse(message.payload)
        document = payload if type(payload) is dict else _NO_FIELDS
        measured_at = time_of(document, message.time) if document else None
        events: list[Event] = []
        found = False
        for reader in self.values:
            if not (field := reader.field):
                raw = payload
            elif field in document:
                raw = document[field]
            elif (raw := _at_path(payload, field)) is _ABSENT:
                continue
            found = True
            try:
                value = reader.read(raw, document, message)
            except REFUSALS as error:
                if not (isinstance(raw, str) and raw.casefold() in UNKNOWN):
                    events.append(Rejected(message.topic, _cause(reader, raw, error)))
                    continue
                value = nan
            if value is not None:
                events.append(Reading(reader.channel, value, measured_at, message.retain))
        if not found:
            raise ValueError(f"the payload has no field {self.values[0].field!r}")
        return events


class PlainSetpoint:
    """A row with a `command_topic`. It reads the row's topic for itself, in any zone or in none."""

    def __init__(self, point: Point) -> None:
        setpoint_id = SetpointId(point.link, point.topic, point.field)
        wiring = Wiring(point.command_topic, point.command_template or VALUE_PLACE)
        self._writable = Writable(setpoint_id, wiring, point.unit or "C").as_stated(point)
        self._topic = PlainTopic()
        channel = Channel("", Signal.HEAT_SETPOINT if point.signal is None else point.signal, "")
        self._topic.values = (value_for(point, channel, None, ()),)
        self._last: Reading | None = None

    @property
    def writable(self) -> Writable:
        reader, writable = self._topic.values[0], self._writable
        if not isinstance(reader, _IndoorTemperature) or reader.scale == writable.unit:
            return writable
        cause = f"it reports in °{reader.scale}, but its row's unit is {writable.unit}"
        return replace(writable, wiring=replace(writable.wiring, forbidden=cause))

    def read(self, message: Message) -> list[Event]:
        """What cannot be read is left to the row's other reader to report."""
        with suppress(*REFUSALS):
            for event in self._topic.read(message):
                if isinstance(event, Reading) and not isnan(event.value):
                    return self._report(event)
        return []

    def _report(self, reading: Reading) -> list[Event]:
        """A new value with the last report's time is a gateway's echo."""
        last, is_echo = self._last, False
        if last and last.measured_at and reading.measured_at:
            if reading.restated and reading.measured_at < last.measured_at:
                return []
            is_echo = reading.measured_at == last.measured_at and reading.value != last.value
        self._last = last if is_echo else reading
        return [SetpointReport(self._writable.id, reading.value, is_echo, reading.restated)]


def _at_path(payload: Any, path: str) -> Any:
    for step in path.split("."):
        if isinstance(payload, dict) and step in payload:
            payload = payload[step]
        elif isinstance(payload, list) and step.isdecimal() and int(step) < len(payload):
            payload = payload[int(step)]
        else:
            return _ABSENT
    return payload


def _cause(reader: PlainValue, raw: object, error: Exception) -> str:
    if isinstance(raw, dict) and raw:
        return f"this is a JSON object; name a field of it, such as {shown(list(raw)[-1])}"
    return f"{reader.field}: {error}" if reader.field else str(error)
