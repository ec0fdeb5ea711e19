"""zonecast's own setpoint method."""

import numpy as np

from zonecast.bins import Floats, Ints, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.contracts import Method
from zonecast.inference.setpoints import features, vote
from zonecast.inference.setpoints.horizon import Horizon, horizon_after
from zonecast.inference.setpoints.intervals import Intervals
from zonecast.inference.setpoints.memory import Memory, Past
from zonecast.inference.setpoints.precedents import line_up
from zonecast.models.bundle import Model
from zonecast.timebase import STEPS

SERIES_AT_ONCE = 16
"""Bounds the memory that a forecast takes, whatever the site's size."""


class SetpointMethod(Method):
    FEATURES = features.FEATURES

    def __init__(self, zone_count: int, calendar: Calendar, model: Model) -> None:
        self._zone_count, self._calendar, self._model = zone_count, calendar, model
        self.memory = Memory(zone_count, calendar)
        self.intervals = Intervals(zone_count)

    def observe(self, bin_number: int, values: Floats) -> None:
        self.memory.observe(bin_number, values)
        self.intervals.observe(bin_number, values)

    def forecast(self, steps: int) -> Floats:
        live = self.memory.live_series()
        if not len(live):
            return unknown(self._zone_count, 2, 3, steps)
        full = self._calendar.is_full_tick(self.memory.last_bin + 1)
        computed = np.arange(STEPS if full else steps)
        horizon = horizon_after(self._calendar, self.memory.last_bin)
        forecast = unknown(self._zone_count, 2, 3, len(computed))
        for start in range(0, len(live), SERIES_AT_ONCE):
            series = live[start : start + SERIES_AT_ONCE]
            past = self.memory.recall(series)
            shares = self.intervals.shares(series, computed)
            change = vote.quantiles(*self._votes(past, horizon, computed), shares)
            forecast[np.divmod(series, 2)] = past.sign[:, None, None] * (
                past.held[:, None, None] + change
            )
        if full:
            self.intervals.promise(forecast)
        return forecast[..., :steps]

    def _votes(self, past: Past, horizon: Horizon, steps: Ints) -> tuple[Floats, Floats]:
        precedents = line_up(past)
        series, days = features.describe(past, precedents, horizon)
        terms = vote.join_terms(
            self._model.run(vote.DAY_GRAPH, vote.day_inputs(series, days)),
            self._model.run(vote.SERIES_GRAPH, series),
        )
        ballot = vote.nominate(precedents, horizon, steps)
        return ballot.values, vote.weigh(ballot, terms)
