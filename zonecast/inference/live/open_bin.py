"""Readings in, closed 15-minute bins out. Time is an argument, and never goes back."""

from collections.abc import Callable, Collection, Iterable, Sequence
from math import inf, isnan, nan

from zonecast.bins import ClosedBin
from zonecast.inference.checkpoint import SavedAdvisor, SavedDevice
from zonecast.inference.expiry import Expiry, Silence
from zonecast.inference.live.saving import load_device, save_device
from zonecast.inference.live.setback import ROUNDED_SETPOINT_C, Dial, Setback
from zonecast.inference.live.tracks import EVENTFUL, Change, Track, TrackedDevice, combine
from zonecast.inference.presence.sensors import PresenceSensor, Sensed
from zonecast.readings import NEWS_S, OUT_OF_ORDER, Channel, Liveness, Reading, Rejected
from zonecast.signals import FROM_THE_SITE, PRESENCE, SETPOINTS, SIGNAL_KEYS, Signal
from zonecast.timebase import BIN_S

SITE = -1
"""The zone number of a site-wide point."""
CLOCK_SKEW_S = 60
"""A payload time further ahead than this comes from a wrong clock, and is ignored."""


class OpenBin:
    """Owns the quarter of an hour under way: every device's values, and which links are heard."""

    def __init__(
        self,
        setbacks: dict[str, Setback],
        channels: Iterable[Channel],
        now: float,
        on_change: Callable[[int, Change, float], None],
        expiry: Expiry,
    ) -> None:
        """`setbacks` has every zone, in order. Each is given the dials of its thermostats."""
        self.number = int(now // BIN_S)
        self.devices: dict[tuple[str, str], TrackedDevice] = {}
        self.down_since: dict[str, float] = {}
        """By link. A link is up until it is reported down."""
        self.blind_until: dict[str, float] = {}
        """By link: the end of its last long outage."""
        self.gap_ended: dict[str, float] = {}
        """By link: the end of its last gap of any length, for devices that are yet to be heard."""
        self.on_site_trouble: Callable[[float], None] = lambda now: None
        """Called when a link, a controller or a site-wide sensor may have failed or recovered."""
        self._setbacks = setbacks
        self._zone_count = len(setbacks)
        self._zone_numbers = {zone: number for number, zone in enumerate(setbacks)} | {"": SITE}
        self._listening_since = now
        self._on_change = on_change
        self._expiry = expiry
        self._mild: dict[tuple[int, Signal], tuple[float, float]] = {}
        self._tracks: dict[Channel, Track] = {}
        self._groups: list[dict[Signal, list[Track]]] = [{} for _ in self._zone_numbers]
        for channel in channels:
            self._add_track(channel)

    def add(self, reading: Reading, now: float) -> Rejected | None:
        track = self._tracks.get(reading.channel) or self._add_track(reading.channel)
        device, measured = track.device, reading.measured_at
        heard, is_news = now, not reading.restated
        if measured is not None and measured < now + CLOCK_SKEW_S:
            if measured <= track.measured_at and track.already_knows(reading, measured, now):
                is_lost = measured < track.measured_at and reading.value != track.held
                return Rejected(device.name, OUT_OF_ORDER) if is_lost else None
            if now - measured < NEWS_S:
                heard = measured if measured < now else now
            elif not (is_news and track.is_new_despite_its_age(reading, measured)):
                heard, is_news = measured, False
            track.measured_at = measured
        if is_news:
            device.hear(heard, track if reading.value == track.held else None)
            device.dead, device.controller = False, ""
        elif heard < now or device.silence is None:
            device.hear(heard)
        device.unsaved = True
        if track.signal in EVENTFUL:
            self._take_event(track, reading, now, is_news)
            return None
        if is_news and not device.doubted:
            track.held = reading.value
            track.put(now, reading.value)
        else:
            track.held, track.fault = reading.value, reading.fault
            self.refresh([device], now)
        if reading.value > track.ceiling:
            self._check_co2(track.zone, track.ceiling, now)
        elif not track.lowest <= reading.value <= track.highest:
            self._take_outlier(track, reading, now)
        return None

    def withdraw(self, channel: Channel, now: float) -> None:
        """Go on as if a zone had never had this sensor."""
        if (track := self._tracks.pop(channel, None)) is None:
            return
        device, groups = track.device, self._groups[track.zone]
        device.tracks.remove(track)
        groups[track.signal].remove(track)
        if not groups[track.signal]:
            del groups[track.signal]
        if not device.tracks:
            del self.devices[device.link, device.name]
        device.unsaved = True
        self._report([track.zone], now)

    def set_co2_ceiling(self, zone: int, ppm: float) -> None:
        """Report `Change.CO2`, once, when a reading takes the zone above this."""
        for track in self._tracks_of(zone, Signal.CO2):
            track.ceiling = ppm

    def set_mild_range(self, zone: int, lowest: float, highest: float) -> None:
        """Report `Change.TEMPERATURE` for each of the room's readings outside this."""
        self._set_mild(zone, Signal.TEMPERATURE, (lowest, highest))

    def set_severe_cold(self, degrees: float) -> None:
        """The same, for outdoor readings under this."""
        for zone in self._zone_numbers.values():
            self._set_mild(zone, Signal.OUTDOOR_TEMPERATURE, (degrees, inf))

    def set_liveness(self, report: Liveness, now: float) -> None:
        devices = [d for name in report.devices if (d := self.devices.get((report.link, name)))]
        for device in devices:
            if report.alive and (device.controller if report.controller else device.dead):
                device.end_blind_spell(now)
            if report.controller:
                device.controller = "" if report.alive else report.controller
            else:
                device.dead = not report.alive
                if report.alive and not report.restated:
                    device.hear(now)
            if not report.alive:
                device.forget_presence()
        self.refresh(devices, now)

    def doubt_presence(self, now: float, until: float) -> None:
        """A part of what was heard until a time is lost, and an arrival may have been in it."""
        for device in self.devices.values():
            device.forget_presence()
            self.blind_until[device.link] = until
        self.apply_limits(now)

    def apply_limits(self, now: float) -> None:
        """Judge every value again, since it was loaded as other limits had left it."""
        self.refresh(self.devices.values(), now)

    def close(self) -> ClosedBin:
        """Close the open bin, and open the next."""
        closed = ClosedBin.blank(self.number, self._zone_count)
        self.number += 1
        end = self.number * BIN_S
        of_site = self._close_zone(SITE, end)
        for zone in range(self._zone_count):
            values = self._close_zone(zone, end)
            for measured, held in FROM_THE_SITE.items():
                if isnan(values[held]):
                    values[held] = of_site[measured]
            closed.values[zone] = values
            for target, signal in enumerate(SETPOINTS):
                if (applied := self.applied(zone, signal)) is not None:
                    closed.applied[zone, target] = applied
        self._expire(end)
        return closed

    def skip_to(self, now: float) -> None:
        """Open a later bin, just after a `close`. The time between is unknown."""
        self.number, self._listening_since = int(now // BIN_S), now
        for device in self.devices.values():
            for track in device.tracks:
                track.since = now
            device.forget_presence()
            self._put_in_force(device, now)

    def track_of(self, channel: Channel) -> Track:
        return self._tracks.get(channel) or self._add_track(channel)

    def current(self, zone: int, signal: Signal) -> float:
        tracks = self._groups[zone].get(signal)
        value = combine(signal, [track.value for track in tracks]) if tracks else nan
        if isnan(value) and signal is Signal.OUTDOOR_TEMPERATURE and zone != SITE:
            return self.current(SITE, signal)
        return value

    def applied(self, zone: int, setpoint: Signal) -> float | None:
        """What the zone's thermostats show, if any of them shows a setback."""
        known = [each for each in self._tracks_of(zone, setpoint) if not isnan(each.value)]
        if not [each for each in known if each.applied is not None]:
            return None
        return combine(setpoint, [t.value if t.applied is None else t.applied for t in known])

    def window_open_since(self, zone: int) -> float:
        """When the one that has been open longest was opened. Never, if none is known to be."""
        tracks = self._tracks_of(zone, Signal.WINDOW_OPEN)
        return min((track.set_at for track in tracks if track.value == 1), default=inf)

    def own_setpoint(self, zone: int, setpoint: Signal) -> float:
        """Unknown if the zone's thermostats disagree: no one setback or restore would suit all."""
        own, tracks = self.current(zone, setpoint), self._tracks_of(zone, setpoint)
        for track in tracks:
            if abs(track.value - own) > ROUNDED_SETPOINT_C:
                return nan
        return own

    def gives_no_reading(self, zone: int, signal: Signal) -> bool:
        return any(track.fault for track in self._tracks_of(zone, signal))

    def sensor_values(self, zone: int, signal: Signal) -> list[float]:
        """The value in force of each sensor that `current` may draw on."""
        values = [track.value for track in self._tracks_of(zone, signal)]
        if signal is Signal.OUTDOOR_TEMPERATURE and zone != SITE:
            return values + self.sensor_values(SITE, signal)
        return values

    def settle_dials(self, zone: int) -> None:
        """Put in force the own setpoints that are no longer in doubt."""
        for signal in SETPOINTS:
            for track in self._tracks_of(zone, signal):
                if track.dial and track.dial.doubted is not None:
                    now = max(each.since for each in track.device.tracks)
                    track.held, track.device.unsaved = track.dial.settle(now), True
                    self._put_in_force(track.device, now)

    def presence(self, zone: int) -> list[Sensed]:
        return [
            Sensed(track.sensor, track.value, self.blind_until.get(track.device.link, -inf))
            for signal in PRESENCE
            for track in self._tracks_of(zone, signal)
            if track.sensor
        ]

    def signals(self, zone: int) -> Iterable[Signal]:
        return self._groups[zone]

    def devices_in(self, zone: int) -> list[TrackedDevice]:
        groups = self._groups[zone].values()
        return list({track.device: None for tracks in groups for track in tracks})

    def is_cut_off(self, device: TrackedDevice) -> bool:
        """Whether its controller or its link is down."""
        return bool(device.controller) or device.link in self.down_since

    def is_lost(self, device: TrackedDevice) -> bool:
        """Whether it is dead or silent. One that is cut off is neither."""
        if self.is_cut_off(device):
            return False
        if device.dead or device.silence:
            # After a long outage, each gets until the next tick to speak.
            has_had_time = self.blind_until.get(device.link, -inf) < self.number * BIN_S
            return device.dead or (device.silent and has_had_time)
        unheard = Silence(self._listening_since, self._listening_since)
        limit_s = min(self._expiry.holds_for(unheard, track.signal) for track in device.tracks)
        return self.number * BIN_S - self._listening_since > limit_s

    def mark_dials_unsaved(self, zone: int) -> None:
        for signal in SETPOINTS:
            for track in self._tracks_of(zone, signal):
                track.device.unsaved = True

    def save_devices(self, now: float, *, changed_only: bool, exact: bool) -> list[SavedDevice]:
        zone_names, saved = list(self._zone_numbers), []
        for device in self.devices.values():
            if device.silence and (device.unsaved or not changed_only):
                device.unsaved = False
                saved.append(save_device(device, zone_names, now, exact=exact))
        return saved

    def load(self, saved: SavedAdvisor, now: float) -> None:
        """Fill a bin that was opened at `now`, which is no later than the save."""
        links = {device.link for device in self.devices.values()}
        self.down_since, self.blind_until, self.gap_ended = (
            {link: min(time, now) for link, time in times.items() if link in links}
            for times in (saved.down_since, saved.blind_until, saved.gap_ended)
        )
        newest = {(record.link, record.name): record for record in saved.devices}
        for key, record in newest.items():
            if device := self.devices.get(key):
                load_device(device, record, self._zone_numbers, saved.saved_at, now)
                self._judge_condition(device)
        for zone in range(self._zone_count):
            self._sort_modes(zone)

    def _tracks_of(self, zone: int, signal: Signal) -> Sequence[Track]:
        return self._groups[zone].get(signal, ())

    def _add_track(self, channel: Channel) -> Track:
        key, signal = (channel.link, channel.device), channel.signal
        device = self.devices.get(key) or self.devices.setdefault(key, TrackedDevice(*key))
        zone = self._zone_numbers[channel.zone]
        group = self._groups[zone].setdefault(signal, [])
        track = next((track for track in group if track.device is device), None)
        if track is None:
            track = Track(device, zone, signal, self.number * BIN_S)
            if signal in PRESENCE:
                track.sensor = PresenceSensor(is_motion=signal is Signal.MOTION)
            elif signal in SETPOINTS:
                track.dial = (
                    Dial() if zone == SITE else self._setbacks[channel.zone].add_dial(signal)
                )
            elif signal is Signal.BATTERY:
                track.judge_battery()
            group.append(track)
            device.tracks.append(track)
            if mild := self._mild.get((zone, signal)):
                self._set_mild(zone, signal, mild)
        if track.sensor:
            track.sensor.latches |= channel.latches
        self._tracks[channel] = track
        return track

    def _set_mild(self, zone: int, signal: Signal, mild: tuple[float, float]) -> None:
        self._mild[zone, signal] = mild
        tracks = self._tracks_of(zone, signal)
        for track in tracks:  # any reading of several sensors can take their mean outside
            track.lowest, track.highest = (inf, inf) if tracks[1:] else mild

    def _take_event(self, track: Track, reading: Reading, now: float, is_news: bool) -> None:
        change = track.take(reading, now, is_news)
        track.fault = reading.fault
        is_sound = not (track.device.doubted or track.fault)
        if is_news and is_sound and isnan(track.value) == isnan(track.held):
            track.put(now, track.held)
            changed: Collection[int] = ()
        else:
            changed = self._put_in_force(track.device, now)
        if track.signal is Signal.MODE:
            self._sort_modes(track.zone)
        # First, so that a sensor that returns with an arrival never shows the zone as empty.
        if change and track.zone != SITE:
            self._on_change(track.zone, change, now)
        if changed:
            self._report(changed, now)

    def _take_outlier(self, track: Track, reading: Reading, now: float) -> None:
        if track.signal is Signal.BATTERY or isnan(reading.value):
            track.fault = reading.fault
            self.refresh([track.device], now)
        else:
            self._on_change(track.zone, Change.TEMPERATURE, now)

    def _check_co2(self, zone: int, ceiling: float, now: float) -> None:
        if self.current(zone, Signal.CO2) > ceiling:
            self.set_co2_ceiling(zone, inf)
            self._on_change(zone, Change.CO2, now)

    def _sort_modes(self, zone: int) -> None:
        if modes := self._groups[zone].get(Signal.MODE):
            modes.sort(key=lambda mode: -mode.set_at)

    def refresh(self, devices: Iterable[TrackedDevice], now: float) -> None:
        changed: set[int] = set()
        for device in devices:
            device.unsaved = True
            changed |= self._put_in_force(device, now)
        self._report(changed, now)

    def _report(self, changed: Iterable[int], now: float) -> None:
        for zone in sorted(changed):
            if zone == SITE:
                self.on_site_trouble(now)
            else:
                self._on_change(zone, Change.SENSING, now)

    def _put_in_force(self, device: TrackedDevice, now: float) -> set[int]:
        """Put in force those of a device's values that can be trusted.

        Return the zones in which an alarm may change, or an `EVENTFUL` value became known or
        unknown. `SITE` is among them if one of its alarms may.
        """
        if (silence := device.silence) is None:
            return self._judge_condition(device)
        reachable = not (device.dead or self.is_cut_off(device))
        quiet_s = now - silence.last_heard
        expired = {
            track.signal
            for track in device.tracks
            if quiet_s > self._expiry.holds_for(silence, track.signal)
        }
        if not expired.isdisjoint(PRESENCE) and not device.silent:
            device.forget_presence()
        device.unsaved |= device.silent != bool(expired)
        device.silent = bool(expired)
        device.doubted = device.silent or not reachable
        changed = set()
        for track in device.tracks:
            device.doubted |= bool(track.fault) or (track.zone == SITE and isnan(track.held))
            value = track.held if reachable and track.signal not in expired else nan
            if isnan(value) != isnan(track.value):
                device.unsaved = True
                if track.signal in EVENTFUL or track.zone == SITE:
                    changed.add(track.zone)
            track.put(now, value)
        return changed | self._judge_condition(device)

    def _judge_condition(self, device: TrackedDevice) -> set[int]:
        """Return the zones, and `SITE`, whose alarms may change with this device's."""
        for track in device.tracks:
            if track.signal is Signal.BATTERY:
                track.judge_battery()
        is_cut_off = self.is_cut_off(device)
        faults = (track.is_low or bool(track.fault) for track in device.tracks)
        before = device.condition
        device.condition = (is_cut_off, device.silence is None, device.dead, device.silent, *faults)
        if device.condition == before:
            return set()
        zones = {track.zone for track in device.tracks}
        return zones if before[0] == is_cut_off else zones | {SITE}

    def _close_zone(self, zone: int, end: float) -> list[float]:
        values = [nan] * len(SIGNAL_KEYS)
        for signal, tracks in self._groups[zone].items():
            values[signal] = combine(signal, [track.close(end) for track in tracks])
        return values

    def _expire(self, now: float) -> None:
        """Take out of force the values of devices that have been silent, or set, too long."""
        soonest_s = self._expiry.soonest_s
        for device in self.devices.values():
            if device.silence and now - device.silence.last_heard > soonest_s:
                self._put_in_force(device, now)
        for zone in range(self._zone_count):
            for track in self._tracks_of(zone, Signal.MOTION):
                sensor = track.sensor
                if sensor and self._expiry.end_of_motion(track.held, sensor.motion_at) < now:
                    track.held, sensor.stuck, track.device.unsaved = nan, True, True
                    track.put(now, nan)
