"""Simulated thermostats: programmes, edits, overrides, holds and trips, and how logs show them.

A zone's wishes are drawn as an *offset*, [bin, target]: how many °C each setpoint stands back from
the zone's comfortable one, which is down for heating and up for cooling.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from zonecast.bins import Flags, Floats, Ints, Table
from zonecast.inference.calendar import SATURDAY, SUNDAY, Span
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

HOME, ASLEEP, AWAY = 0, 1, 2
MIN_DEADBAND = 1.0

HOME_ROUTINES = {
    "none": 0.25,
    "night": 0.2,
    "night and work": 0.35,
    "any periods": 0.12,
    "follows presence": 0.08,
}
WORK_ROUTINES = {"none": 0.2, "opening hours": 0.6, "follows presence": 0.2}
"""The share of zones with each kind of programme."""

_MAY_BE_MISSING = [s for s in Signal if s not in SETPOINTS and s <= Signal.BATTERY]
"""Each takes a random draw, so a later signal would change what the base bundle is trained on."""


def simulate_setpoints(
    span: Span, routines: Mapping[str, float], present: Flags, outdoor: Floats, rng: Generator
) -> Floats:
    """One zone's heating and cooling setpoints, [bin, target], given who is in and the weather."""
    zone = _Zone(span, routines, present, rng.lognormal(-0.45, 0.6), rng)
    offset = zone.edited_programme()
    transitions = np.flatnonzero(np.diff(offset, axis=0).any(axis=1)) + 1
    away = zone.away_level(offset)
    if rng.random() < 0.3:
        zone.leave_on_errands(offset, away)
    zone.override(offset, transitions, outdoor)
    zone.hold_for_days(offset)
    zone.leave_on_trips(offset, away)
    if rng.random() < 0.12:
        zone.turn_to_the_end(offset)

    heat = rng.normal(20.7, 1.1)
    setpoints = [heat, heat + rng.uniform(2, 4.5)] + offset * [-1, 1]
    dial = rng.choice([0.1, 0.5, 5 / 9, 1], p=[0.1, 0.4, 0.4, 0.1])
    setpoints = np.clip(np.round(setpoints / dial) * dial, 7, 33)
    setpoints[:, 1] = np.maximum(setpoints[:, 1], setpoints[:, 0] + MIN_DEADBAND)
    return np.asarray(setpoints, np.float32)


