"""A site file as it may be kept elsewhere: without its secrets."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from datetime import date, time
from typing import Any
from urllib.parse import urlsplit

from zonecast.config.section import plain_key
from zonecast.config.values import Key

_SECRET_KEYS = ("password", "token", "username")
"""ThingsBoard takes a token as the user name, and so may any broker."""
_KEY_IN_PATH = re.compile(r"/[^/]{20,}.*")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


def without_secrets(text: str) -> tuple[str, list[str]]:
    """Return a site file's text, and the settings that lost something.

    Comments go too, since nothing can tell whether one holds a secret.
    """
    removed: list[str] = []
    table = _redacted(tomllib.loads(text), (), removed)
    if not removed and "#" not in text:
        return text, removed
    return "\n".join(_lines(table, ())).lstrip() + "\n", removed


def _redacted(table: Mapping[str, Any], place: Key, removed: list[str]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for written, value in table.items():
        key = (*place, plain_key(written))
        if isinstance(value, dict):
            kept[written] = _redacted(value, key, removed)
        elif _is_secret(key, value):
            removed.append(".".join(key))
        elif key[-1] == "url":
            kept[written] = _bare_url(str(value))
            if kept[written].lower() != str(value).strip().lower():
                removed.append(f"the login or key in {'.'.join(key)}")
        else:
            kept[written] = value
    return kept


def _is_secret(key: Key, value: Any) -> bool:
    is_calendar_url = key[-1] == "calendar" and "://" in str(value)
    return is_calendar_url or key[-1] in _SECRET_KEYS or key == ("thingsboard", "client_id")


def _bare_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return ""
    address = f"{parts.netloc}{parts.path}".rpartition("@")[2].partition(";")[0]
    return f"{parts.scheme}://{_KEY_IN_PATH.sub('', address)}"


def _lines(table: Mapping[str, Any], place: Key) -> Iterator[str]:
    values = {key: value for key, value in table.items() if not isinstance(value, dict)}
    if place and (values or not table):
        yield f"\n[{'.'.join(map(_key, place))}]"
    yield from (f"{_key(key)} = {_value(value)}" for key, value in values.items())
    for key in table:
        if key not in values:
            yield from _lines(table[key], (*place, key))


def _key(key: str) -> str:
    return key if _BARE_KEY.fullmatch(key) else _value(key)


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
