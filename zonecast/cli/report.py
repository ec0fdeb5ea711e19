"""`zonecast report`: what a period saved, and where the building wastes heat."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from zonecast.cli.options import add_history_options, day, open_history
from zonecast.errors import InputError
from zonecast.files import check_outputs, replacing

if TYPE_CHECKING:
    from zonecast.report.subject import ReportSubject
    from zonecast.report.summary import PeriodReport

_SUFFIXES = {".html": "html", ".htm": "html", ".csv": "csv", ".json": "json"}
_MORE = "--out R.html writes the whole report, with charts and each zone's figures."
_PRICES = {
    "heat_loss_w_per_k": ("W", "what one zone loses for each °C over the outdoors"),
    "plant_efficiency": ("RATIO", "such as 0.9 for a boiler, or 3 for a heat pump"),
    "tariff": ("PRICE", "of a kWh bought"),
    "co2_kg_per_kwh": ("KG", "the emission factor of a kWh bought"),
}


def add_report_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("history", nargs="?", metavar="HISTORY", help="a file to report on, in place of the state")
    add("-c", "--config", type=Path, metavar="SITE.toml", help="the site file (default: site.toml)")
    add("--timezone", metavar="TZ", help="the building's, for a HISTORY with no site file")
    add("--country", metavar="CC", help="accepted as for backtest; no figure depends on it")
    add("--until", type=day, metavar="DATE", help="only up to and including this day")
    add("--out", type=Path, metavar="R.html", help="write the page, or R.csv or R.json")
    add("--json", action="store_true", help="print the figures as JSON")
    add = parser.add_argument_group("in place of the site file's [report]").add_argument
    for key, (metavar, text) in _PRICES.items():
        add(f"--{key.replace('_', '-')}", type=float, metavar=metavar, help=text)
    add("--currency", metavar="NAME", help="the tariff's, such as EUR")
    add_history_options(parser)


def report_command(arguments: Namespace) -> None:
    from zonecast.report.layout.formats import render
    from zonecast.report.layout.front_page import report_text
    from zonecast.report.tally import check_period

    out = arguments.out
    if out and out.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{out}: end the name in .html, .csv or .json")
    check_outputs([out], [arguments.history, arguments.config, arguments.points])
    check_period(arguments.since, arguments.until)
    is_file_alone = arguments.history and arguments.timezone and not arguments.config
    report = _of_file(arguments) if is_file_alone else _of_site(arguments)
    if out:
        with replacing(out) as draft:
            draft.write_bytes(render(report, _SUFFIXES[out.suffix.lower()]))
    if arguments.json:
        print(json.dumps(report.figures, indent=2))
    else:
        print(report_text(report), f"Wrote {out}." if out else _MORE, sep="\n\n")


def _of_file(arguments: Namespace) -> "PeriodReport":
    from zonecast.config.points import load_points
    from zonecast.inference.calendar import Calendar
    from zonecast.report.subject import ReportSubject

    points = load_points(arguments.points) if arguments.points else ()
    name = Path(arguments.history).name
    unit = "F" if arguments.unit == "F" else "C"
    subject = ReportSubject(name, Calendar(arguments.timezone), (), points, temperature_unit=unit)
    return _of_history(arguments, _with_prices(subject, arguments))


def _of_site(arguments: Namespace) -> "PeriodReport":
    from zonecast.config.points import zones_of
    from zonecast.config.site import load_site
    from zonecast.report.subject import ReportSubject

    path = arguments.config or Path("site.toml")
    if arguments.history and not (arguments.config or path.exists()):
        raise InputError("a HISTORY needs --timezone, or a site file named with -c")
    if arguments.timezone or arguments.points:
        raise InputError(
            "the site file gives the time zone and the points; leave those options out"
        )
    settings, points = load_site(path)
    check_outputs([arguments.out], [settings.site.points])
    subject = _with_prices(ReportSubject.of_site(settings, points, zones_of(points)), arguments)
    if arguments.history:
        return _of_history(arguments, subject, **settings.devices.limits_s())

    from zonecast.cli.state import say_left_out
    from zonecast.gateway.reporting import StoredPeriods, bins_around
    from zonecast.gateway.state.maintenance import opened_store, require_state
    from zonecast.progress import progress_bar

    require_state(settings)
    with opened_store(settings) as store:
        period = arguments.since, arguments.until
        count = sum(map(bins_around(*period).__contains__, store.bin_numbers()))
        with progress_bar("Reporting", count, " bins") as bar:
            report = StoredPeriods(store, subject, bar.update).report(*period)
        say_left_out(store.records.damaged())
    return report


def _of_history(
    arguments: Namespace, subject: "ReportSubject", **options: object
) -> "PeriodReport":
    from zonecast.report.summary import PeriodReport
    from zonecast.report.tally import PeriodTally

    # A log of changes needs its values from before the period, so it is read whole.
    reading = Namespace(**vars(arguments) | {"since": None})
    timezone, points = str(subject.calendar.timezone), subject.points or None
    history = open_history(
        reading, arguments.history, timezone, points, with_setbacks=True, **options
    )
    tally = PeriodTally(replace(subject, zones=history.zones), arguments.since, arguments.until)
    history.show_next_pass("Reporting")
    tally.add_history(history)
    return PeriodReport.of(tally)


def _with_prices(subject: "ReportSubject", arguments: Namespace) -> "ReportSubject":
    from zonecast.config.report import ReportSettings
    from zonecast.config.settings import parse
    from zonecast.config.values import SettingError

    given = {key: getattr(arguments, key) for key in ReportSettings.model_fields}
    table = subject.prices.model_dump(exclude_defaults=True)
    table |= {key: value for key, value in given.items() if value is not None}
    try:
        return replace(subject, prices=parse(ReportSettings, table))
    except SettingError as error:
        raise InputError(f"--{error.key[0].replace('_', '-')}{error.cause}") from None
