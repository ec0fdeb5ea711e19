"""`zonecast run`"""

import signal
import sys
from argparse import ArgumentParser, Namespace

from zonecast.cli.options import add_site_option


def add_run_arguments(parser: ArgumentParser) -> None:
    add_site_option(parser)


def run_command(arguments: Namespace) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a reload during start-up must not end it
    _spare_memory()

    import asyncio
    from functools import partial

    from zonecast.config.site import load_site
    from zonecast.gateway.runtime.clock import system_clock
    from zonecast.gateway.runtime.daemon import run_daemon
    from zonecast.gateway.runtime.logs import configure_logs

    configure_logs()
    asyncio.run(run_daemon(partial(load_site, arguments.config), system_clock()))


def _spare_memory() -> None:
    from zonecast.gateway.heap import keep_heap_small

    # structlog imports rich wherever that is installed: 9 MiB for tracebacks that are not used.
    sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
    keep_heap_small()
