"""The networks' inputs, each of about unit size. An unknown reading is 0.

A day's *gap* is how far it was from the present in the hours before this time of day, and *unlike*
is how often. Its *oddness* is how far it then went from the profile. *Drift* is how far the
setpoint moves over a lag, and *stays* is how often the held level has lasted that long.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import Flags, Floats
from zonecast.inference.forecast.arrays import or_zero
from zonecast.inference.forecast.rows import side_by_side
from zonecast.inference.forecast.setpoints.history import (
    RECENT_DAYS,
    SAME_C,
    AlignedDays,
    SeriesSnapshot,
    count_of,
    to_degrees,
)
from zonecast.inference.forecast.setpoints.horizon import AGES, Horizon
from zonecast.inference.ticks import COOL, HEAT
from zonecast.signals import Mode, Signal
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR

_FADING_HOURS = {"15min": 0.01, "1h": 1, "4h": 4, "12h": 12, "day": 1000}
"""Hours over which each weighted mean of a day's slots fades."""
_LAGS = {"1h": 4, "4h": 16, "12h": 48, "day": 96, "week": 672}


def _each(name: str, suffixes: Iterable[str]) -> list[str]:
    return [f"{name}_{suffix}" for suffix in suffixes]


SERIES_FEATURES = (
    *_each("mean_gap", _FADING_HOURS),
    *_each("least_gap", _FADING_HOURS),
    *_each("mean_unlike", _FADING_HOURS),
    *_each("off_profile", _FADING_HOURS),
    *_each("drift", _LAGS),
    *_each("recent_drift", _LAGS),
    *_each("stays", _LAGS),
    *_each("at_held", _FADING_HOURS),
    *_each("known", _FADING_HOURS),
    *_each("mean_oddness", _FADING_HOURS),
    *_each("level", ["low", "usual", "high"]),
    *_each("change_due", ["15min", "1h"]),
    "share_at_held",
    "profile_now",
    "previous",
    "held_for",
    "last_change_habitual",
    "days_known",
    "silence",
    "is_cooling",
    *_each("hour", ["sin", "cos"]),
    *_each("weekday", ["sin", "cos"]),
    *_each("off", ["today", "tomorrow"]),
    *_each("holiday", ["today", "tomorrow"]),
    *_each("keeps_holiday", ["today", "tomorrow"]),
    "temperature",
    "humidity",
    "outdoor_temperature",
    "indoor_minus_outdoor",
    "room_minus_setpoint",
    "running",
    "mode_excludes",
    "window_open",
    "door_open",
    "occupied",
)
DAY_FEATURES = (
    *_each("gap", _FADING_HOURS),
    *_each("unlike", _FADING_HOURS),
    *_each("shape_gap", _FADING_HOURS),
    *_each("oddness", _FADING_HOURS),
    "then",
    "bias",
    "odd_share",
    "after_at_held",
    "after_gap",
    "after_moves",
    "known_before",
    "known_after",
    "age",
    "is_yesterday",
    "same_weekday",
    "other_kind",
)
FEATURES = (*SERIES_FEATURES, *DAY_FEATURES)

