"""The empty-window study: five ways to forecast a day of occupancy from a zone's past."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats, Ints
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.baselines import WeeklySchedule
from zonecast.inference.forecast.interface import ForecastMethod
from zonecast.inference.forecast.studies.shared import Graphs, on_circle
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.models.bundle import Model
from zonecast.signals import Signal
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

RECENT_BINS = BINS_PER_DAY


class Issues(NamedTuple):
    """What was known when forecasts were issued. A row is one zone at one moment."""

    recent: Floats
    """[row, bin], oldest first: 1 for occupied, -1 for empty and 0 for unknown."""
    usual: Floats
    """[row, step]: the share of earlier bins with that weekday and slot that were occupied."""
    slot: Ints
    """[row, step]"""
    weekday: Ints
    """[row, step]"""


class Past(ZoneState):
    """Each zone's last day, and its schedule."""

    last_bin: int = stored("last_bin")
    recent: NDArray[np.int8] = stored("recent")
    schedule: WeeklySchedule = stored("schedule")

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self.last_bin = 0
        self.recent = np.zeros((zone_count, RECENT_BINS), np.int8)
        self.schedule = WeeklySchedule(zone_count, calendar)

    def observe(self, bin_number: int, occupied: Floats) -> None:
        passed = min(bin_number - self.last_bin, RECENT_BINS)
        self.recent[:, :-passed] = self.recent[:, passed:]
        self.recent[:, -passed:] = 0
        self.recent[:, -1] = (occupied > 0).astype(np.int8) - (occupied == 0)
        self.schedule.observe(bin_number, occupied)
        self.last_bin = bin_number

    def issue(self, steps: int, zones: Ints | slice = slice(None)) -> Issues:
        """What is known at the end of the last bin."""
        span = self._calendar.span(self.last_bin + 1, steps)
        usual = self.schedule.forecast(self.last_bin + 1, steps)[zones]
        slot, weekday = (np.broadcast_to(facts, usual.shape) for facts in (span.slot, span.weekday))
        return Issues(self.recent[zones].astype(np.float32), usual, slot, weekday)


class OccupancyStudyMethod(ForecastMethod):
    past: Past = stored("past")

    def __init__(self, zone_count: int, calendar: Calendar, model: Model) -> None:
        self._model = model
        self.past = Past(zone_count, calendar)

    @classmethod
    @abstractmethod
    def predict(cls, model: Graphs, issues: Issues) -> Floats:
        """The chance of occupancy, [row, step]."""

    def observe(self, bin_number: int, values: Floats) -> None:
        self.past.observe(bin_number, values[:, Signal.OCCUPIED])

    def forecast(self, steps: int) -> Floats:
        chance = self.predict(self._model, self.past.issue(steps))
        chance[~self.past.schedule.known.any(axis=(1, 2))] = np.nan
        return chance


class SingleGraph(OccupancyStudyMethod):
    """A model whose graph gives either one step for each input row, or all steps at once."""

    GRAPH: str

    @staticmethod
    @abstractmethod
    def rows(issues: Issues) -> Floats:
        """The graph's input, [row, feature]."""

    @classmethod
    def predict(cls, model: Graphs, issues: Issues) -> Floats:
        count, steps = issues.usual.shape
        chance = model.run(cls.GRAPH, cls.rows(issues)).reshape(count, -1)
        return np.clip(chance[:, :steps], 0, 1)


class Schedule(SingleGraph):
    GRAPH = "occupancy-schedule.onnx"
    FEATURES = ("usual",)

    @staticmethod
    def rows(issues: Issues) -> Floats:
        return issues.usual.reshape(-1, 1)


class Trees(SingleGraph):
    GRAPH = "occupancy-lightgbm.onnx"
    FEATURES = (
        *("lead", "slot", "weekday", "usual", "day_before"),
        *("last_bin", "last_hour", "last_4_hours", "last_day", "bins_since_occupied"),
    )

    @staticmethod
    def rows(issues: Issues) -> Floats:
        recent, steps = issues.recent, issues.usual.shape[1]
        lengths = (1, BINS_PER_HOUR, 4 * BINS_PER_HOUR, RECENT_BINS)
        not_since = ~np.logical_or.accumulate(recent[:, ::-1] > 0, axis=1)
        columns = np.broadcast_arrays(
            *(np.arange(steps), issues.slot, issues.weekday, issues.usual, recent[:, :steps]),
            *(recent[:, -length:].mean(axis=1, keepdims=True) for length in lengths),
            not_since.sum(axis=1, keepdims=True),
        )
        return np.stack(columns, axis=-1, dtype=np.float32).reshape(-1, len(columns))


class Linear(SingleGraph):
    GRAPH = "occupancy-linear.onnx"
    FEATURES = tuple(f"{ago}_bins_ago" for ago in range(RECENT_BINS, 0, -1))

    @staticmethod
    def rows(issues: Issues) -> Floats:
        return issues.recent


class Transformer(SingleGraph):
    GRAPH = "occupancy-transformer.onnx"
    FEATURES = (*Linear.FEATURES, "hour_sin", "hour_cos", *(f"weekday_{day}" for day in range(7)))

    @staticmethod
    def rows(issues: Issues) -> Floats:
        hour = on_circle(issues.slot[:, :1], BINS_PER_DAY)
        weekday = issues.weekday[:, :1] == np.arange(7)
        return np.hstack([issues.recent, *hour, weekday], dtype=np.float32)


class Hybrid(OccupancyStudyMethod):
    """A weighted average of `MEMBERS`. One that was trained without PyTorch lacks the last."""

    GRAPH = "occupancy-hybrid.onnx"
    MEMBERS = (Schedule, Trees, Transformer)
    FEATURES = (*Trees.FEATURES, *Transformer.FEATURES)

    @classmethod
    def member_chances(cls, model: Graphs, issues: Issues) -> Floats:
        """[row, step, member]"""
        members = [member for member in cls.MEMBERS if member.GRAPH in model.graphs]
        return np.stack([member.predict(model, issues) for member in members], axis=-1)

    @classmethod
    def predict(cls, model: Graphs, issues: Issues) -> Floats:
        chances = cls.member_chances(model, issues)
        average = model.run(cls.GRAPH, chances.reshape(-1, chances.shape[-1]))
        return np.clip(average.reshape(issues.usual.shape), 0, 1)
