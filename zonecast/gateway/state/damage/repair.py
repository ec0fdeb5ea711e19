"""Opens a site's state whatever has happened to it. Only one process at a time may repair it."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from zonecast.errors import ZonecastError
from zonecast.gateway.state.damage.salvage import salvage
from zonecast.gateway.state.database import is_damage, open_checked
from zonecast.gateway.state.folder import OUTBOX_FILE, STATE_FILE, exclusively
from zonecast.gateway.state.migrations import MIGRATIONS, OUTBOX_MIGRATIONS
from zonecast.gateway.state.store import Store

CHECK_WANTED = "check-wanted"
"""A file by which a command asks the daemon to check the state. It goes once that is done."""
_DAEMON_WAIT_S = 120


def open_salvaged(state_dir: Path) -> Store:
    """Check every page and record, and salvage a damaged file. Nobody else may have it open."""
    if store := _open_if_sound(state_dir):
        return store
    salvage(state_dir / STATE_FILE, MIGRATIONS, _make_whole)
    return Store(state_dir)


def open_beside_daemon(state_dir: Path) -> Store:
    """As `open_salvaged`, but a daemon that has the file open is left to salvage it."""
    if store := _open_if_sound(state_dir):
        return store
    with suppress(ZonecastError), exclusively(state_dir, "daemon"):
        return open_salvaged(state_dir)
    ask_for_check(state_dir)
    deadline = time.monotonic() + _DAEMON_WAIT_S
    while (state_dir / CHECK_WANTED).exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    if store := _open_if_sound(state_dir):
        return store
    raise ZonecastError(f"{state_dir / STATE_FILE} is damaged; stop the daemon, and try again")


def ask_for_check(state_dir: Path) -> None:
    with suppress(OSError):  # the daemon also checks at each start
        (state_dir / CHECK_WANTED).touch(mode=0o600)


def salvage_outbox(store: Store) -> None:
    """Salvage the outbox beside a store if it is damaged. Nobody else may have it open."""
    if (path := store.path.with_name(OUTBOX_FILE)).exists():
        try:
            open_checked(path, OUTBOX_MIGRATIONS).close()
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
            store.records.note_damaged_file(salvage(path, OUTBOX_MIGRATIONS))


def _open_if_sound(state_dir: Path) -> Store | None:
    store = None
    try:
        store = Store(state_dir, open_checked)
        store.records.check_all()
    except sqlite3.Error as error:
        if store:
            store.close()
        if is_damage(error):
            return None
        raise
    return store


def _make_whole(draft: Path, aside_name: str) -> None:
    """Make up for the rows that a salvage may have lost without knowing."""
    with Store(draft.parent) as store:
        store.records.check_all()
        store.records.note_damaged_file(aside_name)
        store.mark_checkpoint_gap()
        with store.transaction():
            # No other zone may be given the id of one whose row and copy are both gone.
            store.database.executemany(
                "INSERT OR IGNORE INTO zones (id, name, sources) VALUES (?, ?, '[]')",
                ((zone_id, f"lost zone {zone_id}") for zone_id in range(store.ids_in_use())),
            )
