"""The candidates for each step, their weights, and the quantiles of the weighted vote.

Each earlier day gives three candidates: what the setpoint was then (*repeat*), the held setpoint
moved as it moved then (*shift*), and the held setpoint until that day's next change (*resume*).
The median day does the same, and the series adds fixed levels.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.forecast.rows import side_by_side
from zonecast.inference.forecast.setpoints.features import FEATURES, describe
from zonecast.inference.forecast.setpoints.history import (
    SAME_C,
    UNITS_PER_DEGREE,
    AlignedDays,
    SeriesSnapshot,
    align_days,
    to_degrees,
)
from zonecast.inference.forecast.setpoints.horizon import AGES, CURVES, Horizon
from zonecast.inference.zone_state import chunks
from zonecast.models.bundle import Model

SERIES_GRAPH, DAY_GRAPH = "setpoints-series.onnx", "setpoints-day.onnx"

WAYS = ("repeat", "shift", "resume")
OFFSETS_C = np.array([0, -0.5, 0.5, -1, 1, -2, 2, -4, 4], np.float32)
LEVELS = ("low", "usual", "high", "previous")

CANDIDATES = (
    *((way, int(age)) for age in AGES for way in WAYS),
    *((way, 0) for way in WAYS),
    *((level, 0) for level in LEVELS),
    *(("offset", 0) for _ in OFFSETS_C),
)
"""Each candidate's kind, and the age of its day: 0 if the series network scores it."""
DAY_CANDIDATES = len(AGES) * len(WAYS)
TERMS = CURVES + 1
"""Numbers that a network gives per candidate: one per curve, and one for another kind of day."""

VOTES_AT_ONCE = 1000
"""Series times steps: so many fit a processor's cache, and their weights' sum fits 32 bits."""

_KIND_COLUMN = np.searchsorted([0, *AGES], [age for _, age in CANDIDATES])
_WEIGHT_BITS = 16
_TOP_WEIGHT = 2**_WEIGHT_BITS - 1


@dataclass(frozen=True, slots=True)
class Candidates:
    """The values that some series' setpoints may take at each step."""

    values: Floats
    """[series, step, candidate]: signed °C from the held setpoint."""
    known: Flags
    """[series, step, candidate]"""
    curves: Floats
    """[step, curve], or one such for each series."""
    other_kind: Flags
    """[step, candidate], or one such for each series."""


def elect(
    model: Model, snapshot: SeriesSnapshot, horizon: Horizon, steps: Ints, shares: Floats
) -> Floats:
    """The change from the held setpoint at `shares`. Both are [series, share, step]."""
    aligned = align_days(snapshot)
    terms = _terms(model, snapshot, aligned, horizon)
    changes = np.empty_like(shares)
    for part in chunks(len(shares), VOTES_AT_ONCE // len(steps)):
        candidates = list_candidates(aligned.of(part), horizon, steps)
        changes[part] = quantiles(candidates, terms[part], shares[part])
    return changes


def score_candidates(
    model: Model, snapshot: SeriesSnapshot, horizon: Horizon, steps: Ints
) -> tuple[Candidates, Floats]:
    """List the candidates, and have the networks give each one its terms."""
    aligned = align_days(snapshot)
    return list_candidates(aligned, horizon, steps), _terms(model, snapshot, aligned, horizon)


def _terms(
    model: Model, snapshot: SeriesSnapshot, aligned: AlignedDays, horizon: Horizon
) -> Floats:
    series, days = describe(snapshot, aligned, horizon)
    from_days = model.run(DAY_GRAPH, day_inputs(series, days))
    return join_terms(from_days, model.run(SERIES_GRAPH, series))


def list_candidates(aligned: AlignedDays, horizon: Horizon, steps: Ints) -> Candidates:
    slots = horizon.slots[steps]
    profile = aligned.profile[:, None]
    days = np.concatenate([aligned.after, profile], axis=1)
    then = np.concatenate([aligned.before[..., -1:], profile[..., -1:]], axis=1)
    moved = np.abs(days - then) > SAME_C
    first_moved = moved.argmax(axis=2)[..., None]
    has_changed = (slots >= first_moved) & _picked(moved, first_moved)
    repeat = days.take(slots, axis=2)

    ways, fixed = len(WAYS), DAY_CANDIDATES + len(WAYS)
    values = np.empty((len(days), len(steps), len(CANDIDATES)), np.float32)
    by_candidate = values.transpose(0, 2, 1)
    by_candidate[:, 0:fixed:ways] = repeat
    by_candidate[:, 1:fixed:ways] = repeat - then
    by_candidate[:, 2:fixed:ways] = repeat * has_changed
    levels = aligned.levels, aligned.previous[:, None], OFFSETS_C
    values[..., fixed:] = side_by_side((len(days),), *levels)[:, None]
    known = np.ones(values.shape, np.bool_)
    if not aligned.known_after.all():
        known_days = aligned.known_after.take(slots, axis=2).repeat(ways, axis=1)
        known[..., :DAY_CANDIDATES] = known_days.transpose(0, 2, 1)
    return Candidates(
        values, known, horizon.curves[steps], horizon.other_kind[steps].take(_KIND_COLUMN, 1)
    )


def day_inputs(series: Floats, days: Floats) -> Floats:
    """The day network's rows: a series' features beside those of each of its earlier days."""
    return side_by_side(days.shape[:2], series[:, None], days).reshape(-1, len(FEATURES))


def join_terms(from_days: Floats, from_series: Floats) -> Floats:
    """Both networks' outputs as [series, candidate, term]."""
    parts = [part.reshape(len(from_series), -1, TERMS) for part in (from_days, from_series)]
    return np.concatenate(parts, axis=1)


def weigh(candidates: Candidates, terms: Floats) -> Floats:
    """[series, step, candidate], with 1 for each step's heaviest candidate."""
    scores = candidates.curves @ terms[..., :CURVES].transpose(0, 2, 1)
    scores += candidates.other_kind.astype(np.float32) * terms[:, None, :, CURVES].copy()
    if not candidates.known.all():
        scores[~candidates.known] = -np.inf
    scores -= _picked(scores, scores.argmax(axis=2)[..., None])  # far quicker than max
    weights: Floats = np.exp(scores, out=scores)
    return weights


def quantiles(candidates: Candidates, terms: Floats, shares: Floats) -> Floats:
    """The vote's quantiles at `shares`, which like the result is [series, share, step]."""
    # A value and its weight share one integer, since a plain sort is many times an argsort's speed.
    votes = np.rint(candidates.values * UNITS_PER_DEGREE).astype(np.int32) << _WEIGHT_BITS
    votes |= (weigh(candidates, terms) * _TOP_WEIGHT).astype(np.int32)
    votes.sort()
    # All steps' votes are counted in one run, so that one search finds every quantile.
    tally = np.zeros(votes.size + 1, np.uint32)
    (votes & _TOP_WEIGHT).view(np.uint32).cumsum(out=tally[1:], dtype=np.uint32)
    edges = tally[:: len(CANDIDATES)]
    starts, ends = (edge.reshape(len(votes), 1, -1) for edge in (edges[:-1], edges[1:]))
    needed = starts + (shares * (ends - starts)).astype(np.uint32)
    return to_degrees(votes.take(tally[1:].searchsorted(needed, "right")) >> _WEIGHT_BITS)


def _picked(rows: NDArray[Any], positions: Ints) -> NDArray[Any]:
    """What `np.take_along_axis` gives for the last axis, in a third of its time."""
    starts = np.arange(0, rows.size, rows.shape[2]).reshape(*rows.shape[:2], 1)
    return rows.take(starts + positions)
