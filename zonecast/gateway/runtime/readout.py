"""What can be read off the running site at any moment, with no turn and no worker."""

from collections.abc import Mapping

from zonecast.config.model import Settings
from zonecast.gateway.actions.live import SiteActions
from zonecast.gateway.control.audit import AuditEntry, ThermostatStatus
from zonecast.gateway.control.driver import ControlDriver
from zonecast.gateway.runtime.clock import SiteClock
from zonecast.gateway.runtime.health import SiteHealth
from zonecast.gateway.runtime.outputs import SiteOutputs
from zonecast.gateway.runtime.pipeline import Pipeline
from zonecast.gateway.view import Counters
from zonecast.inference.live.advisor import Advisor
from zonecast.inference.publication import (
    DeviceStatus,
    ZoneNow,
    ZoneStatus,
)
from zonecast.inference.rules import ZoneRules
from zonecast.inference.ticks import AdviceInForce, Values


class SiteReadout:
    """The part of `RunningSite` that only reads. Its methods are those of `SiteView`."""

    actions: SiteActions
    _pipeline: Pipeline
    _clock: SiteClock
    _control: ControlDriver
    _health: SiteHealth
    _outputs: SiteOutputs

    @property
    def settings(self) -> Settings:
        return self._pipeline.settings

    @property
    def zones(self) -> tuple[str, ...]:
        return self._pipeline.zones

    @property
    def revision(self) -> int:
        return self._outputs.revision

    def now(self) -> float:
        return self._clock.now()

    def zone_status(self, zone: str) -> ZoneStatus:
        return self._advisor.status(zone)

    def devices(self, zone: str) -> list[DeviceStatus]:
        return self._advisor.devices(zone)

    def zone_now(self, zone: str) -> ZoneNow:
        return self._advisor.zone_now(zone)

    def zone_rules(self, zone: str) -> ZoneRules:
        return self._advisor.declarations.rules(zone)

    def advice_in_force(self, zone: str) -> AdviceInForce | None:
        return self._advisor.advice_in_force(zone)

    def device_name(self, link: str, device: str) -> str:
        return self._pipeline.router.name_of(link, device)

    def zone_figures(self) -> dict[str, Values]:
        return self._advisor.zone_figures()

    def counters(self) -> Counters:
        return self._health.counters(self._pipeline.traffic)

    def links(self) -> dict[str, bool]:
        return self._health.link_states()

    def outbox_pending(self) -> int | None:
        return self._outputs.uplink.pending if self._outputs.uplink else None

    def problems(self) -> list[str]:
        return self._health.problems()

    def thermostats(self, zone: str) -> list[ThermostatStatus]:
        return self._control.controller.status(zone)

    async def writes(self, zone: str, count: int) -> list[AuditEntry]:
        return await self._control.entries_of(zone, count)

    def muted(self, zone: str) -> Mapping[str, int]:
        return self.actions.effects.muted.get(zone, {})

    @property
    def _advisor(self) -> Advisor:
        return self._pipeline.advisor
