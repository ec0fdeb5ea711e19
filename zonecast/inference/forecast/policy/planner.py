"""The setpoints to hold now: the most frugal from which the room is ready when it is needed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, inf, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonecast.bins import ClosedBin, Flags, Floats, Ints, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.arrays import or_zero
from zonecast.inference.forecast.comfort import OFF_C, TOWARDS_COMFORT, mode_allows
from zonecast.inference.forecast.outlook import Outlook
from zonecast.inference.forecast.policy.arrivals import SUREST, Arrivals
from zonecast.inference.forecast.policy.damp import dry_range
from zonecast.inference.forecast.policy.depth import DEPTH_STEP_C, Needs, allowance, prices
from zonecast.inference.forecast.policy.holding import depth_to_hold
from zonecast.inference.forecast.policy.strictness import Strictness
from zonecast.inference.forecast.thermal.model import ThermalModel
from zonecast.inference.forecast.thermal.prospects import Prospects
from zonecast.inference.rules import Abstention, ZoneRules
from zonecast.inference.ticks import VALUE, ZonePlan
from zonecast.inference.zone_state import ZoneState, chunks, stored
from zonecast.signals import SETPOINT_COLUMNS, Signal
from zonecast.timebase import BINS_PER_HOUR, STEPS

HORIZON = 16 * BINS_PER_HOUR
ZONES_PLANNED_AT_ONCE = 44
"""Their arrays stay under 256 KiB. Each larger one is asked of the kernel, page by page."""
PROGRAMME_STEP_C = 0.5
"""A smaller rise in the forecast of the own setpoint is its noise."""

ZONES_PER_LANE, MOST_LANES = 5, 6
"""Each lane's zones recover a bin before the last lane's, so that the plant is not hit at once."""

THIS_BINS_SHARE = 0.3
"""Of the arrivals that meet the coming bin's setback. The rest come in the bin after it."""
COUNTED_OFFSET_C = 0.5
"""An offset up to this counts towards a room's being off. More would make every arrival so."""


@dataclass(frozen=True, slots=True)
class Plan:
    """One tick's setbacks for the whole site. Pairs are [zone, target]."""

    depths: Floats
    """°C from the own setpoints."""
    may_coast: Flags
    due_step: Ints


class RoomSurvey(NamedTuple):
    """What the rooms may do after the last bin, whatever the forecast."""

    prospects: list[Prospects]
    """For each of `chunks`."""
    figures: Floats
    """[shortfall, drift or recovery rate, zone, target]"""


