"""Counts each series' values, and refuses a history whose odd ones are too many for glitches."""

from collections.abc import Callable, Sequence

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.devices.usable import USABLE, false_zeros
from zonecast.errors import InputError
from zonecast.history.read.catalogue import MOST_SERIES, HistorySeries
from zonecast.history.read.cells import IMPLAUSIBLE, UNAVAILABLE
from zonecast.signals import POWERS, PRESENCE, TEMPERATURES, Signal, celsius

Place = Callable[[int], str]
"""Says where the value at an index came from, and quotes it."""

_ROUNDING = 1e-4
_MOST_PEOPLE = 255
_LEVEL_SHARE = 0.9
"""A count of people or of movements is often 0 or 1. A level hardly ever is."""


class _FaultCounts:
    """How many values of each series have some fault, and where the first is."""

    def __init__(self) -> None:
        self.counts = np.zeros(MOST_SERIES, np.int64)
        self.firsts: dict[int, str] = {}

    def add(self, series: Ints, flags: Flags, codes: Ints, place: Place) -> None:
        if flags.any() and len(found := np.flatnonzero(flags[codes])):
            np.add.at(self.counts, series[found], 1)
            for first in found[np.sort(np.unique(series[found], return_index=True)[1])].tolist():
                if (number := int(series[first])) not in self.firsts:
                    self.firsts[number] = place(first)


class SeriesStatistics:
    """How many values each series has, and those that look wrong. Attributes are by series."""

    def __init__(self) -> None:
        self.counts = np.zeros(MOST_SERIES, np.int64)
        """Of usable values."""
        self.no_readings = np.zeros(MOST_SERIES, np.int64)
        self.may_have_false_zeros = np.zeros(MOST_SERIES, np.bool_)
        self.implausible = _FaultCounts()
        self._other_unit = _FaultCounts()

    def add(
        self, signal: Signal, unit: str, series: Ints, values: Floats, codes: Ints, place: Place
    ) -> Flags:
        """Row n has `values[codes[n]]`. Return which of `values` are usable."""
        low, high = (0, _MOST_PEOPLE) if signal in PRESENCE else USABLE[signal]
        good = (values >= low - _ROUNDING) & (values <= high + _ROUNDING)
        self.implausible.add(series, np.isfinite(values) & ~good, codes, place)
        low, high = _other_unit_range(signal, unit)
        self._other_unit.add(series, (values > low) & (values <= high), codes, place)
        _count(self.counts, series, good, codes)
        _count(self.no_readings, series, values == UNAVAILABLE, codes)
        is_zero = values == 0
        if is_zero.any() and false_zeros(np.array([IMPLAUSIBLE, 0]), signal).any():
            self.may_have_false_zeros[series[is_zero[codes]]] = True
        return good

    def check(self, source: str, series: Sequence[HistorySeries]) -> None:
        """Refuse a history in which odd values are too many to be glitches."""
        signals = np.array([one.signal for one in series], np.int64)
        seen = self.counts + self.implausible.counts
        all_seen, all_odd, all_implausible = (
            np.bincount(signals, counts[: len(series)])
            for counts in (seen, self._other_unit.counts, self.implausible.counts)
        )
        for number, place in self._other_unit.firsts.items():
            one = series[number]
            if one.signal in PRESENCE:
                if self._is_level(number, one.signal, int(seen[number])):
                    raise InputError(f"{source}, {place} {_advice(one)}")
                continue
            share = 0.5 if one.unit or one.signal is Signal.HUMIDITY else 0.1
            in_series = self._other_unit.counts[number] > max(share * seen[number], 2)
            if in_series or all_odd[one.signal] > share * all_seen[one.signal]:
                raise InputError(f"{source}, {place} {_advice(one)}")
        for number, place in self.implausible.firsts.items():
            signal = series[number].signal
            if 2 * all_implausible[signal] > all_seen[signal]:
                raise InputError(
                    f"{source}, {place} is, like most of its kind, not a plausible {signal.key}; "
                    "give its history_key and unit in the points list, or map such a value to "
                    "unknown in the list's `values`"
                )
        filled = [one for number, one in enumerate(series) if seen[number]]
        outdoors = [one for one in filled if one.signal is Signal.OUTDOOR_TEMPERATURE]
        unstated = next((one for one in outdoors if not one.unit), None)
        if unstated and any(one.unit == "F" for one in filled):  # 30 is a day in either scale
            raise InputError(
                f"{source}: {unstated.key!r} names no unit, while other temperatures are in °F; "
                "pass --unit F or --unit C"
            )

    def _is_level(self, number: int, signal: Signal, seen: int) -> bool:
        """A room may never be empty, so only an impossible count shows that `occupied` is none."""
        is_telling = self.implausible.counts[number] or (signal is Signal.MOTION and seen > 2)
        return bool(is_telling and self._other_unit.counts[number] > _LEVEL_SHARE * seen)


def _count(counts: Ints, series: Ints, flags: Flags, codes: Ints) -> None:
    if flags.any():
        found = np.bincount(series if flags.all() else series[flags[codes]])
        counts[: len(found)] += found


def _other_unit_range(signal: Signal, unit: str) -> tuple[float, float]:
    """The values, as converted, that suggest a wrong unit."""
    if signal in TEMPERATURES and unit != "F":
        return 45, 130
    if signal in TEMPERATURES and signal is not Signal.OUTDOOR_TEMPERATURE:
        return celsius(5), celsius(33)
    if signal in PRESENCE:
        return 1, IMPLAUSIBLE
    if signal in POWERS and not unit:
        return 300, 100_000
    return (0, 1) if signal is Signal.HUMIDITY else (0, 0)


def _advice(series: HistorySeries) -> str:
    key = series.signal.key
    if series.signal in PRESENCE:
        return (
            f"is a level, not a state: the column hardly ever rests at 0, so as {key} it would "
            "always show someone; take it out of the points list, or map a column of 1 and 0"
        )
    if series.signal is Signal.HUMIDITY:
        return "looks like a fraction; give its history_key the unit `fraction` in the points list"
    if series.signal in POWERS:
        return (
            f"looks like W, but is read as kW; name it '{key} (W)' or '{key} (kW)', "
            "or give its history_key and unit in the points list"
        )
    read, likely = ("F", "C") if series.unit == "F" else ("C", "F")
    return (
        f"looks like °{likely}, but is read as °{read}; pass --unit {likely}, "
        "or correct the unit in the column's name or the points list"
    )
