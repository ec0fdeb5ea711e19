"""Keeps two processes from doing the same job on one state folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zonecast.errors import ZonecastError

_USUAL_FIX = "stop it, or give this site a state_dir of its own"


@contextmanager
def exclusively(state_dir: Path, job: str, fix: str = _USUAL_FIX) -> Iterator[None]:
    """The kernel releases the lock when its holder dies, so none is ever left behind."""
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(state_dir / f"{job}.lock", os.O_RDWR | os.O_CREAT, 0o600)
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
