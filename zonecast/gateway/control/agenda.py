"""When each thermostat is next looked at, so that a step costs only what changed or fell due."""

from heapq import heappop, heappush
from itertools import count
from math import inf

from zonecast.gateway.control.thermostat import Thermostat


class Agenda:
    """Owns the thermostats that the next step looks at, and a time for each of the others."""

    def __init__(self) -> None:
        self._next: dict[Thermostat, None] = {}
        self._times: dict[Thermostat, float] = {}
        self._heap: list[tuple[float, int, Thermostat]] = []
        """A time that has been replaced stays here until it comes."""
        self._order = count()

    def look_next(self, thermostat: Thermostat) -> None:
        self._next[thermostat] = None

    def look_at(self, thermostat: Thermostat, time: float) -> None:
        """This replaces any time that it had."""
        if time == inf:
            self._times.pop(thermostat, None)
        elif time != self._times.get(thermostat):
            self._times[thermostat] = time
            heappush(self._heap, (time, next(self._order), thermostat))

    def take_due(self, now: float) -> list[Thermostat]:
        due, self._next = self._next, {}
        while self._heap and self._heap[0][0] <= now:
            time, _, thermostat = heappop(self._heap)
            if time == self._times.get(thermostat):
                del self._times[thermostat]
                due[thermostat] = None
        return list(due)
