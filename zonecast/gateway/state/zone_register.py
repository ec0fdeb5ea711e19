"""Gives each zone an id that outlasts its name, its devices and its place in the points list."""

import json
import sqlite3
from collections.abc import Sequence
from itertools import count

import numpy as np
import structlog

from zonecast.bins import Flags, Ints
from zonecast.config.identity import Roster, ZoneListing, former_names, roster_of, under_new_names
from zonecast.config.points import Point
from zonecast.timebase import BINS_PER_DAY

log = structlog.get_logger()


class ZoneRegister:
    """Owns each zone's lasting identity. Ids count from 0, and are never reused."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def count(self) -> int:
        return len(self.ids())

    def ids(self) -> dict[str, int]:
        return dict(self._database.execute("SELECT name, id FROM zones ORDER BY id"))

    def roster(self) -> Roster:
        """Every zone that was ever listed, as it last was."""
        rows = self._database.execute("SELECT name, sources, former_zone FROM zones")
        return {name: ZoneListing(tuple(json.loads(text)), former) for name, text, former in rows}

    def foresee(self, roster: Roster) -> Ints:
        """The ids that `register` would give. It writes nothing."""
        held = self.ids()
        known, new_ids = (
            under_new_names(held, former_names(self.roster(), roster)),
            count(len(held)),
        )
        return np.array([known[z] if z in known else next(new_ids) for z in roster], np.int64)

    def register(self, points: Sequence[Point]) -> Ints:
        """Return the ids of the points list's zones, following any that were renamed."""
        roster, run = roster_of(points), self._database.execute
        with self._database:
            run("BEGIN IMMEDIATE")
            before, held = self.roster(), self.ids()
            ids = dict(zip(roster, self.foresee(roster).tolist(), strict=True))
            # Names are unique, so first each zone that loses its own gets one that nobody has.
            listed = {zone_id: zone for zone, zone_id in ids.items()}
            for old, zone_id in held.items():
                if ids.get(old, zone_id) != zone_id:
                    run("UPDATE zones SET name = ? WHERE id = ?", (f"{old} #{zone_id}", zone_id))
                if listed.get(zone_id, old) != old:
                    log.info("zone_renamed", zone=listed[zone_id], former=old)
            for zone, listing in roster.items():
                if (ids[zone], listing) != (held.get(zone), before.get(zone)):
                    run(
                        "INSERT INTO zones (id, name, sources, former_zone) "
                        "VALUES (?1, ?2, ?3, ?4) "
                        "ON CONFLICT (id) DO UPDATE SET name = ?2, sources = ?3, former_zone = ?4",
                        (ids[zone], zone, json.dumps(listing.sources), listing.former_zone),
                    )
        return np.array(list(ids.values()), np.int64)

    def forgotten_before(self, ids: Ints) -> Ints:
        return self._column("forgotten_before", ids)

    def forget_before(self, zone_id: int, bin_number: int) -> None:
        with self._database:
            self._database.execute(
                "UPDATE zones SET forgotten_before = max(forgotten_before, ?), stale = 1 "
                "WHERE id = ?",
                (bin_number, zone_id),
            )

    def forget_no_future(self, now_bin: int) -> None:
        """A `forget` under a clock that was far ahead must not blank the bins that are to come."""
        with self._database:
            self._database.execute(
                "UPDATE zones SET forgotten_before = ? WHERE forgotten_before > ?",
                (now_bin, now_bin + BINS_PER_DAY),
            )

    def stale(self, ids: Ints) -> Flags:
        """Where the stored bins have changed under what was learned from them."""
        return self._column("stale", ids) > 0

    def set_stale(self, ids: Ints, stale: bool) -> None:
        rows = [(stale, zone_id) for zone_id in ids.tolist()]
        self._database.executemany("UPDATE zones SET stale = ? WHERE id = ?", rows)

    def _column(self, name: str, ids: Ints) -> Ints:
        """0 for a zone that is only foreseen."""
        values = dict(self._database.execute(f"SELECT id, {name} FROM zones"))
        return np.array([values.get(zone_id, 0) for zone_id in ids.tolist()], np.int64)
