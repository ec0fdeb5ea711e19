"""What each path answers."""

import asyncio
import errno
import os
from http import HTTPStatus
from pathlib import Path

import msgspec

from zonecast.errors import ZonecastError, suggestion
from zonecast.gateway.view import SiteView
from zonecast.gateway.web.api import ZoneList, site_summary, zone_detail
from zonecast.gateway.web.guard import PROTECTIVE_HEADERS, refusal
from zonecast.gateway.web.transport import Request, Response, Server

_STATIC = Path(__file__).with_name("static")
_FILE_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_METRICS_TYPE = "text/plain; version=0.0.4"


async def serve(site: SiteView) -> None:
    """Answer requests until cancelled."""
    http, server = site.settings.http, Server(_Routes(site).answer, PROTECTIVE_HEADERS)
    try:
        await server.listen(http.host, http.port)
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


class _Routes:
    def __init__(self, site: SiteView) -> None:
        self._site = site
        self._password = site.settings.http.login()
        self._zone_list = ZoneList(site)
        self._files = {f"/static/{file.name}": file for file in _STATIC.iterdir()}
        self._files["/"] = _STATIC / "index.html"

    async def answer(self, request: Request) -> Response:
        refused = refusal(request, self._password)
        if request.path == "/healthz":
            return self._health(with_reasons=not refused)
        if refused:
            return refused
        if file := self._files.get(request.path):
            return Response(file.read_bytes(), content_type=_FILE_TYPES[file.suffix])
        match request.path.split("/", 3)[1:]:
            case ["metrics"]:
                return Response(await self._site.metrics(), content_type=_METRICS_TYPE)
            case ["api", "site"]:
                return _json(site_summary(self._site))
            case ["api", "zones", *name]:
                # `?zone=` reaches any name. In a path, clients and proxies rewrite "..".
                zone = "".join(name) or request.query.get("zone")
                return await (self._zone(zone) if zone else self._zones())
        return Response(b"There is no such page.\n", HTTPStatus.NOT_FOUND)

    def _health(self, *, with_reasons: bool) -> Response:
        if not (problems := self._site.problems()):
            return Response(b"ok\n")
        lines = ["unhealthy", *(problems if with_reasons else []), ""]
        return Response("\n".join(lines).encode(), HTTPStatus.SERVICE_UNAVAILABLE)

    async def _zones(self) -> Response:
        zones = await self._zone_list.current()
        return _json({"site": site_summary(self._site), "zones": zones})

    async def _zone(self, zone: str) -> Response:
        if zone in self._site.zones:
            return _json(await zone_detail(self._site, zone))
        hint = await asyncio.to_thread(suggestion, zone, self._site.zones)
        return _json({"error": f"there is no zone named {zone!r}{hint}"}, HTTPStatus.NOT_FOUND)


def _json(content: object, status: int = HTTPStatus.OK) -> Response:
    return Response(msgspec.json.encode(content), status, "application/json")
