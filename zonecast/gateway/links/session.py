"""A session that a device broker keeps for the daemon, and the proof that it has lost nothing.

MQTT never says that a queue has overflowed. But mosquitto numbers a session's messages before it
queues them, so each that it drops leaves a hole in the packet ids. Its retained version comes
through the same queue, and so shows a hole at the end too. Any other broker is taken to have lost
messages whenever it may have.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

from paho.mqtt.client import ConnectFlags
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from zonecast.config.model import BrokerSettings
from zonecast.gateway.links.base import LinkContext, LinkError
from zonecast.gateway.links.batching import USUAL_IN_FLIGHT, BatchedSocket
from zonecast.gateway.links.connection import SHORTEST_QUEUE, MqttConnection
from zonecast.gateway.links.packets import BrokerMessage
from zonecast.inference.checkpoint import SavedSession
from zonecast.readings import LINK_TOPIC, LinkNotice, skipped_notice
from zonecast.timebase import DAY_S

VERSION_TOPIC = "$SYS/broker/version"
SESSION_EXPIRY_S = DAY_S
_NO_FILTER = "zonecast/nothing"
"""Unsubscribing from it is a round trip that changes nothing."""
_PACKET_IDS = 65_535
_ASKS = 3
_LONGEST_DRAIN_S = 5.0
_CHECK_EVERY_S = 1.0
_CROWD_MESSAGES, _CROWD_BYTES = 1000, 2**17
"""A broker drops QoS 0 messages only once both ends' socket buffers, and its queue, are full."""


class KeptSession:
    """What is known of the session at the broker: its filters, and how far it has been read."""

    def __init__(self, saved: SavedSession | None) -> None:
        self.filters = set(saved.filters) if saved else None
        """All that it may be subscribed to, or None if that is not known."""
        self.last_packet = saved.last_packet if saved else None
        self.has_hole = False
        self.unanswered_asks = 0
        """For the version. Some brokers drop a client that asks for a forbidden topic."""

    def count(self, message: BrokerMessage) -> None:
        number = message.packet_id
        if self.last_packet is not None and (number - self.last_packet) % _PACKET_IDS == 1:
            self.last_packet = number
        elif not message.dup:
            # Any number may be sent again. A hole among those shows at the next new message.
            self.last_packet, self.has_hole = number, True

    def save(self) -> SavedSession | None:
        if self.filters is None:
            return None
        return SavedSession(sorted(self.filters), None if self.has_hole else self.last_packet)


