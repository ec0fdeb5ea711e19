"""Remote calls on a zone's device: `explain` and `forecast_now`."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec
import structlog

from zonecast.gateway.control.wording import zone_control
from zonecast.gateway.supervision import supervised
from zonecast.gateway.view import SiteView

MAX_CALLS_A_MINUTE = 60
"""For the whole site."""

FRESH_S = 10
"""Advice this new is not issued again, which also makes a repeated call harmless."""

log = structlog.get_logger()
Reply = Callable[[dict[str, Any]], None]


class RemoteCalls:
    """Owns the remote calls that are being answered, and the limit on their rate."""

    def __init__(self, site: SiteView) -> None:
        self._site = site
        self._recent: deque[float] = deque(maxlen=MAX_CALLS_A_MINUTE)
        self._forecast_at: dict[str, float] = {}

    def start(self, zone: str, method: str, reply: Reply) -> None:
        now = asyncio.get_running_loop().time()
        if len(self._recent) == MAX_CALLS_A_MINUTE and now - self._recent[0] < 60:
            reply(failure(f"the site takes {MAX_CALLS_A_MINUTE} calls a minute; try again later"))
            return
        self._recent.append(now)
        supervised(self._answer(zone, method, reply), "thingsboard.call")

    async def _answer(self, zone: str, method: str, reply: Reply) -> None:
        try:
            match "".join(filter(str.isalpha, method.lower())):
                case "explain":
                    reply({"ok": True, **await self._explain(zone)})
                case "forecastnow":
                    reply({"ok": True, **await self._forecast_now(zone)})
                case _:
                    reply(failure("there is no such method; call explain or forecast_now"))
        except Exception:  # the call's one supervisor
            log.exception("call_failed", zone=zone)
            reply(failure("the call failed; the gateway's log says why"))

    async def _explain(self, zone: str) -> dict[str, Any]:
        explanation = await self._site.explain(zone)
        return {"explanation": explanation, **await zone_control(self._site, zone)}

    async def _forecast_now(self, zone: str) -> dict[str, Any]:
        now = asyncio.get_running_loop().time()
        if now - self._forecast_at.get(zone, now - FRESH_S) >= FRESH_S:
            self._forecast_at[zone] = now
            status = await self._site.forecast_now(zone)
        else:
            status = self._site.zone_status(zone)
        return {"ts": status.issued, **(msgspec.to_builtins(status.advice) or {})}


def failure(cause: str) -> dict[str, Any]:
    return {"ok": False, "error": cause}
