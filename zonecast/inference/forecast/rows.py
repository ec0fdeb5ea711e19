"""Lays a model's inputs out as rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats


def side_by_side(shape: tuple[int, ...], *parts: NDArray[Any]) -> Floats:
    """Join parts on their last axis. The axes before it are broadcast to `shape`."""
    rows, end = np.empty((*shape, sum([part.shape[-1] for part in parts])), np.float32), 0
    for part in parts:
        start, end = end, end + part.shape[-1]
        rows[..., start:end] = part
    return rows
