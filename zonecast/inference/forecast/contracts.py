"""What the parts of the core give one another. Arrays have the zone as their first axis."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from zonecast.bins import Flags, Floats, Ints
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


class Method(ZoneState, ABC):
    """One way to forecast one task, around a model from a bundle.

    `observe` gets closed bins in rising order; bins that it skips are unknown. `forecast` may
    follow, once, and is issued at the end of that bin. What a method learns may depend on the
    first `NEAR_STEPS` of any forecast and on all steps of the calendar's full ticks, and on
    nothing else, so the number of steps asked for never changes a later forecast.
    """

    FEATURES: ClassVar[tuple[str, ...]]
    """The model's inputs, in order. A bundle that lists others is refused."""

    @abstractmethod
    def __init__(self, zone_count: int, calendar: Calendar, model: Model) -> None: ...

    @abstractmethod
    def observe(self, bin_number: int, values: Floats) -> None:
        """Take a closed bin, [zone, signal], whose `OCCUPIED` already includes held motion."""

    @abstractmethod
    def forecast(self, steps: int) -> Floats:
        """Forecast the next bins, with NaN for zones that lack the signal.

        Occupancy is a probability, [zone, step]. Setpoints are °C, [zone, target, estimate, step].
        """

    def explain(self, zone: int, steps: range) -> list[Influence]:
        """Say what moved the mean forecast over `steps`, largest first. Changes no state."""
        return []


@dataclass(frozen=True, slots=True)
class Outlook:
    """A tick's forecast for the whole site. Step 0 is the bin that starts at the issue."""

    issued_bin: int
    p_occupied: Floats
    """[zone, step]"""
    setpoints: Floats
    """[zone, target, estimate, step], with from ≤ to."""
    empty: Flags
    """[zone, step]: inside a forecast empty window, as issued."""
    proposed: Flags
    """[zone, step]: what `empty` would be if no zone abstained."""
    abstention: Ints
    """[zone]: an `Abstention`. `empty` is all false where it is not `NONE`."""
    threshold: Floats
    """[zone]: the chance of occupancy under which the coming hour counts as empty."""
    load_kw: Floats
    """[zone, step]: the metered load that is usual at that time when the zone is empty."""
    on_baseline: Flags
    """[zone, task]: occupancy, then setpoints, come from the baseline since it scored better."""
