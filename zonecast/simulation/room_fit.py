"""Fits the simple room to a history's temperatures, in the zones where they can tell."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from zonecast.bins import Flags, Floats, History, Ints, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.comfort import TOWARDS_COMFORT, mode_allows
from zonecast.signals import SETPOINTS, Signal
from zonecast.simulation.rooms import (
    MASS_LAG_HOURS,
    USUAL_COUPLING,
    USUAL_LOSS,
    RoomPhysics,
    design_load,
    unheated_level,
)
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

LOSS_BOUNDS, COUPLING_BOUNDS = (0.004, 0.4), (0, 1.5)
MOST_PLANT, LEAST_OVERSIZE = 12, 1.1
LEAST_HOURS, LEAST_RUNNING_HOURS = 24, 8
"""Of coasting, for the fabric to be fitted, and of full power, for a plant."""
LEAST_EXPLAINED = 0.3
"""The share of the squared hourly changes that a fit must explain."""

_SUNLIT_HOURS = range(9, 18)
_FULL_POWER_C, _IDLE_C = 1.0, 0.5
"""How far short of its setpoint a room has its plant flat out, and how far past it, off."""
_COASTING_C = 0.1
"""An hour's drift towards outdoors that shows a plant to be off, when it lasts."""
_LEAST_ACROSS_C = 5
"""Nearer to outdoors than this, a room's drift says more about its gains than its losses."""
_OUTLIER_C = (1.5, 0.5, 0.3)
"""For each pass, the hourly error beyond which an hour counts for less."""
_SPIKE_C = 3
_BARELY_RUNNING = 0.25
_BINS_AT_ONCE = 7 * BINS_PER_DAY
_PRIOR = np.array([USUAL_LOSS, USUAL_COUPLING, 0, 0])
_PRIOR_WEIGHT = np.diag([1, 1, 1e-3, 1e-3])


@dataclass(frozen=True, slots=True)
class FittedRooms:
    """Each zone's room, and which parts of it come from the history.

    Other plant is the usual, and so is other fabric, unless it can be the median of the fitted.
    """

    physics: RoomPhysics
    fabric_is_fitted: Flags
    plant_is_fitted: Flags
    """[zone, direction]"""


def fit_rooms(history: History, calendar: Calendar, outdoor: Floats) -> FittedRooms:
    """`outdoor` is the weather, by bin, for which plant that cannot be fitted is sized."""
    fit = _Regression(len(history.zones))
    if history.signals >= {Signal.TEMPERATURE, Signal.OUTDOOR_TEMPERATURE}:
        # The history is read again for each pass, since it may not fit in memory.
        for outlier_c in _OUTLIER_C:
            fit.improve(_telling_hours(history, calendar), outlier_c)
    weights = fit.weights.astype(np.float32)
    loss, coupling, plant = weights[:, 0], weights[:, 1], weights[:, 2:]
    fabric = (fit.coasting >= LEAST_HOURS) & (fit.explained >= LEAST_EXPLAINED)
    fabric &= (loss >= LOSS_BOUNDS[0]) & (loss <= LOSS_BOUNDS[1])
    loss[~fabric] = np.median(loss[fabric]) if fabric.any() else USUAL_LOSS
    coupling[~fabric] = np.median(coupling[fabric]) if fabric.any() else USUAL_COUPLING
    usual, load = RoomPhysics.with_usual_plant(loss, coupling, outdoor), design_load(loss, outdoor)
    # Far less than the load is no plant's full power: it was off, or its heat comes late.
    sized = fabric[:, None] & (fit.running >= LEAST_RUNNING_HOURS) & (plant > load / 2)
    plant = np.where(
        sized, np.maximum(plant.clip(0, MOST_PLANT), LEAST_OVERSIZE * load), usual.plant
    )
    return FittedRooms(RoomPhysics(loss, coupling, plant), fabric, sized)


class _Regression:
    """Each zone's hourly change of temperature as a weighted sum of its causes."""

    def __init__(self, zone_count: int) -> None:
        self.weights = np.zeros((zone_count, len(_PRIOR)))
        self.explained = np.zeros(zone_count)
        self.coasting, self.running = np.zeros(zone_count), np.zeros((zone_count, 2))

    def improve(self, blocks: Iterator[Floats], outlier_c: float) -> None:
        """Fit again, giving less weight to the hours that the last fit missed by far."""
        sums = np.zeros((len(self.weights), len(_PRIOR) + 1, len(_PRIOR) + 1))
        self.coasting[:] = self.running[:] = 0
        for hours in blocks:
            usable = ~np.isnan(hours.sum(axis=2))
            rows = np.where(usable[..., None], hours, 0).astype(float)
            error = np.abs(rows[..., -1] - (rows[..., :-1] * self.weights).sum(axis=2))
            trust = outlier_c / np.maximum(error, outlier_c)
            sums += np.einsum("hz,hzi,hzj->zij", trust, rows, rows)
            running = np.abs(rows[..., 2:4])
            self.coasting += (usable & (running.sum(axis=2) < _BARELY_RUNNING)).sum(axis=0)
            self.running += running.sum(axis=0)
        square, cross, total = sums[:, :-1, :-1], sums[:, :-1, -1:], sums[:, -1, -1]
        left, right = square + _PRIOR_WEIGHT, cross + _PRIOR_WEIGHT @ _PRIOR[:, None]
        # The other weights are solved again around a coupling that is within its bounds.
        right[:, 1] = np.linalg.solve(left, right)[:, 1].clip(*COUPLING_BOUNDS)
        left[:, 1] = np.eye(len(_PRIOR))[1]
        solved = np.linalg.solve(left, right)
        gained = (solved * (2 * cross - square @ solved)).sum(axis=(1, 2))
        self.weights, self.explained = solved[..., 0], gained / np.maximum(total, 1e-9)


