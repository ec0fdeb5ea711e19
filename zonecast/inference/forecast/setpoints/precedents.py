"""A series' past, lined up with the present moment."""

from dataclasses import dataclass

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.forecast.setpoints.horizon import AGES
from zonecast.inference.forecast.setpoints.memory import Past

SAME_C = 0.15
"""°C within which two setpoints count as one."""

RECENT_DAYS = 15


@dataclass(frozen=True, slots=True)
class Precedents:
    """Temperatures are signed °C from the held setpoint. Gaps are filled from `profile`."""

    latest: Floats
    """[series, 1, slot]: the last 24 hours."""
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
    last_change: Ints
    """[series]: bins since that setpoint was last seen."""
    held_for: Ints
    """[series]: how many of those bins are known."""


def line_up(past: Past) -> Precedents:
    count = len(past.held)
    known_after = past.known[:, -AGES]
    by_slot = past.days[:, -AGES].transpose(0, 2, 1)
    profile = _quantiles(by_slot, known_after.transpose(0, 2, 1), [0.5])[..., 0]
    days = np.where(past.known, past.days, profile[:, None])

    newest_first = days[:, -RECENT_DAYS:].reshape(count, -1)[:, ::-1]
    known = past.known[:, -RECENT_DAYS:].reshape(count, -1)[:, ::-1]
    differs = (np.abs(newest_first) > SAME_C) & known
    differs[:, -1] = True
    last_change = differs.argmax(axis=1)
    return Precedents(
        latest=days[:, -1:],
        before=days[:, -AGES - 1],
        after=days[:, -AGES],
        known_before=past.known[:, -AGES - 1],
        known_after=known_after,
        profile=profile,
        levels=_quantiles(newest_first, known, [0.02, 0.5, 0.98]),
        previous=past.days.reshape(count, -1)[np.arange(count), -1 - last_change],
        last_change=last_change,
        held_for=(known & (np.arange(known.shape[1]) < last_change[:, None])).sum(axis=1),
    )


def _quantiles(values: Floats, known: Flags, shares: list[float]) -> Floats:
    """Along the last axis, and 0 where nothing is known. `np.nanquantile` is far slower."""
    ordered = np.sort(np.where(known, values, np.float32(np.inf)))
    count = known.sum(axis=-1, keepdims=True)
    picked = np.take_along_axis(ordered, (count * shares).astype(np.int64), axis=-1)
    return np.where(count > 0, picked, np.float32(0))
