"""A forecasting method that works on a second core, while the rest of a tick goes on."""

from contextlib import ExitStack
from operator import methodcaller

import numpy as np

from zonecast.bins import Floats
from zonecast.inference.forecast.forecaster import Forecaster
from zonecast.inference.forecast.interface import ForecastMethod
from zonecast.second_core import SecondCore, copied_to_second_core

FORECASTS_DURING_START = 300
"""Zones times ticks, which take about as long as a process needs to start."""


class Handover:
    """Moves a forecaster's setpoint method to a child process, which ends with `stack`."""

    def __init__(self, forecaster: Forecaster, stack: ExitStack) -> None:
        """The forecaster must be new: a method cannot be copied once it has run its model."""
        self._forecaster, self._zones = forecaster, np.arange(len(forecaster.seen))
        self._core = stack.enter_context(copied_to_second_core(forecaster.setpoints))
        self._ticks_left = FORECASTS_DURING_START // max(len(self._zones), 1)

    def count_tick(self) -> None:
        """Call it before each. In time, the child is sent all that has been learned."""
        if self._ticks_left == 0:
            self._core.tell(methodcaller("load", self._forecaster.setpoints.export(), self._zones))
            self._forecaster.setpoints = MethodAside(self._core)
        self._ticks_left -= 1


class MethodAside(ForecastMethod):
    """Stands in for the method that a child process holds. It can neither explain nor be saved."""

    def __init__(self, core: SecondCore) -> None:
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
