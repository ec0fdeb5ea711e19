"""What a test can make go wrong."""

from collections.abc import Callable
from dataclasses import dataclass


class RefusalError(Exception):
    """Its argument is a `Fate.failure`, or a failure that a test cannot ask for."""


@dataclass(frozen=True)
class Fate:
    """What becomes of one publish."""

    failure: str = ""
    """"rate", "queue", "creation", "invalid" or "misread", each answered as the server would; or
    "lost", which vanishes, or "close", which ends the connection."""
    wait_s: float = 0
    """Before it is handled. Unequal waits reorder publishes."""
    acks: int = 1
    """How often a success is acknowledged. It is stored either way."""
    ack_wait_s: float = 0


@dataclass
class Faults:
    connack: int = 0
    """Refuse connections with this MQTT 5 code."""
    hang_up: bool = False
    """Accept each connection, and end it at once."""
    silent: bool = False
    """Keep sockets open and discard all bytes, both ways."""
    announce_limits: bool = True
    fate: Callable = lambda publish: None
    """Gives a publish's `Fate`, or None for the ordinary one."""
