"""From degree-hours to a share and to kWh, each with its range.

Over a week, what a zone's plant delivers is its heat loss times (its gap to the outdoors, less the
degrees that come free from sun, people and appliances). A meter tells both numbers. With none, the
free degrees are assumed, and the heat loss cancels out of the share.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from zonecast.bins import Flags, Ints, ratio
from zonecast.report.balance import USUAL_GAINS_C
from zonecast.report.totals import DailyTotals, Numbers, Total, known_median

LEAST_HOURS = 3 * 24
LEAST_LOAD_C = 1
"""In weather that asks less of the plant than this, on average, no share can be told."""
METER_MUST_COVER = 0.5

GAINS_C = np.array([6, 10])
"""[direction]: assumed with no meter. Each errs towards more need, and so a smaller share."""
GAINS_RANGE_C = np.array([[3, 13], [11, 7]])
"""[low or high, direction]: the gains that give the ends of the range."""
GAINS_DOUBT_C, WEEKLY_DOUBT_C, UNLIKE_DOUBT_C = 3, 1.5, 10
"""Standard deviations: of gains between buildings, of one building's from week to week, and of
the degrees that a like power makes up in heating and in cooling."""
METHOD_RANGE = np.array([0.78, 1.3])
UNMEASURED_RANGE = np.array([0.3, 1.6])
"""What a saving may be of its estimate, with the room's temperature measured and without."""
MOST_FIT_DOUBT = 0.4

_WAYS = np.array([1, -1])[:, None, None]


class Basis(IntEnum):
    """What a zone's estimate rests on, worst first. The names are published."""

    NONE = 0
    DEGREE_HOURS = 1
    HEAT_LOSS = 2
    SITE_METER = 3
    ZONE_METER = 4


_METERS = {Basis.SITE_METER: Total.SITE_METER_HOURS, Basis.ZONE_METER: Total.METER_HOURS}


@dataclass(frozen=True, slots=True)
class SavingEstimate:
    """Each zone's energy, in kWh where `has_kwh` and otherwise in a typical zone's.

    The first axis of three is the estimate, and the low and high ends of the share's range.
    """

    basis: Ints
    used: Numbers
    saved: Numbers
    missed: Numbers
    """What the advice that was not applied could have saved."""
    saved_by_day: Numbers
    missed_by_day: Numbers
    used_by_day: Numbers
    kw_per_k: Numbers
    """[zone]: for heating, or unknown."""

    @property
    def has_kwh(self) -> Flags:
        return self.basis >= Basis.HEAT_LOSS

    def shares(self, energy: Numbers, zones: Ints) -> Numbers:
        """`saved` or `missed` in some zones, of what holding the own setpoints would have taken.

        Doubts about the energy and about what was used are independent, so they add as squares.
        """
        part, used = energy[:, zones].sum(axis=1), self.used[:, zones].sum(axis=1)
        if not (used[0] and part[0]):
            return np.full(3, 0.0 if used[0] else np.nan)
        spread = np.exp(np.hypot(np.log(part / part[0]), np.log(used.clip(used[0] / 10) / used[0])))
        ends = part[0] * spread ** [0, -1, 1]
        saved = ends if energy is self.saved else self.saved[0, zones].sum()
        return np.asarray(np.minimum(ends / (used[0] + saved), 1))


@dataclass(frozen=True, slots=True)
class _MeterFit:
    """What a meter says of each zone. All is unknown where it says too little."""

    kw_per_k: Numbers
    """[direction, zone]"""
    doubt: Numbers
    """[direction, 1]: the relative standard deviation of that."""
    kwh: Numbers
    """[day, zone]"""


def estimate_saving(totals: DailyTotals, stated_kw_per_k: Numbers) -> SavingEstimate:
    covered = totals[Total.BALANCE_HOURS]
    saved, missed = totals.both_ways(Total.HEATING_SAVED), totals.both_ways(Total.HEATING_MISSED)
    needs = np.stack([_need(totals, gains) for gains in (GAINS_C, *GAINS_RANGE_C)])
    has_enough = covered.sum(axis=0) >= LEAST_HOURS
    is_told = has_enough & (needs[0].sum(axis=0) >= LEAST_LOAD_C * covered.sum(axis=0))

    basis = np.where(np.isnan(stated_kw_per_k), Basis.DEGREE_HOURS, Basis.HEAT_LOSS) * is_told
    kw_per_k = np.tile(np.where(is_told, stated_kw_per_k, np.nan), (2, 1))
    doubt, metered = np.zeros_like(kw_per_k), np.full_like(covered, np.nan)
    for source, meter in _METERS.items():
        fit = _metered(totals, meter, needs[0].sum(axis=0))
        fits = has_enough & ~np.isnan(fit.kw_per_k[0])
        basis[fits] = source
        kw_per_k[:, fits], doubt[:, fits] = fit.kw_per_k[:, fits], fit.doubt
        metered[:, fits] = fit.kwh[:, fits]

    has_kwh = basis >= Basis.HEAT_LOSS
    typical = np.array([[known_median(way[has_kwh])] for way in kw_per_k]) if has_kwh.any() else 1
    weights = (np.where(has_kwh, kw_per_k, typical) * (basis > Basis.NONE))[:, None]
    used = np.where(np.isnan(metered), needs * weights.mean(axis=0), metered)
    all_saved = saved.sum(axis=(0, 1))
    unmeasured = np.nan_to_num(ratio(totals.by_zone(Total.SAVED_UNMEASURED), all_saved)).clip(0, 1)
    method = METHOD_RANGE[:, None] + (UNMEASURED_RANGE - METHOD_RANGE)[:, None] * unmeasured
    return SavingEstimate(
        basis,
        used.sum(axis=1),
        _with_range(saved * weights, method, doubt),
        _with_range(missed * weights, UNMEASURED_RANGE[:, None], doubt),
        (saved * weights).sum(axis=0),
        (missed * weights).sum(axis=0),
        used[0],
        np.where(has_kwh, kw_per_k[0], np.nan),
    )


