"""The two published studies: their models for `zonecast train`, their methods for `compare`."""

from collections.abc import Callable, Sequence
from functools import partial

from zonecast.bins import Table
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.studies import METHODS
from zonecast.inference.forecast.studies.occupancy import HybridMethod
from zonecast.models.bundle import TASKS, Model, Task
from zonecast.progress import Progress
from zonecast.training.studies.fitted import FittedModel
from zonecast.training.studies.occupancy_models import (
    OccupancyExamples,
    fit_occupancy_graphs,
    hybrid_members,
    midnights,
    split_by_days,
    training_examples,
    whole_days,
    with_hybrid,
)
from zonecast.training.studies.occupancy_study import DayScores
from zonecast.training.studies.setpoint_models import SETPOINT_FITS, split_by_bins, training_rows
from zonecast.training.studies.split import FIT_SHARES, MIN_FIT_DAYS

Histories = Sequence[tuple[Table, Calendar]]


def fit_setpoint_model(
    name: str, histories: Histories, seed: int, progress: Progress
) -> FittedModel:
    buildings = [split_by_bins(*history, FIT_SHARES) for history in histories]
    fitted = SETPOINT_FITS[name](*training_rows(buildings, seed), seed)
    progress(1)
    return fitted


def fit_occupancy_model(
    name: str, histories: Histories, seed: int, progress: Progress
) -> FittedModel:
    buildings = [split_by_days(*history, FIT_SHARES, MIN_FIT_DAYS) for history in histories]
    examples = training_examples(buildings, seed)
    if name != "hybrid":
        return fit_occupancy_graphs([name], *examples, seed, progress)
    members = fit_occupancy_graphs(hybrid_members(), *examples, seed, progress)
    days = OccupancyExamples.join(
        whole_days(b, b.validation, midnights(b, b.validation)) for b in buildings
    )
    chances = HybridMethod.member_chances(members, days.inputs)
    return with_hybrid(members, DayScores(days, seed, resamples=0).best_weights(chances)[0])


def _exported(task: Task, name: str, histories: Histories, seed: int, progress: Progress) -> Model:
    fit = fit_occupancy_model if task == "occupancy" else fit_setpoint_model
    return fit(name, histories, seed, progress).export(task, name)


FITTERS: dict[Task, dict[str, Callable[[Histories, int, Progress], Model]]] = {
    task: {name: partial(_exported, task, name) for name in METHODS[task]} for task in TASKS
}
