"""The two published studies: their models for `zonecast train`, their methods for `compare`."""

from collections.abc import Callable, Sequence
from functools import partial

from zonecast.bins import Table
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.studies import METHODS
from zonecast.inference.forecast.studies.occupancy import Hybrid
from zonecast.models.bundle import TASKS, Model, Task
from zonecast.training.studies.day_scores import DayScores
from zonecast.training.studies.examples import Examples, midnights, split_by_days, whole_days
from zonecast.training.studies.fitted import Fitted, Progress
from zonecast.training.studies.occupancy_models import (
    fit_models,
    hybrid_members,
    training_examples,
    with_hybrid,
)
from zonecast.training.studies.setpoint_models import SETPOINT_FITS, split_by_bins, training_rows
from zonecast.training.studies.split import FIT_SHARES, MIN_FIT_DAYS

Histories = Sequence[tuple[Table, Calendar]]


def fit_setpoint_model(name: str, histories: Histories, seed: int, progress: Progress) -> Fitted:
    buildings = [split_by_bins(*history, FIT_SHARES) for history in histories]
    fitted = SETPOINT_FITS[name](*training_rows(buildings, seed), seed)
    progress(1)
    return fitted


def fit_occupancy_model(name: str, histories: Histories, seed: int, progress: Progress) -> Fitted:
    buildings = [split_by_days(*history, FIT_SHARES, MIN_FIT_DAYS) for history in histories]
    examples = training_examples(buildings, seed)
    if name != "hybrid":
        return fit_models([name], *examples, seed, progress)
    members = fit_models(hybrid_members(), *examples, seed, progress)
    days = Examples.join(whole_days(b, b.validation, midnights(b, b.validation)) for b in buildings)
    chances = Hybrid.member_chances(members, days.issues)
    return with_hybrid(members, DayScores(days, seed, resamples=0).best_weights(chances)[0])


def _exported(task: Task, name: str, histories: Histories, seed: int, progress: Progress) -> Model:
    fit = fit_occupancy_model if task == "occupancy" else fit_setpoint_model
    return fit(name, histories, seed, progress).export(task, name)


FITTERS: dict[Task, dict[str, Callable[[Histories, int, Progress], Model]]] = {
    task: {name: partial(_exported, task, name) for name in METHODS[task]} for task in TASKS
}
