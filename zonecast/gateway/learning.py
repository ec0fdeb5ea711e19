"""Brings an analyst up to date: from a snapshot and later bins, or from a whole history."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from zonecast.bins import Flags, History, Ints, unknown
from zonecast.config.model import Settings
from zonecast.gateway.store import Snapshot, Store
from zonecast.inference.analyst import REHEARSED_BINS, Analyst
from zonecast.inference.calendar import Calendar
from zonecast.inference.rules import rules_for
from zonecast.inference.windows import ClosedBin
from zonecast.models.bundle import Bundle
from zonecast.signals import SETPOINTS

GENERATION = "generation"
"""A fact that rises when a command changes what was learned, so that a daemon reloads it."""


def new_analyst(settings: Settings, zones: Sequence[str], bundle: Bundle) -> Analyst:
    calendar = Calendar(settings.site.timezone, settings.site.country)
    analyst = Analyst(len(zones), calendar, bundle, settings.advice)
    analyst.set_rules([rules_for(settings, zone) for zone in zones], None)
    return analyst


def rehearsal_start(bin_numbers: Sequence[int]) -> int:
    return bin_numbers[-REHEARSED_BINS] if len(bin_numbers) > REHEARSED_BINS else 0


def history_bins(
    history: History, zones: Sequence[str], end_bin: int, known_from: Ints | int = 0
) -> Iterator[ClosedBin]:
    """Yield the zones' bins before `end_bin` that hold a value."""
    numbers = {zone: column for column, zone in enumerate(history.zones)}
    columns = np.array([numbers.get(zone, -1) for zone in zones])
    known_from = np.where(columns < 0, end_bin, known_from)
    applied = unknown(len(zones), len(SETPOINTS))
    for block in history.blocks():
        for number, row in enumerate(block.values, block.first_bin):
            if number >= end_bin:
                return
            values = row[columns]
            values[number < known_from] = np.nan
            if not np.isnan(values).all():
                yield ClosedBin(number, values, applied)


@dataclass(frozen=True, slots=True)
class Memory:
    """What the store holds about the zones of one points list."""

    store: Store
    settings: Settings
    zones: Sequence[str]
    ids: Ints

    def recall(
        self,
        bundle: Bundle,
        end_bin: int,
        sensed: Flags | None = None,
        rebuilt: tuple[Flags, Analyst] | None = None,
    ) -> Analyst:
        """Return all that was learned before `end_bin`. Stale zones are learned again."""
        analyst = new_analyst(self.settings, self.zones, bundle)
        analyst.set_rules([rules_for(self.settings, zone) for zone in self.zones], sensed)
        snapshot = self.store.snapshot(end_bin)
        rows, lacking = self._rows_in(snapshot, analyst)
        if snapshot and not lacking.all():
            analyst.load(snapshot, rows)
            analyst.catch_up(self.store.bins(self.ids, snapshot.bin_number + 1, end_bin))
        if rebuilt:
            _graft(analyst, *rebuilt)
            lacking &= ~rebuilt[0]
        if lacking.any():
            stored = self.store.bins(self.ids[lacking], 0, end_bin)
            numbers = self.store.bin_numbers(end_bin)
            _graft(analyst, lacking, self.learn(bundle, lacking, stored, numbers))
        return analyst

    def names(self, chosen: Flags) -> list[str]:
        return list(compress(self.zones, chosen))

    def learn(
        self, bundle: Bundle, chosen: Flags, bins: Iterable[ClosedBin], numbers: Sequence[int]
    ) -> Analyst:
        """Learn some zones afresh from bins with these numbers."""
        analyst = new_analyst(self.settings, self.names(chosen), bundle)
        analyst.catch_up(bins, rehearsal_start(numbers))
        return analyst

    def replace(self, analyst: Analyst) -> None:
        """Make this the only snapshot, and have a running daemon take it up."""
        with self.store.database:
            self.store.database.execute("DELETE FROM snapshots")
            self.store.write_snapshot(analyst.last_bin, self.ids, analyst.export())
            self.store.zones.set_stale(self.ids, False)
            self.store.set_fact(GENERATION, (self.store.fact(GENERATION) or 0) + 1)

    def _rows_in(self, snapshot: Snapshot | None, analyst: Analyst) -> tuple[Ints, Flags]:
        """Each zone's row in a snapshot, and the zones with stored bins that it does not cover."""
        if snapshot is None or not analyst.fits(snapshot):
            return np.full(len(self.ids), -1), np.ones(len(self.ids), np.bool_)
        rows_by_id = snapshot.rows_by_id
        is_new = self.ids >= len(rows_by_id)
        rows = np.where(is_new, -1, rows_by_id[self.ids * ~is_new])
        return rows, ((rows < 0) & ~is_new) | self.store.zones.stale(self.ids)


def _graft(analyst: Analyst, chosen: Flags, part: Analyst) -> None:
    """Give the chosen zones what `part` has learned about them."""
    learned = part.export()
    if analyst.last_bin:
        analyst.pass_to(part.last_bin)
        part.pass_to(analyst.last_bin)
        learned = {key: array for key, array in part.export().items() if array.ndim}
    analyst.load(learned, np.where(chosen, np.cumsum(chosen) - 1, -1))
