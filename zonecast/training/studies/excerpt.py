"""The part of a history that a comparison can afford, whatever the size of the site."""

import numpy as np

from zonecast.bins import History, Table, unknown
from zonecast.inference.forecast.forecaster import TASK_SIGNALS
from zonecast.signals import Signal
from zonecast.timebase import BINS_PER_DAY

MAX_DAYS = 730
MAX_ZONE_DAYS = 15_000


def excerpt(history: History, zone_days: int, seed: int) -> Table:
    """The last `MAX_DAYS`, for as many zones with occupancy or setpoints as `zone_days` allows."""
    earliest, first_bin = history.end_bin - MAX_DAYS * BINS_PER_DAY, history.end_bin
    sensed = np.zeros((len(history.zones), len(Signal)), np.bool_)
    for block in history.blocks():
        if block.end_bin > earliest:
            first_bin = min(first_bin, max(block.first_bin, earliest))
            sensed |= ~np.isnan(block.values).all(axis=0)
    bins = history.end_bin - first_bin
    shuffled = np.random.default_rng(seed).permutation(len(sensed))
    useful = np.array(
        [sensed[shuffled][:, signals].any(axis=1) for signals in TASK_SIGNALS.values()]
    )
    # The studies take turns to pick, so a few zones with presence survive among many without.
    turn = np.where(useful, useful.cumsum(axis=1), np.inf).min(axis=0)
    count = min(max(zone_days * BINS_PER_DAY // max(bins, 1), 1), useful.any(axis=0).sum())
    zones = np.sort(shuffled[np.argsort(turn, kind="stable")[:count]])
    values = unknown(bins, len(zones), len(Signal))
    for block in history.blocks():
        if (start := max(block.first_bin, first_bin)) < block.end_bin:
            kept = block.values[start - block.first_bin :, zones]
            values[start - first_bin : block.end_bin - first_bin] = kept
    return Table(tuple(history.zones[zone] for zone in zones), first_bin, values)
