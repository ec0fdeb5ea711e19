"""Quick forms of numpy functions whose own checks take longer than a small site's sums."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Floats


def or_zero(values: Floats) -> Floats:
    """With 0 for unknown."""
    return np.where(np.isnan(values), 0, values)


def last_axis_first(array: NDArray[Any]) -> NDArray[Any]:
    return array.transpose(-1, *range(array.ndim - 1))
