"""Publishes on one connection, as far as the budget and the messages in flight allow."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from zonecast.gateway.links.connection import MqttConnection
from zonecast.gateway.thingsboard.up.limits import Charges, SendBudget
from zonecast.gateway.thingsboard.up.send_queue import Urgency
from zonecast.gateway.thingsboard.wire import MqttReason

TELEMETRY_TIMEOUT_S = 30.0
"""Silence for this long means a dead link."""

REQUEST_TIMEOUT_S = 10.0
"""Older servers refuse a request by silence, so only the request has failed."""

_MAX_IGNORED_REQUESTS = 2000
"""The client library remembers each of them until the connection ends."""

_RESERVE = {Urgency.WITHDRAWAL: 0.0, Urgency.CURRENT: 0.1, Urgency.BACKLOG: 0.5}
"""The share of each rate limit that is left for what is more urgent."""

# A withdrawal waits behind the bytes in flight, so they are kept to what the link carries quickly.
_LOWEST_BYTE_LIMIT, _HIGHEST_BYTE_LIMIT = 2**15, 2**18
_QUEUEING_S = 0.03

OnAnswer = Callable[[int | None], None]
"""Takes the PUBACK's reason code, or None if there was none."""


@dataclass(slots=True, eq=False)
class _Sent:
    points: int
    size: int
    charges: Charges
    sent_at: float
    on_answer: OnAnswer


class InFlight:
    """Owns one connection's unanswered messages, and says when there is room for another.

    Telemetry has points, and any other message is a request, with none.
    """

    def __init__(
        self, connection: MqttConnection, budget: SendBudget, wake: Callable[[], None]
    ) -> None:
        self.budget = budget
        self.next_try = math.inf
        """When a message that found no room will find it, by the loop's clock."""
        self._connection = connection
        self.wake = wake
        self._clock = asyncio.get_running_loop().time
        self._telemetry: dict[_Sent, None] = {}
        self._requests: dict[_Sent, None] = {}
        self._answers: deque[tuple[_Sent, int | None]] = deque()
        self._bytes_in_flight = 0
        self._byte_limit = _LOWEST_BYTE_LIMIT
        self._quickest_s = math.inf
        self._ignored_requests = 0
        self._heard_at = self._slowed_at = -math.inf
        self._delivered_telemetry = self._pace_is_settled = False

    @property
    def is_open(self) -> bool:
        return self._connection.is_open

    @property
    def deadline(self) -> float:
        """When `settle` and sending are next due, if nothing is heard before."""
        return min(
            self.next_try,
            _expiry(self._telemetry, TELEMETRY_TIMEOUT_S),
            _expiry(self._requests, REQUEST_TIMEOUT_S),
        )

    def has_room(self, points: int, *, own: bool, urgency: Urgency = Urgency.CURRENT) -> bool:
        most = self.budget.max_in_flight
        if urgency == Urgency.WITHDRAWAL:
            full = len(self._telemetry) + len(self._requests) >= max(most, 1)
        elif points:
            full = len(self._telemetry) > most * 0.5 or self._bytes_in_flight >= self._byte_limit
        else:
            full = len(self._requests) > most * 0.4
        if full:
            return False
        now, reserve = self._clock(), _RESERVE[urgency]
        charges = self.budget.charges(points, own=own, paced=urgency != Urgency.WITHDRAWAL)
        delay = max((bucket.delay(amount, reserve, now) for bucket, amount in charges), default=0)
        if delay:
            self.next_try = min(self.next_try, now + max(delay, 0.005))
        return not delay

    def send(
        self, topic: str, payload: bytes, on_answer: OnAnswer, *, own: bool, points: int = 0
    ) -> None:
        now = self._clock()
        charges = self.budget.charges(points, own=own, paced=True)
        for bucket, amount in charges:
            bucket.take(amount, now)
        message = _Sent(points, len(payload) if points else 0, charges, now, on_answer)
        self._unanswered_like(message)[message] = None
        self._bytes_in_flight += message.size
        answer = self._connection.publish(topic, payload)
        answer.add_done_callback(lambda _: self._heard(message, answer.result()))

    def settle(self) -> None:
        """Pass on the answers that have come, and give up on those that are overdue."""
        self.next_try = math.inf
        while self._answers:
            self._complete(*self._answers.popleft())
        now = self._clock()
        while _expiry(self._requests, REQUEST_TIMEOUT_S) <= now:
            self._give_up(next(iter(self._requests)))
        overdue = _expiry(self._telemetry, TELEMETRY_TIMEOUT_S) <= now
        if overdue or self._ignored_requests > _MAX_IGNORED_REQUESTS:
            self._pace_is_settled = True  # silence says nothing about the pace
            self._connection.close("ThingsBoard has stopped acknowledging")

    def finish(self, *, rate_notice: bool) -> None:
        """The connection has ended: learn from how it did, and fail all that is in flight."""
        self.settle()
        messages = sorted([*self._telemetry, *self._requests], key=lambda message: message.sent_at)
        code = self._connection.end_code
        # ThingsBoard's decoder calls a packet that is too large malformed.
        if self._telemetry and code in (MqttReason.PACKET_TOO_LARGE, MqttReason.MALFORMED_PACKET):
            self.budget.refuse_size(max(message.size for message in messages))
        elif messages:
            refused = rate_notice or code in (MqttReason.SHUTTING_DOWN, MqttReason.QUOTA_EXCEEDED)
            self._slow_down(messages[0], 4 if refused or not self._delivered_telemetry else 2)
        for message in messages:
            self._complete(message, None)

    def _give_up(self, request: _Sent) -> None:
        self._ignored_requests += 1
        if self._slowed_at < request.sent_at <= self._heard_at:  # ignored by a server that is there
            self._slowed_at = self._clock()
            self.budget.slow_down(0, 4)
        self._complete(request, None)

    def _heard(self, message: _Sent, code: int | None) -> None:
        if code is not None:
            self._heard_at = self._clock()
            self._answers.append((message, code))
        self.wake()

    def _complete(self, message: _Sent, code: int | None) -> None:
        if message not in self._unanswered_like(message):  # it was given up on before
            return
        del self._unanswered_like(message)[message]
        now = self._clock()
        self._bytes_in_flight -= message.size
        for bucket, amount in message.charges:
            bucket.answered(amount, now)
        if code == MqttReason.SUCCESS:
            self._delivered_telemetry |= bool(message.points)
            self.budget.speed_up(message.points)
            self._adjust_byte_limit(message.size, now - message.sent_at)
        elif code == MqttReason.QUOTA_EXCEEDED and message.points:
            self._slow_down(message, 4)
        message.on_answer(code)

    def _slow_down(self, message: _Sent, factor: float) -> None:
        """Once for a connection: the messages behind a refused one fail with it."""
        if not self._pace_is_settled:
            self._pace_is_settled = True
            self.budget.slow_down(message.points, factor)

    def _adjust_byte_limit(self, size: int, took_s: float) -> None:
        self._quickest_s = min(self._quickest_s, took_s)
        change = size if took_s < self._quickest_s + _QUEUEING_S else -size // 2
        self._byte_limit = min(
            max(self._byte_limit + change, _LOWEST_BYTE_LIMIT), _HIGHEST_BYTE_LIMIT
        )

    def _unanswered_like(self, message: _Sent) -> dict[_Sent, None]:
        return self._telemetry if message.points else self._requests


def _expiry(messages: dict[_Sent, None], timeout_s: float) -> float:
    return next(iter(messages)).sent_at + timeout_s if messages else math.inf
