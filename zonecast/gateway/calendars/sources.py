"""Gets a calendar's outline from its file or URL. No message names a URL."""

import asyncio
from pathlib import Path

from zonecast.config.calendar_address import CalendarAddress
from zonecast.errors import InputError
from zonecast.gateway.calendars.outline import MOST_BYTES, Outline, outline_of

MOST_REDIRECTS = 5

Fetched = Outline | str
"""An outline, or why there is none."""


def read_file(path: Path) -> Fetched:
    try:
        if path.exists() and not path.is_file():
            return "is not a file"
        with path.open("rb") as file:
            return _outline(file.read(MOST_BYTES + 1))
    except OSError as error:
        return str(error.strerror)


async def fetch_outline(address: CalendarAddress) -> Fetched:
    if address.path:
        return await asyncio.to_thread(read_file, address.path)
    from yarl import URL  # part of aiohttp's weight, which a site with only files is spared

    from zonecast.gateway.links.base import LinkError
    from zonecast.gateway.links.fetch import fetch

    written = str(address.url)
    try:
        # A signed URL must arrive as it was written.
        url = URL(written, encoded=written.isascii() and " " not in written)
        content = await fetch("its server", url, MOST_BYTES, redirects=MOST_REDIRECTS)
    except LinkError as error:
        return str(error)
    except ValueError:
        return "its URL is not valid"
    return await asyncio.to_thread(_outline, content)


def _outline(content: bytes) -> Fetched:
    try:
        return outline_of(content)
    except InputError as error:
        return str(error)
