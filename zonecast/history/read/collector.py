"""Checks samples for implausible values and wrong units, and counts what was left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, tzinfo

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.config.points import Point
from zonecast.errors import InputError, suggestion
from zonecast.history.binning.samples import Samples, SampleStore
from zonecast.history.options import ReadOptions
from zonecast.history.read.catalogue import (
    MOST_SERIES,
    SITE,
    HistorySeries,
    SeriesCatalogue,
    SeriesOrigin,
)
from zonecast.history.read.cells import BLANK, UNAVAILABLE
from zonecast.signals import (
    FROM_THE_SITE,
    PLAUSIBLE,
    POWERS,
    SIGNALS,
    TEMPERATURES,
    Signal,
    celsius,
)

Place = Callable[[int], str]
"""Says where the value at an index came from, and quotes it."""

_ROUNDING = 1e-4
_NAMES_SHOWN = 5


class _FaultCounts:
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


class SeriesStatistics:
    """The count and range of each series' values, and those that look wrong."""

    def __init__(self) -> None:
        self.counts = np.zeros(MOST_SERIES, np.int64)
        """Of plausible values, by series, as are `least` and `most`."""
        self.least = np.full(MOST_SERIES, np.inf, np.float32)
        self.most = -self.least
        self.implausible = _FaultCounts()
        self._other_unit = _FaultCounts()

    def add(self, signal: Signal, unit: str, series: Ints, values: Floats, place: Place) -> Flags:
        """Return which values are plausible."""
        low, high = PLAUSIBLE[signal]
        good = (values >= low - _ROUNDING) & (values <= high + _ROUNDING)
        self.implausible.add(series, np.isfinite(values) & ~good, place)
        low, high = _other_unit_range(signal, unit)
        self._other_unit.add(series, (values > low) & (values <= high), place)
        series, values = series[good], values[good]
        np.add.at(self.counts, series, 1)
        np.minimum.at(self.least, series, values)
        np.maximum.at(self.most, series, values)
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
            share = 0.5 if one.unit or one.signal is Signal.HUMIDITY else 0.1
            in_series = self._other_unit.counts[number] > max(share * seen[number], 2)
            if in_series or all_odd[one.signal] > share * all_seen[one.signal]:
                raise InputError(f"{source}, {place} {_advice(one)}")
        for number, place in self.implausible.firsts.items():
            signal = series[number].signal
            if 2 * all_implausible[signal] > all_seen[signal]:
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
    if signal in POWERS and not unit:
        return 300, 100_000
    return (0, 1) if signal is Signal.HUMIDITY else (0, 0)


def _advice(series: HistorySeries) -> str:
    if series.signal is Signal.HUMIDITY:
        return "looks like a fraction; give humidity as a number from 0 to 100"
    if series.signal in POWERS:
        key = series.signal.key
        return f"looks like W, but is read as kW; name it '{key} (W)' or '{key} (kW)'"
    read, likely = ("F", "C") if series.unit == "F" else ("C", "F")
    return (
        f"looks like °{likely}, but is read as °{read}; pass --unit {likely}, "
        "or correct the unit in the column's name or the points list"
    )


class SampleCollector:
    """A history being read: its series, its checked samples, and what was left out."""

    def __init__(
        self, source: str, timezone: tzinfo, points: Sequence[Point] | None, options: ReadOptions
    ) -> None:
        self.source = source
        self.since = int(
            datetime.combine(options.since or date(1970, 1, 2), time(), timezone).timestamp()
        )
        """Unix seconds before which nothing is wanted."""
        self.catalogue = SeriesCatalogue(points, options)
        self.store = SampleStore()
        self.statistics = SeriesStatistics()
        self._zoneless = np.zeros(MOST_SERIES, np.bool_)
        self._left_out: Counter[str] = Counter()
        self._first_left_out: dict[str, str] = {}
        self._devices: dict[str, bool] = {}
        self._keys: dict[str, bool] = {}
        """Like `_devices`, whether each name that was met is of any use."""

    def open(self, origin: SeriesOrigin) -> list[tuple[int, str]]:
        """Return the number of each series that an origin feeds, and the unit to read it in."""
        fed = self.catalogue.add(origin)
        if len(self.catalogue.series) > MOST_SERIES:
            raise InputError(f"{self.source} has over {MOST_SERIES:,} pairs of device and key")
        for number, _ in fed:
            one = self.catalogue.series[number]
            self._zoneless[number] = one.zones == [SITE] and one.signal not in FROM_THE_SITE
        if fed:
            self._devices[origin.device] = self._keys[origin.key] = True
        elif not self.catalogue.knows(origin.device, origin.zone):
            self._devices.setdefault(origin.device, False)
        elif not origin.optional:
            self._keys.setdefault(origin.key, False)
        return fed

    def add(self, series: Ints, times: Ints, values: Floats, unit: str, place: Place) -> None:
        """Take values of one signal that were read in `unit`."""
        signal = self.catalogue.series[series[0]].signal
        values = np.where(times < self.since, BLANK, values)
        good = self.statistics.add(signal, unit, series, values, place)
        if (zoneless := good & self._zoneless[series]).any():
            cause = "has no zone; only outdoor_temperature and hvac_power can be the whole site's"
            raise InputError(f"{self.source}, {place(int(zoneless.argmax()))} {cause}")
        low, high = PLAUSIBLE[signal]
        kept = np.where(good, values.clip(low, high), np.nan)
        self.store.add(Samples.of(series, times, kept).take(good | (values == UNAVAILABLE)))

    def leave_out(self, what: str, count: int, first: str) -> None:
        self._left_out[what] += count
        self._first_left_out.setdefault(what, first)

    def finish(self) -> list[str]:
        """Refuse a history that would be misread. Otherwise, say what was left out of it."""
        self.store.flush()
        self.statistics.check(self.source, self.catalogue.series)
        if first := next(iter(self.statistics.implausible.firsts.values()), None):
            self.leave_out(
                "implausible values", int(self.statistics.implausible.counts.sum()), first
            )
        notes = [
            f"{what}: {count:,} (the first: {self._first_left_out[what]})"
            for what, count in self._left_out.items()
        ]
        for met, what, known in (
            (self._devices, "zone or history_device", self.catalogue.zones),
            (self._keys, "signal or history_key", set(SIGNALS)),
        ):
            if names := [name for name, used in met.items() if not used]:
                hints = (suggestion(name, known - met.keys()) for name in names[:_NAMES_SHOWN])
                hint = next(filter(None, hints), "")
                notes.append(f"names that match no {what}: {some_of(names)}{hint}")
        if units := list(self.catalogue.unreadable_units):
            notes.append(f"values in a unit that a history cannot have: {some_of(units)}")
        if not self.statistics.counts.any():
            found = f"left out were {'. Also '.join(notes)}" if notes else "it has no values"
            raise InputError(f"{self.source} has no usable signal: {found}")
        return notes


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(repr(name) for name in names[:_NAMES_SHOWN]) + more
