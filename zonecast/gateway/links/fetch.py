"""One HTTP GET, bounded in time and size."""

from collections.abc import Mapping

import aiohttp
from yarl import URL

from zonecast.config.values import is_loopback
from zonecast.gateway.links.base import ANSWER_TIMEOUT_S, LinkError


async def fetch(
    who: str, url: URL, limit: int, headers: Mapping[str, str] | None = None, redirects: int = 0
) -> bytes:
    """Errors name `who` and never the URL, which may hold a key."""
    timeout = aiohttp.ClientTimeout(total=ANSWER_TIMEOUT_S)
    by_proxy = url.scheme == "https" and not is_loopback(url.host or "")
    body = bytearray()
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=by_proxy) as http,
            http.get(
                url, headers=headers, allow_redirects=redirects > 0, max_redirects=redirects + 1
            ) as response,
        ):
            if response.status != 200:
                hint = "; check the user and password" if response.status in (401, 403) else ""
                raise LinkError(f"{who} answered HTTP {response.status}{hint}")
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > limit:
                    raise LinkError(f"{who} sent more than {limit:,} bytes")
    except (aiohttp.ClientError, TimeoutError) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise LinkError(f"cannot reach {who}: {cause}") from None
    return bytes(body)
