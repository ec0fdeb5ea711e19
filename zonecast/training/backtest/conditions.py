"""What a history says of the conditions that its rooms are simulated in, and what is assumed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from zonecast.bins import Floats, History, Ints, ratio, unknown
from zonecast.inference.calendar import Calendar
from zonecast.signals import SETPOINTS, Signal
from zonecast.simulation.room_fit import FittedRooms, fit_rooms
from zonecast.simulation.rooms import USUAL_SETPOINTS, steady_weather
from zonecast.simulation.timers import TIMETABLES, fairest_timetables, timetables
from zonecast.timebase import BINS_PER_DAY

ASSUMED_OUTDOOR_C, ASSUMED_SWING_C = 5, 3
MEASURED, FILLED_IN, FITTED, ASSUMED = "measured", "partly measured", "fitted", "assumed"
_NEARLY_ALL = 0.9


@dataclass(frozen=True, slots=True)
class Conditions:
    """The weather, setpoints, rooms and timers' hours of one backtest."""

    outdoor: Floats
    """[bin]: the site's, with no gap."""
    first_setpoints: Floats
    """[zone, target]. A zone that only ever shows one of them has no plant for the other."""
    rooms: FittedRooms
    timetable: Ints
    """[zone]: a position in `TIMETABLES`."""
    sources: dict[str, list[str]]
    """For each thing, and then each zone: whether it was measured, fitted or assumed."""

    @classmethod
    def of(cls, history: History, calendar: Calendar) -> Self:
        zones, span = len(history.zones), calendar.span(history.first_bin, _length(history))
        survey = _Survey(history, timetables(span).astype(np.float32))
        known = np.flatnonzero(~np.isnan(survey.outdoor))
        if len(known) < BINS_PER_DAY:
            outdoor = steady_weather(span.slot, ASSUMED_OUTDOOR_C, ASSUMED_SWING_C)
            weather = ASSUMED
        else:
            every_bin = np.arange(len(span.slot))
            outdoor = np.interp(every_bin, known, survey.outdoor[known]).astype(np.float32)
            weather = MEASURED if len(known) >= _NEARLY_ALL * survey.heard_bins else FILLED_IN
        has_setpoints = ~np.isnan(np.fmax.reduce(survey.first_setpoints, axis=1))
        rooms = fit_rooms(history, calendar, outdoor)
        fitted = (rooms.fabric_is_fitted, *rooms.plant_is_fitted.T)
        sources = {
            "occupancy": [MEASURED] * zones,
            "weather": [weather] * zones,
            "setpoints": np.where(has_setpoints, MEASURED, ASSUMED).tolist(),
            **{
                part: np.where(flags, FITTED, ASSUMED).tolist()
                for part, flags in zip(("rooms", "heating", "cooling"), fitted, strict=True)
            },
        }
        return cls(
            outdoor,
            np.where(has_setpoints[:, None], survey.first_setpoints, USUAL_SETPOINTS),
            rooms,
            fairest_timetables(np.nan_to_num(ratio(survey.covered, survey.occupied_bins[:, None]))),
            sources,
        )


class _Survey:
    """One pass over a history."""

    def __init__(self, history: History, comfortable: Floats) -> None:
        zones = len(history.zones)
        self.outdoor, self.heard_bins = unknown(_length(history)), 0
        self.first_setpoints = unknown(zones, len(SETPOINTS))
        self.covered = np.zeros((zones, len(TIMETABLES)), np.float32)
        self.occupied_bins = np.zeros(zones, np.float32)
        for block in history.blocks():
            bins = slice(block.first_bin - history.first_bin, block.end_bin - history.first_bin)
            self._take(block.values, bins, comfortable[bins])

    def _take(self, values: Floats, bins: slice, comfortable: Floats) -> None:
        outdoor, setpoints = values[..., Signal.OUTDOOR_TEMPERATURE], values[..., SETPOINTS]
        self.outdoor[bins] = ratio(np.nansum(outdoor, axis=1), (~np.isnan(outdoor)).sum(axis=1))
        self.heard_bins += int((~np.isnan(values).all(axis=(1, 2))).sum())
        first = np.take_along_axis(setpoints, np.isnan(setpoints).argmin(axis=0)[None], axis=0)[0]
        np.copyto(self.first_setpoints, first, where=np.isnan(self.first_setpoints))
        occupied = np.fmax(values[..., Signal.OCCUPIED], values[..., Signal.MOTION]) > 0
        self.covered += occupied.T @ comfortable
        self.occupied_bins += occupied.sum(axis=0)


def _length(history: History) -> int:
    return history.end_bin - history.first_bin
