"""One connection to ThingsBoard, from the greeting until it is lost."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import structlog

from zonecast.config.model import ThingsBoardSettings
from zonecast.gateway.links.base import ANSWER_TIMEOUT_S, LinkError
from zonecast.gateway.links.connection import Connection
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
"""A server that announces its limits does so right after it acknowledges the question."""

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


class Session:
    def __init__(
        self,
        server: ThingsBoardSettings,
        lanes: SendQueue,
        budget: limits.Budget,
        name_of: Callable[[str], str],
        on_message: Callable[[str, bytes], None],
    ) -> None:
        self._server, self._lanes, self._on_message = server, lanes, on_message
        self._connection = Connection(server, self._received)
        self._channel = InFlight(self._connection, budget, lanes.changed.set)
        self.roster = ZoneConnections(self._channel, name_of, lanes.look_again)
        self._courier = BatchSender(self._channel, self.roster, lanes, name_of)
        self._requests: deque[tuple[str, bytes]] = deque(maxlen=MAX_WAITING_REQUESTS)
        self._announced = asyncio.Event()
        self._rate_notice = False
        self.is_up = False

    def request(self, topic: str, payload: bytes) -> None:
        """Send a message that is not worth keeping beyond this connection."""
        if len(payload) <= self._channel.budget.max_payload:
            self._requests.append((topic, payload))
            self._lanes.changed.set()

    async def run(
        self, zones: Callable[[], Sequence[str]], on_beat: Callable[[], None]
    ) -> NoReturn:
        """`on_beat` is called once the link is up, and then at every heartbeat."""
        async with self._connection as connection:
            await self._greet()
            log.info("link_up", link=LINK, address=self._server.address)
            self.is_up = True
            lost = asyncio.create_task(self._wake_when_lost(), name="thingsboard.lost")
            try:
                await self._serve(zones, on_beat)
            finally:
                lost.cancel()
                self.is_up = False
                connection.close()
                self._channel.finish(rate_notice=self._rate_notice)
                self._lanes.close_page()
        raise LinkError(connection.end_cause)

    async def _greet(self) -> None:
        await self._connection.subscribe(SUBSCRIPTIONS)
        asked = self._connection.publish(*limits.REQUEST)
        await asyncio.wait([asked], timeout=ANSWER_TIMEOUT_S)
        with suppress(TimeoutError):
            async with asyncio.timeout(LIMITS_GRACE_S):
                await self._lanes.spool.flush()  # so that nothing just erased is sent from memory
                await self._announced.wait()
        if not self._connection.is_open:
            raise LinkError(self._connection.end_cause)
        if not asked.done():
            raise LinkError(f"{self._server.address} acknowledges nothing")

    async def _serve(self, zones: Callable[[], Sequence[str]], on_beat: Callable[[], None]) -> None:
        loop, changed = asyncio.get_running_loop(), self._lanes.changed
        next_beat = loop.time()
        while True:
            changed.clear()
            self._channel.settle()
            if not self._connection.is_open:
                return
            if loop.time() >= next_beat:
                next_beat = loop.time() + HEARTBEAT_S
                self.roster.ask(zones())
                self._lanes.look_again()
                on_beat()
            self._send_what_is_due()
            timer = loop.call_at(min(self._channel.deadline, next_beat), changed.set)
            await changed.wait()
            timer.cancel()

    def _send_what_is_due(self) -> None:
        if self._courier.send(Urgency.WITHDRAWAL) and self._courier.send(Urgency.CURRENT):
            self._courier.send(Urgency.BACKLOG)
            self._lanes.turn_page(self.roster.blocked)
        while self._requests:
            own = self._requests[0][0] != wire.RPC
            if not self._channel.has_room(0, own=own):
                break
            self._channel.send(*self._requests.popleft(), lambda _: None, own=own)
        self.roster.send_connects()
        self.roster.send_questions()

    async def _wake_when_lost(self) -> None:
        with suppress(LinkError):
            await self._connection.wait_until_lost()
        self._lanes.changed.set()

    def _received(self, topic: str, payload: bytes, _retained: bool) -> None:
        if topic == wire.DISCONNECT:
            self._rate_notice |= b"%d" % wire.Reason.RATE_TOO_HIGH in payload.rpartition(b":")[2]
        elif not topic.startswith(wire.OWN_RPC_RESPONSE):
            self._on_message(topic, payload)
        elif announced := limits.parse_limits(payload):
            if announced.gateway_rate_limits is None:
                # paho would deadlock if it were closed from within its own callback.
                asyncio.get_running_loop().call_soon(self._connection.close, limits.NOT_A_GATEWAY)
            else:
                self._channel.budget.announce(announced)
            self._announced.set()
