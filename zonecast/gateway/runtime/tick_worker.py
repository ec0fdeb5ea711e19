"""The daemon's slow work, which runs in one thread: learning, forecasting and the disk."""

import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import structlog

from zonecast.bins import ClosedBin, Flags, Ints, Table
from zonecast.config.model import Settings
from zonecast.config.points import Point, zones_of
from zonecast.gateway.runtime.pipeline import Checkpoint, Tick
from zonecast.gateway.state.codec import DamagedRecordError
from zonecast.gateway.state.database import is_damage, set_aside
from zonecast.gateway.state.learning import GENERATION, StoredLearning, new_analyst
from zonecast.gateway.state.store import STATE_FILE, Store, StoredHistory, given_wins
from zonecast.inference.forecast.analyst import Analyst
from zonecast.inference.reports import SiteReport
from zonecast.inference.rules import ZoneRules
from zonecast.models.bundle import Bundle
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

SNAPSHOT_EVERY = 6 * BINS_PER_HOUR
"""Stored bins bring a snapshot up to date, so this bounds only the time to start."""
UNSAVED_BINS_KEPT = 3 * BINS_PER_DAY
_UNREAD = -1

log = structlog.get_logger()


class TickWorker:
    """A full disk or a damaged database never stops advice: it goes on from memory."""

    def __init__(self, settings: Settings, points: Sequence[Point]) -> None:
        self.cannot_write = self.set_aside = False
        self.needs_whole_checkpoint = True
        self._settings = settings
        self._state_dir = settings.site.state_dir
        self._store: Store | None = None
        self._analyst: Analyst | None = None
        self._points = points
        self._ids: Ints | None = None
        self._unsaved: deque[ClosedBin] = deque(maxlen=UNSAVED_BINS_KEPT)
        self._generation: int | None = _UNREAD
        self._snapshot_bin = 0
        self._relearned = np.zeros(0, np.int64)

    @property
    def analyst(self) -> Analyst:
        assert self._analyst is not None
        return self._analyst

    def read_checkpoint(self) -> Checkpoint | None:
        with self._guard():
            return self._opened().checkpoint()
        return None

    def recall(
        self,
        settings: Settings,
        points: Sequence[Point],
        bundle: Bundle,
        sensed: Flags,
        now_bin: int,
    ) -> None:
        """Take up a points list and a bundle, with all that the store knows of their zones."""
        zones, before, known = zones_of(points), self._analyst, zones_of(self._points)
        if zones != known:
            self._unsaved.clear()
        self._settings, self._points, self._ids = settings, points, None
        # Until the store has been read, what is learned in memory must not replace its snapshot.
        self._generation = _UNREAD
        with self._guard():
            store = self._opened()
            generation = store.fact(GENERATION)
            memory = StoredLearning(store, settings, zones, self._enrolled())
            stale, snapshot = store.zones.stale(memory.ids), store.snapshot(now_bin)
            self._analyst = memory.recall(bundle, now_bin, sensed)
            self._relearned = memory.ids[stale]
            self._snapshot_bin = snapshot.bin_number if snapshot and not stale.any() else 0
            self._analyst.catch_up(self._unsaved)
            self._generation = generation
            return
        self._analyst = new_analyst(settings, zones, bundle)
        if before:
            rows = {zone: row for row, zone in enumerate(known)}
            self._analyst.load(before.export(), np.array([rows.get(zone, -1) for zone in zones]))

    def was_changed(self) -> bool:
        """Whether an import or an erasure has replaced what was learned."""
        with self._guard():
            return not self.cannot_write and self._opened().fact(GENERATION) != self._generation
        return False

    def report(self, tick: Tick, rules: Sequence[ZoneRules], sensed: Flags) -> SiteReport:
        self._keep([tick.closed] if tick.closed else [])
        self.analyst.set_rules(rules, sensed)
        return self.analyst.report(tick.closed, tick.issued_bin)

    def save(self, checkpoint: Checkpoint, closed: Sequence[ClosedBin], *, is_whole: bool) -> None:
        """`closed` are bins that await their tick, and which the checkpoint no longer holds."""
        self.needs_whole_checkpoint = True
        self._keep(closed)
        with self._guard():
            self._opened().write_checkpoint(checkpoint, is_whole=is_whole)
            self.needs_whole_checkpoint = self.cannot_write = False

    def snapshot(self, *, always: bool = False) -> None:
        if self._analyst is None:
            return
        last_bin = self._analyst.last_bin
        if abs(last_bin - self._snapshot_bin) < (1 if always else SNAPSHOT_EVERY):
            return
        with self._guard():
            store, ids = self._opened(), self._enrolled()
            with store.database:
                store.database.execute("BEGIN IMMEDIATE")
                if store.fact(GENERATION) == self._generation:
                    store.write_snapshot(last_bin, ids, self._analyst.export())
                    store.zones.set_stale(self._relearned, False)
            self._snapshot_bin = last_bin

    def recent_history(self, days: int, max_zones: int) -> Table:
        named = list(zip(zones_of(self._points), self._enrolled().tolist(), strict=True))
        chosen = dict(named[:: -(-len(named) // max_zones)])
        end_bin = self.analyst.last_bin + 1
        first_bin = end_bin - days * BINS_PER_DAY
        numbers = [number for number in self._opened().bin_numbers(end_bin) if number >= first_bin]
        first_bin = numbers[0] if numbers else end_bin
        return Table.of(StoredHistory(self._opened(), chosen, first_bin, end_bin))

    def close(self) -> None:
        if self._store:
            self._store.database.close()
        self._store = None

    def _keep(self, bins: Sequence[ClosedBin]) -> None:
        """Store bins, and any that could not be stored before."""
        self._unsaved.extend(bins)
        if not self._unsaved:
            return
        with self._guard():
            store, newest = self._opened(), self._unsaved[-1].number
            known_from = store.zones.forgotten_before(ids := self._enrolled())
            for closed in self._unsaved:  # a bin that was open at a stop may be forgotten since
                forgotten = closed.number < known_from
                closed.values[forgotten] = closed.applied[forgotten] = np.nan
            store.write_bins(ids, self._unsaved, given_wins)
            self._unsaved.clear()
            store.expire(newest - self._settings.site.retention_days * BINS_PER_DAY)

    def _opened(self) -> Store:
        self._store = self._store or Store(self._state_dir)
        return self._store

    def _enrolled(self) -> Ints:
        if self._ids is None:
            self._ids = self._opened().zones.enrol(self._points)
        return self._ids

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, DamagedRecordError, OSError) as error:
            if isinstance(error, DamagedRecordError) or is_damage(error):
                self.close()
                set_aside(self._state_dir / STATE_FILE)
                self._ids = self._generation = None
                self._snapshot_bin = 0
                self.set_aside = self.needs_whole_checkpoint = True
            elif not self.cannot_write:
                self.cannot_write = True
                log.error("state_not_saved", cause=str(error), path=str(self._state_dir))
