"""The values that a device holds, in terms that all dialects share.

Modes, setpoint types and operating states keep Z-Wave's numbers, the richest of the dialects'.
"""

from enum import IntEnum
from math import nan
from typing import NamedTuple

import msgspec

from zonecast.devices.meter import EnergyMeter
from zonecast.signals import Mode

ROOT = "0"


class SlotKind(IntEnum):
    """What a device's value measures. Stored by number: never renumber, and reuse none."""

    TEMPERATURE = 0
    OUTDOOR = 1
    HUMIDITY = 2
    CO2 = 3
    SETPOINT = 4
    MODE = 5
    OPERATING_STATE = 6
    CONTACT = 7
    TILT = 8
    MOTION = 9
    PRESENCE = 10
    UNCLEAR = 11
    """A binary sensor that may be a contact, motion or neither."""
    BATTERY = 12
    POWER = 13
    ENERGY = 14
    WAKE_UP = 15
    """Seconds between the times at which a sleeping device takes commands."""
    DIRECTION = 16
    """Whether a thermostat's single dial cools (1) or heats (0). Its variant is a `Direction`."""


class Direction(IntEnum):
    """What tells whether a single dial heats or cools, best first. Stored by number."""

    BY_MODE = 0
    """The last of the two modes that it was in. Only a device with a cooling mode has this."""
    BY_SWITCH = 1
    """A changeover setting, or the water in its pipes."""
    BY_WORK = 2
    """Which of the two it did last."""


class ValueSlot(NamedTuple):
    """Names one of a device's values, whatever its dialect. Stored by position."""

    kind: SlotKind
    endpoint: str = ROOT
    variant: int = 0
    """A setpoint's type. Otherwise the rank among values that say the same: lowest is best."""


class Limits(NamedTuple):
    """What a setpoint declares of itself, in the scale of its reports. Stored by position."""

    lowest: float | None = None
    highest: float | None = None
    step: float | None = None
    can_write: bool = True
    can_ask: bool = True


class ReportTiming(msgspec.Struct, frozen=True, gc=False):
    """When a device's report arrived and was measured, and whether it is news."""

    time: float
    measured_at: float | None = None
    restated: bool = False
    cached: bool = False
    """Values that have not changed may come from a cache."""
    with_other_news: bool = False
    """Another value has changed, which is then what the message was sent for."""


class LastReport(msgspec.Struct, array_like=True, gc=False):
    """What a slot last reported. Stored by position: add a field only at the end."""

    stated_unit: str = ""
    unit: str = ""
    """Of the last report, whether stated or inferred."""
    reports: bool = False
    """It has had a value. Devices list many that never will."""
    number: float = nan
    """As sent."""
    value: float = nan
    """In zonecast's unit."""
    measured_at: float | None = None
    heard_at: float = 0.0
    """When the value was last news."""
    meter: EnergyMeter | None = None
    name: str = ""
    """A setpoint's topic or field, in a dialect that needs it for a write."""
    limits: Limits | None = None
    before_fault: float | None = None
    """While it gives no reading: its last value, or NaN if it had none."""

    @property
    def is_ended(self) -> bool:
        """It had a value, and now gives no reading."""
        return self.reports and self.before_fault is not None

    def without_value(self) -> "LastReport":
        return LastReport(self.stated_unit, self.unit, self.reports)


Slots = dict[ValueSlot, LastReport]


class ModeMeaning(NamedTuple):
    """What a thermostat mode means, and the types of setpoint that heating and cooling use."""

    mode: Mode | None
    """None where the device says only that it is on."""
    heat: int | None = 1
    cool: int | None = 2


ON = 5
MODE_MEANINGS = {
    0: ModeMeaning(Mode.OFF),
    1: ModeMeaning(Mode.HEAT),
    2: ModeMeaning(Mode.COOL),
    3: ModeMeaning(Mode.AUTO),
    4: ModeMeaning(Mode.HEAT),
    ON: ModeMeaning(None),
    6: ModeMeaning(Mode.FAN),
    7: ModeMeaning(Mode.HEAT, heat=7),
    8: ModeMeaning(Mode.DRY),
    9: ModeMeaning(Mode.FAN),  # humidifying, which neither heats nor cools
    10: ModeMeaning(Mode.AUTO, heat=10, cool=10),
    11: ModeMeaning(Mode.HEAT, heat=11),
    12: ModeMeaning(Mode.COOL, cool=12),
    13: ModeMeaning(None, heat=13, cool=14),
    15: ModeMeaning(Mode.HEAT, heat=15),
    31: ModeMeaning(None, heat=None, cool=None),  # something else moves the valve
}
MODE_CODES = {Mode.OFF: 0, Mode.HEAT: 1, Mode.COOL: 2, Mode.AUTO: 3, Mode.FAN: 6, Mode.DRY: 8}
HEAT_TYPES = frozenset(meaning.heat for meaning in MODE_MEANINGS.values() if meaning.heat)
COOL_TYPES = frozenset(meaning.cool for meaning in MODE_MEANINGS.values() if meaning.cool)

HEATING_STATES = frozenset((1, 7, 8, 10, 11))
COOLING_STATES = frozenset((2, 9))
OPERATING_STATES = range(12)


def mode_when_on(heats: bool, cools: bool) -> Mode:
    """The mode of a thermostat that says only "on", from the setpoints that it has."""
    if heats == cools:
        return Mode.AUTO
    return Mode.HEAT if heats else Mode.COOL
