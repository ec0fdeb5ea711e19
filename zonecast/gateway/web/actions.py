"""What an operator can do over HTTP. No action changes the site file, so none turns control on."""

from typing import Any

import msgspec
import structlog

from zonecast.errors import ZonecastError
from zonecast.gateway.view import SiteView

log = structlog.get_logger()


class Action(msgspec.Struct, forbid_unknown_fields=True):
    """An action's fields are those of its request's JSON body."""

    async def carry_out(self, site: SiteView) -> dict[str, Any]:
        """Return what to add to the answer, or raise `ZonecastError` if nothing was done."""
        raise NotImplementedError


class _Pause(Action):
    async def carry_out(self, site: SiteView) -> dict[str, Any]:
        try:
            await site.set_paused(True)
        except OSError as error:
            log.error("pause_not_stored", cause=str(error))
            return {
                "warning": "The pause holds, but it could not be stored, so a restart will lift "
                f"it: {error.strerror or error}."
            }
        return {}


class _Resume(Action):
    async def carry_out(self, site: SiteView) -> dict[str, Any]:
        try:
            await site.set_paused(False)
        except OSError as error:
            raise ZonecastError(
                f"the stored pause could not be removed, so it holds: {error.strerror or error}"
            ) from None
        return {}


ACTIONS: dict[str, type[Action]] = {"pause": _Pause, "resume": _Resume}
