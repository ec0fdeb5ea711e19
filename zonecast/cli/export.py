"""`zonecast export`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from zonecast.cli.options import add_site_option, check_outputs
from zonecast.errors import InputError, suggestion


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT.csv", help="gzipped if it ends in .gz")
    add_site_option(parser)
    parser.add_argument("--zone", action="append", help="only this zone; may be repeated")
    parser.add_argument("--since", metavar="DATE", help="only from this local date or time on")


def run(arguments: Namespace) -> None:
    from zonecast.config.settings import load_settings
    from zonecast.gateway.maintenance import require_state, storage_errors
    from zonecast.gateway.store import Store
    from zonecast.gateway.stored_history import StoredHistory
    from zonecast.history import write_history
    from zonecast.timebase import BIN_S, parse_time

    settings = load_settings(arguments.config)
    timezone = settings.site.timezone
    check_outputs([arguments.out], [arguments.config, settings.site.points])
    require_state(settings)
    first_bin = int(parse_time(arguments.since, timezone) // BIN_S) if arguments.since else 0
    with storage_errors(settings), Store(settings.site.state_dir) as store:
        ids = store.zones.ids()
        if unknown := [zone for zone in arguments.zone or () if zone not in ids]:
            raise InputError(f"{unknown[0]!r} is not a stored zone{suggestion(unknown[0], ids)}")
        chosen = {zone: ids[zone] for zone in arguments.zone or ids}
        end_bin = max(store.bin_numbers(), default=first_bin) + 1
        rows = write_history(
            StoredHistory(store, chosen, first_bin, end_bin), arguments.out, timezone
        )
    print(f"Wrote {rows:,} rows to {arguments.out}.")
