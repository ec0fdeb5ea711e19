"""From the chance that someone is there to the chance that someone comes to an empty room."""

import numpy as np

from zonecast.bins import Floats, Ints

SUREST = 0.95
FIRST_ARRIVAL_FADES = 0.5
"""Further ahead, more of the chance of occupancy is of people who came in an earlier step."""
ARRIVAL_PER_RISE = 0.35
"""The share of a gentle rise in that chance that is added. Of a steep one, all is."""
RETURN_CHANCE, RETURN_BINS = 0.03, 5
"""Someone who has just left comes back more often than their usual hours suggest."""
FLOOR = 0.002


def arrival_chances(p_occupied: Floats, bins_empty: Ints) -> Floats:
    """[zone, step]: the chance that someone comes in a step, if nobody has come before it."""
    steps = np.arange(p_occupied.shape[1], dtype=np.float32)
    rise = np.maximum(np.diff(p_occupied, prepend=p_occupied[:, :1]), 0)
    rise /= np.maximum(1 - p_occupied + rise, 1 - SUREST)
    chances: Floats = p_occupied * (steps + 1) ** -FIRST_ARRIVAL_FADES
    chances += rise * (ARRIVAL_PER_RISE + (1 - ARRIVAL_PER_RISE) * rise)
    chances += RETURN_CHANCE * np.exp(-(bins_empty[:, None] + steps) / RETURN_BINS) + FLOOR
    return chances.clip(0, SUREST)
