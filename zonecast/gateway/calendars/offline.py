"""Calendars without the daemon: for `check`, and for a replay."""

import time
import warnings
from collections.abc import Iterator

from zonecast.config.calendar_address import CalendarAddress
from zonecast.config.model import Settings
from zonecast.errors import InputError
from zonecast.gateway.calendars.copies import (
    SiteCalendar,
    calendars_of,
    read_in_batches,
    renew,
)
from zonecast.gateway.calendars.expanding import Expander
from zonecast.gateway.calendars.sources import read_file
from zonecast.inference.periods import Booking
from zonecast.timebase import DAY_S

WEEK_S = 7 * DAY_S


class CalendarFiles:
    """A site's calendars under the caller's clock. A bad one raises `InputError`."""

    def __init__(self, settings: Settings) -> None:
        self._timezone = settings.site.timezone
        self._calendars = calendars_of(settings)
        self._outlines = {c: read_file(c.address.path) for c in self._calendars if c.address.path}
        self._day: float | None = None
        for calendar in self._calendars:
            if calendar not in self._outlines:
                message = f"{calendar.setting} is a URL, which is not read here; name a saved file"
                warnings.warn(message, stacklevel=2)

    def changes(self, now: float) -> Iterator[tuple[CalendarAddress, list[Booking]]]:
        """What to hand to the advisor at this time: each file's near bookings, once a day."""
        if self._outlines and self._day != now // DAY_S:
            self._day = now // DAY_S
            renew(self._outlines, self._timezone, now, Expander())
            _refuse_bad(self._calendars)
            yield from ((calendar.address, calendar.near(now)) for calendar in self._outlines)


async def describe_calendars(settings: Settings, *, fetch_urls: bool) -> list[str]:
    """A line for each calendar that was read. A bad one raises `InputError`."""
    calendars = [each for each in calendars_of(settings) if each.address.path or fetch_urls]
    now = time.time()
    async for _ in read_in_batches(calendars, settings.site.timezone, lambda: now, Expander()):
        pass
    _refuse_bad(calendars)
    counts = {c.place: len(c.copy.between(now, now + WEEK_S)) for c in calendars if c.copy}
    return [
        f"{place}: {count:,} booking{'s' * (count != 1)} in the next 7 days."
        for place, count in counts.items()
    ]


def _refuse_bad(calendars: list[SiteCalendar]) -> None:
    if troubles := [calendar.trouble for calendar in calendars if calendar.cause]:
        raise InputError("\n".join(troubles))
