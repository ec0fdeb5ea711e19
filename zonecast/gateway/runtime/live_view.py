"""The `SiteView` of a running site."""

from collections.abc import Mapping

from zonecast.bins import Table
from zonecast.config.model import Settings, ZoneSettings
from zonecast.gateway.runtime.clock import EARLIEST, SLACK_S
from zonecast.gateway.runtime.site import RunningSite
from zonecast.inference.forecast.explain import NO_FORECAST_YET, Explainer
from zonecast.inference.forecast.outlook import RecentForecasts
from zonecast.inference.publication import DeviceStatus, LastDay, ZoneStatus
from zonecast.inference.reports import Values
from zonecast.models.bundle import Bundle
from zonecast.readings import MAIN_LINK
from zonecast.timebase import VALID_S


class LiveView:
    def __init__(self, site: RunningSite) -> None:
        self._site = site

    @property
    def settings(self) -> Settings:
        return self._site.engine.settings

    @property
    def zones(self) -> tuple[str, ...]:
        return self._site.engine.zones

    @property
    def bundle(self) -> Bundle:
        return self._site.bundle

    @property
    def revision(self) -> int:
        return self._site.revision

    def now(self) -> float:
        return self._site.clock.now()

    def zone_status(self, zone: str) -> ZoneStatus:
        return self._site.zone(zone).status()

    def devices(self, zone: str) -> list[DeviceStatus]:
        return self._site.engine.core.devices(self._site.zone(zone).number)

    def site_values(self) -> Values:
        return self._site.site_values()

    def links(self) -> dict[str, bool]:
        uplink = self._site.uplink
        return {**self._site.links.states(), **({"thingsboard": uplink.is_up} if uplink else {})}

    def outbox_pending(self) -> int | None:
        return self._site.uplink.pending if self._site.uplink else None

    def problems(self) -> list[str]:
        """An uplink outage is not among them: the outbox is there for that."""
        site, now = self._site, self.now()
        if now < EARLIEST:
            return ["The clock has not been set, so no advice is given."]
        if now < site.engine.now - SLACK_S:
            return ["The clock has gone back. Advice resumes when it has caught up."]
        states = site.links.states()
        problems = {
            "There is no current forecast yet.": now - site.last_tick_at > VALID_S,
            "The device broker is not connected.": not states[MAIN_LINK],
            "State cannot be saved. Is the disk full?": site.keeper.cannot_write,
        }
        return [problem for problem, holds in problems.items() if holds]

    async def metrics(self) -> bytes:
        from zonecast.gateway.web.metrics import render_metrics

        return await render_metrics(self._site, self)

    async def past(self, zone: str) -> LastDay:
        if not self._site.ticks:  # start-up is busy for as long as the clock is unset
            return RecentForecasts(1).last_day(0)
        async with self._site.busy:
            return self._site.keeper.analyst.recent.last_day(self._site.zone(zone).number)

    async def explain(self, zone: str) -> list[str]:
        site = self._site
        if not site.ticks:
            return [NO_FORECAST_YET]
        async with site.busy:
            place = self.settings.site
            explainer = Explainer(site.keeper.analyst, place.timezone, place.temperature_unit)
            return await site.in_thread(explainer.explain, site.zone(zone))

    async def forecast_now(self, zone: str) -> ZoneStatus:
        site = self._site
        async with site.busy:
            now = site.engine.advance(self.now())
            await site.work_off()
            if report := (state := site.zone(zone)).report:
                site.publish(state.adopt(report, now, in_full=True))
            return state.status()

    async def recent_history(self, days: int, max_zones: int) -> Table:
        async with self._site.busy:
            return await self._site.in_thread(self._site.keeper.recent_history, days, max_zones)

    async def use_bundle(self, bundle: Bundle) -> None:
        async with self._site.busy:
            await self._site.change_bundle(bundle, "")

    def set_overrides(self, overrides: Mapping[str, ZoneSettings]) -> None:
        self._site.set_overrides(overrides)
