"""What kind of day a local date is, as far as people's presence goes."""

from typing import NamedTuple

from zonecast.inference.calendar import Calendar, date_of

MONDAY, FRIDAY, SATURDAY, SUNDAY = 0, 4, 5, 6
YEAR_END = (
    {(12, 21): 0.2, (12, 22): 0.4, (12, 23): 0.7}
    | {(12, day): 1 for day in range(24, 32)}
    | {(1, 1): 1, (1, 2): 0.7, (1, 3): 0.5, (1, 4): 0.4, (1, 5): 0.3}
)


class DayFacts(NamedTuple):
    weekday: int
    holiday: bool = False
    bridge: bool = False
    """A working day between two days off."""
    year_end: float = 0
    """1 from 24 December to 1 January, when many places close, and less on the days around."""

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
    year_end = YEAR_END.get((when.month, when.day), 0)
    bridge = before and after and not this
    return DayFacts(when.weekday(), calendar.is_holiday(day), bridge, year_end)
