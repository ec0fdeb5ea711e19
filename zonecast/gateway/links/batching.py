"""Few wake-ups, and one system call each way for each: they cost more than parsing does."""

import socket
import ssl
from collections.abc import Callable
from io import BytesIO
from typing import Any

from paho.mqtt.client import MQTT_ERR_SUCCESS, Client, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode

from zonecast.devices.payloads import MAX_LIST_BYTES

READ_BYTES = 2**15
_PUBACK = b"\x40\x02"
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)

_PAUSE_STEP_MS, _LONGEST_PAUSE_MS = 8, 68
_MOST_PER_PAUSE = 120
"""Far fewer than a broker will queue."""
USUAL_IN_FLIGHT = 20
_REPEATS_AT_LIMIT = 5


class ReadPacer:
    """Decides the pause between reads, so that one cold start of the CPU serves many messages.

    A broker sends only so many messages before it wants them acknowledged. A batch of that size
    shows that more are queued, and those are fetched before the next pause.
    """

    def __init__(self) -> None:
        self._pause_ms = 0
        self._since_pause = 0
        """Messages read since the last pause."""
        self._previous_batch = 0
        self._largest_batch = 0
        self._largest_repeats = 0

    def pause_after(self, batch: int, after_pause: bool) -> float:
        """Seconds until the next read, or 0 to read when something arrives."""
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
        return self._pause_ms / 1000

    def _is_full(self, batch: int, after_pause: bool) -> bool:
        """A broker that was given a lower limit than the usual one reaches it time after time."""
        if after_pause:
            self._largest_repeats = self._largest_repeats + 1 if batch == self._largest_batch else 0
        self._largest_batch = max(self._largest_batch, batch)
        at_own_limit = batch == self._largest_batch and self._largest_repeats >= _REPEATS_AT_LIMIT
        return batch >= USUAL_IN_FLIGHT or at_own_limit


class BatchedSocket:
    """A socket whose reads and writes go to memory, until its owner calls `fill` or `flush`.

    paho reads each packet in three calls, and writes each acknowledgement in one more.
    """

    def __init__(self, wrapped: socket.socket) -> None:
        wrapped.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = wrapped
        self._received = BytesIO()
        self._unsent = bytearray()
        self.unread = 0
        self.is_tls = isinstance(wrapped, ssl.SSLSocket)
        self.fileno = wrapped.fileno
        self.setblocking = wrapped.setblocking

    def fill(self) -> int:
        """Fetch what has arrived, and return its size. TLS gives one whole record at a time."""
        try:
            data = self._socket.recv(READ_BYTES)
        except _WOULD_BLOCK:
            return 0
        if not data:
            raise ConnectionError("the server closed the connection")
        self._received = BytesIO(data)
        self.unread = len(data)
        return self.unread

    def flush(self) -> bool:
        """Send what can be sent, and say whether that was everything."""
        try:
            while self._unsent:
                del self._unsent[: self._socket.send(self._unsent)]
        except _WOULD_BLOCK:
            return False
        return True

    def recv(self, size: int) -> bytes:
        if not (data := self._received.read(size)):
            raise BlockingIOError
        self.unread -= len(data)
        return data

    def send(self, data: bytes) -> int:
        self._unsent += data
        return len(data)

    def close(self) -> None:
        self.unread = 0
        try:
            self.flush()
        except OSError:
            self._unsent.clear()
        self._socket.close()


class BatchedClient(Client):
    """paho's client, less its cost on each message for threads, logs and per-topic callbacks.

    These hooks are private to paho, which is why pyproject.toml bounds its minor version
    and each has a test of its own.
    """

    deliver: Callable[[MQTTMessage], None]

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
        vars(self).update(_sock_recv=batched.recv, _handle_on_message=self.deliver)
        self._send = batched.send
        return batched

    def _send_puback(self, mid: int) -> MQTTErrorCode:
        self._send(_PUBACK + mid.to_bytes(2))
        return MQTT_ERR_SUCCESS

    def _easy_log(self, *_: Any) -> None:
        pass
