"""The thermostats that zonecast follows or still has to restore, and what the disk has of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import inf

from zonecast.gateway.control.agenda import Agenda
from zonecast.gateway.control.record import SavedHold
from zonecast.gateway.control.thermostat import Thermostat
from zonecast.readings import SetpointId

Address = tuple[str, str]
"""A link, and a device or topic on it."""
Changes = Mapping[SetpointId, SavedHold | None]
"""Records to save. None is one to delete."""


class ThermostatLedger:
    """Owns the thermostats. Only those that are `busy` can need anything as time passes.

    Whoever changes a thermostat between steps must `stir` it.
    """

    def __init__(self) -> None:
        self.busy: set[Thermostat] = set()
        self.to_delete: set[SetpointId] = set()
        self.agenda = Agenda()
        self._unchecked: set[Thermostat] = set()
        """Their records may have changed since they were last compared with the disk's."""
        self._unsaved: dict[SetpointId, SavedHold] = {}
        self._urgent: set[SetpointId] = set()
        self._by_id: dict[SetpointId, Thermostat] = {}
        self._by_address: dict[Address, dict[SetpointId, Thermostat]] = defaultdict(dict)

    def __iter__(self) -> Iterator[Thermostat]:
        return iter(self._by_id.values())

    def get(self, setpoint: SetpointId | None) -> Thermostat | None:
        return self._by_id.get(setpoint) if setpoint else None

    def get_real(self, setpoint: SetpointId | None) -> Thermostat | None:
        """None too in a dry run."""
        thermostat = self.get(setpoint)
        return None if thermostat is None or thermostat.is_dry else thermostat

    def at(self, address: Address) -> Mapping[SetpointId, Thermostat]:
        return self._by_address.get(address, {})

    def add(self, thermostat: Thermostat) -> Thermostat:
        self._by_id[thermostat.id] = thermostat
        self._by_address[thermostat.address][thermostat.id] = thermostat
        self.stir(thermostat)
        return thermostat

    def drop(self, thermostat: Thermostat) -> None:
        del self._by_id[thermostat.id], self._by_address[thermostat.address][thermostat.id]
        self.let_rest(thermostat)
        self.agenda.look_next(thermostat)  # to end its alarms, and take it out of its line
        if thermostat.on_disk:
            self.to_delete.add(thermostat.id)
            thermostat.on_disk = None

    def stir(self, thermostat: Thermostat) -> None:
        """Have the next step look at it."""
        self.busy.add(thermostat)
        self.agenda.look_next(thermostat)
        self.check_record(thermostat)

    def let_rest(self, thermostat: Thermostat) -> None:
        self.busy.discard(thermostat)
        self.agenda.look_at(thermostat, inf)
        self._unchecked.discard(thermostat)
        self._note_record(thermostat, None)

    def check_record(self, thermostat: Thermostat) -> None:
        self._unchecked.add(thermostat)

    def unsaved(self, now: float) -> Changes:
        while self._unchecked:
            thermostat = self._unchecked.pop()
            self._note_record(thermostat, thermostat.unsaved(now))
        return dict.fromkeys(self.to_delete) | self._unsaved

    def has_urgent_changes(self) -> bool:
        """Among those that `unsaved` last gave."""
        return bool(self._urgent)

    def were_saved(self, changes: Changes) -> None:
        for setpoint, record in changes.items():
            self.to_delete.discard(setpoint)
            if thermostat := self.get_real(setpoint):
                thermostat.on_disk = record
                self.stir(thermostat)
            elif record:  # it was dropped meanwhile
                self.to_delete.add(setpoint)

    def _note_record(self, thermostat: Thermostat, unsaved: SavedHold | None) -> None:
        setpoint = thermostat.id
        self._urgent.discard(setpoint)
        if unsaved is None:
            self._unsaved.pop(setpoint, None)
            return
        self._unsaved[setpoint] = unsaved
        if thermostat.is_urgent(unsaved):
            self._urgent.add(setpoint)
