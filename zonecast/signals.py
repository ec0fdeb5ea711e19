"""What zonecast measures: the signals, their units and their plausible values."""

from enum import IntEnum


class Signal(IntEnum):
    """A measured quantity. Its number is its column in a bin in memory; it is stored by `key`."""

    TEMPERATURE = 0
    HUMIDITY = 1
    CO2 = 2
    OUTDOOR_TEMPERATURE = 3
    HEAT_SETPOINT = 4
    COOL_SETPOINT = 5
    MODE = 6
    HEATING = 7
    COOLING = 8
    WINDOW_OPEN = 9
    DOOR_OPEN = 10
    MOTION = 11
    OCCUPIED = 12
    POWER = 13
    BATTERY = 14
    HVAC_POWER = 15
    SITE_HVAC_POWER = 16

    @property
    def key(self) -> str:
        """The name that users see."""
        return self.name.lower()


class Mode(IntEnum):
    """A thermostat's mode, as the value of `Signal.MODE`."""

    OFF = 0
    HEAT = 1
    COOL = 2
    AUTO = 3
    FAN = 4
    DRY = 5


SIGNALS = {signal.key: signal for signal in Signal}
SIGNAL_KEYS = tuple(SIGNALS)
APPLIED_KEYS = ("applied_from", "applied_to")
OWN_KEYS = ("own_from", "own_to")
ADVISED_KEYS = ("recommended_from", "recommended_to")
SETBACK_KEYS = (*APPLIED_KEYS, *ADVISED_KEYS)
BIN_COLUMNS = (*SIGNAL_KEYS, *SETBACK_KEYS)
"""The names under which a closed bin's columns are stored and exported."""

SETPOINTS = (Signal.HEAT_SETPOINT, Signal.COOL_SETPOINT)
SETPOINT_COLUMNS = slice(Signal.HEAT_SETPOINT.value, Signal.COOL_SETPOINT.value + 1)
"""Their place in an array of signals. numpy is slow to take in an enum, but for a lone index."""
TEMPERATURES = (Signal.TEMPERATURE, Signal.OUTDOOR_TEMPERATURE, *SETPOINTS)
PRESENCE = (Signal.MOTION, Signal.OCCUPIED)
POWERS = (Signal.POWER, Signal.HVAC_POWER, Signal.SITE_HVAC_POWER)
"""A zone's meters of one of these add up."""

FROM_THE_SITE = {
    Signal.OUTDOOR_TEMPERATURE: Signal.OUTDOOR_TEMPERATURE,
    Signal.HVAC_POWER: Signal.SITE_HVAC_POWER,
    Signal.SITE_HVAC_POWER: Signal.SITE_HVAC_POWER,
}
"""What a sensor with no zone may measure, and the signal under which each zone's bins hold it."""

LEAST_SETBACK_C = 0.1
"""A smaller difference from the own setpoint is rounding."""

# How a bin sums up its 15 minutes. Every other signal is a duration-weighted mean.
ANY_MOMENT = (Signal.WINDOW_OPEN, Signal.DOOR_OPEN, *PRESENCE)
LAST_VALUE = (*SETPOINTS, Signal.MODE)

PLAUSIBLE: dict[Signal, tuple[float, float]] = {
    Signal.TEMPERATURE: (-20, 55),
    Signal.HUMIDITY: (0, 100),
    Signal.CO2: (100, 40_000),
    Signal.OUTDOOR_TEMPERATURE: (-70, 60),
    Signal.HEAT_SETPOINT: (1, 40),
    Signal.COOL_SETPOINT: (1, 50),
    Signal.MODE: (min(Mode), max(Mode)),
    Signal.HEATING: (0, 1),
    Signal.COOLING: (0, 1),
    Signal.WINDOW_OPEN: (0, 1),
    Signal.DOOR_OPEN: (0, 1),
    Signal.MOTION: (0, 1),
    Signal.OCCUPIED: (0, 1),
    **dict.fromkeys(POWERS, (0, 10_000)),
    Signal.BATTERY: (0, 100),
}
"""Inclusive bounds in zonecast's units: °C, %, ppm, kW, and 0 to 1 for states and shares."""


def celsius(fahrenheit: float) -> float:
    return (fahrenheit - 32) / 1.8
