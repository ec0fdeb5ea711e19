"""One value that rows list as both setpoints: the mode's row says which of them it is now."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import nan

import msgspec

from zonecast.devices.dialects.base import Handler
from zonecast.readings import Channel, Event, Message, Reading
from zonecast.signals import SETPOINTS, Mode, Signal

ValuePlace = tuple[str, str, str]
"""Its link, topic and field."""

_COOLS = {Mode.HEAT: False, Mode.COOL: True, Mode.DRY: True}


class DialPosition(msgspec.Struct, array_like=True):
    """What a single dial shows, and which way it works. Stored by position."""

    value: float = nan
    cools: bool | None = None
    """None in auto or an unknown mode, where a setback either way might work against the room."""


class PlainDial:
    """Gives a dial's readings to the setpoint that is in force, and leaves the other unknown."""

    def __init__(self, place: ValuePlace, sides: Sequence[Channel], mode: Channel) -> None:
        self.place = place
        self.position = DialPosition()
        self.sides = sides
        """The heating channel, and the cooling one."""
        self._mode = mode

    @property
    def in_force(self) -> Channel | None:
        return None if self.position.cools is None else self.sides[self.position.cools]

    def read(self, handler: Handler, message: Message) -> Sequence[Event]:
        """Wraps the handler of the dial's topic, and that of the mode's."""
        position, before = self.position, self.in_force
        shown: Reading | None = None
        others: list[Event] = []
        for event in handler(message):
            if isinstance(event, Reading) and event.channel in self.sides:
                shown, position.value = event, event.value
                continue
            if isinstance(event, Reading) and event.channel == self._mode:
                is_idle = event.value in (Mode.OFF, Mode.FAN)
                cools = next((c for mode, c in _COOLS.items() if mode == event.value), None)
                position.cools = bool(position.cools) if is_idle else cools
            others.append(event)
        by_mode = self.in_force != before
        if shown is None:
            if not by_mode:
                return others
            shown = Reading(self.sides[0], position.value, restated=message.retain)
        # It must be known on the new side before the old one ends, and the mode comes last.
        readings = [
            msgspec.structs.replace(
                shown,
                channel=side,
                value=shown.value if side == self.in_force else nan,
                by_mode=by_mode,
            )
            for side in sorted(self.sides, key=lambda side: side != self.in_force)
        ]
        return [*readings, *others]


def dials_among(
    values: Iterable[tuple[ValuePlace, Channel]],
) -> Iterator[tuple[PlainDial, ValuePlace]]:
    """Each with the place of its mode: the zone's whose topic is most like its own."""
    sides: dict[tuple[str, ValuePlace], dict[Signal, Channel]] = defaultdict(dict)
    modes: dict[str, dict[ValuePlace, Channel]] = defaultdict(dict)
    for place, channel in values:
        if channel.signal in SETPOINTS:
            sides[channel.zone, place][channel.signal] = channel
        elif channel.signal is Signal.MODE:
            modes[channel.zone][place] = channel
    for (zone, place), own in sides.items():
        if len(own) == len(SETPOINTS) and modes[zone]:
            _, nearest = max((_likeness(place, other), other) for other in modes[zone])
            yield PlainDial(place, [own[s] for s in SETPOINTS], modes[zone][nearest]), nearest


def _likeness(one: ValuePlace, other: ValuePlace) -> int:
    """How many characters they begin alike with."""
    pairs = list(zip("/".join(one), "/".join(other), strict=False))
    return next((at for at, (a, b) in enumerate(pairs) if a != b), len(pairs))
