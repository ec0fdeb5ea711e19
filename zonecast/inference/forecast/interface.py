"""What every forecasting method must do. Arrays have the zone as their first axis."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from zonecast.bins import Floats
from zonecast.inference.calendar import Calendar
from zonecast.inference.zone_state import ZoneState
from zonecast.models.bundle import Model


@dataclass(frozen=True, slots=True)
class Influence:
    """How far one group of inputs moved a forecast, found by running the model without it."""

    inputs: str
    """A phrase with the real numbers, such as "empty for the last 3 h"."""
    effect: float
    """In the forecast's own unit: probability or °C."""
    celsius: float | None = None
    """A temperature that fills the `{}` of `inputs`, in whichever unit the reader uses."""


class ForecastMethod(ZoneState, ABC):
    """One way to forecast one task, around a model from a bundle.

    `observe` gets closed bins in rising order; bins that it skips are unknown. `forecast` may
    follow, once, and is issued at the end of that bin. What a method learns may depend on all
    steps of the calendar's full ticks, for occupancy also on the first `NEAR_STEPS` of any
    forecast, and on nothing else. So the steps asked for never change a later forecast.
    """

    FEATURES: ClassVar[tuple[str, ...]]
    """The model's inputs, in order. A bundle that lists others is refused."""

    @abstractmethod
    def __init__(self, zone_count: int, calendar: Calendar, model: Model) -> None: ...

    @abstractmethod
    def observe(self, bin_number: int, values: Floats) -> None:
        """Take a closed bin, [zone, signal], whose `OCCUPIED` already includes held motion."""

    def begin_forecast(self, steps: int) -> None:
        """Hear that the next call will be this `forecast`, which may get under way meanwhile."""

    @abstractmethod
    def forecast(self, steps: int) -> Floats:
        """Forecast the next bins, with NaN for zones that lack the signal.

        Occupancy is a probability, [zone, step]. Setpoints are °C, [zone, target, estimate, step].
        """

    def explain(self, zone: int, steps: range) -> list[Influence]:
        """Say what moved the mean forecast over `steps`, largest first. Changes no state."""
        return []
