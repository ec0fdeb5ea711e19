"""A backtest's summary for the terminal: the verdict first, and the forecasts' scores last."""

from zonecast.training.backtest.listings import (
    controllers_listing,
    findings,
    listings,
    rivals_listing,
    zones_listing,
    zones_over_limits,
)
from zonecast.training.backtest.summary import BacktestSummary
from zonecast.training.backtest.verdict import assumptions, verdict

MOST_ZONES_PRINTED = 50


def as_text(summary: BacktestSummary) -> str:
    site, zones = summary.site, summary.zones
    by_zone = 1 < len(zones) <= MOST_ZONES_PRINTED
    parts: list[object] = ["\n".join(verdict(site, zones)), summary.scope]
    if simulation := site["simulation"]:
        parts.append(controllers_listing(simulation))
        parts.append("\n  ".join(["What the estimate rests on", *assumptions(simulation)]))
        if by_zone:
            parts.append(rivals_listing(zones))
    tables = listings(site)
    parts += ["\n".join([*findings(site), *zones_over_limits(zones)]), *tables]
    if by_zone and tables:
        parts.append(zones_listing(zones))
    elif len(zones) > MOST_ZONES_PRINTED:
        parts.append("--report and --json give the figures for each zone.")
    return "\n\n".join(map(str, parts))
