"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from math import inf
from pathlib import Path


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
