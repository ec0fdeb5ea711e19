"""Answers one GET on each connection. aiohttp's server would cost the daemon 6 MiB more."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import parse_qsl, unquote

import h11
import structlog

MAX_CONNECTIONS = 128
MAX_HEAD_BYTES = 32 * 2**10
RECEIVE_S = 10
SEND_S = 60

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Request:
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    """By lower-case name."""


@dataclass(frozen=True, slots=True)
class Response:
    body: bytes
    status: int = HTTPStatus.OK
    content_type: str = "text/plain"
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Server:
    answer: Callable[[Request], Awaitable[Response]]
    headers: Mapping[str, str]
    """Sent with every response."""
    _open: set[asyncio.Task[None]] = field(default_factory=set, init=False)

    async def listen(self, host: str, port: int) -> None:
        """Until cancelled."""
        with closing(await asyncio.start_server(self._accept, host, port)):
            try:
                await asyncio.Event().wait()
            finally:
                for task in self._open:
                    task.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._open) >= MAX_CONNECTIONS:  # file handles must remain for the links and state
            writer.close()
            return
        task = asyncio.create_task(self._converse(reader, writer), name="http.connection")
        self._open.add(task)
        task.add_done_callback(self._open.discard)
        task.add_done_callback(lambda _: writer.transport.abort())

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = h11.Connection(h11.SERVER, MAX_HEAD_BYTES)
        with suppress(OSError):  # the client left, or took too long
            try:
                head = await _receive(connection, reader)
            except h11.RemoteProtocolError as error:  # not logged: it may quote a password
                head, response = None, Response(b"Malformed request.\n", error.error_status_hint)
            else:
                if not isinstance(head, h11.Request):
                    return
                response = await self._respond(head)
            writer.write(connection.send(self._head(response)))
            if head is None or head.method != b"HEAD":
                writer.write(connection.send(h11.Data(response.body)))
            writer.close()
            await asyncio.wait_for(writer.wait_closed(), SEND_S)

    async def _respond(self, head: h11.Request) -> Response:
        if head.method not in (b"GET", b"HEAD"):
            allowed = {"Allow": "GET, HEAD"}
            return Response(
                b"Nothing here can be changed.\n", HTTPStatus.METHOD_NOT_ALLOWED, headers=allowed
            )
        path, _, query = head.target.decode().partition("?")
        headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
        try:
            return await self.answer(Request(unquote(path), dict(parse_qsl(query)), headers))
        except Exception:  # one page's fault must not stop the advice
            log.exception("request_failed", path=path)
            return Response(b"The log says what failed.\n", HTTPStatus.INTERNAL_SERVER_ERROR)

    def _head(self, response: Response) -> h11.Response:
        headers = {
            "Connection": "close",
            "Content-Length": str(len(response.body)),
            "Content-Type": f"{response.content_type}; charset=utf-8",
            **self.headers,
            **response.headers,
        }
        status = HTTPStatus(response.status)
        return h11.Response(status_code=status, reason=status.phrase, headers=[*headers.items()])


async def _receive(connection: h11.Connection, reader: asyncio.StreamReader) -> object:
    """The request's head, or the end of the connection."""
    async with asyncio.timeout(RECEIVE_S):
        while (event := connection.next_event()) is h11.NEED_DATA:
            connection.receive_data(await reader.read(4096))
    return event
