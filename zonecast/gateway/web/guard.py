"""Decides who may see and change the site.

Occupancy says when a home is empty, so every route is private unless `OPEN_PATHS` names it.
"""

import base64
import hmac
import ipaddress
import secrets
import time
from collections import deque
from dataclasses import dataclass, field
from http import HTTPStatus
from math import ceil
from urllib.parse import urlsplit

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from zonecast.config.values import is_loopback
from zonecast.gateway.web.actions import refusal
from zonecast.gateway.web.api import OPEN_PATHS

READING = ("GET", "HEAD")
FREE_GUESSES, GUESS_EVERY_S = 10, 10
MOST_CLIENTS = 256
"""Those with recent wrong passwords. Any more share one allowance."""

log = structlog.get_logger()


@web.middleware
async def refuse_other_sites(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A browser reaches loopback, and adds a password that it holds, for any page that asks."""
    if request.method in READING:
        return await handler(request)
    if _is_from_another_site(request):
        return refusal("another web site may change nothing here", HTTPStatus.FORBIDDEN)
    # A form cannot send this type, and another site's script needs a consent that it never gets.
    if request.content_type != "application/json":
        return refusal("send Content-Type: application/json", HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
    return await handler(request)


def _is_from_another_site(request: web.Request) -> bool:
    """The browser's own verdict comes first, since a proxy may have rewritten the host."""
    if relation := request.headers.get("Sec-Fetch-Site"):  # sent only over TLS and to loopback
        return relation != "same-origin"
    origin, host = request.headers.get("Origin"), request.headers.get("Host", "").lower()
    return origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")


@dataclass(slots=True)
class _Guesses:
    """One client's wrong passwords."""

    forgiven_at: float = 0.0
    tried: deque[int] = field(default_factory=lambda: deque(maxlen=FREE_GUESSES))
    """Their hashes. A page or a scraper that repeats an old password is not guessing."""

    @property
    def wait_s(self) -> float:
        return max(self.forgiven_at - time.monotonic() - (FREE_GUESSES - 1) * GUESS_EVERY_S, 0)

    def count(self, given: bytes) -> None:
        self.forgiven_at = max(self.forgiven_at, time.monotonic()) + GUESS_EVERY_S
        self.tried.append(hash(given))


class Guard:
    """Asks for the password, or where there is none for a loopback name."""

    def __init__(self, password: str | None, port: int) -> None:
        self._password = password
        self._guesses: dict[str, _Guesses] = {}
        self._cookie, self._known = f"zonecast-{port}", secrets.token_urlsafe()
        """Marks a browser that has given the password. It opens nothing by itself."""

    def admits(self, request: web.Request) -> bool:
        if not self._password:
            # Any web page could otherwise read the site, by pointing its own name at 127.0.0.1.
            return _is_addressed_to_loopback(request)
        if not (given := _given_password(request)):
            return False
        client = self._client(request)
        guesses = self._guesses.get(client) or _Guesses()
        if guesses.wait_s or hash(given) in guesses.tried:
            return False
        if hmac.compare_digest(given, self._password.encode()):
            return True
        if guesses.forgiven_at < time.monotonic():
            log.warning("wrong_password", client=request.remote)
        guesses.count(given)
        self._guesses[client] = guesses
        return False

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        route = request.match_info.route.resource
        if route and route.canonical in OPEN_PATHS:
            return await handler(request)
        if not self.admits(request):
            raise self._refusal(request)
        response = await handler(request)
        if self._password and not self._is_known(request):
            response.set_cookie(self._cookie, self._known, httponly=True, samesite="Strict")
        return response

    def _refusal(self, request: web.Request) -> web.HTTPException:
        if not self._password:
            return web.HTTPForbidden(
                text="Open this page as localhost or 127.0.0.1, "
                "or set http.password to use any name.\n"
            )
        given, guesses = _given_password(request), self._guesses.get(self._client(request))
        if given and guesses and guesses.wait_s and hash(given) not in guesses.tried:
            seconds = ceil(guesses.wait_s)
            return web.HTTPTooManyRequests(
                text=f"Too many wrong passwords have come from there. Try again in {seconds} s.\n",
                headers={"Retry-After": str(seconds)},
            )
        # A challenge would have the browser hold the page's own request until it timed out.
        is_script = request.headers.get("Zonecast-Source") == "page"
        challenge = {"WWW-Authenticate": 'Basic realm="zonecast", charset="UTF-8"'}
        return web.HTTPUnauthorized(
            text="Give the password of http.password, with any user name.\n",
            headers=None if is_script else challenge,
        )

    def _is_known(self, request: web.Request) -> bool:
        given = request.cookies.get(self._cookie, "").encode(errors="replace")
        return hmac.compare_digest(given, self._known.encode())

    def _client(self, request: web.Request) -> str:
        """Known browsers count apart, so that a guesser behind the same proxy keeps none out."""
        if self._is_known(request):
            return "known"
        network = _network_of(request.remote or "0.0.0.0")
        if network not in self._guesses and len(self._guesses) >= MOST_CLIENTS:
            now = time.monotonic()
            self._guesses = {at: g for at, g in self._guesses.items() if g.forgiven_at > now}
            if len(self._guesses) >= MOST_CLIENTS:
                return "others"
        return network


def _network_of(address: str) -> str:
    """One IPv6 machine can take any address of its network."""
    return str(ipaddress.ip_network((address, 64), strict=False)) if ":" in address else address


def _given_password(request: web.Request) -> bytes:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return b""
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


def _is_addressed_to_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(urlsplit("//" + request.headers.get("Host", "")).hostname or "")
    except ValueError:
        return False
