"""Where a building wastes heat or does harm, by rules that need no presence sensor.

Each rule marks the days on which a zone showed a fault. A few such days make a finding, and its
weight is its degree-hours: of heat wasted, or, several times over, of harm done.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from zonecast.bins import Flags, ratio
from zonecast.inference.forecast.policy.damp import DAMP
from zonecast.inference.forecast.setback_scores import SetbackSum
from zonecast.inference.rules import DEFAULT_CAPS
from zonecast.report.balance import USUAL_GAINS_C
from zonecast.report.held_room import is_cooling
from zonecast.report.tally import COLD_C
from zonecast.report.totals import DailyTotals, Numbers, Total, known_median
from zonecast.report.wording import Scale, counted, duration
from zonecast.timebase import BINS_PER_HOUR

HALF_A_DAY = 12
"""Hours that a day's mean needs."""
HARM = 4
"""How many degree-hours of wasted heat one of harm to people or to the building outweighs."""
HEATING_WEATHER_C = 12
"""Under this daily mean outdoors, a warm room is a heated one."""
NEEDS_HEAT_C = 5
"""With the outdoors this far under its setpoint, a room is taken to be heated."""
MUCH_WARMER = ((22.5, 4), (24.5, 3))
"""Either will do: a temperature, and the degrees by which that is above the building's median."""
USUAL_C, LEAST_NEIGHBOURS = 21, 3
"""With fewer neighbours, a zone is compared with a usual room."""
VERY_COLD_C, HEALTHY_C = 13, 18
QUIET_DAYS = 7
LONG_WEEKEND_HOURS = 72
"""People who go away turn the heating down."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One fault of one zone, with what shows it."""

    zone: int
    kind: str
    weight: float
    wasted_degree_hours: float | None
    evidence: str
    marked: Flags
    """[day]: those on which it showed."""
    series: dict[str, Numbers]
    """[day]: what its chart draws, the subject first."""


@dataclass(frozen=True, slots=True)
class FindingKind:
    """What a kind of finding is called, what to do about it, and what its chart measures."""

    title: str
    action: str
    chart: str
    """Its caption, or empty for temperatures."""


KINDS = {
    "overheated": FindingKind(
        "Kept much warmer than the rest",
        "Ask whether it needs to be this warm. If its setpoint is usual, check for a stuck valve.",
        "",
    ),
    "too_cold": FindingKind(
        "Too cold",
        "If someone lives there, check on them and on the heating. If not, guard against damp and "
        "frozen pipes.",
        "",
    ),
    "window_open": FindingKind(
        "Window open while heating or cooling",
        "Ask why: a room that is too hot or stuffy is the usual cause. Suggest short airings, or "
        "set open_window_setback. If the window is shut, check its contact.",
        "Hours a day",
    ),
    "not_reaching_setpoint": FindingKind(
        "Does not reach its setpoint",
        "Check the valve, the radiator or unit and its supply, and where the thermometer hangs.",
        "",
    ),
    "damp": FindingKind(
        "Damp",
        "Look for mould and leaks, and check the ventilation and the heating.",
        "Daily mean humidity, in %",
    ),
    "probably_vacant": FindingKind(
        "Probably vacant, and not set back",
        "Is anyone there, are they well, and does the contact work? If it is empty, declare it "
        "vacant. zonecast never sets a zone back on this evidence.",
        "Quarter-hours a day with a sign of life",
    ),
    "not_restored": FindingKind(
        "Setback not restored",
        "Check the thermostat's battery and link, and whatever applies the advice.",
        "Hours a day",
    ),
}


def find_faults(totals: DailyTotals, scale: Scale) -> list[Finding]:
    """Worst first."""
    days = _Days(totals)
    found = [finding for rule in _RULES for finding in rule(days, scale)]
    return sorted(found, key=lambda finding: -finding.weight)


class _Days:
    """The daily means that several rules share, as [day, zone]."""

    def __init__(self, totals: DailyTotals) -> None:
        self.totals = totals
        self.room, self.setpoint = self.mean(Total.ROOM), self.mean(Total.HEAT_SETPOINT)
        self.cool_setpoint, self.outdoors = (
            self.mean(Total.COOL_SETPOINT),
            self.mean(Total.OUTDOORS),
        )
        self.has_data = totals[Total.HOURS] > 0

    def mean(self, total: Total) -> Numbers:
        hours = self.totals[total.time]
        return ratio(self.totals[total], hours * (hours >= HALF_A_DAY))

    def temperatures(self, zone: int, setpoints: Numbers | None = None) -> dict[str, Numbers]:
        both = {"room": self.room, "setpoint": self.setpoint if setpoints is None else setpoints}
        return {
            name: v[:, zone].copy() for name, v in both.items() if np.isfinite(v[:, zone]).any()
        }

    def with_gaps(self, values: Numbers, zone: int) -> Numbers:
        return np.where(self.has_data[:, zone], values[:, zone], np.nan)


