"""A period's alarms, found again from its bins by the rules that raise them on a running site."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from zonecast.bins import Flags, Floats
from zonecast.inference.forecast.alarms import AlarmCause, alarm_causes
from zonecast.inference.forecast.setback_scores import depth_c
from zonecast.inference.publication import NOT_RESTORED
from zonecast.report.days import DayBins, last_true
from zonecast.signals import PRESENCE, SETPOINTS, Signal
from zonecast.timebase import BINS_PER_HOUR

SILENT = "alarm_device_silent"
ALARM_SIGNALS: dict[str, tuple[Signal, ...]] = {
    "alarm_battery_low": (Signal.BATTERY,),
    "alarm_too_cold": (Signal.TEMPERATURE,),
    "alarm_too_hot": (Signal.TEMPERATURE,),
    "alarm_window_open": (Signal.WINDOW_OPEN,),
    "alarm_setpoint_not_reached": SETPOINTS,
    "alarm_damp": (Signal.HUMIDITY,),
    NOT_RESTORED: SETPOINTS,
}
"""Those of the devices that each alarm is about."""
_MAY_FALL_SILENT = (
    *(Signal.TEMPERATURE, Signal.HUMIDITY, Signal.CO2, Signal.WINDOW_OPEN, Signal.DOOR_OPEN),
    *(*PRESENCE, Signal.HVAC_POWER),
)
"""Not a setpoint, which is rightly unknown in some modes."""


class PastAlarm(NamedTuple):
    """All the times that one zone raised one alarm."""

    zone: int
    alarm: str
    signals: tuple[Signal, ...]
    times: int
    bins: int
    longest_bins: int
    last_raised_bin: int
    is_standing: bool


class _Record:
    """One alarm's past in every zone. Time with no data does not add to it."""

    def __init__(self, zone_count: int) -> None:
        self.is_raised = np.zeros(zone_count, np.bool_)
        self.times, self.bins, self.longest, self.last_raised = np.zeros((4, zone_count), np.int64)
        self._bins_present, self._bins_raised = np.zeros((2, zone_count), np.int64)

    def follow(self, cause: AlarmCause, first_bin: int, has_data: Flags) -> Flags:
        """Return where it stands, as [bin, zone]."""
        present, gone = (flags.reshape(len(has_data), -1) for flags in cause[:2])
        if not (present.any() or self.is_raised.any()):
            self._bins_present[:] = self._bins_raised[:] = 0
            return present
        run = np.arange(len(present))[:, None] - last_true(~present, -1 - self._bins_present)
        raises = (run.ravel() >= cause.bins_to_raise).reshape(run.shape)
        raised = last_true(raises, np.where(self.is_raised, -1, -3)) > last_true(gone, -2)
        begins = raised & ~np.vstack([self.is_raised, raised[:-1]])
        counted = raised & has_data
        total = np.cumsum(counted, axis=0) + self._bins_raised
        lasted = total - np.maximum.accumulate(total * ~raised)
        self.times += begins.sum(axis=0)
        self.bins += counted.sum(axis=0)
        self.longest = np.maximum(self.longest, lasted.max(axis=0))
        self.last_raised = np.maximum(self.last_raised, last_true(begins)[-1] + first_bin)
        self.is_raised[:], self._bins_present[:] = raised[-1], run[-1]
        self._bins_raised[:] = lasted[-1]
        return counted


class AlarmLog:
    """How often, and for how long, each zone raised each alarm."""

    def __init__(self, limits: Floats) -> None:
        """`limits` is what `ReportSubject.room_limits` gives."""
        self._limits = limits
        self._records: dict[tuple[str, tuple[Signal, ...]], _Record] = {}
        self._was_heard = {signal: np.zeros(len(limits), np.bool_) for signal in _MAY_FALL_SILENT}

    def follow(self, bins: DayBins) -> dict[str, Flags]:
        """Return where each alarm stands, as [bin, zone]."""
        limits = np.where(bins.senses_stillness[:, None], self._limits[:, 1], self._limits[:, 0])
        causes = alarm_causes(bins.rows, np.tile(limits, (len(bins.has_data), 1)))
        is_set_back = bins.applied_depth.ravel() > 0
        is_overdue = is_set_back & (depth_c(bins.rows.values, bins.rows.advised) == 0)
        causes[NOT_RESTORED] = AlarmCause(is_overdue, ~is_overdue, BINS_PER_HOUR)
        is_listening = np.asarray(bins.has_data.any(axis=1, keepdims=True))
        for signal, was_heard in self._was_heard.items():
            is_known = ~np.isnan(bins[signal])
            is_lost = is_listening & ~is_known & (np.logical_or.accumulate(is_known) | was_heard)
            was_heard |= is_known.any(axis=0)
            cause = AlarmCause(is_lost, is_known, BINS_PER_HOUR)
            self._record(SILENT, (signal,)).follow(cause, bins.rows.number, is_listening)
        return {
            alarm: self._record(alarm, signals).follow(
                causes[alarm], bins.rows.number, bins.has_data
            )
            for alarm, signals in ALARM_SIGNALS.items()
        }

    def __iter__(self) -> Iterator[PastAlarm]:
        for (alarm, signals), record in self._records.items():
            columns = record.times, record.bins, record.longest, record.last_raised
            for zone in np.flatnonzero(record.times).tolist():
                times, bins, longest, last = (int(column[zone]) for column in columns)
                is_standing = bool(record.is_raised[zone])
                yield PastAlarm(zone, alarm, signals, times, bins, longest, last, is_standing)

    def _record(self, alarm: str, signals: tuple[Signal, ...]) -> _Record:
        if (alarm, signals) not in self._records:
            self._records[alarm, signals] = _Record(len(self._limits))
        return self._records[alarm, signals]
