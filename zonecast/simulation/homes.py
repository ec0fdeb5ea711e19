"""Simulated homes and their rooms."""

import numpy as np

from zonecast.bins import Flags
from zonecast.inference.forecast.occupancy.odds import chance_of
from zonecast.simulation.diary import Diary, anyone


class Household:
    """One to four people who take their trips and some outings together."""

    def __init__(self, diary: Diary) -> None:
        self.diary, rng = diary, diary.rng
        self.day_off = (diary.weekday >= 5) | diary.holiday
        self.wake = rng.normal(6.9, 0.7) + rng.uniform(0.3, 2) * self.day_off + diary.scatter(0.3)
        self.bed = rng.normal(22.9, 0.8) + diary.scatter(diary.between(0.2, 0.8))
        together = self._trips(diary.between(1, 12), 2) | self._trips(rng.uniform(1, 3), 7)
        together |= self._trips(diary.between(0.02, 1), 30) | self._outings()
        people = rng.choice([1, 2, 3, 4], p=[0.4, 0.4, 0.12, 0.08])
        self.at_home = anyone(~self._out() for _ in range(people)) & ~together

    def home(self) -> Flags:
        return self.at_home

    def bedroom(self) -> Flags:
        diary = self.diary
        by_day = diary.visits(diary.between(0.05, 5), self.wake, self.bed, diary.between(0.1, 1))
        return self.at_home & (self._asleep() | by_day)

    def living_room(self) -> Flags:
        diary, rng = self.diary, self.diary.rng
        hours = diary.between(0.15, 4)
        used = diary.visits(diary.between(1, 14), self.wake - 1, self.bed, hours)
        evening = self.bed - rng.uniform(2, 6) + diary.scatter(0.7)
        used |= diary.stays(diary.on_days(rng.uniform(0.4, 1)), evening, self.bed)
        used |= diary.stays(diary.on_days(rng.random()), self.wake, self.wake + 0.7)
        return self.at_home & ~self._asleep() & used

    def kitchen(self) -> Flags:
        diary, rng = self.diary, self.diary.rng
        used = diary.visits(diary.between(0.5, 7), self.wake, self.bed, 0.12)
        for meal in (self.wake + 0.3, rng.normal(12.5, 0.5), rng.normal(18.3, 0.8)):
            start = meal + diary.scatter(diary.between(0.2, 0.8))
            end = start + diary.between(0.2, 1.2) * rng.lognormal(0, 0.4, diary.days)
            used |= diary.stays(diary.on_days(rng.uniform(0.5, 1)), start, end)
        return self.at_home & used

    def spare_room(self) -> Flags:
        diary = self.diary
        per_day = diary.between(0.1, 3) * np.where(self.day_off, diary.between(0.5, 3), 1)
        used = diary.visits(per_day, self.wake + 1, self.bed, diary.between(0.3, 3))
        return self.at_home & ~self._asleep() & used

    def _asleep(self) -> Flags:
        return ~self.diary.stays(self.diary.on_days(1), self.wake, self.bed)

    def _out(self) -> Flags:
        """When one person is away: at work, on errands or overnight."""
        diary, rng = self.diary, self.diary.rng
        eras = diary.eras(diary.between(80, 600))
        commutes = rng.choice([-4, 0, 1.5, 3], p=[0.2, 0.2, 0.25, 0.35]) + diary.by_era(eras, 1)
        commutes += diary.by_weekday(eras, diary.between(0.3, 2.5)) - 2 * diary.year_end
        start = self.wake + rng.uniform(0.6, 2) + diary.by_era(eras, 0.5) + diary.upheavals()
        working = ~self.day_off
        if diary.sometimes(0.12):
            block = np.arange(diary.days) // rng.integers(3, 15)
            start = rng.choice([5.5, 13.5, 18, 21.5], 2)[block % 2]
            working = diary.on_days(0.7)
        working &= diary.on_days(chance_of(commutes)) & ~diary.spells(4, 5)
        spread = diary.between(0.1, 1.3)
        end = start + rng.normal(8.5, 1.6) + diary.by_weekday(eras, spread)
        end += diary.scatter(0.3 + spread)
        at_work = diary.stays(working, start + diary.scatter(spread), end)
        at_work &= ~diary.visits(diary.between(0.01, 0.5), 11, 15, 1)
        return at_work | self._outings() | self._trips(diary.between(1, 25), 1.2)

    def _outings(self) -> Flags:
        diary, rng = self.diary, self.diary.rng
        mood = np.exp(diary.drift(0.4, 10) + diary.by_weekday(diary.eras(200), 0.3))
        errands = diary.between(0.15, 1.2) * mood * np.where(self.day_off, 1.5, 1)
        by_day = diary.visits(errands, self.wake + 1, 19, rng.uniform(0.8, 3))
        return by_day | diary.visits(diary.between(0.04, 0.5) * mood, 16.5, 20.5, 2.3)

    def _trips(self, per_year: float, nights: float) -> Flags:
        diary = self.diary
        gone = diary.spells(per_year, nights, whole_weeks=0.3 if nights > 5 else 0)
        gone |= (diary.weekday == 5) & diary.on_days(per_year / 200)
        gone |= (diary.year_end == 1) & diary.sometimes(0.1)
        leave, back = (diary.rng.normal(hour, 3.5, diary.days).clip(5, 27) for hour in (12, 18))
        leave[1:][gone[:-1]] = 0
        return diary.stays(gone, leave, 24 + back)
