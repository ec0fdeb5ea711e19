"""Closed bins in, forecasts out: the core that run, replay, import, backtest and train drive."""

from collections.abc import Sequence

import numpy as np

from zonecast.bins import Flags, Floats, Ints, unknown
from zonecast.inference.calendar import Calendar, day_of
from zonecast.inference.forecast.baselines import EmptyLoad
from zonecast.inference.forecast.interface import ForecastMethod, Influence
from zonecast.inference.forecast.methods import check_bundle, method_for
from zonecast.inference.forecast.outlook import Outlook
from zonecast.inference.forecast.policy.risk import RiskPolicy
from zonecast.inference.forecast.recovery import Recovery
from zonecast.inference.forecast.scorecard import Scorecard
from zonecast.inference.presence.stored_bins import Presence
from zonecast.inference.reports import COOL, HEAT, HIGH, LOW, VALUE
from zonecast.inference.rules import Abstention, ZoneRules
from zonecast.inference.zone_state import ZoneState, stored
from zonecast.models.bundle import TASKS, Bundle, Task
from zonecast.signals import PRESENCE, SETPOINTS, SIGNAL_KEYS, Mode, Signal
from zonecast.timebase import BINS_PER_DAY, BINS_PER_HOUR, NEAR_STEPS, STEPS

LEAST_HISTORY = 3 * BINS_PER_DAY
"""Bins of known occupancy that a zone needs before its first window."""

BEDTIME, WAKING = 22 * BINS_PER_HOUR, 8 * BINS_PER_HOUR
"""Local slots between which stillness may be sleep."""

TASK_SIGNALS: dict[Task, tuple[Signal, ...]] = {"occupancy": PRESENCE, "setpoints": SETPOINTS}
SETPOINT_COLUMNS = slice(Signal.HEAT_SETPOINT, Signal.COOL_SETPOINT + 1)


