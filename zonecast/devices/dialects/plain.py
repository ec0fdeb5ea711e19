"""Rows of the points list that name one value: a field of a JSON payload, or a bare value."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from math import isnan, nan
from typing import Any

from msgspec.structs import replace

from zonecast.config.points import VALUE_PLACE, Point
from zonecast.config.units import UNITS, parts_of
from zonecast.config.words import (
    UNKNOWN,
    value_key,
)
from zonecast.devices.dialects.plain_values import (
    NO_FIELDS,
    IndoorTemperature,
    PlainValue,
    value_for,
)
from zonecast.devices.fields import ABSENT, at_path, dead_end, mistake_in, some_paths
from zonecast.devices.payloads import (
    REFUSALS,
    number_and_unit,
    parse,
    reason,
    shown,
    time_of,
)
from zonecast.devices.usable import MALFORMED_BEFORE_UNKNOWN, fault_of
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
from zonecast.signals import PLAUSIBLE, SETPOINTS, Signal

_MISSES_BEFORE_A_WARNING = 50
"""Updates may be partial, so a field that has never come is only then taken for a slip."""


class PlainTopic:
    """The values that one topic carries."""

    __slots__ = ("_malformed", "setpoints", "values")

    def __init__(self) -> None:
        self.values: tuple[PlainValue, ...] = ()
        self.setpoints: tuple[PlainSetpoint, ...] = ()
        """Those of its values that are written to."""
        self._malformed = 0

    def read(self, message: Message) -> Sequence[Event]:
        try:
            payload = parse(message.payload)
        except REFUSALS as error:
            return list(self._unreadable(message, reason(error)))
        self._malformed = 0
        document = payload if type(payload) is dict else NO_FIELDS
        measured_at = time_of(document, message.time) if document else None
        events: list[Event] = []
        for reader in self.values:
            if not (field := reader.field):
                raw = payload
            else:
                raw = document[field] if field in document else at_path(payload, reader.steps)
                if raw is ABSENT:
                    if not (field == "value" and document.keys() == {"time"}):
                        events += _missed(reader, payload, message)
                        continue
                    raw = None  # Z-Wave JS UI's way to say that a value is not known
                reader.misses, reader.dead_ends = None, 0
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
        for setpoint in self.setpoints:
            if report := setpoint.report(events):
                events.insert(0, report)
        return events

    def _unreadable(self, message: Message, cause: str) -> Iterator[Event]:
        self._malformed += 1
        yield Rejected(message.topic, cause)
        if self._malformed >= MALFORMED_BEFORE_UNKNOWN:
            yield from (_given_up(reader, message, cause) for reader in self.values)


def _given_up(reader: PlainValue, message: Message, cause: str) -> Reading:
    fault = f"its messages cannot be read: {cause}"
    return Reading(reader.channel, nan, None, message.retain, fault=fault)


def _missed(reader: PlainValue, payload: Any, message: Message) -> Iterator[Event]:
    """An update that leaves a field out is no error, unless the row's path looks wrong."""
    if reader.misses is None:
        if (found := dead_end(reader.steps, payload)) is not ABSENT and payload != "":
            cause = f"{shown(found)} has no field {reader.field!r}"
            yield Rejected(message.topic, cause)
            reader.dead_ends += 1
            if reader.dead_ends >= MALFORMED_BEFORE_UNKNOWN:
                yield _given_up(reader, message, cause)
        else:
            reader.dead_ends = 0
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
    """A row with a `command_topic`, in any zone or in none. It reports what its reader reads."""

    def __init__(self, point: Point, reader: PlainValue) -> None:
        setpoint_id = SetpointId(point.link, point.topic, point.field)
        wiring = Wiring(point.command_topic, point.command_template or VALUE_PLACE)
        self._writable = Writable(setpoint_id, wiring, point.unit or "C").as_stated(point)
        self.reader = reader
        self._last: Reading | None = None

    @property
    def writable(self) -> Writable:
        reader, writable = self.reader, self._writable
        if not isinstance(reader, IndoorTemperature) or reader.scale == writable.unit:
            return writable
        cause = f"it reports in °{reader.scale}, but its row's unit is {writable.unit}"
        return replace(writable, wiring=replace(writable.wiring, forbidden=cause))

    def report(self, events: Sequence[Event]) -> SetpointReport | None:
        """A new value with the last report's time is a gateway's echo."""
        for reading in events:
            if type(reading) is Reading and reading.channel is self.reader.channel:
                break
        else:
            return None
        if isnan(reading.value):
            return None
        last, is_echo = self._last, False
        if last and last.measured_at and reading.measured_at:
            if reading.restated and reading.measured_at < last.measured_at:
                return None
            is_echo = reading.measured_at == last.measured_at and reading.value != last.value
        self._last = last if is_echo else reading
        return SetpointReport(self._writable.id, reading.value, is_echo, reading.restated)


class UnlistedSetpoint(PlainSetpoint):
    """Its row has left the points list or has changed, so it reads its topic for itself."""

    def __init__(self, point: Point) -> None:
        channel = Channel("", Signal.HEAT_SETPOINT if point.signal is None else point.signal, "")
        super().__init__(point, value_for(point, channel, None, ()))
        self._topic = PlainTopic()
        self._topic.values = (self.reader,)

    def read(self, message: Message) -> list[Event]:
        """What cannot be read is no zone's concern."""
        with suppress(*REFUSALS):
            if report := self.report(self._topic.read(message)):
                return [report]
        return []
