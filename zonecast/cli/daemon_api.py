"""Asks the running daemon, for `status` and `explain`."""

import base64
import json
import os
import re
from argparse import ArgumentParser, Namespace
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from zonecast.cli.options import add_site_option
from zonecast.errors import InputError, ZonecastError

TIMEOUT_S = 20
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


def ask(arguments: Namespace, zone: str = "") -> dict[str, Any]:
    """The API's answer for one zone, or for the whole site."""
    address, password = _daemon(arguments)
    status, body = _get(
        address, f"/api/zones?{urlencode({'zone': zone}, errors='replace')}", password
    )
    if status == HTTPStatus.UNAUTHORIZED:
        raise InputError(
            f"zonecast at {address} wants {'another' if password else 'a'} password; "
            f"set http.password or {_PASSWORD_VARIABLE} to the one that it was started with"
        )
    if status == HTTPStatus.FORBIDDEN:
        raise InputError(f"{address} refuses that name; ask it as 127.0.0.1, or set http.password")
    try:
        answer = dict(json.loads(body))
    except (ValueError, TypeError):
        answer = {}
    if status == HTTPStatus.NOT_FOUND and zone and "error" in answer:
        raise InputError(printable(str(answer["error"])))
    if ("zone" if zone else "zones") not in answer:
        raise ZonecastError(f"{address} did not answer as zonecast does (HTTP {status})")
    return answer


def print_json(answer: dict[str, Any]) -> None:
    print(json.dumps(answer))


def printable(text: str) -> str:
    return _TERMINAL_CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)


def _daemon(arguments: Namespace) -> tuple[str, str | None]:
    """Its address and password."""
    has_no_site_file = arguments.config == Path("site.toml") and not arguments.config.exists()
    if arguments.address or has_no_site_file:
        return _typed_address(arguments.address or _DEFAULT_ADDRESS), os.getenv(_PASSWORD_VARIABLE)
    from zonecast.config.settings import load_settings  # slow to import

    http = load_settings(arguments.config).http
    if not http.listen:
        raise InputError(f"{arguments.config}: http.listen is empty, so there is no API to ask")
    host = f"[{http.host}]" if ":" in http.host else http.host
    return f"{_LOOPBACK_FOR.get(host, host)}:{http.port}", http.login()


def _typed_address(text: str) -> str:
    """Also take the page's address, as pasted from a browser."""
    found = re.fullmatch(
        r"(?:http://)?((?:[\w.-]+|\[[0-9a-f:]+\]):(\d{1,5}))(?:/.*)?", text.strip()
    )
    if not found or int(found[2]) > 65_535:
        raise InputError(f"write --address as HOST:PORT, such as {_DEFAULT_ADDRESS}")
    return found[1]


def _get(address: str, path: str, password: str | None) -> tuple[int, bytes]:
    # http.client takes no proxy from the environment and follows no redirect, so the password
    # and the answer go nowhere else.
    credentials = base64.b64encode(f"zonecast:{password}".encode()).decode()
    headers = {"Authorization": f"Basic {credentials}"} if password else {}
    try:
        with closing(HTTPConnection(address, timeout=TIMEOUT_S)) as connection:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read()
    except ConnectionRefusedError:
        raise ZonecastError(
            f"zonecast is not running at {address}; start it with `zonecast run`, "
            "or name its site file with -c"
        ) from None
    except (OSError, HTTPException, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ZonecastError(printable(f"no answer from zonecast at {address}: {cause}")) from None
