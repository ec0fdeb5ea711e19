"""What Z-Wave JS's value ids mean. They are the same over its websocket and over MQTT."""

from collections.abc import Mapping
from functools import lru_cache
from math import inf
from typing import NamedTuple

import msgspec

from zonecast.config.points import MAX_ENDPOINT
from zonecast.config.words import folded
from zonecast.devices.device import Device
from zonecast.devices.payloads import number, shown
from zonecast.devices.slots import ReportTiming, SlotKind, ValueSlot
from zonecast.readings import Event

COMMAND_CLASSES = {
    "sensor_binary": 48,
    "sensor_multilevel": 49,
    "meter": 50,
    "thermostat_mode": 64,
    "thermostat_operating_state": 66,
    "thermostat_setpoint": 67,
    "notification": 113,
    "battery": 128,
    "wake_up": 132,
}
_ELECTRIC = 1
_SETPOINT_NAMES = {
    1: "heating",
    2: "cooling",
    7: "furnace",
    10: "autochangeover",
    11: "energysaveheating",
    12: "energysavecooling",
    13: "awayheating",
    14: "awaycooling",
    15: "fullpower",
}
_SCALES = {1: ("C", "F"), 4: ("W", "Btu/h"), 5: ("%", "g/m³"), 64: ("C", "F")}
"""The units of a multilevel sensor's scales, by its type."""

Codes = Mapping[float, float | None]
"""A binary value's numbers. None marks a number that says nothing."""
_FLAG: Codes = {0: 0.0, 1: 1.0, 255: 1.0}
_DOOR: Codes = {0: None, 22: 1.0, 23: 0.0, 5632: 1.0, 5633: 1.0}


class ValueMeaning(NamedTuple):
    """The kind of slot that a Z-Wave value fills, and how to read its numbers."""

    kind: SlotKind
    variant: int = 0
    codes: Codes | None = None

    def read(self, raw: object) -> float | None:
        if self.codes is None:
            return number(raw)
        if (code := raw if isinstance(raw, bool) else number(raw)) not in self.codes:
            raise ValueError(f"{shown(raw)} is not one of its states")
        return self.codes[code]


def _meter_key(rate_type: int, scale: int) -> int:
    return _ELECTRIC * 65_536 + scale * 256 + rate_type


# Names are folded, since MQTT topics lose punctuation and the subscript of CO₂.
_MEANINGS = {
    (48, "doorwindow", ""): ValueMeaning(SlotKind.CONTACT, 3, _FLAG),
    (48, "tilt", ""): ValueMeaning(SlotKind.TILT, 0, _FLAG),
    (48, "motion", ""): ValueMeaning(SlotKind.MOTION, 1, _FLAG),
    (48, "any", ""): ValueMeaning(SlotKind.UNCLEAR, 0, _FLAG),
    (48, "generalpurpose", ""): ValueMeaning(SlotKind.UNCLEAR, 1, _FLAG),
    (49, "airtemperature", ""): ValueMeaning(SlotKind.TEMPERATURE),
    (49, "power", ""): ValueMeaning(SlotKind.POWER, 2),
    (49, "humidity", ""): ValueMeaning(SlotKind.HUMIDITY),
    (49, "carbondioxidecolevel", ""): ValueMeaning(SlotKind.CO2),
    (49, "outsidetemperature", ""): ValueMeaning(SlotKind.OUTDOOR),
    (64, "mode", ""): ValueMeaning(SlotKind.MODE),
    (66, "state", ""): ValueMeaning(SlotKind.OPERATING_STATE),
    (113, "accesscontrol", "openingstate"): ValueMeaning(
        SlotKind.CONTACT, 0, {0: 0.0, 1: 1.0, 2: 1.0}
    ),
    (113, "accesscontrol", "doorstatesimple"): ValueMeaning(SlotKind.CONTACT, 1, _DOOR),
    (113, "accesscontrol", "doorstate"): ValueMeaning(SlotKind.CONTACT, 2, _DOOR),
    (113, "homesecurity", "motionsensorstatus"): ValueMeaning(
        SlotKind.MOTION, 0, {0: 0.0, 7: 1.0, 8: 1.0}
    ),
    (113, "homesecurity", "sensorstatus"): ValueMeaning(
        SlotKind.UNCLEAR, 2, {0: 0.0, 1: 1.0, 2: 1.0}
    ),
    (128, "level", ""): ValueMeaning(SlotKind.BATTERY),
    (132, "wakeupinterval", ""): ValueMeaning(SlotKind.WAKE_UP),
    **{
        (67, "setpoint", key): ValueMeaning(SlotKind.SETPOINT, n)
        for n, name in _SETPOINT_NAMES.items()
        for key in (str(n), name)
    },
    # Rate type 1 is consumed and 0 unspecified; what a device produces is left out.
    **{
        (50, "value", str(_meter_key(rate_type, scale))): ValueMeaning(kind, 1 - rate_type)
        for rate_type in (0, 1)
        for scale, kind in ((0, SlotKind.ENERGY), (2, SlotKind.POWER))
    },
}

