"""Training rows for the occupancy network, made by the daemon's own feature code."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats
from zonecast.inference.calendar import SATURDAY, Calendar, day_of
from zonecast.inference.forecast.occupancy.features import FEATURES, GROUPS, Tick
from zonecast.inference.forecast.occupancy.habits import Habits
from zonecast.simulation.people import as_sensed, simulate_presence
from zonecast.timebase import BINS_PER_DAY, STEPS

SITE_PLANS: tuple[tuple[float, dict[str, int]], ...] = (
    (0.42, {"office": 9, "shared office": 6, "meeting room": 2, "break room": 2, "store room": 1}),
    (0.16, {"lecture room": 6, "shared office": 2, "office": 1, "meeting room": 1}),
    (0.19, {"home": 1}),
    (0.16, {"bedroom": 3, "living room": 3, "kitchen": 2, "spare room": 1}),
    (0.07, {"shop": 2, "shift room": 2, "store room": 1, "break room": 1}),
)
"""Each kind of site's share of the population, and the mix of its rooms."""
SITE_SIZES = (1, 2, 3, 4, 5, 6, 11)
COUNTRIES = ("DE", "US", "GB", "CA", "FR", "JP", "AU", "SE", "ES", "NL", "PL")

TICKS_PER_DAY = 8
LEADS = ((1, 0.25, 1), (8, 0.15, 1), (STEPS, 0.6, 4))
"""Steps to draw from, their share of the rows, and rows per forecast. Windows rest on the first."""
LEFT_OUT = 0.02
"""How often each group of inputs is zeroed, so that explanations can run without it."""

_USUAL, _CHAIN = FEATURES.index("usual"), FEATURES.index("chain")


class Cohort(NamedTuple):
    """Sites that share a calendar and a stretch of time. Each is [bin, zone]."""

    sites: Sequence[Floats]
    calendar: Calendar
    first_bin: int


class Examples(NamedTuple):
    rows: NDArray[np.float16]
    occupied: Flags


def simulated_cohorts(site_count: int, lengths: Sequence[int], rng: Generator) -> Iterator[Cohort]:
    """One cohort for each length in days. Most sites go to the short ones, for variety."""
    shares = np.array(lengths) ** -0.5
    for number, (days, share) in enumerate(zip(lengths, shares / shares.sum(), strict=True)):
        calendar = Calendar("UTC", COUNTRIES[number % len(COUNTRIES)])
        first_bin = (day_of(date(2021, 1, 1)) + int(rng.integers(4 * 365))) * BINS_PER_DAY
        bins, count = days * BINS_PER_DAY, int(np.ceil(site_count * share))
        sites = [_simulated_site(calendar, first_bin, bins, rng) for _ in range(count)]
        yield Cohort(sites, calendar, first_bin)


def _simulated_site(calendar: Calendar, first_bin: int, bins: int, rng: Generator) -> Floats:
    shares, mixes = zip(*SITE_PLANS, strict=True)
    mix = mixes[rng.choice(len(mixes), p=shares)]
    rooms = [kind for kind, count in mix.items() for _ in range(count)]
    kinds = rng.choice(rooms, rng.choice(SITE_SIZES)).tolist()
    seed = int(rng.integers(2**32))
    presence = simulate_presence(len(kinds), calendar, first_bin, bins, seed, kinds)
    sensed = as_sensed(presence, seed + 1)
    sensed[: rng.integers(7 * BINS_PER_DAY)] = np.nan
    if rng.random() < 0.04:  # a logger that is off at weekends
        sensed[calendar.span(first_bin, bins).weekday >= SATURDAY] = np.nan
    return sensed


def examples_of(cohort: Cohort, rows_per_zone_day: float, rng: Generator) -> Examples:
    """Go through the sites bin by bin, and keep some rows of some ticks."""
    presence = np.hstack(cohort.sites)
    bins = len(presence)
    presence = np.pad(presence, ((0, STEPS), (0, 0)), constant_values=np.nan)
    habits = Habits([site.shape[1] for site in cohort.sites], cohort.calendar)
    parts = [Examples(np.empty((0, len(FEATURES)), np.float16), np.empty(0, bool))]
    ticks_per_day = max(TICKS_PER_DAY, rows_per_zone_day / 4)
    for at in range(bins):
        habits.observe(cohort.first_bin + at, presence[at])
        if rng.random() < ticks_per_day / BINS_PER_DAY:
            future = presence[at + 1 : at + 1 + STEPS]
            parts.extend(_draw(habits, future, rows_per_zone_day / ticks_per_day, rng))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _draw(
    habits: Habits, future: Floats, rows_per_zone: float, rng: Generator
) -> Iterator[Examples]:
    tick, known = Tick(habits), habits.ever_known
    for steps, share, each in LEADS:
        zones = np.flatnonzero(known & (rng.random(len(known)) < rows_per_zone * share / each))
        evidence = tick.evidence(zones, steps)
        for group in GROUPS.values():
            evidence.zone[np.ix_(rng.random(len(zones)) < LEFT_OUT, group)] = 0
        which = np.arange(len(zones)).repeat(each)
        step = rng.integers(steps, size=len(which))
        rows, truth = evidence.rows()[which, step], future[step, zones[which]]
        # Empty nights teach little. Thinning by the inputs alone leaves the chances as they are.
        dull = (rows[:, _USUAL] < -4.5) & (rows[:, _CHAIN] < -3.5)
        keep = ~np.isnan(truth) & (rng.random(len(truth)) < np.where(dull, 0.4, 1))
        yield Examples(rows[keep].astype(np.float16), truth[keep] > 0)
