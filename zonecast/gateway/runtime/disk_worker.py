"""The disk thread's work: all that the daemon reads from `state.db` and writes to it."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import ceil

import numpy as np
import structlog

from zonecast.bins import ClosedBin, History, Ints
from zonecast.config.identity import roster_of
from zonecast.config.model import Settings
from zonecast.config.points import Point, zones_of
from zonecast.errors import ZonecastError
from zonecast.gateway.state.damage.records import DamagedRecord
from zonecast.gateway.state.damage.repair import CHECK_WANTED, open_salvaged
from zonecast.gateway.state.database import is_damage, shuts_others_out
from zonecast.gateway.state.folder import STATE_FILE
from zonecast.gateway.state.learning import LoadedLearning, StoredLearning, without_forgotten
from zonecast.gateway.state.packed_history import PackedHistory
from zonecast.gateway.state.store import Store, StoredHistory, stored_wins
from zonecast.gateway.state.timeline import StepBack
from zonecast.gateway.state.waiting_bins import WaitingBins
from zonecast.inference.checkpoint import Checkpoint, SavedAdvisor
from zonecast.inference.ticks import Tick
from zonecast.models.bundle import Bundle
from zonecast.timebase import BIN_S, BINS_PER_DAY, BINS_PER_HOUR

SNAPSHOT_EVERY = 12 * BINS_PER_HOUR
"""Stored bins bring a snapshot up to date, so this bounds only the time to start after a crash."""
CHECKED_FIRST_BYTES = 32 * 2**20
"""A larger file is checked after the first advice, which would otherwise wait for that."""
_UNREAD = -1
_WITHDRAWN_AT = "withdrawn_at_ms"

log = structlog.get_logger()


class DiskWorker:
    """Owns the state store, and the bins that it has not taken yet.

    A full, locked or damaged disk never stops advice: it goes on from memory.
    """

    def __init__(self, settings: Settings, points: Sequence[Point]) -> None:
        self.cannot_write = self.checkpoint_has_gap = False
        self.damaged: set[DamagedRecord] = set()
        """What has been counted since the start."""
        self._settings = settings
        self._points = points
        self._state_dir = settings.site.state_dir
        self._store: Store | None = None
        self.waiting = WaitingBins(points)
        self._has_loaded = False
        self._is_checked = self._is_suspect = False
        self._generation: int | None = _UNREAD
        self._snapshot_bin = 0
        self._relearned = np.zeros(0, np.int64)
        self.has_every_save = False
        """If not, the next checkpoint must be whole."""

    @property
    def bins_dropped(self) -> int:
        return self.waiting.dropped

    def read_checkpoint(
        self, check_router: Callable[[bytes], None] = lambda _: None
    ) -> Checkpoint | None:
        for _ in range(2):  # a damaged file is salvaged at once
            with self._guard():
                saved = self._opened().checkpoint(check_router)
                self.checkpoint_has_gap = self._opened().checkpoint_has_gap()
                return saved
        if self.cannot_write and (path := self._state_dir / STATE_FILE).exists():
            # Going on would take a setback for the occupant's own setpoint, and save that.
            raise ZonecastError(f"{path} cannot be read; the log says why")
        return None

    def time_reached(self, saved: Checkpoint | None) -> float:
        """The latest time in the stored state, or 0."""
        saved_at = saved.advisor.saved_at if saved else 0.0
        with self._guard():
            end_bin = self._opened().timeline.end_bin()
            # The bin of the save itself may have been closed early, by a leap that was undone.
            if end_bin > saved_at // BIN_S + 1:
                return end_bin * BIN_S
        return saved_at

    def bears_out(self, step: StepBack) -> bool:
        with self._guard():
            return self._opened().timeline.bears_out(step)
        return False

    def go_back(self, now_bin: int, withdrawn_at_ms: int) -> None:
        """Put away what was stored under a later time, which has turned out to be wrong."""
        self.waiting.drop_misdated(now_bin)
        with self._guard():
            store = self._opened()
            with store.transaction():
                store.set_fact(_WITHDRAWN_AT, withdrawn_at_ms)
            log.warning("misdated_bins_set_aside", bins=store.timeline.set_aside_after(now_bin))

    def withdrawn_at_ms(self) -> int:
        """The time of the withdrawals that came before the last `go_back`, or 0."""
        with self._guard():
            return int(self._opened().fact(_WITHDRAWN_AT) or 0)
        return 0

    def load(
        self, settings: Settings, points: Sequence[Point], bundle: Bundle, now: Tick
    ) -> LoadedLearning | None:
        """Take up a points list, and return all that the store knows of its zones."""
        self._settings, self._points = settings, points
        self.waiting.follow(points)
        # Until the store has been read, what is learned in memory must not replace its snapshot.
        self._generation = _UNREAD
        registered = None
        with self._guard():
            store = self._opened()
            store.zones.forget_no_future(now.issued_bin)
            if bins := store.timeline.bring_back(now.issued_bin):
                log.info("bins_brought_back", bins=bins)
            registered = self._zone_ids()
        if registered is None and self._has_loaded:
            return None
        with self._guard():
            store = self._opened()
            # A start on a full disk can read what was learned, though it cannot store new names.
            ids = store.zones.foresee(roster_of(points)) if registered is None else registered
            generation, stale = store.generation(), store.zones.stale(ids)
            snapshot_bin = store.snapshot_bin(now.issued_bin)
            learning = StoredLearning(store, settings, zones_of(points), ids)
            forecaster = learning.load(bundle, now.issued_bin, now.sensed)
            forecaster.catch_up(self.waiting.for_newest_list())
            self._generation = _UNREAD if registered is None else generation
            self._relearned, self._has_loaded = ids[stale], True
            self._snapshot_bin = snapshot_bin if snapshot_bin and not stale.any() else 0
            return LoadedLearning(forecaster, store.zones.forgotten_before(ids))
        return None

    def was_changed(self) -> bool:
        """Whether an import or an erasure has replaced what was learned."""
        with self._guard():
            if (wanted := self._state_dir / CHECK_WANTED).exists() or not self._is_checked:
                self._check_anew()
                wanted.unlink(missing_ok=True)
            return not self.cannot_write and self._opened().generation() != self._generation
        return False

    def save(self, checkpoint: Checkpoint, waiting: Sequence[ClosedBin], *, is_whole: bool) -> None:
        """`waiting` are bins that await their tick, and which the checkpoint no longer holds."""
        self.store_bins(waiting)
        had_every_save, self.has_every_save = self.has_every_save, False
        with self._guard():
            self._opened().write_checkpoint(checkpoint, is_whole=is_whole)
            self.cannot_write, self.has_every_save = False, is_whole or had_every_save
        self._let_others_in()

    def add_to_save(self, some_zones: SavedAdvisor) -> None:
        had_every_save, self.has_every_save = self.has_every_save, False
        with self._guard():
            self._opened().add_to_checkpoint(some_zones)
            self.has_every_save = had_every_save
        self._let_others_in()

    def wants_snapshot(self, last_bin: int, *, always: bool = False) -> bool:
        least_bins = 1 if always else SNAPSHOT_EVERY
        return last_bin > 0 and abs(last_bin - self._snapshot_bin) >= least_bins

    def snapshot(self, last_bin: int, packed: Mapping[str, bytes]) -> None:
        """Store what had been learned up to a bin."""
        with self._guard():
            store, ids = self._opened(), self._zone_ids()
            with store.transaction():
                if store.generation() == self._generation:
                    store.write_snapshot(last_bin, ids, packed)
                    store.zones.set_stale(self._relearned, False)
            self._snapshot_bin = last_bin

    def recent_history(self, days: int, max_zones: int, end_bin: int) -> History:
        named = list(zip(zones_of(self._points), self._zone_ids().tolist(), strict=True))
        chosen = dict(named[:: ceil(len(named) / max_zones)])
        first_bin = end_bin - days * BINS_PER_DAY
        numbers = [number for number in self._opened().bin_numbers(end_bin) if number >= first_bin]
        first_bin = numbers[0] if numbers else end_bin
        return PackedHistory(StoredHistory(self._opened(), chosen, first_bin, end_bin))

    def finish(self) -> None:
        """Close for good. Bins that the disk still does not take are lost."""
        self.store_bins([])
        self.waiting.drop_oldest(keep=0)
        self.close()

    def close(self) -> None:
        if self._store:
            self._store.close()
        self._store = None

    def store_bins(self, bins: Sequence[ClosedBin]) -> None:
        """Store bins, and any that could not be stored before."""
        self.waiting.add(bins)
        if not self.waiting:
            return
        with self._guard():
            store = self._opened()
            self._zone_ids()
            for each in self.waiting.lists:
                if each.bins and each.ids is not None:
                    known_from = store.zones.forgotten_before(each.ids)
                    kept = (without_forgotten(closed, known_from) for closed in each.bins)
                    store.write_bins(each.ids, kept, stored_wins)
                    each.bins.clear()
            store.timeline.expire(self._settings.site.retention_days * BINS_PER_DAY)
        self.waiting.drop_oldest()

    def _opened(self) -> Store:
        if self._store is None:
            path = self._state_dir / STATE_FILE
            is_lost = self._is_suspect or not path.exists()
            if is_lost or (not self._is_checked and path.stat().st_size < CHECKED_FIRST_BYTES):
                self._store = open_salvaged(self._state_dir)
                self._is_checked, self._is_suspect = True, False
                self._count_damage(self._store)
            else:
                self._store = Store(self._state_dir)
        return self._store

    def _let_others_in(self) -> None:
        if self._store and shuts_others_out(self._store.database):
            self.close()  # commands can have it until the next save

    def _check_anew(self) -> None:
        self.close()
        self._is_checked = self._is_suspect = True
        self._opened()

    def _count_damage(self, store: Store) -> None:
        """Count what any process has found, and have memory make up for it."""
        if not (found := store.records.damaged(only_uncounted=True) - self.damaged):
            return
        self.damaged |= found
        self.has_every_save, self._snapshot_bin = False, 0
        for record in sorted(found):
            log.error("record_damaged", table=record.kind, key=record.key)
        if any(record.kind == "file" for record in found):
            self.waiting.forget_ids()
            if self._generation != _UNREAD and store.generation() is None:
                self._generation = None  # it was lost, and no command has raised it
        store.records.mark_counted(found)

    def _zone_ids(self) -> Ints:
        """Register every points list that is not yet, in order, and return the last one's ids."""
        self._opened().records.mend_from_copies()
        for each in self.waiting.lists:
            if each.ids is None:
                each.ids = self._opened().zones.register(each.points)
            ids = each.ids
        return ids

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
            if self._store:
                self._count_damage(self._store)
        except (sqlite3.Error, OSError) as error:
            if is_damage(error):
                self.close()
                self._is_suspect = True
            elif not self.cannot_write:
                self.cannot_write = True
                log.error("state_not_saved", cause=str(error), path=str(self._state_dir))
