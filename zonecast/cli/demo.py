"""`zonecast demo`"""

import sys
from argparse import ArgumentParser, Namespace

from zonecast.cli.options import duration_s
from zonecast.errors import InputError

UNATTENDED_S = 20
MAX_ZONES = 1000
MAX_SPEED = 300


def add_demo_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--zones", type=int, default=6, help="default: %(default)s")
    parser.add_argument(
        "--speed", type=float, default=MAX_SPEED, help="of the clock (default: %(default)s times)"
    )
    parser.add_argument(
        "--seconds",
        type=duration_s,
        help=f"stop after this long (default: at Ctrl-C, or {UNATTENDED_S} s with no terminal)",
    )
    parser.add_argument("--port", type=int, help="of the status page (default: 9464 if it is free)")


def demo_command(arguments: Namespace) -> None:
    import asyncio
    import logging
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from zonecast.demo import site
    from zonecast.demo.building import DemoBuilding
    from zonecast.demo.run import DemoRun
    from zonecast.gateway.runtime.logs import configure_logs

    if not (1 <= arguments.zones <= MAX_ZONES and 0 < arguments.speed <= MAX_SPEED):
        raise InputError(f"--zones takes 1 to {MAX_ZONES}, and --speed up to {MAX_SPEED}")
    if not 0 <= (arguments.port or 0) <= 65_535:
        raise InputError("--port takes 1 to 65535")
    configure_logs(logging.WARNING)
    seconds = arguments.seconds or (None if sys.stdout.isatty() else UNATTENDED_S)
    port = arguments.port or site.free_port(site.USUAL_HTTP_PORT)
    print(f"Learning four simulated weeks of {arguments.zones} zones.", flush=True)
    with TemporaryDirectory(prefix="zonecast-demo-") as folder:
        building = DemoBuilding(arguments.zones)
        site_file = site.write_site(Path(folder), building.table, port)
        print(f"The clock runs {arguments.speed:g} times too fast. Ctrl-C stops the demo.")
        print("It is a winter evening. zonecast controls the rooms' thermostats, and the")
        print("saving is against always-on twins. It allows for warming the rooms up again.")
        print(f"Status page: http://127.0.0.1:{port}/", flush=True)
        asyncio.run(DemoRun(site_file, building, arguments.speed).run(seconds))
