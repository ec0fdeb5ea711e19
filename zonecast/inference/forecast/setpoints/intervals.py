"""Keeps each series' intervals at 80% by moving the share of the vote that they leave out."""

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats, Ints
from zonecast.inference.calendar import FULL_FORECAST_EVERY
from zonecast.inference.forecast.outcomes import band_of_step, skipped_positions
from zonecast.inference.forecast.setpoints.history import to_units
from zonecast.inference.ticks import HIGH, LOW
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.signals import SETPOINT_COLUMNS
from zonecast.timebase import STEPS

MISS_RATE = 0.2
TAIL_LIMITS = (0.02, 0.4)
LEARNING_RATE = 0.002

_BANDS = (slice(0, 12), slice(12, 48), slice(48, STEPS))
_BAND_OF_STEP = band_of_step(_BANDS)
# Full forecasts come three hours apart, so three hours of each check every bin once per band.
_CHECKED_STEPS = np.array([0, 24, 66])[:, None] + np.arange(FULL_FORECAST_EVERY)


class IntervalCalibration(ZoneState):
    """How wide each series' intervals are, and those that still wait for their outcome."""

    tail: Floats = stored("tail")
    """[zone, target, band]: the share of the vote that is left out on each side."""
    pending: NDArray[np.int16] = stored("promised")
    """[zone, bin modulo 96, target, band, low or high] in hundredths; 0 if none."""
    last_bin: int = stored("last_bin")

    def __init__(self, zone_count: int) -> None:
        bands = len(_BANDS)
        self.tail = np.full((zone_count, 2, bands), MISS_RATE / 2, np.float32)
        self.pending = np.zeros((zone_count, STEPS, 2, bands, 2), np.int16)
        self.last_bin = 0

    def shares(self, series: Ints, steps: Ints) -> Floats:
        """The quantiles of the signed vote that give [series, estimate, step]."""
        zone, target = np.divmod(series, 2)
        tail = self.tail[zone, target]
        low = np.where(target[:, None], 1 - tail, tail)
        by_band = np.array([np.full(low.shape, 0.5, np.float32), low, 1 - low])
        return by_band.transpose(1, 0, 2).take(_BAND_OF_STEP[steps], axis=2)

    def record_forecast(self, forecast: Floats) -> None:
        """Keep part of a full forecast that was issued after the last bin, to check it later."""
        for band, steps in enumerate(_CHECKED_STEPS):
            bounds = to_units(forecast[..., steps][:, :, [LOW, HIGH]]).transpose(0, 3, 1, 2)
            self.pending[:, :, :, band][:, (self.last_bin + 1 + steps) % STEPS] = bounds

    def observe(self, bin_number: int, values: Floats) -> None:
        if bin_number > self.last_bin + 1:
            self.pending[:, skipped_positions(self.last_bin, bin_number, STEPS)] = 0
        self.last_bin = bin_number
        due = self.pending[:, bin_number % STEPS]
        low, high, actual = (
            due[..., 0],
            due[..., 1],
            to_units(values[:, SETPOINT_COLUMNS])[..., None],
        )
        missed = (actual < low) | (actual > high)
        self.tail += LEARNING_RATE * (MISS_RATE - missed) * ((high != 0) & (actual != 0))
        self.tail.clip(*TAIL_LIMITS, out=self.tail)
        due[:] = 0
