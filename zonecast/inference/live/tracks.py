"""A device, and the track that each of its signals leaves through the open bin."""

from enum import Enum, auto
from math import inf, isinf, isnan, nan, nextafter

import msgspec

from zonecast.inference.expiry import REPEATS_IN_A_RHYTHM, Silence
from zonecast.inference.live.setback import Dial
from zonecast.inference.presence.evidence import (
    of_all_sensors,
    shows_someone,
    survives_gap,
    was_watched,
)
from zonecast.inference.presence.sensors import PresenceSensor
from zonecast.inference.publication import BATTERY_LOW, BATTERY_REPLACED
from zonecast.readings import NEWS_S, Reading
from zonecast.signals import ANY_MOMENT, LAST_VALUE, POWERS, PRESENCE, Signal

EVENTFUL = frozenset((*ANY_MOMENT, *LAST_VALUE))
"""Signals whose readings can change advice between ticks."""

SAME_TIME_S = 2
"""A checkpoint rounds a time stamp by less than this."""
_STILL_LOW = -inf, nextafter(BATTERY_REPLACED, 0)
_STILL_CHARGED = nextafter(BATTERY_LOW, inf), inf


class Change(Enum):
    """What a reading meant for its zone."""

    ARRIVAL = auto()
    DIAL = auto()
    DOOR = auto()
    WINDOW_SHUT = auto()
    CO2 = auto()
    """The zone's has passed its ceiling."""
    SENSING = auto()
    """A value became known or unknown, a device failed or recovered, or a setting changed with
    nobody's hand in it."""
    TEMPERATURE = auto()
    """One may have passed its limit."""


class TrackedDevice(msgspec.Struct, eq=False):
    """Whether one device can be heard and believed, and its tracks."""

    link: str
    name: str
    tracks: list["Track"] = []
    silence: Silence | None = None
    """None until it has been heard."""
    dead: bool = False
    controller: str = ""
    """The controller that it sits behind, while that is down."""
    silent: bool = False
    doubted: bool = True
    """Some of its values are out of force, so its next message must restore them."""
    unsaved: bool = False
    condition: tuple[bool, ...] = (False,)
    """What its alarms were last judged by. The first says that it cannot be reached."""

    def hear(self, time: float, unchanged: "Track | None" = None) -> None:
        """`unchanged` is the track whose held value the device has just sent again."""
        if (silence := self.silence) is None:
            silence = self.silence = Silence(time, time)
        is_repeat = (
            unchanged is not None
            and silence.repeats_heard < REPEATS_IN_A_RHYTHM
            and unchanged.repeats_unprompted
        )
        silence.hear(time, is_repeat)

    def return_after(self, unheard_s: float, now: float) -> None:
        """Allow for what it may have done while its link was down."""
        for track in self.tracks:
            if track.sensor:
                track.sensor.return_after(unheard_s)
            elif track.dial:
                track.dial.return_after(unheard_s, now)

    def end_blind_spell(self, now: float) -> None:
        """It or its controller is back, and motion until now may have gone unreported."""
        for track in self.tracks:
            if track.sensor:
                track.sensor.hearing.blind_until = now

    def forget_presence(self) -> None:
        self.unsaved = True
        for track in self.tracks:
            if not survives_gap(track.signal, track.held):
                track.held = nan


