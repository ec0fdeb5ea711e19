"""Lets the start or end of a setback be saved without the rest of the site."""

from msgspec.structs import replace

from zonecast.gateway.runtime.pipeline import Pipeline
from zonecast.inference.checkpoint import Checkpoint, SavedAdvisor
from zonecast.timebase import BIN_S


class LastSave:
    """What the last save of every zone said of the site, and which setbacks are on disk since."""

    def __init__(self, checkpoint: Checkpoint, set_back: set[str]) -> None:
        self.set_back = set_back
        self._site = replace(checkpoint.advisor, devices=[], zones={})
        self._router = checkpoint.router

    def addition(self, pipeline: Pipeline) -> SavedAdvisor | None:
        """The zones whose setback has begun or ended, or None if they would not fit the rest.

        It keeps the last save's time and place in the broker's queue, since a restart must allow
        for all that other zones have said from then on.
        """
        site, set_back = self._site, pipeline.advisor.zones_set_back()
        some = pipeline.advisor.save_zones(sorted(set_back ^ self.set_back), pipeline.now)
        if _setting_of(some) != _setting_of(site) or pipeline.router.export() != self._router:
            return None
        self.set_back = set_back
        return replace(site, devices=some.devices, zones=some.zones, issued_ms=some.issued_ms)


def _setting_of(saved: SavedAdvisor) -> tuple[object, ...]:
    return saved.saved_at // BIN_S, saved.down_since, saved.blind_until, saved.gap_ended
