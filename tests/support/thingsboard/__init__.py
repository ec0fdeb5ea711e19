"""A ThingsBoard double for MQTT. It follows the server's source and is stricter than the server."""

from tests.support.thingsboard.faults import Fate, Faults
from tests.support.thingsboard.server import MODES, ThingsBoard, running_thingsboard

__all__ = ["MODES", "Fate", "Faults", "ThingsBoard", "running_thingsboard"]
