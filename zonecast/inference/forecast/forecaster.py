"""Closed bins in, forecasts out: the core that run, replay, import, backtest and train drive."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from zonecast.bins import ClosedBin, Flags, Floats, Ints, unknown
from zonecast.inference.calendar import Calendar
from zonecast.inference.forecast.alarms import Alarms
from zonecast.inference.forecast.baselines import EmptyLoad
from zonecast.inference.forecast.interface import ForecastMethod, Influence
from zonecast.inference.forecast.methods import check_bundle, method_for
from zonecast.inference.forecast.outlook import Outlook, RecentForecasts
from zonecast.inference.forecast.policy.planner import Planner
from zonecast.inference.forecast.policy.risk import RiskPolicy
from zonecast.inference.forecast.published import (
    published_scores,
    zone_flags,
    zone_readings,
)
from zonecast.inference.forecast.scorecard import Scorecard
from zonecast.inference.forecast.setpoints.working_mode import WorkingMode
from zonecast.inference.presence.attendance import Attendance
from zonecast.inference.presence.closed_bins import PresenceWatch
from zonecast.inference.presence.co2 import VETO_STEPS
from zonecast.inference.presence.evidence import occupancy
from zonecast.inference.presence.sleep import may_hide_a_sleeper
from zonecast.inference.rules import Abstention, ZoneRules
from zonecast.inference.ticks import (
    COOL,
    HEAT,
    HIGH,
    LOW,
    VALUE,
    Tick,
    TickResult,
    Values,
    ZoneResult,
    rounded_forecasts,
)
from zonecast.inference.zone_state import Arrays, ZoneState, stored
from zonecast.models.bundle import TASKS, Bundle, Task
from zonecast.signals import PRESENCE, SETPOINT_COLUMNS, SETPOINTS, SIGNAL_KEYS, Mode, Signal
from zonecast.timebase import BINS_PER_DAY, NEAR_STEPS, STEPS

LEAST_HISTORY = 3 * BINS_PER_DAY
"""Bins of known occupancy that a zone needs before its first window."""

TASK_SIGNALS: dict[Task, tuple[Signal, ...]] = {"occupancy": PRESENCE, "setpoints": SETPOINTS}
_ABSTENTIONS = {each.value: each for each in Abstention}

Aside = Callable[[Callable[..., None]], AbstractContextManager[Callable[..., None]]]
"""Gives a stand-in for a method, whose calls have all been made once its block has ended."""


class Forecaster(ZoneState):
    """Owns all that is learned from closed bins. It shares nothing with the message path.

    `learn` and `forecast` are all that a backtest needs. `run_tick` and
    `catch_up` are built on them, and also keep the alarms and the last day for a running site.
    """

    last_bin: int = stored("last_bin")
    seen: Flags = stored("seen", SIGNAL_KEYS)
    mode: Floats = stored("mode")
    working_mode: WorkingMode = stored("working_mode")
    presence: PresenceWatch = stored("presence")
    occupancy: ForecastMethod = stored("occupancy")
    setpoints: ForecastMethod = stored("setpoints")
    policy: RiskPolicy = stored("policy")
    planner: Planner = stored("planner")
    empty_load: EmptyLoad = stored("empty_load")
    scorecard: Scorecard = stored("scorecard")
    alarms: Alarms = stored("alarms")
    recent: RecentForecasts = stored("recent")
    last_values: Floats = stored("values", SIGNAL_KEYS)
    last_applied: Floats = stored("applied")

    def __init__(
        self,
        zone_count: int,
        calendar: Calendar,
        bundle: Bundle,
        *,
        plans: bool = False,
    ) -> None:
        """Only one that `plans` learns about its rooms' heat, which a running site needs."""
        check_bundle(bundle)
        self._calendar, self._plans = calendar, plans
        self._outlook: Outlook | None = None
        self._teach_planner: Callable[..., None] | None = None
        self._working = ClosedBin.blank(0, zone_count)
        self.last_bin = 0
        self.seen = np.zeros((zone_count, len(Signal)), np.bool_)
        self.mode = unknown(zone_count)
        self.working_mode = WorkingMode(zone_count)
        self.presence = PresenceWatch(zone_count, calendar)
        self.occupancy, self.setpoints = (
            method_for(task, model)(zone_count, calendar, model)
            for task, model in bundle.models.items()
        )
        self.policy = RiskPolicy(zone_count, calendar)
        self.planner = Planner(zone_count, calendar)
        self.empty_load = EmptyLoad(zone_count, calendar)
        self.scorecard = Scorecard(zone_count, calendar)
        self.alarms = Alarms(zone_count)
        self.recent = RecentForecasts(zone_count)
        self.last_values = unknown(zone_count, len(Signal))
        self.last_applied = unknown(zone_count, len(SETPOINTS))
        self._attendance = Attendance(zone_count, calendar)
        self._rules: list[ZoneRules] | None = None
        self.set_rules([ZoneRules()] * zone_count)

    def set_rules(self, rules: Sequence[ZoneRules], sensed: Flags | None = None) -> None:
        """`sensed` says which signals each zone has; by default, those that have been seen."""
        self._listed = sensed
        self.planner.forget_humidity(~self.sensed[:, Signal.HUMIDITY])
        if (rules := list(rules)) == self._rules:
            return
        self._rules = rules
        self.planner.set_rules(rules)
        self._paused = np.array([zone.paused for zone in rules], np.bool_)
        self._may_sleep = np.array([not zone.nobody_sleeps for zone in rules], np.bool_)
        self._timetables = {n: z.timetable for n, z in enumerate(rules) if z.timetable.has_comfort}
        self.policy.set_limits(
            np.array([zone.conflict_limit for zone in rules], np.float32),
            np.array([zone.arrival_limit for zone in rules], np.float32),
        )

    @property
    def sensed(self) -> Flags:
        return self.seen if self._listed is None else self._listed

    @property
    def occupied(self) -> Floats:
        """Each zone's occupancy in the last bin, with held motion and without stuck sensors."""
        return self.scorecard.occupied

    @property
    def working(self) -> ClosedBin:
        """The bin just learned, with modes that leave out any setpoint that is known to be idle."""
        return self._working

    @property
    def outlook(self) -> Outlook | None:
        """The last tick's."""
        return self._outlook

    def shares_methods_with(self, saved: Arrays) -> bool:
        """Whether an export comes from the same forecasting methods, whatever their models."""
        found = {name.partition(".")[0] for name in self.export() if name in saved}
        return found.issuperset(TASKS)

    def run_tick(self, tick: Tick) -> TickResult:
        """Take the bin that has just closed, if any, and forecast from the tick's issue."""
        self.set_rules(tick.rules, tick.sensed)
        if tick.closed:
            self._take(tick.closed, before_tick=tick.closed.number + 1 == tick.issued_bin)
        else:
            self.pass_to(tick.issued_bin - 1)
        latest = ClosedBin.unadvised(self.last_bin, self.last_values)
        latest.applied[:] = self.last_applied
        self.pass_to(tick.issued_bin - 1)
        scores, site_scores = published_scores(self.scorecard)
        zones = self._issue_to_zones(latest, scores)
        return TickResult(tick.issued_at, zones, latest.number, site_scores)

    def catch_up(
        self,
        bins: Iterable[ClosedBin],
        forecast_from: int = 0,
        last_day_from: int = 0,
        aside: Aside = nullcontext,
    ) -> None:
        """Learn from past bins, and from `forecast_from` on also from the tick after each.

        Forecasts before `last_day_from` are only learned from, and never shown. The planner needs
        no answer from anything else here, so `aside` may have it learn in another process.
        """
        try:
            with aside(self.planner.observe) as self._teach_planner:
                for closed in bins:
                    if closed.number < forecast_from:
                        self.learn(closed)
                    elif closed.number > self.last_bin:
                        self._take(closed)
                        self._issue(NEAR_STEPS, near_setpoints=closed.number >= last_day_from)
        finally:
            self._teach_planner = None

    def pass_to(self, last_bin: int) -> None:
        """Take the bins up to this one as unknown."""
        if last_bin > self.last_bin:
            self._take(ClosedBin.blank(last_bin, len(self.seen)))

    def observe(self, bin_number: int, values: Floats) -> None:
        """Learn from a history's bin, [zone, signal], in which nothing was advised."""
        self.learn(ClosedBin.unadvised(bin_number, values))

    def learn(self, closed: ClosedBin, *, before_tick: bool = False) -> None:
        """A bin that is not later than the last one is ignored.

        `before_tick` promises that a forecast of all steps comes next.
        """
        bin_number, values = closed.number, closed.values
        if bin_number <= self.last_bin:
            return
        self.last_bin = bin_number
        known = ~np.isnan(values)
        self.seen |= known
        np.copyto(self.mode, values[:, Signal.MODE], where=known[:, Signal.MODE])
        sensed = self.presence.observe(bin_number, values, self.sensed[:, Signal.OCCUPIED])
        values = values.copy()
        values[:, Signal.OCCUPIED] = occupied = self.presence.without_vetoed(sensed)
        # These come first, since a replay forecasts them on another core meanwhile.
        self.setpoints.observe(bin_number, values)
        if before_tick and self._has_dials().any():
            self.setpoints.begin_forecast(STEPS)
        self.working_mode.observe(closed, self.mode)
        mode = np.where(self.sensed[:, Signal.MODE], self.mode, values[:, Signal.MODE])
        self._working = self.working_mode.stated_in(closed, mode)
        # Scores go by the sensor alone, or a veto would excuse the very bins that it costs.
        self.scorecard.observe(self._working, sensed)
        self.occupancy.observe(bin_number, values)
        self.policy.observe(bin_number, occupied)
        self._observe_attendance(closed, occupied)
        self.empty_load.observe(bin_number, occupied, values[:, Signal.POWER])
        if self._plans:
            teach = self._teach_planner or self.planner.observe
            teach(self._working, occupied, self.policy.closed.p)

    def forecast(self, steps: int, *, near_setpoints: bool = True) -> Outlook:
        """Forecast at least `steps` bins from the end of the last; all of them on a full tick.

        Without `near_setpoints` only a full tick forecasts setpoints. As much is learned.
        """
        issued_bin = self.last_bin + 1
        full_tick = self._calendar.is_full_tick(issued_bin)
        steps = STEPS if full_tick else max(steps, NEAR_STEPS)
        modelled = self._model_occupancy(steps)
        p_occupied = self._or_schedule(modelled)
        abstention = self.abstention()
        # The policy also sees zones that abstain, so its thresholds are ready when they stop.
        allowed = self._allowed(issued_bin, steps)
        proposed = self.policy.recommend(p_occupied, allowed)
        empty = proposed & (abstention == Abstention.NONE.value)[:, None]
        self.scorecard.record_in_window(empty[:, 0])
        # A sensor can lose someone who lies still, so only a window's stricter test will do.
        allowed[:, 0] &= proposed[:, 0] | ~self.policy.sleep.overnight(issued_bin, 1)[:, 0]
        allowed[:, 0] &= ~(self.occupied > 0)
        threshold, has_sleeper = self.policy.threshold, self._has_sleeper()
        load_kw = self.empty_load.forecast(issued_bin, steps)
        setpoints = self._model_setpoints(steps, is_wanted=full_tick or near_setpoints)
        if full_tick:
            self.scorecard.record_forecast(modelled, setpoints[:, :, VALUE])
        self._fall_back_to_held(setpoints)
        return Outlook(
            issued_bin,
            p_occupied,
            setpoints,
            empty,
            proposed,
            abstention,
            threshold,
            load_kw,
            self.scorecard.on_baseline.copy(),
            allowed,
            has_sleeper,
        )

    def abstention(self, *, lasting: bool = False) -> Ints:
        """Each zone's `Abstention`. Of several reasons, the one set last here counts.

        `lasting` leaves out those that may end at any moment: a silent sensor and a pause.
        """
        reasons = np.zeros(len(self.seen), np.int64)
        reasons[self.presence.known_bins < LEAST_HISTORY] = Abstention.LITTLE_HISTORY.value
        reasons[self.presence.stuck] = Abstention.SENSOR_STUCK.value
        if not lasting:
            reasons[self.presence.silent] = Abstention.SENSOR_SILENT.value
        reasons[~self._senses_people()] = Abstention.NO_PRESENCE_SENSOR.value
        if not lasting:
            reasons[self._paused] = Abstention.PAUSED.value
        return reasons

    def is_on_baseline(self, zone: int, task: Task) -> bool:
        return bool(self.scorecard.on_baseline[zone, TASKS.index(task)])

    def explain(self, zone: int, task: Task, steps: range) -> list[Influence]:
        """Say what moved a zone's forecast. Nothing moves one that comes from the baseline."""
        if self.is_on_baseline(zone, task):
            return []
        return (self.occupancy if task == "occupancy" else self.setpoints).explain(zone, steps)

    def _take(self, closed: ClosedBin, *, before_tick: bool = False) -> None:
        if closed.number > self.last_bin:
            self.learn(closed, before_tick=before_tick)
            limits = self.planner.room_limits(self._has_sleeper())
            self.alarms.observe(self._working, limits)
            self.recent.observe(closed, self.occupied)
            self.last_values, self.last_applied = closed.values.copy(), closed.applied.copy()

    def _observe_attendance(self, closed: ClosedBin, occupied: Floats) -> None:
        """Motion from before a booking is held into it, but is no sign that anyone attends."""
        if self._timetables:
            span, has_state = self._calendar.span(closed.number, 1), self.sensed[:, Signal.OCCUPIED]
            unheld = occupancy(closed.values, closed.values[:, Signal.MOTION] > 0, has_state)
            is_unsure = np.isnan(occupied) | self.presence.handled | self.presence.co2.vetoes
            is_unsure |= may_hide_a_sleeper(self._may_sleep, has_state, span)[:, 0]
            self._attendance.observe(closed.number, (unheld == 0) & ~is_unsure)

    def _issue(self, steps: int, *, near_setpoints: bool = True) -> Outlook:
        self._outlook = self.forecast(steps, near_setpoints=near_setpoints)
        self.recent.record(self._outlook)
        return self._outlook

    def _issue_to_zones(self, latest: ClosedBin, scores: list[Values]) -> list[ZoneResult]:
        """What needs no forecast comes first, since one may be under way on another core."""
        abstentions = [_ABSTENTIONS[each] for each in self.abstention(lasting=True).tolist()]
        was_occupied = (self.occupied > 0).tolist()
        empty_since = self._attendance.empty_since.tolist()
        flags = zone_flags(self.alarms, self.presence.needs_a_look, self.scorecard.on_baseline)
        readings = zone_readings(latest)
        co2 = self.presence.co2
        ceilings, vetoes = co2.reading_ceilings().tolist(), co2.vetoes.tolist()
        last_own, programmes = self.scorecard.held.tolist(), self.presence.signs.programmes()
        survey = self.planner.survey()
        outlook = self._issue(STEPS)
        plans = self.planner.zone_plans(outlook, survey)
        rounded = rounded_forecasts(outlook.p_occupied, outlook.setpoints)
        return [
            ZoneResult(
                issued_bin=outlook.issued_bin,
                p_occupied=outlook.p_occupied[zone],
                setpoints=outlook.setpoints[zone],
                rounded=rounded[zone],
                proposed=outlook.proposed[zone],
                abstention=abstentions[zone],
                was_occupied=was_occupied[zone],
                co2_ceiling=ceilings[zone],
                co2_vetoes=vetoes[zone],
                last_own=last_own[zone],
                programme=programmes[zone],
                load_kw=outlook.load_kw[zone],
                plan=plans[zone],
                flags=flags[zone],
                scores=scores[zone],
                readings=readings[zone],
                empty_since=empty_since[zone],
            )
            for zone in range(len(self.seen))
        ]

    def _has_sleeper(self) -> Flags:
        """Only a sensor that sees people who are still can show that nobody sleeps in a zone."""
        return self._may_sleep & (self.policy.sleep.slept_in | ~self.sensed[:, Signal.OCCUPIED])

    def _senses_people(self) -> Flags:
        return self.sensed[:, Signal.OCCUPIED] | self.sensed[:, Signal.MOTION]

    def _has_dials(self) -> Flags:
        return self.sensed[:, SETPOINT_COLUMNS]

    def _model_occupancy(self, steps: int) -> Floats:
        people = self._senses_people()
        p_occupied = unknown(len(people), steps)
        if people.any():
            np.copyto(p_occupied, self.occupancy.forecast(steps), where=people[:, None])
        return p_occupied

    def _model_setpoints(self, steps: int, *, is_wanted: bool) -> Floats:
        setpoints = unknown(len(self.seen), 2, 3, steps)
        if is_wanted and (dials := self._has_dials()).any():
            np.copyto(setpoints, self.setpoints.forecast(steps), where=dials[..., None, None])
            _uncross(setpoints, self.working_mode.of(self.mode, self.scorecard.held))
        return setpoints

    def _or_schedule(self, modelled: Floats) -> Floats:
        on_schedule, _ = self.scorecard.on_baseline.T
        if not on_schedule.any():
            return modelled
        schedule = self.scorecard.schedule.forecast(self.last_bin + 1, modelled.shape[1])
        return np.where(on_schedule[:, None] & ~np.isnan(modelled), schedule, modelled)

    def _fall_back_to_held(self, setpoints: Floats) -> None:
        _, on_hold = self.scorecard.on_baseline.T
        if on_hold.any():
            predicted, held = setpoints[:, :, VALUE], self.scorecard.held[..., None]
            np.copyto(predicted, held, where=on_hold[:, None, None] & ~np.isnan(predicted))
            _uncross(setpoints, self.working_mode.of(self.mode, self.scorecard.held))

    def _allowed(self, issued_bin: int, steps: int) -> Flags:
        span = self._calendar.span(issued_bin, steps)
        allowed = ~may_hide_a_sleeper(self._may_sleep, self.sensed[:, Signal.OCCUPIED], span)
        allowed[:, 0] &= ~self.presence.handled
        allowed[self.presence.co2.vetoes, :VETO_STEPS] = False
        for zone, timetable in self._timetables.items():
            allowed[zone] &= ~timetable.comfortable(span, int(self._attendance.empty_since[zone]))
        return allowed


def _uncross(setpoints: Floats, mode: Floats) -> None:
    """Make from ≤ to by moving the one that the mode leaves idle, or else both."""
    heat, cool = setpoints[:, HEAT, VALUE], setpoints[:, COOL, VALUE]
    crossed = heat > cool
    if crossed.any():
        in_use = [mode[:, None] == Mode.HEAT, mode[:, None] == Mode.COOL]
        heat[crossed] = cool[crossed] = np.select(in_use, [heat, cool], (heat + cool) / 2)[crossed]
    np.minimum(setpoints[:, :, LOW], setpoints[:, :, VALUE], out=setpoints[:, :, LOW])
    np.maximum(setpoints[:, :, HIGH], setpoints[:, :, VALUE], out=setpoints[:, :, HIGH])