_fading = np.exp(-np.arange(BINS_PER_DAY)[:, None] / BINS_PER_HOUR / list(_FADING_HOURS.values()))
_AHEAD = np.where(_fading > 1e-6, _fading / _fading.sum(axis=0), 0).astype(np.float32)
_BEHIND = _AHEAD[::-1].copy()
_WHOLE_DAY = _AHEAD[:, -1:].copy()
_LAG_HOURS = [bins // BINS_PER_HOUR for bins in _LAGS.values()]
_OTHER_MODE = np.array([Mode.COOL, Mode.HEAT], np.float32)
_ROOT_OF_AGE = np.sqrt(AGES, dtype=np.float32)
_SOON = np.array([0, BINS_PER_HOUR - 1])
_BY_AGE = np.column_stack([np.log(AGES) - 1.5, AGES == 1, AGES % 7 == 0])


def describe(
    snapshot: SeriesSnapshot, aligned: AlignedDays, horizon: Horizon
) -> tuple[Floats, Floats]:
    """Give `SERIES_FEATURES`, [series, feature], and `DAY_FEATURES`, [series, age, feature]."""
    before, after, profile = aligned.before, aligned.after, aligned.profile[:, None]
    latest, then = aligned.latest, before[..., -1:]
    off_profile = after - profile
    gaps, oddities = np.abs(before - latest), np.abs(off_profile)
    gap, unlike = _size(_weighted(gaps, _BEHIND)), _share(gaps > SAME_C, _BEHIND)
    oddness = _size(_weighted(oddities, _AHEAD))
    known_before = _share(aligned.known_before, _WHOLE_DAY)
    known_after = _share(aligned.known_after, _WHOLE_DAY)
    days = _join(
        gap,
        unlike,
        _size(_weighted(np.abs(before - then - latest), _BEHIND)),
        oddness,
        _signed(then),
        _signed(off_profile @ _WHOLE_DAY),
        _share(oddities > SAME_C, _WHOLE_DAY),
        _share(np.abs(after) <= SAME_C, _WHOLE_DAY),
        _size(np.abs(after - latest) @ _WHOLE_DAY),
        _size(np.abs(after - then) @ _WHOLE_DAY),
        known_before,
        known_after,
        _BY_AGE,
        horizon.other_kind_now[:, None],
    )

    trust = known_before[..., 0] / _ROOT_OF_AGE
    trust /= trust.sum(axis=1, keepdims=True) + 1e-6

    def over_days(values: Floats | Flags) -> Floats:
        return np.asarray((trust[:, None] @ values)[:, 0], np.float32)

    rows = np.arange(len(gap))
    last_change = -1 - aligned.last_change % (BINS_PER_DAY - 1)
    changed_then = np.abs(before[rows, :, last_change] - before[rows, :, last_change - 1]) > SAME_C
    series = _join(
        over_days(gap),
        np.where(known_before > 0.5, gap, np.float32(1)).min(axis=1),
        over_days(unlike),
        _size(np.abs(latest - profile)[:, 0] @ _BEHIND),
        *_persistence(snapshot),
        _share(np.abs(latest[:, 0]) <= SAME_C, _BEHIND),
        _share(snapshot.known[:, -1], _BEHIND) - 1,
        over_days(oddness),
        _signed(aligned.levels),
        over_days(np.abs(after.take(_SOON, axis=2) - then) > SAME_C),
        over_days(_share(np.abs(before) <= SAME_C, _WHOLE_DAY)),
        _signed(profile[..., -1]),
        _signed(aligned.previous[:, None]),
        np.log(aligned.held_for[:, None] / 24 + 0.02) / 2,
        over_days(changed_then[..., None]),
        known_after.mean(axis=1),
        np.log1p(snapshot.silence[:, None]) / 3,
        snapshot.target[:, None] == COOL,
        _time(horizon),
        2 * snapshot.keeps_holidays[:, None] * horizon.holiday,
        _readings(snapshot),
    )
    return series, days


def _persistence(snapshot: SeriesSnapshot) -> tuple[Floats, Floats, Floats]:
    """For each lag: how far the setpoint moves, overall and of late, and if this level lasts."""
    count = len(snapshot.held)
    # Hourly samples tell as much, at a quarter of the cost.
    hourly = np.s_[:, -RECENT_DAYS:, BINS_PER_HOUR - 1 :: BINS_PER_HOUR]
    values = to_degrees(snapshot.days[hourly]).reshape(count, -1)
    known = snapshot.known[hourly].reshape(count, -1).copy()
    started, pairs = _lagged(values), known[:, None] & _lagged(known)
    moves = np.abs(values[:, None] - started) * pairs
    at_held = pairs & _lagged(np.abs(values) <= SAME_C)
    one = np.float32(1)
    stays = (count_of(at_held & (moves <= SAME_C)) + one / 2) / (count_of(at_held) + one)
    drift, recent_drift = (
        _size(moves[..., -hours:].sum(axis=2) / (count_of(pairs[..., -hours:]) + one))
        for hours in (values.shape[1], 72)
    )
    return drift, recent_drift, 2 * stays - 1


def _lagged(hourly: NDArray[Any]) -> NDArray[Any]:
    """[series, lag, hour]: the samples so much earlier, and 0 before the first."""
    lagged = np.zeros((len(hourly), len(_LAG_HOURS), hourly.shape[1]), hourly.dtype)
    for position, hours in enumerate(_LAG_HOURS):
        lagged[:, position, hours:] = hourly[:, :-hours]
    return lagged


def _time(horizon: Horizon) -> Floats:
    angles = (horizon.hour_angle, horizon.weekday_angle)
    waves = [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
    return np.array([*waves, *horizon.off, *horizon.holiday], np.float32)


def _readings(snapshot: SeriesSnapshot) -> Floats:
    reading, heats, sign = snapshot.readings.T, snapshot.target == HEAT, snapshot.sign
    indoor, outdoor = reading[Signal.TEMPERATURE], reading[Signal.OUTDOOR_TEMPERATURE]
    mode = reading[Signal.MODE]
    columns = [
        np.tanh(sign * (indoor - 22) / 5),
        np.tanh((reading[Signal.HUMIDITY] - 45) / 25),
        np.tanh(sign * (outdoor - 15) / 20),
        np.tanh(sign * (indoor - outdoor) / 20),
        np.tanh((sign * indoor - snapshot.held) / 3),
        np.where(heats, reading[Signal.HEATING], reading[Signal.COOLING]),
        (mode == Mode.OFF.value) | (mode == _OTHER_MODE[snapshot.target]),
        reading[Signal.WINDOW_OPEN],
        reading[Signal.DOOR_OPEN],
        2 * reading[Signal.OCCUPIED] - 1,
    ]
    return or_zero(np.array(columns, np.float32).T)


def _size(degrees: Floats) -> Floats:
    """An error on a log scale, so that a difference of two inputs is their ratio."""
    return np.asarray(np.log(degrees + 0.03) / 2 + 0.6, np.float32)


def _signed(degrees: Floats) -> Floats:
    return np.asarray(np.arcsinh(2 * degrees) / 2, np.float32)


def _share(flags: Flags, weights: Floats) -> Floats:
    return _weighted(flags.astype(np.float32), weights)


def _weighted(slots: Floats, weights: Floats) -> Floats:
    """`slots @ weights` as one product, where numpy would make one for each series."""
    return (slots.reshape(-1, BINS_PER_DAY) @ weights).reshape(*slots.shape[:-1], -1)


def _join(first: NDArray[Any], *others: NDArray[Any]) -> Floats:
    return side_by_side(first.shape[:-1], first, *others)
