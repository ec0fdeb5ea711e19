"""What is declared of one zone's use, weighed against the signs of people there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zonecast.bins import Flags
from zonecast.inference.calendar import Calendar
from zonecast.inference.checkpoint import SavedZone
from zonecast.inference.declarations import Declarations
from zonecast.inference.periods import PeriodKind, PeriodSource
from zonecast.inference.presence.sensors import Disturbance, Sensed, doubt_about, sees_someone
from zonecast.inference.presence.sleep import bins_of_possible_sleep
from zonecast.inference.rules import Abstention
from zonecast.inference.ticks import Values, ZoneResult
from zonecast.inference.timetable import Timetable
from zonecast.timebase import BIN_S, BINS_PER_DAY, BINS_PER_HOUR, STEPS

AFTER_A_VISIT = BINS_PER_HOUR // 2
"""Whole bins for which sensors must see nobody before a vacancy resumes."""
UNSEEN_STAY = 2 * BINS_PER_HOUR
"""Whole bins for which a door or a dial overrides an empty time that it does not end."""
COMING_AND_GOING = BINS_PER_HOUR // 2
"""Bins around a comfortable period in which its own people are expected."""

ENDED_AT, ENDED_BY, ENDED_RANGE = "vacancy_ended_at", "vacancy_ended_by", "vacancy_ended_range"
_NOT_ENDED: Values = {ENDED_AT: 0, ENDED_BY: "", ENDED_RANGE: ""}


class DeclaredSteps(NamedTuple):
    """What is declared of each step of a forecast. None stands for no step."""

    vacant: Flags | None = None
    closed: Flags | None = None
    comfortable: Flags | None = None
    empty_after: int = 0
    """Bins for which the zone stays vacant or closed after the last step."""
    has_end: bool = False
    """It is then needed, and has not only been looked at no further."""
    follows_hours: bool = False
    is_comfortable: bool = False
    is_booked: bool = False
    """These two are of the present moment."""
    overridden_by: Disturbance | None = None
    """A sign of someone who may still be there, unseen."""

    @property
    def empty(self) -> Flags | None:
        if self.vacant is None or self.closed is None:
            return self.closed if self.vacant is None else self.vacant
        return self.vacant | self.closed


_NOTHING = DeclaredSteps()


class DeclaredUse:
    """Owns how signs of people suspend or end one zone's vacancies, and override its closed hours.

    Sensors can tell when a visit is over, so a vacancy resumes. With none, a sign ends it.
    """

    def __init__(self, zone: str, declarations: Declarations, calendar: Calendar) -> None:
        self._zone, self._declarations, self._calendar = zone, declarations, calendar
        self._vacancy_waits_until = self._stays_until = 0
        self._stay_shown_by = Disturbance.DOOR
        self._ended_ms, self._ended_by = 0, ""
        self._may_be_covered = self._follows_hours = False

    def take_sign(
        self, sign: Disturbance, sensors: Sequence[Sensed], is_seen: bool, now: float
    ) -> bool:
        """`is_seen` says that sensors account for it. Return whether it may change the advice."""
        timetable, open_bin = self._timetable, int(now // BIN_S)
        local_bin = self._calendar.local_bin(open_bin)
        if sensors:
            if not timetable.has_vacancies:
                return False
            was_waiting = open_bin < self._vacancy_waits_until
            if is_seen or (sign is Disturbance.DOOR and not self._may_be_covered):
                self._wait_after_visit(open_bin, sensors, is_seen)
            elif timetable.at(PeriodKind.VACANT, local_bin):
                # Sensors get a day to tell a person from a programme that is new to us.
                # A covered one would leave whoever lives there with half an hour a door.
                self._vacancy_waits_until = open_bin + BINS_PER_DAY
            return not was_waiting
        is_unexpected = timetable.has_vacancies and not self._expects_people(local_bin)
        if is_unexpected and self._declarations.end_vacancies(self._zone, local_bin):
            self._ended_ms, self._ended_by = int(now * 1000), sign.reason
        if sign is Disturbance.DIAL:
            if timetable.has_open_hours or self._stands(local_bin):
                self._begin_stay(sign, open_bin)
        elif timetable.has_open_hours and self._is_shut(open_bin):
            self._begin_stay(sign, open_bin)
        return timetable.has_vacancies or timetable.has_open_hours

    def take_unsure_turn(self, open_bin: int, undoes_setback: bool) -> None:
        """It may be a programme's, so it ends nothing. But it may be a cold person's, too."""
        if self._stands(self._calendar.local_bin(open_bin)):
            if undoes_setback:
                self._begin_stay(Disturbance.DIAL, open_bin)
        elif self._follows_hours and self._is_closed(open_bin):
            self._begin_stay(Disturbance.DIAL, open_bin)

    def end_stay(self) -> None:
        self._stays_until = 0

    def steps(
        self,
        result: ZoneResult,
        sensors: Sequence[Sensed],
        open_bin: int,
        now: float,
        *,
        may_be_empty: bool,
    ) -> DeclaredSteps:
        """Sensors that are in doubt suspend a vacancy. Only a zone with none follows its hours."""
        timetable = self._timetable
        if not (timetable.periods or timetable.bookings):
            return _NOTHING
        span, ended = (
            self._calendar.span(result.issued_bin, STEPS),
            self._declarations.ended(self._zone),
        )
        if timetable.has_vacancies and sensors:
            if sees_someone(sensors):
                self._wait_after_visit(open_bin, sensors, is_seen=True)
            elif result.was_occupied and open_bin >= self._vacancy_waits_until:
                self._wait_after_visit(result.issued_bin - 1, sensors, is_seen=True)
            may_be_empty &= not doubt_about(sensors, now)
            self._may_be_covered = result.abstention is Abstention.SENSOR_STUCK
        follows_hours = may_be_empty and timetable.has_open_hours and not sensors
        self._follows_hours = follows_hours
        local_bin = self._calendar.local_bin(open_bin)
        kept = timetable.kept_comfortable(local_bin, result.empty_since)
        vacant = timetable.vacant(span, ended)
        if open_bin < self._vacancy_waits_until:
            vacant = vacant & (np.arange(STEPS) >= self._vacancy_waits_until - result.issued_bin)
        steps = DeclaredSteps(
            vacant=_if_any(vacant) if may_be_empty else None,
            closed=_if_any(timetable.closed(span)) if follows_hours else None,
            comfortable=_if_any(timetable.comfortable(span, result.empty_since)),
            follows_hours=follows_hours,
            is_comfortable=bool(kept),
            is_booked=any(period.source is PeriodSource.CALENDAR for period in kept),
        )
        if (empty := steps.empty) is not None and empty[-1]:
            after = result.issued_bin + STEPS
            first = self._calendar.local_bin(after)
            end, has_end = timetable.empty_until(first, ended, follows_hours, self._calendar)
            empty_after = max(self._calendar.bin_at(end) - after, 0)
            steps = steps._replace(empty_after=empty_after, has_end=has_end)
        if open_bin < self._stays_until:
            steps = steps._replace(overridden_by=self._stay_shown_by)
        return steps

    def has_new_vacancy(self, before: Timetable, open_bin: int) -> bool:
        local_bin = self._calendar.local_bin(open_bin)
        standing = self._declarations.standing_vacancies(self._zone, local_bin)
        return not set(standing) <= set(before.at(PeriodKind.VACANT, local_bin))

    def trace(self, open_bin: int, published: Values) -> Values:
        """The keys that tell of an ended vacancy, for as long as it would have lasted."""
        if not (self._timetable.has_vacancies or self._ended_by or ENDED_BY in published):
            return {}
        local_bin = self._calendar.local_bin(open_bin)
        under_way = self._timetable.at(PeriodKind.VACANT, local_bin)
        if not under_way or self._stands(local_bin):
            return _NOT_ENDED
        longest = max(under_way, key=lambda period: period.end)
        # The zone ledger may know of an ending that the checkpoint has missed.
        is_known = self._calendar.local_bin(self._ended_ms // 1000 // BIN_S) >= longest.start
        return {
            ENDED_AT: self._ended_ms if is_known else 0,
            ENDED_BY: self._ended_by if is_known else "someone may have come",
            ENDED_RANGE: str(longest.time),
        }

    def save(self, saved: SavedZone) -> None:
        saved.ended_periods = self._declarations.ended(self._zone)
        saved.vacancy_waits_until = self._vacancy_waits_until
        saved.vacancy_ended = self._ended_ms, self._ended_by
        saved.stay = self._stays_until, self._stay_shown_by.value

    def load(self, saved: SavedZone, open_bin: int) -> None:
        """Waits are cut to their longest, since the clock may have gone back."""
        self._declarations.load_ended({self._zone: saved.ended_periods})
        self._vacancy_waits_until = min(saved.vacancy_waits_until, open_bin + BINS_PER_DAY)
        self._ended_ms, self._ended_by = saved.vacancy_ended
        self._stays_until = min(saved.stay[0], open_bin + 1 + UNSEEN_STAY)
        self._stay_shown_by = Disturbance(saved.stay[1])

    @property
    def _timetable(self) -> Timetable:
        return self._declarations.rules(self._zone).timetable

    def _stands(self, local_bin: int) -> bool:
        return bool(self._declarations.standing_vacancies(self._zone, local_bin))

    def _expects_people(self, local_bin: int) -> bool:
        around = local_bin - COMING_AND_GOING, local_bin + 1 + COMING_AND_GOING
        return bool(self._timetable.between(PeriodKind.COMFORTABLE, *around))

    def _begin_stay(self, sign: Disturbance, open_bin: int) -> None:
        self._stays_until, self._stay_shown_by = open_bin + 1 + UNSEEN_STAY, sign

    def _is_closed(self, open_bin: int) -> bool:
        return bool(self._timetable.closed(self._calendar.span(open_bin, 1))[0])

    def _is_shut(self, open_bin: int) -> bool:
        """Whoever opens the door within the hours, or as a booking ends, is expected."""
        local_bin = self._calendar.local_bin(open_bin)
        return self._is_closed(open_bin) and not self._expects_people(local_bin)

    def _wait_after_visit(self, last_bin: int, sensors: Sequence[Sensed], is_seen: bool) -> None:
        """Once a sensor has seen the person it can tell when they leave, unless they lie still."""
        wait = AFTER_A_VISIT
        is_only_motion = all(each.sensor.is_motion for each in sensors)
        if is_only_motion and not self._declarations.rules(self._zone).nobody_sleeps:
            wait = max(wait, bins_of_possible_sleep(self._calendar.day_and_slot(last_bin)[1]))
        until = last_bin + 1 + wait
        self._vacancy_waits_until = until if is_seen else max(until, self._vacancy_waits_until)


def _if_any(steps: Flags) -> Flags | None:
    return steps if steps.any() else None
