"""The empty-window study: five ways to forecast a day of occupancy from a zone's past."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.baselines import WeeklySchedule
from zonecast.inference.forecast.interface import ForecastMethod
from zonecast.inference.forecast.studies.shared import Graphs, on_circle
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.models.bundle import Model
from zonecast.signals import Signal
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

RECENT_BINS = BINS_PER_DAY


class StudyInputs(NamedTuple):
    """What was known when forecasts were issued. A row is one zone at one moment."""

    recent: Floats
    """[row, bin], oldest first: 1 for occupied, -1 for empty and 0 for unknown."""
    usual: Floats
    """[row, step]: the share of earlier bins with that weekday and slot that were occupied."""
    slot: Ints
    """[row, step]"""
    weekday: Ints
    """[row, step]"""


class StudyHistory(ZoneState):
    """Each zone's last day, and its schedule."""

    last_bin: int = stored("last_bin")
    recent: NDArray[np.int8] = stored("recent")
    schedule: WeeklySchedule = stored("schedule")

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self.last_bin = 0
        self.recent = np.zeros((zone_count, RECENT_BINS), np.int8)
        self.schedule = WeeklySchedule(zone_count, calendar)

    @property
    def ever_known(self) -> Flags:
        return self.schedule.ever_known

    def observe(self, bin_number: int, occupied: Floats) -> None:
        passed = min(bin_number - self.last_bin, RECENT_BINS)
        self.recent[:, :-passed] = self.recent[:, passed:]
        self.recent[:, -passed:] = 0
        self.recent[:, -1] = (occupied > 0).astype(np.int8) - (occupied == 0)
        self.schedule.observe(bin_number, occupied)
        self.last_bin = bin_number

    def inputs(self, steps: int, zones: Ints | slice = slice(None)) -> StudyInputs:
        """What is known at the end of the last bin."""
        span = self._calendar.span(self.last_bin + 1, steps)
        usual = self.schedule.forecast(self.last_bin + 1, steps)[zones]
        slot, weekday = (np.broadcast_to(facts, usual.shape) for facts in (span.slot, span.weekday))
        return StudyInputs(self.recent[zones].astype(np.float32), usual, slot, weekday)


class OccupancyStudyMethod(ForecastMethod):
    """A model of the empty-window study, with the history that it reads."""

    history: StudyHistory = stored("past")

    def __init__(self, zone_count: int, calendar: Calendar, model: Model) -> None:
        self._model = model
        self.history = StudyHistory(zone_count, calendar)

    @classmethod
    @abstractmethod
    def predict(cls, model: Graphs, inputs: StudyInputs) -> Floats:
        """The chance of occupancy, [row, step]."""

    def observe(self, bin_number: int, values: Floats) -> None:
        self.history.observe(bin_number, values[:, Signal.OCCUPIED])

    def forecast(self, steps: int) -> Floats:
        chance = self.predict(self._model, self.history.inputs(steps))
        chance[~self.history.ever_known] = np.nan
        return chance


class SingleGraphMethod(OccupancyStudyMethod):
    """A model whose graph gives either one step for each input row, or all steps at once."""

    GRAPH: str

    @staticmethod
    @abstractmethod
    def rows(inputs: StudyInputs) -> Floats:
        """The graph's input, [row, feature]."""

    @classmethod
    def predict(cls, model: Graphs, inputs: StudyInputs) -> Floats:
        count, steps = inputs.usual.shape
        chance = model.run(cls.GRAPH, cls.rows(inputs)).reshape(count, -1)
        return np.clip(chance[:, :steps], 0, 1)


class ScheduleMethod(SingleGraphMethod):
    """The zone's weekly schedule, as it stands."""

    GRAPH = "occupancy-schedule.onnx"
    FEATURES = ("usual",)

    @staticmethod
    def rows(inputs: StudyInputs) -> Floats:
        return inputs.usual.reshape(-1, 1)


class TreesMethod(SingleGraphMethod):
    """LightGBM's boosted trees, over the clock, the schedule and the last day."""

    GRAPH = "occupancy-lightgbm.onnx"
    FEATURES = (
        *("lead", "slot", "weekday", "usual", "day_before"),
        *("last_bin", "last_hour", "last_4_hours", "last_day", "bins_since_occupied"),
    )

    @staticmethod
    def rows(inputs: StudyInputs) -> Floats:
        recent, steps = inputs.recent, inputs.usual.shape[1]
        lengths = (1, BINS_PER_HOUR, 4 * BINS_PER_HOUR, RECENT_BINS)
        not_since = ~np.logical_or.accumulate(recent[:, ::-1] > 0, axis=1)
        columns = np.broadcast_arrays(
            *(np.arange(steps), inputs.slot, inputs.weekday, inputs.usual, recent[:, :steps]),
            *(recent[:, -length:].mean(axis=1, keepdims=True) for length in lengths),
            not_since.sum(axis=1, keepdims=True),
        )
        return np.stack(columns, axis=-1, dtype=np.float32).reshape(-1, len(columns))


class LinearMethod(SingleGraphMethod):
    """A linear map from the last day to the next."""

    GRAPH = "occupancy-linear.onnx"
    FEATURES = tuple(f"{ago}_bins_ago" for ago in range(RECENT_BINS, 0, -1))

    @staticmethod
    def rows(inputs: StudyInputs) -> Floats:
        return inputs.recent


class TransformerMethod(SingleGraphMethod):
    """A Transformer over the last day and the clock."""

    GRAPH = "occupancy-transformer.onnx"
    FEATURES = (
        *LinearMethod.FEATURES,
        "hour_sin",
        "hour_cos",
        *(f"weekday_{day}" for day in range(7)),
    )

    @staticmethod
    def rows(inputs: StudyInputs) -> Floats:
        hour = on_circle(inputs.slot[:, :1], BINS_PER_DAY)
        weekday = inputs.weekday[:, :1] == np.arange(7)
        return np.hstack([inputs.recent, *hour, weekday], dtype=np.float32)


class HybridMethod(OccupancyStudyMethod):
    """A weighted average of `MEMBERS`. One that was trained without PyTorch lacks the last."""

    GRAPH = "occupancy-hybrid.onnx"
    MEMBERS = (ScheduleMethod, TreesMethod, TransformerMethod)
    FEATURES = (*TreesMethod.FEATURES, *TransformerMethod.FEATURES)

    @classmethod
    def member_chances(cls, model: Graphs, inputs: StudyInputs) -> Floats:
        """[row, step, member]"""
        members = [member for member in cls.MEMBERS if member.GRAPH in model.graphs]
        return np.stack([member.predict(model, inputs) for member in members], axis=-1)

    @classmethod
    def predict(cls, model: Graphs, inputs: StudyInputs) -> Floats:
        chances = cls.member_chances(model, inputs)
        average = model.run(cls.GRAPH, chances.reshape(-1, chances.shape[-1]))
        return np.clip(average.reshape(inputs.usual.shape), 0, 1)
