"""The daemon's one link to ThingsBoard."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, NoReturn

import structlog

from zonecast.config.advice import ZoneSettings
from zonecast.config.identity import Roster
from zonecast.config.model import Settings
from zonecast.gateway.links.base import keep_connected
from zonecast.gateway.state.folder import OUTBOX_FILE
from zonecast.gateway.state.model_store import ModelStore
from zonecast.gateway.thingsboard import wire
from zonecast.gateway.thingsboard.down.attributes import GATEWAY, SharedAttributes
from zonecast.gateway.thingsboard.down.calls import RemoteCalls
from zonecast.gateway.thingsboard.down.downlink import Downlink
from zonecast.gateway.thingsboard.down.updates import ModelUpdater
from zonecast.gateway.thingsboard.session import LINK, UplinkSession
from zonecast.gateway.thingsboard.up.limits import SendBudget
from zonecast.gateway.thingsboard.up.send_queue import SendQueue
from zonecast.gateway.view import SiteView
from zonecast.inference.publication import ABSTAIN_REASONS, Advice, Publication, PublicationKind
from zonecast.inference.rules import Abstention

DRAIN_S = 2.0
"""How long a stop waits for the server. What is left goes after the next start."""
_BY_DEVICE = "\n"
"""Rows are queued under a zone's name, or under this and a device's. No zone's starts so."""

log = structlog.get_logger()


