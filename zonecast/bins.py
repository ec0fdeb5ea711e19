"""Closed bins as arrays. NaN is "unknown" everywhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from zonecast.signals import BIN_COLUMNS, SETPOINT_COLUMNS, SETPOINTS, Signal

Floats = NDArray[np.float32]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]


def unknown(*shape: int) -> Floats:
    values = np.empty(shape, np.float32)
    values.fill(np.nan)
    return values


def ratio(top: Any, bottom: Any) -> NDArray[Any]:
    """Divide, with NaN where there is nothing to divide by."""
    return np.asarray(np.divide(top, np.where(bottom > 0, bottom, np.nan)))


def ratios(**pairs: tuple[Any, Any]) -> dict[str, NDArray[Any]]:
    """The `ratio` of each top and bottom, which all have one shape, in one division."""
    tops, bottoms = np.array(list(pairs.values())).swapaxes(0, 1)
    return dict(zip(pairs, ratio(tops, bottoms), strict=True))


@dataclass(frozen=True, slots=True)
class ClosedBin:
    """One finished quarter of an hour of the whole site."""

    number: int
    values: Floats
    """[zone, signal], with the occupant's own setpoints."""
    applied: Floats
    """[zone, target]: the setback in force at the bin's end."""
    advised: Floats
    """[zone, target]: the setpoints recommended at the bin's end, which are the own ones unless a
    setback was advised. Unknown where no advice was in force."""

    @classmethod
    def of_columns(cls, number: int, columns: Floats) -> "ClosedBin":
        """It shares `columns`, which is [zone, `BIN_COLUMNS`]."""
        applied, advised = len(Signal), len(Signal) + len(SETPOINTS)
        return cls(number, columns[:, :applied], columns[:, applied:advised], columns[:, advised:])

    @classmethod
    def unadvised(cls, number: int, values: Floats) -> "ClosedBin":
        """A bin of a history in which zonecast had no part."""
        applied, advised = unknown(2, len(values), len(SETPOINTS))
        return cls(number, values, applied, advised)

    @classmethod
    def blank(cls, number: int, zone_count: int) -> "ClosedBin":
        return cls.of_columns(number, unknown(zone_count, len(BIN_COLUMNS)))

    def columns(self) -> Floats:
        """A copy of all that it holds, as [zone, `BIN_COLUMNS`]."""
        return np.concatenate([self.values, self.applied, self.advised], axis=1)

    def in_force(self) -> Floats:
        """[zone, target]: the setpoints that the thermostats held at the bin's end."""
        return np.where(np.isnan(self.applied), self.values[:, SETPOINT_COLUMNS], self.applied)


@dataclass(frozen=True, slots=True)
class Block:
    """Consecutive bins; `values` is [bin, zone, signal]."""

    first_bin: int
    values: Floats
    setbacks: Floats | None = None
    """[bin, zone, `SETBACK_KEYS`]: what was applied and advised. All of a history's blocks have
    it, or none."""

    @property
    def end_bin(self) -> int:
        return self.first_bin + len(self.values)

    def columns(self) -> Floats:
        """[bin, zone, `BIN_COLUMNS`], as far as it has them."""
        return self.values if self.setbacks is None else np.dstack([self.values, self.setbacks])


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


def each_bin(history: History) -> Iterator[Floats]:
    """[zone, signal] for every bin up to the last block's end, with the unknown ones."""
    gap, next_bin = unknown(len(history.zones), len(Signal)), history.first_bin
    for block in history.blocks():
        yield from repeat(gap, block.first_bin - next_bin)
        yield from block.values
        next_bin = block.end_bin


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