class Track(msgspec.Struct, eq=False):
    """One signal of one device: its value, and what that adds up to in the open bin."""

    device: TrackedDevice
    zone: int
    signal: Signal
    since: float
    held: float = nan
    """The last value reported. For a setpoint, the occupant's own."""
    value: float = nan
    """The value in force: `held`, or unknown while that cannot be trusted."""
    area: float = 0.0
    known_s: float = 0.0
    measured_at: float = -inf
    set_at: float = 0.0
    """When a mode, door or window last changed."""
    seen: bool = False
    """It was set at some moment of this bin, however brief."""
    ceiling: float = inf
    """A CO2 reading above this may veto "empty". Each tick sets it, so it is not saved."""
    dial: Dial | None = None
    sensor: PresenceSensor | None = None
    lowest: float = -inf
    highest: float = inf
    """A reading between these two cannot end a setback, nor raise or clear an alarm."""
    fault: str = ""
    """Why its last report was no reading."""
    is_low: bool = False
    """It is a battery's, which needs replacing."""

    @property
    def applied(self) -> float | None:
        """The setback that a thermostat shows in place of `held`."""
        return self.dial.applied if self.dial else None

    @property
    def repeats_unprompted(self) -> bool:
        """Someone who keeps moving makes any sensor repeat itself, and a restore is a change."""
        return self.applied is None and not shows_someone(self.signal, self.held)

    def judge_battery(self) -> None:
        """An unknown charge changes nothing."""
        self.is_low = self.held <= BATTERY_LOW or (
            self.is_low and not self.held >= BATTERY_REPLACED
        )
        self.lowest, self.highest = _STILL_LOW if self.is_low else _STILL_CHARGED

    def put(self, now: float, value: float) -> None:
        if not isnan(self.value):
            elapsed = now - self.since
            self.area += self.value * elapsed
            self.known_s += elapsed
        self.since = now
        self.value = value

    def already_knows(self, reading: Reading, measured_at: float, now: float) -> bool:
        """Whether a reading no later than the last is out of order, or replays what is held."""
        if measured_at == self.measured_at:
            is_replay = reading.restated or (
                now - measured_at >= NEWS_S and self._repeats(reading.value)
            )
            return is_replay and not (isnan(self.held) or self._is_arrival(reading.value))
        if reading.restated:
            return not self._is_arrival(reading.value)
        if self._is_sign_of_someone(reading.value):
            return False
        # Long after the last report it is the clock that went back. That never empties a room.
        return now - self.measured_at < NEWS_S or shows_someone(self.signal, self.held)

    def is_new_despite_its_age(self, reading: Reading, measured_at: float) -> bool:
        """Whether a live report with an old time stamp comes from a wrong clock, not a cache."""
        if isinf(self.measured_at):
            return self._is_sign_of_someone(reading.value)
        has_moved = abs(measured_at - self.measured_at) > SAME_TIME_S
        return has_moved or not self._repeats(reading.value)

    def take(self, reading: Reading, now: float, is_news: bool) -> Change | None:
        """Hold a reading of an `EVENTFUL` signal, and say what happened."""
        if self.sensor:
            self.held, arrived = self.sensor.take(self.held, reading, now, is_news)
            self.seen |= arrived and is_news
            return Change.ARRIVAL if arrived else None
        if self.dial:
            return self._take_setpoint(self.dial, reading, now, is_news)
        if reading.value == self.held:
            return None
        self.held, self.set_at = reading.value, now
        if self.signal is Signal.MODE:
            return Change.SENSING
        if self.signal is Signal.WINDOW_OPEN and reading.value == 0:
            return Change.WINDOW_SHUT
        opened = is_news and reading.value == 1 and self.signal in ANY_MOMENT
        self.seen |= opened
        return Change.DOOR if opened and self.signal is Signal.DOOR_OPEN else None

    def close(self, end: float) -> float:
        """Sum up the bin that ends now, and begin the next."""
        self.put(end, self.value)
        area, known_s, seen = self.area, self.known_s, self.seen
        self.area = self.known_s = 0.0
        self.seen = False
        if self.signal not in EVENTFUL:
            return area / known_s if known_s else nan
        if self.signal in LAST_VALUE:
            return self.value
        if seen or area:
            return 1.0
        watched = was_watched(known_s) if self.sensor else known_s > 0
        return 0.0 if watched else nan

    def _take_setpoint(
        self, dial: Dial, reading: Reading, now: float, is_news: bool
    ) -> Change | None:
        doubted, was_overdue = dial.doubted, dial.is_overdue(now)
        if reading.known:
            self.held, turned = dial.take_known(self.held, reading.value, reading.known)
        else:
            self.held, turned = dial.take(self.held, reading.value, now, is_news)
        is_witnessed = is_news or bool(reading.known and reading.known.is_turn)
        if turned and is_witnessed and not reading.by_mode:
            return Change.DIAL
        has_changed = turned or dial.doubted != doubted or dial.is_overdue(now) < was_overdue
        return Change.SENSING if has_changed else None

    def _repeats(self, value: float) -> bool:
        if self.sensor and self.sensor.is_motion and not self.sensor.latches:
            return value == 1  # a bare event is not held
        return value == (self.held if self.applied is None else self.applied)

    def _is_arrival(self, value: float) -> bool:
        return self.signal is Signal.OCCUPIED and value == 1 and self.held != 1

    def _is_sign_of_someone(self, value: float) -> bool:
        if self.dial:
            return not (isnan(value) or self._repeats(value))
        return value == 1 and self.signal in ANY_MOMENT


def combine(signal: Signal, values: list[float]) -> float:
    """One value for a zone from those of its sensors. Modes come newest first."""
    if len(values) == 1:
        return values[0]
    if signal in PRESENCE:
        return of_all_sensors(values)
    known = [value for value in values if not isnan(value)]
    if not known:
        return nan
    if signal in ANY_MOMENT:
        return max(known)
    if signal is Signal.MODE:
        return known[0]
    if signal is Signal.BATTERY:
        return min(known)
    return sum(known) if signal in POWERS else sum(known) / len(known)
