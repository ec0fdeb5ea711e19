"""The commands on a site's state: `import`, `export`, `backup`, `restore`, `forget`, `rollback`."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from zonecast.cli.options import add_history_options, add_site_option, open_history
from zonecast.config.settings import load_settings
from zonecast.errors import InputError, suggestion
from zonecast.files import check_outputs

if TYPE_CHECKING:
    from zonecast.gateway.state.damage.records import DamagedRecord
    from zonecast.history.read.suggestions import SuggestedPoint

_DAMAGED_NAMED = 10
_IN_THE_FUTURE = "the times that are still in the future by this machine's clock"


def add_import_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("history", metavar="HISTORY", help="a file, or ThingsBoard's https:// URL")
    add_site_option(parser)
    parser.add_argument("--dry-run", action="store_true", help="print what was read; store nothing")
    add_history_options(parser, points=False)


def import_command(arguments: Namespace) -> None:
    from zonecast.config.site import load_site
    from zonecast.history.read.suggestions import NothingMappedError
    from zonecast.timebase import BIN_S

    settings, points = load_site(arguments.config)
    site, options = settings.site, settings.devices.limits_s()
    try:
        history = open_history(arguments, arguments.history, site.timezone, points, **options)
    except NothingMappedError as error:
        if not arguments.dry_run:
            raise InputError(f"{error.cause}. --dry-run prints rows that map them") from None
        _print_rows(error.rows, site.points)
        raise InputError(error.cause) from None
    if history.first_bin >= time.time() // BIN_S:
        fix = "is the clock set, and are --date-order and --time-format right?"
        raise InputError(f"{arguments.history}: all its times are in the future; {fix}")
    if arguments.dry_run:
        print(history.describe())
        if history.end_bin > time.time() // BIN_S + 1:
            print(f"Left out {_IN_THE_FUTURE}")
        if history.unmapped:
            print()
            _print_rows(history.unmapped, site.points)
        return

    from tqdm import tqdm

    from zonecast.gateway.runtime.logs import configure_logs
    from zonecast.gateway.state.maintenance import import_history, maintaining, present_time

    configure_logs()
    with maintaining(settings, points) as (learning, bundle):
        now_bin = int(present_time(learning.store, time.time()) // BIN_S)
        history.show_next_pass("Comparing")
        imported = import_history(
            learning,
            history,
            bundle,
            now_bin,
            lambda stage, bins, count: tqdm(bins, stage, count, unit=" bins", disable=None),
        )
        say_left_out(learning.store.records.damaged())
    if history.end_bin > now_bin + 1:
        print(f"zonecast: left out {_IN_THE_FUTURE}", file=sys.stderr)
    if imported.is_repeat:
        print("This history has been imported before, so nothing has changed.")
        return
    print(
        f"Learned from {imported.bins:,} quarter-hours of {imported.zones:,} zones, and stored the "
        f"{imported.stored_bins:,} that lie within the last {settings.site.retention_days} days "
        "of data."
    )


def _print_rows(rows: Sequence["SuggestedPoint"], points: Path) -> None:
    """In the points list's own columns and separator, so that they can be pasted as they are."""
    from zonecast.config.points import COLUMNS
    from zonecast.history.read.suggestions import rows_to_paste
    from zonecast.tables import open_table

    with open_table(points, COLUMNS.__contains__) as sheet:
        print(rows_to_paste(rows, points.name, sheet.header, sheet.separator or "\t"))


def add_export_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT.csv", help="gzipped if it ends in .gz")
    add_site_option(parser)
    parser.add_argument("--zone", action="append", help="only this zone; may be repeated")
    parser.add_argument("--since", metavar="DATE", help="only from this local date or time on")


def export_command(arguments: Namespace) -> None:
    from zonecast.gateway.state.maintenance import opened_store, require_state
    from zonecast.gateway.state.store import StoredHistory
    from zonecast.history import write_history
    from zonecast.history.shown import ShownHistory
    from zonecast.progress import showing_time
    from zonecast.timebase import BIN_S, parse_time

    settings = load_settings(arguments.config)
    timezone = settings.site.timezone
    check_outputs([arguments.out], [arguments.config, settings.site.points])
    require_state(settings)
    first_bin = int(parse_time(arguments.since, timezone) // BIN_S) if arguments.since else 0
    with opened_store(settings) as store:
        ids = store.zones.ids()
        if unknown := [zone for zone in arguments.zone or () if zone not in ids]:
            raise InputError(f"{unknown[0]!r} is not a stored zone{suggestion(unknown[0], ids)}")
        chosen = {zone: ids[zone] for zone in arguments.zone or ids}
        end_bin = max(store.bin_numbers(), default=first_bin) + 1
        history = StoredHistory(store, chosen, first_bin, end_bin)
        with showing_time("Finding the signals"):
            shown = ShownHistory(history, "Writing")
        rows = write_history(shown, arguments.out, timezone)
        say_left_out(store.records.damaged())
    print(f"Wrote {rows:,} rows to {arguments.out}.")


def add_backup_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")
    add_site_option(parser)


def backup_command(arguments: Namespace) -> None:
    from zonecast.gateway.runtime.logs import configure_logs
    from zonecast.gateway.state.backup import back_up
    from zonecast.progress import showing_time

    configure_logs()
    with showing_time("Copying and verifying"):
        report = back_up(arguments.config, arguments.folder)
    say_left_out(report.damaged)
    print(
        f"Copied the site to {arguments.folder} and verified it. `zonecast restore` puts it back."
    )
    _say_to_put_back(report.to_put_back)


def add_restore_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="what `backup` wrote")
    add_site_option(parser)


