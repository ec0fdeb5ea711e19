"""The demo's simulated building: rooms whose thermostats follow advice, and an always-on twin."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from zonecast.bins import Floats, Table
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.comfort import is_off, shortfall
from zonecast.signals import SETPOINTS, Signal
from zonecast.simulation.building import simulate_building
from zonecast.simulation.rooms import USUAL_COUPLING, USUAL_LOSS, RoomPhysics, Rooms
from zonecast.simulation.timers import timetables
from zonecast.timebase import BIN_S, BINS_PER_DAY, load_timezone

TIMEZONE = "America/Halifax"
START_BIN = int(datetime(2026, 2, 10, 18, tzinfo=load_timezone(TIMEZONE)).timestamp() // BIN_S)
"""A Tuesday evening in winter, as the offices empty. Today might be summer, or a holiday."""
HISTORY_BINS = 28 * BINS_PER_DAY
FUTURE_BINS = 14 * BINS_PER_DAY

_KINDS = ("office", "shared office", "meeting room", "home", "shop", "lecture room")
_SEED = 1
_OLD_TIMER_BINS, _OLD_TIMER_C = 14 * BINS_PER_DAY, 4
"""The history starts under a night setback: a room that never cools teaches nothing."""
_PLANT_KW, _STANDBY_KW = 1.5, 0.05
_ADVISED = 1
"""Of the two copies of each room. The first is the twin."""


class DemoBuilding:
    """Owns the rooms, and fills in `table` as they run. Its setpoints are the occupants' own."""

    def __init__(self, zone_count: int) -> None:
        calendar, first_bin = Calendar(TIMEZONE), START_BIN - HISTORY_BINS
        bins = HISTORY_BINS + FUTURE_BINS
        self.table = simulate_building(zone_count, calendar, first_bin, bins, _SEED, _KINDS)
        values, rng = self.table.values, np.random.default_rng(_SEED)
        self.own = (rng.integers(41, 45, (zone_count, 1)) / 2 + [0, 4]).astype(np.float32)
        self.held = self.own.copy()
        """[zone, target]: what the thermostats hold."""
        values[..., SETPOINTS], values[..., Signal.WINDOW_OPEN] = self.own, 0
        night = np.flatnonzero(~timetables(calendar.span(first_bin, _OLD_TIMER_BINS))[:, 1])
        values[night, :, Signal.HEAT_SETPOINT] -= _OLD_TIMER_C
        loss = (USUAL_LOSS * rng.uniform(0.8, 1.2, zone_count)).astype(np.float32)
        physics = RoomPhysics.with_usual_plant(
            loss, np.full_like(loss, USUAL_COUPLING), values[:, 0, Signal.OUTDOOR_TEMPERATURE]
        )
        self._rooms = Rooms(physics, self.own[:, 0], copies=2)
        for position in range(HISTORY_BINS):
            self._step(position, values[position][:, SETPOINTS])
        self._energy = np.zeros((2, zone_count))
        self._was_occupied = values[HISTORY_BINS - 1, :, Signal.OCCUPIED]
        self.arrivals = self.arrivals_off = 0

    @property
    def temperature(self) -> Floats:
        """[zone], now."""
        air: Floats = self._rooms.air[_ADVISED]
        return air

    def saving(self, zones: int | slice = slice(None)) -> float:
        """The share of the twin's energy that these zones have saved since the start."""
        twin, advised = (each[zones].sum() for each in self._energy)
        return float(1 - advised / twin) if twin else 0.0

    def let_in(self, zone: str, number: int) -> None:
        """Someone comes during this bin, and stays through the next."""
        position = number - self.table.first_bin
        visit = slice(position, position + 2)
        self.table.values[visit, self.table.zones.index(zone), Signal.OCCUPIED] = 1

    def run_bin(self, number: int) -> None:
        position = number - self.table.first_bin
        self._energy += self._step(position, self.held)
        now = self.table.values[position]
        arrived = now[:, Signal.OCCUPIED] > self._was_occupied
        self._was_occupied = now[:, Signal.OCCUPIED].copy()
        self.arrivals += int(arrived.sum())
        self.arrivals_off += int((arrived & is_off(shortfall(now))).sum())

    def readings(self, number: int, signals: Sequence[Signal]) -> Table:
        """What the devices report in one bin."""
        shown = self.table.values[number - self.table.first_bin].copy()
        shown[:, SETPOINTS] = self.held
        shown[:, [signal for signal in Signal if signal not in signals]] = np.nan
        return Table(self.table.zones, number, shown[None])

    def _step(self, position: int, held: Floats) -> Floats:
        now = self.table.values[position]
        setpoints = np.stack([now[:, SETPOINTS], held])
        rooms = self._rooms.step(
            setpoints, now[:, Signal.OUTDOOR_TEMPERATURE], now[:, Signal.OCCUPIED]
        )
        running = rooms.running[_ADVISED]
        now[:, Signal.TEMPERATURE] = rooms.temperature[_ADVISED].round(2)
        now[:, (Signal.HEATING, Signal.COOLING)] = running.round(2)
        now[:, Signal.POWER] = (_STANDBY_KW + _PLANT_KW * running.sum(axis=1)).round(2)
        return rooms.energy
