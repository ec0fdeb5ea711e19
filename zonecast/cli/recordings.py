"""`zonecast record` and `zonecast replay`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from zonecast.cli.options import add_history_options, add_site_option, duration_s, open_history
from zonecast.errors import InputError, ZonecastError
from zonecast.files import check_outputs


def add_record_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT.jsonl", help="gzipped if it ends in .gz")
    add_site_option(parser)
    parser.add_argument(
        "--seconds", type=duration_s, help="stop after this long (default: at Ctrl-C)"
    )


def record_command(arguments: Namespace) -> None:
    import asyncio

    from zonecast.config.site import check_secrets, load_site
    from zonecast.gateway.offline.recorder import record
    from zonecast.gateway.offline.recording import RecordingWriter
    from zonecast.gateway.runtime.logs import configure_logs

    configure_logs()
    settings, points = load_site(arguments.config)
    check_secrets(settings)
    check_outputs([arguments.out], [arguments.config, settings.site.points])
    if arguments.out.is_file() and arguments.out.stat().st_size:
        raise InputError(
            f"{arguments.out}: exists, and traffic cannot be had again; use a new name"
        )
    with RecordingWriter(arguments.out) as out:
        answered = asyncio.run(record(settings, points, out, arguments.seconds))
    if not any(answered.values()) and arguments.out.is_file():
        arguments.out.unlink()  # it holds no traffic, and would stand in the next attempt's way
    else:
        print(f"Wrote {out.count:,} lines to {arguments.out}.", file=sys.stderr)
    if silent := [link for link, has_answered in answered.items() if not has_answered]:
        raise ZonecastError(f"never connected: {', '.join(silent)}; zonecast check says why")


def add_replay_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, metavar="RECORDING")
    add_site_option(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="OUT.jsonl", help="what would be published"
    )
    parser.add_argument("--history", type=Path, metavar="FILE", help="learn from this first")
    parser.add_argument("--until", metavar="TIME", help="run to this time, as in 2027-01-31T08:00")
    add_history_options(parser, points=False)


def replay_command(arguments: Namespace) -> None:
    from zonecast.config.site import load_site
    from zonecast.files import replacing
    from zonecast.gateway.offline.recording import RecordingWriter
    from zonecast.gateway.runtime.logs import configure_logs
    from zonecast.progress import showing_share
    from zonecast.testing.replaying import play
    from zonecast.testing.stepped_site import seconds_of

    configure_logs()
    settings, points = load_site(arguments.config, offline=True)
    timezone = settings.site.timezone
    inputs = [arguments.recording, arguments.history, arguments.config, settings.site.points]
    check_outputs([arguments.out], inputs)
    try:
        until = seconds_of(arguments.until, timezone) if arguments.until else None
    except InputError as error:
        raise InputError(f"--until {error}") from None
    history = None
    if source := arguments.history:
        from zonecast.api import BuildingHistory

        bins = open_history(arguments, source, timezone, points, **settings.devices.limits_s())
        history = BuildingHistory(bins, str(source), timezone)
    with (
        replacing(arguments.out) as draft,
        RecordingWriter(draft) as out,
        showing_share("Replay", may_be_short=True) as advance,
    ):
        site = play(arguments.recording, (settings, points), out.write, history, until, advance)
    print(
        f"Replayed {site.received:,} messages ({site.rejected:,} rejected), "
        f"and wrote {out.count:,} to {arguments.out}."
    )
