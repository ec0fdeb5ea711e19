"""What a site file may hold."""

import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import Field, PrivateAttr, SecretStr, model_validator

from zonecast.config.advice import AdviceSettings, GroupSettings, ZoneSettings
from zonecast.config.calendar_address import CalendarAddress
from zonecast.config.control import ControlSettings
from zonecast.config.report import ReportSettings
from zonecast.config.section import Section
from zonecast.config.values import (
    AS_CHOICE,
    BY_NAME,
    MQTT_PORTS,
    Flag,
    Matching,
    MqttUrl,
    Number,
    OptionalNumber,
    SecretText,
    SiteName,
    SitePath,
    Text,
    TimeZone,
    WholeNumber,
    is_loopback,
)
from zonecast.errors import InputError
from zonecast.readings import MAIN_LINK, WEATHER_LINK
from zonecast.timebase import HOUR_S

_LOCAL_BROKER = "mqtt://127.0.0.1:1883"


class SiteSettings(Section):
    """The building's name and place, and where its files are."""

    name: SiteName = Field(description="The first part of each topic and ThingsBoard device name.")
    timezone: TimeZone = Field(description="The building's time zone, such as America/Halifax.")
    country: Text | None = Field(
        default=None, description="For public holidays: CA, or with a region CA-NS."
    )
    points: SitePath = Field(
        default=Path("points.csv"), validate_default=True, description="The points list."
    )
    state_dir: SitePath = Field(
        default=Path("state"), validate_default=True, description="Where all state lives."
    )
    model: SitePath | None = Field(
        default=None, description="A bundle from `zonecast train`, in place of the base bundle."
    )
    temperature_unit: Annotated[Literal["C", "F"], AS_CHOICE] = Field(
        default="C", description="For the status page, the report and `explain`. All else is in °C."
    )
    retention_days: WholeNumber = Field(
        default=400, ge=35, le=3660, description="How many days of closed bins are kept."
    )


class BrokerSettings(Section):
    """How to reach one MQTT broker and log in to it."""

    url: MqttUrl = Field(
        default=SecretStr(_LOCAL_BROKER),
        json_schema_extra={"default": _LOCAL_BROKER},
        description="The broker's address. mqtts:// is TLS, and always verifies the certificate.",
    )
    username: Text | None = Field(default=None, description="The name to log in with.")
    password: SecretText | None = Field(default=None, description="The password to log in with.")
    password_file: SitePath | None = Field(default=None, description="A file with the password.")
    client_id: Text | None = Field(
        default=None, description="The daemon's client id, which names its session."
    )
    ca_file: SitePath | None = Field(default=None, description="A private certificate authority.")
    cert_file: SitePath | None = Field(default=None, description="A client certificate.")
    key_file: SitePath | None = Field(default=None, description="The client certificate's key.")
    version: Annotated[Literal["3.1.1", "5"], AS_CHOICE] = Field(
        default="3.1.1", description="The MQTT version."
    )
    keepalive_s: WholeNumber = Field(
        default=30, ge=1, le=600, description="A silent link is dropped after about twice this."
    )

    @model_validator(mode="after")
    def _check_certificates(self) -> Self:
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError('certificates are given, but url does not start with "mqtts://"')
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs its cert_file")
        return self

    @property
    def _url_parts(self) -> SplitResult:
        return urlsplit(self.url.get_secret_value())

    @property
    def host(self) -> str:
        return self._url_parts.hostname or ""

    @property
    def port(self) -> int:
        parts = self._url_parts
        return parts.port or MQTT_PORTS[parts.scheme]

    @property
    def tls(self) -> bool:
        return MQTT_PORTS[self._url_parts.scheme] == MQTT_PORTS["mqtts"]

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
        parts = self._url_parts
        return (
            self.username or unquote(parts.username or "") or None,
            self._secret("password") or unquote(parts.password or "") or None,
        )


