"""When a calendar's events take place. It runs as a process of its own: see `expanding.py`."""

import os
import signal
import sys
import warnings
import zoneinfo
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, NoReturn

import icalendar
import msgspec
import recurring_ical_events

from zonecast.errors import InputError
from zonecast.gateway.calendars.expanding import EventTime, Outcome, Request
from zonecast.gateway.calendars.outline import Outline
from zonecast.timebase import DAY_S, load_timezone

MOST_BOOKINGS = 5_000
LONGEST_SERIES_S, LONGEST_PARSE_S = 3, 120
"""Of CPU. A rule that never comes true, such as each 30 February, is tried up to the year 9999."""

_TIMES = ("DTSTART", "DTEND", "RECURRENCE-ID", "RDATE", "EXDATE")
_SINGLE = ("DTSTART", "DTEND", "DURATION", "RECURRENCE-ID")
_OF_A_SERIES = ("RRULE", "RDATE", "RECURRENCE-ID")
_MARGIN_S = 3 * DAY_S
"""More than a whole-day event and any time zone can add."""
_UNREADABLE = (ValueError, TypeError, KeyError, AttributeError, OverflowError, OSError)
"""What the libraries raise for bad content."""

Series = list[tuple[int, Any]]
"""An event and its changed occurrences, each with its line."""


def bookings_in(outline: Outline, start: datetime, end: datetime) -> list[EventTime]:
    """`start` is in the site's time zone, which whole days and times without a zone are read in."""
    icalendar.timezone.tzp.use_zoneinfo()  # forgets the time zones of the calendar before
    with _bounded("its time zones or headings cannot be read", LONGEST_PARSE_S):
        calendars = icalendar.Calendar.from_ical(outline.text, multiple=True)
    lines = iter(outline.event_lines)
    found: set[EventTime] = set()
    for calendar in calendars:
        events = [(next(lines), event) for event in calendar.walk("VEVENT")]
        if str(calendar.get("METHOD", "")).upper() == "CANCEL":
            continue
        _settle_own_zone(calendar, events)
        for series in _series_of(events):
            with _bounded(f"line {series[0][0]}: this event cannot be read", LONGEST_SERIES_S):
                found.update(_occurrences(calendar, series, start, end))
            if len(found) > MOST_BOOKINGS:
                raise InputError(
                    f"line {series[0][0]}: this event takes it over the limit of "
                    f"{MOST_BOOKINGS:,} bookings in {(end - start).days} days"
                )
    return sorted(found)


def _settle_own_zone(calendar: Any, events: Series) -> None:
    """The library passes over an X-WR-TIMEZONE that is unknown, or has a Windows name."""
    if not (name := str(calendar.pop("X-WR-TIMEZONE", ""))):
        return
    with _bounded("its X-WR-TIMEZONE cannot be read", LONGEST_SERIES_S):
        if key := getattr(icalendar.timezone.tzp.timezone(name), "key", None):
            calendar["X-WR-TIMEZONE"] = key
            return
    for line, event in events:
        begins = None if event.errors else getattr(event.get("DTSTART"), "dt", None)
        if isinstance(begins, datetime) and not begins.tzinfo:
            raise InputError(f"line {line}: this event is in the unknown time zone {name[:60]!r}")


def _series_of(events: Series) -> Iterator[Series]:
    """Events that share a UID by mistake each count, where the library would keep only one."""
    by_uid: dict[object, Series] = defaultdict(list)
    for line, event in events:
        by_uid[str(event.get("UID", "")) or line].append((line, event))
    for same in by_uid.values():
        changes = [each for each in same if "RECURRENCE-ID" in each[1]]
        originals = [each for each in same if "RECURRENCE-ID" not in each[1]]
        newest = max((_revision(event) for _, event in originals), default=0)
        yield from ([each, *changes] for each in originals if _revision(each[1]) == newest)
        if not originals:
            yield changes


def _revision(event: Any) -> int:
    sequence = event.get("SEQUENCE")
    return sequence if isinstance(sequence, int) else 0


def _occurrences(
    source: Any, series: Series, start: datetime, end: datetime
) -> Iterator[EventTime]:
    for line, event in series:
        if "DTSTART" not in event and _is_cancelled(event):
            if "RECURRENCE-ID" not in event:
                return
            event["DTSTART"] = event["RECURRENCE-ID"]
        if cause := _fault_of(event):
            raise InputError(f"line {line}: this event {cause}")
        _include_last_day(event)
    if all(_is_far_from(event, start, end) for _, event in series):
        return
    calendar = icalendar.Calendar()
    calendar.update(source)
    for _, event in series:
        calendar.add_component(event)
    for each in recurring_ical_events.of(calendar).between(start, end):
        if not _is_cancelled(each):
            begins, ends = each["DTSTART"].dt, each["DTEND"].dt
            if begins == ends and not isinstance(begins, datetime):
                ends += timedelta(days=1)  # an all-day event that names its last day as its end
            first, last = _instant(begins, start.tzinfo), _instant(ends, start.tzinfo)
            yield first, max(last, first + 1)


