"""Few wake-ups, and one system call each way for each: they cost more than parsing does."""

import socket
import ssl
import time
from collections.abc import Callable
from io import BytesIO
from typing import Any, Literal

from paho.mqtt._packet import PublishPacket, decode_publish
from paho.mqtt.client import (
    MQTT_ERR_CONN_LOST,
    MQTT_ERR_SUCCESS,
    Client,
    MQTTMessage,
    MQTTv5,
    MQTTv311,
)
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers
from paho.mqtt.reasoncodes import ReasonCode

from zonecast.devices.payloads import MAX_LIST_BYTES

READ_BYTES = 2**15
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

    paho reads each packet in three calls, and writes each acknowledgement in one more.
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

    deliver: Callable[[PublishPacket], None]

    def take(self, data: bytes) -> None:
        """Handle these packets. The first may have begun earlier, and the last may go on later."""
        self._sock_recv = BytesIO(data).read  # type: ignore[assignment,method-assign]
        code = MQTT_ERR_SUCCESS
        while self._sock and not (code := self._packet_read()):
            pass
        # To paho, the end of the data looks like that of the connection, but it keeps its place.
        if self._sock and code != MQTT_ERR_CONN_LOST:
            self._loop_rc_handle(code)

    def cut_short(self, limit: int, is_spared: Callable[[str], bool] = lambda topic: False) -> bool:
        """Hold only so many bytes of the packet being read. Return whether it has more."""
        incoming = self._in_packet
        if (size := incoming["remaining_length"]) <= limit:
            return False
        packet = incoming["packet"]
        topic = packet[2 : 2 + int.from_bytes(packet[:2])].decode(errors="replace")
        if size <= MAX_LIST_BYTES and is_spared(topic):
            return False
        del packet[limit:]
        return True

    def _create_socket(self) -> Any:
        wrapped: Any = super()._create_socket()
        batched = BatchedSocket(wrapped)
        self._unsent = batched.unsent
        return batched

    def _handle_publish(self) -> MQTTErrorCode:
        """paho would wrap each in a message that has a lock and a condition of its own."""
        incoming = self._in_packet
        message = decode_publish(incoming["command"], incoming["packet"], MQTTv311)
        if message.qos > 1:
            return super()._handle_publish()
        if self._protocol == MQTTv5:  # its properties are never used, and dear to unpack
            skipped = sum(VariableByteIntegers.decode(message.payload[:4]))  # type: ignore[no-untyped-call]
            message = message._replace(payload=message.payload[skipped:])
        self.deliver(message)
        if message.qos and not self._manual_ack:
            self._unsent += _PUBACK + message.mid.to_bytes(2)
        return MQTT_ERR_SUCCESS

    def _handle_on_message(self, message: MQTTMessage) -> None:
        """Only one at QoS 2 comes this way, from a subscription that a session had before."""
        flags = message.dup, message.qos, message.retain
        self.deliver(PublishPacket(*flags, message._topic, message.mid, None, message.payload))

    def _handle_pubackcomp(self, cmd: Literal["PUBACK", "PUBCOMP"]) -> MQTTErrorCode:
        """Most hold only a packet id, for which paho would build its tables of names anew."""
        packet = self._in_packet["packet"]
        if len(packet) == 2 and (mid := int.from_bytes(packet)) in self._out_messages:
            return self._do_on_publish(mid, *_PLAIN_SUCCESS)
        return super()._handle_pubackcomp(cmd)

    def _easy_log(self, *_: Any) -> None:
        pass
