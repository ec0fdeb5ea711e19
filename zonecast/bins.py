"""Closed bins as arrays. NaN is "unknown" everywhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from zonecast.signals import SETPOINTS, Signal

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]


def unknown(*shape: int) -> Floats:
    return np.full(shape, np.nan, np.float32)


@dataclass(frozen=True, slots=True)
class ClosedBin:
    """One finished quarter of an hour of the whole site."""

    number: int
    values: Floats
    """[zone, signal], with the occupant's own setpoints."""
    applied: Floats
    """[zone, target]: the setback in force at the bin's end."""

    @classmethod
    def blank(cls, number: int, zone_count: int) -> "ClosedBin":
        return cls(number, unknown(zone_count, len(Signal)), unknown(zone_count, len(SETPOINTS)))


@dataclass(frozen=True, slots=True)
class Block:
    """Consecutive bins; `values` is [bin, zone, signal]."""

    first_bin: int
    values: Floats

    @property
    def end_bin(self) -> int:
        return self.first_bin + len(self.values)


class History(Protocol):
    """A building's past, which may be too large to hold in memory."""

    @property
    def zones(self) -> tuple[str, ...]: ...

    @property
    def signals(self) -> frozenset[Signal]:
        """The signals with at least one known value."""

    @property
    def first_bin(self) -> int: ...

    @property
    def end_bin(self) -> int: ...

    def blocks(self) -> Iterator[Block]:
        """Yield blocks in time order. Bins between two blocks are unknown."""


@dataclass(frozen=True, slots=True)
class Table:
    """A history held in memory; `values` is [bin, zone, signal]."""

    zones: tuple[str, ...]
    first_bin: int
    values: Floats

    @classmethod
    def of(cls, history: History) -> "Table":
        values = unknown(history.end_bin - history.first_bin, len(history.zones), len(Signal))
        for block in history.blocks():
            start = block.first_bin - history.first_bin
            values[start : start + len(block.values)] = block.values
        return cls(history.zones, history.first_bin, values)

    @property
    def end_bin(self) -> int:
        return self.first_bin + len(self.values)

    @property
    def signals(self) -> frozenset[Signal]:
        return frozenset(s for s in Signal if not np.isnan(self.values[..., s]).all())

    def blocks(self) -> Iterator[Block]:
        yield Block(self.first_bin, self.values)

    def between(self, first_bin: int, end_bin: int) -> "Table":
        start = max(first_bin - self.first_bin, 0)
        stop = max(end_bin - self.first_bin, start)
        return Table(self.zones, self.first_bin + start, self.values[start:stop])
