"""What must be known of the zones after any restart, in a small file that outlasts a full disk."""

from itertools import chain
from pathlib import Path

import msgspec
import structlog

from zonecast.config.identity import Roster, former_names, under_new_names
from zonecast.files import ReservedFile
from zonecast.inference.declarations import EndedPeriods
from zonecast.timebase import BIN_MS

LEDGER_FILE = "zones.json"
_FOR_EVER_MS = 2**62

log = structlog.get_logger()


class NameInUse(msgspec.Struct):
    """A name, and the time in which one zone published under it."""

    name: str
    from_ms: int = 0
    until_ms: int = _FOR_EVER_MS
    """When another zone took the name."""


class Departure(msgspec.Struct, eq=False):
    """A name that is out of use, and where its advice has yet to be withdrawn."""

    site: str
    zone: str
    discovery_prefix: str | None
    values: dict[str, float | str]
    """The reason, and the setpoints to restore."""
    in_thingsboard: bool
    on_local_broker: bool = True


class ZoneLedger(msgspec.Struct):
    """The names that the daemon has published under, and the vacancies that people have ended."""

    site: str
    roster: Roster
    discovery_prefix: str | None = None
    """Where the zones are announced to Home Assistant, if they are."""
    names: dict[str, list[NameInUse]] = {}
    """Of zones that have had another name, or whose name another has had."""
    left: Roster = {}
    """Zones that were taken out of the points list, and may come back."""
    departures: list[Departure] = []
    ended_periods: dict[str, EndedPeriods] = {}

    def names_of(self, zone: str) -> list[NameInUse]:
        return self.names.get(zone) or [NameInUse(zone)]

    def follow(self, roster: Roster, now_ms: int) -> dict[str, str]:
        """Take up a points list, and return each zone's former name."""
        known = self.left | self.roster
        former = former_names(known, roster)
        left = {zone: zone for zone in known.keys() - former.values() - roster.keys()}
        named_anew = {zone for zone in roster if former.get(zone) != zone}
        history = {zone: self.names_of(zone) for zone in known}
        handed_over = set()
        for use in chain.from_iterable(history.values()):
            if use.name in named_anew:
                use.until_ms = min(use.until_ms, now_ms)
                handed_over.add(use.name)
        names = under_new_names(history, left | former)
        for zone in named_anew:
            # Readings are dated by their bin, which began before the name changed hands.
            from_ms = now_ms - 2 * BIN_MS if zone in handed_over else 0
            names.setdefault(zone, []).append(NameInUse(zone, from_ms))
        self.names = {zone: uses for zone, uses in names.items() if uses != [NameInUse(zone)]}
        self.roster, self.left = roster, under_new_names(known, left)
        self.ended_periods = under_new_names(self.ended_periods, left | former)
        return former


def read_ledger(state_dir: Path) -> tuple[ZoneLedger | None, bool]:
    """Return it, if there is one, and whether it may lack a vacancy that was ended."""
    file = ReservedFile(state_dir / LEDGER_FILE)
    try:
        return file.read(ZoneLedger), file.is_behind()
    except (OSError, ValueError) as error:
        log.error("zone_ledger_not_read", path=str(file.path), cause=str(error))
        return None, True
