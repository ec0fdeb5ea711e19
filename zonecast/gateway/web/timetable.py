"""A zone's opening hours, bookings and declared periods. No booking's title ever gets this far."""

from typing import Any

from zonecast.gateway.view import SiteView
from zonecast.inference.calendar import Calendar
from zonecast.inference.periods import FOR_EVER, Period, PeriodKind, PeriodSource
from zonecast.inference.publication import ZoneStatus
from zonecast.timebase import BIN_MS, BIN_S, BINS_PER_DAY

BOOKINGS_AHEAD = 7 * BINS_PER_DAY
MOST_LISTED = 50
_LAST_SHOWN = FOR_EVER - 2 * BINS_PER_DAY
"""The last date's end cannot be written in every time zone."""


def declared_times(
    site: SiteView, status: ZoneStatus, *, senses_people: bool
) -> dict[str, list[dict[str, Any]]]:
    """`hours` repeat every week. `periods` happen once, and are under way or to come."""
    rules, advice = site.zone_rules(status.zone), site.advice_in_force(status.zone)
    calendar, now = Calendar(site.settings.site.timezone), site.now()
    first = calendar.local_bin(int(now // BIN_S))
    released = advice.released_bookings(first) if advice else []
    ahead = rules.between(PeriodKind.COMFORTABLE, first, first + BOOKINGS_AHEAD)
    dated = [
        *(period for period in rules.periods if not period.weekdays and period.end > first),
        *(period for period in ahead if period.source is PeriodSource.CALENDAR),
    ]
    dated.sort(key=lambda period: (period.start, period.end))
    weekly = (period for period in rules.periods if period.weekdays)
    return {
        "hours": [
            {"kind": period.kind, "source": period.source, "text": str(period.time)}
            for period in weekly
            if not (senses_people and period.kind is PeriodKind.OPEN)  # sensors outrank them
        ],
        "periods": [
            {
                "kind": period.kind,
                "source": period.source,
                "start": calendar.bin_at(period.start) * BIN_MS,
                "end": calendar.bin_at(min(period.end, _LAST_SHOWN)) * BIN_MS,
                "state": "to come"
                if period.start > first
                else _state(period, status, released, now),
            }
            for period in dated[:MOST_LISTED]
        ],
    }


def _state(period: Period, status: ZoneStatus, released: list[Period], now: float) -> str:
    """Of one whose time it is, by what the advice has made of it."""
    if period.kind is PeriodKind.COMFORTABLE:
        return "released" if period in released else "under way"
    if status.values.get("vacancy_ended_by"):
        return "ended early"
    windows = status.advice.empty_windows if status.advice else []
    is_followed = any(each.source == "declared" and each.start <= now * 1000 for each in windows)
    return "under way" if is_followed else "suspended"
