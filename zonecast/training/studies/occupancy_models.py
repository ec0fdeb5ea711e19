"""Fit the empty-window study's models, on examples taken from histories."""

from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge

from zonecast.bins import Floats, Ints, Table
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.studies.occupancy import (
    HybridMethod,
    LinearMethod,
    ScheduleMethod,
    SingleGraphMethod,
    StudyHistory,
    StudyInputs,
    TransformerMethod,
    TreesMethod,
)
from zonecast.progress import Progress
from zonecast.signals import PRESENCE, Signal
from zonecast.timebase import STEPS
from zonecast.training.studies.fitted import FittedGraph, FittedModel, fit_trees, linear_graph
from zonecast.training.studies.split import SplitBuilding, known_bins, require_days, sample

_LABEL = (Signal.OCCUPIED,)

MAX_FORECASTS = 6_000
MAX_TREE_ROWS = 120_000
_VALIDATION_SHARE = 4
_RIDGE = 100
_UNKNOWN_WEIGHT = 1e-6
"""Not 0, so that a step with no known outcome still gets an answer."""


class OccupancyExamples(NamedTuple):
    """Occupancy forecasts to make, each with what then happened."""

    inputs: StudyInputs
    occupied: Floats
    """[row, step]"""
    power_kw: Floats
    """[row, step]"""
    day: Ints
    """[row]: the local day of the issue."""

    @classmethod
    def join(cls, parts: Iterable["OccupancyExamples"]) -> "OccupancyExamples":
        inputs, *outcomes = zip(*parts, strict=True)
        return cls(_join_inputs(inputs), *map(np.concatenate, outcomes))


def split_by_days(
    table: Table, calendar: Calendar, shares: Sequence[int], least_days: int
) -> SplitBuilding:
    """Split at local midnights."""
    starts = np.unique(_day_starts(table, calendar)[known_bins(table, _LABEL) - table.first_bin])
    require_days(len(starts), least_days, PRESENCE[::-1])
    return SplitBuilding.split(table, calendar, starts, shares)


def midnights(building: SplitBuilding, part: range) -> Ints:
    """The (bin number, zone) places at which a zone's day with known occupancy starts."""
    table, places = building.table, building.known(part, _LABEL)
    places[:, 0] = _day_starts(table, building.calendar)[places[:, 0] - table.first_bin]
    return np.unique(places, axis=0)


def whole_days(building: SplitBuilding, part: range, places: Ints) -> OccupancyExamples:
    """Forecasts at some of the part's `midnights`. No two overlap, even on a 23-hour day."""
    examples = _examples(building, part, places)
    days = _local_days(building.table, building.calendar)[_positions(building, places)]
    examples.occupied[days != examples.day[:, None]] = np.nan
    return examples


def _sampled_examples(
    parts: Sequence[tuple[SplitBuilding, range]], limit: int, seed: int
) -> OccupancyExamples:
    """A sample of forecasts issued at any tick, as the daemon's are."""
    each = limit // len(parts)
    return OccupancyExamples.join(
        _examples(b, part, b.sample(part, _LABEL, each, seed)) for b, part in parts
    )


def _examples(building: SplitBuilding, part: range, places: Ints) -> OccupancyExamples:
    """Play the table into the daemon's own `StudyHistory`. Outcomes after `part` stay unknown."""
    table, inputs = building.table, []
    history = StudyHistory(len(table.zones), building.calendar)
    history.last_bin = table.first_bin - 1
    ticks, firsts = np.unique(places[:, 0], return_index=True)
    for tick, zones in zip(ticks.tolist(), np.split(places[:, 1], firsts[1:]), strict=True):
        for number in range(history.last_bin + 1, tick):
            history.observe(number, table.values[number - table.first_bin, :, Signal.OCCUPIED])
        inputs.append(history.inputs(STEPS, zones))
    outcomes = table.values[_positions(building, places), places[:, 1:]]
    outcomes[places[:, :1] + np.arange(STEPS) >= part.stop] = np.nan
    day = _local_days(table, building.calendar)[places[:, 0] - table.first_bin]
    occupied, power = (outcomes[..., signal].copy() for signal in (Signal.OCCUPIED, Signal.POWER))
    return OccupancyExamples(_join_inputs(inputs), occupied, power, day)


