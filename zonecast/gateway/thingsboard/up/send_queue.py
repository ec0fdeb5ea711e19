"""The order of delivery: withdrawals, then each zone's current values, then the backlog.

Memory holds each zone's newest rows and one page of the backlog. Any other row is only in the
spool, and comes back with a later page.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from enum import IntEnum
from pathlib import Path

import msgspec

from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.up.outbox import Outbox
from zonecast.gateway.thingsboard.up.outbox_file import Erasure, Row
from zonecast.inference.publication import Publication, PublicationKind

PAGE_ROWS = 3000
PAGE_ROWS_PER_ZONE = 8
CLOCK_TOLERANCE_S = 60
"""A backlog row from further in the future waits: it would freeze ThingsBoard's latest values."""

FIRST_ADVICE_WAIT_S = 30
"""After a start, the backlog waits this long at most for the advice that is to go before it."""

LONGEST_REST_S = 3600


class Urgency(IntEnum):
    WITHDRAWAL = 0
    CURRENT = 1
    BACKLOG = 2


class SendQueue:
    def __init__(self, path: Path, max_bytes: int, now: Callable[[], float]) -> None:
        self.spool = Outbox(path, max_bytes, self._forget)
        self.waiting: dict[Urgency, dict[str, list[Row]]] = {urgency: {} for urgency in Urgency}
        """Each zone's unsent rows, in the order in which the zones are served."""
        self.changed = asyncio.Event()
        self.delivered = 0
        self._now = now
        self._newest: dict[str, Row] = {}
        self._forecast_ts: dict[str, int] = {}
        self._held: set[Row] = set()
        """The durable rows in memory: waiting, in flight or resting."""
        self._resting: dict[Row, asyncio.TimerHandle] = {}
        self._rests_since_delivery = 0
        self._loading: asyncio.Task[None] | None = None
        self._look_for_backlog = True
        self._awaited: set[str] = set()

    def await_advice(self, zones: Iterable[str]) -> None:
        self._awaited = set(zones) - self._newest.keys()
        asyncio.get_running_loop().call_later(FIRST_ADVICE_WAIT_S, self._stop_awaiting)

    def submit(self, publications: Iterable[Publication]) -> None:
        added = []
        for publication in publications:
            zone, ts, values = publication.zone, publication.ts, publication.values
            is_advice = publication.kind != PublicationKind.READINGS
            rows = [Row(zone, ts, is_advice, len(values), wire.members(values))] if values else []
            if rows and is_advice:
                self._newest[zone] = rows[0]
                self._awaited.discard(zone)
            if publication.forecast:
                self._forecast_ts[zone] = ts
                body = wire.forecast_member(publication.forecast)
                rows.append(Row(zone, ts, False, 1, body, durable=False))
            self._make_current(zone, rows, publication.kind == PublicationKind.WITHDRAWAL)
            added += rows
        self._hold(added)
        self.spool.add(added)
        self.changed.set()

    def look_again(self) -> None:
        """Rows that were passed over may be deliverable now."""
        self._look_for_backlog = True
        self.changed.set()

    def take(self, urgency: Urgency, zone: str, count: int) -> None:
        """A lane's first rows are on their way."""
        lanes = self.waiting[urgency]
        del lanes[zone][:count]
        if not lanes[zone]:
            del lanes[zone]

    def restatement(self, rows: Sequence[Row]) -> Row | None:
        """The zone's newest advice, if it must follow `rows` so as to be the last to arrive."""
        newest = self._newest.get(rows[0].zone)
        times = [row.ts for row in rows if row.is_advice]
        if newest and times and max(times) < newest.ts and not newest.failures:
            return replace(newest, id=None, durable=False)
        return None

    def acknowledge(self, rows: Sequence[Row]) -> None:
        self.delivered += sum(row.durable for row in rows)
        self._held.difference_update(rows)
        self.spool.remove(rows)
        for row in rows:
            row.failures = 0
        if newest := self.restatement(rows):  # it could not go with them
            lane = self.waiting[Urgency.BACKLOG].setdefault(newest.zone, [])
            lane[:] = [*(row for row in lane if row.durable), newest]
        if rows[0].zone:  # the gateway's own rows pass under other limits
            if self._rests_since_delivery > 2:  # it was the server, and not those rows
                for row in list(self._resting):
                    self._end_rest(row)
            self._rests_since_delivery = 0

    def put_back(self, urgency: Urgency, rows: Sequence[Row]) -> None:
        """Rows that were not acknowledged go first again, unless newer ones have come since."""
        for row in reversed(rows):
            outdated = row.is_advice and row.ts < self._newest.get(row.zone, row).ts
            is_newest = not outdated if row.is_advice else row.ts == self._forecast_ts.get(row.zone)
            if row.durable or is_newest:
                lanes = self.waiting[Urgency.BACKLOG if outdated else urgency]
                lanes.setdefault(row.zone, []).insert(0, row)
        self.changed.set()

    def rest(self, row: Row) -> None:
        """Keep a row that fails again and again out of the others' way, for ever longer."""
        delay = min(2 ** min(row.failures, 20), LONGEST_REST_S)
        self._resting[row] = asyncio.get_running_loop().call_later(delay, self._end_rest, row)
        self._rests_since_delivery += 1

    def set_aside(self, row: Row, reason: str) -> None:
        row.failures += 1
        self._held.discard(row)
        if row.durable or not row.is_advice:  # a restatement's original has been counted
            self.spool.set_aside(row, reason)

    def split(self, urgency: Urgency, row: Row) -> None:
        """Put back a row as two with half of its keys each. One key alone cannot be split."""
        values = list(msgspec.json.decode(b"{%b}" % row.body, type=dict[str, msgspec.Raw]).items())
        if len(values) == 1:
            self.set_aside(row, "too_large")
            return
        halves = [
            replace(row, points=len(half), body=wire.members(dict(half)), id=None)
            for half in (values[: len(values) // 2], values[len(values) // 2 :])
        ]
        self._held.discard(row)
        self._hold(halves)
        self.spool.add(halves)
        self.spool.remove([row])
        self.put_back(urgency, halves)

    def turn_page(self, blocked: Collection[str]) -> None:
        """Fetch more of the backlog, if all that is left of this page is for blocked zones."""
        page = self.waiting[Urgency.BACKLOG]
        if self._loading or self._awaited or any(zone not in blocked for zone in page):
            return
        if self._look_for_backlog and self.spool.pending != len(self._held):
            self.close_page()
            self._look_for_backlog = False
            self._loading = asyncio.create_task(self._load(set(blocked)), name="outbox.read")

    def close_page(self) -> None:
        """Leave the page to the spool, apart from what only memory knows."""
        self._discard(self.waiting[Urgency.BACKLOG], lambda row: row.durable and not row.failures)

    def drop_zones_except(self, zones: Collection[str]) -> None:
        self._newest = {zone: row for zone, row in self._newest.items() if zone in zones}

    def _make_current(self, zone: str, rows: list[Row], urgent: bool) -> None:
        withdrawals, current = self.waiting[Urgency.WITHDRAWAL], self.waiting[Urgency.CURRENT]
        replaced = {(row.is_advice, row.durable) for row in rows}
        for lanes in (withdrawals, current):
            for old in [r for r in lanes.get(zone, ()) if (r.is_advice, r.durable) in replaced]:
                lanes[zone].remove(old)
                self._held.discard(old)
                self._look_for_backlog = True
                # Advice that replaces an unsent withdrawal is just as urgent.
                urgent |= lanes is withdrawals and old.is_advice
        lane = (withdrawals if urgent else current).setdefault(zone, [])
        lane += rows
        lane.sort(key=lambda row: -row.ts)
        for lanes in (withdrawals, current):
            if lanes.get(zone) == []:
                del lanes[zone]

    async def _load(self, blocked: set[str]) -> None:
        limit = max(PAGE_ROWS, PAGE_ROWS_PER_ZONE * len(self._newest))
        until_ms = int((self._now() + CLOCK_TOLERANCE_S) * 1000)
        try:
            rows = await self.spool.read(limit, until_ms, blocked, self._held)
        finally:
            self._loading = None
        self._hold(rows)
        for row in rows:
            if row.body:
                self.waiting[Urgency.BACKLOG].setdefault(row.zone, []).append(row)
            else:
                self.set_aside(row, "damaged")
        self._look_for_backlog |= bool(rows)
        self.changed.set()

    def _stop_awaiting(self) -> None:
        self._awaited.clear()
        self.changed.set()

    def _end_rest(self, row: Row) -> None:
        self._resting.pop(row).cancel()
        if row in self._held:
            self.put_back(Urgency.BACKLOG, [row])

    def _hold(self, rows: Iterable[Row]) -> None:
        self._held.update(row for row in rows if row.durable)

    def _forget(self, erasure: Erasure) -> None:
        def is_erased(row: Row) -> bool:
            return row.zone == erasure.zone and row.ts < erasure.before_ms

        for lanes in self.waiting.values():
            self._discard(lanes, is_erased)
        self._held -= {row for row in self._held if is_erased(row)}
        self._newest = {zone: row for zone, row in self._newest.items() if not is_erased(row)}

    def _discard(self, lanes: dict[str, list[Row]], unwanted: Callable[[Row], bool]) -> None:
        for zone, rows in list(lanes.items()):
            self._held.difference_update(row for row in rows if unwanted(row))
            if kept := [row for row in rows if not unwanted(row)]:
                lanes[zone] = kept
            else:
                del lanes[zone]
        self._look_for_backlog = True
