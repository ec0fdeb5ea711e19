"""A link to a Z-Wave JS server. A node gets no command but those given to `send`."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

import msgspec
import structlog

from zonecast.config.model import ZwaveServerSettings
from zonecast.devices.dialects.zwave.server import ZwaveFrame, read_frame, scrubbed
from zonecast.devices.payloads import MAX_LIST_BYTES, REFUSALS, reason
from zonecast.gateway.links.base import (
    ANSWER_TIMEOUT_S,
    LONGEST_DEVICE_DELAY_S,
    Link,
    LinkContext,
    LinkError,
    keep_connected,
)
from zonecast.gateway.supervision import supervised

if TYPE_CHECKING:
    from aiohttp import ClientWebSocketResponse

NEWEST_SCHEMA = 52
_HEARTBEAT_S = 30
_STATE_TIMEOUT_S = 60
_SCHEMA_ID, _STATE_ID = "schema", "state"

log = structlog.get_logger()


class _Result(msgspec.Struct, rename="camel"):
    message_id: object = _STATE_ID


class ZwaveLink(Link):
    """Owns the socket to one Z-Wave JS server. It is up once the network's state has come."""

    def __init__(self, server: ZwaveServerSettings, context: LinkContext) -> None:
        self._url = server.url
        self._shown_url = server.url.partition("?")[0]
        self._context = context
        self._socket: ClientWebSocketResponse | None = None
        self._sending: set[asyncio.Task[None]] = set()
        self._is_up = self._is_probing = False

    @property
    def is_up(self) -> bool:
        return self._is_up

    async def run(self) -> NoReturn:
        await keep_connected(self._context.name, self._session, LONGEST_DEVICE_DELAY_S)

    async def restate(self) -> None:
        if self._socket:
            await self._socket.send_json({"command": "start_listening", "messageId": _STATE_ID})

    async def probe(self, seconds: float) -> None:
        """The server's first frame holds all that it knows, so there is no more to wait for."""
        self._is_probing = True
        await self._session()

    def send(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """The payload is one of the server's JSON commands. It has no topics, and retains none."""
        if self._socket and self._is_up:
            writing = _write(self._socket, payload.decode())
            task = supervised(writing, f"link.{self._context.name}.send")
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def flush(self) -> None:
        if self._sending:
            await asyncio.wait(self._sending)

    async def _session(self) -> None:
        import aiohttp  # slow to import and large, and many sites have no such server

        timeout = aiohttp.ClientTimeout(total=ANSWER_TIMEOUT_S)
        try:
            async with (
                aiohttp.ClientSession(timeout=timeout) as http,
                http.ws_connect(
                    self._url, heartbeat=_HEARTBEAT_S, max_msg_size=MAX_LIST_BYTES
                ) as socket,
            ):
                await self._listen(socket)
        except aiohttp.WSServerHandshakeError as error:
            cause = f"it is not a Z-Wave JS server (HTTP {error.status}); that is often port 3000"
            raise LinkError(f"cannot connect to {self._shown_url}: {cause}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = getattr(error, "strerror", None) or "it did not answer"
            raise LinkError(f"cannot connect to {self._shown_url}: {cause}") from None
        finally:
            self._socket = None
            for task in self._sending:
                task.cancel()
            if self._is_up:
                self._set_up(False)

    async def _listen(self, socket: "ClientWebSocketResponse") -> None:
        from aiohttp import WSMsgType

        while not (self._is_probing and self._is_up):
            received = await socket.receive(None if self._is_up else _STATE_TIMEOUT_S)
            if received.type is not WSMsgType.TEXT:
                raise LinkError(f"the connection to {self._shown_url} ended")
            if (frame := self._read(received.data)) is None:
                continue
            if frame.success is False:
                self._refused(frame, received.data)
            elif frame.max_schema_version is not None:
                # `set_api_schema` is the name that servers of every age know.
                schema = min(frame.max_schema_version, NEWEST_SCHEMA)
                command = {"command": "set_api_schema", "messageId": _SCHEMA_ID}
                await socket.send_json(command | {"schemaVersion": schema})
                self._socket = socket
                await self.restate()
            elif frame.event and frame.event.event == "driver ready":
                await self.restate()
            else:
                self._pass_on(frame)

    def _read(self, text: str) -> ZwaveFrame | None:
        try:
            return read_frame(text)
        except REFUSALS as error:
            if not self._is_up:
                raise LinkError(f"{self._shown_url} cannot be read: {reason(error)}") from None
            # The frame may hold a secret, so only the fact of it goes on, to be counted.
            self._context.on_message("", b"an unreadable frame", False)
            return None

    def _refused(self, frame: ZwaveFrame, text: str) -> None:
        """The link cannot go on without its own commands. One given to `send` is only logged."""
        if msgspec.json.decode(text, type=_Result).message_id in (_SCHEMA_ID, _STATE_ID):
            raise LinkError(f"{self._shown_url} refused to send its state: {frame.error_code}")
        log.warning("command_refused", link=self._context.name, cause=frame.error_code)

    def _pass_on(self, frame: ZwaveFrame) -> None:
        if frame.state() and not self._is_up:
            self._set_up(True)
        if self._is_up and (payload := scrubbed(frame)):
            self._context.on_message("", payload, False)

    def _set_up(self, is_up: bool) -> None:
        self._is_up = is_up
        if self._is_probing:
            return
        if is_up:
            log.info("link_up", link=self._context.name)
        self._context.on_state(is_up)


async def _write(socket: "ClientWebSocketResponse", text: str) -> None:
    with suppress(ConnectionError):  # the listening side finds the loss too, and reconnects
        await socket.send_str(text)
