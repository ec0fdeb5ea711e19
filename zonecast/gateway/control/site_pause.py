"""A pause of the whole site, which an operator and ThingsBoard each set and lift for themselves."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import structlog

from zonecast.gateway.state.pause import is_paused, set_paused

OPERATOR, THINGSBOARD = "an operator", "ThingsBoard"

log = structlog.get_logger()


class SitePause:
    """Owns who has paused the site. The commands reach it through a file."""

    def __init__(self, state_dir: Path, on_change: Callable[[bool], None]) -> None:
        self._state_dir, self._on_change = state_dir, on_change
        self._sources: set[str] = set()
        self._is_on_disk = False

    @property
    def sources(self) -> list[str]:
        return [source for source in (OPERATOR, THINGSBOARD) if source in self._sources]

    def look(self) -> None:
        """Only a change of the file counts, so that a pause which it could not take still holds."""
        if (is_on_disk := is_paused(self._state_dir)) != self._is_on_disk:
            self._is_on_disk = is_on_disk
            self._set(OPERATOR, is_on_disk)

    async def set_by_operator(self, is_wanted: bool) -> None:
        if is_wanted:
            self._set(OPERATOR, True)
        await asyncio.to_thread(set_paused, self._state_dir, is_wanted)
        self._is_on_disk = is_wanted
        self._set(OPERATOR, is_wanted)

    def set_by_thingsboard(self, is_wanted: bool) -> None:
        self._set(THINGSBOARD, is_wanted)

    def _set(self, source: str, is_wanted: bool) -> None:
        if is_wanted != (source in self._sources):
            self._sources ^= {source}
            log.info("site_paused" if is_wanted else "site_resumed", by=source)
            self._on_change(bool(self._sources))
