"""A setpoint that can be written: the bytes that do it, and what it reports back."""

from math import ceil, floor, inf
from typing import NamedTuple

import msgspec

from zonecast.config.points import VALUE_PLACE, Point
from zonecast.config.units import UNITS
from zonecast.readings import SetpointId

NO_COMMAND_TOPIC = "its row has no command_topic"

_USUAL_STEPS = {"C": 0.5, "K": 0.5, "F": 1.0, "C/10": 5.0, "C/100": 50.0, "F/10": 10.0}
_OFF_GRID = 0.05
"""The share of a step that converting and rounding a setpoint may have added."""


class UnwritableError(Exception):
    """Why a setpoint cannot be written now, in words for the operator."""


class Command(NamedTuple):
    """What to send on a link. It is never retained."""

    link: str
    topic: str
    payload: bytes


class Wiring(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a dialect reaches one setpoint. It is stored, so a new field needs a default."""

    topic: str
    template: str = VALUE_PLACE
    query: tuple[str, str] | None = None
    """The topic and payload that make the device say what it holds."""
    network: str = ""
    """Names the radio network, where one link has several."""
    echoes: bool = False
    """The bridge reports a written value at once, whether or not the device took it."""
    checks_range: bool = False
    """The bridge refuses a value that the device would otherwise replace by its limit."""
    forbidden: str = ""
    """Why any write, even a restore, would do harm now."""
    wake_up_s: float = 0


class Writable(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that it takes to write one setpoint. It is stored. Limits are in `unit`."""

    id: SetpointId
    wiring: Wiring
    unit: str = "C"
    lowest: float | None = None
    highest: float | None = None
    step: float | None = None
    identity: str = ""
    """Of the hardware at that address, where its controller tells."""

    def as_stated(self, point: Point) -> "Writable":
        """What the points list says beats what the device does."""
        stated = {
            "lowest": point.command_lowest,
            "highest": point.command_highest,
            "step": point.command_step,
        }
        changes: dict[str, object] = {key: n for key, n in stated.items() if n is not None}
        if point.wake_up_s is not None:
            changes["wiring"] = msgspec.structs.replace(self.wiring, wake_up_s=point.wake_up_s)
        return msgspec.structs.replace(self, **changes)

    @property
    def may_clamp(self) -> bool:
        """Whether a write may pass a limit of the device that nobody has told us of."""
        return None in (self.lowest, self.highest) and not self.wiring.checks_range

    def number(self, degrees_c: float) -> float:
        """In the device's own scale."""
        return round(UNITS[self.unit].convert_back(degrees_c), 3)

    def as_text(self, degrees_c: float) -> str:
        return f"{self.number(degrees_c):g} {'' if self.unit == 'K' else '°'}{self.unit}"

    def fitted(self, setback_c: float, own_c: float) -> float:
        """The nearest value that the device can hold, from the setback towards the own setpoint."""
        wanted, own = self.number(setback_c), self.number(own_c)
        if wanted == own:  # no setback, though the own setpoint may lie just beside a step
            return own_c
        step = self.step or _USUAL_STEPS[self.unit]
        if wanted < own:
            wanted = max(wanted, -inf if self.lowest is None else self.lowest)
            fitted = min(ceil(wanted / step - _OFF_GRID) * step, own)
        else:
            wanted = min(wanted, inf if self.highest is None else self.highest)
            fitted = max(floor(wanted / step + _OFF_GRID) * step, own)
        return own_c if fitted == own else UNITS[self.unit].convert(round(fitted, 3))

    def write(self, degrees_c: float) -> Command:
        payload = self.wiring.template.replace(VALUE_PLACE, f"{self.number(degrees_c):g}")
        return Command(self.id.link, self.wiring.topic, payload.encode())

    def ask(self) -> Command | None:
        if self.wiring.query is None:
            return None
        topic, payload = self.wiring.query
        return Command(self.id.link, topic, payload.encode())


def json_template(document: object) -> str:
    """The document as JSON, with a bare number in the place of each `VALUE_PLACE`."""
    return msgspec.json.encode(document).decode().replace(f'"{VALUE_PLACE}"', VALUE_PLACE)
