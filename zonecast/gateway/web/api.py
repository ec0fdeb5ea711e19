"""What each path answers: the status page, its JSON and actions, metrics and health."""

import asyncio
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from zonecast import __version__
from zonecast.errors import ZonecastError, suggestion
from zonecast.gateway.control.wording import site_control, zone_control
from zonecast.gateway.view import SiteView
from zonecast.gateway.web.actions import ACTIONS
from zonecast.gateway.web.report import REPORT_PATH, serve_report
from zonecast.inference.publication import SITE_ALARMS, ZONE_ALARMS, ZoneStatus
from zonecast.readings import MAIN_LINK

OPEN_PATHS = ("/healthz",)
"""These need no password."""
ACTIONS_PATH = "/api/actions/"
BODY_S = 10
REUSE_S = 30
ZONES_PER_TURN = 100
"""How many zones are listed before device messages get a turn on the event loop."""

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
        self._zone_list = _ZoneList(site)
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
            web.post(ACTIONS_PATH + "{name}", self._act),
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
        # `?zone=` reaches any name. In a path, clients and proxies rewrite "..".
        if zone := request.match_info.get("zone") or request.query.get("zone"):
            return await self._zone(zone)
        zones = await self._zone_list.current()
        return _json({"site": _site_summary(self._site), "zones": zones})

    async def _zone(self, zone: str) -> web.Response:
        if zone in self._site.zones:
            return _json(await _zone_detail(self._site, zone))
        hint = await asyncio.to_thread(suggestion, zone, self._site.zones)
        return _json({"error": f"there is no zone named {zone!r}{hint}"}, HTTPStatus.NOT_FOUND)

    async def _act(self, request: web.Request) -> web.Response:
        if (kind := ACTIONS.get(request.match_info["name"])) is None:
            return refusal(f"the actions are {', '.join(ACTIONS)}", HTTPStatus.NOT_FOUND)
        try:
            body = await asyncio.wait_for(request.read(), BODY_S)
            action = msgspec.json.decode(body or b"{}", type=kind)
        except web.HTTPRequestEntityTooLarge:
            return refusal("the body is too large", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        except (OSError, HttpProcessingError, web.RequestPayloadError):
            return refusal("the body did not arrive whole", HTTPStatus.BAD_REQUEST)
        except ValueError as error:
            return refusal(f"the body does not suit this action: {error}", HTTPStatus.BAD_REQUEST)
        try:
            outcome = await action.carry_out(self._site)
        except ZonecastError as error:
            return refusal(str(error), HTTPStatus.INTERNAL_SERVER_ERROR)
        return _json({"ok": True, **outcome, "site": _site_summary(self._site)})


def refusal(cause: str, status: HTTPStatus) -> web.Response:
    return _json({"ok": False, "error": cause}, status)


def _response(body: bytes, content_type: str, status: int = HTTPStatus.OK) -> web.Response:
    return web.Response(body=body, status=status, content_type=content_type, charset="utf-8")


def _json(content: object, status: int = HTTPStatus.OK) -> web.Response:
    return _response(msgspec.json.encode(content), "application/json", status)


class _OccupancyForecast(msgspec.Struct, omit_defaults=True):
    """The part of a forecast that the heat map draws, left unparsed."""

    t0: int
    step_s: int
    p_occupied: msgspec.Raw = msgspec.Raw()


_occupancy_of = msgspec.json.Decoder(_OccupancyForecast).decode


def _site_summary(site: SiteView) -> dict[str, Any]:
    place, values, links = site.settings.site, site.site_values(), site.links()
    down = [name for name, is_up in links.items() if not is_up]
    return {
        "name": place.name,
        "timezone": place.timezone,
        "temperature_unit": place.temperature_unit,
        "version": __version__,
        "model": site.bundle.version,
        "now": round(site.now() * 1000),
        "revision": site.revision,
        "attention": [
            *(problem.removesuffix(".") for problem in site.problems()),
            *(text for key, text in SITE_ALARMS.items() if values.get(key)),
            *(f"The link to {name} is down" for name in down if name != MAIN_LINK),
        ],
        "control": site_control(site),
        "links": links,
        "outbox_pending": site.outbox_pending(),
        "values": values,
    }


async def _zone_detail(site: SiteView, zone: str) -> dict[str, Any]:
    status, devices = site.zone_status(zone), site.devices(zone)
    control = await zone_control(site, zone)
    past = await site.last_day(zone) if status.advice else None
    explanation = await site.explain(zone)
    return {
        **_advice(status, site.now()),
        **status.values,
        "forecast": status.forecast and msgspec.Raw(status.forecast),
        "timezone": site.settings.site.timezone,
        "past": past,
        "devices": devices,
        "explanation": explanation,
        **control,
    }


class _ZoneList:
    """Every zone in brief, encoded anew when the site changes or advice may have expired."""

    def __init__(self, site: SiteView) -> None:
        self._site = site
        self._lock = asyncio.Lock()
        self._made_for: object = None
        self._zones: list[msgspec.Raw] = []

    async def current(self) -> list[msgspec.Raw]:
        async with self._lock:
            state = self._site.revision, self._site.zones, self._site.now() // REUSE_S
            if state != self._made_for:
                self._zones, self._made_for = await self._encode(), state
            return self._zones

    async def _encode(self) -> list[msgspec.Raw]:
        encoded: list[msgspec.Raw] = []
        # The zones are looked up anew at each turn, since a reload may have changed them.
        while zones := self._site.zones[len(encoded) : len(encoded) + ZONES_PER_TURN]:
            now = self._site.now()
            briefs = (_brief(self._site.zone_status(zone), now) for zone in zones)
            encoded.extend(msgspec.Raw(msgspec.json.encode(brief)) for brief in briefs)
            await asyncio.sleep(0)
        return encoded


def _brief(status: ZoneStatus, now: float) -> dict[str, Any]:
    brief = _advice(status, now)
    if "temperature" in status.values:
        brief["temperature"] = status.values["temperature"]
    brief["forecast"] = status.forecast and _occupancy_of(status.forecast)
    return brief


def _advice(status: ZoneStatus, now: float) -> dict[str, Any]:
    return {
        "zone": status.zone,
        "state": _state(status, now),
        "ts": status.issued,
        **(msgspec.to_builtins(status.advice) or {}),
        "attention": [text for key, text in ZONE_ALARMS.items() if status.values.get(key)],
    }


def _state(status: ZoneStatus, now: float) -> str:
    if (advice := status.advice) is None:
        return "starting"
    if advice.valid_until <= now * 1000:
        return "expired"
    if status.is_set_back:
        return "set back"
    return "abstaining" if advice.abstain_reason else "normal"
