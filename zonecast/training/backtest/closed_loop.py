"""Rival controllers, each running simulated rooms that the history's real people use."""

from enum import IntEnum

import numpy as np

from zonecast.bins import ClosedBin, Flags, Floats, History, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.arrays import or_zero
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT, mode_allows, shortfall
from zonecast.inference.forecast.outlook import Outlook
from zonecast.inference.forecast.policy.damp import humidity_at
from zonecast.inference.forecast.policy.planner import Planner
from zonecast.inference.forecast.setback_scores import SetbackSum, tally_setbacks
from zonecast.inference.rules import ZoneRules
from zonecast.signals import SETPOINT_COLUMNS, SETPOINTS, Signal
from zonecast.simulation.rooms import RoomBin, Rooms
from zonecast.simulation.timers import Timers
from zonecast.timebase import BINS_PER_HOUR
from zonecast.training.backtest.conditions import Conditions


class Controller(IntEnum):
    """Who sets the thermostats. In lower case, the names are JSON keys."""

    ALWAYS_ON = 0
    TIMER = 1
    SENSOR_TIMER = 2
    ZONECAST = 3


_TIMERS = slice(Controller.TIMER, Controller.SENSOR_TIMER + 1)
_SENSES_PEOPLE = np.array([each is not Controller.TIMER for each in Controller])[:, None]


