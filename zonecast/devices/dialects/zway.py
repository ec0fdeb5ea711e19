"""Z-Way's MQTT apps, wherever a topic ends in the id of a virtual device.

The id is node, instance, command class and subtype: `ZWayVDev_zway_5-0-67-1`.
"""

import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec

from zonecast.devices.device import Device
from zonecast.devices.dialects.base import DevicePlace, Dialect, Handler, ValueSource
from zonecast.devices.dialects.zwave import meanings as zwave
from zonecast.devices.payloads import number, own_time, parse
from zonecast.devices.slots import ON, ReportTiming, SlotKind, ValueSlot
from zonecast.devices.words import state
from zonecast.devices.writing import UnwritableError, Wiring
from zonecast.readings import Event, Message
from zonecast.signals import Signal

# WBMQTTNative writes a title and a space where the others write "ZWayVDev_zway_".
_TOPIC = re.compile(r"(.+)/(?:(ZWayVDev_[^/]+_)|([^/]*) )([0-9]+)-([0-9]{1,2})-([0-9][^/ ]*)")
_MEANINGS = {
    **{f"{cc}-{sensor}": meaning for (cc, sensor), meaning in zwave.SENSOR_TYPES.items()},
    "50-0": zwave.ValueMeaning(SlotKind.ENERGY),
    "50-2": zwave.ValueMeaning(SlotKind.POWER),
    "64": zwave.ValueMeaning(SlotKind.MODE),
    "67-1": zwave.ValueMeaning(SlotKind.SETPOINT, 1),
    "67-2": zwave.ValueMeaning(SlotKind.SETPOINT, 2),
    "113-6-Door-A": zwave.ValueMeaning(SlotKind.CONTACT),
    "113-6-Tilt-A": zwave.ValueMeaning(SlotKind.TILT, 1),
    "113-7-2-A": zwave.ValueMeaning(SlotKind.UNCLEAR, 2),
    "113-7-7-A": zwave.ValueMeaning(SlotKind.MOTION, 2),
    "113-7-8-A": zwave.ValueMeaning(SlotKind.MOTION),
    "128": zwave.ValueMeaning(SlotKind.BATTERY),
}
_SWITCHES = (SlotKind.CONTACT, SlotKind.TILT, SlotKind.MOTION, SlotKind.UNCLEAR, SlotKind.MODE)
_USUAL_WAKE_UP_S = 300
"""No app says how long a valve with a battery sleeps."""


class _Metrics(msgspec.Struct, rename="camel"):
    level: Any = None
    title: str | None = None
    scale_title: str | None = None
    is_failed: bool | None = None
    min: Any = None
    max: Any = None


class _VirtualDevice(msgspec.Struct, rename="camel"):
    metrics: _Metrics
    location_name: str | None = None
    update_time: Any = None


class _LevelTopic(NamedTuple):
    address: str
    slot: ValueSlot | None
    title: str


def _level_topic(topic: str) -> _LevelTopic | None:
    """MQTTClient's `status` and `data` topics are one device, which goes by the former."""
    if (found := _TOPIC.fullmatch(topic)) is None:
        return None
    parent, stem, title, node, instance, subtype = found.groups("")
    if parent.endswith("/set") or not (stem or parent.endswith("/controls")):
        return None
    if parent.endswith("/data"):
        parent = parent.removesuffix("/data") + "/status"
    meaning = _MEANINGS.get(subtype)
    slot = zwave.slot_of(meaning, int(instance)) if meaning else None
    return _LevelTopic(f"{parent}/{stem}{node}", slot, title)


