"""Simulated rooms where people work or study."""

import numpy as np

from zonecast.bins import Flags
from zonecast.inference.forecast.occupancy.odds import chance_of
from zonecast.simulation.draws import Daily, DayDraws, anyone


class Workplace:
    """What the rooms of one building share: working days, closures, terms and cleaners."""

    def __init__(self, draws: DayDraws) -> None:
        self.draws, rng = draws, draws.rng
        weekend = [[5, 6], [6], [4, 5]][rng.choice(3, p=[0.93, 0.04, 0.03])]
        # Regional holidays and company closures are in no calendar that the site names.
        self.holiday = draws.holiday & draws.on_days(rng.choice([1, 0.7], p=[0.75, 0.25]))
        self.holiday |= draws.on_days(draws.between(0.5, 8) / 365)
        self.closed = np.isin(draws.weekday, weekend) | self.holiday
        self.shut = draws.spells(rng.choice([0.1, 1]), 7, whole_weeks=0.6)
        self.shut |= draws.spells(draws.between(0.3, 5), 1.5)
        self.closed |= self.shut
        # Some places, such as universities, work on days off, and more so before deadlines.
        self.day_off_logit = rng.choice([-6, -4, -2.2], p=[0.4, 0.3, 0.3]) + draws.drift(0.9, 25)
        self.day_off_logit += draws.scatter(0.5) - 9 * self.shut - 2 * draws.year_end
        self.turnout = (
            draws.drift(rng.uniform(0.1, 0.7), draws.between(3, 30))
            + draws.scatter(0.25)
            - rng.uniform(0.3, 4) * draws.bridge
            - rng.choice([1, 3, 5, 8]) * draws.year_end
        )
        self.start = rng.normal(8.6, 0.7) + draws.drift(rng.uniform(0.05, 0.3), 40)
        self.start += draws.routine_shifts() * draws.sometimes(0.4)
        self.terms = draws.phases(draws.between(50, 150))
        self.recess = draws.spells(3.5, 25, whole_weeks=0.8) | (draws.year_end > 0)
        hour = rng.choice([6, 6.5, 7.5, 18, 20]) + draws.by_phase(draws.phases(120), 0.5)
        self.cleaning_hour = hour + draws.scatter(draws.between(0.08, 0.4))
        self.cleaned = ~self.closed & draws.on_days(rng.choice([0, 0, 0.3, 0.7, 0.95]))

    def office(self) -> Flags:
        return self._worker() | self._passers_by()

    def shared_office(self) -> Flags:
        people = [self._worker() for _ in range(int(self.draws.between(2, 9)))]
        return anyone(people) | self._passers_by()

    def meeting_room(self) -> Flags:
        draws = self.draws
        demand = draws.between(0.5, 5) * self._busyness()
        meetings = draws.visits(demand, self.start, self.start + 8.5, draws.between(0.5, 1.5))
        return meetings | self._timetable(draws.rng.uniform(0, 0.25)) | self._passers_by()

    def break_room(self) -> Flags:
        draws = self.draws
        demand = draws.between(4, 40) * self._busyness()
        start = self.start - 0.7 + draws.scatter(0.4)
        end = start + draws.rng.uniform(8.5, 12) + draws.scatter(0.8)
        lunch = draws.visits(demand / 6, self.start + 3.2, self.start + 4.5, 0.4)
        return (
            draws.visits(demand, start, end, draws.between(0.04, 0.2)) | lunch | self._passers_by()
        )

    def lecture_room(self) -> Flags:
        draws, rng = self.draws, self.draws.rng
        in_term = np.repeat(~self.recess, len(draws.nobody()) // draws.days)
        classes = self._timetable(rng.uniform(0.2, 0.9)) & in_term
        demand = draws.between(0.1, 3) * self._busyness() * np.where(self.recess, 0.3, 1)
        last = self.start + rng.uniform(6, 11)
        study = draws.visits(demand, self.start, last, draws.between(0.7, 4))
        events = draws.spells(rng.uniform(0, 8), 4) & ~self.closed
        start = self.start + draws.scatter(0.4)
        return classes | study | draws.stays(events, start, start + 8) | self._passers_by()

    def store_room(self) -> Flags:
        draws = self.draws
        demand = draws.between(0.05, 2) * self._busyness()
        return draws.visits(demand, self.start - 1, self.start + 10, draws.between(0.1, 1))

    def shop(self) -> Flags:
        """Fixed opening hours, on its own days of the week."""
        draws, rng = self.draws, self.draws.rng
        phases = draws.phases(300)
        is_open = (rng.random(7) < [0.8, 0.95, 0.95, 0.95, 0.95, 0.7, 0.35])[draws.weekday]
        is_open &= ~(self.holiday & draws.sometimes(0.7)) & ~draws.spells(0.7, 10)
        start = rng.choice([6, 8, 9, 10, 16]) + draws.by_phase(phases, 0.7) + draws.routine_shifts()
        end = start + rng.uniform(5, 13) + draws.by_weekday(phases, draws.between(0.05, 1.5))
        spread = draws.between(0.02, 0.4)
        return draws.stays(is_open, start + draws.scatter(spread), end + draws.scatter(spread))

    def shift_room(self) -> Flags:
        """Early, late or night shifts: one of them, several, or a weekly rotation."""
        draws, rng = self.draws, self.draws.rng
        week = (np.arange(draws.days) + draws.weekday[0]) // 7
        shift = (rng.integers(3) + week * draws.sometimes(0.4)) % rng.integers(2, 4)
        start = rng.normal(6, 0.7) + 8 * shift + draws.scatter(draws.between(0.03, 0.3))
        start += draws.routine_shifts()
        working = (~self.closed | draws.sometimes(0.3)) & draws.on_days(0.96)
        hours = rng.choice([8, 8, 12, 16, 24]) + 0.3 + draws.scatter(0.2)
        away = draws.visits(draws.between(0.1, 4), start, start + hours, 0.4)
        return draws.stays(working, start, start + hours) & ~away

    def _busyness(self) -> Daily:
        draws = self.draws
        own = draws.drift(draws.rng.uniform(0.1, 0.8), draws.between(2, 25))
        weekly = draws.by_weekday(self.terms, draws.between(0.05, 0.5))
        level: Daily = 1.2 * chance_of(1.6 + self.turnout) * np.exp(own + weekly)
        on_days_off = 0.5 * draws.on_days(chance_of(self.day_off_logit + 1)) + draws.between(
            0.001, 0.03
        )
        return level * np.where(self.closed, on_days_off, 1)

    def _worker(self) -> Flags:
        draws, rng = self.draws, self.draws.rng
        phases = draws.phases(draws.between(70, 700))
        part_time = draws.sometimes(0.3)
        workday_logit = rng.normal(1 if part_time else 3.2, 0.9) + self.turnout
        workday_logit += draws.by_weekday(phases, rng.uniform(1, 3.5) if part_time else 0.5)
        workday_logit += draws.by_phase(phases, 0.6) + draws.drift(rng.uniform(0.2, 1.2), 15)
        on_leave = draws.spells(rng.uniform(2, 5), 9, whole_weeks=0.6)
        on_leave |= draws.spells(rng.uniform(2, 10), 2) | draws.spells(0.2, 60)
        day_off_logit = self.day_off_logit + rng.normal(0, 1.8) + draws.drift(1, 15)
        day_off_logit += draws.by_weekday(phases, 0.5)
        day_off_logit += self.holiday * (draws.weekday < 5) * rng.uniform(0, 1.5)
        logit = np.where(self.closed, day_off_logit, workday_logit)
        present = draws.on_days(chance_of(logit)) & ~on_leave

        spread = draws.between(0.12, 1.1)
        start = self.start + rng.normal(0, 0.8)
        start += draws.by_phase(phases, rng.choice([0.3, 0.6, 1.5]))
        start += draws.by_weekday(phases, 0.5 * spread) + draws.drift(0.5 * spread, 20)
        start += draws.routine_shifts()
        end = start + rng.normal(7 if part_time else 8.8, 1) + draws.by_phase(phases, 0.5)
        end += draws.by_weekday(phases, draws.between(0.1, 1)) + draws.drift(0.5, 12)
        end -= (draws.weekday == 4) * rng.exponential(0.8)
        late = draws.on_days(draws.between(0.02, 0.2)) * rng.uniform(0.5, 5, draws.days)
        early = draws.on_days(draws.between(0.02, 0.2)) * rng.uniform(1, 5, draws.days)
        lunch = self.start + rng.normal(3.7, 0.4) + draws.scatter(draws.between(0.1, 0.7))
        start += draws.scatter(spread) + late
        start += self.closed * rng.exponential(draws.between(0.5, 3), draws.days)
        end -= self.closed * draws.scatter(1.2)
        end += draws.scatter(draws.between(0.25, 1.3)) - early

        lunch_end = lunch + rng.uniform(0.1, 0.7) * rng.lognormal(0, 0.4, draws.days)
        away = draws.stays(draws.on_days(rng.random()), lunch, lunch_end)
        away |= draws.visits(draws.between(0.1, 1.6), start, end, draws.between(0.6, 1.8))
        away |= draws.visits(draws.between(0.1, 4), start, end, 0.12)
        away |= self._timetable(rng.choice([0, 0.05, 0.15]))
        overtime = draws.between(0.002, 0.1) * np.exp(draws.drift(1, 10)) * present
        return draws.stays(present, start, end) & ~away | draws.visits(overtime, end, end + 3, 1.5)

    def _timetable(self, booked: float) -> Flags:
        """Weekly sessions, which fill a share of the day and change with the term."""
        draws, rng = self.draws, self.draws.rng
        held = draws.nobody()
        hours, kept = rng.choice([1, 1.5, 2, 3]), rng.uniform(0.7, 0.98)
        first = np.round(2 * self.start.mean()) / 2
        for start in np.arange(first, first + rng.uniform(6, 11), hours) if booked else ():
            plan = rng.random((self.terms[-1] + 1, 7)) < booked
            days = plan[self.terms, draws.weekday] & ~self.closed & draws.on_days(kept)
            end = start + hours - 0.1 + draws.scatter(0.15)
            held |= draws.stays(days, start - 0.05 + draws.scatter(0.08), end)
        return held

    def _passers_by(self) -> Flags:
        """Cleaners, guards and people who look in."""
        draws, rng = self.draws, self.draws.rng
        start = self.cleaning_hour + rng.uniform(0, 0.7) + draws.scatter(0.1)
        cleaned = self.cleaned & draws.on_days(rng.uniform(0.4, 1))
        by_day = draws.visits(draws.between(0.02, 0.8) * ~self.closed, 7, 19, 0.1)
        any_time = draws.visits(draws.between(0.003, 0.1), -4, 28, 0.1)
        return draws.stays(cleaned, start, start + draws.between(0.05, 0.4)) | by_day | any_time
