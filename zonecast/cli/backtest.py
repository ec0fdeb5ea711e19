"""`zonecast backtest`"""

import gzip
import json
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING

from zonecast.cli.history_options import add_history_options, open_history
from zonecast.cli.options import add_calendar_options, check_outputs
from zonecast.files import replacing

if TYPE_CHECKING:
    from zonecast.bins import History
    from zonecast.inference.calendar import Calendar
    from zonecast.models.bundle import Bundle
    from zonecast.training.backtest.scores import BacktestScores

MOST_ZONES_PRINTED = 50


def add_backtest_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("history", metavar="HISTORY", help="past data, a week or longer")
    add_calendar_options(parser)
    parser.add_argument(
        "--model", type=Path, metavar="BUNDLE", help="a bundle to use instead of the base bundle"
    )
    parser.add_argument(
        "--nobody-sleeps",
        action="store_true",
        help="allow night-time windows in zones that have only motion sensors",
    )
    parser.add_argument("--forecasts", type=Path, metavar="F.csv.gz", help="write the forecasts")
    parser.add_argument("--report", type=Path, metavar="R.html", help="write a report with charts")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    add_history_options(parser)


def backtest_command(arguments: Namespace) -> None:
    from zonecast.inference.calendar import Calendar
    from zonecast.inference.forecast.methods import check_bundle
    from zonecast.models.bundle import BASE_BUNDLE, load_bundle
    from zonecast.training.backtest.listings import (
        findings,
        listings,
        zones_listing,
        zones_over_limits,
    )
    from zonecast.training.backtest.report import backtest_report
    from zonecast.training.backtest.run import check_history
    from zonecast.training.backtest.summary import summarise, summarise_zones

    check_outputs([arguments.forecasts, arguments.report], [arguments.history, arguments.model])
    calendar = Calendar(arguments.timezone, arguments.country)
    bundle = load_bundle(arguments.model or BASE_BUNDLE)
    check_bundle(bundle)
    history = open_history(arguments, arguments.history, arguments.timezone)
    check_history(history, arguments.history)
    scores = _backtest(arguments, history, calendar, bundle)
    site, zones = summarise(scores), summarise_zones(scores)
    scope = (
        f"{len(zones)} zone{'s' * (len(zones) > 1)}, "
        f"{calendar.dates(history.first_bin, history.end_bin)}, bundle {bundle.version}, "
        "from a cold start. Each zone's first week is not scored."
    )
    if arguments.report:
        title = f"What zonecast would have said about {Path(arguments.history).name}"
        with replacing(arguments.report) as draft:
            draft.write_text(backtest_report(title, scope, scores), encoding="utf-8")
    if arguments.json:
        print(json.dumps({"bundle": bundle.version, **site, "zones": zones}, indent=2))
        return
    print(
        "\n".join([scope, *findings(site), *zones_over_limits(zones)]), *listings(site), sep="\n\n"
    )
    if len(zones) > MOST_ZONES_PRINTED:
        print("\n--report and --json give the figures for each zone.")
    elif len(zones) > 1 and listings(site):
        print(f"\n{zones_listing(zones)}")


def _backtest(
    arguments: Namespace, history: "History", calendar: "Calendar", bundle: "Bundle"
) -> "BacktestScores":
    from zonecast.inference.rules import ZoneRules
    from zonecast.training.backtest.forecasts_file import ForecastsWriter
    from zonecast.training.backtest.run import backtest
    from zonecast.training.progress import progress_bar

    rules = ZoneRules(nobody_sleeps=arguments.nobody_sleeps)
    with ExitStack() as stack:
        write = None
        if path := arguments.forecasts:
            draft = stack.enter_context(replacing(path))
            file: BufferedIOBase = stack.enter_context(draft.open("wb"))
            if path.suffix.lower() == ".gz":
                file = stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0))
            write = ForecastsWriter(file, history.zones, calendar).write
        advance = stack.enter_context(progress_bar("Backtest"))
        return backtest(history, calendar, bundle, rules=rules, on_outlook=write, progress=advance)
