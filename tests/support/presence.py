"""Presence written as schedules, and drivers for the occupancy method."""

import numpy as np

from tests.support.forecasting import FIRST_BIN, UTC, at, base_bundle
from zonecast.bins import unknown
from zonecast.inference.forecast.occupancy import OccupancyMethod
from zonecast.signals import Signal


def workdays(days, start=9, end=17, calendar=UTC, first_bin=FIRST_BIN):
    """One zone, [bin, 1], occupied between two hours on weekdays that are not holidays."""
    span = calendar.span(first_bin, at(days))
    working = (span.weekday < 5) & ~span.holiday
    occupied = working & (span.slot >= at(0, start)) & (span.slot < at(0, end))
    return occupied.astype(np.float32)[:, None]


def method_for(presence, calendar=UTC, model=None):
    return OccupancyMethod(presence.shape[1], calendar, model or base_bundle().occupancy)


def show(method, presence, first_bin=FIRST_BIN, steps=None):
    """Observe [bin, zone]. With `steps`, return the forecast after each bin."""
    values, forecasts = unknown(presence.shape[1], len(Signal)), []
    for bin_number, occupied in enumerate(presence, first_bin):
        values[:, Signal.OCCUPIED] = occupied
        method.observe(bin_number, values)
        if steps:
            forecasts.append(method.forecast(steps))
    return np.array(forecasts)


def taught(presence, calendar=UTC, first_bin=FIRST_BIN, model=None):
    method = method_for(presence, calendar, model)
    show(method, presence, first_bin)
    return method
