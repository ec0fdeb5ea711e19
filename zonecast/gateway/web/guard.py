"""Who may see the site. Occupancy says when a home is empty."""

import base64
import hmac

from aiohttp import hdrs, web

from zonecast.config.values import is_loopback

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Server": "zonecast",
    "X-Content-Type-Options": "nosniff",
}


def refusal(request: web.Request, password: str | None) -> web.Response | None:
    """The answer to a request that may not see the site, or None for one that may."""
    if password:
        if hmac.compare_digest(_given_password(request), password.encode()):
            return None
        return web.Response(
            status=401,
            text="Give the password of http.password, with any user name.\n",
            headers={hdrs.WWW_AUTHENTICATE: 'Basic realm="zonecast", charset="UTF-8"'},
        )
    if _is_addressed_to_loopback(request):
        return None
    # Any web page could otherwise read the site, by pointing its own name at 127.0.0.1.
    return web.Response(
        status=403,
        text="Open this page as localhost or 127.0.0.1, or set http.password to use any name.\n",
    )


async def add_protective_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _given_password(request: web.Request) -> bytes:
    scheme, _, credentials = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    try:
        return (
            base64.b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
        )
    except ValueError:
        return b""


def _is_addressed_to_loopback(request: web.Request) -> bool:
    try:
        return is_loopback(request.url.host or "")
    except ValueError:
        return False
