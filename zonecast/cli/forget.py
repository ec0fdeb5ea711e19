"""`zonecast forget`"""

import time
from argparse import ArgumentParser, Namespace

from zonecast.cli.options import add_site_option
from zonecast.errors import InputError, suggestion


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("zone", metavar="ZONE")
    parser.add_argument(
        "--before", required=True, metavar="DATE", help="erase up to this local date or time"
    )
    add_site_option(parser)


def run(arguments: Namespace) -> None:
    from zonecast.config.site import load_site
    from zonecast.gateway.erasure import erase_before
    from zonecast.gateway.maintenance import maintaining, require_state
    from zonecast.gateway.thingsboard.outbox import forget_zone
    from zonecast.gateway.thingsboard.wire import device_name
    from zonecast.timebase import BIN_S, parse_time

    settings, points = load_site(arguments.config)
    zone, site, now = arguments.zone, settings.site, time.time()
    before = min(parse_time(arguments.before, site.timezone), now)
    require_state(settings)
    with maintaining(settings, points) as (memory, bundle):
        if zone not in (ids := memory.store.zones.ids()):
            raise InputError(f"{zone!r} is not a zone of this site{suggestion(zone, ids)}")
        bins = erase_before(memory, ids[zone], int(before // BIN_S), bundle, int(now // BIN_S))
    queued = forget_zone(site.state_dir, zone, int(before * 1000))
    device = device_name(site.name, zone)
    print(
        f"Erased {bins:,} quarter-hours of {zone}, all that was learned from them, and {queued:,} "
        "queued messages. Its devices stay, and no import will bring that time back.\n"
        f"What ThingsBoard has received stays there: delete it on the device '{device}'.\n"
        "Backups, exports, recordings and databases that were set aside are not changed."
    )
