"""Whether a new bundle would have done at least as well as the current one on a site."""

from dataclasses import dataclass

import numpy as np

from zonecast.bins import Floats, History, each_bin
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.forecaster import TASK_SIGNALS, Forecaster
from zonecast.inference.forecast.scorecard import DAYS_KEPT, TASK_SUMS
from zonecast.models.bundle import Bundle
from zonecast.signals import Signal
from zonecast.timebase import BINS_PER_DAY, STEPS

TRIAL_DAYS = 14
MOST_ZONES = 48
"""For each task. An even sample of a larger site keeps the trial short on a small gateway."""

TOLERANCE, FLOOR = 1.01, 0.001
"""An error within this factor, plus this much, counts as no worse."""

_TRIAL_BINS = TRIAL_DAYS * BINS_PER_DAY
_MEASURES = {"occupancy": "occupancy Brier score", "setpoints": "setpoint error in °C"}


@dataclass(frozen=True, slots=True)
class TrialVerdict:
    """Whether a candidate bundle may be used, and the figures that say so."""

    no_worse: bool
    summary: str


def compare_bundles(
    history: History, calendar: Calendar, current: Bundle, candidate: Bundle
) -> TrialVerdict:
    """Run both from a cold start and compare their full forecasts over the last two weeks."""
    if candidate.version == current.version:
        return TrialVerdict(True, "it has the same models as the bundle in use")
    zones = _sample_zones(history)
    before, after = (_tally(history, zones, calendar, b) for b in (current, candidate))
    findings, no_worse = [], True
    for task, sums in TASK_SUMS.items():
        if rows := before[sums.rows]:
            old, new = (tally[sums.model] / rows for tally in (before, after))
            complete = after[sums.rows] >= rows / TOLERANCE
            no_worse &= bool(complete and new <= TOLERANCE * old + FLOOR)
            finding = f"{new:.3f} against {old:.3f} now" if complete else "missing for some zones"
            findings.append(f"{_MEASURES[task]} {finding}")
    if not findings:
        return TrialVerdict(
            False, "the site has too little history to try it: that takes over a week"
        )
    return TrialVerdict(no_worse, "; ".join(findings))


def _sample_zones(history: History) -> list[int]:
    is_recent = np.zeros((len(history.zones), len(Signal)), np.bool_)
    for bin_number, values in enumerate(each_bin(history), history.first_bin):
        if bin_number >= history.end_bin - _TRIAL_BINS:
            is_recent |= ~np.isnan(values)
    chosen: set[int] = set()
    for signals in TASK_SIGNALS.values():
        zones = np.flatnonzero(is_recent[:, signals].any(axis=1))
        chosen.update(zones[:: len(zones) // (MOST_ZONES + 1) + 1].tolist())
    return sorted(chosen)


def _tally(history: History, zones: list[int], calendar: Calendar, bundle: Bundle) -> Floats:
    forecaster = Forecaster(len(zones), calendar, bundle)
    for bin_number, values in enumerate(each_bin(history), history.first_bin):
        forecaster.observe(bin_number, values.take(zones, axis=0))
        if bin_number >= history.end_bin - _TRIAL_BINS and calendar.is_full_tick(bin_number + 1):
            forecaster.forecast(STEPS)
    return np.asarray(forecaster.scorecard.tally(DAYS_KEPT).sum(axis=0))
