"""Finds the setpoint behind each of a zone's channels, and how to write it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import isinf
from typing import NamedTuple

from zonecast.config.points import Point
from zonecast.devices.device import Device
from zonecast.devices.dialects.base import Dialect, Handler
from zonecast.devices.dialects.plain import PlainSetpoint, PlainTopic, UnlistedSetpoint
from zonecast.devices.dialects.plain_dial import PlainDial
from zonecast.devices.dialects.plain_values import PlainValue
from zonecast.devices.slots import Limits, SlotKind, ValueSlot
from zonecast.devices.writing import NO_COMMAND_TOPIC, UnwritableError, Writable
from zonecast.readings import Channel, SetpointId
from zonecast.signals import SETPOINTS

NOT_HEARD = "its setpoint has not been heard"


class ServedSetpoint(NamedTuple):
    """A zone's channel, its row, and the setpoint that it follows in the present mode, if any."""

    channel: Channel
    point: Point
    id: SetpointId | None


class Setpoints:
    """The router's thermostats, as whoever writes to them sees them."""

    def __init__(self, dialects: Mapping[str, Mapping[str, Dialect]]) -> None:
        """`dialects` are by link and name."""
        self._dialects = dialects
        self._rows: dict[Channel, ServedSetpoint] = {}
        self._rows_at: dict[tuple[str, str], list[ServedSetpoint]] = defaultdict(list)
        self._plain: dict[str, dict[str, dict[str, PlainSetpoint]]] = defaultdict(dict)
        """By link, topic and field."""
        self._read_by: dict[Point, tuple[PlainValue, PlainTopic]] = {}
        self._dials: dict[Channel, PlainDial] = {}

    def add_row(self, point: Point, reader: PlainValue, topic: PlainTopic) -> None:
        setpoint = SetpointId(point.link, point.topic, point.field)
        self._rows[reader.channel] = served = ServedSetpoint(reader.channel, point, setpoint)
        self._rows_at[point.link, point.topic].append(served)
        self._read_by[point] = reader, topic

    def add_dial(self, dial: PlainDial) -> None:
        self._dials |= dict.fromkeys(dial.sides, dial)

    def add_command(self, point: Point) -> None:
        by_field = self._plain[point.link].setdefault(point.topic, {})
        if point.field in by_field:
            return
        if point in self._read_by:
            reader, topic = self._read_by[point]
            by_field[point.field] = setpoint = PlainSetpoint(point, reader)
            topic.setpoints += (setpoint,)
        else:
            by_field[point.field] = UnlistedSetpoint(point)

    def topics(self, link: str) -> Iterable[str]:
        return self._plain[link]

    def readers(self, link: str, topic: str) -> list[Handler]:
        setpoints = self._plain[link].get(topic, {}).values()
        return [each.read for each in setpoints if isinstance(each, UnlistedSetpoint)]

    def at(self, link: str, address: str) -> list[ServedSetpoint]:
        """What the zones take from a device, or from a plain topic."""
        served = [self._as_now(row) for row in self._rows_at.get((link, address), ())]
        for device in self._devices(link, address):
            served += (_served_by(device, c) for c in device.channels if c.signal in SETPOINTS)
        return served

    def behind(self, channel: Channel) -> SetpointId | None:
        if served := self._rows.get(channel):
            return self._as_now(served).id
        for device in self._devices(channel.link, channel.device):
            if in_force := device.in_force(channel):
                return in_force[1]
        return None

    def is_listed(self, setpoint: SetpointId) -> bool:
        """A device's row lists the setpoints of all its modes."""
        for row in self._rows_at.get(setpoint[:2], ()):
            if row.id == setpoint:
                return True
        return any(each.point.dialect for each in self.at(*setpoint[:2]))

    def is_absent(self, setpoint: SetpointId) -> bool:
        return "removed" in [device.status for device in self._devices(*setpoint[:2])]

    def is_replaced(self, writable: Writable) -> bool:
        if not writable.identity:
            return False
        identities = {device.identity for device in self._devices(*writable.id[:2])} - {""}
        return bool(identities) and writable.identity not in identities

    def writable(self, setpoint: SetpointId, point: Point) -> Writable | None:
        """None if it has not been heard. Raises `UnwritableError` if it must not be set back."""
        if point.dialect:
            dialect = self._dialects[setpoint.link][point.dialect]
            slot = ValueSlot(SlotKind.SETPOINT, setpoint.part, setpoint.variant)
            return _of_device(dialect, dialect.devices[setpoint.address], slot, point)
        plain = self._plain[setpoint.link].get(setpoint.address, {}).get(setpoint.part)
        if plain is None or not point.command_topic:
            raise UnwritableError(NO_COMMAND_TOPIC)
        return plain.writable

    def obstacle(self, served: ServedSetpoint) -> str:
        """Why it cannot be set back now, if it cannot."""
        try:
            writable = served.id and self.writable(served.id, served.point)
        except UnwritableError as error:
            return str(error)
        return writable.wiring.forbidden if writable else NOT_HEARD

    def _as_now(self, served: ServedSetpoint) -> ServedSetpoint:
        """A single dial serves only the side that is in force."""
        dial = self._dials.get(served.channel) if self._dials else None
        return served._replace(id=None) if dial and dial.in_force != served.channel else served

    def _devices(self, link: str, address: str) -> list[Device]:
        dialects = self._dialects.get(link, {}).values()
        return [dialect.devices[address] for dialect in dialects if address in dialect.devices]


def _served_by(device: Device, channel: Channel) -> ServedSetpoint:
    in_force = device.in_force(channel)
    assert in_force, "it is one of the device's channels"
    point, setpoint = in_force
    if point.signal is None:
        point = point._replace(signal=channel.signal)
    return ServedSetpoint(channel, point, setpoint)


def _of_device(dialect: Dialect, device: Device, slot: ValueSlot, point: Point) -> Writable | None:
    last = device.slots.get(slot)
    if last is None or not (last.reports and (last.name or not dialect.names_setpoints)):
        return None
    lowest, highest, step, can_write, _ = last.limits or Limits()
    if not can_write:
        raise UnwritableError("its setpoint is read-only")
    if lowest is not None and highest is not None and not lowest <= last.number <= highest:
        lowest = highest = None  # they are of the scale that it had before
    wiring = dialect.wiring(device, slot)
    writable = Writable(
        device.setpoint_id(slot), wiring, last.unit, lowest, highest, step, device.identity
    )
    writable = writable.as_stated(point)
    if isinf(writable.wiring.wake_up_s):
        raise UnwritableError("it sleeps, and its wake-up interval is not known (see wake_up_s)")
    return writable
