"""What the dialects have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

from zonecast.devices.device import Device
from zonecast.readings import Event, Liveness, Message

Handler = Callable[[Message], Sequence[Event]]
"""Reads the messages of one topic. It may raise any of `payloads.REFUSALS`."""

REPLAY_S = 60
"""For how long after its start a controller may be sending its cache."""


class Dialect(ABC):
    """The devices that speak one dialect on one link."""

    def __init__(self, link: str, discovering: bool = False) -> None:
        self.link = link
        self.devices: dict[str, Device] = {}
        self._discovering = discovering
        self._started_at: dict[str, float] = {}

    @abstractmethod
    def topics(self) -> Iterable[str]:
        """What to subscribe to. A level may be `+`."""

    @abstractmethod
    def route(self, topic: str) -> Handler | None:
        """Return what reads a topic, if it concerns these devices."""

    def device(self, address: str) -> Device | None:
        if self._discovering and address not in self.devices:
            self.devices[address] = Device(self.link, address)
        return self.devices.get(address)

    def prefixes(self) -> set[str]:
        """Where the controllers' own topics may be: both prefixes and names can hold a slash."""
        return {prefix for address in self.devices for prefix in ancestors(address)}

    def controller_state(self, prefix: str, alive: bool, message: Message) -> list[Event]:
        if alive and not message.retain:
            self._started_at[prefix] = message.time
        behind = tuple(address for address in self.devices if address.startswith(f"{prefix}/"))
        return [Liveness(self.link, behind, alive, prefix, message.retain)] if behind else []

    def is_replaying(self, device: Device, time: float) -> bool:
        return any(
            time - started < REPLAY_S and device.address.startswith(f"{prefix}/")
            for prefix, started in self._started_at.items()
        )


def ancestors(topic: str) -> Iterator[str]:
    while topic := topic.rpartition("/")[0]:
        yield topic
