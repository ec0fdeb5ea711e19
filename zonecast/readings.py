"""What device dialects hand to the core."""

from enum import Enum
from typing import NamedTuple

import msgspec

from zonecast.signals import Signal

MAIN_LINK = "mqtt"
"""The name of the link to the broker in `[mqtt]`."""
WEATHER_LINK = "weather"

NEWS_S = 1800
"""No report is delayed for longer. An older time stamp is from a cache, or from a wrong clock."""
OUT_OF_ORDER = "its time stamp is older than that of the last value"


class Channel(NamedTuple):
    """One signal from one device. An empty `zone` means the whole site."""

    zone: str
    signal: Signal
    device: str
    """Unique on its link and fit to show. Any message from a device shows that it is alive."""
    link: str = MAIN_LINK
    latches: bool = False
    """Motion that stays set until the device sends idle, as opposed to a bare event."""


class SetpointId(NamedTuple):
    """Names one setpoint of one thermostat, whatever zone or mode it serves. It is stored."""

    link: str
    address: str
    part: str
    """A device's endpoint, or the field of a plain topic."""
    variant: int = 0
    """Its type, on a device that has several."""


class KnownSetpoint(msgspec.Struct, frozen=True, gc=False):
    """What zonecast knows of a thermostat's report for certain, since it writes there itself."""

    own: float
    is_turn: bool = False


class Reading(msgspec.Struct, frozen=True, gc=False):
    """A plausible value in zonecast's units, or NaN for "this value is no longer known"."""

    channel: Channel
    value: float
    measured_at: float | None = None
    """The payload's own time, in Unix seconds."""
    restated: bool = False
    """Old state (retained, or from a cache), so neither an event nor a sign of life."""
    by_mode: bool = False
    """A setpoint that came into force through a change of mode, not through the dial."""
    known: KnownSetpoint | None = None
    fault: str = ""
    """With NaN from a device that still talks: what it says in place of a value, fit to show."""


class SetpointReport(msgspec.Struct, frozen=True, gc=False):
    """What a setpoint that zonecast may write to shows, in force or not."""

    id: SetpointId
    value: float
    is_echo: bool | None = None
    """Whether it is a bridge's word for a write, where a time stamp tells."""
    is_restated: bool = False
    came_along: bool = False
    """A bridge may have added it from its cache, to a message that was sent for something else."""

    @property
    def may_be_cached(self) -> bool:
        return self.is_restated or self.came_along


class Liveness(msgspec.Struct, frozen=True, gc=False):
    """Devices are reported dead, or are shown to be alive by something other than a reading."""

    link: str
    devices: tuple[str, ...]
    alive: bool
    controller: str = ""
    """Set when the report is about the controller that these devices sit behind."""
    restated: bool = False


class ThermostatRange(msgspec.Struct, frozen=True, gc=False):
    """Whatever applies a zone's advice says that its thermostats go no further. NaN is no limit."""

    zone: str
    lowest_c: float
    highest_c: float


class Rejected(msgspec.Struct, frozen=True, gc=False):
    """A payload, or one value in it, that was refused."""

    topic: str
    reason: str


class WrongPath(Rejected, frozen=True, gc=False):
    """A payload that shows a row's `field` to lead to no value."""


class Withdrawn(msgspec.Struct, frozen=True, gc=False):
    """A channel that was a wrong guess: its zone has no such sensor."""

    channel: Channel


Event = Reading | SetpointReport | ThermostatRange | Liveness | Rejected | Withdrawn


class Message(msgspec.Struct, frozen=True, gc=False):
    """What arrived on a link: an MQTT publish, or a websocket frame with an empty topic."""

    time: float
    topic: str
    payload: bytes
    retain: bool = False
    link: str = MAIN_LINK
    qos: int = 0
    """As it was delivered. A broker keeps a message for a client that is away only from 1 up."""


LINK_TOPIC = "$zonecast/link"
"""The topic on which a link speaks of itself, with a `LinkNotice` or a `skipped_notice`."""
SKIPPED = b"skipped "


class LinkNotice(Enum):
    """What a link says of a gap in its listening. The values are payloads in recordings."""

    DOWN = b"down"
    RESUMING = b"resuming"
    """It is connected again, and what the broker has queued comes next."""
    KEPT = b"kept"
    """Every QoS 1 message up to now has arrived. Others may be lost."""
    LOST = b"lost"
    """Any message up to now may be lost."""
    UP = b"up"


def skipped_notice(topic: str) -> bytes:
    """The payload which says that a message on this topic came, but could not be read."""
    return SKIPPED + topic.encode()
