"""A zone's opening hours, bookings and declared periods. No booking's title ever gets this far."""

from datetime import datetime, timedelta, tzinfo
from typing import Any

from zonecast.config.times import WeeklyHours
from zonecast.inference.calendar import EPOCH, Calendar
from zonecast.inference.periods import Period, PeriodKind, PeriodSource
from zonecast.inference.rules import ZoneRules
from zonecast.timebase import BIN_S, BINS_PER_DAY

BOOKINGS_AHEAD = 7 * BINS_PER_DAY
MOST_LISTED = 50
_BIN_MINUTES = BIN_S // 60
_LAST_SHOWN = datetime(9999, 1, 1)  # noqa: DTZ001 (on the wall clock)


def timetable(rules: ZoneRules, timezone: str, now: float) -> dict[str, list[dict[str, Any]]]:
    """`hours` repeat every week. `periods` happen once, and are under way or to come."""
    calendar = Calendar(timezone)
    first = calendar.local_bin(int(now // BIN_S))
    ahead = rules.between(PeriodKind.COMFORTABLE, first, first + BOOKINGS_AHEAD)
    dated = [
        *(period for period in rules.periods if not period.weekdays and period.end > first),
        *(period for period in ahead if period.source is PeriodSource.CALENDAR),
    ]
    dated.sort(key=lambda period: (period.start, period.end))
    return {
        "hours": [_weekly(period) for period in rules.periods if period.weekdays],
        "periods": [_dated(period, calendar.timezone) for period in dated[:MOST_LISTED]],
    }


def _weekly(period: Period) -> dict[str, Any]:
    hours = WeeklyHours(period.weekdays, period.start * _BIN_MINUTES, period.end * _BIN_MINUTES)
    return {"kind": period.kind, "source": period.source, "text": str(hours)}


def _dated(period: Period, timezone: tzinfo) -> dict[str, Any]:
    start, end = (_epoch_ms(local_bin, timezone) for local_bin in (period.start, period.end))
    return {"kind": period.kind, "source": period.source, "start": start, "end": end}


def _epoch_ms(local_bin: int, timezone: tzinfo) -> int:
    midnight = datetime.combine(EPOCH, datetime.min.time())
    since = min(timedelta(seconds=local_bin * BIN_S), _LAST_SHOWN - midnight)
    return round((midnight + since).replace(tzinfo=timezone).timestamp() * 1000)
