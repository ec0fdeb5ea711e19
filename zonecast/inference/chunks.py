"""Work on a few zones at a time, so that temporary arrays stay small on a large site."""

import copy
from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from zonecast.inference.learner import Learner

L = TypeVar("L", bound=Learner)

ZONES_AT_ONCE = 128


def chunks(zone_count: int, size: int = ZONES_AT_ONCE) -> Iterator[slice]:
    return (slice(first, first + size) for first in range(0, zone_count, size))


def part_of(learner: L, zones: slice) -> L:
    """A learner of some zones that shares their arrays: what it changes in place, changes both."""
    part = copy.copy(learner)
    for name, value in vars(learner).items():
        if isinstance(value, Learner):
            setattr(part, name, part_of(value, zones))
        elif isinstance(value, np.ndarray) and not name.startswith("_"):
            setattr(part, name, value[zones])
    return part
