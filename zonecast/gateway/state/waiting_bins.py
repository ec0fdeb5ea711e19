"""Closed bins that the disk has not taken yet, whatever has become of the points list since."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import structlog

from zonecast.bins import ClosedBin, Ints
from zonecast.config.identity import former_rows, roster_of
from zonecast.config.points import Point, zones_of
from zonecast.timebase import BINS_PER_DAY

UNSAVED_BINS_KEPT = 3 * BINS_PER_DAY

log = structlog.get_logger()


@dataclass(slots=True)
class BinsOfList:
    """The waiting bins that were closed under one points list."""

    points: Sequence[Point]
    rows: Ints
    """Where each zone of the newest list is in these bins, or -1."""
    ids: Ints | None = None
    """None until the store has registered the list."""
    bins: deque[ClosedBin] = field(default_factory=deque)


class WaitingBins:
    """Owns the bins that wait for the disk, and counts those that it has to give up."""

    def __init__(self, points: Sequence[Point]) -> None:
        self.dropped = 0
        self.lists = [BinsOfList(points, np.arange(len(zones_of(points))))]
        """Oldest first, which is the order to register them in. The last is in force."""

    def __len__(self) -> int:
        return sum(len(each.bins) for each in self.lists)

    def follow(self, points: Sequence[Point]) -> None:
        if points == (before := self.lists[-1].points):
            return
        rows = np.array(former_rows(roster_of(before), roster_of(points)))
        self.lists = [each for each in self.lists if each.bins or each.ids is None]
        for each in self.lists:
            each.rows = np.where(rows < 0, -1, each.rows[rows])
        self.lists.append(BinsOfList(points, np.arange(len(rows))))

    def add(self, bins: Sequence[ClosedBin]) -> None:
        waiting = self.lists[-1].bins
        # A bin that awaited its tick comes twice.
        waiting.extend([new for new in bins if not any(new is old for old in waiting)])

    def drop_oldest(self, *, keep: int = UNSAVED_BINS_KEPT) -> None:
        if (excess := len(self) - keep) <= 0:
            return
        for _ in range(excess):
            next(each.bins for each in self.lists if each.bins).popleft()
        self._count_dropped(excess, "the disk takes nothing")

    def drop_misdated(self, now_bin: int) -> None:
        """Those from `now_bin` on were closed under a clock that was ahead."""
        before = len(self)
        for each in self.lists:
            each.bins = deque(closed for closed in each.bins if closed.number < now_bin)
        if misdated := before - len(self):
            self._count_dropped(misdated, "the clock was ahead")

    def for_newest_list(self) -> Iterator[ClosedBin]:
        for each in self.lists:
            known = each.rows >= 0
            for closed in each.bins:
                moved = np.where(known[:, None], closed.columns()[each.rows], np.nan)
                yield ClosedBin.of_columns(closed.number, moved)

    def forget_ids(self) -> None:
        """The store that gave them has been set aside."""
        for each in self.lists:
            each.ids = None

    def _count_dropped(self, bins: int, cause: str) -> None:
        self.dropped += bins
        log.error("bins_dropped", bins=bins, total=self.dropped, cause=cause)
