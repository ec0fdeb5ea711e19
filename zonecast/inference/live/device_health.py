"""How each device is doing at this moment, and the alarms that follow from it."""

from collections.abc import Iterable
from math import isnan

from zonecast.inference.live.open_bin import SITE, OpenBin
from zonecast.inference.live.tracks import Track, TrackedDevice
from zonecast.inference.publication import (
    DEVICE_SILENT,
    LOW_BATTERY,
    SENSOR_STUCK,
    WINDOW_OPEN,
    DeviceStatus,
    ZoneNow,
    shown,
)
from zonecast.inference.ticks import Values
from zonecast.readings import WEATHER_LINK
from zonecast.signals import SETPOINTS, Signal


def device_alarms(open_bin: OpenBin, zone: int, of_tick: Values) -> Values:
    """`of_tick` are the last tick's flags, since some alarms take closed bins to raise."""
    raised = _alarms(open_bin, open_bin.devices_in(zone), zone)
    return {
        DEVICE_SILENT: DEVICE_SILENT in raised,
        LOW_BATTERY: LOW_BATTERY in raised,
        SENSOR_STUCK: SENSOR_STUCK in raised or of_tick[SENSOR_STUCK],
        WINDOW_OPEN: of_tick[WINDOW_OPEN] and open_bin.current(zone, Signal.WINDOW_OPEN) != 0,
    }


def site_device_alarms(open_bin: OpenBin) -> Values:
    is_link_down = bool(open_bin.down_since.keys() - {WEATHER_LINK})
    devices, site_wide = open_bin.devices.values(), open_bin.devices_in(SITE)
    return {
        "alarm_controller_down": is_link_down or any(device.controller for device in devices),
        "alarm_site_sensor_silent": any(_is_site_sensor_silent(open_bin, d) for d in site_wide),
    }


def device_statuses(open_bin: OpenBin, zone: int) -> list[DeviceStatus]:
    return [_status(open_bin, device, zone) for device in open_bin.devices_in(zone)]


def zone_now(open_bin: OpenBin, zone: int) -> ZoneNow:
    own = [open_bin.current(zone, setpoint) for setpoint in SETPOINTS]
    setbacks = (open_bin.applied(zone, setpoint) for setpoint in SETPOINTS)
    return ZoneNow(
        shown(open_bin.current(zone, Signal.TEMPERATURE)),
        [shown(value) for value in own],
        [shown(a if b is None else b) for a, b in zip(own, setbacks, strict=True)],
        [
            _status(open_bin, device, zone)
            for device in open_bin.devices_in(zone)
            if open_bin.is_cut_off(device) or _alarms(open_bin, [device], zone)
        ],
    )


def _status(open_bin: OpenBin, device: TrackedDevice, zone: int) -> DeviceStatus:
    tracks = _tracks_in(device, zone)
    states = {
        "link down": device.link in open_bin.down_since,
        "controller down": device.controller,
        "dead": device.dead,
        "not heard yet": device.silence is None,
        "silent": device.silent,
    }
    return DeviceStatus(
        device.name,
        device.link,
        next((state for state, holds in states.items() if holds), "ok"),
        int(device.silence.last_heard * 1000) if device.silence else None,
        {track.signal.key: shown(track.value) for track in tracks},
        {t.signal.key: t.applied for t in tracks if t.applied is not None and not isnan(t.value)},
        list(dict.fromkeys(_alarms(open_bin, [device], zone))),
        {track.signal.key: track.fault for track in tracks if track.fault},
    )


def _alarms(open_bin: OpenBin, devices: Iterable[TrackedDevice], zone: int) -> list[str]:
    alarms = []
    for device in devices:
        if _is_site_sensor_silent(open_bin, device) if zone == SITE else open_bin.is_lost(device):
            alarms.append(DEVICE_SILENT)
        for track in device.tracks:
            if track.zone != zone:
                continue
            if track.is_low:
                alarms.append(LOW_BATTERY)
            if track.fault:
                alarms.append(DEVICE_SILENT)
            if track.sensor and track.sensor.stuck:
                alarms.append(SENSOR_STUCK)
    return alarms


def _tracks_in(device: TrackedDevice, zone: int) -> list[Track]:
    return [track for track in device.tracks if track.zone == zone]


def _is_site_sensor_silent(open_bin: OpenBin, device: TrackedDevice) -> bool:
    """The weather's link raises no alarm of its own, so its silence counts while it is down."""
    has_no_value = device.silence is not None and all(isnan(t.held) for t in device.tracks)
    is_old = device.silent and (device.link == WEATHER_LINK or not open_bin.is_cut_off(device))
    has_fault = any(track.fault for track in _tracks_in(device, SITE))
    return open_bin.is_lost(device) or has_no_value or has_fault or is_old