@dataclass(frozen=True, slots=True)
class _Zone:
    span: Span
    routines: Mapping[str, float]
    present: Flags
    unplanned_rate: float
    """Scales how often anything happens that the programme did not plan."""
    rng: Generator

    def edited_programme(self) -> Floats:
        """Follow a programme whose times or levels someone edits now and then."""
        rng = self.rng
        routine, depths, comfort = self._routine(), self._depths(), np.zeros(2)
        states = self._states(routine)
        offset = depths[states]
        for start in self._events(per_day=self._about(1 / 30, 1.0)):
            edit = rng.choice(["comfort", "depths", "times", "all"], p=[0.5, 0.2, 0.2, 0.1])
            if edit == "comfort":
                comfort = 0.5 * comfort + rng.normal(0, 0.9, 2)
            if edit == "all":
                routine = self._routine()
            if edit in ("depths", "all"):
                depths = self._depths()
            if edit in ("times", "all"):
                states = self._states(routine)
            offset[start:] = depths[states[start:]] + comfort
        return offset

    def away_level(self, programme: Floats) -> Floats:
        own = self._about(3.8, 0.5) * self.rng.uniform(0.7, 1.3, 2)
        return np.asarray(np.maximum(programme.max(axis=0) * self.rng.integers(2), own), np.float32)

    def leave_on_errands(self, offset: Floats, away: Floats) -> None:
        """Switch to an away level for some hours, as thermostats that track phones do."""
        hours = self._about(2.5, 0.6)
        for start in self._events(self._about(0.4, 0.8), self._at_hours(self.rng.normal(12, 2), 4)):
            offset[start : start + self._bins(hours, 0.9)] = away

    def override(self, offset: Floats, transitions: Ints, outdoor: Floats) -> None:
        """Turn the dial by hand: in spells, at habitual hours, and more so in harsh weather."""
        rng = self.rng
        habit = 0.3 * self._at_hours(14, 6) + self._at_hours(rng.uniform(5, 23), rng.uniform(1, 4))
        spells = np.exp(rng.uniform(0, 1.2) * self._drift(days=self._about(4, 0.7)))
        starts = self._events(min(self._about(0.45, 1.3), 6), habit * spells * (0.3 + self.present))
        size, bias, hours = self._about(1.1, 0.5), rng.normal(-0.4, 0.7), self._about(3, 0.8)
        endings = rng.choice(3, len(starts), p=rng.dirichlet([0.7, 0.25, 0.7]))
        turns = size * (bias + rng.normal(0, 1, (len(starts), 2)))
        turns += rng.uniform(0, 0.08) * (outdoor[starts, None] - outdoor.mean()) * [1, -1]
        if rng.random() < 0.3:
            favourites = size * (bias + rng.normal(0, 1, (3, 2)))
            turns = favourites[rng.integers(3, size=len(starts))]
        programme = offset.copy()
        from_programme = rng.random()
        next_period = np.append(transitions, len(offset))[transitions.searchsorted(starts, "right")]
        for start, period_end, ending, turn in zip(
            starts, next_period, endings, turns, strict=True
        ):
            until_next_period = min(period_end, start + self._bins(20, 0.8))
            by_timer = start + round(hours * BINS_PER_HOUR)
            by_hand = start + self._bins(hours, 1.1)
            end = (until_next_period, by_timer, by_hand)[ending]
            offset[start:end] = from_programme * programme[start] + turn

    def hold_for_days(self, offset: Floats) -> None:
        for start in self._events(self._about(1 / 25, 1.0)):
            turn = self.rng.normal(0, 1.2, 2) * (self.rng.random() < 0.6)
            offset[start : start + self._bins(24, 1.1)] = offset[start] + turn

    def leave_on_trips(self, offset: Floats, away: Floats) -> None:
        for start in self._events(self._about(1 / 45, 0.9), self._at_hours(12, 5)):
            end = start + self._bins(36, 0.9)
            hour = self.span.slot[min(end, len(offset) - 1)] / BINS_PER_HOUR
            home_by_day = round((self.rng.normal(16, 4) - hour) * BINS_PER_HOUR)
            offset[start : max(start, end + home_by_day)] = away

    def turn_to_the_end(self, offset: Floats) -> None:
        """Turn the dial to its end, as a way to switch off, for some hours or a day or two."""
        far_end, hours = self.rng.uniform(5, 13, 2), self._about(10, 0.6)
        spells = np.exp(1.5 * self._drift(days=10))
        for start in self._events(self._about(0.15, 0.8), spells * self._at_hours(14, 6)):
            offset[start : start + self._bins(hours, 0.9)] = far_end

    def _routine(self) -> str:
        return str(self.rng.choice(list(self.routines), p=list(self.routines.values())))

    def _depths(self) -> Floats:
        """The offset by state, [state, target]. Many people like it cooler in bed in summer too."""
        rng = self.rng
        night = [self._about(2.2, 0.5), rng.normal(-0.3, 1.5)]
        away = self._about(2.7, 0.5) * rng.uniform(0.7, 1.3, 2)
        return np.array([[0, 0], night if rng.random() < 0.8 else away, away], np.float32)

    def _states(self, routine: str) -> Ints:
        """Draw a programme's times, and say which state each bin is in."""
        rng, span = self.rng, self.span
        day, hour = span.day - span.day[0], span.slot / BINS_PER_HOUR
        days = day[-1] + 1
        by_hand = rng.random() < 0.35
        jitter = self._about(0.6, 0.6) * by_hand
        skipped = rng.uniform(0, 0.3) * by_hand
        days_off = [SATURDAY, SUNDAY] if rng.random() < 0.8 else rng.integers(7, size=3)
        off = np.isin(span.weekday, days_off) | (span.holiday & (by_hand or rng.random() < 0.5))
        off &= routine == "opening hours" or rng.random() < 0.7
        by_weekday = rng.uniform(0.5, 2.5) * (rng.random() < 0.2)
        creep = rng.uniform(0.3, 1.5) * (rng.random() < 0.2)

        def daily(at: float) -> Floats:
            programmed = np.resize(np.round(2 * rng.normal(at, by_weekday, 7)) / 2, days)
            seasonal = creep * smooth_noise(days, self._about(6, 0.7), rng)
            return np.asarray(programmed + seasonal + rng.normal(0, jitter, days), np.float32)

        def between(start: float, end: float, later_when_off: float = 0) -> Flags:
            starts, ends = daily(start), daily(end)
            length = ((ends - starts) * (rng.random(days) > skipped))[day] + later_when_off * off
            return np.asarray((hour - starts[day]) % 24 < length)

        states = np.full(len(day), HOME)
        if routine == "opening hours":
            states[~between(rng.normal(7, 1), rng.normal(18, 1.5)) | off] = AWAY
        elif routine == "any periods":
            for start in rng.uniform(0, 24, rng.integers(2, 5)):
                period = between(start, start + self._about(4, 0.6))
                states[period & ~(off & (rng.random() < 0.5))] = rng.integers(3)
        elif routine != "none":
            states[between(rng.normal(22.3, 1.2), rng.normal(30.3, 1), rng.uniform(0, 2))] = ASLEEP
        if routine == "night and work":
            states[between(rng.normal(8.5, 0.8), rng.normal(16.7, 1.5)) & ~off] = AWAY
        elif routine == "follows presence":
            lingering = np.convolve(self.present, np.ones(rng.integers(1, 6)))[: len(day)]
            states[lingering == 0] = AWAY
        return states

    def _events(self, per_day: float, likelihood: Floats | None = None) -> Ints:
        weight = 1 if likelihood is None else likelihood / likelihood.mean()
        chance = weight * self.unplanned_rate * per_day / BINS_PER_DAY
        return np.flatnonzero(self.rng.random(len(self.present)) < chance)

    def _at_hours(self, peak: float, spread: float) -> Floats:
        distance = (self.span.slot / BINS_PER_HOUR - peak + 12) % 24 - 12
        return np.asarray(np.exp(-0.5 * (distance / spread) ** 2), np.float32)

    def _drift(self, days: float) -> Floats:
        return smooth_noise(len(self.present), days * BINS_PER_DAY, self.rng)

    def _about(self, median: float, spread: float) -> float:
        return median * self.rng.lognormal(0, spread)

    def _bins(self, median_hours: float, spread: float) -> int:
        return 1 + int(self._about(median_hours * BINS_PER_HOUR, spread))


