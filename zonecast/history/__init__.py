"""One reader for a building's past, whatever it was exported from."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path
from typing import Any

from zonecast.config.points import Point
from zonecast.errors import InputError
from zonecast.history.binning.binned import BinnedHistory
from zonecast.history.export import write_history
from zonecast.history.options import ReadOptions
from zonecast.history.read.collector import SampleCollector
from zonecast.tables import EncodingError, SheetsError
from zonecast.timebase import load_timezone

__all__ = ["BinnedHistory", "ReadOptions", "read_history", "write_history"]


def read_history(
    source: Path | str, timezone: str, points: Sequence[Point] | None = None, **options: Any
) -> BinnedHistory:
    """Read and check a whole history, from a file or from ThingsBoard's address.

    `options` are the fields of `ReadOptions`.
    """
    is_address = str(source).lower().startswith(("http:/", "https:/"))
    read = _download if is_address else _read_file
    return read(str(source), load_timezone(timezone), points, ReadOptions(**options))


def _read_file(
    path: str, timezone: tzinfo, points: Sequence[Point] | None, options: ReadOptions
) -> BinnedHistory:
    from zonecast.history.read.files import HistoryFile  # and with it, Arrow

    collector = SampleCollector(path, timezone, points, options)
    try:
        layout = HistoryFile(Path(path), timezone, options, collector).read()
    except EncodingError as error:
        hint = "or pass --encoding (Excel's are cp1252 and utf-16)"
        raise InputError(f"{error}, {hint}") from None
    except SheetsError as error:
        raise InputError(f"{error} with --sheet") from None
    options = replace(options, sampling=options.sampling or layout.sampling)
    return BinnedHistory(collector, layout.title, timezone, options)


def _download(
    address: str, timezone: tzinfo, points: Sequence[Point] | None, options: ReadOptions
) -> BinnedHistory:
    import asyncio

    from zonecast.history.thingsboard.download import HistoryDownload, kept_pages
    from zonecast.history.thingsboard.rest import server_url

    url = server_url(address)
    collector = SampleCollector(str(url), timezone, points, options)
    with kept_pages(url, options) as pages:
        asyncio.run(HistoryDownload(pages, options, collector).run(url))
        return BinnedHistory(collector, "ThingsBoard", timezone, options)
