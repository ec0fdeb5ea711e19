"""`zonecast compare`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from zonecast.cli.history_options import add_history_options, open_history
from zonecast.cli.options import add_calendar_options
from zonecast.files import check_outputs

SEED = 0


def add_compare_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "histories",
        nargs="+",
        metavar="HISTORY",
        help="one for each building; of several, the last is also tested as an unseen building",
    )
    add_calendar_options(parser)
    parser.add_argument(
        "--model", type=Path, metavar="BUNDLE", help="a bundle to use instead of the base bundle"
    )
    parser.add_argument("--report", type=Path, metavar="R.html", help="write a report with plots")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    add_history_options(parser)


def compare_command(arguments: Namespace) -> None:
    from zonecast.inference.calendar import Calendar
    from zonecast.inference.forecast.methods import check_bundle
    from zonecast.models.bundle import BASE_BUNDLE, load_bundle
    from zonecast.training.studies.comparison import as_json, as_page, as_text, compare

    sources = arguments.histories
    check_outputs([arguments.report], [*sources, arguments.model])
    calendar = Calendar(arguments.timezone, arguments.country)
    bundle = load_bundle(arguments.model or BASE_BUNDLE)
    check_bundle(bundle)
    names = [Path(source).name for source in sources]
    histories = {
        name if names.count(name) == 1 else source: open_history(
            arguments, source, arguments.timezone
        )
        for name, source in zip(names, sources, strict=True)
    }
    results = compare(histories, calendar, bundle, SEED)
    if arguments.report:
        page = as_page(results, f"Two published studies, run on {', '.join(histories)}")
        arguments.report.write_text(page, encoding="utf-8")
    print(as_json(results) if arguments.json else as_text(results))
