"""Chronological splits, and the seeded samples that bound each fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zonecast.bins import Floats, Ints, Table, unknown
from zonecast.errors import InputError
from zonecast.inference.calendar import Calendar
from zonecast.signals import Signal

STUDY_SHARES = (70, 15, 15)
"""Training, validation and test, in percent."""

FIT_SHARES = (70, 15, 0)
"""For `zonecast train`, which keeps its own test part."""

MIN_FIT_DAYS = 3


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
