"""What the actions in force amount to for each zone."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import lru_cache
from typing import Self

from zonecast.config.times import parse_times
from zonecast.gateway.actions.ledger import VACANCIES, WHOLE_SITE, Action, ActionKind, ActionLedger
from zonecast.inference.periods import Period, PeriodKind, PeriodSource
from zonecast.inference.publication import SITE_ALARMS


@dataclass(slots=True)
class ActionEffects:
    """Pauses and periods go to the core. Mutes never do, so no advice can depend on one."""

    is_site_paused: bool = False
    paused: set[str] = field(default_factory=set)
    periods: dict[str, list[Period]] = field(default_factory=dict)
    muted: dict[str, dict[str, int]] = field(default_factory=dict)
    """By zone, or "" for the site: until when each alarm is."""

    @classmethod
    def of(cls, actions: Iterable[Action], ledger: ActionLedger, timezone: tzinfo) -> Self:
        effects = cls()
        for action in actions:
            zones = ledger.zones_of(action.scope)
            if action.kind is ActionKind.PAUSE and action.scope == WHOLE_SITE:
                effects.is_site_paused = True
            elif action.kind is ActionKind.PAUSE:
                effects.paused.update(zones)
            elif action.kind is ActionKind.MUTE:
                for zone in [""] if action.alarm in SITE_ALARMS else zones:
                    muted = effects.muted.setdefault(zone, {})
                    muted[action.alarm] = max(muted.get(action.alarm, 0), action.until or 0)
            else:
                periods = periods_of(action, timezone)
                for zone in zones:
                    effects.periods.setdefault(zone, []).extend(periods)
        return effects


@lru_cache(maxsize=8192)
def periods_of(action: Action, timezone: tzinfo) -> tuple[Period, ...]:
    """The same objects each time, so that thousands of zones' periods compare at once."""
    kind = PeriodKind.VACANT if action.kind in VACANCIES else PeriodKind.COMFORTABLE
    return tuple(
        Period.of(kind, each, PeriodSource.OPERATOR, timezone, action.key)
        for each in parse_times(action.when)
    )
