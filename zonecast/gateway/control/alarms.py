"""The alarms that thermostats raise in their zones."""

from collections import Counter
from collections.abc import Iterator

from zonecast.gateway.control.thermostat import Thermostat
from zonecast.inference.publication import CONTROL_CONFLICT, NOT_RESTORED

_ALARMS = (NOT_RESTORED, CONTROL_CONFLICT)


class ControlAlarms:
    """Owns which thermostat raises what, and what each zone was last told."""

    def __init__(self) -> None:
        self._raised_by: dict[Thermostat, list[tuple[str, str]]] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        """By zone and alarm."""
        self._told: dict[str, set[str]] = {}
        self._untold: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._told)

    def judge(self, thermostat: Thermostat, now: float) -> None:
        self.clear(thermostat)
        holds = thermostat.is_overdue, thermostat.is_backed_off(now)
        if any(holds):
            alarms = [alarm for alarm, is_so in zip(_ALARMS, holds, strict=True) if is_so]
            self._raised_by[thermostat] = [(z, alarm) for z in thermostat.zones for alarm in alarms]
            self._counts.update(self._raised_by[thermostat])
            self._untold.update(thermostat.zones)

    def clear(self, thermostat: Thermostat) -> None:
        for zone, alarm in self._raised_by.pop(thermostat, ()):
            self._counts[zone, alarm] -= 1
            self._untold.add(zone)

    def take_changes(self) -> Iterator[tuple[str, set[str]]]:
        """Each zone whose alarms have changed, with those that it has now."""
        while self._untold:
            zone = self._untold.pop()
            raised = {alarm for alarm in _ALARMS if self._counts[zone, alarm]}
            before = self._told.pop(zone, set())
            if raised:
                self._told[zone] = raised
            if raised != before:
                yield zone, raised
