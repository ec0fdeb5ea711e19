"""Between chances and log-odds."""

import numpy as np

from zonecast.bins import Floats

FLOOR = 0.002


def logit(chance: Floats) -> Floats:
    """Log-odds, softened so that never and always stay finite."""
    return np.log((chance + FLOOR) / (1 + FLOOR - chance))


def chance_of(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds))
