"""Who may see the site. Occupancy says when a home is empty."""

import base64
import hmac
from http import HTTPStatus
from urllib.parse import urlsplit

from zonecast.config.values import is_loopback
from zonecast.gateway.web.transport import Request, Response

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
PROTECTIVE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_NEEDS_PASSWORD = Response(
    b"Give the password of http.password, with any user name.\n",
    HTTPStatus.UNAUTHORIZED,
    headers={"WWW-Authenticate": 'Basic realm="zonecast", charset="UTF-8"'},
)
_NEEDS_LOOPBACK_NAME = Response(
    b"Open this page as localhost or 127.0.0.1, or set http.password to use any name.\n",
    HTTPStatus.FORBIDDEN,
)


def refusal(request: Request, password: str | None) -> Response | None:
    """The answer to a request that may not see the site, or None for one that may."""
    if password:
        is_right = hmac.compare_digest(_given_password(request), password.encode())
        return None if is_right else _NEEDS_PASSWORD
    # Any web page could otherwise read the site, by pointing its own name at 127.0.0.1.
    return None if _is_addressed_to_loopback(request) else _NEEDS_LOOPBACK_NAME


def _given_password(request: Request) -> bytes:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return b""
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


def _is_addressed_to_loopback(request: Request) -> bool:
    try:
        return is_loopback(urlsplit("//" + request.headers.get("host", "")).hostname or "")
    except ValueError:
        return False