def _need(totals: DailyTotals, gains: Numbers) -> Numbers:
    """[day, zone]: the degree-hours that the plant had to make up, given the free ones."""
    free = totals.both_ways(Total.HEATING_GAP_HOURS) * gains[:, None, None]
    return np.asarray(((totals.both_ways(Total.HEATING_GAP) - free) * _WAYS).clip(0).sum(axis=0))


def _with_range(energy: Numbers, method: Numbers, doubt: Numbers) -> Numbers:
    """[estimate or end, zone], from [direction, day, zone]. The fit's doubt widens the method's."""
    by_way = energy.sum(axis=1).clip(0)
    total = by_way.sum(axis=0)
    fit_doubt = np.nan_to_num(ratio((by_way * doubt).sum(axis=0), total))
    below, above = np.exp(np.hypot(np.log(method), 2 * fit_doubt))
    return np.stack([total, total / below, total * above])


def _metered(totals: DailyTotals, meter: Total, need: Numbers) -> _MeterFit:
    """Zones are fitted together, since neighbours share heat and one room's sun misleads its fit.

    Each then gets the part of the loss that its own meter shows. The site's shows equal parts.
    """
    covered = totals[Total.BALANCE_HOURS]
    hours, gap, heating, cooling = (totals[meter + n] for n in range(4))
    if meter is Total.SITE_METER_HOURS:
        heating, cooling = (kwh / max(covered.any(axis=0).sum(), 1) for kwh in (heating, cooling))
    all_hours, all_covered = hours.sum(axis=0), covered.sum(axis=0)
    mean_kw = ratio((heating + cooling).sum(axis=0), all_hours)
    is_read = (mean_kw > 0) & (all_hours >= METER_MUST_COVER * all_covered)
    size = np.where(is_read, 1.0, np.nan)
    if meter is Total.METER_HOURS:
        size *= mean_kw / np.fmax(ratio(need, all_covered), LEAST_LOAD_C)
    by_day = np.stack([hours * size, heating * is_read, -cooling * is_read, gap * size], axis=-1)
    loss, doubt = _fit_loss(np.nansum(by_day, axis=1), (hours * is_read).max(axis=1))
    kwh = np.where(hours > 0, ratio(heating + cooling, hours), mean_kw) * covered
    return _MeterFit(loss[:, None] * size, doubt[:, None], kwh)


def _fit_loss(by_day: Numbers, hours: Numbers) -> tuple[Numbers, Numbers]:
    """Fit gap = gains + heating / loss − cooling / loss, and return the losses and their doubts.

    `by_day` has those four terms' sums. Weekly means are fitted, in which stored heat evens out;
    with few weeks, or like ones, the usual gains decide. Heating and cooling have a loss each,
    since a kWh of them need not move the same heat.
    """
    if not by_day.any():
        return np.full(2, np.nan), np.full(2, np.nan)
    starts = np.arange(0, len(by_day), 7)
    by_week = np.add.reduceat(by_day, starts)
    means = np.nan_to_num(ratio(by_week, by_week[:, :1]))
    mean_kw = abs(by_day[:, 1:3]).sum() / by_day[:, 0].sum()
    means[:, 1:3] /= mean_kw  # so each loss comes out as the degrees that this makes up
    moments = means.T * np.add.reduceat(hours, starts) / (7 * 24) / WEEKLY_DOUBT_C**2 @ means
    # A faint belief that the two losses are alike settles one that the period did not use.
    unlike = np.array([0, 1, -1]) / UNLIKE_DOUBT_C
    prior = np.diag([GAINS_DOUBT_C**-2.0, 1e-6, 1e-6]) + np.outer(unlike, unlike)
    covariance = np.linalg.inv(moments[:3, :3] + prior)
    degrees = (covariance @ (moments[:3, 3] + prior[0] * USUAL_GAINS_C))[1:]
    doubt = ratio(np.sqrt(covariance.diagonal()[1:]), degrees)
    found = np.where(doubt < MOST_FIT_DOUBT, [ratio(mean_kw, degrees), doubt], np.nan)
    loss, doubt = np.where(np.isnan(found), found[:, ::-1], found)
    return loss, doubt