def _positions(building: SplitBuilding, places: Ints) -> Ints:
    """Each step's position in the table, [row, step]; steps past its end repeat the last."""
    table = building.table
    first = places[:, :1] - table.first_bin
    return np.asarray(np.minimum(first + np.arange(STEPS), len(table.values) - 1))


def _join_inputs(inputs: Sequence[StudyInputs]) -> StudyInputs:
    return StudyInputs(*map(np.concatenate, zip(*inputs, strict=True)))


def _local_days(table: Table, calendar: Calendar) -> Ints:
    return calendar.span(table.first_bin, len(table.values)).day


def _day_starts(table: Table, calendar: Calendar) -> Ints:
    """For each of the table's bins, the number of its first bin on the same local day."""
    days = _local_days(table, calendar)
    return table.first_bin + np.searchsorted(days, days)


def training_examples(
    buildings: Sequence[SplitBuilding], seed: int
) -> tuple[OccupancyExamples, OccupancyExamples]:
    train = _sampled_examples([(b, b.train) for b in buildings], MAX_FORECASTS, seed)
    limit = MAX_FORECASTS // _VALIDATION_SHARE
    return train, _sampled_examples([(b, b.validation) for b in buildings], limit, seed)


def fit_schedule(train: OccupancyExamples, validation: OccupancyExamples, seed: int) -> FittedGraph:
    """Each zone counts its own schedule as time passes, so the graph only passes it on."""
    return linear_graph(np.ones((1, 1)), [0])


def fit_lightgbm(train: OccupancyExamples, validation: OccupancyExamples, seed: int) -> FittedGraph:
    def labelled(examples: OccupancyExamples, limit: int) -> tuple[Floats, Floats]:
        labels = examples.occupied.ravel()
        known = np.flatnonzero(~np.isnan(labels))
        chosen = known[sample(len(known), limit, seed)]
        return TreesMethod.rows(examples.inputs)[chosen], labels[chosen]

    held = labelled(validation, MAX_TREE_ROWS // _VALIDATION_SHARE)
    return fit_trees("binary", labelled(train, MAX_TREE_ROWS), held, seed)


def fit_transformer(
    train: OccupancyExamples, validation: OccupancyExamples, seed: int
) -> FittedGraph:
    from zonecast.training.studies.transformer import fit_encoder

    fit, held = (
        (TransformerMethod.rows(part.inputs), part.occupied) for part in (train, validation)
    )
    return fit_encoder(fit, held, seed)


def fit_linear(train: OccupancyExamples, validation: OccupancyExamples, seed: int) -> FittedGraph:
    """One ridge regression for each step, on the forecasts whose outcome at that step is known."""
    rows, ridges = LinearMethod.rows(train.inputs), []
    for truth in train.occupied.T:
        weight = np.where(np.isnan(truth), _UNKNOWN_WEIGHT, 1)
        ridges.append(Ridge(_RIDGE).fit(rows, np.nan_to_num(truth, nan=0.5), weight))
    return linear_graph(np.array([r.coef_ for r in ridges]).T, [r.intercept_ for r in ridges])


OCCUPANCY_FITS: dict[
    str,
    tuple[
        type[SingleGraphMethod], Callable[[OccupancyExamples, OccupancyExamples, int], FittedGraph]
    ],
] = {
    "schedule": (ScheduleMethod, fit_schedule),
    "lightgbm": (TreesMethod, fit_lightgbm),
    "transformer": (TransformerMethod, fit_transformer),
    "linear": (LinearMethod, fit_linear),
}


def available_models() -> list[str]:
    return [name for name in OCCUPANCY_FITS if name != "transformer" or find_spec("torch")]


def hybrid_members() -> list[str]:
    return [name for name in available_models() if OCCUPANCY_FITS[name][0] in HybridMethod.MEMBERS]


def fit_occupancy_graphs(
    names: Sequence[str],
    train: OccupancyExamples,
    validation: OccupancyExamples,
    seed: int,
    progress: Progress,
) -> FittedModel:
    graphs = {}
    for name in names:
        method, fit = OCCUPANCY_FITS[name]
        graphs[method.GRAPH] = fit(train, validation, seed)
        progress(len(graphs) / len(names))
    return FittedModel(graphs)


def with_hybrid(members: FittedModel, weights: NDArray[np.float64]) -> FittedModel:
    return FittedModel({**members.graphs, HybridMethod.GRAPH: linear_graph(weights[:, None], [0])})
