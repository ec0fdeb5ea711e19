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
from zonecast.gateway.thingsboard.wire import MqttReason

LONGEST_RETRY_S = 30
CONNECT_WAIT_S = 1.0
"""How long less urgent rows wait for the answer to a zone's connect."""

log = structlog.get_logger()


class ZoneConnections:
    """Owns which zones are connected as devices, and the retries of those that were refused.

    The empty zone is the gateway's own device, which needs no connecting.
    """

    def __init__(
        self, in_flight: InFlight, name_of: Callable[[str], str], on_recovery: Callable[[], None]
    ) -> None:
        self.ready = {""}
        self.blocked: set[str] = set()
        """Not ready, after a failure."""
        self._in_flight = in_flight
        self._name_of = name_of
        self._on_recovery = on_recovery
        self._started = {""}
        self._to_connect: dict[str, None] = {}
        self._to_read: dict[str, None] = {}
        self._failures: Counter[str] = Counter()
        self._request_id = 0
        self._connect_wait: asyncio.TimerHandle | None = None

    def want(self, zone: str, *, first: bool = False) -> None:
        if zone not in self._started:
            self._started.add(zone)
            self._to_connect[zone] = None
        if first and zone in self._to_connect and next(iter(self._to_connect)) != zone:
            self._to_connect = {zone: None} | self._to_connect

    def is_connecting(self, zone: str) -> bool:
        """Whether a zone that is not ready is worth waiting for."""
        return zone not in self.blocked and (zone in self._to_connect or bool(self._connect_wait))

    def read_attributes(self, zones: Iterable[str]) -> None:
        """Read the zones' attributes. That also keeps ThingsBoard from giving them up as idle."""
        for zone in zones:
            self.want(zone)
            self._to_read[zone] = None
        self._in_flight.wake()

    def reconnect(self, zone: str) -> None:
        """The zone's device is gone, or has another name."""
        self.ready.discard(zone)
        self._started.discard(zone)
        self.read_attributes([zone])

    def succeeded(self, zone: str) -> None:
        self._failures.pop(zone, None)

    def failed(self, zone: str, code: int | None) -> None:
        """Pause a zone, for ever longer. The others carry on."""
        if not self._in_flight.is_open:
            return
        if not self._failures:
            log.warning("zone_refused_by_thingsboard", zone=zone, reason_code=code)
        self.ready.discard(zone)
        self.blocked.add(zone)
        delay = min(2 ** min(self._failures[zone], 10), LONGEST_RETRY_S)
        self._failures[zone] += 1
        asyncio.get_running_loop().call_later(delay, self._retry, zone)

    def send_connects(self) -> None:
        while self._to_connect and self._in_flight.has_room(0, own=False):
            zone = next(iter(self._to_connect))
            del self._to_connect[zone]
            payload = msgspec.json.encode({"device": self._name_of(zone), "type": wire.PROFILE})
            self._in_flight.send(wire.CONNECT, payload, partial(self._connected, zone), own=False)
            if self._connect_wait:
                self._connect_wait.cancel()
            self._connect_wait = asyncio.get_running_loop().call_later(
                CONNECT_WAIT_S, self._end_connect_wait
            )

    def send_attribute_requests(self) -> None:
        if self._to_connect:
            return
        for zone in [zone for zone in self._to_read if zone in self.ready]:
            if not self._in_flight.has_room(0, own=False):
                return
            del self._to_read[zone]
            self._request_id += 1
            request = {"id": self._request_id, "device": self._name_of(zone), "client": False}
            payload = msgspec.json.encode(request | {"keys": KEYS})
            self._in_flight.send(wire.ATTRIBUTES_REQUEST, payload, lambda _: None, own=False)

    def _end_connect_wait(self) -> None:
        self._connect_wait = None
        self._in_flight.wake()

    def _retry(self, zone: str) -> None:
        if zone:
            self._to_connect[zone] = None
        else:
            self._connected(zone, MqttReason.SUCCESS)
        self._in_flight.wake()

    def _connected(self, zone: str, code: int | None) -> None:
        if code not in (MqttReason.SUCCESS, MqttReason.NO_SUBSCRIBER):
            self.failed(zone, code)
            return
        self.ready.add(zone)
        if zone in self.blocked:
            self.blocked.remove(zone)
            self._on_recovery()
