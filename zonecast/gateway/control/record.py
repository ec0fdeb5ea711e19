"""What `control.db` keeps of each thermostat."""

from typing import NamedTuple

import msgspec

from zonecast.config.points import Point
from zonecast.devices.writing import Writable


class SavedWrite(NamedTuple):
    """A value that a thermostat may come to show, since it was written or is about to be."""

    value: float
    until: float | None = None
    was_shown: bool = False


class SavedHold(msgspec.Struct, frozen=True):
    """All that a restore takes, with no points list. It is stored: a new field needs a default."""

    point: Point
    writable: Writable
    own: float
    shown: float
    writes: tuple[SavedWrite, ...]
    is_free: bool
    was_moved: bool
    is_overdue: bool
    is_queued: bool
    """It sleeps, and its restore has been sent."""

    @property
    def expected(self) -> set[float]:
        return {write.value for write in self.writes}
