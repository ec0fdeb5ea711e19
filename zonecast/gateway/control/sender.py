"""Decides which of the writes that are due go out now, and in what order."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable
from enum import IntEnum
from math import inf
from typing import NamedTuple

from zonecast.config.control import ControlSettings
from zonecast.devices.writing import Command
from zonecast.gateway.control.audit import WriteEvent
from zonecast.gateway.control.hold import Hold
from zonecast.gateway.control.states import HoldState
from zonecast.gateway.control.thermostat import Thermostat
from zonecast.gateway.control.thrift import RESTORE_COST, NetworkPace, WriteBudget

SPENT = "its writes for the day are spent"


class _Urgency(IntEnum):
    ARRIVAL = 0
    RESTORE = 1
    RECOVERY = 2
    SETBACK = 3


class _Line(NamedTuple):
    urgency: _Urgency
    network: tuple[str, str, bool]


class CommandSender:
    """Owns the budgets, the networks' pace, who is waiting for them, and which links are up."""

    def __init__(
        self,
        send: Callable[[Command], object],
        record: Callable[[Thermostat, WriteEvent, float], None],
    ) -> None:
        self.settings = ControlSettings()
        self.links_up: set[str] = set()
        self.cannot_save = False
        self.budget = WriteBudget()
        self._pace = NetworkPace()
        self._send, self._record = send, record
        self._lines: dict[_Line, OrderedDict[Thermostat, None]] = defaultdict(OrderedDict)
        self._line_of: dict[Thermostat, _Line] = {}

    def line_up(self, thermostat: Thermostat, now: float) -> None:
        """Have it wait its turn, if anything can be sent to it. It keeps a place that it has."""
        link, line = thermostat.id.link, None
        if link in self.links_up:
            self._limit_setback(thermostat, now)
            if (urgency := self._urgency(thermostat, now)) is not None:
                network = link, thermostat.hold.writable.wiring.network, thermostat.is_dry
                line = _Line(urgency, network)
        if line != self._line_of.get(thermostat):
            self.dismiss(thermostat)
            if line:
                self._line_of[thermostat], self._lines[line][thermostat] = line, None

    def dismiss(self, thermostat: Thermostat) -> None:
        if line := self._line_of.pop(thermostat, None):
            del self._lines[line][thermostat]
            if not self._lines[line]:
                del self._lines[line]

    @property
    def has_line(self) -> bool:
        return bool(self._lines)

    def is_in_line(self, thermostat: Thermostat) -> bool:
        return thermostat in self._line_of

    def next_in_line(self, now: float) -> Thermostat | None:
        """The most urgent of those whose network has room."""
        moving = [line for line in self._lines if self._wait_in(line, now) <= 0]
        return next(iter(self._lines[min(moving)])) if moving else None

    def wait_s(self, now: float) -> float:
        """Until one that has to wait for its network may go."""
        return min([self._wait_in(line, now) for line in self._lines], default=inf)

    def serve(self, thermostat: Thermostat, now: float) -> None:
        """Send what it has lined up for."""
        (urgency, network), must_ask = self._line_of[thermostat], thermostat.hold.must_ask
        self.dismiss(thermostat)
        cost = RESTORE_COST if must_ask or urgency <= _Urgency.RESTORE else 1
        self._pace.take(network, cost, self.settings.writes_per_second, now)
        (self._ask if must_ask else self._write)(thermostat, now)

    def is_spent(self, thermostat: Thermostat, now: float) -> bool:
        """Whether there is no room for a setback and its restore."""
        return self.budget.spent(thermostat.device, now) + 2 > self.settings.writes_per_day

    def _wait_in(self, line: _Line, now: float) -> float:
        if line.urgency is _Urgency.ARRIVAL:
            return 0
        return self._pace.wait_s(line.network, self.settings.writes_per_second, now)

    def _limit_setback(self, thermostat: Thermostat, now: float) -> None:
        """One that cannot be sent stays as it is, unless it is too deep for that: then it ends."""
        hold = thermostat.hold
        if hold.wanted is None or hold.next_write(now) != hold.wanted:
            return
        if self.is_spent(thermostat, now):
            may_stay = hold.state is HoldState.HELD and not _is_recovery(hold)
            thermostat.reason = SPENT
            hold.want(hold.asked if may_stay else None, now)
        elif self.cannot_save and _is_recovery(hold) and not thermostat.is_on_disk(hold.wanted):
            thermostat.reason = "the disk takes no more"
            hold.want(None, now)

    def _urgency(self, thermostat: Thermostat, now: float) -> _Urgency | None:
        hold = thermostat.hold
        if hold.must_ask and not hold.is_stale:  # while a sleeping valve is still awake
            return _Urgency.ARRIVAL
        ending = _Urgency.ARRIVAL if thermostat.is_occupied else _Urgency.RESTORE
        if hold.must_ask:
            return ending if hold.wanted is None else _Urgency.SETBACK
        value = hold.next_write(now)
        if value is None or hold.awaits_answer(now) or not thermostat.may_write:
            return None
        if value == hold.own:
            return ending
        if not thermostat.is_on_disk(value):
            return None
        return _Urgency.RECOVERY if _is_recovery(hold) else _Urgency.SETBACK

    def _ask(self, thermostat: Thermostat, now: float) -> None:
        thermostat.hold.was_asked(now)
        if command := thermostat.hold.writable.ask():
            self._send(command)

    def _write(self, thermostat: Thermostat, now: float) -> None:
        hold = thermostat.hold
        value = hold.next_write(now)
        assert value is not None, "it is due"
        self.budget.spend(thermostat.device, now)
        hold.was_sent(value, now)
        if thermostat.is_dry:
            thermostat.pretend_taken(now)
        else:
            self._send(hold.writable.write(value))
        self._record(
            thermostat, WriteEvent.WOULD_SEND if thermostat.is_dry else WriteEvent.SENT, value
        )


def _is_recovery(hold: Hold) -> bool:
    is_shallower = hold.depth(hold.wanted or hold.own) < hold.depth(hold.asked)
    return is_shallower and hold.state is not HoldState.FREE
