"""A link to a Z-Wave JS server. It only listens, and sends no command to any node."""

from collections.abc import Callable
from typing import NoReturn

import aiohttp

from zonecast.devices.dialects.zwave.server import Frame, read_frame, scrubbed
from zonecast.devices.payloads import MAX_LIST_BYTES, REFUSALS, reason
from zonecast.gateway.links.connection import ANSWER_TIMEOUT_S, LinkError, OnMessage
from zonecast.gateway.links.mqtt import LONGEST_DELAY_S
from zonecast.gateway.links.reconnect import keep_connected

NEWEST_SCHEMA = 52
_HEARTBEAT_S = 30
_STATE_TIMEOUT_S = 60


class ZwaveLink:
    """The link is up from the moment that the server has sent its network's state."""

    def __init__(
        self, name: str, url: str, on_message: OnMessage, on_state: Callable[[bool], None]
    ) -> None:
        self._name = name
        self._url = url
        self._shown_url = url.partition("?")[0]
        self._on_message = on_message
        self._on_state = on_state
        self._socket: aiohttp.ClientWebSocketResponse | None = None
        self.is_up = False

    async def run(self) -> NoReturn:
        await keep_connected(self._name, self.session, LONGEST_DELAY_S)

    async def ask_for_state(self) -> None:
        if self._socket:
            await self._socket.send_json({"command": "start_listening", "messageId": "state"})

    async def session(self, once: bool = False) -> None:
        """Connect, and listen until the connection ends or, with `once`, the state has come."""
        timeout = aiohttp.ClientTimeout(total=ANSWER_TIMEOUT_S)
        try:
            async with (
                aiohttp.ClientSession(timeout=timeout) as http,
                http.ws_connect(
                    self._url, heartbeat=_HEARTBEAT_S, max_msg_size=MAX_LIST_BYTES
                ) as socket,
            ):
                await self._listen(socket, once)
        except aiohttp.WSServerHandshakeError as error:
            cause = f"it is not a Z-Wave JS server (HTTP {error.status}); that is often port 3000"
            raise LinkError(f"cannot connect to {self._shown_url}: {cause}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = getattr(error, "strerror", None) or "it did not answer"
            raise LinkError(f"cannot connect to {self._shown_url}: {cause}") from None
        finally:
            self._socket = None
            if self.is_up:
                self.is_up = False
                self._on_state(False)

    async def _listen(self, socket: aiohttp.ClientWebSocketResponse, once: bool) -> None:
        while not (once and self.is_up):
            received = await socket.receive(None if self.is_up else _STATE_TIMEOUT_S)
            if received.type is not aiohttp.WSMsgType.TEXT:
                raise LinkError(f"the connection to {self._shown_url} ended")
            if (frame := self._read(received.data)) is None:
                continue
            if frame.success is False:
                raise LinkError(f"{self._shown_url} refused to send its state: {frame.error_code}")
            if frame.max_schema_version is not None:
                # `set_api_schema` is the name that servers of every age know.
                schema = min(frame.max_schema_version, NEWEST_SCHEMA)
                command = {"command": "set_api_schema", "messageId": "schema"}
                await socket.send_json(command | {"schemaVersion": schema})
                self._socket = socket
                await self.ask_for_state()
            elif frame.event and frame.event.event == "driver ready":
                await self.ask_for_state()
            else:
                self._pass_on(frame)

    def _read(self, text: str) -> Frame | None:
        try:
            return read_frame(text)
        except REFUSALS as error:
            if not self.is_up:
                raise LinkError(f"{self._shown_url} cannot be read: {reason(error)}") from None
            # The frame may hold a secret, so only the fact of it goes on, to be counted.
            self._on_message("", b"an unreadable frame", False)
            return None

    def _pass_on(self, frame: Frame) -> None:
        if frame.state() and not self.is_up:
            self.is_up = True
            self._on_state(True)
        if self.is_up and (payload := scrubbed(frame)):
            self._on_message("", payload, False)
