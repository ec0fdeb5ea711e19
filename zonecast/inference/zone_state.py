"""State that is learned for each zone, and the names under which it is stored."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Ints

Arrays = Mapping[str, NDArray[Any]]

ZONES_AT_ONCE = 128
_EVERY_ZONE = slice(None)


@dataclass(frozen=True, slots=True)
class _Declaration:
    name: str
    columns: Sequence[str]


def stored(name: str, columns: Sequence[str] = ()) -> Any:
    """Declare an attribute of a `ZoneState`. Its stored name is a format, and never changes.

    `columns` names the positions on an array's last axis. Each is then stored by its name, so
    that a column can be added or moved.
    """
    return _Declaration(name, columns)


@dataclass(frozen=True, slots=True)
class _Place:
    """Where one stored value lives: an attribute, or one column of it."""

    owner: "ZoneState"
    attribute: str
    column: int | None = None

    @property
    def array(self) -> NDArray[Any]:
        whole = np.asarray(getattr(self.owner, self.attribute))
        return whole if self.column is None else whole[..., self.column]


class ZoneState:
    """Something learned for each zone, which one mechanism saves and loads.

    Every public attribute is declared with `stored`, and is an array whose first axis is the
    zone, an `int`, or another `ZoneState`. Names that start with `_` hold settings and caches,
    which must be rebuildable: a state that is loaded from its own export goes on exactly as the
    original would. An `int` may only be a time, so that a zone's rows mean the same in any state
    that has reached the same bin.
    """

    def export(self) -> dict[str, NDArray[Any]]:
        """Views of all that is learned, by stored name."""
        return {name: place.array for name, place in self._places()}

    def load(self, saved: Arrays, rows: Ints) -> list[str]:
        """Fill a new state. Zone `z` takes saved row `rows[z]`, or stays new where that is -1.

        Return the names that `saved` lacks or holds in another shape. Those stay as they are.
        """
        kept = [(zone, row) for zone, row in enumerate(rows.tolist()) if row >= 0]
        lacking = []
        for name, place in self._places():
            current, found = place.array, saved.get(name)
            if found is None or (found.ndim, found.shape[1:]) != (current.ndim, current.shape[1:]):
                lacking.append(name)
            elif found.ndim == 0:
                setattr(place.owner, place.attribute, int(found))
            else:
                for zone, row in kept:  # one by one, so that no second copy is made
                    current[zone] = found[row]
            place.owner.drop_caches()
        return lacking

    def drop_caches(self) -> None:
        """Forget what was worked out from stored values, since those are others now."""

    def of_zones(self, zones: slice) -> Self:
        """A state of some zones that shares their arrays: a change in place changes both."""
        if zones == _EVERY_ZONE:
            return self
        part = copy.copy(self)
        part.drop_caches()
        for attribute, value in vars(self).items():
            if isinstance(value, ZoneState):
                setattr(part, attribute, value.of_zones(zones))
            elif isinstance(value, np.ndarray) and not attribute.startswith("_"):
                setattr(part, attribute, value[zones])
        return part

    def _places(self, prefix: str = "") -> Iterator[tuple[str, _Place]]:
        for attribute, value in vars(self).items():
            if attribute.startswith("_"):
                continue
            declaration = self._declaration_of(attribute)
            name = prefix + declaration.name
            if isinstance(value, ZoneState):
                yield from value._places(f"{name}.")
            elif declaration.columns:
                numbers = range(value.shape[-1])
                for number, column in zip(numbers, declaration.columns, strict=True):
                    yield f"{name}/{column}", _Place(self, attribute, number)
            else:
                yield name, _Place(self, attribute)

    def _declaration_of(self, attribute: str) -> _Declaration:
        where = f"{type(self).__name__}.{attribute}"
        declaration = getattr(type(self), attribute, None)
        if not isinstance(declaration, _Declaration):
            raise TypeError(f"{where} would not be saved; declare it with stored(), or add a _")
        if not isinstance(getattr(self, attribute), np.ndarray | int | ZoneState):
            raise TypeError(f"{where} cannot be saved; keep it in an array with a row per zone")
        return declaration


def chunks(zone_count: int, size: int = ZONES_AT_ONCE) -> Iterator[slice]:
    """A few zones at a time, so that temporary arrays stay small on a large site."""
    if 0 < zone_count <= size:
        return iter([_EVERY_ZONE])
    return (slice(first, first + size) for first in range(0, zone_count, size))
