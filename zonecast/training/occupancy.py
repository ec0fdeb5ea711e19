"""Fits the occupancy network on simulated sites, and on real histories where there are any."""

import warnings
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from zonecast.bins import Flags, Floats, Table
from zonecast.inference.calendar import Calendar, day_of
from zonecast.inference.occupancy.features import FEATURES, Habits
from zonecast.inference.occupancy.method import GRAPH
from zonecast.models.bundle import Model
from zonecast.simulation.people import as_sensed, simulate_presence
from zonecast.timebase import BINS_PER_DAY, STEPS
from zonecast.training.export import network_to_onnx

Progress = Callable[[str], None]

SITE_PLANS: tuple[tuple[float, dict[str, int]], ...] = (
    (0.45, {"office": 9, "shared office": 6, "meeting room": 2, "break room": 2, "store room": 1}),
    (0.17, {"lecture room": 6, "shared office": 2, "office": 1, "meeting room": 1}),
    (0.20, {"home": 1}),
    (0.10, {"bedroom": 2, "living room": 1, "kitchen": 1}),
    (0.08, {"shop": 2, "shift room": 2, "store room": 1, "break room": 1}),
)
"""Each kind of site's share of the population, and the mix of its rooms."""
COUNTRIES = ("DE", "US", "GB", "CA", "FR", "JP", "AU", "SE", "ES", "NL")
COHORT_DAYS = (21, 28, 35, 42, 56, 70, 100, 140, 200, 380)
HIDDEN = (96, 48)
LEARNING_RATES = (2e-3, 2e-3, 1.5e-3, 1e-3, 6e-4, 3e-4, 1e-4, 3e-5)


class Examples(NamedTuple):
    rows: NDArray[np.float16]
    occupied: Flags


def fit_occupancy(
    histories: Sequence[tuple[Table, Calendar]], seed: int, progress: Progress
) -> Model:
    rng = np.random.default_rng(seed)
    return _fit(_simulated_examples(rng, progress), seed, progress)


def _simulated_examples(
    rng: np.random.Generator, progress: Progress, rows: int = 2_000_000
) -> Examples:
    parts = []
    for number, days in enumerate(COHORT_DAYS * 2):
        progress(f"simulating sites, cohort {number + 1} of {2 * len(COHORT_DAYS)}")
        calendar = Calendar("UTC", COUNTRIES[(number * 3 + number // 10) % len(COUNTRIES)])
        first_bin = (day_of(date(2021, 1, 1)) + int(rng.integers(4 * 365))) * BINS_PER_DAY
        sites = [
            _simulated_site(rng, calendar, first_bin, days) for _ in range(int(600 / days**0.5))
        ]
        parts.append(
            _examples(
                sites,
                calendar,
                first_bin,
                int(rows * days**0.5 / 2 / sum(d**0.5 for d in COHORT_DAYS)),
                rng,
            )
        )
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _simulated_site(
    rng: np.random.Generator, calendar: Calendar, first_bin: int, days: int
) -> Floats:
    shares, mixes = zip(*SITE_PLANS, strict=True)
    mix = mixes[rng.choice(len(mixes), p=shares)]
    rooms = [kind for kind, count in mix.items() for _ in range(count)]
    kinds = rng.choice(rooms, rng.choice([1, 2, 3, 4, 5, 7, 12])).tolist()
    # Some sites name no country, so that their holidays come unannounced.
    seed = int(rng.integers(2**32))
    presence = simulate_presence(len(kinds), calendar, first_bin, days * BINS_PER_DAY, seed, kinds)
    sensed = as_sensed(presence, seed + 1)
    sensed[: rng.integers(7 * BINS_PER_DAY)] = np.nan
    if rng.random() < 0.04:
        sensed[calendar.span(first_bin, len(sensed)).weekday >= 5] = np.nan
    return sensed


def _examples(
    sites: Sequence[Floats], calendar: Calendar, first_bin: int, rows: int, rng: np.random.Generator
) -> Examples:
    """Run the daemon's feature code through sites, [bin, zone], and keep about `rows` rows."""
    presence = np.hstack(sites)
    bins, zone_count = presence.shape
    habits = Habits([site.shape[1] for site in sites], calendar)
    parts = []
    ticks = np.flatnonzero(rng.random(bins - STEPS) < 1 / 12)
    per_tick = rows / len(ticks)
    for at, tick in enumerate(np.isin(np.arange(bins), ticks)):
        habits.observe(first_bin + at, presence[at])
        if not tick:
            continue
        zone_features = habits.recent.features()
        for steps, share, each in ((1, 0.25, 1), (8, 0.15, 1), (STEPS, 0.6, 4)):
            zones = rng.permutation(zone_count)[: rng.poisson(1.5 * per_tick * share / each)]
            zones = zones[habits.ever_known[zones]]
            table = habits.evidence(zones, steps, zone_features).rows()
            which = np.arange(len(zones)).repeat(each)
            step = rng.integers(steps, size=len(which))
            chosen, truth = table[which, step], presence[at + 1 + step, zones[which]]
            # Thinning by the inputs alone leaves the chances to be learned as they are.
            dull = (chosen[:, 0] < -4.5) & (chosen[:, FEATURES.index("chain")] < -3.5)
            keep = ~np.isnan(truth) & (rng.random(len(truth)) < np.where(dull, 0.4, 1))
            parts.append((chosen[keep].astype(np.float16), truth[keep] > 0))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _fit(examples: Examples, seed: int, progress: Progress) -> Model:
    rows = examples.rows.astype(np.float32)
    mean, spread = rows[::20].mean(axis=0), rows[::20].std(axis=0) + 0.05
    rows -= mean
    rows /= spread
    network: Any = MLPClassifier(
        HIDDEN,
        alpha=0.02,
        batch_size=1024,
        max_iter=1,
        warm_start=True,
        random_state=np.random.RandomState(seed),
    )
    for epoch, rate in enumerate(LEARNING_RATES):
        progress(f"fitting occupancy, pass {epoch + 1} of {len(LEARNING_RATES)}")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.set_params(learning_rate_init=rate).fit(rows, examples.occupied)
    layers = list(zip(network.coefs_, network.intercepts_, strict=True))
    weights, bias = layers[0]
    layers[0] = weights / spread[:, None], bias - (mean / spread) @ weights
    return Model("zonecast", FEATURES, {GRAPH: network_to_onnx(layers)}, ("simulated sites",))
