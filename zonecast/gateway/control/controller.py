"""Brings zones' wishes to their thermostats. It has no I/O, and its clock is given to it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import isnan

import msgspec

from zonecast.config.control import LONGEST_WAKE_UP_S, SLEEPS_TOO_LONG, ControlMode, ControlSettings
from zonecast.config.points import Point
from zonecast.devices.setpoints import SWITCHED_OFF, ServedSetpoint, Setpoints
from zonecast.devices.writing import Command, UnwritableError
from zonecast.gateway.control.audit import AuditEntry, ThermostatStatus, WriteEvent
from zonecast.gateway.control.hold import Hold, SavedHold
from zonecast.gateway.control.sender import SPENT, CommandSender
from zonecast.gateway.control.thermostat import CONTESTED, Thermostat, ZoneRequest
from zonecast.inference.live.advisor import Advisor
from zonecast.inference.live.wish import Wish
from zonecast.inference.publication import CONTROL_CONFLICT, NOT_RESTORED, shown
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
from zonecast.timebase import DAY_S, VALID_S

LOOK_EVERY_S = 1.0
ABANDON_AFTER_S = DAY_S
"""For a thermostat that has left the points list, and was never seen to be restored."""

Address = tuple[str, str]
"""A link, and a device or topic on it."""


class SiteController:
    """Owns every thermostat that zonecast follows, or still has to restore."""

    def __init__(
        self,
        saved: Iterable[SavedHold],
        send: Callable[[Command], object],
        log: Callable[[AuditEntry], None],
        clock: Callable[[], float],
        wall_clock: Callable[[], float],
        wake: Callable[[], None] = lambda: None,
    ) -> None:
        """`clock` only rises. `wall_clock` dates what is logged. `wake` asks for a `step`."""
        self.sender = CommandSender(send, self._record)
        self.ending = ""
        """Once it holds a reason, every setback ends."""
        self._log, self._clock, self._wall_clock, self._wake = log, clock, wall_clock, wake
        self._thermostats: dict[Address, dict[SetpointId, Thermostat]] = defaultdict(dict)
        self._busy: set[Thermostat] = set()
        self._dropped: set[SetpointId] = set()
        self._advisor: Advisor | None = None
        self._setpoints = Setpoints({})
        self._addresses: dict[str, list[Address]] = {}
        self._wishes: dict[str, Wish | None] = {}
        self._valid_until: dict[str, float] = {}
        self._to_follow: set[Address] = set()
        self._unreachable: set[Address] = set()
        self._turned: set[SetpointId] = set()
        self._alarms: set[tuple[str, str]] = set()
        for record in saved:
            hold = Hold.loaded(record, clock())
            self._add(Thermostat(hold, on_disk=record, is_left_over=not record.is_free))

    # The site around it.

    @property
    def is_active(self) -> bool:
        is_on = self.sender.settings.mode is not ControlMode.OFF
        return is_on or bool(self._busy or self._to_follow or self._dropped or self._alarms)

    def written(self, settings: ControlSettings, points: Sequence[Point]) -> list[Point]:
        """The rows whose setpoints a router must report."""
        listed = () if settings.mode is ControlMode.OFF else points
        return [*listed, *(each.hold.point for each in self._all())]

    def follow_site(
        self,
        settings: ControlSettings,
        setpoints: Setpoints,
        points: Sequence[Point] = (),
        advisor: Advisor | None = None,
    ) -> None:
        """Take up a points list. With no advisor, there is only restoring."""
        is_start = self._advisor is None
        self.sender.settings, self._setpoints, self._advisor = settings, setpoints, advisor
        self._wishes, self._alarms = {}, set()
        self._to_follow = {each.id[:2] for each in self._all()}
        by_zone: dict[str, dict[Address, None]] = defaultdict(dict)
        for point in points if self.is_active else ():
            if point.zone and point.topic and point.signal in (None, *SETPOINTS):
                by_zone[point.zone][point.link, point.topic] = None
        self._addresses = {zone: list(addresses) for zone, addresses in by_zone.items()}
        for thermostat in self._all() if is_start else ():
            self._correct_checkpoint(thermostat)
        self._wake()

    def end_all(self, reason: str) -> None:
        self.ending = reason
        self._to_follow |= self._thermostats.keys()

    def unrestored(self) -> list[Thermostat]:
        return [each for each in self._busy if not (each.is_free or each.is_dry)]

    def has_unlisted_overdue(self) -> bool:
        now = self._clock()
        return any(not each.is_listed and each.hold.is_overdue(now) for each in self._busy)

    def status(self, zone: str) -> list[ThermostatStatus]:
        if self._mode(zone) is ControlMode.OFF:
            return []
        served = (
            s for address in self._addresses.get(zone, ()) for s in self._setpoints.at(*address)
        )
        return [self._status(each) for each in served if each.channel.zone == zone]

    # What is heard.

    def hear(self, events: Sequence[Event]) -> list[Event]:
        """Take a message's events, and return them with what is certain of their setpoints."""
        self._turned.clear()
        for event in events:
            if isinstance(event, SetpointReport):
                if self._hear(event):
                    self._wake()
            elif isinstance(event, Liveness) and (self._unreachable or not event.alive):
                self._set_reachable({(event.link, name) for name in event.devices}, event.alive)
        return [
            self._as_known(event)
            if isinstance(event, Reading) and event.channel.signal in SETPOINTS
            else event
            for event in events
        ]

    def hear_notice(self, notice: Message) -> None:
        """Take what a link says of itself."""
        link, links_up = notice.link, self.sender.links_up
        if notice.payload == LinkNotice.UP.value:
            links_up.add(link)
        elif notice.payload == LinkNotice.DOWN.value:
            links_up.discard(link)
        elif notice.payload != LinkNotice.LOST.value or link not in links_up:
            return
        addresses = {address for address in self._thermostats if address[0] == link}
        self._set_reachable(addresses, notice.payload == LinkNotice.UP.value)
        self._wake()

    def _hear(self, report: SetpointReport) -> bool:
        """Return whether there may be something to do."""
        address, now = report.id[:2], self._clock()
        thermostat = self._thermostats[address].get(report.id)
        if thermostat is None or thermostat.is_dry:
            return False
        hold = thermostat.hold
        if not thermostat.is_proven and hold.is_idle:
            # It may show a setback that no record holds, which the zone's own rules can tell.
            self._drop(thermostat)
            self._to_follow.add(address)
            return True
        was_free, own_before, was_stale = thermostat.is_free, hold.own, hold.is_stale
        thermostat.is_proven, event = True, hold.hear(report, now)
        if event is WriteEvent.TURNED:
            self._turned.add(report.id)
            self._to_follow.add(address)
        if event and not was_free:
            self._record(thermostat, event, hold.shown)
            if event is WriteEvent.TURNED and thermostat.backs_off(own_before, now):
                thermostat.reason = CONTESTED
                self._record(thermostat, WriteEvent.BACKED_OFF, hold.shown)
        if hold.is_idle and was_free and hold.own == own_before:
            return False
        self._busy.add(thermostat)
        return bool(event) or was_stale or was_free > thermostat.is_free or hold.must_ask

    def _as_known(self, reading: Reading) -> Reading:
        setpoint = self._setpoints.behind(reading.channel)
        if setpoint is None or isnan(reading.value):
            return reading
        thermostat = self._thermostats[setpoint[:2]].get(setpoint)
        if thermostat and not thermostat.is_dry:
            known = KnownSetpoint(thermostat.hold.own, setpoint in self._turned)
            return msgspec.structs.replace(reading, value=thermostat.hold.shown, known=known)
        if reading.by_mode and self._mode(reading.channel.zone) is ControlMode.ON:
            # Another of its setpoints has come into force, and that one was never written.
            return msgspec.structs.replace(reading, known=KnownSetpoint(reading.value))
        return reading

    # What is done.

    def step(self) -> float:
        """Send what is due, and return how long the next step can wait."""
        now = self._clock()
        self._take_wishes(now)
        while self._to_follow:
            self._follow(self._to_follow.pop(), now)
        for thermostat in list(self._busy):
            self._keep_up(thermostat, now)
        wait_s = self.sender.send_due(self._busy, now)
        self._raise_alarms(now)
        return min(wait_s, LOOK_EVERY_S)

    def unsaved(self) -> dict[SetpointId, SavedHold | None]:
        """The records that differ from those on disk. None is one to delete."""
        now = self._clock()
        changes: dict[SetpointId, SavedHold | None] = dict.fromkeys(self._dropped)
        for each in self._busy:
            if record := each.unsaved(now):
                changes[each.id] = record
        return changes

    def is_urgent(self, changes: Mapping[SetpointId, SavedHold | None]) -> bool:
        return any(
            record and self._thermostats[setpoint[:2]][setpoint].is_urgent(record)
            for setpoint, record in changes.items()
        )

    def were_saved(self, changes: Mapping[SetpointId, SavedHold | None]) -> None:
        for setpoint, record in changes.items():
            thermostat = self._thermostats[setpoint[:2]].get(setpoint)
            self._dropped.discard(setpoint)
            if thermostat and not thermostat.is_dry:
                thermostat.on_disk = record
                self._busy.add(thermostat)
            elif record:
                self._dropped.add(setpoint)

    def _take_wishes(self, now: float) -> None:
        """A wish that no tick has renewed is as void as the advice that it came from."""
        wishes = self._advisor.wishes() if self._advisor else {}
        for zone, addresses in self._addresses.items():
            if (wish := wishes[zone]) is not self._wishes.get(zone, False):
                self._wishes[zone], self._valid_until[zone] = wish, now + VALID_S
                self._to_follow.update(addresses)
            elif now >= self._valid_until.get(zone, now + 1):
                del self._valid_until[zone]
                self._to_follow.update(addresses)

    def _follow(self, address: Address, now: float) -> None:
        listed = self._setpoints.at(*address)
        for setpoint in {each.id for each in listed if each.id} | self._thermostats[address].keys():
            served_by = [each for each in listed if each.id == setpoint]
            if thermostat := self._thermostat_for(setpoint, served_by, now):
                thermostat.is_listed = bool(listed)
                self._rewire(thermostat, served_by[0].point if served_by else thermostat.hold.point)
                thermostat.follow([self._request(each, thermostat) for each in served_by], now)
                if self.ending:
                    thermostat.reason = self.ending
                if not thermostat.hold.is_idle:
                    self._busy.add(thermostat)

    def _request(self, served: ServedSetpoint, thermostat: Thermostat) -> ZoneRequest:
        zone, signal = served.channel.zone, served.channel.signal
        wish, mode = self._wishes.get(zone), self._mode(zone)
        refusals = {
            self.ending: True,
            "control is off": mode
            is not (ControlMode.DRY_RUN if thermostat.is_dry else ControlMode.ON),
            "zonecast has restarted": wish is None,
            "the advice has expired": zone not in self._valid_until,
            "it is not being heard": isnan(self._own(served)),
        }
        why_none = next((text for text, holds in refusals.items() if text and holds), "")
        return ZoneRequest(signal, None if why_none else wish, why_none)

    def _thermostat_for(
        self, setpoint: SetpointId, served_by: Sequence[ServedSetpoint], now: float
    ) -> Thermostat | None:
        """Begin, go on or cease to follow it, in earnest or in a dry run."""
        modes = {self._mode(each.channel.zone) for each in served_by} - {ControlMode.OFF}
        is_dry = ControlMode.ON not in modes
        if thermostat := self._thermostats[setpoint[:2]].get(setpoint):
            if thermostat.is_dry:
                is_over = not (modes and is_dry) or self._own(served_by[0]) != thermostat.hold.own
            else:
                is_over = is_dry and thermostat.hold.is_idle
            if not is_over:
                return thermostat
            self._drop(thermostat)
        return self._begin(served_by[0], is_dry, now) if modes and not self.ending else None

    def _rewire(self, thermostat: Thermostat, point: Point) -> None:
        """If it can no longer be written, it is still restored in the way that last worked."""
        hold = thermostat.hold
        try:
            if writable := self._setpoints.writable(thermostat.id, point):
                hold.point, hold.writable = point, writable
            thermostat.obstacle = SWITCHED_OFF if hold.writable.wiring.switches_on else ""
        except UnwritableError as error:
            thermostat.obstacle = str(error)

    def _begin(self, served: ServedSetpoint, is_dry: bool, now: float) -> Thermostat | None:
        assert self._advisor, "a wish comes from an advisor"
        assert served.id
        dial = self._advisor.dial(served.channel)
        try:
            writable = self._setpoints.writable(served.id, served.point)
        except UnwritableError:
            return None
        if writable is None or isnan(dial.own):
            return None
        hold = Hold(served.point, writable, dial.own, dial.own if is_dry else dial.shown)
        hold.is_stale = not (is_dry or dial.is_witnessed)
        if hold.shown != hold.own:
            hold.take_over(now)
        return self._add(Thermostat(hold, is_dry, is_proven=dial.is_witnessed))

    def _own(self, served: ServedSetpoint) -> float:
        assert self._advisor, "only a site with an advisor lists any setpoints"
        return self._advisor.dial(served.channel).own

    def _keep_up(self, thermostat: Thermostat, now: float) -> None:
        hold = thermostat.hold
        hold.expire(now)
        if hold.has_refused(now):
            thermostat.rest(now)
            self._record(thermostat, WriteEvent.UNCONFIRMED, hold.asked)
        if not thermostat.is_listed and hold.overdue_for(now) > ABANDON_AFTER_S:
            self._record(thermostat, WriteEvent.ABANDONED, hold.own)
            self._drop(thermostat)
        elif hold.is_idle and not (thermostat.is_backed_off(now) or thermostat.unsaved(now)):
            self._busy.discard(thermostat)
            self._to_follow.add(thermostat.id[:2])

    def _raise_alarms(self, now: float) -> None:
        alarms = set()
        for thermostat in self._busy:
            zone = thermostat.hold.point.zone
            if thermostat.is_listed and thermostat.hold.is_overdue(now):
                alarms.add((zone, NOT_RESTORED))
                if (zone, NOT_RESTORED) not in self._alarms:
                    self._record(thermostat, WriteEvent.UNCONFIRMED, thermostat.hold.own)
            if thermostat.is_backed_off(now):
                alarms.add((zone, CONTROL_CONFLICT))
        changed, self._alarms = {zone for zone, _ in alarms ^ self._alarms}, alarms
        for zone in changed & self._addresses.keys():
            assert self._advisor, "only a site with an advisor lists any zones"
            raised = {key for each, key in alarms if each == zone}
            self._advisor.set_control_alarms(zone, raised, self._wall_clock())

    def _correct_checkpoint(self, thermostat: Thermostat) -> None:
        """A record is the newer: it is saved sooner, and `release` saves nothing else."""
        for served in self._setpoints.at(*thermostat.id[:2]):
            if self._advisor and served.id == thermostat.id:
                self._advisor.set_dial(served.channel, thermostat.hold.own, thermostat.hold.shown)

    def _mode(self, zone: str) -> ControlMode:
        return self._advisor.declarations.rules(zone).control if self._advisor else ControlMode.OFF

    def _status(self, served: ServedSetpoint) -> ThermostatStatus:
        now, channel = self._clock(), served.channel
        thermostat = served.id and self._thermostats[served.id[:2]].get(served.id)
        note = self._setpoints.obstacle(served)
        if not thermostat:
            state, own, value = "not controlled", None, None
            note = note or "its own setpoint is not known"
        else:
            hold = thermostat.hold
            state, own, value = hold.state.value, shown(hold.own), shown(hold.shown)
            if thermostat.is_dry:
                state = "dry run" if thermostat.is_free else "would be set back"
            notes = {
                thermostat.restraint(now): True,
                SPENT: self.sender.is_spent(thermostat, now),
                SLEEPS_TOO_LONG: hold.writable.wiring.wake_up_s > LONGEST_WAKE_UP_S,
            }
            note = note or next((text for text, holds in notes.items() if text and holds), "")
        return ThermostatStatus(channel.device, channel.signal.key, state, own, value, note)

    def _record(self, thermostat: Thermostat, event: WriteEvent, value: float) -> None:
        hold = thermostat.hold
        point, writable = hold.point, hold.writable
        self._log(
            AuditEntry(
                round(self._wall_clock() * 1000),
                point.zone,
                point.link,
                point.topic,
                (point.signal or Signal.HEAT_SETPOINT).key,
                event,
                round(value, 2),
                round(hold.own, 2),
                writable.as_text(value),
                "" if event in (WriteEvent.CONFIRMED, WriteEvent.TURNED) else thermostat.reason,
            )
        )

    def _set_reachable(self, addresses: set[Address], is_reachable: bool) -> None:
        if is_reachable:
            addresses &= self._unreachable
            self._unreachable -= addresses
        for address in addresses & self._thermostats.keys():
            for thermostat in self._thermostats[address].values():
                if is_reachable:
                    thermostat.hold.regain_touch()
                elif not thermostat.is_dry:
                    thermostat.hold.lose_touch()
                    self._unreachable.add(address)

    def _all(self) -> list[Thermostat]:
        return [each for at_address in self._thermostats.values() for each in at_address.values()]

    def _add(self, thermostat: Thermostat) -> Thermostat:
        self._thermostats[thermostat.id[:2]][thermostat.id] = thermostat
        self._busy.add(thermostat)
        return thermostat

    def _drop(self, thermostat: Thermostat) -> None:
        del self._thermostats[thermostat.id[:2]][thermostat.id]
        self._busy.discard(thermostat)
        if thermostat.on_disk:
            self._dropped.add(thermostat.id)
