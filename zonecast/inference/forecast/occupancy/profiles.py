"""Each zone's usual days. They take in a day when it ends, and so stay fixed until midnight."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats
from zonecast.inference.calendar import FRIDAY, MONDAY, SUNDAY, DayFacts
from zonecast.inference.forecast.occupancy.odds import logit, pack
from zonecast.inference.forecast.outcomes import EMPTY, OCCUPIED, UNKNOWN, Codes
from zonecast.inference.zone_state import ZoneState, chunks, stored
from zonecast.timebase import BINS_PER_DAY

USED_BINS = 3
"""Occupied bins that make a day one on which the zone was used, and not just cleaned."""

FAST, SLOW, MEDIUM = 0, -1, 1
"""Positions among a table's half-lives."""

_FULL_SCALE = np.float32(np.iinfo(np.uint16).max)
_MOST_COUNTED = np.iinfo(np.uint8).max


class _SlotMeans(ZoneState):
    """Means for each quarter of an hour of the day: plain at first, and later decayed.

    Half-lives count known values, so that a gap forgets nothing. A group is a kind of day.
    """

    means: NDArray[np.uint16] = stored("means")
    counts: NDArray[np.uint8] = stored("counts")

    def __init__(
        self, zone_count: int, groups: int, half_lives: Sequence[float], slots: int = BINS_PER_DAY
    ) -> None:
        self._rates = 1 - 0.5 ** (1 / np.array(half_lives, np.float32))
        self.means = np.zeros((zone_count, groups, len(half_lives), slots), np.uint16)
        self.counts = np.zeros((zone_count, groups, slots), np.uint8)

    def add(self, group: int, happened: Flags, known: Flags) -> None:
        """Take a day's flags, [zone, slot], and which of them count."""
        counts = self.counts[:, group]
        counts += known & (counts < _MOST_COUNTED)
        plain_rate = 1 / np.maximum(counts, 1, dtype=np.float32)
        for half_life, rate in enumerate(self._rates):
            means = self.means[:, group, half_life]
            change = np.maximum(plain_rate, rate) * known * (happened * _FULL_SCALE - means)
            means[:] = means + change + 0.5

    def estimate(
        self, group: int, half_life: int, width: float, prior: Floats | float, prior_days: float
    ) -> Floats:
        """[zone, slot]: one half-life's means, blurred over `width` slots and shrunk to a prior."""
        days = np.minimum(self.counts[:, group].astype(np.float32), 1 / self._rates[half_life])
        total = days * self.means[:, group, half_life] / _FULL_SCALE
        if width:
            total, days = total @ blur(width), days @ blur(width)
        estimate: Floats = (total + prior_days * prior) / (days + prior_days)
        return estimate


@cache
def blur(width: float) -> Floats:
    """A matrix that averages neighbouring slots, round the clock."""
    slots = np.arange(BINS_PER_DAY)
    apart = np.abs(slots - slots[:, None])
    apart = np.minimum(apart, BINS_PER_DAY - apart) / width
    weights = np.exp(-(apart**2) / 2) * (apart < 4)
    return np.asarray(weights / weights.sum(axis=0), np.float32)


class ExpectedDay(NamedTuple):
    """What the profiles say of one day."""

    curves: Codes
    """[zone, curve, slot]: packed log-odds of the `CURVES`."""
    summary: Floats
    """[zone, feature]: the `DAY_FEATURES`."""


