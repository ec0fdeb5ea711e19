"""Gives each zone an id that outlasts its name, its devices and its place in the points list."""

import json
import sqlite3
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import structlog

from zonecast.bins import Flags, Ints
from zonecast.config.points import Point, devices_by_zone, renames, zones_of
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

    def register(self, points: Sequence[Point]) -> Ints:
        """Return the ids of the points list's zones, following any that were renamed."""
        zones, sources, run = zones_of(points), devices_by_zone(points), self._database.execute
        with self._database:
            run("BEGIN IMMEDIATE")
            before = {
                name: json.loads(text) for name, text in run("SELECT name, sources FROM zones")
            }
            for new, old in _renamed(
                before, {z: sources[z] for z in zones}, renames(points)
            ).items():
                run("UPDATE zones SET name = ? WHERE name = ?", (new, old))
                log.info("zone_renamed", zone=new, former=old)
            ids = self.ids()
            for zone in zones:
                if (listed := sorted(sources[zone])) != before.get(zone):
                    run(
                        "INSERT INTO zones (id, name, sources) VALUES (?1, ?2, ?3) "
                        "ON CONFLICT (id) DO UPDATE SET sources = ?3",
                        (ids.setdefault(zone, len(ids)), zone, json.dumps(listed)),
                    )
        return np.array([ids[zone] for zone in zones], np.int64)

    def forgotten_before(self, ids: Ints) -> Ints:
        return self._column("forgotten_before")[ids]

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
        return self._column("stale")[ids] > 0

    def set_stale(self, ids: Ints, stale: bool) -> None:
        rows = [(stale, zone_id) for zone_id in ids.tolist()]
        self._database.executemany("UPDATE zones SET stale = ? WHERE id = ?", rows)

    def _column(self, name: str) -> Ints:
        rows = self._database.execute(f"SELECT {name} FROM zones ORDER BY id")
        return np.array([value for (value,) in rows], np.int64)


def _renamed(
    before: Mapping[str, Sequence[str]], now: Mapping[str, set[str]], stated: Mapping[str, str]
) -> dict[str, str]:
    """Pair each new name with a vanished one: as stated, or the one with most of its devices."""
    vanished = {name for name in before if name not in now}
    owners = {source: name for name in sorted(vanished) for source in before[name]}
    pairs = {}
    for name in sorted((name for name in now if name not in before), key=lambda n: n not in stated):
        shared = Counter(owners[source] for source in now[name] if source in owners)
        likely = (old for old, count in shared.items() if 2 * count > len(now[name]))
        if (old := stated.get(name) or next(likely, None)) in vanished:
            vanished.remove(old)
            pairs[name] = old
    return pairs
