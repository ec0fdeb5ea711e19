"""Which thermostats each zone has now, and what its advice asks of them."""

from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from math import inf, isnan

from zonecast.config.control import ControlMode
from zonecast.config.points import Point
from zonecast.devices.setpoints import ServedSetpoint, Setpoints
from zonecast.devices.writing import UnwritableError, Writable
from zonecast.gateway.control.hold import Hold
from zonecast.gateway.control.ledger import Address, ThermostatLedger
from zonecast.gateway.control.thermostat import Thermostat, ZoneRequest
from zonecast.inference.live.advisor import Advisor
from zonecast.inference.live.wish import Wish
from zonecast.inference.presence.evidence import is_turn
from zonecast.readings import SetpointId
from zonecast.timebase import VALID_S


class ZoneFollower:
    """Owns the zones' last wishes, under one points list. With no advisor, it only restores."""

    def __init__(
        self,
        ledger: ThermostatLedger,
        setpoints: Setpoints,
        points: Sequence[Point] = (),
        advisor: Advisor | None = None,
    ) -> None:
        self.setpoints, self.advisor = setpoints, advisor
        self.to_follow = {each.address for each in ledger}
        self._ledger = ledger
        self._unlisted = [each for each in ledger if not setpoints.is_listed(each.id)]
        self._addresses: dict[str, dict[Address, None]] = defaultdict(dict)
        for point in points:
            if point.zone and point.topic and point.may_be_setpoint:
                self._addresses[point.zone][point.link, point.topic] = None
        self._wishes: dict[str, Wish | None] = {}
        self._new_wishes = dict.fromkeys(self._addresses)
        self._valid_until: OrderedDict[str, float] = OrderedDict()
        """The soonest first."""

    def mode(self, zone: str) -> ControlMode:
        return self.advisor.declarations.rules(zone).control if self.advisor else ControlMode.OFF

    def served_in(self, zone: str) -> list[ServedSetpoint]:
        listed = (each for at in self._addresses.get(zone, ()) for each in self.setpoints.at(*at))
        return [each for each in listed if each.channel.zone == zone]

    def note_wish(self, zone: str) -> bool:
        """Return whether it has any thermostats."""
        if is_listed := zone in self._addresses:
            self._new_wishes[zone] = None
        return is_listed

    def follow(self, ending: str, now: float) -> None:
        """Bring the thermostats up to date. With a reason for `ending`, none wants a setback."""
        self._take_wishes(now)
        while self.to_follow:
            self._follow_at(self.to_follow.pop(), ending, now)

    def rewire(self, thermostat: Thermostat, point: Point | None = None) -> None:
        """If it can no longer be set back, it is still restored in the way that last worked."""
        hold = thermostat.hold
        thermostat.is_absent = self.setpoints.is_absent(thermostat.id)
        try:
            if writable := self.setpoints.writable(thermostat.id, point or hold.point):
                hold.point, hold.writable = point or hold.point, writable
            thermostat.obstacle = hold.writable.wiring.forbidden
        except UnwritableError as error:
            thermostat.obstacle = str(error)

    def correct_checkpoint(self, thermostat: Thermostat) -> None:
        """A record is the newer: it is saved sooner, and `release` saves nothing else."""
        for served in self._served_by(thermostat.id):
            if self.advisor:
                self.advisor.set_dial(served.channel, thermostat.hold.own, thermostat.hold.shown)

    def find_moved(self, setpoint: SetpointId, shown: float | None = None) -> Thermostat | None:
        """Take over the setback of a thermostat that was listed under another topic.

        It is known by its commands, or else by what it shows.
        """
        self._unlisted = [
            each
            for each in self._unlisted
            if self._ledger.get_real(each.id) is each
            and not (each.is_free or self.setpoints.is_listed(each.id))
        ]
        served = next(iter(self._served_by(setpoint)), None) if self._unlisted else None
        if served is None or (writable := self._writable(served)) is None:
            return None
        for old in self._unlisted:
            hold = old.hold
            is_alike = (hold.point.zone, hold.point.signal) == (
                served.point.zone,
                served.point.signal,
            )
            shows_it = (
                shown is not None and hold.shown != hold.own and not is_turn(hold.shown, shown)
            )
            if hold.writable.write(hold.own) == writable.write(hold.own) or (is_alike and shows_it):
                self._ledger.drop(old)
                hold.point, hold.writable, old.is_listed = served.point, writable, True
                hold.regain_touch()
                self.to_follow.add(old.address)
                self.correct_checkpoint(old)
                return self._ledger.add(old)
        return None

    def _take_wishes(self, now: float) -> None:
        """A wish that no tick has renewed is as void as the advice that it came from."""
        zones, self._new_wishes, valid_until = self._new_wishes, {}, self._valid_until
        for zone in zones:
            self._wishes[zone] = self.advisor.wish(zone) if self.advisor else None
            valid_until[zone] = now + VALID_S
            valid_until.move_to_end(zone)
            self.to_follow.update(self._addresses[zone])
        while now >= next(iter(valid_until.values()), inf):
            zone, _ = valid_until.popitem(last=False)
            self.to_follow.update(self._addresses[zone])

    def _follow_at(self, address: Address, ending: str, now: float) -> None:
        listed = self.setpoints.at(*address)
        for setpoint in {each.id for each in listed if each.id} | self._ledger.at(address).keys():
            served_by = [each for each in listed if each.id == setpoint]
            if (thermostat := self._thermostat_for(setpoint, served_by, now)) is None:
                continue
            thermostat.is_listed = self.setpoints.is_listed(setpoint)
            zones = (each.channel.zone for each in served_by or listed if thermostat.is_listed)
            thermostat.zones = tuple(dict.fromkeys(zones))
            self.rewire(thermostat, served_by[0].point if served_by else None)
            thermostat.follow([self._request(each, thermostat) for each in served_by], ending, now)
            if thermostat in self._ledger.busy or not thermostat.hold.is_settled:
                self._ledger.stir(thermostat)

    def _request(self, served: ServedSetpoint, thermostat: Thermostat) -> ZoneRequest:
        zone, why_none = served.channel.zone, ""
        wish = self._wishes.get(zone)
        if self.mode(zone) is not (ControlMode.DRY_RUN if thermostat.is_dry else ControlMode.ON):
            why_none = "control is off"
        elif wish is None:
            why_none = "zonecast has restarted"
        elif zone not in self._valid_until:
            why_none = "the advice has expired"
        elif isnan(self._own(served)):
            why_none = "it is not being heard"
        return ZoneRequest(zone, served.channel.signal, None if why_none else wish, why_none)

    def _thermostat_for(
        self, setpoint: SetpointId, served_by: Sequence[ServedSetpoint], now: float
    ) -> Thermostat | None:
        """Begin, go on or cease to follow it, in earnest or in a dry run."""
        modes = {self.mode(each.channel.zone) for each in served_by} - {ControlMode.OFF}
        is_dry = ControlMode.ON not in modes
        if thermostat := self._ledger.get(setpoint) or self.find_moved(setpoint):
            if thermostat.is_dry:
                is_over = not (modes and is_dry) or self._own(served_by[0]) != thermostat.hold.own
            else:
                is_over = is_dry and thermostat.hold.is_idle
            if not is_over:
                return thermostat
            self._ledger.drop(thermostat)
        return self._begin(served_by[0], is_dry, now) if modes else None

    def _begin(self, served: ServedSetpoint, is_dry: bool, now: float) -> Thermostat | None:
        assert self.advisor, "only a site with an advisor lists any setpoints"
        dial, writable = self.advisor.dial(served.channel), self._writable(served)
        if writable is None or isnan(dial.own) or dial.is_guess:
            return None
        hold = Hold(served.point, writable, dial.own, dial.own if is_dry else dial.shown)
        hold.is_stale = not (is_dry or dial.is_witnessed)
        if hold.shown != hold.own:
            hold.take_over(now)
        return self._ledger.add(Thermostat(hold, is_dry, is_proven=dial.is_witnessed))

    def _served_by(self, setpoint: SetpointId) -> list[ServedSetpoint]:
        return [each for each in self.setpoints.at(*setpoint[:2]) if each.id == setpoint]

    def _writable(self, served: ServedSetpoint) -> Writable | None:
        try:
            return self.setpoints.writable(served.id, served.point) if served.id else None
        except UnwritableError:
            return None

    def _own(self, served: ServedSetpoint) -> float:
        assert self.advisor, "only a site with an advisor lists any setpoints"
        return self.advisor.dial(served.channel).own
