"""Which of a history's data a study uses: an excerpt, split in time, and seeded samples of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zonecast.bins import Floats, History, Ints, Table, unknown
from zonecast.errors import InputError
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.forecaster import TASK_SIGNALS
from zonecast.signals import Signal
from zonecast.timebase import BINS_PER_DAY

STUDY_SHARES = (70, 15, 15)
"""Training, validation and test, in percent."""

FIT_SHARES = (70, 15, 0)
"""For `zonecast train`, which keeps its own test part."""

MIN_FIT_DAYS = 3

MAX_DAYS = 730
MAX_ZONE_DAYS = 15_000


@dataclass(frozen=True, slots=True)
class SplitBuilding:
    """A history with three parts, each a range of bin numbers."""

    table: Table
    calendar: Calendar
    train: range
    validation: range
    test: range

    @classmethod
    def split(
        cls, table: Table, calendar: Calendar, moments: Ints, shares: Sequence[int]
    ) -> "SplitBuilding":
        """Share out `moments`, the bins or days that hold data, so that gaps count for nothing."""
        validation, test = (int(np.ceil(len(moments) * s / sum(shares) - 0.5)) for s in shares[1:])
        edges = [*moments.tolist(), table.end_bin]
        first_test = len(moments) - test
        middle = range(edges[first_test - max(validation, 1)], edges[first_test])
        train, last = range(table.first_bin, middle.start), range(middle.stop, table.end_bin)
        return cls(table, calendar, train, middle, last)

    def known(self, part: range, signals: Sequence[Signal]) -> Ints:
        """The places in `part` where any of `signals` is known: [place, (bin number, zone)]."""
        values = self.table.between(part.start, part.stop).values[..., signals]
        places = np.argwhere(~np.isnan(values).all(axis=-1))
        places[:, 0] += part.start
        return places

    def sample(self, part: range, signals: Sequence[Signal], limit: int, seed: int) -> Ints:
        """At most `limit` of the `known` places, in time order."""
        places = self.known(part, signals)
        return places[sample(len(places), limit, seed)]

    def values_at(self, places: Ints, lead: int = 0) -> Floats:
        """The values `lead` bins before each place, [place, signal]."""
        at = places[:, 0] - lead - self.table.first_bin
        values = unknown(len(places), len(Signal))
        values[at >= 0] = self.table.values[at[at >= 0], places[at >= 0, 1]]
        return values


def known_bins(table: Table, signals: Sequence[Signal]) -> Ints:
    known = ~np.isnan(table.values[..., signals]).all(axis=(1, 2))
    return table.first_bin + np.flatnonzero(known)


def require_days(days: float, least: int, signals: Sequence[Signal]) -> None:
    names = " or ".join(signal.key for signal in signals)
    if not days:
        raise InputError(f"the history has no {names}")
    if days < least:
        raise InputError(f"the history has {days:.3g} days of {names}, and {least} are needed")


def sample(count: int, limit: int, seed: int) -> Ints:
    """At most `limit` positions out of `count`, in rising order."""
    return np.sort(np.random.default_rng(seed).choice(count, min(count, limit), replace=False))


def excerpt(history: History, zone_days: int, seed: int) -> Table:
    """The last `MAX_DAYS`, for as many zones with occupancy or setpoints as `zone_days` allows."""
    earliest, first_bin = history.end_bin - MAX_DAYS * BINS_PER_DAY, history.end_bin
    sensed = np.zeros((len(history.zones), len(Signal)), np.bool_)
    for block in history.blocks():
        if block.end_bin > earliest:
            first_bin = min(first_bin, max(block.first_bin, earliest))
            sensed |= ~np.isnan(block.values).all(axis=0)
    bins = history.end_bin - first_bin
    shuffled = np.random.default_rng(seed).permutation(len(sensed))
    useful = np.array(
        [sensed[shuffled][:, signals].any(axis=1) for signals in TASK_SIGNALS.values()]
    )
    # The studies take turns to pick, so a few zones with presence survive among many without.
    turn = np.where(useful, useful.cumsum(axis=1), np.inf).min(axis=0)
    count = min(max(zone_days * BINS_PER_DAY // max(bins, 1), 1), useful.any(axis=0).sum())
    zones = np.sort(shuffled[np.argsort(turn, kind="stable")[:count]])
    values = unknown(bins, len(zones), len(Signal))
    for block in history.blocks():
        if (start := max(block.first_bin, first_bin)) < block.end_bin:
            kept = block.values[start - block.first_bin :, zones]
            values[start - first_bin : block.end_bin - first_bin] = kept
    return Table(tuple(history.zones[zone] for zone in zones), first_bin, values)
