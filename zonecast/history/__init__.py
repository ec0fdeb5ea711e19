"""One reader for a building's past, whatever it was exported from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zonecast.config.points import Point
from zonecast.history.export import write_history
from zonecast.history.files import HistoryFile
from zonecast.history.intake import Intake
from zonecast.history.options import ReadOptions
from zonecast.history.spooled import SpooledHistory
from zonecast.timebase import load_timezone

__all__ = ["ReadOptions", "SpooledHistory", "read_history", "write_history"]


def read_history(
    source: Path | str, timezone: str, points: Sequence[Point] | None = None, **options: Any
) -> SpooledHistory:
    """Read and check a whole history. `options` are the fields of `ReadOptions`."""
    settings, zone = ReadOptions(**options), load_timezone(timezone)
    intake = Intake(str(source), points, settings)
    layout = HistoryFile(Path(source), zone, settings, intake).read()
    if layout.changes_only and not settings.sampling:
        settings = replace(settings, sampling="changes")
    return SpooledHistory(intake, layout.title, zone, settings)
