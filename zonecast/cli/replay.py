"""`zonecast replay`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from zonecast.cli.history_options import add_history_options, open_history
from zonecast.cli.options import add_site_option, check_outputs
from zonecast.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, metavar="RECORDING")
    add_site_option(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="OUT.jsonl", help="what would be published"
    )
    parser.add_argument("--history", type=Path, metavar="FILE", help="learn from this first")
    parser.add_argument("--until", metavar="TIME", help="run to this time, as in 2027-01-31T08:00")
    add_history_options(parser, points=False)


def run(arguments: Namespace) -> None:
    from zonecast.config.site import load_site
    from zonecast.files import replacing
    from zonecast.gateway.logs import configure_logs
    from zonecast.gateway.recording import YEARS, RecordingWriter, read_recording
    from zonecast.gateway.replay import replay
    from zonecast.timebase import load_timezone, parse_time

    configure_logs()
    settings, points = load_site(arguments.config)
    timezone = settings.site.timezone
    inputs = [arguments.recording, arguments.history, arguments.config, settings.site.points]
    check_outputs([arguments.out], inputs)
    until = parse_time(arguments.until, timezone) if arguments.until else None
    if until and until >= parse_time(f"{YEARS.stop}-01-01", timezone):
        raise InputError(f"--until {arguments.until}: that year cannot be right")
    history = arguments.history and open_history(
        arguments, arguments.history, timezone, points, **settings.devices.limits_s()
    )
    messages = read_recording(arguments.recording, load_timezone(timezone))
    with replacing(arguments.out) as draft, RecordingWriter(draft) as out:
        traffic = replay(settings, points, messages, out.write, history, until)
    print(
        f"Replayed {traffic.received:,} messages ({traffic.rejected:,} rejected), "
        f"and wrote {out.count:,} to {arguments.out}."
    )
