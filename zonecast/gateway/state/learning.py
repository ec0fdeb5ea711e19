"""Brings a forecaster up to date: from a snapshot and later bins, or from a whole history."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from zonecast.bins import ClosedBin, Flags, History, Ints
from zonecast.config.model import Settings
from zonecast.gateway.state.codec import pack_arrays
from zonecast.gateway.state.store import Snapshot, Store
from zonecast.inference.calendar import Calendar
from zonecast.inference.declarations import rules_for
from zonecast.inference.forecast.forecaster import Aside, Forecaster
from zonecast.models.bundle import Bundle
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

FORECAST_BINS = 14 * BINS_PER_DAY
"""The models run over this much of the end of a history. Profiles are built from all of it."""
LONGEST_OUTAGE_REPLAYED = 6 * BINS_PER_HOUR
"""In a longer one, a daemon takes a new snapshot."""


class LoadedLearning(NamedTuple):
    """A forecaster as the store gave it, and the first bin that each of its zones may know."""

    forecaster: Forecaster
    known_from: Ints


def without_forgotten(closed: ClosedBin, known_from: Ints | int) -> ClosedBin:
    """A bin that was open at a stop, or waited for the disk, may have been forgotten since."""
    forgotten = np.reshape(closed.number < known_from, (-1, 1))
    return ClosedBin.of_columns(closed.number, np.where(forgotten, np.nan, closed.columns()))


def new_forecaster(
    settings: Settings, zones: Sequence[str], bundle: Bundle, sensed: Flags | None = None
) -> Forecaster:
    calendar = Calendar(settings.site.timezone, settings.site.country)
    forecaster = Forecaster(len(zones), calendar, bundle, plans=True)
    forecaster.set_rules([rules_for(settings, zone) for zone in zones], sensed)
    return forecaster


def learn_from(
    forecaster: Forecaster,
    bins: Iterable[ClosedBin],
    numbers: Sequence[int],
    aside: Aside = nullcontext,
) -> Forecaster:
    """Teach a new forecaster a whole past, whose bins have these numbers."""
    forecast_from = numbers[-FORECAST_BINS] if len(numbers) > FORECAST_BINS else 0
    forecaster.catch_up(bins, forecast_from, max(numbers, default=0) - BINS_PER_DAY, aside)
    return forecaster


def history_bins(
    history: History, zones: Sequence[str], end_bin: int, known_from: Ints | int = 0
) -> Iterator[ClosedBin]:
    """Yield the zones' bins before `end_bin` that hold a value."""
    numbers = {zone: column for column, zone in enumerate(history.zones)}
    columns = np.array([numbers.get(zone, -1) for zone in zones])
    known_from = np.where(columns < 0, end_bin, known_from)
    for block in history.blocks():
        for number, row in enumerate(block.values, block.first_bin):
            if number >= end_bin:
                return
            values = row[columns]
            values[number < known_from] = np.nan
            if not np.isnan(values).all():
                yield ClosedBin.unadvised(number, values)


@dataclass(frozen=True, slots=True)
class StoredLearning:
    """What the store has learned about the zones of one points list."""

    store: Store
    settings: Settings
    zones: Sequence[str]
    ids: Ints

    def load(
        self,
        bundle: Bundle,
        end_bin: int,
        sensed: Flags | None = None,
        relearned: tuple[Flags, Forecaster] | None = None,
    ) -> Forecaster:
        """Return all that was learned before `end_bin`. Stale zones are learned again."""
        forecaster = new_forecaster(self.settings, self.zones, bundle, sensed)
        snapshot = self.store.snapshot(end_bin)
        rows, uncovered = self._rows_in(snapshot, forecaster)
        if snapshot and not uncovered.all():
            if lacking := forecaster.load(snapshot, rows):
                self._fill_in(forecaster, lacking, bundle, snapshot.bin_number)
            later = self.store.bins(self.ids, snapshot.bin_number + 1, end_bin)
            forecaster.catch_up(_with_outages(later, snapshot.bin_number))
        if relearned:
            _copy_zones(forecaster, *relearned)
            uncovered &= ~relearned[0]
        if uncovered.any():
            _copy_zones(forecaster, uncovered, self._learn_stored(bundle, uncovered, end_bin))
        return forecaster

    def names(self, chosen: Flags) -> list[str]:
        return list(compress(self.zones, chosen))

    def learn(
        self,
        bundle: Bundle,
        chosen: Flags,
        bins: Iterable[ClosedBin],
        numbers: Sequence[int],
        aside: Aside = nullcontext,
    ) -> Forecaster:
        """Learn some zones afresh from bins with these numbers."""
        forecaster = new_forecaster(self.settings, self.names(chosen), bundle)
        return learn_from(forecaster, bins, numbers, aside)

    def replace(self, forecaster: Forecaster, bundle: Bundle) -> None:
        """Make this the snapshot, and have a running daemon take it up.

        One from before a leap is made anew, since the time after the leap may yet prove wrong.
        """
        kept = self.store.timeline.snapshots_before_leaps(forecaster.last_bin)
        earlier = (self.load(bundle, number + 1) for number in kept)
        packed = {
            each.last_bin: pack_arrays(each.export()) for each in chain(earlier, [forecaster])
        }
        self.store.replace_snapshots(self.ids, packed)

    def _learn_stored(self, bundle: Bundle, chosen: Flags, end_bin: int) -> Forecaster:
        bins = self.store.bins(self.ids[chosen], 0, end_bin)
        return self.learn(bundle, chosen, bins, self.store.bin_numbers(end_bin))

    def _fill_in(
        self, forecaster: Forecaster, lacking: list[str], bundle: Bundle, last_bin: int
    ) -> None:
        """Learn from the stored bins what a snapshot lacks, as after an upgrade. The rest stays."""
        afresh = self._learn_stored(bundle, np.ones(len(self.ids), np.bool_), last_bin + 1)
        afresh.pass_to(last_bin)
        learned = afresh.export()
        forecaster.load({name: learned[name] for name in lacking}, np.arange(len(self.ids)))

    def _rows_in(self, snapshot: Snapshot | None, forecaster: Forecaster) -> tuple[Ints, Flags]:
        """Each zone's row in a snapshot, and the zones with stored bins that it does not cover."""
        # Thresholds and scores that were learned from another method's chances do not carry over.
        if snapshot is None or not forecaster.shares_methods_with(snapshot):
            return np.full(len(self.ids), -1), np.ones(len(self.ids), np.bool_)
        rows_by_id = snapshot.rows_by_id
        is_new = self.ids >= len(rows_by_id)
        rows = np.where(is_new, -1, rows_by_id[self.ids * ~is_new])
        return rows, ((rows < 0) & ~is_new) | self.store.zones.stale(self.ids)


def _with_outages(bins: Iterable[ClosedBin], last_bin: int) -> Iterator[ClosedBin]:
    """A bin in which nothing was heard is not stored, though its tick was run and learned from."""
    for closed in bins:
        if len(unheard := range(last_bin + 1, closed.number)) <= LONGEST_OUTAGE_REPLAYED:
            yield from (ClosedBin.blank(number, len(closed.values)) for number in unheard)
        yield closed
        last_bin = closed.number


def _copy_zones(forecaster: Forecaster, chosen: Flags, part: Forecaster) -> None:
    """Give the chosen zones what `part` has learned about them."""
    learned = part.export()
    if forecaster.last_bin:
        forecaster.pass_to(part.last_bin)
        part.pass_to(forecaster.last_bin)
        learned = {name: array for name, array in part.export().items() if array.ndim}
    forecaster.load(learned, np.where(chosen, np.cumsum(chosen) - 1, -1))
