"""Outdoor temperature from Open-Meteo, for sites that turn it on."""

import asyncio
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import msgspec
import structlog
from yarl import URL

from zonecast.config.model import Settings
from zonecast.devices.router import WEATHER_TOPIC
from zonecast.gateway.links.connection import LinkError, OnMessage
from zonecast.gateway.links.fetch import fetch
from zonecast.readings import WEATHER_LINK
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


class WeatherLink:
    """Up for as long as the last forecast covers the present, so an outage of a day is bridged."""

    def __init__(
        self,
        settings: Settings,
        on_message: OnMessage,
        on_state: Callable[[bool], None],
        clock: Callable[[], float],
    ) -> None:
        weather = settings.weather
        self._url = URL(weather.url)
        # About a kilometre: enough for the weather, and it does not point at the building.
        self._place = {
            "latitude": f"{weather.latitude:.2f}",
            "longitude": f"{weather.longitude:.2f}",
        }
        self._cache = settings.site.state_dir / CACHE_FILE
        self._on_message = on_message
        self._on_state = on_state
        self._clock = clock
        self._forecast: _Forecast | None = None
        self._failing = False
        self.is_up = False

    async def run(self) -> NoReturn:
        with suppress(OSError, msgspec.DecodeError):
            cached = msgspec.json.decode(self._cache.read_bytes(), type=_Forecast)
            self._forecast = cached if cached.place == str(self._place) else None
        while True:
            if not (self._forecast and 0 <= self._clock() - self._forecast.fetched_at < REFRESH_S):
                await self._refresh()
            self._deliver()
            await asyncio.sleep(DELIVER_EVERY_S)

    async def ask(self) -> float:
        """Get a new forecast, and return the temperature now."""
        query = {"hourly": "temperature_2m", "timeformat": "unixtime", "forecast_days": "2"}
        body = await fetch("Open-Meteo", self._url.update_query(query | self._place), _MAX_BYTES)
        try:
            forecast = msgspec.json.decode(body, type=_Forecast)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise LinkError(f"Open-Meteo's answer cannot be read: {error}") from None
        if (degrees := forecast.at(self._clock())) is None:
            raise LinkError("Open-Meteo's answer does not cover the present; check the clock")
        forecast.place, forecast.fetched_at = str(self._place), self._clock()
        self._forecast = forecast
        return degrees

    async def _refresh(self) -> None:
        try:
            await self.ask()
        except LinkError as error:
            if not self._failing:
                log.warning("link_down", link=WEATHER_LINK, cause=str(error))
            self._failing = True
        else:
            self._failing = False
            with suppress(OSError):  # without the cache, a restart merely asks again
                self._cache.write_bytes(msgspec.json.encode(self._forecast))

    def _deliver(self) -> None:
        degrees = self._forecast.at(self._clock()) if self._forecast else None
        if self.is_up != (degrees is not None):
            self.is_up = not self.is_up
            self._on_state(self.is_up)
        if degrees is not None:
            self._on_message(WEATHER_TOPIC, msgspec.json.encode({"value": degrees}), False)
