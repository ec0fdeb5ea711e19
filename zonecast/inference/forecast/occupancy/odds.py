"""Chances, log-odds, and log-odds packed into a byte."""

import numpy as np

from zonecast.bins import Floats
from zonecast.inference.forecast.outcomes import Codes

FLOOR = 0.002
CODES_PER_LOGIT = 16
_LOGITS_PER_CODE = np.float32(1 / CODES_PER_LOGIT)


def logit(chance: Floats) -> Floats:
    """Log-odds, softened so that never and always stay finite."""
    return np.log((chance + FLOOR) / (1 + FLOOR - chance))


def chance_of(log_odds: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp(-log_odds))
    return chance


def pack(log_odds: Floats) -> Codes:
    return np.rint(log_odds * CODES_PER_LOGIT).clip(-127, 127).astype(np.int8)


def unpack(codes: Codes) -> Floats:
    return codes * _LOGITS_PER_CODE
