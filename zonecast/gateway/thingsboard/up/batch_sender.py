"""Carries rows from the send queue over one connection, one zone to a message."""

from collections.abc import Callable
from functools import partial

from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.up.in_flight import InFlight
from zonecast.gateway.thingsboard.up.outbox_file import OutboxRow
from zonecast.gateway.thingsboard.up.send_queue import SendQueue, Urgency
from zonecast.gateway.thingsboard.up.zone_connections import ZoneConnections
from zonecast.gateway.thingsboard.wire import MqttReason

BATCH_BYTES = 2**14
BATCH_SHARE = 0.4
"""Of the smallest limit on points, so that a batch fits beside the backlog's reserve."""

FAILURES_BEFORE_POSTPONING = 3
_ENTRY_BYTES = len(wire.batch(None, [(10**13, b"")])[1])


class BatchSender:
    """Packs waiting rows into messages, and decides what each answer means for its rows."""

    def __init__(
        self,
        in_flight: InFlight,
        zones: ZoneConnections,
        queue: SendQueue,
        name_of: Callable[[str], str],
    ) -> None:
        self._in_flight = in_flight
        self._zones = zones
        self._queue = queue
        self._name_of = name_of
        self._has_counted_failure = False

    def send(self, urgency: Urgency) -> bool:
        """Send the rows of one urgency, and say whether less urgent ones may follow."""
        by_zone = self._queue.waiting[urgency]
        is_done = True
        for zone in list(by_zone):
            if zone not in self._zones.ready:
                self._zones.want(zone, first=urgency == Urgency.WITHDRAWAL)
                is_done = is_done and not self._zones.is_connecting(zone)
                continue
            while zone in by_zone and self._send_batch(urgency, by_zone[zone]):
                pass
            if zone and zone in by_zone:  # the gateway's own device has limits of its own
                return False
        return is_done

    def _send_batch(self, urgency: Urgency, waiting: list[OutboxRow]) -> bool:
        """Say whether there was room."""
        zone, budget = waiting[0].zone, self._in_flight.budget
        device = self._name_of(zone) if zone else None
        max_points = budget.max_points(own=not zone)
        max_bytes = budget.max_payload - len(wire.batch(device, [])[1])
        rows = _first_batch(waiting, max_points * BATCH_SHARE, min(max_bytes, BATCH_BYTES))
        if not _fits(rows, max_points, max_bytes):
            self._queue.take(urgency, zone, 1)
            self._queue.split(urgency, rows[0])
            return True
        newest = None if rows[0].failures else self._queue.restatement(rows)
        sent = [*rows, newest] if newest and _fits([*rows, newest], max_points, max_bytes) else rows
        points = sum(row.points for row in sent)
        if not self._in_flight.has_room(points, own=not zone, urgency=urgency):
            return False
        self._queue.take(urgency, zone, len(rows))
        topic, payload = wire.batch(device, [(row.ts, row.body) for row in sent])
        on_answer = partial(self._answered, urgency, rows, sent)
        self._in_flight.send(topic, payload, on_answer, own=not zone, points=points)
        return True

    def _answered(
        self, urgency: Urgency, rows: list[OutboxRow], sent: list[OutboxRow], code: int | None
    ) -> None:
        zone = rows[0].zone
        lone = rows[0] if len(rows) == 1 else None
        # Only a plain broker says NO_SUBSCRIBER. Zones' rows wait there for a listener.
        if code == MqttReason.SUCCESS or (code == MqttReason.NO_SUBSCRIBER and not zone):
            self._zones.succeeded(zone)
            self._queue.acknowledge(sent)
        elif code in (
            MqttReason.PAYLOAD_INVALID,
            MqttReason.TOPIC_INVALID,
            MqttReason.NOT_UNDERSTOOD,
        ):
            if lone and (lone.failures or code != MqttReason.NOT_UNDERSTOOD):
                self._queue.set_aside(lone, "refused")
            else:
                self._count_failure(urgency, rows)
        elif self._has_counted_failure or code == MqttReason.NO_SUBSCRIBER:
            self._queue.put_back(urgency, rows)
            self._pause(zone, code)
        else:  # the first to fail on a connection is the one that may have ended it
            self._has_counted_failure = True
            self._count_failure(urgency, rows)
            self._pause(zone, code)

    def _count_failure(self, urgency: Urgency, rows: list[OutboxRow]) -> None:
        for row in rows:
            row.failures += 1
        if rows[0].failures >= FAILURES_BEFORE_POSTPONING:
            self._queue.postpone(rows[0])
        else:
            self._queue.put_back(urgency, rows)

    def _pause(self, zone: str, code: int | None) -> None:
        if zone in self._zones.ready:
            self._zones.failed(zone, code)


def _first_batch(waiting: list[OutboxRow], max_points: float, max_bytes: int) -> list[OutboxRow]:
    """As many rows as fit, and at least one. A row that has failed travels alone."""
    points = size = 0
    for count, row in enumerate(waiting):
        points += row.points
        size += len(row.body) + _ENTRY_BYTES
        is_over = points > max_points or size > max_bytes
        if count and (is_over or row.failures or waiting[0].failures):
            return waiting[:count]
    return waiting[:]


def _fits(rows: list[OutboxRow], max_points: float, max_bytes: int) -> bool:
    size = sum(len(row.body) + _ENTRY_BYTES for row in rows)
    return size <= max_bytes and sum(row.points for row in rows) <= max_points
