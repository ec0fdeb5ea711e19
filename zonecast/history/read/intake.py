"""Checks samples on their way to the spool, and keeps count of what was left out."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, time, tzinfo

import numpy as np

from zonecast.bins import Floats, Ints
from zonecast.config.points import Point
from zonecast.errors import InputError, suggestion
from zonecast.history.binning.spool import Samples, Spool
from zonecast.history.options import ReadOptions
from zonecast.history.read.catalogue import MOST_SERIES, SITE, Catalogue, Origin
from zonecast.history.read.cells import BLANK, UNAVAILABLE
from zonecast.history.read.tally import Place, Tally
from zonecast.signals import PLAUSIBLE, SIGNALS, Signal

_NAMES_SHOWN = 5


class Intake:
    def __init__(
        self, source: str, timezone: tzinfo, points: Sequence[Point] | None, options: ReadOptions
    ) -> None:
        self.source = source
        self.since = int(
            datetime.combine(options.since or date(1970, 1, 2), time(), timezone).timestamp()
        )
        """Unix seconds before which nothing is wanted."""
        self.catalogue = Catalogue(points, options)
        self.spool = Spool()
        self.tally = Tally()
        self._zoneless = np.zeros(MOST_SERIES, np.bool_)
        self._left_out: Counter[str] = Counter()
        self._first_left_out: dict[str, str] = {}
        self._devices: dict[str, bool] = {}
        self._keys: dict[str, bool] = {}
        """Like `_devices`, whether each name that was met is of any use."""

    def open(self, origin: Origin) -> list[tuple[int, str]]:
        """Return the number of each series that an origin feeds, and the unit to read it in."""
        fed = self.catalogue.add(origin)
        if len(self.catalogue.series) > MOST_SERIES:
            raise InputError(f"{self.source} has over {MOST_SERIES:,} pairs of device and key")
        for number, _ in fed:
            one = self.catalogue.series[number]
            self._zoneless[number] = (
                one.zones == [SITE] and one.signal != Signal.OUTDOOR_TEMPERATURE
            )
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
        good = self.tally.add(signal, unit, series, values, place)
        if (zoneless := good & self._zoneless[series]).any():
            cause = "has no zone; only outdoor_temperature can be the whole site's"
            raise InputError(f"{self.source}, {place(int(zoneless.argmax()))} {cause}")
        low, high = PLAUSIBLE[signal]
        kept = np.where(good, values.clip(low, high), np.nan)
        self.spool.add(Samples.of(series, times, kept).take(good | (values == UNAVAILABLE)))

    def leave_out(self, what: str, count: int, first: str) -> None:
        self._left_out[what] += count
        self._first_left_out.setdefault(what, first)

    def finish(self) -> list[str]:
        """Refuse a history that would be misread. Otherwise, say what was left out of it."""
        self.spool.flush()
        self.tally.check(self.source, self.catalogue.series)
        if first := next(iter(self.tally.absurd.firsts.values()), None):
            self.leave_out("implausible values", int(self.tally.absurd.counts.sum()), first)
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
        if not self.tally.counts.any():
            found = f"left out were {'. Also '.join(notes)}" if notes else "it has no values"
            raise InputError(f"{self.source} has no usable signal: {found}")
        return notes


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(repr(name) for name in names[:_NAMES_SHOWN]) + more
