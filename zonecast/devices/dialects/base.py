"""What the dialects have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from zonecast.devices.device import Device
from zonecast.devices.slots import SlotKind, ValueSlot
from zonecast.devices.writing import UnwritableError, Wiring
from zonecast.readings import Event, Liveness, Message

Handler = Callable[[Message], Sequence[Event]]
"""Reads the messages of one topic. It may raise any of `payloads.REFUSALS`."""

REPLAY_S = 60
"""For how long after its start a controller may be sending its cache."""


class ValueSource(NamedTuple):
    """The device that a topic is from, and the kind of value that it carries."""

    address: str
    kind: SlotKind


class DevicePlace(NamedTuple):
    """Where a device is, as far as its address and its own reports tell."""

    controller: str
    location: str
    name: str


class Controllers(msgspec.Struct):
    """What a dialect knows of the controllers on its link, by topic prefix. It is saved."""

    started_at: dict[str, float] = msgspec.field(default_factory=dict, name="started_at")
    parts_up: dict[str, dict[str, bool]] = msgspec.field(default_factory=dict, name="parts_up")
    """For a controller whose parts each report their own status."""


class Dialect(ABC):
    """The devices that speak one dialect on one link.

    A subclass needs `topics` and `route`. The other methods have defaults.
    """

    follows_sources = False
    """It reports the liveness of a device that `source_of` finds behind a one-value row."""
    names_setpoints = True
    """A setpoint cannot be written until a report has given its `LastReport.name`."""

    def __init__(self, link: str, discovering: bool = False) -> None:
        self.link = link
        self.devices: dict[str, Device] = {}
        self.controllers = Controllers()
        self._discovering = discovering

    @abstractmethod
    def topics(self) -> Iterable[str]:
        """What to subscribe to. A level may be `+`."""

    @abstractmethod
    def route(self, topic: str) -> Handler | None:
        """Return what reads a topic, if it concerns these devices."""

    @staticmethod
    def source_of(topic: str) -> ValueSource | None:
        """What the topic of a one-value row shows, if it is in this dialect."""
        return None

    def presence_query(self, device: Device) -> tuple[str, bytes] | None:
        """The topic and payload that make a device say if someone is there, and change nothing."""
        return None

    def wiring(self, device: Device, slot: ValueSlot) -> Wiring:
        """How to write a setpoint that has reported, and change nothing else."""
        raise UnwritableError("its dialect cannot write")

    def is_list(self, topic: str) -> bool:
        """Whether a topic has a controller's list of its devices, and that is needed."""
        return False

    def device(self, address: str) -> Device | None:
        if self._discovering and address not in self.devices:
            self.devices[address] = Device(self.link, address)
        return self.devices.get(address)

    def prefixes(self) -> set[str]:
        """Where the controllers' own topics may be: both prefixes and names can hold a slash."""
        return {prefix for address in self.devices for prefix in ancestors(address)}

    def controller_state(self, prefix: str, alive: bool, message: Message) -> list[Event]:
        if alive and not message.retain:
            self.controllers.started_at[prefix] = message.time
        behind = tuple(address for address in self.devices if address.startswith(f"{prefix}/"))
        return [Liveness(self.link, behind, alive, prefix, message.retain)] if behind else []

    def is_replaying(self, device: Device, time: float) -> bool:
        # A saved start may lie far ahead, if the clock has been set back since.
        return any(
            abs(time - started) < REPLAY_S and device.address.startswith(f"{prefix}/")
            for prefix, started in self.controllers.started_at.items()
        )

    # The rest serves discovery.

    def reading_order(self, topic: str) -> int:
        """Negative for a topic to read before the devices' values, positive for one after."""
        return 0

    def gateway_prefixes(self, topics: Iterable[str]) -> set[str]:
        """The prefixes that these topics show to be a gateway's, and so no part of a location."""
        return set()

    def claimed_prefixes(self, topics: Iterable[str]) -> set[str]:
        """The prefixes under which a topic is this dialect's, even if it does not read it."""
        return {*self.devices, *self.gateway_prefixes(topics)}

    def present_devices(self, gateways: Collection[str]) -> list[Device]:
        """The devices to offer. `gateways` holds every dialect's `gateway_prefixes`."""
        return [d for d in self.devices.values() if d.slots and d.status != "removed"]

    def place(self, device: Device, gateways: Collection[str]) -> DevicePlace:
        """By default, an address is a controller's prefix, any location, and a name."""
        parent, _, name = device.address.rpartition("/")
        prefixes = (prefix for prefix in ancestors(device.address) if prefix in gateways)
        controller = next(prefixes, parent.partition("/")[0])
        location = parent.removeprefix(controller).strip("/")
        return DevicePlace(controller, location.replace("_", " "), name.replace("_", " "))


def ancestors(topic: str) -> Iterator[str]:
    while topic := topic.rpartition("/")[0]:
        yield topic
