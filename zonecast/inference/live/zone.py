"""One zone between ticks: its advice, and what has happened since that was forecast."""

from collections.abc import Callable, Collection, Sequence
from math import inf, isnan

from msgspec.structs import astuple, replace

from zonecast.config.control import ControlMode
from zonecast.inference.calendar import Calendar
from zonecast.inference.checkpoint import SavedZone
from zonecast.inference.declarations import Declarations
from zonecast.inference.live.advice import advise, is_declared_empty
from zonecast.inference.live.declared import DeclaredSteps, DeclaredUse
from zonecast.inference.live.device_health import device_alarms
from zonecast.inference.live.moment import Decision, Moment, Obstacle, ways_of
from zonecast.inference.live.open_bin import OpenBin
from zonecast.inference.live.restraints import HoldOffs
from zonecast.inference.live.room import Room
from zonecast.inference.live.setback import Setback, Stage
from zonecast.inference.live.tracks import Change
from zonecast.inference.live.wish import Wish, wish_of
from zonecast.inference.presence.dial_choice import DialChoice
from zonecast.inference.presence.programme import Hand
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
from zonecast.signals import ADVISED_KEYS, OWN_KEYS, SETPOINTS, Signal
from zonecast.timebase import BINS_PER_DAY, VALID_S

_DISTURBANCES = {
    Change.ARRIVAL: Disturbance.ARRIVAL,
    Change.DIAL: Disturbance.DIAL,
    Change.DOOR: Disturbance.DOOR,
}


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
        self.on_wish: Callable[[str], None] = lambda zone: None
        self._control_alarms: Collection[str] = ()
        self._choice = DialChoice()
        self.doubts_clock = False
        self._setback = setback
        self._open_bin = open_bin
        self._declarations = declarations
        self._calendar = calendar
        self._disturbance = LastDisturbance()
        self._hold_offs = HoldOffs()
        self._use = DeclaredUse(name, declarations, calendar)
        self._timetable = self._rules.timetable
        self._room = Room(number, setback, open_bin)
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
        if self._room.was_raised_in_stop(result):
            self._take_sign(Disturbance.DIAL, now)
        trace = self._use.trace(self._open_bin.number, self.flags)
        self._result, before = result, {} if in_full else self.flags
        self._open_bin.set_co2_ceiling(self.number, result.co2_ceiling)
        self.flags = result.flags | self._device_alarms(result) | self._setback_alarms(now)
        self._setback.take_tick(result.issued_bin, result.was_occupied, result.last_own)
        self._open_bin.settle_dials(self.number)
        self.flags |= trace
        values = self._issue(self._decide(result, now))
        if self.flags != before:
            values |= {key: flag for key, flag in self.flags.items() if before.get(key) != flag}
        if in_full:
            values |= result.scores
        forecast = result.forecast()
        return Publication(self.name, PublicationKind.ADVICE, self.issued_ms, values, forecast)

    def issue_again(self, now: float) -> Publication | None:
        return self.adopt(self._result, now, in_full=True) if self._result else None

    def notice(self, change: Change, now: float) -> Publication | None:
        """Take in an event, and return new advice if the event changes it."""
        if change is Change.TEMPERATURE:
            has_changed = self._room.judge_temperatures(self._rules.severe_cold_c)
            return self.revise(now) if has_changed else None
        if change is Change.WINDOW_SHUT:
            self._choice.overrules_window &= self._room.has_open_window
            return self.revise(now)
        hand = Hand.PERSON
        if change is Change.DIAL:
            hand = self._room.whose_hand(self._result, now, self._calendar)
        self._follow_choice(change, hand)
        if change is Change.SENSING or hand is Hand.PROGRAMME:
            return self.revise(now)
        if change is Change.CO2:  # It may be a neighbour's air, so it ends no vacancy for good.
            self._disturbance.note(Disturbance.CO2, self._open_bin.number)
            return self.revise(now)
        sign = _DISTURBANCES[change]
        is_new = change is not Change.DOOR and self._disturbance.note(sign, self._open_bin.number)
        if hand is Hand.UNSURE:
            self._use.take_unsure_turn(self._open_bin.number, self._setback.was_undone(now))
        else:
            is_new |= self._take_sign(sign, now)
        return self.revise(now) if is_new or change is Change.DIAL else None

    def revise(self, now: float) -> Publication | None:
        """Return new advice, if what a program would act on has changed."""
        if self._result is None or (before := self._decision) is None:
            return None
        decision = self._decide(self._result, now)
        # Between ticks, an alarm about someone else's automation can only end.
        alarms = self._setback_alarms(now if self.flags.get(NOT_RESTORED) else -inf)
        alarms |= self._device_alarms(self._result)
        alarms |= self._use.trace(self._open_bin.number, self.flags)
        changed = {key: flag for key, flag in alarms.items() if self.flags.get(key) != flag}
        if decision.acts_like(before) and not changed:
            return None
        self.flags = self.flags | changed
        kind = PublicationKind.WITHDRAWAL if decision.withdraws(before) else PublicationKind.ADVICE
        values = self._issue(decision) | changed
        return Publication(self.name, kind, self.issued_ms, values)

    def take_declaration(self, now: float) -> Publication | None:
        """A person's decision waits for no hold-off, nor for the sign that ended a vacancy."""
        before, self._timetable = self._timetable, self._rules.timetable
        if before != self._timetable:
            self._hold_offs = HoldOffs()
            is_unwatched = not self._open_bin.presence(self.number)
            if is_unwatched and self._use.has_new_vacancy(before, self._open_bin.number):
                self._disturbance, self._choice.holds_until = LastDisturbance(), 0
                self._use.end_stay()
        return self.revise(now)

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
        has_open_window = bool(self._decision and self._decision.has_open_window)
        return ZoneStatus(
            self.name,
            self.issued_ms,
            self.advice,
            forecast,
            values,
            self._setback.is_advised,
            has_open_window=has_open_window,
        )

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
        self._room.caps = earlier._room.caps
        self._set_wish(earlier.wish)
        self._hold_offs.excuse_start()

    def lose_track(self, unseen_s: float) -> None:
        self._setback.lose_track(unseen_s)
        self._hold_offs.excuse_start()

    def save(self) -> SavedZone:
        kind = self._disturbance.kind
        saved = SavedZone(
            self._setback.stage.value,
            kind.value if kind else None,
            self._disturbance.bin_number,
            last_own=self._setback.last_own,
            present_since=self._setback.present_since,
            hold_off=astuple(self._hold_offs.window),
            graded_hold_off=astuple(self._hold_offs.graded),
            is_advised=self._setback.is_advised,
            extremes=self._room.extremes.saved(),
            choice_holds_until=self._choice.holds_until,
            is_window_overruled=self._choice.overrules_window,
        )
        self._use.save(saved)
        return saved

    def load(self, saved: SavedZone) -> None:
        self._setback.stage = Stage(saved.stage)
        self._setback.is_advised = saved.is_advised or self._setback.stage is Stage.SET_BACK
        kind = Disturbance(saved.disturbance) if saved.disturbance else None
        self._disturbance = LastDisturbance(kind, min(saved.disturbed_bin, self._open_bin.number))
        self._use.load(saved, self._open_bin.number)
        self._setback.carry_over(saved.last_own)
        self._setback.present_since = saved.present_since
        self._hold_offs = HoldOffs.loaded(saved, self._open_bin.number)
        self._room.extremes.load(saved.extremes)
        in_a_day = self._open_bin.number + BINS_PER_DAY
        self._choice = DialChoice(
            min(saved.choice_holds_until, in_a_day), saved.is_window_overruled
        )

    @property
    def _rules(self) -> ZoneRules:
        return self._declarations.rules(self.name)

    def _take_sign(self, sign: Disturbance, now: float) -> bool:
        if not self._rules.periods:
            return False
        sensors = self._open_bin.presence(self.number)
        is_seen = sign is Disturbance.ARRIVAL or sees_someone(sensors)
        return self._use.take_sign(sign, sensors, is_seen, now)

    def _decide(self, result: ZoneResult, now: float) -> Decision:
        open_bin, zone, rules = self._open_bin, self.number, self._rules
        self._timetable, sensors = rules.timetable, open_bin.presence(zone)
        in_any_case = self._abstention_in_any_case()
        may_be_empty = not in_any_case
        declared = self._use.steps(result, sensors, open_bin.number, now, may_be_empty=may_be_empty)
        own = [open_bin.own_setpoint(zone, setpoint) for setpoint in SETPOINTS]
        mode = open_bin.current(zone, Signal.MODE)
        self._setback.remember(own)
        caps = self._caps_now(result, declared)
        self._room.set_caps(caps)
        self._room.judge_temperatures(rules.severe_cold_c)
        disturbance = self._disturbance.since(result.issued_bin)
        is_breathed = result.co2_vetoes or open_bin.current(zone, Signal.CO2) > result.co2_ceiling
        moment = Moment(
            # ThingsBoard keeps one value for each time, so a zone's issue times must differ.
            now_ms=max(int(now * 1000), self.issued_ms + 1),
            abstention=in_any_case or _abstention(result, sensors, now),
            declared=declared,
            disturbance=clearest_sign(disturbance, sees_someone(sensors), is_breathed),
            has_just_arrived=disturbance is Disturbance.ARRIVAL,
            own_from=own[HEAT],
            own_to=own[COOL],
            mode=mode,
            ways=ways_of(own[HEAT], own[COOL], mode),
            no_value=self._room.why_no_value(own, mode),
            extremes=self._room.extremes.standing,
            caps=caps,
            vacancy_caps=rules.caps,
            is_held_off=self._hold_offs.graded.holds(now),
            is_window_held_off=self._hold_offs.window.holds(now),
            stage=self._setback.stage,
            has_open_window=may_be_empty and self._has_open_window(declared, now),
        )
        control = rules.control
        controlled = moment if control is ControlMode.OFF else self._under_control(moment)
        decision = advise(result, controlled)
        self._follow_hold_offs(decision, now)
        is_off = control is ControlMode.OFF
        self._set_wish(None if is_off else wish_of(result, controlled, decision))
        # In a dry run, the advice is still for whatever else applies it.
        is_as_published = control is ControlMode.ON or controlled is moment
        return decision if is_as_published else advise(result, moment)

    def _set_wish(self, wish: Wish | None) -> None:
        if wish is not self.wish:
            self.wish = wish
            self.on_wish(self.name)

    def _has_open_window(self, declared: DeclaredSteps, now: float) -> bool:
        """It needs no presence sensor."""
        if not self._rules.open_window_setback or declared.is_comfortable:
            return False
        return self._choice.allows_window_setback(
            now - self._open_bin.window_open_since(self.number)
        )

    def _under_control(self, moment: Moment) -> Moment:
        """zonecast knows each thermostat's own setpoint, and waits for whoever has turned one."""
        if moment.no_value is Obstacle.THERMOSTATS_DISAGREE:
            own_from, own_to = (self._open_bin.current(self.number, each) for each in SETPOINTS)
            ways = ways_of(own_from, own_to, moment.mode)
            moment = replace(moment, own_from=own_from, own_to=own_to, ways=ways, no_value=None)
        if self._open_bin.number < self._choice.holds_until:
            moment = replace(moment, disturbance=moment.disturbance or Disturbance.DIAL)
        return moment

    def _follow_choice(self, change: Change, hand: Hand) -> None:
        if change is Change.ARRIVAL:
            self._choice.take_arrival()
        elif change is Change.DIAL and hand is not Hand.PROGRAMME:
            is_seen = sees_someone(self._open_bin.presence(self.number))
            self._choice.take_turn(
                self._open_bin.number, is_seen=is_seen, is_window_open=self._room.has_open_window
            )

    def _caps_now(self, result: ZoneResult, declared: DeclaredSteps) -> Caps:
        is_vacant = declared.vacant is not None and declared.vacant[0]
        has_sleeper = result.plan.has_sleeper and not is_vacant
        return self._rules.sleeper_caps if has_sleeper else self._rules.caps

    def _follow_hold_offs(self, decision: Decision, now: float) -> None:
        if self._rules.paused:  # an operator who resumes is not kept waiting
            self._hold_offs = HoldOffs()
            return
        down = self._open_bin.down_since
        is_cut_off = bool(down) and any(
            device.link in down for device in self._open_bin.devices_in(self.number)
        )
        self._hold_offs.follow(
            now,
            decision.is_due,
            decision.is_window_due,
            has_fault=decision.has_fault,
            is_cut_off=is_cut_off,
        )

    def _issue(self, decision: Decision) -> dict[str, object]:
        self._decision = decision
        self.issued_ms = decision.advice.valid_until - VALID_S * 1000
        setback, values = self._setback, decision.advice.known_values()
        if setback.is_advised:
            # ThingsBoard keeps a key's last value, which must not be a setback that has ended.
            values = self.last_own_values() | values
        issued_at = self.issued_ms / 1000
        advised = decision.stage, decision.targets, decision.recommended
        if setback.follow(*advised, issued_at, is_declared_empty=is_declared_empty(decision)):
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

    def _setback_alarms(self, now: float) -> Values:
        return {
            NOT_RESTORED: NOT_RESTORED in self._control_alarms or self._setback.is_overdue(now),
            CONTROL_CONFLICT: CONTROL_CONFLICT in self._control_alarms,
        }

    def _device_alarms(self, result: ZoneResult) -> Values:
        return device_alarms(self._open_bin, self.number, result.flags)


def _abstention(result: ZoneResult, sensors: list[Sensed], now: float) -> Abstention:
    if result.abstention is Abstention.NO_PRESENCE_SENSOR:
        return result.abstention
    return doubt_about(sensors, now) or result.abstention
