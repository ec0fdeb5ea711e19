"""Run a site inside a test or a simulation, and look at its advice."""

from zonecast.readings import Message
from zonecast.testing.replaying import Replayed, replay
from zonecast.testing.stepped_site import SteppedSite

__all__ = ["Message", "Replayed", "SteppedSite", "replay"]