def _telling_hours(history: History, calendar: Calendar) -> Iterator[Floats]:
    """Yield [hour, zone, column]: the pull of outdoors, that of the mass, the heating, the
    cooling, and the change that followed. An hour that tells nothing has a NaN.
    """
    mass = unknown(len(history.zones))
    for block in history.blocks():
        for start in range(0, len(block.values), _BINS_AT_ONCE):
            values = _without_spikes(block.values[start : start + _BINS_AT_ONCE])
            if len(values) > BINS_PER_HOUR:
                slots = calendar.span(block.first_bin + start, len(values)).slot
                yield _hours_of(values, slots, _follow(mass, values[..., Signal.TEMPERATURE]))


def _without_spikes(values: Floats) -> Floats:
    """A wild reading is a cause as well as an effect, so giving it less weight is not enough."""
    values = values.copy()
    air = values[..., Signal.TEMPERATURE]
    air[1:][np.abs(np.diff(air, axis=0)) > _SPIKE_C] = np.nan
    return values


def _follow(mass: Floats, air: Floats) -> Floats:
    """Move `mass` on through these bins of the air, and return it as it stood in each."""
    stood = np.empty_like(air)
    for number, now in enumerate(air):
        np.copyto(mass, now, where=np.isnan(mass))
        stood[number] = mass
        np.add(
            mass, (now - mass) / (MASS_LAG_HOURS * BINS_PER_HOUR), out=mass, where=~np.isnan(now)
        )
    return stood


def _hours_of(values: Floats, slots: Ints, mass: Floats) -> Floats:
    air, outdoor = values[..., Signal.TEMPERATURE], values[..., Signal.OUTDOOR_TEMPERATURE]
    occupied = np.nan_to_num(np.fmax(values[..., Signal.OCCUPIED], values[..., Signal.MOTION]))
    pulls = np.stack([unheated_level(outdoor, occupied) - air, mass - air], axis=2)
    causes = np.concatenate([pulls, _running(values) * TOWARDS_COMFORT], axis=2)
    # The model has neither sun nor open windows.
    causes[np.isin(slots // BINS_PER_HOUR, _SUNLIT_HOURS)] = np.nan
    causes[(values[..., Signal.WINDOW_OPEN] > 0) | (np.abs(outdoor - air) < _LEAST_ACROSS_C)] = (
        np.nan
    )
    # Readings are means, so the change between two of them spans half of each one's bin.
    between = (causes[:-1] + causes[1:]) / 2
    hours = len(between) // BINS_PER_HOUR
    means = between[: hours * BINS_PER_HOUR].reshape(hours, BINS_PER_HOUR, *causes.shape[1:])
    change = np.diff(air[::BINS_PER_HOUR], axis=0)
    return np.concatenate([means.mean(axis=1), change[..., None]], axis=2)


def _running(values: Floats) -> Floats:
    """[bin, zone, direction]: the plant's share of full power, by the best evidence there is."""
    air, outdoor = values[..., Signal.TEMPERATURE], values[..., Signal.OUTDOOR_TEMPERATURE]
    short_by = (values[..., SETPOINTS] - air[..., None]) * TOWARDS_COMFORT
    allowed = mode_allows(values[..., Signal.MODE].ravel()).reshape(short_by.shape)
    needed = (air - outdoor)[..., None] * TOWARDS_COMFORT > 0
    # With no setpoint to go by, a room that keeps drifting towards outdoors has its plant off.
    drift = unknown(*air.shape)
    drift[BINS_PER_HOUR:] = air[BINS_PER_HOUR:] - air[:-BINS_PER_HOUR]
    drifts = drift * np.sign(outdoor - air) >= _COASTING_C
    coasts = np.zeros_like(drifts)
    coasts[2 * BINS_PER_HOUR :] = (
        drifts[BINS_PER_HOUR:-BINS_PER_HOUR] & drifts[: -2 * BINS_PER_HOUR]
    )
    idle = (short_by < -_IDLE_C) | (np.isnan(short_by) & (~needed | coasts[..., None]))
    guessed = np.select([~allowed | idle, short_by > _FULL_POWER_C], [0, 1], np.nan)
    measured = values[..., (Signal.HEATING, Signal.COOLING)]
    return np.where(np.isnan(measured), guessed, measured).astype(np.float32)
