"""Spells whole arrays of numbers by looking them up, several times quicker than one by one."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.bytes_]
"""Texts that each start with a comma."""
Places = NDArray[np.uint16]
UNKNOWN_PLACE = 0


class Numerals:
    """Every number from 0 to `most` with so many decimals. Others get the nearest of them."""

    def __init__(self, decimals: int, most: int, spell: Callable[[float], str], nan: str) -> None:
        self._scale, self._last = 10**decimals, most * 10**decimals
        assert self._last < np.iinfo(np.uint16).max, "each needs a place"
        numbers = (spell(n / self._scale) for n in range(self._last + 1))
        self._cells = cells([nan, *numbers])

    def __call__(self, values: NDArray[np.floating]) -> Cells:
        return self.at(self.places(values))

    def places(self, values: NDArray[np.floating]) -> Places:
        """Where each number's text is, which takes less room than the text."""
        steps = np.rint(values * self._scale).clip(0, self._last)
        steps += 1
        places: Places = np.fmax(steps, UNKNOWN_PLACE, out=steps).astype(np.uint16)
        return places

    def at(self, places: Places) -> Cells:
        found: Cells = self._cells.take(places)
        return found


def cells(texts: Iterable[str]) -> Cells:
    return np.array([f",{text}".encode() for text in texts])


def joined(padded: NDArray[Any]) -> bytes:
    """numpy pads each cell to its array's width with zero bytes."""
    return padded.tobytes().translate(None, b"\0")
