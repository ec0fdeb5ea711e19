"""Occupancy forecasts to make, with what then happened, taken from histories."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from zonecast.bins import Floats, Ints, Table
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.studies.occupancy import Issues, Past
from zonecast.signals import PRESENCE, Signal
from zonecast.timebase import STEPS
from zonecast.training.studies.split import SplitBuilding, known_bins, require_days

_LABEL = (Signal.OCCUPIED,)


class Examples(NamedTuple):
    issues: Issues
    occupied: Floats
    """[row, step]"""
    power_kw: Floats
    """[row, step]"""
    day: Ints
    """[row]: the local day of the issue."""

    @classmethod
    def join(cls, parts: Iterable["Examples"]) -> "Examples":
        issues, *outcomes = zip(*parts, strict=True)
        return cls(_join_issues(issues), *map(np.concatenate, outcomes))


def split_by_days(
    table: Table, calendar: Calendar, shares: Sequence[int], least_days: int
) -> SplitBuilding:
    """Split at local midnights."""
    starts = np.unique(_day_starts(table, calendar)[known_bins(table, _LABEL) - table.first_bin])
    require_days(len(starts), least_days, PRESENCE[::-1])
    return SplitBuilding.split(table, calendar, starts, shares)


def midnights(building: SplitBuilding, part: range) -> Ints:
    """The (bin number, zone) places at which a zone's day with known occupancy starts."""
    table, places = building.table, building.known(part, _LABEL)
    places[:, 0] = _day_starts(table, building.calendar)[places[:, 0] - table.first_bin]
    return np.unique(places, axis=0)


def whole_days(building: SplitBuilding, part: range, places: Ints) -> Examples:
    """Forecasts at some of the part's `midnights`. No two overlap, even on a 23-hour day."""
    examples = _examples(building, part, places)
    days = _local_days(building.table, building.calendar)[_positions(building, places)]
    examples.occupied[days != examples.day[:, None]] = np.nan
    return examples


def any_moments(parts: Sequence[tuple[SplitBuilding, range]], limit: int, seed: int) -> Examples:
    """A sample of forecasts issued at any tick, as the daemon's are."""
    each = limit // len(parts)
    return Examples.join(
        _examples(b, part, b.sample(part, _LABEL, each, seed)) for b, part in parts
    )


def _examples(building: SplitBuilding, part: range, places: Ints) -> Examples:
    """Play the history into the daemon's own `Past`. Outcomes after `part` are left unknown."""
    table, issues = building.table, []
    past = Past(len(table.zones), building.calendar)
    past.last_bin = table.first_bin - 1
    ticks, firsts = np.unique(places[:, 0], return_index=True)
    for tick, zones in zip(ticks.tolist(), np.split(places[:, 1], firsts[1:]), strict=True):
        for number in range(past.last_bin + 1, tick):
            past.observe(number, table.values[number - table.first_bin, :, Signal.OCCUPIED])
        issues.append(past.issue(STEPS, zones))
    outcomes = table.values[_positions(building, places), places[:, 1:]]
    outcomes[places[:, :1] + np.arange(STEPS) >= part.stop] = np.nan
    day = _local_days(table, building.calendar)[places[:, 0] - table.first_bin]
    occupied, power = (outcomes[..., signal].copy() for signal in (Signal.OCCUPIED, Signal.POWER))
    return Examples(_join_issues(issues), occupied, power, day)


def _positions(building: SplitBuilding, places: Ints) -> Ints:
    """Each step's position in the table, [row, step]; steps past its end repeat the last."""
    table = building.table
    first = places[:, :1] - table.first_bin
    return np.asarray(np.minimum(first + np.arange(STEPS), len(table.values) - 1))


def _join_issues(issues: Sequence[Issues]) -> Issues:
    return Issues(*map(np.concatenate, zip(*issues, strict=True)))


def _local_days(table: Table, calendar: Calendar) -> Ints:
    return calendar.span(table.first_bin, len(table.values)).day


def _day_starts(table: Table, calendar: Calendar) -> Ints:
    """For each of the table's bins, the number of its first bin on the same local day."""
    days = _local_days(table, calendar)
    return table.first_bin + np.searchsorted(days, days)
