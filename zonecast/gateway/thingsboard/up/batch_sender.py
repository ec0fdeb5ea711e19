"""Carries rows from the lanes over one connection, one zone to a message."""

from collections.abc import Callable
from functools import partial

from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.up.in_flight import InFlight
from zonecast.gateway.thingsboard.up.outbox_file import Row
from zonecast.gateway.thingsboard.up.send_queue import SendQueue, Urgency
from zonecast.gateway.thingsboard.up.zone_connections import ZoneConnections
from zonecast.gateway.thingsboard.wire import Reason

BATCH_BYTES = 2**14
BATCH_SHARE = 0.4
"""Of the smallest limit on points, so that a batch fits beside the backlog's reserve."""

FAILURES_BEFORE_REST = 3
_ENTRY_BYTES = len(wire.batch(None, [(10**13, b"")])[1])


class BatchSender:
    def __init__(
        self,
        channel: InFlight,
        roster: ZoneConnections,
        lanes: SendQueue,
        name_of: Callable[[str], str],
    ) -> None:
        self._channel, self._roster, self._lanes, self._name_of = channel, roster, lanes, name_of
        self._blamed = False

    def send(self, urgency: Urgency) -> bool:
        """Send a lane's rows, and say whether less urgent ones may follow."""
        lanes, is_done = self._lanes.waiting[urgency], True
        for zone in list(lanes):
            if zone not in self._roster.ready:
                self._roster.want(zone, first=urgency == Urgency.WITHDRAWAL)
                is_done = is_done and not self._roster.is_coming(zone)
                continue
            while zone in lanes and self._send_batch(urgency, lanes[zone]):
                pass
            if zone and zone in lanes:  # the gateway's own device has limits of its own
                return False
        return is_done

    def _send_batch(self, urgency: Urgency, lane: list[Row]) -> bool:
        """Say whether there was room."""
        zone, budget = lane[0].zone, self._channel.budget
        device = self._name_of(zone) if zone else None
        max_points = budget.max_points(own=not zone)
        max_bytes = budget.max_payload - len(wire.batch(device, [])[1])
        rows = _leading(lane, max_points * BATCH_SHARE, min(max_bytes, BATCH_BYTES))
        if not _fits(rows, max_points, max_bytes):
            self._lanes.take(urgency, zone, 1)
            self._lanes.split(urgency, rows[0])
            return True
        newest = None if rows[0].failures else self._lanes.restatement(rows)
        sent = [*rows, newest] if newest and _fits([*rows, newest], max_points, max_bytes) else rows
        points = sum(row.points for row in sent)
        if not self._channel.has_room(points, own=not zone, urgency=urgency):
            return False
        self._lanes.take(urgency, zone, len(rows))
        topic, payload = wire.batch(device, [(row.ts, row.body) for row in sent])
        on_answer = partial(self._answered, urgency, rows, sent)
        self._channel.send(topic, payload, on_answer, own=not zone, points=points)
        return True

    def _answered(
        self, urgency: Urgency, rows: list[Row], sent: list[Row], code: int | None
    ) -> None:
        zone, lone = rows[0].zone, rows[0] if len(rows) == 1 else None
        # Only a plain broker says NO_SUBSCRIBER. Zones' rows wait there for a listener.
        if code == Reason.SUCCESS or (code == Reason.NO_SUBSCRIBER and not zone):
            self._roster.succeeded(zone)
            self._lanes.acknowledge(sent)
        elif code in (Reason.PAYLOAD_INVALID, Reason.TOPIC_INVALID, Reason.NOT_UNDERSTOOD):
            if lone and (lone.failures or code != Reason.NOT_UNDERSTOOD):
                self._lanes.set_aside(lone, "refused")
            else:
                self._blame(urgency, rows)
        elif self._blamed or code == Reason.NO_SUBSCRIBER:
            self._lanes.put_back(urgency, rows)
            self._pause(zone, code)
        else:  # the first to fail on a connection is the one that may have ended it
            self._blamed = True
            self._blame(urgency, rows)
            self._pause(zone, code)

    def _blame(self, urgency: Urgency, rows: list[Row]) -> None:
        for row in rows:
            row.failures += 1
        if rows[0].failures >= FAILURES_BEFORE_REST:
            self._lanes.rest(rows[0])
        else:
            self._lanes.put_back(urgency, rows)

    def _pause(self, zone: str, code: int | None) -> None:
        if zone in self._roster.ready:
            self._roster.failed(zone, code)


def _leading(lane: list[Row], max_points: float, max_bytes: int) -> list[Row]:
    """As many rows as fit, and at least one. A row that has failed travels alone."""
    points = size = 0
    for count, row in enumerate(lane):
        points += row.points
        size += len(row.body) + _ENTRY_BYTES
        if count and (points > max_points or size > max_bytes or row.failures or lane[0].failures):
            return lane[:count]
    return lane[:]


def _fits(rows: list[Row], max_points: float, max_bytes: int) -> bool:
    size = sum(len(row.body) + _ENTRY_BYTES for row in rows)
    return size <= max_bytes and sum(row.points for row in rows) <= max_points
