"""Tracked devices to their stored records, and back."""

from collections.abc import Callable, Mapping, Sequence
from math import inf, isinf, isnan, nan

import numpy as np
from msgspec.structs import replace

from zonecast.config.identity import under_new_names
from zonecast.inference.checkpoint import (
    SavedAdvisor,
    SavedDevice,
    SavedDial,
    SavedHearing,
    SavedSensor,
    SavedTrack,
)
from zonecast.inference.expiry import Silence
from zonecast.inference.live.setback import Phase, Recommended
from zonecast.inference.live.tracks import Track, TrackedDevice
from zonecast.inference.presence.sensors import Contact, Hearing
from zonecast.signals import TEMPERATURES, Signal
from zonecast.timebase import BIN_S

_KEY_ENDS = {Signal.HEAT_SETPOINT.key: "from", Signal.COOL_SETPOINT.key: "to"}


def save_device(
    device: TrackedDevice, zone_names: Sequence[str], now: float, *, exact: bool
) -> SavedDevice:
    """Unless `exact`, keep whole seconds and hundredths, which compress to a third of the size."""
    silence = device.silence
    assert silence, "only a device that has been heard has anything to save"
    seconds: Callable[[float], float] = float if exact else int
    return SavedDevice(
        device.link,
        device.name,
        now,
        seconds(silence.first_heard),
        seconds(now - silence.last_heard),
        seconds(silence.longest_gap),
        silence.repeats_heard,
        device.dead,
        device.controller,
        device.silent,
        [_save_track(track, zone_names[track.zone], now, exact) for track in device.tracks],
    )


