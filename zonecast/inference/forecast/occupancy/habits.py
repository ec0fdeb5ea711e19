"""All that is remembered of the zones' presence."""

from collections.abc import Sequence

import numpy as np

from zonecast.bins import Flags, Floats, unknown
from zonecast.inference.calendar import Calendar, DayFacts, day_facts
from zonecast.inference.forecast.occupancy.odds import chance_of, unpack
from zonecast.inference.forecast.occupancy.profiles import CHANGES, USUAL, ExpectedDay, Profiles
from zonecast.inference.forecast.occupancy.recent import (
    DaySoFar,
    OccupancyTrends,
    StateRuns,
)
from zonecast.inference.forecast.outcomes import EMPTY, OCCUPIED, UNKNOWN, outcome_of
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import BINS_PER_DAY


class Habits(ZoneState):
    """Each zone's profiles and recent presence, from which the network's inputs are made.

    The daemon has one site. Training puts many side by side, in one calendar.
    """

    next_bin: int = stored("next_bin")
    profiles: Profiles = stored("profiles")
    runs: StateRuns = stored("runs")
    today: DaySoFar = stored("today")
    trends: OccupancyTrends = stored("trends")

    def __init__(self, site_sizes: Sequence[int], calendar: Calendar) -> None:
        zone_count = sum(site_sizes)
        self._calendar = calendar
        self.next_bin = 0
        self.profiles = Profiles(zone_count)
        self.runs = StateRuns(zone_count)
        self.today = DaySoFar(zone_count)
        self.trends = OccupancyTrends(site_sizes)
        self._facts: dict[int, DayFacts] = {}
        self._expected_days: dict[DayFacts, ExpectedDay] = {}

    @property
    def calendar(self) -> Calendar:
        return self._calendar

    @property
    def ever_known(self) -> Flags:
        return np.not_equal(self.runs.last_known, UNKNOWN)

    def observe(self, bin_number: int, occupied: Floats) -> None:
        # After two unknown days, the rest of a gap only lets the trends fade.
        for skipped in range(self.next_bin or bin_number, bin_number)[: 2 * BINS_PER_DAY]:
            self.observe(skipped, unknown(len(occupied)))
        if bin_number > self.next_bin:
            self.trends.fade(bin_number - self.next_bin)
            self._move_to(bin_number)
        slot = self._calendar.day_and_slot(bin_number)[1]
        chances = chance_of(unpack(self.expect(self.day(0)).curves[:, :, slot])).T
        outcome = outcome_of(occupied)
        known, seen, was_empty = outcome != UNKNOWN, outcome == OCCUPIED, self.runs.latest == EMPTY
        expected = chances[USUAL] * known
        first_arrival, comeback, departure = chances[CHANGES]
        arrival = np.where(self.today.used, comeback, first_arrival)
        self.runs.observe(outcome, seen - expected, np.where(was_empty, arrival, departure))
        self.trends.observe(bin_number, seen, expected, known, seen & was_empty)
        self.today.observe(slot, outcome, expected)
        self._move_to(bin_number + 1)

    def day(self, days_ahead: int) -> DayFacts:
        """The facts of the coming bin's day, or of a later one."""
        day = self._calendar.day_and_slot(self.next_bin)[0] + days_ahead
        if day not in self._facts:
            self._facts[day] = day_facts(self._calendar, day)
        return self._facts[day]

    def expect(self, day: DayFacts) -> ExpectedDay:
        if day not in self._expected_days:
            self._expected_days[day] = self.profiles.expect(day)
        return self._expected_days[day]

    def features(self) -> dict[str, dict[str, Floats]]:
        """What holds for a zone at every step, [zone], by group and name."""
        missed = np.log1p(np.minimum(self.today.missed_days, 30))
        of_hours, of_days = self.trends.features()
        return {
            "state": self.runs.features() | of_hours,
            "today": self.today.features(),
            "days": of_days | {"missed_days": missed},
            "peers": self.trends.peer_features(),
            "character": self.today.past_features(),
        }

    def _move_to(self, bin_number: int) -> None:
        today, then = (self._calendar.day_and_slot(at)[0] for at in (self.next_bin, bin_number))
        if then != today:
            day = self.day(0)
            expected_day = self.expect(day)
            self._expected_days.clear()
            self._facts.clear()
            self.profiles.add_day(day, self.today.outcomes, self.today.before)
            decay = self.today.close_day(expected_day, day.year_end)
            self.trends.close_day(decay)
            self.runs.close_day(decay)
        self.next_bin = bin_number