def restore_command(arguments: Namespace) -> None:
    from zonecast.gateway.state.backup import restore
    from zonecast.progress import showing_time

    with showing_time("Verifying and restoring"):
        report = restore(arguments.folder, arguments.config)
    print(f"Restored the state to {report.state_dir}.")
    if report.earlier_state:
        print(f"The state that was there is now in {report.earlier_state}.")
    for path in report.written:
        print(f"Wrote {path}.")
    for path in report.kept:
        print(f"Kept {path}, which was there already. The backup's copy was not used.")
    _say_to_put_back(report.to_put_back)


def _say_to_put_back(names: list[str]) -> None:
    if names:
        print("The backup holds no secrets. On a new card, put these back:", *names, sep="\n  ")


def say_left_out(damaged: "set[DamagedRecord]") -> None:
    if damaged:
        named = ", ".join(map(str, sorted(damaged)[:_DAMAGED_NAMED]))
        more = f", and {len(damaged) - _DAMAGED_NAMED:,} more" * (len(damaged) > _DAMAGED_NAMED)
        print(f"zonecast: left out what was found damaged: {named}{more}", file=sys.stderr)


def add_forget_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("zone", metavar="ZONE")
    parser.add_argument(
        "--before", required=True, metavar="DATE", help="erase up to this local date or time"
    )
    add_site_option(parser)


def forget_command(arguments: Namespace) -> None:
    from zonecast.cli.daemon_api import printable
    from zonecast.config.site import load_site
    from zonecast.gateway.actions.stored import forget_actions
    from zonecast.gateway.state.control_store import forget_writes
    from zonecast.gateway.state.maintenance import (
        erase_before,
        maintaining,
        names_used,
        present_time,
        require_state,
    )
    from zonecast.gateway.thingsboard.up.outbox_file import forget_zone, wipe_delivered
    from zonecast.gateway.thingsboard.wire import device_name
    from zonecast.progress import showing_time
    from zonecast.timebase import BIN_S, parse_time

    settings, points = load_site(arguments.config)
    zone, site = arguments.zone, settings.site
    before = parse_time(arguments.before, site.timezone)
    require_state(settings)
    with maintaining(settings, points) as (learning, bundle):
        if zone not in (ids := learning.store.zones.ids()):
            raise InputError(f"{zone!r} is not a zone of this site{suggestion(zone, ids)}")
        now = present_time(learning.store, time.time())
        before = min(before, now)
        with showing_time("Erasing, and learning the zone again"):
            bins = erase_before(
                learning, ids[zone], int(before // BIN_S), bundle, int(now // BIN_S)
            )
        say_left_out(learning.store.records.damaged())
        names = names_used(learning, points, zone, int(now * 1000))
    queued = sum(
        forget_zone(site.state_dir, use.name, min(int(before * 1000), use.until_ms), use.from_ms)
        for use in names
    )
    for use in names:
        forget_writes(site.state_dir, use.name, min(int(before * 1000), use.until_ms), use.from_ms)
    for kept in forget_actions(settings, points, zone, int(before * 1000)):
        print(printable(kept))
    wipe_delivered(site.state_dir)
    devices = " and ".join(dict.fromkeys(f"'{device_name(site.name, use.name)}'" for use in names))
    print(
        f"Erased {bins:,} quarter-hours of {zone}, all that was learned from them, and {queued:,} "
        "queued messages. Its devices stay, and no import will bring that time back.\n"
        f"What ThingsBoard has received stays there: delete it on the device {devices}.\n"
        "Backups, exports, recordings and state that was set aside are not changed."
    )


def add_rollback_arguments(parser: ArgumentParser) -> None:
    add_site_option(parser)


def rollback_command(arguments: Namespace) -> None:
    from zonecast.gateway.state.model_store import ModelStore

    settings = load_settings(arguments.config)
    models = ModelStore(settings)
    undone = models.roll_back()
    if before := models.installed():
        now_in_use = f"{before.title} {before.version}"
    else:
        now_in_use = str(settings.site.model or "the base bundle")
    print(f"Rolled back {undone.title} {undone.version}, which will not be fetched again.")
    print(f"Now in use: {now_in_use}. A running daemon changes over by itself.")
