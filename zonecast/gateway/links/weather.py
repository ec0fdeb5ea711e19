"""Outdoor temperature from Open-Meteo, for sites that turn it on."""

import asyncio
from bisect import bisect_right
from contextlib import suppress
from typing import NoReturn

import msgspec
import structlog

from zonecast.config.model import WeatherSettings
from zonecast.devices.router import WEATHER_TOPIC
from zonecast.gateway.links.base import Link, LinkContext, LinkError
from zonecast.timebase import HOUR_S

CACHE_FILE = "weather.json"
REFRESH_S = HOUR_S
DELIVER_EVERY_S = 300
_MAX_BYTES = 2**20

log = structlog.get_logger()


class _Hours(msgspec.Struct):
    time: list[int]
    temperature_2m: list[float | None]


class _Forecast(msgspec.Struct):
    hourly: _Hours
    place: str = ""
    fetched_at: float = 0.0

    def at(self, time: float) -> float | None:
        hours, degrees = self.hourly.time, self.hourly.temperature_2m
        after = bisect_right(hours, time)
        if not 0 < after < min(len(hours), len(degrees)):
            return None
        earlier, later = degrees[after - 1], degrees[after]
        if earlier is None or later is None:
            return None
        share = (time - hours[after - 1]) / (hours[after] - hours[after - 1])
        return round(earlier + (later - earlier) * share, 2)


class WeatherLink(Link):
    """Owns the last forecast, and is up while that covers the present, which bridges an outage."""

    def __init__(self, weather: WeatherSettings, context: LinkContext) -> None:
        from yarl import URL  # part of aiohttp's weight, which a site without weather is spared

        self._url = URL(weather.url)
        # About a kilometre: enough for the weather, and it does not point at the building.
        self._place = {
            "latitude": f"{weather.latitude:.2f}",
            "longitude": f"{weather.longitude:.2f}",
        }
        self._cache = context.state_dir / CACHE_FILE
        self._context = context
        self._clock = context.clock
        self._forecast: _Forecast | None = None
        self._failing = self._is_up = False

    @property
    def is_up(self) -> bool:
        return self._is_up

    async def run(self) -> NoReturn:
        with suppress(OSError, msgspec.DecodeError):
            cached = msgspec.json.decode(self._cache.read_bytes(), type=_Forecast)
            self._forecast = cached if cached.place == str(self._place) else None
        while True:
            if not (self._forecast and 0 <= self._clock() - self._forecast.fetched_at < REFRESH_S):
                await self._refresh()
            self._deliver()
            await asyncio.sleep(DELIVER_EVERY_S)

    async def restate(self) -> None:
        """There is nothing to ask for: the temperature is repeated every few minutes."""

    async def probe(self, seconds: float) -> None:
        await self._fetch_forecast()

    def send(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        raise LinkError(f"nothing can be sent on the link {self._context.name!r}")

    async def _fetch_forecast(self) -> None:
        from zonecast.gateway.links.fetch import fetch

        query = {"hourly": "temperature_2m", "timeformat": "unixtime", "forecast_days": "2"}
        body = await fetch("Open-Meteo", self._url.update_query(query | self._place), _MAX_BYTES)
        try:
            forecast = msgspec.json.decode(body, type=_Forecast)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise LinkError(f"Open-Meteo's answer cannot be read: {error}") from None
        if forecast.at(self._clock()) is None:
            raise LinkError("Open-Meteo's answer does not cover the present; check the clock")
        forecast.place, forecast.fetched_at = str(self._place), self._clock()
        self._forecast = forecast

    async def _refresh(self) -> None:
        try:
            await self._fetch_forecast()
        except LinkError as error:
            if not self._failing:
                log.warning("link_down", link=self._context.name, cause=str(error))
            self._failing = True
        else:
            self._failing = False
            with suppress(OSError):  # without the cache, a restart merely asks again
                self._cache.write_bytes(msgspec.json.encode(self._forecast))

    def _deliver(self) -> None:
        degrees = self._forecast.at(self._clock()) if self._forecast else None
        if self._is_up != (degrees is not None):
            self._is_up = not self._is_up
            self._context.on_state(self._is_up)
        if degrees is not None:
            self._context.on_message(WEATHER_TOPIC, msgspec.json.encode({"value": degrees}), False)
