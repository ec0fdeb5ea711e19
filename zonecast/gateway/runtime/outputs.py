"""Where the running site's publications go: the local broker, ThingsBoard and the page."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import msgspec

from zonecast.config.model import Settings
from zonecast.gateway.control.audit import AuditEntry
from zonecast.gateway.links.base import Receipt
from zonecast.gateway.outputs.local_broker import LocalBroker
from zonecast.gateway.state.model_store import ModelStore
from zonecast.gateway.view import SiteView
from zonecast.inference.live.advisor import Advisor
from zonecast.inference.publication import Publication

if TYPE_CHECKING:
    from zonecast.gateway.thingsboard.uplink import Uplink


class SiteOutputs:
    """Owns the local broker's topics, the uplink, and the revision that the page follows."""

    def __init__(self, settings: Settings, retain: Callable[[str, bytes], Receipt | None]) -> None:
        self.revision = 0
        self.uplink: Uplink | None = None
        self.must_restate = False
        """A broker that has restarted may have lost its retained messages."""
        self._retain = retain
        self._is_paused = False
        self._local_broker = LocalBroker(settings, retain)

    def open_uplink(self, site: SiteView, models: ModelStore, withdrawn_at_ms: int) -> None:
        from zonecast.gateway.thingsboard import uplink  # many sites do without

        self.uplink = uplink.Uplink(site.settings, site, models)
        self.uplink.release_withdrawals(withdrawn_at_ms)

    def follow(self, settings: Settings) -> None:
        self._local_broker, self.must_restate = LocalBroker(settings, self._retain), True

    def publish(self, publication: Publication, advisor: Advisor) -> None:
        if self.uplink:
            self.uplink.submit([publication])
        self._local_broker.publish(publication, advisor)
        self.revision += 1

    def report(self, zone: str, values: dict[str, Any]) -> None:
        """An event, which only ThingsBoard keeps. An empty `zone` is the site."""
        if self.uplink:
            self.uplink.report(zone, values)
        self.revision += 1

    def show_pause(self, is_paused: bool, *, has_ticked: bool) -> None:
        """Call it after any action. The first tick brings the site's values anyway."""
        if is_paused != self._is_paused and has_ticked:
            self.report("", {"site_paused": is_paused})
        self._is_paused = is_paused
        self.revision += 1

    def report_write(self, entry: AuditEntry) -> None:
        self.report(entry.zone, {"setpoint_write": msgspec.to_builtins(entry)})

    async def restate_if_due(self, site: SiteView) -> None:
        if self.must_restate:
            self.must_restate = False
            for zone in site.zones:
                self._local_broker.announce(zone)
                self._local_broker.show(site.zone_status(zone))
                await asyncio.sleep(0)
