"""A site's calendars: the last good copy of each, and what is wrong with it now."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import msgspec
import numpy as np

from zonecast.config.calendar_address import CalendarAddress
from zonecast.config.model import Settings
from zonecast.gateway.calendars.expanding import Expander, Request
from zonecast.gateway.calendars.outline import Outline
from zonecast.gateway.calendars.sources import Fetched, fetch_outline
from zonecast.inference.calendar import date_of
from zonecast.inference.periods import Booking
from zonecast.timebase import DAY_S

KEPT_DAYS = 66
"""From `first_day`, which leaves at least eight weeks ahead."""
AHEAD_S = 8 * DAY_S
"""How far ahead zones are told."""
AT_ONCE = 8
GATHER_S = 0.5
"""Each batch starts a process, which takes longer than most calendars do."""
_SECONDS = np.dtype("<i8")


class GoodCopy(msgspec.Struct, frozen=True):
    """A calendar's bookings for some weeks. It is stored, and holds nothing but their times."""

    made_from: tuple[str, str, date]
    """The outline's fingerprint, the time zone and the first day."""
    times: bytes
    """Each start and end in turn. As objects, those of 370 busy rooms would take 30 MB."""

    def __post_init__(self) -> None:
        if len(self.times) % (2 * _SECONDS.itemsize):
            raise ValueError("a booking has no end")

    def between(self, start: float, end: float) -> list[Booking]:
        times = np.frombuffer(self.times, _SECONDS).reshape(-1, 2)
        # An event may last for centuries, and beyond the dates that can be written.
        times = times[(times[:, 1] > start) & (times[:, 0] < end)].clip(0, int(end) + 366 * DAY_S)
        return [Booking(*pair) for pair in times.tolist()]


@dataclass(eq=False, slots=True)
class SiteCalendar:
    """One file or URL, under the first setting that names it."""

    setting: str
    address: CalendarAddress
    copy: GoodCopy | None = None
    cause: str = ""
    """Why the latest reading failed, if it did."""

    @property
    def trouble(self) -> str:
        return f"{self.place}: {self.cause}" if self.cause else ""

    @property
    def place(self) -> str:
        return f"{self.setting} ({self.address.path})" if self.address.path else self.setting

    def near(self, now: float) -> list[Booking]:
        """The same all day long."""
        midnight = now // DAY_S * DAY_S
        return self.copy.between(midnight - DAY_S, midnight + AHEAD_S) if self.copy else []


def calendars_of(settings: Settings) -> list[SiteCalendar]:
    by_address: dict[CalendarAddress, SiteCalendar] = {}
    for setting, address in settings.calendars.items():
        by_address.setdefault(address, SiteCalendar(setting, address))
    return list(by_address.values())


def first_day(now: float) -> date:
    """It moves once a week, so that a calendar that has not changed is seldom expanded."""
    return date_of(int(now // (7 * DAY_S)) * 7 - 2)


async def read_in_batches(
    calendars: Sequence[SiteCalendar], timezone: str, now: Callable[[], float], expander: Expander
) -> AsyncIterator[Sequence[SiteCalendar]]:
    """Fetch a few at a time, `renew` them and yield them. A batch waits only for more files."""
    fetched: dict[SiteCalendar, Fetched] = {}
    began = time.monotonic()
    for first in range(0, len(calendars), AT_ONCE):
        group = calendars[first : first + AT_ONCE]
        outlines = await asyncio.gather(*(fetch_outline(each.address) for each in group))
        fetched.update(zip(group, outlines, strict=True))
        following = calendars[first + AT_ONCE : first + 2 * AT_ONCE]
        are_files_next = bool(following) and all(each.address.path for each in following)
        if not are_files_next or time.monotonic() - began > GATHER_S:
            await asyncio.to_thread(renew, fetched, timezone, now(), expander)
            yield list(fetched)
            fetched, began = {}, time.monotonic()


def renew(
    fetched: Mapping[SiteCalendar, Fetched], timezone: str, now: float, expander: Expander
) -> None:
    """Give each calendar a new copy, or leave its copy and say why. It may take seconds."""
    day = first_day(now)
    changed: dict[SiteCalendar, Outline] = {}
    made_from = {
        calendar: (outline.fingerprint, timezone, day)
        for calendar, outline in fetched.items()
        if not isinstance(outline, str)
    }
    for calendar, outline in fetched.items():
        if isinstance(outline, str):
            calendar.cause = outline
        elif calendar.copy and calendar.copy.made_from == made_from[calendar]:
            calendar.cause = ""
        else:
            changed[calendar] = outline
    outcomes = expander.expand(Request(list(changed.values()), timezone, day, KEPT_DAYS))
    for calendar, outcome in zip(changed, outcomes, strict=True):
        if isinstance(outcome, str):
            calendar.cause = outcome
        else:
            times = np.array(outcome, _SECONDS).tobytes()
            calendar.copy = GoodCopy(made_from[calendar], times)
            calendar.cause = ""
