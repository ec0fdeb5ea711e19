"""One whole device: it takes a dialect's reports, and gives readings."""

from collections.abc import Collection, Sequence
from math import isnan, nan
from typing import Any

import msgspec

from zonecast.config.points import Point
from zonecast.config.units import INVERTED, UNITS, unit_named
from zonecast.config.words import stated_values, value_key
from zonecast.devices.choice import SAME_SENSOR, choose, offered, on_endpoint, sources
from zonecast.devices.conversion import as_reported, converted
from zonecast.devices.payloads import shown
from zonecast.devices.slots import (
    LastReport,
    Limits,
    ReportTiming,
    SlotKind,
    Slots,
    ValueSlot,
)
from zonecast.devices.usable import fault_of, says_no_reading
from zonecast.readings import (
    NEWS_S,
    OUT_OF_ORDER,
    Channel,
    Event,
    Liveness,
    Reading,
    Rejected,
    SetpointId,
    SetpointReport,
    Withdrawn,
)
from zonecast.signals import ANY_MOMENT, PRESENCE, SETPOINTS, Mode, Signal

_SETTING_KINDS = (SlotKind.SETPOINT, SlotKind.MODE)
_SWITCHING_KINDS = (SlotKind.MODE, SlotKind.DIRECTION)
"""They decide which setpoint is in force."""
_SHARED_KINDS = (*_SWITCHING_KINDS, SlotKind.BATTERY)
"""They bear on any endpoint that lacks its own."""
_PRESENCE_KINDS = (SlotKind.MOTION, SlotKind.PRESENCE, SlotKind.UNCLEAR)
_HANDLED_KINDS = (SlotKind.SETPOINT, SlotKind.CONTACT, SlotKind.TILT)
_MERE_MEASUREMENTS = frozenset(
    (
        SlotKind.TEMPERATURE,
        SlotKind.HUMIDITY,
        SlotKind.CO2,
        SlotKind.BATTERY,
        SlotKind.OPERATING_STATE,
    )
)
"""A cache's repeat of one tells nothing, whereas that of a state or a setting may confirm it."""
_JUST_AFTER_S = 0.0001


class DeviceSnapshot(msgspec.Struct, array_like=True):
    """What must survive a restart, since the device may not repeat it for months.

    Stored by position: add a field only at the end, with a default.
    """

    identity: str
    name: str
    description: str
    slots: list[tuple[ValueSlot, LastReport]]
    declaration: bytes = b""


class _Output(msgspec.Struct, gc=False):
    """One signal that the points list takes from the device, and what it last gave."""

    channel: Channel
    point: Point
    kinds: tuple[SlotKind, ...]
    value: float = nan
    measured_at: float = 0.0
    slot: ValueSlot | None = None
    bearing: frozenset[SlotKind] = frozenset()
    """The `kinds` again, to test quickly."""

    def awaits(self, slot: ValueSlot) -> bool:
        """Whether a row asks for this presence, whose lack keeps its zone from any advice."""
        is_own = slot.kind in self.kinds and self.point.field in ("", slot.endpoint)
        return is_own and self.point.signal in PRESENCE and isnan(self.value)


