"""A period's figures for the site, each group and each zone, as the JSON has them."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from itertools import groupby
from math import nan
from typing import Any, Self

import numpy as np

from zonecast.bins import Ints, ratio
from zonecast.inference.calendar import date_of
from zonecast.inference.forecast.setback_scores import SetbackSum, setback_figures
from zonecast.inference.publication import shown
from zonecast.report.days import runs
from zonecast.report.estimate import LEAST_HOURS, Basis, estimate_saving
from zonecast.report.findings import KINDS, Finding, find_faults
from zonecast.report.past_alarms import PastAlarm
from zonecast.report.subject import ReportSubject
from zonecast.report.tally import PeriodTally
from zonecast.report.totals import DailyTotals, Numbers, Total
from zonecast.report.wording import Scale
from zonecast.timebase import BIN_S, BINS_PER_HOUR

Figures = dict[str, Any]

NO_SETBACKS_KNOWN = "the history does not say what zonecast applied"
TOO_LITTLE_DATA = f"there are under {LEAST_HOURS // 24} days of data"
NO_THERMOSTAT = f"there are under {LEAST_HOURS // 24} days with a known setpoint to advise on"
NO_WEATHER = f"there are under {LEAST_HOURS // 24} days with the outdoor temperature and a setpoint"
TOO_MILD = "the weather asked for next to no heating or cooling"

_ENDS = ("", "_low", "_high")


class PeriodReport:
    """All that a report says. The page and the sheet only lay it out."""

    def __init__(
        self,
        subject: ReportSubject,
        totals: DailyTotals,
        alarms: Iterable[PastAlarm] = (),
        knows_setbacks: bool = True,
    ) -> None:
        self.subject, self.totals = subject, totals
        self.scale = Scale(subject.temperature_unit)
        self.estimate = estimate_saving(totals, subject.stated_kw_per_k())
        self.findings = find_faults(totals, self.scale)
        self.knows_setbacks = knows_setbacks
        self._alarms = sorted(alarms, key=lambda alarm: -alarm.bins)
        self._sums = np.stack([totals.by_zone(total) for total in range(max(Total) + 1)])
        self._zones_of: dict[str, list[int]] = {}
        for zone, group in enumerate(subject.groups()):
            self._zones_of.setdefault(group, []).append(zone)

    @classmethod
    def of(cls, tally: PeriodTally) -> Self:
        totals = tally.totals()  # first, since it takes in the last day
        return cls(tally.subject, totals, tally.alarms, tally.knows_setbacks)

    @property
    def has_enough_data(self) -> bool:
        return bool(self._sums[Total.HOURS].max() >= LEAST_HOURS)

    @cached_property
    def site(self) -> Figures:
        return self._figures(np.arange(len(self.subject.zones)))

    @cached_property
    def figures(self) -> Figures:
        subject, days = self.subject, self.totals.days
        zones = zip(subject.zones, subject.groups(), strict=True)
        return {
            "site": subject.name,
            "timezone": str(subject.calendar.timezone),
            "since": str(date_of(days[0])) if days else None,
            "until": str(date_of(days[-1])) if days else None,
            "currency": subject.prices.currency,
            "enough_data": self.has_enough_data,
            **self.site,
            "gaps": list(self._gaps()),
            "findings": [self._finding(finding) for finding in self.findings],
            "alarms": list(self._past_alarms()),
            "months": list(self._months()),
            "groups": {
                group: self._figures(np.array(members))
                for group, members in self._zones_of.items()
                if group
            },
            "zones": {
                zone: {"group": group or None} | self._figures(np.array([number]))
                for number, (zone, group) in enumerate(zones)
            },
        }

    def _figures(self, zones: Ints) -> Figures:
        sums = self._sums[:, zones].sum(axis=1)
        setbacks = setback_figures(sums[: len(SetbackSum)])
        del setbacks["empty_advised_share"]
        has_setpoints = sums[SetbackSum.BINS] > 0
        of_setbacks = {
            "setback_hours": sums[SetbackSum.APPLIED_BINS] / BINS_PER_HOUR,
            "advised_hours": sums[SetbackSum.ADVISED_BINS] / BINS_PER_HOUR,
            "dial_turns_after_setback": sums[Total.TURNS_AFTER_SETBACK],
        } | {key: value for key, value in setbacks.items() if key != "arrivals_off"}
        measured = {
            "coverage": min(
                ratio(sums[Total.HOURS], 24.0 * len(zones) * len(self.totals.days)), 1.0
            ),
            **{
                k: v if has_setpoints and self.knows_setbacks else nan
                for k, v in of_setbacks.items()
            },
            "arrivals": sums[SetbackSum.ARRIVALS_JUDGED],
            "arrivals_off": setbacks["arrivals_off"],
            "kelvin_hours": sums[Total.KELVIN_HOURS] if sums[Total.JUDGED_HOURS] else nan,
            "mean_temperature": ratio(sums[Total.ROOM], sums[Total.ROOM_HOURS]),
            "mean_heat_setpoint": ratio(sums[Total.HEAT_SETPOINT], sums[Total.HEAT_SETPOINT_HOURS]),
            "energy_proxy": sums[Total.PROXY] if sums[Total.PROXY_HOURS] else nan,
        }
        return {"zone_count": len(zones)} | self._saving(zones) | _rounded(measured, 4)

    def _saving(self, zones: Ints) -> Figures:
        estimate, prices = self.estimate, self.subject.prices
        told = zones[(estimate.basis[zones] > Basis.NONE) & self.knows_setbacks]
        with_kwh = told[estimate.has_kwh[told]]
        bases = {Basis(basis).name.lower() for basis in estimate.basis[told].tolist()}
        figures: Figures = {
            "saving_basis": sorted(bases),
            "no_saving_reason": None if len(told) else self._why_no_saving(zones),
            "zones_estimated": len(told),
            "zones_with_kwh": len(with_kwh),
        }
        for name, energy in (("saving", estimate.saved), ("could_have_saved", estimate.missed)):
            keys = (f"{name}_share", f"{name}_low", f"{name}_high")
            figures |= _rounded(dict(zip(keys, estimate.shares(energy, told), strict=True)), 4)
            kwh = energy[:, with_kwh].sum(axis=1) if len(with_kwh) else np.full(3, nan)
            for unit, factor in (
                ("kwh", prices.plant_efficiency),
                ("money", prices.tariff),
                ("co2_kg", prices.co2_kg_per_kwh),
            ):
                amounts = kwh / prices.plant_efficiency * (nan if factor is None else factor)
                ends = zip(_ENDS, amounts, strict=True)
                figures |= _rounded({f"{name}_{unit}{end}": amount for end, amount in ends}, 2)
        return figures

    def _why_no_saving(self, zones: Ints) -> str:
        most = self._sums[:, zones].max(axis=1)
        reasons = {
            TOO_LITTLE_DATA: most[Total.HOURS] < LEAST_HOURS,
            NO_THERMOSTAT: most[SetbackSum.BINS] < LEAST_HOURS * BINS_PER_HOUR,
            NO_SETBACKS_KNOWN: not self.knows_setbacks,
            NO_WEATHER: most[Total.BALANCE_HOURS] < LEAST_HOURS,
        }
        return next((reason for reason, holds in reasons.items() if holds), TOO_MILD)

    def _date(self, position: int) -> str:
        return str(date_of(self.totals.days[position]))

    def _gaps(self) -> Iterator[Figures]:
        """The whole days on which no zone has data."""
        is_blank = self.totals[Total.HOURS].sum(axis=1) == 0
        for first, end in runs(is_blank):
            yield {"since": self._date(first), "until": self._date(end - 1)}

    def _finding(self, finding: Finding) -> Figures:
        marked, prices = np.flatnonzero(finding.marked).tolist(), self.subject.prices
        kwh = (finding.wasted_degree_hours or nan) * self.estimate.kw_per_k[finding.zone]
        money = kwh / prices.plant_efficiency * (nan if prices.tariff is None else prices.tariff)
        return {
            "zone": self.subject.zones[finding.zone],
            "kind": finding.kind,
            "title": KINDS[finding.kind].title,
            "evidence": finding.evidence,
            "action": KINDS[finding.kind].action,
            "days": len(marked),
            "since": self._date(marked[0]),
            "until": self._date(marked[-1]),
        } | _rounded({"weight": finding.weight, "wasted_kwh": kwh, "wasted_money": money}, 1)

    def _past_alarms(self) -> Iterator[Figures]:
        devices, timezone = self.subject.devices(), self.subject.calendar.timezone
        for past in self._alarms:
            zone = self.subject.zones[past.zone]
            names = (name for signal in past.signals for name in devices.get((zone, signal), ()))
            yield {
                "zone": zone,
                "alarm": past.alarm,
                "signals": [signal.key for signal in past.signals],
                "devices": list(dict.fromkeys(names)),
                "times": past.times,
                "hours": past.bins / BINS_PER_HOUR,
                "longest_hours": past.longest_bins / BINS_PER_HOUR,
                "last_raised": datetime.fromtimestamp(
                    (past.last_raised_bin + 1) * BIN_S, timezone
                ).isoformat(),
                "standing": past.is_standing,
            }

    def _months(self) -> Iterator[Figures]:
        """The study's energy proxy for the mean zone, over the hours in which it is known."""
        proxy, hours = self.totals[Total.PROXY], self.totals[Total.PROXY_HOURS]
        positions = range(len(self.totals.days))
        for month, of_month in groupby(positions, lambda position: self._date(position)[:7]):
            days = list(of_month)
            zone_count = hours[days].any(axis=0).sum()
            figures = {
                "energy_proxy": ratio(proxy[days].sum(), zone_count),
                "days": np.nan_to_num(ratio(hours[days].sum() / 24, zone_count)),
            }
            yield {"month": month} | _rounded(figures, 1)


def _rounded(values: dict[str, float | Numbers], decimals: int) -> Figures:
    return {key: shown(float(value), decimals) for key, value in values.items()}
