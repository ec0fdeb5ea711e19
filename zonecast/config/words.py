"""The words for states and modes, and the `values` column that adds a device's own."""

import re
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from math import isfinite, nan

from zonecast.signals import ANY_MOMENT, Mode, Signal

UNKNOWN = frozenset(("unknown", "unavailable", "offline"))
MAX_VALUES_CHARACTERS = 1000

_SWITCH = ("true on yes y active", "false off no n inactive idle")
_OPENING = ("open opened tilted tilt ajar", "closed close shut")
_PRESENCE = (
    "occupied present presence motion detected home move moving movement stationary "
    "smallmove largemove smallmovement largemovement peaceful static motionandpresence "
    "moveandpresence movingandstationary small medium large micro micromotion still motionless "
    "breathe breathing enter someone trigger triggered",
    "unoccupied notoccupied vacant empty absent absence clear cleared nomotion notdetected "
    "nothome away nobody noone nopresence notpresent undetected unmanned",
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

MODE_WORDS = {
    word: mode
    for mode, words in {
        Mode.OFF: "off false standby frost nofrost antifreeze frostprotection",
        Mode.HEAT: "heat heating emergencyheat emergencyheating auxheat auxheatonly auxiliary "
        "energyheat furnace heatonly",
        Mode.COOL: "cool cooling precooling energycool coolonly",
        Mode.AUTO: "auto automatic heatcool autochangeover",
        Mode.FAN: "fan fanonly",
        Mode.DRY: "dry dehumidify",
    }.items()
    for word in words.split()
}
_ON = (
    "on true manual manu hand day night comfort normal eco economy reduced sleep schedule "
    "program programming boost home away holiday"
)
ON_WORDS = frozenset(_ON.split())
"""Modes that say a thermostat is at work, but not whether it heats or cools."""

StatedValues = Mapping[str | float, float]
"""By `value_key`: a mode's number, 1 or 0, a number in the row's unit, or NaN for unknown."""


@lru_cache(maxsize=64)
def folded(text: str) -> str:
    """'Fan only', 'fan_only' and 'fanOnly' are one word."""
    return re.sub(r"[^a-z0-9]", "", text.lower())


@cache
def state_words(signal: Signal | None) -> Mapping[str, float]:
    """The words that a state has of its own or, for None, those of any switch."""
    yes, no = _SWITCH if signal is None else _YES_AND_NO[signal]
    return dict.fromkeys(yes.split(), 1.0) | dict.fromkeys(no.split(), 0.0)


def is_true_for_no(field: str, signal: Signal | None) -> bool:
    """Whether a field is named for the opposite state, as are `closed` and `is_vacant`."""
    if field == "contact":  # Zigbee2MQTT's is true while the window is closed
        return True
    word = re.sub("^(is|door|window)+", "", folded(field.rpartition(".")[2]))
    return signal in ANY_MOMENT and state_words(signal).get(word) == 0


def value_key(raw: object) -> str | float:
    """What a device sent, as `values` matches it: in any letter case, and 1, 1.0 and "1" alike."""
    text = "null" if raw is None else str(raw).strip().casefold()
    with suppress(ValueError):
        if isfinite(number := float(text)):
            return number
    return text


@lru_cache(maxsize=256)
def stated_values(text: str, signal: Signal) -> StatedValues:
    """Those pairs of a checked `values` cell that give a value of this signal."""
    meant = ((key, _meaning(word, signal)) for key, word in _pairs(text).items())
    return {key: value for key, value in meant if value is not None}


def check_values(text: str, signals: Collection[Signal | None]) -> None:
    """Raise a ValueError that says what is wrong with a row's `values`."""
    if len(text) > MAX_VALUES_CHARACTERS:
        raise ValueError(f"keep it to {MAX_VALUES_CHARACTERS} characters")
    possible = [s for s in Signal if s in signals or None in signals]
    for key, word in _pairs(text).items():
        if isinstance(key, float) and len(possible) > 1:
            raise ValueError(f"{key:g} could be any of its signals; give that one a row of its own")
        if all(_meaning(word, signal) is None for signal in possible):
            choices = dict.fromkeys(_choices(signal) for signal in possible)
            raise ValueError(f"{word!r} is no value here; use {', '.join(choices)}, or unknown")


def _pairs(text: str) -> dict[str | float, str]:
    words = shlex.shlex(re.sub(" ?= ?", "=", " ".join(text.split())), posix=True)
    words.whitespace_split, words.commenters, words.quotes = True, "", '"'
    words.whitespace += ",;"
    pairs: dict[str | float, str] = {}
    for pair in words:
        sent, equals, word = pair.rpartition("=")
        if not (equals and word):
            fix = 'write pairs like manual=heat, with a word that has spaces as "no one"=false'
            raise ValueError(f"{pair!r} is not a pair; {fix}")
        if pairs.setdefault(value_key(sent), word) != word:
            raise ValueError(f"{sent!r} is given two meanings; choose one")
    return pairs


def _meaning(word: str, signal: Signal) -> float | None:
    if folded(word) in UNKNOWN:
        return nan
    if signal is Signal.MODE:
        return float(MODE_WORDS[folded(word)]) if folded(word) in MODE_WORDS else None
    if isinstance(number := value_key(word), float):
        is_share = signal in (Signal.HEATING, Signal.COOLING) and 0 <= number <= 1
        return number if signal not in STATES or number in (0, 1) or is_share else None
    if signal not in STATES:
        return None
    return state_words(signal).get(folded(word), state_words(None).get(folded(word)))


def _choices(signal: Signal) -> str:
    if signal is Signal.MODE:
        return ", ".join(mode.name.lower() for mode in Mode)
    return "true, false" if signal in STATES else "a number"
