"""What a site file may hold."""

import re
import ssl
from datetime import date
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from zonecast.errors import InputError
from zonecast.readings import MAIN_LINK, WEATHER_LINK
from zonecast.timebase import HOUR_S, load_timezone

MAX_DATE_RANGES = 200
_ALL_DEFAULTS: Any = {}
_PORTS = {"mqtt": 1883, "tcp": 1883, "mqtts": 8883, "ssl": 8883}


def _beside_site_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or ".") / path.expanduser()


def _as_ranges(entries: Any) -> Any:
    """Take a date, a [first, last] pair or "first/last", each alone or in a list."""
    if isinstance(entries, str):
        entries = [entry.strip() for entry in entries.split(",") if entry.strip()]
    ranges = []
    for entry in entries if isinstance(entries, list | tuple) else [entries]:
        ends = entry.split("/") if isinstance(entry, str) else entry
        ends = ends if isinstance(ends, list | tuple) else [ends]
        try:
            days = [date.fromisoformat(str(end).strip()) for end in ends]
        except ValueError:
            days = []
        if len(days) not in (1, 2) or days[0] > days[-1]:
            raise ValueError('write dates as "2027-12-24", or "2027-12-24/2028-01-02" for a range')
        ranges.append((days[0], days[-1]))
    return ranges


SitePath = Annotated[Path, AfterValidator(_beside_site_file)]
DateRanges = Annotated[
    tuple[tuple[date, date], ...], BeforeValidator(_as_ranges), Field(max_length=MAX_DATE_RANGES)
]
Share = Annotated[float, Field(gt=0, le=0.5)]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        validate_default=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    def secret(self, key: str) -> str | None:
        """Read a secret given as `key` or `key_file`. Only commands that connect need to."""
        if (path := getattr(self, f"{key}_file")) is None:
            given: SecretStr | None = getattr(self, key)
            return (given.get_secret_value() or None) if given else None
        try:
            return str(path.read_text(encoding="utf-8-sig")).strip() or None
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8 text")
            raise InputError(f"{path}: cannot read this {key}_file: {cause}") from None


class Site(Section):
    name: str = Field(min_length=1, max_length=60)
    timezone: str
    country: str | None = None
    points: SitePath = Path("points.csv")
    state_dir: SitePath = Path("state")
    model: SitePath | None = None
    temperature_unit: Literal["C", "F"] = "C"
    retention_days: int = Field(400, ge=35, le=3660)

    @field_validator("timezone")
    @classmethod
    def _known_timezone(cls, name: str) -> str:
        try:
            return load_timezone(name).key
        except InputError as error:
            raise ValueError(str(error)) from None

    @field_validator("temperature_unit", mode="before")
    @classmethod
    def _unit_letter(cls, unit: Any) -> str:
        return str(unit).strip(" °").upper()


class Broker(Section):
    url: SecretStr = SecretStr("mqtt://127.0.0.1:1883")
    """Secret, since it may hold a password."""
    username: str | None = None
    password: SecretStr | None = None
    password_file: SitePath | None = None
    client_id: str | None = None
    ca_file: SitePath | None = None
    cert_file: SitePath | None = None
    key_file: SitePath | None = None
    version: Literal["3.1.1", "5"] = "3.1.1"
    keepalive_s: int = Field(30, ge=1, le=600)

    @field_validator("url")
    @classmethod
    def _mqtt_url(cls, url: SecretStr) -> SecretStr:
        try:
            parts = urlsplit(url.get_secret_value().strip())
            usable = parts.scheme in _PORTS and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise ValueError('write it as "mqtt://HOST:1883", or "mqtts://HOST:8883" for TLS')
        return SecretStr(parts.geturl())

    @field_validator("version", mode="before")
    @classmethod
    def _version_text(cls, version: Any) -> str:
        return str(version).removesuffix(".0")

    @model_validator(mode="after")
    def _certificates_need_tls(self) -> Self:
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError('certificates are given, but url does not start with "mqtts://"')
        return self

    @property
    def host(self) -> str:
        return urlsplit(self.url.get_secret_value()).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url.get_secret_value())
        return parts.port or _PORTS[parts.scheme]

    @property
    def tls(self) -> bool:
        return _PORTS[urlsplit(self.url.get_secret_value()).scheme] == _PORTS["mqtts"]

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
        parts = urlsplit(self.url.get_secret_value())
        return (
            self.username or unquote(parts.username or "") or None,
            self.secret("password") or unquote(parts.password or "") or None,
        )


