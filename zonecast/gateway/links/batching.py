"""Few wake-ups, and one system call each way for each: they cost more than parsing does."""

import socket
import ssl
import time
from collections.abc import Callable, Iterable
from typing import Any, Literal

from paho.mqtt.client import MQTT_ERR_PROTOCOL, PUBLISH, Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.exception import MalformedPacket
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from zonecast.gateway.links.packets import BrokerMessage, unpack_message

READ_BYTES = 2**15
_MESSAGE_BELOW_QOS_2 = frozenset(PUBLISH | flags for flags in range(16) if not flags & 0b100)
_PUBACK = b"\x40\x02"
_PLAIN_SUCCESS = ReasonCode(PacketTypes.PUBACK), Properties(PacketTypes.PUBACK)  # type: ignore[no-untyped-call]
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)

_PAUSE_STEP_MS, _LONGEST_PAUSE_MS = 8, 56
_MOST_PER_PAUSE = 120
"""Far fewer than a broker will queue."""
USUAL_IN_FLIGHT = 20
_REPEATS_AT_LIMIT = 5


class ReadPacer:
    """Decides the pause between reads, so that one cold start of the CPU serves many messages.

    A broker sends only so many messages before it wants them acknowledged. A batch of that size
    shows that more are queued, and those are fetched before the next pause.
    """

    def __init__(self, cpu_time: Callable[[], float] = time.process_time) -> None:
        self._cpu_time = cpu_time
        self._cpu_at_pause = 0.0
        self._pause_ms = 0
        self._since_pause = 0
        """Messages read since the last pause."""
        self._previous_batch = 0
        self._largest_batch = 0
        self._largest_repeats = 0

    def pause_after(self, batch: int, after_pause: bool) -> float:
        """Seconds until the next read, or 0 to read when something arrives."""
        if after_pause and self._cpu_time() - self._cpu_at_pause > _PAUSE_STEP_MS / 1000:
            # Other work, such as a tick, keeps the CPU awake anyway, and adds delays of its own.
            self._pause_ms = 0
        if not batch:
            if not self._since_pause:
                self._pause_ms = 0  # a quiet link starts again from short pauses
            return 0
        # While it has a queue, any two reads in a row bring a whole batch between them.
        has_queue = (
            self._is_full(batch, after_pause) or self._previous_batch + batch >= USUAL_IN_FLIGHT
        )
        self._since_pause += batch
        if has_queue:
            self._previous_batch = batch
            return 0
        if self._since_pause > _MOST_PER_PAUSE:
            self._pause_ms //= 4
        else:
            self._pause_ms = min(self._pause_ms + _PAUSE_STEP_MS, _LONGEST_PAUSE_MS)
        self._since_pause = self._previous_batch = 0
        self._cpu_at_pause = self._cpu_time()
        return self._pause_ms / 1000

    def _is_full(self, batch: int, after_pause: bool) -> bool:
        """A broker that was given a lower limit than the usual one reaches it time after time."""
        if after_pause:
            self._largest_repeats = self._largest_repeats + 1 if batch == self._largest_batch else 0
        self._largest_batch = max(self._largest_batch, batch)
        at_own_limit = batch == self._largest_batch and self._largest_repeats >= _REPEATS_AT_LIMIT
        return batch >= USUAL_IN_FLIGHT or at_own_limit


class BatchedSocket:
    """A socket that is read in large pieces, and written to memory until its owner calls `flush`.

    paho would read each packet in three calls, and write each acknowledgement in one more.
    """

    def __init__(self, wrapped: socket.socket) -> None:
        wrapped.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = wrapped
        self.unsent = bytearray()
        self.is_tls = isinstance(wrapped, ssl.SSLSocket)
        self.fileno = wrapped.fileno
        self.setblocking = wrapped.setblocking

    def fetch(self) -> bytes:
        """What has arrived, if anything. TLS gives one whole record at a time."""
        try:
            data = self._socket.recv(READ_BYTES)
        except _WOULD_BLOCK:
            return b""
        if not data:
            raise ConnectionError("the server closed the connection")
        return data

    def flush(self) -> bool:
        """Send what can be sent, and say whether that was everything."""
        try:
            while self.unsent:
                del self.unsent[: self._socket.send(self.unsent)]
        except _WOULD_BLOCK:
            return False
        return True

    def send(self, data: bytes) -> int:
        self.unsent += data
        return len(data)

    def close(self) -> None:
        try:
            self.flush()
        except OSError:
            self.unsent.clear()
        self._socket.close()


class BatchedClient(Client):
    """paho's client, less its cost on each message for threads, logs and per-topic callbacks.

    These hooks are private to paho, which is why pyproject.toml bounds its minor version
    and each has a test of its own.
    """

    deliver: Callable[[BrokerMessage], None]

    def take(self, packets: Iterable[tuple[int, bytes]]) -> None:
        """Handle whole packets, each of which is a first byte and a body."""
        try:
            self._handle_each(packets)
        except MalformedPacket:
            self._loop_rc_handle(MQTT_ERR_PROTOCOL)
        self._last_bytes_received = time.monotonic()

    def _handle_each(self, packets: Iterable[tuple[int, bytes]]) -> None:
        has_properties = self._protocol == MQTTv5
        for first_byte, body in packets:
            if first_byte in _MESSAGE_BELOW_QOS_2:
                message = unpack_message(first_byte, body, has_properties)
                self.deliver(message)
                if message.qos and not self._manual_ack:
                    self._unsent += _PUBACK + message.packet_id.to_bytes(2)
            else:
                self._hand_to_paho(first_byte, body)
            if not self._sock:
                break

    def _hand_to_paho(self, first_byte: int, body: bytes) -> None:
        incoming = self._in_packet
        incoming["command"], incoming["remaining_length"] = first_byte, len(body)
        incoming["packet"] = bytearray(body)
        if (code := self._packet_handle()) and self._sock:
            self._loop_rc_handle(code)

    def _create_socket(self) -> Any:
        wrapped: Any = super()._create_socket()
        batched = BatchedSocket(wrapped)
        self._unsent = batched.unsent
        return batched

    def _handle_on_message(self, message: MQTTMessage) -> None:
        """Only one at QoS 2 comes this way, from a subscription that a session had before."""
        flags = message.qos, message.retain, message.dup
        self.deliver(BrokerMessage(message._topic, bytes(message.payload), *flags, message.mid))

    def _handle_pubackcomp(self, cmd: Literal["PUBACK", "PUBCOMP"]) -> MQTTErrorCode:
        """Most hold only a packet id, for which paho would build its tables of names anew."""
        packet = self._in_packet["packet"]
        if len(packet) == 2 and (mid := int.from_bytes(packet)) in self._out_messages:
            return self._do_on_publish(mid, *_PLAIN_SUCCESS)
        return super()._handle_pubackcomp(cmd)

    def _easy_log(self, *_: Any) -> None:
        pass
