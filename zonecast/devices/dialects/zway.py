"""Z-Way's MQTT apps, wherever a topic ends in the id of a virtual device.

The id is node, instance, command class and subtype: `ZWayVDev_zway_5-0-67-1`.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec

from zonecast.devices.device import Device, Report
from zonecast.devices.dialects.dialect import Dialect, Handler
from zonecast.devices.dialects.zwave import meanings as zwave
from zonecast.devices.payloads import number, own_time, parse
from zonecast.devices.slots import ON, Kind, Slot
from zonecast.devices.words import state
from zonecast.readings import Event, Message
from zonecast.signals import Signal

# WBMQTTNative writes a title and a space where the others write "ZWayVDev_zway_".
_TOPIC = re.compile(r"(.+)/(?:(ZWayVDev_[^/]+_)|([^/]*) )([0-9]+)-([0-9]{1,2})-([0-9][^/ ]*)")
_MEANINGS = {
    **{f"{cc}-{sensor}": meaning for (cc, sensor), meaning in zwave.SENSOR_TYPES.items()},
    "50-0": zwave.Meaning(Kind.ENERGY),
    "50-2": zwave.Meaning(Kind.POWER),
    "64": zwave.Meaning(Kind.MODE),
    "67-1": zwave.Meaning(Kind.SETPOINT, 1),
    "67-2": zwave.Meaning(Kind.SETPOINT, 2),
    "113-6-Door-A": zwave.Meaning(Kind.CONTACT),
    "113-6-Tilt-A": zwave.Meaning(Kind.TILT, 1),
    "113-7-2-A": zwave.Meaning(Kind.UNCLEAR, 2),
    "113-7-7-A": zwave.Meaning(Kind.MOTION, 2),
    "113-7-8-A": zwave.Meaning(Kind.MOTION),
    "128": zwave.Meaning(Kind.BATTERY),
}
_SWITCHES = (Kind.CONTACT, Kind.TILT, Kind.MOTION, Kind.UNCLEAR, Kind.MODE)


class _Metrics(msgspec.Struct, rename="camel"):
    level: Any = None
    title: str | None = None
    scale_title: str | None = None
    is_failed: bool | None = None


class _VirtualDevice(msgspec.Struct, rename="camel"):
    metrics: _Metrics
    location_name: str | None = None
    update_time: Any = None


class LevelTopic(NamedTuple):
    address: str
    slot: Slot | None
    title: str


def level_topic(topic: str) -> LevelTopic | None:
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
    return LevelTopic(f"{parent}/{stem}{node}", slot, title)


class Zway(Dialect):
    def topics(self) -> Iterator[str]:
        for parent in {address.rpartition("/")[0] for address in self.devices}:
            yield f"{parent}/+"
            if parent.endswith("/status"):
                yield parent.removesuffix("/status") + "/data/+"
        yield from (f"{prefix}/connected" for prefix in self.prefixes())

    def route(self, topic: str) -> Handler | None:
        if topic.endswith("/connected"):
            return partial(self._connected, topic.removesuffix("/connected"))
        if (level := level_topic(topic)) and (device := self.device(level.address)):
            device.name = device.name or level.title
            return partial(_level, device, level.slot)
        return None

    def _connected(self, prefix: str, message: Message) -> list[Event]:
        return self.controller_state(prefix, number(parse(message.payload)) > 0, message)


def _level(device: Device, slot: Slot | None, message: Message) -> list[Event]:
    payload = parse(message.payload)
    level, unit, measured_at = payload, "", None
    if isinstance(payload, dict):
        whole = msgspec.convert(payload, _VirtualDevice)
        level, unit = whole.metrics.level, whole.metrics.scale_title or ""
        if message.retain:
            measured_at = own_time(whole.update_time, message.time)
        if slot and (slot.kind is Kind.CONTACT or not device.name):  # a door or a window?
            device.name = whole.metrics.title or device.name
        if whole.location_name not in (None, "", "globalRoom"):
            device.location = whole.location_name or ""
        device.status = "dead" if whole.metrics.is_failed else "alive"
        if whole.metrics.is_failed:
            level = None
    events = []
    if slot and level in (None, ""):
        device.declare(slot, unit)
    elif slot:
        if not unit and (held := device.declare(slot)).stated_unit in ("C", "F"):
            held.stated_unit = ""  # a bare level comes before the data that would show a new scale
        report = Report(message.time, measured_at, message.retain)
        events = device.take(slot, _number(level, slot.kind), report, unit)
    if isinstance(payload, dict) and device.status == "dead":
        return device.liveness(alive=False, restated=message.retain)
    return events or ([] if message.retain else device.liveness())


def _number(level: object, kind: Kind) -> float:
    if kind not in _SWITCHES:
        return number(level)
    on = state(level, Signal.MOTION)
    # Z-Way shows a thermostat's mode as a switch: off, or any other mode.
    return on * ON if kind is Kind.MODE else on
