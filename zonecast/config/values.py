"""The kinds of value that a site file holds. A validator's `ValueError` says the fix."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    PlainSerializer,
    PlainValidator,
    SecretStr,
    ValidationInfo,
    WithJsonSchema,
)
from pydantic_core import CoreSchema, core_schema, from_json

from zonecast.config.calendar_address import CalendarAddress, calendar_at
from zonecast.config.times import MAX_TIMES, DeclaredTime, parse_times, parse_weekly_hours
from zonecast.errors import InputError
from zonecast.tables import clean_cell
from zonecast.timebase import load_timezone

MQTT_PORTS = {"mqtt": 1883, "tcp": 1883, "mqtts": 8883, "ssl": 8883}

_LIKE_A_URL = re.compile(r"^\w{2,}:|//|[?]|^([\w-]+[.])+[a-z]{2,}/", re.IGNORECASE)

Key = tuple[str, ...]
"""A setting's place, such as `("brokers", "annex", "url")`."""

_KINDS_IN_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a section",
}


class SettingError(InputError, ValueError):
    """What is wrong with one key. It never quotes a value, which may be a secret."""

    def __init__(self, key: Key, cause: str) -> None:
        super().__init__(f"{'.'.join(key)}{cause}".removeprefix(": "))
        self.key, self.cause = key, cause


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def with_clean_keys(table: Mapping[str, Any], clean: Callable[[str], str]) -> dict[str, Any]:
    """Refuses two spellings of one key."""
    cleaned = {}
    for written, value in table.items():
        if (key := clean(written)) in cleaned:
            raise SettingError((key,), " is given twice; remove one")
        cleaned[key] = value
    return cleaned


@dataclass(frozen=True, slots=True)
class Matching:
    """A pattern for the whole of a text, with the words to say where it does not match."""

    pattern: str
    fix: str

    def __get_pydantic_core_schema__(self, kind: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._check, handler(kind))

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return handler(schema) | {"pattern": f"^(?:{self.pattern})$"}

    def _check(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text):
            raise ValueError(self.fix)
        return text


def _unquoted(value: Any) -> Any:
    """The environment and ThingsBoard give numbers, true and false as text."""
    if isinstance(value, str):
        with suppress(ValueError):
            if not isinstance(plain := from_json(value.lower()), list | dict):
                return plain
    return value


def _wrong_kind(wanted: type, value: Any) -> ValueError:
    given = _KINDS_IN_WORDS.get(type(value), type(value).__name__)
    return ValueError(f"should be {_KINDS_IN_WORDS[wanted]}, not {given}")


def _flag(value: Any) -> Any:
    """Stricter than pydantic, which would guess at words such as "n" and "off"."""
    plain = _unquoted(value)
    if plain is None or (isinstance(plain, int) and plain in (0, 1)):
        return plain
    raise _wrong_kind(bool, value)


def _number(value: Any) -> Any:
    """Stricter than pydantic, which would take true as 1."""
    plain = _unquoted(value)
    if plain is None or type(plain) in (int, float):
        return plain
    raise _wrong_kind(float, value)


def _whole_number(value: Any) -> Any:
    plain = _unquoted(value)
    if type(plain) in (int, float) and plain % 1 == 0:
        return int(plain)
    raise _wrong_kind(int, value)


def _text(value: Any) -> str:
    """A name or token of digits is often typed without quotes."""
    if isinstance(value, bool) or not isinstance(value, str | int | float | Path):
        raise ValueError("should be text in quotes")
    return str(value).strip()


def _choice(value: Any) -> str:
    """Takes "°f" for "F", and 5.0 for "5"."""
    return _text(value).strip("°").upper().removesuffix(".0")


def _site_name(value: Any) -> str:
    """It is part of topics and device names, so look-alike spellings must give the same."""
    return clean_cell(_text(value)).replace("\N{NO-BREAK SPACE}", " ").strip()


