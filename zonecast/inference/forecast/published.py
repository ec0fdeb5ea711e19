"""A tick's arrays, taken apart into the keys that each zone publishes."""

from collections.abc import Sequence
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import ClosedBin, Flags
from zonecast.inference.forecast.alarms import BIN_ALARMS, Alarms
from zonecast.inference.forecast.scorecard import Scorecard, all_figures
from zonecast.inference.publication import BASELINE, MODEL, SCORE_DAYS, SOURCE_KEYS
from zonecast.inference.ticks import Values
from zonecast.signals import ANY_MOMENT, APPLIED_KEYS, SIGNAL_KEYS, Mode

_FLAG_KEYS = (*BIN_ALARMS, "alarm_sensor_stuck", *SOURCE_KEYS.values())
_READING_KEYS = (*SIGNAL_KEYS, *APPLIED_KEYS)
"""Not what was advised: under the bin's start, it would contradict the advice issued then."""
_STEPS = np.array([10**4 if key in ("power", "hvac_power") else 10**3 for key in _READING_KEYS])
"""To each unit. A small load is a few watts, and is published in kW."""
_STATE_KEYS = frozenset(signal.key for signal in ANY_MOMENT)


def zone_readings(closed: ClosedBin) -> list[Values]:
    rows = np.concatenate([closed.values, closed.applied], axis=1, dtype=np.float64)
    readings = _known(_READING_KEYS, np.rint(rows * _STEPS) / _STEPS)
    for values in readings:
        for key in values.keys() & _STATE_KEYS:
            values[key] = int(values[key])
        if (mode := values.get("mode")) is not None:
            values["mode"] = Mode(int(mode)).name.lower()
    return readings


def zone_flags(alarms: Alarms, stuck: Flags, on_baseline: Flags) -> list[Values]:
    raised = np.column_stack([alarms.raised, stuck]).tolist()
    sources = np.where(on_baseline, BASELINE, MODEL).tolist()
    return [
        dict(zip(_FLAG_KEYS, zone_alarms + zone_sources, strict=True))
        for zone_alarms, zone_sources in zip(raised, sources, strict=True)
    ]


def published_scores(scorecard: Scorecard) -> tuple[list[Values], Values]:
    """Each zone's, and the site's."""
    tallies = np.array([scorecard.tally(days) for days in SCORE_DAYS])
    figures = all_figures(np.concatenate([tallies, tallies.sum(axis=1, keepdims=True)], axis=1))
    keys = _score_keys(tuple(figures))
    table = np.array(list(figures.values()), np.float64).transpose(2, 1, 0).reshape(-1, len(keys))
    table[:-1] = table[:-1].round(4)
    *by_zone, of_site = _known(keys, table)
    return by_zone, {key: round(value, 4) for key, value in of_site.items()}


@cache
def _score_keys(figures: tuple[str, ...]) -> list[str]:
    return [f"{figure}_{days}d" for days in SCORE_DAYS for figure in figures]


def _known(keys: Sequence[str], table: NDArray[np.float64]) -> list[dict[str, Any]]:
    """Each row's known values, by key."""
    rows = zip(table.tolist(), (~np.isnan(table)).tolist(), strict=True)
    return [dict(compress(zip(keys, row, strict=True), is_known)) for row, is_known in rows]