def _is_far_from(event: Any, start: datetime, end: datetime) -> bool:
    """Most of a calendar is single events of other months, which are dear to expand."""
    if any(name in event for name in _OF_A_SERIES):
        return False
    begins = _instant(event["DTSTART"].dt, UTC)
    if "DTEND" in event:
        ends = _instant(event["DTEND"].dt, UTC)
    else:
        ends = begins + (event["DURATION"].dt.total_seconds() if "DURATION" in event else 0)
    return ends < start.timestamp() - _MARGIN_S or begins > end.timestamp() + _MARGIN_S


def _is_cancelled(event: Any) -> bool:
    return str(event.get("STATUS", "")).upper() in ("CANCELLED", "CANCELED")


def _fault_of(event: Any) -> str | None:
    """The libraries pass over each of these, and would give a wrong time or none."""
    for name, _ in event.errors:
        return f"has an unreadable {name or 'line'}"
    if "DTSTART" not in event:
        return "has no DTSTART"
    for name in _SINGLE:
        if len(_all(event, name)) > 1:
            return f"has {name} twice"
    for name in _TIMES:
        for value in _all(event, name):
            first = value.dts[0].dt if hasattr(value, "dts") else value.dt
            if "TZID" in value.params and isinstance(first, datetime) and not first.tzinfo:
                return f"is in the unknown time zone {str(value.params['TZID'])[:60]!r}"
    if any("FREQ" not in rule for rule in _all(event, "RRULE")):
        return "has an RRULE with no FREQ"
    if any(map(_is_too_frequent, _all(event, "RRULE"))):
        return "repeats more often than hourly"
    return "ends before it starts" if _is_backwards(event) else None


def _is_backwards(event: Any) -> bool:
    if "DTEND" not in event:
        return "DURATION" in event and event["DURATION"].dt < timedelta()
    begins, ends = event["DTSTART"].dt, event["DTEND"].dt
    zone = getattr(begins, "tzinfo", None) or getattr(ends, "tzinfo", None) or UTC
    return _instant(ends, zone) < _instant(begins, zone)


def _is_too_frequent(rule: Any) -> bool:
    is_within_hours = not {"SECONDLY", "MINUTELY"}.isdisjoint(rule.get("FREQ", ()))
    return is_within_hours or min(rule.get("INTERVAL", [1])) < 1


def _include_last_day(event: Any) -> None:
    """The library takes an UNTIL with no time as that day's start, and so drops its meeting."""
    begins = event["DTSTART"].dt
    for rule in _all(event, "RRULE"):
        for until in rule.get("UNTIL", ()):
            if isinstance(begins, datetime) and not isinstance(until, datetime):
                last = datetime.combine(until, time(23, 59, 59), begins.tzinfo)
                rule["UNTIL"] = [last.astimezone(UTC) if last.tzinfo else last]


def _all(event: Any, name: str) -> list[Any]:
    values = event.get(name, [])
    return values if isinstance(values, list) else [values]


def _instant(when: date, zone: tzinfo | None) -> int:
    moment = when if isinstance(when, datetime) else datetime.combine(when, time())
    return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())


class _TooSlow(BaseException):
    """Not an `Exception`, which the libraries catch in places."""


@contextmanager
def _bounded(failure: str, cpu_s: float) -> Iterator[None]:
    def give_up(*_: object) -> NoReturn:
        raise _TooSlow

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, cpu_s)
    try:
        yield
    except _TooSlow:
        raise InputError(f"{failure} in {cpu_s} seconds; check its RRULE") from None
    except _UNREADABLE as error:
        raise InputError(f"{failure}: {str(error)[:120]!r}") from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _answer(request: Request) -> Iterator[Outcome]:
    start = datetime.combine(request.first_day, time(), load_timezone(request.timezone))
    for outline in request.outlines:
        try:
            yield bookings_in(outline, start, start + timedelta(request.days))
        except InputError as error:
            yield str(error)


if __name__ == "__main__":
    os.nice(10)
    zoneinfo.reset_tzpath([])  # the tzdata package, as for the site's own time zone
    warnings.simplefilter("ignore")
    asked = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Request)
    sys.stdout.buffer.write(msgspec.msgpack.encode(list(_answer(asked))))
