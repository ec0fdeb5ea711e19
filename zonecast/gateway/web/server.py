"""Listens for HTTP, and limits each connection."""

import asyncio
import errno
import os
from contextlib import closing
from http import HTTPStatus
from typing import Any, cast

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from zonecast.config.model import HttpSettings
from zonecast.errors import ZonecastError
from zonecast.gateway.view import SiteView
from zonecast.gateway.web.actions import ACTIONS_PATH, action_routes
from zonecast.gateway.web.api import Routes
from zonecast.gateway.web.guard import READING, Guard, refuse_other_sites

MAX_CONNECTIONS = 128
MAX_HEAD_BYTES = 32 * 2**10
MAX_BODY_BYTES = 4 * 2**10
RECEIVE_S = 10
ANSWER_S = 60
"""For making an answer, and again for sending it."""
STOP_S = 0.05

_CSP = "Content-Security-Policy"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Connection": "close",
    _CSP: _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Server": "zonecast",  # in place of aiohttp's, which gives versions
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_MALFORMED = "Malformed request.\n"

log = structlog.get_logger()


async def serve(site: SiteView) -> None:
    """Answer requests until cancelled."""
    http = site.settings.http
    guard = Guard(http.login(), http.port)
    middlewares = [_explain_errors, refuse_other_sites, guard.check]
    app = web.Application(middlewares=middlewares, client_max_size=MAX_BODY_BYTES)
    app.add_routes([*action_routes(site), *Routes(site, guard.admits).table()])
    runner = web.AppRunner(app, shutdown_timeout=STOP_S)
    await runner.setup()
    try:
        with closing(await _listen(http, cast(web.Server, runner.server))):
            await asyncio.Event().wait()
    finally:
        await runner.cleanup()


async def _listen(http: HttpSettings, server: web.Server) -> asyncio.Server:
    loop = asyncio.get_running_loop()
    try:
        return await loop.create_server(lambda: _Connection(server), http.host, http.port)
    except OSError as error:
        raise ZonecastError(
            f"the status page cannot listen on {http.listen}: {_cause(error)}; "
            "set another address as listen under [http]"
        ) from None


def _cause(error: OSError) -> str:
    if error.errno == errno.EADDRINUSE:
        return "another program, perhaps another zonecast, has that port"
    if error.errno and error.errno in errno.errorcode:
        return os.strerror(error.errno)
    return error.strerror or "this machine does not have that address"


@web.middleware
async def _explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    route = request.match_info.route.resource
    if (
        route is None
        and request.method not in READING
        and not request.path.startswith(ACTIONS_PATH)
    ):
        return web.Response(
            text="Nothing here can be changed.\n",
            status=HTTPStatus.METHOD_NOT_ALLOWED,
            headers={"Allow": "GET, HEAD"},
        )
    try:
        return await handler(request)
    except web.HTTPNotFound:
        return web.Response(text="There is no such page.\n", status=HTTPStatus.NOT_FOUND)
    except web.HTTPException:
        raise
    except Exception:  # one page's fault must not stop the advice
        log.exception("request_failed", path=route.canonical if route else None)
        return web.Response(
            text="The log says what failed.\n", status=HTTPStatus.INTERNAL_SERVER_ERROR
        )


class _Connection(web.RequestHandler):
    """One request and its answer, under the limits that aiohttp has no options for."""

    def __init__(self, server: web.Server) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            max_line_size=MAX_HEAD_BYTES,
            max_field_size=MAX_HEAD_BYTES,
            lingering_time=0,
            auto_decompress=False,
        )
        self._server = server
        self._head = bytearray()
        self._has_whole_head = False
        self._deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._socket = cast(asyncio.Transport, transport)
        self._abort_after(RECEIVE_S)
        if len(self._server.connections) > MAX_CONNECTIONS:
            self._make_room()

    def data_received(self, data: bytes) -> None:
        if not self._has_whole_head:
            self._head += data
            self._has_whole_head = b"\r\n\r\n" in self._head[:MAX_HEAD_BYTES].lstrip()
            if self._has_whole_head:
                self._abort_after(ANSWER_S)
            elif len(self._head) > MAX_HEAD_BYTES:
                self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
                return
        super().data_received(data)

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client such as netcat closes its half, and still waits for the answer."""
        return self._has_whole_head

    def connection_lost(self, exc: BaseException | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        super().connection_lost(exc)

    async def start(self) -> None:
        try:
            await super().start()
        except ValueError:  # a target such as http://xn--/ passes the parser, but is no URL
            self._refuse(HTTPStatus.BAD_REQUEST)

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        """Every answer passes here, also those that no middleware sees."""
        if self.connected:
            self._abort_after(ANSWER_S)
        resp.headers.update(_HEADERS | {_CSP: resp.headers.get(_CSP, _POLICY)})
        resp.force_close()
        return await super().finish_response(request, resp, start_time)

    def handle_error(
        self, request: web.BaseRequest, status: int = 500, *_: Any, **__: Any
    ) -> web.StreamResponse:
        """aiohttp would log and echo a request that it cannot parse, password and all."""
        return web.Response(text=_MALFORMED, status=status)

    def _make_room(self) -> None:
        """File handles must remain for the links and the state.

        The connection that has been silent longest goes, so that idle ones keep nobody out.
        """
        connections = cast(list[_Connection], self._server.connections)
        still_open = [each for each in connections if not each._socket.is_closing()]
        if len(still_open) > MAX_CONNECTIONS:
            next(each for each in still_open if not each._has_whole_head)._socket.abort()

    def _abort_after(self, seconds: float) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = asyncio.get_running_loop().call_later(seconds, self._socket.abort)

    def _refuse(self, status: HTTPStatus) -> None:
        """Answer before there is a request for aiohttp to answer."""
        lines = [
            f"HTTP/1.1 {status.value} {status.phrase}",
            f"Content-Length: {len(_MALFORMED)}",
            "Content-Type: text/plain; charset=utf-8",
            *(f"{name}: {value}" for name, value in _HEADERS.items()),
            "",
            _MALFORMED,
        ]
        self._socket.write("\r\n".join(lines).encode())
        self._socket.close()
