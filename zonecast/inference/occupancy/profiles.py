"""Each zone's usual days: decayed means by slot, which take in a day when it ends."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from zonecast.bins import Floats
from zonecast.inference.day_types import DayFacts
from zonecast.inference.learner import Learner
from zonecast.timebase import BINS_PER_DAY

USED_BINS = 3
"""Occupied bins that make a day one on which the zone was used, and not just cleaned."""

LEVELS = (
    "usual",
    "fast",
    "medium",
    "slow",
    "weekday_fast",
    "weekday_slow",
    "when_used",
    "broad",
    "sharp",
)
"""Chances that a slot is occupied."""
RATES = (
    "first_arrival",
    "return",
    "departure",
    "arrival_fast",
    "weekday_arrival",
    "arrival_broad",
    "first_arrival_later",
)
"""Chances that the state changes in a slot."""
CURVES = (*LEVELS, *RATES)
DAY_FEATURES = (
    "used_fast",
    "used_slow",
    "used_weekday_fast",
    "used_weekday_slow",
    "days_of_type",
    "weeks",
    "mean_level",
    "day_off",
    "holiday",
    "bridge",
    "year_end",
    "used_on_holidays",
    "monday",
    "friday",
    "sunday",
)


class SlotMeans(Learner):
    """Plain means at first, which turn into decayed ones. Half-lives count known values."""

    def __init__(
        self, zone_count: int, groups: int, half_lives: Sequence[float], slots: int = BINS_PER_DAY
    ) -> None:
        self._rates = (1 - 0.5 ** (1 / np.array(half_lives, np.float32)))[:, None]
        self.means = np.zeros((zone_count, groups, len(half_lives), slots), np.float16)
        self.counts = np.zeros((zone_count, groups, 1, slots), np.uint8)

    def add(self, group: int, values: Floats) -> None:
        """Take [zone, slot], with NaN where there is nothing to learn."""
        known = ~np.isnan(values[:, None])
        counts = self.counts[:, group]
        counts += known & (counts < np.iinfo(np.uint8).max)
        means = self.means[:, group].astype(np.float32)
        rate = np.maximum(1 / np.maximum(counts, 1, dtype=np.float32), self._rates) * known
        self.means[:, group] = means + rate * (np.fmax(values[:, None], 0) - means)

    def estimate(
        self, group: int, memory: int, width: float, prior: Floats | float, prior_weight: float
    ) -> Floats:
        """[zone, slot]: one half-life's means, blurred over `width` slots and shrunk to a prior."""
        weight = np.minimum(self.counts[:, group, 0], 1 / self._rates[memory])
        total = weight * self.means[:, group, memory]
        if width:
            total, weight = total @ blur(width), weight @ blur(width)
        return (total + prior_weight * prior) / (weight + prior_weight)


