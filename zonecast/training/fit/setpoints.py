"""The training recipes: the base model from nothing, and a site's model from the base."""

from collections.abc import Callable, Sequence
from datetime import date

import numpy as np
from numpy.random import Generator

from zonecast.bins import Table
from zonecast.errors import InputError
from zonecast.inference.calendar import Calendar, day_of
from zonecast.inference.forecast.setpoints.features import FEATURES
from zonecast.models.bundle import Model, load_bundle
from zonecast.signals import Signal
from zonecast.simulation.building import simulate_building
from zonecast.simulation.thermostats import as_logged
from zonecast.timebase import BINS_PER_DAY
from zonecast.training.fit.setpoint_examples import Examples, draw_examples
from zonecast.training.fit.voter import Voter

Progress = Callable[[float], None]

BATCH = 256

# Each round simulates one new building per country, so little is held in memory at once.
BASE_ROUNDS = 10
COUNTRIES = ("AR", "CO", "JP", "LK", "PH", "TH", "US")
"""Most of these have many public holidays to learn from."""
KINDS = ("home", "home", "living room", "home", "office", "home", "bedroom", "shared office")
ZONES, DAYS = 120, 56
EXAMPLES_PER_BUILDING = 7000
PASSES_PER_ROUND = 2
BASE_RATE = 3e-3

SITE_EXAMPLES = 40_000
SITE_PASSES = 8
SITE_RATE = 1e-3
CHECKED_SHARE = 0.2


def fit_setpoints(
    histories: Sequence[tuple[Table, Calendar]], seed: int, progress: Progress
) -> Model:
    """With no histories, fit the base model on simulated buildings. Otherwise adapt it to them."""
    rng = np.random.default_rng(seed)
    graphs = _fit_site(histories, rng, progress) if histories else _fit_base(rng, progress)
    return Model("zonecast", FEATURES, graphs, ("simulated buildings",))


def _fit_base(rng: Generator, progress: Progress) -> dict[str, bytes]:
    voter = Voter.untrained(_simulated_examples(COUNTRIES[0], rng), rng)
    for number in range(BASE_ROUNDS):
        examples = Examples.join(_simulated_examples(country, rng) for country in COUNTRIES)
        for _ in range(PASSES_PER_ROUND):
            _learn_from(examples, voter, BASE_RATE * (1 - (number + 0.7) / BASE_ROUNDS), rng)
        progress((number + 1) / BASE_ROUNDS)
    return voter.graphs()


def _simulated_examples(country: str, rng: Generator) -> Examples:
    calendar, seed = Calendar("UTC", country), int(rng.integers(2**32))
    first_bin = day_of(date(2022, 1, 1)) * BINS_PER_DAY + int(rng.integers(365 * BINS_PER_DAY))
    building = simulate_building(ZONES, calendar, first_bin, DAYS * BINS_PER_DAY, seed, KINDS)
    # No data at hand says how windows bear on setpoints, so the base model never sees one.
    building.values[..., Signal.WINDOW_OPEN] = np.nan
    logged = as_logged(building, seed + 1)
    return Examples.join(draw_examples(logged, calendar, EXAMPLES_PER_BUILDING, rng))


def _fit_site(
    histories: Sequence[tuple[Table, Calendar]], rng: Generator, progress: Progress
) -> dict[str, bytes]:
    """Go on from the base model, and keep the pass that does best on each history's last part."""
    fitted, checked = [], []
    for table, calendar in histories:
        ticks = list(draw_examples(table, calendar, SITE_EXAMPLES // len(histories), rng))
        split = int(len(ticks) * (1 - CHECKED_SHARE))
        fitted += ticks[:split]
        checked += ticks[split:]
    if not fitted:
        raise InputError("training needs a history with heat_setpoint or cool_setpoint values")
    examples, check = Examples.join(fitted), Examples.join(checked)
    voter = Voter.of(load_bundle().setpoints)
    least_loss, best = voter.loss(check), voter.graphs()
    for number in range(SITE_PASSES):
        _learn_from(examples, voter, SITE_RATE * (1 - number / SITE_PASSES), rng)
        if (loss := voter.loss(check)) < least_loss:
            least_loss, best = loss, voter.graphs()
        progress((number + 1) / SITE_PASSES)
    return best


def _learn_from(examples: Examples, voter: Voter, rate: float, rng: Generator) -> None:
    order = rng.permutation(len(examples.outcome))
    for start in range(0, len(order), BATCH):
        voter.learn(examples.take(order[start : start + BATCH]), rate)
