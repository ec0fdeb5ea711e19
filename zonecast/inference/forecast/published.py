"""A tick's arrays, taken apart into the keys that each zone publishes."""

from collections.abc import Iterable
from math import isnan

import numpy as np

from zonecast.bins import ClosedBin, Flags
from zonecast.inference.forecast.alarms import BIN_ALARMS, Alarms
from zonecast.inference.forecast.scorecard import Scorecard
from zonecast.inference.publication import BASELINE, MODEL, SCORE_DAYS, SOURCE_KEYS
from zonecast.inference.ticks import Values
from zonecast.signals import ANY_MOMENT, APPLIED_KEYS, SIGNAL_KEYS, Mode

_FLAG_KEYS = (*BIN_ALARMS, "alarm_sensor_stuck", *SOURCE_KEYS.values())
_READING_KEYS = (*SIGNAL_KEYS, *APPLIED_KEYS)
"""Not what was advised: under the bin's start, it would contradict the advice issued then."""
_STATE_KEYS = frozenset(signal.key for signal in ANY_MOMENT)


def zone_readings(closed: ClosedBin) -> list[Values]:
    rows = np.hstack([closed.values, closed.applied], dtype=np.float64).round(3).tolist()
    readings = [_known(_READING_KEYS, row) for row in rows]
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


def zone_scores(scorecard: Scorecard) -> list[Values]:
    columns = {
        f"{figure}_{days}d": by_zone
        for days in SCORE_DAYS
        for figure, by_zone in scorecard.figures(days).items()
    }
    rows = np.column_stack(list(columns.values())).astype(np.float64).round(4).tolist()
    return [_known(columns, row) for row in rows]


def site_scores(scorecard: Scorecard) -> Values:
    return {
        f"{figure}_{days}d": round(value, 4)
        for days in SCORE_DAYS
        for figure, value in scorecard.site_figures(days).items()
        if not isnan(value)
    }


def _known(keys: Iterable[str], values: Iterable[float]) -> Values:
    return {key: value for key, value in zip(keys, values, strict=True) if not isnan(value)}
