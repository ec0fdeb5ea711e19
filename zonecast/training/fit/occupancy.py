"""Fits the occupancy network: the base on simulated sites, and a site's own on top of the base.

The rows are made by the daemon's own feature code.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from zonecast.bins import Flags, Floats, Table
from zonecast.inference.calendar import SATURDAY, Calendar, day_of
from zonecast.inference.forecast.occupancy import GRAPH
from zonecast.inference.forecast.occupancy.features import FEATURES, GROUPS, EvidenceBuilder
from zonecast.inference.forecast.occupancy.habits import Habits
from zonecast.models.bundle import Model, load_bundle
from zonecast.progress import Progress
from zonecast.signals import Signal
from zonecast.simulation.people import as_sensed, simulate_presence
from zonecast.timebase import BINS_PER_DAY, STEPS
from zonecast.training.fit.export import network_from_onnx, network_to_onnx

Layers = list[tuple[Floats, Floats]]

HIDDEN = (96, 48)
WEIGHT_DECAY = 0.02
MOST_REAL_ROWS = 400_000
REAL_ROWS_PER_ZONE_DAY = 30
SHARE_OF_TIME_FOR_ROWS = 0.7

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
LEFT_OUT_SHARE = 0.02
"""How often each group of inputs is zeroed, so that explanations can run without it."""

_USUAL, _CHAIN = FEATURES.index("usual"), FEATURES.index("chain")


@dataclass(frozen=True, slots=True)
class OccupancyRecipe:
    """How much simulated data an occupancy fit draws, and how fast it learns."""

    simulated_sites: int
    group_days: tuple[int, ...]
    rows_per_zone_day: float
    learning_rates: tuple[float, ...]
    """One for each pass over the rows."""


BASE = OccupancyRecipe(
    simulated_sites=5000,
    group_days=(21, 28, 35, 42, 56, 70, 100, 140, 200, 380) * 2,
    rows_per_zone_day=2.4,
    learning_rates=(2e-3, 2e-3, 1.5e-3, 1e-3, 6e-4, 3e-4, 1e-4, 3e-5),
)
SITE = OccupancyRecipe(
    simulated_sites=300,
    group_days=(28, 70),
    rows_per_zone_day=2.4,
    learning_rates=(3e-4, 2e-4, 1e-4, 3e-5),
)
"""Its simulated rows keep the network from forgetting what the site's history does not show."""


class _SiteGroup(NamedTuple):
    """Sites that share a calendar and a stretch of time. Each is [bin, zone]."""

    sites: Sequence[Floats]
    calendar: Calendar
    first_bin: int


class _LabelledRows(NamedTuple):
    rows: NDArray[np.float16]
    occupied: Flags


def fit_occupancy(
    histories: Sequence[tuple[Table, Calendar]],
    seed: int,
    progress: Progress,
    recipe: OccupancyRecipe | None = None,
) -> Model:
    """Fit the base model from nothing if there are no histories, and else adapt the shipped one."""
    recipe = recipe or (SITE if histories else BASE)
    rng = np.random.default_rng(seed)
    parts = []

    def add(group: _SiteGroup, rows_per_zone_day: float) -> None:
        parts.append(_rows_of(group, rows_per_zone_day, rng))
        progress(SHARE_OF_TIME_FOR_ROWS * len(parts) / (len(recipe.group_days) + len(histories)))

    for group in _simulated_groups(recipe.simulated_sites, recipe.group_days, rng):
        add(group, recipe.rows_per_zone_day)
    real = [table.values[..., Signal.OCCUPIED] for table, _ in histories]
    zone_days = sum(np.isfinite(presence).sum() for presence in real) / BINS_PER_DAY
    for presence, (table, calendar) in zip(real, histories, strict=True):
        density = min(REAL_ROWS_PER_ZONE_DAY, MOST_REAL_ROWS / max(zone_days, 1))
        add(_SiteGroup([presence], calendar, table.first_bin), density)

    start = network_from_onnx(load_bundle().occupancy.graphs[GRAPH]) if histories else None
    layers = _fit(parts, start, recipe.learning_rates, seed, progress)
    data = f"{(BASE if histories else recipe).simulated_sites:,} simulated sites"
    return Model("zonecast", FEATURES, {GRAPH: network_to_onnx(layers)}, (data,))


