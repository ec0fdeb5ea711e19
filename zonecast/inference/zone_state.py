"""State that is learned per zone, and how it is saved."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Ints

Arrays = Mapping[str, NDArray[Any]]


class ZoneState:
    """Keeps all that it learns in public attributes, so that one mechanism saves and loads it.

    A public attribute is saved if it is an array, whose first axis must be the zone; an `int`,
    such as the last bin seen; or another `ZoneState`. Names that start with `_` hold settings and
    caches, which the learner must be able to rebuild. A learner that is loaded from its own
    export goes on exactly as the original would. An `int` may only be a bin number, so that a
    zone's rows mean the same in any learner that has reached the same bin.
    """

    def export(self) -> dict[str, NDArray[Any]]:
        return {key: np.asarray(getattr(owner, name)) for key, owner, name in self._slots()}

    def fits(self, saved: Arrays) -> bool:
        """Whether an export holds all that this learner keeps, in the same shapes."""
        own = self.export().items()
        return all(key in saved and saved[key].shape[1:] == array.shape[1:] for key, array in own)

    def load(self, saved: Arrays, rows: Ints) -> None:
        """Fill a new learner. Zone `z` takes saved row `rows[z]`, or stays new where that is -1.

        State that `saved` lacks, as after a change of model, stays new too.
        """
        kept = [(zone, row) for zone, row in enumerate(rows.tolist()) if row >= 0]
        for key, owner, name in self._slots():
            if key not in saved:
                continue
            current, stored = getattr(owner, name), saved[key]
            if isinstance(current, int):
                setattr(owner, name, type(current)(stored))
            elif stored.shape[1:] == current.shape[1:]:
                for zone, row in kept:  # one by one, so that no second copy is made
                    current[zone] = stored[row]

    def _slots(self, prefix: str = "") -> Iterator[tuple[str, "ZoneState", str]]:
        for name, value in vars(self).items():
            if name.startswith("_"):
                continue
            if isinstance(value, ZoneState):
                yield from value._slots(f"{prefix}{name}.")
            elif isinstance(value, np.ndarray | int):
                yield prefix + name, self, name


L = TypeVar("L", bound=ZoneState)

ZONES_AT_ONCE = 128


def chunks(zone_count: int, size: int = ZONES_AT_ONCE) -> Iterator[slice]:
    return (slice(first, first + size) for first in range(0, zone_count, size))


def part_of(learner: L, zones: slice) -> L:
    """A learner of some zones that shares their arrays: what it changes in place, changes both."""
    part = copy.copy(learner)
    for name, value in vars(learner).items():
        if isinstance(value, ZoneState):
            setattr(part, name, part_of(value, zones))
        elif isinstance(value, np.ndarray) and not name.startswith("_"):
            setattr(part, name, value[zones])
    return part
