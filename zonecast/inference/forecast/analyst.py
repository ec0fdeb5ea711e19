"""All that is learned from closed bins, and the report that each tick draws from it."""

from collections.abc import Iterable, Sequence

import numpy as np

from zonecast.bins import ClosedBin, Flags, Floats, unknown
from zonecast.config.model import AdviceSettings
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.alarms import BINS_TO_RAISE, Alarms
from zonecast.inference.forecast.forecaster import Forecaster
from zonecast.inference.forecast.outlook import Outlook, RecentForecasts
from zonecast.inference.publication import SCORE_DAYS
from zonecast.inference.reports import (
    SiteReport,
    Values,
    ZoneReport,
    known,
    readings_of,
    rows_of,
)
from zonecast.inference.rules import Abstention, ZoneRules
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.models.bundle import Bundle
from zonecast.signals import SETPOINTS, SIGNAL_KEYS, Signal
from zonecast.timebase import BINS_PER_DAY, NEAR_STEPS, STEPS

REHEARSED_BINS = 14 * BINS_PER_DAY
"""The models run over this much of the end of a history. Profiles are built from all of it."""

_SOURCE_KEYS = ("occupancy_source", "setpoint_source")


class Analyst(ZoneState):
    """It shares nothing with the message path, so the daemon runs it in a thread."""

    forecaster: Forecaster = stored("forecaster")
    alarms: Alarms = stored("alarms")
    recent: RecentForecasts = stored("recent")
    values: Floats = stored("values", SIGNAL_KEYS)
    applied: Floats = stored("applied")

    def __init__(
        self, zone_count: int, calendar: Calendar, bundle: Bundle, limits: AdviceSettings
    ) -> None:
        self._limits = limits
        self._outlook: Outlook | None = None
        self.forecaster = Forecaster(zone_count, calendar, bundle)
        self.alarms = Alarms(zone_count)
        self.recent = RecentForecasts(zone_count)
        self.values = unknown(zone_count, len(Signal))
        self.applied = unknown(zone_count, len(SETPOINTS))

    @property
    def last_bin(self) -> int:
        return self.forecaster.last_bin

    @property
    def outlook(self) -> Outlook | None:
        return self._outlook

    def set_rules(self, rules: Sequence[ZoneRules], sensed: Flags | None) -> None:
        self.forecaster.set_rules(rules, sensed)

    def catch_up(self, bins: Iterable[ClosedBin], rehearse_from: int = 0) -> None:
        """Learn from past bins, and from `rehearse_from` on also from the tick after each."""
        for closed in bins:
            if closed.number < rehearse_from:
                self.forecaster.observe(closed.number, closed.values, closed.applied)
            elif closed.number > self.last_bin:
                self._observe(closed)
                self._forecast(NEAR_STEPS)

    def pass_to(self, last_bin: int) -> None:
        """Take the bins up to this one as unknown."""
        self._observe(ClosedBin.blank(last_bin, len(self.values)))

    def report(self, closed: ClosedBin | None, issued_bin: int) -> SiteReport:
        """Take the bin that has just closed, if any, and forecast from `issued_bin`."""
        if closed:
            self._observe(closed)
        else:
            self.pass_to(issued_bin - 1)
        latest = ClosedBin(self.last_bin, self.values, self.applied)
        self.pass_to(issued_bin - 1)
        outlook = self._forecast(STEPS)
        forecaster, scorecard = self.forecaster, self.forecaster.scorecard
        periods = {f"_{days}d": days for days in SCORE_DAYS}
        scores = rows_of(
            {k + end: v for end, d in periods.items() for k, v in scorecard.figures(d).items()}
        )
        site = {
            k + end: v for end, d in periods.items() for k, v in scorecard.site_figures(d).items()
        }
        abstention, rates = forecaster.abstention(lasting=True), forecaster.recovery.rates.tolist()
        zones = [
            ZoneReport(
                outlook.issued_bin,
                outlook.p_occupied[zone],
                outlook.setpoints[zone],
                outlook.proposed[zone],
                Abstention(abstention[zone]),
                bool(forecaster.occupied[zone] > 0),
                outlook.load_kw[zone],
                tuple(rates[zone]),
                flags,
                scores[zone],
                readings,
            )
            for zone, (flags, readings) in enumerate(
                zip(self._flags(outlook), readings_of(latest), strict=True)
            )
        ]
        return SiteReport(zones, latest.number, known(site, (round(v, 4) for v in site.values())))

    def _observe(self, closed: ClosedBin) -> None:
        if closed.number > self.last_bin:
            self.forecaster.observe(closed.number, closed.values, closed.applied)
            self.alarms.observe(closed, self._limits)
            self.recent.observe(closed.number, closed.values, self.forecaster.occupied)
            self.values, self.applied = closed.values.copy(), closed.applied.copy()

    def _forecast(self, steps: int) -> Outlook:
        self._outlook = self.forecaster.forecast(steps)
        self.recent.record(self._outlook)
        return self._outlook

    def _flags(self, outlook: Outlook) -> list[Values]:
        raised = np.column_stack([self.alarms.raised, self.forecaster.presence.stuck]).tolist()
        sources = np.where(outlook.on_baseline, "baseline", "model").tolist()
        keys = (*BINS_TO_RAISE, "alarm_sensor_stuck", *_SOURCE_KEYS)
        return [dict(zip(keys, a + b, strict=True)) for a, b in zip(raised, sources, strict=True)]