class Profiles(Learner):
    def __init__(self, zone_count: int) -> None:
        self.by_type = SlotMeans(zone_count, 2, (2.5, 10, 40))
        self.by_weekday = SlotMeans(zone_count, 7, (2, 12))
        self.when_used = SlotMeans(zone_count, 2, (12,))
        self.first_arrivals = SlotMeans(zone_count, 2, (20,))
        self.returns = SlotMeans(zone_count, 2, (20,))
        self.departures = SlotMeans(zone_count, 2, (20,))
        self.arrivals = SlotMeans(zone_count, 2, (5,))
        self.weekday_arrivals = SlotMeans(zone_count, 7, (8,))
        self.used_by_type = SlotMeans(zone_count, 2, (2.5, 25), slots=1)
        self.used_by_weekday = SlotMeans(zone_count, 7, (2, 12), slots=1)
        self.used_on_holidays = SlotMeans(zone_count, 1, (8,), slots=1)

    def add_day(self, day: DayFacts, occupied: Floats, bin_before: Floats) -> None:
        """Take a day, [zone, slot], and each zone's last bin of the day before."""
        kind, weekday = int(day.day_off), day.acts_as
        before = np.column_stack([bin_before, occupied[:, :-1]])
        used_so_far = (occupied > 0).cumsum(axis=1, dtype=np.uint8) >= USED_BINS
        used = used_so_far[:, -1:]
        arrived = np.where(before == 0, occupied, np.nan)
        self.by_type.add(kind, occupied)
        self.by_weekday.add(weekday, occupied)
        self.when_used.add(kind, np.where(used, occupied, np.nan))
        used_before = np.column_stack([np.zeros_like(used), used_so_far[:, :-1]])
        self.first_arrivals.add(kind, np.where(used_before, np.nan, arrived))
        self.returns.add(kind, np.where(used_before, arrived, np.nan))
        self.departures.add(kind, np.where(before == 1, 1 - occupied, np.nan))
        self.arrivals.add(kind, arrived)
        self.weekday_arrivals.add(weekday, arrived)

        mostly_known = np.isnan(occupied).mean(axis=1, keepdims=True) < 0.25
        use = np.where(mostly_known, used.astype(np.float32), np.nan)
        self.used_by_type.add(kind, use)
        self.used_by_weekday.add(weekday, use)
        if day.holiday:
            self.used_on_holidays.add(0, use)

    def expect(self, day: DayFacts) -> tuple[Floats, Floats]:
        """`CURVES` as [zone, curve, slot], and `DAY_FEATURES` as [zone, feature]."""
        kind, weekday = int(day.day_off), day.acts_as
        used_slow = self.used_by_type.estimate(kind, 1, 0, 0.6, 0.5)
        used_weekday = self.used_by_weekday.estimate(weekday, 1, 0, used_slow, 1.5)

        other_type = self.by_type.estimate(1 - kind, 2, 3, 0.3, 0.05)
        broad = self.by_type.estimate(kind, 2, 5, other_type, 0.2)
        slow = self.by_type.estimate(kind, 2, 1, broad, 0.5)
        medium = self.by_type.estimate(kind, 1, 1, slow, 0.5)
        weekday_slow = self.by_weekday.estimate(weekday, 1, 1.5, slow, 2)
        weekday_fast = self.by_weekday.estimate(weekday, 0, 1, weekday_slow, 0.5)
        when_used = self.when_used.estimate(kind, 0, 1, slow, 0.5)
        usual = 0.3 * medium + 0.35 * weekday_slow + 0.1 * weekday_fast
        usual += 0.25 * used_weekday * when_used

        arrival_broad = self.arrivals.estimate(kind, 0, 6, 0.01 + 0.1 * broad, 0.3)
        first_arrival = self.first_arrivals.estimate(kind, 0, 1, arrival_broad, 1.5)
        arrival_fast = self.arrivals.estimate(kind, 0, 0.7, arrival_broad, 1)
        return_broad = self.returns.estimate(kind, 0, 6, arrival_broad, 0.5)
        departure_broad = self.departures.estimate(kind, 0, 6, 0.2 - 0.19 * broad, 0.5)
        curves = [
            usual,
            self.by_type.estimate(kind, 0, 1.5, medium, 0.3),
            medium,
            slow,
            weekday_fast,
            weekday_slow,
            when_used,
            broad,
            self.by_type.estimate(kind, 1, 0, medium, 1),
            first_arrival,
            self.returns.estimate(kind, 0, 1.2, return_broad, 2),
            self.departures.estimate(kind, 0, 1, departure_broad, 2),
            arrival_fast,
            self.weekday_arrivals.estimate(weekday, 0, 1, arrival_fast, 2),
            arrival_broad,
            1 - np.exp(-first_arrival[:, ::-1].cumsum(axis=1)[:, ::-1]),
        ]
        facts = [
            self.used_by_type.estimate(kind, 0, 0, used_slow, 0.3),
            used_slow,
            self.used_by_weekday.estimate(weekday, 0, 0, used_weekday, 0.3),
            used_weekday,
            np.log1p(np.minimum(self.used_by_type.counts[:, kind, 0], 60), dtype=np.float32),
            np.log1p(np.minimum(self.used_by_weekday.counts[:, weekday, 0], 20), dtype=np.float32),
            usual.mean(axis=1, keepdims=True),
            day.day_off,
            day.holiday,
            day.bridge,
            day.year_end,
            day.holiday * (self.used_on_holidays.estimate(0, 0, 0, used_slow, 1) - used_slow),
            weekday == 0,
            weekday == 4,
            weekday == 6,
        ]
        return np.stack(curves, axis=1), np.hstack(np.broadcast_arrays(*facts), dtype=np.float32)


@cache
def blur(width: float) -> Floats:
    """A matrix that averages neighbouring slots, round the clock."""
    slots = np.arange(BINS_PER_DAY)
    apart = np.abs(slots - slots[:, None])
    apart = np.minimum(apart, BINS_PER_DAY - apart) / width
    weights = np.exp(-(apart**2) / 2) * (apart < 4)
    return np.asarray(weights / weights.sum(axis=0), np.float32)
