"""Serves the period report as a page, a sheet or JSON."""

from datetime import date, timedelta
from http import HTTPStatus

from aiohttp import web

from zonecast.errors import InputError, ZonecastError
from zonecast.gateway.view import ReportRequest, SiteView
from zonecast.inference.publication import SCORE_DAYS
from zonecast.timebase import local_date, parse_day

REPORT_PATH = "/report{suffix:(?:[.]csv|[.]json)?}"

_TYPES = {"html": "text/html", "csv": "text/csv", "json": "application/json"}
_PERIODS = (7, 28, 91, 365)
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'"
"""The page carries its own styles, so that it can be saved as one file. It has no script."""


async def serve_report(site: SiteView, request: web.Request) -> web.Response:
    suffix = request.match_info["suffix"].lstrip(".") or "html"
    today = local_date(site.now(), site.settings.site.timezone)
    try:
        until = parse_day(request.query.get("until") or str(today))
        since = parse_day(request.query.get("since") or str(_first_of(SCORE_DAYS[-1], until)))
        body = await site.report(ReportRequest(since, until, suffix, _links(since, until, today)))
    except ZonecastError as error:
        is_wrong = isinstance(error, InputError)
        status = HTTPStatus.BAD_REQUEST if is_wrong else HTTPStatus.SERVICE_UNAVAILABLE
        return web.Response(text=f"No report: {error}.\n", status=status)
    headers = {"Content-Security-Policy": _POLICY}
    if suffix == "csv":
        headers["Content-Disposition"] = f'attachment; filename="report-{since}-{until}.csv"'
    return web.Response(body=body, content_type=_TYPES[suffix], charset="utf-8", headers=headers)


def _first_of(days: int, until: date) -> date:
    return until - min(timedelta(days - 1), until - date.min)


def _links(since: date, until: date, today: date) -> dict[str, str]:
    """Relative, since a proxy may serve the site under a path."""
    periods = {f"Last {days} days": f"report?since={_first_of(days, today)}" for days in _PERIODS}
    files = {
        suffix.upper(): f"report.{suffix}?since={since}&until={until}" for suffix in ("csv", "json")
    }
    return {"← Status": "./", **periods, **files}
