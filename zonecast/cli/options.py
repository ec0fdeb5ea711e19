"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from contextlib import suppress
from math import inf
from pathlib import Path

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


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse, before a long run, a file that cannot be written or that would replace another."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path}: this command already uses that file; choose another name")
        if path.is_dir():
            raise InputError(f"{path}: is a folder; give a file name")
        if not path.parent.is_dir():
            raise InputError(f"{path}: there is no folder {path.parent}")
        taken.add(path.resolve())
