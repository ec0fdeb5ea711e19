"""What passes between the event loop and the tick thread. Neither changes it afterwards."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from zonecast.bins import ClosedBin, Flags, Floats
from zonecast.inference.periods import Period, PeriodKind
from zonecast.inference.publication import Advice, Forecast
from zonecast.inference.rules import Abstention, KnownProgramme, ZoneRules
from zonecast.inference.zone_state import chunks
from zonecast.numerals import UNKNOWN_PLACE, Numerals, Places, joined
from zonecast.signals import Signal
from zonecast.timebase import BIN_MS, BIN_S

Values = dict[str, float | bool | str]

HEAT, COOL = 0, 1
"""Positions on a setpoint forecast's target axis: from and to."""

VALUE, LOW, HIGH = 0, 1, 2
"""Positions on a setpoint forecast's estimate axis: the prediction and its 80% interval."""


@dataclass(frozen=True, slots=True)
class Tick:
    """A request for a forecast of the whole site."""

    issued_at: float
    closed: ClosedBin | None
    """The bin that has just closed, unless this only forecasts again."""
    rules: Sequence[ZoneRules]
    sensed: Flags
    """[zone, signal]: the zone has a point for the signal."""

    @property
    def issued_bin(self) -> int:
        return int(self.issued_at // BIN_S)


class ZonePlan(NamedTuple):
    """How far one zone may be set back. Pairs are [target], in °C and °C an hour."""

    depths: Sequence[float]
    """From the own setpoints to those to hold now, if nothing rules that out."""
    may_coast: bool
    """The room could be left to itself for another bin, even at the deepest setback."""
    due_step: int
    """When the room should be comfortable again."""
    lead: int
    """Bins by which this zone recovers early, so that not all start at once."""
    dry_range: Sequence[float]
    """Setbacks outside these would make the room damp. Unknown with no humidity."""
    has_sleeper: bool
    """Someone sleeps there, or may."""
    shortfall: Sequence[float]
    """How far the room is from each own setpoint now; negative on its comfortable side."""
    drift: Sequence[float]
    """How fast that grows while the room is left to itself."""
    recovery_rates: Sequence[float]
    trust: Sequence[float]
    """How far those are learned, from 0 to 1. The rest is a cautious guess."""


class ZoneResult(msgspec.Struct, frozen=True, gc=False):
    """What one tick found for one zone. Steps count from `issued_bin`."""

    issued_bin: int
    p_occupied: Floats
    setpoints: Floats
    """[target, estimate, step]"""
    rounded: Places
    """[series, step]: both of those, as `rounded_forecasts` gives them."""
    proposed: Flags
    """Steps in a forecast empty window, which stands unless the zone abstains."""
    abstention: Abstention
    """Never a silent sensor or a pause, which are judged moment by moment."""
    was_occupied: bool
    co2_ceiling: float
    """A CO2 reading above this, in ppm, vetoes "empty" until the next tick."""
    co2_vetoes: bool
    """The last bin's mean was too high for an empty room."""
    last_own: Sequence[float]
    """[target]: the last own setpoints that any closed bin held."""
    programme: KnownProgramme
    load_kw: Floats
    plan: ZonePlan
    flags: Values
    """Alarms, and where each forecast comes from."""
    scores: Values
    readings: Values
    empty_since: int
    """The local bin from which sensors have been sure that nobody is there."""

    def forecast(self) -> bytes:
        """As JSON, which is made when it is asked for: it is larger than the arrays."""
        series = _series(self.rounded[:1], _CHANCES) + _series(self.rounded[1:], _DEGREES)
        return msgspec.json.encode(Forecast(self.issued_bin * BIN_MS, BIN_S, *series))


@dataclass(frozen=True, slots=True)
class TickResult:
    """What one tick found for the whole site."""

    issued_at: float
    zones: list[ZoneResult]
    readings_bin: int
    scores: Values


@dataclass(frozen=True, slots=True)
class AdviceInForce:
    """A zone's advice with all that it was drawn from, so that it can be explained."""

    number: int
    rules: ZoneRules
    result: ZoneResult
    advice: Advice
    abstention: Abstention
    is_disturbed: bool
    """Someone has come, or turned the dial, since the forecast."""
    co2_vetoes: bool
    flags: Values
    set_back: Collection[Signal]
    """The setpoints for which a setback is recommended."""
    has_open_window: bool = False
    """Any such setback is for a window that was left open."""

    def released_bookings(self, local_bin: int) -> list[Period]:
        """Those under way that nobody attends. A late arrival brings them back."""
        if self.is_disturbed:
            return []
        booked = self.rules.timetable.at(PeriodKind.COMFORTABLE, local_bin)
        return [each for each in booked if each.is_released(local_bin, self.result.empty_since)]


_CHANCES, _DEGREES = Numerals(3, 1, repr, nan="null"), Numerals(2, 99, repr, nan="null")


_ROUNDED_AT_ONCE = 32


def rounded_forecasts(p_occupied: Floats, setpoints: Floats) -> Places:
    """[zone, series of `Forecast`, step], as the places of their numerals."""
    zone_count, steps = p_occupied.shape
    degrees = setpoints.reshape(zone_count, 6, steps)
    places = np.empty((zone_count, 7, steps), np.uint16)
    for zones in chunks(zone_count, _ROUNDED_AT_ONCE):
        places[zones, 0] = _CHANCES.places(p_occupied[zones].astype(np.float64))
        places[zones, 1:] = _DEGREES.places(degrees[zones].astype(np.float64))
    return places


def _series(rows: Places, numerals: Numerals) -> list[Any]:
    """Each row as JSON that is ready made, or None where it is unknown."""
    return [
        None if first == UNKNOWN_PLACE else msgspec.Raw(b"[%b]" % joined(row)[1:])
        for first, row in zip(rows[:, 0].tolist(), numerals.at(rows), strict=False)
    ]
