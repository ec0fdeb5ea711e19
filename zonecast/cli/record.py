"""`zonecast record`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from zonecast.cli.options import add_site_option, check_outputs, duration_s
from zonecast.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT.jsonl", help="gzipped if it ends in .gz")
    add_site_option(parser)
    parser.add_argument(
        "--seconds", type=duration_s, help="stop after this long (default: at Ctrl-C)"
    )


def run(arguments: Namespace) -> None:
    import asyncio

    from zonecast.config.site import check_secrets, load_site
    from zonecast.gateway.logs import configure_logs
    from zonecast.gateway.recorder import record
    from zonecast.gateway.recording import RecordingWriter

    configure_logs()
    settings, points = load_site(arguments.config)
    check_secrets(settings)
    check_outputs([arguments.out], [arguments.config, settings.site.points])
    if arguments.out.is_file() and arguments.out.stat().st_size:
        raise InputError(
            f"{arguments.out}: exists, and traffic cannot be had again; use a new name"
        )
    with RecordingWriter(arguments.out) as out:
        asyncio.run(record(settings, points, out, arguments.seconds))
    print(f"Wrote {out.count:,} lines to {arguments.out}.", file=sys.stderr)
