"""A socket that makes one system call each way per wake-up."""

import socket
import ssl
from io import BytesIO
from typing import Any

from paho.mqtt.client import Client

READ_BYTES = 2**15
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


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
