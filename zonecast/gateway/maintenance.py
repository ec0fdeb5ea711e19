"""Opens a site's state for a command, which may run beside the daemon."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from zonecast.config.model import Settings
from zonecast.config.points import Point, zones_of
from zonecast.errors import InputError, ZonecastError
from zonecast.gateway.codec import DamagedRecordError
from zonecast.gateway.learning import Memory
from zonecast.gateway.locks import exclusively
from zonecast.gateway.model_store import ModelStore
from zonecast.gateway.store import STATE_FILE, Store
from zonecast.models.bundle import Bundle


def require_state(settings: Settings) -> None:
    if not (settings.site.state_dir / STATE_FILE).exists():
        raise InputError(f"{settings.site.state_dir}: holds no state yet; run or import first")


@contextmanager
def storage_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, DamagedRecordError) as error:
        raise ZonecastError(f"{settings.site.state_dir}: cannot use the state: {error}") from None


@contextmanager
def maintaining(settings: Settings, points: Sequence[Point]) -> Iterator[tuple[Memory, Bundle]]:
    state_dir = settings.site.state_dir
    with exclusively(state_dir, "command"), storage_errors(settings), Store(state_dir) as store:
        memory = Memory(store, settings, zones_of(points), store.zones.enrol(points))
        yield memory, ModelStore(settings).active()[0]
