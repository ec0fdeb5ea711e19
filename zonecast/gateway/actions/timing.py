"""Reads when an action is to hold: declared times, a duration, or an end."""

import re
from datetime import datetime, time, timedelta, tzinfo

from zonecast.config.times import Dates, DeclaredTime, Times, parse_times
from zonecast.errors import InputError
from zonecast.timebase import BIN_S, DAY_S, HOUR_S

LONGEST_DAYS = 3660
_UNITS = {"minutes": 60, "mins": 60, "hours": HOUR_S, "hrs": HOUR_S, "days": DAY_S}
_UNITS["weeks"] = 7 * DAY_S
_AMOUNT = re.compile(r"(\d{1,6}(?:[.,]\d{1,3})?) *([a-z]+) *")
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)")


def read_times(given: str | list[str], now: float, timezone: tzinfo) -> tuple[DeclaredTime, ...]:
    try:
        times = parse_times(given)
    except ValueError as error:
        raise InputError(f"when: {error}") from None
    for each in times:
        if (end := end_of(each, timezone)) is not None and end <= now:
            raise InputError(f"when: {each} is over; {_time_now(now, timezone)}")
    return times


def read_duration(text: str, now: float) -> float:
    """Return the time at which it ends."""
    plain = text.strip().lower()
    amounts = [
        float(number.replace(",", ".")) * _seconds_in(unit)
        for number, unit in _AMOUNT.findall(plain)
    ]
    if _AMOUNT.sub("", plain) or not amounts or not all(amounts):
        raise InputError(f"for: {text!r} is not a duration; write it as 90min, 2h, 3d or 4w")
    if sum(amounts) > LONGEST_DAYS * DAY_S:
        raise InputError(f"for: {text!r} is over {LONGEST_DAYS:,} days; give an end with until")
    return now + sum(amounts)


def read_end(text: str, now: float, timezone: tzinfo) -> float:
    """A date means the end of that day, and a time of day its next occurrence."""
    plain = text.strip().upper()
    if clock := _CLOCK.fullmatch(plain):
        today = datetime.fromtimestamp(now, timezone)
        moment = datetime.combine(today, time(int(clock[1]), int(clock[2])), timezone)
        return (moment + timedelta(moment.timestamp() <= now)).timestamp()
    try:
        is_date = len(plain) <= len("2027-03-01")
        moment = datetime.fromisoformat(plain) + timedelta(is_date)
        end = moment.replace(tzinfo=moment.tzinfo or timezone).timestamp()
        datetime.fromtimestamp(end, timezone)
    except (ValueError, OverflowError):
        raise InputError(
            f"until: {text!r} is not a time; write 2027-03-01, 2027-03-01T18:00 or 18:00"
        ) from None
    if end <= now:
        raise InputError(f"until: {text.strip()} is over; {_time_now(now, timezone)}")
    return end


def from_now_until(end: float, now: float, timezone: tzinfo) -> Times:
    """It starts with the quarter-hour that is under way, so that it holds at once."""
    start, stop = (
        datetime.fromtimestamp(at, timezone).replace(tzinfo=None)
        for at in (now // BIN_S * BIN_S, end // 60 * 60)
    )
    # When daylight saving ends, the wall clock may read earlier by then.
    return Times(start, max(stop, start + timedelta(minutes=1)))


def end_of(declared: DeclaredTime, timezone: tzinfo) -> float | None:
    """Weekly hours have none."""
    if isinstance(declared, Dates):
        return datetime.combine(declared.last, time.max, timezone).timestamp()
    if isinstance(declared, Times):
        return declared.end.replace(tzinfo=declared.end.tzinfo or timezone, fold=1).timestamp()
    return None


def _seconds_in(unit: str) -> int:
    return next((seconds for name, seconds in _UNITS.items() if name.startswith(unit)), 0)


def _time_now(now: float, timezone: tzinfo) -> str:
    return f"it is now {datetime.fromtimestamp(now, timezone):%Y-%m-%d %H:%M} at the site"
