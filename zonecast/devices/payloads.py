"""What every dialect needs from a payload. A ValueError's text says why one is refused."""

import re
from datetime import datetime
from typing import Any

import msgspec

from zonecast.config.units import unit_named
from zonecast.signals import celsius

MAX_DEPTH = 32
MAX_BYTES = 64 * 2**10
MAX_LIST_BYTES = 64 * 2**20
"""For a controller's list of all its devices."""

_CLOCK_SKEW_S = 60
_EARLIEST_S = 1e9
_DECIMAL = re.compile(r"\s*[-+]?([0-9]+(\.[0-9]*|,[0-9]{1,2})?|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")
_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|-?\b(?:nan|inf(?:inity)?)\b', re.IGNORECASE)
_decode = msgspec.json.Decoder().decode
_STEADY_C = 8
"""No room changes by this much between reports; a change of scale always does."""
_SURELY_CELSIUS_UP_TO = 31
_UNREAD_PROBE_C = 85
"""What the common DS18B20 says until it has measured. It must not pass for 85 °F."""
_LIKELY_CELSIUS_UP_TO = 38
SURELY_FAHRENHEIT_FROM = 45

REFUSALS = (ValueError, OverflowError, RecursionError, msgspec.DecodeError)
"""What reading a bad payload raises."""


def parse(payload: bytes) -> Any:
    """Return the payload's JSON value, or its text if it is a bare word."""
    if (size := len(payload)) > MAX_BYTES:
        raise too_large(MAX_BYTES)
    try:
        document = _decode(payload)
    except msgspec.DecodeError:
        if not payload.lstrip().startswith((b"{", b"[")):
            return payload.decode("utf-8-sig").strip()
        # Firmware prints a failed sensor's NaN, which JSON lacks, beside good values.
        document = _decode(_NOT_FINITE.sub(lambda found: found[1] or b"null", payload))
    if size > 2 * MAX_DEPTH and payload.count(b"[") + payload.count(b"{") > MAX_DEPTH:
        _check_depth(document)
    return document


def too_large(limit: int) -> ValueError:
    return ValueError(f"the payload is larger than {limit:,} bytes")


def _check_depth(document: Any) -> None:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(MAX_DEPTH):
        parts = (part.values() if isinstance(part, dict) else part for part in level)
        level = [inner for part in parts for inner in part if isinstance(inner, dict | list)]
    if level:
        raise RecursionError


def reason(error: Exception) -> str:
    return "the payload is nested too deeply" if isinstance(error, RecursionError) else str(error)


def shown(raw: object) -> str:
    """Enough of a value to recognise it."""
    if isinstance(raw, dict | list):
        return "a JSON object" if isinstance(raw, dict) else "a JSON list"
    return "null" if raw is None else f"{raw!r:.40}"


def number(raw: object) -> float:
    if type(raw) is float:
        return raw
    if type(raw) is int:
        return float(raw)
    if isinstance(raw, str) and is_decimal(raw):
        return float(raw.replace(",", "."))
    raise ValueError(f"{shown(raw)} is not a number")


def is_decimal(text: str) -> bool:
    return len(text) < 40 and bool(_DECIMAL.fullmatch(text))


def number_and_unit(raw: object) -> tuple[str, str] | None:
    """The parts of a text such as '21.5 °C'."""
    if isinstance(raw, str) and len(raw) < 40 and (found := _DECIMAL.match(raw)):
        unit = unit_named(raw[found.end() :])
        return (found[0], unit) if unit else None
    return None


def own_time(stamp: object, arrival: float) -> float | None:
    """Read Unix seconds or milliseconds, or ISO 8601 with an offset.

    An unset clock or a time in the future is left out: it would make later values look old.
    """
    if type(stamp) is not int and type(stamp) is not float:
        if not isinstance(stamp, str):
            return None
        try:
            moment = datetime.fromisoformat(stamp)
        except ValueError:
            return own_time(float(stamp), arrival) if stamp.isdecimal() else None
        return own_time(moment.timestamp(), arrival) if moment.tzinfo else None
    seconds = stamp / 1000 if 1e11 < stamp < 1e14 else stamp
    return seconds if _EARLIEST_S < seconds <= arrival + _CLOCK_SKEW_S else None


def time_of(document: dict[str, Any], arrival: float) -> float | None:
    stamp = document.get("time") or document.get("lastUpdate") or document.get("last_seen")
    return own_time(stamp, arrival)


def likely_scale(number: float, believed: str, last_c: float) -> str:
    """Tell °C from °F indoors, since a device may change its scale from one report to the next.

    Return "C", "F", or "" where nothing tells. `last_c` is NaN before the first report.
    """
    if believed and abs((celsius(number) if believed == "F" else number) - last_c) < _STEADY_C:
        return believed
    if number >= SURELY_FAHRENHEIT_FROM:
        return "C" if number == _UNREAD_PROBE_C and believed == "C" else "F"
    if number <= _SURELY_CELSIUS_UP_TO or abs(number - last_c) < _STEADY_C / 2:
        return "C"
    return believed or ("C" if number <= _LIKELY_CELSIUS_UP_TO else "")
