"""Counts each series' values, to catch those that are absurd or in the wrong unit."""

from collections.abc import Callable, Sequence

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.errors import InputError
from zonecast.history.read.catalogue import MOST_SERIES, Series
from zonecast.signals import PLAUSIBLE, TEMPERATURES, Signal, celsius

Place = Callable[[int], str]
"""Says where the value at an index came from, and quotes it."""

_ROUNDING = 1e-4


class Suspects:
    """How many values of each series have some fault, and where the first is."""

    def __init__(self) -> None:
        self.counts = np.zeros(MOST_SERIES, np.int64)
        self.firsts: dict[int, str] = {}

    def add(self, series: Ints, flags: Flags, place: Place) -> None:
        if len(found := np.flatnonzero(flags)):
            np.add.at(self.counts, series[found], 1)
            for first in found[np.sort(np.unique(series[found], return_index=True)[1])].tolist():
                if (number := int(series[first])) not in self.firsts:
                    self.firsts[number] = place(first)


class Tally:
    def __init__(self) -> None:
        self.counts = np.zeros(MOST_SERIES, np.int64)
        """Of plausible values, by series, as are `least` and `most`."""
        self.least = np.full(MOST_SERIES, np.inf, np.float32)
        self.most = -self.least
        self.absurd = Suspects()
        self._other_unit = Suspects()

    def add(self, signal: Signal, unit: str, series: Ints, values: Floats, place: Place) -> Flags:
        """Return which values are plausible."""
        low, high = PLAUSIBLE[signal]
        good = (values >= low - _ROUNDING) & (values <= high + _ROUNDING)
        self.absurd.add(series, np.isfinite(values) & ~good, place)
        low, high = _other_unit_range(signal, unit)
        self._other_unit.add(series, (values > low) & (values <= high), place)
        series, values = series[good], values[good]
        np.add.at(self.counts, series, 1)
        np.minimum.at(self.least, series, values)
        np.maximum.at(self.most, series, values)
        return good

    def check(self, source: str, series: Sequence[Series]) -> None:
        """Refuse a history in which odd values are too many to be glitches."""
        signals = np.array([one.signal for one in series], np.int64)
        seen = self.counts + self.absurd.counts
        all_seen, all_odd, all_absurd = (
            np.bincount(signals, counts[: len(series)])
            for counts in (seen, self._other_unit.counts, self.absurd.counts)
        )
        for number, place in self._other_unit.firsts.items():
            one = series[number]
            share = 0.5 if one.unit or one.signal is Signal.HUMIDITY else 0.1
            in_series = self._other_unit.counts[number] > max(share * seen[number], 2)
            if in_series or all_odd[one.signal] > share * all_seen[one.signal]:
                raise InputError(f"{source}, {place} {_advice(one)}")
        for number, place in self.absurd.firsts.items():
            signal = series[number].signal
            if 2 * all_absurd[signal] > all_seen[signal]:
                raise InputError(
                    f"{source}, {place} is, like most of its kind, not a plausible {signal.key}; "
                    "name the unit, or remove these values"
                )
        filled = [one for number, one in enumerate(series) if seen[number]]
        outdoors = [one for one in filled if one.signal is Signal.OUTDOOR_TEMPERATURE]
        unstated = next((one for one in outdoors if not one.unit), None)
        if unstated and any(one.unit == "F" for one in filled):  # 30 is a day in either scale
            raise InputError(
                f"{source}: {unstated.key!r} names no unit, while other temperatures are in °F; "
                "pass --unit F or --unit C"
            )


def _other_unit_range(signal: Signal, unit: str) -> tuple[float, float]:
    """The values, as converted, that suggest a wrong unit."""
    if signal in TEMPERATURES and unit != "F":
        return 45, 130
    if signal in TEMPERATURES and signal is not Signal.OUTDOOR_TEMPERATURE:
        return celsius(5), celsius(33)
    if signal is Signal.POWER and not unit:
        return 300, 100_000
    return (0, 1) if signal is Signal.HUMIDITY else (0, 0)


def _advice(series: Series) -> str:
    if series.signal is Signal.HUMIDITY:
        return "looks like a fraction; give humidity as a number from 0 to 100"
    if series.signal is Signal.POWER:
        return "looks like W, but is read as kW; name it 'power (W)' or 'power (kW)'"
    read, likely = "FC" if series.unit == "F" else "CF"
    return (
        f"looks like °{likely}, but is read as °{read}; pass --unit {likely}, "
        "or correct the unit in the column's name or the points list"
    )
