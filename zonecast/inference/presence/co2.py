"""CO2 as a sign of people. It vetoes "empty", and never declares it.

With nobody breathing, a room's CO2 decays towards that of fresh air. So each zone has a ceiling,
the most that it could show if it were empty, and a closed bin or a live reading above it is a veto.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, Ints, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.presence.sleep import is_time_to_sleep
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

MARGINS_PPM = np.array([15, 25, 35, 50, 80, 140, 250], np.float32)
"""How far CO2 may rise in an empty room. Each zone learns which; the widest always means people."""
DEFAULT_MARGIN = 3
"""A position in `MARGINS_PPM`."""
RISE_BINS = BINS_PER_HOUR
NOISE_SHARE = 0.1
"""Stale air is unevenly mixed, so a rise must also be this share of the excess before it."""
DRIFT_PPM = 40
"""How much more than the margin CO2 may stand over its resting level."""
CREEP_PPM = 10
"""The most that outdoor air or a sensor drifts in a bin."""
READING_NOISE_PPM = 40
"""One reading must pass the ceiling by this much more than a bin's mean."""

RECENT_BINS = 6
"""Decay is judged from the first of these to the last, so hourly reports can show it."""
KEPT_WHEN_EMPTY = 0.92
"""The most of its excess that an empty room keeps over that time: 0.07 air changes an hour."""
LONGEST_GAP = 2 * BINS_PER_HOUR
"""Bins for which the last value stands in for a sensor that is not heard."""

BINS_PER_LOW = 3 * BINS_PER_HOUR
LOWS_IN_HALF_A_DAY, LOWS_IN_A_DAY = 5, 9
"""Each includes the one under way."""
FRESH_AT_FIRST_PPM, FRESH_AT_MOST_PPM = 700, 1000
"""What may pass for fresh air and a sensor's offset: on its first day, and ever."""

FALSE_VETO_WEIGHT = 3
"""A margin must veto this much more of the occupied time for any more of the empty time."""
LEAST_OCCUPIED_BINS = 6 * BINS_PER_HOUR
HALF_LIFE_DAYS = 14
BINS_TO_LINGER = 3
"""A veto lingers once it has contradicted the presence sensor for so many bins in a row."""
SHARES_SHOWN, LINGERING_BINS = (0.6, 0.65), (4 * BINS_PER_HOUR, 0)
"""The less of a zone's occupied time CO2 shows, the less a lull means that people have left."""
BINS_OF_A_BLIND_DAY = 3 * BINS_PER_HOUR

VETO_STEPS = BINS_PER_HOUR
"""No window begins this soon after a veto."""

_EMPTY, _OCCUPIED = 0, 1
_WIDEST, _ALL_BINS = len(MARGINS_PPM) - 1, len(MARGINS_PPM)


class RoomAir(ZoneState):
    """Each zone's recent CO2 and its lows, from which follow the ceilings of an empty room."""

    recent: Floats = stored("recent")
    """[zone, bin], newest last."""
    lows: Floats = stored("lows")
    """[zone, period], newest last. Only bins with a value count, so an outage forgets none."""
    settled: Floats = stored("settled")
    """The level at which the room rests, which follows drift but not people."""
    known_bins: Ints = stored("known_bins")
    last_heard: Ints = stored("last_heard")

    def __init__(self, zone_count: int) -> None:
        self.recent = unknown(zone_count, RECENT_BINS)
        self.lows = unknown(zone_count, LOWS_IN_A_DAY)
        self.settled = unknown(zone_count)
        self.known_bins = np.zeros(zone_count, np.int64)
        self.last_heard = np.zeros(zone_count, np.int64)

    @property
    def latest(self) -> Floats:
        return self.recent[:, -1]

    def observe(self, bin_number: int, co2: Floats) -> None:
        known = ~np.isnan(co2)
        self.recent[bin_number - self.last_heard > LONGEST_GAP] = np.nan
        if not known.any():
            return
        self.recent[known] = np.column_stack([self.recent[known, 1:], co2[known]])
        self.last_heard[known] = bin_number
        self.known_bins += known
        begins = known & (self.known_bins % BINS_PER_LOW == 0)
        self.lows[begins, :-1] = self.lows[begins, 1:]
        self.lows[begins, -1] = np.nan
        # A low must have lasted, or one false reading would make fresh air look stale for a day.
        lasted = np.fmax.reduce(self.recent, axis=1)
        self.lows[:, -1] = np.fmin(self.lows[:, -1], lasted)
        creep = np.float32(CREEP_PPM) * (co2 < self.settled + DRIFT_PPM)
        # A small step that outlasts a night's sleep is the weather, or the sensor's calibration.
        outlasted = _lowest(self.lows[:, -LOWS_IN_HALF_A_DAY:])[:, 0]
        self.settled = np.fmax(np.fmin(self.settled + creep, lasted), outlasted)

    def ceilings(self) -> Floats:
        """[zone, margin]: CO2 above this is rising, or is high and not decaying."""
        is_new = self.known_bins < BINS_PER_DAY
        at_most = np.where(is_new, FRESH_AT_FIRST_PPM, FRESH_AT_MOST_PPM).astype(np.float32)
        fresh = np.fmin(_lowest(self.lows), at_most[:, None])
        settled = self.settled[:, None]
        high = np.fmin(settled + MARGINS_PPM, fresh + MARGINS_PPM[_WIDEST]) + DRIFT_PPM
        decayed = fresh + KEPT_WHEN_EMPTY * (self.recent[:, :1] - fresh)
        low = _lowest(self.recent[:, -RISE_BINS:])
        risen = low + MARGINS_PPM + NOISE_SHARE * (low - fresh)
        return np.asarray(np.fmin(risen, np.fmax(high, decayed)), np.float32)


