"""The order of delivery: withdrawals, then each zone's current values, then the backlog.

Memory holds each zone's newest rows and one page of the backlog. Any other row is only in the
outbox, and comes back with a later page.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from enum import IntEnum
from pathlib import Path

import msgspec

from zonecast.gateway.supervision import supervised
from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.up.outbox import Outbox
from zonecast.gateway.thingsboard.up.outbox_file import OutboxRow, ZoneErasure
from zonecast.inference.publication import Publication, PublicationKind

PAGE_ROWS = 3000
PAGE_ROWS_PER_ZONE = 8
CLOCK_TOLERANCE_S = 60
"""A backlog row from further in the future waits: it would freeze ThingsBoard's latest values."""

FIRST_ADVICE_WAIT_S = 30
"""After a start, the backlog waits this long at most for the advice that is to go before it."""

LONGEST_POSTPONEMENT_S = 3600


class Urgency(IntEnum):
    """How soon a row must reach ThingsBoard. It is never stored."""

    WITHDRAWAL = 0
    CURRENT = 1
    BACKLOG = 2


class SendQueue:
    """Owns the rows that wait in memory and their order, with the outbox behind them."""

    def __init__(self, path: Path, max_bytes: int, now: Callable[[], float]) -> None:
        self.outbox = Outbox(path, max_bytes, self._forget)
        self.waiting: dict[Urgency, dict[str, list[OutboxRow]]] = {
            urgency: {} for urgency in Urgency
        }
        """Each zone's unsent rows, in the order in which the zones are served."""
        self.changed = asyncio.Event()
        self.delivered = 0
        self.withdrawn_at_ms = 0
        """Rows of this time never wait: they end what was sent under a clock that ran ahead."""
        self._now = now
        self._newest: dict[str, OutboxRow] = {}
        self._forecast_ts: dict[str, int] = {}
        self._in_memory: set[OutboxRow] = set()
        """The durable rows in memory: waiting, in flight or postponed."""
        self._postponed: dict[OutboxRow, asyncio.TimerHandle] = {}
        self._postponed_since_delivery = 0
        self._loading: asyncio.Task[None] | None = None
        self._may_have_backlog = True
        self._zones_without_advice: set[str] = set()

    def await_advice(self, zones: Iterable[str]) -> None:
        self._zones_without_advice = set(zones) - self._newest.keys()
        asyncio.get_running_loop().call_later(FIRST_ADVICE_WAIT_S, self._stop_awaiting)

    def submit(self, publications: Iterable[Publication]) -> None:
        added = []
        for publication in publications:
            zone, ts, values = publication.zone, publication.ts, publication.values
            is_advice = publication.kind != PublicationKind.READINGS
            rows = (
                [OutboxRow(zone, ts, is_advice, len(values), wire.members(values))]
                if values
                else []
            )
            if rows and is_advice:
                self._newest[zone] = rows[0]
                self._zones_without_advice.discard(zone)
            if publication.forecast:
                self._forecast_ts[zone] = ts
                body = wire.forecast_member(publication.forecast)
                rows.append(OutboxRow(zone, ts, False, 1, body, durable=False))
            self._make_current(zone, rows, publication.kind == PublicationKind.WITHDRAWAL)
            added += rows
        self._keep_in_memory(added)
        self.outbox.add(added)
        self.changed.set()

    async def flush(self) -> None:
        await self.outbox.flush()

    def recheck_backlog(self) -> None:
        """Rows that were passed over may be deliverable now."""
        self._may_have_backlog = True
        self.changed.set()

    def take(self, urgency: Urgency, zone: str, count: int) -> None:
        """A zone's first rows are on their way."""
        by_zone = self.waiting[urgency]
        del by_zone[zone][:count]
        if not by_zone[zone]:
            del by_zone[zone]

    def restatement(self, rows: Sequence[OutboxRow]) -> OutboxRow | None:
        """The zone's newest advice, if it must follow `rows` so as to be the last to arrive."""
        newest = self._newest.get(rows[0].zone)
        times = [row.ts for row in rows if row.is_advice]
        if newest and times and max(times) != newest.ts and not newest.failures:
            return replace(newest, id=None, durable=False)
        return None

    def acknowledge(self, rows: Sequence[OutboxRow]) -> None:
        self.delivered += sum(row.durable for row in rows)
        self._in_memory.difference_update(rows)
        self.outbox.remove(rows)
        for row in rows:
            row.failures = 0
        if newest := self.restatement(rows):  # it could not go with them
            backlog = self.waiting[Urgency.BACKLOG].setdefault(newest.zone, [])
            backlog[:] = [*(row for row in backlog if row.durable), newest]
        if rows[0].zone:  # the gateway's own rows pass under other limits
            if self._postponed_since_delivery > 2:  # it was the server, and not those rows
                for row in list(self._postponed):
                    self._end_postponement(row)
            self._postponed_since_delivery = 0

    def put_back(self, urgency: Urgency, rows: Sequence[OutboxRow]) -> None:
        """Rows that were not acknowledged go first again, unless newer ones have come since."""
        for row in reversed(rows):
            outdated = row.is_advice and row.ts < self._newest.get(row.zone, row).ts
            is_newest_forecast = row.ts == self._forecast_ts.get(row.zone)
            is_newest = not outdated if row.is_advice else is_newest_forecast
            if row.durable or is_newest:
                by_zone = self.waiting[Urgency.BACKLOG if outdated else urgency]
                by_zone.setdefault(row.zone, []).insert(0, row)
        self.changed.set()

    def postpone(self, row: OutboxRow) -> None:
        """Keep a row that fails again and again out of the others' way, for ever longer."""
        delay = min(2 ** min(row.failures, 20), LONGEST_POSTPONEMENT_S)
        self._postponed[row] = asyncio.get_running_loop().call_later(
            delay, self._end_postponement, row
        )
        self._postponed_since_delivery += 1

    def set_aside(self, row: OutboxRow, reason: str) -> None:
        row.failures += 1
        self._in_memory.discard(row)
        if row.durable or not row.is_advice:  # a restatement's original has been counted
            self.outbox.set_aside(row, reason)

    def split(self, urgency: Urgency, row: OutboxRow) -> None:
        """Put back a row as two with half of its keys each. One key alone cannot be split."""
        values = list(msgspec.json.decode(b"{%b}" % row.body, type=dict[str, msgspec.Raw]).items())
        if len(values) == 1:
            self.set_aside(row, "too_large")
            return
        halves = [
            replace(row, points=len(half), body=wire.members(dict(half)), id=None)
            for half in (values[: len(values) // 2], values[len(values) // 2 :])
        ]
        self._in_memory.discard(row)
        self._keep_in_memory(halves)
        self.outbox.add(halves)
        self.outbox.remove([row])
        self.put_back(urgency, halves)

    def load_backlog_page(self, blocked: Collection[str]) -> None:
        """Fetch more of the backlog, if all that is left of this page is for blocked zones."""
        page = self.waiting[Urgency.BACKLOG]
        if self._loading or self._zones_without_advice or any(zone not in blocked for zone in page):
            return
        if self._may_have_backlog and self.outbox.pending != len(self._in_memory):
            self.unload_backlog_page()
            self._may_have_backlog = False
            self._loading = supervised(self._load(set(blocked)), "outbox.read")

    def unload_backlog_page(self) -> None:
        """Leave the page to the outbox, apart from what only memory knows."""
        self._discard(self.waiting[Urgency.BACKLOG], lambda row: row.durable and not row.failures)

    def has_advice_for(self, zone: str) -> bool:
        return zone in self._newest

    def _make_current(self, zone: str, rows: list[OutboxRow], urgent: bool) -> None:
        withdrawals, current = self.waiting[Urgency.WITHDRAWAL], self.waiting[Urgency.CURRENT]
        replaced = {(row.is_advice, row.durable) for row in rows}
        for by_zone in (withdrawals, current):
            unsent = [row for row in by_zone.get(zone, ()) if row.ts != self.withdrawn_at_ms]
            for old in [row for row in unsent if (row.is_advice, row.durable) in replaced]:
                by_zone[zone].remove(old)
                self._in_memory.discard(old)
                self._may_have_backlog = True
                # Advice that replaces an unsent withdrawal is just as urgent.
                urgent |= by_zone is withdrawals and old.is_advice
        zone_rows = (withdrawals if urgent else current).setdefault(zone, [])
        zone_rows += rows
        zone_rows.sort(key=lambda row: -row.ts)
        for by_zone in (withdrawals, current):
            if by_zone.get(zone) == []:
                del by_zone[zone]

    async def _load(self, blocked: set[str]) -> None:
        limit = max(PAGE_ROWS, PAGE_ROWS_PER_ZONE * len(self._newest))
        until_ms = int((self._now() + CLOCK_TOLERANCE_S) * 1000)
        try:
            rows = await self.outbox.read(
                limit, until_ms, blocked, self._in_memory, self.withdrawn_at_ms
            )
        finally:
            self._loading = None
        self._keep_in_memory(rows)
        for row in rows:
            if row.body:
                self.waiting[Urgency.BACKLOG].setdefault(row.zone, []).append(row)
            else:
                self.set_aside(row, "damaged")
        self._may_have_backlog |= bool(rows)
        self.changed.set()

    def _stop_awaiting(self) -> None:
        self._zones_without_advice.clear()
        self.changed.set()

    def _end_postponement(self, row: OutboxRow) -> None:
        self._postponed.pop(row).cancel()
        if row in self._in_memory:
            self.put_back(Urgency.BACKLOG, [row])

    def _keep_in_memory(self, rows: Iterable[OutboxRow]) -> None:
        self._in_memory.update(row for row in rows if row.durable)

    def _forget(self, erasure: ZoneErasure) -> None:
        def is_erased(row: OutboxRow) -> bool:
            return row.zone == erasure.zone and row.ts < erasure.before_ms

        for by_zone in self.waiting.values():
            self._discard(by_zone, is_erased)
        self._in_memory -= {row for row in self._in_memory if is_erased(row)}
        self._newest = {zone: row for zone, row in self._newest.items() if not is_erased(row)}

    def _discard(
        self, by_zone: dict[str, list[OutboxRow]], unwanted: Callable[[OutboxRow], bool]
    ) -> None:
        for zone, rows in list(by_zone.items()):
            self._in_memory.difference_update(row for row in rows if unwanted(row))
            if kept := [row for row in rows if not unwanted(row)]:
                by_zone[zone] = kept
            else:
                del by_zone[zone]
        self._may_have_backlog = True
