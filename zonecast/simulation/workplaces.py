"""Simulated rooms where people work or study."""

import numpy as np

from zonecast.bins import Flags
from zonecast.inference.forecast.occupancy.odds import chance_of
from zonecast.simulation.diary import Daily, Diary, anyone


class Workplace:
    """What the rooms of one building share: working days, closures, terms and cleaners."""

    def __init__(self, diary: Diary) -> None:
        self.diary, rng = diary, diary.rng
        weekend = [[5, 6], [6], [4, 5]][rng.choice(3, p=[0.93, 0.04, 0.03])]
        # Regional holidays and company closures are in no calendar that the site names.
        self.holiday = diary.holiday & diary.on_days(rng.choice([1, 0.7], p=[0.75, 0.25]))
        self.holiday |= diary.on_days(diary.between(0.5, 8) / 365)
        self.closed = np.isin(diary.weekday, weekend) | self.holiday
        self.shut = diary.spells(rng.choice([0.1, 1]), 7, whole_weeks=0.6)
        self.shut |= diary.spells(diary.between(0.3, 5), 1.5)
        self.closed |= self.shut
        # Some places, such as universities, work on days off, and more so before deadlines.
        self.zeal = rng.choice([-6, -4, -2.2], p=[0.4, 0.3, 0.3]) + diary.drift(0.9, 25)
        self.zeal += diary.scatter(0.5) - 9 * self.shut - 2 * diary.year_end
        self.turnout = (
            diary.drift(rng.uniform(0.1, 0.7), diary.between(3, 30))
            + diary.scatter(0.25)
            - rng.uniform(0.3, 4) * diary.bridge
            - rng.choice([1, 3, 5, 8]) * diary.year_end
        )
        self.start = rng.normal(8.6, 0.7) + diary.drift(rng.uniform(0.05, 0.3), 40)
        self.start += diary.upheavals() * diary.sometimes(0.4)
        self.terms = diary.eras(diary.between(50, 150))
        self.recess = diary.spells(3.5, 25, whole_weeks=0.8) | (diary.year_end > 0)
        hour = rng.choice([6, 6.5, 7.5, 18, 20]) + diary.by_era(diary.eras(120), 0.5)
        self.cleaning_hour = hour + diary.scatter(diary.between(0.08, 0.4))
        self.cleaned = ~self.closed & diary.on_days(rng.choice([0, 0, 0.3, 0.7, 0.95]))

    def office(self) -> Flags:
        return self._worker() | self._callers()

    def shared_office(self) -> Flags:
        people = [self._worker() for _ in range(int(self.diary.between(2, 9)))]
        return anyone(people) | self._callers()

    def meeting_room(self) -> Flags:
        diary = self.diary
        demand = diary.between(0.5, 5) * self._busyness()
        meetings = diary.visits(demand, self.start, self.start + 8.5, diary.between(0.5, 1.5))
        return meetings | self._timetable(diary.rng.uniform(0, 0.25)) | self._callers()

    def break_room(self) -> Flags:
        diary = self.diary
        demand = diary.between(4, 40) * self._busyness()
        start = self.start - 0.7 + diary.scatter(0.4)
        end = start + diary.rng.uniform(8.5, 12) + diary.scatter(0.8)
        lunch = diary.visits(demand / 6, self.start + 3.2, self.start + 4.5, 0.4)
        return diary.visits(demand, start, end, diary.between(0.04, 0.2)) | lunch | self._callers()

    def lecture_room(self) -> Flags:
        diary, rng = self.diary, self.diary.rng
        in_term = np.repeat(~self.recess, len(diary.nobody()) // diary.days)
        classes = self._timetable(rng.uniform(0.2, 0.9)) & in_term
        demand = diary.between(0.1, 3) * self._busyness() * np.where(self.recess, 0.3, 1)
        last = self.start + rng.uniform(6, 11)
        study = diary.visits(demand, self.start, last, diary.between(0.7, 4))
        events = diary.spells(rng.uniform(0, 8), 4) & ~self.closed
        start = self.start + diary.scatter(0.4)
        return classes | study | diary.stays(events, start, start + 8) | self._callers()

    def store_room(self) -> Flags:
        diary = self.diary
        demand = diary.between(0.05, 2) * self._busyness()
        return diary.visits(demand, self.start - 1, self.start + 10, diary.between(0.1, 1))

    def shop(self) -> Flags:
        """Fixed opening hours, on its own days of the week."""
        diary, rng = self.diary, self.diary.rng
        eras = diary.eras(300)
        is_open = (rng.random(7) < [0.8, 0.95, 0.95, 0.95, 0.95, 0.7, 0.35])[diary.weekday]
        is_open &= ~(self.holiday & diary.sometimes(0.7)) & ~diary.spells(0.7, 10)
        start = rng.choice([6, 8, 9, 10, 16]) + diary.by_era(eras, 0.7) + diary.upheavals()
        end = start + rng.uniform(5, 13) + diary.by_weekday(eras, diary.between(0.05, 1.5))
        spread = diary.between(0.02, 0.4)
        return diary.stays(is_open, start + diary.scatter(spread), end + diary.scatter(spread))

    def shift_room(self) -> Flags:
        """Early, late or night shifts: one of them, several, or a weekly rotation."""
        diary, rng = self.diary, self.diary.rng
        week = (np.arange(diary.days) + diary.weekday[0]) // 7
        shift = (rng.integers(3) + week * diary.sometimes(0.4)) % rng.integers(2, 4)
        start = rng.normal(6, 0.7) + 8 * shift + diary.scatter(diary.between(0.03, 0.3))
        start += diary.upheavals()
        working = (~self.closed | diary.sometimes(0.3)) & diary.on_days(0.96)
        hours = rng.choice([8, 8, 12, 16, 24]) + 0.3 + diary.scatter(0.2)
        away = diary.visits(diary.between(0.1, 4), start, start + hours, 0.4)
        return diary.stays(working, start, start + hours) & ~away

    def _busyness(self) -> Daily:
        diary = self.diary
        own = diary.drift(diary.rng.uniform(0.1, 0.8), diary.between(2, 25))
        weekly = diary.by_weekday(self.terms, diary.between(0.05, 0.5))
        level: Daily = 1.2 * chance_of(1.6 + self.turnout) * np.exp(own + weekly)
        on_days_off = 0.5 * diary.on_days(chance_of(self.zeal + 1)) + diary.between(0.001, 0.03)
        return level * np.where(self.closed, on_days_off, 1)

    def _worker(self) -> Flags:
        diary, rng = self.diary, self.diary.rng
        eras = diary.eras(diary.between(70, 700))
        part_time = diary.sometimes(0.3)
        keenness = rng.normal(1 if part_time else 3.2, 0.9) + self.turnout
        keenness += diary.by_weekday(eras, rng.uniform(1, 3.5) if part_time else 0.5)
        keenness += diary.by_era(eras, 0.6) + diary.drift(rng.uniform(0.2, 1.2), 15)
        on_leave = diary.spells(rng.uniform(2, 5), 9, whole_weeks=0.6)
        on_leave |= diary.spells(rng.uniform(2, 10), 2) | diary.spells(0.2, 60)
        zeal = self.zeal + rng.normal(0, 1.8) + diary.drift(1, 15) + diary.by_weekday(eras, 0.5)
        zeal += self.holiday * (diary.weekday < 5) * rng.uniform(0, 1.5)
        present = diary.on_days(chance_of(np.where(self.closed, zeal, keenness))) & ~on_leave

        spread = diary.between(0.12, 1.1)
        start = self.start + rng.normal(0, 0.8) + diary.by_era(eras, rng.choice([0.3, 0.6, 1.5]))
        start += diary.by_weekday(eras, 0.5 * spread) + diary.drift(0.5 * spread, 20)
        start += diary.upheavals()
        end = start + rng.normal(7 if part_time else 8.8, 1) + diary.by_era(eras, 0.5)
        end += diary.by_weekday(eras, diary.between(0.1, 1)) + diary.drift(0.5, 12)
        end -= (diary.weekday == 4) * rng.exponential(0.8)
        late = diary.on_days(diary.between(0.02, 0.2)) * rng.uniform(0.5, 5, diary.days)
        early = diary.on_days(diary.between(0.02, 0.2)) * rng.uniform(1, 5, diary.days)
        lunch = self.start + rng.normal(3.7, 0.4) + diary.scatter(diary.between(0.1, 0.7))
        start += diary.scatter(spread) + late
        start += self.closed * rng.exponential(diary.between(0.5, 3), diary.days)
        end -= self.closed * diary.scatter(1.2)
        end += diary.scatter(diary.between(0.25, 1.3)) - early

        lunch_end = lunch + rng.uniform(0.1, 0.7) * rng.lognormal(0, 0.4, diary.days)
        away = diary.stays(diary.on_days(rng.random()), lunch, lunch_end)
        away |= diary.visits(diary.between(0.1, 1.6), start, end, diary.between(0.6, 1.8))
        away |= diary.visits(diary.between(0.1, 4), start, end, 0.12)
        away |= self._timetable(rng.choice([0, 0.05, 0.15]))
        overtime = diary.between(0.002, 0.1) * np.exp(diary.drift(1, 10)) * present
        return diary.stays(present, start, end) & ~away | diary.visits(overtime, end, end + 3, 1.5)

    def _timetable(self, booked: float) -> Flags:
        """Weekly sessions, which fill a share of the day and change with the term."""
        diary, rng = self.diary, self.diary.rng
        held = diary.nobody()
        hours, kept = rng.choice([1, 1.5, 2, 3]), rng.uniform(0.7, 0.98)
        first = np.round(2 * self.start.mean()) / 2
        for start in np.arange(first, first + rng.uniform(6, 11), hours) if booked else ():
            plan = rng.random((self.terms[-1] + 1, 7)) < booked
            days = plan[self.terms, diary.weekday] & ~self.closed & diary.on_days(kept)
            end = start + hours - 0.1 + diary.scatter(0.15)
            held |= diary.stays(days, start - 0.05 + diary.scatter(0.08), end)
        return held

    def _callers(self) -> Flags:
        """Cleaners, guards and people who look in."""
        diary, rng = self.diary, self.diary.rng
        start = self.cleaning_hour + rng.uniform(0, 0.7) + diary.scatter(0.1)
        cleaned = self.cleaned & diary.on_days(rng.uniform(0.4, 1))
        by_day = diary.visits(diary.between(0.02, 0.8) * ~self.closed, 7, 19, 0.1)
        any_time = diary.visits(diary.between(0.003, 0.1), -4, 28, 0.1)
        return diary.stays(cleaned, start, start + diary.between(0.05, 0.4)) | by_day | any_time
