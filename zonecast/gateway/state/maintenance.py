"""What commands do to a site's state, which they may do beside the daemon."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np

from zonecast.bins import ClosedBin, History
from zonecast.config.identity import roster_of
from zonecast.config.model import Settings
from zonecast.config.points import Point, zones_of
from zonecast.errors import InputError, ZonecastError
from zonecast.gateway.state.codec import DamagedRecordError
from zonecast.gateway.state.damage.repair import open_beside_daemon, open_salvaged, salvage_outbox
from zonecast.gateway.state.database import copies_before_upgrades, stored_format
from zonecast.gateway.state.folder import STATE_FILE, exclusively, finish_restore
from zonecast.gateway.state.learning import StoredLearning, history_bins
from zonecast.gateway.state.migrations import MIGRATIONS
from zonecast.gateway.state.model_store import ModelStore
from zonecast.gateway.state.store import Store, stored_wins
from zonecast.gateway.state.timeline import IMPORT_RECEIPT, StepBack
from zonecast.gateway.state.zone_ledger import NameInUse, ZoneLedger, read_ledger
from zonecast.inference.forecast.forecaster import Aside
from zonecast.models.bundle import Bundle
from zonecast.second_core import on_second_core
from zonecast.timebase import BIN_S, BINS_PER_DAY


def require_state(settings: Settings) -> None:
    finish_restore(settings.site.state_dir)
    if not (settings.site.state_dir / STATE_FILE).exists():
        raise InputError(f"{settings.site.state_dir}: holds no state yet; run or import first")


@contextmanager
def storage_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, DamagedRecordError) as error:
        raise ZonecastError(f"{settings.site.state_dir}: cannot use the state: {error}") from None


@contextmanager
def opened_store(settings: Settings) -> Iterator[Store]:
    state_dir = settings.site.state_dir
    finish_restore(state_dir)
    with storage_errors(settings):
        if 0 < stored_format(state_dir / STATE_FILE) < len(MIGRATIONS):
            # A daemon of the release before would go on writing its own format.
            fix = "restart it first, so that it runs this version and upgrades the state"
            with exclusively(state_dir, "daemon", fix):
                open_salvaged(state_dir).close()
        with open_beside_daemon(state_dir) as store:
            yield store


@contextmanager
def maintaining(
    settings: Settings, points: Sequence[Point]
) -> Iterator[tuple[StoredLearning, Bundle]]:
    with exclusively(settings.site.state_dir, "command"), opened_store(settings) as store:
        learning = StoredLearning(store, settings, zones_of(points), store.zones.register(points))
        yield learning, ModelStore(settings).active()[0]


def present_time(store: Store, wall: float) -> float:
    """The time that a command works at: the clock's, unless that is behind the stored bins."""
    reached = store.timeline.end_bin() * BIN_S
    step = StepBack(reached, wall, at_start=True, has_held=False)
    return wall if wall >= reached or store.timeline.bears_out(step) else reached


BINS_WORTH_A_PROCESS = 60 * BINS_PER_DAY
CountBins = Callable[[str, Iterator[ClosedBin], int], Iterable[ClosedBin]]
"""Wraps a stage's bins, given its name and their number."""


@dataclass(frozen=True, slots=True)
class Imported:
    """What an import read and stored."""

    zones: int
    bins: int
    stored_bins: int
    is_repeat: bool


def import_history(
    learning: StoredLearning, history: History, bundle: Bundle, now_bin: int, progress: CountBins
) -> Imported:
    """Values that are already stored win, and a forgotten past stays forgotten."""
    store = learning.store
    chosen = np.isin(learning.zones, history.zones)
    zones, ids = learning.names(chosen), learning.ids[chosen]
    known_from = store.zones.forgotten_before(ids)

    digest, numbers = hashlib.sha256(ids.tobytes()), []
    for closed in history_bins(history, zones, now_bin, known_from):
        digest.update(closed.number.to_bytes(8, signed=True) + closed.values.tobytes())
        numbers.append(closed.number)
    receipt = f"{IMPORT_RECEIPT} {digest.hexdigest()}"
    held = sorted({*numbers, *store.bin_numbers(now_bin)})
    bins_kept = learning.settings.site.retention_days * BINS_PER_DAY
    kept_from = held[-bins_kept] if len(held) > bins_kept else 0
    kept = sum(number >= kept_from for number in numbers)
    imported = Imported(len(zones), len(numbers), kept, bool(store.fact(receipt)))
    if imported.is_repeat or not numbers:
        return imported

    with store.transaction():
        store.zones.set_stale(ids, True)  # so that an interrupted import is learned at start-up
    recent = history_bins(history, zones, now_bin, np.maximum(known_from, kept_from))
    store.write_bins(ids, progress("Storing", recent, kept), stored_wins)
    older = history_bins(history, zones, kept_from, known_from)
    bins = chain(older, store.bins(ids, kept_from, now_bin))
    aside: Aside = on_second_core if len(held) > BINS_WORTH_A_PROCESS else nullcontext
    learned = learning.learn(bundle, chosen, progress("Learning", bins, len(held)), held, aside)
    learning.replace(learning.load(bundle, now_bin, relearned=(chosen, learned)), bundle)
    with store.transaction():
        store.set_fact(receipt, 1)
    return imported


def names_used(
    learning: StoredLearning, points: Sequence[Point], zone: str, now_ms: int
) -> list[NameInUse]:
    """Every name that the daemon has published a zone under, whether or not it knows this list."""
    site, store = learning.settings.site, learning.store
    ledger = read_ledger(site.state_dir)[0] or ZoneLedger(site.name, store.checkpoint_roster())
    ledger.follow(roster_of(points), now_ms)
    return ledger.names_of(zone)


def erase_before(
    learning: StoredLearning, zone_id: int, before_bin: int, bundle: Bundle, now_bin: int
) -> int:
    """Erase the bins and learn the zone again from what is left. Return the number erased."""
    store = learning.store
    erased = store.erase_bins(zone_id, before_bin)
    erased += store.erase_ahead(zone_id, now_bin)
    learning.replace(learning.load(bundle, now_bin), bundle)
    store.purge()
    with suppress(ZonecastError), exclusively(store.path.parent, "daemon"):
        salvage_outbox(store)  # its rows are erased next. A daemon salvages its own.
    for copy in copies_before_upgrades(store.path):  # they hold the same past
        copy.unlink()
    return erased
