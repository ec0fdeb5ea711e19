"""The state folder as a whole: its files, who may work on them, and replacing them all at once."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zonecast.errors import ZonecastError
from zonecast.files import opened_descriptor, sync

STATE_FILE = "state.db"
OUTBOX_FILE = "outbox.db"
CONTROL_FILE = "control.db"
ACTIONS_FILE = "actions.json"
PAUSE_FILE = "paused"
ATTRIBUTES_FILE = "thingsboard.json"
MODELS_FOLDER = "models"
JSON_FILES = ("*.json", "*.json.behind")
"""What people have declared, and the names that zones have been published under."""

_INCOMING = ".restoring"
_EARLIER = "earlier"


def replace_state(state_dir: Path, ready: Path) -> Path | None:
    """Swap in a folder's files, and return where those that made way are kept, if any did.

    From the first rename on, the swap is bound to happen: see `finish_replacing`.
    """
    (ready / _EARLIER).mkdir(mode=0o700)
    sync(ready)
    ready.rename(state_dir / _INCOMING)
    sync(state_dir)
    return finish_replacing(state_dir)


def is_being_replaced(state_dir: Path) -> bool:
    return (state_dir / _INCOMING).exists()


def finish_restore(state_dir: Path) -> None:
    """For a command, which does not hold the daemon's lock."""
    if is_being_replaced(state_dir):
        with exclusively(state_dir, "daemon", "wait until the restore has finished"):
            finish_replacing(state_dir)


def finish_replacing(state_dir: Path) -> Path | None:
    """Go on from wherever a swap was killed. The caller holds the daemon's lock."""
    if not is_being_replaced(state_dir):
        return None
    incoming, kept_in = state_dir / _INCOMING, None
    if (earlier := incoming / _EARLIER).exists():
        databases = (
            f"{db}{end}" for db in (STATE_FILE, OUTBOX_FILE) for end in ("", "-wal", "-shm")
        )
        names = {*databases, MODELS_FOLDER, *(path.name for path in incoming.iterdir())}
        for name in names - {_EARLIER}:
            if (state_dir / name).exists():
                (state_dir / name).rename(earlier / name)
        if any(earlier.iterdir()):
            kept_in = earlier.rename(state_dir / f"before-restore-{time.time_ns()}")
        else:
            earlier.rmdir()
        sync(state_dir)
    for path in incoming.iterdir():
        path.rename(state_dir / path.name)
    incoming.rmdir()
    sync(state_dir)
    return kept_in


_USUAL_FIX = "stop it, or give this site a state_dir of its own"


@contextmanager
def exclusively(state_dir: Path, job: str, fix: str = _USUAL_FIX) -> Iterator[None]:
    """The kernel releases the lock when its holder dies, so none is ever left behind."""
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(state_dir / f"{job}.lock", os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ZonecastError(
                f"{state_dir}: another zonecast {job} is already running on this state; {fix}"
            ) from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def as_daemon(state_dir: Path) -> Iterator[None]:
    """Commands take the daemon's lock too, so the daemon itself also locks the folder."""
    with exclusively(state_dir, "daemon"), opened_descriptor(state_dir) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def has_daemon(state_dir: Path) -> bool:
    with opened_descriptor(state_dir) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
