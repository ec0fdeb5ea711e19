"""The network's inputs. The daemon and training both get them from here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zonecast.bins import Floats, Ints
from zonecast.inference.calendar import Calendar, DayFacts
from zonecast.inference.forecast.occupancy.habits import Habits
from zonecast.inference.forecast.occupancy.odds import chance_of, logit, unpack
from zonecast.inference.forecast.occupancy.profiles import CHANGES, CURVES, DAY_FEATURES, USUAL
from zonecast.inference.forecast.rows import side_by_side
from zonecast.timebase import BINS_PER_DAY, STEPS

_GROUPS = Habits([1], Calendar("UTC")).features()
ZONE_FEATURES = tuple(name for group in _GROUPS.values() for name in group)
GROUPS = {
    group: np.array([name in _GROUPS[group] for name in ZONE_FEATURES])
    for group in ("state", "today", "days", "peers")
}
"""Zone features that an explanation leaves out by zeroing them. So does training, now and then."""

PATH_FEATURES = ("chain", "first_arrivals_until", "returns_until", "departures_until")
STEP_FEATURES = ("lead", "log_lead", "nearness", "tomorrow", "clock_sine", "clock_cosine")
ISSUE_FEATURES = ("use", "day_off", "bridge", "year_end")
FEATURES = (
    *CURVES,
    *PATH_FEATURES,
    *STEP_FEATURES,
    "surprise_a_day_before",
    *DAY_FEATURES,
    *(f"{name}_at_issue" for name in ("usual", *ISSUE_FEATURES)),
    *ZONE_FEATURES,
)

_AT_ISSUE = np.array([DAY_FEATURES.index(name) for name in ISSUE_FEATURES])
_STATE = [ZONE_FEATURES.index(name) for name in ("occupied_now", "empty_now", "used_today")]
_LEAD = np.arange(1, STEPS + 1, dtype=np.float32)
_BY_LEAD = np.array([_LEAD / STEPS, np.log(_LEAD), 1 / _LEAD]).T


class Evidence(NamedTuple):
    """What is known of some zones at a tick, before it is laid out as one row per step."""

    curves: Floats
    """[zone, curve, step], as log-odds."""
    days: Floats
    """[zone, step, day feature]"""
    surprises: Floats
    """[zone, step]: seen less expected, 24 hours before each step."""
    zone: Floats
    """[zone, zone feature]"""
    tomorrow: Floats
    """[step]: 0 or 1."""
    clock: Floats
    """[2, step]: the time of day as a point on a circle."""

    def rows(self) -> Floats:
        """`FEATURES` as [zone, step, feature]."""
        return side_by_side(self.surprises.shape, *self.columns())

    def columns(self) -> tuple[Floats, ...]:
        """The parts of `rows`, as [zone, step or 1, feature]."""
        zone_count, _, steps = self.curves.shape
        changes = chance_of(self.curves[:, CHANGES])
        return (
            self.curves.transpose(0, 2, 1),
            logit(self._chain(changes))[..., None],
            np.log(changes.cumsum(axis=2)).transpose(0, 2, 1),
            side_by_side(
                (zone_count, steps), _BY_LEAD[:steps], self.tomorrow[:, None], self.clock.T
            ),
            self.surprises[..., None],
            self.days,
            self.curves[:, None, USUAL, :1],
            self.days[:, :1].take(_AT_ISSUE, axis=2),
            self.zone[:, None],
        )

    def _chain(self, changes: Floats) -> Floats:
        """Run a two-state Markov chain from the present state through the zone's own rates."""
        first_arrival, comeback, departure = changes.transpose(1, 0, 2)
        occupied, empty, used = (self.zone[:, column, None] for column in _STATE)
        arrival = np.where(used * (1 - self.tomorrow), comeback, first_arrival)
        start = occupied + (1 - occupied - empty) * chance_of(self.curves[:, USUAL, :1])
        # p[k] = p[k-1] * (1 - arrival - departure) + arrival, solved for all steps at once.
        memory = np.maximum(1 - arrival - departure, 0.05).cumprod(axis=1, dtype=np.float64)
        chain: Floats = (memory * (start + (arrival / memory).cumsum(axis=1))).astype(np.float32)
        return np.minimum(chain, 1)


class EvidenceBuilder:
    """Gives the evidence for any of the zones, at the end of the last bin that `habits` saw."""

    def __init__(self, habits: Habits, days: Sequence[DayFacts] | None = None) -> None:
        self._habits = habits
        self._days = days or (habits.day(0), habits.day(1))
        columns = [column for group in habits.features().values() for column in group.values()]
        self._zone_features = np.array(columns, np.float32).T
        self._steps: dict[int, _Steps] = {}

    def evidence(self, zones: slice | Ints, steps: int) -> Evidence:
        habits = self._habits
        if steps not in self._steps:
            self._steps[steps] = _steps_after(habits, steps)
        slots_by_day, a_day_before, tomorrow, clock = self._steps[steps]
        curves, days = [], []
        for day, slots in zip(self._days, slots_by_day, strict=True):
            if len(slots):
                expected_day = habits.expect(day)
                curves.append(expected_day.curves[zones].take(slots, axis=2))
                days.append(expected_day.summary[zones, None].repeat(len(slots), axis=1))
        return Evidence(
            unpack(np.concatenate(curves, axis=2)),
            np.concatenate(days, axis=1),
            habits.trends.blurred_surprises(zones).take(a_day_before, axis=1),
            self._zone_features[zones],
            tomorrow,
            clock,
        )


class _Steps(NamedTuple):
    """What the calendar says of a forecast's steps, for all zones alike."""

    slots_by_day: tuple[Ints, Ints]
    a_day_before: Ints
    tomorrow: Floats
    clock: Floats


def _steps_after(habits: Habits, steps: int) -> _Steps:
    span = habits.calendar.span(habits.next_bin, steps)
    tomorrow = span.day > span.day[0]
    angle = span.slot.astype(np.float32) * (2 * np.pi / BINS_PER_DAY)
    return _Steps(
        (span.slot[~tomorrow], span.slot[tomorrow]),
        np.arange(habits.next_bin, habits.next_bin + steps) % BINS_PER_DAY,
        tomorrow.astype(np.float32),
        np.array([np.sin(angle), np.cos(angle)]),
    )
