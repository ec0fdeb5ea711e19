"""The kinds of value that a site file holds."""

import re
from collections.abc import Callable
from datetime import date
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta

from zonecast.config.sections import Secret, text
from zonecast.tables import clean_cell
from zonecast.timebase import load_timezone

MAX_DATE_RANGES = 200
MQTT_PORTS = {"mqtt": 1883, "tcp": 1883, "mqtts": 8883, "ssl": 8883}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def one_of(*choices: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if (choice := text(value).strip("°").upper().removesuffix(".0")) not in choices:
            raise ValueError(f"should be {' or '.join(map(repr, choices))}")
        return choice

    return read


def matching(pattern: str, fix: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if not re.fullmatch(pattern, written := text(value)):
            raise ValueError(fix)
        return written

    return read


def _site_name(value: Any) -> str:
    """It is part of topics and device names, so look-alike spellings must give the same."""
    name = clean_cell(text(value)).replace("\N{NO-BREAK SPACE}", " ")
    return matching(".{1,60}", "should be 1 to 60 characters on one line")(name)


def _mqtt_url(value: Any) -> Secret:
    try:
        parts = urlsplit(text(value))
        if parts.scheme in MQTT_PORTS and parts.hostname and parts.port != 0:
            return Secret(parts.geturl())
    except ValueError:
        pass
    raise ValueError('write it as "mqtt://HOST:1883", or "mqtts://HOST:8883" for TLS')


def _path(value: Any) -> Path | None:
    if "\0" in (written := text(value)) or not written:
        raise ValueError("should be the name of a file or folder")
    try:
        return Path(written).expanduser()
    except RuntimeError:
        raise ValueError("its ~ stands for no known home folder; write the whole path") from None


def _date_ranges(entries: Any) -> tuple[tuple[date, date], ...]:
    """Take a date, a [first, last] pair or "first/last", each alone or in a list."""
    if isinstance(entries, str):
        entries = [entry for entry in entries.split(",") if entry.strip()]
    entries = entries if isinstance(entries, list) else [entries]
    if len(entries) > MAX_DATE_RANGES:
        raise ValueError(f"may hold at most {MAX_DATE_RANGES} dates or ranges")
    return tuple(map(_date_range, entries))


def _date_range(entry: Any) -> tuple[date, date]:
    ends = entry if isinstance(entry, list) else str(entry).split("/")
    try:
        days = [date.fromisoformat(str(end).strip()) for end in ends]
    except ValueError:
        days = []
    if len(days) not in (1, 2) or days[0] > days[-1]:
        raise ValueError('write dates as "2027-12-24", or "2027-12-24/2028-01-02" for a range')
    return days[0], days[-1]


OptionalText = Annotated[str | None, text]
OptionalSecret = Annotated[Secret | None, lambda value: Secret(text(value))]
SiteName = Annotated[str, _site_name]
SitePath = Annotated[Path, _path]
OptionalPath = Annotated[Path | None, _path]
MqttUrl = Annotated[Secret, _mqtt_url]
"""Secret, since it may hold a password."""
TimeZone = Annotated[str, lambda value: load_timezone(text(value)).key]
DateRanges = Annotated[tuple[tuple[date, date], ...], _date_ranges]
Share = Annotated[float, Meta(gt=0, le=0.5)]
