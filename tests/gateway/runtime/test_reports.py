import asyncio
from datetime import date

from tests.support import office
from tests.support.flats import FIRST_BIN, Flats
from zonecast.config.site import load_site
from zonecast.gateway.runtime.reports import SiteReports
from zonecast.gateway.view import ReportRequest


async def test_a_report_does_not_wait_until_the_headlines_are_made(tmp_path):
    flats, path = Flats(70, 2).run(), office.write_site(tmp_path)
    flats.write_points(tmp_path)
    flats.store(path)
    reports = SiteReports(lambda: load_site(path))
    reports.has_readers = True
    headlines = asyncio.create_task(reports.renew_headlines((FIRST_BIN + 2 * 96) * 900))
    await asyncio.sleep(0)  # they have the thread first
    sheet = await reports.render(ReportRequest(date(2026, 1, 5), date(2026, 1, 6), "csv", {}))
    assert b"Flat 101" in sheet
    assert not headlines.done()
    assert len(await headlines) == 71
    reports.close()
