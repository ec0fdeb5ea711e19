"""A whole simulated building, for training, the demo, tests and benchmarks."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from zonecast.bins import Floats, Table, unknown
from zonecast.inference.calendar import Calendar, Span
from zonecast.signals import SETPOINTS, Mode, Signal
from zonecast.simulation.people import KINDS, WORK_KINDS, simulate_presence
from zonecast.simulation.rooms import daily_swing
from zonecast.simulation.thermostats import (
    HOME_ROUTINES,
    WORK_ROUTINES,
    simulate_setpoints,
    smooth_noise,
)
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

COLDEST_DAY_OF_YEAR = 20
OUTDOOR_CO2 = 420
AIRINGS_PER_OCCUPIED_BIN = 0.01


def simulate_building(
    zone_count: int,
    calendar: Calendar,
    first_bin: int,
    bins: int,
    seed: int,
    kinds: Sequence[str] = KINDS,
) -> Table:
    """Simulate every signal but door, motion and battery. Zones take `kinds` in turn."""
    rng = np.random.default_rng([seed, zone_count])
    span = calendar.span(first_bin, bins)
    present = simulate_presence(zone_count, calendar, first_bin, bins, seed, kinds)
    outdoor = _weather(span, rng)
    values = unknown(bins, zone_count, len(Signal))
    values[..., Signal.OCCUPIED] = present
    values[..., Signal.OUTDOOR_TEMPERATURE] = outdoor[:, None]
    values[..., Signal.MODE] = Mode.AUTO
    values[..., Signal.WINDOW_OPEN] = rng.random(present.shape) < AIRINGS_PER_OCCUPIED_BIN * present
    names = []
    for zone in range(zone_count):
        kind = kinds[zone % len(kinds)]
        names.append(f"{kind.replace(' ', '-')}-{zone + 1}")
        routines = WORK_ROUTINES if kind in WORK_KINDS else HOME_ROUTINES
        there = present[:, zone] > 0
        values[:, zone, SETPOINTS] = simulate_setpoints(span, routines, there, outdoor, rng)
    _condition_rooms(values, outdoor, rng)
    return Table(tuple(names), first_bin, np.round(values, 2, out=values))


def _weather(span: Span, rng: Generator) -> Floats:
    """Outdoor temperature in a temperate northern climate."""
    season = -np.cos(2 * np.pi * (span.day - COLDEST_DAY_OF_YEAR) / 365.25)
    daytime = daily_swing(span.slot)
    fronts = smooth_noise(len(span.day), 2 * BINS_PER_DAY, rng)
    return np.asarray(rng.uniform(11, 16) + 10 * season + 4 * daytime + 3 * fronts, np.float32)


def _condition_rooms(values: Floats, outdoor: Floats, rng: Generator) -> None:
    """Fill in the air and the power of rooms that leak heat and have plant of limited size."""
    zone_count = values.shape[1]
    leak = rng.uniform(0.015, 0.04, zone_count) / BINS_PER_HOUR
    capacity = rng.uniform(1.6, 3.2, zone_count) / BINS_PER_HOUR
    plant_kw, people_kw = rng.uniform(0.8, 2.5, zone_count), rng.uniform(0.1, 0.5, zone_count)
    room = values[0, :, Signal.HEAT_SETPOINT].copy()
    stale_air = np.zeros(zone_count)
    for now, outside in zip(values.transpose(0, 2, 1), outdoor, strict=True):
        present, airing = now[Signal.OCCUPIED], now[Signal.WINDOW_OPEN]
        room += leak * (1 + 5 * airing) * (outside - room) + 0.03 * present
        heating = np.clip((now[Signal.HEAT_SETPOINT] - room) / capacity, 0, 1)
        cooling = np.clip((room - now[Signal.COOL_SETPOINT]) / capacity, 0, 1)
        room += capacity * (heating - cooling)
        stale_air += 0.2 * (present * (1 - airing) - stale_air)
        now[Signal.TEMPERATURE] = room
        now[Signal.HEATING], now[Signal.COOLING] = heating, cooling
        now[Signal.CO2] = OUTDOOR_CO2 + 600 * stale_air
        now[Signal.HUMIDITY] = 35 + 0.7 * outside + 6 * stale_air
        now[Signal.POWER] = 0.05 + plant_kw * (heating + cooling) + people_kw * present