class ClosedLoop:
    """Steps every controller's rooms together, and sums what they used and what people found.

    Arrays are [controller, zone]. Where nobody knows who was there, all hold the own setpoints.
    """

    def __init__(self, history: History, calendar: Calendar, rules: ZoneRules) -> None:
        self.conditions = conditions = Conditions.of(history, calendar)
        zones, self._first_bin = len(history.zones), history.first_bin
        self._own, self._mode = conditions.first_setpoints.copy(), unknown(zones)
        self._rooms = Rooms(conditions.rooms.physics, self._start_c(), len(Controller))
        span = calendar.span(history.first_bin, len(conditions.outdoor))
        self._timers = Timers(span, conditions.timetable)
        self._planner = Planner(zones, calendar)
        self._planner.set_rules([rules] * zones)
        self._caps = np.array([rules.caps, rules.sleeper_caps], np.float32)
        self._has_sleeper = np.ones(zones, np.bool_)
        self._advised_depths = np.zeros((zones, len(SETPOINTS)), np.float32)
        self._was_occupied, self._p_occupied = unknown(2, zones)
        self.bins = np.zeros(zones, np.int64)
        """Those that were scored."""
        self.energy = np.zeros((len(Controller), zones))
        self.kelvin_hours = np.zeros_like(self.energy)
        self.tally = np.zeros((len(Controller), zones, len(SetbackSum)))

    def step(self, values: Floats, occupied: Floats, outlook: Outlook, scored: Flags) -> None:
        """Run a history's bin, and take advice from the forecast that was issued at its end."""
        position = outlook.issued_bin - 1 - self._first_bin
        own = self._own_setpoints(values)
        outdoor = values[:, Signal.OUTDOOR_TEMPERATURE]
        outdoor = np.where(np.isnan(outdoor), self.conditions.outdoor[position], outdoor)
        held = self._held(position, own, outdoor, occupied)
        rooms = self._rooms.step(held, outdoor, or_zero(occupied))
        self._timers.observe(occupied)

        simulated = self._as_measured(values, rooms, outdoor)
        closed = _closed_bin(outlook.issued_bin - 1, simulated, held)
        self._count(closed, rooms.energy, occupied, scored)
        self._was_occupied = occupied.copy()

        ours = _closed_bin(closed.number, simulated[Controller.ZONECAST], held[Controller.ZONECAST])
        self._planner.observe(ours, occupied, self._p_occupied)
        self._p_occupied = outlook.p_occupied[:, 0]
        advised = self._planner.setpoints(outlook, self._planner.plan(outlook))
        self._advised_depths = np.fmax((self._own - advised) * TOWARDS_COMFORT, 0)
        self._has_sleeper = outlook.has_sleeper

    def _start_c(self) -> Floats:
        heat, cool = self._own.T
        start: Floats = np.fmin(np.fmax(self.conditions.outdoor[0], heat), cool)
        return start

    def _own_setpoints(self, values: Floats) -> Floats:
        """[zone, target]: the last known, with NaN for a plant that the mode leaves off."""
        setpoints, mode = values[:, SETPOINT_COLUMNS], values[:, Signal.MODE]
        np.copyto(self._own, setpoints, where=~np.isnan(setpoints))
        np.copyto(self._mode, mode, where=~np.isnan(mode))
        own = np.where(mode_allows(self._mode), self._own, np.nan)
        np.copyto(own[:, 1], own[:, 0], where=own[:, 0] > own[:, 1])  # the plants never fight
        return own

    def _held(self, position: int, own: Floats, outdoor: Floats, occupied: Floats) -> Floats:
        """[controller, zone, target]: the setpoints that run a bin. An arrival is at its start."""
        bins_later = np.maximum(self._timers.bins_until_on(position) - 1, 0)
        if_later = self._rooms.reach(bins_later, outdoor)[_TIMERS]
        deepest = self._deepest(own)
        timed = self._timers.setpoints(position, own, deepest, if_later)
        # Advice keeps its depth through a step of the thermostat's programme, within the caps.
        advised = _setback(own, np.minimum(self._advised_depths, (own - deepest) * TOWARDS_COMFORT))
        wished = np.concatenate([own[None], timed, advised[None]])
        depth = np.fmax((own - wished) * TOWARDS_COMFORT, 0)
        depth[np.isnan(occupied) | (_SENSES_PEOPLE & (occupied > 0))] = 0
        return _setback(own, depth)

    def _deepest(self, own: Floats) -> Floats:
        caps = self._caps[self._has_sleeper.astype(np.intp)]
        return _setback(own, ((own - caps[:, 1:]) * TOWARDS_COMFORT).clip(0, caps[:, :1]))

    def _as_measured(self, values: Floats, rooms: RoomBin, outdoor: Floats) -> Floats:
        """[controller, zone, signal]: a history's bin, as sensors in these rooms would give it."""
        simulated = np.tile(values, (len(Controller), 1, 1))
        simulated[..., SETPOINT_COLUMNS], simulated[..., Signal.MODE] = self._own, self._mode
        simulated[..., Signal.TEMPERATURE] = rooms.temperature
        simulated[..., Signal.OUTDOOR_TEMPERATURE] = outdoor
        simulated[..., (Signal.HEATING, Signal.COOLING)] = rooms.running
        simulated[..., Signal.WINDOW_OPEN] = 0
        real_c = values[:, Signal.TEMPERATURE]
        real_c = np.where(np.isnan(real_c), rooms.temperature[Controller.ALWAYS_ON], real_c)
        humidity = values[:, Signal.HUMIDITY]
        simulated[..., Signal.HUMIDITY] = humidity_at(rooms.temperature, humidity, real_c)
        return simulated

    def _count(self, closed: ClosedBin, energy: Floats, occupied: Floats, scored: Flags) -> None:
        known = scored & ~np.isnan(occupied)
        self.bins += known
        self.energy += known * energy
        short_by = np.fmax(shortfall(closed.values), 0).reshape(energy.shape)
        self.kelvin_hours += (scored & (occupied > 0)) * short_by / BINS_PER_HOUR
        arrived = np.tile(occupied > self._was_occupied, len(Controller))
        tally = tally_setbacks(closed, np.tile(occupied, len(Controller)), arrived)
        self.tally += known[:, None] * tally.reshape(self.tally.shape)


def _setback(own: Floats, depths: Floats) -> Floats:
    return np.asarray(own - depths * TOWARDS_COMFORT, np.float32)


def _closed_bin(number: int, values: Floats, held: Floats) -> ClosedBin:
    """Any controllers' zones follow one another. Thermostats do just as they are advised."""
    values, held = values.reshape(-1, len(Signal)), held.reshape(-1, len(SETPOINTS))
    own = values[:, SETPOINT_COLUMNS]
    is_set_back = (own - held) * TOWARDS_COMFORT > 0
    applied, advised = np.where(is_set_back, held, np.nan), np.where(is_set_back, held, own)
    return ClosedBin(number, values, applied, advised)
