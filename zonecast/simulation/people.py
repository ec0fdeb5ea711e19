"""Simulated presence: a varied population for training, the demo and tests."""

from collections.abc import Callable, Sequence

import numpy as np

from zonecast.bins import Flags, Floats
from zonecast.inference.calendar import Calendar
from zonecast.simulation.draws import DayDraws
from zonecast.simulation.homes import Household
from zonecast.simulation.workplaces import Workplace
from zonecast.timebase import BINS_PER_DAY

WORK_KINDS: dict[str, Callable[[Workplace], Flags]] = {
    "office": Workplace.office,
    "shared office": Workplace.shared_office,
    "meeting room": Workplace.meeting_room,
    "lecture room": Workplace.lecture_room,
    "break room": Workplace.break_room,
    "store room": Workplace.store_room,
    "shop": Workplace.shop,
    "shift room": Workplace.shift_room,
}
HOME_KINDS: dict[str, Callable[[Household], Flags]] = {
    "home": Household.home,
    "bedroom": Household.bedroom,
    "living room": Household.living_room,
    "kitchen": Household.kitchen,
    "spare room": Household.spare_room,
}
KINDS = (*WORK_KINDS, *HOME_KINDS)


def simulate_presence(
    zone_count: int,
    calendar: Calendar,
    first_bin: int,
    bins: int,
    seed: int,
    kinds: Sequence[str] | None = None,
) -> Floats:
    """Simulate one site: 1 where someone was there at any moment of a bin, else 0, [bin, zone].

    Zones take `kinds` in turn, by default all of `KINDS`. Work rooms share one building. Rooms of
    homes share a household until a kind comes round again.
    """
    span = calendar.span(first_bin, bins)
    # A day's lead, so that the first night has people who came the evening before.
    first_day = calendar.day_and_slot(first_bin)[0] - 1
    draws = DayDraws(calendar, first_day, bins // BINS_PER_DAY + 3, seed)
    on_the_clock = (span.day - first_day) * BINS_PER_DAY + span.slot
    workplace, household, rooms_taken = Workplace(draws), Household(draws), set[str]()
    kinds = kinds or KINDS
    presence = np.empty((bins, zone_count), np.float32)
    for zone in range(zone_count):
        kind = kinds[zone % len(kinds)]
        if kind in WORK_KINDS:
            presence[:, zone] = WORK_KINDS[kind](workplace)[on_the_clock]
            continue
        if kind in rooms_taken:
            household, rooms_taken = Household(draws), set()
        rooms_taken.add(kind)
        presence[:, zone] = HOME_KINDS[kind](household)[on_the_clock]
    return presence


def as_sensed(presence: Floats, seed: int) -> Floats:
    """What imperfect sensors report of one site: held motion, misses, false alarms and gaps."""
    rng = np.random.default_rng(seed)
    sensed = presence.copy()

    def lose(readings: Floats, per_year: float, mean_bins: float, shown: float = np.nan) -> None:
        for _ in range(rng.poisson(per_year * len(readings) / (365 * BINS_PER_DAY))):
            start = rng.integers(len(readings))
            readings[start : start + 1 + int(rng.exponential(mean_bins))] = shown

    by_motion = rng.random() < 0.3
    for zone in sensed.T:
        if by_motion or rng.random() < 0.2:
            zone *= rng.random(len(zone)) > rng.uniform(0, 0.12)
            zone[rng.random(len(zone)) < rng.exponential(0.0005)] = 1
        if by_motion:
            zone[:] = np.convolve(zone, np.ones(3))[: len(zone)] > 0
        lose(zone, rng.choice([1, 30]), 6)
        lose(zone, 1, 4 * BINS_PER_DAY)
    # A dead logger that goes on saying "empty" cannot be told from a closure.
    lose(sensed, rng.choice([0, 2]), 3 * BINS_PER_DAY, 0)
    lose(sensed, 4, BINS_PER_DAY)
    lose(sensed, 0.5, 30 * BINS_PER_DAY)
    return sensed