class Forecaster(ZoneState):
    last_bin: int = stored("last_bin")
    seen: Flags = stored("seen", SIGNAL_KEYS)
    mode: Floats = stored("mode")
    presence: Presence = stored("presence")
    occupancy: ForecastMethod = stored("occupancy")
    setpoints: ForecastMethod = stored("setpoints")
    policy: RiskPolicy = stored("policy")
    recovery: Recovery = stored("recovery")
    empty_load: EmptyLoad = stored("empty_load")
    scorecard: Scorecard = stored("scorecard")

    def __init__(self, zone_count: int, calendar: Calendar, bundle: Bundle) -> None:
        check_bundle(bundle)
        self._calendar = calendar
        self.last_bin = 0
        self.seen = np.zeros((zone_count, len(Signal)), np.bool_)
        self.mode = unknown(zone_count)
        self.presence = Presence(zone_count, calendar)
        self.occupancy, self.setpoints = (
            method_for(task, model)(zone_count, calendar, model)
            for task, model in bundle.models.items()
        )
        self.policy = RiskPolicy(zone_count, calendar)
        self.recovery = Recovery(zone_count)
        self.empty_load = EmptyLoad(zone_count, calendar)
        self.scorecard = Scorecard(zone_count, calendar)
        self.set_rules([ZoneRules()] * zone_count)

    def set_rules(self, rules: Sequence[ZoneRules], sensed: Flags | None = None) -> None:
        """`sensed` says which signals each zone has; by default, those that have been seen."""
        self._listed = sensed
        self._paused = np.array([zone.paused for zone in rules], np.bool_)
        self._may_sleep = np.array([not zone.nobody_sleeps for zone in rules], np.bool_)
        comfortable = [
            (zone, day_of(first), day_of(last))
            for zone, rule in enumerate(rules)
            for first, last in rule.comfortable
        ]
        self._comfortable = np.array(comfortable, np.int64).reshape(-1, 3)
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

    def observe(self, bin_number: int, values: Floats, applied: Floats | None = None) -> None:
        """Take a closed bin, [zone, signal], with the occupant's own setpoints.

        `applied`, [zone, target], is the setback that was in force, or NaN. A bin that is not
        later than the last one is ignored.
        """
        if bin_number <= self.last_bin:
            return
        self.last_bin = bin_number
        known = ~np.isnan(values)
        self.seen |= known
        np.copyto(self.mode, values[:, Signal.MODE], where=known[:, Signal.MODE])
        occupied = self.presence.observe(bin_number, values, self.sensed[:, Signal.OCCUPIED])
        values = values.copy()
        values[:, Signal.OCCUPIED] = occupied
        self.scorecard.observe(bin_number, occupied, values[:, SETPOINT_COLUMNS])
        self.occupancy.observe(bin_number, values)
        self.setpoints.observe(bin_number, values)
        self.policy.observe(bin_number, occupied)
        self.empty_load.observe(bin_number, occupied, values[:, Signal.POWER])
        if applied is not None:
            values = values.copy()
            np.copyto(values[:, SETPOINT_COLUMNS], applied, where=~np.isnan(applied))
        self.recovery.observe(bin_number, values)

    def forecast(self, steps: int) -> Outlook:
        """Forecast at least `steps` bins from the end of the last; all of them on a full tick."""
        issued_bin = self.last_bin + 1
        full_tick = self._calendar.is_full_tick(issued_bin)
        steps = STEPS if full_tick else max(steps, NEAR_STEPS)
        p_occupied, setpoints = self._run_models(steps)
        if full_tick:
            self.scorecard.record_forecast(p_occupied, setpoints[:, :, VALUE])
        on_baseline = self.scorecard.on_baseline.copy()
        if on_baseline.any():
            self._fall_back(p_occupied, setpoints)
        abstention = self.abstention()
        # The policy also sees zones that abstain, so its thresholds are ready when they stop.
        proposed = self.policy.recommend(p_occupied, self._allowed(issued_bin, steps))
        empty = proposed & (abstention == Abstention.NONE)[:, None]
        self.scorecard.record_in_window(empty[:, 0])
        return Outlook(
            issued_bin,
            p_occupied,
            setpoints,
            empty,
            proposed,
            abstention,
            self.policy.threshold,
            self.empty_load.forecast(issued_bin, steps),
            on_baseline,
        )

    def abstention(self, *, lasting: bool = False) -> Ints:
        """Each zone's `Abstention`. Of several reasons, the one set last here counts.

        `lasting` leaves out those that may end at any moment: a silent sensor and a pause.
        """
        reasons = np.zeros(len(self.seen), np.int64)
        reasons[self.presence.known_bins < LEAST_HISTORY] = Abstention.LITTLE_HISTORY
        reasons[self.presence.stuck] = Abstention.SENSOR_STUCK
        reasons[self.presence.silent & (not lasting)] = Abstention.SENSOR_SILENT
        reasons[~self._senses_people()] = Abstention.NO_PRESENCE_SENSOR
        reasons[self._paused & (not lasting)] = Abstention.PAUSED
        return reasons

    def explain(self, zone: int, task: Task, steps: range) -> list[Influence]:
        """Say what moved a zone's forecast. Nothing moves one that comes from the baseline."""
        if self.scorecard.on_baseline[zone, TASKS.index(task)]:
            return []
        return (self.occupancy if task == "occupancy" else self.setpoints).explain(zone, steps)

    def _senses_people(self) -> Flags:
        return self.sensed[:, Signal.OCCUPIED] | self.sensed[:, Signal.MOTION]

    def _run_models(self, steps: int) -> tuple[Floats, Floats]:
        people, dials = self._senses_people(), self.sensed[:, SETPOINT_COLUMNS]
        p_occupied, setpoints = unknown(len(people), steps), unknown(len(people), 2, 3, steps)
        if people.any():
            np.copyto(p_occupied, self.occupancy.forecast(steps), where=people[:, None])
        if dials.any():
            np.copyto(setpoints, self.setpoints.forecast(steps), where=dials[..., None, None])
            _uncross(setpoints, self.mode)
        return p_occupied, setpoints

    def _fall_back(self, p_occupied: Floats, setpoints: Floats) -> None:
        on_schedule, on_hold = self.scorecard.on_baseline.T
        schedule = self.scorecard.schedule.forecast(self.last_bin + 1, p_occupied.shape[1])
        np.copyto(p_occupied, schedule, where=on_schedule[:, None] & ~np.isnan(p_occupied))
        predicted, held = setpoints[:, :, VALUE], self.scorecard.held[..., None]
        np.copyto(predicted, held, where=on_hold[:, None, None] & ~np.isnan(predicted))
        _uncross(setpoints, self.mode)

    def _allowed(self, issued_bin: int, steps: int) -> Flags:
        span = self._calendar.span(issued_bin, steps)
        blind_to_sleep = self._may_sleep & ~self.sensed[:, Signal.OCCUPIED]
        allowed = ~(blind_to_sleep[:, None] & ((span.slot >= BEDTIME) | (span.slot < WAKING)))
        allowed[:, 0] &= ~self.presence.handled
        if len(self._comfortable):
            zone, first, last = self._comfortable.T
            outside = (span.day < first[:, None]) | (span.day > last[:, None])
            np.logical_and.at(allowed, zone, outside)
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
