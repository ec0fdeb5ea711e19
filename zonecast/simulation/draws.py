"""Random draws over whole local days, from which simulated stays are made."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Ints
from zonecast.inference.calendar import Calendar, day_facts
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

Daily = NDArray[Any]
"""One number for each day."""


class DayDraws:
    """One simulation's days and random numbers. Times are wall-clock hours and may pass 24."""

    def __init__(self, calendar: Calendar, first_day: int, days: int, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.days = days
        facts = [day_facts(calendar, first_day + day) for day in range(days)]
        self.weekday: Ints = np.array([day.weekday for day in facts])
        self.holiday = np.array([day.holiday for day in facts])
        self.bridge = np.array([day.bridge for day in facts])
        self.year_end = np.array([day.year_end for day in facts])

    def between(self, low: float, high: float) -> float:
        """Draw a scale, with every factor between `low` and `high` as likely."""
        return float(low * (high / low) ** self.rng.random())

    def sometimes(self, chance: float) -> bool:
        return self.rng.random() < chance

    def on_days(self, chance: Daily | float) -> Flags:
        return np.less(self.rng.random(self.days), chance)

    def scatter(self, spread: float) -> Daily:
        """Day-to-day noise, with the odd far-out day."""
        return np.clip(self.rng.standard_t(4, self.days), -6, 6) * spread

    def drift(self, spread: float, memory_days: float) -> Daily:
        kernel = np.exp(-np.arange(4 * memory_days) / memory_days)
        noise = self.rng.normal(0, spread, self.days + len(kernel) - 1)
        return np.convolve(noise, kernel / np.linalg.norm(kernel), "valid")

    def phases(self, mean_days: float) -> Ints:
        """Number the stretches between changes of routine."""
        return np.cumsum(self.on_days(1 / mean_days))

    def by_phase(self, phases: Ints, spread: float) -> Daily:
        return self.rng.normal(0, spread, int(phases[-1]) + 1)[phases]

    def routine_shifts(self) -> Daily:
        """Hours by which a whole routine is moved, for the few whose schedule changes abruptly."""
        return self.by_phase(self.phases(self.between(15, 90)), 3 * self.sometimes(0.12)).clip(
            -5, 6
        )

    def by_weekday(self, phases: Ints, spread: float) -> Daily:
        return self.rng.normal(0, spread, (int(phases[-1]) + 1, 7))[phases, self.weekday]

    def spells(self, per_year: float, mean_days: float, *, whole_weeks: float = 0) -> Flags:
        """Runs of days, such as vacations. A share of them fill weeks from a Saturday on."""
        inside = np.zeros(self.days, bool)
        lead_in = int(3 * mean_days)
        for _ in range(self.rng.poisson(per_year * (self.days + lead_in) / 365)):
            start = int(self.rng.integers(-lead_in, self.days))
            length = int(np.ceil(self.rng.gamma(1.5, mean_days / 1.5)))
            if self.sometimes(whole_weeks):
                start += (5 - self.weekday[0] - start) % 7
                length = 7 * max(round(length / 7), 1) + 2
            inside[max(start, 0) : max(start + length, 0)] = True
        return inside

    def stays(self, days: Flags, start: Daily | float, end: Daily | float) -> Flags:
        """The bins that one stay on each of `days` touches."""
        offset = np.arange(self.days) * 24
        return self._touched((offset + start)[days], (offset + end)[days])

    def visits(
        self, per_day: Daily | float, start: Daily | float, end: Daily | float, hours: float
    ) -> Flags:
        """The bins touched by visits that begin at random, mostly midway from start to end."""
        day = np.repeat(np.arange(self.days), self.rng.poisson(per_day, self.days))
        first, last = (np.broadcast_to(edge, self.days)[day] for edge in (start, end))
        begin = day * 24 + first + (last - first) * self.rng.beta(1.4, 1.4, len(day))
        return self._touched(begin, begin + hours * self.rng.lognormal(-0.3, 0.8, len(day)))

    def nobody(self) -> Flags:
        return np.zeros(self.days * BINS_PER_DAY, bool)

    def _touched(self, start: Daily, end: Daily) -> Flags:
        size = self.days * BINS_PER_DAY
        first = np.floor(start * BINS_PER_HOUR).clip(0, size).astype(int)
        last = np.ceil(end * BINS_PER_HOUR).clip(first, size).astype(int)
        changes = np.bincount(first, minlength=size + 1) - np.bincount(last, minlength=size + 1)
        return np.cumsum(changes[:size]) > 0


def anyone(people: Iterable[Flags]) -> Flags:
    return reduce(np.logical_or, people)