def _timezone(name: str) -> str:
    try:
        return load_timezone(name).key
    except InputError as error:
        raise ValueError(str(error)) from None


def _mqtt_url(value: Any) -> str:
    with suppress(ValueError):
        parts = urlsplit(_text(value))
        if parts.scheme in MQTT_PORTS and parts.hostname and parts.port != 0:
            return parts.geturl()
    raise ValueError('write it as "mqtt://HOST:1883", or "mqtts://HOST:8883" for TLS')


def _path(value: Any, info: ValidationInfo) -> Path:
    """Relative to the folder that the validation has as its context."""
    if "\0" in (written := _text(value)) or not written:
        raise ValueError("should be the name of a file or folder")
    folder: Path = info.context or Path()
    try:
        return folder / Path(written).expanduser()
    except RuntimeError:
        raise ValueError("its ~ stands for no known home folder; write the whole path") from None


def _calendar(value: Any, info: ValidationInfo) -> CalendarAddress | None:
    """Whatever may be a mistyped URL is refused, since a file's name is shown in messages."""
    if value is None or isinstance(value, CalendarAddress):
        return value
    if not (written := _text(value)):
        return None
    return (
        calendar_at(written)
        if _LIKE_A_URL.search(written)
        else CalendarAddress(_path(written, info))
    )


def _clean_names(tables: Any) -> Any:
    """The names are cleaned as the points list's are, so that the two files agree."""
    return with_clean_keys(tables, clean_cell) if isinstance(tables, Mapping) else tables


_TIME = {"type": "string", "pattern": r"^\s*([0-9]{4}|[^/]*$|[A-Za-z])"}
_PAIR = {"type": "array", "items": _TIME, "minItems": 1, "maxItems": 2}
_TIMES = [{"type": "array", "items": {"anyOf": [_TIME, _PAIR]}, "maxItems": MAX_TIMES}, _TIME]
_AS_TEXTS = PlainSerializer(lambda times: times and list(map(str, times)))

AS_CHOICE = BeforeValidator(_choice)
BY_NAME = BeforeValidator(_clean_names)

Flag = Annotated[bool, BeforeValidator(_flag)]
OptionalFlag = Annotated[bool | None, BeforeValidator(_flag)]
Number = Annotated[float, BeforeValidator(_number)]
OptionalNumber = Annotated[float | None, BeforeValidator(_number)]
WholeNumber = Annotated[int, BeforeValidator(_whole_number)]
Share = Annotated[float, Field(gt=0, le=0.5), BeforeValidator(_number)]
OptionalShare = Annotated[float | None, Field(gt=0, le=0.5), BeforeValidator(_number)]
Text = Annotated[str, BeforeValidator(_text)]
SecretText = Annotated[SecretStr, BeforeValidator(_text)]
SiteName = Annotated[
    str,
    BeforeValidator(_site_name),
    Matching(".{1,60}", "should be 1 to 60 characters on one line"),
]
TimeZone = Annotated[Text, AfterValidator(_timezone)]
SitePath = Annotated[Path, BeforeValidator(_path)]
MqttUrl = Annotated[
    SecretStr,
    BeforeValidator(_mqtt_url),
    WithJsonSchema({"type": "string", "pattern": f"^({'|'.join(MQTT_PORTS)})://.+"}),
]
"""Secret, since it may hold a password."""
DeclaredTimes = Annotated[
    tuple[DeclaredTime, ...],
    PlainValidator(parse_times),
    _AS_TEXTS,
    WithJsonSchema({"anyOf": _TIMES}),
]
OpenHours = Annotated[
    tuple[DeclaredTime, ...] | None,
    PlainValidator(parse_weekly_hours),
    _AS_TEXTS,
    WithJsonSchema({"anyOf": [*_TIMES, {"type": "null"}]}),
]
OptionalCalendar = Annotated[
    CalendarAddress | None,
    PlainValidator(_calendar),
    PlainSerializer(lambda address: address and str(address)),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "null"}]}),
]
