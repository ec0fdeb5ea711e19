"""Each zone's rules, from the site file and from ThingsBoard."""

from dataclasses import dataclass
from datetime import date
from enum import IntEnum

from zonecast.config.model import Settings, ZoneSettings

_UNSET = ZoneSettings()


@dataclass(frozen=True, slots=True)
class ZoneRules:
    """What the operator decided for one zone."""

    conflict_limit: float = 0.02
    arrival_limit: float = 0.15
    nobody_sleeps: bool = False
    paused: bool = False
    comfortable: tuple[tuple[date, date], ...] = ()
    """Local dates, first and last, with no window."""
    vacant: tuple[tuple[date, date], ...] = ()
    """Local dates, first and last, on which the zone is declared empty."""


class Abstention(IntEnum):
    """Why a zone gets no forecast empty window."""

    NONE = 0
    NO_PRESENCE_SENSOR = 1
    LITTLE_HISTORY = 2
    SENSOR_SILENT = 3
    SENSOR_STUCK = 4
    PAUSED = 5


def rules_for(settings: Settings, zone: str, remote: ZoneSettings | None = None) -> ZoneRules:
    """ThingsBoard may make a zone more careful than the site file says, and declare vacancies."""
    site, own, remote = settings.advice, settings.zones.get(zone, _UNSET), remote or _UNSET
    conflict_limit = own.conflict_limit or site.conflict_limit
    arrival_limit = own.arrival_limit or site.arrival_limit
    return ZoneRules(
        conflict_limit=min(conflict_limit, remote.conflict_limit or conflict_limit),
        arrival_limit=min(arrival_limit, remote.arrival_limit or arrival_limit),
        nobody_sleeps=settings.nobody_sleeps(zone) and remote.nobody_sleeps is not False,
        paused=bool(remote.paused) or (site.paused if own.paused is None else own.paused),
        comfortable=site.comfortable + own.comfortable + remote.comfortable,
        vacant=site.vacant + own.vacant + remote.vacant,
    )