def smooth_noise(bins: int, period: float, rng: Generator) -> Floats:
    """Noise of about unit size that takes `period` bins to change."""
    knots = rng.normal(0, 1, int(bins / period) + 3)
    at = np.arange(bins) / period + rng.random()
    return np.interp(at, np.arange(len(knots)), knots).astype(np.float32)


def as_logged(building: Table, seed: int) -> Table:
    """What real logs would show: averaged or wandering setpoints, gaps and missing sensors."""
    rng = np.random.default_rng(seed)
    values = building.values.copy()
    hour = (building.first_bin + np.arange(len(values))) // BINS_PER_HOUR
    for zone in values.transpose(1, 0, 2):
        setpoints = zone[:, SETPOINTS]
        if rng.random() < 0.2:
            setpoints += _wander(len(zone), rng)[:, None]
        if rng.random() < 0.35:
            setpoints = _bin_means(setpoints, rng)
            if rng.random() < 0.7:
                setpoints = _group_means(setpoints, hour - hour[0])
        zone[:, SETPOINTS] = setpoints
        zone[:, [s for s in _MAY_BE_MISSING if rng.random() < 0.5]] = np.nan
        for _ in range(rng.poisson(rng.choice([0.01, 0.1]) * len(zone) / BINS_PER_DAY)):
            start = rng.integers(len(zone))
            zone[start : start + 1 + int(rng.lognormal(2.8, 1.7))] = np.nan
    return Table(building.zones, building.first_bin, values)


def _wander(bins: int, rng: Generator) -> Floats:
    """Small, frequent moves in spells, as an optimiser or a reset by weather makes."""
    moves = smooth_noise(bins, rng.uniform(4, 24), rng) + smooth_noise(bins, 150, rng)
    in_spell = smooth_noise(bins, rng.uniform(30, 400), rng) > rng.normal(-0.3, 1)
    return np.asarray(rng.lognormal(-0.9, 0.5) * moves * in_spell, np.float32)


def _bin_means(setpoints: Floats, rng: Generator) -> Floats:
    """A change inside a bin shows as a value between the old and the new."""
    still_old = rng.random((len(setpoints), 1)) * (rng.random((len(setpoints), 1)) < rng.random())
    steps = np.diff(setpoints, axis=0, prepend=setpoints[:1])
    return np.asarray(setpoints - still_old * steps, np.float32)


def _group_means(setpoints: Floats, group: Ints) -> Floats:
    means = [np.bincount(group, series) / np.bincount(group) for series in setpoints.T]
    return np.array(means, np.float32).T[group]
