"""Publishes on one connection, as far as the budget and the messages in flight allow."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from zonecast.gateway.links.connection import Connection
from zonecast.gateway.thingsboard.up.limits import Budget, Charges
from zonecast.gateway.thingsboard.up.send_queue import Urgency
from zonecast.gateway.thingsboard.wire import Reason

TELEMETRY_TIMEOUT_S = 30.0
"""Silence for this long means a dead link."""

REQUEST_TIMEOUT_S = 10.0
"""Older servers refuse a request by silence, so only the request has failed."""

_MAX_IGNORED_REQUESTS = 2000
"""The client library remembers each of them until the connection ends."""

_RESERVE = {Urgency.WITHDRAWAL: 0.0, Urgency.CURRENT: 0.1, Urgency.BACKLOG: 0.5}
"""The share of each rate limit that is left for what is more urgent."""

# A withdrawal waits behind the bytes in flight, so they are kept to what the link carries quickly.
_LEAST_WINDOW, _LARGEST_WINDOW = 2**15, 2**18
_QUEUEING_S = 0.03

OnAnswer = Callable[[int | None], None]
"""Takes the PUBACK's reason code, or None if there was none."""


@dataclass(slots=True, eq=False)
class _Flight:
    points: int
    size: int
    charges: Charges
    sent_at: float
    on_answer: OnAnswer


class InFlight:
    """Telemetry has points, and any other message is a request, with none."""

    def __init__(self, connection: Connection, budget: Budget, wake: Callable[[], None]) -> None:
        self.budget = budget
        self.next_try = math.inf
        """When a message that found no room will find it, by the loop's clock."""
        self._connection = connection
        self.wake = wake
        self._clock = asyncio.get_running_loop().time
        self._telemetry: dict[_Flight, None] = {}
        self._requests: dict[_Flight, None] = {}
        self._answers: deque[tuple[_Flight, int | None]] = deque()
        self._bytes_in_flight = 0
        self._window = _LEAST_WINDOW
        self._quickest_s = math.inf
        self._ignored_requests = 0
        self._heard_at = self._slowed_at = -math.inf
        self._progress = self._judged = False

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
        most = self.budget.limits.max_inflight_messages
        if urgency == Urgency.WITHDRAWAL:
            full = len(self._telemetry) + len(self._requests) >= max(most, 1)
        elif points:
            full = len(self._telemetry) > most * 0.5 or self._bytes_in_flight >= self._window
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
        flight = _Flight(points, len(payload) if points else 0, charges, now, on_answer)
        self._flights(flight)[flight] = None
        self._bytes_in_flight += flight.size
        answer = self._connection.publish(topic, payload)
        answer.add_done_callback(lambda _: self._heard(flight, answer.result()))

    def settle(self) -> None:
        """Pass on the answers that have come, and give up on those that are overdue."""
        self.next_try = math.inf
        while self._answers:
            self._land(*self._answers.popleft())
        now = self._clock()
        while _expiry(self._requests, REQUEST_TIMEOUT_S) <= now:
            self._give_up(next(iter(self._requests)))
        overdue = _expiry(self._telemetry, TELEMETRY_TIMEOUT_S) <= now
        if overdue or self._ignored_requests > _MAX_IGNORED_REQUESTS:
            self._judged = True  # silence says nothing about the pace
            self._connection.close("ThingsBoard has stopped acknowledging")

    def finish(self, *, rate_notice: bool) -> None:
        """The connection has ended: learn from how it did, and fail all that is in flight."""
        self.settle()
        flights = sorted([*self._telemetry, *self._requests], key=lambda flight: flight.sent_at)
        code = self._connection.end_code
        if self._telemetry and code == Reason.PACKET_TOO_LARGE:
            self.budget.refuse_size(max(flight.size for flight in flights))
        elif flights:
            refused = rate_notice or code in (Reason.SHUTTING_DOWN, Reason.QUOTA_EXCEEDED)
            self._slow_down(flights[0], 4 if refused or not self._progress else 2)
        for flight in flights:
            self._land(flight, None)

    def _give_up(self, request: _Flight) -> None:
        self._ignored_requests += 1
        if self._slowed_at < request.sent_at <= self._heard_at:  # ignored by a server that is there
            self._slowed_at = self._clock()
            self.budget.slow_down(0, 4)
        self._land(request, None)

    def _heard(self, flight: _Flight, code: int | None) -> None:
        if code is not None:
            self._heard_at = self._clock()
            self._answers.append((flight, code))
        self.wake()

    def _land(self, flight: _Flight, code: int | None) -> None:
        if self._flights(flight).pop(flight, True):  # it was given up on before
            return
        now = self._clock()
        self._bytes_in_flight -= flight.size
        for bucket, amount in flight.charges:
            bucket.answered(amount, now)
        if code == Reason.SUCCESS:
            self._progress |= bool(flight.points)
            self.budget.speed_up(flight.points)
            self._fit_window(flight.size, now - flight.sent_at)
        elif code == Reason.QUOTA_EXCEEDED and flight.points:
            self._slow_down(flight, 4)
        flight.on_answer(code)

    def _slow_down(self, flight: _Flight, factor: float) -> None:
        """Once for a connection: the messages behind a refused one fail with it."""
        if not self._judged:
            self._judged = True
            self.budget.slow_down(flight.points, factor)

    def _fit_window(self, size: int, took_s: float) -> None:
        self._quickest_s = min(self._quickest_s, took_s)
        change = size if took_s < self._quickest_s + _QUEUEING_S else -size // 2
        self._window = min(max(self._window + change, _LEAST_WINDOW), _LARGEST_WINDOW)

    def _flights(self, flight: _Flight) -> dict[_Flight, None]:
        return self._telemetry if flight.points else self._requests


def _expiry(flights: dict[_Flight, None], timeout_s: float) -> float:
    return next(iter(flights)).sent_at + timeout_s if flights else math.inf
