"""A forecasting method that works on a second core, while the rest of a tick goes on."""

from operator import methodcaller

import numpy as np

from zonecast.bins import Floats
from zonecast.inference.forecast.interface import ForecastMethod
from zonecast.inference.zone_state import Arrays
from zonecast.second_core import SecondCore


class MethodAside(ForecastMethod):
    """Stands in for the method that a child process holds. It can neither explain nor be saved."""

    def __init__(self, core: SecondCore, learned: Arrays, zone_count: int) -> None:
        core.tell(methodcaller("load", learned, np.arange(zone_count)))
        self._core = core
        self._has_begun = False

    def observe(self, bin_number: int, values: Floats) -> None:
        self._core.tell(methodcaller("observe", bin_number, values))

    def begin_forecast(self, steps: int) -> None:
        self._core.ask(methodcaller("forecast", steps))
        self._has_begun = True

    def forecast(self, steps: int) -> Floats:
        if not self._has_begun:
            self.begin_forecast(steps)
        self._has_begun = False
        forecast: Floats = self._core.answer()
        return forecast