class ThingsBoard(Broker):
    url: SecretStr
    version: Literal["5"] = "5"
    token: SecretStr | None = None
    token_file: SitePath | None = None
    allow_plaintext: bool = False
    outbox_max_mb: float = Field(256, ge=0.1)
    model_updates: bool = True

    @model_validator(mode="after")
    def _no_token_in_clear(self) -> Self:
        if not (self.tls or self.allow_plaintext or is_loopback(self.host)):
            raise ValueError(
                f"the token and occupancy would go to {self.host} unencrypted; "
                'use "mqtts://", or set allow_plaintext = true on a network that you trust'
            )
        return self

    def login(self) -> tuple[str | None, str | None]:
        if token := self.secret("token"):
            return token, None
        username, password = super().login()
        if not (username or self.client_id or self.cert_file):
            raise InputError(
                "thingsboard.token is missing; set it, token_file or ZONECAST_THINGSBOARD__TOKEN"
            )
        return username, password


class ZwaveServer(Section):
    url: str

    @field_validator("url")
    @classmethod
    def _websocket_url(cls, url: str) -> str:
        if not re.fullmatch(r"wss?://[^\s@]+", url):
            raise ValueError('write it as "ws://HOST:3000"')
        return url


class Weather(Section):
    open_meteo: bool = False
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    url: str = "https://api.open-meteo.com/v1/forecast"

    @model_validator(mode="after")
    def _needs_a_place(self) -> Self:
        if self.open_meteo and None in (self.latitude, self.longitude):
            raise ValueError("open_meteo needs latitude and longitude")
        return self


class Http(Section):
    listen: str = "127.0.0.1:9464"
    """Empty turns the page, the API and the metrics off."""
    password: SecretStr | None = None
    password_file: SitePath | None = None

    @model_validator(mode="after")
    def _private_or_protected(self) -> Self:
        if not self.listen:
            return self
        if not re.fullmatch(r".+:[0-9]{1,5}", self.listen) or self.port > 65_535:
            raise ValueError('write listen as "HOST:PORT", such as "127.0.0.1:9464"')
        if not (is_loopback(self.host) or self.password or self.password_file):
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
        password = self.secret("password")
        if self.listen and not password and not is_loopback(self.host):
            raise InputError(f"http.password is empty, and listening on {self.host} needs one")
        return password


class HomeAssistant(Section):
    discovery: bool = False
    prefix: str = Field("homeassistant", pattern=r"^[^+#\x00]+$")


class Devices(Section):
    silent_after_hours: float | None = Field(None, gt=0)
    """By default each device's limit is learned."""
    motion_limit_hours: float = Field(6, ge=1)

    def limits_s(self) -> dict[str, Any]:
        """Both limits in seconds, as live windows and the history reader take them."""
        return {
            "silent_after_s": self.silent_after_hours and self.silent_after_hours * HOUR_S,
            "motion_limit_s": self.motion_limit_hours * HOUR_S,
        }


class ZoneSettings(Section):
    """One zone's exceptions to `[advice]`. ThingsBoard's shared attributes take this form too."""

    paused: bool | None = None
    conflict_limit: Share | None = None
    arrival_limit: Share | None = None
    nobody_sleeps: bool | None = None
    comfortable: DateRanges = ()
    vacant: DateRanges = ()


class AdviceSettings(Section):
    paused: bool = False
    conflict_limit: Share = 0.02
    arrival_limit: Share = 0.15
    nobody_sleeps: bool = False
    comfortable: DateRanges = ()
    vacant: DateRanges = ()
    setback_c: float = Field(2, gt=0, le=5)
    lowest_c: float = Field(18, ge=13, le=24)
    highest_c: float = Field(28, ge=22, le=35)
    severe_cold_c: float = Field(-15, ge=-70, le=15)


class Settings(Section):
    site: Site
    mqtt: Broker = _ALL_DEFAULTS
    brokers: dict[str, Broker] = {}
    zwave_js: dict[str, ZwaveServer] = {}
    weather: Weather = _ALL_DEFAULTS
    thingsboard: ThingsBoard | None = None
    http: Http = _ALL_DEFAULTS
    home_assistant: HomeAssistant = _ALL_DEFAULTS
    devices: Devices = _ALL_DEFAULTS
    advice: AdviceSettings = _ALL_DEFAULTS
    zones: dict[str, ZoneSettings] = {}

    @model_validator(mode="after")
    def _distinct_links(self) -> Self:
        names = [MAIN_LINK, "thingsboard", WEATHER_LINK, *self.brokers, *self.zwave_js]
        if taken := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"the link name {taken!r} is taken; give that link another name")
        return self

    @property
    def device_brokers(self) -> dict[str, Broker]:
        """By link name."""
        return {MAIN_LINK: self.mqtt, **self.brokers}
