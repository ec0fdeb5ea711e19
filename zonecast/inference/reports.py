"""A tick's arrays, taken apart into what each zone publishes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import isnan

import msgspec
import numpy as np

from zonecast.bins import ClosedBin, Flags, Floats
from zonecast.inference.publication import Forecast
from zonecast.inference.rules import Abstention
from zonecast.signals import ANY_MOMENT, Mode, Signal
from zonecast.timebase import BIN_S

Values = dict[str, float | bool | str]

HEAT, COOL = 0, 1
"""Positions on a setpoint forecast's target axis: from and to."""

VALUE, LOW, HIGH = 0, 1, 2
"""Positions on a setpoint forecast's estimate axis: the prediction and its 80% interval."""

APPLIED_KEYS = ("applied_from", "applied_to")
_READING_KEYS = (*(signal.key for signal in Signal), *APPLIED_KEYS)
_STATE_KEYS = frozenset(signal.key for signal in ANY_MOMENT)


@dataclass(frozen=True, slots=True)
class ZoneReport:
    """What one tick found for one zone. Steps count from `issued_bin`."""

    issued_bin: int
    p_occupied: Floats
    setpoints: Floats
    """[target, estimate, step]"""
    proposed: Flags
    """Steps in a forecast empty window, which stands unless the zone abstains."""
    abstention: Abstention
    """Never a silent sensor or a pause, which are judged moment by moment."""
    was_occupied: bool
    load_kw: Floats
    recovery_rates: tuple[float, float]
    flags: Values
    """Alarms, and where each forecast comes from."""
    scores: Values
    readings: Values

    def forecast(self) -> bytes:
        """As JSON, which is made when it is asked for: it is larger than the arrays."""
        series = _series(self.p_occupied[None], 3) + _series(self.setpoints.reshape(6, -1), 2)
        return msgspec.json.encode(Forecast(self.issued_bin * BIN_S * 1000, BIN_S, *series))


@dataclass(frozen=True, slots=True)
class SiteReport:
    zones: list[ZoneReport]
    readings_bin: int
    scores: Values


def readings_of(closed: ClosedBin) -> list[Values]:
    rows = np.hstack([closed.values, closed.applied], dtype=np.float64).round(3).tolist()
    readings = [known(_READING_KEYS, row) for row in rows]
    for values in readings:
        for key in values.keys() & _STATE_KEYS:
            values[key] = int(values[key])
        if (mode := values.get("mode")) is not None:
            values["mode"] = Mode(int(mode)).name.lower()
    return readings


def rows_of(columns: Mapping[str, Floats]) -> list[Values]:
    rows = np.column_stack(list(columns.values())).astype(np.float64).round(4).tolist()
    return [known(columns, row) for row in rows]


def known(keys: Iterable[str], values: Iterable[float]) -> Values:
    return {key: value for key, value in zip(keys, values, strict=True) if not isnan(value)}


def _series(rows: Floats, decimals: int) -> list[list[float] | None]:
    rounded = rows.astype(np.float64).round(decimals)
    return [None if isnan(row[0]) else row.tolist() for row in rounded]
