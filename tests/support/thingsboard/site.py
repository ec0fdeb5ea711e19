"""A real uplink with a stand-in for the rest of the daemon."""

import asyncio
import json
from contextlib import asynccontextmanager

from tests.support.forecasting import base_bundle
from tests.support.thingsboard.server import ThingsBoard
from tests.support.thingsboard.virtual_time import now, until
from zonecast.config.model import Settings
from zonecast.config.settings import parse
from zonecast.gateway.state.model_store import ModelStore
from zonecast.gateway.thingsboard.uplink import Uplink
from zonecast.gateway.thingsboard.wire import device_name
from zonecast.inference.publication import Advice, Publication, PublicationKind, ZoneStatus
from zonecast.timebase import BIN_S, VALID_S

FORECAST = json.dumps({"t0": 0, "step_s": BIN_S, "p_occupied": [0.125] * 96}).encode()


def site_settings(folder, server, **thingsboard):
    link = {"url": server.url, "token": getattr(server, "token", "any")} | thingsboard
    table = {"site": {"name": "maple", "timezone": "UTC"}, "thingsboard": link}
    return parse(Settings, table, folder)


class Site:
    """Produces numbered advice and readings, and remembers all that it has produced."""

    def __init__(self, folder, server, zones=3, clock=now, **thingsboard):
        self.server, self.now = server, clock
        self.settings = site_settings(folder, server, **thingsboard)
        self.zones = tuple(map(str, range(zones)) if isinstance(zones, int) else zones)
        self.produced, self.overrides, self.forecasts_asked = [], {}, []
        self.uplink = self.models = self.history = self._task = None
        self.bundle = base_bundle()

    def open(self):
        self.models = ModelStore(self.settings)
        self.uplink = Uplink(self.settings, self, self.models)
        self.overrides, self.unheard = self.uplink.overrides, self.uplink.unheard

    def start(self):
        self.open()
        self._task = asyncio.create_task(self.uplink.run())

    async def stop(self):
        await self.uplink.close()
        await self.kill()

    async def kill(self):
        """End without closing the outbox."""
        self._task.cancel()
        await asyncio.wait([self._task])

    async def restart(self):
        await self.stop()
        self.start()

    async def settle(self, within_s=600):
        """Wait until the server has everything, and return how long that took."""
        return await until(lambda: self.uplink.is_up and not self.uplink.pending, within_s)

    def submit(self, *publications):
        self.produced += publications
        self.uplink.submit(publications)

    def advice(self, zone, at=None, kind=PublicationKind.ADVICE, forecast=None, **values):
        ts = int((self.now() if at is None else at) * 1000)
        values = {
            "valid_until": ts + VALID_S * 1000,
            "setback_recommended": kind != PublicationKind.WITHDRAWAL,
            "empty_windows": [],
            "p_occupied": 0.125,
        } | values
        return Publication(zone, kind, ts, values, forecast)

    def tick(self, at=None):
        at = self.now() if at is None else at
        start = int(at - BIN_S) * 1000 - 1
        readings = {"temperature": 20.5, "count": int(at)}
        self.submit(
            *(self.advice(zone, at, forecast=FORECAST) for zone in self.zones),
            *(Publication(zone, PublicationKind.READINGS, start, readings) for zone in self.zones),
            Publication("", PublicationKind.ADVICE, int(at * 1000), {"zones": len(self.zones)}),
        )

    async def past_ticks(self, count):
        """Produce the ticks that led up to now."""
        for before in reversed(range(count)):
            self.tick(self.now() - before * BIN_S)
            if before % 16 == 0:
                await self.uplink.flush()

    def device(self, zone):
        return self.server.devices.get(device_name("maple", zone) if zone else "gateway")

    def missing(self):
        """What was produced, but is not at the server with its own time and values."""
        return [each for each in self.produced if not self._is_stored(each)]

    def _is_stored(self, publication):
        series = getattr(self.device(publication.zone), "series", {})
        return all(
            series.get(key, {}).get(publication.ts) == value
            for key, value in publication.values.items()
        )

    # What follows is the uplink's view of the daemon.

    def set_overrides(self, overrides):
        self.overrides |= overrides

    def set_unheard(self, zones):
        self.unheard = zones

    def zone_status(self, zone):
        return ZoneStatus(zone, 1, Advice(2, False, "someone is there", "", []), None, {})

    async def forecast_now(self, zone):
        self.forecasts_asked.append(zone)
        return self.zone_status(zone)

    def thermostats(self, zone):
        return []

    async def writes(self, zone, count):
        return []

    async def explain(self, zone):
        return [f"{zone} is usually empty now"]

    async def recent_history(self, _days, _max_zones):
        return self.history

    async def use_bundle(self, bundle):
        self.bundle = bundle


@asynccontextmanager
async def linked(folder, mode="new", zones=3, *, link=None, down=False, **server_settings):
    """A started site with its server, in virtual time."""
    async with ThingsBoard(mode, clock=now, **server_settings) as server:
        site = Site(folder, server, zones, **(link or {}))
        if down:
            server.stop()
        site.start()
        try:
            yield site, server
        finally:
            await site.stop()
