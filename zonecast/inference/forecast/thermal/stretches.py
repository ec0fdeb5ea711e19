"""Stretches of time that a room can be learned from: its plant ran flat out, or not at all.

While a thermostat holds a room at its setpoint, nothing says how hard the plant works. A stretch
runs from one new reading to another, so that coarse and rare readings teach as much as fine ones.
"""

from typing import NamedTuple

import numpy as np

from zonecast.bins import Flags, Floats, Ints, unknown
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT
from zonecast.inference.forecast.thermal.physics import BIN_HOURS, Term
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_HOUR

FLAT_OUT_C, IDLE_C = 0.5, -0.3
"""Plant runs flat out in a room this far short of the setpoint, and is idle this far past it."""
REACHED_C = 0.15
SHORTEST, LONGEST = 2, 3 * BINS_PER_HOUR


class EndedStretches(NamedTuple):
    """The stretches that a bin has ended. All but `zones` have a row for each."""

    zones: Flags
    terms: Floats
    """[term], summed over the hours."""
    change: Floats
    hours: Floats
    flat_out: Flags
    """[direction]"""
    was_cut_short: Flags
    """The room met a setpoint, so it might have gone further."""


class Stretches(ZoneState):
    """The stretch that is under way in each zone."""

    start_room: Floats = stored("start_room")
    """Unknown where none is."""
    last_room: Floats = stored("last_room")
    setpoints: Floats = stored("setpoints")
    flat_out: Flags = stored("flat_out")
    terms: Floats = stored("terms", [term.name.lower() for term in Term])
    bins: Ints = stored("bins")

    def __init__(self, zone_count: int) -> None:
        self.start_room, self.last_room = unknown(2, zone_count)
        self.setpoints = unknown(zone_count, 2)
        self.flat_out = np.zeros((zone_count, 2), np.bool_)
        self.terms = np.zeros((zone_count, len(Term)), np.float32)
        self.bins = np.zeros(zone_count, np.int64)

    def abandon(self) -> None:
        self.start_room[:] = np.nan

    def advance(self, room: Floats, setpoints: Floats, is_usable: Flags) -> EndedStretches:
        """Take a bin's temperature, and its setpoints in force, which are unknown if idle."""
        short_by = (setpoints - room[:, None]) * TOWARDS_COMFORT
        flat_out = short_by > FLAT_OUT_C
        is_clear = is_usable & (flat_out | ~(short_by >= IDLE_C)).all(axis=1)
        goes_on = is_clear & (flat_out == self.flat_out).all(axis=1)
        has_news = (room != self.last_room) & (self.bins >= SHORTEST)
        is_open = ~np.isnan(self.start_room + room)
        zones = is_open & (has_news | ~goes_on | (self.bins >= LONGEST))

        left = (self.setpoints - room[:, None]) * TOWARDS_COMFORT
        has_met = np.where(self.flat_out, left <= REACHED_C, left > -REACHED_C)
        ended = EndedStretches(
            zones,
            self.terms[zones] * BIN_HOURS,
            (room - self.start_room)[zones],
            self.bins[zones] * np.float32(BIN_HOURS),
            self.flat_out[zones],
            np.asarray(has_met[zones].any(axis=1)),
        )
        anew = zones | ~is_open
        np.copyto(self.start_room, np.where(is_clear, room, np.nan), where=anew)
        self.terms[anew], self.bins[anew] = 0, 0
        self.last_room, self.setpoints, self.flat_out = room.copy(), setpoints, flat_out
        return ended

    def add(self, terms: Floats) -> None:
        """Add the terms, [zone, term], of the bin that `advance` was last given."""
        self.terms += terms
        self.bins += 1
