"""The occupancy forecast: each zone's own profiles, a pooled network, and an online correction."""

import numpy as np

from zonecast.bins import Floats
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.interface import ForecastMethod, Influence
from zonecast.inference.forecast.occupancy.correction import OnlineCorrection
from zonecast.inference.forecast.occupancy.explanation import ablations
from zonecast.inference.forecast.occupancy.features import FEATURES, Evidence, EvidenceBuilder
from zonecast.inference.forecast.occupancy.habits import Habits
from zonecast.inference.forecast.occupancy.odds import chance_of
from zonecast.inference.forecast.occupancy.profiles import USUAL
from zonecast.inference.forecast.rows import side_by_side
from zonecast.inference.zone_state import chunks, stored
from zonecast.models.bundle import Model
from zonecast.signals import Signal
from zonecast.timebase import STEPS

GRAPH = "occupancy.onnx"
ROWS_AT_ONCE = 1152
"""Bounds the memory that a forecast needs, however large the site."""
ROWS_TO_A_RUN = 576
"""The network's arrays stay under 256 KiB. Each larger one is asked of the kernel, page by page."""


class OccupancyMethod(ForecastMethod):
    """zonecast's own occupancy method: habits, then the network, then the correction."""

    FEATURES = FEATURES

    habits: Habits = stored("habits")
    correction: OnlineCorrection = stored("correction")

    def __init__(self, zone_count: int, calendar: Calendar, model: Model) -> None:
        self._calendar, self._model = calendar, model
        self.habits = Habits([zone_count], calendar)
        self.correction = OnlineCorrection(zone_count, calendar)

    def observe(self, bin_number: int, values: Floats) -> None:
        occupied = values[:, Signal.OCCUPIED]
        self.habits.observe(bin_number, occupied)
        self.correction.observe(bin_number, occupied)

    def forecast(self, steps: int) -> Floats:
        full_tick = self._calendar.is_full_tick(self.habits.next_bin)
        # The correction learns from whole days, however few steps are wanted.
        computed = STEPS if full_tick else steps
        known, builder = self.habits.ever_known, EvidenceBuilder(self.habits)
        chances = np.empty((len(known), computed), np.float32)
        for zones in chunks(len(known), ROWS_AT_ONCE // computed):
            correction = self.correction.of_zones(zones)
            log_odds = self._log_odds(builder.evidence(zones, computed))
            chances[zones] = correction.apply(log_odds)
            if full_tick:
                correction.record_forecast(log_odds, known[zones])
        chances[~known] = np.nan
        return chances[:, :steps]

    def explain(self, zone: int, steps: range) -> list[Influence]:
        if not steps or not self.habits.ever_known[zone]:
            return []
        only = slice(zone, zone + 1)
        correction = self.correction.of_zones(only)

        def mean_chance(evidence: Evidence) -> float:
            return float(correction.apply(self._log_odds(evidence))[0, steps].mean())

        evidence = EvidenceBuilder(self.habits).evidence(only, steps.stop)
        actual = mean_chance(evidence)
        influences = [
            Influence(phrase, actual - mean_chance(without))
            for phrase, without in ablations(self.habits, evidence, zone, steps)
        ]
        uncorrected = float(chance_of(self._log_odds(evidence)[0, steps, 0]).mean())
        phrase = "how earlier forecasts for this zone turned out"
        influences.append(Influence(phrase, actual - uncorrected))
        return sorted(influences, key=lambda influence: -abs(influence.effect))

    def _log_odds(self, evidence: Evidence) -> Floats:
        """The network's and the profile's, [zone, step, 2]."""
        zone_count, _, steps = evidence.curves.shape
        log_odds = np.empty((zone_count, steps, 2), np.float32)
        columns = evidence.columns()
        for zones in chunks(zone_count, ROWS_TO_A_RUN // steps):
            into = log_odds[zones, :, 0]
            rows = side_by_side(into.shape, *(each[zones] for each in columns))
            network = self._model.run(GRAPH, rows.reshape(-1, len(FEATURES)))
            network.reshape(into.shape).clip(-10, 10, out=into)
        log_odds[..., 1] = evidence.curves[:, USUAL]
        return log_odds