def _zones_with(marked: Flags, least_days: int) -> Iterator[tuple[int, Flags]]:
    for zone in np.flatnonzero(marked.sum(axis=0) >= least_days).tolist():
        yield zone, marked[:, zone].copy()


def _daily(hours: float, marked: Flags) -> str:
    count = int(marked.sum())
    return f"{duration(hours / count)}{' a day' * (count > 1)} on {counted(count, 'day')}"


def _overheated(days: _Days, scale: Scale) -> Iterator[Finding]:
    warmth = np.where(np.isnan(days.room), days.setpoint, days.room)
    has_neighbours = (~np.isnan(warmth)).sum(axis=1, keepdims=True) > LEAST_NEIGHBOURS
    medians = np.array([known_median(of_day) for of_day in warmth])
    usual = np.where(has_neighbours, medians[:, None], USUAL_C)
    # A room that is as warm as its setpoint asks is heated, whatever the weather is.
    is_asked = (warmth < days.setpoint + 1) & ~(days.outdoors > warmth - NEEDS_HEAT_C)
    is_heated = is_asked | (days.outdoors < HEATING_WEATHER_C)
    is_warm = np.any([(warmth >= at) & (warmth >= usual + by) for at, by in MUCH_WARMER], axis=0)
    for zone, marked in _zones_with(is_warm & is_heated, 5):
        level, others = warmth[marked, zone].mean(), usual[marked].mean()
        rest = "the building's median was" if has_neighbours[marked].all() else "usual is"
        verb = "Set to" if np.isnan(days.room[marked, zone]).all() else "Kept at"
        count = counted(marked.sum(), "day")
        evidence = (
            f"{verb} {scale.temperature(level)} on {count} of heating weather, when {rest} "
            f"{scale.temperature(others)}."
        )
        series = days.temperatures(zone)
        if has_neighbours.any():
            series["the building"] = np.where(has_neighbours, usual, np.nan)[:, 0]
        waste = 24 * marked.sum() * (level - others)
        yield Finding(zone, "overheated", waste, waste, evidence, marked, series)


def _too_cold(days: _Days, scale: Scale) -> Iterator[Finding]:
    hours, degrees = days.totals[Total.COLD_HOURS], days.totals[Total.COLD]
    level = ratio(degrees, hours)
    # A night's setback to 14 °C is a choice. Most of a day there, or hours far below, is not.
    is_cold = (hours >= 18) | ((hours >= 6) & (level < VERY_COLD_C) & ~np.isnan(days.room))
    for zone, marked in _zones_with(is_cold, 1):
        time = hours[marked, zone].sum()
        mean = degrees[marked, zone].sum() / time
        if time <= LONG_WEEKEND_HOURS and mean >= VERY_COLD_C:
            continue
        verb = "Set under" if np.isnan(days.room[marked, zone]).all() else "Under"
        evidence = (
            f"{verb} {scale.temperature(COLD_C)} for {_daily(time, marked)}, at "
            f"{scale.temperature(mean)} on average."
        )
        weight = HARM * time * (HEALTHY_C - mean)
        yield Finding(zone, "too_cold", weight, None, evidence, marked, days.temperatures(zone))


def _window_open(days: _Days, scale: Scale) -> Iterator[Finding]:
    hours, degrees = days.totals[Total.WINDOW_HOURS], days.totals[Total.WINDOW]
    for zone, marked in _zones_with(hours >= 2, 1):
        if (time := hours[marked, zone].sum()) >= HALF_A_DAY:
            evidence = f"Open for {_daily(time, marked)}, not counting short airings."
            # An open window is taken to lose as much again as the room. It ranks, but is no kWh.
            weight = degrees[marked, zone].sum()
            series = {"open": days.with_gaps(hours, zone)}
            yield Finding(zone, "window_open", weight, None, evidence, marked, series)


