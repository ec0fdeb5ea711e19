"""One whole device: it takes a dialect's reports, and gives readings."""

from collections.abc import Collection, Sequence
from math import isnan, nan

import msgspec

from zonecast.config.points import Point
from zonecast.config.units import INVERTED, UNITS, unit_named
from zonecast.devices.choice import SAME_SENSOR, choose, offered, sources
from zonecast.devices.meter import Meter
from zonecast.devices.payloads import plausible
from zonecast.devices.scales import likely_scale
from zonecast.devices.slots import COOL_TYPES, ROOT, SETTINGS, Held, Kind, Slot, Slots
from zonecast.readings import Channel, Event, Liveness, Reading, Rejected
from zonecast.signals import ANY_MOMENT, SETPOINTS, Signal

_QUANTITIES = {
    Kind.TEMPERATURE: (Signal.TEMPERATURE, "C"),
    Kind.OUTDOOR: (Signal.OUTDOOR_TEMPERATURE, "C"),
    Kind.SETPOINT: (Signal.HEAT_SETPOINT, "C"),
    Kind.HUMIDITY: (Signal.HUMIDITY, "%"),
    Kind.CO2: (Signal.CO2, "ppm"),
    Kind.BATTERY: (Signal.BATTERY, "%"),
    Kind.POWER: (Signal.POWER, "W"),
    Kind.ENERGY: (Signal.POWER, "kWh"),
}
_SETTINGS = (Kind.SETPOINT, Kind.MODE)
_MOMENT_S = 0.0001


class Report(msgspec.Struct, frozen=True, gc=False):
    """When and how values arrived."""

    time: float
    measured_at: float | None = None
    restated: bool = False
    cached: bool = False
    """Values that have not changed may come from a cache."""


class Memory(msgspec.Struct, array_like=True):
    """What must survive a restart, since the device may not repeat it for months."""

    identity: str
    name: str
    description: str
    slots: list[tuple[Slot, Held]]


class _Tap(msgspec.Struct, gc=False):
    """One signal that the points list takes from the device, and what it last gave."""

    channel: Channel
    point: Point
    kinds: tuple[Kind, ...]
    value: float = nan
    measured_at: float = 0.0