class Device(msgspec.Struct, eq=False):
    """One device's latest values, and the signals that the points list takes from them."""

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
    is_written: bool = False
    """zonecast may write to it, so each of its setpoints gives a `SetpointReport`."""
    sleeps: bool | None = None
    """Where its controller says so."""
    declaration: bytes = b""
    """What its controller lists of it, in a form that its dialect reads."""
    left_out: dict[str, str] = {}
    """Values that it has and that are not read, each with the reason."""
    has_own_words: bool = False
    """A row has `values`, so each report must go through `take_stated` first."""
    slots: Slots = {}
    _outputs: list[_Output] = []
    _rows_by_kind: dict[SlotKind, tuple[Signal, str]] = {}
    """The signal and the unit of the first output that each kind bears on."""

    def __post_init__(self) -> None:
        self.has_own_words = any(point.values for point in self.points)
        self._add_outputs()

    @property
    def channels(self) -> list[Channel]:
        return [output.channel for output in self._outputs]

    @property
    def is_known(self) -> bool:
        """Whether it has said anything that `snapshot` keeps."""
        return bool(
            self.slots or self.identity or self.name or self.description or self.declaration
        )

    def declare(self, slot: ValueSlot, unit: str = "") -> LastReport:
        """Note that a value exists, and the unit of its reports from now on."""
        if (last := self.slots.get(slot)) is None:
            last = self.slots[slot] = LastReport()
            if any(point.signal is None for point in self.points):
                self._add_outputs()
        if unit:
            last.stated_unit = unit_named(unit) or unit[:20]
        return last

    def set_limits(self, slot: ValueSlot, lowest: object, highest: object, **more: Any) -> None:
        """Take what a setpoint declares. A range that is not two rising numbers is none."""
        if (
            isinstance(lowest, int | float)
            and isinstance(highest, int | float)
            and lowest < highest
        ):
            more |= {"lowest": float(lowest), "highest": float(highest)}
        self.declare(slot).limits = Limits(**more)

    def setpoint_id(self, slot: ValueSlot) -> SetpointId:
        return SetpointId(self.link, self.address, slot.endpoint, slot.variant)

    def in_force(self, channel: Channel) -> tuple[Point, SetpointId | None] | None:
        """If a channel is its own: the row that asks for it, and the setpoint that gives it now."""
        for output in self._outputs:
            if output.channel == channel:
                slot, _ = choose(channel.signal, output.kinds, self.slots, output.point.field)
                return output.point, self.setpoint_id(slot) if slot else None
        return None

    def take(
        self, slot: ValueSlot, number: float, timing: ReportTiming, unit: str = ""
    ) -> list[Event]:
        last = self.declare(slot, unit)
        unchanged = number == last.number
        if (
            timing.cached
            and unchanged
            and slot.kind in _MERE_MEASUREMENTS
            and not timing.measured_at
        ):
            return []
        restated = timing.restated or (timing.cached and unchanged)
        went_back = False
        if timing.measured_at and last.measured_at and timing.measured_at <= last.measured_at:
            went_back = timing.measured_at < last.measured_at
            if not went_back:
                # A new setting with the last report's time is the gateway's echo of a write.
                if slot.kind in _SETTING_KINDS and not unchanged:
                    return self._echo(slot, number, last)
                restated = restated or unchanged
            elif not _may_have_a_wrong_clock(slot, number, last.measured_at, timing.time, restated):
                return [] if unchanged else [Rejected(self.address, OUT_OF_ORDER)]
        given_as, row_unit = self._rows_by_kind.get(slot.kind, (None, ""))
        try:
            value = converted(slot, last, number, timing, given_as, row_unit)
        except ValueError as error:
            return self._end(slot, str(error), timing)
        if value is None:
            return []
        if not (restated and unchanged):
            undated = 0.0 if restated and not last.reports else timing.time
            is_fresh = last.measured_at or (number and slot.kind in _PRESENCE_KINDS)
            last.heard_at = undated if is_fresh and not restated else timing.measured_at or undated
        is_written = self.is_written and slot.kind is SlotKind.SETPOINT
        report = [self._report(slot, value, last, timing)] if is_written else []
        last.number, last.value, last.reports = number, value, True
        last.measured_at, last.before_fault = timing.measured_at, None
        if went_back:
            for output in self._outputs:
                if slot.kind in output.kinds:
                    output.measured_at = 0.0
        return report + self._readings((slot.kind,), slot, timing.measured_at, restated)

    def take_stated(
        self, slot: ValueSlot, raw: object, timing: ReportTiming, unit: str = ""
    ) -> list[Event] | None:
        """Take a report that a row's `values` gives a meaning. Return None for any other."""
        self.declare(slot, unit)
        for output in self._outputs:
            signal, point = output.channel.signal, output.point
            is_own = slot.kind is output.kinds[0] or (
                signal in ANY_MOMENT and slot.kind in output.kinds
            )
            if not (is_own and point.field in ("", slot.endpoint)):
                continue
            if (meant := stated_values(point.values, signal).get(value_key(raw))) is None:
                continue
            if isnan(meant):
                return self._end(slot, f"it sent {shown(raw)}", timing, is_error=False)
            return self.take(slot, as_reported(meant, signal, point.unit), timing, unit)
        return None

    def refuse(
        self, slot: ValueSlot, raw: object, error: Exception, timing: ReportTiming
    ) -> list[Event]:
        """Take a report that holds no value. Devices list many nulls that never had one."""
        if not says_no_reading(raw):
            return self._end(slot, fault_of(raw, error), timing)
        last = self.slots.get(slot)
        if last and last.reports:
            is_news = last.before_fault is None
            return self._end(slot, fault_of(raw, error), timing, is_error=is_news)
        if any(output.awaits(slot) for output in self._outputs):
            return self._end(slot, fault_of(raw, error), timing, is_error=False)
        return []

    def end_all(self, fault: str, timing: ReportTiming) -> list[Event]:
        """It talks, but none of it can be read."""
        reported = [slot for slot, last in self.slots.items() if last.reports]
        ended = (self._end(slot, fault, timing, is_error=False) for slot in reported)
        return [event for events in ended for event in events]

    def forget(self, kinds: Collection[SlotKind] = tuple(SlotKind)) -> list[Event]:
        """Drop all that is known of some kinds of value."""
        self.slots = {slot: last for slot, last in self.slots.items() if slot.kind not in kinds}
        return self._readings(kinds, None, None, restated=True)

    def withdraw(self, slot: ValueSlot) -> list[Event]:
        self.slots.pop(slot, None)
        self._add_outputs()
        return self._readings((slot.kind,), None, None, restated=True)

    def drop_wrong_guesses(self) -> list[Event]:
        """Give up a presence that no row names and no value gives, or its zone is never empty."""
        kinds = {slot.kind for slot in self.slots}
        wrong = [
            output
            for output in self._outputs
            if output.point.signal is None
            and output.channel.signal in PRESENCE
            and kinds.isdisjoint(output.kinds)
        ]
        self._outputs = [output for output in self._outputs if output not in wrong]
        return [Withdrawn(output.channel) for output in wrong]

    def stated_mode(self, raw: object) -> Mode | None:
        """The mode that a row's `values` makes of a word, if any does."""
        for point in self.points:
            meant = stated_values(point.values, Signal.MODE).get(value_key(raw), nan)
            if point.signal in (None, Signal.MODE) and not isnan(meant):
                return Mode(int(meant))
        return None

    def reconsider(self, kind: SlotKind) -> list[Event]:
        """Give what has changed, now that more is known of which values it has."""
        return self._readings((kind,), None, None, restated=True)

    def identify(self, identity: str) -> list[Event]:
        """Start afresh if other hardware has taken this address."""
        before, self.identity = self.identity, identity
        if before in ("", identity):
            return []
        cause = f"it was {before} and is now {identity}; its earlier values are dropped"
        return [Rejected(self.address, cause), *self.forget()]

    def liveness(self, alive: bool = True, restated: bool = False) -> list[Event]:
        return [Liveness(self.link, (self.address,), alive, restated=restated)]

    def snapshot(self) -> DeviceSnapshot:
        lasting = (*_SETTING_KINDS, SlotKind.DIRECTION, SlotKind.ENERGY, SlotKind.WAKE_UP)
        slots = [
            (slot, last if slot.kind in lasting else last.without_value())
            for slot, last in self.slots.items()
        ]
        return DeviceSnapshot(self.identity, self.name, self.description, slots, self.declaration)

    def restore(self, snapshot: DeviceSnapshot) -> None:
        self.identity = snapshot.identity
        self.name = snapshot.name
        self.description = snapshot.description
        self.declaration = snapshot.declaration
        self.slots = dict(snapshot.slots)
        self._add_outputs()
        self._readings(tuple(SlotKind), None, None, restated=True)

    def _end(
        self, slot: ValueSlot, fault: str, timing: ReportTiming, is_error: bool = True
    ) -> list[Event]:
        """The device talks, but this value of it is no longer known."""
        last = self.declare(slot)
        if last.before_fault is None:
            last.before_fault, last.heard_at = last.value, timing.time
        last.number = last.value = nan
        cause = f"{slot.kind.name.lower()}: {fault}"
        events: list[Event] = [Rejected(self.address, cause)] if is_error else []
        return events + self._readings(
            (slot.kind,), slot, timing.measured_at, timing.restated, fault
        )

    def _report(
        self, slot: ValueSlot, value: float, last: LastReport, timing: ReportTiming
    ) -> Event:
        """Only a gateway that dates each value by itself shows which ones are its echoes."""
        is_dated = (
            timing.measured_at and last.measured_at and not (timing.cached or timing.restated)
        )
        is_echo = timing.measured_at == last.measured_at if is_dated else None
        return SetpointReport(
            self.setpoint_id(slot), value, is_echo, timing.restated, timing.with_other_news
        )

    def _echo(self, slot: ValueSlot, number: float, last: LastReport) -> list[Event]:
        if not (self.is_written and slot.kind is SlotKind.SETPOINT and last.unit):
            return []
        value = UNITS[last.unit].convert(number)
        return [SetpointReport(self.setpoint_id(slot), value, is_echo=True)]

    def _add_outputs(self) -> None:
        """A signal that a device stops giving keeps its output, and becomes unknown."""
        wanted = {
            (output.channel.zone, output.channel.signal): output.point for output in self._outputs
        }
        wanted |= {(p.zone, p.signal): p for p in self.points if p.signal is not None}
        for point in self.points:
            if point.signal is None:
                name = point.name or self.name or self.address.rpartition("/")[2]
                own = on_endpoint(self.slots, point.field) if point.field else self.slots
                shared = {s: last for s, last in self.slots.items() if s.kind is SlotKind.BATTERY}
                for signal in offered(own | shared, name, self.description):
                    if (point.zone, SAME_SENSOR.get(signal)) not in wanted:
                        wanted.setdefault((point.zone, signal), point)
        for (zone, signal), point in list(wanted.items())[len(self._outputs) :]:
            channel = Channel(zone, signal, self.address, self.link, signal is Signal.MOTION)
            self._outputs.append(_Output(channel, point, ()))
        signals, kinds = {signal for _, signal in wanted}, {slot.kind for slot in self.slots}
        for output in self._outputs:
            signal = output.channel.signal
            # A guess between motion and presence may be overruled, and must not stay unknown.
            is_guess = output.point.signal is None and signal in PRESENCE
            is_overruled = is_guess and kinds.isdisjoint(sources(signal, signals))
            output.kinds = sources(signal, signals - {*PRESENCE} if is_overruled else signals)
            output.bearing = frozenset(output.kinds)
        self._rows_by_kind = {
            kind: (output.channel.signal, output.point.unit)
            for output in reversed(self._outputs)
            for kind in output.kinds
        }

    def _bears_on(self, slot: ValueSlot, endpoint: str) -> bool:
        if slot.endpoint == endpoint:
            return True
        return slot.kind in _SHARED_KINDS and slot._replace(endpoint=endpoint) not in self.slots

    def _readings(
        self,
        kinds: Collection[SlotKind],
        cause: ValueSlot | None,
        measured_at: float | None,
        restated: bool,
        fault: str = "",
    ) -> list[Event]:
        """Give each signal that `cause` reported, or that has changed through it."""
        readings: list[Event] = []
        for output in self._outputs:
            if output.bearing.isdisjoint(kinds):
                continue
            signal, endpoint = output.channel.signal, output.point.field
            if endpoint and cause and not self._bears_on(cause, endpoint):
                continue
            slot, value = choose(signal, output.kinds, self.slots, endpoint)
            if output.point.unit == INVERTED and signal in ANY_MOMENT:
                value = 1 - value
            reported = slot is not None and slot == cause
            if fault and cause and slot is None and endpoint in ("", cause.endpoint):
                reported = signal not in SETPOINTS and (
                    signal is not Signal.MODE or cause.kind is SlotKind.MODE
                )
            unchanged = value == output.value or (isnan(value) and isnan(output.value))
            # An energy-saving setpoint may equal the setback that another was given.
            is_replaced = self.is_written and signal in SETPOINTS and slot != output.slot
            output.slot = slot
            if unchanged and not (reported or is_replaced):
                continue
            # A signal that moves to a slot with an older time must still replace its last reading.
            after_last = output.measured_at + (0 if unchanged else _JUST_AFTER_S)
            output.value, output.measured_at = value, max(measured_at or 0, after_last)
            by_mode = signal in SETPOINTS and cause is not None and cause.kind in _SWITCHING_KINDS
            own_fault = fault if reported and isnan(value) else ""
            stamp = measured_at and output.measured_at
            readings.append(
                Reading(output.channel, value, stamp, restated, by_mode, None, own_fault)
            )
        return readings


def final_readings(events: Sequence[Event]) -> list[Event]:
    """Of several values that came together, keep only each channel's final reading."""
    final = {event.channel: event for event in events if isinstance(event, Reading)}
    others = [event for event in events if not isinstance(event, Reading)]
    if len(final) + len(others) == len(events):
        return [*others, *final.values()]
    # A dial that changes sides must be known on the new one before the old one ends.
    return [*others, *sorted(final.values(), key=_is_later)]


def _is_later(reading: Reading) -> tuple[bool, bool]:
    return reading.channel.signal is Signal.MODE, isnan(reading.value)


def _may_have_a_wrong_clock(
    slot: ValueSlot, number: float, last_measured_at: float, now: float, restated: bool
) -> bool:
    """Whether to pass on a report that is older than the last. Its track then has the last word."""
    if slot.kind in _PRESENCE_KINDS:
        return bool(number) or not restated
    return not restated and (slot.kind in _HANDLED_KINDS or now - last_measured_at > NEWS_S)
