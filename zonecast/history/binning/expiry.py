"""Finds where the values of a change-only history stop holding, by the rules for live data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import isnan, nan

import numpy as np

from zonecast.history.binning.pattern import ON_CHANGE, ReportingPattern
from zonecast.history.binning.samples import TIME_BITS, Samples
from zonecast.history.options import ReadOptions
from zonecast.history.read.catalogue import HistorySeries
from zonecast.inference.expiry import Expiry, Silence
from zonecast.inference.presence.evidence import shows_someone, survives_gap
from zonecast.signals import Signal


@dataclass(slots=True)
class _Track:
    number: int
    signal: Signal
    device: "_Device"
    latches: bool
    held: float = nan
    reported: int = 0
    restored: int = 0


@dataclass(slots=True)
class _Device:
    tracks: list[_Track] = field(default_factory=list)
    silence: Silence | None = None


class ExpiryFinder:
    """Extra samples: NaN where a value lapses, and the value again when its device is heard."""

    def __init__(
        self, series: Sequence[HistorySeries], rhythm: ReportingPattern, options: ReadOptions
    ) -> None:
        self._expiry = Expiry(options.silent_after_s, options.motion_limit_s)
        self._found: dict[int, float] = {}
        self._devices: dict[tuple[str, ...], _Device] = {}
        self._tracks: list[_Track] = []
        for number, one in enumerate(series):
            device = self._devices.setdefault((one.device, *one.zones), _Device())
            carried = rhythm.steps[number] == ON_CHANGE and bool(one.zones)
            latches = carried and one.signal is Signal.MOTION and not rhythm.events[number]
            self._tracks.append(_Track(number, one.signal, device, latches))
            if carried:
                device.tracks.append(self._tracks[-1])

    def find(self, batches: Iterable[Samples], end: int) -> Samples:
        # A sampled key shows that the device of a change-only one is alive.
        needed = np.array([bool(track.device.tracks) for track in self._tracks])
        for batch in batches:
            samples = batch.take(needed[batch.series])
            samples = samples.take(np.argsort(samples.times, kind="stable"))
            for start in range(0, len(samples.keys), 1 << 16):
                part = samples.take(slice(start, start + (1 << 16)))
                self._hear(part.series.tolist(), part.times.tolist(), part.values.tolist())
        for device in self._devices.values():
            self._lapse(device, end)
        return Samples(
            np.array(list(self._found), np.int64), np.array(list(self._found.values()), np.float32)
        )

    def _hear(self, series: list[int], times: list[int], values: list[float]) -> None:
        soonest = self._expiry.soonest_s
        for number, time, value in zip(series, times, values, strict=True):
            track = self._tracks[number]
            silence = track.device.silence
            if silence is None:
                silence = track.device.silence = Silence(time, time)
            if quiet_s := time - silence.last_heard:
                if quiet_s > soonest:
                    self._lapse(track.device, time)
                silence.hear(time, value == track.held and not shows_someone(track.signal, value))
            if track.latches:
                self._unlatch(track, time)
            if track.restored == time:
                self._found.pop(number << TIME_BITS | time, None)
            track.held, track.reported = value, time

    def _lapse(self, device: _Device, now: int) -> None:
        """Note the values that ran out while a device was silent, up to now."""
        if (silence := device.silence) is None:
            return
        for track in device.tracks:
            expiry = silence.last_heard + self._expiry.holds_for(silence, track.signal)
            if track.latches:
                self._unlatch(track, min(now, expiry))
            if expiry >= now or isnan(track.held):
                continue
            self._note(track, expiry, nan)
            is_event = track.signal is Signal.MOTION and not track.latches
            if survives_gap(track.signal, resting := 0 if is_event else track.held):
                self._note(track, now, resting)
                track.restored = now
            else:
                track.held = nan

    def _unlatch(self, track: _Track, now: float) -> None:
        """Motion that never goes idle becomes unknown."""
        expiry = self._expiry.end_of_motion(track.held, track.reported)
        if expiry < now:
            self._note(track, expiry, nan)
            track.held = nan

    def _note(self, track: _Track, time: float, value: float) -> None:
        self._found[track.number << TIME_BITS | int(time)] = value
