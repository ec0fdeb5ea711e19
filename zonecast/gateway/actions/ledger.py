"""What operators have done, and which of it is in force. It has no I/O and no clock."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from zonecast.config.identity import Roster, former_names
from zonecast.timebase import HOUR_S

PAST_KEPT = 1000
"""Actions that are no longer in force, for the log."""


class ActionKind(StrEnum):
    """What an action does."""

    PAUSE = "pause"
    RESUME = "resume"
    VACANT = "vacant"
    CONFIRM = "confirm"
    """A vacancy that answers the finding "probably vacant"."""
    COMFORTABLE = "comfortable"
    MUTE = "mute"


VACANCIES = (ActionKind.VACANT, ActionKind.CONFIRM)
CAREFUL = (ActionKind.PAUSE, ActionKind.COMFORTABLE)
"""To lose one of these could leave someone cold."""


class ActionSource(StrEnum):
    """Where an action came from."""

    PAGE = "page"
    COMMAND_LINE = "command line"
    API = "API"
    ZONECAST = "zonecast"


class Scope(NamedTuple):
    """A zone, a group, or with neither the site."""

    zone: str = ""
    group: str = ""


WHOLE_SITE = Scope()


class Ending(msgspec.Struct, frozen=True):
    """Someone undid an action, or a later one took its place."""

    time: int
    source: ActionSource
    is_undo: bool


def _new_key() -> str:
    return secrets.token_hex(6)


class Action(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One thing that an operator did. Times are epoch milliseconds."""

    id: int = 0
    """The number that operators see."""
    key: str = msgspec.field(default_factory=_new_key)
    """Unlike the number, it never has to change when two ledgers are merged."""
    kind: ActionKind
    time: int
    source: ActionSource
    zone: str = ""
    group: str = ""
    when: tuple[str, ...] = ()
    alarm: str = ""
    until: int | None = None
    reason: str = ""
    """Why zonecast itself did it."""
    ending: Ending | None = None

    @property
    def scope(self) -> Scope:
        return Scope(self.zone, self.group)

    def is_in_force(self, now_ms: int) -> bool:
        if self.ending or self.kind is ActionKind.RESUME:
            return False
        if self.kind is ActionKind.MUTE and now_ms < self.time - HOUR_S * 1000:
            return False  # a clock that is set back must not prolong it
        return self.until is None or now_ms < self.until


class ActionLedger(msgspec.Struct):
    """The actions, oldest first, with the zones and groups that their names refer to."""

    origin: str = msgspec.field(default_factory=_new_key)
    """Tells an earlier copy of this ledger from one that was begun elsewhere."""
    last_id: int = 0
    actions: list[Action] = []
    roster: Roster = {}
    left: Roster = {}
    """Zones with actions that were taken out of the points list, and may come back."""
    groups: dict[str, list[str]] = {}

    def in_force(self, now_ms: int) -> list[Action]:
        return [action for action in self.actions if action.is_in_force(now_ms)]

    def pause_of(self, scope: Scope) -> Action | None:
        pauses = (each for each in self.actions if each.kind is ActionKind.PAUSE)
        return next((each for each in pauses if each.scope == scope and not each.ending), None)

    def zones_of(self, scope: Scope) -> Sequence[str]:
        if scope == WHOLE_SITE:
            return list(self.roster)
        named = [scope.zone] if scope.zone else self.groups.get(scope.group, [])
        return [zone for zone in named if zone in self.roster]

    def add(self, action: Action) -> Action:
        self.last_id += 1
        self.actions.append(action := replace(action, id=self.last_id))
        past = [each.key for each in self.actions if not each.is_in_force(action.time)]
        if oldest := set(past[:-PAST_KEPT]):
            self.actions = [each for each in self.actions if each.key not in oldest]
        return action

    def end(self, action: Action, ending: Ending) -> Action:
        ended = replace(action, ending=ending)
        self.actions = [ended if each.key == action.key else each for each in self.actions]
        return ended

    def take_over(self, actions: Iterable[Action]) -> None:
        """Add another ledger's, under the same zone names. What either has ended stays ended."""
        by_key = {action.key: action for action in self.actions}
        for action in actions:
            if known := by_key.get(action.key):
                by_key[action.key] = replace(known, ending=known.ending or action.ending)
            else:
                self.last_id = max(self.last_id + 1, action.id)
                by_key[action.key] = replace(action, id=self.last_id)
        self.actions = list(by_key.values())

    def follow(self, roster: Roster, groups: Mapping[str, list[str]]) -> None:
        """Take up a points list. A group that it lacks keeps its zones, so that no pause lifts."""
        if roster != self.roster:
            self._rename(roster)
        self.roster = roster
        in_use = {action.group for action in self.actions if not action.ending}
        self.groups = {name: self.groups[name] for name in self.groups.keys() & in_use}
        self.groups |= groups

    def erase(self, zone: str, before_ms: int, now_ms: int) -> list[Action]:
        """Erase a zone's from before a time, unless it keeps it warm. Return those in force."""
        old = [each for each in self.actions if each.zone == zone and each.time < before_ms]
        in_force = [each for each in old if each.is_in_force(now_ms)]
        erased = set(old) - {each for each in in_force if each.kind in CAREFUL}
        self.actions = [each for each in self.actions if each not in erased]
        return in_force

    def _rename(self, roster: Roster) -> None:
        known = self.left | self.roster
        names = {old: new for new, old in former_names(known, roster).items()}
        gone = {action.zone for action in self.actions} & known.keys() - names.keys()
        self.left = {zone: known[zone] for zone in sorted(gone - roster.keys())}
        names |= {zone: zone for zone in ("", *self.left)}
        self.actions = [replace(a, zone=names[a.zone]) for a in self.actions if a.zone in names]
        self.groups = {
            group: [names[zone] for zone in zones if zone in names]
            for group, zones in self.groups.items()
        }
