"""What the models of both studies use."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from zonecast.bins import Floats, Ints


class Graphs(Protocol):
    """A bundle's model, or the same model before its export. Training and serving share code."""

    @property
    def graphs(self) -> Mapping[str, object]: ...

    def run(self, graph: str, inputs: Floats) -> Floats: ...


def on_circle(position: Ints, period: int) -> list[Floats]:
    """Sine and cosine, which make the end of a day or week the neighbour of its start."""
    angle = (2 * np.pi / period * position).astype(np.float32)
    return [np.sin(angle), np.cos(angle)]
