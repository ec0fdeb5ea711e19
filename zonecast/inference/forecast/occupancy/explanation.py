"""What a forecast's evidence would be without each group of inputs, and that group in words."""

import calendar
from collections.abc import Iterator

import numpy as np

from zonecast.inference.calendar import DayFacts
from zonecast.inference.forecast.occupancy.features import GROUPS, Evidence, EvidenceBuilder
from zonecast.inference.forecast.occupancy.habits import Habits
from zonecast.inference.forecast.occupancy.odds import chance_of, logit, unpack
from zonecast.inference.forecast.occupancy.profiles import USUAL
from zonecast.inference.forecast.occupancy.recent import EXPECTED, HALF_LIVES_H, KNOWN, SEEN
from zonecast.inference.forecast.outcomes import OCCUPIED, UNKNOWN
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

_LAST_HOURS, _LAST_DAYS = HALF_LIVES_H.index(4), HALF_LIVES_H.index(72)


def ablations(
    habits: Habits, evidence: Evidence, zone: int, steps: range
) -> Iterator[tuple[str, Evidence]]:
    """`evidence` is that of the one zone, up to the last of `steps`."""
    yield _without_time_of_day(habits, evidence, zone, steps)
    for group, phrase in _recent_past(habits, zone):
        surprises = evidence.surprises * (group != "days")
        yield phrase, evidence._replace(zone=evidence.zone * ~GROUPS[group], surprises=surprises)
    days = [habits.day(0), habits.day(1)]
    covered = sorted({int(ahead) for ahead in evidence.tomorrow[steps]})
    if occasions := [phrase for ahead in covered if (phrase := _occasion(days[ahead]))]:
        ordinary = EvidenceBuilder(habits, [DayFacts(day.weekday) for day in days])
        yield " and ".join(occasions), ordinary.evidence(slice(zone, zone + 1), steps.stop)


def _without_time_of_day(
    habits: Habits, evidence: Evidence, zone: int, steps: range
) -> tuple[str, Evidence]:
    profiles = habits.profiles.of_zones(slice(zone, zone + 1))
    week = [profiles.expect(DayFacts(weekday)).curves[0] for weekday in range(7)]
    all_week = chance_of(unpack(np.hstack(week))).mean(axis=1, keepdims=True)
    then = chance_of(evidence.curves[0, USUAL, steps]).mean()
    usual = "hardly ever in use then" if then < 0.01 else f"usually in use {then:.0%} of that time"
    phrase = f"it is {usual}"
    flat = np.broadcast_to(logit(all_week), evidence.curves.shape)
    return phrase, evidence._replace(curves=flat, clock=0 * evidence.clock)


def _recent_past(habits: Habits, zone: int) -> Iterator[tuple[str, str]]:
    runs, today = habits.runs, habits.today
    if runs.latest[zone] != UNKNOWN:
        state = "in use" if runs.latest[zone] == OCCUPIED else "empty"
        yield "state", f"it has been {state} for {_duration(runs.lengths[zone, 0])}"
    if today.expected[zone] > 0:
        seen, usual = _duration(today.seen[zone]), _duration(today.expected[zone])
        yield "today", f"it has been used for {seen} today, where {usual} is usual by now"
    own = habits.trends.sums[zone, :, _LAST_DAYS]
    if own[KNOWN] >= 1:
        seen, usual = (f"{own[kind] / own[KNOWN]:.0%}" for kind in (SEEN, EXPECTED))
        yield "days", f"it was in use for {seen} of the last few days, where {usual} is usual"
    peers = habits.trends.sums_of_peers()[zone, :, _LAST_HOURS]
    if peers[KNOWN] >= 1:
        seen, usual = (f"{peers[kind] / peers[KNOWN]:.0%}" for kind in (SEEN, EXPECTED))
        yield "peers", f"other zones were in use {seen} of the last hours, where {usual} is usual"


def _occasion(day: DayFacts) -> str:
    name = calendar.day_name[day.weekday]
    if day.holiday:
        return f"{name} is a public holiday"
    if day.bridge:
        return f"{name} lies between two days off"
    return f"{name} is near Christmas or New Year" if day.year_end else ""


def _duration(bins: float) -> str:
    if bins < BINS_PER_HOUR:
        return f"{60 * bins / BINS_PER_HOUR:.0f} minutes"
    if bins < 2 * BINS_PER_DAY:
        hours = round(2 * float(bins) / BINS_PER_HOUR) / 2
        return "an hour" if hours == 1 else f"{hours:g} hours"
    return f"{bins / BINS_PER_DAY:.0f} days"
