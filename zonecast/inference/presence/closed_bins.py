"""Who was there in a closed bin, and whether the zone's sensors can still be believed."""

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, Ints, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.presence.co2 import Co2Veto
from zonecast.inference.presence.evidence import end_of_hold, is_turn, occupancy
from zonecast.inference.presence.programme import (
    PROGRAMME_MEMORY_DAYS,
    comfort_asked,
    is_programme_step,
)
from zonecast.inference.rules import KnownProgramme
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

CEASELESS_MOTION = BINS_PER_DAY
SHORTEST_SUSPECT_STAY = 36 * BINS_PER_HOUR
SUSPECT_STAY_FACTOR = 4
"""A stay is suspect at this many times the zone's longest, once a week of stays is known."""

LONGEST_ABSENCE = 42 * BINS_PER_DAY
BLIND_DAYS_OF_A_COVERED_SENSOR = 5
"""Until then the CO2 veto stands in for the sensor, so that nights and weekends are not lost."""
SIGNS_OF_A_COVERED_SENSOR = 6
_SIGN_DECAY = np.float32(0.5 ** (1 / (2 * BINS_PER_DAY)))

_WATCHED = (*SETPOINTS, Signal.DOOR_OPEN, Signal.WINDOW_OPEN)
_WATCHED_COLUMNS = np.array(_WATCHED)


