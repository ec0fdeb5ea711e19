"""Which values are readings: one rule for live devices and for stored histories.

A value that is none ends the one before it. Noise just past a limit counts as the limit.
"""

import re
from math import inf, isnan, nan

import numpy as np
from numpy.typing import NDArray

from zonecast.config.words import UNKNOWN
from zonecast.devices.payloads import shown
from zonecast.signals import PLAUSIBLE, POWERS, Signal

MALFORMED_BEFORE_UNKNOWN = 3
"""One message may be cut short on its way, or be another's. A run of them is the device's doing."""

_NO_READING = UNKNOWN | {"", "null", "none", "nil", "nan", "na", "undefined"}
_NOISE = {
    Signal.HUMIDITY: (0.0, 5.0),
    Signal.BATTERY: (1.0, 10.0),
    Signal.HEATING: (0.02, 0.02),
    Signal.COOLING: (0.02, 0.02),
    **dict.fromkeys(POWERS, (0.05, 0.0)),
}
"""How far below and above its range a sound sensor may read, as in damp air or with a new cell."""
USABLE = {
    signal: (low - _NOISE.get(signal, (0, 0))[0], high + _NOISE.get(signal, (0, 0))[1])
    for signal, (low, high) in PLAUSIBLE.items()
}
"""Inclusive bounds. A value within them is clipped to `PLAUSIBLE`."""

_NEAR_ZERO = {Signal.TEMPERATURE: 5.0, Signal.HUMIDITY: 5.0}
"""A sensor that has failed or restarted says exactly 0. A true 0 follows a value this near.

Outdoors, 0 is ordinary weather, and the value before it may be a day old.
"""


def says_no_reading(raw: object) -> bool:
    """Whether it is a way to write "no value", such as null, NaN, N/A, `--` or nothing at all."""
    return raw is None or (isinstance(raw, str) and re.sub(r"\W", "", raw).lower() in _NO_READING)


def fault_of(raw: object, error: Exception) -> str:
    """Why a value that could not be read is none, in words for the operator."""
    return f"it sent {shown(raw)}" if says_no_reading(raw) else str(error)


def usable(value: float, signal: Signal, last: float = nan) -> float:
    """Return the reading, or raise a ValueError. `last` is the sensor's last usable one, if any."""
    low, high = PLAUSIBLE[signal]
    if low <= value <= high and value:
        return value
    if not USABLE[signal][0] <= value <= USABLE[signal][1]:
        raise ValueError(f"{value:g} is not a plausible {signal.key} ({low} to {high})")
    if not value and signal in _NEAR_ZERO and (isnan(last) or abs(last) > _NEAR_ZERO[signal]):
        raise ValueError(f"a sudden {signal.key} of exactly 0 is a sensor's fault")
    return float(min(max(value, low), high))


def false_zeros(values: NDArray[np.floating], signal: Signal) -> NDArray[np.bool_]:
    """Flag the zeros that `usable` refuses, in one sensor's values in order of time.

    What is not finite counts as no value.
    """
    zeros: NDArray[np.bool_] = values == 0
    if signal not in _NEAR_ZERO or not zeros.any():
        return np.zeros(len(values), np.bool_)
    earlier = np.concatenate(([inf], values))
    places = np.where(np.isfinite(values) & ~zeros, np.arange(1, len(values) + 1), 0)
    is_far: NDArray[np.bool_] = abs(earlier[np.maximum.accumulate(places)]) > _NEAR_ZERO[signal]
    return zeros & is_far
