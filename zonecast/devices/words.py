"""States and modes, as devices spell them."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache

from zonecast.devices.payloads import number, shown
from zonecast.signals import PRESENCE, Mode, Signal

UNKNOWN = frozenset(("unknown", "unavailable", "offline"))

_SWITCH = ("true on yes y active", "false off no n inactive idle")
_OPENING = ("open opened tilted tilt ajar", "closed close shut")
_PRESENCE = (
    "occupied present presence motion detected home",
    "unoccupied notoccupied vacant empty absent clear cleared nomotion notdetected nothome away",
)
_YES_AND_NO = {
    Signal.WINDOW_OPEN: _OPENING,
    Signal.DOOR_OPEN: _OPENING,
    Signal.MOTION: _PRESENCE,
    Signal.OCCUPIED: _PRESENCE,
    Signal.HEATING: ("heat heating preheating", "cool cooling fan fanonly drying"),
    Signal.COOLING: ("cool cooling", "heat heating preheating fan fanonly drying"),
}
STATES = frozenset(_YES_AND_NO)

# Z-Wave's numbers for tilted, open, closed, open wide and tilted again.
_OPENING_CODES = {0: 0.0, 1: 1.0, 2: 1.0, 22: 1.0, 23: 0.0, 255: 1.0, 5632: 1.0, 5633: 1.0}

MODE_WORDS = {
    word: mode
    for mode, words in {
        Mode.OFF: "off",
        Mode.HEAT: "heat heating emergencyheat emergencyheating auxheat auxheatonly auxiliary "
        "energyheat furnace",
        Mode.COOL: "cool cooling precooling energycool",
        Mode.AUTO: "auto heatcool autochangeover",
        Mode.FAN: "fan fanonly",
        Mode.DRY: "dry",
    }.items()
    for word in words.split()
}


@lru_cache(maxsize=64)
def folded(text: str) -> str:
    """'Fan only', 'fan_only' and 'fanOnly' are one word."""
    return re.sub(r"[^a-z0-9]", "", text.lower())


def state(raw: object, signal: Signal, inverted: bool = False) -> float:
    """Read a yes or no; for heating and cooling, also a share of the time.

    Words such as 'open' mean what they say, so `inverted` leaves them alone.
    """
    if raw is True or raw is False:
        return float(raw != inverted)
    if isinstance(raw, str) and raw[:1].isalpha():
        word = folded(raw)
        if word in (own := _meanings(_YES_AND_NO[signal])):
            return own[word]
        value = _meanings(_SWITCH).get(word)
    else:
        value = _numbered_state(number(raw), signal)
    if value is None:
        raise ValueError(f"{shown(raw)} is not a state of {signal.key}")
    return 1 - value if inverted else value


def _numbered_state(code: float, signal: Signal) -> float | None:
    if signal in PRESENCE:  # a head count, or Z-Wave's 7, 8 or 255
        return min(code, 1.0) if code.is_integer() and 0 <= code <= 255 else None
    if signal in (Signal.HEATING, Signal.COOLING):
        return code if 0 <= code <= 1 else None
    return _OPENING_CODES.get(int(code)) if code.is_integer() else None


@cache
def _meanings(yes_and_no: tuple[str, str]) -> Mapping[str, float]:
    yes, no = yes_and_no
    return dict.fromkeys(yes.split(), 1.0) | dict.fromkeys(no.split(), 0.0)
