"""One connection to ThingsBoard: the daemon's, until it is lost, or the brief one of `check`."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import structlog

from zonecast.config.model import Settings, ThingsBoardSettings
from zonecast.errors import InputError
from zonecast.gateway.links.base import ANSWER_TIMEOUT_S, LinkError
from zonecast.gateway.links.connection import MqttConnection
from zonecast.gateway.supervision import supervised
from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.up import limits
from zonecast.gateway.thingsboard.up.batch_sender import BatchSender
from zonecast.gateway.thingsboard.up.in_flight import InFlight
from zonecast.gateway.thingsboard.up.send_queue import SendQueue, Urgency
from zonecast.gateway.thingsboard.up.zone_connections import ZoneConnections

LINK = "thingsboard"
HEARTBEAT_S = 290
"""ThingsBoard stops talking to a zone that has been silent for 600 s."""

LIMITS_GRACE_S = 0.25
"""A server that announces its limits does so right after it acknowledges the request."""

PROBE_ANSWER_S = 2.0
_BAD_CREDENTIALS = (0x85, 0x86, 0x87)

MAX_WAITING_REQUESTS = 100
SUBSCRIPTIONS = (
    wire.OWN_RPC_RESPONSE + "+",
    wire.OWN_RPC_REQUEST + "+",
    wire.OWN_ATTRIBUTES,
    wire.OWN_ATTRIBUTES_RESPONSE + "+",
    wire.SOFTWARE_RESPONSE + "+/chunk/+",
    wire.SOFTWARE_ERROR,
    wire.ATTRIBUTES,
    wire.ATTRIBUTES_RESPONSE,
    wire.RPC,
)

log = structlog.get_logger()


class UplinkSession:
    """Owns one connection to ThingsBoard, and sends on it whatever is due."""

    def __init__(
        self,
        server: ThingsBoardSettings,
        queue: SendQueue,
        budget: limits.SendBudget,
        name_of: Callable[[str], str],
        on_message: Callable[[str, bytes], None],
    ) -> None:
        self._server = server
        self._queue = queue
        self._budget = budget
        self._on_message = on_message
        self._connection = MqttConnection(server, self._received)
        self._in_flight = InFlight(self._connection, budget, queue.changed.set)
        self._zones = ZoneConnections(self._in_flight, name_of, queue.recheck_backlog)
        self._sender = BatchSender(self._in_flight, self._zones, queue, name_of)
        self._requests: deque[tuple[str, bytes]] = deque(maxlen=MAX_WAITING_REQUESTS)
        self._announced = asyncio.Event()
        self._rate_notice = False
        self.is_up = False

    def request(self, topic: str, payload: bytes) -> None:
        """Send a message that is not worth keeping beyond this connection."""
        if len(payload) <= self._budget.max_payload:
            self._requests.append((topic, payload))
            self._queue.changed.set()

    def read_attributes(self, zones: Sequence[str]) -> None:
        self._zones.read_attributes(zones)

    def reconnect_zone(self, zone: str) -> None:
        self._zones.reconnect(zone)

    async def run(
        self, zones: Callable[[], Sequence[str]], on_heartbeat: Callable[[], None]
    ) -> NoReturn:
        """`on_heartbeat` is called once the link is up, and then at every heartbeat."""
        async with self._connection as connection:
            await self._handshake()
            log.info("link_up", link=LINK, address=self._server.address)
            self.is_up = True
            lost = supervised(self._wake_when_lost(), "thingsboard.lost")
            try:
                await self._serve(zones, on_heartbeat)
            finally:
                lost.cancel()
                self.is_up = False
                connection.close()
                self._in_flight.finish(rate_notice=self._rate_notice)
                self._queue.unload_backlog_page()
        raise LinkError(connection.end_cause)

    async def _handshake(self) -> None:
        await self._connection.subscribe(SUBSCRIPTIONS)
        asked = self._connection.publish(*limits.LIMITS_REQUEST)
        await asyncio.wait([asked], timeout=ANSWER_TIMEOUT_S)
        with suppress(TimeoutError):
            async with asyncio.timeout(LIMITS_GRACE_S):
                await self._queue.flush()  # so that nothing just erased is sent from memory
                await self._announced.wait()
        if not self._connection.is_open:
            raise LinkError(self._connection.end_cause)
        if not asked.done():
            raise LinkError(f"{self._server.address} acknowledges nothing")

    async def _serve(
        self, zones: Callable[[], Sequence[str]], on_heartbeat: Callable[[], None]
    ) -> None:
        loop, changed = asyncio.get_running_loop(), self._queue.changed
        next_heartbeat = loop.time()
        while True:
            changed.clear()
            self._in_flight.settle()
            if not self._connection.is_open:
                return
            if loop.time() >= next_heartbeat:
                next_heartbeat = loop.time() + HEARTBEAT_S
                self._zones.read_attributes(zones())
                self._queue.recheck_backlog()
                on_heartbeat()
            self._send_what_is_due()
            timer = loop.call_at(min(self._in_flight.deadline, next_heartbeat), changed.set)
            await changed.wait()
            timer.cancel()

    def _send_what_is_due(self) -> None:
        if self._sender.send(Urgency.WITHDRAWAL) and self._sender.send(Urgency.CURRENT):
            self._sender.send(Urgency.BACKLOG)
            self._queue.load_backlog_page(self._zones.blocked)
        while self._requests:
            own = self._requests[0][0] != wire.RPC
            if not self._in_flight.has_room(0, own=own):
                break
            self._in_flight.send(*self._requests.popleft(), lambda _: None, own=own)
        self._zones.send_connects()
        self._zones.send_attribute_requests()

    async def _wake_when_lost(self) -> None:
        with suppress(LinkError):
            await self._connection.wait_until_lost()
        self._queue.changed.set()

    def _received(self, topic: str, payload: bytes, _retained: bool) -> None:
        if topic == wire.DISCONNECT:
            self._rate_notice |= (
                b"%d" % wire.MqttReason.RATE_TOO_HIGH in payload.rpartition(b":")[2]
            )
        elif not topic.startswith(wire.OWN_RPC_RESPONSE):
            self._on_message(topic, payload)
        elif announced := limits.parse_limits(payload):
            if announced.gateway_rate_limits is None:
                # paho would deadlock if it were closed from within its own callback.
                asyncio.get_running_loop().call_soon(self._connection.close, limits.NOT_A_GATEWAY)
            else:
                self._budget.announce(announced)
            self._announced.set()


async def probe(settings: Settings) -> str:
    """Say how the server answers, and create and store nothing there.

    The server lets go of a running daemon, which then reconnects.
    """
    server = settings.thingsboard
    assert server, "only a site with ThingsBoard is probed"
    answer: asyncio.Future[limits.SessionLimits] = asyncio.get_running_loop().create_future()

    def received(_topic: str, payload: bytes, _retained: bool) -> None:
        if not answer.done() and (announced := limits.parse_limits(payload)):
            answer.set_result(announced)

    connection = MqttConnection(server, received)
    try:
        async with connection:
            await connection.subscribe([wire.OWN_RPC_RESPONSE + "+"])
            connection.publish(*limits.LIMITS_REQUEST)
            await asyncio.wait([answer], timeout=PROBE_ANSWER_S)
            if not (answer.done() or connection.is_open):
                raise LinkError(connection.end_cause)
    except LinkError as error:
        if connection.end_code in _BAD_CREDENTIALS:
            raise LinkError(f"{error}; check the gateway device's access token") from None
        raise
    if not answer.done():
        return (
            f"connected to {server.address}, which does not announce its limits (ThingsBoard "
            "does from 3.8), so whether the token is a gateway's is unknown"
        )
    if (rates := answer.result().gateway_rate_limits) is None:
        raise InputError(f"thingsboard.token: {limits.NOT_A_GATEWAY}")
    return f"connected to {server.address} as a gateway, {_describe_rates(rates)}"


def _describe_rates(rates: limits.RateLimits) -> str:
    kinds = {
        "data points": rates.telemetry_data_points,
        "telemetry messages": rates.telemetry_messages,
        "other messages": rates.messages,
    }
    parts = [
        f"{capacity:,} {kind} in {seconds:,} s"
        for kind, rate in kinds.items()
        for capacity, seconds in limits.parse_rate(rate)
    ]
    return f"limited to {', '.join(parts)}" if parts else "with no announced rate limit"
