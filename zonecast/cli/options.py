"""Options that several commands share."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from datetime import date
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zonecast.errors import InputError


def add_site_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-c",
        "--config",
        type=Path,
        default=Path("site.toml"),
        metavar="SITE.toml",
        help="the site file (default: %(default)s)",
    )


def add_calendar_options(parser: ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "--timezone", required=required, metavar="TZ", help="the building's, as in America/Halifax"
    )
    parser.add_argument("--country", metavar="CC", help="for public holidays, as in CA or CA-NS")


def duration_s(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (seconds := float(text)) < inf:
            return seconds
    raise ArgumentTypeError(f"{text!r} is not a number of seconds, such as 30")


if TYPE_CHECKING:
    from zonecast.config.points import Point
    from zonecast.history import BinnedHistory


def add_history_options(parser: ArgumentParser, *, points: bool = True) -> None:
    """`points=False` is for a command whose site file names the points list."""
    add = parser.add_argument_group("reading the history").add_argument
    if points:
        add("--points", type=Path, metavar="POINTS.csv", help="maps your device and key names")
    add(
        "--time-column",
        action="append",
        metavar="NAME",
        help="by name or number, as are the others; twice for a date and a time of day",
    )
    add("--time-format", type=_time_format, metavar="FORMAT", help="as in '%%d/%%m/%%Y %%H:%%M'")
    add("--times-in", metavar="TIMEZONE", help="such as UTC, if the file's are not local times")
    add("--zone-column", metavar="NAME", help="the column that names each row's zone or device")
    add("--key-column", metavar="NAME", help="the column that says what each row measures")
    add("--value-column", metavar="NAME", help="the column with each row's one value")
    add("--unit", type=str.upper, choices=["C", "F"], help="of temperatures that name none")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="of dates such as 01/02/26")
    add("--decimal-mark", choices=[".", ","], metavar="MARK", help="'.' or ',', as in 1,234")
    add(
        "--sampling",
        choices=["regular", "changes"],
        help="whether a missing row is a gap or means no change (default: judged from the data)",
    )
    add("--zone", metavar="NAME", help="the zone of a file with no zone column")
    add("--sheet", metavar="NAME", help="the sheet of a workbook with several tables")
    add("--encoding", type=_encoding, help="of a CSV file that is not UTF-8, such as cp1252")
    add("--since", type=day, metavar="DATE", help="only from this day on, as in 2026-01-31")
    add("--ca-file", type=Path, metavar="FILE", help="the CA of ThingsBoard's certificate")
    add("--allow-plaintext", action="store_true", help="log in to ThingsBoard over http://")


def open_history(
    arguments: Namespace,
    source: Path | str,
    timezone: str,
    points: Sequence["Point"] | None = None,
    **options: Any,
) -> "BinnedHistory":
    """Read a history as the command line asks, and warn of what was left out of it."""
    from zonecast.history import ReadOptions, read_history

    if points is None and getattr(arguments, "points", None):
        from zonecast.config.points import load_points

        points = load_points(arguments.points)
    for field in fields(ReadOptions):
        if (given := getattr(arguments, field.name, None)) is not None:
            options[field.name] = given
    history = read_history(source, timezone, points, **options)
    if not getattr(arguments, "dry_run", False):  # which prints them itself
        for note in history.left_out:
            print(f"zonecast: {history.source}: left out {note}", file=sys.stderr)
        if history.unmapped:
            hint = (
                "`zonecast import --dry-run` prints rows for the points list that map those names"
            )
            print(f"zonecast: {hint}", file=sys.stderr)
    return history


def day(text: str) -> date:
    from zonecast.timebase import parse_day

    try:
        return parse_day(text)
    except InputError as error:
        raise ArgumentTypeError(str(error)) from None


def _encoding(name: str) -> str:
    from zonecast.history.options import check_encoding

    return _checked(check_encoding, name)


def _time_format(pattern: str) -> str:
    from zonecast.history.options import check_time_format

    return _checked(check_time_format, pattern)


def _checked(check: Callable[[str], None], text: str) -> str:
    try:
        check(text)
    except InputError as error:
        raise ArgumentTypeError(str(error)) from None
    return text
