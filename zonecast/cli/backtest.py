"""`zonecast backtest`"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from zonecast.cli.history_options import add_history_options, open_history
from zonecast.cli.options import add_calendar_options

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
    from zonecast.training.backtest.listings import (
        findings,
        listings,
        zones_listing,
        zones_over_limits,
    )
    from zonecast.training.backtest.run import BacktestJob
    from zonecast.training.progress import progress_bar

    job = BacktestJob(
        arguments.history,
        arguments.timezone,
        country=arguments.country,
        model=arguments.model,
        nobody_sleeps=arguments.nobody_sleeps,
        forecasts=arguments.forecasts,
        report=arguments.report,
    )
    history = open_history(arguments, arguments.history, arguments.timezone)
    result = job.run(history, progress_bar("Backtest"))
    if arguments.json:
        print(json.dumps(result.as_dict(), indent=2))
        return
    sentences = [result.scope, *findings(result.site), *zones_over_limits(result.zones)]
    tables = listings(result.site)
    print("\n".join(sentences), *tables, sep="\n\n")
    if len(result.zones) > MOST_ZONES_PRINTED:
        print("\n--report and --json give the figures for each zone.")
    elif len(result.zones) > 1 and tables:
        print(f"\n{zones_listing(result.zones)}")
