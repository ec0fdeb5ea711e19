"""The time zones that a history names, in its header or after a time."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from zonecast.errors import InputError
from zonecast.timebase import load_timezone

_UTC_OFFSET = re.compile(r"(?<![a-z])(?:utc|gmt)(?![a-z])(?: ?([+-]) ?([01]?\d(?::?[0-5]\d)?))?")
ZONE_NAME = re.compile(r"\b(?:UTC|[A-Z]{2,3}T)\b")
# Only those that mean one thing. CST, IST or BST are read where they are the site's own.
_ZONE_HOURS = {
    **dict.fromkeys(("z", "utc", "gmt", "wet"), 0),
    "west": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "jst": 9,
    "aest": 10,
    "aedt": 11,
    "edt": -4,
    "est": -5,
    "mdt": -6,
    "mst": -7,
    "pdt": -7,
    "pst": -8,
    "nzst": 12,
    "nzdt": 13,
}
_ANY_YEAR = 2030


class ZoneNameError(ValueError):
    """A time is in a zone whose abbreviation could mean several."""


def stated_timezone(names: str, local: tzinfo) -> tzinfo:
    """Read a header such as 'Time (UTC)', 'Date Time, GMT-05:00' or 'Time (Europe/Oslo)'."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", names).lower().replace("−", "-")
    if stated := _UTC_OFFSET.search(words):
        return fixed_offset(stated[1] + stated[2]) if stated[1] else UTC
    for name in re.findall(r"[A-Z][a-z]+/[A-Z][\w/]+", names):
        with suppress(InputError):
            return load_timezone(name)
    return _abbreviated_zone(names, local)


def _abbreviated_zone(header: str, local: tzinfo) -> tzinfo:
    """Read 'Time (EST)'. People call the site's own time by one of its names all year."""
    own = {datetime(_ANY_YEAR, month, 1, tzinfo=local).tzname() for month in (1, 7)}
    names = [name for name in ZONE_NAME.findall(header) if name.lower() in _ZONE_HOURS]
    if len(names) != 1 or names[0] in own:
        return local
    return timezone(timedelta(hours=_ZONE_HOURS[names[0].lower()]))


def in_named_zone(moment: datetime, name: str, site: tzinfo) -> datetime:
    """A logger may keep to winter time all year, so the site's other season counts too."""
    seasons = (moment, *(datetime(moment.year, month, 1) for month in (1, 7)))  # noqa: DTZ001
    for local in (s.replace(tzinfo=site, fold=n) for s in seasons for n in (0, 1)):
        if local.tzname() == name.upper():
            return moment.replace(tzinfo=timezone(local.utcoffset() or timedelta()))
    if name.lower() not in _ZONE_HOURS:
        raise ZoneNameError(
            f"is in {name.upper()}, which is no time of {site}; check the time zone, "
            f"or read it as local time with a --time-format that spells out {name.upper()}"
        )
    return moment.replace(tzinfo=timezone(timedelta(hours=_ZONE_HOURS[name.lower()])))


def fixed_offset(text: str) -> tzinfo:
    """Read an offset such as +2, -05:00 or +0530."""
    digits = text[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    return timezone(int(f"{text[0]}1") * timedelta(hours=hours, minutes=minutes))
