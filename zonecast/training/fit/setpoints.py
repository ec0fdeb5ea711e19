"""Fits the setpoint model: the base on simulated buildings, and a site's own on top of the base.

The examples are made by the daemon's own feature code.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from zonecast.bins import Table
from zonecast.errors import InputError
from zonecast.inference.calendar import Calendar, day_of
from zonecast.inference.forecast.setpoints.features import FEATURES, describe
from zonecast.inference.forecast.setpoints.history import SetpointHistory, align_days
from zonecast.inference.forecast.setpoints.horizon import horizon_after
from zonecast.inference.forecast.setpoints.vote import list_candidates
from zonecast.models.bundle import Model, load_bundle
from zonecast.progress import Progress
from zonecast.signals import SETPOINTS, Signal
from zonecast.simulation.building import simulate_building
from zonecast.simulation.thermostats import as_logged
from zonecast.timebase import BINS_PER_DAY, STEPS
from zonecast.training.fit.setpoint_networks import SetpointExamples, SetpointNetworks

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


SERIES_PER_TICK = 24
_STEP_EDGES = np.array([0, 1, 4, 12, 24, 40, 58, 77, STEPS])
"""An example holds one step from each of these ranges."""


def fit_setpoints(
    histories: Sequence[tuple[Table, Calendar]], seed: int, progress: Progress
) -> Model:
    """With no histories, fit the base model on simulated buildings. Otherwise adapt it to them."""
    rng = np.random.default_rng(seed)
    graphs = _fit_site(histories, rng, progress) if histories else _fit_base(rng, progress)
    return Model("zonecast", FEATURES, graphs, ("simulated buildings",))


def _fit_base(rng: Generator, progress: Progress) -> dict[str, bytes]:
    networks = SetpointNetworks.untrained(_simulated_examples(COUNTRIES[0], rng), rng)
    for number in range(BASE_ROUNDS):
        examples = SetpointExamples.join(_simulated_examples(country, rng) for country in COUNTRIES)
        for _ in range(PASSES_PER_ROUND):
            _learn_from(examples, networks, BASE_RATE * (1 - (number + 0.7) / BASE_ROUNDS), rng)
        progress((number + 1) / BASE_ROUNDS)
    return networks.graphs()


def _simulated_examples(country: str, rng: Generator) -> SetpointExamples:
    calendar, seed = Calendar("UTC", country), int(rng.integers(2**32))
    first_bin = day_of(date(2022, 1, 1)) * BINS_PER_DAY + int(rng.integers(365 * BINS_PER_DAY))
    building = simulate_building(ZONES, calendar, first_bin, DAYS * BINS_PER_DAY, seed, KINDS)
    # No data at hand says how windows bear on setpoints, so the base model never sees one.
    building.values[..., Signal.WINDOW_OPEN] = np.nan
    logged = as_logged(building, seed + 1)
    return SetpointExamples.join(draw_examples(logged, calendar, EXAMPLES_PER_BUILDING, rng))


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
    examples, check = SetpointExamples.join(fitted), SetpointExamples.join(checked)
    networks = SetpointNetworks.from_model(load_bundle().setpoints)
    least_loss, best = networks.loss(check), networks.graphs()
    for number in range(SITE_PASSES):
        _learn_from(examples, networks, SITE_RATE * (1 - number / SITE_PASSES), rng)
        if (loss := networks.loss(check)) < least_loss:
            least_loss, best = loss, networks.graphs()
        progress((number + 1) / SITE_PASSES)
    return best


def _learn_from(
    examples: SetpointExamples, networks: SetpointNetworks, rate: float, rng: Generator
) -> None:
    order = rng.permutation(len(examples.outcome))
    for start in range(0, len(order), BATCH):
        networks.learn(examples.take(order[start : start + BATCH]), rate)


def draw_examples(
    table: Table, calendar: Calendar, count: int, rng: Generator
) -> Iterator[SetpointExamples]:
    """Yield about `count` examples, or all that the table has, in time order."""
    setpoints = table.values[..., SETPOINTS].reshape(len(table.values), -1)
    reporting = ~np.isnan(setpoints[:-1])
    chance = count / max(np.minimum(reporting.sum(axis=1), SERIES_PER_TICK).sum(), 1)
    setpoint_history = SetpointHistory(len(table.zones), calendar)
    for at, values in enumerate(table.values[:-1]):
        setpoint_history.observe(table.first_bin + at, values)
        if not reporting[at].any() or rng.random() > chance:
            continue
        series = rng.permutation(setpoint_history.live_series())[:SERIES_PER_TICK]
        steps = rng.integers(_STEP_EDGES[:-1], _STEP_EDGES[1:])
        snapshot = setpoint_history.snapshot(series)
        horizon = horizon_after(calendar, setpoint_history.last_bin)
        aligned = align_days(snapshot)
        candidates = list_candidates(aligned, horizon, steps)
        later = at + 1 + steps
        actual = setpoints[np.minimum(later, len(setpoints) - 1)][:, series].T
        actual[:, later >= len(setpoints)] = np.nan
        fields = (
            *describe(snapshot, aligned, horizon),
            candidates.values,
            candidates.known,
            candidates.curves[None].repeat(len(series), axis=0),
            candidates.other_kind[None].repeat(len(series), axis=0),
            snapshot.sign[:, None] * actual - snapshot.held[:, None],
        )
        yield SetpointExamples(*map(_compact, fields))


def _compact(field: NDArray[Any]) -> NDArray[Any]:
    return field if field.dtype == np.bool_ else field.astype(np.float16)
