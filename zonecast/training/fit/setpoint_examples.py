"""Training examples, made by the daemon's own memory and feature code."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from zonecast.bins import Flags, Ints, Table
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.setpoints.features import describe
from zonecast.inference.forecast.setpoints.horizon import horizon_after
from zonecast.inference.forecast.setpoints.memory import Memory
from zonecast.inference.forecast.setpoints.precedents import line_up
from zonecast.inference.forecast.setpoints.vote import nominate
from zonecast.signals import SETPOINTS
from zonecast.timebase import STEPS

Halves = NDArray[np.float16]

SERIES_PER_TICK = 24
_STEP_EDGES = np.array([0, 1, 4, 12, 24, 40, 58, 77, STEPS])
"""An example holds one step from each of these ranges."""


class Examples(NamedTuple):
    """Each example is one series at one tick, with the fields of a `Ballot` at a few steps."""

    series: Halves
    days: Halves
    values: Halves
    known: Flags
    curves: Halves
    other_kind: Flags
    outcome: Halves
    """[example, step]: signed °C from the held setpoint, NaN where it was not reported."""

    @classmethod
    def join(cls, parts: Iterable["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Ints) -> "Examples":
        return Examples._make(field[rows] for field in self)


def draw_examples(
    table: Table, calendar: Calendar, count: int, rng: Generator
) -> Iterator[Examples]:
    """Yield about `count` examples, or all that the table has, in time order."""
    setpoints = table.values[..., SETPOINTS].reshape(len(table.values), -1)
    reporting = ~np.isnan(setpoints[:-1])
    chance = count / max(np.minimum(reporting.sum(axis=1), SERIES_PER_TICK).sum(), 1)
    memory = Memory(len(table.zones), calendar)
    for at, values in enumerate(table.values[:-1]):
        memory.observe(table.first_bin + at, values)
        if not reporting[at].any() or rng.random() > chance:
            continue
        series = rng.permutation(memory.live_series())[:SERIES_PER_TICK]
        steps = rng.integers(_STEP_EDGES[:-1], _STEP_EDGES[1:])
        past, horizon = memory.recall(series), horizon_after(calendar, memory.last_bin)
        precedents = line_up(past)
        ballot = nominate(precedents, horizon, steps)
        later = at + 1 + steps
        actual = setpoints[np.minimum(later, len(setpoints) - 1)][:, series].T
        actual[:, later >= len(setpoints)] = np.nan
        fields = (
            *describe(past, precedents, horizon),
            ballot.values,
            ballot.known,
            ballot.curves[None].repeat(len(series), axis=0),
            ballot.other_kind[None].repeat(len(series), axis=0),
            past.sign[:, None] * actual - past.held[:, None],
        )
        yield Examples(*map(_compact, fields))


def _compact(field: NDArray[Any]) -> NDArray[Any]:
    return field if field.dtype == np.bool_ else field.astype(np.float16)
