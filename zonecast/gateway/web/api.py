"""What each path answers: the status page, its JSON, metrics and health."""

import asyncio
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from zonecast import __version__
from zonecast.errors import suggestion
from zonecast.gateway.control.wording import site_control
from zonecast.gateway.view import SiteView
from zonecast.gateway.web.attention import site_attention
from zonecast.gateway.web.report import REPORT_PATH, serve_report
from zonecast.gateway.web.zones import ZoneList, zone_detail

OPEN_PATHS = ("/healthz",)
"""These need no password."""

_STATIC = Path(__file__).with_name("static")
_FILE_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_METRICS_TYPE = "text/plain; version=0.0.4"


class Routes:
    """Each path that the daemon serves, with its handler."""

    def __init__(self, site: SiteView, may_see_site: Callable[[web.Request], bool]) -> None:
        self._site = site
        self._may_see_site = may_see_site
        self._zone_list = ZoneList(site)
        self._files = {file.name: file for file in _STATIC.iterdir()}

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._file),
            web.get("/static/{name}", self._file),
            web.get("/healthz", self._health),
            web.get("/metrics", self._metrics),
            web.get("/api/site", self._summary),
            web.get("/api/zones", self._zones),
            web.get("/api/zones/{zone:.*}", self._zones),
            web.get(REPORT_PATH, partial(serve_report, self._site)),
        ]

    async def _file(self, request: web.Request) -> web.Response:
        file = self._files.get(request.match_info.get("name", "index.html"))
        if file is None:
            raise web.HTTPNotFound
        return _response(file.read_bytes(), _FILE_TYPES[file.suffix])

    async def _health(self, request: web.Request) -> web.Response:
        if not (problems := self._site.problems()):
            return web.Response(text="ok\n")
        reasons = problems if self._may_see_site(request) else []
        text = "\n".join(["unhealthy", *reasons, ""])
        return web.Response(text=text, status=HTTPStatus.SERVICE_UNAVAILABLE)

    async def _metrics(self, request: web.Request) -> web.Response:
        from zonecast.gateway.web.metrics import render_metrics  # only a scraped site needs it

        return _response(await render_metrics(self._site), _METRICS_TYPE)

    async def _summary(self, request: web.Request) -> web.Response:
        return _json(_site_summary(self._site))

    async def _zones(self, request: web.Request) -> web.Response:
        self._site.want_headlines()  # for the findings
        # `?zone=` reaches any name. In a path, clients and proxies rewrite "..".
        if zone := request.match_info.get("zone") or request.query.get("zone"):
            return await self._zone(zone)
        zones = await self._zone_list.current()
        return _json({"site": _site_summary(self._site), "zones": zones})

    async def _zone(self, zone: str) -> web.Response:
        if zone in self._site.zones:
            return _json(await zone_detail(self._site, zone))
        hint = await asyncio.to_thread(suggestion, zone, self._site.zones)
        return _json({"error": f"there is no zone named {zone!r}{hint}"}, HTTPStatus.NOT_FOUND)


def _response(body: bytes, content_type: str, status: int = HTTPStatus.OK) -> web.Response:
    return web.Response(body=body, status=status, content_type=content_type, charset="utf-8")


def _json(content: object, status: int = HTTPStatus.OK) -> web.Response:
    return _response(msgspec.json.encode(content), "application/json", status)


def _site_summary(site: SiteView) -> dict[str, Any]:
    place, values, links = site.settings.site, site.site_values(), site.links()
    return {
        "name": place.name,
        "timezone": place.timezone,
        "temperature_unit": place.temperature_unit,
        "version": __version__,
        "model": site.bundle.version,
        "now": round(site.now() * 1000),
        "revision": site.revision,
        **site_attention(site, values, links),
        "control": site_control(site),
        "links": links,
        "outbox_pending": site.outbox_pending(),
        "values": values,
    }
