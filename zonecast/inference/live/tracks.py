"""A device, and the track that each of its signals leaves through the open bin."""

from enum import Enum, auto
from math import inf, isnan, nan

import msgspec

from zonecast.inference.expiry import Silence
from zonecast.readings import Reading
from zonecast.signals import ANY_MOMENT, LAST_VALUE, PRESENCE, SETPOINTS, Signal
from zonecast.timebase import BIN_S

UNSEEN_S = 60
"""How much of a bin may go unwatched before "nobody came" becomes "unknown"."""

SAME_SETPOINT_C = 0.2
ROUNDED_SETPOINT_C = 0.3
"""A thermostat rounds what it is sent to a whole °F or half a °C."""

EVENTFUL = frozenset((*ANY_MOMENT, *LAST_VALUE))
"""Signals whose readings can change advice between ticks."""


class Change(Enum):
    ARRIVAL = auto()
    DIAL = auto()
    DOOR = auto()
    SENSING = auto()
    """A value became known, or unknown."""


class TrackedDevice(msgspec.Struct, eq=False):
    link: str
    name: str
    tracks: list["Track"] = []
    silence: Silence | None = None
    dead: bool = False
    controller: str = ""
    """The controller that it sits behind, while that is down."""
    silent: bool = False
    doubted: bool = True
    """Some of its values are out of force, so its next message must restore them."""
    unsaved: bool = False

    def hear(self, time: float, unchanged: "Track | None" = None) -> None:
        """`unchanged` is the track whose held value the device has just sent again."""
        if (silence := self.silence) is None:
            silence = self.silence = Silence(time, time)
        silence.hear(time, bool(unchanged and not silence.repeats and unchanged.repeats_unprompted))

    def return_after(self, unheard_s: float) -> None:
        """Allow for what it may have done while its link was down."""
        for track in self.tracks:
            track.witnessed &= unheard_s <= UNSEEN_S
            track.advised_until += unheard_s

    def forget_presence(self) -> None:
        """After a blind spell, a presence state may have changed unreported."""
        self.unsaved = True
        for track in self.tracks:
            if track.signal is Signal.OCCUPIED or (track.signal is Signal.MOTION and track.held):
                track.held = nan


class Track(msgspec.Struct, eq=False):
    device: TrackedDevice
    zone: int
    signal: Signal
    since: float
    held: float = nan
    """The last value reported. For a setpoint, the occupant's own."""
    value: float = nan
    """The value in force: `held`, or NaN while that cannot be trusted."""
    area: float = 0.0
    known_s: float = 0.0
    measured_at: float = -inf
    set_at: float = 0.0
    """When a mode last changed, or motion was last reported."""
    seen: bool = False
    """It was set at some moment of this bin, however brief."""
    witnessed: bool = False
    """It was heard being set, and its link has hardly been away since."""
    latches: bool = False
    stuck: bool = False
    advised: float = nan
    advised_until: float = 0.0
    applied: float = nan
    """The setback that the thermostat reports in place of `held`."""

    @property
    def repeats_unprompted(self) -> bool:
        """Someone who keeps moving makes any sensor repeat itself, and a restore is a change."""
        return isnan(self.applied) and not (self.held and self.signal in PRESENCE)

    def put(self, now: float, value: float) -> None:
        if not isnan(self.value):
            elapsed = now - self.since
            self.area += self.value * elapsed
            self.known_s += elapsed
        self.since = now
        self.value = value

    def already_knows(self, measured_at: float, is_news: bool) -> bool:
        """Whether a reading is out of order, or only replays the value that is held."""
        return measured_at < self.measured_at or not (is_news or isnan(self.held))

    def take(self, reading: Reading, now: float, is_news: bool) -> Change | None:
        """Hold a reading of an `EVENTFUL` signal, and say what happened."""
        value, signal = reading.value, self.signal
        if signal is Signal.MOTION:
            return self._take_motion(reading, now, is_news)
        if signal in SETPOINTS:
            turned = self._take_setpoint(value, now)
            return Change.DIAL if turned and is_news and not reading.by_mode else None
        if value == self.held or (reading.restated and self._outranks(reading)):
            return None
        self.held, self.set_at, self.witnessed = value, now, is_news
        if value != 1 or signal is Signal.MODE:
            return None
        self.seen |= is_news
        if signal is Signal.OCCUPIED:
            return Change.ARRIVAL
        return Change.DOOR if signal is Signal.DOOR_OPEN and is_news else None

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
        watched = known_s >= BIN_S - UNSEEN_S if self.signal in PRESENCE else known_s > 0
        return 0.0 if watched else nan

    def _outranks(self, restated: Reading) -> bool:
        """A broker may retain an "empty" of any age, if later reports were not retained."""
        is_there = self.signal is Signal.OCCUPIED and self.held == 1 and self.witnessed
        return is_there and restated.measured_at is None

    def _take_motion(self, reading: Reading, now: float, is_news: bool) -> Change | None:
        if (value := reading.value) != 1:
            self.latches |= value == 0
            self.held, self.stuck = value, False
            return None
        if not is_news:
            # Motion that comes late may be from a slow clock, with someone there now.
            if self.held != 1:
                self.held = 0.0 if reading.restated and not self.latches else nan
            return None
        self.held, self.stuck = float(self.latches), False
        self.seen, self.set_at = True, now
        return Change.ARRIVAL

    def _take_setpoint(self, value: float, now: float) -> bool:
        if self._is_echo(value, now):
            self.applied = value
            return False
        if isnan(value) and (now <= self.advised_until or not isnan(self.applied)):
            return False  # the thermostat may come back set back, and `held` is what to restore
        # An automation's restore may come back rounded, and must not move the occupant's value.
        restored = not isnan(self.applied) and abs(value - self.held) <= ROUNDED_SETPOINT_C
        turned = not restored and abs(value - self.held) > SAME_SETPOINT_C
        if not restored:
            self.held = value
        if not isnan(value):
            self.applied = nan
        return turned

    def _is_echo(self, setpoint: float, now: float) -> bool:
        """Whether a reported setpoint is zonecast's own setback, applied by an automation."""
        if abs(setpoint - self.applied) < SAME_SETPOINT_C:
            return True
        off = abs(setpoint - self.advised)
        near = off <= (0.5 if setpoint % 1 == 0 else ROUNDED_SETPOINT_C)
        return near and now <= self.advised_until and not off >= abs(setpoint - self.held)


def combine(signal: Signal, values: list[float]) -> float:
    """One value for a zone from those of its sensors. Modes come newest first."""
    known = [value for value in values if not isnan(value)]
    if not known:
        return nan
    if signal in ANY_MOMENT:
        # The sensor that is unknown may be the one that would have seen someone.
        return max(known) or (nan if signal in PRESENCE and len(known) < len(values) else 0.0)
    if signal is Signal.MODE:
        return known[0]
    if signal is Signal.BATTERY:
        return min(known)
    return sum(known) if signal is Signal.POWER else sum(known) / len(known)
