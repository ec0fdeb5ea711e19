"""How real thermostat logs differ from what the thermostats did."""

import numpy as np
from numpy.random import Generator

from zonecast.bins import Floats, Ints, Table
from zonecast.signals import SETPOINTS, Signal
from zonecast.simulation.thermostats import smooth_noise
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR


def as_logged(building: Table, seed: int) -> Table:
    """Give some zones averaged or wandering setpoints, and all of them gaps and missing sensors."""
    rng = np.random.default_rng(seed)
    values = building.values.copy()
    hour = (building.first_bin + np.arange(len(values))) // BINS_PER_HOUR
    for zone in values.transpose(1, 0, 2):
        setpoints = zone[:, SETPOINTS]
        if rng.random() < 0.2:
            setpoints += _wander(len(zone), rng)[:, None]
        if rng.random() < 0.35:
            setpoints = _bin_means(setpoints, rng)
            if rng.random() < 0.7:
                setpoints = _group_means(setpoints, hour - hour[0])
        zone[:, SETPOINTS] = setpoints
        zone[:, [s for s in Signal if s not in SETPOINTS and rng.random() < 0.5]] = np.nan
        for _ in range(rng.poisson(rng.choice([0.01, 0.1]) * len(zone) / BINS_PER_DAY)):
            start = rng.integers(len(zone))
            zone[start : start + 1 + int(rng.lognormal(2.8, 1.7))] = np.nan
    return Table(building.zones, building.first_bin, values)


def _wander(bins: int, rng: Generator) -> Floats:
    """Small, frequent moves in spells, as an optimiser or a reset by weather makes."""
    moves = smooth_noise(bins, rng.uniform(4, 24), rng) + smooth_noise(bins, 150, rng)
    in_spell = smooth_noise(bins, rng.uniform(30, 400), rng) > rng.normal(-0.3, 1)
    return np.asarray(rng.lognormal(-0.9, 0.5) * moves * in_spell, np.float32)


def _bin_means(setpoints: Floats, rng: Generator) -> Floats:
    """A change inside a bin shows as a value between the old and the new."""
    still_old = rng.random((len(setpoints), 1)) * (rng.random((len(setpoints), 1)) < rng.random())
    steps = np.diff(setpoints, axis=0, prepend=setpoints[:1])
    return np.asarray(setpoints - still_old * steps, np.float32)


def _group_means(setpoints: Floats, group: Ints) -> Floats:
    means = [np.bincount(group, series) / np.bincount(group) for series in setpoints.T]
    return np.array(means, np.float32).T[group]
