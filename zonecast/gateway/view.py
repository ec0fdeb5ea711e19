"""The running site, as the status page and ThingsBoard's downlink see it."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Any, NamedTuple, Protocol

from zonecast.bins import History
from zonecast.config.advice import ZoneSettings
from zonecast.config.model import Settings
from zonecast.gateway.actions.live import SiteActions
from zonecast.gateway.control.audit import AuditEntry, ThermostatStatus
from zonecast.inference.publication import DeviceStatus, LastDay, Value, ZoneNow, ZoneStatus
from zonecast.inference.rules import ZoneRules
from zonecast.inference.ticks import AdviceInForce, Values
from zonecast.models.bundle import Bundle


class Counters(NamedTuple):
    """What the daemon has counted since it started."""

    received: int
    rejected: int
    ticks: int
    last_tick_at: float
    delivered: int | None
    """None where the site has no ThingsBoard."""
    dropped: Mapping[str, int]
    """Queued messages that were given up, by reason."""
    bins_dropped: int = 0
    """Closed bins that the disk did not take in time."""
    damaged: int = 0
    """Stored records and files that were found damaged."""


class ReportRequest(NamedTuple):
    """A report's first and last local dates, its form, and the links to put above a page."""

    since: date
    until: date
    suffix: str
    links: Mapping[str, str]


class SiteView(Protocol):
    """What may be asked of the running site. A method that takes a zone needs one in `zones`."""

    @property
    def settings(self) -> Settings: ...

    @property
    def zones(self) -> tuple[str, ...]: ...

    @property
    def bundle(self) -> Bundle: ...

    @property
    def revision(self) -> int:
        """Rises whenever advice is published."""

    def now(self) -> float: ...

    def zone_status(self, zone: str) -> ZoneStatus: ...

    def devices(self, zone: str) -> list[DeviceStatus]: ...

    def zone_now(self, zone: str) -> ZoneNow:
        """An empty `zone` gives the site-wide sensors'."""

    def zone_rules(self, zone: str) -> ZoneRules: ...

    def advice_in_force(self, zone: str) -> AdviceInForce | None: ...

    def device_name(self, link: str, device: str) -> str: ...

    def site_values(self) -> Values:
        """What is published for the site: `SITE_ALARMS`, its scorecard and counts of zones."""

    def zone_figures(self) -> dict[str, Values]:
        """Each zone's `ZONE_ALARMS`, `SOURCE_KEYS` and scorecard."""

    def counters(self) -> Counters: ...

    def links(self) -> dict[str, bool]: ...

    def outbox_pending(self) -> int | None:
        """None where the site has no ThingsBoard."""

    def problems(self) -> list[str]:
        """Why the daemon is not doing its job, as sentences. It is healthy if there are none."""

    async def last_day(self, zone: str) -> LastDay: ...

    async def expected_temperatures(self, zone: str) -> list[Value]:
        """At the end of each step of the zone's forecast, as far as they can be told."""

    async def explain(self, zone: str) -> list[str]: ...

    def findings(self, zone: str) -> list[dict[str, Any]]:
        """Those of the report behind the headlines, worst first."""

    async def report(self, request: ReportRequest) -> bytes:
        """Raises `InputError` for a wrong period, and `ZonecastError` if none can be made now."""

    def want_headlines(self) -> None:
        """Have `site_values` hold the report's `HEADLINES`, from a moment later on."""

    def thermostats(self, zone: str) -> list[ThermostatStatus]:
        """Empty unless the zone is under control, or in a dry run."""

    async def writes(self, zone: str, count: int) -> list[AuditEntry]:
        """The end of the zone's audit log, newest first."""

    @property
    def actions(self) -> SiteActions: ...

    def muted(self, zone: str) -> Mapping[str, int]:
        """Until when each alarm is, raised or not. An empty `zone` gives the site's own."""

    def set_remote_pause(self, is_paused: bool) -> None:
        """ThingsBoard's pause. Lifting it lifts no other."""

    async def forecast_now(self, zone: str) -> ZoneStatus:
        """Issue and publish the zone's advice again."""

    async def recent_history(self, days: int, max_zones: int) -> History:
        """The stored bins of evenly chosen zones, for trying a bundle."""

    async def use_bundle(self, bundle: Bundle) -> None: ...

    def set_overrides(self, overrides: Mapping[str, ZoneSettings]) -> None:
        """Replace ThingsBoard's settings for the zones named. The site's limits bound them."""

    def set_unheard(self, zones: Collection[str]) -> None:
        """Have just these zones abstain, until ThingsBoard's settings for them are heard."""
