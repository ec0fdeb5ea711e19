"""Reports on the stored bins, for the command and for the daemon alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

from zonecast.config.identity import roster_of
from zonecast.gateway.state.store import Store
from zonecast.inference.calendar import day_of
from zonecast.inference.publication import HEADLINES
from zonecast.inference.ticks import Values
from zonecast.inference.zone_state import chunks
from zonecast.report.subject import ReportSubject
from zonecast.report.summary import PeriodReport
from zonecast.report.tally import PeriodTally
from zonecast.report.totals import DailyTotals
from zonecast.timebase import BINS_PER_DAY

_PASSES, _FEW_ZONES = 5, 64


@dataclass(frozen=True, slots=True)
class StoredPeriods:
    """A site's stored past. A zone that the store does not know yet has no data."""

    store: Store
    subject: ReportSubject
    between_bins: Callable[[], None] = lambda: None
    """It may raise, to stop the work."""

    def report(self, since: date | None, until: date | None) -> PeriodReport:
        return PeriodReport.of(self._tally(since, until, slice(None)))

    def headlines(self, since: date, until: date) -> Values:
        """Nobody waits for these, so they are made a few zones at a time, in little memory."""
        count = len(self.subject.zones)
        totals = DailyTotals(range(day_of(since), day_of(until) + 1), count)
        knows_setbacks = False
        for zones in chunks(count, max(count // _PASSES + 1, _FEW_ZONES)):
            tally = self._tally(since, until, zones)
            totals.take(tally.by_day(), zones)
            knows_setbacks |= tally.knows_setbacks
        report = PeriodReport(self.subject, totals, knows_setbacks=knows_setbacks)
        figures = report.site | (
            {"findings": len(report.findings)} if report.has_enough_data else {}
        )
        return {key: figures[key] for key in HEADLINES if figures.get(key) is not None}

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
