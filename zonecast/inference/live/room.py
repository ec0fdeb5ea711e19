"""What a zone's thermometers, thermostats and windows say at this moment."""

from collections.abc import Sequence
from math import inf, isnan

import numpy as np

from zonecast.bins import Floats
from zonecast.inference.calendar import Calendar
from zonecast.inference.live.moment import Obstacle
from zonecast.inference.live.open_bin import OpenBin
from zonecast.inference.live.restraints import Extremes, room_range
from zonecast.inference.live.setback import Setback
from zonecast.inference.presence.programme import Hand, asks_for_more, most_asked_so_far, whose_hand
from zonecast.inference.rules import Caps
from zonecast.inference.ticks import COOL, HEAT, ZoneResult
from zonecast.signals import SETPOINTS, Mode, Signal


class Room:
    """Owns the temperatures that rule out one zone's setback, and reads its dials."""

    def __init__(self, number: int, setback: Setback, open_bin: OpenBin) -> None:
        self.extremes = Extremes()
        self.caps: Caps | None = None
        """Those in force, which are not known until the first tick."""
        self._number, self._setback, self._open_bin = number, setback, open_bin
        self._before_stop: Floats | None = None

    @property
    def has_open_window(self) -> bool:
        return self._open_bin.window_open_since(self._number) < inf

    def set_caps(self, caps: Caps) -> None:
        self.caps = caps
        self._open_bin.set_mild_range(self._number, *room_range(caps))

    def whose_hand(self, result: ZoneResult | None, now: float, calendar: Calendar) -> Hand:
        before = np.array(self._setback.last_own, np.float32)
        if result is None:
            self._before_stop = before
            return Hand.UNSURE
        return whose_hand(result.programme, before, self._setpoints(), now, calendar)

    def was_raised_in_stop(self, result: ZoneResult) -> bool:
        """Judge, once, a turn that was found at a start. Its time is unknown, but not its size."""
        before, self._before_stop = self._before_stop, None
        if before is None:
            return False
        return bool(asks_for_more(self._setpoints(), most_asked_so_far(result.programme, before)))

    def _setpoints(self) -> Floats:
        return np.array([self._open_bin.current(self._number, s) for s in SETPOINTS], np.float32)

    def judge_temperatures(self, severe_cold_c: float) -> bool:
        """Return whether one has passed its limit, or is back within it."""
        extremes, open_bin, zone = self.extremes, self._open_bin, self._number
        room = open_bin.current(zone, Signal.TEMPERATURE)
        outdoors = open_bin.current(zone, Signal.OUTDOOR_TEMPERATURE)
        low, high = room_range(self.caps) if self.caps else (-inf, inf)
        if not (extremes.standing or room < low or room > high or outdoors < severe_cold_c):
            return False
        before = set(extremes.standing)
        if self.caps:
            extremes.judge_room(room, open_bin.sensor_values(zone, Signal.TEMPERATURE), self.caps)
        sensors = open_bin.sensor_values(zone, Signal.OUTDOOR_TEMPERATURE)
        extremes.judge_outdoors(outdoors, sensors, severe_cold_c)
        return extremes.standing.keys() != before

    def why_no_value(self, own: Sequence[float], mode: float) -> Obstacle | None:
        """A zone with no thermostat has none to wait for: it may switch something else."""
        if self._setback.is_in_doubt:
            return Obstacle.SETPOINT_IN_DOUBT
        if self._open_bin.gives_no_reading(self._number, Signal.MODE):
            return Obstacle.SETPOINT_UNKNOWN  # a dial that is listed for heating may be cooling
        in_use = [HEAT] if mode == Mode.HEAT else [COOL] if mode == Mode.COOL else [HEAT, COOL]
        unknown = [SETPOINTS[target] for target in in_use if isnan(own[target])]
        for signal in unknown:
            if not isnan(self._open_bin.current(self._number, signal)):
                return Obstacle.THERMOSTATS_DISAGREE
        for target in in_use:
            if self._setback.is_blank(SETPOINTS[target]):
                return Obstacle.SETPOINT_UNKNOWN
        if len(unknown) < len(in_use):
            return None
        is_heard = bool(self._open_bin.signals(self._number))
        return Obstacle.SETPOINT_UNKNOWN if self._setback.has_thermostat or not is_heard else None
