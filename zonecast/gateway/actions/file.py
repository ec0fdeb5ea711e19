"""The ledger of actions on disk, which the daemon and the commands take turns to write."""

import fcntl
import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from zonecast.config.times import parse_times
from zonecast.errors import ZonecastError
from zonecast.files import ReservedFile, give_to_owner_of, sync
from zonecast.gateway.actions.ledger import (
    WHOLE_SITE,
    Action,
    ActionKind,
    ActionLedger,
    ActionSource,
)
from zonecast.gateway.state.folder import ACTIONS_FILE, PAUSE_FILE

LOCK_WAIT_S = 5
_DAMAGED = "the stored actions were damaged; declare again what is missing, then resume"
_BEHIND = "the disk had refused an action; declare again what is missing, then resume"


class ActionFile:
    """`actions.json`, and the empty file `paused`: a pause of the site that takes no room."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._file = ReservedFile(state_dir / ACTIONS_FILE)
        self._marker = state_dir / PAUSE_FILE
        self._seen: object = None
        self.damage = ""
        """What was wrong with it, if a read has found it damaged."""

    def lock(self) -> ExitStack:
        """Hold it from a read to the write that builds on it."""
        held, deadline = ExitStack(), time.monotonic() + LOCK_WAIT_S
        try:
            descriptor = os.open(self._state_dir / "actions.lock", os.O_RDONLY | os.O_CREAT, 0o600)
        except OSError:  # a folder that takes no empty file takes nobody's write either
            return held
        held.callback(os.close, descriptor)
        give_to_owner_of(self._state_dir, descriptor)
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return held
            time.sleep(0.02)
        held.close()
        raise ZonecastError(f"{self._file.path}: another zonecast is writing it; try again")

    def has_changed(self) -> bool:
        return self._stamp() != self._seen

    def read(self, now_ms: int, *, is_held_in_memory: bool = False) -> ActionLedger:
        """What may have been lost pauses the site, unless a running daemon still knows it."""
        self._seen, path = self._stamp(), self._file.path
        loss = _BEHIND if self._file.is_behind() and not path.exists() else ""
        try:
            ledger = self._file.read(ActionLedger) or ActionLedger()
            for action in ledger.in_force(now_ms):
                parse_times(action.when)
        except (OSError, ValueError) as error:
            self.damage = f"{path}: {error}"
            with suppress(OSError):
                path.with_name(f"{path.name}.damaged-{path.stat().st_mtime_ns}").hardlink_to(path)
            ledger, loss = ActionLedger(), _DAMAGED
        reason = "" if is_held_in_memory else loss
        if (reason or self._marker.exists()) and not ledger.pause_of(WHOLE_SITE):
            source = ActionSource.ZONECAST if reason else ActionSource.COMMAND_LINE
            ledger.add(Action(kind=ActionKind.PAUSE, time=now_ms, source=source, reason=reason))
        return ledger

    def write(self, content: bytes, *, is_vital: bool = False) -> bool:
        """Return whether it is on disk. If not, and it `is_vital`, the next start will know."""
        is_stored = self._file.write(content, is_vital=is_vital)
        try:
            if is_stored and self._marker.exists():  # the ledger now holds that pause, or its end
                self._marker.unlink()
                sync(self._state_dir)
        except OSError:
            is_stored = False
        self._seen = self._stamp()
        return is_stored

    def store(self, ledger: ActionLedger) -> bool:
        return self.write(msgspec.json.encode(ledger))

    def pause_without_room(self) -> None:
        self._marker.touch(mode=0o644)
        sync(self._state_dir)

    def _stamp(self) -> list[tuple[int, int] | None]:
        return [_version_of(self._file.path), _version_of(self._marker)]


def _version_of(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def merged_with_backup(state_dir: Path, backup: Path) -> ActionLedger | None:
    """The actions of both, or None if the backup has nothing to add to the state's."""
    if not all(any(folder.glob(f"{ACTIONS_FILE}*")) for folder in (state_dir, backup)):
        return None
    now_ms = round(time.time() * 1000)
    present, copy = ActionFile(state_dir).read(now_ms), ActionFile(backup).read(now_ms)
    if present.roster:
        copy.follow(present.roster, present.groups)
    if present.origin != copy.origin:  # it was begun anew, as on a new card
        copy.take_over(present.actions)
        return copy
    before, keys = present.actions, {action.key for action in present.actions}
    # An older action that the state lacks was erased, or dropped from the log.
    present.take_over([a for a in copy.actions if a.id > present.last_id or a.key in keys])
    return None if present.actions == before else present
