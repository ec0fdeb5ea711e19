"""Simulated homes and their rooms."""

import numpy as np

from zonecast.bins import Flags
from zonecast.inference.forecast.occupancy.odds import chance_of
from zonecast.simulation.draws import DayDraws, anyone


class Household:
    """One to four people who take their trips and some outings together."""

    def __init__(self, draws: DayDraws) -> None:
        self.draws, rng = draws, draws.rng
        self.day_off = (draws.weekday >= 5) | draws.holiday
        self.wake = rng.normal(6.9, 0.7) + rng.uniform(0.3, 2) * self.day_off + draws.scatter(0.3)
        self.bed = rng.normal(22.9, 0.8) + draws.scatter(draws.between(0.2, 0.8))
        together = self._trips(draws.between(1, 12), 2) | self._trips(rng.uniform(1, 3), 7)
        together |= self._trips(draws.between(0.02, 1), 30) | self._outings()
        people = rng.choice([1, 2, 3, 4], p=[0.4, 0.4, 0.12, 0.08])
        self.at_home = anyone(~self._out() for _ in range(people)) & ~together

    def home(self) -> Flags:
        return self.at_home

    def bedroom(self) -> Flags:
        draws = self.draws
        by_day = draws.visits(draws.between(0.05, 5), self.wake, self.bed, draws.between(0.1, 1))
        return self.at_home & (self._asleep() | by_day)

    def living_room(self) -> Flags:
        draws, rng = self.draws, self.draws.rng
        hours = draws.between(0.15, 4)
        used = draws.visits(draws.between(1, 14), self.wake - 1, self.bed, hours)
        evening = self.bed - rng.uniform(2, 6) + draws.scatter(0.7)
        used |= draws.stays(draws.on_days(rng.uniform(0.4, 1)), evening, self.bed)
        used |= draws.stays(draws.on_days(rng.random()), self.wake, self.wake + 0.7)
        return self.at_home & ~self._asleep() & used

    def kitchen(self) -> Flags:
        draws, rng = self.draws, self.draws.rng
        used = draws.visits(draws.between(0.5, 7), self.wake, self.bed, 0.12)
        for meal in (self.wake + 0.3, rng.normal(12.5, 0.5), rng.normal(18.3, 0.8)):
            start = meal + draws.scatter(draws.between(0.2, 0.8))
            end = start + draws.between(0.2, 1.2) * rng.lognormal(0, 0.4, draws.days)
            used |= draws.stays(draws.on_days(rng.uniform(0.5, 1)), start, end)
        return self.at_home & used

    def spare_room(self) -> Flags:
        draws = self.draws
        per_day = draws.between(0.1, 3) * np.where(self.day_off, draws.between(0.5, 3), 1)
        used = draws.visits(per_day, self.wake + 1, self.bed, draws.between(0.3, 3))
        return self.at_home & ~self._asleep() & used

    def _asleep(self) -> Flags:
        return ~self.draws.stays(self.draws.on_days(1), self.wake, self.bed)

    def _out(self) -> Flags:
        """When one person is away: at work, on errands or overnight."""
        draws, rng = self.draws, self.draws.rng
        phases = draws.phases(draws.between(80, 600))
        commutes = rng.choice([-4, 0, 1.5, 3], p=[0.2, 0.2, 0.25, 0.35]) + draws.by_phase(phases, 1)
        commutes += draws.by_weekday(phases, draws.between(0.3, 2.5)) - 2 * draws.year_end
        start = (
            self.wake + rng.uniform(0.6, 2) + draws.by_phase(phases, 0.5) + draws.routine_shifts()
        )
        working = ~self.day_off
        if draws.sometimes(0.12):
            block = np.arange(draws.days) // rng.integers(3, 15)
            start = rng.choice([5.5, 13.5, 18, 21.5], 2)[block % 2]
            working = draws.on_days(0.7)
        working &= draws.on_days(chance_of(commutes)) & ~draws.spells(4, 5)
        spread = draws.between(0.1, 1.3)
        end = start + rng.normal(8.5, 1.6) + draws.by_weekday(phases, spread)
        end += draws.scatter(0.3 + spread)
        at_work = draws.stays(working, start + draws.scatter(spread), end)
        at_work &= ~draws.visits(draws.between(0.01, 0.5), 11, 15, 1)
        return at_work | self._outings() | self._trips(draws.between(1, 25), 1.2)

    def _outings(self) -> Flags:
        draws, rng = self.draws, self.draws.rng
        activity = np.exp(draws.drift(0.4, 10) + draws.by_weekday(draws.phases(200), 0.3))
        errands = draws.between(0.15, 1.2) * activity * np.where(self.day_off, 1.5, 1)
        by_day = draws.visits(errands, self.wake + 1, 19, rng.uniform(0.8, 3))
        return by_day | draws.visits(draws.between(0.04, 0.5) * activity, 16.5, 20.5, 2.3)

    def _trips(self, per_year: float, nights: float) -> Flags:
        draws = self.draws
        gone = draws.spells(per_year, nights, whole_weeks=0.3 if nights > 5 else 0)
        gone |= (draws.weekday == 5) & draws.on_days(per_year / 200)
        gone |= (draws.year_end == 1) & draws.sometimes(0.1)
        leave, back = (draws.rng.normal(hour, 3.5, draws.days).clip(5, 27) for hour in (12, 18))
        leave[1:][gone[:-1]] = 0
        return draws.stays(gone, leave, 24 + back)