def _not_reaching_setpoint(days: _Days, scale: Scale) -> Iterator[Finding]:
    hours, degrees = days.totals[Total.SHORT_HOURS], days.totals[Total.SHORT]
    cools = is_cooling(days.room, np.stack([days.setpoint, days.cool_setpoint], axis=-1))
    nearer = np.where(cools, days.cool_setpoint, days.setpoint)
    # Plant that is off at night leaves a room short too, but it does get there by day.
    for zone, marked in _zones_with((hours >= 6) & (days.totals[Total.REACHED_HOURS] < 1), 3):
        time, short = hours[marked, zone].sum(), degrees[marked, zone].sum()
        evidence = (
            f"{scale.degrees(short / time)} short for {_daily(time, marked)}, not counting "
            "its first 4 hours of trying, or open windows."
        )
        series = days.temperatures(zone, nearer)
        yield Finding(zone, "not_reaching_setpoint", HARM * short, None, evidence, marked, series)


def _damp(days: _Days, scale: Scale) -> Iterator[Finding]:
    hours, humidity = days.totals[Total.DAMP_HOURS], days.mean(Total.HUMIDITY)
    is_wet = days.totals[Total.VERY_DAMP_HOURS] >= HALF_A_DAY
    for zone, marked in _zones_with((hours >= 18) | is_wet, 1):
        if marked.sum() >= 5 or is_wet[:, zone].any():
            time, mean = hours[marked, zone].sum(), humidity[marked, zone].mean()
            evidence = (
                f"Over {DAMP}% humidity for {_daily(time, marked)}, at {mean:.0f}% on average."
            )
            weight = HARM * time * max(mean - DAMP, 1) / 4  # a degree dries air by about 4 points
            series = {"humidity": humidity[:, zone].copy()}
            yield Finding(zone, "damp", weight, None, evidence, marked, series)


def _probably_vacant(days: _Days, scale: Scale) -> Iterator[Finding]:
    signs, turns = days.totals[Total.SIGNS_OF_LIFE], days.totals[Total.TURNS]
    is_watched = days.totals[Total.WATCHED_HOURS] >= HALF_A_DAY
    needs_no_heat = np.isnan(days.outdoors) & (days.room > days.setpoint + 2)
    is_mild = (days.outdoors + NEEDS_HEAT_C > days.setpoint) | needs_no_heat
    is_hot = days.outdoors + USUAL_GAINS_C > days.cool_setpoint
    spare_heat = (days.setpoint - DEFAULT_CAPS.lowest_c) * ~is_mild
    spare_cold = (DEFAULT_CAPS.highest_c - days.cool_setpoint) * is_hot
    is_set_back = days.totals[SetbackSum.APPLIED_BINS] >= HALF_A_DAY * BINS_PER_HOUR
    spare = np.fmax(spare_heat, spare_cold) * ~is_set_back
    kept_at = np.where(
        np.isnan(spare_heat) | (spare_cold > spare_heat), days.cool_setpoint, days.setpoint
    )
    for zone, _ in _zones_with(is_watched & (signs == 0), QUIET_DAYS):
        marked = np.zeros(len(signs), np.bool_)
        stretch = np.cumsum(signs[:, zone] > 0)
        is_quiet = is_watched[:, zone] & (signs[:, zone] == 0)
        for number in np.flatnonzero(np.bincount(stretch, is_quiet) >= QUIET_DAYS):
            quiet = is_quiet & (stretch == number)
            # An app or an uneven programme turns a dial now and then, but a resident on most days.
            if (turns[quiet, zone] > 0).mean() <= 0.5 and (spare[quiet, zone] > 1).mean() > 0.5:
                marked |= quiet
        if marked.any():
            level = float(np.nanmean(kept_at[marked, zone]))
            waste = 24 * np.nansum(spare[marked, zone].clip(0))
            evidence = (
                f"No door or window moved and nobody was sensed on {counted(marked.sum(), 'day')}, "
                f"while it was set to {scale.temperature(level)}."
            )
            series = {"signs of life": np.where(is_watched[:, zone], signs[:, zone], np.nan)}
            yield Finding(zone, "probably_vacant", waste, waste, evidence, marked, series)


def _not_restored(days: _Days, scale: Scale) -> Iterator[Finding]:
    hours, degrees = days.totals[Total.NOT_RESTORED_HOURS], days.totals[Total.NOT_RESTORED]
    for zone, marked in _zones_with(hours > 0, 1):
        time, depth = hours[:, zone].sum(), degrees[:, zone].sum()
        evidence = (
            f"Still set back by {scale.degrees(depth / time)} after the advice had ended, for "
            f"{_daily(time, marked)}."
        )
        series = {"overdue": days.with_gaps(hours, zone)}
        yield Finding(zone, "not_restored", HARM * depth, None, evidence, marked, series)


_RULES: tuple[Callable[[_Days, Scale], Iterator[Finding]], ...] = (
    _overheated,
    _too_cold,
    _window_open,
    _not_reaching_setpoint,
    _damp,
    _probably_vacant,
    _not_restored,
)
