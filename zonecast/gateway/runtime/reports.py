"""Makes the daemon's reports in a thread of their own, so that no tick or message waits for one."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any, TypeVar

import structlog

from zonecast.config.model import Settings
from zonecast.config.points import Point, zones_of
from zonecast.errors import ZonecastError
from zonecast.gateway.heap import give_back_memory
from zonecast.gateway.state.database import open_read_only
from zonecast.gateway.state.store import Store
from zonecast.gateway.view import ReportRequest
from zonecast.inference.publication import SCORE_DAYS
from zonecast.inference.ticks import Values
from zonecast.timebase import HOUR_S, local_date

if TYPE_CHECKING:
    from zonecast.gateway.reporting import Headlines, HeadlineTally, StoredPeriods

T = TypeVar("T")
SiteFiles = tuple[Settings, Sequence[Point]]

MOST_WAITING = 3
LONGEST_S = 50
"""For a report that someone waits for, whose connection is cut soon after."""
HEADLINES_EVERY_S = 6 * HOUR_S
_USE_THE_COMMAND = "ask for a shorter period, or run `zonecast report`"

log = structlog.get_logger()


class SiteReports:
    """Owns the report thread and the headline figures. It loads no report code until asked."""

    def __init__(self, site_files: Callable[[], SiteFiles]) -> None:
        self.headlines: Values = {}
        self.findings: dict[str, list[dict[str, Any]]] = {}
        self.has_readers = False
        """Whether ThingsBoard, Prometheus or the page takes the headlines."""
        self._site_files = site_files
        self._thread = ThreadPoolExecutor(1, "report")
        self._waiting = 0
        self._renewed_at = -inf
        self._is_closed = False

    async def render(self, request: ReportRequest) -> bytes:
        def rendered(past: "StoredPeriods") -> bytes:
            from zonecast.report.layout.formats import render

            return render(past.report(request.since, request.until), request.suffix, request.links)

        if self._waiting >= MOST_WAITING:
            raise ZonecastError("other reports are being made; try again in a minute")
        return await self._make(rendered, self._site_files(), LONGEST_S)

    async def renew_headlines(self, now: float) -> dict[str, dict[str, Any]]:
        """If they are due, and return what each of ThingsBoard's devices is to get.

        A state that cannot be read leaves none, and has an alarm of its own.
        """
        if not self.has_readers or abs(now - self._renewed_at) < HEADLINES_EVERY_S:
            return {}
        self._renewed_at, days = now, SCORE_DAYS[-1]
        try:
            made = await self._make_headlines(now, days)
        except ZonecastError as error:
            log.warning("report_failed", cause=str(error))
        except Exception:  # a report's fault must not stop the advice
            log.exception("report_failed")
        else:
            self.headlines, key = made.site, f"finding_list_{days}d"
            self.findings = {zone: has.get(key, []) for zone, has in made.by_device.items()}
            return made.by_device
        self.headlines, self.findings = {}, {}
        return {}

    def forget_headlines(self) -> None:
        """The stored bins or the settings have changed under them."""
        self._renewed_at = -inf

    def close(self) -> None:
        self._is_closed = True
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _make_headlines(self, now: float, days: int) -> "Headlines":
        """Each pass is a job of its own, so that a report which someone asks for goes between."""
        files = self._site_files()
        today = local_date(now, files[0].site.timezone)

        def begin(past: "StoredPeriods") -> "HeadlineTally":
            from zonecast.gateway.reporting import HeadlineTally

            return HeadlineTally(len(past.subject.zones), today - timedelta(days - 1), today)

        tally = await self._make(begin, files)
        for zones in tally.passes:
            await self._make(partial(tally.add, zones), files)
        return await self._make(tally.headlines, files)

    async def _make(
        self, make: Callable[["StoredPeriods"], T], files: SiteFiles, seconds: float = inf
    ) -> T:
        (settings, points), deadline = files, time.monotonic() + seconds

        def check_time() -> None:
            if self._is_closed or time.monotonic() > deadline:
                raise ZonecastError(f"the report took too long; {_USE_THE_COMMAND}")

        def work() -> T:
            from zonecast.gateway.reporting import StoredPeriods
            from zonecast.report.subject import ReportSubject

            subject = ReportSubject.of_site(settings, points, zones_of(points))
            try:
                with Store(settings.site.state_dir, open_read_only) as store:
                    return make(StoredPeriods(store, subject, check_time))
            finally:
                give_back_memory()

        check_time()  # the thread takes no work once it is closed
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except (sqlite3.Error, OSError) as error:
            raise ZonecastError(f"the stored history cannot be read: {error}") from None
        finally:
            self._waiting -= 1
