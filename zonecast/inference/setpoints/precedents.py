"""A series' past, lined up with the present moment."""

from dataclasses import dataclass

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.setpoints.horizon import AGES
from zonecast.inference.setpoints.memory import Past

SAME = 0.15
"""°C within which two setpoints count as one."""

RECENT_DAYS = 15


@dataclass(frozen=True, slots=True)
class Precedents:
    """Temperatures are signed °C from the held setpoint."""

    before: Floats
    """[series, age, slot]: the 24 hours up to this time of day on each earlier day."""
    after: Floats
    """[series, age, slot]: the 24 hours that followed."""
    known_before: Flags
    known_after: Flags
    profile: Floats
    """[series, slot]: the median of `after`. Its last slot is the present time of day."""
    levels: Floats
    """[series, 3]: the low, usual and high setpoint of recent days."""
    previous: Floats
    """[series]: the setpoint before the last change."""
    held_for: Ints
    """[series]: bins since the last change."""


def line_up(past: Past) -> Precedents:
    count = len(past.held)
    after, known_after = past.days[:, -AGES], past.known[:, -AGES]
    recent = past.days[:, -RECENT_DAYS:].reshape(count, -1)
    recent_known = past.known[:, -RECENT_DAYS:].reshape(count, -1)
    backwards = recent[:, ::-1]
    differs = np.abs(backwards) > SAME
    differs[:, -1] = True
    held_for = differs.argmax(axis=1)
    return Precedents(
        before=past.days[:, -AGES - 1],
        after=after,
        known_before=past.known[:, -AGES - 1],
        known_after=known_after,
        profile=_quantiles(after.transpose(0, 2, 1), known_after.transpose(0, 2, 1), [0.5])[..., 0],
        levels=_quantiles(recent, recent_known, [0.02, 0.5, 0.98]),
        previous=backwards[np.arange(count), held_for],
        held_for=held_for,
    )


def _quantiles(values: Floats, known: Flags, shares: list[float]) -> Floats:
    """Along the last axis, and 0 where nothing is known. `np.nanquantile` is far slower."""
    ordered = np.sort(np.where(known, values, np.float32(np.inf)))
    count = known.sum(axis=-1, keepdims=True)
    picked = np.take_along_axis(ordered, (count * shares).astype(np.int64), axis=-1)
    return np.where(count > 0, picked, np.float32(0))
