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

_PASSES, _FEW_ZONES = 5, 64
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
    between_bins: Callable[[], None] = lambda: None
    """It may raise, to stop the work."""

    def report(self, since: date | None, until: date | None) -> PeriodReport:
        return PeriodReport.of(self._tally(since, until, slice(None)))

    def headlines(self, since: date, until: date) -> Headlines:
        """Nobody waits for these, so they are made a few zones at a time, in little memory."""
        count = len(self.subject.zones)
        totals = DailyTotals(range(day_of(since), day_of(until) + 1), count)
        knows_setbacks = False
        for zones in chunks(count, max(count // _PASSES + 1, _FEW_ZONES)):
            tally = self._tally(since, until, zones)
            totals.take(tally.by_day(), zones)
            knows_setbacks |= tally.knows_setbacks
        report = PeriodReport(self.subject, totals, knows_setbacks=knows_setbacks)
        return _headlines(report)

    def _tally(self, since: date | None, until: date | None, zones: slice) -> PeriodTally:
        tally = PeriodTally(replace(self.subject, zones=self.subject.zones[zones]), since, until)
        ids = self.store.zones.foresee(roster_of(self.subject.points))[zones]
        # A day more at each end covers any time zone. The tally keeps only the period's bins.
        first_bin = (day_of(since or date.min) - 1) * BINS_PER_DAY
        end_bin = (day_of(until or date.max) + 2) * BINS_PER_DAY
        for closed in self.store.bins(ids, first_bin, end_bin):
            tally.add(closed.number, closed.columns())
            self.between_bins()
        return tally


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