class Co2Veto(ZoneState):
    """Owns each zone's CO2 ceiling, whose margin it learns from the zone's presence sensor."""

    air: RoomAir = stored("air")
    vetoes: Flags = stored("vetoes")
    """The last bin was above the ceiling, or an earlier veto lingers."""
    missed_run: Ints = stored("missed_run")
    """Bins in a row above the ceiling, in which the presence sensor saw nobody."""
    lingers_until: Ints = stored("lingers_until")
    today: Floats = stored("today")
    """[zone, empty or occupied, count]: the bins that each margin would veto, then all bins."""
    record: Floats = stored("record")
    """The same, for the earlier days on which the presence sensor saw someone."""
    last_seen: Ints = stored("last_seen")
    blind_days: Ints = stored("blind_days")
    """Days on which CO2 clearly showed people, since the presence sensor last saw anyone."""
    day: int = stored("day")

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self._calendar = calendar
        self.air = RoomAir(zone_count)
        self.vetoes = np.zeros(zone_count, np.bool_)
        self.missed_run = np.zeros(zone_count, np.int64)
        self.lingers_until = np.zeros(zone_count, np.int64)
        self.today = np.zeros((zone_count, 2, len(MARGINS_PPM) + 1), np.float32)
        self.record = np.zeros_like(self.today)
        self.last_seen = np.zeros(zone_count, np.int64)
        self.blind_days = np.zeros(zone_count, np.int64)
        self.day = 0

    def reading_ceilings(self) -> Floats:
        """[zone]: one reading above this is a veto, also in a zone that has never had CO2."""
        return self._own(self.air.ceilings() + READING_NOISE_PPM)

    def observe(self, bin_number: int, co2: Floats, occupied: Floats, has_state: Flags) -> None:
        """`occupied` is the presence sensor's word, before any veto."""
        day, slot = self._calendar.day_and_slot(bin_number)
        if day != self.day:
            self.day = day
            self._close_day()
        present = occupied > 0
        self.last_seen[present], self.blind_days[present] = bin_number, 0
        self.lingers_until[present] = 0
        self.air.observe(bin_number, co2)
        if np.isnan(self.air.latest).all():
            self.missed_run[:], self.vetoes = 0, bin_number <= self.lingers_until
            return
        over = self.air.latest[:, None] > self.air.ceilings()
        self._judge(bin_number, self._own(over), occupied == 0)
        may_be_asleep = is_time_to_sleep(slot) & ~has_state
        has_just_left = bin_number - self.last_seen <= RECENT_BINS
        empty = (occupied == 0) & ~(may_be_asleep | has_just_left)
        counts = np.column_stack([over, np.ones_like(empty)]) & ~np.isnan(co2)[:, None]
        self.today[empty, _EMPTY] += counts[empty]
        self.today[present, _OCCUPIED] += counts[present]

    def _judge(self, bin_number: int, is_over: Flags, seems_empty: Flags) -> None:
        self.missed_run = (self.missed_run + 1) * (is_over & seems_empty)
        if (missed := self.missed_run >= BINS_TO_LINGER).any():
            self.lingers_until[missed] = bin_number + self._lingering_bins()[missed]
        self.vetoes = is_over | (bin_number <= self.lingers_until)

    def _lingering_bins(self) -> Ints:
        shown = self._own(self._shares()[:, _OCCUPIED])
        follows_people = self._has_learned() & (self._margins() != _WIDEST)
        bins = np.interp(shown, SHARES_SHOWN, LINGERING_BINS).round()
        return np.where(follows_people, bins, 0).astype(np.int64)

    def _own(self, by_margin: NDArray[Any]) -> NDArray[Any]:
        return by_margin[np.arange(len(by_margin)), self._margins()]

    def _close_day(self) -> None:
        # A sensor that saw nobody all day may have been blind, so that day teaches nothing.
        worked = self.today[:, _OCCUPIED, _ALL_BINS] > 0
        self.record[worked] *= 0.5 ** (1 / HALF_LIFE_DAYS)
        self.record[worked] += self.today[worked]
        self.blind_days += ~worked & (self.today[:, _EMPTY, _WIDEST] >= BINS_OF_A_BLIND_DAY)
        self.today[:] = 0

    def _margins(self) -> Ints:
        """The margin that best tells occupied from empty: the widest, where CO2 tells nothing."""
        shares = self._shares()
        worth = shares[:, _OCCUPIED] - FALSE_VETO_WEIGHT * shares[:, _EMPTY]
        return np.where(self._has_learned(), worth.argmax(axis=1), DEFAULT_MARGIN)

    def _shares(self) -> Floats:
        """[zone, empty or occupied, margin]: the share of bins that were above the ceiling."""
        bins = np.maximum(self.record[..., _ALL_BINS:], 1)
        return (self.record[..., :_ALL_BINS] / bins).astype(np.float32)

    def _has_learned(self) -> Flags:
        return self.record[:, _OCCUPIED, _ALL_BINS] >= LEAST_OCCUPIED_BINS


def _lowest(ppm: Floats) -> Floats:
    return np.asarray(np.fmin.reduce(ppm, axis=1, keepdims=True))
