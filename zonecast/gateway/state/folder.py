"""Which files are a site's state, and how they are replaced all at once."""

import time
from pathlib import Path

from zonecast.files import sync

STATE_FILE = "state.db"
OUTBOX_FILE = "outbox.db"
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
