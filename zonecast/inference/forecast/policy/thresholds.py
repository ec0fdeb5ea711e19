"""Each zone's record of what every threshold would have done, and the safe ones among them.

A bin's level is the number of the lowest threshold that would put it in a window. Counting
outcomes by level therefore tries all thresholds at once, whether or not the chances are calibrated.
"""

import numpy as np

from zonecast.bins import Flags, Floats
from zonecast.inference.forecast.outcomes import Codes, Outcomes
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.timebase import NEAR_STEPS, STEPS

THRESHOLDS = np.append([1e-5, 1e-4, 4e-4, 1e-3], np.geomspace(0.002, 0.2, 35)).astype(np.float32)
"""The lowest few serve methods that are far too sure of an empty zone."""
NEVER = len(THRESHOLDS)
"""The level of a bin that no threshold puts in a window."""

BANDS = (slice(0, 1), slice(1, NEAR_STEPS), slice(NEAR_STEPS, STEPS))
"""Steps that share a threshold."""
NOW = 0
"""The band of the coming bin."""
BINS, CONFLICTS, ARRIVALS, EXPECTED = range(4)

CONFLICT_AIM = np.array([[0.75], [0.7], [0.7]], np.float32)
"""Share of the limit to steer for, by band. Errors far ahead come in runs, and need more room."""
ARRIVAL_AIM = 0.95
SHORT_RECORD_CONFLICTS = np.array([[2.5], [8], [8]], np.float32)
"""Expected conflicts, by band, beyond which a cleaner record is less and less put down to luck."""
EXTRA_CONFLICTS = np.array([[0], [1], [1.5]], np.float32)
"""Conflicts charged to every threshold, by band, so that far windows need a longer record."""
EXTRA_CONFLICTS_IF_SLEPT_IN = np.array([[0], [6], [16]], np.float32)
"""People stay long at home, so one surprise there is many conflicts."""
ARRIVALS_PER_CONFLICT = np.array([[1], [0.4], [0.4]], np.float32)
"""By band, until the zone has conflicts of its own."""
OVERSHOOT_GAIN = 3
"""Points by which an aim is lowered for each point by which the advice as issued overshot it."""
OVERSHOOT_PRIOR_BINS = np.array([[50], [1000], [1000]], np.float32)
"""By band: keeps one surprise from looking like a lasting overshoot. Far ahead, one evening's work
is many conflicts, and a band that it closed would give no advice by which to earn its way back."""
UNLUCKY_BINS = 400
"""In a far band's record of this length, half the conflicts that were not expected are excused."""

# A new zone starts from a made-up, calibrated record, so that one miss does not close its windows.
PRIOR_ARRIVALS, LASTING_PRIOR_ARRIVALS = 16, 6
PRIOR_CONFLICTS = 4
_PRIOR_SHARE = (THRESHOLDS / THRESHOLDS[-1]) ** 0.8
"""The share of those that each threshold lets through."""
_PRIOR_BINS = 3 * PRIOR_CONFLICTS * _PRIOR_SHARE / np.maximum(THRESHOLDS, 0.01)


def level_of(p: Floats) -> Codes:
    """NaN has the level `NEVER`."""
    return THRESHOLDS.searchsorted(p).astype(np.int8)


class ThresholdCounts(ZoneState):
    """What each threshold would have met in each zone, and what the issued advice did meet.

    All counts decay.
    """

    by_level: Floats = stored("by_level")
    """[zone, band, count, level]: bins, conflicts, arrivals, and conflicts the chances implied."""
    as_issued: Floats = stored("as_issued")
    """The first three counts again, for the bins that were recommended."""
    prior_arrivals: Floats = stored("prior_arrivals")
    """They fade, or they would hide the record of a zone that few people enter."""

    def __init__(self, zone_count: int) -> None:
        self.by_level = np.zeros((zone_count, len(BANDS), 4, NEVER + 1), np.float32)
        self.as_issued = np.zeros((zone_count, len(BANDS), 3), np.float32)
        self.prior_arrivals = np.full(zone_count, PRIOR_ARRIVALS, np.float32)

    def count(
        self, band: int, level: Codes, p: Floats, advised: Flags, outcomes: Outcomes, weight: float
    ) -> None:
        """Add bins, [zone, step]."""
        happened = np.array([*outcomes, p * outcomes.known], np.float32) * weight
        zones = np.arange(len(level))[:, None]
        kinds = np.arange(len(happened))[:, None, None]
        np.add.at(self.by_level[:, band], (zones, kinds, level), happened)
        self.as_issued[:, band] += (happened[:EXPECTED] * advised).sum(axis=2).T

    def fade(self, kept: Floats) -> None:
        self.by_level *= kept[:, None, None, None]
        self.as_issued *= kept[:, None, None]
        self.prior_arrivals[:] = np.maximum(self.prior_arrivals * kept, LASTING_PRIOR_ARRIVALS)

    def highest_safe(self, conflict_limit: Floats, arrival_limit: Floats, slept_in: Flags) -> Codes:
        """Levels as [zone, band], with -1 where no threshold keeps both limits."""
        totals = self.by_level.cumsum(axis=3).transpose(2, 0, 1, 3)
        bins, conflicts, arrivals, expected = totals[..., :NEVER]
        prior_arrivals = self.prior_arrivals[:, None, None]
        all_arrivals = totals[ARRIVALS, ..., NEVER:] + prior_arrivals
        # A short record may have been lucky, so it is raised towards what the chances implied.
        shortness = SHORT_RECORD_CONFLICTS / (SHORT_RECORD_CONFLICTS + expected)
        unseen = np.maximum(expected - conflicts, 0) * shortness**2
        arrivals_per_conflict = (arrivals + ARRIVALS_PER_CONFLICT) / (conflicts + 1)
        met = arrivals + (unseen + prior_arrivals * _PRIOR_SHARE) * arrivals_per_conflict
        # Or unlucky, though not in a home, where whoever came unexpectedly is likely to again.
        bad_luck = np.maximum(conflicts - expected, 0) * UNLUCKY_BINS / (UNLUCKY_BINS + bins)
        bad_luck[slept_in] = bad_luck[:, NOW] = 0
        in_conflict = conflicts + unseen - bad_luck + PRIOR_CONFLICTS * _PRIOR_SHARE

        advised, conflicted, arrived = self.as_issued.transpose(2, 0, 1)[..., None]
        conflict_aim = _lowered_for_overshoot(
            conflict_limit[:, None, None] * CONFLICT_AIM,
            conflicted / (advised + OVERSHOOT_PRIOR_BINS),
        )
        arrival_aim = _lowered_for_overshoot(
            arrival_limit[:, None, None] * ARRIVAL_AIM, arrived / all_arrivals
        )
        extra = np.where(slept_in[:, None, None], EXTRA_CONFLICTS_IF_SLEPT_IN, EXTRA_CONFLICTS)
        safe = in_conflict + extra <= conflict_aim * (bins + _PRIOR_BINS)
        safe &= met <= arrival_aim * all_arrivals
        highest: Codes = (safe * np.arange(1, NEVER + 1, dtype=np.int8)).max(axis=2) - 1
        return highest


def _lowered_for_overshoot(aim: Floats, realised: Floats) -> Floats:
    """The aim stays above zero, since only safe advice can bring the realised share down."""
    lowered: Floats = np.maximum(aim - OVERSHOOT_GAIN * (realised - aim), aim / 3)
    return np.minimum(lowered, aim, out=lowered)
