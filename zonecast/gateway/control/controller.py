"""Brings zones' wishes to their thermostats. It has no I/O, and its clock is given to it."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import isnan

import msgspec

from zonecast.config.control import LONGEST_WAKE_UP_S, SLEEPS_TOO_LONG, ControlMode, ControlSettings
from zonecast.config.points import Point
from zonecast.devices.setpoints import ServedSetpoint, Setpoints
from zonecast.devices.writing import Command
from zonecast.gateway.control.alarms import ControlAlarms
from zonecast.gateway.control.audit import AuditEntry, ThermostatStatus, WriteEvent
from zonecast.gateway.control.following import ZoneFollower
from zonecast.gateway.control.hold import Hold
from zonecast.gateway.control.ledger import Address, Changes, ThermostatLedger
from zonecast.gateway.control.record import SavedHold
from zonecast.gateway.control.sender import SPENT, CommandSender
from zonecast.gateway.control.thermostat import CONTESTED, Thermostat
from zonecast.inference.live.advisor import Advisor
from zonecast.inference.publication import shown
from zonecast.readings import (
    Event,
    KnownSetpoint,
    LinkNotice,
    Liveness,
    Message,
    Reading,
    SetpointId,
    SetpointReport,
)
from zonecast.signals import SETPOINTS, Signal
from zonecast.timebase import DAY_S

LOOK_EVERY_S = 1.0
GATHER_S = 0.02
"""Messages that came together are all read before anything is sent."""
ARRIVAL_GATHER_S = 0.01
ABANDON_AFTER_S = DAY_S
"""For a thermostat that has left the points list, and was never seen to be restored."""


class SiteController:
    """Owns control for the site: it hears the thermostats, and keeps their alarms and their log."""

    def __init__(
        self,
        saved: Iterable[SavedHold],
        send: Callable[[Command], object],
        log: Callable[[AuditEntry], None],
        clock: Callable[[], float],
        wall_clock: Callable[[], float],
        wake: Callable[[float], None] = lambda within_s: None,
    ) -> None:
        """`clock` only rises. `wall_clock` dates what is logged. `wake` asks for a `step`."""
        self.sender = CommandSender(send, self._record)
        self.ledger = ThermostatLedger()
        for record in saved:
            hold = Hold.loaded(record, clock())
            self.ledger.add(Thermostat(hold, on_disk=record, is_left_over=not record.is_free))
        self._log, self._clock, self._wall_clock, self._wake = log, clock, wall_clock, wake
        self._zones = ZoneFollower(self.ledger, Setpoints({}))
        self._ending = ""
        self._unreachable: set[Address] = set()
        self._turned: set[SetpointId] = set()
        self._alarms = ControlAlarms()

    # The site around it.

    @property
    def is_active(self) -> bool:
        is_on, ledger = self.sender.settings.mode is not ControlMode.OFF, self.ledger
        return is_on or bool(
            ledger.busy or ledger.to_delete or self._zones.to_follow or self._alarms
        )

    def written(self, settings: ControlSettings, points: Sequence[Point]) -> list[Point]:
        """The rows whose setpoints a router must report."""
        listed = () if settings.mode is ControlMode.OFF else points
        return [*listed, *(each.hold.point for each in self.ledger)]

    def follow_site(
        self,
        settings: ControlSettings,
        setpoints: Setpoints,
        points: Sequence[Point] = (),
        advisor: Advisor | None = None,
    ) -> None:
        """Take up a points list. With no advisor, there is only restoring."""
        is_start = self._zones.advisor is None
        self.sender.settings, self._alarms = settings, ControlAlarms()
        listed = () if settings.mode is ControlMode.OFF else points
        self._zones = ZoneFollower(self.ledger, setpoints, listed, advisor)
        if advisor:
            advisor.watch_wishes(partial(self._hear_wish, advisor))
        for thermostat in self.ledger if is_start else ():
            self._zones.correct_checkpoint(thermostat)
        self._wake(GATHER_S)

    def end_all(self, reason: str) -> None:
        self._ending = reason
        self._zones.to_follow.update(each.address for each in self.ledger)

    def unrestored(self) -> list[Thermostat]:
        return [each for each in self.ledger if not (each.is_free or each.is_dry)]

    def has_unlisted_overdue(self) -> bool:
        now = self._clock()
        return any(not each.is_listed and each.hold.is_overdue(now) for each in self.ledger.busy)

    def status(self, zone: str) -> list[ThermostatStatus]:
        is_off = self._zones.mode(zone) is ControlMode.OFF
        return [] if is_off else [self._status(each) for each in self._zones.served_in(zone)]

    def unsaved(self) -> Changes:
        return self.ledger.unsaved(self._clock())

    # What is heard.

    def hear(self, events: Sequence[Event]) -> Sequence[Event]:
        """Take a message's setpoint reports. Return its other events, with what is now certain."""
        for event in events:
            if type(event) is not Reading or event.channel.signal in SETPOINTS:
                return self._hear_all(events)
        return events

    def _hear_all(self, events: Sequence[Event]) -> list[Event]:
        self._turned.clear()
        others: list[Event] = []
        for event in events:
            if type(event) is SetpointReport:
                self._hear_report(event)
                continue
            if type(event) is Liveness and (self._unreachable or not event.alive):
                self._set_reachable({(event.link, name) for name in event.devices}, event.alive)
            others.append(event)
        for place, event in enumerate(others):
            if type(event) is Reading and event.channel.signal in SETPOINTS:
                others[place] = self._as_known(event)
        return others

    def hear_notice(self, notice: Message) -> None:
        """Take what a link says of itself."""
        link, links_up = notice.link, self.sender.links_up
        if notice.payload == LinkNotice.UP.value:
            links_up.add(link)
        elif notice.payload == LinkNotice.DOWN.value:
            links_up.discard(link)
        elif notice.payload != LinkNotice.LOST.value or link not in links_up:
            return
        addresses = {each.address for each in self.ledger if each.id.link == link}
        self._set_reachable(addresses, notice.payload == LinkNotice.UP.value)
        self._wake(GATHER_S)

    def _hear_wish(self, advisor: Advisor, zone: str) -> None:
        if self._zones.note_wish(zone):
            wish = advisor.wish(zone)
            self._wake(ARRIVAL_GATHER_S if wish and wish.is_occupied else GATHER_S)

    def _hear_report(self, report: SetpointReport) -> None:
        thermostat = self.ledger.get(report.id) or self._zones.find_moved(report.id, report.value)
        if thermostat is None or thermostat.is_dry:
            return
        hold = thermostat.hold
        if thermostat.is_proven and hold.already_knows(report):
            return
        if not thermostat.is_proven and hold.is_idle:
            # It may show a setback that no record holds, which the zone's own rules can tell.
            self.ledger.drop(thermostat)
            self._zones.to_follow.add(thermostat.address)
            return
        was_free, own_before, now = thermostat.is_free, hold.own, self._clock()
        before = hold.state, hold.shown, hold.is_stale, hold.must_ask
        thermostat.is_proven, event = True, hold.hear(report, now)
        if event is WriteEvent.TURNED:
            self._turned.add(report.id)
            self._zones.to_follow.add(thermostat.address)
        if event and not was_free:
            self._record(thermostat, event, hold.own if event is WriteEvent.TURNED else hold.shown)
            if event is WriteEvent.TURNED and thermostat.backs_off(own_before, now):
                thermostat.reason = CONTESTED
                self._record(thermostat, WriteEvent.BACKED_OFF, hold.shown)
        has_changed = (hold.state, hold.shown, hold.is_stale, hold.must_ask) != before
        if has_changed or thermostat in self.ledger.busy:
            self.ledger.stir(thermostat)
        if has_changed:
            self._wake(GATHER_S)

    def _as_known(self, reading: Reading) -> Reading:
        setpoint = self._zones.setpoints.behind(reading.channel)
        if setpoint is None or isnan(reading.value):
            return reading
        if thermostat := self.ledger.get_real(setpoint):
            known = KnownSetpoint(thermostat.hold.own, setpoint in self._turned)
            return msgspec.structs.replace(reading, value=thermostat.hold.shown, known=known)
        if reading.by_mode and self._zones.mode(reading.channel.zone) is ControlMode.ON:
            # Another of its setpoints has come into force, and that one was never written.
            return msgspec.structs.replace(reading, known=KnownSetpoint(reading.value))
        return reading

    def _set_reachable(self, addresses: set[Address], is_reachable: bool) -> None:
        if is_reachable:
            addresses &= self._unreachable
            self._unreachable -= addresses
        for thermostat in (each for at in addresses for each in self.ledger.at(at).values()):
            if is_reachable:
                thermostat.hold.regain_touch()
            elif not thermostat.is_dry:
                thermostat.hold.lose_touch()
                self._unreachable.add(thermostat.address)
            self.ledger.stir(thermostat)

    # What is done.

    def step(self) -> float:
        """Send what is due, and return how long the next step can wait."""
        now = self._clock()
        self._zones.follow(self._ending, now)
        sender, busy = self.sender, self.ledger.busy
        seen = dict.fromkeys(self.ledger.agenda.take_due(now))
        for thermostat in seen:
            self._look_at(thermostat, now)
        while first := sender.next_in_line(now):
            if first in seen:
                sender.serve(first, now)
            else:  # it has waited, and its device or its budget may have changed
                seen[first] = None
                self._look_at(first, now)
        for thermostat in seen:
            if thermostat in busy:
                self._judge_alarms(thermostat, now)
                self._plan_next_look(thermostat, now)
            else:
                self._alarms.clear(thermostat)
        for zone, raised in self._alarms.take_changes():
            if advisor := self._zones.advisor:
                advisor.set_control_alarms(zone, raised, self._wall_clock())
        return min(sender.wait_s(now), LOOK_EVERY_S)

    def _look_at(self, thermostat: Thermostat, now: float) -> None:
        if thermostat in self.ledger.busy:
            self._keep_up(thermostat, now)
        if thermostat in self.ledger.busy:
            self.sender.line_up(thermostat, now)
        else:
            self.sender.dismiss(thermostat)

    def _plan_next_look(self, thermostat: Thermostat, now: float) -> None:
        """One that waits for anything but a deadline or its turn is seen at every step.

        One that is settled, and yet busy, waits for its save or to be let rest.
        """
        hold = thermostat.hold
        is_due = hold.must_ask or hold.next_write(now) is not None
        is_held_up = is_due and not self.sender.is_in_line(thermostat)
        if is_held_up or hold.is_settled or thermostat.is_backed_off(now):
            self.ledger.stir(thermostat)
            return
        deadline = hold.next_deadline(now)
        if not thermostat.is_listed:
            deadline = min(deadline, now + ABANDON_AFTER_S - hold.overdue_for(now))
        self.ledger.agenda.look_at(thermostat, deadline)
        self.ledger.check_record(thermostat)

    def _keep_up(self, thermostat: Thermostat, now: float) -> None:
        hold = thermostat.hold
        hold.expire(now)
        if hold.has_refused(now):
            thermostat.rest(now)
            self._record(thermostat, WriteEvent.UNCONFIRMED, hold.asked)
        is_due = hold.next_write(now) is not None
        if is_due and self._zones.setpoints.is_replaced(hold.writable):
            self._abandon(thermostat, "other hardware has its address")
        elif not thermostat.is_listed and hold.overdue_for(now) > ABANDON_AFTER_S:
            self._abandon(thermostat, "it has left the points list")
        elif is_due:
            self._zones.rewire(thermostat)  # its scale or its mode may have changed
        elif hold.is_settled and not (thermostat.is_backed_off(now) or thermostat.unsaved(now)):
            self.ledger.let_rest(thermostat)
            if hold.is_idle:  # and so may no longer be needed
                self._zones.to_follow.add(thermostat.address)

    def _abandon(self, thermostat: Thermostat, reason: str) -> None:
        thermostat.reason = reason
        self._record(thermostat, WriteEvent.ABANDONED, thermostat.hold.own)
        self.ledger.drop(thermostat)

    def _judge_alarms(self, thermostat: Thermostat, now: float) -> None:
        was_overdue, thermostat.is_overdue = thermostat.is_overdue, thermostat.hold.is_overdue(now)
        if thermostat.is_overdue and not was_overdue:
            self._record(thermostat, WriteEvent.UNCONFIRMED, thermostat.hold.own)
        self._alarms.judge(thermostat, now)

    # What is shown.

    def _status(self, served: ServedSetpoint) -> ThermostatStatus:
        named = served.channel.link, served.channel.device, served.channel.signal.key
        note = self._zones.setpoints.obstacle(served)
        if (thermostat := self.ledger.get(served.id)) is None:
            note = note or "its own setpoint is not known"
            return ThermostatStatus(*named, "not controlled", None, None, note)
        hold, now = thermostat.hold, self._clock()
        note = note or thermostat.restraint(now)
        if not note and self.sender.is_spent(thermostat, now):
            note = SPENT
        if not note and hold.writable.wiring.wake_up_s > LONGEST_WAKE_UP_S:
            note = SLEEPS_TOO_LONG
        pretended = "dry run" if thermostat.is_free else "would be set back"
        state = pretended if thermostat.is_dry else hold.state.value
        return ThermostatStatus(*named, state, shown(hold.own), shown(hold.shown), note)

    def _record(self, thermostat: Thermostat, event: WriteEvent, value: float) -> None:
        hold, point = thermostat.hold, thermostat.hold.point
        for zone in thermostat.zones or [point.zone]:
            entry = AuditEntry(
                round(self._wall_clock() * 1000),
                zone,
                point.link,
                point.topic,
                (point.signal or Signal.HEAT_SETPOINT).key,
                event,
                round(value, 2),
                round(hold.own, 2),
                hold.writable.as_text(value),
                "" if event in (WriteEvent.CONFIRMED, WriteEvent.TURNED) else thermostat.reason,
            )
            self._log(entry)
