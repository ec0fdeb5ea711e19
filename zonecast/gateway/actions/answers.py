"""Actions in a caretaker's words, as the API, the page and the commands give them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import product, starmap
from typing import Any

from zonecast.config.model import Settings
from zonecast.config.times import Dates, Times, parse_times
from zonecast.gateway.actions.effects import periods_of
from zonecast.gateway.actions.ledger import (
    VACANCIES,
    WHOLE_SITE,
    Action,
    ActionKind,
    ActionLedger,
    Scope,
)
from zonecast.gateway.actions.requests import Done, can_undo
from zonecast.inference.periods import Period
from zonecast.inference.publication import SITE_ALARMS, ZONE_ALARMS
from zonecast.timebase import BINS_PER_DAY, load_timezone

_NAMES_SHOWN = 3
_WORDS = {
    ActionKind.PAUSE: "Paused {place}",
    ActionKind.RESUME: "Resumed {place}",
    ActionKind.VACANT: "Declared {place} vacant, {when}",
    ActionKind.CONFIRM: "Confirmed that {place} is vacant, {when}",
    ActionKind.COMFORTABLE: "Declared {place} comfortable, {when}",
    ActionKind.MUTE: 'Muted "{alarm}" for {place} until {until}',
}


@dataclass(frozen=True, slots=True)
class ActionAnswers:
    """Words a ledger as it is now. Only a running daemon can give the last two."""

    ledger: ActionLedger
    settings: Settings
    now_ms: int
    is_paused_by_thingsboard: Callable[[str], bool] = lambda _: False
    has_ended: Callable[[str, Period], bool] = lambda *_: False

    def outcome(self, done: Done) -> dict[str, Any]:
        action = done.action
        place = _place(action.scope)
        if done.has_changed:
            text = self._undo_text(action) if action.ending else self.text(action)
        elif action.kind is ActionKind.PAUSE:
            text = f"An operator has already paused {place}"
        else:
            text = f"No operator had paused {place}"
        return {
            "ok": True,
            "text": f"{text}.",
            "action": self._entry(action) if action.id else None,
            "notes": list(self._what_wins_over(action)),
        }

    def listing(self, scope: Scope, last: int) -> dict[str, Any]:
        """All that touches one of the scope's zones, newest first."""
        zones = set(self.ledger.zones_of(scope))
        scopes = {action.scope for action in self.ledger.actions}
        if scope != WHOLE_SITE:
            scopes = {each for each in scopes if not zones.isdisjoint(self.ledger.zones_of(each))}
        actions = [action for action in reversed(self.ledger.actions) if action.scope in scopes]
        events = [(action.time, False, action) for action in actions]
        events += [(a.ending.time, True, a) for a in actions if a.ending and a.ending.is_undo]
        events.sort(key=lambda event: event[:2], reverse=True)
        return {
            "timezone": self.settings.site.timezone,
            "in_force": [
                self._entry(action) | {"note": self._ended_note(action, zones)}
                for action in actions
                if action.is_in_force(self.now_ms)
            ],
            "log": [
                self._undo_entry(action) if is_undo else self._entry(action)
                for _, is_undo, action in events[:last]
            ],
        }

    def text(self, action: Action) -> str:
        alarm = (ZONE_ALARMS | SITE_ALARMS).get(action.alarm, action.alarm)
        timezone = load_timezone(self.settings.site.timezone)
        until = datetime.fromtimestamp((action.until or 0) / 1000, timezone) if alarm else None
        text = _WORDS[action.kind].format(
            place=_place(action.scope),
            when=" and ".join(map(_in_words, parse_times(action.when))),
            alarm=alarm,
            until=until and _moment(until),
        )
        return f"{text}, because {action.reason}" if action.reason else text

    def _undo_text(self, action: Action) -> str:
        return f"Undid action {action.id}: {self.text(action)}"

    def _entry(self, action: Action) -> dict[str, Any]:
        fields = ("id", "kind", "time", "source", "zone", "group", "when", "alarm", "until")
        return {
            **{name: getattr(action, name) for name in fields},
            "text": self.text(action),
            "can_undo": can_undo(action, self.ledger, self.now_ms),
        }

    def _undo_entry(self, action: Action) -> dict[str, Any]:
        assert action.ending
        own = {"time": action.ending.time, "source": action.ending.source}
        return self._entry(action) | own | {"kind": "undo", "text": self._undo_text(action)}

    def _ended_note(self, action: Action, shown: set[str]) -> str:
        if action.kind not in VACANCIES:
            return ""
        periods = periods_of(action, load_timezone(self.settings.site.timezone))
        zones = [
            zone
            for zone in self.ledger.zones_of(action.scope)
            if zone in shown and any(self.has_ended(zone, period) for period in periods)
        ]
        return f"A sign of life has ended it in {_listed(zones)}." if zones else ""

    def _what_wins_over(self, action: Action) -> Iterator[str]:
        """Say so where an action cannot do all that it seems to."""
        zones = self.ledger.zones_of(action.scope)
        if action.kind is (ActionKind.PAUSE if action.ending else ActionKind.RESUME):
            yield from self._pauses(zones)
        elif action.kind in VACANCIES and action.ending:
            if others := self._touching(zones, VACANCIES):
                yield f"Another vacancy is still declared there: action {_numbers(others)}."
        elif action.kind in VACANCIES:
            yield from self._pauses(zones)
            yield from self._other_times(action, zones)
            if any(each.comfortable for zone in zones for each in self.settings.sections_of(zone)):
                yield "The site file's comfortable times stay comfortable."

    def _other_times(self, vacancy: Action, zones: Sequence[str]) -> Iterator[str]:
        """Whoever declares a shorter vacancy may take it for a correction of the longer one."""
        timezone = load_timezone(self.settings.site.timezone)
        own, named = periods_of(vacancy, timezone), set(zones)

        def overlapping(*kinds: ActionKind) -> list[Action]:
            others = (each for each in self._touching(zones, kinds) if each.key != vacancy.key)
            return [each for each in others if _overlap(own, periods_of(each, timezone))]

        def stands(other: Action) -> bool:
            shared = named.intersection(self.ledger.zones_of(other.scope))
            return not all(starmap(self.has_ended, product(shared, periods_of(other, timezone))))

        if others := list(filter(stands, overlapping(*VACANCIES))):
            yield f"An earlier vacancy there still holds as well: action {_numbers(others)}."
        if others := overlapping(ActionKind.COMFORTABLE):
            yield f"A comfortable time there wins over it: action {_numbers(others)}."

    def _pauses(self, zones: Sequence[str]) -> Iterator[str]:
        in_file = [zone for zone in zones if self.settings.advice_for(zone, "paused")]
        from_afar = list(filter(self.is_paused_by_thingsboard, zones))
        for who, paused in (("The site file", in_file), ("ThingsBoard", from_afar)):
            if paused:
                yield f"{who} still pauses {_listed(paused)}; that is lifted there."
        if places := [_place(each.scope) for each in self._touching(zones, [ActionKind.PAUSE])]:
            yield f"An operator's pause of {_listed(places)} still holds."

    def _touching(self, zones: Sequence[str], kinds: Sequence[ActionKind]) -> list[Action]:
        named = set(zones)
        return [
            action
            for action in self.ledger.in_force(self.now_ms)
            if action.kind in kinds and not named.isdisjoint(self.ledger.zones_of(action.scope))
        ]


def _place(scope: Scope) -> str:
    return scope.zone or (f"the group {scope.group}" if scope.group else "the site")


def _overlap(some: Sequence[Period], others: Sequence[Period]) -> bool:
    def meet(one: Period, other: Period) -> bool:
        one, other = (other, one) if one.weekdays else (one, other)
        times = one.between(0, 7 * BINS_PER_DAY) if one.weekdays else [one]
        return any(any(other.between(each.start, each.end)) for each in times)

    return any(starmap(meet, product(some, others)))


def _numbers(actions: Sequence[Action]) -> str:
    return _listed([str(action.id) for action in actions])


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _in_words(declared: object) -> str:
    if isinstance(declared, Dates):
        return " to ".join(dict.fromkeys(map(_day, declared)))
    if isinstance(declared, Times):
        start, end = declared
        is_one_day = start.date() == end.date()
        return f"{_moment(start)} to {f'{end:%H:%M}' if is_one_day else _moment(end)}{end:%z}"
    return f"every {declared}"


def _day(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b %Y}"


def _moment(moment: datetime) -> str:
    return f"{_day(moment)} {moment:%H:%M}"
