"""The from/to forecast: a learned vote among what each thermostat did on earlier days."""

import numpy as np

from zonecast.bins import Floats, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.interface import ForecastMethod, Influence
from zonecast.inference.forecast.setpoints.explanation import influences
from zonecast.inference.forecast.setpoints.features import FEATURES
from zonecast.inference.forecast.setpoints.history import SetpointHistory
from zonecast.inference.forecast.setpoints.horizon import horizon_after
from zonecast.inference.forecast.setpoints.intervals import IntervalCalibration
from zonecast.inference.forecast.setpoints.vote import elect
from zonecast.inference.zone_state import chunks, stored
from zonecast.models.bundle import Model
from zonecast.timebase import STEPS

SERIES_AT_ONCE = 32
"""Bounds the memory that a forecast takes, whatever the site's size."""


class SetpointMethod(ForecastMethod):
    """zonecast's own setpoint method: a weighted vote, with calibrated intervals."""

    FEATURES = FEATURES

    history: SetpointHistory = stored("memory")
    intervals: IntervalCalibration = stored("intervals")

    def __init__(self, zone_count: int, calendar: Calendar, model: Model) -> None:
        self._zone_count, self._calendar, self._model = zone_count, calendar, model
        self.history = SetpointHistory(zone_count, calendar)
        self.intervals = IntervalCalibration(zone_count)

    def observe(self, bin_number: int, values: Floats) -> None:
        self.history.observe(bin_number, values)
        self.intervals.observe(bin_number, values)

    def forecast(self, steps: int) -> Floats:
        live = self.history.live_series()
        if not len(live):
            return unknown(self._zone_count, 2, 3, steps)
        full = self._calendar.is_full_tick(self.history.last_bin + 1)
        computed = np.arange(STEPS if full else steps)
        horizon = horizon_after(self._calendar, self.history.last_bin)
        forecast = unknown(self._zone_count, 2, 3, len(computed))
        for part in chunks(len(live), SERIES_AT_ONCE):
            series = live[part]
            snapshot = self.history.snapshot(series)
            shares = self.intervals.shares(series, computed)
            changes = elect(self._model, snapshot, horizon, computed, shares)
            forecast[np.divmod(series, 2)] = snapshot.setpoints(changes)
        if full:
            self.intervals.record_forecast(forecast)
        return forecast[..., :steps]

    def explain(self, zone: int, steps: range) -> list[Influence]:
        horizon = horizon_after(self._calendar, self.history.last_bin)
        live = self.history.live_series()
        found = [
            influence
            for series in live[live // 2 == zone, None]
            for influence in influences(self._model, self.history.snapshot(series), horizon, steps)
        ]
        return sorted(found, key=lambda influence: -abs(influence.effect))
