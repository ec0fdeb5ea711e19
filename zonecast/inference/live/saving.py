"""Devices' values and ages, in a form that is small enough to save every minute."""

from collections.abc import Iterable
from math import inf, isinf, isnan, nan

import msgspec

from zonecast.inference.expiry import Silence
from zonecast.inference.live.open_bin import OpenBin
from zonecast.inference.live.tracks import Track, TrackedDevice
from zonecast.signals import Signal
from zonecast.timebase import BIN_S


class SavedTrack(msgspec.Struct, array_like=True, gc=False):
    zone: str
    signal: Signal
    held: float
    in_force: bool
    mean: float
    known_s: int
    measured_ago: int | None
    set_at: int
    seen: bool
    latches: bool
    stuck: bool
    advised: float
    advised_until: int
    applied: float
    witnessed: bool = False


class SavedDevice(msgspec.Struct, array_like=True, gc=False):
    """Times are whole seconds, and ages where that compresses better."""

    link: str
    name: str
    saved_at: float
    first_heard: int
    heard_ago: int
    gap: int
    repeats: bool
    dead: bool
    controller: str
    tracks: list[SavedTrack]


def save_devices(windows: OpenBin, now: float, *, changed_only: bool) -> list[SavedDevice]:
    names = [*windows.zones, ""]
    saved = []
    for device in windows.devices.values():
        if (silence := device.silence) and (device.unsaved or not changed_only):
            device.unsaved = False
            saved.append(
                SavedDevice(
                    device.link,
                    device.name,
                    now,
                    int(silence.first_heard),
                    int(now - silence.last_heard),
                    int(silence.longest_gap),
                    silence.repeats,
                    device.dead,
                    device.controller,
                    [_save_track(track, names[track.zone], now) for track in device.tracks],
                )
            )
    return saved


def load_devices(windows: OpenBin, saved: Iterable[SavedDevice], now: float) -> None:
    """Bring new windows to where the saved ones stood at `now`, the time of the last save.

    If the clock has been set back since, `now` is earlier, and ages count from it.
    """
    for record in {(record.link, record.name): record for record in saved}.values():
        if device := windows.devices.get((record.link, record.name)):
            _load_device(windows, device, record, min(record.saved_at, now))
    windows.refresh(windows.devices.values(), now)


def _save_track(track: Track, zone: str, now: float) -> SavedTrack:
    track.put(now, track.value)
    mean = track.area / track.known_s if track.known_s else 0.0
    return SavedTrack(
        zone,
        track.signal,
        track.held,
        not isnan(track.value),
        round(mean, 2) or mean,
        round(track.known_s),
        None if isinf(track.measured_at) else int(now - track.measured_at) + 1,
        int(track.set_at),
        track.seen,
        track.latches,
        track.stuck,
        track.advised,
        int(track.advised_until),
        track.applied,
        track.witnessed,
    )


def _load_device(
    windows: OpenBin, device: TrackedDevice, record: SavedDevice, saved_at: float
) -> None:
    heard = saved_at - record.heard_ago
    device.silence = Silence(min(record.first_heard, heard), heard, record.gap, record.repeats)
    device.dead, device.controller = record.dead, record.controller
    bin_start = windows.open_bin * BIN_S
    in_same_bin = record.saved_at // BIN_S == windows.open_bin
    by_place = {(windows.zone_numbers.get(old.zone), old.signal): old for old in record.tracks}
    # A device whose zone has another name now is still reporting the same things.
    by_signal = {old.signal: old for old in record.tracks}
    for track in device.tracks:
        track.since = max(saved_at, bin_start)
        if not (old := by_place.get((track.zone, track.signal)) or by_signal.get(track.signal)):
            continue
        track.held, track.set_at, track.stuck = old.held, min(old.set_at, saved_at), old.stuck
        track.value = old.held if old.in_force else nan
        track.latches |= old.latches
        track.advised, track.advised_until = old.advised, old.advised_until
        track.applied, track.witnessed = old.applied, old.witnessed
        track.measured_at = -inf if old.measured_ago is None else saved_at - old.measured_ago
        if in_same_bin:
            track.area, track.known_s, track.seen = old.mean * old.known_s, old.known_s, old.seen
