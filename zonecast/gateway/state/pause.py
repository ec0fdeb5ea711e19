"""An operator's pause of the whole site. It is an empty file, which even a full disk takes."""

from pathlib import Path

from zonecast.files import sync
from zonecast.gateway.state.folder import PAUSE_FILE


def is_paused(state_dir: Path) -> bool:
    return (state_dir / PAUSE_FILE).exists()


def set_paused(state_dir: Path, is_wanted: bool) -> None:
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not is_wanted:
        (state_dir / PAUSE_FILE).unlink(missing_ok=True)
    elif not is_paused(state_dir):
        (state_dir / PAUSE_FILE).touch(mode=0o644)
    sync(state_dir)
