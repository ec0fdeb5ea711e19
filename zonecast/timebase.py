"""Bins, time zones and holidays. A bin's number is its start in Unix seconds divided by 900."""

from datetime import date, datetime
from functools import cache
from importlib import resources
from zoneinfo import ZoneInfo

from zonecast.errors import InputError, suggestion

BIN_S = 900
BIN_MS = BIN_S * 1000
HOUR_S = 3600
DAY_S = 86_400
BINS_PER_HOUR = HOUR_S // BIN_S
BINS_PER_DAY = DAY_S // BIN_S

STEPS = 96
"""Bins in a full forecast."""

NEAR_STEPS = 16
"""Bins in the short forecast that every tick makes."""

VALID_S = 20 * 60
"""How long advice holds after its issue."""


@cache
def load_timezone(name: str) -> ZoneInfo:
    """Load a time zone from the tzdata package, since a gateway's own data is often stale."""
    package = resources.files("tzdata")
    names = package.joinpath("zones").read_text(encoding="utf-8").split()
    typed = name.strip().replace(" ", "_").lower()
    if (key := next((known for known in names if known.lower() == typed), None)) is None:
        hint = suggestion(name, names) or "; use a name such as 'America/Halifax'"
        raise InputError(f"{name!r} is not a time zone{hint}")
    with package.joinpath("zoneinfo", *key.split("/")).open("rb") as file:
        return ZoneInfo.from_file(file, key=key)


def local_date(time: float, timezone: str) -> date:
    return datetime.fromtimestamp(time, load_timezone(timezone)).date()


def spoken_time(epoch_ms: float, now_ms: float, timezone: ZoneInfo, *, dated: bool = False) -> str:
    """By its weekday, and by its date too where that could mean another week."""
    time, now = (datetime.fromtimestamp(ms / 1000, timezone) for ms in (epoch_ms, now_ms))
    if abs(time - now).days < 6 and not dated:
        return f"{time:%a %H:%M}"
    return f"{time:%a} {time.day} {time:%b}{f' {time.year}' * (time.year != now.year)} {time:%H:%M}"


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text!r} is not a date; write it as 2026-01-31") from None


def parse_time(text: str, timezone: str) -> float:
    """Read an ISO 8601 date or time as Unix seconds. With no offset it is local time."""
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"{text!r} is not a time; write 2027-01-31 or 2027-01-31T08:00") from None
    return time.replace(tzinfo=time.tzinfo or load_timezone(timezone)).timestamp()


@cache
def public_holidays(country: str, year: int) -> frozenset[date]:
    """Return a year's holidays for an ISO 3166 code such as `CA` or, with a region, `CA-NS`."""
    import holidays  # slow to import, and only sites that name a country need it

    code, _, region = country.upper().partition("-")
    try:
        return frozenset(holidays.country_holidays(code, subdiv=region or None, years=year))
    except NotImplementedError:
        raise InputError(
            f"no public holidays are known for {country!r}; use a code such as 'CA' or 'CA-NS'"
        ) from None