class Profiles(ZoneState):
    """Each zone's tables of when it is used, and when people come and go.

    Tables of two groups tell working days from days off; those of seven, the weekdays.
    """

    by_type: _SlotMeans = stored("by_type")
    by_weekday: _SlotMeans = stored("by_weekday")
    when_used: _SlotMeans = stored("when_used")
    first_arrivals: _SlotMeans = stored("first_arrivals")
    returns: _SlotMeans = stored("returns")
    departures: _SlotMeans = stored("departures")
    arrivals: _SlotMeans = stored("arrivals")
    used_by_type: _SlotMeans = stored("used_by_type")
    used_by_weekday: _SlotMeans = stored("used_by_weekday")
    used_on_holidays: _SlotMeans = stored("used_on_holidays")

    def __init__(self, zone_count: int) -> None:
        self.by_type = _SlotMeans(zone_count, 2, (2.5, 10, 40))
        self.by_weekday = _SlotMeans(zone_count, 7, (2, 12))
        self.when_used = _SlotMeans(zone_count, 2, (4, 20))
        self.first_arrivals = _SlotMeans(zone_count, 2, (20,))
        self.returns = _SlotMeans(zone_count, 2, (20,))
        self.departures = _SlotMeans(zone_count, 2, (20,))
        self.arrivals = _SlotMeans(zone_count, 2, (5,))
        self.used_by_type = _SlotMeans(zone_count, 2, (2.5, 25), slots=1)
        self.used_by_weekday = _SlotMeans(zone_count, 7, (2, 12), slots=1)
        self.used_on_holidays = _SlotMeans(zone_count, 1, (8,), slots=1)

    def add_day(self, day: DayFacts, outcomes: Codes, before: Codes) -> None:
        """Take a day's outcomes, [zone, slot], and each zone's last one of the day before."""
        kind, weekday = int(day.day_off), day.acts_as
        occupied, before = outcomes == OCCUPIED, np.column_stack([before, outcomes[:, :-1]])
        so_far = occupied.cumsum(axis=1, dtype=np.uint8)
        used, used_before = so_far[:, -1:] >= USED_BINS, so_far - occupied >= USED_BINS
        # A closure at the year's end says nothing of January.
        known = (outcomes != UNKNOWN) & (used | (day.year_end < 0.5))
        could_arrive = known & (before == EMPTY)
        self.by_type.add(kind, occupied, known)
        self.by_weekday.add(weekday, occupied, known)
        self.when_used.add(kind, occupied, known & used)
        self.first_arrivals.add(kind, occupied, could_arrive & ~used_before)
        self.returns.add(kind, occupied, could_arrive & used_before)
        self.departures.add(kind, ~occupied, known & (before == OCCUPIED))
        self.arrivals.add(kind, occupied, could_arrive)

        mostly_known = known.mean(axis=1, keepdims=True) > 0.75
        self.used_by_type.add(kind, used, mostly_known)
        self.used_by_weekday.add(weekday, used, mostly_known)
        self.used_on_holidays.add(0, used, mostly_known & day.holiday)

    def expect(self, day: DayFacts) -> ExpectedDay:
        summary = self._summary(day)
        use = summary["use"]
        curves = np.empty((len(use), len(CURVES), BINS_PER_DAY), np.int8)
        for zones in chunks(len(use)):
            for at, (_, curve) in enumerate(self.of_zones(zones)._curves(day, use[zones])):
                curves[zones, at] = pack(logit(curve))
        columns = np.broadcast_arrays(*summary.values())
        return ExpectedDay(curves, np.hstack(columns, dtype=np.float32))

    def _summary(self, day: DayFacts) -> dict[str, Floats]:
        kind, weekday = int(day.day_off), day.acts_as
        by_type = self.used_by_type.estimate(kind, SLOW, 0, 0.6, 0.5)
        use = self.used_by_weekday.estimate(weekday, SLOW, 0, by_type, 1.5)
        on_holidays = self.used_on_holidays.estimate(0, SLOW, 0, by_type, 1)
        days, weeks = self.used_by_type.counts[:, kind], self.used_by_weekday.counts[:, weekday]
        calendar = {
            "day_off": day.day_off,
            "holiday": day.holiday,
            "bridge": day.bridge,
            "year_end": day.year_end,
            "monday": weekday == MONDAY,
            "friday": weekday == FRIDAY,
            "sunday": weekday == SUNDAY,
        }
        return {
            "use": use,
            "use_fast": self.used_by_weekday.estimate(weekday, FAST, 0, use, 0.3),
            "use_by_type": by_type,
            "use_by_type_fast": self.used_by_type.estimate(kind, FAST, 0, by_type, 0.3),
            "use_by_other_type": self.used_by_type.estimate(1 - kind, SLOW, 0, 0.6, 0.5),
            "use_on_holidays": day.holiday * (on_holidays - by_type),
            "days_of_type": np.log1p(np.minimum(days, 40), dtype=np.float32),
            "weeks": np.log1p(np.minimum(weeks, 16), dtype=np.float32),
        } | {name: np.array(fact, np.float32) for name, fact in calendar.items()}

    def _curves(self, day: DayFacts, use: Floats) -> Iterator[tuple[str, Floats]]:
        """Chances by slot: of being occupied, then of a change. Each leans on a steadier one."""
        kind, weekday = int(day.day_off), day.acts_as
        other_type = self.by_type.estimate(1 - kind, SLOW, 3, 0.3, 0.05)
        broad = self.by_type.estimate(kind, SLOW, 5, other_type, 0.2)
        slow = self.by_type.estimate(kind, SLOW, 1, broad, 0.5)
        medium = self.by_type.estimate(kind, MEDIUM, 1, slow, 0.5)
        weekly = self.by_weekday.estimate(weekday, SLOW, 1.5, slow, 2)
        weekly_fast = self.by_weekday.estimate(weekday, FAST, 1, weekly, 0.5)
        when_used = self.when_used.estimate(kind, SLOW, 1, other_type, 0.5)
        yield "usual", 0.3 * medium + 0.35 * weekly + 0.1 * weekly_fast + 0.25 * use * when_used
        yield "fast", self.by_type.estimate(kind, FAST, 1.5, medium, 0.3)
        yield "slow", slow
        yield "weekly", weekly
        yield "weekly_fast", weekly_fast
        yield "medium", medium
        yield "sharp", self.by_type.estimate(kind, MEDIUM, 0, medium, 1)
        yield "broad", broad
        yield "other_type", other_type
        yield "when_used", when_used
        yield "when_used_fast", self.when_used.estimate(kind, FAST, 1.5, when_used, 0.5)

        arrival = self.arrivals.estimate(kind, SLOW, 6, 0.01 + 0.1 * broad, 0.3)
        first_arrival = self.first_arrivals.estimate(kind, SLOW, 1, arrival, 1.5)
        yield "arrival_broad", arrival
        yield "arrival", self.arrivals.estimate(kind, SLOW, 0.7, arrival, 1)
        yield "first_arrival_later", 1 - np.exp(-first_arrival[:, ::-1].cumsum(axis=1)[:, ::-1])
        yield "first_arrival", first_arrival
        for name, table, prior in (
            ("return", self.returns, arrival),
            ("departure", self.departures, 0.2 - 0.19 * broad),
        ):
            yield name, table.estimate(kind, SLOW, 1, table.estimate(kind, SLOW, 6, prior, 0.5), 2)


_ANY_DAY = DayFacts(MONDAY)
DAY_FEATURES = tuple(Profiles(0)._summary(_ANY_DAY))
CURVES = tuple(name for name, _ in Profiles(0)._curves(_ANY_DAY, np.zeros((0, 1), np.float32)))
USUAL, USE = CURVES.index("usual"), DAY_FEATURES.index("use")
CHANGES = slice(CURVES.index("first_arrival"), CURVES.index("departure") + 1)
"""The chances of a first arrival, a return and a departure."""
