"""The zones on one connection. Each is connected before it speaks, and then never falls silent."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

import msgspec
import structlog

from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.down.attributes import KEYS
from zonecast.gateway.thingsboard.up.in_flight import InFlight
from zonecast.gateway.thingsboard.wire import Reason

LONGEST_RETRY_S = 30
PATIENCE_S = 1.0
"""How long less urgent rows wait for the answer to a zone's connect."""

log = structlog.get_logger()


class ZoneConnections:
    """The empty zone is the gateway's own device, which needs no connecting."""

    def __init__(
        self, channel: InFlight, name_of: Callable[[str], str], on_recovery: Callable[[], None]
    ) -> None:
        self.ready = {""}
        self.blocked: set[str] = set()
        """Not ready, after a failure."""
        self._channel = channel
        self._name_of = name_of
        self._on_recovery = on_recovery
        self._started = {""}
        self._to_connect: dict[str, None] = {}
        self._to_ask: dict[str, None] = {}
        self._failures: Counter[str] = Counter()
        self._asked = 0
        self._patience: asyncio.TimerHandle | None = None

    def want(self, zone: str, *, first: bool = False) -> None:
        if zone not in self._started:
            self._started.add(zone)
            self._to_connect[zone] = None
        if first and zone in self._to_connect and next(iter(self._to_connect)) != zone:
            self._to_connect = {zone: None} | self._to_connect

    def is_coming(self, zone: str) -> bool:
        """Whether a zone that is not ready is worth waiting for."""
        return zone not in self.blocked and (zone in self._to_connect or bool(self._patience))

    def ask(self, zones: Iterable[str]) -> None:
        """Read the zones' attributes. That also keeps ThingsBoard from giving them up as idle."""
        for zone in zones:
            self.want(zone)
            self._to_ask[zone] = None
        self._channel.wake()

    def reconnect(self, zone: str) -> None:
        """The zone's device is gone, or has another name."""
        self.ready.discard(zone)
        self._started.discard(zone)
        self.ask([zone])

    def succeeded(self, zone: str) -> None:
        self._failures.pop(zone, None)

    def failed(self, zone: str, code: int | None) -> None:
        """Pause a zone, for ever longer. The others carry on."""
        if not self._channel.is_open:
            return
        if not self._failures:
            log.warning("zone_refused_by_thingsboard", zone=zone, reason_code=code)
        self.ready.discard(zone)
        self.blocked.add(zone)
        delay = min(2 ** min(self._failures[zone], 10), LONGEST_RETRY_S)
        self._failures[zone] += 1
        asyncio.get_running_loop().call_later(delay, self._retry, zone)

    def send_connects(self) -> None:
        while self._to_connect and self._channel.has_room(0, own=False):
            del self._to_connect[zone := next(iter(self._to_connect))]
            payload = msgspec.json.encode({"device": self._name_of(zone), "type": wire.PROFILE})
            self._channel.send(wire.CONNECT, payload, partial(self._connected, zone), own=False)
            if self._patience:
                self._patience.cancel()
            self._patience = asyncio.get_running_loop().call_later(PATIENCE_S, self._lose_patience)

    def send_questions(self) -> None:
        if self._to_connect:
            return
        for zone in [zone for zone in self._to_ask if zone in self.ready]:
            if not self._channel.has_room(0, own=False):
                return
            del self._to_ask[zone]
            self._asked += 1
            question = {"id": self._asked, "device": self._name_of(zone), "client": False}
            payload = msgspec.json.encode(question | {"keys": KEYS})
            self._channel.send(wire.ATTRIBUTES_REQUEST, payload, lambda _: None, own=False)

    def _lose_patience(self) -> None:
        self._patience = None
        self._channel.wake()

    def _retry(self, zone: str) -> None:
        if zone:
            self._to_connect[zone] = None
        else:
            self._connected(zone, Reason.SUCCESS)
        self._channel.wake()

    def _connected(self, zone: str, code: int | None) -> None:
        if code not in (Reason.SUCCESS, Reason.NO_SUBSCRIBER):
            self.failed(zone, code)
            return
        self.ready.add(zone)
        if zone in self.blocked:
            self.blocked.remove(zone)
            self._on_recovery()
