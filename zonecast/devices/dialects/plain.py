"""Rows of the points list that name one value: a field of a JSON payload, or a bare value."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from math import isnan, nan
from typing import Any

from msgspec.structs import replace

from zonecast.config.field_paths import steps_of
from zonecast.config.points import VALUE_PLACE, Point
from zonecast.config.units import ENERGY_UNITS, INVERTED, UNITS, parts_of, unit_named
from zonecast.config.words import (
    MODE_WORDS,
    ON_WORDS,
    STATES,
    UNKNOWN,
    StatedValues,
    folded,
    stated_values,
    value_key,
)
from zonecast.devices.fields import ABSENT, at_path, mistake_in, some_paths
from zonecast.devices.meter import EnergyMeter
from zonecast.devices.payloads import (
    REFUSALS,
    likely_scale,
    number,
    number_and_unit,
    parse,
    reason,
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
from zonecast.devices.usable import fault_of, usable
from zonecast.devices.words import SAY_WHAT_IT_MEANS, state
from zonecast.devices.writing import Wiring, Writable
from zonecast.readings import (
    Channel,
    Event,
    Message,
    Reading,
    Rejected,
    SetpointId,
    SetpointReport,
    WrongPath,
)
from zonecast.signals import PLAUSIBLE, POWERS, SETPOINTS, Mode, Signal

_NO_FIELDS: dict[str, Any] = {}
_NO_VALUES: StatedValues = {}
_ZWAVE_UNITS: dict[SlotKind | None, str] = {SlotKind.POWER: "W", SlotKind.ENERGY: "kWh"}
_MISSES_BEFORE_A_WARNING = 50
"""Updates may be partial, so a field that has never come is only then taken for a slip."""
_MALFORMED_BEFORE_UNKNOWN = 3


class PlainValue:
    """Reads one row's value. Subclasses read what is more than a number in a unit."""

    __slots__ = ("channel", "field", "last", "misses", "stated", "steps", "unit", "unmatched")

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
        return self.read(text, _NO_FIELDS, message)


class _IndoorTemperature(PlainValue):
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
            return usable(number(raw) / 100, self.channel.signal)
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

    __slots__ = ("_malformed", "values")

    def __init__(self) -> None:
        self.values: tuple[PlainValue, ...] = ()
        self._malformed = 0

    def read(self, message: Message) -> Sequence[Event]:
        try:
            payload = parse(message.payload)
        except REFUSALS as error:
            return list(self._unreadable(message, reason(error)))
        self._malformed = 0
        document = payload if type(payload) is dict else _NO_FIELDS
        measured_at = time_of(document, message.time) if document else None
        events: list[Event] = []
        for reader in self.values:
            if not (field := reader.field):
                raw = payload
            else:
                raw = document[field] if field in document else at_path(payload, reader.steps)
                if raw is ABSENT:
                    events += _missed(reader, payload, message)
                    continue
                reader.misses = None
            try:
                if reader.stated:
                    value = reader.read_stated(raw, document, message)
                else:
                    value = reader.read(raw, document, message)
            except REFUSALS as error:
                events += _read_again(reader, raw, error, message, measured_at)
                continue
            if value is not None:
                events.append(Reading(reader.channel, value, measured_at, message.retain))
        return events

    def _unreadable(self, message: Message, cause: str) -> Iterator[Event]:
        """One message may be cut short on its way. A run of them is the device's doing."""
        self._malformed += 1
        yield Rejected(message.topic, cause)
        if self._malformed >= _MALFORMED_BEFORE_UNKNOWN:
            fault = f"its messages cannot be read: {cause}"
            yield from (
                Reading(v.channel, nan, None, message.retain, fault=fault) for v in self.values
            )


def _missed(reader: PlainValue, payload: Any, message: Message) -> Iterator[Event]:
    """An update that leaves a field out is no error, unless the row's path looks wrong."""
    if reader.misses is None:
        if payload != "" and not isinstance(payload, dict | list):
            yield Rejected(message.topic, f"{shown(payload)} has no field {reader.field!r}")
    elif payload != "":
        reader.misses += 1
        if reader.misses > _MISSES_BEFORE_A_WARNING:
            return
        if mistake := mistake_in(reader.steps, payload):
            yield WrongPath(message.topic, f"the payload has no field {reader.field!r}: {mistake}")
            return
        reader.unmatched = f"no field {reader.field!r} so far, but {some_paths(payload)}"
        if reader.misses == _MISSES_BEFORE_A_WARNING:
            yield Rejected(message.topic, reader.unmatched)


def _read_again(
    reader: PlainValue, raw: object, error: Exception, message: Message, measured_at: float | None
) -> Iterable[Event]:
    """Few devices write a unit after the number, so that is looked for only now."""
    if (written := number_and_unit(raw)) and reader.channel.signal in UNITS[written[1]].signals:
        try:
            value = reader.read_with_unit(*written, message)
        except REFUSALS as other_error:
            return _no_reading(reader, raw, other_error, message, measured_at)
        return (
            [] if value is None else [Reading(reader.channel, value, measured_at, message.retain)]
        )
    return _no_reading(reader, raw, error, message, measured_at)


def _no_reading(
    reader: PlainValue, raw: object, error: Exception, message: Message, measured_at: float | None
) -> Iterator[Event]:
    """End the last value. A word that is meant to say "unknown" is not counted as an error."""
    fault, word = fault_of(raw, error), value_key(raw)
    if isinstance(raw, dict | list) and raw:
        inside = some_paths({reader.field: raw} if len(reader.steps) == 1 else raw)
        fault = f"this is {shown(raw)}; name a field of it, such as {inside}"
        yield WrongPath(message.topic, fault)
    elif word == "off" and reader.channel.signal in SETPOINTS:
        fault = ""
    elif word not in UNKNOWN and word not in reader.stated:
        fault += _scale_hint(reader, word)
        yield Rejected(message.topic, f"{reader.field}: {fault}" if reader.field else fault)
    yield Reading(reader.channel, nan, measured_at, message.retain, fault=fault)


def _scale_hint(reader: PlainValue, sent: str | float) -> str:
    """Raw Zigbee, Modbus and Tuya values count tenths or hundredths."""
    signal = reader.channel.signal
    if isinstance(sent, float) and sent.is_integer() and sent > 100 and isnan(reader.last):
        low, high = PLAUSIBLE[signal]
        scaled = (
            (name, u) for name, u in UNITS.items() if parts_of(name) > 1 and signal in u.signals
        )
        if fitting := [name for name, unit in scaled if max(low, 5) < unit.convert(sent) < high]:
            return f"; if it counts parts, set the row's unit to {' or '.join(fitting)}"
    return ""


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