def _fit(
    parts: Sequence[_LabelledRows],
    start: Layers | None,
    learning_rates: Sequence[float],
    seed: int,
    progress: Progress,
) -> Layers:
    """The layers take raw features: standardising them is folded into the first."""
    rows = np.concatenate([part.rows for part in parts], dtype=np.float32)
    occupied = np.concatenate([part.occupied for part in parts])
    sample = rows[::19]
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 0.05
    rows -= mean
    rows /= spread
    network = MLPClassifier(
        HIDDEN,
        alpha=WEIGHT_DECAY,
        batch_size=1024,
        max_iter=1,
        warm_start=True,
        random_state=np.random.RandomState(seed),
    )
    if start:
        # scikit-learn takes weights only once it has made its own.
        network.partial_fit(rows[:1024], occupied[:1024], classes=[False, True])
        weights, biases = zip(*_with_inputs_scaled(start, spread, mean), strict=True)
        network.coefs_, network.intercepts_ = list(weights), list(biases)
    for done, rate in enumerate(learning_rates, 1):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.set_params(learning_rate_init=rate).fit(rows, occupied)
        progress(1 - (1 - SHARE_OF_TIME_FOR_ROWS) * (1 - done / len(learning_rates)))
    layers = list(zip(network.coefs_, network.intercepts_, strict=True))
    return _with_inputs_scaled(layers, 1 / spread, -mean / spread)


def _with_inputs_scaled(layers: Layers, scale: Floats, shift: Floats) -> Layers:
    """The network that gives for `x` what this one gives for `x * scale + shift`."""
    (weights, bias), *others = layers
    return [(weights * scale[:, None], bias + shift @ weights), *others]


def _simulated_groups(
    site_count: int, lengths: Sequence[int], rng: Generator
) -> Iterator[_SiteGroup]:
    """One group for each length in days. Most sites go to the short ones, for variety."""
    shares = np.array(lengths) ** -0.5
    for number, (days, share) in enumerate(zip(lengths, shares / shares.sum(), strict=True)):
        calendar = Calendar("UTC", COUNTRIES[number % len(COUNTRIES)])
        first_bin = (day_of(date(2021, 1, 1)) + int(rng.integers(4 * 365))) * BINS_PER_DAY
        bins, count = days * BINS_PER_DAY, int(np.ceil(site_count * share))
        sites = [_simulated_site(calendar, first_bin, bins, rng) for _ in range(count)]
        yield _SiteGroup(sites, calendar, first_bin)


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


def _rows_of(group: _SiteGroup, rows_per_zone_day: float, rng: Generator) -> _LabelledRows:
    """Go through the sites bin by bin, and keep some rows of some ticks."""
    presence = np.hstack(group.sites)
    bins = len(presence)
    presence = np.pad(presence, ((0, STEPS), (0, 0)), constant_values=np.nan)
    habits = Habits([site.shape[1] for site in group.sites], group.calendar)
    parts = [_LabelledRows(np.empty((0, len(FEATURES)), np.float16), np.empty(0, bool))]
    ticks_per_day = max(TICKS_PER_DAY, rows_per_zone_day / 4)
    for at in range(bins):
        habits.observe(group.first_bin + at, presence[at])
        if rng.random() < ticks_per_day / BINS_PER_DAY:
            future = presence[at + 1 : at + 1 + STEPS]
            parts.extend(_draw(habits, future, rows_per_zone_day / ticks_per_day, rng))
    return _LabelledRows(*map(np.concatenate, zip(*parts, strict=True)))


def _draw(
    habits: Habits, future: Floats, rows_per_zone: float, rng: Generator
) -> Iterator[_LabelledRows]:
    builder, known = EvidenceBuilder(habits), habits.ever_known
    for steps, share, each in LEADS:
        zones = np.flatnonzero(known & (rng.random(len(known)) < rows_per_zone * share / each))
        evidence = builder.evidence(zones, steps)
        for inputs in GROUPS.values():
            evidence.zone[np.ix_(rng.random(len(zones)) < LEFT_OUT_SHARE, inputs)] = 0
        which = np.arange(len(zones)).repeat(each)
        step = rng.integers(steps, size=len(which))
        rows, truth = evidence.rows()[which, step], future[step, zones[which]]
        # Empty nights teach little. Thinning by the inputs alone leaves the chances as they are.
        surely_empty = (rows[:, _USUAL] < -4.5) & (rows[:, _CHAIN] < -3.5)
        keep = ~np.isnan(truth) & (rng.random(len(truth)) < np.where(surely_empty, 0.4, 1))
        yield _LabelledRows(rows[keep].astype(np.float16), truth[keep] > 0)
