"""A backtest's sums: each forecast against what happened, beside the baselines."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, History, unknown
from zonecast.inference.calendar import SATURDAY, Calendar
from zonecast.inference.forecast.outlook import Outlook
from zonecast.inference.forecast.scorecard import WARM_UP, Scorecard, tally_advice
from zonecast.inference.rules import Abstention
from zonecast.signals import SETPOINT_COLUMNS, Signal
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR, STEPS

Sums = NDArray[np.float64]

OCCUPANCY_SUMS = ("rows", "model", "schedule", "persistence")
"""Forecasts scored, then squared errors."""
SETPOINT_SUMS = ("rows", "model", "hold", "yesterday", "last_week", "squared", "inside", "width")
"""Forecasts scored, absolute errors, the model's squared error, and its intervals."""

CHANCE_BANDS = 10
WORKING_HOURS, TIMER_ON_HOURS = (8, 18), (7, 19)
_TABLE_ROUNDING_C = 0.005
_WEEK = 7 * BINS_PER_DAY


@dataclass(frozen=True, slots=True)
class _PendingForecast:
    """A full forecast that waits for its outcome, with the baselines as they stood."""

    outlook: Outlook
    schedule: Floats
    occupied: Floats
    held: Floats


@dataclass(frozen=True, slots=True)
class SetbackSums:
    """The occupancy and energy that one policy's setbacks met. Arrays start with the zone."""

    tally: Sums
    daytime_tally: Sums
    """Only weekdays' working hours."""
    kwh: Sums
    """Metered energy in bins that were set back and empty; NaN with no meter."""


