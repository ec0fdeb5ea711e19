"""Actions straight on the state folder, for commands that have no API to ask.

A running daemon takes them up within a second.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from zonecast.config.identity import former_names, roster_of
from zonecast.config.model import Settings
from zonecast.config.points import Point
from zonecast.config.site import load_site
from zonecast.errors import InputError, ZonecastError
from zonecast.gateway.actions.answers import ActionAnswers
from zonecast.gateway.actions.file import ActionFile
from zonecast.gateway.actions.ledger import CAREFUL, WHOLE_SITE, ActionLedger, ActionSource
from zonecast.gateway.actions.requests import Occasion, PauseRequest, ScopedRequest, read_request
from zonecast.gateway.runtime.clock import EARLIEST
from zonecast.gateway.state.folder import finish_restore, has_daemon
from zonecast.timebase import load_timezone

_NOT_RUNNING = "zonecast is not running, and will take this up when it starts."
_NOT_ASKED = "Its API could not be asked, so zonecast will take this up from the state folder."


def act_on_state(site_file: Path, settings: Settings, name: str, body: bytes) -> dict[str, Any]:
    request, state_dir, now = read_request(name, body), settings.site.state_dir, time.time()
    with _opened(settings, now) as (file, ledger):
        is_for_site = not isinstance(request, ScopedRequest) or (
            request.zone is None and request.group is None
        )
        settings = _follow_points(ledger, site_file, settings, is_needed=not is_for_site)
        timezone = load_timezone(settings.site.timezone)
        occasion = Occasion(ledger, ActionSource.COMMAND_LINE, now, timezone, now >= EARLIEST)
        done = request.carry_out(occasion)
        if done.has_changed and not file.store(ledger):
            if not (isinstance(request, PauseRequest) and done.action.scope == WHOLE_SITE):
                raise ZonecastError(
                    f"{state_dir}: nothing was changed, because it cannot be stored; "
                    "is the disk full, or is this another user's folder?"
                )
            file.pause_without_room()
    answer = ActionAnswers(ledger, settings, occasion.now_ms).outcome(done)
    if done.has_changed:
        answer["notes"].append(_NOT_ASKED if has_daemon(state_dir) else _NOT_RUNNING)
    return answer


def list_from_state(
    site_file: Path, settings: Settings, about: dict[str, str], last: int
) -> dict[str, Any]:
    now = time.time()
    with _opened(settings, now) as (_, ledger):
        settings = _follow_points(ledger, site_file, settings, is_needed=bool(about))
    scope = msgspec.convert(about, ScopedRequest).scope(ledger)
    return ActionAnswers(ledger, settings, round(now * 1000)).listing(scope, last)


def forget_actions(
    settings: Settings, points: Sequence[Point], zone: str, before_ms: int
) -> list[str]:
    """Erase a zone's, and return a sentence on each that was in force."""
    now = time.time()
    with _opened(settings, now) as (file, ledger):
        name = former_names(ledger.left | ledger.roster, roster_of(points)).get(zone, zone)
        count = len(ledger.actions)
        in_force = ledger.erase(name, before_ms, round(now * 1000))
        if len(ledger.actions) < count and not file.store(ledger):
            raise ZonecastError(f"{settings.site.state_dir}: cannot erase the zone's actions")
    answers = ActionAnswers(ledger, settings, round(now * 1000))
    fates = {True: "stays until it is undone", False: "is erased too, and no longer holds"}
    return [f"Action {a.id} {fates[a.kind in CAREFUL]}: {answers.text(a)}." for a in in_force]


@contextmanager
def _opened(settings: Settings, now: float) -> Iterator[tuple[ActionFile, ActionLedger]]:
    state_dir = settings.site.state_dir
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_running, file = has_daemon(state_dir), ActionFile(state_dir)
    finish_restore(state_dir)
    with file.lock():
        yield file, file.read(round(now * 1000), is_held_in_memory=is_running)


def _follow_points(
    ledger: ActionLedger, site_file: Path, settings: Settings, *, is_needed: bool
) -> Settings:
    """A running daemon's zones count, since the points list may be in the middle of an edit."""
    try:
        settings, points = load_site(site_file)
    except (InputError, OSError):  # which may be why the daemon has stopped
        if is_needed and not ledger.roster:
            raise
        return settings
    if not (ledger.roster and has_daemon(settings.site.state_dir)):
        ledger.follow(roster_of(points), settings.zones_by_group())
    return settings
