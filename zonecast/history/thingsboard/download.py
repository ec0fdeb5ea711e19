"""Reads a history straight from ThingsBoard, a page at a time."""

import asyncio
import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from tqdm import tqdm
from yarl import URL

from zonecast.errors import ZonecastError
from zonecast.history.options import ReadOptions
from zonecast.history.read.catalogue import SeriesOrigin
from zonecast.history.read.cells import IMPLAUSIBLE, UNAVAILABLE, CellMeaning, ValueReader
from zonecast.history.read.collector import SampleCollector
from zonecast.history.read.columns import Column
from zonecast.history.read.names import signal_named
from zonecast.history.thingsboard.rest import ForbiddenError, connect
from zonecast.progress import progress_bar
from zonecast.tables import clean_cell
from zonecast.timebase import DAY_S

PAGE_POINTS = 5000
PAGES_KEPT_DAYS = 7
_DEVICES_AT_ONCE = 4
_BEFORE_THINGSBOARD_MS = int(datetime(2015, 1, 1, tzinfo=UTC).timestamp()) * 1000


class _Id(msgspec.Struct):
    id: str


class _Device(msgspec.Struct):
    id: _Id
    name: str


class _Devices(msgspec.Struct, rename="camel"):
    data: list[_Device]
    has_next: bool


class _User(msgspec.Struct, rename="camel"):
    customer_id: _Id


class _Point(msgspec.Struct, gc=False):
    ts: int
    value: Any = None


@contextmanager
def kept_pages(url: URL, options: ReadOptions) -> Iterator[sqlite3.Connection]:
    """Keep pages on disk until the history has been read whole, so that a new run resumes."""
    name = hashlib.sha256(f"{url} {options.since}".encode()).hexdigest()[:16]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "zonecast")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for old in folder.glob("download-*.db"):
        if old.stat().st_mtime < time.time() - PAGES_KEPT_DAYS * DAY_S:
            old.unlink()
    path = folder / f"download-{name}.db"
    path.touch(0o600)
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as pages:
            pages.execute(
                "CREATE TABLE IF NOT EXISTS pages"
                " (device, key, start_ms, body, PRIMARY KEY (device, key, start_ms))"
            )
            yield pages
    except sqlite3.Error as error:
        raise ZonecastError(f"{path}: {error}; delete it to start the download afresh") from None
    path.unlink(missing_ok=True)


class HistoryDownload:
    """One pass over a ThingsBoard server's devices, which hands their pages to a collector."""

    def __init__(
        self, pages: sqlite3.Connection, options: ReadOptions, collector: SampleCollector
    ) -> None:
        self._pages = pages
        self._options = options
        self._collector = collector
        self._start_ms = max(collector.since * 1000, _BEFORE_THINGSBOARD_MS)
        self._end_ms = int(time.time()) * 1000

    async def run(self, url: URL) -> None:
        async with connect(url, self._options) as self._client:
            devices = []
            for device in await self._list_devices():
                name = clean_cell(device.name)
                if self._collector.catalogue.knows(name, name):
                    devices.append(device)
                else:
                    self._collector.unread.add(SeriesOrigin(name, "", name, None))
            count, shown = len(devices), self._options.show_progress
            with progress_bar("Downloading", count, " devices", shown, delay=0, leave=True) as bar:
                waiting = iter(devices)
                try:
                    async with asyncio.TaskGroup() as tasks:
                        for number in range(_DEVICES_AT_ONCE):
                            tasks.create_task(self._work(waiting, bar), name=f"download.{number}")
                except ExceptionGroup as failures:
                    raise failures.exceptions[0] from None

    async def _list_devices(self) -> list[_Device]:
        try:
            return await self._devices_at("api/tenant/devices")
        except ForbiddenError:
            user = await self._client.get("api/auth/user", _User)
            return await self._devices_at(f"api/customer/{user.customer_id.id}/devices")

    async def _devices_at(self, path: str) -> list[_Device]:
        devices: dict[str, _Device] = {}
        for number in count():
            page = await self._client.get(path, _Devices, pageSize=1000, page=number)
            fresh = {device.id.id: device for device in page.data if device.id.id not in devices}
            devices |= fresh
            if not (page.has_next and fresh):
                break
        return list(devices.values())

    async def _work(self, waiting: Iterator[_Device], bar: "tqdm[Any]") -> None:
        for device in waiting:
            name, path = clean_cell(device.name), f"api/plugins/telemetry/DEVICE/{device.id.id}"
            keys = await self._client.get(f"{path}/keys/timeseries", list[str])
            self._collector.catalogue.expect(keys)
            origins = [SeriesOrigin(name, key, name, *signal_named(key)) for key in keys]
            for origin, series in [(origin, self._collector.open(origin)) for origin in origins]:
                if not series:
                    self._collector.unread.add(origin)
                start_ms = self._start_ms
                while series and (points := await self._page(path, origin.key, start_ms)):
                    for number, meaning in series:
                        self._take(number, meaning, points)
                    start_ms = points[-1].ts + 1
            bar.update()

    async def _page(self, path: str, key: str, start_ms: int) -> list[_Point]:
        kept = self._pages.execute(
            "SELECT body FROM pages WHERE (device, key, start_ms) = (?, ?, ?)",
            (path, key, start_ms),
        ).fetchone()
        if kept:
            body = zlib.decompress(kept[0])
        else:
            body = await self._client.get_bytes(
                f"{path}/values/timeseries",
                keys=key,
                startTs=start_ms,
                endTs=max(self._end_ms, start_ms),
                agg="NONE",
                orderBy="ASC",
                limit=PAGE_POINTS,
                useStrictDataTypes="true",
            )
        answer = self._client.decode(body, dict[str, list[_Point]]).get(key, [])
        points = [point for point in answer if start_ms <= point.ts < self._end_ms]
        if points and not kept:
            row = (path, key, start_ms, zlib.compress(body, 1))
            self._pages.execute("INSERT OR IGNORE INTO pages VALUES (?, ?, ?, ?)", row)
        return points

    def _take(self, number: int, meaning: CellMeaning, points: list[_Point]) -> None:
        series = self._collector.catalogue.series[number]
        reader = ValueReader(meaning, ".", UNAVAILABLE)
        cells = Column.of("null" if p.value is None else str(p.value) for p in points)
        times = np.array([point.ts for point in points]) // 1000

        def place(at: int) -> str:
            moment = datetime.fromtimestamp(times[at], UTC).isoformat()
            return f"device {series.device!r}, key {series.key!r} at {moment}: {cells[at][:60]!r}"

        values = np.array([_read_or_implausible(reader, cell) for cell in cells.cells], np.float32)
        self._collector.add(np.full(len(times), number), times, values, cells.codes, meaning, place)


def _read_or_implausible(reader: ValueReader, cell: str) -> float:
    """Unlike a file, the server's past cannot be corrected, so junk in it is only counted."""
    try:
        return reader.read(cell)
    except ValueError:
        return IMPLAUSIBLE