class Device(msgspec.Struct, eq=False):
    link: str
    address: str
    points: Sequence[Point] = ()
    """The rows that name it."""
    name: str = ""
    location: str = ""
    description: str = ""
    status: str = ""
    identity: str = ""
    """Tells it from other hardware at the same address."""
    slots: Slots = {}
    _taps: list[_Tap] = []

    def __post_init__(self) -> None:
        self._add_taps()

    @property
    def channels(self) -> list[Channel]:
        return [tap.channel for tap in self._taps]

    def declare(self, slot: Slot, unit: str = "") -> Held:
        """Note that a value exists, and the unit of its reports from now on."""
        if (held := self.slots.get(slot)) is None:
            held = self.slots[slot] = Held()
            if any(point.signal is None for point in self.points):
                self._add_taps()
        if unit:
            held.stated_unit = unit_named(unit) or unit[:20]
        return held

    def take(self, slot: Slot, number: float, report: Report, unit: str = "") -> list[Event]:
        held = self.declare(slot, unit)
        unchanged = number == held.number
        restated = report.restated or (report.cached and unchanged)
        if report.measured_at and held.measured_at and report.measured_at <= held.measured_at:
            # A new setting with the last report's time is the gateway's echo of someone's write.
            if report.measured_at < held.measured_at or (slot.kind in _SETTINGS and not unchanged):
                return []
            restated = restated or unchanged
        try:
            value = self._value(slot, held, number, report)
        except ValueError as error:
            return [Rejected(self.address, f"{slot.kind.name.lower()}: {error}")]
        if value is None:
            return []
        if not (restated and unchanged):
            undated = 0.0 if restated and not held.reports else report.time
            held.heard_at = report.measured_at or undated
        held.number, held.value, held.reports = number, value, True
        held.measured_at = report.measured_at
        return self._readings((slot.kind,), slot, report.measured_at, restated)

    def forget(self, kinds: Collection[Kind] = tuple(Kind)) -> list[Event]:
        """Drop all that is known of some kinds of value."""
        self.slots = {slot: held for slot, held in self.slots.items() if slot.kind not in kinds}
        return self._readings(kinds, None, None, restated=True)

    def withdraw(self, slot: Slot) -> list[Event]:
        self.slots.pop(slot, None)
        return self._readings((slot.kind,), None, None, restated=True)

    def identify(self, identity: str) -> list[Event]:
        """Start afresh if other hardware has taken this address."""
        before, self.identity = self.identity, identity
        if before in ("", identity):
            return []
        cause = f"it was {before} and is now {identity}; its earlier values are dropped"
        return [Rejected(self.address, cause), *self.forget()]

    def liveness(self, alive: bool = True, restated: bool = False) -> list[Event]:
        return [Liveness(self.link, (self.address,), alive, restated=restated)]

    def memory(self) -> Memory:
        lasting = (*_SETTINGS, Kind.ENERGY)
        slots = [
            (slot, held if slot.kind in lasting else held.without_value())
            for slot, held in self.slots.items()
        ]
        return Memory(self.identity, self.name, self.description, slots)

    def recall(self, memory: Memory) -> None:
        self.identity, self.name, self.description = (
            memory.identity,
            memory.name,
            memory.description,
        )
        self.slots = dict(memory.slots)
        self._add_taps()
        self._readings(tuple(Kind), None, None, restated=True)

    def _add_taps(self) -> None:
        """Taps are never removed: a signal that a device stops giving becomes unknown."""
        wanted = {(tap.channel.zone, tap.channel.signal): tap.point for tap in self._taps}
        wanted |= {(p.zone, p.signal): p for p in self.points if p.signal is not None}
        for point in self.points:
            if point.signal is None:
                name = point.name or self.name or self.address.rpartition("/")[2]
                for signal in offered(self.slots, name, self.description):
                    if (point.zone, SAME_SENSOR.get(signal)) not in wanted:
                        wanted.setdefault((point.zone, signal), point)
        for (zone, signal), point in list(wanted.items())[len(self._taps) :]:
            channel = Channel(zone, signal, self.address, self.link, signal is Signal.MOTION)
            self._taps.append(_Tap(channel, point, ()))
        signals = {signal for _, signal in wanted}
        for tap in self._taps:
            tap.kinds = sources(tap.channel.signal, signals)

    def _value(self, slot: Slot, held: Held, number: float, report: Report) -> float | None:
        """Convert a number, or return None where it is no reading."""
        if slot.kind is Kind.MODE and number not in SETTINGS:
            raise ValueError(f"{number:g} is not a thermostat mode")
        if slot.kind not in _QUANTITIES:
            return number
        if number == 0 and not held.reports and _may_be_phantom(slot):
            return None
        signal, usual_unit = _QUANTITIES[slot.kind]
        tap = next((tap for tap in self._taps if slot.kind in tap.kinds), None)
        if slot.kind is Kind.SETPOINT and slot.variant in COOL_TYPES:
            signal = Signal.COOL_SETPOINT
        elif slot.kind is Kind.TEMPERATURE and tap:
            signal = tap.channel.signal
        unit = held.stated_unit or usual_unit
        if usual_unit == "C" and not held.stated_unit:
            unit = _unstated_scale(signal, number, held, tap.point.unit if tap else "")
        if unit not in UNITS or signal not in UNITS[unit].signals:
            return None  # such as humidity in g/m³, or a gas meter
        value = UNITS[unit].convert(number)
        if slot.kind is Kind.ENERGY:
            held.meter = held.meter or Meter()
            kw = held.meter.count(value, report.measured_at or report.time, report.restated)
            return kw and plausible(kw, signal)
        plausible(value, signal)
        held.unit = unit
        return value

    def _readings(
        self, kinds: Collection[Kind], cause: Slot | None, measured_at: float | None, restated: bool
    ) -> list[Event]:
        """Give each signal that `cause` reported, or that has changed through it."""
        readings: list[Event] = []
        for tap in self._taps:
            if not any(kind in tap.kinds for kind in kinds):
                continue
            signal = tap.channel.signal
            slot, value = choose(signal, tap.kinds, self.slots, tap.point.field)
            if tap.point.unit == INVERTED and signal in ANY_MOMENT:
                value = 1 - value
            reported = slot is not None and slot == cause
            unchanged = value == tap.value or (isnan(value) and isnan(tap.value))
            if unchanged and not reported:
                continue
            # A signal that moves to a slot with an older time must still replace its last reading.
            after_last = tap.measured_at + (0 if unchanged else _MOMENT_S)
            tap.value, tap.measured_at = value, max(measured_at or 0, after_last)
            by_mode = signal in SETPOINTS and cause is not None and cause.kind is Kind.MODE
            stamp = measured_at and tap.measured_at
            readings.append(Reading(tap.channel, value, stamp, restated, by_mode))
        return readings


def settled(events: Sequence[Event]) -> list[Event]:
    """Of several values that came together, keep only each channel's final reading."""
    final = {event.channel: event for event in events if isinstance(event, Reading)}
    return [*(event for event in events if not isinstance(event, Reading)), *final.values()]


def _may_be_phantom(slot: Slot) -> bool:
    """Devices list probes that are not connected, and setpoints that they lack, as 0."""
    if slot.kind is Kind.SETPOINT:
        return slot.variant > 2
    return slot.kind is Kind.TEMPERATURE and slot.endpoint != ROOT


def _unstated_scale(signal: Signal, number: float, held: Held, declared: str) -> str:
    declared = declared if declared in ("C", "F") else ""
    if signal is Signal.OUTDOOR_TEMPERATURE:
        scale = declared or held.unit
    else:
        scale = likely_scale(number, held.unit or declared, held.value)
    if not scale:
        raise ValueError(f"{number:g} may be °C or °F; set this device's unit in the points list")
    return scale
