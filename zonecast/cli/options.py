"""Options that several commands share."""

from argparse import ArgumentParser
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
