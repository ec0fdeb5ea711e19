"""Routes, and the listening socket."""

import asyncio
import errno
import logging
import os
from importlib import resources

import msgspec
from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from zonecast.errors import ZonecastError, suggestion
from zonecast.gateway.view import SiteView
from zonecast.gateway.web.api import ZoneList, site_summary, zone_detail
from zonecast.gateway.web.guard import add_protective_headers, refusal

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_FILE_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}


async def serve(site: SiteView) -> None:
    """Answer requests until cancelled."""
    http = site.settings.http
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(_Routes(site).application(), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, http.host, http.port).start()
        await asyncio.Event().wait()
    except OSError as error:
        raise ZonecastError(
            f"the status page cannot listen on {http.listen}: {_cause(error)}; "
            "set another address as listen under [http]"
        ) from None
    finally:
        await runner.cleanup()


def _cause(error: OSError) -> str:
    if error.errno == errno.EADDRINUSE:
        return "another program, perhaps another zonecast, has that port"
    if error.errno and error.errno in errno.errorcode:
        return os.strerror(error.errno)
    return error.strerror or "this machine does not have that address"


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp's report of a malformed request quotes it, password and all."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


class _Routes:
    def __init__(self, site: SiteView) -> None:
        self._site = site
        self._password = site.settings.http.login()
        self._zone_list = ZoneList(site)
        self._files = {
            file.name: file for file in (resources.files(__package__) / "static").iterdir()
        }

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._admit])
        application.on_response_prepare.append(add_protective_headers)
        application.add_routes(
            [
                web.get("/", self._file),
                web.get("/static/{file}", self._file),
                web.get("/healthz", self._health),
                web.get("/metrics", self._metrics),
                web.get("/api/site", self._summary),
                web.get("/api/zones", self._zones),
                web.get(r"/api/zones/{zone:[\s\S]*}", self._zones),
            ]
        )
        return application

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        refused = None if request.path == "/healthz" else refusal(request, self._password)
        return await handler(request) if refused is None else refused

    async def _file(self, request: web.Request) -> web.Response:
        if (file := self._files.get(request.match_info.get("file", "index.html"))) is None:
            raise web.HTTPNotFound
        kind = _FILE_TYPES[file.name.rpartition(".")[2]]
        return web.Response(body=file.read_bytes(), content_type=kind, charset="utf-8")

    async def _health(self, request: web.Request) -> web.Response:
        if not (problems := self._site.problems()):
            return web.Response(text="ok\n")
        details = problems if refusal(request, self._password) is None else []
        return web.Response(status=503, text="\n".join(["unhealthy", *details, ""]))

    async def _metrics(self, _: web.Request) -> web.Response:
        metrics = await self._site.metrics()
        return web.Response(body=metrics, headers={hdrs.CONTENT_TYPE: _METRICS_TYPE})

    async def _summary(self, _: web.Request) -> web.Response:
        return _json(site_summary(self._site))

    async def _zones(self, request: web.Request) -> web.Response:
        # `?zone=` reaches any name. In a path, clients and proxies rewrite "..", and some "/".
        zone = request.match_info.get("zone") or request.query.get("zone")
        if not zone:
            zones = await self._zone_list.current()
            return _json({"site": site_summary(self._site), "zones": zones})
        if zone not in self._site.zones:
            hint = await asyncio.to_thread(suggestion, zone, self._site.zones)
            return _json({"error": f"there is no zone named {zone!r}{hint}"}, status=404)
        return _json(await zone_detail(self._site, zone))


def _json(content: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(content)
    return web.Response(body=body, status=status, content_type="application/json")
