"""The thermostats that zonecast follows or still has to restore, and what the disk has of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from zonecast.gateway.control.record import SavedHold
from zonecast.gateway.control.thermostat import Thermostat
from zonecast.readings import SetpointId

Address = tuple[str, str]
"""A link, and a device or topic on it."""
Changes = Mapping[SetpointId, SavedHold | None]
"""Records to save. None is one to delete."""


class ThermostatLedger:
    """Owns the thermostats. Only those that are `busy` can need anything as time passes."""

    def __init__(self) -> None:
        self.busy: set[Thermostat] = set()
        self.to_delete: set[SetpointId] = set()
        self._by_address: dict[Address, dict[SetpointId, Thermostat]] = defaultdict(dict)

    def __iter__(self) -> Iterator[Thermostat]:
        return (each for at_address in self._by_address.values() for each in at_address.values())

    def get(self, setpoint: SetpointId | None) -> Thermostat | None:
        return self.at(setpoint[:2]).get(setpoint) if setpoint else None

    def get_real(self, setpoint: SetpointId | None) -> Thermostat | None:
        """None too in a dry run."""
        thermostat = self.get(setpoint)
        return None if thermostat is None or thermostat.is_dry else thermostat

    def at(self, address: Address) -> Mapping[SetpointId, Thermostat]:
        return self._by_address.get(address, {})

    def add(self, thermostat: Thermostat) -> Thermostat:
        self._by_address[thermostat.address][thermostat.id] = thermostat
        self.busy.add(thermostat)
        return thermostat

    def drop(self, thermostat: Thermostat) -> None:
        del self._by_address[thermostat.address][thermostat.id]
        self.busy.discard(thermostat)
        if thermostat.on_disk:
            self.to_delete.add(thermostat.id)
            thermostat.on_disk = None

    def unsaved(self, now: float) -> Changes:
        changed = {each.id: record for each in self.busy if (record := each.unsaved(now))}
        return dict.fromkeys(self.to_delete) | changed

    def is_urgent(self, changes: Changes) -> bool:
        return any(
            record and (thermostat := self.get(setpoint)) and thermostat.is_urgent(record)
            for setpoint, record in changes.items()
        )

    def were_saved(self, changes: Changes) -> None:
        for setpoint, record in changes.items():
            self.to_delete.discard(setpoint)
            if thermostat := self.get_real(setpoint):
                thermostat.on_disk = record
                self.busy.add(thermostat)
            elif record:  # it was dropped meanwhile
                self.to_delete.add(setpoint)
