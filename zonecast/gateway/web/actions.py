"""The routes by which operators act. None changes the site file, so none turns control on."""

import asyncio
from functools import partial
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from zonecast.errors import InputError
from zonecast.gateway.actions.ledger import ActionSource
from zonecast.gateway.actions.requests import REQUESTS, ScopedRequest, read_request
from zonecast.gateway.view import SiteView

ACTIONS_PATH = "/api/actions"
BODY_S = 10
LOG_ENTRIES = 50
_SOURCES = {source.value: source for source in (ActionSource.PAGE, ActionSource.COMMAND_LINE)}


def action_routes(site: SiteView) -> list[web.RouteDef]:
    return [
        web.get(ACTIONS_PATH, partial(_list, site)),
        web.post(ACTIONS_PATH + "/{name}", partial(_act, site)),
    ]


def refusal(cause: str, status: HTTPStatus) -> web.Response:
    return _answer({"ok": False, "error": cause}, status)


async def _list(site: SiteView, request: web.Request) -> web.Response:
    if (wrong := _refusal_if_misdirected(site, request)) is not None:
        return wrong
    query, last = request.query, request.query.get("last", str(LOG_ENTRIES))
    if not (last.isdecimal() and len(last) < 10):
        return refusal("last: give a number of log entries, such as 50", HTTPStatus.BAD_REQUEST)
    try:
        about = ScopedRequest(zone=query.get("zone"), group=query.get("group"))
        return _answer({"ok": True, **site.actions.listing(about, int(last))})
    except InputError as error:
        return refusal(str(error), HTTPStatus.BAD_REQUEST)


async def _act(site: SiteView, request: web.Request) -> web.Response:
    if (name := request.match_info["name"]) not in REQUESTS:
        return refusal(f"the actions are {', '.join(REQUESTS)}", HTTPStatus.NOT_FOUND)
    try:
        body = await asyncio.wait_for(request.read(), BODY_S)
    except web.HTTPRequestEntityTooLarge:
        return refusal(
            f"the request is over {request.client_max_size:,} bytes",
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        )
    except (OSError, HttpProcessingError, web.RequestPayloadError):
        return refusal("the body did not arrive whole", HTTPStatus.BAD_REQUEST)
    if (wrong := _refusal_if_misdirected(site, request)) is not None:
        return wrong
    source = _SOURCES.get(request.headers.get("Zonecast-Source", ""), ActionSource.API)
    try:
        return _answer(await site.actions.carry_out(read_request(name, body), source))
    except InputError as error:
        return refusal(str(error), HTTPStatus.BAD_REQUEST)


def _refusal_if_misdirected(site: SiteView, request: web.Request) -> web.Response | None:
    """Two site files may name one port, and a command must not act on the other's building."""
    name = site.settings.site.name
    if request.query.get("site", name) == name:
        return None
    return refusal(f"this address serves another site, {name!r}", HTTPStatus.MISDIRECTED_REQUEST)


def _answer(content: object, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
    return web.json_response(body=msgspec.json.encode(content), status=status)
