"""ThingsBoard's REST API: logging in, staying logged in, and waiting out its limits."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from zonecast.config.values import is_loopback
from zonecast.errors import InputError, ZonecastError
from zonecast.history.options import ReadOptions

RETRY_WAITS_S = (1, 2, 4, 8, 16, 32)
_LONGEST_WAIT_S = 120
_TIMEOUT_S = 120
_LARGEST_ANSWER = 32 << 20
_TEMPORARY_STATUSES = (429, 500, 502, 503, 504)

Answer = TypeVar("Answer")


class ForbiddenError(InputError):
    """The user is logged in, but may not read this."""


class _Tokens(msgspec.Struct):
    token: str


def server_url(source: str) -> URL:
    """Return the server's address, fit to show."""
    try:
        url = URL(source)
    except ValueError:
        url = URL()
    if not url.host:
        raise InputError("write ThingsBoard's address as https://HOST or https://HOST:PORT")
    if url.user or url.password:
        raise InputError(
            "take the login out of the address; set THINGSBOARD_USERNAME and THINGSBOARD_PASSWORD"
        )
    return url.with_path(url.path.rstrip("/").removesuffix("/api"))


@asynccontextmanager
async def connect(url: URL, options: ReadOptions) -> AsyncIterator["RestClient"]:
    if url.scheme != "https" and not (options.allow_plaintext or is_loopback(url.host or "")):
        raise InputError(
            f"the login and the history would cross to {url.host} unencrypted; "
            "use https://, or pass --allow-plaintext on a network that you trust"
        )
    try:
        tls = ssl.create_default_context(cafile=options.ca_file)
    except OSError:
        raise InputError(f"{options.ca_file}: cannot read a PEM certificate from it") from None
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=tls),
        timeout=aiohttp.ClientTimeout(_TIMEOUT_S),
        trust_env=url.scheme == "https" and not is_loopback(url.host or ""),
    ) as session:
        yield RestClient(session, url)


class RestClient:
    """A login to ThingsBoard's REST API, which it renews, and requests that it retries."""

    def __init__(self, session: aiohttp.ClientSession, url: URL) -> None:
        self._session = session
        self._url = url
        self._api_key = _secret("THINGSBOARD_API_KEY")
        self._login = {
            key: _secret(f"THINGSBOARD_{key.upper()}") for key in ("username", "password")
        }
        if not (self._api_key or all(self._login.values())):
            raise InputError(
                f"to read from {url}, set THINGSBOARD_API_KEY, or THINGSBOARD_USERNAME and "
                "THINGSBOARD_PASSWORD; a device's token is not enough"
            )
        self._authorization = f"ApiKey {self._api_key}" if self._api_key else ""
        self._logging_in = asyncio.Lock()
        self._heard = False
        """Until the server has answered once, failing to connect means a wrong address."""

    async def get(self, path: str, kind: type[Answer], **query: str | int) -> Answer:
        return self.decode(await self.get_bytes(path, **query), kind)

    async def get_bytes(self, path: str, **query: str | int) -> bytes:
        refused = ""
        for _ in range(3):
            authorization = await self._renew(refused)
            status, body = await self._request(path, query, authorization)
            if status != HTTPStatus.UNAUTHORIZED:
                break
            refused = authorization
        return self._checked(path, status, body)

    def decode(self, body: bytes, kind: type[Answer]) -> Answer:
        try:
            return msgspec.json.decode(body, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise InputError(
                f"{self._url} does not answer as ThingsBoard does; give the server's address alone"
            ) from None

    async def _renew(self, refused: str) -> str:
        """Return credentials other than those refused, logging in once for all who wait."""
        async with self._logging_in:
            if self._authorization != refused:
                return self._authorization
            if self._api_key:
                raise InputError(
                    f"{self._url} refuses THINGSBOARD_API_KEY; keys need ThingsBoard 4.3 or newer"
                )
            status, body = await self._request("api/auth/login", {}, "", self._login)
            tokens = self.decode(self._checked("api/auth/login", status, body), _Tokens)
            self._authorization = f"Bearer {tokens.token}"
            return self._authorization

    async def _request(
        self,
        path: str,
        query: Mapping[str, str | int],
        authorization: str,
        json: Mapping[str, str] | None = None,
    ) -> tuple[int, bytes]:
        for wait_s in (*RETRY_WAITS_S, None):
            asked_s = 0
            try:
                async with self._session.request(
                    "POST" if json else "GET",
                    self._url / path,
                    params=query,
                    json=json,
                    headers={"X-Authorization": authorization} if authorization else {},
                    allow_redirects=False,  # the credentials would follow
                ) as response:
                    if response.status not in _TEMPORARY_STATUSES:
                        return response.status, await self._body(response)
                    cause = f"it answers with status {response.status}"
                    if (asked := response.headers.get("Retry-After", "")).isdecimal():
                        asked_s = min(int(asked), _LONGEST_WAIT_S)
            except aiohttp.ClientSSLError:
                raise InputError(
                    f"{self._url}: TLS failed; check the address, or pass its CA as --ca-file"
                ) from None
            except (aiohttp.ClientError, TimeoutError) as error:
                if isinstance(error, aiohttp.ClientConnectorError) and not self._heard:
                    raise ZonecastError(f"cannot reach {self._url}: {error.strerror}") from None
                cause = f"the connection failed ({type(error).__name__})"
            if wait_s is not None:
                await asyncio.sleep(max(wait_s, asked_s))
        raise ZonecastError(f"{self._url}: {cause}; run this again to go on from where it stopped")

    async def _body(self, response: aiohttp.ClientResponse) -> bytes:
        self._heard = True
        body = bytearray()
        async for part in response.content.iter_any():
            body += part
            if len(body) > _LARGEST_ANSWER:
                raise ZonecastError(
                    f"{self._url} sent an answer of over {_LARGEST_ANSWER >> 20} MB"
                )
        return bytes(body)

    def _checked(self, path: str, status: int, body: bytes) -> bytes:
        """The server's own words are never shown, as they may quote what it was sent."""
        if status == HTTPStatus.OK:
            return body
        if status == HTTPStatus.UNAUTHORIZED:
            raise InputError(f"{self._url} refuses THINGSBOARD_USERNAME and THINGSBOARD_PASSWORD")
        if status == HTTPStatus.FORBIDDEN:
            raise ForbiddenError(f"{self._url}: this user may not read /{path}")
        fix = "give the address that it redirects to" if status // 100 == 3 else "check the address"
        raise InputError(f"{self._url} answers /{path} with status {status}; {fix}")


def _secret(variable: str) -> str:
    secret = os.environ.get(variable, "")
    if path := os.environ.get(f"{variable}_FILE"):
        secret = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    if not secret.strip().isprintable():
        raise InputError(f"{variable} must be one line of text")
    return secret.strip()
