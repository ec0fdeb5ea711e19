"""What a site file may hold."""

import ssl
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from msgspec import Meta, field

from zonecast.config.sections import Secret, Section, text
from zonecast.config.values import (
    MQTT_PORTS,
    DateRanges,
    MqttUrl,
    OptionalPath,
    OptionalSecret,
    OptionalText,
    Share,
    SiteName,
    SitePath,
    TimeZone,
    is_loopback,
    matching,
    one_of,
)
from zonecast.errors import InputError
from zonecast.readings import MAIN_LINK, WEATHER_LINK
from zonecast.timebase import HOUR_S


class SiteSettings(Section, frozen=True):
    name: SiteName
    timezone: TimeZone
    country: OptionalText = None
    points: SitePath = Path("points.csv")
    state_dir: SitePath = Path("state")
    model: OptionalPath = None
    temperature_unit: Annotated[str, one_of("C", "F")] = "C"
    retention_days: Annotated[int, Meta(ge=35, le=3660)] = 400


class BrokerSettings(Section, frozen=True):
    url: MqttUrl = Secret("mqtt://127.0.0.1:1883")
    username: OptionalText = None
    password: OptionalSecret = None
    password_file: OptionalPath = None
    client_id: OptionalText = None
    ca_file: OptionalPath = None
    cert_file: OptionalPath = None
    key_file: OptionalPath = None
    version: Annotated[str, one_of("3.1.1", "5")] = "3.1.1"
    keepalive_s: Annotated[int, Meta(ge=1, le=600)] = 30

    def __post_init__(self) -> None:
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError('certificates are given, but url does not start with "mqtts://"')
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs its cert_file")

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url)
        return parts.port or MQTT_PORTS[parts.scheme]

    @property
    def tls(self) -> bool:
        return MQTT_PORTS[urlsplit(self.url).scheme] == MQTT_PORTS["mqtts"]

    @property
    def address(self) -> str:
        """Fit to show."""
        return f"{self.host}:{self.port}"

    def tls_context(self) -> ssl.SSLContext:
        file = self.ca_file
        try:
            context = ssl.create_default_context(cafile=file)
            if file := self.cert_file:
                context.load_cert_chain(file, self.key_file, password="")
        except OSError as error:
            raise InputError(f"{file}: not a usable certificate or key: {error.strerror}") from None
        return context

    def login(self) -> tuple[str | None, str | None]:
        parts = urlsplit(self.url)
        return (
            self.username or unquote(parts.username or "") or None,
            self.secret("password") or unquote(parts.password or "") or None,
        )


class ThingsBoardSettings(BrokerSettings, frozen=True):
    url: MqttUrl
    version: Annotated[str, one_of("5")] = "5"
    token: OptionalSecret = None
    token_file: OptionalPath = None
    allow_plaintext: bool = False
    outbox_max_mb: Annotated[float, Meta(ge=0.1, le=1_000_000)] = 256
    model_updates: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.tls or self.allow_plaintext or is_loopback(self.host)):
            raise ValueError(
                f"the token and occupancy would go to {self.host} unencrypted; "
                'use "mqtts://", or set allow_plaintext = true on a network that you trust'
            )

    def login(self) -> tuple[str | None, str | None]:
        if token := self.secret("token"):
            return token, None
        username, password = super().login()
        if not (username or self.client_id or self.cert_file):
            raise InputError(
                "thingsboard.token is missing; set it, token_file or ZONECAST_THINGSBOARD__TOKEN"
            )
        return username, password


class ZwaveServerSettings(Section, frozen=True):
    url: Annotated[str, matching(r"wss?://[^\s@]+", 'write it as "ws://HOST:3000"')]


class WeatherSettings(Section, frozen=True):
    open_meteo: bool = False
    latitude: Annotated[float, Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Meta(ge=-180, le=180)] | None = None
    url: Annotated[str, text] = "https://api.open-meteo.com/v1/forecast"

    def __post_init__(self) -> None:
        if self.open_meteo and None in (self.latitude, self.longitude):
            raise ValueError("open_meteo needs latitude and longitude")


