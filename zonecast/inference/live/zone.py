"""One zone between ticks: its advice, and what has happened since that was forecast."""

from collections.abc import Sequence

from zonecast.bins import Flags
from zonecast.config.model import AdviceSettings
from zonecast.inference.calendar import Calendar
from zonecast.inference.checkpoint import SavedZone
from zonecast.inference.declarations import Declarations
from zonecast.inference.live.advice import Decision, Moment, advise
from zonecast.inference.live.open_bin import OpenBin
from zonecast.inference.live.setback import Setback, Stage
from zonecast.inference.live.tracks import Change
from zonecast.inference.presence.sensors import (
    Disturbance,
    LastDisturbance,
    Sensed,
    clearest_sign,
    doubt_about,
    sees_someone,
)
from zonecast.inference.publication import Advice, Publication, PublicationKind, ZoneStatus
from zonecast.inference.rules import Abstention, Period, PeriodKind, ZoneRules, covered
from zonecast.inference.ticks import AdviceInForce, Values, ZoneResult
from zonecast.signals import Signal
from zonecast.timebase import STEPS, VALID_S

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
        limits: AdviceSettings,
    ) -> None:
        self.number = number
        self.name = name
        self.flags: Values = {}
        """Alarms, and where each forecast comes from."""
        self._setback = setback
        self._open_bin = open_bin
        self._declarations = declarations
        self._calendar = calendar
        self._limits = limits
        self._disturbance = LastDisturbance()
        self._result: ZoneResult | None = None
        self._decision: Decision | None = None
        self._issued_ms = 0

    @property
    def advice(self) -> Advice | None:
        return self._decision.advice if self._decision else None

    @property
    def scores(self) -> Values:
        return self._result.scores if self._result else {}

    def adopt(self, result: ZoneResult, now: float, *, in_full: bool) -> Publication:
        """Issue a tick's advice. Slow figures go along only `in_full`, or when they change."""
        self._result, before = result, {} if in_full else self.flags
        self._open_bin.set_co2_ceiling(self.number, result.co2_ceiling)
        self.flags = result.flags | self._device_alarms(result)
        changed = {key: flag for key, flag in self.flags.items() if before.get(key) != flag}
        values = self._issue(self._decide(result, now)) | changed
        if in_full:
            values |= result.scores
        forecast = result.forecast()
        return Publication(self.name, PublicationKind.ADVICE, self._issued_ms, values, forecast)

    def issue_again(self, now: float) -> Publication | None:
        return self.adopt(self._result, now, in_full=True) if self._result else None

    def notice(self, change: Change, now: float) -> Publication | None:
        """Take in an event, and return new advice if the event changes it."""
        if change is Change.SENSING:
            return self.revise(now)
        if change is Change.CO2:  # It may be a neighbour's air, so it ends no vacancy for good.
            self._disturbance.note(Disturbance.CO2, self._open_bin.number)
            return self.revise(now)
        open_bin, disturbance = self._open_bin.number, _DISTURBANCES.get(change)
        is_new = disturbance is not None and self._disturbance.note(disturbance, open_bin)
        if self._rules.periods_of(PeriodKind.VACANT):
            self._declarations.end_vacancies(self.name, self._calendar.local_bin(open_bin))
        elif not is_new:
            return None
        return self.revise(now)

    def revise(self, now: float) -> Publication | None:
        """Return new advice, if what a program would act on has changed."""
        if self._result is None or (before := self._decision) is None:
            return None
        decision = self._decide(self._result, now)
        if decision.acts_like(before):
            return None
        kind = PublicationKind.WITHDRAWAL if decision.withdraws(before) else PublicationKind.ADVICE
        values = self._issue(decision)
        return Publication(self.name, kind, self._issued_ms, values)

    def status(self, forecast: bytes | None = None) -> ZoneStatus:
        """`forecast` saves encoding again the one that has just been published."""
        if (result := self._result) is None:
            return ZoneStatus(self.name, None, None, None, {})
        values = result.readings | self.flags | result.scores
        forecast = forecast or result.forecast()
        return ZoneStatus(self.name, self._issued_ms, self.advice, forecast, values)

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
        )

    def inherit_advice(self, earlier: "ZoneAdvisor") -> None:
        """Take over published advice, so that it can be withdrawn before the next tick."""
        self._result, self._decision = earlier._result, earlier._decision
        self.flags, self._issued_ms = earlier.flags, earlier._issued_ms
        if self._result:
            self._open_bin.set_co2_ceiling(self.number, self._result.co2_ceiling)

    def save(self) -> SavedZone:
        kind = self._disturbance.kind
        return SavedZone(
            self._setback.stage.value,
            kind.value if kind else None,
            self._disturbance.bin_number,
            self._declarations.ended(self.name),
        )

    def load(self, saved: SavedZone) -> None:
        self._setback.stage = Stage(saved.stage)
        kind = Disturbance(saved.disturbance) if saved.disturbance else None
        self._disturbance = LastDisturbance(kind, min(saved.disturbed_bin, self._open_bin.number))
        self._declarations.load_ended(self.name, saved.ended_periods)

    @property
    def _rules(self) -> ZoneRules:
        return self._declarations.rules(self.name)

    def _decide(self, result: ZoneResult, now: float) -> Decision:
        open_bin, zone = self._open_bin, self.number
        sensors = open_bin.presence(zone)
        vacant = self._steps_in(self._declarations.standing_vacancies(self.name), result)
        disturbance = self._disturbance.since(result.issued_bin)
        # A declared vacancy has no forecast behind it that could have seen the last bin.
        is_there = sees_someone(sensors) or (vacant is not None and result.was_occupied)
        is_breathed = result.co2_vetoes or open_bin.current(zone, Signal.CO2) > result.co2_ceiling
        moment = Moment(
            # ThingsBoard keeps one value for each time, so a zone's issue times must differ.
            now_ms=max(int(now * 1000), self._issued_ms + 1),
            abstention=self._abstention(result, sensors, now),
            vacant=vacant,
            comfortable=self._steps_in(self._rules.periods_of(PeriodKind.COMFORTABLE), result),
            disturbance=clearest_sign(disturbance, is_there, is_breathed),
            has_just_arrived=disturbance is Disturbance.ARRIVAL,
            own_from=open_bin.own_setpoint(zone, Signal.HEAT_SETPOINT),
            own_to=open_bin.own_setpoint(zone, Signal.COOL_SETPOINT),
            mode=open_bin.current(zone, Signal.MODE),
            room_c=open_bin.current(zone, Signal.TEMPERATURE),
            outdoor_c=open_bin.current(zone, Signal.OUTDOOR_TEMPERATURE),
            stage=self._setback.stage,
        )
        return advise(result, moment, self._limits)

    def _issue(self, decision: Decision) -> dict[str, object]:
        self._decision = decision
        self._issued_ms = decision.advice.valid_until - VALID_S * 1000
        if self._setback.follow(decision.stage, decision.targets, self._issued_ms / 1000):
            self._open_bin.mark_dials_unsaved(self.number)
        return decision.advice.known_values()

    def _abstention(self, result: ZoneResult, sensors: list[Sensed], now: float) -> Abstention:
        if self._rules.paused:
            return Abstention.PAUSED
        if result.abstention is Abstention.NO_PRESENCE_SENSOR:
            return result.abstention
        return doubt_about(sensors, now) or result.abstention

    def _steps_in(self, periods: Sequence[Period], result: ZoneResult) -> Flags | None:
        if not periods:
            return None
        steps = covered(periods, self._calendar.span(result.issued_bin, STEPS))
        return steps if steps.any() else None

    def _device_alarms(self, result: ZoneResult) -> Values:
        open_bin = self._open_bin
        is_stuck = any(each.sensor.stuck for each in open_bin.presence(self.number))
        return {
            "alarm_device_silent": any(map(open_bin.is_lost, open_bin.devices_in(self.number))),
            "alarm_sensor_stuck": result.flags["alarm_sensor_stuck"] or is_stuck,
        }
