"""Reports on the stored bins, for the command and for the daemon alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from zonecast.config.identity import roster_of
from zonecast.gateway.state.store import Store
from zonecast.inference.calendar import day_of
from zonecast.inference.publication import HEADLINES
from zonecast.inference.ticks import Values
from zonecast.inference.zone_state import chunks
from zonecast.report.subject import ReportSubject
from zonecast.report.summary import Figures, PeriodReport
from zonecast.report.tally import PeriodTally
from zonecast.report.totals import DailyTotals
from zonecast.timebase import BINS_PER_DAY

_PASSES, _FEW_ZONES = 4, 64
_OF_A_FINDING = ("title", "evidence", "action", "kind", "until", "weight")


@dataclass(frozen=True, slots=True)
class Headlines:
    """What a running site publishes of a report. Each key ends in the period, such as `_28d`."""

    site: Values
    """Numbers that stand among the site's values."""
    by_device: dict[str, dict[str, Any]]
    """What ThingsBoard gets once, by zone. The gateway's own is under ""."""


@dataclass(frozen=True, slots=True)
class StoredPeriods:
    """A site's stored past. A zone that the store does not know yet has no data."""

    store: Store
    subject: ReportSubject
    between_bins: Callable[[], object] = lambda: None
    """It may raise, to stop the work."""

    def report(self, since: date | None, until: date | None) -> PeriodReport:
        return PeriodReport.of(self.tally(since, until, slice(None)))

    def tally(self, since: date | None, until: date | None, zones: slice) -> PeriodTally:
        tally = PeriodTally(replace(self.subject, zones=self.subject.zones[zones]), since, until)
        ids = self.store.zones.foresee(roster_of(self.subject.points))[zones]
        around = bins_around(since, until)
        for closed in self.store.bins(ids, around.start, around.stop):
            tally.add(closed.number, closed.columns())
            self.between_bins()
        return tally


def bins_around(since: date | None, until: date | None) -> range:
    """A day more at each end covers any time zone. A tally keeps only the period's bins."""
    first_day, last_day = day_of(since or date.min) - 1, day_of(until or date.max) + 1
    return range(first_day * BINS_PER_DAY, (last_day + 1) * BINS_PER_DAY)


class HeadlineTally:
    """Nobody waits for headlines, so they are made a few zones at a time, in little memory."""

    def __init__(self, zone_count: int, since: date, until: date) -> None:
        self.passes = list(chunks(zone_count, max(zone_count // _PASSES + 1, _FEW_ZONES)))
        self._period = since, until
        self._totals = DailyTotals(range(day_of(since), day_of(until) + 1), zone_count)
        self._knows_setbacks = False

    def add(self, zones: slice, past: StoredPeriods) -> None:
        tally = past.tally(*self._period, zones)
        self._totals.take(tally.by_day(), zones)
        self._knows_setbacks |= tally.knows_setbacks

    def headlines(self, past: StoredPeriods) -> Headlines:
        """Call it after every pass."""
        report = PeriodReport(past.subject, self._totals, knows_setbacks=self._knows_setbacks)
        return _headlines(report)


def _headlines(report: PeriodReport) -> Headlines:
    ending = f"_{len(report.totals.days)}d"

    def numbers(figures: Figures, findings: int) -> Values:
        figures = figures | {"findings": findings if report.has_enough_data else None}
        return {key + ending: figures[key] for key in HEADLINES if figures[key] is not None}

    def reason(figures: Figures) -> Values:
        # Sent even when empty: ThingsBoard keeps a key's last value, and this one hides the saving.
        return {f"no_saving_reason{ending}": figures["no_saving_reason"] or ""}

    found: dict[str, list[Figures]] = {zone: [] for zone in report.subject.zones}
    for finding in report.figures["findings"]:
        found[finding["zone"]].append({key: finding[key] for key in _OF_A_FINDING})
    by_device = {
        zone: {
            **numbers(figures, len(found[zone])),
            **reason(figures),
            f"finding_list{ending}": found[zone],
        }
        for zone, figures in report.figures["zones"].items()
    }
    site = numbers(report.site, len(report.findings))
    return Headlines(site, by_device | {"": site | reason(report.site)})