class BacktestScores:
    """The sums that a backtest's figures come from, by zone.

    Arrays of bins are [zone, bin]. A zone's first week counts for nothing.
    """

    def __init__(self, history: History, calendar: Calendar, scored_from: int) -> None:
        self.zones, self.first_bin = history.zones, history.first_bin
        self._calendar, self._earliest = calendar, scored_from
        zones, self.bins = len(self.zones), history.end_bin - history.first_bin
        self.span = calendar.span(self.first_bin, self.bins)
        padded = self.bins + STEPS  # forecasts reach past the end
        self.occupied, self.power = unknown(zones, padded), unknown(zones, padded)
        self._setpoints = unknown(zones, 2, padded)
        self.in_window = np.zeros((zones, padded), np.bool_)
        self._in_window_day_ahead = np.zeros_like(self.in_window)
        self._scored_from = np.zeros((zones, 2), np.int64)
        self._waiting: deque[_PendingForecast] = deque()
        self.occupancy = np.zeros((zones, len(OCCUPANCY_SUMS), STEPS))
        self.setpoints = np.zeros((zones, 2, len(SETPOINT_SUMS), STEPS))
        self.reliability = np.zeros((zones, 3, CHANCE_BANDS))
        """By band of forecast chance: forecasts, their sum, and how many came true."""
        self.abstentions = np.zeros((zones, len(Abstention)), np.int64)
        """Ticks by reason, leaving out the history's gaps and each zone's first week."""
        self._heard_from = np.full(zones, padded)
        self.ticks_on_baseline = np.zeros((zones, 2), np.int64)
        self.setbacks: dict[str, SetbackSums] = {}
        """By policy, once finished."""

    def add(self, values: Floats, occupied: Floats, outlook: Outlook, scorecard: Scorecard) -> None:
        """Take a closed bin and the forecast issued at its end."""
        issued = outlook.issued_bin - self.first_bin
        self.occupied[:, issued - 1] = occupied
        self.power[:, issued - 1] = values[:, Signal.POWER]
        self._setpoints[..., issued - 1] = values[:, SETPOINT_COLUMNS]
        self._scored_from = np.maximum(scorecard.scored_from, self._earliest) - self.first_bin
        self.in_window[:, issued] = outlook.empty[:, 0]
        heard = ~np.isnan(values).all(axis=1)
        np.minimum(self._heard_from, issued - 1, out=self._heard_from, where=heard)
        # A presence sensor that comes later than the zone's other devices has its own first week.
        has_presence = self._scored_from[:, 0] < self.bins + WARM_UP
        first = np.where(has_presence, self._scored_from[:, 0], self._heard_from + WARM_UP)
        counted = heard & (issued > first)
        self.abstentions[counted, outlook.abstention[counted]] += 1
        self.ticks_on_baseline[counted] += outlook.on_baseline[counted]
        if not self._calendar.is_full_tick(outlook.issued_bin):
            return
        if self._calendar.day_and_slot(outlook.issued_bin)[1] == 0:
            self._in_window_day_ahead[:, issued : issued + STEPS] = outlook.empty
        schedule = scorecard.schedule.forecast(outlook.issued_bin, STEPS)
        self._waiting.append(
            _PendingForecast(outlook, schedule, occupied.copy(), scorecard.held.copy())
        )
        while self._waiting[0].outlook.issued_bin + STEPS <= outlook.issued_bin:
            self._score(self._waiting.popleft())

    def finish(self) -> None:
        while self._waiting:
            self._score(self._waiting.popleft())
        timer = (self.span.weekday >= SATURDAY) | ~self._within(TIMER_ON_HOURS)
        self.setbacks = {
            "rolling": self._sum_setbacks(self.in_window),
            "day_ahead": self._sum_setbacks(self._in_window_day_ahead),
            "timer": self._sum_setbacks(np.broadcast_to(timer, (len(self.zones), self.bins))),
        }

    def _within(self, hours: tuple[int, int]) -> Flags:
        hour = self.span.slot // BINS_PER_HOUR
        return (hour >= hours[0]) & (hour < hours[1])

    def _sum_setbacks(self, set_back: Flags) -> SetbackSums:
        daytime = (self.span.weekday < SATURDAY) & self._within(WORKING_HOURS)
        sums = []
        for zone in range(len(self.zones)):
            occupied, power = self.occupied[zone, : self.bins], self.power[zone, : self.bins]
            scored = np.arange(self.bins) >= self._scored_from[zone, 0]
            arrived = np.diff(occupied, prepend=np.nan) > 0
            advised = set_back[zone, : self.bins] & scored
            tally = tally_advice(occupied, arrived, advised)
            kwh = np.nansum(power[advised & (occupied == 0)], dtype=float) / BINS_PER_HOUR
            metered = not np.isnan(power).all()
            sums.append((scored @ tally, (scored & daytime) @ tally, kwh if metered else np.nan))
        return SetbackSums(*(np.array(column, float) for column in zip(*sums, strict=True)))

    def _score(self, pending: _PendingForecast) -> None:
        steps = np.arange(STEPS) + pending.outlook.issued_bin - self.first_bin
        scorable = steps >= self._scored_from[..., None]
        self._score_occupancy(pending, self.occupied[:, steps], scorable[:, 0])
        self._score_setpoints(pending, steps, scorable[:, 1:])

    def _score_occupancy(self, pending: _PendingForecast, truth: Floats, scorable: Flags) -> None:
        p = pending.outlook.p_occupied
        scored = scorable & ~np.isnan(p + truth)
        last_state = pending.occupied[:, None]
        persistence = np.where(np.isnan(last_state), pending.schedule, last_state)
        errors = [(forecast - truth) ** 2 for forecast in (p, pending.schedule, persistence)]
        self.occupancy += np.where(scored[:, None], np.stack([scored, *errors], axis=1), 0)
        band = np.minimum(p[scored] * CHANCE_BANDS, CHANCE_BANDS - 1).astype(int)
        cell, cells = np.nonzero(scored)[0] * CHANCE_BANDS + band, len(p) * CHANCE_BANDS
        for row, weights in enumerate((None, p[scored], truth[scored])):
            self.reliability[:, row] += np.bincount(cell, weights, cells).reshape(len(p), -1)

    def _score_setpoints(
        self, pending: _PendingForecast, steps: NDArray[Any], scorable: Flags
    ) -> None:
        truth, hold = self._setpoints[..., steps], pending.held[..., None]
        predicted, low, high = np.moveaxis(pending.outlook.setpoints, 2, 0)
        scored = scorable & ~np.isnan(predicted + truth + hold)
        if not scored.any():
            return
        forecasts = [predicted, hold]
        for period in (BINS_PER_DAY, _WEEK):
            earlier = self._setpoints[..., np.maximum(steps - period, 0)]
            forecasts.append(np.where(np.isnan(earlier), hold, earlier))
        errors = [np.abs(forecast - truth) for forecast in forecasts]
        inside = (truth >= low - _TABLE_ROUNDING_C) & (truth <= high + _TABLE_ROUNDING_C)
        sums = np.stack([scored, *errors, errors[0] ** 2, inside, high - low], axis=2)
        self.setpoints += np.where(scored[:, :, None], sums, 0)
