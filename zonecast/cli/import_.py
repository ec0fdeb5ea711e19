"""`zonecast import`"""

import sys
import time
from argparse import ArgumentParser, Namespace

from zonecast.cli.history_options import add_history_options, open_history
from zonecast.cli.options import add_site_option
from zonecast.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("history", metavar="HISTORY", help="a file, or ThingsBoard's https:// URL")
    add_site_option(parser)
    parser.add_argument("--dry-run", action="store_true", help="print what was read; store nothing")
    add_history_options(parser, points=False)


def run(arguments: Namespace) -> None:
    from zonecast.config.site import load_site

    settings, points = load_site(arguments.config)
    options = settings.devices.limits_s()
    history = open_history(arguments, arguments.history, settings.site.timezone, points, **options)
    if arguments.dry_run:
        print(history.describe())
        return

    from tqdm import tqdm

    from zonecast.gateway.importer import import_history
    from zonecast.gateway.logs import configure_logs
    from zonecast.gateway.maintenance import maintaining
    from zonecast.timebase import BIN_S

    configure_logs()
    now_bin = int(time.time() // BIN_S)
    if history.first_bin >= now_bin:
        raise InputError(f"{arguments.history}: all its times are in the future; is the clock set?")
    with maintaining(settings, points) as (memory, bundle):
        imported = import_history(
            memory,
            history,
            bundle,
            now_bin,
            lambda stage, bins, count: tqdm(bins, stage, count, unit=" bins", disable=None),
        )
    if history.end_bin > now_bin + 1:
        print("zonecast: left out the times that are still in the future", file=sys.stderr)
    if imported.is_repeat:
        print("This history has been imported before, so nothing has changed.")
        return
    print(
        f"Learned from {imported.bins:,} quarter-hours of {imported.zones:,} zones, and stored the "
        f"{imported.stored_bins:,} that lie within the last {settings.site.retention_days} days."
    )
