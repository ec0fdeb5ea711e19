"""Asks the running daemon, for `status`, `explain` and actions."""

import base64
import json
import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from zonecast.cli.options import add_site_option
from zonecast.errors import InputError, ZonecastError

if TYPE_CHECKING:
    from zonecast.config.model import Settings

TIMEOUT_S = 20
_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.NOT_FOUND,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.MISDIRECTED_REQUEST,
)
_PASSWORD_VARIABLE = "ZONECAST_HTTP__PASSWORD"
_DEFAULT_ADDRESS = "127.0.0.1:9464"
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}
_TERMINAL_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def add_daemon_options(parser: ArgumentParser) -> None:
    add_site_option(parser)
    parser.add_argument(
        "--address",
        metavar="HOST:PORT",
        help=f"ask there, with any password from {_PASSWORD_VARIABLE} "
        f"(default: the site file's http.listen, or with no site file {_DEFAULT_ADDRESS})",
    )
    parser.add_argument("--json", action="store_true", help="print the API's answer")


class NotAskedError(ZonecastError):
    """No daemon answered, or it did not let this command in."""


class _NotLetInError(NotAskedError, InputError):
    """The address or the password is wrong."""


def ask(arguments: Namespace, zone: str = "") -> dict[str, Any]:
    """The API's answer for one zone, or for the whole site."""
    query = {"zone": zone}
    return call(
        arguments, site_settings(arguments), "/api/zones", query, "zone" if zone else "zones"
    )


def site_settings(arguments: Namespace) -> "Settings | None":
    """None if the daemon is to be asked at an address, with no site file."""
    has_no_site_file = arguments.config == Path("site.toml") and not arguments.config.exists()
    if arguments.address or has_no_site_file:
        return None
    from zonecast.config.settings import load_settings  # slow to import

    return load_settings(arguments.config)


def call(
    arguments: Namespace,
    settings: "Settings | None",
    path: str,
    query: Mapping[str, object],
    expected_key: str,
    body: bytes | None = None,
) -> dict[str, Any]:
    """With a `body` it is a POST."""
    address, password = _daemon(arguments, settings)
    status, content = _send(address, f"{path}?{urlencode(query, errors='replace')}", password, body)
    if status == HTTPStatus.UNAUTHORIZED:
        raise _NotLetInError(
            f"zonecast at {address} wants {'another' if password else 'a'} password; "
            f"set http.password or {_PASSWORD_VARIABLE} to the one that it was started with"
        )
    if status == HTTPStatus.FORBIDDEN:
        raise _NotLetInError(
            f"{address} refuses that name; ask it as 127.0.0.1, or set http.password"
        )
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        raise NotAskedError(f"{address} has had too many wrong passwords; try again in a minute")
    try:
        answer = dict(json.loads(content))
    except (ValueError, TypeError):
        answer = {}
    if status in _REFUSALS and "error" in answer:
        is_another_site = status == HTTPStatus.MISDIRECTED_REQUEST
        raise (_NotLetInError if is_another_site else InputError)(printable(str(answer["error"])))
    if status != HTTPStatus.OK or expected_key not in answer:
        raise NotAskedError(f"{address} did not answer as zonecast does (HTTP {status})")
    return answer


def print_json(answer: dict[str, Any]) -> None:
    print(json.dumps(answer))


def printable(text: str) -> str:
    return _TERMINAL_CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)


def _daemon(arguments: Namespace, settings: "Settings | None") -> tuple[str, str | None]:
    """Its address and password."""
    if settings is None:
        return _typed_address(arguments.address or _DEFAULT_ADDRESS), os.getenv(_PASSWORD_VARIABLE)
    if not (http := settings.http).listen:
        raise _NotLetInError(f"{arguments.config}: http.listen is empty, so there is no API to ask")
    host = f"[{http.host}]" if ":" in http.host else http.host
    try:
        return f"{_LOOPBACK_FOR.get(host, host)}:{http.port}", http.login()
    except InputError as error:
        raise _NotLetInError(str(error)) from None


def _typed_address(text: str) -> str:
    """Also take the page's address, as pasted from a browser."""
    found = re.fullmatch(
        r"(?:http://)?((?:[\w.-]+|\[[0-9a-f:]+\]):(\d{1,5}))(?:/.*)?", text.strip()
    )
    if not found or int(found[2]) > 65_535:
        raise InputError(f"write --address as HOST:PORT, such as {_DEFAULT_ADDRESS}")
    return found[1]


def _send(address: str, path: str, password: str | None, body: bytes | None) -> tuple[int, bytes]:
    # http.client takes no proxy from the environment and follows no redirect, so the password
    # and the answer go nowhere else.
    credentials = base64.b64encode(f"zonecast:{password}".encode()).decode()
    headers = {"Authorization": f"Basic {credentials}"} if password else {}
    if body:
        headers |= {"Content-Type": "application/json", "Zonecast-Source": "command line"}
    try:
        with closing(HTTPConnection(address, timeout=TIMEOUT_S)) as connection:
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()
    except ConnectionRefusedError:
        raise NotAskedError(
            f"zonecast is not running at {address}; start it with `zonecast run`, "
            "or name its site file with -c"
        ) from None
    except (OSError, HTTPException, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise NotAskedError(printable(f"no answer from zonecast at {address}: {cause}")) from None