SENSOR_TYPES = {
    (48, 1): _MEANINGS[48, "generalpurpose", ""],
    (48, 10): _MEANINGS[48, "doorwindow", ""],
    (48, 11): _MEANINGS[48, "tilt", ""],
    (48, 12): _MEANINGS[48, "motion", ""],
    (48, 255): _MEANINGS[48, "any", ""],
    (49, 1): _MEANINGS[49, "airtemperature", ""],
    (49, 4): _MEANINGS[49, "power", ""],
    (49, 5): _MEANINGS[49, "humidity", ""],
    (49, 17): _MEANINGS[49, "carbondioxidecolevel", ""],
    (49, 64): _MEANINGS[49, "outsidetemperature", ""],
}
"""By command class and Z-Wave's number for the sensor."""


class Specifics(msgspec.Struct, rename="camel", omit_defaults=True):
    """A value's `ccSpecific`: what it is, in Z-Wave's own numbers."""

    sensor_type: int | None = None
    setpoint_type: int | None = None
    meter_type: int | None = None
    rate_type: int | None = None
    scale: int | None = None

    def meaning(
        self, command_class: int, name: str | int, key: str | int | None
    ) -> ValueMeaning | None:
        """These numbers beat the value's name and key, which drivers have changed or left out."""
        if self.sensor_type is not None:
            return SENSOR_TYPES.get((command_class, self.sensor_type))
        if self.setpoint_type is not None:
            key = self.setpoint_type
        elif self.meter_type is not None and self.scale is not None:
            if self.meter_type != _ELECTRIC:
                return None
            key = _meter_key(self.rate_type or 0, self.scale)
        return meaning_of(command_class, name, key)

    def unit(self, command_class: int) -> str:
        units = _SCALES.get(self.sensor_type or 0, ()) if command_class == 49 else ()
        return units[self.scale] if self.scale is not None and 0 <= self.scale < len(units) else ""


@lru_cache(maxsize=256)
def meaning_of(command_class: int, name: str | int, key: str | int | None) -> ValueMeaning | None:
    return _MEANINGS.get(
        (command_class, folded(str(name)), "" if key is None else folded(str(key)))
    )


def slot_of(meaning: ValueMeaning, endpoint: int) -> ValueSlot:
    if not 0 <= endpoint <= MAX_ENDPOINT:
        raise ValueError(f"{endpoint} is not a Z-Wave endpoint")
    return ValueSlot(meaning.kind, str(endpoint), meaning.variant)


def setpoint_value_id(slot: ValueSlot) -> dict[str, object]:
    return {
        "commandClass": COMMAND_CLASSES["thermostat_setpoint"],
        "endpoint": int(slot.endpoint),
        "property": "setpoint",
        "propertyKey": slot.variant,
    }


def wake_up_s(device: Device) -> float:
    """The longest that a command waits. A node on mains power may have an interval too."""
    intervals = [last.value for slot, last in device.slots.items() if slot.kind is SlotKind.WAKE_UP]
    if not (bool(intervals) if device.sleeps is None else device.sleeps):
        return 0
    return next((interval for interval in intervals if interval > 0), inf)


def take(
    device: Device,
    meaning: ValueMeaning,
    endpoint: int,
    raw: object,
    timing: ReportTiming,
    unit: str = "",
) -> list[Event]:
    """Hand a value to its device. A bad one is refused alone."""
    slot = slot_of(meaning, endpoint)
    if raw is None and timing.restated:  # a cache lists what has not been reported yet
        device.declare(slot, unit)
        return []
    if device.has_own_words and (events := device.take_stated(slot, raw, timing, unit)) is not None:
        return events
    try:
        value = meaning.read(raw)
    except (ValueError, OverflowError) as error:
        device.declare(slot, unit)
        return device.refuse(slot, raw, error, timing)
    return [] if value is None else device.take(slot, value, timing, unit)
