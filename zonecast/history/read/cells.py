"""Value cells to numbers in zonecast's units. Cells repeat, so each is parsed once and cached."""

import re
from collections.abc import Callable, Iterable
from math import inf, isnan, nan
from typing import TypeVar
from unicodedata import normalize

from zonecast.config.units import INVERTED, UNITS, unit_named
from zonecast.devices.slots import MODE_MEANINGS
from zonecast.devices.words import MODE_WORDS, STATES, UNKNOWN, folded, state
from zonecast.signals import SETPOINTS, Mode, Signal
from zonecast.tables import clean_cell

BLANK = nan
"""Nothing was reported."""
UNAVAILABLE = inf
"""The device was reported gone, so its last value no longer holds."""
IMPLAUSIBLE = 1e30

_NOT_REPORTED = frozenset(("", "nan", "na", "null", "none", "nil", "undefined"))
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


class ValueReader:
    """Reads one signal in one unit, or plain numbers. `decimal_mark` is asked about 1,234."""

    def __init__(
        self, signal: Signal | None, unit: str, decimal_mark: Callable[[], str | None]
    ) -> None:
        self._signal = signal
        self._unit = "ppm" if signal is Signal.CO2 else unit
        self._decimal_mark = decimal_mark

    def read(self, cell: str) -> float:
        try:
            number = float(self._without_grouping(cell, self._unit))
        except ValueError:
            return self._read_text(normalize("NFKC", clean_cell(cell)).lower().replace("−", "-"))
        return self._convert(number, self._unit)

    def _read_text(self, text: str) -> float:
        if written := _NUMBER.fullmatch(re.sub(r"[\s'’]", "", text)):
            unit = unit_of(self._signal, written[2])
            digits = self._without_grouping(written[1], unit or self._unit)
            if "," in digits and "." in digits:
                digits = digits.replace(min(",.", key=digits.index), "")
            digits = digits.replace(",", ".")
            if unit is not None and digits.count(".") < 2:
                return self._convert(float(digits), unit or self._unit)
        if re.sub(r"\W", "", text) in _NOT_REPORTED or text.startswith("#"):  # such as #DIV/0!
            return BLANK
        if text in UNKNOWN or (text == "off" and self._signal in SETPOINTS):
            return UNAVAILABLE
        if self._signal is Signal.MODE:
            if folded(text) not in MODE_WORDS:
                raise ValueError(f"is not a mode ({', '.join(mode.name.lower() for mode in Mode)})")
            return MODE_WORDS[folded(text)]
        if self._signal is None or self._signal not in STATES:
            raise ValueError("is not a number")
        try:
            return state(text, self._signal, self._unit == INVERTED)
        except ValueError:
            raise ValueError("is not 1, 0, true or false") from None

    def _without_grouping(self, text: str, unit: str) -> str:
        """Only ppm and watts reach the thousands, and no air holds 1.234 ppm."""
        if not (unit in ("ppm", "W") and (grouped := _GROUPED.fullmatch(text))):
            return text
        if unit == "ppm":
            return text.replace(grouped[1], "") if len(text) < len("100.000") else text
        mark = self._decimal_mark()
        if mark is None and grouped[1] == ",":
            raise ValueError("could be in thousands or a decimal; pass --decimal-mark")
        return text if mark in (None, grouped[1]) else text.replace(grouped[1], "")

    def _convert(self, number: float, unit: str) -> float:
        if isnan(number):
            return BLANK
        if not -IMPLAUSIBLE < number < IMPLAUSIBLE:
            return IMPLAUSIBLE
        if self._signal is Signal.MODE:  # Z-Wave's number for it
            meaning = MODE_MEANINGS.get(int(number)) if number.is_integer() else None
            return IMPLAUSIBLE if meaning is None or meaning.mode is None else meaning.mode
        if self._signal is None or self._signal not in STATES:
            return UNITS[unit].convert(number) if unit else number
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
