"""One zone between ticks: its advice, and what has happened since that was forecast."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, replace
from math import inf, isnan

import numpy as np

from zonecast.bins import Flags
from zonecast.config.control import ControlMode
from zonecast.inference.calendar import Calendar
from zonecast.inference.checkpoint import SavedZone
from zonecast.inference.declarations import Declarations
from zonecast.inference.live.advice import Decision, Moment, Obstacle, advise
from zonecast.inference.live.device_health import device_alarms
from zonecast.inference.live.open_bin import OpenBin
from zonecast.inference.live.restraints import HOLD_OFF_S, Extreme, Extremes, HoldOff, room_range
from zonecast.inference.live.resuming import bins_vacant_from
from zonecast.inference.live.setback import Setback, Stage
from zonecast.inference.live.tracks import Change
from zonecast.inference.live.wish import Wish, wish_of
from zonecast.inference.periods import Period, PeriodKind, covered
from zonecast.inference.presence.programme import Hand, whose_hand
from zonecast.inference.presence.sensors import (
    Disturbance,
    LastDisturbance,
    Sensed,
    clearest_sign,
    doubt_about,
    sees_someone,
)
from zonecast.inference.publication import (
    CONTROL_CONFLICT,
    NOT_RESTORED,
    Advice,
    Publication,
    PublicationKind,
    ZoneStatus,
)
from zonecast.inference.rules import Abstention, Caps, ZoneRules
from zonecast.inference.ticks import COOL, HEAT, AdviceInForce, Values, ZoneResult
from zonecast.signals import ADVISED_KEYS, OWN_KEYS, SETPOINTS, Mode, Signal
from zonecast.timebase import BIN_S, BINS_PER_DAY, BINS_PER_HOUR, HOUR_S, STEPS, VALID_S

UNSEEN_CHOICE_HOLDS = 2 * BINS_PER_HOUR
"""Bins for which zonecast leaves a dial alone that was turned by someone whom no sensor sees."""
AIRING_S = 10 * 60
"""A window that is open for longer has been left open."""
LONGEST_OPEN_S = 12 * HOUR_S
"""After this, the contact may as well have died or fallen off, with someone living there."""

_DISTURBANCES = {Change.ARRIVAL: Disturbance.ARRIVAL, Change.DIAL: Disturbance.DIAL}


class ZoneAdvisor:
    """Owns one zone's advice, which it draws from the last tick and revises on each event."""

    def __init__(
        self,
        number: int,
        name: str,
        setback: Setback,
        open_bin: OpenBin,
        declarations: Declarations,
        calendar: Calendar,
    ) -> None:
        self.number = number
        self.name = name
        self.flags: Values = {}
        """Alarms, and where each forecast comes from."""
        self.issued_ms = 0
        self.wish: Wish | None = None
        """None unless the zone is under control, or in a dry run."""
        self._control_alarms: Collection[str] = ()
        self._choice_holds_until, self._is_window_overruled = 0, False
        self.doubts_clock = False
        self._setback = setback
        self._open_bin = open_bin
        self._declarations = declarations
        self._calendar = calendar
        self._disturbance = LastDisturbance()
        self._hold_off, self._window_hold_off = HoldOff(), HoldOff()
        self._vacancy_waits_until = 0
        """The bin by which a sensor would have seen whoever may have turned the dial."""
        self._extremes = Extremes()
        self._caps = self._rules.sleeper_caps
        self._result: ZoneResult | None = None
        self._decision: Decision | None = None

    @property
    def advice(self) -> Advice | None:
        return self._decision.advice if self._decision else None

    @property
    def scores(self) -> Values:
        return self._result.scores if self._result else {}

    def last_own_values(self, keys: Sequence[str] = ADVISED_KEYS) -> dict[str, float]:
        """The setpoints that end a setback, as far as they were ever known."""
        own = zip(keys, self._setback.last_own, strict=True)
        return {key: round(value, 2) for key, value in own if not isnan(value)}

    def adopt(self, result: ZoneResult, now: float, *, in_full: bool) -> Publication:
        """Issue a tick's advice. Slow figures go along only `in_full`, or when they change."""
        self._result, before = result, {} if in_full else self.flags
        self._open_bin.set_co2_ceiling(self.number, result.co2_ceiling)
        self.flags = result.flags | self._device_alarms(result) | self._setback_alarms(now)
        self._setback.take_tick(result.issued_bin, result.was_occupied, result.last_own)
        self._open_bin.settle_dials(self.number)
        changed = {key: flag for key, flag in self.flags.items() if before.get(key) != flag}
        values = self._issue(self._decide(result, now)) | changed
        if in_full:
            values |= result.scores
        forecast = result.forecast()
        return Publication(self.name, PublicationKind.ADVICE, self.issued_ms, values, forecast)

    def issue_again(self, now: float) -> Publication | None:
        return self.adopt(self._result, now, in_full=True) if self._result else None

    def notice(self, change: Change, now: float) -> Publication | None:
        """Take in an event, and return new advice if the event changes it."""
        if change is Change.TEMPERATURE:
            return self.revise(now) if self._judge_temperatures() else None
        if change is Change.WINDOW_SHUT:
            self._is_window_overruled &= self._is_a_window_open
            return self.revise(now) if self._rules.open_window_setback else None
        hand = self._whose_hand(now) if change is Change.DIAL else Hand.PERSON
        self._follow_choice(change, hand)
        if change is Change.SENSING or hand is Hand.PROGRAMME:
            return self.revise(now)
        if change is Change.CO2:  # It may be a neighbour's air, so it ends no vacancy for good.
            self._disturbance.note(Disturbance.CO2, self._open_bin.number)
            return self.revise(now)
        open_bin, disturbance = self._open_bin.number, _DISTURBANCES.get(change)
        is_new = disturbance is not None and self._disturbance.note(disturbance, open_bin)
        if hand is not Hand.UNSURE and self._rules.periods_of(PeriodKind.VACANT):
            self._interrupt_vacancies(hand, now)
        elif not (is_new or change is Change.DIAL):
            return None
        return self.revise(now)

    def revise(self, now: float) -> Publication | None:
        """Return new advice, if what a program would act on has changed."""
        if self._result is None or (before := self._decision) is None:
            return None
        decision = self._decide(self._result, now)
        # Between ticks, an alarm about someone else's automation can only end.
        alarms = self._setback_alarms(now if self.flags.get(NOT_RESTORED) else -inf)
        alarms |= self._device_alarms(self._result)
        changed = {key: flag for key, flag in alarms.items() if self.flags.get(key) != flag}
        if decision.acts_like(before) and not changed:
            return None
        self.flags = self.flags | changed
        kind = PublicationKind.WITHDRAWAL if decision.withdraws(before) else PublicationKind.ADVICE
        values = self._issue(decision) | changed
        return Publication(self.name, kind, self.issued_ms, values)

    def set_control_alarms(self, raised: Collection[str], now: float) -> Publication | None:
        """Take those that only whoever writes to the thermostats can know of."""
        self._control_alarms = raised
        return self.revise(now)

    def status(self, forecast: bytes | None = None) -> ZoneStatus:
        """`forecast` saves encoding again the one that has just been published."""
        if (result := self._result) is None:
            return ZoneStatus(self.name, None, None, None, {})
        values = result.readings | self.flags | result.scores | self.last_own_values(OWN_KEYS)
        forecast = forecast or result.forecast()
        is_set_back = self._setback.is_advised
        return ZoneStatus(self.name, self.issued_ms, self.advice, forecast, values, is_set_back)

    def advice_in_force(self) -> AdviceInForce | None:
        if (result := self._result) is None or (decision := self._decision) is None:
            return None
        is_disturbed = self._disturbance.since(result.issued_bin) is not None
        return AdviceInForce(
            self.number,
            self._rules,
            result,
            decision.advice,
            decision.abstention,
            is_disturbed,
            decision.disturbance is Disturbance.CO2,
            self.flags,
            decision.recommended.keys(),
            decision.has_open_window,
        )

    def inherit_advice(self, earlier: "ZoneAdvisor") -> None:
        """Take over published advice, so that it can be withdrawn before the next tick."""
        self._result, self._decision = earlier._result, earlier._decision
        self.flags, self.issued_ms = earlier.flags, earlier.issued_ms
        if self._result:
            self._open_bin.set_co2_ceiling(self.number, self._result.co2_ceiling)
        self._caps, self.wish = earlier._caps, earlier.wish
        self._excuse_start()

    def lose_track(self, unseen_s: float) -> None:
        self._setback.lose_track(unseen_s)
        self._excuse_start()

    def save(self) -> SavedZone:
        kind = self._disturbance.kind
        return SavedZone(
            self._setback.stage.value,
            kind.value if kind else None,
            self._disturbance.bin_number,
            self._declarations.ended(self.name),
            last_own=self._setback.last_own,
            present_since=self._setback.present_since,
            hold_off=astuple(self._window_hold_off),
            graded_hold_off=astuple(self._hold_off),
            is_advised=self._setback.is_advised,
            extremes={extreme.value: count for extreme, count in self._extremes.standing.items()},
            vacancy_waits_until=self._vacancy_waits_until,
            choice_holds_until=self._choice_holds_until,
            is_window_overruled=self._is_window_overruled,
        )

    def load(self, saved: SavedZone) -> None:
        self._setback.stage = Stage(saved.stage)
        self._setback.is_advised = saved.is_advised or self._setback.stage is Stage.SET_BACK
        kind = Disturbance(saved.disturbance) if saved.disturbance else None
        self._disturbance = LastDisturbance(kind, min(saved.disturbed_bin, self._open_bin.number))
        self._declarations.load_ended({self.name: saved.ended_periods})
        self._setback.carry_over(saved.last_own)
        self._setback.present_since = saved.present_since
        self._hold_off = HoldOff(*saved.graded_hold_off)
        self._window_hold_off = HoldOff(*saved.hold_off)
        latest = (self._open_bin.number + 1) * BIN_S + HOLD_OFF_S  # the clock may have gone back
        for hold_off in (self._hold_off, self._window_hold_off):
            hold_off.until = min(hold_off.until, latest)
        self._extremes.standing = {Extreme(name): count for name, count in saved.extremes.items()}
        in_a_day = self._open_bin.number + BINS_PER_DAY
        self._vacancy_waits_until = min(saved.vacancy_waits_until, in_a_day)
        self._choice_holds_until = min(saved.choice_holds_until, in_a_day)
        self._is_window_overruled = saved.is_window_overruled

    @property
    def _rules(self) -> ZoneRules:
        return self._declarations.rules(self.name)

    @property
    def _local_bin(self) -> int:
        return self._calendar.local_bin(self._open_bin.number)

    def _decide(self, result: ZoneResult, now: float) -> Decision:
        open_bin, zone = self._open_bin, self.number
        sensors = open_bin.presence(zone)
        vacant = self._vacant_steps(result, sensors, now)
        own = [open_bin.own_setpoint(zone, setpoint) for setpoint in SETPOINTS]
        mode = open_bin.current(zone, Signal.MODE)
        self._setback.remember(own)
        self._caps = self._caps_now(result, vacant)
        open_bin.set_mild_range(zone, *room_range(self._caps))
        self._judge_temperatures()
        disturbance = self._disturbance.since(result.issued_bin)
        # A declared vacancy has no forecast behind it that could have seen the last bin.
        is_there = sees_someone(sensors) or (vacant is not None and result.was_occupied)
        is_breathed = result.co2_vetoes or open_bin.current(zone, Signal.CO2) > result.co2_ceiling
        moment = Moment(
            # ThingsBoard keeps one value for each time, so a zone's issue times must differ.
            now_ms=max(int(now * 1000), self.issued_ms + 1),
            abstention=self._abstention(result, sensors, now),
            vacant=None if self.doubts_clock else vacant,
            vacant_after=0 if vacant is None else self._vacant_after(result),
            comfortable=self._steps_in(self._rules.periods_of(PeriodKind.COMFORTABLE), result),
            disturbance=clearest_sign(disturbance, is_there, is_breathed),
            has_just_arrived=disturbance is Disturbance.ARRIVAL,
            own_from=own[HEAT],
            own_to=own[COOL],
            mode=mode,
            no_value=self._why_no_value(own, mode),
            extremes=self._extremes.standing,
            caps=self._caps,
            vacancy_caps=self._rules.caps,
            is_held_off=self._hold_off.holds(now),
            is_window_held_off=self._window_hold_off.holds(now),
            stage=self._setback.stage,
            has_open_window=self._has_open_window(now),
        )
        control = self._rules.control
        controlled = moment if control is ControlMode.OFF else self._under_control(moment)
        decision = advise(result, controlled)
        self._follow_hold_offs(decision, now)
        is_off = control is ControlMode.OFF
        self.wish = None if is_off else wish_of(result, controlled, decision)
        # In a dry run, the advice is still for whatever else applies it.
        is_as_published = control is ControlMode.ON or controlled is moment
        return decision if is_as_published else advise(result, moment)

    def _has_open_window(self, now: float) -> bool:
        """It needs no presence sensor. Whoever turns the dial wins until the window is shut."""
        rules = self._rules
        if not rules.open_window_setback or self._abstention_in_any_case():
            return False
        comfortable = rules.periods_of(PeriodKind.COMFORTABLE)
        if any(period.start <= self._local_bin < period.end for period in comfortable):
            return False
        open_s = now - self._open_bin.window_open_since(self.number)
        return AIRING_S <= open_s < LONGEST_OPEN_S and not self._is_window_overruled

    @property
    def _is_a_window_open(self) -> bool:
        return self._open_bin.window_open_since(self.number) < inf

    def _under_control(self, moment: Moment) -> Moment:
        """zonecast knows each thermostat's own setpoint, and waits for whoever has turned one."""
        if moment.no_value is Obstacle.THERMOSTATS_DISAGREE:
            own_from, own_to = (self._open_bin.current(self.number, each) for each in SETPOINTS)
            moment = replace(moment, own_from=own_from, own_to=own_to, no_value=None)
        if self._open_bin.number < self._choice_holds_until:
            moment = replace(moment, disturbance=moment.disturbance or Disturbance.DIAL)
        return moment

    def _follow_choice(self, change: Change, hand: Hand) -> None:
        """Once a sensor has seen the person, it can also tell when they have left."""
        if change is Change.ARRIVAL:
            self._choice_holds_until = 0
        elif change is Change.DIAL and hand is not Hand.PROGRAMME:
            self._is_window_overruled |= self._is_a_window_open
            is_seen = sees_someone(self._open_bin.presence(self.number))
            self._choice_holds_until = 0 if is_seen else self._open_bin.number + UNSEEN_CHOICE_HOLDS

    def _caps_now(self, result: ZoneResult, vacant: Flags | None) -> Caps:
        is_vacant = vacant is not None and vacant[0]
        has_sleeper = result.plan.has_sleeper and not is_vacant
        return self._rules.sleeper_caps if has_sleeper else self._rules.caps

    def _follow_hold_offs(self, decision: Decision, now: float) -> None:
        if self._rules.paused:  # an operator who resumes is not kept waiting
            self._hold_off, self._window_hold_off = HoldOff(), HoldOff()
            return
        links = {device.link for device in self._open_bin.devices_in(self.number)}
        is_cut_off = not links.isdisjoint(self._open_bin.down_since)
        for hold_off, is_due in (
            (self._hold_off, decision.is_due),
            (self._window_hold_off, decision.is_window_due),
        ):
            hold_off.follow(now, is_due=is_due, has_fault=decision.has_fault, is_cut_off=is_cut_off)

    def _excuse_start(self) -> None:
        self._hold_off.excuse_start()
        self._window_hold_off.excuse_start()

    def _vacant_steps(self, result: ZoneResult, sensors: list[Sensed], now: float) -> Flags | None:
        """Someone who is there ends a vacancy, and sensors that are in doubt suspend it."""
        if not self._rules.periods_of(PeriodKind.VACANT):
            return None
        is_held = result.was_occupied and all(each.sensor.is_motion for each in sensors)
        if sees_someone(sensors) or is_held:
            self._end_vacancies()
        is_waiting = self._open_bin.number < self._vacancy_waits_until
        if is_waiting or (sensors and doubt_about(sensors, now)):
            return None
        return self._steps_in(self._declarations.standing_vacancies(self.name), result)

    def _vacant_after(self, result: ZoneResult) -> int:
        return bins_vacant_from(
            self._calendar.local_bin(result.issued_bin + STEPS),
            self._declarations.standing_vacancies(self.name),
            self._rules.periods_of(PeriodKind.COMFORTABLE),
        )

    def _interrupt_vacancies(self, hand: Hand, now: float) -> None:
        """Working sensors get a day to tell a person from a programme that is new to us."""
        sensors = self._open_bin.presence(self.number)
        if hand is Hand.PERSON or doubt_about(sensors, now):
            self._end_vacancies()
        elif self._declarations.is_vacant(self.name, self._local_bin):
            self._vacancy_waits_until = self._open_bin.number + BINS_PER_DAY

    def _end_vacancies(self) -> None:
        self._declarations.end_vacancies(self.name, self._local_bin)

    def _whose_hand(self, now: float) -> Hand:
        if self._result is None:
            return Hand.UNSURE
        before = np.array(self._setback.last_own, np.float32)
        after = np.array([self._open_bin.current(self.number, s) for s in SETPOINTS], np.float32)
        return whose_hand(self._result.programme, before, after, now, self._calendar)

    def _judge_temperatures(self) -> bool:
        """Return whether one has passed its limit, or is back within it."""
        extremes, before = self._extremes, set(self._extremes.standing)
        if self._result:  # which caps are in force is not known until the first tick
            extremes.judge_room(*self._readings(Signal.TEMPERATURE), self._caps)
        outdoors = self._readings(Signal.OUTDOOR_TEMPERATURE)
        extremes.judge_outdoors(*outdoors, self._rules.severe_cold_c)
        return extremes.standing.keys() != before

    def _readings(self, signal: Signal) -> tuple[float, list[float]]:
        """The zone's value, and those of the sensors that it comes from."""
        open_bin, zone = self._open_bin, self.number
        return open_bin.current(zone, signal), open_bin.sensor_values(zone, signal)

    def _why_no_value(self, own: Sequence[float], mode: float) -> Obstacle | None:
        """A zone with no thermostat has none to wait for: it may switch something else."""
        if self._setback.is_in_doubt:
            return Obstacle.SETPOINT_IN_DOUBT
        in_use = [HEAT] if mode == Mode.HEAT else [COOL] if mode == Mode.COOL else [HEAT, COOL]
        unknown = [SETPOINTS[target] for target in in_use if isnan(own[target])]
        if not all(isnan(self._open_bin.current(self.number, signal)) for signal in unknown):
            return Obstacle.THERMOSTATS_DISAGREE
        is_heard = bool(self._open_bin.signals(self.number))
        if len(unknown) == len(in_use) and (self._setback.has_thermostat or not is_heard):
            return Obstacle.SETPOINT_UNKNOWN
        return None

    def _issue(self, decision: Decision) -> dict[str, object]:
        self._decision = decision
        self.issued_ms = decision.advice.valid_until - VALID_S * 1000
        setback, values = self._setback, decision.advice.known_values()
        if setback.is_advised:
            # ThingsBoard keeps a key's last value, which must not be a setback that has ended.
            values = self.last_own_values() | values
        issued_at = self.issued_ms / 1000
        if setback.follow(decision.stage, decision.targets, decision.recommended, issued_at):
            self._open_bin.mark_dials_unsaved(self.number)
        return values

    def _abstention_in_any_case(self) -> Abstention:
        """Whatever the zone's sensors say."""
        if self.doubts_clock:
            return Abstention.CLOCK_IN_DOUBT
        if self._rules.paused:
            return Abstention.PAUSED
        if self.name in self._declarations.unheard:
            return Abstention.SETTINGS_UNHEARD
        return Abstention.NONE

    def _abstention(self, result: ZoneResult, sensors: list[Sensed], now: float) -> Abstention:
        if abstention := self._abstention_in_any_case():
            return abstention
        if result.abstention is Abstention.NO_PRESENCE_SENSOR:
            return result.abstention
        return doubt_about(sensors, now) or result.abstention

    def _steps_in(self, periods: Sequence[Period], result: ZoneResult) -> Flags | None:
        if not periods:
            return None
        steps = covered(periods, self._calendar.span(result.issued_bin, STEPS))
        return steps if steps.any() else None

    def _setback_alarms(self, now: float) -> Values:
        return {
            NOT_RESTORED: NOT_RESTORED in self._control_alarms or self._setback.is_overdue(now),
            CONTROL_CONFLICT: CONTROL_CONFLICT in self._control_alarms,
        }

    def _device_alarms(self, result: ZoneResult) -> Values:
        return device_alarms(self._open_bin, self.number, result.flags)