class SessionConnection(MqttConnection):
    """A connection that resumes a kept session, and finds out what that may have lost."""

    largest_packet = 2**18

    def __init__(
        self, broker: BrokerSettings, context: LinkContext, session: KeptSession, *, lasts: bool
    ) -> None:
        """Unless it `lasts`, the broker drops the session, now and when the connection ends."""
        self._lasts = lasts
        self._context = context
        self._session = session
        self._is_numbered: bool | None = None
        """Whether the broker is a mosquitto, once that is known."""
        self._queued = self._unchecked = self._versions = 0
        """Counts of QoS 1 messages: all, those since the last check, and the broker's version."""
        self._run_messages = self._run_bytes = 0
        self._is_crowded = self._is_deaf = False
        self._awaited_copies: dict[str, bytes] = {}
        self._woken = asyncio.Event()
        super().__init__(broker, context.on_message)

    def wake(self) -> None:
        self._woken.set()

    async def wait_for_work(self) -> None:
        """Return on `wake`, or when messages may have been lost. Raise when the connection is."""
        await self._woken.wait()
        self._woken.clear()
        if not self.is_open:
            raise LinkError(self.end_cause)

    def stop_listening(self) -> None:
        """Leave all further messages to the broker, which keeps those that it can."""
        self._is_deaf = True
        self._client.manual_ack_set(True)

    async def end_of_gap(self) -> LinkNotice:
        """Read what was queued while there was no connection, and say whether that was all."""
        loss = await self.find_loss()
        return (loss or LinkNotice.KEPT) if self._is_numbered else LinkNotice.LOST

    async def find_loss(self) -> LinkNotice | None:
        """Catch up with the broker, and say what it may have dropped since the last look."""
        session, is_proven = self._session, await self._catch_up()
        is_lost = self._is_numbered and session.has_hole
        if not is_proven:
            is_lost, self._unchecked = is_lost or self._unchecked >= SHORTEST_QUEUE, 0
        session.has_hole = not self._is_numbered
        was_crowded, self._is_crowded = self._is_crowded, False
        if is_lost:
            return LinkNotice.LOST
        return LinkNotice.KEPT if was_crowded else None

    async def follow(self, filters: Mapping[str, int]) -> list[str]:
        """Subscribe to these alone, at their QoS, and read all that is retained under them.

        Return the filters that were refused.
        """
        session, self._retained = self._session, 0
        self._awaited_copies.clear()
        before = session.filters = (session.filters or set()) | set(filters)
        lasting = {name: qos for name, qos in filters.items() if qos}
        refused = await self._subscribe(dict.fromkeys(filters.keys() - lasting, 0))
        refused += await self._subscribe(lasting)
        await self.unsubscribe(sorted(before - set(filters)))
        session.filters = set(filters)
        await self._catch_up()
        if self._retained >= SHORTEST_QUEUE and (session.has_hole or not self._is_numbered):
            # They have overflowed the queue, which those at QoS 0 do not pass through.
            await asyncio.gather(
                self._subscribe(dict.fromkeys(lasting, 0)), self._subscribe(lasting)
            )
            await self._catch_up()
            session.has_hole = False
        return refused

    async def fetch_copies(self, reports: Mapping[str, bytes]) -> None:
        """Have each topic's retained message passed on, if it is a copy of this report."""
        self._awaited_copies |= reports
        others = sorted(reports.keys() - (self._session.filters or set()))
        await asyncio.gather(self._subscribe(dict.fromkeys(reports, 1)), self.unsubscribe(others))

    def _connect_options(self) -> dict[str, Any]:
        if self._broker.version != "5":
            return {}
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval = SESSION_EXPIRY_S if self._lasts else 0
        return {"clean_start": not self._lasts, "properties": properties}

    def _answered_connect(self, flags: ConnectFlags, reason: ReasonCode) -> None:
        """The queue may follow in the same read, before any task has had its turn."""
        super()._answered_connect(flags, reason)
        if self.has_begun:
            self._session.has_hole |= not self.has_session
            self._context.on_message(LINK_TOPIC, LinkNotice.RESUMING.value, False)

    def _is_list(self, topic: str) -> bool:
        return self._context.is_list(topic)

    def _client_options(self) -> dict[str, Any]:
        return {} if self._broker.version == "5" else {"clean_session": not self._lasts}

    async def _catch_up(self) -> bool:
        """Read all that the broker holds for us. Return whether its version came behind that."""
        self._is_hurried, versions = True, self._versions
        # A full queue drops the version too, so it is asked for again once that has drained.
        for _ in range(_ASKS):
            await self._ask_version()
            await self._drain(versions)
            if self._versions > versions or self._is_numbered is False:
                break
        self._is_hurried, self._is_numbered = False, bool(self._is_numbered)
        return self._versions > versions

    async def _ask_version(self) -> None:
        session = self._session
        if session.unanswered_asks < _ASKS and self._is_numbered is not False:
            session.unanswered_asks += 1
            await self._subscribe({VERSION_TOPIC: 1})
            session.unanswered_asks = 0

    async def _drain(self, versions: int) -> None:
        """A broker that holds more sends it as soon as the last have been acknowledged."""
        deadline = self._loop.time() + _LONGEST_DRAIN_S
        while self._versions == versions and self._loop.time() < deadline:
            queued = self._queued
            await self.unsubscribe([_NO_FILTER])
            if self._queued == queued:
                return

    def _received(self, message: BrokerMessage) -> None:
        if self._is_deaf:
            return
        self._batch += 1
        topic, payload, retain = message.topic.decode(), message.payload, message.retain
        if qos := message.qos:
            self._count(message)
        if topic == VERSION_TOPIC:
            self._take_version(message)
        elif self._is_cut_short:
            self._is_cut_short = False
            # One that was fetched only to be compared with a report is simply no copy of it.
            if not retain or self._awaited_copies.pop(topic, None) is None:
                self._context.on_message(LINK_TOPIC, skipped_notice(topic), False)
        elif not retain or self._awaited_copies.pop(topic, payload) == payload:
            self._context.on_message(topic, payload, retain, qos)
        self._run_messages += not retain

    def _count(self, message: BrokerMessage) -> None:
        self._session.count(message)
        self._queued += 1
        if message.retain:
            self._retained += 1
            return
        self._unchecked += 1
        if self._is_numbered and self._session.has_hole:
            self.wake()
        elif self._unchecked == USUAL_IN_FLIGHT:
            # Holes show by themselves, unless the last messages of all were dropped.
            self._loop.call_later(_CHECK_EVERY_S if self._is_numbered else 0, self.wake)

    def _take_version(self, message: BrokerMessage) -> None:
        if not message.retain:
            # It has restarted, and devices may have spoken while it was away.
            self._session.has_hole = True
        elif message.qos and message.payload.startswith(b"mosquitto"):
            self._is_numbered, self._unchecked = True, 0
            self._versions += not message.dup  # one sent again is not the end of today's queue

    def _read_packets(self, socket: BatchedSocket) -> int:
        self._run_bytes += (size := super()._read_packets(socket))
        if self._run_messages >= _CROWD_MESSAGES and self._run_bytes >= _CROWD_BYTES:
            self._is_crowded = True
            self.wake()
        if self._batch < USUAL_IN_FLIGHT and size < _CROWD_BYTES // 8:
            self._run_messages = self._run_bytes = 0
        return size

    def _end(self, cause: str) -> None:
        super()._end(cause)
        self.wake()
