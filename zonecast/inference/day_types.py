"""What kind of day a local date is, as far as people's presence goes."""

from typing import NamedTuple

from zonecast.inference.calendar import Calendar, date_of

SATURDAY, SUNDAY = 5, 6


class DayFacts(NamedTuple):
    weekday: int
    holiday: bool
    bridge: bool
    """A working day between two days off."""
    year_end: bool
    """24 December to 2 January, when many places close."""

    @property
    def day_off(self) -> bool:
        return self.holiday or self.weekday >= SATURDAY

    @property
    def acts_as(self) -> int:
        """The weekday whose routine applies: a public holiday counts as a Sunday."""
        return SUNDAY if self.holiday else self.weekday


def day_facts(calendar: Calendar, day: int) -> DayFacts:
    before, this, after = (
        date_of(near).weekday() >= SATURDAY or calendar.is_holiday(near)
        for near in (day - 1, day, day + 1)
    )
    when = date_of(day)
    year_end = not (1, 2) < (when.month, when.day) < (12, 24)
    bridge = before and after and not this
    return DayFacts(when.weekday(), calendar.is_holiday(day), bridge, year_end)
