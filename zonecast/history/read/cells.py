"""Value cells to numbers in zonecast's units. Cells repeat, so each is parsed once and cached."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from math import inf, isnan, nan
from typing import NamedTuple, TypeVar
from unicodedata import normalize

from zonecast.config.units import INVERTED, UNITS, unit_named
from zonecast.config.words import (
    MODE_WORDS,
    ON_WORDS,
    STATES,
    UNKNOWN,
    folded,
    state_words,
    stated_values,
    value_key,
)
from zonecast.devices.slots import MODE_MEANINGS
from zonecast.devices.usable import says_no_reading
from zonecast.devices.words import state
from zonecast.signals import PRESENCE, SETPOINTS, Mode, Signal
from zonecast.tables import clean_cell

BLANK = nan
"""Nothing was reported."""
UNAVAILABLE = inf
"""There was no reading, so the last value no longer holds."""
IMPLAUSIBLE = 1e30
MODE_ON = Mode.HEAT + 0.5
"""A mode that does not say whether it heats or cools. The zone's setpoints decide."""

STATE_WORDS = frozenset(chain(MODE_WORDS, ON_WORDS, *map(state_words, [None, *STATES])))

NOT_TRUSTED = re.compile(r"\{.*\b(fault|down|stale|disabled|null)\b.*\}")
"""A Niagara station goes on logging the last value of a point with such a status."""

_WITH_STATUS = re.compile(r"([^{}]+) \{[a-zA-Z, ]*\}( @ \w+)?")
_ZWAVE_PRESENCE = (7, 8, 255)
_NUMBER = re.compile(r"([+-]?[.,]?\d[\d.,]*(?:e[+-]?\d+)?)(\D*)")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[+-]?\d+([.,])\d+")

Key = TypeVar("Key")
Value = TypeVar("Value")


def unit_of(signal: Signal | None, text: str) -> str | None:
    """Return a key of `UNITS`, "" for no unit, or None if the signal has no such unit."""
    if not (text := text.strip("()[] -")):
        return ""
    unit = unit_named(text)
    return unit if unit and signal in UNITS[unit].signals else None


class CellMeaning(NamedTuple):
    """How the cells of a series are read."""

    signal: Signal | None
    """None for plain numbers."""
    unit: str = ""
    values: str = ""
    """The device's own words, from the points list."""


class ValueReader:
    """Reads cells of one meaning. `decimal_mark` settles 1,234.

    A head count stays a count, so that a sensor's level can be told from a state.
    """

    def __init__(
        self, meaning: CellMeaning, decimal_mark: str | None = None, null: float = BLANK
    ) -> None:
        """`null` is what null, NaN and the like come to."""
        self._signal = signal = meaning.signal
        self._unit = "ppm" if signal is Signal.CO2 else meaning.unit
        self._stated = {} if signal is None else stated_values(meaning.values, signal)
        self._decimal_mark, self._null = decimal_mark, null

    def read(self, cell: str) -> float:
        if self._stated and (value := self._stated.get(value_key(clean_cell(cell)))) is not None:
            if isnan(value):
                return UNAVAILABLE
            is_final = self._signal is Signal.MODE or self._signal in STATES
            return value if is_final else self._convert(value, self._unit)
        try:
            number = float(self._without_grouping(cell, self._unit))
        except ValueError:
            return self._read_text(normalize("NFKC", clean_cell(cell)).replace("−", "-"))
        return self._convert(number, self._unit)

    def _read_text(self, text: str) -> float:
        if with_status := _WITH_STATUS.fullmatch(text):
            return UNAVAILABLE if NOT_TRUSTED.search(text) else self.read(with_status[1])
        if written := _NUMBER.fullmatch(re.sub(r"[\s'’]", "", text.lower())):
            unit = unit_of(self._signal, written[2])
            digits = self._without_grouping(written[1], unit or self._unit)
            if "," in digits and "." in digits:
                digits = digits.replace(min(",.", key=digits.index), "")
            digits = digits.replace(",", ".")
            if unit is not None and digits.count(".") < 2:
                return self._convert(float(digits), unit or self._unit)
        if not text:
            return BLANK
        if self._signal is not None and self._signal in STATES:
            with suppress(ValueError):
                return state(text, self._signal, self._unit == INVERTED)
        word = folded(text)
        if word in UNKNOWN or (word == "off" and self._signal in SETPOINTS):
            return UNAVAILABLE
        if says_no_reading(text) or word == "nodata" or text.startswith("#"):  # such as #DIV/0!
            return self._null
        if self._signal is Signal.MODE and (word in MODE_WORDS or word in ON_WORDS):
            return MODE_WORDS.get(word, MODE_ON)
        raise ValueError(self._refusal(text))

    def _refusal(self, text: str) -> str:
        if self._signal is None:
            return "is not a number"
        cause, meant = "is not a number", "unknown"
        if self._signal is Signal.MODE:
            cause, meant = f"is not a mode ({', '.join(m.name.lower() for m in Mode)})", "heat"
        elif self._signal in STATES:
            cause, meant = "is not 1, 0, true or false", "true"
        word = text[:60] if re.fullmatch(r"[\w.-]+", text) else f'"{text[:60]}"'
        return (
            f"{cause}; correct it, or give it a meaning such as {word}={meant} in the `values` of "
            "its row in the points list"
        )

    def _without_grouping(self, text: str, unit: str) -> str:
        """Only ppm and watts reach the thousands, and no air holds 1.234 ppm."""
        if not (unit in ("ppm", "W") and (grouped := _GROUPED.fullmatch(text))):
            return text
        if unit == "ppm":
            return text.replace(grouped[1], "") if len(text) < len("100.000") else text
        mark = self._decimal_mark
        if mark is None and grouped[1] == ",":
            raise ValueError("could be in thousands or a decimal; pass --decimal-mark")
        return text if mark in (None, grouped[1]) else text.replace(grouped[1], "")

    def _convert(self, number: float, unit: str) -> float:
        if isnan(number):
            return self._null
        if not -IMPLAUSIBLE < number < IMPLAUSIBLE:
            return IMPLAUSIBLE
        if self._signal is Signal.MODE:  # Z-Wave's number for it
            meaning = MODE_MEANINGS.get(int(number)) if number.is_integer() else None
            return IMPLAUSIBLE if meaning is None or meaning.mode is None else meaning.mode
        if self._signal is None or self._signal not in STATES:
            return UNITS[unit].convert(number) if unit else number
        if self._signal in PRESENCE and number > 1 and number not in _ZWAVE_PRESENCE:
            return 0.0 if unit == INVERTED else number
        try:
            return number / 100 if unit == "%" else state(number, self._signal, unit == INVERTED)
        except ValueError:
            return IMPLAUSIBLE


def find_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark of the first number that can only be a decimal."""
    for cell in cells:
        if (number := _DECIMAL.fullmatch(cell)) and not _GROUPED.fullmatch(cell):
            return number[1]
    return None


class BoundedCache(dict[Key, Value]):
    """A bounded cache whose hits, unlike `lru_cache`'s, are plain dict look-ups."""

    def __init__(self, compute: Callable[[Key], Value], capacity: int) -> None:
        self._compute = compute
        self._capacity = capacity

    def __missing__(self, key: Key) -> Value:
        if len(self) >= self._capacity:
            self.clear()
        value = self[key] = self._compute(key)
        return value
