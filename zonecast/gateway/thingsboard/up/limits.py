"""How much the server takes: the limits that it announces, and those that refusals reveal."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from zonecast.gateway.thingsboard import wire

LIMITS_REQUEST = wire.OWN_RPC_REQUEST + "1", b'{"method":"getSessionLimits","params":{}}'
NOT_A_GATEWAY = (
    'the token is not a gateway\'s; in ThingsBoard, edit its device and turn on "Is gateway"'
)

_HEADROOM = 0.95
_PACKET_OVERHEAD = 64
_SMALLEST_PACKET = 1024
_DOUBLING_S = 10
"""A pace that refusals have cut doubles in this much time of sending at that pace."""


class RateLimits(msgspec.Struct, frozen=True, rename="camel"):
    """The three rate limits that ThingsBoard announces for a device or a gateway.

    Each is a list of `capacity:seconds`, such as "100:1,2000:60". None is unlimited.
    """

    messages: str | None = None
    telemetry_messages: str | None = None
    telemetry_data_points: str | None = None


class SessionLimits(msgspec.Struct, frozen=True, rename="camel"):
    """The answer to `getSessionLimits`."""

    max_payload_size: int
    max_inflight_messages: int = 100
    rate_limits: RateLimits | None = None
    gateway_rate_limits: RateLimits | None = None


ASSUMED_LIMITS = SessionLimits(65_536, gateway_rate_limits=RateLimits("1000:1", "1000:1"))
"""For a server that announces none."""


def parse_limits(payload: bytes) -> SessionLimits | None:
    try:
        return msgspec.json.decode(payload, type=SessionLimits)
    except (ValueError, RecursionError):
        return None


def parse_rate(rate: str | None) -> list[tuple[int, int]]:
    """As (capacity, seconds)."""
    pairs = re.findall(r"([1-9][0-9]{0,17})\s*:\s*([1-9][0-9]{0,17})", rate or "")
    return [(int(capacity), int(seconds)) for capacity, seconds in pairs]


@dataclass(slots=True)
class TokenBucket:
    """A token bucket that is never fuller than the server's.

    The server takes a message's tokens at some time before it answers, so they start to come
    back only with the answer.
    """

    capacity: float
    period_s: float
    level: float
    unanswered: float = 0
    filled_at: float = 0

    def delay(self, amount: float, reserve: float, now: float) -> float:
        """How long until `amount` can be taken and leave a share in reserve."""
        needed = min(amount + reserve * self.capacity, self.capacity)
        if self.unanswered and needed > self.capacity - self.unanswered:
            return math.inf
        self._fill(now)
        return max(needed - self.level - 1e-6, 0) / self._rate

    def take(self, amount: float, now: float) -> None:
        self._fill(now)
        self.level -= amount
        self.unanswered += amount

    def answered(self, amount: float, now: float) -> None:
        self._fill(now)
        self.unanswered -= amount

    @property
    def _rate(self) -> float:
        return _HEADROOM * self.capacity / self.period_s

    def _fill(self, now: float) -> None:
        gained = (now - self.filled_at) * self._rate if self.filled_at else 0
        self.level = min(self.level + gained, self.capacity - self.unanswered)
        self.filled_at = now


Charges = list[tuple[TokenBucket, int]]


@dataclass(slots=True)
class _BucketSet:
    """One set of the server's three limits."""

    messages: list[TokenBucket] = field(default_factory=list)
    telemetry: list[TokenBucket] = field(default_factory=list)
    points: list[TokenBucket] = field(default_factory=list)

    def charges(self, points: int) -> Charges:
        """What a message costs. Only telemetry has points."""
        if not points:
            return [(bucket, 1) for bucket in self.messages]
        per_message = [(bucket, 1) for bucket in self.telemetry]
        return per_message + [(bucket, points) for bucket in self.points]


class SendBudget:
    """Owns what may still be sent. It outlives connections, as the server's buckets do."""

    def __init__(self) -> None:
        self._limits = ASSUMED_LIMITS
        self._zones, self._own = _announced(ASSUMED_LIMITS.gateway_rate_limits), _BucketSet()
        self._pace = _BucketSet()
        """Stands for the tenant's limits, which are not announced."""
        self.max_payload = ASSUMED_LIMITS.max_payload_size - _PACKET_OVERHEAD

    @property
    def max_in_flight(self) -> int:
        return self._limits.max_inflight_messages

    def announce(self, limits: SessionLimits) -> None:
        if limits != self._limits:
            self._limits = limits
            self._zones = _announced(limits.gateway_rate_limits)
            self._own = _announced(limits.rate_limits)
            self.max_payload = max(limits.max_payload_size, _SMALLEST_PACKET) - _PACKET_OVERHEAD

    def charges(self, points: int, *, own: bool, paced: bool) -> Charges:
        announced = (self._own if own else self._zones).charges(points)
        return announced + self._pace.charges(points) if paced else announced

    def max_points(self, *, own: bool) -> float:
        """More than this in one message would never pass."""
        buckets = (*(self._own if own else self._zones).points, *self._pace.points)
        return min((bucket.capacity for bucket in buckets), default=math.inf)

    def speed_up(self, points: int) -> None:
        """A message was accepted."""
        for bucket, amount in self._pace.charges(points):
            bucket.capacity += amount * math.log(2) / _DOUBLING_S

    def slow_down(self, points: int, factor: float) -> None:
        """A message was refused, or was lost with its connection."""
        for buckets, fastest, slowest in self._paces(points):
            before = buckets[0].capacity if buckets else math.inf
            capacity = max(min(before / factor, fastest), slowest)
            buckets[:] = [TokenBucket(capacity, 1, capacity)]

    def refuse_size(self, size: int) -> None:
        """The server found a payload too large, although it had announced no such limit."""
        self.max_payload = max(min(self.max_payload, size) * 3 // 4, _SMALLEST_PACKET // 2)

    def _paces(self, points: int) -> Iterator[tuple[list[TokenBucket], int, int]]:
        """With the most and the least that each allows a second just after a refusal."""
        if points:
            yield self._pace.telemetry, 400, 2
            yield self._pace.points, 4000, 10
        else:
            yield self._pace.messages, 400, 2


def _announced(rates: RateLimits | None) -> _BucketSet:
    """They start half full: a daemon that has just restarted may have used the other half."""

    def buckets(rate: str | None) -> list[TokenBucket]:
        return [
            TokenBucket(capacity, seconds, capacity / 2) for capacity, seconds in parse_rate(rate)
        ]

    rates = rates or RateLimits()
    return _BucketSet(
        messages=buckets(rates.messages),
        telemetry=buckets(rates.telemetry_messages),
        points=buckets(rates.telemetry_data_points),
    )
