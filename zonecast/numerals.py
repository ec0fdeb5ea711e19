"""Spells whole arrays of numbers by looking them up, several times quicker than one by one."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.bytes_]
"""Texts that each start with a comma."""


class Numerals:
    """Every number from 0 to `most` with so many decimals. Others get the nearest of them."""

    def __init__(self, decimals: int, most: int, spell: Callable[[float], str], nan: str) -> None:
        self._scale, self._last = 10**decimals, most * 10**decimals
        numbers = (spell(n / self._scale) for n in range(self._last + 1))
        self._cells = cells([nan, *numbers])

    def __call__(self, values: NDArray[np.floating]) -> Cells:
        steps = np.minimum(np.maximum(np.rint(values * self._scale), 0), self._last)
        found: Cells = self._cells.take(np.fmax(steps + 1, 0).astype(np.intp))  # NaN is the first
        return found


def cells(texts: Iterable[str]) -> Cells:
    return np.array([f",{text}".encode() for text in texts])


def joined(padded: NDArray[Any]) -> bytes:
    """numpy pads each cell to its array's width with zero bytes."""
    return padded.tobytes().translate(None, b"\0")
