"""The candidates for each step, their weights, and the quantiles of the weighted vote.

Each earlier day gives three candidates: what the setpoint was then (*repeat*), the held setpoint
moved as it moved then (*shift*), and the held setpoint until that day's next change (*resume*).
The median day does the same, and the series adds fixed levels.
"""

from dataclasses import dataclass

import numpy as np

from zonecast.bins import Flags, Floats, Ints
from zonecast.inference.forecast.setpoints.features import describe
from zonecast.inference.forecast.setpoints.history import (
    SAME_C,
    UNITS_PER_DEGREE,
    AlignedDays,
    SeriesSnapshot,
    align_days,
    to_degrees,
)
from zonecast.inference.forecast.setpoints.horizon import AGES, CURVES, Horizon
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


def score_candidates(
    model: Model, snapshot: SeriesSnapshot, horizon: Horizon, steps: Ints
) -> tuple[Candidates, Floats]:
    """List the candidates, and have the networks give each one its terms."""
    aligned = align_days(snapshot)
    series, days = describe(snapshot, aligned, horizon)
    from_days = model.run(DAY_GRAPH, day_inputs(series, days))
    terms = join_terms(from_days, model.run(SERIES_GRAPH, series))
    return list_candidates(aligned, horizon, steps), terms


def list_candidates(aligned: AlignedDays, horizon: Horizon, steps: Ints) -> Candidates:
    slots = horizon.slots[steps]
    profile = aligned.profile[:, None]
    days = np.concatenate([aligned.after, profile], axis=1)
    then = np.concatenate([aligned.before[..., -1:], profile[..., -1:]], axis=1)
    moved = np.abs(days - then) > SAME_C
    next_change = np.where(moved.any(axis=2), moved.argmax(axis=2), days.shape[2])
    repeat = days.transpose(0, 2, 1)[:, slots]

    ways, fixed = len(WAYS), DAY_CANDIDATES + len(WAYS)
    values = np.empty((len(days), len(steps), len(CANDIDATES)), np.float32)
    values[..., 0:fixed:ways] = repeat
    values[..., 1:fixed:ways] = repeat - then.transpose(0, 2, 1)
    values[..., 2:fixed:ways] = repeat * (slots[:, None] >= next_change[:, None])
    offsets = np.broadcast_to(OFFSETS_C, (len(days), len(OFFSETS_C)))
    values[..., fixed:] = np.column_stack([aligned.levels, aligned.previous, offsets])[:, None]
    known = np.ones(values.shape, np.bool_)
    known_days = aligned.known_after.transpose(0, 2, 1)[:, slots]
    known[..., :DAY_CANDIDATES] = known_days.repeat(ways, axis=2)
    return Candidates(
        values, known, horizon.curves[steps], horizon.other_kind[steps][:, _KIND_COLUMN]
    )


def day_inputs(series: Floats, days: Floats) -> Floats:
    """The day network's rows: a series' features beside those of each of its earlier days."""
    return np.hstack([series.repeat(len(AGES), axis=0), days.reshape(-1, days.shape[2])])


def join_terms(from_days: Floats, from_series: Floats) -> Floats:
    """Both networks' outputs as [series, candidate, term]."""
    parts = [part.reshape(len(from_series), -1, TERMS) for part in (from_days, from_series)]
    return np.concatenate(parts, axis=1)


def weigh(candidates: Candidates, terms: Floats) -> Floats:
    """[series, step, candidate], with 1 for each step's heaviest candidate."""
    scores = candidates.curves @ terms[..., :CURVES].transpose(0, 2, 1)
    scores += candidates.other_kind * terms[:, None, :, CURVES]
    scores[~candidates.known] = -np.inf
    scores -= scores.max(axis=2, keepdims=True)
    weights: Floats = np.exp(scores, out=scores)
    return weights


def quantiles(candidates: Candidates, terms: Floats, shares: Floats) -> Floats:
    """The vote's quantiles at `shares`, which like the result is [series, share, step]."""
    # A value and its weight share one integer, since a plain sort is many times an argsort's speed.
    votes = np.rint(candidates.values * UNITS_PER_DEGREE).astype(np.int32) << _WEIGHT_BITS
    votes |= (weigh(candidates, terms) * _TOP_WEIGHT).astype(np.int32)
    votes.sort()
    tally = np.cumsum(votes & _TOP_WEIGHT, axis=2, dtype=np.int32)
    needed = (shares * tally[:, None, :, -1]).astype(np.int32)
    winners = (tally[:, None] > needed[..., None]).argmax(axis=3)
    picked = np.take_along_axis(votes, winners.transpose(0, 2, 1), axis=2)
    return to_degrees(picked.transpose(0, 2, 1) >> _WEIGHT_BITS)