class OtherSigns(ZoneState):
    """Traces that people leave on other sensors. They never show that a zone is empty."""

    previous: Floats = stored("previous", [signal.key for signal in _WATCHED])
    programmed_until: NDArray[np.uint16] = stored("programmed_until")
    """The last day on which a setpoint change in each slot passes for a programme's."""
    most_asked: Floats = stored("most_asked")
    """[zone, period, target]: the most comfort asked for in this memory period and the last."""
    period: Ints = stored("period")

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self.previous = unknown(zone_count, len(_WATCHED))
        self.programmed_until = np.zeros((zone_count, BINS_PER_DAY), np.uint16)
        self.most_asked = unknown(zone_count, 2, len(SETPOINTS))
        self.period = np.zeros(zone_count, np.int64)

    def programmes(self) -> list[KnownProgramme]:
        most_asked = np.fmax.reduce(self.most_asked, axis=1)
        return list(map(KnownProgramme, self.programmed_until.copy(), most_asked))

    def observe(self, bin_number: int, values: Floats) -> Flags:
        """Return where a dial, door or window was worked."""
        before, watched = self.previous, values.take(_WATCHED_COLUMNS, axis=1)
        self.previous = watched
        dials = slice(len(SETPOINTS))
        turned = is_turn(before[:, dials], watched[:, dials]).any(axis=1)
        _, _, door, window = (watched - before).T
        handled: Flags = np.fmax(door, window) > 0
        day, slot = self._calendar.day_and_slot(bin_number)
        if turned.any():
            until, most_asked = self.programmed_until[:, slot], np.fmax.reduce(self.most_asked, 1)
            handled |= turned & ~is_programme_step(until, day, watched[:, dials], most_asked)
            self.programmed_until[turned, slot] = day + PROGRAMME_MEMORY_DAYS
        self._note_comfort(day // PROGRAMME_MEMORY_DAYS, watched[:, dials])
        return handled

    def _note_comfort(self, period: int, setpoints: Floats) -> None:
        latest = self.most_asked[:, period % 2]
        latest[self.period != period] = np.nan
        self.period[:] = period
        np.fmax(latest, comfort_asked(setpoints), out=latest)


class PresenceWatch(ZoneState):
    """Owns each zone's occupancy in closed bins, and notices a sensor that is stuck or covered."""

    signs: OtherSigns = stored("signs")
    co2: Co2Veto = stored("co2")
    held_until: Ints = stored("held_until")
    known_bins: Ints = stored("known_bins")
    motion_run: Ints = stored("motion_run")
    stay: Ints = stored("stay")
    longest_stay: Ints = stored("longest_stay")
    absence: Ints = stored("absence")
    unseen_signs: Floats = stored("unseen_signs")
    """Recent signs of people since the sensor last saw anyone."""
    covered: Flags = stored("covered")
    stuck: Flags = stored("stuck")
    silent: Flags = stored("silent")
    handled: Flags = stored("handled")
    """Someone worked a dial, door or window in the last bin."""

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self.signs = OtherSigns(zone_count, calendar)
        self.co2 = Co2Veto(zone_count, calendar)
        self.held_until = np.zeros(zone_count, np.int64)
        self.known_bins = np.zeros(zone_count, np.int64)
        self.motion_run = np.zeros(zone_count, np.int64)
        self.stay = np.zeros(zone_count, np.int64)
        self.longest_stay = np.zeros(zone_count, np.int64)
        self.absence = np.zeros(zone_count, np.int64)
        self.unseen_signs = np.zeros(zone_count, np.float32)
        self.covered = np.zeros(zone_count, np.bool_)
        self.stuck = np.zeros(zone_count, np.bool_)
        self.silent = np.ones(zone_count, np.bool_)
        self.handled = np.zeros(zone_count, np.bool_)

    @property
    def needs_a_look(self) -> Flags:
        """Where the sensor is stuck, or has missed a day's people whom CO2 showed."""
        return self.stuck | (self.co2.blind_days > 0)

    def observe(self, bin_number: int, values: Floats, has_state: Flags) -> Floats:
        """Return each zone's occupancy in a closed bin, unknown where it cannot be believed."""
        motion = values[:, Signal.MOTION]
        moved = motion > 0
        self.held_until[moved] = end_of_hold(bin_number)
        occupied = occupancy(values, bin_number < self.held_until, has_state)
        present, empty = occupied > 0, occupied == 0
        self.silent = np.isnan(occupied)
        self.known_bins += ~self.silent
        self.handled = self.signs.observe(bin_number, values)
        self.motion_run = (self.motion_run + moved) * (motion != 0)
        self.stuck = (
            self._never_leaves(present, empty)
            | self._sees_nobody(present, empty, self.handled)
            | (self.motion_run > CEASELESS_MOTION)
        )
        occupied[self.stuck] = np.nan
        self.co2.observe(bin_number, values[:, Signal.CO2], occupied, has_state)
        # A motion sensor misses someone who sits still, so it loses to a hand on the dial.
        occupied[empty & self.handled & ~has_state] = np.nan
        return occupied

    def without_vetoed(self, occupied: Floats) -> Floats:
        """The last bin's occupancy, fit to learn from: unknown where CO2 contradicts "empty"."""
        return np.where(self.co2.vetoes & (occupied == 0), np.float32(np.nan), occupied)

    def _never_leaves(self, present: Flags, empty: Flags) -> Flags:
        limit = np.maximum(SUSPECT_STAY_FACTOR * self.longest_stay, SHORTEST_SUSPECT_STAY)
        # A suspect stay that ends raises the limit too, since a home may really have them.
        self.longest_stay = np.maximum(self.longest_stay, np.minimum(self.stay, limit) * empty)
        self.stay = (self.stay + present) * ~empty
        return (self.stay > limit) & (self.known_bins - self.stay >= 7 * BINS_PER_DAY)

    def _sees_nobody(self, present: Flags, empty: Flags, sign: Flags) -> Flags:
        unseen = ~present
        self.absence = (self.absence + empty) * unseen
        self.unseen_signs = (self.unseen_signs * _SIGN_DECAY + (sign & empty)) * unseen
        contradicted = (self.unseen_signs >= SIGNS_OF_A_COVERED_SENSOR) & (
            self.absence > BINS_PER_DAY
        )
        contradicted |= unseen & (self.co2.blind_days >= BLIND_DAYS_OF_A_COVERED_SENSOR)
        self.covered = (self.covered & unseen) | contradicted | (self.absence > LONGEST_ABSENCE)
        return self.covered