class Zway(Dialect):
    """The devices of the Z-Way controllers on one broker."""

    def topics(self) -> Iterator[str]:
        for parent in {address.rpartition("/")[0] for address in self.devices}:
            yield f"{parent}/+"
            if parent.endswith("/status"):
                yield parent.removesuffix("/status") + "/data/+"
        yield from (f"{prefix}/connected" for prefix in self.prefixes())

    def route(self, topic: str) -> Handler | None:
        if topic.endswith("/connected"):
            return partial(self._connected, topic.removesuffix("/connected"))
        if (level := _level_topic(topic)) and (device := self.device(level.address)):
            device.name = device.name or level.title
            return partial(_level, device, level.slot)
        return None

    @staticmethod
    def source_of(topic: str) -> ValueSource | None:
        if (level := _level_topic(topic)) and level.slot:
            return ValueSource(level.address, level.slot.kind)
        return None

    def wiring(self, device: Device, slot: ValueSlot) -> Wiring:
        """With each setpoint that it writes, Z-Way also sets the mode to heat or to cool."""
        beside = [each for each in device.slots if each.endpoint == slot.endpoint]
        if sum(each.kind is SlotKind.SETPOINT for each in beside) > 1:
            raise UnwritableError(
                "it heats and cools, and a write through Z-Way would set its mode"
            )
        is_off = any(e.kind is SlotKind.MODE and device.slots[e].value == 0 for e in beside)
        has_battery = any(each.kind is SlotKind.BATTERY for each in device.slots)
        parent, _, leaf = device.slots[slot].name.rpartition("/")
        network, _, level = parent.rpartition("/")
        query = None
        if level in ("status", "data"):  # MQTTClient
            topic = f"{network}/set/{leaf}"
        elif level == "controls":  # WBMQTTNative, which has a parent for each node
            topic, network = f"{parent}/{leaf}/on", ""
        else:  # Edubits
            topic, query, network = f"{parent}/{leaf}/set", (f"{parent}/{leaf}/status", ""), parent
        forbidden = "it is off, and a write through Z-Way would switch it on" if is_off else ""
        wake_up_s = _USUAL_WAKE_UP_S if has_battery else 0
        return Wiring(topic, query=query, network=network, forbidden=forbidden, wake_up_s=wake_up_s)

    def place(self, device: Device, gateways: Collection[str]) -> DevicePlace:
        parent = device.address.rpartition("/")[0]
        controller = parent.removesuffix("/status").removesuffix("/controls")
        return DevicePlace(controller, device.location, device.name)

    def _connected(self, prefix: str, message: Message) -> list[Event]:
        return self.controller_state(prefix, number(parse(message.payload)) > 0, message)


def _level(device: Device, slot: ValueSlot | None, message: Message) -> list[Event]:
    payload = parse(message.payload)
    level, unit, measured_at, is_failed = payload, "", None, False
    if isinstance(payload, dict):
        whole = msgspec.convert(payload, _VirtualDevice)
        level, unit = whole.metrics.level, whole.metrics.scale_title or ""
        if message.retain:
            measured_at = own_time(whole.update_time, message.time)
        _describe(device, slot, whole)
        is_failed = bool(whole.metrics.is_failed)
    if slot and slot.kind is SlotKind.SETPOINT:
        device.declare(slot).name = message.topic
    events = []
    if slot and is_failed:
        device.declare(slot, unit)
    elif slot:
        if (
            not unit
            and level not in (None, "")
            and (last := device.declare(slot)).stated_unit in ("C", "F")
        ):
            last.stated_unit = ""  # a bare level comes before the data that would show a new scale
        timing = ReportTiming(message.time, measured_at, message.retain)
        events = _take(device, slot, level, timing, unit)
    if isinstance(payload, dict) and device.status == "dead":
        return device.liveness(alive=False, restated=message.retain)
    return events or ([] if message.retain else device.liveness())


def _describe(device: Device, slot: ValueSlot | None, whole: _VirtualDevice) -> None:
    if slot and (slot.kind is SlotKind.CONTACT or not device.name):  # a door or a window?
        device.name = whole.metrics.title or device.name
    if slot and slot.kind is SlotKind.SETPOINT:
        device.set_limits(slot, whole.metrics.min, whole.metrics.max)
    if whole.location_name not in (None, "", "globalRoom"):
        device.location = whole.location_name or ""
    device.status = "dead" if whole.metrics.is_failed else "alive"


def _take(
    device: Device, slot: ValueSlot, level: object, timing: ReportTiming, unit: str
) -> list[Event]:
    if (
        device.has_own_words
        and (events := device.take_stated(slot, level, timing, unit)) is not None
    ):
        return events
    try:
        value = _number(level, slot.kind)
    except (ValueError, OverflowError) as error:
        device.declare(slot, unit)
        return device.refuse(slot, level, error, timing)
    return device.take(slot, value, timing, unit)


def _number(level: object, kind: SlotKind) -> float:
    if kind not in _SWITCHES:
        return number(level)
    on = state(level, Signal.MOTION)
    # Z-Way shows a thermostat's mode as a switch: off, or any other mode.
    return on * ON if kind is SlotKind.MODE else on
