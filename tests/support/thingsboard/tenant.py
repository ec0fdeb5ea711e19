"""What outlives a connection: devices, their data, and the rate limits' buckets."""

import json
import re
from dataclasses import dataclass, field
from decimal import Decimal

_MARKUP = re.compile(r"<[A-Za-z/!?]|\{\{.*\}\}|\x00", re.DOTALL)
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?")


@dataclass
class Rpc:
    id: int
    method: str
    params: object
    expires: float
    persistent: bool
    delivered: bool = False
    reply: object = None


@dataclass(eq=False)
class Device:
    name: str
    profile: str = "default"
    is_gateway: bool = False
    overwrite_activity: bool = False
    credentials: dict = field(default_factory=dict)
    """`token`, or `certificate` (its SHA-256), or any of `client_id`, `username`, `password`."""
    series: dict = field(default_factory=dict)
    """By key, then by time."""
    arrivals: list = field(default_factory=list)
    """Each entry's time and keys, in the order in which rules would see them."""
    client: dict = field(default_factory=dict)
    shared: dict = field(default_factory=dict)
    rpcs: list = field(default_factory=list)
    software: bytes | None = None

    def store(self, ts, values):
        self.arrivals.append((ts, tuple(values)))
        for key, value in values.items():
            if key.strip() and len(key) <= 255:
                self.series.setdefault(key, {})[ts] = value

    def latest(self, key):
        points = self.series.get(key)
        return points[max(points)] if points else None

    def history(self, key):
        return [value for _, value in sorted(self.series.get(key, {}).items())]


def is_valid_name(name):
    return name.strip() and len(name.encode("utf-16-le")) <= 2 * 255 and not _MARKUP.search(name)


def parse(payload):
    """JSON in which each fraction is a Decimal: its text decides its type."""
    return json.loads(payload, parse_float=Decimal)


def typed(value):
    """A top-level value as the server stores it."""
    if isinstance(value, dict | list):
        return json.loads(json.dumps(value, default=float))
    if isinstance(value, float):  # NaN or an infinity
        return json.dumps(value)
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = int(value) if value.lstrip("+-").isdigit() else Decimal(value)
    if isinstance(value, Decimal):
        return float(value) if -value.as_tuple().exponent <= 16 else f"{value:f}"
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return str(value)
    return value


class RateLimit:
    """Buckets such as "100:1,2000:60". They start full and refill smoothly."""

    def __init__(self, text, clock):
        self._clock, self._at = clock, clock()
        pairs = [map(int, pair.split(":")) for pair in text.split(",")] if text else []
        self._buckets = [[capacity, capacity, seconds] for capacity, seconds in pairs]

    def take(self, amount):
        elapsed, self._at = self._clock() - self._at, self._clock()
        for bucket in self._buckets:
            level, capacity, seconds = bucket
            bucket[0] = min(capacity, level + elapsed * capacity / seconds)
        if any(level < amount for level, *_ in self._buckets):
            return False
        for bucket in self._buckets:
            bucket[0] -= amount
        return True


class RateLimits:
    KINDS = ("messages", "telemetryMessages", "telemetryDataPoints")

    def __init__(self, texts, clock):
        self.texts = dict.fromkeys(self.KINDS) | (texts or {})
        self._messages, self._telemetry, self._points = (
            RateLimit(self.texts[kind], clock) for kind in self.KINDS
        )

    def take(self, points):
        if points:
            return self._telemetry.take(1) and self._points.take(points)
        return self._messages.take(1)
