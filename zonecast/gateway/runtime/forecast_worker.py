"""The tick thread's work: learning and forecasting. It never touches the disk."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zonecast.bins import ClosedBin, Ints
from zonecast.config.identity import former_rows, roster_of
from zonecast.config.model import Settings
from zonecast.config.points import Point, zones_of
from zonecast.gateway.state.codec import PackedArrays, pack_arrays
from zonecast.gateway.state.learning import LoadedLearning, new_forecaster, without_forgotten
from zonecast.inference.forecast.explain import Explainer
from zonecast.inference.forecast.forecaster import Forecaster
from zonecast.inference.forecast.outlook import RecentForecasts
from zonecast.inference.forecast.thermal.expected import expected_temperatures
from zonecast.inference.publication import LastDay, Value
from zonecast.inference.ticks import AdviceInForce, Tick, TickResult
from zonecast.models.bundle import Bundle


class ForecastWorker:
    """Owns the forecaster, which goes on from memory until the disk has a better one for it."""

    def __init__(self, settings: Settings, points: Sequence[Point]) -> None:
        self._settings = settings
        self._points = points
        self._current: Forecaster | None = None
        self._carried: tuple[PackedArrays, Ints] | None = None
        """In place of `_current` during a load: what it had learned, and each zone's row there."""
        self._bundle: Bundle | None = None
        self._known_from: Ints | int = 0
        self._taken_meanwhile: list[ClosedBin] | None = None
        """The bins that a load under way may have missed."""

    @property
    def last_bin(self) -> int:
        return self._current.last_bin if self._current else 0

    def carry_over(self, settings: Settings, points: Sequence[Point], bundle: Bundle) -> None:
        """Take up a points list and a bundle, with what memory holds of their zones."""
        rows = former_rows(roster_of(self._points), roster_of(points))
        if self._current or self._carried:
            self._carried = PackedArrays(self._forecaster.export()), np.array(rows)
        self._settings, self._points, self._bundle = settings, points, bundle
        self._current, self._known_from, self._taken_meanwhile = None, 0, []

    def adopt(self, loaded: LoadedLearning | None) -> None:
        """End the load that followed `carry_over`. None means that the disk gave nothing."""
        missed, self._taken_meanwhile = self._taken_meanwhile or [], None
        if loaded:
            (self._current, self._known_from), self._carried = loaded, None
            self._current.catch_up(without_forgotten(closed, self._known_from) for closed in missed)
        elif self._carried:
            self._current = self._forecaster

    def run_tick(self, tick: Tick) -> TickResult:
        if tick.closed:
            if self._taken_meanwhile is not None:
                self._taken_meanwhile.append(tick.closed)
            tick = replace(tick, closed=without_forgotten(tick.closed, self._known_from))
        return self._forecaster.run_tick(tick)

    def explain(self, advice: AdviceInForce) -> list[str]:
        if self._forecaster.outlook is None:
            return ["The forecast is being made again, after a reload. Ask again in a moment."]
        site = self._settings.site
        return Explainer(self._forecaster, site.timezone, site.temperature_unit).explain(advice)

    def expected(self, advice: AdviceInForce, room: Value) -> list[Value]:
        if self._forecaster.outlook is None:  # the zones may have other numbers since a reload
            return []
        return expected_temperatures(self._forecaster.planner, advice, room)

    def last_day(self, zone: int) -> LastDay:
        return self._forecaster.recent.last_day(zone)

    def packed(self) -> dict[str, bytes]:
        """A copy of all that is learned, which the disk can take while ticks go on."""
        return pack_arrays(self._forecaster.export())

    @property
    def _forecaster(self) -> Forecaster:
        if self._current is None:  # made late, since a load would hold it beside the disk's
            assert self._bundle, "carry_over comes before any tick"
            self._current = new_forecaster(self._settings, zones_of(self._points), self._bundle)
            if self._carried:
                self._current.load(*self._carried)
                self._carried = None
        return self._current


def blank_day() -> LastDay:
    """What a zone shows before the first tick."""
    return RecentForecasts(1).last_day(0)