class Uplink:
    """Owns all that passes between the site and ThingsBoard, across connections."""

    def __init__(self, settings: Settings, site: SiteView, models: ModelStore) -> None:
        assert settings.thingsboard, "only a site with ThingsBoard has an uplink"
        self._server, self._site = settings.thingsboard, site
        self._site_name = settings.site.name
        state_dir, max_bytes = settings.site.state_dir, int(self._server.outbox_max_mb * 1e6)
        self._queue = SendQueue(state_dir / OUTBOX_FILE, max_bytes, lambda: site.now())
        self._outbox = self._queue.outbox
        self._budget = SendBudget()
        self._attributes = SharedAttributes(
            state_dir,
            settings.site.name,
            site.zones,
            self._apply_overrides,
            self._report_settings_error,
            groups=lambda: site.settings.zones_by_group(),
        )
        report = partial(self.report, "")
        self._updater = ModelUpdater(site, models, self._budget, self._request, report)
        self._downlink = Downlink(
            self._attributes, RemoteCalls(site), self._updater, self._request, self._reconnect_zone
        )
        self._session: UplinkSession | None = None
        self._reported_ms = 0

    @property
    def overrides(self) -> dict[str, ZoneSettings]:
        """The shared attributes that were last heard, by zone."""
        return self._attributes.overrides

    @property
    def has_paused_site(self) -> bool:
        return bool(self._attributes.overrides.get(GATEWAY, ZoneSettings()).paused)

    @property
    def unheard(self) -> set[str]:
        """The zones whose stored attributes are in doubt."""
        return self._attributes.unheard

    @property
    def pending(self) -> int:
        return self._outbox.pending

    @property
    def delivered(self) -> int:
        return self._queue.delivered

    @property
    def dropped(self) -> dict[str, int]:
        """Rows by reason."""
        return dict(self._outbox.dropped)

    @property
    def is_up(self) -> bool:
        return self._session is not None and self._session.is_up

    @property
    def storage_trouble(self) -> bool:
        return self._outbox.in_trouble

    @property
    def files_damaged(self) -> int:
        return self._outbox.files_damaged

    def submit(self, publications: Sequence[Publication]) -> None:
        """Queue for delivery. It waits for neither the disk nor the server."""
        self._queue.submit(publications)

    def report(self, zone: str, values: dict[str, Any]) -> None:
        """Queue an event, under a time that no other has."""
        self._reported_ms = max(int(self._site.now() * 1000), self._reported_ms + 1)
        self.submit([Publication(zone, PublicationKind.READINGS, self._reported_ms, values)])

    async def withdraw_all(self, ts: int, own: Mapping[str, Mapping[str, float]]) -> None:
        """Before the site goes back in time: these stay the latest values until `ts`.

        `own` has each zone's recommended setpoints with no setback.
        """
        reason = ABSTAIN_REASONS[Abstention.CLOCK_IN_DOUBT]
        advice = Advice(ts, False, reason, reason, []).known_values()
        values = {zone: {**advice, **own.get(zone, {})} for zone in self._site.zones}
        values[""] = {"alarm_clock": True, "zones_set_back": 0}
        self.release_withdrawals(ts)
        self.submit([Publication(z, PublicationKind.WITHDRAWAL, ts, v) for z, v in values.items()])
        await self.flush()

    def release_withdrawals(self, ts: int) -> None:
        """Let those of `withdraw_all` go, although they are from the future."""
        self._queue.withdrawn_at_ms = ts
        if ts > self._site.now() * 1000:
            log.warning(
                "latest_values_frozen",
                until=datetime.fromtimestamp(ts // 1000, UTC).isoformat(),
                fix="delete the values with future times in ThingsBoard",
            )

    async def flush(self) -> None:
        """Return when all that was submitted is on disk, or has been refused by it."""
        await self._outbox.flush()

    def follow(self, roster: Roster, earlier: Roster, earlier_site: str) -> None:
        """Have the attributes follow their zones to a new points list or site name."""
        self._attributes.follow(roster, earlier, earlier_site)

    def withdraw(self, site_name: str, zone: str, ts: int, values: dict[str, Any]) -> None:
        """Queue the last advice for the device that a zone had under these names."""
        key = self._queued_as(site_name, zone)
        self.submit([Publication(key, PublicationKind.WITHDRAWAL, ts, values)])

    def has_advice_for(self, site_name: str, zone: str) -> bool:
        """Whether some has been queued since the start, and not been erased."""
        return self._queue.has_advice_for(self._queued_as(site_name, zone))

    def zones_changed(self) -> None:
        zones = self._site.zones
        self._attributes.set_zones(zones)
        self._attributes.report_carried()
        if self._session:
            self._session.read_attributes(zones)

    async def run(self) -> NoReturn:
        self.zones_changed()
        self._queue.await_advice(self._site.zones)
        await keep_connected(LINK, self._connect)

    async def close(self) -> None:
        """Call it before `run` is cancelled, so that what is waiting can still go."""
        await self._attributes.flush()
        await self.flush()
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_S):
                while self.is_up and self.pending:  # noqa: ASYNC110 (once, and briefly)
                    await asyncio.sleep(0.02)
        await self._outbox.close()

    async def _connect(self) -> NoReturn:
        name_of, receive = self._device_name, self._downlink.receive
        self._session = UplinkSession(self._server, self._queue, self._budget, name_of, receive)
        await self._session.run(lambda: self._site.zones, self._updater.ask_for_offer)

    def _queued_as(self, site_name: str, zone: str) -> str:
        if site_name == self._site_name or self._attributes.is_renamed(zone):
            return zone
        return _BY_DEVICE + wire.device_name(site_name, zone)

    def _device_name(self, key: str) -> str:
        if key.startswith(_BY_DEVICE):
            return key.removeprefix(_BY_DEVICE)
        return self._attributes.name_of(key)

    def _request(self, topic: str, payload: bytes) -> None:
        if self._session:
            self._session.request(topic, payload)

    def _reconnect_zone(self, zone: str) -> None:
        if self._session:
            self._session.reconnect_zone(zone)

    def _apply_overrides(self, overrides: dict[str, ZoneSettings]) -> None:
        zones = {*self._site.zones, GATEWAY}
        self._site.set_overrides({zone: o for zone, o in overrides.items() if zone in zones})
        self._site.set_unheard(self.unheard)
        if GATEWAY in overrides:
            self._site.set_remote_pause(bool(overrides[GATEWAY].paused))

    def _report_settings_error(self, zone: str, cause: str) -> None:
        if cause:
            log.warning("attribute_refused", zone=zone, cause=cause)
        self.report(zone, {"settings_error": cause})
