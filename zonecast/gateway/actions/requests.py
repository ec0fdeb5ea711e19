"""What may be asked for. Each request is checked whole before it changes the ledger."""

from dataclasses import dataclass
from math import ceil
from typing import Annotated, Any, ClassVar, NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from zonecast.config.times import MAX_TIMES, DeclaredTime
from zonecast.errors import InputError, suggestion
from zonecast.gateway.actions.effects import periods_of
from zonecast.gateway.actions.ledger import (
    VACANCIES,
    WHOLE_SITE,
    Action,
    ActionKind,
    ActionLedger,
    ActionSource,
    Ending,
    Scope,
)
from zonecast.gateway.actions.timing import (
    end_of,
    from_now_until,
    read_duration,
    read_end,
    read_times,
)
from zonecast.inference.publication import SITE_ALARMS, ZONE_ALARMS
from zonecast.timebase import BIN_MS, BIN_S, DAY_S

MOST_IN_FORCE = 5000
LONGEST_MUTE_DAYS = 90

Text = Annotated[str, msgspec.Meta(max_length=200)]


@dataclass(frozen=True, slots=True)
class Occasion:
    """What a request is carried out on, by whom and when."""

    ledger: ActionLedger
    source: ActionSource
    now: float
    timezone: ZoneInfo
    is_clock_sound: bool = True

    @property
    def now_ms(self) -> int:
        return round(self.now * 1000)

    def draft(self, kind: ActionKind, scope: Scope, **more: Any) -> Action:
        return Action(kind=kind, time=self.now_ms, source=self.source, **scope._asdict(), **more)

    def end(self, action: Action, *, is_undo: bool = False) -> Action:
        return self.ledger.end(action, Ending(self.now_ms, self.source, is_undo))

    def add(self, action: Action) -> Action:
        """It takes the place of one that says the same, so that repeating a request is harmless."""
        in_force = self.ledger.in_force(self.now_ms)
        here = [each for each in in_force if each.scope == action.scope]
        subject = self._subject(action)
        same = [each for each in here if self._subject(each) == subject]
        is_site_pause = action.kind is ActionKind.PAUSE and action.scope == WHOLE_SITE
        if len(in_force) - len(same) >= MOST_IN_FORCE and not is_site_pause:
            raise InputError(
                f"{MOST_IN_FORCE:,} actions are in force, the most that may be; "
                "undo some, or use groups"
            )
        others = (each for each in here if each not in same)
        if sum(len(each.when) for each in (action, *others)) > MAX_TIMES:
            raise InputError(
                f"when: a zone, a group or the site may have {MAX_TIMES} declared times in force; "
                "undo some, or use a calendar"
            )
        for each in same:
            self.end(each)
        return self.ledger.add(action)

    def _subject(self, action: Action) -> tuple[object, ...]:
        """Times count as the quarter-hours that they come to, however they were written."""
        kind = ActionKind.VACANT if action.kind in VACANCIES else action.kind
        times = {(p.start, p.end, p.weekdays) for p in periods_of(action, self.timezone)}
        return kind, action.alarm, times


class Done(NamedTuple):
    """The action that a request made or ended, or that was there already."""

    action: Action
    has_changed: bool = True