class Planner(ZoneState):
    """Owns what decides the depth of each zone's setback: its room's heat, and its strictness.

    Call `observe` for each closed bin, then `plan` with the outlook issued at its end. Planning
    changes nothing that is learned.
    """

    thermal: ThermalModel = stored("thermal")
    arrivals: Arrivals = stored("arrivals")
    strictness: Strictness = stored("strictness")
    mode: Floats = stored("mode")
    own: Floats = stored("own")
    dry_range: Floats = stored("dry_range")
    """These two are the last that were known."""
    held: Floats = stored("held")
    """The depths that were advised as the last bin ended."""

    def __init__(self, zone_count: int, calendar: Calendar) -> None:
        self.thermal, self.strictness = ThermalModel(zone_count, calendar), Strictness(zone_count)
        self.own, self.dry_range = unknown(2, zone_count, 2)
        self.mode = unknown(zone_count)
        self.held = np.zeros((zone_count, 2), np.float32)
        self.arrivals = Arrivals(zone_count)
        lanes = min(ceil(zone_count / ZONES_PER_LANE), MOST_LANES)
        self._lead = np.arange(zone_count) % max(lanes, 1)
        self._last_full: Outlook | None = None
        self.set_rules([ZoneRules()] * zone_count)

    def set_rules(self, rules: Sequence[ZoneRules]) -> None:
        self._rules = rules
        self._limit = np.array([zone.discomfort_limit for zone in rules], np.float32)
        self._severe_cold = np.array([zone.severe_cold_c for zone in rules], np.float32)
        self._caps = np.array([(zone.caps, zone.sleeper_caps) for zone in rules], np.float32)
        deepest = max((zone.caps.setback_c for zone in rules), default=0)
        self._depths = np.arange(ceil(deepest / DEPTH_STEP_C) + 1, dtype=np.float32) * DEPTH_STEP_C

    def forget_humidity(self, zones: Flags) -> None:
        """For zones with no such sensor. One that has only fallen silent lifts no limit."""
        self.dry_range[zones] = np.nan

    def observe(self, closed: ClosedBin, occupied: Floats, p_occupied: Floats) -> None:
        """`p_occupied` is what was forecast for the bin at its start, or unknown."""
        values = closed.values
        own, self.mode = values[:, SETPOINT_COLUMNS], values[:, Signal.MODE].copy()
        np.copyto(self.own, own, where=~np.isnan(own))
        if (has_humidity := ~np.isnan(values[:, Signal.HUMIDITY, None])).any():
            np.copyto(self.dry_range, dry_range(values), where=has_humidity)
        self.held = np.fmax((own - closed.advised) * TOWARDS_COMFORT, 0)
        arrived = self.arrivals.was_empty & (occupied > 0)
        self.strictness.count_arrivals(arrived, self.arrivals.bins_empty)
        self.arrivals.observe(occupied, p_occupied)
        self.thermal.observe(closed, occupied)
        found = self.thermal.shortfall + np.minimum(self.thermal.offset.degrees, COUNTED_OFFSET_C)
        short_by = np.where(self._in_use(), found, -np.inf).max(axis=1)
        self.strictness.observe(closed, arrived, short_by, self._limit)

    def plan(self, outlook: Outlook) -> Plan:
        """An outlook of only the near steps is filled up from the last full one."""
        return self._plan(outlook, self._prospects())

    def _plan(self, outlook: Outlook, rooms: Iterable[Prospects]) -> Plan:
        if outlook.p_occupied.shape[1] == STEPS:
            self._last_full = outlook
        count = len(self.held)
        plan = Plan(np.zeros_like(self.held), np.zeros(count, np.bool_), np.zeros(count, np.int64))
        candidates = outlook.may_set_back[:, 0] & ~np.isnan(outlook.p_occupied[:, 0])
        if not candidates.any():
            return plan
        arrivals, more_wanted = self._needs(outlook)
        deepest, in_use = self._deepest(outlook.has_sleeper), self._in_use()
        ways = np.where(in_use, self.thermal.shortfall, -np.inf).argmax(axis=1)
        nearer = np.arange(count), ways
        more_wanted, held, cap = more_wanted[nearer], self.held[nearer], deepest[nearer]
        strictness = self.strictness.factor(self._limit)
        for part, prospects in zip(chunks(count, ZONES_PLANNED_AT_ONCE), rooms, strict=True):
            room = prospects.of_ways(ways[part])
            needs = Needs(arrivals[part], more_wanted[part])
            price = prices(strictness[part], ways[part], room.coasting, needs)
            ramps = room.ramps(self._depths)
            allowed = allowance(self._depths, ramps, room.coasting, needs, price)
            # The last bin's mean is already old, so the coming bin ends two steps after it.
            soon = np.minimum(room.coasting[:, 1], cap[part])
            depth = depth_to_hold(held[part], cap[part], soon, allowed)
            plan.depths[part] = depth[:, None]
            plan.may_coast[part] = (depth > 0) & (allowed.now >= soon)
            plan.due_step[part] = np.logical_and.accumulate(allowed.by_step > OFF_C, 1).sum(1) + 1
        np.minimum(plan.depths, deepest * (in_use & candidates[:, None]), out=plan.depths)
        plan.may_coast[~candidates] = False
        return plan

    def setpoints(self, outlook: Outlook, plan: Plan) -> Floats:
        """[zone, target]: what a tick recommends, for callers that have no live zones to ask."""
        is_held_back = (outlook.abstention != Abstention.NONE.value) | (
            self.thermal.outdoors < self._severe_cold
        )
        held: Floats = self.own - plan.depths * TOWARDS_COMFORT * ~is_held_back[:, None]
        return held

    def survey(self) -> RoomSurvey:
        rooms = list(self._prospects())
        figures = [np.array([each.now, each.drift(), each.recovery_rates()]) for each in rooms]
        return RoomSurvey(rooms, np.concatenate(figures, axis=1))

    def zone_plans(self, outlook: Outlook, survey: RoomSurvey) -> list[ZonePlan]:
        plan = self._plan(outlook, survey.prospects)
        shortfall, drift, rates = survey.figures.tolist()
        columns = (plan.depths, plan.may_coast, plan.due_step, self._lead, self.dry_range)
        listed = (column.tolist() for column in (*columns, outlook.has_sleeper))
        return list(map(ZonePlan, *listed, shortfall, drift, rates, self.thermal.trust.tolist()))

    def room_limits(self, has_sleeper: Flags) -> Floats:
        """[zone, target]: `lowest_c` and `highest_c`."""
        return np.where(has_sleeper[:, None], self._caps[:, 1, 1:], self._caps[:, 0, 1:])

    def _prospects(self) -> Iterator[Prospects]:
        """For each of `chunks`, and only when it is asked for."""
        parts = chunks(len(self.held), ZONES_PLANNED_AT_ONCE)
        return (self.thermal.of_zones(part).prospects(HORIZON) for part in parts)

    def _in_use(self) -> Flags:
        """[zone, direction]. A zone whose setpoints are yet to be heard may use either."""
        is_known = ~np.isnan(self.own)
        return mode_allows(self.mode) & (is_known | ~is_known.any(axis=1, keepdims=True))

    def _deepest(self, has_sleeper: Flags) -> Floats:
        """[zone, direction]: the depths that the caps and the humidity allow."""
        caps = [
            rules.sleeper_caps if sleeper else rules.caps
            for rules, sleeper in zip(self._rules, has_sleeper.tolist(), strict=True)
        ]
        zones = zip(caps, self.dry_range.tolist(), self.own.tolist(), strict=True)
        setbacks = [cap.within(inf, *dry).setbacks(*own) for cap, dry, own in zones]
        depths: Floats = (self.own - np.array(setbacks, np.float32)) * TOWARDS_COMFORT
        return np.fmin(depths, np.array([[cap.setback_c] for cap in caps], np.float32), out=depths)

    def _needs(self, outlook: Outlook) -> tuple[Floats, Floats]:
        """The chance of an arrival at each step's end, and the further comfort that it wants."""
        far = self._last_full or outlook
        age = outlook.issued_bin - far.issued_bin
        p = _filled_up(outlook.p_occupied, far.p_occupied[:, age:], SUREST)
        allowed = _filled_up(outlook.may_set_back, far.may_set_back[:, age:], False)
        wanted = _filled_up(outlook.setpoints[:, :, VALUE], far.setpoints[:, :, VALUE, age:], nan)
        chances = np.where(allowed, self.arrivals.chances(or_zero(p)), np.float32(SUREST))
        at_ends = chances[:, 1 : HORIZON + 1].copy()
        at_ends[:, 0] += THIS_BINS_SHARE * (chances[:, 0] - at_ends[:, 0])
        if self._lead.any():
            zones, early = np.arange(len(chances)), np.arange(1, HORIZON + 1) + self._lead[:, None]
            np.maximum(at_ends, chances[zones[:, None], early], out=at_ends)
        rise = (wanted[..., 1 : HORIZON + 1] - self.own[..., None]) * TOWARDS_COMFORT[:, None]
        return at_ends, np.where(rise >= PROGRAMME_STEP_C, rise, np.float32(0))


def _filled_up(near: NDArray[Any], far: NDArray[Any], missing: float) -> NDArray[Any]:
    whole = np.full((*near.shape[:-1], HORIZON + MOST_LANES), missing, near.dtype)
    for series in (far, near):
        whole[..., : series.shape[-1]] = series[..., : whole.shape[-1]]
    return whole
