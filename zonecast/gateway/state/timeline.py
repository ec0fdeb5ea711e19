"""What the stored bins say about the time, and where those from a wrong time are kept."""

import sqlite3
from dataclasses import dataclass

import numpy as np

from zonecast.gateway.state.codec import checksum_of, pack_array, unpack_array
from zonecast.gateway.state.damage.records import is_sound
from zonecast.timebase import BIN_S, BINS_PER_DAY, BINS_PER_HOUR

EXPIRED_PER_TICK = 8
"""Old bins go slowly, so that a shorter retention never holds up a tick."""
SHORTEST_LEAP = 2 * BINS_PER_HOUR
"""A clock that is less far behind the later bins is waited for."""
SHORTEST_LEAP_AT_START = 12 * BINS_PER_HOUR
"""A host with no battery often boots some hours behind, and may then land in a real outage."""
LITTLE_DATA = 3 * BINS_PER_DAY
LEAPS_KEPT = 2
"""How many snapshots stay because a leap follows them."""
LEAP_KEPT_FOR = 35 * BINS_PER_DAY
"""Such a snapshot goes once this many bins have followed it."""
IMPORT_RECEIPT = "imported"
"""The first word of each fact that names a history which has been learned."""
_END_OF_TIME = 2**62


@dataclass(frozen=True, slots=True)
class StepBack:
    """A wall clock that has landed before the time that the site had reached."""

    reached: float
    landed: float
    at_start: bool
    """No time has been believed since the daemon started."""
    has_held: bool


class Timeline:
    """Owns which bins and snapshots stay. It goes by the data held, and never by the clock."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def end_bin(self) -> int:
        """The bin after the newest."""
        return self._number("SELECT max(number) + 1 FROM bins") or 0

    def bears_out(self, step: StepBack) -> bool:
        """Whether the later time was the error: the clock lands between the data and a leap."""
        landed = int(step.landed // BIN_S)
        edge = last_bin_before_leap(landed)
        later = self._count(edge, _END_OF_TIME)
        first_later = self._number("SELECT min(number) FROM bins WHERE number > ?", edge)
        leap = min(first_later or _END_OF_TIME, int(step.reached // BIN_S)) - landed
        if leap < (SHORTEST_LEAP_AT_START if step.at_start else SHORTEST_LEAP):
            return False
        last_earlier = self._number("SELECT max(number) FROM bins WHERE number <= ?", edge)
        if last_earlier is None:
            return step.has_held and later < LITTLE_DATA
        # The later bins took real time to record, which must have passed since the earlier ones.
        time_off = landed - last_earlier - later
        return -LITTLE_DATA <= time_off <= max(BINS_PER_DAY, leap // 10)

    def set_aside_after(self, now_bin: int) -> int:
        """Move the bins from a time that was wrong out of the way, and return their number."""
        edge, run = last_bin_before_leap(now_bin), self._database.execute
        with self._database:
            run("INSERT INTO misdated_bins SELECT ?, * FROM bins WHERE number > ?", (now_bin, edge))
            # What these learned from the right time is in the snapshot before the leap.
            run("DELETE FROM snapshots WHERE bin > ?", (edge,))
            # An import may have been learned only into those, so it must be possible again.
            run("DELETE FROM facts WHERE key GLOB ?", (f"{IMPORT_RECEIPT} *",))
            return run("DELETE FROM bins WHERE number > ?", (edge,)).rowcount

    def bring_back(self, now_bin: int) -> int:
        """Undo a `set_aside_after` whose bins the clock has now leapt over: they were right."""
        query = (
            "SELECT set_aside_at FROM misdated_bins GROUP BY set_aside_at "
            "HAVING min(number) >= ? AND max(number) < ? ORDER BY min(number) LIMIT 1"
        )
        run, count = self._database.execute, 0
        while batch := run(query, (self.end_bin(), now_bin)).fetchone():
            with self._database:
                rows = "FROM misdated_bins WHERE set_aside_at = ?"
                run(f"INSERT OR IGNORE INTO bins SELECT number, columns, checksum {rows}", batch)
                count += run(f"DELETE {rows}", batch).rowcount
        return count

    def erase_misdated(self, zone_id: int) -> None:
        """Their true dates are not known, so all of a zone's go."""
        run = self._database.execute
        with self._database:
            for (row,) in run("SELECT rowid FROM misdated_bins").fetchall():
                query = "SELECT number, columns, checksum FROM misdated_bins WHERE rowid = ?"
                number, blob, _ = stored = run(query, (row,)).fetchone()
                if not is_sound("bins", stored):
                    run("DELETE FROM misdated_bins WHERE rowid = ?", (row,))
                    continue
                columns = unpack_array(blob).copy()
                columns[:, zone_id : zone_id + 1] = np.nan
                blob = pack_array(columns)
                query = "UPDATE misdated_bins SET columns = ?, checksum = ? WHERE rowid = ?"
                run(query, (blob, checksum_of("bins", number, blob), row))

    def expire(self, bins_kept: int) -> None:
        """Delete the oldest bins beyond this number, and misdated ones from before them."""
        excess = (self._number("SELECT count(*) FROM bins") or 0) - bins_kept
        if excess <= 0:
            return
        with self._database as database:
            oldest = "SELECT number FROM bins ORDER BY number LIMIT ?"
            query = f"DELETE FROM bins WHERE number IN ({oldest})"
            database.execute(query, (min(excess, EXPIRED_PER_TICK),))
            database.execute(
                "DELETE FROM misdated_bins WHERE set_aside_at < (SELECT min(number) FROM bins)"
            )

    def superseded_snapshots(self, new_bin: int) -> list[int]:
        """Those that a new one replaces."""
        kept = self.snapshots_before_leaps(new_bin)
        return [number for number in [*self._snapshots(new_bin), new_bin] if number not in kept]

    def snapshots_before_leaps(self, new_bin: int) -> list[int]:
        """Those that stay beside a new one, in case the clock was wrong. Oldest first."""
        earlier = self._snapshots(new_bin)
        leaps = {
            number: following - number - self._count(number, following)
            for number, following in zip(earlier, [*earlier[1:], new_bin], strict=False)
            if self._count(number, new_bin) < LEAP_KEPT_FOR
        }
        longest = sorted(leaps, key=leaps.__getitem__)[-LEAPS_KEPT:]
        return sorted(number for number in longest if leaps[number] >= SHORTEST_LEAP)

    def _snapshots(self, end_bin: int) -> list[int]:
        query = "SELECT DISTINCT bin FROM snapshots WHERE bin < ? ORDER BY bin"
        return [number for (number,) in self._database.execute(query, (end_bin,))]

    def _count(self, after_bin: int, last_bin: int) -> int:
        query = "SELECT count(*) FROM bins WHERE number > ? AND number <= ?"
        return self._number(query, after_bin, last_bin) or 0

    def _number(self, query: str, *parameters: int) -> int | None:
        found: int | None = self._database.execute(query, parameters).fetchone()[0]
        return found


def last_bin_before_leap(landed_bin: int) -> int:
    """The clock may already have been a little fast before it leapt."""
    return landed_bin + BINS_PER_HOUR