class ThingsBoardSettings(BrokerSettings):
    """How to reach ThingsBoard, and what to queue for it and accept from it."""

    url: MqttUrl = Field(description="ThingsBoard's MQTT address, as mqtts://HOST:8883.")
    version: Annotated[Literal["5"], AS_CHOICE] = Field(
        default="5", description="The MQTT version."
    )
    token: SecretText | None = Field(default=None, description="The gateway's access token.")
    token_file: SitePath | None = Field(default=None, description="A file with the token.")
    allow_plaintext: Flag = Field(
        default=False, description="Allows mqtt:// to a host other than this one."
    )
    outbox_max_mb: Number = Field(
        default=256, ge=0.1, le=1_000_000, description="Past this, the oldest queued messages go."
    )
    model_updates: Flag = Field(
        default=True, description="Accept model bundles as software updates."
    )

    @model_validator(mode="after")
    def _check_encryption(self) -> Self:
        if not (self.tls or self.allow_plaintext or is_loopback(self.host)):
            raise ValueError(
                f"the token and occupancy would go to {self.host} unencrypted; "
                'use "mqtts://", or set allow_plaintext = true on a network that you trust'
            )
        return self

    def login(self) -> tuple[str | None, str | None]:
        if token := self._secret("token"):
            return token, None
        username, password = super().login()
        if not (username or self.client_id or self.cert_file):
            raise InputError(
                "thingsboard.token is missing; set it, token_file or ZONECAST_THINGSBOARD__TOKEN"
            )
        return username, password


class ZwaveServerSettings(Section):
    """How to reach one Z-Wave JS server."""

    url: Annotated[Text, Matching(r"wss?://[^\s@]+", 'write it as "ws://HOST:3000"')] = Field(
        description="The server's address, as ws://HOST:3000."
    )


class WeatherSettings(Section):
    """Whether and where to fetch the outdoor temperature."""

    open_meteo: Flag = Field(
        default=False, description="Fetch it from Open-Meteo, which learns where the site is."
    )
    latitude: OptionalNumber = Field(
        default=None, ge=-90, le=90, description="Degrees north; required with open_meteo."
    )
    longitude: OptionalNumber = Field(
        default=None, ge=-180, le=180, description="Degrees east; required with open_meteo."
    )
    url: Text = Field(
        default="https://api.open-meteo.com/v1/forecast", description="The server to ask."
    )

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if self.open_meteo and None in (self.latitude, self.longitude):
            raise ValueError("open_meteo needs latitude and longitude")
        return self


class HttpSettings(Section):
    """Where the status page, the API and the metrics are served, and their password."""

    listen: Annotated[
        Text, Matching("(.+:[0-9]{1,5})?", 'write it as "HOST:PORT", such as "127.0.0.1:9464"')
    ] = Field(default="127.0.0.1:9464", description="HOST:PORT, or empty to serve nothing.")
    password: SecretText | None = Field(
        default=None, description="Required to listen anywhere but on loopback."
    )
    password_file: SitePath | None = Field(default=None, description="A file with the password.")

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if self.listen and self.port > 65_535:
            raise ValueError("the port in listen may be 65535 at most")
        if self.listen and not (is_loopback(self.host) or self.password or self.password_file):
            raise ValueError(
                f"listening on {self.host} would show anyone there which rooms are empty; "
                'set password or password_file, or listen on "127.0.0.1:9464"'
            )
        return self

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])

    def login(self) -> str | None:
        password = self._secret("password")
        if self.listen and not password and not is_loopback(self.host):
            raise InputError(f"http.password is empty, and listening on {self.host} needs one")
        return password


class HomeAssistantSettings(Section):
    """Whether and where zones are announced to Home Assistant."""

    discovery: Flag = Field(default=False, description="Announce each zone.")
    prefix: Annotated[Text, Matching(r"[^+#\x00]+", "should be a topic without + or #")] = Field(
        default="homeassistant", description="Home Assistant's discovery prefix."
    )


