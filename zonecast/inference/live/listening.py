"""The rule that "empty" needs unbroken listening: what a gap costs, and what makes up for it."""

from collections.abc import Collection, Iterable, Iterator
from enum import Enum, auto
from math import isnan, nan

from zonecast.inference.live.open_bin import OpenBin
from zonecast.inference.live.tracks import Track, TrackedDevice
from zonecast.inference.presence.evidence import LONGEST_BLIND_SPELL_S
from zonecast.inference.presence.sensors import Contact, PresenceSensor
from zonecast.readings import LinkNotice, Message, Reading


class PresenceVerdict(Enum):
    """What is to be done with a reading of presence."""

    SOUND = auto()
    MAY_BE_RETAINED = auto()
    """It is sound, and the broker should be asked whether it has retained it."""
    STALE = auto()


class Listening:
    """Applies what links say of their gaps to the open bin's devices and presence sensors."""

    def __init__(self, open_bin: OpenBin) -> None:
        self._open_bin = open_bin

    def weigh(self, reading: Reading, message: Message) -> PresenceVerdict:
        """Learn from the way that a reading of presence came, before the open bin takes it."""
        track = self._open_bin.track_of(reading.channel)
        assert track.sensor, "only presence comes this way"
        hearing = track.sensor.hearing
        if hearing.is_queued is None:  # not heard live yet, so no record has noted its gaps
            gap_ended = self._open_bin.gap_ended.get(message.link, 0.0)
            hearing.blind_until = max(hearing.blind_until, gap_ended)
        hearing.note_delivery(message)
        track.device.unsaved = True
        if track.sensor.is_motion:
            return PresenceVerdict.SOUND
        if not message.retain:
            is_unproven = hearing.take_report(reading)
            return PresenceVerdict.MAY_BE_RETAINED if is_unproven else PresenceVerdict.SOUND
        is_witnessed = track.sensor.witnessed and not isnan(track.held)
        is_believed = hearing.believes_retained(reading, is_witnessed)
        return PresenceVerdict.SOUND if is_believed else PresenceVerdict.STALE

    def set_link(self, link: str, up: bool, now: float) -> None:
        self.take(link, LinkNotice.UP if up else LinkNotice.DOWN, now)

    def take(self, link: str, notice: LinkNotice, now: float) -> None:
        devices, down_since = self._devices_on(link), self._open_bin.down_since
        if notice is LinkNotice.DOWN:
            down_since.setdefault(link, now)
            _break_contact(devices)
        elif notice is LinkNotice.RESUMING:
            self._resume(link, devices, now)
        elif notice is LinkNotice.UP:
            self._resume(link, devices, now)
            self._judge(devices, notice, now)
            down_since.pop(link, None)
        else:
            if notice is LinkNotice.LOST or link not in down_since:
                _break_contact(devices)
            self._judge(devices, notice, now)
        gap_ended = self._open_bin.gap_ended
        if link not in down_since:
            # The first time that a site's link comes up is where listening begins.
            gap_ended[link] = now if link in gap_ended or notice is not LinkNotice.UP else 0.0
        self._open_bin.refresh(devices, now)

    def miss(self, link: str, names: Collection[str], now: float) -> None:
        """A message from one of these devices was not read."""
        devices = [d for name in names if (d := self._open_bin.devices.get((link, name)))]
        _break_contact(devices)
        self._judge(devices, LinkNotice.LOST, now)
        if any(device.silence is None for device in devices):
            self._open_bin.gap_ended[link] = now
        self._open_bin.refresh(devices, now)

    def unconfirmed(self, link: str) -> list[str]:
        """The devices that can be reached now, and whose presence state is no longer known."""
        if link in self._open_bin.down_since:
            return []
        return [
            track.device.name
            for track, sensor in _sensors(self._devices_on(link))
            if isnan(track.held) and not (sensor.is_motion or track.device.dead)
        ]

    def _devices_on(self, link: str) -> list[TrackedDevice]:
        return [device for device in self._open_bin.devices.values() if device.link == link]

    def _resume(self, link: str, devices: Collection[TrackedDevice], now: float) -> None:
        """Allow for the time away, before anything that was sent in it is read."""
        open_bin = self._open_bin
        if link not in open_bin.down_since:
            return
        down_s, open_bin.down_since[link] = now - open_bin.down_since[link], now
        for device in devices:
            device.return_after(down_s, now)
        if down_s > LONGEST_BLIND_SPELL_S:
            open_bin.blind_until[link] = now
            for device in devices:
                device.forget_presence()
            for _, sensor in _sensors(devices):
                sensor.hearing.contact = Contact.LONG_BROKEN

    def _judge(self, devices: Iterable[TrackedDevice], notice: LinkNotice, now: float) -> None:
        """End a gap. Each sensor whose word it may have swallowed no longer says "empty"."""
        for track, sensor in _sensors(devices):
            if sensor.hearing.end_gap(notice):
                continue
            if not sensor.is_motion:
                track.held = nan if track.held == 0 else track.held
            elif track.device.silence:  # one that is yet to be heard goes by `gap_ended`
                sensor.hearing.blind_until = now


def _break_contact(devices: Iterable[TrackedDevice]) -> None:
    for _, sensor in _sensors(devices):
        if sensor.hearing.contact is Contact.UNBROKEN:
            sensor.hearing.contact = Contact.BROKEN


def _sensors(devices: Iterable[TrackedDevice]) -> Iterator[tuple[Track, PresenceSensor]]:
    return ((track, track.sensor) for device in devices for track in device.tracks if track.sensor)
