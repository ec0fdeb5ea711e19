"""Few wake-ups, and one system call each way for each: they cost more than parsing does."""

import socket
import ssl
from io import BytesIO
from typing import Any

from paho.mqtt.client import Client

READ_BYTES = 2**15
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)

_PAUSES_S = (*[0.0] * 6, 0.001, 0.002, 0.004, 0.008, 0.014)
_USUAL_IN_FLIGHT = 20
_TIMES_TO_BE_SURE = 5


class Pace:
    """Lets messages gather between reads, for as long as no queue builds up at the broker.

    A broker sends only so many messages before it wants them acknowledged. A batch of that size
    shows a queue, so reading goes on at once, and then slows down step by step.
    """

    def __init__(self) -> None:
        self._step = self._largest = self._times_largest = 0

    def pause_after(self, batch: int, size: int, after_pause: bool) -> float:
        if after_pause and batch:
            self._times_largest = self._times_largest + 1 if batch == self._largest else 0
        self._largest = max(self._largest, batch)
        # A broker that was given a lower limit than the usual one reaches it time after time.
        at_own_limit = after_pause and self._times_largest >= _TIMES_TO_BE_SURE
        if batch >= _USUAL_IN_FLIGHT or at_own_limit or size >= READ_BYTES:
            self._step = 0
        elif self._step < len(_PAUSES_S) - 1:
            self._step += 1
        return _PAUSES_S[self._step]


class BatchedSocket:
    """paho reads each packet in three calls and writes each acknowledgement in one more.

    Here those calls go to memory, and the owner calls `fill` and `flush`.
    """

    def __init__(self, wrapped: socket.socket) -> None:
        wrapped.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = wrapped
        self._inbox = BytesIO()
        self._outbox = bytearray()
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
        self._inbox = BytesIO(data)
        self.unread = len(data)
        return self.unread

    def flush(self) -> bool:
        """Send what can be sent, and say whether that was everything."""
        try:
            while self._outbox:
                del self._outbox[: self._socket.send(self._outbox)]
        except _WOULD_BLOCK:
            return False
        return True

    def recv(self, size: int) -> bytes:
        if not (data := self._inbox.read(size)):
            raise BlockingIOError
        self.unread -= len(data)
        return data

    def send(self, data: bytes) -> int:
        self._outbox += data
        return len(data)

    def close(self) -> None:
        self.unread = 0
        try:
            self.flush()
        except OSError:
            self._outbox.clear()
        self._socket.close()


class BatchedClient(Client):
    def _create_socket(self) -> Any:
        wrapped: Any = super()._create_socket()
        return BatchedSocket(wrapped)