class ActionRequest(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """Its fields are those of the JSON body."""

    def carry_out(self, occasion: Occasion) -> Done:
        """Raises `InputError`, and then has changed nothing."""
        raise NotImplementedError


class ScopedRequest(ActionRequest, kw_only=True):
    """One that is about a zone, a group or the site."""

    zone: Text | None = None
    group: Text | None = None
    site: bool = False

    def scope(self, ledger: ActionLedger) -> Scope:
        """An empty name is refused, so that a script's unset variable never means the site."""
        if (self.zone is not None) + (self.group is not None) + self.site > 1:
            raise InputError("name only one of a zone, a group and the site")
        if self.zone is not None and self.zone not in ledger.roster:
            is_group = self.zone in ledger.groups
            hint = "; that is a group" if is_group else suggestion(self.zone, ledger.roster)
            raise InputError(f"zone: there is no zone named {self.zone!r}{hint}")
        if self.group is not None and self.group not in ledger.groups:
            hint = suggestion(self.group, ledger.groups) or " in the points list's group column"
            raise InputError(f"group: there is no group named {self.group!r}{hint}")
        return Scope(self.zone or "", self.group or "")


class PauseRequest(ScopedRequest):
    """End every setback, and begin none."""

    def carry_out(self, occasion: Occasion) -> Done:
        return _pause(self.scope(occasion.ledger), occasion)


def _pause(scope: Scope, occasion: Occasion) -> Done:
    if standing := occasion.ledger.pause_of(scope):
        return Done(standing, has_changed=False)
    return Done(occasion.add(occasion.draft(ActionKind.PAUSE, scope)))


class _Resume(ScopedRequest):
    def carry_out(self, occasion: Occasion) -> Done:
        ledger, scope = occasion.ledger, self.scope(occasion.ledger)
        resume = occasion.draft(ActionKind.RESUME, scope)
        if not ledger.pause_of(scope):
            return Done(resume, has_changed=False)
        while pause := ledger.pause_of(scope):
            occasion.end(pause)
        return Done(ledger.add(resume))


class _Timed(ScopedRequest, kw_only=True):
    duration: Text | None = msgspec.field(default=None, name="for")
    until: Text | None = None

    usual_s: ClassVar[float | None] = None

    def end(self, occasion: Occasion) -> float | None:
        if self.duration is not None and self.until is not None:
            raise InputError("give either for or until")
        if self.duration is not None:
            return read_duration(self.duration, occasion.now)
        if self.until is not None:
            return read_end(self.until, occasion.now, occasion.timezone)
        return self.usual_s and occasion.now + self.usual_s


class _Comfortable(_Timed, kw_only=True):
    when: str | list[str] = ""

    kind: ClassVar[ActionKind] = ActionKind.COMFORTABLE

    def carry_out(self, occasion: Occasion) -> Done:
        scope, times = self.scope(occasion.ledger), self._times(occasion)
        if scope == WHOLE_SITE and not self.site:
            raise InputError("name a zone, a group or the site")
        ends = [end for each in times if (end := end_of(each, occasion.timezone)) is not None]
        until = ceil(max(ends) / BIN_S) * BIN_MS if len(ends) == len(times) else None
        action = occasion.draft(self.kind, scope, when=tuple(map(str, times)), until=until)
        for text, period in zip(action.when, periods_of(action, occasion.timezone), strict=True):
            if period.end <= period.start:
                raise InputError(f"when: {text} holds no whole quarter of an hour")
        return Done(occasion.add(action))

    def _times(self, occasion: Occasion) -> tuple[DeclaredTime, ...]:
        if times := read_times(self.when, occasion.now, occasion.timezone):
            if self.duration is not None or self.until is not None:
                raise InputError("give either the times, or for or until")
            return times
        if (end := self.end(occasion)) is None:
            raise InputError(
                'say when: "2027-12-24/2028-01-02", "2027-01-04T14:00/2027-01-04T16:00" or '
                '"Mon-Fri 07:00-19:00"; or from now on, with for or until'
            )
        if not occasion.is_clock_sound:  # it would be over, or far off, once the clock is right
            raise InputError(
                'the clock is unset or has jumped, so "from now" is not known; give dates or times'
            )
        return (from_now_until(end, occasion.now, occasion.timezone),)


class VacantRequest(_Comfortable, kw_only=True):
    """With `again`, the daemon fills in the times of the zone's ended vacancy."""

    again: bool = False

    kind: ClassVar[ActionKind] = ActionKind.VACANT

    def carry_out(self, occasion: Occasion) -> Done:
        if self.again:
            raise InputError("again: only the daemon's API knows what has ended; give the times")
        return super().carry_out(occasion)


class _Confirm(_Comfortable):
    kind: ClassVar[ActionKind] = ActionKind.CONFIRM
    usual_s: ClassVar[float | None] = 28 * DAY_S

    def carry_out(self, occasion: Occasion) -> Done:
        if self.zone is None:
            raise InputError("name the zone that is vacant")
        return super().carry_out(occasion)


class _Mute(_Timed, kw_only=True):
    alarm: Text

    usual_s: ClassVar[float | None] = DAY_S

    def carry_out(self, occasion: Occasion) -> Done:
        scope, end = self.scope(occasion.ledger), self.end(occasion) or 0
        name = "_".join(self.alarm.lower().replace("-", " ").split()).removeprefix("alarm_")
        names = [key.removeprefix("alarm_") for key in ZONE_ALARMS | SITE_ALARMS]
        if name not in names:
            hint = suggestion(name, names) or f"; the alarms are {', '.join(names)}"
            raise InputError(f"alarm: there is no alarm named {self.alarm!r}{hint}")
        if (key := f"alarm_{name}") in SITE_ALARMS and scope != WHOLE_SITE:
            raise InputError(f"alarm: {name} is the site's own, so name no zone or group")
        if end > occasion.now + LONGEST_MUTE_DAYS * DAY_S:
            place = "for" if self.duration else "until"
            raise InputError(f"{place}: an alarm can be muted for {LONGEST_MUTE_DAYS} days at most")
        mute = occasion.draft(ActionKind.MUTE, scope, alarm=key, until=round(end * 1000))
        return Done(occasion.add(mute))


class _Undo(ActionRequest, kw_only=True):
    id: int

    def carry_out(self, occasion: Occasion) -> Done:
        ledger = occasion.ledger
        if not (action := next((each for each in ledger.actions if each.id == self.id), None)):
            raise InputError(f"id: there is no action {self.id}; `zonecast actions` lists them")
        if not can_undo(action, ledger, occasion.now_ms):
            raise InputError(f"id: action {self.id} is no longer in force")
        if action.kind is ActionKind.RESUME:
            _pause(action.scope, occasion)
        return Done(occasion.end(action, is_undo=True))


def can_undo(action: Action, ledger: ActionLedger, now_ms: int) -> bool:
    if action.kind is ActionKind.RESUME:
        return not (action.ending or ledger.pause_of(action.scope))
    return action.is_in_force(now_ms)


REQUESTS: dict[str, type[ActionRequest]] = {
    "pause": PauseRequest,
    "resume": _Resume,
    "vacant": VacantRequest,
    "comfortable": _Comfortable,
    "confirm": _Confirm,
    "mute": _Mute,
    "undo": _Undo,
}


def read_request(name: str, body: bytes) -> ActionRequest:
    try:
        return msgspec.json.decode(body or b"{}", type=REQUESTS[name])
    except (ValueError, RecursionError) as error:
        raise InputError(f"the request does not suit {name}: {error}") from None
