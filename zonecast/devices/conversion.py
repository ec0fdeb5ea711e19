"""From the number that a whole device reports to a usable value in zonecast's units."""

from zonecast.config.units import INVERTED, UNITS
from zonecast.devices.meter import EnergyMeter
from zonecast.devices.payloads import likely_scale
from zonecast.devices.slots import (
    COOL_TYPES,
    MODE_CODES,
    MODE_MEANINGS,
    ROOT,
    LastReport,
    ReportTiming,
    SlotKind,
    ValueSlot,
)
from zonecast.devices.usable import usable
from zonecast.signals import ANY_MOMENT, Mode, Signal

_QUANTITIES = {
    SlotKind.TEMPERATURE: (Signal.TEMPERATURE, "C"),
    SlotKind.OUTDOOR: (Signal.OUTDOOR_TEMPERATURE, "C"),
    SlotKind.SETPOINT: (Signal.HEAT_SETPOINT, "C"),
    SlotKind.HUMIDITY: (Signal.HUMIDITY, "%"),
    SlotKind.CO2: (Signal.CO2, "ppm"),
    SlotKind.BATTERY: (Signal.BATTERY, "%"),
    SlotKind.POWER: (Signal.POWER, "W"),
    SlotKind.ENERGY: (Signal.POWER, "kWh"),
}


def converted(
    slot: ValueSlot,
    last: LastReport,
    number: float,
    timing: ReportTiming,
    given_as: Signal | None,
    row_unit: str,
) -> float | None:
    """Return None where a number says nothing, and raise a ValueError where it is unusable.

    `given_as` and `row_unit` are the signal and the unit of a row that takes this slot, if any.
    """
    if slot.kind is SlotKind.MODE and number not in MODE_MEANINGS:
        raise ValueError(f"{number:g} is not a thermostat mode")
    if slot.kind not in _QUANTITIES:
        return number
    if number == 0 and not last.reports and _may_be_placeholder(slot):
        return None
    signal, usual_unit = _QUANTITIES[slot.kind]
    if slot.kind is SlotKind.SETPOINT and slot.variant in COOL_TYPES:
        signal = Signal.COOL_SETPOINT
    elif slot.kind is SlotKind.TEMPERATURE and given_as is not None:
        signal = given_as
    unit = last.stated_unit or usual_unit
    before = last.value if last.before_fault is None else last.before_fault
    if usual_unit == "C" and not last.stated_unit:
        unit = _unstated_scale(signal, number, last.unit, before, row_unit)
    if unit not in UNITS or signal not in UNITS[unit].signals:
        return None  # such as humidity in g/m³, or a gas meter
    value = UNITS[unit].convert(number)
    if slot.kind is SlotKind.ENERGY:
        last.meter = last.meter or EnergyMeter()
        kw = last.meter.count(value, timing.measured_at or timing.time, timing.restated)
        return kw and usable(kw, signal)
    if not number and signal is Signal.TEMPERATURE:  # a failed sensor says 0 in either scale
        usable(number, signal, before)
    value = usable(value, signal, before)
    last.unit = unit
    return value


def _may_be_placeholder(slot: ValueSlot) -> bool:
    """Devices list probes that are not connected, and setpoints that they lack, as 0."""
    if slot.kind is SlotKind.SETPOINT:
        return slot.variant > 2
    return slot.kind is SlotKind.TEMPERATURE and slot.endpoint != ROOT


def as_reported(meant: float, signal: Signal, unit: str) -> float:
    """A value from `values`, as the number that a slot holds for it."""
    if signal is Signal.MODE:
        return MODE_CODES[Mode(int(meant))]
    if signal is Signal.COOLING:
        return 2 * bool(meant)
    if signal is Signal.HEATING:
        return int(bool(meant))
    return 1 - meant if unit == INVERTED and signal in ANY_MOMENT else meant


def _unstated_scale(
    signal: Signal, number: float, last_unit: str, last_c: float, declared: str
) -> str:
    declared = declared if declared in ("C", "F") else ""
    if signal is Signal.OUTDOOR_TEMPERATURE:
        scale = declared or last_unit
    else:
        scale = likely_scale(number, last_unit or declared, last_c)
    if not scale:
        raise ValueError(f"{number:g} may be °C or °F; set this device's unit in the points list")
    return scale