def load_device(
    device: TrackedDevice,
    record: SavedDevice,
    zone_numbers: Mapping[str, int],
    site_saved_at: float,
    now: float,
) -> None:
    """Bring a new device to where the saved one stood at `now`, which is `site_saved_at`.

    If the clock has been set back since, `now` is earlier, and ages count from it.
    """
    saved_at = min(record.saved_at, now)
    heard = saved_at - record.heard_ago
    first_heard = min(record.first_heard, heard)
    device.silence = Silence(first_heard, heard, record.longest_gap, record.repeats_heard)
    device.dead, device.controller, device.silent = record.dead, record.controller, record.silent
    by_place = {(zone_numbers.get(old.zone), old.signal): old for old in record.tracks}
    # A device whose zone has another name now is still reporting the same things.
    by_signal = {old.signal: old for old in record.tracks}
    for track in device.tracks:
        track.since = max(saved_at, now // BIN_S * BIN_S)
        key = track.signal.key
        if old := by_place.get((track.zone, key)) or by_signal.get(key):
            _load_track(track, old, saved_at, in_same_bin=record.saved_at // BIN_S == now // BIN_S)
            if track.dial:  # a zone that was saved on its own may be ahead of the site
                track.dial.shift(saved_at - min(record.saved_at, site_saved_at))


def renamed(saved: SavedAdvisor, former: Mapping[str, str]) -> SavedAdvisor:
    """The same state under the zones' present names. `former` gives those that it uses."""
    present = {old: new for new, old in former.items()}
    devices = []
    for device in saved.devices:
        tracks = [replace(old, zone=present.get(old.zone, old.zone)) for old in device.tracks]
        devices.append(replace(device, tracks=tracks))
    return replace(saved, devices=devices, zones=under_new_names(saved.zones, former))


def restore_values(saved: SavedAdvisor) -> dict[str, dict[str, float]]:
    """By zone and published key, the own setpoints of thermostats that were advised a setback."""
    own: dict[tuple[str, str], set[float]] = {}
    for device in {(device.link, device.name): device for device in saved.devices}.values():
        for track in device.tracks:
            if track.dial and _was_advised(track.dial) and not isnan(track.held):
                place = track.zone, _KEY_ENDS[track.signal]
                own.setdefault(place, set()).add(round(track.held, 2))
    values: dict[str, dict[str, float]] = {}
    for (zone, end), (value, *others) in own.items():
        if not others:
            keys = (f"restore_{end}", f"recommended_{end}")
            values.setdefault(zone, {}).update(dict.fromkeys(keys, value))
    return values


def _was_advised(dial: SavedDial) -> bool:
    return dial.requested is not None or dial.applied is not None or bool(dial.recommended)


def _save_track(track: Track, zone: str, now: float, exact: bool) -> SavedTrack:
    track.put(now, track.value)
    mean = track.area / track.known_s if track.known_s else 0.0
    age = None if isinf(track.measured_at) else now - track.measured_at
    seconds: Callable[[float], float] = float if exact else int
    known_s = track.known_s
    if not exact:
        age = None if age is None else int(age) + 1  # a later reading must not seem out of order
    # The thermal model reads slopes, and a hundredth of a degree can move a recovery.
    if not exact and track.signal in TEMPERATURES:
        mean = float(np.float32(mean))  # as in a stored bin: further digits only defeat compression
    elif not exact:
        mean = round(mean, 2) or mean  # a moment of presence must not round to none
        known_s = round(known_s)
    saved = SavedTrack(
        zone,
        track.signal.key,
        track.held,
        not isnan(track.value),
        mean,
        known_s,
        age,
        seconds(track.set_at),
        track.seen,
        fault=track.fault,
        is_low=track.is_low,
    )
    if dial := track.dial:
        saved.dial = SavedDial(
            dial.phase.value,
            dial.requested,
            seconds(dial.echo_until),
            dial.applied,
            dial.unseen_s,
            dial.doubted,
            [(value, seconds(until)) for value, until in dial.recommended.until.items()],
            dial.recommended.unanswered_since,
            seconds(dial.ended_at),
            dial.is_guess,
        )
    if sensor := track.sensor:
        motion_at = seconds(sensor.motion_at)
        saved.sensor = SavedSensor(sensor.latches, motion_at, sensor.stuck, sensor.witnessed)
        saved.sensor.hearing = _save_hearing(sensor.hearing)
    return saved


def _save_hearing(hearing: Hearing) -> SavedHearing:
    return SavedHearing(
        hearing.contact.value,
        hearing.is_queued,
        hearing.blind_until,
        hearing.reported,
        hearing.reported_at,
        hearing.retained,
        hearing.retains,
    )


def _load_hearing(old: SavedHearing, saved_at: float) -> Hearing:
    return Hearing(
        Contact(old.contact),
        old.is_queued,
        min(old.blind_until, saved_at),
        old.reported,
        old.reported_at,
        old.retained,
        old.retains,
    )


def _load_track(track: Track, old: SavedTrack, saved_at: float, *, in_same_bin: bool) -> None:
    track.held, track.set_at = old.held, min(old.set_at, saved_at)
    track.fault, track.is_low = old.fault, old.is_low
    track.value = old.held if old.in_force else nan
    track.measured_at = -inf if old.measured_ago is None else saved_at - old.measured_ago
    if in_same_bin:
        track.area, track.known_s, track.seen = old.mean * old.known_s, old.known_s, old.seen
    if (dial := track.dial) and old.dial:
        dial.phase, dial.applied = Phase(old.dial.phase), old.dial.applied
        dial.requested, dial.echo_until = old.dial.requested, old.dial.echo_until
        dial.unseen_s, dial.doubted = old.dial.unseen_s, old.dial.doubted
        dial.ended_at, dial.is_guess = old.dial.ended_at, old.dial.is_guess
        dial.recommended = Recommended(dict(old.dial.recommended), old.dial.unanswered_since)
    if (sensor := track.sensor) and old.sensor:
        sensor.latches |= old.sensor.latches
        sensor.motion_at = min(old.sensor.motion_at, saved_at)
        sensor.stuck, sensor.witnessed = old.sensor.stuck, old.sensor.witnessed
        if old.sensor.hearing:
            sensor.hearing = _load_hearing(old.sensor.hearing, saved_at)
