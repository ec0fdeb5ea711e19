"""A history whose reading shows its progress."""

from collections.abc import Iterator

from zonecast.bins import Block, History
from zonecast.progress import progress_bar


class ShownHistory:
    """Another history, with a bar for each pass over its blocks."""

    def __init__(self, history: History, stage: str) -> None:
        self.zones, self.signals = history.zones, history.signals
        self.first_bin, self.end_bin = history.first_bin, history.end_bin
        self._history, self._stage = history, stage

    def blocks(self) -> Iterator[Block]:
        with progress_bar(self._stage, 0, " bins") as bar:
            for block in self._history.blocks():
                bar.total = bar.total or self.end_bin - block.first_bin
                yield block
                bar.update(bar.total - (self.end_bin - block.end_bin) - bar.n)
