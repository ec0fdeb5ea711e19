"""One thermostat: what it holds, what its occupant chose, and what it has been sent."""

from collections import deque
from dataclasses import dataclass, field

ROUND_TRIPS_TO_LEARN = 2
"""A command that crossed a turn of the dial on its way still answers to the choice before."""


@dataclass
class Command:
    value: float
    time: float
    is_setback: bool
    is_astray: bool = False
    is_answered: bool = False
    """It was carried out in due course, and nothing kept the daemon from hearing so."""


@dataclass(eq=False)
class Thermostat:
    """All temperatures are in its own `unit`."""

    chosen: float
    unit: str = "C"
    step: float = 0.5
    lowest: float = 5
    highest: float = 30
    cools: bool = False
    wake_up_s: int = 0
    ignores_writes: bool = False
    commands: list[Command] = field(default_factory=list)
    mishaps: deque = field(default_factory=deque)
    """Each is called with one coming command, in place of its delivery."""

    def __post_init__(self):
        self.held = self.chosen
        self.is_asleep, self.woke_at = bool(self.wake_up_s), 0
        self.bridge = self.room = self.node = None
        self._earlier_choices = []

    @classmethod
    def fahrenheit(cls, chosen, **more):
        return cls(chosen, **{"unit": "F", "step": 1, "lowest": 40, "highest": 90} | more)

    @property
    def name(self):
        return f"{self.room.name}-{self.node}"

    @property
    def signal(self):
        return "cool_setpoint" if self.cools else "heat_setpoint"

    @property
    def is_set_back(self):
        return self.saves(self.held, self.chosen)

    @property
    def temperature(self):
        return 70 if self.unit == "F" else 21

    def saves(self, value, against):
        return value > against if self.cools else value < against

    def turn(self, value, round_trips):
        self._earlier_choices.append((self.chosen, round_trips))
        self.held = self.chosen = value

    def obey(self, value):
        if not self.ignores_writes and self.lowest <= value <= self.highest:
            self.held = round(value / self.step) * self.step

    def objections(self, value, round_trips):
        """What is wrong with being sent this value."""
        choices = [self.chosen] + [
            choice
            for choice, until in self._earlier_choices
            if round_trips <= until + ROUND_TRIPS_TO_LEARN
        ]
        faults = {
            "out of range": not self.lowest <= value <= self.highest,
            "off the step": value % self.step != 0,
            "more than chosen": all(self.saves(choice, value) for choice in choices),
        }
        return [fault for fault, holds in faults.items() if holds]
