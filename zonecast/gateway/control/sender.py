"""Decides which of the writes that are due go out now, and in what order."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from math import inf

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


class CommandSender:
    """Owns the budgets, the networks' pace, and which links are up."""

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

    def send_due(self, thermostats: Iterable[Thermostat], now: float) -> float:
        """Return how long until one that had to wait for its network may go."""
        due = []
        for thermostat in (each for each in thermostats if each.id.link in self.links_up):
            self._limit_setback(thermostat, now)
            if (urgency := self._urgency(thermostat, now)) is not None:
                due.append((urgency, thermostat))
        rate, soonest_s = self.settings.writes_per_second, inf
        for urgency, thermostat in sorted(due, key=lambda pair: pair[0]):
            network = thermostat.id.link, thermostat.hold.writable.wiring.network, thermostat.is_dry
            if urgency and (wait_s := self._pace.wait_s(network, rate, now)) > 0:
                soonest_s = min(soonest_s, wait_s)
            elif thermostat.hold.must_ask:
                self._pace.take(network, RESTORE_COST, rate, now)
                self._ask(thermostat, now)
            else:
                self._pace.take(
                    network, RESTORE_COST if urgency <= _Urgency.RESTORE else 1, rate, now
                )
                self._write(thermostat, now)
        return soonest_s

    def is_spent(self, thermostat: Thermostat, now: float) -> bool:
        """Whether there is no room for a setback and its restore."""
        return self.budget.spent(thermostat.device, now) + 2 > self.settings.writes_per_day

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