class DeviceSettings(Section):
    """How long a device's last value is believed."""

    silent_after_hours: OptionalNumber = Field(
        default=None,
        gt=0,
        le=10_000,
        description="How long a value holds after its device was last heard; learned if not given.",
    )
    motion_limit_hours: Number = Field(
        default=6, ge=1, le=10_000, description="Motion that stays set for longer is unknown."
    )

    def limits_s(self) -> dict[str, Any]:
        """Both limits in seconds, as the open bin and the history reader take them."""
        return {
            "silent_after_s": self.silent_after_hours and self.silent_after_hours * HOUR_S,
            "motion_limit_s": self.motion_limit_hours * HOUR_S,
        }


class Settings(Section):
    """All that a zonecast site file holds."""

    site: SiteSettings
    mqtt: BrokerSettings = Field(
        default_factory=BrokerSettings,
        description="The broker that devices use, and that advice is retained on.",
    )
    brokers: Annotated[dict[str, BrokerSettings], BY_NAME] = Field(
        default_factory=dict, description="Further brokers to read from, by link name."
    )
    zwave_js: Annotated[dict[str, ZwaveServerSettings], BY_NAME] = Field(
        default_factory=dict, description="Z-Wave JS servers, by link name."
    )
    weather: WeatherSettings = Field(default_factory=WeatherSettings)
    thingsboard: ThingsBoardSettings | None = Field(
        default=None, description="Without it, advice stays on the gateway."
    )
    http: HttpSettings = Field(default_factory=HttpSettings)
    home_assistant: HomeAssistantSettings = Field(default_factory=HomeAssistantSettings)
    report: ReportSettings = Field(default_factory=ReportSettings)
    devices: DeviceSettings = Field(default_factory=DeviceSettings)
    advice: AdviceSettings = Field(default_factory=AdviceSettings)
    control: ControlSettings = Field(default_factory=ControlSettings)
    groups: Annotated[dict[str, GroupSettings], BY_NAME] = Field(
        default_factory=dict, description="Exceptions to [advice], by group of the points list."
    )
    zones: Annotated[dict[str, ZoneSettings], BY_NAME] = Field(
        default_factory=dict, description="Exceptions to [advice], by zone name."
    )
    _group_of: Mapping[str, str] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _check_link_names(self) -> Self:
        names = ["thingsboard", WEATHER_LINK, *(name for name, _ in self._device_links())]
        if taken := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"the link name {taken!r} is taken; give that link another name")
        return self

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

    def with_groups(self, group_of: Mapping[str, str]) -> Self:
        """A copy that knows each zone's group, which the points list gives."""
        settings = self.model_copy()
        settings._group_of = group_of
        return settings

    def group_of(self, zone: str) -> str | None:
        return self._group_of.get(zone)

    def zones_by_group(self) -> dict[str, list[str]]:
        zones: dict[str, list[str]] = {}
        for zone, group in sorted(self._group_of.items()):
            zones.setdefault(group, []).append(zone)
        return zones

    def sections_of(self, zone: str) -> list[GroupSettings | AdviceSettings]:
        """Those that bear on a zone's advice, with the nearest first."""
        nearer = (self.zones.get(zone), self.groups.get(self.group_of(zone) or ""))
        return [*filter(None, nearer), self.advice]

    def advice_for(self, zone: str, key: str) -> Any:
        """The nearest section's value, or None if none gives one."""
        given = (getattr(section, key) for section in self.sections_of(zone))
        return next((value for value in given if value is not None), None)

    def nobody_sleeps(self, zone: str) -> bool:
        return bool(self.advice_for(zone, "nobody_sleeps"))

    def calendars_of(self, zone: str) -> list[CalendarAddress]:
        return list(dict.fromkeys(s.calendar for s in self.sections_of(zone) if s.calendar))

    @property
    def calendars(self) -> dict[str, CalendarAddress]:
        """By the setting that names each, such as `zones.hall.calendar`."""
        sections: dict[str, GroupSettings | AdviceSettings] = {
            "advice": self.advice,
            **{f"groups.{name}": section for name, section in self.groups.items()},
            **{f"zones.{name}": section for name, section in self.zones.items()},
        }
        return {f"{place}.calendar": s.calendar for place, s in sections.items() if s.calendar}