class HttpSettings(Section, frozen=True):
    listen: Annotated[
        str, matching("(.+:[0-9]{1,5})?", 'write it as "HOST:PORT", such as "127.0.0.1:9464"')
    ] = "127.0.0.1:9464"
    """Empty turns the page, the API and the metrics off."""
    password: OptionalSecret = None
    password_file: OptionalPath = None

    def __post_init__(self) -> None:
        if self.listen and self.port > 65_535:
            raise ValueError("the port in listen may be 65535 at most")
        if self.listen and not (is_loopback(self.host) or self.password or self.password_file):
            raise ValueError(
                f"listening on {self.host} would show anyone there which rooms are empty; "
                'set password or password_file, or listen on "127.0.0.1:9464"'
            )

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])

    def login(self) -> str | None:
        password = self.secret("password")
        if self.listen and not password and not is_loopback(self.host):
            raise InputError(f"http.password is empty, and listening on {self.host} needs one")
        return password


class HomeAssistantSettings(Section, frozen=True):
    discovery: bool = False
    prefix: Annotated[str, matching(r"[^+#\0]+", "should be a topic without + or #")] = (
        "homeassistant"
    )


class DeviceSettings(Section, frozen=True):
    silent_after_hours: Annotated[float, Meta(gt=0, le=10_000)] | None = None
    """By default each device's limit is learned."""
    motion_limit_hours: Annotated[float, Meta(ge=1, le=10_000)] = 6

    def limits_s(self) -> dict[str, Any]:
        """Both limits in seconds, as live windows and the history reader take them."""
        return {
            "silent_after_s": self.silent_after_hours and self.silent_after_hours * HOUR_S,
            "motion_limit_s": self.motion_limit_hours * HOUR_S,
        }


class ZoneSettings(Section, frozen=True):
    """One zone's exceptions to `[advice]`. ThingsBoard's shared attributes take this form too."""

    paused: bool | None = None
    conflict_limit: Share | None = None
    arrival_limit: Share | None = None
    nobody_sleeps: bool | None = None
    comfortable: DateRanges = ()
    vacant: DateRanges = ()


class AdviceSettings(Section, frozen=True):
    paused: bool = False
    conflict_limit: Share = 0.02
    arrival_limit: Share = 0.15
    nobody_sleeps: bool = False
    comfortable: DateRanges = ()
    vacant: DateRanges = ()
    setback_c: Annotated[float, Meta(gt=0, le=5)] = 2
    lowest_c: Annotated[float, Meta(ge=13, le=24)] = 18
    highest_c: Annotated[float, Meta(ge=22, le=35)] = 28
    severe_cold_c: Annotated[float, Meta(ge=-70, le=15)] = -15


class Settings(Section, frozen=True):
    site: SiteSettings
    mqtt: BrokerSettings = BrokerSettings()
    brokers: dict[str, BrokerSettings] = field(default_factory=dict)
    zwave_js: dict[str, ZwaveServerSettings] = field(default_factory=dict)
    weather: WeatherSettings = WeatherSettings()
    thingsboard: ThingsBoardSettings | None = None
    http: HttpSettings = HttpSettings()
    home_assistant: HomeAssistantSettings = HomeAssistantSettings()
    devices: DeviceSettings = DeviceSettings()
    advice: AdviceSettings = AdviceSettings()
    zones: dict[str, ZoneSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        names = ["thingsboard", WEATHER_LINK, *(name for name, _ in self._device_links())]
        if taken := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"the link name {taken!r} is taken; give that link another name")

    @property
    def device_brokers(self) -> dict[str, BrokerSettings]:
        """By link name."""
        return {MAIN_LINK: self.mqtt, **self.brokers}

    @property
    def device_link_names(self) -> list[str]:
        """The links on which devices can be found."""
        return [name for name, _ in self._device_links()]

    @property
    def links(self) -> dict[str, Section]:
        """The section of every link that readings arrive on, by link name."""
        links = dict(self._device_links())
        if self.weather.open_meteo:
            links[WEATHER_LINK] = self.weather
        return links

    def _device_links(self) -> list[tuple[str, Section]]:
        return [(MAIN_LINK, self.mqtt), *self.brokers.items(), *self.zwave_js.items()]

    def nobody_sleeps(self, zone: str) -> bool:
        own = self.zones[zone].nobody_sleeps if zone in self.zones else None
        return self.advice.nobody_sleeps if own is None else own
