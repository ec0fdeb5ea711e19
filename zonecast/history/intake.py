"""Checks samples on their way to the spool, and keeps count of what was left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from zonecast.bins import Floats, Ints
from zonecast.config.points import Point
from zonecast.errors import InputError, suggestion
from zonecast.history.catalogue import SITE, Catalogue, Origin, Series
from zonecast.history.cells import UNAVAILABLE
from zonecast.history.options import ReadOptions
from zonecast.history.spool import Samples, Spool
from zonecast.signals import PLAUSIBLE, SIGNALS, TEMPERATURES, Signal, celsius

MOST_SERIES = 100_000
_NAMES_SHOWN = 5
_TALLY = np.dtype(
    [(name, np.int64) for name in ("values", "absurd", "other_scale", "zeros")]
    + [(name, np.float32) for name in ("least", "most")]
    + [("homeless", np.bool_)]
)


class Intake:
    def __init__(self, source: str, points: Sequence[Point] | None, options: ReadOptions) -> None:
        self.source = source
        self.catalogue = Catalogue(points, options)
        self.spool = Spool()
        self._tally = np.zeros(0, _TALLY)
        self._first_absurd: dict[int, str] = {}
        self._first_other_scale: dict[int, str] = {}
        self._left_out: Counter[str] = Counter()
        self._first_left_out: dict[str, str] = {}
        self._used: set[tuple[str, str]] = set()
        self._unused: dict[tuple[str, str], None] = {}

    @property
    def tally(self) -> np.ndarray:
        """By series: the counts and range of its plausible values, and the counts of the rest."""
        if added := self.catalogue.series[len(self._tally) :]:
            fresh = np.zeros(len(added), _TALLY)
            fresh["least"], fresh["most"] = np.inf, -np.inf
            fresh["homeless"] = [
                one.zones == [SITE] and one.signal is not Signal.OUTDOOR_TEMPERATURE
                for one in added
            ]
            self._tally = np.concatenate([self._tally, fresh])
        return self._tally

    def open(self, origin: Origin) -> list[int]:
        """Return the numbers of the series that an origin feeds."""
        numbers = self.catalogue.add(origin)
        if len(self.catalogue.series) > MOST_SERIES:
            raise InputError(f"{self.source} has over {MOST_SERIES:,} pairs of device and key")
        if numbers:
            self._used.update([("device", origin.device), ("key", origin.key)])
        elif not self.catalogue.knows(origin.device, origin.zone):
            self._unused["device", origin.device] = None
        elif not origin.optional:
            self._unused["key", origin.key] = None
        return numbers

    def add(self, series: Ints, times: Ints, values: Floats, place: Callable[[int], str]) -> None:
        """Take values that share a signal and a unit. `place` says where one of them is."""
        tally, like = self.tally, self.catalogue.series[series[0]]
        low, high = PLAUSIBLE[like.signal]
        good = (values >= low - 1e-4) & (values <= high + 1e-4)
        gone = values == UNAVAILABLE
        if (homeless := good & tally["homeless"][series]).any():
            cause = "has no zone; only outdoor_temperature can be the whole site's"
            raise InputError(f"{self.source}, {place(int(homeless.argmax()))} {cause}")
        other_low, other_high = _other_scale(like)
        for name, flags, firsts in (
            ("absurd", ~(good | gone | np.isnan(values)), self._first_absurd),
            ("other_scale", (values > other_low) & (values <= other_high), self._first_other_scale),
        ):
            for at in np.flatnonzero(flags).tolist():
                tally[name][series[at]] += 1
                if (number := int(series[at])) not in firsts:
                    firsts[number] = place(at)
        np.add.at(tally["values"], series[good], 1)
        np.add.at(tally["zeros"], series[values == 0], 1)
        np.minimum.at(tally["least"], series[good], values[good])
        np.maximum.at(tally["most"], series[good], values[good])
        kept = np.where(gone, np.nan, values.clip(low, high))
        self.spool.add(Samples.of(series, times, kept).take(good | gone))

    def leave_out(self, what: str, count: int, first: str) -> None:
        self._left_out[what] += count
        self._first_left_out.setdefault(what, first)

    def finish(self) -> list[str]:
        """Refuse a history that would be misread. Otherwise, say what was left out of it."""
        self.spool.flush()
        self._check_scales()
        if self._first_absurd:
            first = next(iter(self._first_absurd.values()))
            self.leave_out("implausible values", int(self.tally["absurd"].sum()), first)
        notes = [
            f"{what}: {count:,} (the first: {self._first_left_out[what]})"
            for what, count in self._left_out.items()
        ]
        for kind, what, known in (
            ("device", "names that match no zone or history_device", self.catalogue.zones),
            ("key", "names that match no signal or history_key", SIGNALS),
        ):
            names = [
                name for of, name in self._unused if of == kind and (of, name) not in self._used
            ]
            hints = (suggestion(name, known) for name in names[:_NAMES_SHOWN])
            if names:
                notes.append(f"{what}: {_some(names)}{next(filter(None, hints), '')}")
        if units := list(self.catalogue.unreadable_units):
            notes.append(f"values in a unit that a history cannot have: {_some(units)}")
        if not self.tally["values"].any():
            found = f"left out were {'. Also '.join(notes)}" if notes else "it has no filled rows"
            raise InputError(f"{self.source} has no usable signal: {found}")
        return notes

    def _check_scales(self) -> None:
        series, tally = self.catalogue.series, self.tally
        signals = np.array([one.signal for one in series], np.int64)
        seen = tally["values"] + tally["absurd"]
        all_seen, all_odd, all_absurd = (
            np.bincount(signals, counts) for counts in (seen, tally["other_scale"], tally["absurd"])
        )
        for number, place in self._first_other_scale.items():
            one = series[number]
            share = 0.1 if one.signal in TEMPERATURES and not one.unit else 0.5
            in_series = tally["other_scale"][number] > max(share * seen[number], 2)
            if in_series or all_odd[one.signal] > share * all_seen[one.signal]:
                raise InputError(f"{self.source}, {place} {_scale_advice(one)}")
        for number, place in self._first_absurd.items():
            signal = series[number].signal
            if 2 * all_absurd[signal] > all_seen[signal]:
                raise InputError(
                    f"{self.source}, {place} is, like most of its kind, not a plausible "
                    f"{signal.key}; name the unit, or remove these values"
                )
        # 30 is a plausible day in either scale.
        filled = list(compress(series, seen))
        if any(one.unit == "F" for one in filled):
            for one in filled:
                if one.signal is Signal.OUTDOOR_TEMPERATURE and not one.unit:
                    raise InputError(
                        f"{self.source}: {one.key!r} names no unit, while other temperatures are "
                        "in °F; pass --unit F or --unit C"
                    )


def _other_scale(series: Series) -> tuple[float, float]:
    """The values, as converted, that suggest a wrong unit."""
    if series.signal in TEMPERATURES and series.unit != "F":
        return 45, 130
    if series.signal in TEMPERATURES and series.signal is not Signal.OUTDOOR_TEMPERATURE:
        return celsius(5), celsius(33)
    if series.signal is Signal.HUMIDITY:
        return 0, 1
    return 0, 0


def _scale_advice(series: Series) -> str:
    if series.signal is Signal.HUMIDITY:
        return "looks like a fraction; give humidity as a number from 0 to 100"
    read, likely = "FC" if series.unit == "F" else "CF"
    return (
        f"looks like °{likely}, but is read as °{read}; pass --unit {likely}, "
        "or give the unit in the column's name or the points list"
    )


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(repr(name) for name in names[:_NAMES_SHOWN]) + more
