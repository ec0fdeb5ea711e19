"""What the thermal model keeps while a room's thermometer is not heard."""

import numpy as np

from zonecast.bins import ClosedBin, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.thermal.model import ThermalModel
from zonecast.signals import Signal


def test_walls_are_still_cold_after_a_bin_with_no_temperature():
    model = ThermalModel(1, Calendar("UTC"))
    for number, degrees in enumerate([15, 15, np.nan, 21], 2_000_000):
        values = unknown(1, len(Signal))
        values[:, Signal.TEMPERATURE] = degrees
        model.observe(ClosedBin.unadvised(number, values), unknown(1))
    assert 15 < model.fabric[0] < 16
